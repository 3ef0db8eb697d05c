//! Tells the user of a second phase that could not do its work, and of the flag that cures it.

use foldhash::HashSet;

use super::flow::Flow;
use crate::agents;
use crate::kind::Kind;
use crate::ledger::Ledger;
use crate::rule::record::{Entry, Record, Step};
use crate::text;
use crate::workspace::TurnChanges;

impl Flow<'_> {
    /// All that the session has recorded so far.
    pub(super) fn records(&self) -> Vec<Record> {
        let ledger = Ledger::read(&self.store.ledger_path(&self.run.id));
        ledger.map(|ledger| ledger.records).unwrap_or_default()
    }

    /// `earlier` is how many records there were before the phase. Returns whether a plan came to nothing
    /// because every edit was denied.
    pub(super) fn warn_of_no_effect(&self, changes: &TurnChanges, earlier: usize) -> bool {
        let records = self.records();
        let entries = || records.iter().skip(earlier).map(|record| &record.entry);
        let denied: HashSet<_> = entries()
            .filter_map(|entry| match entry {
                Entry::Done(done) if done.denied => Some(done.step),
                _ => None,
            })
            .collect();
        let steps = |kind: Kind| {
            entries().filter_map(move |entry| match entry {
                Entry::Step(step) if step.kind == kind && step.refused.is_none() => Some(step),
                _ => None,
            })
        };
        let is_denied = |step: &&Step| denied.contains(&step.step);
        let [edits, commands] =
            [Kind::Write, Kind::Run].map(|kind| steps(kind).filter(is_denied).count());
        let all_denied = edits > 0 && edits == steps(Kind::Write).count();
        let effects = || changes.parts.iter().map(|part| &part.effects);
        let changed_files = effects().any(|it| it.changed_files() || !it.lost.is_empty());
        let unchanged =
            !changed_files && effects().all(|it| it.left_out.is_empty() && it.moved_head.is_none());
        let had_plan = self.state.findings.is_some();
        if !(all_denied || unchanged && (had_plan || edits + commands > 0)) {
            return false;
        }

        let agent = records.iter().rev().find_map(|record| match &record.entry {
            Entry::Actor(actor) => agents::named(actor.agent.as_deref()?),
            _ => None,
        });
        let phase = if had_plan { "the second phase" } else { "the run" };
        let mut message = match (edits, commands) {
            (0, 0) => format!("{phase} changed no file"),
            _ if all_denied => format!("the agent's own permissions denied every edit of {phase}"),
            _ => format!(
                "{phase} changed no file: the agent's own permissions denied {}",
                text::count(edits + commands, "call")
            ),
        };
        if let Some(agent) = agent.map(|it| it.info()) {
            let flags = agent.phases;
            let (lead, what, flag) = match (edits, commands) {
                // An agent that may not edit is often not even given the tools.
                (0, 0) => ("If it was not allowed to, let", "edit", flags.allow_edits),
                (0, _) => ("Let", "run commands", flags.allow_commands),
                _ => ("Let", "edit", flags.allow_edits),
            };
            if !flag.is_empty() {
                message += &format!(". {lead} {} {what} with `{flag}`", agent.title);
            }
            if had_plan {
                let id = &self.run.id;
                message += &format!(". `gov run --reuse {id} -- …` starts from this plan");
            }
        }
        text::tell(message);
        all_denied && had_plan && !changed_files
    }
}
