use std::time::Duration;

use super::Rule;
use crate::doctor::{Check, Draft, Sheet};
use crate::model::{Known, RuleInfo, Severity, ShellCommand, between, brief, counted};
use crate::proxmox::doctor::facts::{Facts, Need};

pub const RULE: Rule = Rule::new(
    RuleInfo {
        id: "token-expiry",
        title: "An API token that is about to expire",
        finds: "A token, or its user, expires within 14 days. One that has expired within the last 14 days is a note.",
        spares: "Tokens without an expiry date, those of disabled users, and those that expired long ago.",
        remedy: "Extend its expiry date, or give a new token to whatever uses it.",
    },
    Check::Cluster(check),
    &[Need::Tokens],
);

const NEAR: Duration = Duration::from_secs(14 * 86_400);

fn check(facts: &Facts, sheet: &mut Sheet) -> Known<()> {
    sheet.seen(facts.access.sees("/access/groups", "Sys.Audit").or(facts.access.sees("/access/groups", "User.Modify")));
    let mut near: Vec<_> = facts
        .cluster
        .expiring_tokens
        .get()?
        .iter()
        .filter(|(_, expiry)| between(facts.now, *expiry).max(facts.age(*expiry)) < NEAR)
        .collect();
    near.sort_by_key(|(_, expiry)| (*expiry <= facts.now, *expiry));
    let tell = |(token, expiry): &(crate::model::Text, jiff::Timestamp)| match *expiry > facts.now {
        true => format!("the token {token} expires in {}", brief(between(facts.now, *expiry))),
        false => format!("the token {token} expired {} ago", brief(facts.age(*expiry))),
    };
    let Some(first) = near.first() else { return Ok(()) };
    let others = if near.len() > 1 { format!(", and {} too", counted(near.len() - 1, "other")) } else { String::new() };
    let lift = near.iter().filter_map(|(token, _)| token.raw().split_once('!'));
    sheet.found(
        Draft::new(
            if first.1 > facts.now { Severity::Warning } else { Severity::Note },
            tell(first) + &others,
            "Whatever uses an expired token gets only `401 Authentication failed`.",
        )
        .seen_all(near.iter().map(|token| tell(token)))
        .advise(
            "Extend the expiry date of the token or its user (0 means never), or give a new token to whatever uses it.",
        )
        .by_hand(
            lift.map(|(user, name)| {
                ShellCommand::new("pveum user token modify").arg(user).arg(name).option("expire", 0)
            }),
        ),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::proxmox::doctor::facts::fixture::{DAY, Lab, NOW};
    use crate::proxmox::wire::health::User;

    fn token(own: i64, users: i64, enabled: u8) -> Lab {
        let at = |days| if days == 0 { 0 } else { NOW + days * DAY };
        let user = json!({"userid": "ci@pve", "enable": enabled, "expire": at(users), "tokens": [{"tokenid": "deploy", "expire": at(own)}]});
        let user: User = serde_json::from_str(&user.to_string()).unwrap();
        Lab::new().with(|facts| facts.cluster.expiring_tokens = Ok(user.expiring_tokens().collect()).into())
    }

    #[test]
    fn a_token_expires_by_its_own_date_or_its_users() {
        assert_eq!(token(3, 0, 1).finds(&RULE, Severity::Warning).summary, "the token ci@pve!deploy expires in 3d");
        token(0, 3, 1).finds(&RULE, Severity::Warning);
        token(-3, 0, 1).finds(&RULE, Severity::Note);
        [token(0, 0, 1), token(60, 0, 1), token(-60, 0, 1), token(3, 0, 0)].iter().for_each(|lab| lab.spares(&RULE));
    }
}
