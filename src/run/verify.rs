//! Runs the work of the second phase until `--verify` passes, or `--retries` are used up.

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use super::flow::{Ending, Flow};
use super::work::{ExecuteContext, Failure};
use crate::exit::{self, Exit};
use crate::process::Ended;
use crate::rule::read_only::Access;
use crate::rule::record::Outcome;
use crate::text;

/// Bytes that are kept of each end of a long output. Compilers put the cause first, and tests last.
const KEPT: usize = 12_000;
/// How long to wait for the end of the output, which a process left in the background holds open.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

impl Flow<'_> {
    /// How the session ends, and whether the work has failed. Interrupted work does not count as failed.
    pub(super) fn attempts(&mut self, mut order: ExecuteContext) -> anyhow::Result<(Ending, bool)> {
        let (retries, mut retried) = (self.state.retries, 0);
        loop {
            let ended = self.work.execute(&self.session, &order)?;
            let ending = (ended.outcome(), ended.exit);
            let interrupted = ended.interrupted || matches!(ended.exit, Exit::Signal(_));
            let command = match &order.verify {
                _ if interrupted && ended.exit != Exit::OK => return Ok((ending, false)),
                Some(command) if !ended.stopped && !Exit::NEVER_RAN.contains(&ended.exit) => {
                    command
                }
                _ => return Ok((ending, ended.exit != Exit::OK)),
            };
            self.note(format_args!("verifying: {}", text::line(command)));
            let may_retry = retried < retries && !interrupted;
            let (verified, output) = match may_retry {
                true => self.shell_with_output(command)?,
                false => (self.shell(command)?, String::new()),
            };
            if verified.exit == Exit::OK {
                self.note("--verify passed");
                return Ok((ending, false));
            }
            if verified.interrupted {
                return Ok(((Outcome::Interrupted, verified.exit), false));
            }
            let status = verified.exit.code();
            text::tell(format_args!("--verify failed with status {status}"));
            if !may_retry {
                return Ok(((Outcome::Finished, Exit::Status(exit::VERIFY_FAILED)), true));
            }
            retried += 1;
            self.note(format_args!("retry {retried} of {retries}"));
            let before = self.work.execution_briefing(&order);
            order.failure = Some(Failure { status, output });
            let briefing = self.work.execution_briefing(&order);
            if briefing != before {
                self.session.begin_phase(Access::Full, Vec::new(), briefing)?;
            }
        }
    }

    /// As [`Self::shell`], and also gives the output.
    fn shell_with_output(&self, script: &str) -> anyhow::Result<(Ended, String)> {
        let (mut reader, writer) = io::pipe()?;
        let mut command = self.shell_command(script);
        command.stdout(writer.try_clone()?).stderr(writer);
        let output = Arc::new(Mutex::new(Output::default()));
        let (kept, (reading, finished)) = (Arc::clone(&output), mpsc::channel::<()>());
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            loop {
                let bytes = match reader.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    Ok(0) | Err(_) => return drop(reading),
                    Ok(length) => &buffer[..length],
                };
                let _ = kept.lock().map(|mut kept| kept.push(bytes));
                let _ = io::stderr().write_all(bytes);
            }
        });
        let ended = self.session.run(command)?;
        let _ = finished.recv_timeout(LAST_OUTPUT);
        Ok((ended, output.lock().map(|output| output.text()).unwrap_or_default()))
    }
}

/// The start and the end of an output.
#[derive(Default)]
struct Output {
    bytes: Vec<u8>,
    is_cut: bool,
}

impl Output {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        if self.bytes.len() > 2 * KEPT {
            self.bytes.drain(KEPT..self.bytes.len() - KEPT);
            self.is_cut = true;
        }
    }

    fn text(&self) -> String {
        let mut bytes = self.bytes.clone();
        if self.is_cut {
            bytes.splice(KEPT..KEPT, *b"\n[a part is left out here]\n");
        }
        anstream::adapter::strip_str(&text::decode_lossy(&bytes)).to_string()
    }
}
