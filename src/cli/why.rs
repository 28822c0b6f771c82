use super::prelude::*;
use crate::model::Diagnosis;

pub async fn run(typed: &str, global: &Global, sources: &[Source]) -> Result<Exit> {
    let inventories = resolve::all_inventories(sources).await?;
    let (index, guest) = resolve::guest(sources, &inventories, typed).await?;
    let diagnosis = waiting("Watching it", sources[index].why(guest)).await?;
    match global.output {
        Format::Json => output::json(&json!({
            "id": diagnosis.guest.to_string(),
            "source": diagnosis.guest.source,
            "vmid": diagnosis.guest.vmid(),
            "causes": diagnosis.causes,
            "ruled_out": diagnosis.ruled_out,
            "not_checked": diagnosis.not_checked,
        })),
        _ => drop(say(as_text(guest, &diagnosis).join("\n"))),
    }
    Ok(Exit::Done)
}

fn as_text(guest: &Guest, diagnosis: &Diagnosis) -> Vec<String> {
    let mut lines = vec![format!("{} on {}", guest.label(), guest.node)];
    if diagnosis.causes.is_empty() {
        let among = if diagnosis.not_checked.is_empty() { "" } else { ", among what could be checked" };
        lines.extend([String::new(), format!("Found nothing that slows it or cuts it off{among}.")]);
    }
    for (rank, cause) in (1..).zip(&diagnosis.causes) {
        lines.extend([String::new(), format!("{rank}. {} [{}, {}]", cause.summary, cause.id, cause.impact.word())]);
        lines.extend(cause.figures.iter().map(|figure| format!("     {figure}")));
        lines.push(format!("   Next: {}", cause.remedy));
    }
    if !diagnosis.ruled_out.is_empty() {
        lines.extend([String::new(), "Ruled out".into()]);
        lines.extend(diagnosis.ruled_out.iter().map(|check| row(check.id, &check.figure)));
    }
    if !diagnosis.not_checked.is_empty() {
        lines.extend([String::new(), "Not checked".into()]);
    }
    // One reason, such as a dead node, often stands in the way of many checks.
    for group in diagnosis.not_checked.chunk_by(|a, b| a.reason == b.reason) {
        match group {
            [only] => lines.push(row(only.id, &only.reason)),
            _ => {
                lines.extend(group.chunks(4).map(|ids| format!("  {}", listed(ids.iter().map(|check| check.id)))));
                lines.push(row("", &group[0].reason));
            }
        }
    }
    lines
}

fn row(id: &str, text: &str) -> String {
    format!("  {id:<17} {text}")
}
