use std::str::FromStr;

use super::needle::{Needle, Scratch};
use super::{Sought, Subject, Text, escaped, listed};

/// The one filter language of the console and of `list`. Every term must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    terms: Vec<Term>,
}

#[derive(Clone, Debug)]
struct Term {
    negated: bool,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    Text(Needle),
    /// Any of the values; with none, any value at all.
    Key(Key, Vec<String>),
    Address(Sought),
}

#[derive(Clone, Copy, Debug)]
enum Key {
    Tag,
    Node,
    Status,
    Pool,
    Kind,
    Lock,
}

const KEYS: [(&str, Key); 6] = [
    ("tag", Key::Tag),
    ("node", Key::Node),
    ("status", Key::Status),
    ("pool", Key::Pool),
    ("kind", Key::Kind),
    ("lock", Key::Lock),
];

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = text.split_whitespace().filter(|word| *word != "!");
        Ok(Self { terms: words.map(Term::parse).collect::<Result<_, _>>()? })
    }
}

impl Term {
    fn parse(word: &str) -> Result<Self, String> {
        let (negated, word) = word.strip_prefix('!').map_or((false, word), |rest| (true, rest));
        let Some((name, values)) = word.split_once(':') else {
            // Scattered digits would match half the ids, and a scattered negation would hide half the rows.
            let exact = negated || word.bytes().all(|byte| byte.is_ascii_digit());
            return Ok(Self { negated, test: Test::Text(Needle::new(word, !exact)) });
        };
        if let Some(sought) = Sought::parse(name, values) {
            return Ok(Self { negated, test: Test::Address(sought?) });
        }
        let Some((_, key)) = KEYS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
            let known = listed(KEYS.iter().map(|(known, _)| format!("{known}:")));
            return Err(format!("'{}:' is not a filter key; the keys are {known}, ip:, mac:", escaped(name)));
        };
        let values = values.split(',').filter(|value| !value.is_empty()).map(String::from).collect();
        Ok(Self { negated, test: Test::Key(*key, values) })
    }
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// Where it asks for addresses: its other terms, and whether the guests themselves must be asked.
    pub fn before_scan(&self) -> Option<(Self, bool)> {
        let (sought, terms): (Vec<_>, _) =
            self.terms.iter().cloned().partition(|it| matches!(it.test, Test::Address(_)));
        let asks_guests = sought.iter().any(|term: &Term| matches!(term.test, Test::Address(Sought::Ip(_))));
        (!sought.is_empty()).then_some((Self { terms }, asks_guests))
    }

    /// A test to run over many rows. It holds the matcher's scratch space, so make one for each pass.
    pub fn matcher(&self) -> impl FnMut(Subject<'_>) -> bool {
        let mut scratch = Scratch::default();
        move |subject| {
            self.terms.iter().all(|term| {
                let holds = match &term.test {
                    Test::Text(needle) => any_text(subject, needle, &mut scratch),
                    Test::Address(sought) => {
                        matches!(subject, Subject::Guest(guest) if guest.network.as_ref().is_some_and(|it| sought.is_in(it)))
                    }
                    Test::Key(key, wanted) => any_value(subject, *key, |value| {
                        wanted.is_empty() || wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(value))
                    }),
                };
                holds != term.negated
            })
        }
    }
}

fn any_text(subject: Subject<'_>, needle: &Needle, scratch: &mut Scratch) -> bool {
    let mut test = |text: &str| needle.is_in(text, scratch);
    match subject {
        Subject::Guest(guest) => {
            let is_in_id = needle.may_be_in_an_id(guest.id.vmid().is_none())
                && match guest.id.vmid() {
                    Some(vmid) => test(itoa::Buffer::new().format(vmid)),
                    None => test(&guest.id.key.to_string()),
                };
            is_in_id || guest.name.iter().chain(&*guest.tags).any(|text| test(text.raw()))
        }
        Subject::Node(node) => test(node.name.raw()),
        Subject::Storage(storage) => test(storage.name.raw()),
        Subject::Task(task) => test(&task.title) || test(task.kind.raw()) || test(task.user.raw()),
    }
}

