//! A node whose pvestatd has stopped stays `online` for five minutes, and its rows repeat its last figures.
//! This is detected by its uptime no longer increasing.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::model::{Node, Notice, Text, brief};

/// Six samples.
const TOO_LONG: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct StaleNodes {
    nodes: HashMap<Text, Track>,
    seen: Option<Instant>,
}

struct Track {
    uptime: Duration,
    still_for: Duration,
}

impl StaleNodes {
    /// Records a refresh, and returns a notice for each node whose figures are old.
    pub fn notices(&mut self, nodes: &[Node]) -> Vec<Notice> {
        let uptimes = || nodes.iter().filter_map(|node| Some((&node.name, node.uptime?)));
        let waited = self.seen.replace(Instant::now()).map(|seen| seen.elapsed());
        // Our own clock stops during sleep, so if most nodes report that more time has passed, their time is used.
        let lived = uptimes().filter_map(|(name, uptime)| {
            let track = self.nodes.get(name).filter(|track| uptime > track.uptime)?;
            Some((uptime - track.uptime).saturating_sub(track.still_for))
        });
        let lived: Vec<Duration> = lived.filter(|lived| *lived >= TOO_LONG).collect();
        let agreed = lived.iter().min().copied().filter(|_| 2 * lived.len() > self.nodes.len());
        let passed = agreed.or(waited).unwrap_or_default();
        let track = |(name, uptime): (&Text, Duration)| {
            let earlier = self.nodes.get(name).filter(|track| track.uptime == uptime);
            (
                name.clone(),
                Track { uptime, still_for: earlier.map_or(Duration::ZERO, |track| track.still_for + passed) },
            )
        };
        self.nodes = uptimes().map(track).collect();
        let notice = |(name, _): (&Text, Duration)| {
            let age = brief(Some(self.nodes[name].still_for).filter(|age| *age >= TOO_LONG)?);
            Some(Notice {
                summary: format!("{name} has not reported its status for {age}, so its rows are that old"),
                hint: None,
            })
        };
        uptimes().filter_map(notice).collect()
    }
}
