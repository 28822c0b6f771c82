//! What most commands use.

pub(super) use serde_json::{Value, json};

pub(super) use super::exit::Exit;
pub(super) use super::global::{Format, Global};
pub(super) use super::meter::{Meter, waiting};
pub(super) use super::output::{self, complain, remark, say, warn};
pub(super) use super::{ask, resolve};
pub(super) use crate::model::{Error, Guest, Inventory, Request, Result, counted, escaped, listed};
pub(super) use crate::service::{Batch, Source};
