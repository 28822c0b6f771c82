use std::sync::Arc;

use super::fixture::{self, lab};
use super::harness::{Harness, appearance};
use crate::model::{Choice, CreateOptions, Danger, Error, Request, SourceId, Spec, SpecKey as Key};
use crate::service::{Batch, Ending, Entry, Outcome, PlanEvent, Recovery};
use crate::tui::event::wizard::{Saved, WizardEffect, WizardReply};
use crate::tui::event::{Broadcast, Effect, Trigger};

const WIDE: (u16, u16) = (130, 30);

pub fn create_options(draft: &Spec) -> CreateOptions {
    let choices = [
        (Key::Template, "9000", "debian-12 on pve1", None),
        (Key::Image, "local:import/cloud.qcow2", "320M file", None),
        (Key::Image, "debian-13", "Debian 13, downloaded", None),
        (Key::Template, "9001", "ubuntu-24.04 on pve1, full clones only", None),
        (Key::Iso, "local:iso/debian.iso", "630M file", None),
        (Key::Node, "pve2", "77G of memory free, 32 cores", None),
        (Key::Node, "pve1", "52G of memory free, 32 cores", None),
        (Key::Storage, "local-lvm", "lvmthin, 480G free", None),
        (Key::Bridge, "vmbr0", "127.0.0.1/8", None),
        (Key::SshKeys, "~/.ssh/id_ed25519.pub", "ssh-ed25519 ops", None),
        (Key::SshKeys, "~/.ssh/old.pub", "ssh-rsa ops", None),
        (Key::Node, "pve3", "", Some("offline")),
        (Key::Storage, "local", "", Some("does not accept images")),
    ];
    let choice = |(key, value, note, why): (Key, &str, &str, Option<&str>)| Choice {
        field: key.name(),
        value: value.into(),
        note: note.into(),
        unsuitable: why.map(String::from),
    };
    let mut defaults = Spec { node: Some("pve2".into()), vmid: Some(140), ..Spec::default() };
    let sized = [
        (Key::Storage, "local-lvm"),
        (Key::Cores, "2"),
        (Key::Memory, "2G"),
        (Key::Disk, "20G"),
        (Key::Bridge, "vmbr0"),
    ];
    for (key, value) in sized.into_iter().filter(|_| draft.has(Key::Image)) {
        defaults.set(key, value).unwrap();
    }
    CreateOptions { choices: choices.map(choice).into(), defaults, lacking: &[] }
}

impl Harness {
    fn offerings_asked(&mut self) -> Vec<(SourceId, Box<Spec>)> {
        self.take(|effect| match effect {
            Effect::Wizard(WizardEffect::CreateOptions(source, draft)) => Some((source.clone(), draft.clone())),
            _ => None,
        })
    }

    fn suggest(&mut self) -> &mut Self {
        for (source, draft) in self.offerings_asked() {
            let answer = Ok(Arc::new(create_options(&draft)));
            self.broadcast(Broadcast::Wizard(WizardReply::CreateOptions(source, draft, answer)));
        }
        self
    }

    fn reviewed(&mut self) -> Spec {
        *self.plan_with(|request| fixture::preview(request, Danger::Ordinary)).remove(0).spec.unwrap()
    }

    fn saves(&mut self) -> Vec<(String, bool)> {
        self.take(|effect| match effect {
            Effect::Wizard(WizardEffect::Save { file, replace, .. }) => Some((file.display().to_string(), *replace)),
            _ => None,
        })
    }
}

fn named(name: &str) -> Harness {
    let mut console = Harness::new();
    console.keys("n").suggest().paste(name);
    console
}

