use std::io;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use tokio::signal::unix::{SignalKind, signal};

use super::{Sender, terminal};
use crate::tui::event::Event;

/// For the main thread to end in good order once the terminal is gone.
const GRACE: Duration = Duration::from_secs(2);

/// Turns the signals that end a program into an event, so that the terminal is restored first.
///
/// A handler cannot be removed again, and a dialogue in the plain terminal may block the main thread.
/// So this has a thread of its own, and ends the process itself while the terminal is not ours.
pub fn watch(events: Sender) -> io::Result<()> {
    let (ready, is_ready) = std::sync::mpsc::channel();
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        let watching = tokio::runtime::Builder::new_current_thread().enable_io().build().and_then(|runtime| {
            runtime.block_on(async {
                let kinds =
                    [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()];
                let [mut terminate, mut hangup, mut interrupt, mut quit] =
                    [signal(kinds[0])?, signal(kinds[1])?, signal(kinds[2])?, signal(kinds[3])?];
                let _ = ready.send(Ok(()));
                loop {
                    let kind = tokio::select! {
                        _ = terminate.recv() => kinds[0],
                        _ = hangup.recv() => kinds[1],
                        _ = interrupt.recv() => kinds[2],
                        _ = quit.recv() => kinds[3],
                    };
                    // These two come from keys, which are meant for the program that has the terminal.
                    if terminal::is_lent() && kinds[2..].contains(&kind) {
                        continue;
                    }
                    if !terminal::is_taken() || events.send(Event::Terminate).is_err() {
                        std::process::exit(128 + kind.as_raw_value());
                    }
                }
            })
        });
        let _ = ready.send(watching);
    })?;
    is_ready.recv().map_err(io::Error::other)?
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
            std::process::exit(128 + SignalKind::hangup().as_raw_value());
        }
    })?;
    Ok(())
}
