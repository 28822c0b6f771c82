//! What users type into an argument, a variable or a field.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::{Parser, accepted, assert_drawable, text};
use crate::config::{Token, user_with_realm};
use crate::model::*;
use crate::net::{Fingerprint, api_roots};

pub const PARSERS: &[Parser] = &[
    Parser { name: "size", samples: &[b"8G", b"1.5 GiB", b"2048mb", b"32"], check: size },
    Parser { name: "duration", samples: &[b"90", b"1h 30m", b"2 days"], check: duration },
    Parser {
        name: "filter",
        samples: &[b"wb1 !tag:prod node:pve1,pve2 lock:", b"kind:vm !\xc3\xa9 10"],
        check: filter,
    },
    Parser { name: "name", samples: &[b"web-01.example.org", b"100", b"127.0.9.5/24", b"::1/64"], check: name },
    Parser { name: "address", samples: &[b"pve1", b"https://[::1]:8006/x/api2/json/#v1", b"::1"], check: address },
    Parser { name: "login", samples: &[b"ops@pve!deck=s3cret", b"PVEAPIToken=a@pam!b=c", b"root"], check: login },
    Parser {
        name: "sum",
        samples: &[
            b"sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
            b"900150983cd24fb0d6963f7d28e17f72 *a.img\nMD5 (a.img) = 900150983cd24fb0d6963f7d28e17f72\n",
        ],
        check: sum,
    },
    Parser { name: "shell-word", samples: &[b"a'; rm $HOME `x`", b"-x=1"], check: shell_word },
];

fn size(bytes: &[u8]) {
    if let Some(size) = accepted(text(bytes).parse::<Size>()) {
        assert_eq!(Size::with_optional_unit(&size.exact()), Some(size));
        assert!(size.to_string().len() <= 5);
    }
}

fn duration(bytes: &[u8]) {
    if let Some(duration) = accepted(parse_duration(&text(bytes))) {
        assert_drawable(brief(duration));
        // Every duration ends up as a deadline.
        assert!(std::time::Instant::now().checked_add(duration).is_some());
    }
}

fn filter(bytes: &[u8]) {
    let (typed, id) = (text(bytes), GuestId::with_vmid(&SourceId::new("lab"), 100));
    let Some(filter) = accepted(typed.parse::<Filter>()) else { return };
    for name in ["web-01", "İß語e\u{301}", &typed] {
        let guest = Guest::unknown(id.clone(), "pve1".into(), GuestKind::Vm);
        let guest = Guest { name: Some(name.into()), tags: vec![name.into()], ..guest };
        assert!(filter.matcher()(Subject::Guest(&guest)) || !filter.is_empty());
    }
}

fn name(bytes: &[u8]) {
    let typed = text(bytes);
    assert!(accepted(names::guest_name(&typed)).is_none_or(|name| name.is_ascii() && name == typed.trim()));
    assert!(accepted(names::vmid(&typed)).is_none_or(|vmid| vmid >= 100));
    accepted(typed.parse::<Addressing<Ipv4Addr>>());
    accepted(typed.parse::<Addressing<Ipv6Addr>>());
    accepted(typed.parse::<SshKey>());
}

fn address(bytes: &[u8]) {
    for root in accepted(api_roots(&text(bytes))).into_iter().flatten() {
        assert!(root.path().ends_with("/api2/json") && root.username().is_empty() && root.password().is_none());
        assert!(root.query().is_none() && root.fragment().is_none());
        assert!(api_roots(root.as_str()).unwrap().contains(&root));
    }
}

fn login(bytes: &[u8]) {
    assert!(accepted(text(bytes).parse::<Token>()).is_none_or(|token| token.id.contains('!')));
    assert!(accepted(user_with_realm(&text(bytes))).is_none_or(|user| user.contains('@')));
}

fn sum(bytes: &[u8]) {
    let typed = text(bytes);
    let sums = [accepted(typed.parse::<Checksum>()), listed_checksum(&typed, "a.img")];
    assert!(sums.iter().flatten().all(|sum| hex::decode(&sum.digits).is_ok()));
    assert!(accepted(typed.parse::<Fingerprint>()).is_none_or(|pin| pin.to_string().parse() == Ok(pin)));
}

fn shell_word(bytes: &[u8]) {
    let command = ShellCommand::new("qm set").arg(text(bytes));
    assert_drawable(&command);
    assert_eq!(shlex::split(&command.to_string()).as_deref(), Some(command.words()));
}
