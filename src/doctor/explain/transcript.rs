//! Turns pasted text into clean lines, and leaves out the parts that report success.

const LONGEST_EXCERPT: usize = 400;
const LIKELY_LINES: usize = 5;
/// Text that was wrapped by hand or by a terminal is short, so only this many last lines are joined up again.
const UNWRAPPED_LINES: usize = 200;

/// The escapes that JSON bodies, web pages and other tools add to a message, in the order in which they are reversed.
const ESCAPES: &[(&str, &str)] = &[
    (r"\\", r"\"),
    (r"\r", ""),
    (r"\n", "\n"),
    (r"\t", " "),
    ("\\\"", "\""),
    (r"\'", "'"),
    (r"\/", "/"),
    (r"\u0027", "'"),
    ("&#39;", "'"),
    ("&#039;", "'"),
    ("&#x27;", "'"),
    ("&quot;", "\""),
    ("},{\"", "}\n{\""),
];
const OUTCOMES: &[&str] = &["task error", "migration aborted", "online migrate failure", "end replication job with"];
const TROUBLE: &[&str] = &[
    "error",
    "fail",
    "unable",
    "can't",
    "cannot",
    "could not",
    "denied",
    "refused",
    "timeout",
    "timed out",
    "no such",
    "not found",
    "does not",
    "invalid",
    "fatal",
];

pub(super) struct TranscriptLine {
    pub text: String,
    /// `text` in lower case and with one kind of quote, byte for byte as long.
    pub folded: String,
    /// The line says how a task, or one guest's part of it, failed.
    pub states_outcome: bool,
}

impl TranscriptLine {
    fn new(text: String) -> Self {
        let folded = text.to_ascii_lowercase().replace(['"', '`'], "'");
        let states_outcome = OUTCOMES.iter().any(|outcome| folded.contains(outcome))
            || (folded.contains("backup of vm") && folded.contains(" failed"));
        Self { text, folded, states_outcome }
    }

    /// Whether the text at `offset` is part of a warning, and not of an error that quotes one.
    pub fn only_warns_at(&self, offset: usize) -> bool {
        let before = self.folded.get(..offset).unwrap_or_default();
        let lead = before.split_once("warn:").or_else(|| before.split_once("warning:")).map(|(lead, _)| lead);
        !self.states_outcome && lead.is_some_and(|lead| !lead.contains("error") && !lead.contains("failed"))
    }

    /// The line, or as much of a long one as fits around the byte at `focus`.
    pub fn excerpt(&self, focus: usize) -> String {
        let length = self.text.chars().count();
        let focus = self.text.get(..focus).map_or(0, |before| before.chars().count());
        let end = (focus + LONGEST_EXCERPT / 4).max(LONGEST_EXCERPT).min(length);
        let start = end.saturating_sub(LONGEST_EXCERPT);
        let shown: String = self.text.chars().take(end).skip(start).collect();
        format!("{}{shown}{}", if start > 0 { "…" } else { "" }, if end < length { "…" } else { "" })
    }

    fn closes_good_task(&self) -> bool {
        let line = self.folded.as_str();
        line.ends_with("task ok")
            || ["'task ok'", "task warnings:", "job finished successfully", "migration finished successfully"]
                .iter()
                .any(|phrase| line.contains(phrase))
    }
}

pub(super) struct Transcript {
    pub lines: Vec<TranscriptLine>,
}

impl Transcript {
    pub fn read(text: &str) -> Self {
        let mut lines: Vec<TranscriptLine> = Vec::new();
        let mut task_start = 0;
        let mut guest_start = None;
        for line in clean_lines(text).into_iter().map(TranscriptLine::new) {
            if line.states_outcome {
                lines.push(line);
                (task_start, guest_start) = (lines.len(), None);
            } else if line.closes_good_task() {
                lines.truncate(task_start);
            } else if line.folded.contains("finished backup of vm") {
                lines.truncate(guest_start.take().unwrap_or(lines.len()));
            } else {
                if line.folded.contains("starting backup of vm") {
                    guest_start = Some(lines.len());
                }
                lines.push(line);
            }
        }
        // A bare exit status, without the `TASK` that a log puts before it.
        if lines.last().is_some_and(|last| last.text == "OK" || last.text.starts_with("WARNINGS: ")) {
            lines.truncate(task_start);
        }
        Self { lines }
    }

    /// Each line joined to the next, for a message that was broken across two.
    pub fn unwrapped(&self) -> Self {
        let tail = &self.lines[self.lines.len().saturating_sub(UNWRAPPED_LINES)..];
        let mut lines = Vec::new();
        for (line, next) in tail.iter().zip(tail.iter().skip(1)) {
            let text = if next.states_outcome { next.text.clone() } else { format!("{} {}", line.text, next.text) };
            lines.push(TranscriptLine::new(text));
        }
        Self { lines }
    }

    /// The outcome that `line` leads to.
    pub fn outcome_after(&self, line: &TranscriptLine) -> Option<&TranscriptLine> {
        self.lines.iter().skip_while(|other| !std::ptr::eq(*other, line)).find(|other| other.states_outcome)
    }

    /// The first and last lines that sound like trouble, as the first is often the cause; or else the last lines.
    pub fn likely_lines(&self) -> Vec<String> {
        let troubled = |line: &&TranscriptLine| {
            !line.only_warns_at(line.folded.len()) && TROUBLE.iter().any(|word| line.folded.contains(word))
        };
        let mut likely: Vec<&TranscriptLine> = self.lines.iter().filter(troubled).collect();
        likely.dedup_by(|a, b| a.text == b.text);
        if likely.len() > LIKELY_LINES {
            likely.drain(2..likely.len() - (LIKELY_LINES - 2));
        } else if likely.iter().all(|line| line.states_outcome) && likely.len() < 2 {
            likely = self.lines.iter().skip(self.lines.len().saturating_sub(3)).collect();
        }
        likely.into_iter().map(|line| line.excerpt(0)).collect()
    }
}

fn clean_lines(text: &str) -> Vec<String> {
    let mut text = text.to_owned();
    for (escaped, plain) in ESCAPES {
        if text.contains(escaped) {
            text = text.replace(escaped, plain);
        }
    }
    let mut lines: Vec<String> = Vec::new();
    let mut in_paragraph = false;
    for raw in text.split(['\n', '\r']).filter(|raw| !raw.is_empty()) {
        let line = printable(raw);
        let content = line.trim_start_matches(['│', '╷', '╵', '>', ' ']);
        // Terraform wraps a message over several lines, each behind a bar.
        let barred = line.starts_with('│') && !content.is_empty();
        match lines.last_mut() {
            Some(last) if barred && in_paragraph && !content.starts_with("TASK ") => last.extend([" ", content]),
            _ if content.is_empty() => {}
            _ => lines.push(content.to_owned()),
        }
        in_paragraph = barred;
    }
    lines
}

/// Drops colour escapes and invisible characters, straightens quotes, and leaves single spaces.
fn printable(raw: &str) -> String {
    let mut line = String::with_capacity(raw.len());
    let mut chars = raw.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '!'..='~' => line.push(c),
            '\x1b' if chars.next_if_eq(&'[').is_some() => _ = chars.find(|c| ('@'..='~').contains(c)),
            '‘' | '’' => line.push('\''),
            '“' | '”' => line.push('"'),
            '–' | '—' => line.push('-'),
            '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' => {}
            _ if c.is_whitespace() && !line.ends_with(' ') => line.push(' '),
            _ if c.is_whitespace() || c.is_control() => {}
            _ => line.push(c),
        }
    }
    line.trim().to_owned()
}
