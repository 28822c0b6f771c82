use super::inventory_table::{self, Cell, Table, TableInfo};
use crate::model::{Node, NodeStatus};
use crate::tui::prelude::*;
use crate::tui::table::{SortKey, Width};
use crate::tui::widgets::sparkline;

type Column = inventory_table::Column<Node>;

const INFO: TableInfo = TableInfo {
    title: "Nodes",
    rows: RowKind::Nodes,
    headed: true,
    sorted_by: "NAME",
    when_empty: |_| "This login may see no node. It needs a role on one.".into(),
};

const NAME: Column = Column::text("NAME", Width::Fit(10), 0, |node, _| SortKey::text(Some(&node.name)));

pub const NODES: Table<Node> = Table {
    info: INFO,
    items: |inventory| &inventory.nodes,
    keep: |_, _| true,
    subject: |node| Subject::Node(node),
    columns: &[
        Column::source(),
        NAME,
        Column::text("STATUS", Width::Fixed(9), 0, |node, _| SortKey::Text(node.status.word())).drawn(status),
        Column::figure("CPU", Width::Gauge(4), 0, |node, _| SortKey::share(node.cpu)).drawn(cpu),
        Column::figure("CORES", Width::Fixed(4), 5, |node, _| SortKey::number(node.cores)),
        Column::figure("MEMORY", Width::Gauge(11), 1, |node, _| SortKey::share(node.memory_share()))
            .drawn(|node, cell| cell.usage(node.memory_used, node.memory_total)),
        Column::figure("ROOT DISK", Width::Gauge(11), 4, |node, _| SortKey::size(node.disk_used))
            .drawn(|node, cell| cell.usage(node.disk_used, node.disk_total)),
        Column::figure("GUESTS UP", Width::Fixed(9), 2, |node, cluster| {
            SortKey::number(cluster.track(&node.name).map(|track| track.guests_up as u64))
        })
        .drawn(|node, cell| {
            let total = cell.cluster.track(&node.name).map(|track| track.guests);
            format!("{} of {}", or_absent(guests_up(node, cell)), or_absent(total)).into()
        }),
        Column::figure("UPTIME", Width::Fixed(4), 3, |node, _| {
            SortKey::number(node.uptime.map(|uptime| uptime.as_secs()))
        })
        .drawn(|node, cell| cell.value(node.uptime.map(brief))),
    ],
};

pub const NODES_IN_BRIEF: Table<Node> = Table {
    info: TableInfo { headed: false, ..INFO },
    columns: &[
        Column::source(),
        NAME,
        Column::figure("CPU", Width::Gauge(9), 0, |node, _| SortKey::share(node.cpu)).drawn(|node, cell| {
            match node.status {
                NodeStatus::Online => labelled("cpu", cell, |cell| cpu(node, cell)),
                _ => status(node, cell).left_aligned(),
            }
        }),
        Column::figure("MEMORY", Width::Gauge(8), 0, |node, _| SortKey::share(node.memory_share()))
            .drawn(|node, cell| labelled("mem", cell, |cell| cell.share(node.memory_share()))),
        Column::figure("GUESTS UP", Width::Fixed(6), 1, |node, cluster| {
            SortKey::number(cluster.track(&node.name).map(|track| track.guests_up as u64))
        })
        .drawn(|node, cell| {
            Line::from(vec![or_absent(guests_up(node, cell)).into(), Span::styled(" up", cell.theme.muted)])
        }),
    ],
    ..NODES
};

fn status(node: &Node, cell: &Cell) -> Line<'static> {
    let (mark, style) = match node.status {
        NodeStatus::Online => ("●", cell.theme.good),
        NodeStatus::Offline => ("✗", cell.theme.bad),
        NodeStatus::Unknown => ("?", cell.theme.warning),
    };
    Span::styled(format!("{mark} {}", node.status.word()), style).into()
}

fn guests_up(node: &Node, cell: &Cell) -> Option<usize> {
    cell.cluster.track(&node.name).filter(|_| node.status == NodeStatus::Online).map(|track| track.guests_up)
}

fn cpu(node: &Node, cell: &Cell) -> Line<'static> {
    let samples: Vec<_> = cell.cluster.track(&node.name).into_iter().flat_map(|track| &track.cpu).copied().collect();
    let mut line = Line::default();
    if cell.width > 5 {
        line.extend(sparkline(&samples, cell.width - 5, cell.theme));
        line.push_span(" ");
    }
    line.push_span(format!("{:>4}", or_absent(node.cpu.map(percent))));
    line
}

fn labelled(label: &str, cell: &Cell, draw: impl Fn(&Cell) -> Line<'static>) -> Line<'static> {
    let mut line = cell.muted(format!("{label} "));
    line.extend(draw(&Cell { width: cell.width.saturating_sub(label.len() + 1), ..*cell }));
    line
}
