//! Dialogs that are only read: the keys, and the state of the connections.

use crate::tui::command;
use crate::tui::command::CommandEntry;
use crate::tui::prelude::*;

pub struct InfoDialog {
    title: &'static str,
    role: Role,
    widest: u16,
    write: fn(&mut Doc, &World),
    scroll: Scroll,
}

impl InfoDialog {
    pub fn help() -> Self {
        Self { title: "Keys", role: Role::Help, widest: 112, write: help, scroll: Scroll::default() }
    }

    pub fn status() -> Self {
        Self { title: "Connections", role: Role::Ordinary, widest: 100, write: status, scroll: Scroll::default() }
    }
}

impl View for InfoDialog {
    fn scope(&self, _: &World) -> Scope {
        Scope::Plan
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match input {
            Input::Command(Command::Back | Command::Open | Command::Help) => cx.close(),
            Input::Command(Command::Copy) => {
                // Unwrapped, so that a command in a hint can be pasted.
                let mut doc = Doc::new(&cx.world.theme, u16::MAX);
                (self.write)(&mut doc, cx.world);
                let text = doc.lines.iter().map(|line| format!("{line}\n")).collect();
                cx.copy("the text", text);
            }
            Input::Command(movement) => _ = self.scroll.handle(movement),
            _ => {}
        }
    }

    fn role(&self) -> Role {
        self.role
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let dialog = Dialog::new(area, self.widest, &world.theme);
        let mut doc = dialog.doc();
        (self.write)(&mut doc, world);
        let scrolls = !dialog.has_room_for(doc.lines.len() + 1);
        let hints = [(scrolls, Command::Down, "scroll"), (true, Command::Copy, "copy"), (true, Command::Back, "close")];
        let hints = dialog.hints(&world.hints(hints));
        dialog.draw(buffer, self.title, &doc.lines, &hints, &mut self.scroll);
    }
}

fn help(doc: &mut Doc, world: &World) {
    let groups: Vec<_> =
        command::groups().chain(Some(world.keymap.user_commands).filter(|entries| !entries.is_empty())).collect();
    let keys_each = if doc.width >= 100 { 2 } else { 1 };
    let widest = |lines: &[Line]| lines.iter().map(Line::width).max().unwrap_or(0);
    let columns = |at: usize| {
        let (left, right) = (key_column(&groups[..at], keys_each, world), key_column(&groups[at..], keys_each, world));
        let offset = (widest(&left) + 2).max(doc.width.min(112) / 2);
        (offset + widest(&right) <= doc.width).then_some((left, offset, right))
    };
    match (1..groups.len()).filter_map(columns).min_by_key(|(left, _, right)| left.len().max(right.len())) {
        None => doc.lines.extend(key_column(&groups, keys_each, world)),
        Some((left, offset, right)) => {
            for index in 0..left.len().max(right.len()) {
                let mut line = left.get(index).cloned().unwrap_or_default();
                line.push_span(" ".repeat(offset - line.width()));
                line.extend(right.get(index).cloned().unwrap_or_default());
                doc.line(line);
            }
        }
    }
    let (menu, palette) = (world.key(Command::Actions), world.key(Command::Palette));
    doc.heading("More");
    doc.text(&format!("{menu} has every action for what is selected, and {palette} finds any action or page by name."));
    doc.heading("Filters");
    doc.text("Text matches loosely. tag: node: status: pool: kind: lock: match a value; ! negates.");
    doc.muted("web node:pve1,pve2 !status:stopped");
    doc.text("ip: and mac: find a guest by its address; enter then scans the guests.");
    doc.heading("Signs");
    doc.text("● up   ○ stopped   ◇ template   ? unknown   ◆ managed by another tool");
    doc.text("✗ broken   ! about to break   · a note; the capital beside a finding jumps to it");
}

/// A console's bar names its own keys, and the many actions and pages without a key would bury those that have one.
fn is_worth_a_line(entry: &CommandEntry, world: &World) -> bool {
    let is_one_of_many = matches!(entry.command, Command::Operate(_) | Command::List(_));
    entry.scopes != [Scope::Console] && (!is_one_of_many || world.keymap.labels(entry.command).next().is_some())
}

fn key_column(groups: &[&[CommandEntry]], keys_each: usize, world: &World) -> Vec<Line<'static>> {
    let keys = |entry: &CommandEntry| match world.keymap.labels(entry.command).take(keys_each).collect::<Vec<_>>() {
        // Long names would cost a small screen its second column, and the palette finds them anyway.
        labels if labels.is_empty() && keys_each == 1 => world.key(Command::Palette),
        labels if labels.is_empty() => world.key(entry.command),
        labels => labels.join(", "),
    };
    let is_listed = |entry: &&CommandEntry| is_worth_a_line(entry, world);
    let widest = groups.iter().copied().flatten().filter(is_listed).map(|entry| width(&keys(entry))).max().unwrap_or(0);
    let mut doc = Doc::new(&world.theme, u16::MAX);
    for group in groups {
        doc.heading(group[0].group);
        for entry in group.iter().filter(is_listed) {
            doc.item(Span::styled(pad(&keys(entry), widest + 1), world.theme.key), entry.about, Style::new());
        }
    }
    doc.lines
}

fn status(doc: &mut Doc, world: &World) {
    for cluster in &world.clusters {
        doc.heading(&cluster.id.to_string());
        match &cluster.inventory {
            Some(inventory) => {
                doc.fact("Login", &inventory.login.user.to_string());
                doc.fact("Version", &inventory.login.version.to_string());
                doc.fact("Refreshed", &format!("{} ago", world.age(inventory.taken)));
            }
            None if cluster.fault.is_none() => doc.muted("Connecting…"),
            None => {}
        }
        if cluster.read_only {
            doc.fact("Read-only", "no action can change anything");
        }
        if cluster.insecure {
            doc.styled_fact("Insecure", "the server's certificate is not checked", world.theme.bad);
        }
        cluster.fault.iter().for_each(|why| doc.error(why));
        for notice in cluster.inventory.iter().flat_map(|inventory| &inventory.notices) {
            doc.signed(Tone::Warning, &notice.summary);
            doc.hint(notice.hint.as_deref());
        }
    }
}
