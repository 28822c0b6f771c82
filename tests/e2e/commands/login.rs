use std::os::unix::fs::PermissionsExt;

use super::servers::Proxy;
use crate::support::{Lab, Pvedeck};

const CONFIG: &str = ".config/pvedeck/config.toml";

fn saved(lab: &Lab) -> String {
    std::fs::read_to_string(lab.home.path().join(CONFIG)).unwrap_or_default()
}

fn secret_of(token: &str) -> &str {
    token.split_once('=').unwrap().1
}

/// With a token, but nothing that vouches for the certificate.
fn login(lab: &Lab, more: &str) -> Pvedeck {
    lab.unconfigured(&format!("login {} {more}", lab.sim.url())).env("PVEDECK_TOKEN", lab.sim.admin_token())
}

#[test]
fn the_dialogue_takes_a_browsers_url_pins_the_certificate_and_saves_a_working_profile() {
    let lab = Lab::new();
    let token = lab.sim.admin_token();
    let mut terminal = lab.unconfigured("login").on_terminal(160, 40);
    terminal.wait_for("Address of a node").keys(&format!("{}/#v1:0:18:4:::::::\r", lab.sim.url()));
    terminal.wait_for(&lab.sim.fingerprint()).wait_for("Trust and pin").keys("y\r");
    assert!(lab.sim.requests().iter().all(|request| !request.credential));
    terminal.wait_for("Name for this profile").keys("my lab\r").wait_for("has letters, digits").keys("lab\r");
    terminal.wait_for("Token id").keys("ops@pve!deck\r").wait_for("Token secret").secret(secret_of(&token));
    terminal.exits(0).wait_for("3 nodes, 40 guests").wait_for("Saved profile 'lab'");

    assert!(!terminal.screen().contains(secret_of(&token)) && !saved(&lab).contains(secret_of(&token)));
    assert!(saved(&lab).contains(&lab.sim.fingerprint()));
    let secret = std::fs::metadata(lab.home.path().join(".config/pvedeck/secrets/lab")).unwrap();
    assert_eq!(secret.permissions().mode() & 0o777, 0o600);
    assert_eq!(lab.unconfigured("list nodes -o json").run().exits(0).json()[0]["source"], "lab");
}

#[test]
fn a_password_is_tested_but_not_stored() {
    let lab = Lab::new();
    let user = lab.sim.password_user();
    let run = lab.pvedeck("login --user ops@pve --name lab").without("PVEDECK_TOKEN");
    run.on_terminal(160, 40).wait_for("Password for ops@pve").secret(&user.password).exits(0).wait_for("not stored");
    assert!(saved(&lab).contains("user = \"ops@pve\"") && !saved(&lab).contains(&user.password));
    lab.unconfigured("list nodes").env("PVEDECK_PASSWORD", user.password).run().exits(0);
}

#[test]
fn an_unverified_certificate_gets_no_credential_even_with_yes() {
    let (lab, other) = (Lab::new(), Lab::new());
    login(&lab, "--yes").run().exits(3).says(&lab.sim.fingerprint()).says("--fingerprint");
    login(&lab, &format!("--fingerprint {}", other.sim.fingerprint())).run().exits(3).says("not the one");
    login(&lab, "").on_terminal(160, 40).wait_for("Trust and pin").keys("\r").exits(3);
    assert!(lab.sim.requests().iter().all(|request| !request.credential));
    assert_eq!(saved(&lab), "");
}

#[test]
fn a_certificate_that_an_authority_vouches_for_is_not_pinned() {
    let lab = Lab::new();
    let authority = lab.file("ca.pem", lab.sim.ca_pem());
    lab.pvedeck("login").env("SSL_CERT_FILE", authority.display()).run().exits(0).says("not pinned");
    assert!(!saved(&lab).contains("fingerprint"));
    login(&lab, "--ca-file ca.pem --yes").run().exits(0);
    assert!(saved(&lab).contains("/ca.pem\"") && !saved(&lab).contains("fingerprint"));
    lab.unconfigured("list nodes").run().exits(0);
}

#[test]
fn without_a_port_8006_is_tried_and_then_443() {
    let lab = Lab::new();
    let proxy = Proxy::http(&lab, "pve.test:443");
    let run = lab
        .pvedeck("login pve.test")
        .without("PVEDECK_URL")
        .env("HTTPS_PROXY", format!("http://127.0.0.1:{}", proxy.port));
    run.run().exits(0).says("Saved profile 'pve'");
    assert_eq!(proxy.asked(), ["pve.test:8006", "pve.test:443"]);
    assert!(saved(&lab).contains("url = \"https://pve.test:443\""));
}

