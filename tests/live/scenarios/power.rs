use crate::site::Site;

scenarios!(
    start_shut_down_and_stop,
    reboot_through_the_agent,
    reboot_with_the_agent_absent,
    a_shutdown_that_is_ignored_never_cuts_power,
    stop_during_a_hung_reboot
);

fn start_shut_down_and_stop(site: &Site) {
    let vm = site.vm_with_agent();
    site.pvedeck(format!("start {vm} --yes")).run().exits(0);
    vm.await_agent();
    site.pvedeck(format!("show {vm}")).run().exits(0).says("answering");
    site.pvedeck(format!("shutdown {vm} --yes")).run().exits(0).says("through its agent");
    assert_eq!(vm.status(), "stopped");

    site.pvedeck(format!("start {vm} --yes")).run().exits(0);
    assert_eq!(vm.status(), "running");
    site.pvedeck(format!("stop {vm} --yes")).run().exits(0);
    assert_eq!(vm.status(), "stopped");
}

fn reboot_through_the_agent(site: &Site) {
    let vm = site.vm_with_agent().boot();
    vm.set(&[("cores", "2")]);
    let before = vm.current();
    site.pvedeck(format!("reboot {vm} --yes")).run().exits(0).says("through its agent").says("cores");
    assert!(vm.agent_answers());
    let after = vm.current();
    assert_ne!(after["pid"], before["pid"]);
    assert_eq!(after["cpus"], 2);
}

fn reboot_with_the_agent_absent(site: &Site) {
    let vm = site.vm_without_agent().start();
    // Nothing says when such a guest heeds ACPI, so a twin with an agent, started later, stands in as the clock.
    site.vm_with_agent().boot();
    let before = vm.current();
    site.pvedeck(format!("reboot {vm} --yes")).run().exits(0).says("does not answer").says("ACPI");
    let after = vm.current();
    assert_eq!(after["status"], "running");
    assert_ne!(after["pid"], before["pid"]);
}

fn a_shutdown_that_is_ignored_never_cuts_power(site: &Site) {
    let vm = site.vm(&[]).start();
    let before = vm.current();
    site.pvedeck(format!("shutdown {vm} --grace 2s --yes")).run().exits(1).says("got timeout");
    assert_eq!(vm.current()["pid"], before["pid"]);
}

fn stop_during_a_hung_reboot(site: &Site) {
    let vm = site.vm(&[("agent", "1")]).start();
    let reboot = site.api.begin("POST", &vm.path("status/reboot"), &[("timeout", "36000")]);
    // The task ignores an abort while it pings the agent. It is then killed, and the node starts the VM after the stop.
    site.wait_until("it has given up on the agent", || site.api.log(&reboot).contains("Agent is not running"));
    site.pvedeck(format!("shutdown {vm} --yes")).run().exits(4);
    site.pvedeck(format!("stop {vm} --yes")).run().exits(0).says("must be aborted first");
    assert_eq!(vm.status(), "stopped");
    assert_ne!(site.outcome(&reboot), "OK");
    // The aborted reboot must not come back to start it.
    site.task("DELETE", vm.path("").trim_end_matches('/'), &[]);
}
