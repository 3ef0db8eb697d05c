//! What is done around a turn's calls and at its end. It may be slow, so the session is released first.

use std::path::{Path, PathBuf};

use super::Session;
use super::hook::{Host, Remarks};
use super::receipt::{self, TurnEnd};
use super::undo::Undo;
use crate::config::Settings;
use crate::kind::Kind;
use crate::ledger::Store;
use crate::rule::record::{Entry, Record, Step};

/// What that work needs of a session.
pub struct Turn {
    pub number: u32,
    store: Store,
    session: String,
    workspace: PathBuf,
    settings: Settings,
    excluded: Vec<PathBuf>,
}

impl Turn {
    /// `None` where nothing can be stored.
    pub fn current(session: &Session) -> Option<Self> {
        Some(Self {
            number: session.state.turns.number(),
            store: session.store.clone()?,
            session: session.id().into(),
            workspace: session.state.workspace.clone(),
            settings: session.state.settings.clone(),
            excluded: session.outputs.clone(),
        })
    }

    pub fn undo(&self) -> Undo<'_> {
        let Self { store, session, workspace, settings, excluded, .. } = self;
        Undo { store, session, workspace, settings, excluded: excluded.clone() }
    }

    /// Tells the timeline of the calls that `records` begin and end. A subagent may have a workspace of its own.
    pub fn follow_calls(
        host: &mut dyn Host,
        records: &[Record],
        subagent_in: Option<&Path>,
        remarks: &mut Remarks,
    ) -> anyhow::Result<()> {
        let may_change =
            |step: &Step| matches!(step.kind, Kind::Write | Kind::Run) && step.refused.is_none();
        let is_wanted = |entry: &&Entry| match entry {
            Entry::Step(step) => may_change(step),
            entry => matches!(entry, Entry::Done(_)),
        };
        let mut entries = records.iter().map(|record| &record.entry).filter(is_wanted).peekable();
        if entries.peek().is_none() {
            return Ok(());
        }
        let Some(turn) = Self::current(host.session()?) else { return Ok(()) };
        host.release()?;
        let undo = Undo { workspace: subagent_in.unwrap_or(&turn.workspace), ..turn.undo() };
        for entry in entries {
            match entry {
                Entry::Step(step) => {
                    let mut step = step.clone();
                    if undo.workspace != turn.workspace {
                        step.paths.iter_mut().for_each(|path| *path = turn.workspace.join(&*path));
                    }
                    let notice = undo.before_call(turn.number, &step, subagent_in.is_some());
                    notice.into_iter().for_each(|notice| remarks.tell_person(notice));
                }
                Entry::Done(done) => undo.after_call(done.step, done.denied),
                _ => {}
            }
        }
        Ok(())
    }

    /// For when the turn is about to end, or is known to be over. It may be called again, as after a late
    /// subagent. Returns the reason for sending the agent back to work.
    pub fn end(
        &self,
        host: &mut dyn Host,
        remarks: &mut Remarks,
        end: TurnEnd,
    ) -> anyhow::Result<Option<String>> {
        host.release()?;
        let mut written = Ok(());
        let mut write = |entry| {
            if written.is_ok() {
                written = host.session().map(|it| it.record(entry)).and_then(|()| host.release());
            }
        };
        let closing = receipt::end_turn(&self.undo(), self.number, end, &mut write);
        closing.notices.into_iter().for_each(|notice| remarks.tell_person(notice));
        written.map(|()| closing.send_back)
    }
}