#[test]
fn each_step() {
    let mut console = named("app-01");
    console.keys("tab").snapshot("wizard_kind", WIDE).keys("space").suggest();
    console.keys("tab down").snapshot("wizard_source", WIDE);
    console.keys("enter enter").suggest().snapshot("wizard_placement", WIDE);
    console.keys("enter 4 tab").paste("lots").snapshot("wizard_size", WIDE);
    console.keys("ctrl-u enter tab tab").paste("127.0.0.9/8").snapshot("wizard_network", WIDE);
    console.keys("enter o p s tab").paste("hunter2\n").keys("tab down down space");
    console.snapshot("wizard_cloud_init", WIDE).hides("hunter2").keys("enter");
    let expected = "name: app-01\nnode: pve2\nimage: local:import/cloud.qcow2\ncores: 4\n\
        cloud_init: {user: ops, password: hunter2, ssh_keys: [~/.ssh/id_ed25519.pub], ip: 127.0.0.9/8}";
    assert_eq!([console.reviewed()], Spec::parse(expected).unwrap()[..]);
    console.snapshot("wizard_review", WIDE).keys("s").snapshot("wizard_save", WIDE);
}

#[test]
fn keys_that_outrun_the_cluster_still_reach_the_review() {
    let mut console = Harness::new();
    console.keys("n a p p enter enter enter enter enter").shows("opens when the cluster has answered");
    assert_eq!(console.suggest().reviewed().get(Key::Template).unwrap(), "9000");
}

#[test]
fn without_offerings_the_values_can_be_typed() {
    let mut console = Harness::new();
    let (source, draft) = console.keys("n a").offerings_asked().remove(0);
    console
        .broadcast(Broadcast::Wizard(WizardReply::CreateOptions(source, draft, Err(Error::failed("no answer")))))
        .shows("no answer");
    console.keys("ctrl-r").shows("✗ it is required").keys("9 0 0 1 ctrl-r");
    assert_eq!(console.reviewed().get(Key::Template).unwrap(), "9001");
}

#[test]
fn a_draft_survives_leaving_and_is_not_lost_unasked() {
    let mut console = named("app-01");
    console.keys("esc").shows("The draft is kept").keys("q").shows("The draft of app-01 will be lost");
    console.keys("esc n").shows("app-01").keys("ctrl-c").shows("will be lost");
    assert!(!console.has_quit());
    console.keys("esc ctrl-t esc").shows("app-01").keys("ctrl-t ctrl-t").hides("app-01").keys("esc q");
    assert!(console.has_quit());
}

#[test]
fn fields_that_are_hidden_stay_out_of_the_spec_but_keep_their_text() {
    let mut console = named("app");
    console.keys("enter enter enter enter o p s esc esc esc esc tab space space").suggest().shows("– Cloud-init");
    let spec = console.keys("ctrl-r").reviewed();
    assert_eq!([spec], Spec::parse("name: app\nnode: pve2\niso: local:iso/debian.iso").unwrap()[..]);
    assert_eq!(console.keys("esc left ctrl-r").reviewed().cloud_init.user.unwrap(), "ops");
}

#[test]
fn the_clone_of_a_container_is_given_no_keys() {
    let spec = named("app").keys("tab tab 2 0 0 ctrl-r").reviewed();
    assert_eq!([spec], Spec::parse("name: app\ntemplate: 200").unwrap()[..]);
}

#[test]
fn pasted_keys_stay_apart_and_a_private_one_is_never_shown() {
    let mut console = named("app");
    console.keys("enter enter enter enter tab tab").paste("-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNz\n");
    console.shows("it is a private key").hides("b3BlbnNz");
    console.paste("\u{feff}ssh-ed25519 AAAAone a\r\rssh-ed25519 AAAAtwo b\r\n").shows("4 keys ticked").keys("enter");
    assert!(console.reviewed().get(Key::SshKeys).unwrap().ends_with("ssh-ed25519 AAAAone a\nssh-ed25519 AAAAtwo b"));
}

#[test]
fn what_the_cluster_will_not_take_is_said_beside_the_field() {
    let mut console = named("web-01");
    console.shows("! 100 web-01 already has it").keys("enter p v e 3").shows("! offline");
    console.keys("3").shows("! it is not among those offered");
}

