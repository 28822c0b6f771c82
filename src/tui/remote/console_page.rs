//! A console that fills the screen, or the reason why it cannot.

use super::session::{Session, draw_bar};
use crate::model::Obstacle;
use crate::tui::overlays::actions;
use crate::tui::prelude::*;

pub struct ConsolePage {
    target: Target,
    resource: OwnedSubject,
    serial: u64,
    state: State,
}

enum State {
    New,
    Connecting,
    Open(Box<Session>),
    /// What it last showed stays in view.
    Closed(Box<Session>, Option<Error>),
    Refused(Obstacle),
}

impl ConsolePage {
    pub fn new(resource: OwnedSubject) -> Self {
        Self { target: resource.target(), resource, serial: 0, state: State::New }
    }

    fn connect(&mut self, cx: &mut Context) {
        // The guest may have moved since.
        if let Some(resource) = cx.world.find(&self.target).and_then(OwnedSubject::of) {
            self.resource = resource;
        }
        (self.serial, self.state) = (cx.world.serial(), State::Connecting);
        cx.effect(Effect::Remote(self.serial, RemoteRequest::Console(self.resource.clone())));
    }

    fn title(&self) -> String {
        let name = if let OwnedSubject::Guest(guest) = &self.resource { guest.label() } else { self.target.id() };
        format!("{name} in {}", self.target.source())
    }
}

impl View for ConsolePage {
    /// A console that has closed keeps the keys too: what was being typed into it must not turn into commands.
    fn scope(&self, _: &World) -> Scope {
        if self.fills_screen() { Scope::Console } else { Scope::Plan }
    }

    fn fills_screen(&self) -> bool {
        !matches!(self.state, State::Refused(_))
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        match (&mut self.state, input) {
            (_, Input::Command(Command::Leave | Command::Back)) => cx.close(),
            (State::Open(session), input) => session.input(input),
            (_, Input::Key(key)) if key.code == KeyCode::Esc => cx.close(),
            (State::Closed(..), Input::Key(key)) if key.code == KeyCode::Enter => self.connect(cx),
            (State::Closed(session, _), scroll @ Input::Command(_)) => session.input(scroll),
            (State::Refused(Obstacle { fix: Some(fix), .. }), Input::Command(Command::Open)) => {
                actions::take_suggestion(fix, cx)
            }
            (State::Refused(_), Input::Command(Command::Open)) => self.connect(cx),
            _ => {}
        }
    }

    fn shown(&mut self, cx: &mut Context) {
        if matches!(self.state, State::New) {
            self.connect(cx);
        }
    }

    fn closed(&mut self, cx: &mut Context) {
        cx.effect(Effect::EndRemote);
    }

    fn receive(&mut self, broadcast: &Broadcast, cx: &mut Context) {
        let event = match broadcast {
            Broadcast::Remote(serial, event) if *serial == self.serial => event,
            // The fix has run.
            Broadcast::Outdated if matches!(self.state, State::Refused(Obstacle { fix: Some(_), .. })) => {
                return self.connect(cx);
            }
            _ => return,
        };
        self.state = match (std::mem::replace(&mut self.state, State::New), event) {
            (_, RemoteEvent::Opened(input, is_serial)) => State::Open(Session::new(input.clone(), *is_serial).into()),
            (_, RemoteEvent::Refused(obstacle)) => State::Refused(obstacle.clone()),
            (State::Open(session), RemoteEvent::Closed(why)) => State::Closed(session, why.clone()),
            (State::Open(mut session), RemoteEvent::Printed { bytes, .. }) => {
                session.print(bytes);
                State::Open(session)
            }
            (state, _) => state,
        };
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        let title = self.title();
        let bar = (title.as_str(), world.flag(self.target.source()).unwrap_or(world.theme.badge));
        match &mut self.state {
            State::New | State::Connecting => {
                draw_bar(row(area, area.height.saturating_sub(1).into()), buffer, bar, "connecting…   esc leaves");
            }
            State::Open(session) => {
                let status = session.status(&world.keymap);
                session.draw(area, buffer, bar, &status);
            }
            State::Closed(session, why) => {
                let ending = why.as_ref().map_or("closed".into(), Error::to_string);
                session.draw(area, buffer, bar, &format!("enter reconnects   esc leaves   {ending}"));
            }
            State::Refused(obstacle) => {
                let pane = Pane { area, theme: &world.theme, focused: true };
                let inner = pane.draw(buffer, Span::styled(format!("Console of {title}"), world.theme.title).into());
                let mut doc = Doc::new(&world.theme, inner.width);
                doc.error(&obstacle.why);
                put_lines(buffer, inner, &doc.lines);
            }
        }
    }

    fn hints(&self, world: &World) -> Vec<Hint> {
        let State::Refused(obstacle) = &self.state else { return Vec::new() };
        let next = obstacle.fix.as_ref().map_or("try again".into(), |fix| fix.label.to_lowercase());
        vec![world.hint(Command::Open, next), world.hint(Command::Back, "back")]
    }
}
