use std::time::Duration;

use super::servers::{Proxy, dead_port, mute_server, web_server};
use crate::support::{Lab, Pvedeck};

fn with_password(lab: &Lab, arguments: &str, user: &str, password: &str) -> Pvedeck {
    lab.pvedeck(arguments).without("PVEDECK_TOKEN").env("PVEDECK_USER", user).env("PVEDECK_PASSWORD", password)
}

fn unpinned(lab: &Lab, arguments: &str) -> Pvedeck {
    lab.pvedeck(arguments).without("PVEDECK_FINGERPRINT")
}

fn logins(lab: &Lab) -> usize {
    lab.sim.requests().iter().filter(|request| request.path.ends_with("/access/ticket")).count()
}

#[test]
fn a_password_logs_in_once_and_its_writes_carry_the_csrf_token() {
    let lab = Lab::new();
    let login = lab.sim.password_user();
    with_password(&lab, "start 101 --yes", &login.user, &login.password).run().exits(0);
    assert_eq!((lab.guest(101).status, logins(&lab)), ("running", 1));
}

#[test]
fn a_wrong_password_or_token_exits_3_after_one_try() {
    let lab = Lab::new();
    let wrong = with_password(&lab, "list guests", "ops@pve", "hunter2").run();
    wrong.exits(3).says("cannot log in as ops@pve").says("Check the realm").never_says("hunter2");
    assert_eq!(logins(&lab), 1);
    lab.pvedeck("list guests").env("PVEDECK_TOKEN", "ops@pve!deck=hunter2").run().exits(3).never_says("hunter2");
    lab.sim.expire_token(&lab.sim.admin_token(), -5);
    lab.pvedeck("start 101 --yes").run().exits(3).says("expired");
}

#[test]
fn a_ticket_that_expires_before_the_answer_is_replaced_and_the_write_runs_once() {
    let lab = Lab::new();
    let login = lab.sim.password_user();
    let mut terminal = with_password(&lab, "start 101", &login.user, &login.password).on_terminal(120, 40);
    terminal.wait_for("Run this plan?");
    lab.sim.advance(Duration::from_secs(3 * 3600));
    terminal.keys("y\r").exits(0);
    assert_eq!(logins(&lab), 2);
    assert_eq!(lab.sim.tasks().iter().filter(|task| task.kind == "qmstart" && task.id == "101").count(), 1);
}

#[test]
fn a_missing_password_is_asked_for_without_echo() {
    let lab = Lab::new();
    let login = lab.sim.password_user();
    let run = || with_password(&lab, "list nodes", &login.user, "");
    let mut terminal = run().on_terminal(120, 40);
    terminal.wait_for("Password for ops@pve").secret(&login.password).exits(0).wait_for("pve3");
    assert!(!terminal.screen().contains(&login.password));
    run().run().exits(3).says("set PVEDECK_PASSWORD");
}

#[test]
fn the_second_factor_is_a_totp_or_a_recovery_code() {
    let lab = Lab::new();
    let login = lab.sim.totp_user();
    let run = || with_password(&lab, "list nodes", &login.user, &login.password);
    let answer = |code: &dyn Fn() -> String, exit| {
        run().on_terminal(120, 40).wait_for("TOTP or recovery code").secret(&code()).exits(exit);
    };
    answer(&|| lab.sim.totp_code(), 0);
    let recovery = lab.sim.recovery_codes().remove(0);
    answer(&|| format!(" {}", recovery.to_uppercase()), 0);
    answer(&|| recovery.clone(), 3);
    run().run().exits(3).says("needs a second factor");
}

#[test]
fn system_roots_or_a_ca_file_vouch_for_the_server() {
    let lab = Lab::new();
    let authority = lab.file("ca.pem", lab.sim.ca_pem());
    unpinned(&lab, "list nodes").env("SSL_CERT_FILE", authority.display()).run().exits(0);
    unpinned(&lab, "list nodes --ca-file ca.pem").run().exits(0);
    lab.file("windows.pem", format!("\u{feff}{}", lab.sim.ca_pem().replace('\n', "\r\n")));
    unpinned(&lab, "list nodes --ca-file windows.pem").run().exits(0);
    lab.file("empty.pem", "hello");
    unpinned(&lab, "list nodes --ca-file empty.pem").run().exits(2).says("holds no PEM certificate");
    unpinned(&lab, "list nodes --ca-file absent.pem").run().exits(2).says("absent.pem");
}

#[test]
fn an_untrusted_server_is_sent_nothing() {
    let (lab, other) = (Lab::new(), Lab::new());
    lab.file("other.pem", other.sim.ca_pem());
    let wrong_pin = format!("list nodes --fingerprint {}", other.sim.fingerprint());
    for arguments in ["list nodes", "list nodes --ca-file other.pem", &wrong_pin] {
        unpinned(&lab, arguments).run().exits(3).says("is not trusted").says(&lab.sim.fingerprint());
    }
    with_password(&lab, &wrong_pin, "ops@pve", "hunter2").run().exits(3).says("No credential was sent");
    assert_eq!(lab.sim.requests(), []);
    unpinned(&lab, "list nodes --insecure").run().exits(0);
}

