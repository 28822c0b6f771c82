use crate::support::{Lab, Ran};

/// Edits 101 with a shell script, whose `$1` is the file.
fn edit(lab: &Lab, flags: &str, script: &str) -> Ran {
    lab.file("editor", script);
    lab.pvedeck(&format!("edit 101 {flags}")).env("EDITOR", "sh editor").env("TMPDIR", lab.home.path().display()).run()
}

#[test]
fn what_was_saved_is_shown_as_a_diff_and_applied() {
    let lab = Lab::new();
    lab.sim.set_config(101, "unused0", "local-lvm:vm-101-disk-9");
    let script = r#"{ printf '\357\273\277'; sed 's/^cores: 2/Cores:  4/; /^tags/d; /unused0/d' "$1";
        printf 'description: one\ndescription:   two\ncipassword: hunter2\n'; } | awk '{ print $0 "\r" }' > new; mv new "$1""#;
    let ran = edit(&lab, "--dry-run", script).exits(0);
    ran.says("- cores: 2\n  + cores: 4").says("- tags: db;staging").never_says("hunter2");
    assert!(lab.writes().is_empty());
    edit(&lab, "--yes", script).exits(0).never_says("hunter2");
    assert_eq!(
        ["cores", "tags", "description", "unused0"].map(|key| lab.setting(101, key)),
        ["4", "", "one\n  two", "local-lvm:vm-101-disk-9"]
    );
    edit(&lab, "--yes", "true").exits(0).says("nothing to do");
    assert_eq!(lab.writes().len(), 1);
}

#[test]
fn a_text_that_is_refused_is_kept() {
    let lab = Lab::unlogged();
    for (script, code, why) in [
        ("echo 'cores 4' >> $1", 2, "it must read `key: value`"),
        ("echo 'cores: 4' >> $1", 2, "cores is given twice"),
        ("echo 'lock: backup' >> $1", 2, "managed by Proxmox"),
        ("printf 'name: \\377' >> $1", 2, "UTF-8"),
        ("echo 'sockets: 2 # more' >> $1", 2, "a comment needs its own line"),
        (": > $1", 2, "it is empty"),
        ("sed s/size=8G/size=9G/ $1 > new; mv new $1", 4, "use `disk grow`"),
        ("sed s/vmbr0/nope/ $1 > new; mv new $1", 4, "no bridge 'nope'"),
        ("echo 'sockets: 2' >> $1; exit 1", 4, "ended with"),
        ("echo 'sokets: 2' >> $1", 1, "sokets: property is not defined"),
    ] {
        let before = lab.guest(101).config;
        let said = edit(&lab, "--yes", script).exits(code).says(why).stderr;
        assert!(std::path::Path::new(said.split_once("is kept in ").unwrap().1.trim()).is_file());
        assert_eq!(lab.guest(101).config, before);
    }
    edit(&lab, "--read-only", "touch opened").exits(4).says("read-only");
    assert!(!lab.home.path().join("opened").exists());
    lab.pvedeck("edit 101").run().exits(2).says("neither VISUAL nor EDITOR");
}

#[test]
fn a_change_made_while_the_editor_is_open_is_never_overwritten() {
    let lab = Lab::new();
    lab.file("editor", "echo editing; read line; sed 's/^cores: .*/cores: 8/' $1 > new; mv new $1");
    let meanwhile = |key, value| {
        let run = lab.pvedeck("edit 101 --yes").env("VISUAL", "sh editor").env("TMPDIR", lab.home.path().display());
        let mut terminal = run.on_terminal(160, 40);
        terminal.wait_for("editing");
        lab.sim.set_config(101, key, value);
        terminal.keys("\r");
        terminal
    };
    meanwhile("cores", "3").wait_for("someone has changed cores since you began, and it is now 3").exits(4);
    assert_eq!(lab.setting(101, "cores"), "3");
    meanwhile("memory", "1024").exits(0);
    assert_eq!(["cores", "memory"].map(|key| lab.setting(101, key)), ["8", "1024"]);
}

#[test]
fn ctrl_c_ends_the_question_that_follows_a_plan() {
    let lab = Lab::new();
    lab.file("editor", "sed s/vmbr0/nope/ $1 > new; mv new $1");
    let run = lab.pvedeck("edit 101").env("EDITOR", "sh editor").env("TMPDIR", lab.home.path().display());
    run.on_terminal(160, 40).wait_for("Edit it again?").keys("\x03").exits(1);
}
