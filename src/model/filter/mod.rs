//! The one filter language of the console and of `list`. A filter often chooses the guests of an action, so whatever
//! could be a slip is an error, and never a term that every row meets.

mod keys;
mod search_term;

pub use self::keys::RowKind;
use self::keys::{CONTAINER_WORDS, Key, VM_WORDS};
use self::search_term::SearchTerm;
use super::{AddressQuery, GuestKind, Inventory, Subject, Text, escaped, listed};

/// Every term must hold.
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
    Text(SearchTerm),
    /// Any of the values.
    Key(Key, Vec<String>),
    AnyLock,
    Address(AddressQuery),
}

impl Term {
    fn parse(typed: &str, rows: RowKind) -> Result<Self, String> {
        let (negated, word) = typed.strip_prefix('!').map_or((false, typed), |rest| (true, rest));
        if word.is_empty() || word.starts_with('!') {
            return Err("one '!' goes right before the term that it negates, as in !tag:prod".into());
        }
        let test = match (word.split_once(':'), word.split_once('=')) {
            (Some((name, values)), _) => Test::of_key(Key::parse(name, rows)?, values, rows)?,
            (None, Some((name, value))) if Key::parse(name, rows).is_ok() => {
                return Err(format!("a key takes a colon, as in {name}:{}", escaped(value)));
            }
            (None, _) => {
                // Scattered digits would match half the ids, and a scattered negation would hide half the rows.
                let exact = negated || word.bytes().all(|byte| byte.is_ascii_digit());
                Test::Text(SearchTerm::new(word, !exact))
            }
        };
        Ok(Self { negated, test })
    }
}

impl Test {
    fn of_key(key: Key, typed: &str, rows: RowKind) -> Result<Self, String> {
        let values: Vec<_> = typed.split(',').collect();
        match key {
            Key::Lock if typed.is_empty() => Ok(Self::AnyLock),
            _ if typed.is_empty() => Err(format!("'{key}' needs a value, right after the colon")),
            _ if values.contains(&"") => Err(format!("'{key}{}' has an empty value", escaped(typed))),
            Key::Ip => AddressQuery::ips(&values).map(Self::Address),
            Key::Mac => AddressQuery::macs(&values).map(Self::Address),
            _ => {
                values.iter().try_for_each(|value| key.check(value, rows))?;
                Ok(Self::Key(key, values.into_iter().map(String::from).collect()))
            }
        }
    }
}

impl Filter {
    /// A blank text matches every row.
    pub fn parse(text: &str, rows: RowKind) -> Result<Self, String> {
        Ok(Self { terms: text.split_whitespace().map(|word| Term::parse(word, rows)).collect::<Result<_, _>>()? })
    }

