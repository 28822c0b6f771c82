//! The text around every screen: the header, and the banner of what is wrong.

use crate::model::NodeStatus;
use crate::tui::prelude::*;
use crate::tui::text::scan::counts;

/// A piece of the header. When room is short, the highest ranks go first; rank 0 never does.
struct Segment {
    rank: u8,
    span: Span<'static>,
}

fn cluster_segments(cluster: &Cluster, world: &World) -> Vec<Segment> {
    let (theme, mut segments) = (&world.theme, Vec::new());
    let mut add = |rank, text: String, style| segments.push(Segment { rank, span: Span::styled(text, style) });
    match world.flag(&cluster.id) {
        Some(flag) => add(0, format!(" {} ", cluster.id), flag.bold()),
        None => add(0, cluster.id.to_string(), theme.title),
    }
    if cluster.read_only {
        add(0, "read-only".into(), theme.warning);
    }
    if cluster.insecure {
        add(0, "insecure".into(), theme.bad);
    }
    match (&cluster.inventory, cluster.lateness(world.now)) {
        (None, _) if cluster.fault.is_some() => add(0, "not connected".into(), theme.bad),
        (None, _) => add(1, "connecting…".into(), theme.muted),
        // What was true of the nodes then may not be now.
        (_, Some(age)) => add(0, format!("data {} old", brief(age)), theme.warning),
        (Some(inventory), None) => {
            let up = inventory.nodes.iter().filter(|node| node.status == NodeStatus::Online).count();
            let (rank, style) = if up < inventory.nodes.len() { (1, theme.bad) } else { (3, theme.text) };
            add(rank, format!("{up}/{}", counted(inventory.nodes.len(), "node")), style);
            match inventory.quorate {
                Some(true) => add(5, "quorate".into(), theme.text),
                Some(false) => add(0, "no quorum".into(), theme.bad),
                None => {}
            }
        }
    }
    if let Some(inventory) = &cluster.inventory {
        add(6, inventory.login.user.to_string(), theme.muted);
        add(7, inventory.login.version.to_string(), theme.muted);
    }
    segments
}

/// The two ends of the first line.
pub fn ends(world: &World, room: usize) -> [Line<'static>; 2] {
    let theme = &world.theme;
    let mut segments = vec![Segment { rank: 4, span: Span::styled("pvedeck", theme.key) }];
    segments.extend(
        world.badge.iter().map(|badge| Segment { rank: 0, span: Span::styled(format!(" {badge} "), theme.badge) }),
    );
    segments.extend(world.clusters.iter().flat_map(|cluster| cluster_segments(cluster, world)));
    segments.retain(|segment| segment.span.width() > 0);
    let current = world.clusters.iter().filter(|cluster| cluster.lateness(world.now).is_none());
    let tasks: usize = current.map(Cluster::running_tasks).sum();
    let mut right = if tasks > 0 { format!("{} running", counted(tasks, "task")) } else { String::new() };
    let counts: Vec<Span> = counts(world).into_iter().flat_map(|count| ["  ".into(), count]).collect();
    let room = room.saturating_sub(counts.iter().map(Span::width).sum::<usize>() + 2);
    for rank in (1..=7).rev() {
        if segments.iter().map(|segment| segment.span.width() + 2).sum::<usize>() + right.len() <= room {
            break;
        }
        segments.retain(|segment| segment.rank < rank);
        if rank == 2 {
            right.clear();
        }
    }
    let left = segments.into_iter().flat_map(|segment| [segment.span, "  ".into()]);
    let mut left: Line = left.collect();
    left.spans.pop();
    let running = (!right.is_empty()).then(|| Span::styled(format!("  {right}"), theme.accent));
    [left, counts.into_iter().chain(running).collect::<Line>().right_aligned()]
}

/// The plans that are out of sight, and the key that brings them back.
pub fn background(world: &World, room: usize) -> Line<'static> {
    let theme = &world.theme;
    let jobs: Vec<_> = world.jobs.started().filter(|job| !job.watched && (job.is_running() || job.unseen)).collect();
    let (running, ended): (Vec<&_>, Vec<&_>) = jobs.iter().copied().partition(|job| job.is_running());
    let tones = ended.iter().map(|job| job.status().0);
    let worst = [Tone::Bad, Tone::Warning, Tone::Good].into_iter().find(|tone| tones.clone().any(|has| has == *tone));
    let key = Span::styled(format!("  {} ", world.key(Command::Plans)), theme.key);
    let line = |text: String| {
        let mark = worst.map_or(Span::styled("▸ ", theme.accent), |tone| sign(tone, theme));
        Line::from(vec![mark, text.into(), key.clone(), "show".into()]).right_aligned()
    };
    let counts = [(running.len(), "running"), (ended.len(), "ended")];
    let mut short =
        line(listed(counts.iter().filter(|count| count.0 > 0).map(|(count, word)| format!("{count} {word}"))));
    if short.width() > room {
        short = if running.is_empty() || ended.is_empty() { short } else { line(counted(jobs.len(), "plan")) };
        short.spans.pop();
    }
    match jobs.as_slice() {
        [] => Line::default(),
        [job] => Some(line(format!("{}: {}", job.title, job.status().1)))
            .filter(|line| line.width() <= room)
            .unwrap_or(short),
        _ => short,
    }
}

/// Connection faults and notices, in at most `most` lines.
pub fn banner(world: &World, width: u16, most: usize) -> Vec<Line<'static>> {
    let mut doc = Doc::new(&world.theme, width);
    for cluster in &world.clusters {
        let name = if world.clusters.len() > 1 { format!("{}: ", cluster.id) } else { String::new() };
        if let Some(why) = &cluster.fault {
            doc.signed(Tone::Bad, &format!("{name}{why}"));
            doc.hint(why.hint.as_deref());
            let key = world.key(Command::Refresh);
            let retry = match cluster.due.map(|due| between(world.now, due)) {
                Some(wait) if wait.as_secs() > 0 => format!("Trying again in {}; {key} tries now.", brief(wait)),
                Some(_) => "Trying again…".into(),
                None => format!("Press {key} to try again."),
            };
            doc.item("  ", &retry, world.theme.muted);
        }
        for notice in cluster.inventory.iter().flat_map(|inventory| &inventory.notices) {
            doc.signed(Tone::Warning, &format!("{name}{}", notice.summary));
            doc.hint(notice.hint.as_deref());
        }
    }
    if doc.lines.len() > most {
        doc.lines.truncate(most.saturating_sub(1));
        let more = format!("  Press {} to read the rest.", world.key(Command::Status));
        doc.line(fit(Span::styled(more, world.theme.muted).into(), width.into()));
    }
    doc.lines
}
