//! A task's log, followed as it grows.

pub mod lines;

use self::lines::LogText;
use super::prelude::*;
use super::state::Answer;
use super::text::findings;
use super::text::states::{task_duration, task_state};
use crate::model::{Task, TaskId, TaskState};
use crate::service::Explained;

pub struct LogPage {
    id: TaskId,
    title: String,
    /// As a list showed it, if one has.
    task: Option<Task>,
    /// As its log was last read.
    state: Option<TaskState>,
    fault: Option<Error>,
    follower: u64,
    explained: Answer<Result<Box<Explained>>>,
    text: LogText,
    /// The first line in view; `None` keeps to the end.
    top: Option<usize>,
    /// The first line in view when the end is, and how many are in view, as last drawn.
    last_top: usize,
    page: usize,
    query: TextField,
    searching: bool,
    /// The line of the match that was last gone to.
    found: Option<usize>,
}

impl LogPage {
    pub fn new(id: TaskId, title: String) -> Self {
        Self {
            id,
            title,
            task: None,
            state: None,
            fault: None,
            follower: 0,
            explained: Answer::NotAsked,
            text: LogText::default(),
            top: None,
            last_top: 0,
            page: 1,
            query: TextField::default(),
            searching: false,
            found: None,
        }
    }

    pub fn of(task: &Task) -> Self {
        Self { task: Some(task.clone()), ..Self::new(task.id.clone(), task.title.clone()) }
    }

    fn note_task(&mut self, world: &World) {
        if let Some(Subject::Task(task)) = world.find(&Target::Task(self.id.clone())) {
            (self.title, self.task) = (task.title.clone(), Some(task.clone()));
        }
    }

    fn go_to_match(&mut self, forward: bool) {
        let (mut matches, from) = (self.text.matches.iter().copied(), self.found);
        self.found = match forward {
            true => matches.clone().find(|line| Some(*line) > from).or(matches.next()),
            false => matches.clone().rfind(|line| Some(*line) < from).or(matches.next_back()),
        };
        self.top = self.found.map(|line| line.saturating_sub(2)).or(self.top);
    }

    fn search(&mut self) {
        self.text.search(self.query.value());
        self.found = None;
        self.go_to_match(true);
    }

    fn handle(&mut self, command: Command, cx: &mut Context) {
        let top = self.top.unwrap_or(self.last_top).min(self.last_top);
        let down = |by: usize| Some(top + by).filter(|top| *top < self.last_top);
        match command {
            Command::Back if self.searching || !self.query.value().is_empty() => {
                self.query.set("");
                self.searching = false;
                self.search();
            }
            Command::Back => cx.close(),
            Command::Filter => self.searching = true,
            Command::Open => self.searching = false,
            Command::NextMatch => self.go_to_match(true),
            Command::PreviousMatch => self.go_to_match(false),
            Command::Copy => {
                let text = self.text.lines.iter().map(|line| format!("{}\n", line.text)).collect();
                cx.copy(&counted(self.text.lines.len(), "line"), text);
            }
            Command::Up => self.top = Some(top.saturating_sub(1)),
            Command::PageUp => self.top = Some(top.saturating_sub(self.page)),
            Command::Top => self.top = Some(0),
            Command::Down => self.top = down(1),
            Command::PageDown => self.top = down(self.page),
            Command::Bottom => self.top = None,
            _ => {}
        }
    }

    fn is_running(&self) -> bool {
        self.state == Some(TaskState::Running)
    }

    fn heading(&self, width: u16, world: &World) -> Vec<Line<'static>> {
        let mut doc = Doc::new(&world.theme, width);
        if let Some(task) = &self.task {
            let (started, took) = (world.clock(task.started), or_absent(task_duration(task, world)));
            let verb = if task.is_running() { "running for" } else { "took" };
            doc.muted(&format!("On {} by {}, started {started}, {verb} {took}", task.node, task.user));
        }
        if self.text.dropped > 0 {
            doc.muted(&format!("The first {} are not kept.", counted(self.text.dropped, "line")));
        }
        if let Some(why) = &self.fault {
            doc.error(why);
            doc.retry(&world.key(Command::Refresh));
        }
        match &self.explained {
            Answer::NotAsked => {}
            Answer::Waiting => doc.muted("Looking for the cause…"),
            Answer::Ready(Ok(explained)) => findings::explanation(&mut doc, explained),
            Answer::Ready(Err(why)) => {
                doc.muted(&format!("The cause could not be looked for: {why}"));
                doc.retry(&world.key(Command::Refresh));
            }
        }
        doc.gap();
        doc.lines
    }

    fn search_line(&self, width: u16, world: &World) -> Option<Line<'static>> {
        let mut line = Line::from(Span::styled("/", world.theme.key));
        match self.searching {
            true => line.extend(self.query.spans(usize::from(width).saturating_sub(20))),
            false if self.query.value().is_empty() => return None,
            false => line.push_span(self.query.value().to_string()),
        }
        let count = match self.found.and_then(|found| self.text.matches.binary_search(&found).ok()) {
            Some(at) => format!("  {} of {}", at + 1, self.text.matches.len()),
            None if self.query.value().is_empty() => String::new(),
            None => format!("  on {}", counted(self.text.matches.len(), "line")),
        };
        line.push_span(Span::styled(count, world.theme.muted));
        Some(line)
    }
}