#[test]
fn it_starts_from_the_selected_template_in_the_selected_source() {
    let (mut console, other) = (Harness::unconnected(&appearance(), &["lab", "dr"], |_| {}), SourceId::new("dr"));
    console.poll(&other, Ok(fixture::inventory(&other))).keys("/ 9 0 0 1 enter n").shows("New guest in dr");
    let request = console.suggest().keys("a ctrl-r").plan_with(fixture::refusal).remove(0);
    assert_eq!(
        (request.target.source(), request.spec.clone().unwrap().get(Key::Template)),
        (&other, Some("9001".into()))
    );
}

#[test]
fn read_only_mode_dims_it() {
    let mut console = Harness::unconnected(&appearance(), &["lab"], |world| world.clusters[0].read_only = true);
    console.keys("n").shows("New guest: read-only mode is on").keys(": n e w").shows("✗ read-only mode is on");
}

#[test]
fn the_new_guest_is_selected_and_only_then_is_its_draft_dropped() {
    let mut console = named("app");
    console.keys("ctrl-r").reviewed();
    let plan = console.keys("y").runs()[0];
    console.report(plan, PlanEvent::Ended(fixture::outcome(Ending::Failed(Error::failed("no room")))));
    console.keys("enter n").shows("the draft that you left").suggest().keys("ctrl-r").reviewed();
    let (plan, guest) = (console.keys("y").runs()[0], fixture::guest(&lab(), 140, "app", "pve2", Some(0.1)));
    let outcome = Outcome { guests: vec![guest.id.clone()], ..fixture::outcome(Ending::Done) };
    let mut inventory = fixture::inventory(&lab());
    inventory.guests.push(guest);
    console.report(plan, PlanEvent::Ended(outcome)).poll(&lab(), Ok(inventory));
    assert_eq!(console.keys("enter c").copied(), ["140"]);
    assert!(console.keys("q").has_quit());
}

#[test]
fn only_the_run_key_replaces_a_file() {
    let mut console = named("app");
    console.keys("ctrl-r").reviewed();
    assert_eq!(console.keys("s enter").saves(), [("app.yaml".into(), false)]);
    console
        .broadcast(Broadcast::Wizard(WizardReply::Saved(Ok(Saved::Exists("/specs/app.yaml".into())))))
        .shows("app.yaml exists");
    assert_eq!(console.keys("enter enter").saves(), []);
    assert_eq!(console.keys("y").saves(), [("/specs/app.yaml".into(), true)]);
}

fn interrupted(name: &str, can_resume: bool) -> Entry {
    let request = Request::create(&lab(), Spec::parse(&format!("name: {name}\ntemplate: 9000")).unwrap().remove(0));
    let header = serde_json::json!({
        "format": 1, "addresses": [], "began": fixture::ago(600), "title": format!("Create {name}"),
        "request": request, "resume": can_resume.then_some(&request),
    });
    let made = [serde_json::json!({"volume": {"node": "pve1", "volume": "local:iso/seed.iso"}})];
    let state = serde_json::json!({"step": "Upload the seed", "made": made});
    let (header, state) = (serde_json::from_value(header).unwrap(), serde_json::from_value(state).unwrap());
    Entry { id: name.into(), header, state, updated: jiff::Timestamp::UNIX_EPOCH, live: false }
}

#[test]
fn each_unfinished_plan_is_offered_in_turn() {
    let mut console = Harness::new();
    let entries = vec![interrupted("one", false), interrupted("two", true), interrupted("three", true)];
    console.broadcast(Broadcast::Unfinished(Trigger::Startup, entries)).snapshot("unfinished", WIDE);
    console.keys("enter").shows("Resume: it cannot be resumed").keys("down down enter").shows("2 of 3");
    console.keys("esc").shows("Create three").keys("enter esc").shows("3 of 3");
    let asked = console.take(|effect| match effect {
        Effect::KeepUnfinished(entry) => Some((entry.id.clone(), None)),
        Effect::Batch(_, Batch::Recover(entry, how), _) => Some((entry.id.clone(), Some(*how))),
        _ => None,
    });
    assert_eq!(asked, [("one".into(), None), ("three".into(), Some(Recovery::Resume))]);
    console.keys("esc").hides("Unfinished plan");
}
