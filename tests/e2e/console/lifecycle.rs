use super::open;
use crate::support::{Lab, Terminal, wait_until};

#[track_caller]
fn is_restored(console: &mut Terminal) -> &mut Terminal {
    wait_until("the terminal is restored", || console.is_restored());
    console
}

#[test]
fn quitting_and_sigterm_restore_the_terminal() {
    let lab = Lab::new();
    let ways: [fn(&mut Terminal) -> &mut Terminal; 3] =
        [|console| console.keys("q"), |console| console.keys("\x03"), Terminal::terminate];
    for end in ways {
        let mut console = open(lab.pvedeck(""));
        assert!(!console.is_restored());
        is_restored(end(&mut console).exits(0));
    }
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_and_fg_takes_it_back() {
    let lab = Lab::new();
    let mut console = lab.pvedeck("").in_shell("echo 'the shell has it'; read line; fg", 80, 24);
    console.wait_for("web-01").keys("\x1a").wait_for("the shell has it");
    is_restored(&mut console).keys("\r").wait_for("web-01").keys("3").wait_for("ROOT DISK");
    is_restored(console.keys("q").exits(0));
}

#[test]
fn the_first_run_offers_the_demo() {
    let lab = Lab::new();
    let mut console = lab.unconfigured("").on_terminal(80, 24);
    console.wait_for("Try the demo").keys("j\r").wait_for("SIMULATED").wait_for("web-01").keys("q").exits(0);
    assert!(!lab.home.path().join(".config").exists());
    is_restored(lab.unconfigured("").on_terminal(80, 24).wait_for("Try the demo").keys("q").exits(0));
}

#[test]
fn the_first_run_connects_and_opens_the_console() {
    let lab = Lab::new();
    let mut console = lab.unconfigured("").on_terminal(100, 30);
    console.wait_for("Connect to a cluster").keys("c").wait_for("Address of a node");
    console.keys(&format!("{}\r", lab.sim.url())).wait_for("Trust and pin").keys("y\r");
    console.wait_for("Name for this profile").keys("lab\r").wait_for("Token id");
    let token = lab.sim.admin_token();
    let (id, secret) = token.split_once('=').unwrap();
    console.keys(&format!("{id}\r")).wait_for("Token secret").secret(secret).wait_for("web-01").keys("q").exits(0);
    lab.unconfigured("list guests").run().exits(0).says("web-01");
}

#[test]
fn a_closed_terminal_ends_it_with_or_without_sighup() {
    let lab = Lab::new();
    for is_controlling in [true, false] {
        assert!(lab.pvedeck("").ends_with_its_terminal("web-01", is_controlling));
        let shell = lab.pvedeck("console --node pve1").without("PVEDECK_TOKEN").env("PVEDECK_USER", "root@pam");
        assert!(
            shell.env("PVEDECK_PASSWORD", lab.sim.root_password()).ends_with_its_terminal("root@pve1", is_controlling)
        );
        assert!(lab.unconfigured("").ends_with_its_terminal("Connect to a cluster", is_controlling));
    }
}

#[test]
fn sigterm_still_ends_the_login_that_follows_the_first_screen() {
    let lab = Lab::new();
    let mut console = lab.unconfigured("").on_terminal(80, 24);
    console.wait_for("Connect to a cluster").keys("c").wait_for("Address of a node").terminate().exits(143);
}

#[test]
fn a_password_login_is_asked_for_in_the_console() {
    let lab = Lab::new();
    let login = lab.sim.password_user();
    let run = lab.pvedeck("").without("PVEDECK_TOKEN").env("PVEDECK_USER", &login.user);
    run.on_terminal(80, 24).wait_for("Password for").keys(&format!("{}\r", login.password)).wait_for("web-01");
}

#[test]
fn a_bad_theme_or_a_missing_terminal_is_a_usage_error() {
    let lab = Lab::new();
    lab.pvedeck("").run().exits(2).says("needs a terminal");
    lab.file(".config/pvedeck/themes/default.toml", "[styles]\nbad = 'rde'");
    lab.pvedeck("").on_terminal(200, 24).wait_for("default.toml, line 2: 'rde' is not a colour").exits(2);
}
