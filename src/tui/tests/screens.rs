//! Snapshots of every screen and page.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::fixture::{self, lab};
use super::harness::{Harness, appearance, text_of};
use crate::config::Appearance;
use crate::model::snapshots::Tree;
use crate::model::*;
use crate::service::TaskUpdate;
use crate::tui::appearance::{Keymap, Theme};
use crate::tui::event::{Broadcast, Detail};
use crate::tui::welcome::WelcomeScreen;

const WIDE: (u16, u16) = (170, 45);
const WIDER: (u16, u16) = (140, 24);

#[test]
fn the_lists() {
    let mut console = Harness::new();
    console.snapshot("overview", WIDE);
    for (key, name) in [("2", "guests"), ("3", "nodes"), ("4", "storage"), ("5", "tasks")] {
        console.keys(key).snapshot(name, WIDER);
    }
    console.keys("2 space space / w e b").snapshot("filtering", WIDER);
}

#[test]
fn a_guest() {
    let mut console = Harness::new();
    let target = console.keys("enter").snapshot("guest_loading", WIDER).details_asked().remove(0);
    let address = Address { interface: "eth0".into(), ip: [127, 0, 0, 9].into(), prefix: Some(8) };
    console.broadcast(Broadcast::Detail(target.clone(), Ok(Detail::Guest(fixture::guest_detail()))));
    console.broadcast(Broadcast::Agent(target.clone(), AgentState::Answering(Ok(vec![address]))));
    console
        .broadcast(Broadcast::Charts(target.clone(), Timeframe::Hour, Ok(fixture::charts())))
        .snapshot("guest", WIDE);
    console.keys("tab").snapshot("guest_charts", WIDER).keys("tab").shows("Reading…");
    let snapshots = fixture::guest_detail().snapshots.unwrap();
    let table = Tree { current: Some(snapshots[0].name.clone()), snapshots }.table();
    console.broadcast(Broadcast::Listed("snapshot-list", target, Ok(table))).snapshot("guest_snapshots", WIDER);
    assert!((0..9).any(|_| console.keys("tab").screen().contains("enter log")), "no tab lists its tasks");
    console.snapshot("guest_tasks", WIDER).keys("tab").snapshot("guest_config", WIDER);
}

#[test]
fn a_node_and_a_storage() {
    let mut console = Harness::new();
    let target = console.keys("3 enter").details_asked().remove(0);
    console.broadcast(Broadcast::Detail(target.clone(), Ok(Detail::Node(fixture::node_detail()))));
    let denied = Error::new(ErrorKind::Denied, "no Sys.Audit on /nodes/pve1").hint("Grant it with pveum.");
    console.broadcast(Broadcast::Charts(target, Timeframe::Hour, Err(denied))).snapshot("node", WIDER);
    console.keys("shift-tab").shows("Not known: this login may not read them");
    let target = console.keys("4 enter").details_asked().remove(0);
    console
        .broadcast(Broadcast::Detail(target, Ok(Detail::Storage(fixture::storage_detail()))))
        .snapshot("storage_content", WIDER);
}

#[test]
fn a_task_log() {
    let mut console = Harness::new();
    let follower = console.keys("5 enter").follower();
    let long =
        "WARN: the guest agent did not freeze the file systems, so this backup is only as consistent as a power cut";
    let lines = fixture::log(&["INFO: starting backup", long, "sent 1G (10%)", "sent 6G (58%)"]);
    console.broadcast(Broadcast::Log(follower, Ok(TaskUpdate { lines, state: TaskState::Running, caught_up: true })));
    console.keys("/ b a c k u p enter").snapshot("log", WIDER);
}

#[test]
fn connecting_failing_and_ageing() {
    let mut console = Harness::unconnected(&appearance(), &["lab"], |world| {
        (world.clusters[0].read_only, world.clusters[0].insecure, world.badge) = (true, true, Some("SIMULATED".into()));
    });
    console.snapshot("connecting", WIDER);
    let down = || {
        Error::new(ErrorKind::Unreachable, "cannot reach 127.0.0.1:8006: connection refused")
            .hint("Is pveproxy running?")
    };
    console.poll(&lab(), Err(down())).snapshot("not_connected", WIDER);
    console.poll(&lab(), Ok(fixture::inventory(&lab()))).hides("refused");
    console.wait(45).poll(&lab(), Err(down())).snapshot("stale", WIDER);
}

#[test]
fn a_login_that_sees_nothing() {
    let hint = "Grant it a role:\n  pveum acl modify / --tokens 'ops@pve!deck' --roles PVEAuditor\nor:\n  a\n  b";
    let notices = vec![Notice { summary: "This token may see nothing.".into(), hint: Some(hint.into()) }];
    let (tasks, quorate) = (Err("permission denied".into()), Some(false));
    let empty =
        Inventory { guests: Vec::new(), storage: Vec::new(), tasks, quorate, notices, ..fixture::inventory(&lab()) };
    Harness::new().poll(&lab(), Ok(empty)).snapshot("empty", WIDER).keys("!").snapshot("connections", WIDER);
}

#[test]
fn two_sources_share_the_panes_and_age_alone() {
    let mut console = Harness::unconnected(&appearance(), &["lab", "edge"], |_| {});
    let edge = SourceId::new("edge");
    console.poll(&edge, Ok(fixture::inventory(&edge))).wait(30).poll(&lab(), Ok(fixture::inventory(&lab())));
    console.keys("2").snapshot("two_sources", WIDER);
}

#[test]
fn ascii_mode_draws_nothing_else() {
    let mut console = Harness::looking(&Appearance { ascii: true, ..appearance() });
    assert!(console.snapshot("ascii", WIDER).screen().is_ascii());
    let target = console.keys("enter tab").details_asked().remove(0);
    assert!(
        console
            .broadcast(Broadcast::Charts(target, Timeframe::Hour, Ok(fixture::charts())))
            .shows("*")
            .screen()
            .is_ascii()
    );
}

#[test]
fn the_first_run() {
    let (theme, keymap) = (Theme::load(&appearance()).unwrap(), Keymap::load(&appearance()).unwrap());
    let screens = [(80, 24), WIDER, (1, 1)].map(|(width, height)| {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        WelcomeScreen::default().draw(&mut buffer, &theme, &keymap);
        text_of(&buffer)
    });
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("welcome", screens.concat());
    });
}
