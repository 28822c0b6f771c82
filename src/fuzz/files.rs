//! What users point pvedeck at.

use super::{Parser, accepted, assert_drawable, text};
use crate::config::{Environment, Settings};
use crate::doctor::explain::{Verdict, explain};
use crate::model::{ImageHeader, Size, SourceId, Spec};
use crate::plan::Journal;
use crate::provision::compressed::Packing;

pub const PARSERS: &[Parser] = &[
    Parser { name: "config", samples: &[include_bytes!("../../examples/config.toml")], check: config },
    Parser {
        name: "spec",
        samples: &[
            include_bytes!("../../examples/cloud-image.yaml"),
            include_bytes!("../../examples/clones.yaml"),
            include_bytes!("../../examples/container.yaml"),
            include_bytes!("../../examples/installer.yaml"),
            br#"[{"name": "a", "template": 9000, "tags": ["x"], "cloud_init": {"user": "ops", "ip": "dhcp"}}]"#,
        ],
        check: spec,
    },
    Parser {
        name: "image",
        samples: &[
            b"QFI\xfb\0\0\0\x03\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x10\0\0\0\0\x40\0\0\0",
            b"KDMV\x01\0\0\0\0\0\0\0\0\0\x20\0\0\0\0\0",
            b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\x04\0\xfb\xffQFI\xfb",
            b"\x50\x2a\x4d\x18\x01\0\0\0x\x28\xb5\x2f\xfd\x20\x04\x21\0\0QFI\xfb",
            b"\xfd7zXZ\0\0\x01\x69\x22\xde\x36\x02\0\x21\x01\x16\0\0\0\x74\x2f\xe5\xa3\x01\0\x03QFI\xfb\0",
            b"BZh91AY&SY",
        ],
        check: image,
    },
    Parser {
        name: "explain",
        samples: &[
            b"TASK ERROR: can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout",
            b"INFO: x\nERROR: Backup of VM 100 failed - volume 'local:iso/a.iso' does not exist\nTASK ERROR: job errors",
            b"\xe2\x94\x82 Error: {\"message\":\"bridge 'vmbr9' does\n\xe2\x94\x82 not exist\\n\"} \x1b[0m",
        ],
        check: failure,
    },
    Parser {
        name: "journal",
        samples: &[br#"{"format":1,"addresses":["a"],"began":"2026-01-02T03:04:05Z","title":"Create app","request":{"operation":"create","target":{"source":"lab"},"values":{}},"resume":{"operation":"create","target":{"source":"lab"},"values":{},"spec":"name: app\ntemplate: 9000\n"}}
{"step":"Clone","made":[{"guest":{"guest":{"source":"lab","key":{"vmid":124}},"proof":{"mark":"ab","searched":["nas"],"preexisting":[],"protected":false}}},{"volume":{"node":"pve1","volume":"local:iso/a.iso"}}],"kept":1}
{"step":"Gr"#],
        check: journal,
    },
];

fn config(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    accepted(Settings::load(Some(file.path()), true, &Environment::default()));
}

/// The journal keeps a spec as it is written here, and must be able to read it again.
fn spec(bytes: &[u8]) {
    match Spec::parse(&text(bytes)) {
        Err(faults) => faults.iter().for_each(|(_, why)| assert_drawable(why)),
        Ok(specs) => {
            for written in specs.iter().map(Spec::to_yaml) {
                let again = Spec::parse(&written).map(|specs| specs.iter().map(Spec::to_yaml).collect::<Vec<_>>());
                assert_eq!(again, Ok(vec![written]));
            }
        }
    }
}

fn image(bytes: &[u8]) {
    let header = accepted(ImageHeader::read(bytes, "disk.img", Size(bytes.len() as u64)));
    assert!(header.is_none_or(|header| header.virtual_size > Size(0)));
    Packing::of(bytes).into_iter().for_each(|packing| _ = accepted(packing.peek(bytes)));
}

fn failure(bytes: &[u8]) {
    match explain(&text(bytes), None) {
        Verdict::Known(known) => assert_drawable([known.line, known.cause, known.remedy].concat()),
        Verdict::Unknown { likely_lines } => assert_drawable(likely_lines.concat()),
    }
}

/// An entry that can be read at all can be settled, and then still names what it made.
fn journal(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.jsonl"), bytes).unwrap();
    let journal = Journal::new(Some(folder.path().into()), SourceId::new("lab"), vec!["a".into()]);
    for entry in journal.entries() {
        entry.state.made.iter().for_each(assert_drawable);
        assert_eq!(entry.resume_request().is_some(), entry.can_resume());
        // A child that another test is starting may hold the file's lock for a moment.
        if journal.keep(&entry).is_ok() {
            let kept = journal.entries().remove(0);
            assert!(!kept.is_unfinished() && kept.state.made == entry.state.made);
        }
    }
}
