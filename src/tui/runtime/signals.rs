use std::io;

use tokio::signal::unix::{SignalKind, signal};

use super::{Sender, terminal};
use crate::tui::event::Event;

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
