//! Reads that give up after a short deadline.

use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::model::{Error, ErrorKind, Known, Result, known};
use crate::proxmox::client::{Call, Client};
use crate::proxmox::wire::Rows;

pub async fn get<T: DeserializeOwned>(client: &Client, call: impl Into<Call>) -> Known<T> {
    known(soon(client.get(call)).await)
}

pub async fn list<T: DeserializeOwned>(client: &Client, call: impl Into<Call>) -> Known<Vec<T>> {
    get::<Rows<T>>(client, call).await.map(|list| list.rows)
}

pub async fn soon<T>(read: impl Future<Output = Result<T>>) -> Result<T> {
    let late = || Error::new(ErrorKind::NoAnswer, format!("no answer within {} s", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, read).await.unwrap_or_else(|_| Err(late()))
}

/// Above the three seconds that a silent agent or a stuck QEMU takes to be reported.
pub const PATIENCE: Duration = Duration::from_secs(5);
