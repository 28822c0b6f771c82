use super::{Rule, at_next_start};
use crate::doctor::{Check, Draft, Sheet};
use crate::libvirt::facts::Facts;
use crate::libvirt::survey::End;
use crate::model::operations::cdrom::{DRIVES, EJECT};
use crate::model::{Guest, Known, Reach, RuleInfo};

pub const RULE: Rule = Rule::new(
    RuleInfo {
        id: "missing-iso",
        title: "The ISO in a CD drive is missing",
        finds: "A CD drive names a file that the daemon does not find.",
        spares: "Drives that are marked optional.",
        remedy: "`eject` empties the drive.",
    },
    Check::Guest(check),
    &[],
);

fn check(facts: &Facts, guest: &Guest, sheet: &mut Sheet) -> Known<()> {
    let (seen, (severity, outcome)) = (facts.seen(guest)?, at_next_start(guest));
    for drive in seen.next.drives.iter().filter(|drive| !drive.is_disk && !drive.is_optional) {
        if let End::Missing(file) = facts.survey.chain(seen, drive).end {
            let summary = format!("the ISO in {} is missing, so {outcome}", drive.target);
            sheet.found(
                Draft::new(severity, summary, "The file was deleted or moved while it was still in the drive.")
                    .part(drive.target.clone())
                    .seen(format!("its definition names {file}, which the daemon does not find"))
                    .fix(Reach::NamedGuest, "Eject it", seen.request(&EJECT).with(&DRIVES, drive.target.raw())),
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Severity;

    #[test]
    fn an_optional_disc_may_be_missing() {
        let host = |more| Facts::with_devices(&format!("<disk device='cdrom'><source file='/p/a.iso' {more}/></disk>"));
        assert_eq!(host("").without("/p/a.iso").found_by(&RULE), [(Severity::Error, Some(Reach::NamedGuest))]);
        assert_eq!(host("startupPolicy='optional'").without("/p/a.iso").found_by(&RULE), []);
    }
}
