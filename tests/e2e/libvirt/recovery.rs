//! Undo and resume of a creation that was killed while it waited for its guest's agent.

use std::path::PathBuf;

use serde_json::Value;

use super::daemon::Daemon;
use crate::support::{Ran, wait_until};

fn journal(daemon: &Daemon) -> Option<PathBuf> {
    let files = std::fs::read_dir(daemon.home.path().join(".local/state/pvedeck/journal")).ok()?;
    files.map(|file| file.unwrap().path()).max()
}

/// Leaves `web` running.
fn with_a_killed_creation() -> Daemon {
    let daemon = Daemon::start();
    daemon.image("cloud.qcow2", "qcow2");
    let spec = "name: web\nimage: cloud.qcow2\nmemory: 64M\ncores: 1\nbridge: none\nagent: preinstalled\n";
    std::fs::write(daemon.home.path().join("web.yaml"), spec).unwrap();
    let mut run = daemon.pvedeck("create -f web.yaml --yes").command().spawn().unwrap();
    wait_until("it waits for the agent", || {
        journal(&daemon).is_some_and(|file| std::fs::read_to_string(file).unwrap().contains("for its agent"))
    });
    daemon.run("clone web --name web").exits(4);
    daemon.run("set web --onboot on").exits(4).says("another plan is still running");
    run.kill().unwrap();
    run.wait().unwrap();
    daemon
}

/// Leaves only the fields that the first release wrote.
fn make_the_journal_old(daemon: &Daemon) {
    let file = journal(daemon).unwrap();
    let text = std::fs::read_to_string(&file).unwrap();
    let mut state: Value = serde_json::from_str(text.lines().rfind(|line| !line.is_empty()).unwrap()).unwrap();
    state.as_object_mut().unwrap().retain(|key, _| ["step", "task", "made", "kept", "end"].contains(&key.as_str()));
    std::fs::write(file, format!("{}\n{state}\n", text.lines().next().unwrap())).unwrap();
}

fn undo(daemon: &Daemon) -> Ran {
    let entries = daemon.json("history");
    let entry = entries.as_array().unwrap().iter().find(|it| it["unfinished"] == true).unwrap();
    daemon.run(&format!("history --undo {}", entry["id"].as_str().unwrap()))
}

fn a_guest_in_use_is_refused_and_an_unused_one_is_removed(daemon: &Daemon) {
    let resume = || daemon.pvedeck("create -f web.yaml --dry-run").run();
    resume().exits(0).says("Resume").says("for its agent").never_says("Make the overlay");
    daemon.virsh("destroy web; vol-create-as p data 1M");
    let attach = format!("attach-disk web {} vdb --config", daemon.path("pool/data").display());
    for (change, sign, back) in [
        ("domrename web other", "renamed to other", "domrename other web"),
        ("snapshot-create-as web one", "snapshot", "snapshot-delete web one"),
        ("setmaxmem web 128M --config", "memory", "setmaxmem web 64M --config"),
        (&attach, "vdb", "detach-disk web vdb --config"),
    ] {
        let xml = daemon.virsh("dumpxml web");
        daemon.virsh(change);
        undo(daemon).exits(4).says("put to use").says(sign);
        resume().exits(4).says(sign);
        daemon.virsh(back);
        daemon.virsh_with("define", &xml);
    }
    daemon.shell("ln -s pool/web-vda* link");
    daemon.define_on("borrower", "link");
    assert_ne!(undo(daemon).says("used by borrower").code, Some(0));
    assert!(daemon.virsh("list --all --name").contains("web"));
    daemon.virsh("undefine borrower");
    undo(daemon).exits(0).says("Destroys web").says("Deletes p:web-vda");
    assert_eq!((daemon.volumes(), daemon.virsh("list --all --name")), (vec!["data".into()], String::new()));
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn undo_and_resume_go_by_what_is_there_now() {
    a_guest_in_use_is_refused_and_an_unused_one_is_removed(&with_a_killed_creation());
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn so_do_those_of_a_journal_without_a_record_of_the_guest() {
    let daemon = with_a_killed_creation();
    make_the_journal_old(&daemon);
    a_guest_in_use_is_refused_and_an_unused_one_is_removed(&daemon);
}

#[test]
#[ignore = "needs .ci/libvirt"]
fn an_undo_leaves_a_domain_or_a_file_that_only_bears_the_name_of_the_plans() {
    let daemon = with_a_killed_creation();
    daemon.virsh("destroy web; undefine web");
    daemon.define("web", "");
    daemon.shell("touch -d tomorrow pool/web-vda*");
    undo(&daemon).exits(4).says("written or replaced since");
    daemon.shell("touch -d yesterday pool/web-vda*");
    undo(&daemon).exits(0);
    assert_eq!((daemon.volumes(), daemon.virsh("list --all --name")), (Vec::new(), "web".into()));
}