fn any_value(subject: Subject<'_>, key: Key, test: impl Fn(&str) -> bool) -> bool {
    let text = |text: &Text| test(text.raw());
    match (subject, key) {
        (Subject::Guest(guest), Key::Tag) => guest.tags.iter().any(text),
        (Subject::Guest(guest), Key::Node) => text(&guest.node),
        (Subject::Guest(guest), Key::Status) => {
            test(guest.status.word()) || guest.is_hibernated() && test("hibernated")
        }
        (Subject::Guest(guest), Key::Pool) => guest.pool.iter().any(text),
        (Subject::Guest(guest), Key::Lock) => guest.lock.iter().any(text),
        (Subject::Guest(guest), Key::Kind) => {
            let aliases: &[&str] = match guest.kind {
                super::GuestKind::Vm => &["vm", "qemu"],
                super::GuestKind::Container => &["container", "ct", "lxc"],
            };
            aliases.iter().any(|alias| test(alias)) || guest.is_template() && test("template")
        }
        (Subject::Node(node), Key::Node) => text(&node.name),
        (Subject::Node(node), Key::Status) => test(node.status.word()),
        (Subject::Storage(storage), Key::Node) => text(&storage.node),
        (Subject::Storage(storage), Key::Status) => test(storage.status()),
        (Subject::Storage(storage), Key::Kind) => storage.kind.iter().any(text),
        (Subject::Task(task), Key::Node) => text(&task.node),
        (Subject::Task(task), Key::Status) => test(task.state.word()),
        (Subject::Task(task), Key::Kind) => text(&task.kind),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Guest, GuestId, GuestKind, GuestStatus, SourceId};
    use super::*;

    fn matching(filter: &str) -> Vec<u32> {
        let guest = |vmid, name: &str, node: &str, kind| Guest {
            name: Some(name.into()),
            ..Guest::unknown(GuestId::with_vmid(&SourceId::new("lab"), vmid), node.into(), kind)
        };
        let guests = [
            Guest {
                tags: ["prod".into()].into(),
                status: GuestStatus::Running,
                ..guest(100, "web-01", "pve1", GuestKind::Vm)
            },
            Guest { lock: Some("create".into()), ..guest(131, "db-new", "pve10", GuestKind::Vm) },
            Guest { pool: Some("edge".into()), ..guest(200, "dns", "pve2", GuestKind::Container) },
            Guest { template: Some(true), ..guest(9010, "debian", "pve1", GuestKind::Vm) },
        ];
        let filter: Filter = filter.parse().unwrap();
        let mut matches = filter.matcher();
        guests.iter().filter(|guest| matches(Subject::Guest(guest))).filter_map(|guest| guest.id.vmid()).collect()
    }

    #[test]
    fn text_is_fuzzy_but_numbers_and_negations_are_not() {
        assert_eq!(matching("WB1"), [100]);
        assert_eq!(matching("00"), [100, 200]);
        assert_eq!(matching("!db"), [100, 200, 9010]);
    }

    #[test]
    fn keys_match_whole_values_in_any_case() {
        assert_eq!(matching("node:pve1"), [100, 9010]);
        assert_eq!(matching("Tag:PROD status:running"), [100]);
        assert_eq!(matching("node:pve2,pve10"), [131, 200]);
        assert_eq!(matching("pool:edge kind:ct"), [200]);
        assert_eq!(matching("kind:vm !kind:template"), [100, 131]);
    }

    #[test]
    fn a_key_alone_asks_for_any_value() {
        assert_eq!(matching("lock:"), [131]);
        assert_eq!(matching("!lock: !"), [100, 200, 9010]);
    }

    #[test]
    fn an_unknown_key_lists_the_keys() {
        assert!("tags:prod".parse::<Filter>().unwrap_err().contains("the keys are tag:, node:"));
    }
}
