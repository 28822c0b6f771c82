//! An operation whose value is written in the user's editor.

use super::act;
use super::prelude::*;
use crate::config::{Scratch, chosen_editor};
use crate::model::{Field, Subject};

pub async fn run(
    field: &Field,
    request: Request,
    source: &Source,
    guest: Option<&Guest>,
    global: &Global,
) -> Result<Exit> {
    // Refuse now, before the user spends time editing.
    let actions = guest.iter().flat_map(|guest| source.actions(Subject::Guest(guest)));
    let obstacle =
        actions.filter(|action| action.operation.id == request.operation).find_map(|action| action.unavailable);
    if let Some(why) = obstacle.filter(|_| !global.dry_run) {
        return Err(Error::refused(format!("it cannot be edited now: {why}")));
    } else if !ask::can_ask() && chosen_editor().is_none() {
        return Err(Error::usage("there is no terminal for an editor, and neither VISUAL nor EDITOR names one"));
    }
    let prefill = source.prefill(&request).await?;
    let scratch = Scratch::holding(prefill.value(field))?;
    let editor = scratch.editor()?;
    let attempt = async || {
        editor
            .outcome(tokio::process::Command::from(editor.command()).status().await)
            .map_err(|why| Error::refused(why.message))?;
        let mut request = request.clone().with(field, scratch.read()?);
        request.baseline = prefill.baseline.clone();
        act::finish(Batch::single(request), std::slice::from_ref(source), &[], global).await
    };
    loop {
        let exit = attempt().await.inspect_err(complain).unwrap_or_else(|why| Exit::from(&why));
        if exit == Exit::Done || scratch.read().is_ok_and(|text| text == prefill.value(field)) {
            return Ok(exit);
        } else if global.yes || !ask::confirm("Edit it again?") {
            remark(scratch.keep());
            return Ok(exit);
        }
    }
}
