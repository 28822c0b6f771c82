use crate::support::Lab;

#[test]
fn a_vm_is_paused_resumed_and_reset() {
    let lab = Lab::new();
    let pid = lab.guest(100).pid;
    lab.pvedeck("pause 100 102 --yes").run().exits(0);
    assert_eq!([100, 102].map(|vmid| lab.guest(vmid).status), ["paused"; 2]);
    lab.pvedeck("pause 100 --yes").run().exits(0).says("already paused");
    lab.pvedeck("reset 100 --yes").run().exits(4).says("resume it first");
    lab.pvedeck("resume 100 --yes").run().exits(0);
    lab.pvedeck("reset 100 --yes").run().exits(0).says("cuts power");
    assert_eq!((lab.guest(100).status, lab.guest(100).pid), ("running", pid));
    assert!(lab.sim.tasks().iter().any(|task| task.kind == "qmreset" && task.exit.as_deref() == Some("OK")));
}

#[test]
fn a_hibernated_vm_wakes_by_start_or_resume() {
    let lab = Lab::new();
    for (more, storage, wake) in [("", "local-lvm:", "start"), ("--storage nas", "nas:", "resume")] {
        lab.pvedeck(&format!("hibernate 100 {more} --yes")).run().exits(0);
        assert_eq!((lab.guest(100).status, lab.setting(100, "lock").as_str()), ("stopped", "suspended"));
        assert!(lab.setting(100, "vmstate").starts_with(storage));
        lab.pvedeck(&format!("{wake} 100 --yes")).run().exits(0);
        assert_eq!((lab.guest(100).status, lab.setting(100, "vmstate").as_str()), ("running", ""));
    }
}

#[test]
fn guests_that_cannot_are_refused() {
    let lab = Lab::new();
    lab.sim.set_config(104, "hostpci0", "0000:01:00");
    lab.sim.set_storage_usage("pve1", "local-zfs", 1.0);
    for (command, why) in [
        ("pause 200", "container"),
        ("pause 101", "not running"),
        ("reset 101", "not running"),
        ("reset 133", "locked"),
        ("hibernate 106", "under HA"),
        ("hibernate 104", "hostpci0"),
        ("hibernate 100 --storage local-zfs", "is full"),
    ] {
        lab.pvedeck(&format!("{command} --yes")).run().exits(4).says(why);
    }
    assert!(lab.writes().is_empty());
}
