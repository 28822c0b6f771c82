//! The wizard's keys: moving between steps, fields and choices, and on to the review.

use crate::model::{Choice, GuestKind, SpecKey as Key, public_keys};
use crate::tui::overlays::PlanDialog;
use crate::tui::prelude::*;
use crate::tui::state::drafts::fields::{Field, STEPS};
use crate::tui::state::drafts::wizard::{ClickTarget, Mode, OptionsState, Wizard};

impl Wizard {
    pub fn reopened(self) -> Self {
        Self { mode: Mode::Reopened, ..self }
    }

    /// Coming back to a draft with the same template selected leaves the draft as it was.
    pub fn start_from(&mut self, template: String) {
        if self.opened_on.replace(template.clone()).as_ref() != Some(&template) {
            self.draft.start_from(template);
            self.go_to(0);
        }
    }

    pub fn fields(&self, step: usize) -> impl Iterator<Item = (Field, &'static str)> {
        STEPS[step].fields.iter().copied().filter(|(field, _)| self.draft.shows(*field))
    }

    pub fn has_fields(&self, step: usize) -> bool {
        self.fields(step).next().is_some()
    }

    pub fn next_step(&self) -> Option<usize> {
        (self.step + 1..STEPS.len()).find(|step| self.has_fields(*step))
    }

    /// The focused field's choices that hold its text; all of them once it is one of them.
    pub fn offered(&self) -> Vec<&Choice> {
        let Field::Key(key) = self.focus else { return Vec::new() };
        let typed = self.draft.text(key).trim().to_lowercase();
        let all =
            key == Key::SshKeys || self.draft.choices(key).any(|choice| choice.value.raw().to_lowercase() == typed);
        // A template is known by the name in its note rather than by its VMID.
        let holds = |choice: &Choice| {
            choice.value.raw().to_lowercase().contains(&typed)
                || key == Key::Template && choice.note.to_lowercase().contains(&typed)
        };
        self.draft.choices(key).filter(|choice| all || holds(choice)).collect()
    }

    fn go_to(&mut self, step: usize) {
        let first = self.fields(step).next();
        if let Some((field, _)) = first {
            (self.step, self.focus, self.choice) = (step, field, None);
        }
    }

    fn move_focus(&mut self, forward: bool) {
        let fields: Vec<_> = self.fields(self.step).map(|(field, _)| field).collect();
        let Some(at) = fields.iter().position(|field| *field == self.focus) else { return self.go_to(self.step) };
        (self.focus, self.choice) = (fields[step_around(at, fields.len(), forward)], None);
    }

    fn take_choice(&mut self) {
        let chosen = self.choice.and_then(|at| Some(self.offered().get(at)?.value.clone()));
        match (self.focus, chosen) {
            (Field::Key(Key::SshKeys), Some(value)) => self.draft.toggle_key(value.raw()),
            (Field::Key(key), Some(value)) => {
                self.draft.edit(key).set(value.raw());
                self.choice = None;
            }
            _ => self.choice = None,
        }
    }

    /// Puts the focus on the first fault of these steps, and says whether there is one.
    fn stop_at_fault(&mut self, mut steps: std::ops::Range<usize>) -> bool {
        let mut faults = self.draft.faults();
        if matches!(self.options_state, OptionsState::Waiting) && self.draft.value(self.draft.kind()).is_none() {
            faults.remove(&self.draft.kind());
        }
        let faulty = |step| {
            self.fields(step).find_map(|(field, _)| match field {
                Field::Key(key) if faults.contains_key(&key) => Some((step, key)),
                _ => None,
            })
        };
        let Some((step, key)) = steps.find_map(faulty) else { return false };
        (self.step, self.focus, self.choice) = (step, Field::Key(key), None);
        self.missed.insert(key);
        true
    }

    fn go_on(&mut self, cx: &mut Context) {
        match self.next_step() {
            _ if self.stop_at_fault(self.step..self.step + 1) => {}
            Some(step) => self.go_to(step),
            None => self.review(cx),
        }
    }

    fn go_back(&mut self, cx: &mut Context) {
        if let Some(step) = (0..self.step).rev().find(|step| self.has_fields(*step)) {
            return self.go_to(step);
        }
        cx.close();
        if self.draft.is_touched() {
            let key = cx.world.key(Command::New);
            cx.say(Tone::Good, format!("The draft is kept; {key} brings it back."));
        }
    }

    fn review(&mut self, cx: &mut Context) {
        if self.stop_at_fault(0..STEPS.len()) {
            return;
        }
        if matches!(self.options_state, OptionsState::Waiting) {
            self.mode = Mode::AwaitingReview;
            return;
        }
        let mut spec = self.draft.spec();
        // By now another node may have the most free memory, but the form's choices were this one's.
        if self.answered == Some(self.draft.question()) && self.draft.shows(Field::Key(Key::Node)) {
            spec.node = self.draft.value(Key::Node);
        }
        let title = format!("Create {}", spec.name);
        let item = Item::new(spec.name.clone(), Request::create(&self.source, spec));
        cx.close();
        PlanDialog::open(title, vec![item], Some(Box::new(self.clone())), cx);
    }

    fn click(&mut self, at: Position, cx: &mut Context) {
        match self.click_targets.iter().find(|(area, _)| area.contains(at)).map(|(_, target)| *target) {
            Some(ClickTarget::Step(step)) if step == STEPS.len() => self.review(cx),
            Some(ClickTarget::Step(step)) => self.go_to(step),
            Some(ClickTarget::Field(field)) if field == self.focus => self.draft.cycle(field, true),
            Some(ClickTarget::Field(field)) => (self.focus, self.choice) = (field, None),
            Some(ClickTarget::Choice(at)) => {
                self.choice = Some(at);
                self.take_choice();
            }
            None => {}
        }
    }

