use crate::site::{Site, text};

scenarios!(a_dead_nodes_guests_are_unknown, writes_are_refused_without_quorum, another_node_stands_in_for_a_lost_one);

const CUTTABLE: &str = "three nodes, PVEDECK_LIVE_CUT and PVEDECK_LIVE_RECONNECT";

fn other_nodes(site: &Site) -> Option<&[String]> {
    (site.other_nodes.len() >= 2 && site.can_cut_off()).then_some(&site.other_nodes)
}

fn a_dead_nodes_guests_are_unknown(site: &Site) {
    let victim = &needs!(site, other_nodes(site), CUTTABLE)[1..2];
    let (far, near) = (site.vm_on(&victim[0], &[]).start(), site.vm(&[]));
    let status = || {
        let guests = site.pvedeck("list guests -o json").run().exits(0).json();
        guests.as_array().unwrap().iter().find(|row| row["vmid"] == far.vmid).unwrap()["status"].clone()
    };
    site.wait_until("it is sampled", || status() == "running");

    let _outage = site.cut_off(victim);
    assert_eq!(status(), "unknown");
    site.pvedeck(format!("stop {far} --yes")).run().exits(4).says("offline");
    site.pvedeck(format!("start {near} --yes")).run().exits(0);
    assert_eq!(near.status(), "running");
}

fn another_node_stands_in_for_a_lost_one(site: &Site) {
    let entry = &needs!(site, other_nodes(site), CUTTABLE)[1..2];
    let field =
        |path, key, field| text(&site.api.list(path).iter().find(|row| text(&row[key]) == entry[0]).unwrap()[field]);
    let (port, ip) = (site.settings.url.rsplit(':').next().unwrap(), field("/cluster/status", "name", "ip"));
    let fingerprint = field("/nodes", "node", "ssl_fingerprint");
    let pvedeck = |arguments: String| {
        site.pvedeck(arguments).env("PVEDECK_URL", format!("{ip}:{port}")).env("PVEDECK_FINGERPRINT", &fingerprint)
    };
    let vm = site.vm(&[]);
    pvedeck("list nodes".into()).run().exits(0).never_says("connected through");

    let outage = site.cut_off(entry);
    pvedeck("list nodes".into()).run().exits(0).says("connected through").says("offline");
    pvedeck(format!("start {vm} --yes")).run().exits(0);
    assert_eq!(vm.status(), "running");
    drop(outage);
    site.wait_until("it is used again", || {
        !pvedeck("list nodes".into()).run().exits(0).all().contains("connected through")
    });
}

fn writes_are_refused_without_quorum(site: &Site) {
    let others = needs!(site, other_nodes(site), CUTTABLE);
    let (running, stopped) = (site.vm(&[]).start(), site.vm_without_agent());
    let (pid, disks) = (running.current()["pid"].clone(), stopped.volumes());

    let outage = site.cut_off(others);
    site.wait_until("quorum is lost", || site.api.list("/cluster/status").iter().any(|row| row["quorate"] == 0));
    for order in [format!("reboot {running}"), format!("start {stopped}"), format!("destroy {stopped}")] {
        site.pvedeck(order + " --yes").run().exits(4).says("quorum");
    }
    assert_eq!(running.current()["pid"], pid);
    site.pvedeck(format!("stop {running} --yes")).run().exits(0);
    assert_eq!(running.status(), "stopped");
    drop(outage);
    assert_eq!(stopped.volumes(), disks);
}
