//! What most views use.

pub use crossterm::event::KeyCode;
pub use ratatui::buffer::Buffer;
pub use ratatui::layout::Constraint::{Fill, Length};
pub use ratatui::layout::{Layout, Margin, Position, Rect};
pub use ratatui::style::Style;
pub use ratatui::text::{Line, Span};

pub use super::appearance::{Keymap, Lookup, Theme};
pub use super::command::{Command, Input, JobId, Scope};
pub use super::event::remote::{RemoteEvent, RemoteRequest};
pub use super::event::wizard::{Saved, WizardEffect, WizardReply};
pub use super::event::{Broadcast, Detail, DoctorEffect, Effect, OwnedSubject, Trigger};
pub use super::screen::Screen;
pub use super::state::{Cluster, Item, Job, World};
pub use super::view::{Context, Intent, READ_ONLY, Role, Tone, View, in_full};
pub use super::widgets::{
    Cursor, Dialog, Doc, Hint, Pane, Scroll, TextField, draw_notice, fit, highlight, or_absent, pad, put, put_lines,
    put_tabs, row, sign, step_around, width,
};
pub use crate::model::{
    Error, Finding, Guest, Inventory, Request, Result, RowKind, SourceId, Subject, Suggestion, Target, TargetKind,
    between, brief, counted, escaped, listed, percent,
};
