//! Against fakepve, a simulator that others wrote. `PVEDECK_TEST_FAKEPVE` names its program.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::servers::Foreign;
use crate::support::Pvedeck;

#[test]
#[ignore = "needs fakepve"]
fn listing_and_power_actions_work() {
    let home = TempDir::new().unwrap();
    let guests = json!({"guests": [
        {"vmid": 100, "name": "web", "status": "running", "agent": {}, "config": {"agent": "1"}},
        {"vmid": 101, "name": "db", "status": "stopped"},
        {"vmid": 102, "name": "locked", "status": "stopped", "lock": "backup"},
        {"vmid": 103, "name": "deaf", "status": "running", "acpi": false},
        {"vmid": 200, "name": "dns", "status": "running", "type": "lxc"},
    ]});
    let file = home.path().join("guests.json");
    std::fs::write(&file, guests.to_string()).unwrap();
    let mut command = Command::new(std::env::var_os("PVEDECK_TEST_FAKEPVE").unwrap_or("fakepve".into()));
    command.arg(file).args(["--host", "127.0.0.1", "--port", "0", "--time-scale", "0.01"]);
    let server = Foreign::start(command.env("PVE_USER", "root@pam").env("PVE_PASS", "fake"), 1);
    let run = |arguments: &str| {
        let run = Pvedeck::new(home.path(), &format!("{arguments} --insecure --yes --timeout 20s"));
        let url = server.greeting[0].rsplit(' ').next().unwrap();
        run.env("PVEDECK_URL", url).env("PVEDECK_USER", "root@pam").env("PVEDECK_PASSWORD", "fake").run()
    };
    let column = |listing: &str, key: &str| -> Value {
        let rows = run(&format!("list {listing} -o json")).exits(0).json();
        rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
    };

    assert_eq!(column("guests", "name"), json!(["web", "db", "locked", "deaf", "dns"]));
    assert_eq!(column("guests lock:backup", "vmid"), json!([102]));
    assert_eq!(column("nodes pve1", "status"), json!(["online"]));
    assert_eq!(column("storage", "status")[0], "available");
    assert_eq!(column("tasks", "kind"), json!(["vzdump"]), "its task list is a fixed one");
    run("start 101").exits(0);
    // Unlike a real server, it leaves the lock out of the config, so only the task can refuse.
    run("start 102").exits(1).says("locked (backup)");
    run("reboot 100 101 200").exits(0).says("It is back, and its agent answers");
    run("shutdown 103 --grace 5s").exits(1);
    assert_eq!(column("guests status:running", "vmid"), json!([100, 101, 103, 200]));
    run("shutdown 100 200").exits(0);
    let stop = run("stop 103 -o json").exits(0).json();
    assert_eq!(column("guests status:running", "vmid"), json!([101]));
    run(&format!("log '{}'", stop[0]["task"].as_str().unwrap())).exits(0).says("TASK OK");
}
