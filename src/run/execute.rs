//! The second phase: takes a checkpoint, runs the work, verifies it, and may revert it.

use anyhow::{Context, bail};

use super::approval::Terminal;
use super::flow::{Ending, Flow};
use super::revert;
use super::state::Stage;
use super::work::ExecuteContext;
use crate::exit::{self, Exit};
use crate::process::table;
use crate::rule::read_only::Access;
use crate::rule::record::{Entry, Outcome};
use crate::session::undo::report::{self, Asked};
use crate::text::{self, count};
use crate::workspace::{
    self, Coverage, LeftOutReason, Recording, Request, Restore, Running, Target, Timeline,
    TurnChanges,
};

impl Flow<'_> {
    pub(super) fn execute(&mut self, order: ExecuteContext) -> anyhow::Result<Ending> {
        let order = ExecuteContext {
            verify: self.state.verify.clone(),
            changed_meanwhile: self.state.changed_meanwhile.clone(),
            ..order
        };
        self.run.begin_phase(Access::Full, Vec::new(), self.work.execution_briefing(&order))?;
        self.note("executing");
        let turn = self.run.turn().context("there is no GOV_DIR")?;
        let coverage = self.recording().and_then(|mut it| it.checkpoint(turn.number));
        let coverage =
            coverage.context("nothing was executed, because no checkpoint could be taken")?;
        self.note(describe_coverage(&coverage));
        self.state.needs_force = false;
        self.save(Stage::Executed)?;

        let (setup, earlier, started) = (&self.run.setup, self.records().len(), workspace::now());
        let is_program = setup.agent_in(&setup.command).is_none();
        is_program
            .then(|| turn.undo().before_program(turn.number))
            .flatten()
            .iter()
            .for_each(text::tell);
        let result = self.attempts(order);
        let failed = result.as_ref().is_ok_and(|(_, failed)| *failed);
        if failed && self.state.revert_on_fail {
            revert::tell_stopped(&self.run.stop_leftovers());
        } else {
            revert::tell_running(&table::started_under(self.run.run_dir()));
        }
        is_program.then(|| turn.undo().after_program());
        let ended = self.end_phase(coverage.first_span, earlier, started);
        let (mut timeline, changes) = ended.context("cannot tell what the phase changed")?;
        self.save(Stage::Executed)?;
        let (mut ending, _) = result?;
        if ending.0 == Outcome::Finished
            && self.warn_of_no_effect(&changes, earlier)
            && ending.1 == Exit::OK
        {
            ending.1 = Exit::Status(exit::VERIFY_FAILED);
        }

        let changed = changes.parts.iter().any(|part| part.effects.changed_files());
        if failed && changed && (self.state.revert_on_fail || self.offer_revert(&changes)) {
            revert::tell_stopped(&self.run.stop_leftovers());
            if let Err(error) = self.revert(&mut timeline) {
                text::tell(format_args!("cannot revert: {error:#}"));
                return Ok(ending);
            }
            let id = &self.run.id;
            text::tell(format_args!(
                "to try again from the same findings: gov approve {id} --note TEXT"
            ));
            return Ok((Outcome::Reverted, ending.1));
        }
        let hint =
            if changed { ". `gov diff` shows this, and `gov revert` takes it back" } else { "" };
        self.note(format_args!("{}{hint}", summary(&changes)));
        Ok(ending)
    }

    fn recording(&self) -> anyhow::Result<Recording> {
        Recording::lock(self.scope(), &self.folder())
    }

    /// What the spans from `first` on did. The phase began at `started`, after `earlier` records.
    fn end_phase(
        &self,
        first: u32,
        earlier: usize,
        started: i64,
    ) -> anyhow::Result<(Timeline, TurnChanges)> {
        let (mut recording, records) = (self.recording()?, self.records());
        let entries = || records.iter().skip(earlier).map(|record| &record.entry);
        let was_heard =
            entries().any(|entry| matches!(entry, Entry::Step(_) | Entry::Prompt { .. }));
        if !was_heard || entries().any(|entry| matches!(entry, Entry::Gap { .. })) {
            recording.add_unheard_calls(started)?;
        }
        recording.close(Running::Nothing)?;
        let timeline = recording.into_timeline();
        let spans: Vec<_> = timeline.spans().iter().filter(|span| span.number >= first).collect();
        let changes = TurnChanges::of(&timeline, &spans)?;
        Ok((timeline, changes))
    }

    fn revert(&self, timeline: &mut Timeline) -> anyhow::Result<()> {
        let request = Request::new(Target::Session, &self.run.setup.workspace);
        let Some(mut restore) = Restore::plan(timeline, &request)? else { return Ok(()) };
        if !restore.obstacles.is_empty() {
            bail!(report::stopped(&restore, "`gov revert --force`"));
        }
        restore.apply(timeline)?;
        report::restored(&restore, Asked::InShell).into_iter().for_each(text::tell);
        Ok(())
    }

    fn offer_revert(&self, changes: &TurnChanges) -> bool {
        let Some(mut terminal) = Terminal::open() else { return false };
        self.run.record(Entry::Asking);
        terminal.confirms(&format!("{}. Revert?", summary(changes)))
    }
}

fn describe_coverage(coverage: &Coverage) -> String {
    let mut left_out = Vec::new();
    for reason in LeftOutReason::ALL {
        let paths = coverage.left_out.iter().filter(|(own, _)| *own == reason);
        let paths = text::short_list(paths.map(|(_, path)| path), 4);
        if !paths.is_empty() {
            left_out.push(format!("{} ({paths})", reason.describe()));
        }
    }
    let left_out = match left_out.is_empty() {
        _ if coverage.is_home => {
            "what git does not track, since a home folder is never scanned".to_owned()
        }
        true => "what git ignores".to_owned(),
        false => format!("what is {}", left_out.join(" or ")),
    };
    let earlier = match coverage.earlier {
        0 => "",
        _ => ". `gov revert --list` shows how to get back what earlier reverts removed",
    };
    format!(
        "checkpoint of {} taken. It leaves out {left_out}{earlier}",
        count(coverage.files, "file")
    )
}

/// "2 files changed: a.py (modified), b.py (created)".
fn summary(changes: &TurnChanges) -> String {
    let moved = text::short_list(changes.parts.iter().flat_map(|part| part.effects.moved_in()), 5);
    let named =
        changes.files.iter().map(|it| format!("{} ({})", report::name(&it.path), it.change));
    match changes.files.len() {
        0 if !moved.is_empty() => format!("moved: {moved}"),
        0 => "no file changed, but gov did not look inside ignored folders".to_owned(),
        files => {
            let also = if moved.is_empty() { moved } else { format!("; moved: {moved}") };
            format!("{} changed: {}{also}", count(files, "file"), text::short_list(named, 5))
        }
    }
}
