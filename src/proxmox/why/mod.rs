//! Why a guest is slow or cannot be reached: `gather` reads the facts, and `causes` judges them without I/O.

mod causes;
mod facts;
#[cfg(test)]
mod fixture;
mod gather;
mod heavy_work;
mod inside;
mod wire;

use super::cluster::Cluster;
use crate::model::{Diagnosis, Guest, Result};

pub async fn diagnose(cluster: &Cluster, guest: &Guest) -> Result<Diagnosis> {
    Ok(causes::judge(&gather::facts(cluster, &guest.id).await?))
}
