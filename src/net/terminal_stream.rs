//! The connection to a guest console, in the same form for every system.

use bytes::Bytes;
use tokio::sync::mpsc;

use crate::model::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TerminalInput {
    /// Keys, or a paste of any length.
    Bytes(Bytes),
    Resize {
        columns: u16,
        rows: u16,
    },
}

/// A two-way stream of bytes. Dropping it hangs up.
pub struct TerminalStream {
    pub input: mpsc::Sender<TerminalInput>,
    /// It ends when the far end hangs up, after an error if the connection broke.
    pub output: mpsc::Receiver<Result<Bytes>>,
    /// A serial line carries no size, and shows nothing that was printed before it opened.
    pub is_serial: bool,
}

/// The system's end of a [`TerminalStream`]. A separate task serves it until either channel closes.
pub struct RemoteEnd {
    pub input: mpsc::Receiver<TerminalInput>,
    pub output: mpsc::Sender<Result<Bytes>>,
}

impl TerminalStream {
    pub fn new(is_serial: bool) -> (Self, RemoteEnd) {
        // The output buffer is small, so that a guest that floods its console is slowed to the speed of the screen.
        let ((input, typed), (printed, output)) = (mpsc::channel(4096), mpsc::channel(4));
        (Self { input, output, is_serial }, RemoteEnd { input: typed, output: printed })
    }
}
