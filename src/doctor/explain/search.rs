//! Finds the catalogue entry that best explains a text.

use std::cmp::Reverse;
use std::sync::LazyLock;

use super::catalogue::{self, Failure};
use super::pattern::Pattern;
use super::transcript::{Transcript, TranscriptLine};

/// Keywords are indexed by this many of their first bytes, so none may be shorter.
pub(super) const KEY_LENGTH: usize = 4;
const BUCKETS: usize = 1 << 14;
/// A pattern is tried on this many lines at most, so that a log full of near misses is still read quickly.
const ATTEMPTS: usize = 500;

pub(super) struct Hit<'a> {
    pub failure: &'static Failure,
    pub pattern: &'static Pattern,
    pub line: &'a TranscriptLine,
    /// Where in the line the match ends.
    pub end: usize,
}

struct Candidate {
    failure: &'static Failure,
    pattern: &'static Pattern,
    /// The pattern's place in its entry.
    place: usize,
    keyword: String,
}

/// Tells in one pass over a line which patterns could match it; running them all would take seconds on a long log.
struct Index {
    candidates: Vec<Candidate>,
    buckets: Vec<Vec<usize>>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index { candidates: Vec::new(), buckets: vec![Vec::new(); BUCKETS] };
    for failure in catalogue::failures() {
        for (place, pattern) in failure.patterns.iter().enumerate() {
            let keyword = pattern.keyword();
            index.buckets[bucket(keyword.as_bytes())].push(index.candidates.len());
            index.candidates.push(Candidate { failure, pattern, place, keyword });
        }
    }
    index
});

fn bucket(text: &[u8]) -> usize {
    text.first_chunk::<KEY_LENGTH>().map_or(0, |key| u32::from_le_bytes(*key) as usize % (BUCKETS - 3))
}

impl Index {
    fn candidates_in(&self, line: &[u8]) -> Vec<usize> {
        let mut found = Vec::new();
        for start in 0..line.len() {
            let rest = &line[start..];
            for &number in &self.buckets[bucket(rest)] {
                if rest.starts_with(self.candidates[number].keyword.as_bytes()) && !found.contains(&number) {
                    found.push(number);
                }
            }
        }
        found
    }
}

/// The highest rank wins; then the exit status, the earliest line, and the longest keyword.
pub(super) fn best_hit(transcript: &Transcript) -> Option<Hit<'_>> {
    let index = &*INDEX;
    let has_outcome = transcript.lines.iter().any(|line| line.states_outcome);
    let mut attempts = vec![0; index.candidates.len()];
    let mut hits = Vec::new();
    // From the end, because a failure is seldom far from it.
    for (position, line) in transcript.lines.iter().enumerate().rev() {
        for number in index.candidates_in(line.folded.as_bytes()) {
            let Candidate { failure, pattern, place, ref keyword } = index.candidates[number];
            if attempts[number] == ATTEMPTS || (failure.only_as_outcome && has_outcome && !line.states_outcome) {
                continue;
            }
            attempts[number] += 1;
            let Some(found) = pattern.regex().and_then(|regex| regex.find(&line.folded)) else { continue };
            if !line.only_warns_at(found.start()) {
                let is_status = line.states_outcome || (!has_outcome && position + 1 == transcript.lines.len());
                let merit = (failure.rank, is_status, Reverse(position), keyword.len());
                hits.push((merit, place, Hit { failure, pattern, line, end: found.end() }));
            }
        }
    }
    let winner = hits.iter().max_by_key(|(merit, ..)| *merit)?.2.failure;
    hits.retain(|(.., hit)| hit.failure.id == winner.id);
    hits.into_iter().max_by_key(|(merit, place, _)| (Reverse(*place), *merit)).map(|(.., hit)| hit)
}
