//! Pieces that know no screen.

mod chart;
mod doc;
mod field;
mod frame;
mod gauge;
mod hints;
mod scroll;
mod text;

pub use chart::draw_charts;
pub use doc::Doc;
pub use field::TextField;
pub use frame::{Dialog, Pane, draw_notice};
pub use gauge::{gauge, progress, sparkline};
pub use hints::{Hint, hint_line, hint_lines};
pub use scroll::{Cursor, Scroll, step_around};
pub use text::{ABSENT, fit, highlight, or_absent, pad, put, put_lines, put_tabs, row, sign, width, wrap};
