//! Why a guest is slow or cannot be reached: `gather` reads the facts, and `causes` judges them without I/O.

mod causes;
mod facts;
#[cfg(test)]
mod fixture;
mod gather;
mod guest_agent;
mod heavy_work;
pub mod read;
mod wire;

use crate::model::{Diagnosis, Guest, Result};
use crate::proxmox::cluster::Cluster;

pub async fn diagnose(cluster: &Cluster, guest: &Guest) -> Result<Diagnosis> {
    Ok(causes::judge(&gather::facts(cluster, &guest.id).await?))
}
