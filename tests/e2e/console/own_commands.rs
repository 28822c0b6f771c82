use super::{open, open_on};
use crate::support::Lab;

const COMMANDS: &str = r#"
[[command]]
name = "Look"
key = "alt-l"
run = "./look {vmid} 'to {name}' {address}"

[[command]]
name = "all"
key = "g a"
run = ["./look", "--host={name}"]
on = ["Guests", "node"]
many = true
"#;

fn lab() -> Lab {
    let lab = Lab::new();
    lab.file(".config/pvedeck/look", "#!/bin/sh\nprintf '<%s>' \"$@\" \"$PVEDECK_SELECTED_NODE\"");
    lab.save_profile(COMMANDS);
    lab
}

#[test]
fn a_key_runs_the_program_on_the_selection_without_a_shell() {
    let lab = lab();
    lab.sim.set_config(100, "name", "web-01;$(touch x)");
    let mut console = open_on(lab.unconfigured(""), 100);
    console.keys("\x1bl").wait_for("<100><to web-01;$(touch x)><127.10.0.101><pve1>").wait_for("Press Enter");
    console.keys("\r").wait_for("Guests 1 of").wait_until_gone("Looking it up").keys("a").wait_for("Yours ›");
    assert!(!lab.home.path().join("x").exists());
}

#[test]
fn marked_guests_go_only_to_a_command_that_takes_many() {
    let lab = lab();
    let names = [100, 101].map(|vmid| lab.setting(vmid, "name"));
    let mut console = open(lab.unconfigured(""));
    console.keys("2  ").wait_for("2 marked").keys("\x1bl").wait_for("Look: it takes one guest at a time");
    console.keys("ga").wait_for(&format!("<--host={}><--host={}><pve1", names[0], names[1]));
    assert_eq!(lab.unconfigured("run ALL pve2").run().exits(0).stdout, "<--host=pve2><pve2>");
    lab.unconfigured("run look 100 102").run().exits(2).says("takes one at a time");
}

#[test]
fn read_only_mode_runs_none() {
    let lab = lab();
    open_on(lab.unconfigured("--read-only"), 100).keys("\x1bl").wait_for("Look: read-only mode is on");
    lab.unconfigured("--read-only run all 100").run().exits(4).says("read-only mode is on").never_says("<");
}

#[test]
fn a_mistake_in_a_command_names_its_line() {
    let lab = lab();
    let mistakes = [
        ("run = 'ping {ip}'", "line 8: {ip} is not one of"),
        ("run = 'dig {name} | less'", "line 8: this does not go through a shell"),
        ("run = ['env', 'bash', '-lc', 'dig {name}']", "line 8: a shell would run a guest's name as code"),
        ("run = '{name} up'", "line 8: the program itself"),
        ("run = []", "line 8: `run` names no program"),
        ("run = 'true'\non = 'pool'", "line 9: 'pool' is not guest, node or storage"),
        ("run = 'true'\nkey = 'ctrl-banana'", "line 7: 'ctrl-banana' is not a key"),
        ("run = 'true'\nkey = 'esc'", "line 7: back is left without a key"),
    ];
    for (lines, complaint) in mistakes {
        lab.save_profile(&format!("[[command]]\nname = 'x'\n{lines}"));
        lab.unconfigured("").run().exits(2).says(complaint);
    }
}
