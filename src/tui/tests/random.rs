//! Whatever is pressed, answered or resized, the console neither panics nor draws a control character.

use crossterm::event::Event::Mouse;
use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use fastrand::Rng;

use super::findings;
use super::fixture::{self, lab};
use super::harness::{Harness, appearance};
use crate::config::Appearance;
use crate::model::*;
use crate::service::{Ending, PlanEvent, Progress, ScanState, TaskUpdate};
use crate::tui::event::wizard::{WizardEffect, WizardReply};
use crate::tui::event::{Broadcast, Detail, DoctorEffect, Effect, Event, OwnedSubject};

const KEYS: &str = "j k g G enter enter enter esc esc esc tab tab shift-tab up down pageup pagedown space space * / : ? ! \
    a o O c [ ] n N s d D u t i x y y y L p 1 2 2 3 4 5 6 6 f f w S P A C ctrl-r ctrl-c backspace left 語";

fn answer(console: &mut Harness, effect: Effect, random: &mut Rng) {
    let event = match effect {
        Effect::Detail(resource) => {
            let detail = match resource {
                _ if random.u8(..5) == 0 => Err(Error::failed("no answer").hint("Try\nagain")),
                OwnedSubject::Guest(_) => Ok(Detail::Guest(fixture::guest_detail())),
                OwnedSubject::Node(_) => Ok(Detail::Node(fixture::node_detail())),
                OwnedSubject::Storage(_) => Ok(Detail::Storage(fixture::storage_detail())),
            };
            Event::Broadcast(Broadcast::Detail(resource.target(), detail))
        }
        Effect::Charts(resource, timeframe) => {
            Event::Broadcast(Broadcast::Charts(resource.target(), timeframe, Ok(fixture::charts())))
        }
        Effect::Follow(serial, _) => {
            let lines = fixture::log(
                &["\x1b]0;x\x07 語語 e\u{301}", "sent (250%)", &"long ".repeat(60)].repeat(random.usize(..9)),
            );
            Event::Broadcast(Broadcast::Log(
                serial,
                Ok(TaskUpdate { lines, state: TaskState::Running, caught_up: true }),
            ))
        }
        Effect::Choices(request) => {
            let choice = |number| Choice {
                field: "source",
                value: format!("語\t{number}").into(),
                note: String::new(),
                unsuitable: None,
            };
            Event::Broadcast(Broadcast::Choices(request, Ok((0..9).map(choice).collect())))
        }
        Effect::Wizard(WizardEffect::CreateOptions(source, draft)) => {
            let create_options = super::wizard::create_options(&draft).into();
            Event::Broadcast(Broadcast::Wizard(WizardReply::CreateOptions(source, draft, Ok(create_options))))
        }
        Effect::Doctor(_, DoctorEffect::Scan) => {
            let mut report = findings::report();
            report.findings.retain(|_| random.bool());
            console.scan_is(ScanState::Idle).scanned(report);
            return;
        }
        Effect::List(listing, of, _) => {
            let table = super::listings::content(&["a:1", "a:2", "b:日本"][..random.usize(..4)]);
            Event::Broadcast(Broadcast::Listed(listing.id, of, Ok(table)))
        }
        Effect::Doctor(_, DoctorEffect::Why(serial, _)) => {
            Event::Broadcast(Broadcast::Diagnosed(serial, Ok(findings::diagnosis())))
        }
        _ => return,
    };
    console.send(event);
}

fn advance_batches(console: &mut Harness, random: &mut Rng) {
    let danger = random.choice([Danger::Ordinary, Danger::CutsPower, Danger::Destroys]).unwrap();
    let is_refused = random.u8(..4) == 0;
    console.plan_with(|request| if is_refused { fixture::refusal(request) } else { fixture::preview(request, danger) });
    console.runs();
    for plan in console.batches.running.clone() {
        let progress = random.choice([Progress::Step(1), Progress::Fraction(0.5), Progress::Waiting("it".into())]);
        let ended = PlanEvent::Ended(fixture::outcome(Ending::Done));
        console.report(plan, progress.filter(|_| random.bool()).map_or(ended, PlanEvent::Progress));
    }
}

#[test]
fn random_keys_clicks_answers_and_sizes() {
    let keys: Vec<_> = KEYS.split_whitespace().collect();
    for seed in 0..6 {
        let mut random = Rng::with_seed(seed);
        let keymap = ["default", "vim", "emacs"][seed as usize % 3].into();
        let mut console = Harness::looking(&Appearance { keymap, ascii: seed % 4 == 0, ..appearance() });
        console.scanned(findings::report());
        for _ in 0..300 {
            match random.u8(..20) {
                0 => console.size = (random.u16(1..=6), random.u16(1..=6)),
                1 => console.size = (random.u16(1..=40), random.u16(1..=12)),
                2 => console.size = (random.u16(1..=150), random.u16(1..=30)),
                3 => {
                    let kind =
                        random.choice([MouseEventKind::Down(MouseButton::Left), MouseEventKind::ScrollDown]).unwrap();
                    let (column, row) = (random.u16(..console.size.0), random.u16(..console.size.1));
                    console.send(Event::Terminal(Mouse(MouseEvent {
                        kind,
                        column,
                        row,
                        modifiers: KeyModifiers::NONE,
                    })));
                }
                4 => {
                    let mut inventory = fixture::inventory(&lab());
                    inventory.guests.retain(|_| random.u8(..4) > 0);
                    inventory.nodes.truncate(random.usize(..5));
                    console
                        .wait(3)
                        .poll(&lab(), if random.u8(..5) > 0 { Ok(inventory) } else { Err(Error::failed("down")) });
                }
                5 => _ = console.paste("w\x1b[2J\r\n\u{202e}"),
                6..=8 => {
                    advance_batches(&mut console, &mut random);
                    for effect in std::mem::take(&mut console.effects) {
                        answer(&mut console, effect, &mut random);
                    }
                }
                _ => _ = console.keys(keys[random.usize(..keys.len())]),
            }
            let frame = console.frame();
            assert!(frame.content.iter().all(|cell| !cell.symbol().contains(is_unprintable)), "seed {seed}");
        }
    }
}
