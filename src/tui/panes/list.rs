//! The state of one list: its order, filter, selection and marks.

use std::collections::BTreeSet;

use ratatui::layout::{Position, Rect};

use super::columns::{ColumnHead, Width};
use super::order::sorted;
use super::table::{InventoryRow, Rows, SortKey};
use crate::model::{Filter, GuestId, Subject, Target};
use crate::tui::command::Command;
use crate::tui::state::World;
use crate::tui::widgets::{Cursor, TextField};

/// Where a row is, until the next refresh.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RowIndex {
    cluster: u32,
    index: u32,
}

impl RowIndex {
    pub fn row(self, world: &World) -> Option<InventoryRow<'_>> {
        let cluster = world.clusters.get(self.cluster as usize)?;
        Some(InventoryRow { cluster, inventory: cluster.inventory.as_deref()?, index: self.index as usize })
    }
}

pub struct List {
    pub table: &'static dyn Rows,
    pub heads: Vec<ColumnHead>,
    /// The widest cell of each column that fits its content.
    pub contents: Vec<usize>,
    pub sort: usize,
    pub descending: bool,
    pub query: TextField,
    pub query_fault: Option<String>,
    filter: Filter,
    pub all: Vec<RowIndex>,
    pub shown: Vec<RowIndex>,
    /// Whether the doctor has marked any of them.
    pub flagged: bool,
    pub cursor: Cursor,
    /// Follows its row through refreshes. `None` until the user moves, so the list stays at its top.
    selected: Option<Target>,
    pub marks: BTreeSet<GuestId>,
    /// Where the rows and the column titles were last drawn.
    pub body: Rect,
    pub titles: Vec<(Rect, usize)>,
}

impl List {
    pub fn new(table: &'static dyn Rows) -> Self {
        let heads = table.heads();
        let sort = heads.iter().position(|head| head.title == table.info().sorted_by).unwrap_or(0);
        Self {
            table,
            contents: vec![0; heads.len()],
            sort,
            descending: heads[sort].descending,
            heads,
            query: TextField::default(),
            query_fault: None,
            filter: Filter::default(),
            all: Vec::new(),
            shown: Vec::new(),
            flagged: false,
            cursor: Cursor::default(),
            selected: None,
            marks: BTreeSet::new(),
            body: Rect::ZERO,
            titles: Vec::new(),
        }
    }

    /// Must follow every change of an inventory, since places point into them.
    pub fn reload(&mut self, world: &World) {
        self.shown.clear();
        self.resort(world);
        self.look_for_flags(world);
        for (column, head) in self.heads.iter().enumerate() {
            let fits = matches!(head.width, Width::Fit(_) | Width::Fill(_));
            let rows = self.all.iter().take_while(|_| fits && self.offers(column, world));
            let widths = rows.filter_map(|place| place.row(world)).map(|row| self.table.measure(column, row));
            self.contents[column] = widths.max().unwrap_or(0);
        }
        self.marks.retain(|mark| world.find(&Target::Guest(mark.clone())).is_some());
    }

    /// Must follow every change of the doctor's findings.
    pub fn examined(&mut self, world: &World) {
        self.look_for_flags(world);
        self.refilter(world);
    }

    fn look_for_flags(&mut self, world: &World) {
        let mut rows = self.all.iter().filter_map(|place| place.row(world));
        self.flagged = rows.any(|row| row.cluster.health.mark(self.table.subject(row)).is_some());
    }

    pub fn offers(&self, column: usize, world: &World) -> bool {
        self.heads[column] != ColumnHead::SOURCE || world.clusters.len() > 1
    }

    /// Sorting by the same column again reverses it.
    pub fn sort_by(&mut self, column: usize, world: &World) {
        let Some(head) = self.heads.get(column) else { return };
        self.descending = if column == self.sort { !self.descending } else { head.descending };
        self.sort = column;
        self.resort(world);
    }

    fn resort(&mut self, world: &World) {
        let mut places = Vec::new();
        for (at, cluster) in world.clusters.iter().enumerate() {
            let indices = cluster.inventory.iter().flat_map(|inventory| self.table.indices(inventory));
            places.extend(indices.map(|index| RowIndex { cluster: at as u32, index: index as u32 }));
        }
        let key = |place: RowIndex| place.row(world).map_or(SortKey::Unknown, |row| self.table.key(self.sort, row));
        self.all = sorted(&places, key, self.descending);
        self.refilter(world);
    }

