//! The second phase: takes a checkpoint, runs the work, verifies it, and may revert it.

use anyhow::Context;

use super::approval::Terminal;
use super::flow::{Ending, Flow};
use super::revert;
use super::state::Stage;
use super::work::ExecuteContext;
use crate::checkpoint::{Change, Checkpoint, Direction};
use crate::exit::{self, Exit};
use crate::process::{Ended, table};
use crate::rule::judge::Access;
use crate::rule::record::{Entry, Outcome};
use crate::text;

impl Flow<'_> {
    pub(super) fn execute(&mut self, order: ExecuteContext) -> anyhow::Result<Ending> {
        let order = ExecuteContext { verify: self.state.verify.clone(), ..order };
        self.session.begin_phase(Access::Full, Vec::new(), self.work.execution_briefing(&order))?;
        self.note("executing");
        let (mut checkpoint, coverage) = Checkpoint::take(&self.scope(), &self.folder())
            .context("nothing was executed, because no checkpoint could be taken")?;
        self.note(revert::describe_coverage(&coverage));
        self.save(Stage::Executed)?;

        let result = self.work.execute(&self.session, &order).and_then(|ended| self.verify(ended));
        let failed = result.as_ref().is_ok_and(|(_, failed)| *failed);
        if failed && self.state.revert_on_fail {
            revert::tell_stopped(&self.session.stop_leftovers());
        } else {
            revert::tell_running(&table::started_under(self.session.run_dir()));
        }
        let effects = checkpoint.finish().context("cannot tell what the phase changed")?;
        self.save(Stage::Executed)?;
        let (ending, _) = result?;

        let changed = !effects.changes.is_empty();
        if failed && changed && (self.state.revert_on_fail || self.offer_revert(&effects.changes)) {
            revert::tell_stopped(&self.session.stop_leftovers());
            if let Err(error) = revert::restore(&mut checkpoint, Direction::Revert, false) {
                text::tell(format_args!("cannot revert: {error:#}"));
                return Ok(ending);
            }
            let id = &self.session.id;
            text::tell(format_args!(
                "to try again from the same findings: gov approve {id} --note TEXT"
            ));
            return Ok((Outcome::Reverted, ending.1));
        }
        let hint =
            if changed { ". `gov diff` shows this, and `gov revert` takes it back" } else { "" };
        self.note(format_args!("{}{hint}", revert::summary(&effects.changes)));
        Ok(ending)
    }

    /// How the session ends, and whether the work has failed. Interrupted work does not count as failed.
    fn verify(&self, ended: Ended) -> anyhow::Result<(Ending, bool)> {
        let interrupted = |ended: Ended| ended.interrupted || matches!(ended.exit, Exit::Signal(_));
        let ending = (ended.outcome(), ended.exit);
        let command = match &self.state.verify {
            _ if interrupted(ended) && ended.exit != Exit::OK => return Ok((ending, false)),
            Some(command) if !ended.stopped && !Exit::NEVER_RAN.contains(&ended.exit) => command,
            _ => return Ok((ending, ended.exit != Exit::OK)),
        };
        self.note(format_args!("verifying: {}", text::line(command)));
        let verified = self.shell(command)?;
        if verified.exit == Exit::OK {
            self.note("--verify passed");
            return Ok((ending, false));
        }
        if verified.interrupted {
            return Ok(((Outcome::Interrupted, verified.exit), false));
        }
        text::tell(format_args!("--verify failed with status {}", verified.exit.code()));
        Ok(((Outcome::Finished, Exit::Status(exit::VERIFY_FAILED)), true))
    }

    fn offer_revert(&self, changes: &[Change]) -> bool {
        let Some(mut terminal) = Terminal::open() else { return false };
        self.session.record(Entry::Asking);
        terminal.confirms(&format!("{}. Revert?", revert::summary(changes)))
    }
}
