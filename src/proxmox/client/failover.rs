//! The addresses of a cluster, those of the profile and those that were learnt, and which of them is in use.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::{Mutex, MutexGuard};
use url::Url;

use super::endpoint::{Address, Endpoint};
use crate::config::Profile;
use crate::model::{Error, ErrorKind, Notice, Result};
use crate::net::{Peer, Trust, api_roots};

/// How long to wait for one address before also trying the next.
pub const STAGGER: Duration = Duration::from_millis(200);
const MOST_LEARNT: usize = 8;
const TRY_PRIMARY_EVERY: Duration = Duration::from_secs(10);

pub struct Failover {
    own: Vec<Address>,
    state: Mutex<State>,
}

struct State {
    all: Vec<Arc<Endpoint>>,
    current: Arc<Endpoint>,
    /// Why the profile's first host is not in use.
    home_fault: Option<Error>,
    tried_home: Instant,
}

impl Failover {
    pub fn new(profile: &Profile) -> Result<Self> {
        let own = profile.addresses.iter().map(|root| Address {
            root: root.clone(),
            node: None,
            trust: profile.trust.clone(),
            learnt_pins: Vec::new(),
            direct: profile.direct,
        });
        let own: Vec<Address> = own.collect();
        let all: Vec<_> = own.iter().cloned().map(Endpoint::new).map(Arc::new).collect();
        let current = all.first().cloned().ok_or_else(|| Error::usage("the profile has no address"))?;
        current.http()?;
        Ok(Self { own, state: Mutex::new(State { all, current, home_fault: None, tried_home: Instant::now() }) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Adds the cluster's nodes, each under its own certificate alone. The profile's further addresses may present
    /// that of any node, but its first stays held to what the user said.
    pub fn learn(&self, peers: &[Peer]) {
        let mut addresses = self.own.clone();
        for address in addresses.iter_mut().skip(1) {
            address.learnt_pins = peers.iter().filter_map(|peer| peer.fingerprint).collect();
        }
        let learnt = peers.iter().filter_map(|peer| {
            let root = api_roots(&peer.address?.to_string()).ok()?.pop()?;
            let (node, trust) = (Some(peer.node.clone()), Trust::Pinned(vec![peer.fingerprint?]));
            self.own.iter().all(|own| own.root != root).then(|| Address { root, node, trust, ..self.own[0].clone() })
        });
        addresses.extend(learnt.take(MOST_LEARNT));
        let mut state = self.state();
        let endpoint = |address: Address| {
            let known = state.all.iter().find(|endpoint| endpoint.address == address).cloned();
            known.unwrap_or_else(|| Arc::new(Endpoint::new(address)))
        };
        state.all = addresses.into_iter().map(endpoint).collect();
        // A node that has left the cluster gets no more credentials.
        if !state.all.iter().any(|endpoint| endpoint.root() == state.current.root()) {
            state.current = state.all[0].clone();
        }
    }

    fn is_primary(&self, endpoint: &Endpoint) -> bool {
        endpoint.address.node.is_none() && endpoint.root().host() == self.own[0].root.host()
    }

    pub fn current(&self) -> Arc<Endpoint> {
        self.state().current.clone()
    }

    /// The one in use first.
    pub fn all_but(&self, failed: &[Url]) -> Vec<Arc<Endpoint>> {
        let state = self.state();
        let mut endpoints: Vec<_> =
            state.all.iter().filter(|endpoint| !failed.contains(endpoint.root())).cloned().collect();
        endpoints.sort_by_key(|endpoint| endpoint.root() != state.current.root());
        endpoints
    }

    pub fn switch(&self, from: &Endpoint, why: &Error, to: Arc<Endpoint>) {
        tracing::warn!("leaving {} for {}: {why}", from.name(), to.name());
        let mut state = self.state();
        if self.is_primary(from) {
            (state.home_fault, state.tried_home) = (Some(why.clone()), Instant::now());
        }
        state.current = to;
    }

    /// After a failover, occasionally checks whether the profile's own address answers again. It does not wait for the
    /// result.
    pub fn try_primary(self: &Arc<Self>) {
        let mut state = self.state();
        if self.is_primary(&state.current) || state.tried_home.elapsed() < TRY_PRIMARY_EVERY {
            return;
        }
        state.tried_home = Instant::now();
        let (endpoints, primary) =
            (self.clone(), state.all.iter().filter(|endpoint| self.is_primary(endpoint)).cloned().collect());
        tokio::spawn(async move {
            match first_to_answer(primary, STAGGER).await {
                Ok(endpoint) => endpoints.state().current = endpoint,
                Err(why) => endpoints.state().home_fault = why,
            }
        });
    }

    /// A notice for the user, while another node is in use after a failover.
    pub fn notice(&self) -> Option<Notice> {
        let state = self.state();
        let (endpoint, why) = (&state.current, state.home_fault.as_ref().filter(|_| !self.is_primary(&state.current))?);
        let name =
            endpoint.address.node.as_ref().map_or(endpoint.name(), |node| format!("{node} ({})", endpoint.name()));
        let hint = why.hint.clone().filter(|_| why.kind == ErrorKind::Untrusted);
        Some(Notice { summary: format!("connected through {name}: {why}"), hint })
    }
}

/// Probes the addresses in turn, without waiting for those that are slow. The first has a `head_start`.
/// Only errors from the profile's own addresses are reported, since the user may be unable to reach the others anyway.
pub async fn first_to_answer(
    endpoints: Vec<Arc<Endpoint>>,
    head_start: Duration,
) -> Result<Arc<Endpoint>, Option<Error>> {
    let (mut untried, mut probes) = (endpoints.into_iter(), FuturesUnordered::new());
    let (mut fault, mut pause) = (None, head_start);
    loop {
        probes.extend(untried.next().map(|endpoint| async move { (endpoint.probe().await, endpoint) }));
        match tokio::time::timeout(std::mem::replace(&mut pause, STAGGER), probes.next()).await {
            Ok(Some((Ok(()), endpoint))) => return Ok(endpoint),
            Ok(Some((Err(why), endpoint))) if endpoint.address.node.is_none() => fault = Some(more_telling(fault, why)),
            Ok(None) => return Err(fault),
            _ => {}
        }
    }
}

/// Chooses which of several addresses' errors to report. A certificate error is more useful than a closed port.
pub fn more_telling(earlier: Option<Error>, later: Error) -> Error {
    let insight = |why: &Error| match why.kind {
        ErrorKind::Unreachable => 0,
        ErrorKind::Untrusted => 2,
        _ => 1,
    };
    earlier.filter(|earlier| insight(earlier) >= insight(&later)).unwrap_or(later)
}
