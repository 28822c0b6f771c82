//! What opening a row leads to.

mod detail;
mod detail_draw;
mod guest;
mod log;
mod log_text;
mod node;
mod storage;

pub use log::LogPage;

use super::event::Resource;
use super::view::Intent;
use crate::model::Subject;

pub fn open(subject: Subject<'_>) -> Option<Intent> {
    Some(Intent::Page(match subject {
        Subject::Task(task) => Box::new(LogPage::of(task)),
        other => Box::new(detail::DetailPage::new(Resource::of(other)?)),
    }))
}
