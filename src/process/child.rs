//! Runs the child as a well-behaved wrapper does: in `gov`'s process group, with the caller's terminal.

use std::io;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Signal, WaitOptions, kill_process, waitpid};

use super::signals::{self, Received, Signals};
use super::stop::StopOrder;
use super::table::{self, Pid, Process};
use super::terminal::{self, Modes};
use crate::exit::{self, Exit};
use crate::rule::record::Outcome;
use crate::text;

/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ended {
    /// The child's own status or signal; 126 or 127 if it never started; 121 if it was stopped.
    pub exit: Exit,
    /// `gov` stopped a planning loop.
    pub stopped: bool,
    /// A signal asked `gov` to end while the child ran, whatever the child made of it.
    pub interrupted: bool,
}

impl Ended {
    pub const OK: Self = Self { exit: Exit::OK, stopped: false, interrupted: false };

    /// The outcome of a session that ends here.
    pub fn outcome(self) -> Outcome {
        match self.exit {
            _ if self.stopped => Outcome::Stopped,
            Exit::Signal(_) => Outcome::Interrupted,
            Exit::Status(_) => Outcome::Finished,
        }
    }
}

/// Call this from the main thread: the child does not outlive the thread that starts it.
pub fn run(mut command: Command, stop: &StopOrder) -> io::Result<Ended> {
    let (modes, signals) = (Modes::save(), Signals::catch()?);
    let pid = match signals.spawn(&mut command) {
        Ok(child) => Pid::from_child(&child),
        Err(error) => {
            return Ok(Ended {
                exit: Exit::Status(cannot_run(command.get_program(), &error)),
                ..Ended::OK
            });
        }
    };
    let mut child = Child {
        pid,
        descendants: Vec::new(),
        kill_at: None,
        asked_to_pause: false,
        interrupted: false,
    };
    // Those that came before the child existed reached only `gov`, whoever sent them.
    for early in signals.wait(Some(Duration::ZERO)) {
        child.forward(Received { from_terminal: false, ..early });
    }
    let exit = child.wait(&signals, stop)?;
    if stop.is_given() {
        end_all(&child.descendants);
    }
    if stop.is_given() || matches!(exit, Exit::Signal(_)) {
        modes.restore();
    }
    Ok(Ended {
        exit: if stop.is_given() { Exit::Status(exit::LOOP_STOPPED) } else { exit },
        stopped: stop.is_given(),
        interrupted: child.interrupted,
    })
}

/// Says why a program did not start, and returns the status that a shell would give.
pub fn cannot_run(program: &std::ffi::OsStr, error: &io::Error) -> u8 {
    let program = text::line(&program.to_string_lossy()).into_owned();
    if error.kind() == io::ErrorKind::NotFound {
        text::tell(format!("{program}: command not found. Check its name and PATH"));
        return exit::NOT_FOUND;
    }
    text::tell(format!("cannot run {program}: {error}. Check that it is an executable file"));
    exit::CANNOT_RUN
}

/// TERM, a grace period, KILL.
pub fn end_all(processes: &[Process]) {
    for (signal, timeout) in [(Signal::TERM, GRACE), (Signal::KILL, GRACE)] {
        for process in processes {
            process.signal(signal);
            process.signal(Signal::CONT);
        }
        let deadline = Instant::now() + timeout;
        while Instant::now() < deadline && processes.iter().any(Process::is_alive) {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// The id stays the child's until `wait` reaps it, after which nothing signals it.
struct Child {
    pid: Pid,
    /// What ran below the child when the stop was ordered. It must not outlive it.
    descendants: Vec<Process>,
    kill_at: Option<Instant>,
    asked_to_pause: bool,
    interrupted: bool,
}

impl Child {
    fn wait(&mut self, signals: &Signals, stop: &StopOrder) -> io::Result<Exit> {
        loop {
            if let Some((_, status)) =
                waitpid(Some(self.pid), WaitOptions::NOHANG | WaitOptions::UNTRACED)?
            {
                if let Some(code) = status.exit_status() {
                    return Ok(Exit::Status(code as u8));
                } else if let Some(signal) = status.terminating_signal() {
                    return Ok(Exit::Signal(signal));
                } else if let Some(signal) = status.stopping_signal() {
                    self.pause_too(signal);
                }
            }
            let next = stop
                .due()
                .map(|term_at| self.enforce(term_at).saturating_duration_since(Instant::now()));
            signals.wait(next).into_iter().for_each(|received| self.forward(received));
        }
    }

    /// `gov` stops only after the child has, so that hooks are answered for as long as the child runs.
    fn pause_too(&mut self, signal: i32) {
        // With no terminal there is no shell to continue `gov`, and it must stay able to forward a TERM.
        if std::mem::take(&mut self.asked_to_pause) || terminal::is_attached() {
            signals::suffer(signal);
            self.send(Signal::CONT);
        }
    }

    fn forward(&mut self, Received { signal, from_terminal, sender }: Received) {
        let from_below =
            || sender.is_some_and(|sender| table::ancestors(sender).contains(&self.pid));
        self.interrupted |=
            [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP].contains(&signal);
        match Signal::from_named_raw(signal) {
            None | Some(Signal::CHILD) => {}
            Some(signal @ (Signal::TERM | Signal::HUP)) => self.send_and_continue(signal),
            // A full-screen agent reads Ctrl-Z as a key, and then signals the whole group itself.
            Some(Signal::TSTP) if from_terminal || from_below() => self.asked_to_pause = true,
            Some(_) if from_terminal => {}
            Some(signal) => {
                self.asked_to_pause |= signal == Signal::TSTP;
                self.send(signal);
            }
        }
    }

    /// Sends TERM or KILL if it is due, and returns when to look again.
    fn enforce(&mut self, term_at: Instant) -> Instant {
        let now = Instant::now();
        let below = table::descendants(self.pid);
        self.descendants.retain(|process| !below.contains(process));
        self.descendants.extend(below);
        match self.kill_at {
            None if now < term_at => term_at,
            None => {
                self.send_and_continue(Signal::TERM);
                self.descendants.iter().for_each(|process| process.signal(Signal::TERM));
                *self.kill_at.insert(now + GRACE)
            }
            Some(kill_at) if now < kill_at => kill_at,
            Some(_) => {
                self.send(Signal::KILL);
                self.descendants.iter().for_each(|process| process.signal(Signal::KILL));
                now + GRACE
            }
        }
    }

    fn send_and_continue(&self, signal: Signal) {
        self.send(signal);
        self.send(Signal::CONT);
    }

    fn send(&self, signal: Signal) {
        let _ = kill_process(self.pid, signal);
    }
}
