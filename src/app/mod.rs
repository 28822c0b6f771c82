//! The program: it wires the arguments and the config to a front end.

mod logging;
mod simulation;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use self::simulation::Demo;
use crate::cli::{self, Arguments, Command, Exit, Global, TerminalPrompter};
use crate::config::{Environment, Profile, Settings, select_profiles};
use crate::model::{Error, Result};
use crate::service::{self, Nobody, Prompter, Source};
use crate::tui::{Console, Welcome};

/// Runs the `pvedeck` command with this process's arguments.
pub fn main() -> color_eyre::Result<ExitCode> {
    color_eyre::install()?;
    let (arguments, environment) = (Arguments::of_process(), Environment::of_process());
    let _log = logging::start(&environment);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exit = runtime.block_on(run(&arguments, &environment)).unwrap_or_else(|why| {
        tracing::error!("{why}");
        cli::complain(&why);
        Exit::from(&why)
    });
    // A name look-up that hangs must not keep the process alive.
    runtime.shutdown_background();
    Ok(exit.into())
}

async fn run(Arguments { global, command }: &Arguments, environment: &Environment) -> Result<Exit> {
    let settings = |required| Settings::load(global.config.as_deref(), required, environment);
    match command {
        Command::Simulate(arguments) => simulation::serve(arguments, global, environment).await?,
        Command::Login(_) if global.demo => {
            drop(cli::test_login(Demo::start(&global.flags()?)?.profile.clone()).await?)
        }
        Command::Login(arguments) => drop(cli::login(arguments, global, environment, &settings(false)?).await?),
        Command::Console => console(global, environment, &settings(true)?).await?,
        Command::OnCluster(verb) if !verb.needs_cluster() => {
            let (profiles, _demo) =
                settings(true).and_then(|settings| profiles(global, environment, &settings)).unwrap_or_default();
            return cli::run(verb, global, &open(profiles, Arc::new(Nobody)).unwrap_or_default()).await;
        }
        Command::OnCluster(verb) => {
            let (profiles, _demo) = profiles(global, environment, &settings(true)?)?;
            if profiles.is_empty() {
                return Err(not_configured());
            }
            return cli::run(verb, global, &open(profiles, Arc::new(TerminalPrompter))?).await;
        }
    }
    Ok(Exit::Done)
}

async fn console(global: &Global, environment: &Environment, settings: &Settings) -> Result<()> {
    let mut console = Console::new(&settings.appearance)?;
    let (mut profiles, mut demo) = profiles(global, environment, settings)?;
    if !std::io::stdout().is_terminal() || !std::io::stdin().is_terminal() {
        let no_terminal = Error::usage("the console needs a terminal").hint("In a script, use `pvedeck list guests`.");
        return Err(if profiles.is_empty() { not_configured() } else { no_terminal });
    }
    let terminal_fault = |why| Error::failed(format!("cannot use the terminal: {why}"));
    if profiles.is_empty() {
        match console.welcome().await.map_err(terminal_fault)? {
            Welcome::Connect => profiles.push(cli::login(&Default::default(), global, environment, settings).await?),
            Welcome::Demo => (profiles, demo) = demo_profiles(global, settings)?,
            Welcome::Quit => return Ok(()),
        }
    }
    let sources = open(profiles, console.prompter())?;
    console.run(sources, demo.as_ref().map(|_| "SIMULATED".into())).await.map_err(terminal_fault)
}

/// The demo's cluster runs for as long as the second value is kept.
fn profiles(global: &Global, environment: &Environment, settings: &Settings) -> Result<(Vec<Profile>, Option<Demo>)> {
    if !global.demo {
        return Ok((select_profiles(&global.flags()?, environment, settings)?, None));
    }
    demo_profiles(global, settings)
}

fn demo_profiles(global: &Global, settings: &Settings) -> Result<(Vec<Profile>, Option<Demo>)> {
    let demo = Demo::start(&global.flags()?)?;
    Ok((vec![settings.applied_to(demo.profile.clone())], Some(demo)))
}

fn open(profiles: Vec<Profile>, prompter: Arc<dyn Prompter>) -> Result<Vec<Source>> {
    profiles.into_iter().map(|profile| service::open(profile, prompter.clone())).collect()
}

fn not_configured() -> Error {
    Error::usage("no cluster is configured")
        .hint("Run `pvedeck login`, or set PVEDECK_URL and PVEDECK_TOKEN. To look around first, add --demo.")
}