    /// Leaving out a node that does not exist would leave out nothing.
    pub fn check_nodes<'a>(&self, inventories: impl Iterator<Item = &'a Inventory>) -> Result<(), String> {
        let nodes: Vec<_> = inventories.flat_map(|inventory| &inventory.nodes).map(|node| &node.name).collect();
        let mut left_out = self.terms.iter().flat_map(|term| match &term.test {
            Test::Key(Key::Node, names) if term.negated => &names[..],
            _ => &[],
        });
        match left_out.find(|name| !nodes.iter().any(|node| node.raw().eq_ignore_ascii_case(name))) {
            Some(name) => {
                Err(format!("there is no node '{}' to leave out; the nodes are {}", escaped(name), listed(nodes)))
            }
            None => Ok(()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// Where it asks for addresses: its other terms, and whether the guests themselves must be asked.
    pub fn before_scan(&self) -> Option<(Self, bool)> {
        let (sought, terms): (Vec<_>, _) =
            self.terms.iter().cloned().partition(|it| matches!(it.test, Test::Address(_)));
        let asks_guests = sought.iter().any(|term: &Term| matches!(term.test, Test::Address(AddressQuery::Ip(_))));
        (!sought.is_empty()).then_some((Self { terms }, asks_guests))
    }

    /// A test to run over many rows.
    pub fn matcher(&self) -> impl FnMut(Subject<'_>) -> bool {
        move |subject| {
            self.terms.iter().all(|term| {
                let holds = match &term.test {
                    Test::Text(needle) => any_text(subject, needle),
                    Test::Address(sought) => {
                        let Subject::Guest(guest) = subject else { return false };
                        // Where the addresses are not known, neither the term nor its opposite holds.
                        let Some(holds) = guest.network.as_ref().and_then(|it| sought.is_in(it)) else { return false };
                        holds
                    }
                    Test::AnyLock => any_value(subject, Key::Lock, |_| true),
                    Test::Key(key, wanted) => {
                        any_value(subject, *key, |value| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(value)))
                    }
                };
                holds != term.negated
            })
        }
    }
}

fn any_text(subject: Subject<'_>, needle: &SearchTerm) -> bool {
    let test = |text: &str| needle.is_in(text);
    match subject {
        Subject::Guest(guest) => {
            let is_in_id = needle.may_be_in_an_id(guest.id.vmid().is_none()) && test(&guest.id.key.to_string());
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
        (Subject::Guest(guest), Key::Lock) => guest.lock.iter().any(|lock| text(&lock.to_text())),
        (Subject::Guest(guest), Key::Kind) => {
            let aliases = match guest.kind {
                GuestKind::Vm => VM_WORDS,
                GuestKind::Container => CONTAINER_WORDS,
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
    use super::super::{Guest, GuestId, GuestStatus, Network, SourceId};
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
            Guest {
                lock: Some("create".into()),
                network: Some(Network::default().into()),
                ..guest(131, "db-new", "pve10", GuestKind::Vm)
            },
            Guest { pool: Some("edge".into()), ..guest(200, "dns", "pve2", GuestKind::Container) },
            Guest { template: Some(true), ..guest(9010, "debian", "pve1", GuestKind::Vm) },
        ];
        let filter = Filter::parse(filter, RowKind::Guests).unwrap();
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
    fn lock_alone_asks_for_any_lock() {
        assert_eq!(matching("lock:"), [131]);
        assert_eq!(matching("!lock:"), [100, 200, 9010]);
    }

    #[test]
    fn a_guest_whose_addresses_are_unknown_is_not_said_to_lack_one() {
        assert_eq!(matching("!ip:127.0.0.9"), [131]);
    }

    #[test]
    fn a_slip_is_an_error_that_names_its_cause() {
        let slips = [
            ("tag:", "'tag:' needs a value"),
            ("!node:", "'node:' needs a value"),
            ("pool: edge", "'pool:' needs a value"),
            ("ip:", "'ip:' needs a value"),
            ("mac::", "not a MAC address"),
            ("!ip:prod", "not an IP address"),
            ("lock:,", "has an empty value"),
            ("tag:web,", "has an empty value"),
            ("!status:runing", "did you mean running?"),
            ("!status:online", "is not a status of guests"),
            ("!kind:contianer", "did you mean container?"),
            ("!lock:bakup", "did you mean backup?"),
            ("!tag:$UNSET", "holds '$'"),
            ("!tag:a;b", "holds ';'"),
            ("!tag=prod", "as in tag:prod"),
            ("web !", "right before the term"),
            ("!!web", "right before the term"),
            ("tags:prod", "the keys are tag:, node:"),
        ];
        for (slip, cause) in slips {
            let fault = Filter::parse(slip, RowKind::Guests).unwrap_err();
            assert!(fault.contains(cause), "{slip}: {fault}");
        }
    }

    #[test]
    fn each_kind_of_row_has_its_own_keys_and_words() {
        assert!(Filter::parse("status:online", RowKind::Nodes).is_ok());
        assert!(Filter::parse("kind:lvmthin status:available", RowKind::Storage).is_ok());
        assert!(Filter::parse("kind:qmstart status:failed", RowKind::Tasks).is_ok());
        let fault = Filter::parse("!tag:prod", RowKind::Nodes).unwrap_err();
        assert_eq!(fault, "'tag:' is not a filter key for nodes; the keys are node:, status:");
    }
}
