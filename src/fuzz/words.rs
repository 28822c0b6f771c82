//! What users type into an argument, a variable or a field.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::{Parser, accepted, assert_drawable, text};
use crate::config::{Token, user_with_realm};
use crate::model::user_command::{UserCommand, check_placeholders};
use crate::model::*;
use crate::net::{DaemonAddress, Fingerprint, api_roots};

pub const PARSERS: &[Parser] = &[
    Parser { name: "size", samples: &[b"8G", b"1.5 GiB", b"2048mb", b"32"], check: size },
    Parser { name: "duration", samples: &[b"90", b"1h 30m", b"2 days"], check: duration },
    Parser {
        name: "filter",
        samples: &[
            b"wb1 !tag:prod node:pve1,pve2 lock:",
            b"kind:vm !\xc3\xa9 10",
            b"ip:127.0.0.0/8,::1,127.0. !mac:BC-24.11:0a",
        ],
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
    Parser { name: "colour", samples: &[b"Light Red", b"208", b"#ff8700"], check: colour },
    Parser {
        name: "field",
        samples: &[
            b"on",
            b"4094",
            b"16M",
            b"qcow2",
            b"127.0.9.5/24",
            b"a,b c",
            b"local:iso/a.iso",
            b"web09.example.org",
        ],
        check: field,
    },
    Parser {
        name: "own-command",
        samples: &[b"ping -c 3 {Name}", b"sh -c 'echo ${id} {{name}}' \"--at={name}/{id}\" a\\ b#c"],
        check: own_command,
    },
    Parser {
        name: "daemon",
        samples: &[
            b"qemu+unix:///session?socket=/tmp/a%20b&mode=direct",
            b"qemu+ssh://ops@[::1]:2222/system?keyfile=/k&no_tty=1&no_verify=1",
            b"qemu+ssh://kvm1/system?no_verify=false",
        ],
        check: daemon,
    },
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
    let Some(filter) = accepted(Filter::parse(&typed, RowKind::Guests)) else { return };
    for name in ["web-01", "İß語e\u{301}", &typed] {
        let guest = Guest::unknown(id.clone(), "pve1".into(), GuestKind::Vm);
        let guest = Guest { name: Some(name.into()), tags: [name.into()].into(), ..guest };
        let ips = vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        let network = Network { macs: vec![name.into()], ips, ..Network::default() };
        let guest = Guest { network: Some(network.into()), ..guest };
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

fn colour(bytes: &[u8]) {
    let Some(colour) = accepted(text(bytes).parse::<Colour>()) else { return };
    let written = match colour {
        Colour::Numbered(number) => number.to_string(),
        Colour::Rgb(red, green, blue) => format!("#{}", hex::encode([red, green, blue])),
    };
    assert_eq!(written.parse::<Colour>(), Ok(colour));
    colour.is_light();
}

/// The wizard and the forms that edit a guest check their fields as a spec's keys, and show what was kept.
fn field(bytes: &[u8]) {
    let typed = text(bytes);
    assert!(accepted(typed.parse::<Switch>()).is_none_or(|switch| switch.to_string().parse() == Ok(switch)));
    for key in SpecKey::ALL {
        let (mut spec, mut again) = (Spec::default(), Spec::default());
        if let Some(shown) = accepted(spec.set(*key, &typed)).and_then(|()| spec.get(*key)) {
            assert_eq!(again.set(*key, &shown).map(|()| again.get(*key)), Ok(Some(shown)), "{}", key.name());
        }
    }
    if let Ok(name) = names::guest_name(&typed) {
        let series: Vec<_> = names::numbered(&name).take(2).collect();
        assert_ne!(series[0], series[1]);
    }
}

/// Whatever a guest is called, each word stays one argument, and none becomes an option.
fn own_command(bytes: &[u8]) {
    let typed = text(bytes);
    let Some(words) = accepted(words_without_shell(&typed)) else { return };
    words.iter().for_each(|word| _ = accepted(check_placeholders(word)));
    let command = UserCommand {
        name: "mine".into(),
        keys: Vec::new(),
        program: "true".into(),
        arguments: words.clone(),
        on: Vec::new(),
        many: false,
        pause: false,
        origin: String::new(),
    };
    for name in ["web 01", "-rf", "", &typed] {
        let row = user_command::RowFacts::from([("name", name.to_owned()), ("id", "100".to_owned())]);
        if let Some(Program { arguments, .. }) = accepted(command.program_for(&[row])) {
            assert_eq!(arguments.len(), words.len());
            assert!(
                arguments.iter().zip(&words).all(|(filled, word)| filled.starts_with('-') == word.starts_with('-'))
            );
        }
    }
}

fn daemon(bytes: &[u8]) {
    let Some(address) = accepted(text(bytes).parse::<DaemonAddress>()) else { return };
    assert_drawable(format!("{} {}", address.name(), address.url));
    assert!(DaemonAddress::is_meant(address.url.as_str()));
    assert_eq!(address.url.as_str().parse::<DaemonAddress>().as_ref(), Ok(&address));
    if let Some(ssh) = &address.ssh {
        assert!(ssh.user.iter().chain([&ssh.host]).all(|word| !word.is_empty() && !word.starts_with('-')));
        let is_asked = address.url.query_pairs().any(|(name, value)| name == "no_verify" && value == "1");
        assert!(is_asked || !ssh.trusts_any_key);
    }
}
