//! Runs the work of the second phase until `--verify` passes, or `--retries` are used up.

use super::flow::{Ending, Flow};
use super::work::{ExecuteContext, Failure};
use crate::exit::{self, Exit};
use crate::process::Ended;
use crate::rule::read_only::Access;
use crate::rule::record::{Entry, Outcome};
use crate::session::verify::{self, Capture};
use crate::text;

impl Flow<'_> {
    /// How the session ends, and whether the work has failed. Interrupted work does not count as failed.
    pub(super) fn attempts(&mut self, mut order: ExecuteContext) -> anyhow::Result<(Ending, bool)> {
        let (retries, mut retried) = (self.state.retries, 0);
        loop {
            let ended = self.work.execute(&self.run, &order)?;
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
            self.run.record(Entry::Verified(match verified.exit {
                exit if exit != Exit::OK && verified.interrupted => verify::unfinished(command),
                exit => verify::record(command, exit, &output),
            }));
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
                self.run.begin_phase(Access::Full, Vec::new(), briefing)?;
            }
        }
    }

    /// As [`Self::shell`], and also gives the output.
    fn shell_with_output(&self, script: &str) -> anyhow::Result<(Ended, String)> {
        let mut command = self.shell_command(script);
        let capture = Capture::start(&mut command, true)?;
        let ended = self.run.supervise(command)?;
        Ok((ended, capture.finish()))
    }
}
