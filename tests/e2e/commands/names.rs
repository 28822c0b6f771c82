use crate::support::Lab;

#[test]
fn a_name_that_reads_as_an_id_is_refused_wherever_it_is_given() {
    let lab = Lab::new();
    lab.file("spec.yaml", "name: 102\ntemplate: 9000\n");
    lab.file("bin/rename", "#!/bin/sh\nsed -i 's/^name: .*/name: 102/' \"$1\"\n");
    for line in
        ["create -f spec.yaml", "clone 9000 --name 102", "clone 9000 --name 102 --count 2", "set 101 --name 102"]
    {
        lab.pvedeck(&format!("{line} --yes")).run().exits(2).says("'102' looks like an id");
    }
    lab.pvedeck("edit 101 --yes").env("EDITOR", "rename").run().exits(2).says("'102' looks like an id");
    let backup = lab.pvedeck("backup list 101 -o json").run().json()[0]["id"].as_str().unwrap().to_owned();
    lab.pvedeck(&format!("backup restore {backup} --name 102 --yes")).run().exits(2).says("'102' looks like an id");
    assert!(lab.writes().is_empty());
}