impl View for LogPage {
    fn scope(&self, _: &World) -> Scope {
        if self.searching { Scope::Typing } else { Scope::Log }
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match input {
            Input::Command(command) => self.handle(command, cx),
            typed if self.searching && self.query.edit(&typed) => self.search(),
            _ => {}
        }
    }

    fn shown(&mut self, cx: &mut Context) {
        (self.follower, self.text, self.state, self.fault) = (cx.world.serial(), LogText::default(), None, None);
        self.text.search(self.query.value());
        self.explained = Answer::NotAsked;
        self.note_task(cx.world);
        cx.effect(Effect::Follow(self.follower, self.id.clone()));
    }

    fn closed(&mut self, cx: &mut Context) {
        cx.effect(Effect::Unfollow);
    }

    fn receive(&mut self, broadcast: &Broadcast, cx: &mut Context) {
        match broadcast {
            Broadcast::Polled => self.note_task(cx.world),
            Broadcast::Outdated if self.fault.is_some() || matches!(self.explained, Answer::Ready(Err(_))) => {
                self.shown(cx)
            }
            Broadcast::Log(follower, Err(why)) if *follower == self.follower => self.fault = Some(why.clone()),
            Broadcast::Log(follower, Ok(update)) if *follower == self.follower => {
                let dropped = self.text.extend(&update.lines);
                self.top = self.top.map(|top| top.saturating_sub(dropped));
                self.found = self.found.and_then(|found| found.checked_sub(dropped));
                (self.state, self.fault) = (Some(update.state.clone()), None);
                if update.state.failure().is_some() && matches!(self.explained, Answer::NotAsked) {
                    self.explained = Answer::Waiting;
                    let explain = DoctorEffect::ExplainTask(self.follower, self.id.clone());
                    cx.effect(Effect::Doctor(self.id.source.clone(), explain));
                }
            }
            Broadcast::Explained(follower, result) if *follower == self.follower => {
                self.explained = Answer::Ready(result.clone());
            }
            _ => {}
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let pane = Pane { area, theme: &world.theme, focused: true };
        let mut title = Line::from(Span::styled(self.title.clone(), world.theme.title));
        if let Some(state) = self.state.as_ref().or(self.task.as_ref().map(|task| &task.state)) {
            title.extend(["  ".into(), task_state(state, &world.theme)]);
        }
        let inner = pane.draw(buffer, title);
        let (heading, search) = (self.heading(inner.width, world), self.search_line(inner.width, world));
        let heights =
            [Length((heading.len() as u16).min(inner.height * 3 / 4)), Fill(1), Length(search.is_some().into())];
        let [above, body, below] = Layout::vertical(heights).areas(inner);
        put_lines(buffer, above, &heading);
        put_lines(buffer, below, search.as_slice());
        let (len, height) = (self.text.lines.len(), usize::from(body.height));
        if len == 0 && self.fault.is_none() {
            let text = match self.state {
                None => "Reading…",
                Some(TaskState::Running) => "The task has written nothing so far.",
                Some(_) => "The task wrote nothing.",
            };
            return draw_notice(buffer, body, text, &world.theme);
        }
        let rows = |index| self.text.rows(index, body.width.into(), &world.theme);
        let fitting = |indices: &mut dyn Iterator<Item = usize>| {
            let mut used = 0;
            let fits = |index: &usize| {
                used += rows(*index).len();
                used <= height
            };
            indices.take_while(fits).count().max(1)
        };
        let last_top = len.saturating_sub(fitting(&mut (0..len).rev()));
        let top = self.top.unwrap_or(last_top).min(last_top);
        let page = fitting(&mut (top..len));
        put_lines(buffer, body, &(top..len).flat_map(rows).take(height).collect::<Vec<_>>());
        let shown = (top + page).min(len) - top;
        pane.scrollbar(buffer, &(top.min(len - shown)..top + shown), len);
        (self.last_top, self.page) = (last_top, page);
        if self.is_running() {
            let paused = format!("paused; {} follows", world.key(Command::Bottom));
            pane.footnote(buffer, if self.top.is_none() { "following".into() } else { paused });
        }
    }

    fn hints(&self, world: &World) -> Vec<Hint> {
        if self.searching {
            return vec![world.typing_hint(Command::Open, "keep"), world.typing_hint(Command::Back, "clear")];
        }
        let searched = !self.query.value().is_empty();
        let hints = [
            (true, Command::Back, if searched { "clear search" } else { "back" }),
            (searched, Command::NextMatch, "next"),
            (searched, Command::PreviousMatch, "previous"),
            (true, Command::Filter, "search"),
            (true, Command::Copy, "copy"),
            (self.is_running(), Command::Actions, "actions"),
            (true, Command::Help, "help"),
        ];
        world.hints(hints)
    }

    fn targets(&self, _: &World) -> Vec<Target> {
        vec![Target::Task(self.id.clone())]
    }
}
