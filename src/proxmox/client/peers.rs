//! Learns the other nodes' addresses and certificates, over the connection that the user trusts.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use url::Url;

use super::{Client, Path};
use crate::config::Profile;
use crate::model::{Node, Result};
use crate::net::{Peer, PeerFile, Peers, Trust};
use crate::proxmox::wire::{Membership, NodeCertificate};

const KEEPS: SignedDuration = SignedDuration::from_hours(1);
const RETRY: Duration = Duration::from_secs(60);
/// A refresh waits for this.
const DEADLINE: Duration = Duration::from_secs(5);
const NODE_PORT: u16 = 8006;

pub struct PeerDiscovery {
    file: Option<PeerFile>,
    known: Peers,
    tried: Option<Instant>,
}

impl PeerDiscovery {
    /// `None` if the server's certificate is not verified, because what it reports about other nodes cannot be trusted
    /// then.
    pub fn new(profile: &Profile) -> Option<Self> {
        if profile.trust == Trust::Insecure || profile.addresses.iter().any(|root| root.scheme() != "https") {
            return None;
        }
        let login = profile.credentials.as_ref()?.identity();
        let file =
            profile.peers.as_ref().map(|folder| PeerFile::new(folder, &profile.addresses, &profile.trust, login));
        Some(Self { known: file.as_ref().map(PeerFile::load).unwrap_or_default(), file, tried: None })
    }

    pub fn known(&self) -> &[Peer] {
        &self.known.nodes
    }

    fn is_due(&self, nodes: &[Node]) -> bool {
        let known: BTreeSet<_> = self.known().iter().map(|peer| &peer.node).collect();
        let is_old = Timestamp::now().duration_since(self.known.learnt).abs() >= KEEPS;
        (nodes.len() > 1 || known.len() > 1)
            && (is_old || known != nodes.iter().map(|node| &node.name).collect())
            && self.tried.is_none_or(|tried| tried.elapsed() >= RETRY)
    }
}

impl Client {
    /// Asks again each hour, and when a node joins or leaves. A failure leaves what was known.
    pub async fn learn_peers(&self, nodes: &[Node], may_see_addresses: bool) {
        let mut discovery = self.discovery.lock().await;
        let Some(discovery) = discovery.as_mut().filter(|discovery| discovery.is_due(nodes)) else { return };
        discovery.tried = Some(Instant::now());
        let Ok(Ok(nodes)) = tokio::time::timeout(DEADLINE, self.peers(may_see_addresses)).await else { return };
        self.transport.endpoints.learn(&nodes);
        discovery.known = Peers { learnt: Timestamp::now(), nodes };
        let (Some(file), peers) = (discovery.file.clone(), discovery.known.clone()) else { return };
        if let Ok(Err(why)) = tokio::task::spawn_blocking(move || file.save(&peers)).await {
            tracing::warn!("cannot keep the nodes' addresses for the next run: {why}");
        }
    }

    async fn peers(&self, may_see_addresses: bool) -> Result<Vec<Peer>> {
        let membership = async { if may_see_addresses { self.membership().await } else { Ok(Membership(Vec::new())) } };
        let (rows, membership) = tokio::try_join!(self.list::<NodeCertificate>(Path::new("nodes")), membership)?;
        let port = node_port(self.transport.endpoints.current().root());
        let peers = rows.into_iter().filter_map(|row| {
            let node = row.node.filled()?;
            let ip = membership.address_of(&node).and_then(|ip| ip.raw().parse().ok());
            let address = ip.map(|ip| SocketAddr::new(ip, port));
            Some(Peer { node, address, fingerprint: row.ssl_fingerprint.raw().parse().ok() })
        });
        let mut peers: Vec<Peer> = peers.collect();
        // The node in use goes last, because a failover happens only when that node is down.
        peers.sort_by_key(|peer| (membership.is_local(&peer.node), !membership.counts(&peer.node), peer.node.clone()));
        Ok(peers)
    }
}

/// The cluster does not tell its port. The nodes share the one in use, unless that is a reverse proxy's.
fn node_port(root: &Url) -> u16 {
    root.port().filter(|_| root.path() == "/api2/json").unwrap_or(NODE_PORT)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::api_roots;

    #[test]
    fn the_nodes_behind_a_reverse_proxy_have_their_usual_port() {
        let port = |pasted| node_port(&api_roots(pasted).unwrap()[0]);
        assert_eq!(["pve1", "pve1:9006", "https://pve/", "proxy:8443/pve"].map(port), [8006, 9006, 8006, 8006]);
    }
}
