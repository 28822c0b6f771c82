//! Where 8.4 and 9 differ. No 8.4 server was recorded, so these follow Proxmox's source.

use pvedeck::sim::{self, Fault, Version};
use serde_json::Value;

use crate::api::Api;

fn both() -> [Api; 2] {
    [Api::lab(Version::V8_4), Api::lab(Version::V9)]
}

#[tokio::test]
async fn the_agent_needs_vm_monitor_before_9() {
    let [mut old, mut new] = both();
    old.use_token(&old.sim.auditor_token());
    new.use_token(&new.sim.auditor_token());
    let ping = "/nodes/pve1/qemu/100/agent/ping";
    assert_eq!(old.post(ping, &[]).await.reason, "Permission check failed (/vms/100, VM.Monitor)");
    assert_eq!(new.post(ping, &[]).await.status, 200);
}

#[tokio::test]
async fn a_bad_token_is_refused_in_other_words() {
    for (mut api, reason) in both().into_iter().zip(["invalid token value!", "Authentication failed!"]) {
        api.use_token("ops@pve!deck=wrong");
        assert_eq!(api.call("GET", "/version", &[]).await.reason, reason);
    }
}

#[tokio::test]
async fn only_9_has_pressure_host_memory_and_network_rows() {
    for (api, newer) in both().into_iter().zip([false, true]) {
        let status = api.get("/nodes/pve2/qemu/110/status/current").await;
        assert_eq!(status.get("pressureiosome").is_some(), newer);
        assert_eq!(api.resource("qemu/110").await.get("memhost").is_some(), newer);
        assert_eq!(api.resource("network/pve1/zone/localnetwork").await.is_object(), newer);
        assert_eq!(api.resource("sdn/pve1/localnetwork").await.is_object(), !newer);
    }
}

#[tokio::test]
async fn charts_have_other_steps() {
    for (api, expected) in both().into_iter().zip([(70, 1800), (1440, 60)]) {
        let rows = api.get("/nodes/pve1/qemu/100/rrddata?timeframe=day").await;
        let step = rows[1]["time"].as_i64().unwrap() - rows[0]["time"].as_i64().unwrap();
        assert_eq!((rows.as_array().unwrap().len(), step), expected);
    }
}

#[tokio::test]
async fn a_newer_parameter_is_refused_before_9() {
    for (api, status) in both().into_iter().zip([400, 200]) {
        assert_eq!(api.call("PUT", "/nodes/pve1/qemu/101/config", &[("allow-ksm", "0")]).await.status, status);
    }
}

#[tokio::test]
async fn before_9_a_config_task_waits_for_the_lock_file_inside_the_request() {
    for (api, status) in both().into_iter().zip([500, 200]) {
        api.sim.add_task(sim::TaskSpec::running("qmshutdown", 100).holding(100));
        assert_eq!(api.post("/nodes/pve1/qemu/100/config", &[("name", "x")]).await.status, status);
    }
}

#[tokio::test]
async fn an_old_node_never_tries_acpi_while_the_agent_option_is_on() {
    let api = Api::lab(Version::V8_4);
    let shutdown = || api.task("POST", "/nodes/pve1/qemu/104/status/shutdown", &[("timeout", "30")]);
    let is_qemu_server = |row: &&Value| row["Package"] == "qemu-server";
    api.sim.inject(Fault::OldNode("pve1".into()));
    let packages = api.get("/nodes/pve1/apt/versions").await;
    assert_eq!(packages.as_array().unwrap().iter().find(is_qemu_server).unwrap()["OldVersion"], "8.3.0");
    assert_eq!(shutdown().await, "VM quit/powerdown failed");
    api.sim.heal(Fault::OldNode("pve1".into()));
    assert_eq!(shutdown().await, "OK");
}
