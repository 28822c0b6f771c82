//! A table is data: its columns say how to sort and draw one kind of row.

use ratatui::text::{Line, Span};

use super::columns::{ColumnHead, Width};
use crate::model::{Inventory, RowKind, Size, Subject, Text, percent};
use crate::tui::appearance::Theme;
use crate::tui::state::{Cluster, World};
use crate::tui::widgets::{ABSENT, gauge, or_absent, width};

#[derive(Clone, Copy)]
pub enum SortKey<'a> {
    Number(u64),
    Text(&'a str),
    /// Last, whichever way the list is sorted.
    Unknown,
}

impl<'a> SortKey<'a> {
    pub fn text(text: Option<&'a Text>) -> Self {
        text.map_or(Self::Unknown, |text| Self::Text(text.raw()))
    }

    pub fn number(number: Option<impl Into<u64>>) -> Self {
        number.map_or(Self::Unknown, |number| Self::Number(number.into()))
    }

    pub fn size(size: Option<Size>) -> Self {
        Self::number(size.map(|size| size.0))
    }

    pub fn share(share: Option<f64>) -> Self {
        Self::number(share.map(|share| (share * 1e6) as u64))
    }
}

/// What a cell is drawn with.
pub struct Cell<'a> {
    pub width: usize,
    pub cluster: &'a Cluster,
    pub world: &'a World,
    pub theme: &'a Theme,
}

impl Cell<'_> {
    pub fn value(&self, value: Option<impl std::fmt::Display>) -> Line<'static> {
        value.map_or_else(|| self.muted(ABSENT), |value| value.to_string().into())
    }

    pub fn muted(&self, text: impl Into<String>) -> Line<'static> {
        Span::styled(text.into(), self.theme.muted).into()
    }

    /// Figures, after a gauge where the column has room for one.
    pub fn gauged(&self, share: Option<f64>, figures: String) -> Line<'static> {
        let mut line = Line::default();
        if let Some(cells @ 1..) = self.width.checked_sub(width(&figures) + 1) {
            line.extend(gauge(share, cells, self.theme));
            line.push_span(" ");
        }
        line.push_span(if share.is_some() { figures.into() } else { Span::styled(figures, self.theme.muted) });
        line
    }

    pub fn share(&self, share: Option<f64>) -> Line<'static> {
        self.gauged(share, format!("{:>4}", or_absent(share.map(percent))))
    }

    /// `1.9G / 4.0G`
    pub fn usage(&self, used: Option<Size>, total: Option<Size>) -> Line<'static> {
        let share = used.zip(total).and_then(|(used, total)| used.share_of(total));
        self.gauged(share, format!("{:>4} / {:>4}", or_absent(used), or_absent(total)))
    }
}

type KeyOf<T> = for<'a> fn(&'a T, &'a Cluster) -> SortKey<'a>;

pub struct Column<T> {
    head: ColumnHead,
    key: KeyOf<T>,
    cell: fn(&T, &Cell) -> Line<'static>,
    measure: Option<fn(&T) -> usize>,
}

impl<T> Column<T> {
    pub const fn new(head: ColumnHead, key: KeyOf<T>, cell: fn(&T, &Cell) -> Line<'static>) -> Self {
        Self { head, key, cell, measure: None }
    }

    pub const fn source() -> Self {
        Self::new(
            ColumnHead::SOURCE,
            |_, cluster| SortKey::text(Some(cluster.id.name())),
            |_, cell| {
                Span::styled(cell.cluster.id.to_string(), cell.world.flag(&cell.cluster.id).unwrap_or_default()).into()
            },
        )
    }

    pub const fn narrowed(self, width: Width) -> Self {
        Self { head: ColumnHead { width, ..self.head }, ..self }
    }

    pub const fn drawn(self, width: Width, cell: fn(&T, &Cell) -> Line<'static>) -> Self {
        Self { cell, ..self.narrowed(width) }
    }

    /// For a column whose cells are not as wide as the text that it sorts by.
    pub const fn measured(self, measure: fn(&T) -> usize) -> Self {
        Self { measure: Some(measure), ..self }
    }
}

pub struct TableInfo {
    pub title: &'static str,
    pub rows: RowKind,
    /// Where the cells speak for themselves, the column titles are left out.
    pub headed: bool,
    /// The title of the column that it starts sorted by.
    pub sorted_by: &'static str,
    /// Why an inventory has no rows for it.
    pub when_empty: fn(&Inventory) -> String,
}

pub struct Table<T: 'static> {
    pub info: TableInfo,
    pub items: fn(&Inventory) -> &[T],
    /// Leaves some items out.
    pub keep: fn(&T, &Inventory) -> bool,
    pub subject: for<'a> fn(&'a T) -> Subject<'a>,
    pub columns: &'static [Column<T>],
}

/// An item of one cluster's inventory.
#[derive(Clone, Copy)]
pub struct InventoryRow<'a> {
    pub cluster: &'a Cluster,
    pub inventory: &'a Inventory,
    pub index: usize,
}

/// A table of any kind of row.
pub trait Rows: Sync {
    fn info(&self) -> &TableInfo;
    fn heads(&self) -> Vec<ColumnHead>;
    fn indices(&self, inventory: &Inventory) -> Vec<usize>;
    fn subject<'a>(&self, row: InventoryRow<'a>) -> Subject<'a>;
    fn key<'a>(&self, column: usize, row: InventoryRow<'a>) -> SortKey<'a>;
    fn measure(&self, column: usize, row: InventoryRow<'_>) -> usize;
    fn cell(&self, column: usize, row: InventoryRow<'_>, cell: &Cell) -> Line<'static>;
}

impl<T> Table<T> {
    fn item<'a>(&self, row: InventoryRow<'a>) -> &'a T {
        &(self.items)(row.inventory)[row.index]
    }
}

impl<T> Rows for Table<T> {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn heads(&self) -> Vec<ColumnHead> {
        self.columns.iter().map(|column| column.head).collect()
    }

    fn indices(&self, inventory: &Inventory) -> Vec<usize> {
        let items = (self.items)(inventory).iter().enumerate();
        items.filter(|(_, item)| (self.keep)(item, inventory)).map(|(index, _)| index).collect()
    }

    fn subject<'a>(&self, row: InventoryRow<'a>) -> Subject<'a> {
        (self.subject)(self.item(row))
    }

    fn key<'a>(&self, column: usize, row: InventoryRow<'a>) -> SortKey<'a> {
        (self.columns[column].key)(self.item(row), row.cluster)
    }

    fn measure(&self, column: usize, row: InventoryRow<'_>) -> usize {
        match (self.columns[column].measure, self.key(column, row)) {
            (Some(measure), _) => measure(self.item(row)),
            (None, SortKey::Text(text)) => width(text),
            (None, SortKey::Number(number)) => number.checked_ilog10().unwrap_or(0) as usize + 1,
            (None, SortKey::Unknown) => 0,
        }
    }

    fn cell(&self, column: usize, row: InventoryRow<'_>, cell: &Cell) -> Line<'static> {
        (self.columns[column].cell)(self.item(row), cell)
    }
}
