use crate::support::Lab;

#[test]
fn a_tag_is_added_to_and_removed_from_many() {
    let lab = Lab::new();
    lab.pvedeck("tag add 100 dns-01 9000 Blue --yes").run().exits(0);
    assert_eq!([100, 200, 9000].map(|vmid| lab.setting(vmid, "tags")), ["blue;prod;web", "blue;infra", "blue"]);
    assert!(lab.writes().iter().all(|write| write.params.contains_key("digest")));
    lab.pvedeck("tag add 100 --yes BLUE").run().exits(0).says("nothing to do");
    lab.pvedeck("--yes tag remove 100 200 9000 blue,web").run().exits(0);
    assert_eq!([100, 200, 9000].map(|vmid| lab.setting(vmid, "tags")), ["prod", "infra", ""]);
    lab.pvedeck("tag add 100 'a=b' --yes").run().exits(2).says("may hold only");
    lab.pvedeck("tag add 100 --yes").run().exits(2);
}

#[test]
fn a_tag_that_someone_added_meanwhile_is_kept() {
    let lab = Lab::new();
    let mut terminal = lab.pvedeck("tag add 100 mine").on_terminal(120, 30);
    terminal.wait_for("Run this plan?");
    lab.sim.set_config(100, "tags", "theirs");
    terminal.keys("y\r").wait_for("someone has changed tags").exits(4);
    assert_eq!(lab.setting(100, "tags"), "theirs");
}
