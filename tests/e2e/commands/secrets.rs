use std::os::unix::fs::PermissionsExt;

use pvedeck::sim::Fault;

use crate::support::{Lab, Pvedeck};

/// Saves a profile whose secret comes from `source`, and returns that secret.
fn profile(lab: &Lab, source: &str) -> String {
    let (url, pin, token) = (lab.sim.url(), lab.sim.fingerprint(), lab.sim.admin_token());
    let (id, secret) = token.split_once('=').unwrap();
    let config = format!("[profiles.lab]\nurl = '{url}'\nfingerprint = '{pin}'\ntoken = '{id}'\n{source}\n");
    lab.file(".config/pvedeck/config.toml", config);
    secret.into()
}

#[test]
fn a_secret_comes_from_a_variable() {
    let lab = Lab::new();
    let secret = profile(&lab, "secret_env = 'LAB_SECRET'");
    lab.unconfigured("list nodes").env("LAB_SECRET", secret).run().exits(0);
    lab.unconfigured("list nodes").env("LAB_SECRET", lab.sim.admin_token()).run().exits(0);
    lab.unconfigured("list nodes").run().exits(2).says("LAB_SECRET is not set");
}

#[test]
fn a_secret_comes_from_the_first_line_of_a_command() {
    let lab = Lab::new();
    let secret = profile(&lab, "secret_command = \"vault 'the lab'\"");
    lab.unconfigured("list nodes").run().exits(2).says("vault cannot be run");
    lab.file("bin/vault", format!("#!/bin/sh\n[ \"$1\" = 'the lab' ] && printf '{secret}\\nnote: x\\n'"));
    lab.unconfigured("list nodes").run().exits(0);
    lab.file("bin/vault", format!("#!/bin/sh\necho {secret}; exit 7"));
    lab.unconfigured("list nodes").run().exits(2).says("failed with exit status: 7").never_says(&secret);
}

#[test]
fn a_secret_comes_from_a_file_that_only_its_owner_can_read() {
    let lab = Lab::new();
    let secret = profile(&lab, "secret_file = '~/token'");
    for saved in [format!("\u{feff}{secret}\r\n"), format!("\n {secret} \n\n"), lab.sim.admin_token()] {
        lab.file("token", saved);
        lab.unconfigured("list nodes").run().exits(0);
    }
    std::fs::set_permissions(lab.file("token", &secret), PermissionsExt::from_mode(0o640)).unwrap();
    lab.unconfigured("list nodes").run().exits(2).says("has mode 0640").says("chmod 600");
}

#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    let lab = Lab::new();
    let misplaced = ["secret_env = 'a1b2-hunter2'", "secret = 'hunter2'", "secret_file = hunter2"];
    for source in misplaced {
        profile(&lab, source);
        lab.unconfigured("list nodes").run().exits(2).never_says("hunter2");
    }
    profile(&lab, "");
    let as_user = lab.pvedeck("list nodes").without("PVEDECK_TOKEN").env("PVEDECK_USER", "ops@pve!deck=hunter2");
    as_user.env("PVEDECK_PASSWORD", "x").run().exits(2).says("a token").never_says("hunter2");
    lab.file("user.toml", format!("[profiles.lab]\nurl = '{}'\nuser = 'ops@pve!deck=hunter2'", lab.sim.url()));
    lab.unconfigured("list nodes --config user.toml").run().exits(2).says("line 3").never_says("hunter2");
}

#[test]
fn no_secret_reaches_the_output_errors_help_the_log_or_the_journal() {
    let lab = Lab::new();
    let (login, token) = (lab.sim.password_user(), lab.sim.admin_token());
    let with_password = |run: Pvedeck| {
        run.without("PVEDECK_TOKEN").env("PVEDECK_USER", &login.user).env("PVEDECK_PASSWORD", &login.password)
    };
    let runs = [lab.with_root("unlock 133 --yes -o json"), with_password(lab.pvedeck("start 101 --yes"))];
    let mut seen: String = runs.map(|run| run.env("PVEDECK_LOG", "trace").run().exits(0).all()).concat();
    let wrong_pin = format!("list nodes --fingerprint {}", "00".repeat(32));
    for (arguments, code) in [("--help", 0), ("login --help", 0), ("history", 0), ("show 999", 2), (&wrong_pin, 3)] {
        seen += &lab.with_root(arguments).env("PVEDECK_LOG", "trace").run().exits(code).all();
    }
    for fault in [Fault::CutAnswers, Fault::ErrorPage] {
        lab.sim.inject(fault.clone());
        for run in [lab.with_root("doctor"), with_password(lab.pvedeck("doctor"))] {
            seen += &run.env("PVEDECK_LOG", "trace").run().exits(3).all();
        }
        lab.sim.heal(fault);
    }
    let mut unread = vec![lab.home.path().join(".local/state/pvedeck")];
    while let Some(path) = unread.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => unread.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => seen += &std::fs::read_to_string(path).unwrap(),
        }
    }
    assert!(seen.contains("ticket"), "the log should name the calls:\n{seen}");
    for secret in [token.split_once('=').unwrap().1, &login.password, &lab.sim.root_password(), "PVE:"] {
        assert!(!seen.contains(secret), "{secret} is in:\n{seen}");
    }
}

#[test]
fn the_variables_of_both_terraform_providers_work() {
    let lab = Lab::new();
    let (url, token, login) = (lab.sim.url(), lab.sim.admin_token(), lab.sim.password_user());
    let (id, secret) = token.split_once('=').unwrap();
    let bpg = || lab.unconfigured("list nodes").env("PROXMOX_VE_ENDPOINT", format!("{url}/"));
    bpg().env("PROXMOX_VE_API_TOKEN", &token).run().exits(3).says("not trusted");
    let bpg = || bpg().env("PROXMOX_VE_INSECURE", "True");
    bpg().env("PROXMOX_VE_API_TOKEN", &token).run().exits(0);
    bpg().env("PROXMOX_VE_USERNAME", &login.user).env("PROXMOX_VE_PASSWORD", &login.password).run().exits(0);
    let telmate = lab.unconfigured("list nodes").env("PM_API_URL", format!("{url}/api2/json"));
    telmate.env("PM_API_TOKEN_ID", id).env("PM_API_TOKEN_SECRET", secret).env("PM_TLS_INSECURE", 1).run().exits(0);
}

#[test]
fn a_login_goes_only_to_the_address_that_it_came_with() {
    let (lab, other) = (Lab::new(), Lab::new());
    let elsewhere = |name| lab.unconfigured("list nodes --insecure").env(name, other.sim.url());
    elsewhere("PROXMOX_VE_ENDPOINT").env("PVEDECK_TOKEN", lab.sim.admin_token()).run().exits(2);
    elsewhere("PVEDECK_URL").env("PROXMOX_VE_API_TOKEN", lab.sim.admin_token()).run().exits(2);
    lab.save_profile("");
    elsewhere("PVEDECK_URL").run().exits(2).says("no login for it");
    elsewhere("PROXMOX_VE_ENDPOINT").env("PROXMOX_VE_API_TOKEN", lab.sim.admin_token()).run().exits(0);
    assert_eq!(other.sim.requests(), []);
}
