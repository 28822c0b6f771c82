use super::inventory_table::{self, Cell, Table, TableInfo};
use crate::model::Storage;
use crate::tui::prelude::*;
use crate::tui::table::{SortKey, Width};

type Column = inventory_table::Column<Storage>;

const INFO: TableInfo = TableInfo {
    title: "Storage",
    rows: RowKind::Storage,
    headed: true,
    sorted_by: "NAME",
    when_empty: |_| "No storage is listed. If there is some, this login needs a role on it.".into(),
};

const NAME: Column = Column::text("NAME", Width::Fit(11), 0, |storage, _| SortKey::text(Some(&storage.name)));

const USED: Column = Column::figure("USED", Width::Gauge(4), 0, |storage, _| SortKey::share(storage.used_share()))
    .drawn(|storage, cell| cell.share(storage.used_share()));

pub const STORAGE: Table<Storage> = Table {
    info: INFO,
    items: |inventory| &inventory.storage,
    keep: |_, _| true,
    subject: |storage| Subject::Storage(storage),
    columns: &[
        Column::source(),
        NAME,
        Column::text("NODE", Width::Fit(8), 0, |storage, _| SortKey::text(Some(&storage.node))),
        Column::text("KIND", Width::Fit(8), 2, |storage, _| SortKey::text(storage.kind.as_ref()))
            .drawn(|storage, cell| cell.muted(or_absent(storage.kind.as_ref()))),
        Column::text("SHARED", Width::Fixed(6), 4, |storage, _| SortKey::Number(u64::from(!storage.shared)))
            .drawn(|storage, cell| cell.muted(if storage.shared { "shared" } else { "" })),
        Column::text("STATUS", Width::Fixed(11), 1, |storage, _| SortKey::Text(storage.status())).drawn(status),
        USED,
        Column::figure("FREE", Width::Fixed(4), 1, |storage, _| SortKey::size(storage.free())),
        Column::figure("SIZE", Width::Fixed(4), 3, |storage, _| SortKey::size(storage.total)),
        Column::text("CONTENT", Width::Fill(24), 5, |storage, _| SortKey::text(storage.content.first()))
            .drawn(|storage, cell| cell.muted(listed(&storage.content)))
            .measured(|storage| width(&listed(&storage.content))),
    ],
};

/// The fullest first, and each shared storage once.
pub const STORAGE_IN_BRIEF: Table<Storage> = Table {
    info: TableInfo { headed: false, sorted_by: "USED", ..INFO },
    items: |inventory| &inventory.storage,
    keep: |storage, inventory| {
        !storage.shared || inventory.distinct_storage().into_iter().any(|row| std::ptr::eq(row, storage))
    },
    subject: |storage| Subject::Storage(storage),
    columns: &[
        Column::source(),
        NAME,
        Column::text("NODE", Width::Fit(6), 0, |storage, _| {
            SortKey::Text(if storage.shared { "shared" } else { storage.node.raw() })
        })
        .drawn(|storage, cell| cell.muted(if storage.shared { "shared".into() } else { storage.node.to_string() })),
        USED,
        Column::figure("FREE", Width::Fixed(9), 1, |storage, _| SortKey::size(storage.free())).drawn(
            |storage, cell| match storage.free().filter(|_| storage.available) {
                Some(free) => Line::from(vec![free.to_string().into(), Span::styled(" free", cell.theme.muted)]),
                None => Span::styled("? unknown", cell.theme.warning).into(),
            },
        ),
        Column::figure("SIZE", Width::Fixed(7), 2, |storage, _| SortKey::size(storage.total))
            .drawn(|storage, cell| cell.muted(storage.total.map(|total| format!("of {total:>4}")).unwrap_or_default())),
    ],
};

fn status(storage: &Storage, cell: &Cell) -> Line<'static> {
    let (mark, style) = if storage.available { ("●", cell.theme.good) } else { ("?", cell.theme.warning) };
    Span::styled(format!("{mark} {}", storage.status()), style).into()
}