    /// Says whether the text changed.
    fn type_in(&mut self, input: &Input, cx: &mut Context) -> bool {
        let Field::Key(key) = self.focus else { return false };
        match input {
            _ if self.draft.words(self.focus).is_some() => {}
            // One line of text cannot hold several keys, and a private one must not be shown.
            Input::Paste(text) if key == Key::SshKeys && (text.contains(" AAAA") || text.contains("PRIVATE KEY")) => {
                match public_keys(&text.replace('\r', "\n")) {
                    Ok(keys) => keys.into_iter().for_each(|key| self.draft.add_key(key)),
                    Err(why) => cx.say(Tone::Bad, format!("Nothing was pasted: {why}.")),
                }
            }
            _ => return self.draft.edit(key).edit(input),
        }
        false
    }

    fn note_template(&mut self, world: &World) {
        let wanted = self.draft.value(Key::Template).filter(|_| self.draft.kind() == Key::Template).unwrap_or_default();
        let is_wanted = |guest: &&Guest| {
            guest.id.vmid().is_some_and(|vmid| wanted.parse() == Ok(vmid))
                || guest.name.as_ref().is_some_and(|name| name.raw() == wanted)
        };
        let inventory = world.cluster(&self.source).and_then(|cluster| cluster.inventory.as_deref());
        let template = inventory.filter(|_| !wanted.is_empty()).and_then(|all| all.guests.iter().find(is_wanted));
        self.draft.clones_container = template.is_some_and(|guest| guest.kind == GuestKind::Container);
    }

    fn ask(&mut self, cx: &mut Context) {
        let question = self.draft.question();
        if self.asked.replace(question.clone()).as_ref() != Some(&question) {
            cx.effect(WizardEffect::CreateOptions(self.source.clone(), question.into()).into());
        }
    }
}

impl View for Wizard {
    fn scope(&self, _: &World) -> Scope {
        Scope::Typing
    }

    fn input(&mut self, input: Input, cx: &mut Context) {
        let mode = std::mem::replace(&mut self.mode, Mode::Plain);
        let (offered, has_words) = (self.offered().len(), self.draft.words(self.focus).is_some());
        let (is_ticking, mut typed) = (self.choice.is_some() && self.focus == Field::Key(Key::SshKeys), false);
        match input {
            Input::Command(Command::StartOver) if mode == Mode::AboutToClear => {
                *self = Self::new(self.id, self.source.clone());
            }
            Input::Command(Command::Review) => self.review(cx),
            Input::Command(Command::StartOver) => self.mode = Mode::AboutToClear,
            Input::Command(Command::Back) if matches!(mode, Mode::AboutToClear | Mode::AwaitingReview) => {}
            Input::Command(Command::Back) if self.choice.is_some() => self.choice = None,
            Input::Command(Command::Back) => self.go_back(cx),
            Input::Command(Command::Open) if self.choice.is_some() && !is_ticking => self.take_choice(),
            Input::Command(Command::Open) => self.go_on(cx),
            Input::Command(Command::Down) if offered > 0 => {
                self.choice = Some(self.choice.map_or(0, |at| at + 1).min(offered - 1));
            }
            Input::Command(Command::Up) if self.choice.is_some() => {
                self.choice = self.choice.and_then(|at| at.checked_sub(1));
            }
            Input::Command(command @ (Command::Up | Command::Down)) => self.move_focus(command == Command::Down),
            Input::Key(key) if matches!(key.code, KeyCode::Tab | KeyCode::BackTab) => {
                if !is_ticking {
                    self.take_choice();
                }
                self.move_focus(key.code == KeyCode::Tab);
            }
            Input::Key(key) if is_ticking && key.code == KeyCode::Char(' ') => self.take_choice(),
            Input::Key(key) if has_words && matches!(key.code, KeyCode::Char(' ') | KeyCode::Right | KeyCode::Left) => {
                self.draft.cycle(self.focus, key.code != KeyCode::Left);
            }
            Input::Click(at) => self.click(at, cx),
            input => typed = self.type_in(&input, cx),
        }
        self.note_template(cx.world);
        // The cluster is not asked about a value that is half typed.
        if typed {
            self.choice = None;
        } else {
            self.ask(cx);
        }
        cx.world.drafts.keep(self);
    }

    fn shown(&mut self, cx: &mut Context) {
        self.asked = None;
        self.note_template(cx.world);
        self.ask(cx);
    }

    fn receive(&mut self, broadcast: &Broadcast, cx: &mut Context) {
        let Broadcast::Wizard(WizardReply::CreateOptions(source, question, result)) = broadcast else { return };
        if *source != self.source || self.asked.as_ref() != Some(question) {
            return;
        }
        let selected = self.choice.and_then(|at| Some(self.offered().get(at)?.value.clone()));
        self.options_state = match result {
            Ok(create_options) => {
                self.draft.take(create_options.clone());
                self.answered.clone_from(&self.asked);
                OptionsState::Received
            }
            Err(why) => OptionsState::Failed(why.clone()),
        };
        self.note_template(cx.world);
        self.choice = self.offered().iter().position(|choice| Some(&choice.value) == selected.as_ref());
        if !self.draft.shows(self.focus) {
            self.focus = Field::Key(self.draft.kind());
            self.step = 0;
        }
        // Another dialog may lie on top by now, so only the one on top is told to go on.
        if self.mode == Mode::AwaitingReview {
            cx.intents.push(Intent::Command(Command::Review));
        }
        cx.world.drafts.keep(self);
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, world: &World) {
        self.click_targets = self.render(area, buffer, world);
    }
}
