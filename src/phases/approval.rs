//! Puts a question to the person at the terminal, if there is one.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};

use crate::process::{Signals, suffer};
use crate::text;

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Yes,
    /// Gather again, with this note.
    Replan(String),
    Abort,
    /// Leave it to `gov approve`; with the signal, if one ended the question.
    Later(Option<i32>),
}

pub struct Terminal {
    file: File,
    /// The signal that ended a question.
    signal: Option<i32>,
}

impl Terminal {
    /// What has been typed so far is dropped: keys that were meant for an agent must not answer for the user.
    pub fn open() -> Option<Self> {
        // Some CI runners give a job a terminal for its colours, with nobody at it.
        let attended = io::stdin().is_terminal()
            || io::stderr().is_terminal() && std::env::var_os("CI").is_none();
        let stdin = || io::stdin().as_fd().try_clone_to_owned().map(File::from);
        let file =
            File::options().read(true).write(true).open("/dev/tty").or_else(|_| stdin()).ok()?;
        // In the background, reading would stop the process.
        let in_front =
            tcgetpgrp(&file).ok().is_none_or(|group| group == rustix::process::getpgrp());
        (attended && in_front && file.is_terminal()).then(|| {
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

    pub fn verdict(&mut self, may_replan: bool) -> Verdict {
        let replan = if may_replan { " [r]eplan," } else { "" };
        let question = format!("Execute this plan? [y]es,{replan} [a]bort, [l]ater: ");
        loop {
            let Some(answer) = self.ask(&question) else { return Verdict::Later(self.signal) };
            let (word, note) = answer.split_once(' ').unwrap_or((&answer, ""));
            match (word.to_lowercase().as_str(), note.trim()) {
                ("y" | "yes", "") => return Verdict::Yes,
                ("a" | "abort" | "n" | "no", "") => return Verdict::Abort,
                ("l" | "later", "") => return Verdict::Later(None),
                ("r" | "replan", "") if may_replan => {
                    let note = self.ask("What should be different? ");
                    return note.map_or(Verdict::Later(self.signal), Verdict::Replan);
                }
                ("r" | "replan", note) if may_replan => return Verdict::Replan(note.to_owned()),
                _ => {}
            }
        }
    }

    /// No answer is a no.
    pub fn confirms(&mut self, question: &str) -> bool {
        loop {
            match self
                .ask(&format!("{question} [y]es, [n]o: "))
                .map(|a| a.to_lowercase())
                .as_deref()
            {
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
            let tick = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
            if self.signal.is_some()
                || poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&tick)) != Ok(1)
            {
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
