//! Runs the command of `gov verify`, and shares with `--verify` what is made of its result.

mod capture;
mod setting;

use std::fs::{File, TryLockError};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;

use crate::exit::Exit;
use crate::process::table::{self, Pid};
use crate::rule::messages::SENT_BACK;
use crate::rule::record::Verified;
use crate::testing::{Outcome, Output, TestCommand};
use crate::{process, redact, storage};
pub use capture::Capture;
pub use setting::Setting;

/// How often an agent is sent back for one prompt.
pub const MOST_RETRIES: usize = 3;
const POLL: Duration = Duration::from_millis(20);

/// What the ledger keeps of a verifying command that has ended.
pub fn record(command: &str, exit: Exit, output: &str) -> Verified {
    let mut result = TestCommand::verifying().result(&Output::new(output, Some(exit == Exit::OK)));
    result.outcome = match result.outcome {
        Outcome::Failed => Outcome::Failed,
        // The command may check more than tests, so its status counts against any summary.
        _ if exit != Exit::OK => {
            result = Default::default();
            Outcome::Failed
        }
        outcome => outcome,
    };
    Verified { exit_status: Some(exit.code()), result, ..unfinished(command) }
}

/// The same of one that was cut off, or could not start.
pub fn unfinished(command: &str) -> Verified {
    Verified { command: redact::command(command), ..Verified::default() }
}

/// What the agent is told when it is sent back.
pub fn reason(command: &str, output: &str) -> String {
    format!(
        "{SENT_BACK}the user's check of your work failed. Find the cause and fix it, without weakening \
         the check or its tests. If you cannot, or the failure is not from your work, change nothing: \
         you may stop and say what blocks you.\n\nThe command: {command}\n\nIts output:\n{}",
        output.trim_end()
    )
}

/// Runs `command` at the top of `workspace`, once no other session does. Gives how it ended, and its output.
pub fn run(
    command: &str,
    gov_dir: &Path,
    workspace: &Path,
    deadline: Option<Instant>,
) -> anyhow::Result<(Exit, String)> {
    let is_late = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
    let lock = open_lock(gov_dir, workspace)?;
    loop {
        match lock.try_lock() {
            Ok(()) => break,
            Err(TryLockError::Error(error)) => return Err(error).context("cannot take its lock"),
            Err(TryLockError::WouldBlock) => std::thread::sleep(POLL),
        }
        anyhow::ensure!(!is_late(), "another session ran it until the agent's time limit");
    }
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(workspace).stdin(Stdio::null());
    let capture = Capture::start(&mut shell, false)?;
    let mut child = shell.spawn().context("cannot start it")?;
    // It holds the other end of the pipe.
    drop(shell);
    loop {
        if let Some(status) = child.try_wait()? {
            let signal = std::os::unix::process::ExitStatusExt::signal(&status);
            let code = Exit::Status(status.code().unwrap_or_default() as u8);
            return Ok((signal.map_or(code, Exit::Signal), capture.finish()));
        } else if is_late() {
            end(&mut child);
            anyhow::bail!("it was cut off at the agent's time limit. Set a quicker command");
        }
        std::thread::sleep(POLL);
    }
}

fn open_lock(gov_dir: &Path, workspace: &Path) -> anyhow::Result<File> {
    let path = setting::file_for(gov_dir, workspace).with_extension("lock");
    storage::create_folder(path.parent().unwrap_or(gov_dir))?;
    File::create(&path).with_context(|| format!("cannot create {}", path.display()))
}

/// Ends a command with all that it has started.
fn end(child: &mut Child) {
    let started = table::descendants(Pid::from_child(child));
    let _ = child.kill();
    let _ = child.wait();
    process::end_all(&started);
}