#[test]
fn a_failed_login_and_a_dry_run_save_nothing() {
    let lab = Lab::new();
    lab.pvedeck("login").env("PVEDECK_TOKEN", "ops@pve!deck=hunter2").run().exits(3).never_says("hunter2");
    lab.pvedeck("login --user ops@pve!deck=hunter2").run().exits(2).never_says("hunter2");
    lab.pvedeck("login").without("PVEDECK_TOKEN").run().exits(2).says("no login was given");
    lab.unconfigured("login").run().exits(2).says("no address was given");
    assert_eq!(lab.pvedeck("login --dry-run -o json").run().exits(0).json()["user"], "ops@pve!deck");
    assert!(!lab.home.path().join(".config").exists());
}

#[test]
fn a_token_that_sees_nothing_is_told_how_to_mend_that() {
    let lab = Lab::new();
    for arguments in ["login", "list guests"] {
        let blind = lab.pvedeck(arguments).env("PVEDECK_TOKEN", lab.sim.no_acl_token()).run();
        blind.exits(0).says("may see no guest").says("pveum acl modify / --roles PVEAuditor").says("ops@pve!noacl");
    }
}

#[test]
fn a_secret_that_the_user_keeps_is_not_copied() {
    let lab = Lab::new();
    let keeper = |run: Pvedeck| run.without("PVEDECK_TOKEN").env("KEPT", lab.sim.admin_token());
    keeper(lab.pvedeck("login --secret-env KEPT")).run().exits(0).says("not stored");
    assert!(!lab.home.path().join(".config/pvedeck/secrets").exists());
    keeper(lab.unconfigured("list nodes")).run().exits(0);
}

#[test]
fn a_second_profile_leaves_the_first_as_the_default() {
    let (lab, other) = (Lab::new(), Lab::new());
    lab.save_profile("");
    let second = lab.pvedeck("login --name edge").env("PVEDECK_URL", other.sim.url());
    second.env("PVEDECK_FINGERPRINT", other.sim.fingerprint()).run().exits(0).says("pvedeck --profile edge");
    let source = |arguments| lab.unconfigured(arguments).run().exits(0).json()[0]["source"].clone();
    assert_eq!([source("list nodes -o json"), source("list nodes -o json --profile edge")], ["lab", "edge"]);
}

#[test]
fn logging_in_again_asks_first_and_keeps_comments_and_other_settings() {
    let lab = Lab::new();
    let urls = format!("['{}', 'pve2.test:8006']", lab.sim.url());
    let before = format!(
        "\u{feff}# Mine\r\ntheme = 'dark' # at night\r\n\r\n# The rack\r\n[profiles.lab]\r\nurl = {urls}\r\n\
         # Made in March\r\ntoken = 'old@pve!x' # rotate yearly\r\nsecret_env = 'OLD'\r\nssh_user = 'ops'\r\n"
    );
    lab.file(CONFIG, &before);
    lab.pvedeck("login --name lab").run().exits(4).says("already a profile 'lab'");
    assert_eq!(saved(&lab), before);
    lab.pvedeck("login --name lab --yes").run().exits(0);
    let after = saved(&lab);
    let token = "token = \"ops@pve!deck\" # rotate yearly";
    for kept in ["# Mine", "# at night", "# The rack", "# Made in March", token, "ssh_user = 'ops'", &urls] {
        assert!(after.contains(kept), "{kept} is not in:\n{after}");
    }
    assert!(!after.contains("OLD"));
    lab.unconfigured("list nodes").run().exits(0);
}

#[test]
#[ignore = "needs root"]
fn as_root_on_a_node_it_makes_its_own_token_and_runs_steps_locally() {
    let lab = Lab::new();
    let token = lab.sim.add_token("root@pam!pvedeck2", &[("/", "Administrator")]);
    let pveum = format!(
        "#!/bin/sh\necho \"$*\" >> pveum.log\n[ \"$5\" = pvedeck ] && {{ echo 'Token already exists' >&2; exit 255; }}\n\
         echo '{{\"value\":\"{}\"}}'",
        secret_of(&token)
    );
    lab.file("bin/pveum", pveum);
    let run = lab.unconfigured(&format!("login {} --name node --yes", lab.sim.url()));
    run.run().exits(0).says("Made the token root@pam!pvedeck2").never_says(secret_of(&token));
    let calls = std::fs::read_to_string(lab.home.path().join("pveum.log")).unwrap();
    assert!(calls.contains("user token add root@pam pvedeck2 --privsep 0"), "{calls}");

    let host = rustix::system::uname().nodename().to_string_lossy().split('.').next().unwrap().to_owned();
    let own_node = format!("local_node = \"{host}\"");
    assert!(saved(&lab).contains(&own_node));
    lab.file(CONFIG, saved(&lab).replace(&own_node, "local_node = 'pve1'"));
    let unlock = lab.unconfigured("unlock 133 --yes");
    let (ran, arguments) = super::servers::with_stand_in(&lab, "qm", unlock, || lab.sim.remove_config(133, "lock"));
    ran.exits(0).says("on this node");
    assert_eq!(arguments, ["unlock", "133"]);
}
