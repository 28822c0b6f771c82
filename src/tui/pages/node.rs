//! The text of a node's summary.

use crate::model::{Node, NodeDetail, NodeStatus, Size};
use crate::tui::prelude::*;

fn usage(doc: &mut Doc, label: &str, used: Option<Size>, total: Option<Size>) {
    let share = used.zip(total).and_then(|(used, total)| used.share_of(total));
    doc.gauged_fact(label, share, &format!("{} of {}", or_absent(used), or_absent(total)));
}

pub fn facts(doc: &mut Doc, node: &Node, world: &World) {
    if node.status != NodeStatus::Online {
        return doc.styled_fact("Status", node.status.word(), doc.theme.bad);
    }
    doc.fact("Status", &format!("online{}", node.uptime.map(|up| format!(", up {}", brief(up))).unwrap_or_default()));
    if let Some(track) = world.cluster(&node.source).and_then(|cluster| cluster.track(&node.name)) {
        doc.fact("Guests", &format!("{} up, of {}", track.guests_up, track.guests));
    }
    doc.gauged_fact("CPU", node.cpu, &or_absent(node.cores.map(|cores| counted(cores as usize, "core"))));
    usage(doc, "Memory", node.memory_used, node.memory_total);
    usage(doc, "Root disk", node.disk_used, node.disk_total);
}

pub fn system(doc: &mut Doc, detail: &NodeDetail) {
    match detail.swap_total {
        Some(Size(0)) => doc.fact("Swap", "none"),
        total => usage(doc, "Swap", detail.swap_used, total),
    }
    let load: Vec<_> = detail.load.iter().map(|load| format!("{load:.2}")).collect();
    doc.fact("Load", &or_absent((!load.is_empty()).then(|| load.join("  "))));
    doc.fact("I/O wait", &or_absent(detail.io_wait.map(percent)));
    doc.fact("Processor", &or_absent(detail.cpu_model.as_ref()));
    doc.fact("Version", &or_absent(detail.version.as_ref()));
    doc.fact("Kernel", &or_absent(detail.kernel.as_ref()));
    doc.heading("Network");
    let interfaces = doc.rows_of(&detail.interfaces, "None that this login may see.").iter().map(|interface| {
        let state = if interface.active { "active" } else { "inactive" };
        [
            interface.name.to_string(),
            or_absent(interface.kind.as_ref()),
            state.into(),
            or_absent(interface.address.as_ref()),
        ]
    });
    doc.grid(["NAME", "KIND", "STATE", "ADDRESS"], interfaces);
}
