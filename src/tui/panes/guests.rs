use super::inventory_table::{self, Table, TableInfo};
use crate::model::{GuestKey, GuestKind, Text};
use crate::tui::prelude::*;
use crate::tui::table::{ColumnHead, SortKey, Width};
use crate::tui::text::states::{guest_status, status_words};

type Column = inventory_table::Column<Guest>;

pub const GUESTS: Table<Guest> = Table {
    info: TableInfo {
        title: "Guests",
        rows: RowKind::Guests,
        headed: true,
        sorted_by: "ID",
        when_empty: |_| "There are no guests, or none that this login may see.".into(),
    },
    items: |inventory| &inventory.guests,
    keep: |_, _| true,
    subject: |guest| Subject::Guest(guest),
    columns: &[
        Column::source(),
        Column::new(
            ColumnHead { descending: false, ..ColumnHead::figure("ID", Width::Fit(9), 0) },
            // UUIDs are in no useful order, so their guests follow the numbered ones by name.
            |guest, _| {
                guest.id.vmid().map_or_else(|| SortKey::text(guest.name.as_ref()), |vmid| SortKey::Number(vmid.into()))
            },
        )
        .drawn(|guest, _| guest.id.key.short().into())
        .measured(|guest| match guest.id.key {
            GuestKey::Vmid(vmid) => vmid.checked_ilog10().unwrap_or(0) as usize + 1,
            GuestKey::Uuid(_) => 8,
        }),
        Column::text("NAME", Width::Fit(16), 0, |guest, _| SortKey::text(guest.name.as_ref()))
            .drawn(|guest, cell| {
                let mut line = cell.value(guest.name.as_ref());
                if guest.managed_by.is_some() {
                    line = crate::tui::widgets::fit(line, cell.width.saturating_sub(2));
                    line.push_span(Span::styled(" ◆", cell.theme.accent));
                }
                line
            })
            .measured(|guest| {
                guest.name.as_ref().map_or(1, |name| width(name.raw())) + 2 * usize::from(guest.managed_by.is_some())
            }),
        Column::text("KIND", Width::Fixed(4), 3, |guest, _| SortKey::Text(guest.kind.word()))
            .drawn(|guest, cell| cell.muted(if guest.kind == GuestKind::Vm { "vm" } else { "ct" })),
        Column::text("NODE", Width::Fit(8), 1, |guest, _| SortKey::text(Some(&guest.node))),
        Column::text("STATUS", Width::Fit(16), 0, |guest, _| SortKey::Text(status_words(guest).1))
            .drawn(|guest, cell| guest_status(guest, cell.theme))
            .measured(|guest| 2 + status_words(guest).0.len() + width(status_words(guest).1)),
        Column::figure("CPU", Width::Gauge(4), 1, |guest, _| SortKey::share(live(guest, guest.cpu)))
            .drawn(|guest, cell| cell.share(live(guest, guest.cpu))),
        Column::figure("MEMORY", Width::Gauge(11), 2, |guest, _| SortKey::size(live(guest, guest.memory_used)))
            .drawn(|guest, cell| cell.usage(live(guest, guest.memory_used), guest.memory_total)),
        Column::figure("DISK", Width::Fixed(4), 8, |guest, _| SortKey::size(guest.disk_total))
            .drawn(|guest, cell| cell.value(guest.disk_total.filter(|size| size.0 > 0))),
        Column::figure("IO/s", Width::Fixed(4), 7, |guest, _| SortKey::size(guest.rates.map(|rates| rates.disk()))),
        Column::figure("NET/s", Width::Fixed(4), 6, |guest, _| SortKey::size(guest.rates.map(|rates| rates.net()))),
        Column::figure("UPTIME", Width::Fixed(4), 4, |guest, _| {
            SortKey::number(live(guest, guest.uptime).map(|uptime| uptime.as_secs()))
        })
        .drawn(|guest, cell| cell.value(live(guest, guest.uptime).map(brief))),
        Column::text("HA", Width::Fit(8), 10, |guest, _| SortKey::text(guest.ha_state.as_ref())),
        Column::text("POOL", Width::Fit(8), 9, |guest, _| SortKey::text(guest.pool.as_ref())),
        Column::text("TAGS", Width::Fill(12), 5, |guest, _| SortKey::text(guest.tags.first()))
            .drawn(|guest, cell| cell.muted(guest.tags.iter().map(Text::to_string).collect::<Vec<_>>().join(" ")))
            .measured(|guest| guest.tags.iter().map(|tag| width(tag.raw()) + 1).sum::<usize>().saturating_sub(1)),
    ],
};

/// A figure that only a guest with a process has.
fn live<T>(guest: &Guest, figure: Option<T>) -> Option<T> {
    figure.filter(|_| guest.status.is_up())
}
