use std::io;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{Sender, terminal};
use crate::tui::event::Event;

/// For the main thread to end in good order once the terminal is gone.
const GRACE: Duration = Duration::from_secs(2);

/// Turns the signals that end a program into an event, so that the terminal is restored first.
///
/// A handler cannot be removed again, and a dialogue in the plain terminal may block the main thread.
/// So this has a thread of its own, and ends the process itself while the terminal is not ours.
pub fn watch(events: Sender) -> io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT])?;
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        for signal in &mut signals {
            // These two come from keys, which are meant for the program that has the terminal.
            if terminal::is_lent() && [SIGINT, SIGQUIT].contains(&signal) {
                continue;
            }
            if !terminal::is_taken() || events.send(Event::Terminate).is_err() {
                std::process::exit(128 + signal);
            }
        }
    })?;
    Ok(())
}

/// Ends the process when its terminal is closed.
///
/// SIGHUP is not enough: it may never come, and crossterm reads a closed terminal without end, also on the main thread.
pub fn watch_for_closing(events: Sender) -> io::Result<()> {
    std::thread::Builder::new().name("closing".into()).spawn(move || {
        let input = io::stdin();
        // A hang-up is reported unasked, and keys then do not wake this thread.
        let mut watched = [PollFd::new(&input, PollFlags::empty())];
        if rustix::io::retry_on_intr(|| poll(&mut watched, None)).is_ok()
            && watched[0].revents().contains(PollFlags::HUP)
        {
            let _ = events.send(Event::Terminate);
            std::thread::sleep(GRACE);
            std::process::exit(128 + SIGHUP);
        }
    })?;
    Ok(())
}
