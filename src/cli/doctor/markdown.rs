//! A report to paste in a forum. It holds no address, login or secret.

use std::net::Ipv6Addr;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::text::{skipped, tally};
use super::{Examined, findings};
use crate::model::{Finding, counted, listed};

pub fn report(examined: &[Examined<'_>]) -> String {
    let cluster = |each: &Examined<'_>| {
        let (inventory, date) = (each.inventory, each.report.taken.strftime("%Y-%m-%d %H:%M UTC"));
        let (nodes, guests) = (counted(inventory.nodes.len(), "node"), counted(inventory.guests.len(), "guest"));
        let (product, version) = (inventory.login.product, prose(&inventory.login.version.to_string()));
        format!("{product} {version}, {nodes}, {guests}. Examined on {date}.")
    };
    let mut blocks = vec![format!("# Report of pvedeck {}", env!("CARGO_PKG_VERSION"))];
    blocks.extend(examined.iter().map(cluster).chain([format!("**{}**", tally(examined))]));
    blocks.extend(findings(examined).flat_map(finding));
    let skipped: Vec<String> =
        skipped(examined).iter().map(|(reason, rules)| format!("- {}: {}", prose(reason), listed(rules))).collect();
    if !skipped.is_empty() {
        blocks.extend(["## Not checked".into(), skipped.join("\n")]);
    }
    let sources = examined.iter().map(|each| each.source.id().to_string()).filter(|name| name.contains(['.', ':']));
    sources.fold(blocks.join("\n\n"), |text, host| text.replace(&host, "HOST"))
}

fn finding(finding: &Finding) -> Vec<String> {
    let heading = format!(
        "## {}: {}: {} (`{}`)",
        finding.severity.word(),
        prose(&finding.subject()),
        prose(&finding.summary),
        finding.rule
    );
    let evidence =
        finding.evidence.iter().map(|evidence| format!("- {}", prose(evidence))).collect::<Vec<_>>().join("\n");
    let commands = finding
        .by_hand
        .iter()
        .map(|command| format!("    {}", anonymous(&command.to_string())))
        .collect::<Vec<_>>()
        .join("\n");
    let advice = finding.advice.iter().map(|advice| prose(advice));
    [heading, evidence, prose(&finding.cause)]
        .into_iter()
        .chain(advice)
        .chain([commands])
        .filter(|block| !block.is_empty())
        .collect()
}

/// Names from the cluster must not become links, images or HTML. A span of code is already inert.
fn prose(text: &str) -> String {
    let text = anonymous(text);
    let has_spans = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let escape = |part: &str| {
        part.chars().flat_map(|c| "\\`*_[]<>|".contains(c).then_some('\\').into_iter().chain([c])).collect::<String>()
    };
    if !has_spans {
        return escape(&text);
    }
    text.split('`')
        .enumerate()
        .map(|(index, part)| if index % 2 == 0 { escape(part) } else { part.into() })
        .collect::<Vec<_>>()
        .join("`")
}

/// Logs that findings quote can hold logins, addresses and passwords.
fn anonymous(text: &str) -> String {
    static PRIVATE: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let patterns = [
            (r"(?i)(pass(?:word|wd)?|secret|token|ticket|key)=[^\s,;&]+", "$1=HIDDEN"),
            (r"://[^/\s]+", "://HOST"),
            (r"[\w.+-]+@[A-Za-z][\w.@-]*(?:![\w.-]+)?", "USER"),
            (r"\b\d{1,3}(?:\.\d{1,3}){3}\b", "ADDRESS"),
        ];
        patterns.into_iter().filter_map(|(pattern, stand_in)| Some((Regex::new(pattern).ok()?, stand_in))).collect()
    });
    let hide = |text: String, (pattern, stand_in): &(Regex, &str)| pattern.replace_all(&text, *stand_in).into_owned();
    without_ipv6(&PRIVATE.iter().fold(text.into(), hide))
}

/// Times, MACs and Perl's module names have colons too, so each candidate is parsed.
fn without_ipv6(text: &str) -> String {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w:]*\w").expect("it is a constant"));
    let hide = |found: &Captures| if found[0].parse::<Ipv6Addr>().is_ok() { "ADDRESS" } else { &found[0] }.to_owned();
    WORDS.replace_all(text, hide).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_addresses_and_passwords_are_left_out() {
        let line = "mount -o user=bob,password=hunter2 //127.0.2.9/share failed for ops@pve!deck at https://a:b@nas.example.org/x";
        assert_eq!(
            anonymous(line),
            "mount -o user=bob,password=HIDDEN //ADDRESS/share failed for USER at https://HOST/x"
        );
    }

    #[test]
    fn an_ipv6_address_is_left_out_and_its_look_alikes_are_not() {
        assert_eq!(anonymous("to fd00::a:1: no route to [2001:db8::7]:22"), "to ADDRESS: no route to [ADDRESS]:22");
        let others = "PVE::Storage at 10:41:07 on BC:24:11:0A:5F:E2";
        assert_eq!(anonymous(others), others);
    }

    #[test]
    fn a_name_cannot_become_markup() {
        assert_eq!(prose("![x](y) <b> has `lock: a_b`"), r"!\[x\](y) \<b\> has `lock: a_b`");
        assert_eq!(prose("odd ` tick"), r"odd \` tick");
    }
}
