//! Notices an agent that a script has started past its shim, and so without the flags that its hooks need.
//!
//! Such an agent sends nothing, and if another one in the same run is heard, the run would pass as governed.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::handler::SharedHandler;
use crate::agents::AgentCommand;
use crate::process::table::{self, Process};
use crate::run_dir::RunDir;

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

/// It looks until the sender is dropped.
pub fn start(run_dir: RunDir, handler: SharedHandler) -> mpsc::Sender<()> {
    let (sender, dropped) = mpsc::channel();
    let _ = std::thread::Builder::new().spawn(move || {
            let (mut pause, mut suspects) = (SHORTEST_PAUSE, Vec::new());
            while dropped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let (began, before) = (Instant::now(), std::mem::take(&mut suspects));
                for (process, command) in unhooked(&run_dir) {
                    // A shim looks the same for the instant before it becomes the agent.
                    if before.contains(&process) {
                        let info = command.agent.info();
                        handler.lock().gap(&format!(
                            "{} is not governed: a script started it past gov's shim. Call it as `{}`, with the PATH that gov gives",
                            info.title, info.name
                        ));
                    }
                    suspects.push(process);
                }
                // At most a hundredth of one core, however many processes the machine has.
                pause = SHORTEST_PAUSE.max(began.elapsed() * 100);
            }
        });
    sender
}

fn unhooked(run_dir: &RunDir) -> impl Iterator<Item = (Process, AgentCommand)> {
    table::descendants(rustix::process::getpid()).into_iter().filter_map(|process| {
        let argv = table::command_line(process.pid);
        // The agent itself, not a wrapper whose child has the flags; and at work, not logging in.
        let command = AgentCommand::find(&argv).filter(|command| command.first_arg == 1)?;
        let lacks_flags = command.is_headless(&argv) && command.hooked(&argv, run_dir) != argv;
        // Below a `gov run` of its own, it has that run's flags.
        let is_nested = || argv.iter().any(|word| word.to_string_lossy().contains(" --socket "));
        (lacks_flags && !is_nested()).then_some((process, command))
    })
}
