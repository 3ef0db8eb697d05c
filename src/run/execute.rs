//! The second phase: takes a checkpoint, runs the work, verifies it, and may revert it.

use anyhow::Context;

use super::approval::Terminal;
use super::flow::{Ending, Flow};
use super::revert;
use super::state::Stage;
use super::work::ExecuteContext;
use crate::process::table;
use crate::rule::read_only::Access;
use crate::rule::record::{Entry, Outcome};
use crate::text;
use crate::workspace::{Checkpoint, Direction, Effects};

impl Flow<'_> {
    pub(super) fn execute(&mut self, order: ExecuteContext) -> anyhow::Result<Ending> {
        let order = ExecuteContext {
            verify: self.state.verify.clone(),
            changed_meanwhile: self.state.changed_meanwhile.clone(),
            ..order
        };
        self.session.begin_phase(Access::Full, Vec::new(), self.work.execution_briefing(&order))?;
        self.note("executing");
        let (mut checkpoint, coverage) = Checkpoint::take(&self.scope(), &self.folder())
            .context("nothing was executed, because no checkpoint could be taken")?;
        self.note(revert::describe_coverage(&coverage));
        self.state.needs_force = false;
        self.save(Stage::Executed)?;

        let earlier = self.records().len();
        let result = self.attempts(order);
        let failed = result.as_ref().is_ok_and(|(_, failed)| *failed);
        if failed && self.state.revert_on_fail {
            revert::tell_stopped(&self.session.stop_leftovers());
        } else {
            revert::tell_running(&table::started_under(self.session.run_dir()));
        }
        let effects = checkpoint.finish().context("cannot tell what the phase changed")?;
        self.save(Stage::Executed)?;
        let (ending, _) = result?;
        if ending.0 == Outcome::Finished {
            self.warn_of_no_effect(&effects, earlier);
        }

        let changed = effects.changed_files();
        if failed && changed && (self.state.revert_on_fail || self.offer_revert(&effects)) {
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
        self.note(format_args!("{}{hint}", revert::summary(&effects)));
        Ok(ending)
    }

    fn offer_revert(&self, effects: &Effects) -> bool {
        let Some(mut terminal) = Terminal::open() else { return false };
        self.session.record(Entry::Asking);
        terminal.confirms(&format!("{}. Revert?", revert::summary(effects)))
    }
}
