//! Runs several children side by side, and ends them together.
//!
//! They stay in `gov`'s process group, so Ctrl-C and Ctrl-Z at a terminal reach them all. Unlike a lone
//! agent, a group does not outlive an interrupt: what has not left after a moment is ended.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::child::{self, Ended};
use super::signals::{self, Signals};
use super::stop::StopOrder;
use super::table::{self, Pid, Process};
use crate::exit::{self, Exit};
use crate::run_dir::RunDir;

/// For children to clean up after the signal that interrupted them.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(1);

/// Each child has a tag of type `T`. Only the main thread may use a group; dropping it ends its children.
pub struct ChildGroup<'a, T> {
    children: Vec<(T, Child)>,
    signals: Signals,
    stop: &'a StopOrder,
    run_dir: &'a RunDir,
}

pub enum Waited<T> {
    /// These children have ended; perhaps none.
    Ended(Vec<(T, Exit)>),
    /// A signal or the governor has cut the run short. These children were running, and have been ended.
    Interrupted(Ended, Vec<T>),
}

impl<'a, T> ChildGroup<'a, T> {
    pub fn new(stop: &'a StopOrder, run_dir: &'a RunDir) -> io::Result<Self> {
        Ok(Self { children: Vec::new(), signals: Signals::catch()?, stop, run_dir })
    }

    pub fn size(&self) -> usize {
        self.children.len()
    }

    pub fn start(&mut self, tag: T, mut command: Command) -> io::Result<()> {
        self.children.push((tag, self.signals.spawn(&mut command)?));
        Ok(())
    }

    /// Waits up to `timeout` for something to happen.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<Waited<T>> {
        for received in self.signals.wait(Some(timeout)) {
            match Signal::from_named_raw(received.signal) {
                Some(signal @ (Signal::INT | Signal::QUIT | Signal::TERM | Signal::HUP)) => {
                    let ended = Ended {
                        exit: Exit::Signal(received.signal),
                        interrupted: true,
                        ..Ended::OK
                    };
                    let unsent = (!received.from_terminal).then_some(signal);
                    let deadline = Instant::now() + TIME_TO_CLEAN_UP;
                    return Ok(Waited::Interrupted(ended, self.end(unsent, deadline)));
                }
                Some(Signal::TSTP) => signals::suffer(received.signal),
                _ => {}
            }
        }
        let mut ended = Vec::new();
        for at in (0..self.children.len()).rev() {
            if let Some(status) = self.children[at].1.try_wait()? {
                let code = Exit::Status(status.code().unwrap_or_default() as u8);
                ended
                    .push((self.children.remove(at).0, status.signal().map_or(code, Exit::Signal)));
            }
        }
        ended.reverse();
        // Looked at last: a child may have ended because of the order.
        let Some(deadline) = self.stop.due() else { return Ok(Waited::Ended(ended)) };
        let mut tags: Vec<T> = ended.into_iter().map(|(tag, _)| tag).collect();
        tags.extend(self.end(None, deadline));
        Ok(Waited::Interrupted(
            Ended { exit: Exit::Status(exit::LOOP_STOPPED), stopped: true, ..Ended::OK },
            tags,
        ))
    }

    /// Sends `signal` to every process of the group, and from `deadline` on ends those that are left.
    fn end(&mut self, signal: Option<Signal>, deadline: Instant) -> Vec<T> {
        let mut all = self.with_processes(Vec::new());
        if let Some(signal) = signal {
            all.iter().for_each(|process| process.signal(signal));
        }
        while Instant::now() < deadline && all.iter().any(Process::is_alive) {
            std::thread::sleep(Duration::from_millis(10));
        }
        // More than once, for what a dying process starts.
        for _ in 0..3 {
            all = self.with_processes(all);
            child::end_all(&all);
        }
        let reap = |(tag, mut child): (T, Child)| {
            let _ = child.kill();
            let _ = child.wait();
            tag
        };
        self.children.drain(..).map(reap).collect()
    }

    /// `known`, and the children with all that they have started, however it has detached itself.
    fn with_processes(&self, mut known: Vec<Process>) -> Vec<Process> {
        let below = |(_, child): &(T, Child)| table::descendants(Pid::from_child(child));
        let found = self.children.iter().flat_map(below).chain(table::started_under(self.run_dir));
        for process in found {
            if !known.iter().any(|old| old.pid == process.pid && old.is_alive()) {
                known.push(process);
            }
        }
        known
    }
}

impl<T> Drop for ChildGroup<'_, T> {
    fn drop(&mut self) {
        if !self.children.is_empty() {
            self.end(None, Instant::now());
        }
    }
}
