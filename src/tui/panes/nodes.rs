use super::inventory_table::{Cell, Column, Table, TableInfo};
use crate::model::{Node, NodeStatus, brief, percent};
use crate::tui::prelude::*;
use crate::tui::table::{ColumnHead, SortKey, Width};
use crate::tui::widgets::sparkline;

const INFO: TableInfo = TableInfo {
    title: "Nodes",
    rows: RowKind::Nodes,
    headed: true,
    sorted_by: "NAME",
    when_empty: |_| "This login may see no node. It needs a role on one.".into(),
};

const NAME: Column<Node> =
    Column::plain(ColumnHead::text("NAME", Width::Fit(10), 0), |node, _| SortKey::text(Some(&node.name)));

pub const NODES: Table<Node> = Table {
    info: INFO,
    items: |inventory| &inventory.nodes,
    keep: |_, _| true,
    subject: |node| Subject::Node(node),
    columns: &[
        Column::source(),
        NAME,
        Column::new(
            ColumnHead::text("STATUS", Width::Fixed(9), 0),
            |node, _| SortKey::Text(node.status.word()),
            status,
        ),
        Column::new(ColumnHead::figure("CPU", Width::Gauge(4), 0), |node, _| SortKey::share(node.cpu), cpu),
        Column::plain(ColumnHead::figure("CORES", Width::Fixed(4), 5), |node, _| SortKey::number(node.cores)),
        Column::new(
            ColumnHead::figure("MEMORY", Width::Gauge(11), 1),
            |node, _| SortKey::share(node.memory_share()),
            |node, cell| cell.usage(node.memory_used, node.memory_total),
        ),
        Column::new(
            ColumnHead::figure("ROOT DISK", Width::Gauge(11), 4),
            |node, _| SortKey::size(node.disk_used),
            |node, cell| cell.usage(node.disk_used, node.disk_total),
        ),
        Column::new(
            ColumnHead::figure("GUESTS UP", Width::Fixed(9), 2),
            |node, cluster| SortKey::number(cluster.track(&node.name).map(|track| track.guests_up as u64)),
            |node, cell| {
                let total = cell.cluster.track(&node.name).map(|track| track.guests);
                format!("{} of {}", or_absent(guests_up(node, cell)), or_absent(total)).into()
            },
        ),
        Column::new(
            ColumnHead::figure("UPTIME", Width::Fixed(4), 3),
            |node, _| SortKey::number(node.uptime.map(|uptime| uptime.as_secs())),
            |node, cell| cell.value(node.uptime.map(brief)),
        ),
    ],
};

pub const NODES_IN_BRIEF: Table<Node> = Table {
    info: TableInfo { headed: false, ..INFO },
    items: |inventory| &inventory.nodes,
    keep: |_, _| true,
    subject: |node| Subject::Node(node),
    columns: &[
        Column::source(),
        NAME,
        Column::new(
            ColumnHead::figure("CPU", Width::Gauge(9), 0),
            |node, _| SortKey::share(node.cpu),
            |node, cell| match node.status {
                NodeStatus::Online => labelled("cpu", cell, |cell| cpu(node, cell)),
                _ => status(node, cell).left_aligned(),
            },
        ),
        Column::new(
            ColumnHead::figure("MEMORY", Width::Gauge(8), 0),
            |node, _| SortKey::share(node.memory_share()),
            |node, cell| labelled("mem", cell, |cell| cell.share(node.memory_share())),
        ),
        Column::new(
            ColumnHead::figure("GUESTS UP", Width::Fixed(6), 1),
            |node, cluster| SortKey::number(cluster.track(&node.name).map(|track| track.guests_up as u64)),
            |node, cell| {
                Line::from(vec![or_absent(guests_up(node, cell)).into(), Span::styled(" up", cell.theme.muted)])
            },
        ),
    ],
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
