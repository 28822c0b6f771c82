//! The console on a pseudo-terminal, with the time at which each frame was whole.

use std::io::{Read, Write};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::process::Process;
use crate::site::{BINARY, Site};

const COLUMNS: u16 = 170;
const ROWS: u16 = 45;
/// The end of a synchronized update.
const FRAME_END: &[u8] = b"\x1b[?2026l";
const DEADLINE: Duration = Duration::from_secs(120);

pub struct Console {
    pub launched: Instant,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    frames: Receiver<(Instant, Vec<u8>)>,
    screen: vt100::Parser,
    _master: Box<dyn MasterPty + Send>,
}

impl Console {
    pub fn launch(site: &Site) -> Self {
        let pty = native_pty_system().openpty(PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() }).unwrap();
        // A shell says when it is about to become the program, since forking a process that holds a large
        // simulated cluster takes time that no user's launch does.
        let mut command = CommandBuilder::new("/bin/sh");
        command.args(["-c", r#"printf '\033[?2026l'; exec "$0""#, BINARY]);
        command.env_clear();
        site.variables().into_iter().for_each(|(name, value)| command.env(name, value));
        let (mut output, (sender, frames)) = (pty.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let (mut chunk, mut pending) = (vec![0; 1 << 16], Vec::new());
            while let Ok(count @ 1..) = output.read(&mut chunk) {
                let arrived = Instant::now();
                pending.extend(&chunk[..count]);
                while let Some(end) = pending.windows(FRAME_END.len()).position(|bytes| bytes == FRAME_END) {
                    _ = sender.send((arrived, pending.drain(..end + FRAME_END.len()).collect()));
                }
            }
        });
        let child = pty.slave.spawn_command(command).unwrap();
        let (launched, _) = frames.recv_timeout(DEADLINE).unwrap();
        let screen = vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0);
        Self { launched, child, keyboard: pty.master.take_writer().unwrap(), frames, screen, _master: pty.master }
    }

    pub fn process(&self) -> Process {
        Process(self.child.process_id().unwrap())
    }

    fn next_frame(&mut self) -> Instant {
        let Ok((arrived, bytes)) = self.frames.recv_timeout(DEADLINE) else {
            panic!("no frame came after this one:\n{}", self.screen.screen().contents());
        };
        self.screen.process(&bytes);
        arrived
    }

    /// When the first frame that shows the text was whole.
    pub fn wait_for(&mut self, text: &str) -> Instant {
        let began = Instant::now();
        loop {
            let (arrived, screen) = (self.next_frame(), self.screen.screen().contents());
            if screen.contains(text) {
                return arrived;
            }
            assert!(began.elapsed() < DEADLINE, "{text:?} never came on this screen:\n{screen}");
        }
    }

    pub fn keys(&mut self, keys: &str) -> Instant {
        self.frames.try_iter().for_each(|(_, bytes)| self.screen.process(&bytes));
        let sent = Instant::now();
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        sent
    }

    /// The time from a key to the end of the next frame.
    pub fn press(&mut self, key: &str) -> Duration {
        let sent = self.keys(key);
        std::iter::repeat_with(|| self.next_frame()).find_map(|arrived| arrived.checked_duration_since(sent)).unwrap()
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
