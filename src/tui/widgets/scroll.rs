use std::ops::Range;

use crate::tui::command::Command;

/// Where a movement leads from `from`, if the command is one. It may lead past the end.
fn moved(command: Command, from: usize, page: usize) -> Option<usize> {
    let page = page.saturating_sub(1).max(1);
    Some(match command {
        Command::Up => from.saturating_sub(1),
        Command::Down => from.saturating_add(1),
        Command::PageUp => from.saturating_sub(page),
        Command::PageDown => from.saturating_add(page),
        Command::Top => 0,
        Command::Bottom => usize::MAX,
        _ => return None,
    })
}

/// The place after or before `at`, among `len` places that form a ring.
pub fn step_around(at: usize, len: usize, forward: bool) -> usize {
    (at + if forward { 1 } else { len - 1 }) % len
}

/// The part of a long text that is in view.
#[derive(Clone, Debug, Default)]
pub struct Scroll {
    pub top: usize,
    height: usize,
}

impl Scroll {
    pub fn handle(&mut self, command: Command) -> bool {
        moved(command, self.top, self.height).map(|top| self.top = top).is_some()
    }

    pub fn window(&mut self, len: usize, height: usize) -> Range<usize> {
        (self.top, self.height) = (self.top.min(len.saturating_sub(height)), height);
        self.top..len.min(self.top + height)
    }
}

/// A selected row that is kept in view.
#[derive(Clone, Debug, Default)]
pub struct Cursor {
    pub index: usize,
    scroll: Scroll,
}

impl Cursor {
    pub fn on(index: usize) -> Self {
        Self { index, ..Self::default() }
    }

    pub fn handle(&mut self, command: Command, len: usize) -> bool {
        let index = moved(command, self.index, self.scroll.height);
        index.map(|index| self.index = index.min(len.saturating_sub(1))).is_some()
    }

    pub fn window(&mut self, len: usize, height: usize) -> Range<usize> {
        self.index = self.index.min(len.saturating_sub(1));
        self.scroll.top = self.scroll.top.max((self.index + 1).saturating_sub(height)).min(self.index);
        self.scroll.window(len, height)
    }

    /// The index of what was last drawn on this row of the window.
    pub fn at(&self, row: u16) -> usize {
        self.scroll.top + usize::from(row)
    }
}