#[test]
fn a_fingerprint_is_taken_as_people_paste_it() {
    let lab = Lab::new();
    let pin = lab.sim.fingerprint();
    for pasted in [pin.to_lowercase(), pin.replace(':', ""), format!("sha256 Fingerprint={pin}\n")] {
        lab.pvedeck("list nodes").env("PVEDECK_FINGERPRINT", pasted).run().exits(0);
    }
    lab.pvedeck("list nodes").env("PVEDECK_FINGERPRINT", &pin[..59]).run().exits(2).says("SHA-256");
}

#[test]
fn bad_usage_exits_2_before_anything_is_sent() {
    let lab = Lab::new();
    lab.unconfigured("list guests").run().exits(2).says("pvedeck login");
    lab.pvedeck("list guests").without("PVEDECK_TOKEN").run().exits(2).says("there is no login for it");
    lab.pvedeck("list guests").without("PVEDECK_URL").run().exits(2).says("Set PVEDECK_URL");
    lab.pvedeck("--insecure list guests --ca-file x").run().exits(2).says("only one of");
    lab.pvedeck("list guests --profile absent").run().exits(2).says("no profile 'absent'");
    lab.pvedeck("list guests --config absent.toml").run().exits(2).says("absent.toml");
    lab.pvedeck("start 101 --timeout soon").run().exits(2).says("soon");
    assert_eq!(lab.sim.requests(), []);
}

#[test]
fn something_else_at_the_address_exits_3() {
    let lab = Lab::new();
    let at = |url: String| lab.pvedeck("list guests").env("PVEDECK_URL", url).run();
    at(format!("127.0.0.1:{}", dead_port())).exits(3).says("cannot connect to 127.0.0.1");
    at(mute_server()).exits(3).says("no answer from 127.0.0.1");
    at(web_server("/", "200 OK", "<html>")).exits(3).says("a web page, not the Proxmox API");
    at(web_server("/other", "200 OK", "")).exits(3).says("not the Proxmox API (HTTP 404)");
    at(web_server("/", &format!("302 Found\r\nLocation: {}", lab.sim.url()), "")).exits(3).says("follows no redirect");
    assert_eq!(lab.sim.requests(), []);
}

#[test]
fn http_and_socks_proxies_carry_the_connection() {
    let lab = Lab::new();
    let through = |variable, scheme, proxy: Proxy| {
        let run = lab.pvedeck("list nodes").env("PVEDECK_URL", "pve.test:8006");
        run.env(variable, format!("{scheme}://127.0.0.1:{}", proxy.port)).run().exits(0).says("pve3");
        assert_eq!(proxy.asked(), ["pve.test:8006"]);
    };
    through("HTTPS_PROXY", "http", Proxy::http(&lab, "pve.test:8006"));
    through("https_proxy", "http", Proxy::http(&lab, "pve.test:8006"));
    through("ALL_PROXY", "socks5h", Proxy::socks(&lab, "pve.test:8006"));
}

#[test]
fn no_proxy_exempts_a_host() {
    let lab = Lab::new();
    let proxy = Proxy::http(&lab, "pve.test:8006");
    let run = || lab.pvedeck("list nodes").env("HTTPS_PROXY", format!("http://127.0.0.1:{}", proxy.port));
    run().env("NO_PROXY", "127.0.0.1").run().exits(0);
    assert!(proxy.asked().is_empty());
    run().run().exits(3).says("HTTPS_PROXY");
}

#[test]
fn the_next_address_is_tried_when_one_is_dead_mute_or_untrusted() {
    let (lab, stranger) = (Lab::new(), Lab::new());
    lab.save_profile("");
    let config = std::fs::read_to_string(lab.home.path().join(".config/pvedeck/config.toml")).unwrap();
    let addresses =
        format!("['127.0.0.1:{}', '{}', '{}', '{}']", dead_port(), stranger.sim.url(), mute_server(), lab.sim.url());
    lab.file(".config/pvedeck/config.toml", config.replace(&format!("'{}'", lab.sim.url()), &addresses));
    lab.unconfigured("start 101 --yes").run().exits(0);
    assert_eq!((lab.writes().len(), stranger.sim.requests().len()), (1, 0));
}

#[test]
fn one_cluster_that_is_down_does_not_hide_another() {
    let lab = Lab::new();
    let down = format!("url = '127.0.0.1:{}'\ntoken = 'ops@pve!deck'\nsecret_file = 'secret'", dead_port());
    lab.save_profile(&format!("[profiles.down]\n{down}"));
    let ran = lab.unconfigured("list nodes --profile down --profile lab -o json").run().exits(3);
    assert_eq!(ran.says("cannot connect").json()[0]["source"], "lab");
}
