use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use super::{Palette, Pvedeck, eventually};

/// The real binary on a pseudo-terminal, and what a person would see there.
pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    parser: Arc<Mutex<vt100::Parser>>,
    received: Arc<Mutex<Vec<u8>>>,
    /// The screen as text, until it changes. Tests ask for it a hundred times a second.
    text: Arc<Mutex<Option<String>>>,
}

/// Where a synchronized update has begun and not yet ended. A terminal shows nothing of it until then.
fn unfinished_frame(output: &[u8]) -> Option<usize> {
    let last = |mark: &[u8]| output.windows(mark.len()).rposition(|bytes| bytes == mark);
    last(b"\x1b[?2026h").filter(|begin| last(b"\x1b[?2026l").is_none_or(|end| end < *begin))
}

fn spawn(
    mut command: CommandBuilder,
    run: &Pvedeck,
    cols: u16,
    rows: u16,
) -> (Box<dyn Child + Send + Sync>, Box<dyn MasterPty + Send>) {
    let pty = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    command.args(&run.arguments);
    command.cwd(&run.home);
    command.env_clear();
    run.variables.iter().for_each(|(name, value)| command.env(name, value));
    (pty.slave.spawn_command(command).unwrap(), pty.master)
}

impl Pvedeck {
    /// Closes its terminal once `text` has been written there. Only a controlling terminal sends SIGHUP.
    pub fn ends_with_its_terminal(self, text: &'static str, is_controlling: bool) -> bool {
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_pvedeck"));
        command.set_controlling_tty(is_controlling);
        let (mut child, master) = spawn(command, &self, 80, 24);
        let mut output = master.try_clone_reader().unwrap();
        let shown = std::thread::spawn(move || {
            let (mut bytes, mut parser) = ([0; 8192], vt100::Parser::default());
            while !parser.screen().contents().contains(text)
                && let Ok(count @ 1..) = output.read(&mut bytes)
            {
                parser.process(&bytes[..count]);
            }
            parser.screen().contents()
        });
        if eventually(|| shown.is_finished().then_some(())).is_none() {
            child.kill().unwrap();
        }
        let screen = shown.join().unwrap();
        assert!(screen.contains(text), "gave up waiting for {text:?} on this screen:\n{screen}");
        drop(master);
        let has_ended = eventually(|| child.try_wait().unwrap()).is_some();
        if !has_ended {
            child.kill().unwrap();
        }
        has_ended
    }
}

impl Terminal {
    pub(super) fn start(command: CommandBuilder, run: &Pvedeck, cols: u16, rows: u16) -> Self {
        let (child, master) = spawn(command, run, cols, rows);
        let parser = Arc::new(Mutex::new(vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0)));
        let (mut output, screen) = (master.try_clone_reader().unwrap(), parser.clone());
        let received = Arc::new(Mutex::new(Vec::new()));
        let text = Arc::new(Mutex::new(None));
        let (record, outdated) = (received.clone(), text.clone());
        std::thread::spawn(move || {
            let (mut bytes, mut unshown) = ([0; 8192], Vec::new());
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                record.lock().unwrap().extend(&bytes[..count]);
                unshown.extend(&bytes[..count]);
                let whole = unfinished_frame(&unshown).unwrap_or(unshown.len());
                screen.lock().unwrap().process(unshown.drain(..whole).as_slice());
                outdated.lock().unwrap().take();
            }
        });
        Self { child, keyboard: master.take_writer().unwrap(), master, parser, received, text }
    }

    /// Enter is `\r`.
    pub fn keys(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types a line once the terminal has stopped echoing, as a person would see from the prompt.
    pub fn secret(&mut self, secret: &str) -> &mut Self {
        let is_silent = || self.master.get_termios().is_some_and(|mode| mode.local_flags.bits() & libc::ECHO == 0);
        super::wait_until("echo is off", is_silent);
        self.keys(&format!("{secret}\r"))
    }

    pub fn screen(&self) -> String {
        self.text.lock().unwrap().get_or_insert_with(|| self.parser.lock().unwrap().screen().contents()).clone()
    }

    /// All that the program has written, escape sequences included.
    pub fn received(&self) -> String {
        String::from_utf8_lossy(&self.received.lock().unwrap()).into_owned()
    }

    pub fn background(&self, row: u16, column: u16) -> vt100::Color {
        self.parser.lock().unwrap().screen().cell(row, column).unwrap().bgcolor()
    }

    pub fn picture(&self, palette: &Palette) -> String {
        super::picture::svg(self.parser.lock().unwrap().screen(), palette)
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        let seen = eventually(|| self.screen().contains(text).then_some(()));
        assert!(seen.is_some(), "gave up waiting for {text:?} on this screen:\n{}", self.screen());
        self
    }

    /// For text that spans rows, whose ends are blank.
    #[track_caller]
    pub fn wait_for_rows(&mut self, text: &str) -> &mut Self {
        let trimmed = || self.screen().lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
        let seen = eventually(|| trimmed().contains(text).then_some(()));
        assert!(seen.is_some(), "gave up waiting for {text:?} on this screen:\n{}", self.screen());
        self
    }

    #[track_caller]
    pub fn wait_until_gone(&mut self, text: &str) -> &mut Self {
        let gone = eventually(|| (!self.screen().contains(text)).then_some(()));
        assert!(gone.is_some(), "gave up waiting for {text:?} to leave this screen:\n{}", self.screen());
        self
    }

    /// Whether the terminal is as a shell expects it: the main screen, a cursor, echo, and no mouse or paste reports.
    pub fn is_restored(&self) -> bool {
        let parser = self.parser.lock().unwrap();
        let (screen, cooked) = (parser.screen(), libc::ECHO | libc::ICANON);
        !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste())
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
            && self.master.get_termios().is_some_and(|mode| mode.local_flags.bits() & cooked == cooked)
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.parser.lock().unwrap().screen_mut().set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.text.lock().unwrap().take();
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    pub fn terminate(&mut self) -> &mut Self {
        self.signal(Signal::TERM)
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        let pid = Pid::from_raw(self.child.process_id().unwrap() as i32).unwrap();
        kill_process(pid, signal).unwrap();
        self
    }

    pub fn exit_code(&mut self) -> Option<u32> {
        self.child.try_wait().unwrap().map(|status| status.exit_code())
    }

    #[track_caller]
    pub fn exits(&mut self, code: u32) -> &mut Self {
        assert_eq!(eventually(|| self.exit_code()), Some(code), "with this screen:\n{}", self.screen());
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}
