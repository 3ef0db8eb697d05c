//! Asks the user at the terminal whether to execute a plan, or to revert.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use rustix::event::{FdSetElement, Timespec, fd_set_insert, fd_set_num_elements, select};
use rustix::termios::{QueueSelector, tcflush};

use crate::process::{Signals, suffer, table};
use crate::text;

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Approve,
    /// Gather again, with this note.
    Replan(String),
    Abort,
    /// Pause for `gov approve`. Holds the signal that interrupted the question, if any.
    Later(Option<i32>),
}

pub struct Terminal {
    file: File,
    /// The signal that ended a question.
    signal: Option<i32>,
}

impl Terminal {
    /// Discards pending input, so that keys meant for an agent do not answer the question.
    pub fn open() -> Option<Self> {
        // Some CI runners give a job a terminal for its colours, but nobody can answer.
        let interactive = io::stdin().is_terminal()
            || io::stderr().is_terminal() && std::env::var_os("CI").is_none();
        let stdin = || io::stdin().as_fd().try_clone_to_owned().map(File::from);
        let file =
            File::options().read(true).write(true).open("/dev/tty").or_else(|_| stdin()).ok()?;
        // In the background, reading would stop the process.
        let foreground = table::is_foreground(&file).unwrap_or(true);
        (interactive && foreground && file.is_terminal()).then(|| {
            let _ = tcflush(&file, QueueSelector::IFlush);
            Self { file, signal: None }
        })
    }

    /// Shows text that went to stderr, in case that is not the terminal.
    pub fn echo(&mut self, shown: &str) {
        if !io::stderr().is_terminal() {
            let _ = writeln!(self.file, "gov: {}", text::block(shown));
        }
    }

    pub fn decide(&mut self, may_replan: bool) -> Decision {
        let replan = if may_replan { " [r]eplan," } else { "" };
        let question = format!("Execute this plan? [y]es,{replan} [a]bort, [l]ater: ");
        loop {
            let Some(answer) = self.ask(&question) else { return Decision::Later(self.signal) };
            let (word, note) = answer.split_once(' ').unwrap_or((&answer, ""));
            match (word.to_lowercase().as_str(), note.trim()) {
                ("y" | "yes", "") => return Decision::Approve,
                ("a" | "abort" | "n" | "no", "") => return Decision::Abort,
                ("l" | "later", "") => return Decision::Later(None),
                ("r" | "replan", "") if may_replan => {
                    let note = self.ask("What should be different? ");
                    return note.map_or(Decision::Later(self.signal), Decision::Replan);
                }
                ("r" | "replan", note) if may_replan => return Decision::Replan(note.to_owned()),
                _ => {}
            }
        }
    }

    /// Ctrl-D or a signal counts as no.
    pub fn confirms(&mut self, question: &str) -> bool {
        loop {
            let answer = self.ask(&format!("{question} [y]es, [n]o: "));
            match answer.map(|answer| answer.to_lowercase()).as_deref() {
                Some("y" | "yes") => return true,
                Some("n" | "no") | None => return false,
                Some(_) => {}
            }
        }
    }

    /// One line, or `None` after Ctrl-D or a signal.
    fn ask(&mut self, question: &str) -> Option<String> {
        let signals = Signals::catch().ok()?;
        write!(self.file, "gov: {question}").ok()?;
        let mut line = Vec::new();
        while self.signal.is_none() {
            for received in signals.wait(Some(Duration::ZERO)) {
                match received.signal {
                    libc::SIGCHLD => {}
                    libc::SIGTSTP => suffer(libc::SIGTSTP),
                    signal => self.signal = Some(signal),
                }
            }
            if self.signal.is_some() || !has_input(&self.file) {
                continue;
            }
            let mut byte = [0];
            match self.file.read(&mut byte) {
                Ok(1) if matches!(&byte, b"\n" | b"\r") => {
                    return Some(String::from_utf8_lossy(&line).trim().to_owned());
                }
                Ok(1) => line.push(byte[0]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => break,
            }
        }
        let _ = writeln!(self.file);
        None
    }
}

/// Waits a tenth of a second. On macOS `poll` does not work on a terminal.
fn has_input(terminal: &File) -> bool {
    let (fd, tick) = (terminal.as_raw_fd(), Timespec { tv_sec: 0, tv_nsec: 100_000_000 });
    let mut readable = vec![FdSetElement::default(); fd_set_num_elements(1, fd + 1)];
    fd_set_insert(&mut readable, fd);
    // SAFETY: the one descriptor in the set is open.
    unsafe { select(fd + 1, Some(&mut readable), None, None, Some(&tick)) == Ok(1) }
}
