//! A table of the inventory is data: its columns say how to sort and draw one kind of row.

use crate::model::{Filter, Severity, Size};
use crate::tui::prelude::*;
use crate::tui::table::{ColumnHead, Rows, SortKey, Width};
use crate::tui::widgets::{ABSENT, gauge};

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
    /// Without one, the cell shows what the column sorts by.
    cell: Option<fn(&T, &Cell) -> Line<'static>>,
    measure: Option<fn(&T) -> usize>,
}

impl<T> Column<T> {
    pub const fn new(head: ColumnHead, key: KeyOf<T>) -> Self {
        Self { head, key, cell: None, measure: None }
    }

    pub const fn text(title: &'static str, width: Width, rank: u8, key: KeyOf<T>) -> Self {
        Self::new(ColumnHead::text(title, width, rank), key)
    }

    pub const fn figure(title: &'static str, width: Width, rank: u8, key: KeyOf<T>) -> Self {
        Self::new(ColumnHead::figure(title, width, rank), key)
    }

    pub const fn source() -> Self {
        Self::new(ColumnHead::SOURCE, |_, cluster| SortKey::text(Some(cluster.id.name()))).drawn(|_, cell| {
            Span::styled(cell.cluster.id.to_string(), cell.world.flag(&cell.cluster.id).unwrap_or_default()).into()
        })
    }

    pub const fn narrowed(self, width: Width) -> Self {
        Self { head: ColumnHead { width, ..self.head }, ..self }
    }

    /// For a column that shows more than the text, size or number that it sorts by.
    pub const fn drawn(self, cell: fn(&T, &Cell) -> Line<'static>) -> Self {
        Self { cell: Some(cell), ..self }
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

/// Where a row is, until the next refresh.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RowIndex {
    cluster: u32,
    index: u32,
}

/// A `Table` of any kind of item, so that the panes have one type.
pub trait InventoryRows: Rows<Index = RowIndex, Id = Target> {
    fn info(&self) -> &TableInfo;
}

impl RowIndex {
    fn cluster(self, world: &World) -> Option<&Cluster> {
        world.clusters.get(self.cluster as usize)
    }
}

impl<T> Table<T> {
    fn item<'a>(&self, row: RowIndex, world: &'a World) -> Option<(&'a T, &'a Cluster)> {
        let cluster = row.cluster(world)?;
        Some(((self.items)(cluster.inventory.as_deref()?).get(row.index as usize)?, cluster))
    }

    fn subject<'a>(&self, row: RowIndex, world: &'a World) -> Option<Subject<'a>> {
        self.item(row, world).map(|(item, _)| (self.subject)(item))
    }
}

impl<T> InventoryRows for Table<T> {
    fn info(&self) -> &TableInfo {
        &self.info
    }
}

impl<T> Rows for Table<T> {
    type Index = RowIndex;
    type Id = Target;

    fn heads(&self) -> Vec<ColumnHead> {
        self.columns.iter().map(|column| column.head).collect()
    }

    fn all(&self, world: &World) -> Vec<RowIndex> {
        let mut rows = Vec::new();
        for (cluster, inventory) in (0..).zip(&world.clusters).filter_map(|(at, it)| Some((at, it.inventory.as_ref()?)))
        {
            let items = (0..).zip((self.items)(inventory)).filter(|(_, item)| (self.keep)(item, inventory));
            rows.extend(items.map(|(index, _)| RowIndex { cluster, index }));
        }
        rows
    }

    fn id(&self, row: RowIndex, world: &World) -> Option<Target> {
        self.target(row, world)
    }

    fn has_id(&self, row: RowIndex, id: &Target, world: &World) -> bool {
        self.subject(row, world).is_some_and(|subject| id.is(subject))
    }

    fn target(&self, row: RowIndex, world: &World) -> Option<Target> {
        self.subject(row, world).map(Subject::target)
    }

    fn key<'a>(&'a self, column: usize, row: RowIndex, world: &'a World) -> SortKey<'a> {
        self.item(row, world).map_or(SortKey::Unknown, |(item, cluster)| (self.columns[column].key)(item, cluster))
    }

    fn measure(&self, column: usize, row: RowIndex, world: &World) -> usize {
        if let Some(measure) = self.columns[column].measure {
            return self.item(row, world).map_or(0, |(item, _)| measure(item));
        }
        match self.key(column, row, world) {
            SortKey::Text(text) => width(text),
            SortKey::Number(number) => number.checked_ilog10().unwrap_or(0) as usize + 1,
            SortKey::Size(_) | SortKey::Unknown => 0,
        }
    }

    fn cell(&self, column: usize, row: RowIndex, width: usize, world: &World) -> Line<'static> {
        let Some((item, cluster)) = self.item(row, world) else { return Line::default() };
        let column = &self.columns[column];
        let cell = Cell { width, cluster, world, theme: &world.theme };
        if let Some(draw) = column.cell {
            return draw(item, &cell);
        }
        match (column.key)(item, cluster) {
            SortKey::Text(text) => escaped(text).into(),
            SortKey::Size(size) => cell.value(Some(size)),
            SortKey::Number(number) => cell.value(Some(number)),
            SortKey::Unknown => cell.muted(if column.head.right { ABSENT } else { "" }),
        }
    }

    fn filter(&self, filter: &str, rows: &[RowIndex], world: &World) -> Result<Vec<RowIndex>, String> {
        let filter = Filter::parse(filter, self.info.rows)?;
        filter.check_nodes(world.inventories())?;
        let mut matches = filter.matcher();
        Ok(rows.iter().copied().filter(|row| self.subject(*row, world).is_some_and(&mut matches)).collect())
    }

    fn is_problem(&self, row: RowIndex, world: &World) -> bool {
        self.severity(row, world).is_some()
            || matches!(self.subject(row, world), Some(Subject::Task(task)) if task.state.failure().is_some())
    }

    fn severity(&self, row: RowIndex, world: &World) -> Option<Severity> {
        row.cluster(world)?.health.mark(self.subject(row, world)?)
    }

    fn is_late(&self, row: RowIndex, world: &World) -> bool {
        row.cluster(world).is_some_and(|cluster| cluster.lateness(world.now).is_some())
    }
}
