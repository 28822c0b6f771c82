use url::Url;

use super::on_node::CLUSTER_CA;
use crate::cli::prelude::*;
use crate::model::ErrorKind;
use crate::net::{Probe, Trust, probe};

/// Finds the root that answers, and how to trust it. A certificate is pinned only when no authority vouches for it,
/// or each renewal would lock the user out.
pub async fn settle(roots: &[Url], given: Option<Trust>, on_node: bool) -> Result<(Url, Trust)> {
    let (root, seen) = waiting("Connecting", first_to_answer(roots, &Trust::SystemRoots)).await?;
    let Some(fingerprint) = seen.fingerprint else { return Ok((root, Trust::SystemRoots)) };
    remark(format_args!(
        "{} presents the certificate with this SHA-256 fingerprint:\n  {fingerprint}",
        root.authority()
    ));
    let untrusted = |why: &str| Error::new(ErrorKind::Untrusted, format!("the certificate is not trusted: {why}"));
    let trust = match (given, seen.doubt) {
        (Some(Trust::Pinned(pins)), _) if !pins.contains(&fingerprint) => {
            return Err(untrusted("its fingerprint is not the one that was given").hint("No credential was sent."));
        }
        (Some(Trust::Pinned(_)) | None, None) => {
            remark("An authority that this system trusts has signed it, so it is not pinned, and may be renewed.");
            Trust::SystemRoots
        }
        (Some(given), _) => given,
        (None, Some(_)) if on_node => {
            let cluster_ca = Trust::CaFile(CLUSTER_CA.into());
            let vouched = probe(&root, &cluster_ca).await.is_ok_and(|seen| seen.doubt.is_none());
            if vouched { cluster_ca } else { Trust::Pinned(vec![fingerprint]) }
        }
        (None, Some(doubt)) => {
            remark(format_args!("It cannot be verified: {doubt}.\nCompare it with `pvenode cert info` on the node."));
            if !ask::confirm("Trust and pin this certificate?") {
                return Err(untrusted(&doubt).hint("If the fingerprint is right, give it with --fingerprint."));
            }
            Trust::Pinned(vec![fingerprint])
        }
    };
    Ok((root, trust))
}

async fn first_to_answer(roots: &[Url], trust: &Trust) -> Result<(Url, Probe)> {
    let mut faults: Vec<Error> = Vec::new();
    for root in roots {
        match probe(root, trust).await {
            Ok(seen) => return Ok((root.clone(), seen)),
            Err(why) => faults.push(why),
        }
    }
    let both = |first: Error, next: Error| Error { message: format!("{first}; {next}"), ..first };
    Err(faults.into_iter().reduce(both).unwrap_or_else(|| Error::usage("no address was given")))
}
