use crate::site::{Site, Vm};

scenarios!(unlock_waits_for_a_clone_and_follows_its_death, unlock_is_refused_during_a_migration);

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

fn unlock_is_refused_during_a_migration(site: &Site) {
    let target = needs!(site, site.other_nodes.first(), "a second node");
    let vm = site.vm_without_agent();
    site.unhurried(|| {
        let upid = site.api.begin("POST", &vm.path("migrate"), &[("target", target), CRAWL]);
        await_lock(site, vm, "migrate");
        site.with_root(format!("unlock {vm} --force --yes")).run().exits(4).says(&format!("Migrate {vm}"));
        assert_eq!(vm.setting("lock"), "migrate");
        site.abort(&upid);
    });
}
