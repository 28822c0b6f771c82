//! What most views use.

pub use crossterm::event::KeyCode;
pub use ratatui::buffer::Buffer;
pub use ratatui::layout::Rect;
pub use ratatui::style::Style;
pub use ratatui::text::{Line, Span};

pub use super::command::{Command, Input, Scope};
pub use super::event::{Broadcast, Effect};
pub use super::state::World;
pub use super::view::{Context, Intent, Tone, View};
pub use super::widgets::{Cursor, Dialog, Doc, Hint, Pane, Scroll, TextField, or_absent, pad, put, put_lines};
pub use crate::model::{Error, RowKind, Subject, Target, counted, escaped, listed};
