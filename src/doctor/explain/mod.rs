//! Names the cause of a failure from its error text or task log, and says what to do next.

mod catalogue;
mod names;
mod pattern;
mod search;
#[cfg(test)]
mod tests;
mod transcript;

use names::Captured;
use transcript::Transcript;

pub use self::catalogue::Topic;
use crate::model::SourceId;

/// What a text says about a failure.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(clippy::large_enum_variant, reason = "made once for each request, and never kept in bulk")]
pub enum Verdict {
    Known(Explanation),
    /// No known cause. There are no likely lines if the text is empty or describes a task that succeeded.
    Unknown {
        likely_lines: Vec<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Explanation {
    pub id: &'static str,
    pub topic: Option<Topic>,
    pub cause: String,
    pub remedy: String,
    /// The line that shows the cause, free of control characters and shortened if it is very long.
    pub line: String,
    pub names: Names,
}

/// What the failure names. The values hold no character that a shell or a terminal would act on.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Names {
    pub vmid: Option<u32>,
    pub storage: Option<String>,
    pub volume: Option<String>,
    pub lock: Option<String>,
    pub bridge: Option<String>,
}

/// A known cause in general terms, for the reference.
#[cfg(test)]
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogueEntry {
    pub id: &'static str,
    pub area: &'static str,
    pub cause: String,
    pub remedy: String,
    pub source: &'static str,
}

/// Explains an error message, or a whole task log that has its exit status as a line.
pub fn explain(text: &str, source: Option<&SourceId>) -> Verdict {
    let transcript = Transcript::read(text);
    recognise(&transcript, source)
        .or_else(|| recognise(&transcript.unwrapped(), source))
        .map_or_else(|| Verdict::Unknown { likely_lines: transcript.likely_lines() }, Verdict::Known)
}

/// Every known cause, area by area.
#[cfg(test)]
pub fn entries() -> impl Iterator<Item = CatalogueEntry> {
    let nothing = Captured::default();
    catalogue::failures().iter().map(move |failure| CatalogueEntry {
        id: &failure.id,
        area: failure.area,
        cause: nothing.fill(&failure.cause, None),
        remedy: nothing.fill(&failure.remedy, None),
        source: &failure.source,
    })
}

fn recognise(transcript: &Transcript, source: Option<&SourceId>) -> Option<Explanation> {
    let hit = search::best_hit(transcript)?;
    let captured = Captured::gather(hit.pattern, hit.line, transcript);
    Some(Explanation {
        id: &hit.failure.id,
        topic: hit.failure.topic,
        cause: captured.fill(&hit.failure.cause, source),
        remedy: captured.fill(&hit.failure.remedy, source),
        line: hit.line.excerpt(hit.end),
        names: captured.names(),
    })
}
