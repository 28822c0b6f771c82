//! The log, which only its owner can read.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::Environment;

const DAYS_KEPT: usize = 7;
const ENDING: &str = "log";

/// Logs until the guard is dropped. Where no log can be written, the program runs without one.
pub fn start(environment: &Environment) -> Option<WorkerGuard> {
    let level = environment.get("PVEDECK_LOG").and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    let folder = Environment::state_folder().ok()?;
    if level == LevelFilter::OFF {
        drop(make_private(&folder));
        return None;
    }
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(1000).finish(PrivateLog::open(folder)?);
    // Only our own lines: a library's might hold a header.
    let ours = Targets::new().with_target("pvedeck", level);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(writer).with_filter(ours))
        .try_init()
        .ok()?;
    Some(guard)
}

/// The appender makes each day's file with the default mode, so that is corrected whenever the day changes.
struct PrivateLog {
    files: RollingFileAppender,
    folder: PathBuf,
    day: Date,
}

impl PrivateLog {
    fn open(folder: PathBuf) -> Option<Self> {
        std::fs::create_dir_all(&folder).ok()?;
        let day = today();
        let files = RollingFileAppender::builder().rotation(Rotation::DAILY).max_log_files(DAYS_KEPT);
        let files = files.filename_prefix("pvedeck").filename_suffix(ENDING).build(&folder).ok()?;
        make_private(&folder).ok()?;
        Some(Self { files, folder, day })
    }
}

impl Write for PrivateLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let day = today();
        let written = self.files.write(line)?;
        if std::mem::replace(&mut self.day, day) != day {
            make_private(&self.folder)?;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.files.flush()
    }
}

fn today() -> Date {
    Offset::UTC.to_datetime(Timestamp::now()).date()
}

/// The folder too, so that nobody can open a new file before its mode is set.
fn make_private(folder: &Path) -> io::Result<()> {
    std::fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    for entry in std::fs::read_dir(folder)?.flatten() {
        if entry.path().extension().is_some_and(|ending| ending == ENDING) {
            // One that root has left here, as under sudo, is not ours to change. The folder hides it.
            drop(std::fs::set_permissions(entry.path(), Permissions::from_mode(0o600)));
        }
    }
    Ok(())
}
