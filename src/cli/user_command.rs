//! `run`: one of the user's own commands.

use clap::Args;

use super::prelude::*;
use super::remote;
use crate::model::user_command::UserCommand;
use crate::model::{Subject, TargetKind};

#[derive(Args)]
pub struct RunArguments {
    /// The name of a [[command]] in the config
    name: String,
    /// The guests, node or storage to give it
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,
}

pub async fn run(
    arguments: &RunArguments,
    commands: &[UserCommand],
    global: &Global,
    sources: &[Source],
) -> Result<Exit> {
    let command = commands.iter().find(|it| it.name.eq_ignore_ascii_case(arguments.name.trim())).ok_or_else(|| {
        let known =
            (!commands.is_empty()).then(|| format!("It has {}.", listed(commands.iter().map(|it| escaped(&it.name)))));
        Error { hint: known, ..Error::usage(format!("the config has no command '{}'", escaped(&arguments.name))) }
    })?;
    let (inventories, mut rows) = (resolve::all_inventories(sources).await?, Vec::new());
    for typed in &arguments.targets {
        let (index, subject) = find(&command.on, typed, sources, &inventories).await?;
        rows.push(waiting("Finding its address", sources[index].facts_for(command, subject)).await?);
    }
    remote::hand_over(&command.program_for(&rows)?, global)
}

/// The first of these kinds that has such a row.
async fn find<'a>(
    kinds: &[TargetKind],
    typed: &str,
    sources: &[Source],
    all: &'a [Inventory],
) -> Result<(usize, Subject<'a>)> {
    let mut fault = None;
    for kind in kinds {
        match resolve::subject(sources, all, *kind, typed).await {
            Ok(found) => return Ok(found),
            Err(why) => fault = fault.or(Some(why)),
        }
    }
    Err(fault.unwrap_or_else(|| Error::usage("the command's `on` is empty")))
}
