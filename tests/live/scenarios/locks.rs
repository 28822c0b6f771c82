use crate::site::{Params, Site, Vm};

scenarios!(
    unlock_waits_for_a_clone_and_follows_its_death,
    unlock_is_refused_during_a_migration,
    unlock_is_refused_during_a_live_migration
);

/// In KiB/s: the copy outlasts the scenario.
const CRAWL: (&str, &str) = ("bwlimit", "32");

fn await_lock(site: &Site, vm: Vm, lock: &str) {
    site.wait_until("the task has locked it", || vm.node().is_some() && vm.setting("lock") == lock);
}

fn unlock_waits_for_a_clone_and_follows_its_death(site: &Site) {
    let (source, clone) = (site.vm_without_agent(), site.future_vm());
    site.unhurried(|| {
        let (vmid, name) = (clone.to_string(), clone.name());
        let upid = site.api.begin("POST", &source.path("clone"), &[("newid", &vmid), ("name", &name), CRAWL]);
        await_lock(site, clone, "clone");
        site.with_root(format!("unlock {clone} --force --yes")).run().exits(4).says(&format!("Clone {source}"));
        assert_eq!(clone.setting("lock"), "clone");

        needs!(site, site.has_shell().then_some(()), "PVEDECK_LIVE_SHELL for its second half");
        site.kill(&upid);
        site.pvedeck(format!("unlock {clone} --yes")).run().exits(4).says(&format!("qm unlock {clone}"));
        site.with_root(format!("unlock {clone} --yes")).run().exits(0);
        assert_eq!(clone.setting("lock"), "");
    });
}

fn refuses_unlock_while_migrating(site: &Site, vm: Vm, how: Params) {
    site.unhurried(|| {
        let begin = || site.api.begin("POST", &vm.path("migrate"), &[how, &[CRAWL]].concat());
        let mut upid = begin();
        site.wait_until("the task has locked it", || {
            // The node's clean-up after an earlier guest with this VMID can still hold the lock file.
            if site.api.exit_status(&upid).is_some_and(|status| status.contains("can't lock")) {
                upid = begin();
            }
            vm.setting("lock") == "migrate"
        });
        site.wait_until("its disk is on the way", || vm.volumes().len() == 2);
        site.with_root(format!("unlock {vm} --force --yes")).run().exits(4).says(&format!("Migrate {vm}"));
        assert_eq!(vm.setting("lock"), "migrate");
        site.abort(&upid);
    });
}

fn unlock_is_refused_during_a_migration(site: &Site) {
    let target = needs!(site, site.other_nodes.first(), "a second node");
    refuses_unlock_while_migrating(site, site.vm_without_agent(), &[("target", target)]);
}

fn unlock_is_refused_during_a_live_migration(site: &Site) {
    let target = needs!(site, site.other_nodes.first(), "a second node");
    let vm = site.vm_without_agent().start();
    refuses_unlock_while_migrating(site, vm, &[("target", target), ("online", "1"), ("with-local-disks", "1")]);
    assert_eq!((vm.status(), vm.node()), ("running".into(), Some(site.node.clone())));
}
