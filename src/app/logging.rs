use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::Environment;

const DAYS_KEPT: usize = 7;

/// Logs until the guard is dropped. Where no log can be written, the program runs without one.
pub fn start(environment: &Environment) -> Option<WorkerGuard> {
    let level = environment.get("PVEDECK_LOG").and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    let folder = Environment::state_folder().ok().filter(|_| level != LevelFilter::OFF)?;
    std::fs::create_dir_all(&folder).ok()?;
    let files = RollingFileAppender::builder().rotation(Rotation::DAILY).max_log_files(DAYS_KEPT);
    let files = files.filename_prefix("pvedeck").filename_suffix("log").build(folder).ok()?;
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(1000).finish(files);
    // Only our own lines: a library's might hold a header.
    let ours = Targets::new().with_target("pvedeck", level);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(writer).with_filter(ours))
        .try_init()
        .ok()?;
    Some(guard)
}