    /// A query that is not valid shows no row, so that none is marked or acted on by a slip.
    pub fn query_changed(&mut self, world: &World) {
        let parsed = Filter::parse(self.query.value(), self.table.info().rows).and_then(|filter| {
            self.filter = filter;
            self.filter.check_nodes(world.clusters.iter().filter_map(|cluster| cluster.inventory.as_deref()))
        });
        self.query_fault = parsed.err();
        if self.selected.is_none() {
            self.cursor.index = 0;
        }
        self.refilter(world);
        if !self.selected.as_ref().is_some_and(|target| self.subject(world).is_some_and(|row| target.is(row))) {
            (self.cursor.index, self.selected) = (0, None);
        }
    }

    pub fn clear_query(&mut self, world: &World) {
        self.hold(world);
        self.query.set("");
        self.query_changed(world);
    }

    pub fn refilter(&mut self, world: &World) {
        let subject = |place: &RowIndex| place.row(world).map(|row| self.table.subject(row));
        let is_selected =
            |place: &RowIndex| self.selected.as_ref().zip(subject(place)).is_some_and(|(it, row)| it.is(row));
        let known = self.shown.get(self.cursor.index).copied().filter(is_selected);
        self.shown.clear();
        if self.query_fault.is_some() {
            return self.cursor.index = 0;
        } else if self.filter.is_empty() {
            self.shown.extend(&self.all);
        } else {
            let mut matches = self.filter.matcher();
            self.shown.extend(self.all.iter().filter(|place| subject(place).is_some_and(&mut matches)));
        }
        let marked =
            |place: &RowIndex| place.row(world).and_then(|row| row.cluster.health.mark(self.table.subject(row)));
        if world.problems_only {
            let failed = |place: &RowIndex| matches!(subject(place), Some(Subject::Task(task)) if task.state.failure().is_some());
            self.shown.retain(|place| marked(place).is_some() || failed(place));
        }
        // Comparing places reads no row.
        let index = match known {
            Some(known) => self.shown.iter().position(|place| *place == known),
            None => self.selected.as_ref().and_then(|_| self.shown.iter().position(is_selected)),
        };
        self.cursor.index = index.unwrap_or(self.cursor.index).min(self.shown.len().saturating_sub(1));
    }

    pub fn subject<'a>(&self, world: &'a World) -> Option<Subject<'a>> {
        Some(self.table.subject(self.shown.get(self.cursor.index)?.row(world)?))
    }

    /// From now on the selection stays with the row that it is on.
    pub fn hold(&mut self, world: &World) {
        self.selected = self.subject(world).map(Subject::target);
    }

    /// Selects a row, now or when a refresh brings it.
    pub fn select(&mut self, target: Target, world: &World) {
        self.clear_query(world);
        self.selected = Some(target);
        self.refilter(world);
    }

    pub fn step(&mut self, command: Command, world: &World) {
        if self.cursor.handle(command, self.shown.len()) {
            self.hold(world);
        }
    }

    /// Selects the row at a place on the screen, and says whether it was selected already.
    pub fn click(&mut self, at: Position, world: &World) -> bool {
        if let Some((_, column)) = self.titles.iter().find(|(area, _)| area.contains(at)) {
            self.sort_by(*column, world);
            return false;
        }
        let index = self.cursor.at(at.y.saturating_sub(self.body.y));
        if !self.body.contains(at) || index >= self.shown.len() {
            return false;
        }
        let again = std::mem::replace(&mut self.cursor.index, index) == index;
        self.hold(world);
        again
    }

    pub fn toggle_mark(&mut self, world: &World) {
        let Some(Target::Guest(target)) = self.subject(world).map(Subject::target) else { return };
        if !self.marks.remove(&target) {
            self.marks.insert(target);
        }
        self.step(Command::Down, world);
    }

    /// Marks all that are shown, or unmarks them if they are marked already.
    pub fn toggle_all_marks(&mut self, world: &World) {
        let rows = self.shown.iter().filter_map(|place| place.row(world));
        let shown: BTreeSet<_> = rows
            .filter_map(
                |row| if let Subject::Guest(guest) = self.table.subject(row) { Some(guest.id.clone()) } else { None },
            )
            .collect();
        self.marks = if shown.is_subset(&self.marks) { &self.marks - &shown } else { &self.marks | &shown };
    }
}
