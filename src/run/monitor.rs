//! Notices an agent that a script has started, and from which no hook ever comes.
//!
//! If another one in the same run is heard, the run would otherwise pass as governed.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::agents::{AgentCommand, Info};
use crate::process::table::{self, Pid};
use crate::run::handler::{Handler, HookedProcesses};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// Words and flags with which an agent has no conversation.
const UPKEEP: &str = "--version -V -v --help -h help login logout auth setup-token mcp config doctor update \
    upgrade install plugin plugins extensions completion features models session stats export import debug sandbox";

pub struct Monitor {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<HashMap<Pid, &'static Info>>>,
    handler: Handler,
}

impl Monitor {
    pub fn start(handler: Handler) -> Self {
        handler.lock().hooked = Some(HookedProcesses::default());
        let (stop, stopped) = mpsc::channel();
        let watch = move || {
            let (mut pause, mut seen) = (SHORTEST_PAUSE, HashMap::default());
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let began = Instant::now();
                seen.extend(running_agents());
                // At most a fiftieth of one core, however many processes the machine has.
                pause = (began.elapsed() * 50).clamp(SHORTEST_PAUSE, 10 * SHORTEST_PAUSE);
            }
            seen
        };
        Self { stop, thread: std::thread::Builder::new().spawn(watch).ok(), handler }
    }

    /// The reason for a gap, for each agent that went unheard.
    pub fn finish(self) -> Vec<String> {
        drop(self.stop);
        let seen = self.thread.and_then(|thread| thread.join().ok()).unwrap_or_default();
        let hooked = self.handler.lock().hooked.take().unwrap_or_default();
        let is_unheard = |(pid, info): &(Pid, &Info)| {
            !hooked.pids.contains(pid) && !hooked.untraced.contains(info.name)
        };
        let reason = |(_, info): (Pid, &Info)| {
            format!(
                "{} is not governed: a script started it past gov's shim or without gov's variables, and no hook of it came. \
                 Call it as `{}`, with the environment that gov gives",
                info.title, info.name
            )
        };
        seen.into_iter().filter(is_unheard).map(reason).collect()
    }
}

/// The topmost process of each agent below this one.
fn running_agents() -> Vec<(Pid, &'static Info)> {
    let (mut found, mut covered) = (Vec::new(), Vec::new());
    for process in table::descendants(rustix::process::getpid()) {
        if process.parent.is_some_and(|parent| covered.contains(&parent)) {
            covered.push(process.pid);
            continue;
        }
        let argv = table::command_line(process.pid);
        // A `gov run` of its own hears what is below it.
        if process.name == "gov"
            && argv.get(1).is_some_and(|it| it == "run" || it == "approve" || it == "solve")
        {
            covered.push(process.pid);
        } else if let Some(command) = AgentCommand::find(&argv) {
            covered.push(process.pid);
            let args = command.args(&argv);
            let is_upkeep =
                args.has(UPKEEP) || UPKEEP.split(' ').any(|word| args.starts_with(word));
            found.extend((!is_upkeep).then_some((process.pid, command.agent.info())));
        }
    }
    found
}
