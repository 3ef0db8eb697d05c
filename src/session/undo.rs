//! What a session tells its timeline, and the `gov:` words that act on it.
//!
//! Each function takes the timeline's own lock, and some scan the workspace, so call them with the
//! conversation's lock released. A fault never stops the agent: it becomes a notice for the person.

pub mod choice;
pub mod report;

use std::path::{Path, PathBuf};

use self::report::Asked;
use crate::config::Settings;
use crate::ledger::{Ledger, Store};
use crate::rule::record::{Step, StepNumber};
use crate::storage::OsText;
use crate::workspace::{
    self, Bounds, Call, CallKind, Recording, Request, Restore, Running, Scope, Target, Timeline,
    TurnChanges, Unscanned,
};
use crate::{agents, clock, text};

/// One session, in the workspace that its agent is in now.
pub struct Undo<'a> {
    pub store: &'a Store,
    pub session: &'a str,
    pub workspace: &'a Path,
    pub settings: &'a Settings,
    /// What the run itself writes to, such as its log.
    pub excluded: Vec<PathBuf>,
}

impl Undo<'_> {
    fn timeline(&self) -> anyhow::Result<Option<Timeline>> {
        Timeline::open(self.store.root(), &self.store.session_folder(self.session))
    }

    fn scope(&self) -> Scope {
        let root = self.workspace.canonicalize().unwrap_or_else(|_| self.workspace.to_owned());
        Scope::new(
            root,
            self.store.root(),
            [self.excluded.clone(), agents::state_folders()].concat(),
        )
    }

    fn recording(&self) -> anyhow::Result<Recording> {
        Recording::lock(self.scope(), &self.store.session_folder(self.session))
    }

    /// It is said once in a turn.
    fn cannot_undo(&self, turn: u32, error: anyhow::Error) -> Option<String> {
        let is_news = Timeline::note_fault(&self.store.session_folder(self.session), turn);
        is_news.then(|| text::line(&format!("this turn cannot be undone: {error:#}")).into_owned())
    }

    /// Before a `write` or `run` goes ahead. Returns a notice for the person.
    pub fn before_call(&self, turn: u32, step: &Step, by_subagent: bool) -> Option<String> {
        let kind = if by_subagent { CallKind::Subagent } else { CallKind::Tool };
        let (paths, only_paths) = (step.paths.iter().map(OsText::of).collect(), step.only_paths);
        self.begin(turn, Call { step: step.step, kind, paths, only_paths, start: 0, end: None })
    }

    /// When a step has ended.
    pub fn after_call(&self, step: StepNumber, denied: bool) {
        // If this fails, the call lasts until the turn is over.
        if let Ok(Some(timeline)) = self.timeline() {
            let _ = timeline.end_call(step, denied);
        }
    }

    /// Before a program that is not an agent, or a `--verify`. Returns a notice for the person.
    pub fn before_program(&self, turn: u32) -> Option<String> {
        self.begin(turn, Call::program(0))
    }

    pub fn after_program(&self) {
        self.after_call(0, false);
    }

    fn begin(&self, turn: u32, call: Call) -> Option<String> {
        let begin = || {
            if !self.settings.undo && !self.timeline()?.is_some_and(|it| it.is_approved()) {
                return Ok(None);
            }
            let mut recording = self.recording()?;
            recording.neighbours().iter().for_each(|other| self.end_if_dead(other));
            recording.begin_call(turn, call)
        };
        let workspace = text::line(&self.workspace.to_string_lossy()).into_owned();
        let why = match begin().unwrap_or_else(|error| Some(Unscanned::Fault(error)))? {
            Unscanned::Fault(error) => return self.cannot_undo(turn, error),
            Unscanned::Home => "a home folder is never scanned",
            Unscanned::TooLarge => "it is past the limits of a snapshot",
        };
        Some(format!("undo in {workspace} covers only the files that a call names, since {why}"))
    }

    /// Ends the turn of a session that died in it, so that it cannot take this one's changes for its own.
    fn end_if_dead(&self, other: &str) {
        if Ledger::read(&self.store.ledger_path(other)).is_ok_and(|ledger| !ledger.alive) {
            let recording = Recording::try_lock(self.scope(), &self.store.session_folder(other));
            let _ = recording.map(|mut recording| recording.close(Running::Nothing));
        }
    }

    /// When `turn` is known to be over. Returns what it changed or may have, and a notice for the person.
    pub fn end_turn(&self, turn: u32) -> (Option<TurnChanges>, Option<String>) {
        let end = || {
            let Some(mut timeline) = self.timeline()? else { return Ok(None) };
            if timeline.is_open() {
                timeline = self.closed(Running::Background)?;
                self.expire();
            }
            let spans = timeline.spans_of_turn(turn);
            let has_changed = spans.iter().any(|span| span.changed_files || span.is_partial);
            has_changed.then(|| TurnChanges::of(&timeline, &spans)).transpose()
        };
        end().map_or_else(|error| (None, self.cannot_undo(turn, error)), |changes| (changes, None))
    }

    fn closed(&self, running: Running) -> anyhow::Result<Timeline> {
        let mut recording = self.recording()?;
        recording.close(running)?;
        Ok(recording.into_timeline())
    }

    fn expire(&self) {
        let (days, bytes) = (self.settings.undo_days, u64::from(self.settings.undo_max_mib) << 20);
        let now = clock::now().timestamp_nanos_opt().unwrap_or_default();
        if let Err(error) = workspace::expire(self.store.root(), &Bounds { days, bytes, now }) {
            tracing::warn!("old snapshots were not deleted: {error:#}");
        }
    }

    /// `gov: approve`. From here on snapshots are taken whatever the settings say, and do not expire.
    pub fn approve(&self) -> anyhow::Result<()> {
        self.recording()?.approve(false)
    }

    /// What the model is to be told at a prompt: the files that were put back since the last one.
    pub fn note_for_model(&self) -> Option<String> {
        let untold = self.timeline().ok()??.take_untold().ok()?;
        let sentences = untold.into_iter().filter(|(_, files)| !files.is_empty()).map(|(takes_back, files)| {
            let files = text::short_list(files.iter().map(|path| report::name(path)), 50);
            match takes_back {
                true => format!("The person took back your changes, and these files were put back as they were before: {files}."),
                false => format!("The person brought back changes that had been undone, in these files: {files}."),
            }
        });
        let note = Vec::from_iter(sentences).join(" ");
        let advice =
            "Read them again before you rely on them, and repeat no undone change unless asked.";
        (!note.is_empty()).then(|| format!("{note} {advice}"))
    }

    /// `gov: undo`. Like the next two, it returns the lines for the person.
    pub fn undo(&self) -> String {
        self.restore(Target::Turn(None))
    }

    pub fn redo(&self) -> String {
        self.restore(Target::Restore(None))
    }

    fn restore(&self, target: Target) -> String {
        let restore = || {
            if self.timeline()?.is_none() {
                return Ok(self.nothing_recorded());
            }
            let (mut timeline, request) =
                (self.closed(Running::Background)?, Request::new(target, self.workspace));
            let Some(mut restore) = Restore::plan(&mut timeline, &request)? else {
                return Ok(report::nothing_to_do(&timeline, target));
            };
            if !restore.obstacles.is_empty() {
                let command = if target == Target::Turn(None) { "undo" } else { "redo" };
                return Ok(report::stopped(
                    &restore,
                    &format!("`gov {command} {} --force`", self.session),
                ));
            }
            restore.apply(&mut timeline)?;
            let _ = Store::note_restore(&self.store.ledger_path(self.session));
            anyhow::Ok(report::restored(&restore, Asked::InPrompt).join("\n"))
        };
        restore().unwrap_or_else(|error| text::block(&format!("{error:#}")).into_owned())
    }

    pub fn diff(&self) -> String {
        let diff = || {
            if self.timeline()?.is_none() {
                return Ok(self.nothing_recorded());
            }
            let timeline = self.closed(Running::Background)?;
            let latest =
                timeline.spans().iter().rfind(|span| span.changed_files).map(|span| span.turn);
            let Some(turn) = timeline.to_undo()?.or(latest) else {
                return Ok(self.nothing_recorded());
            };
            let changes = TurnChanges::of(&timeline, &timeline.spans_of_turn(turn))?;
            let title =
                format!("turn {turn}{}", if changes.is_undone { ", which is undone" } else { "" });
            anyhow::Ok([vec![title], report::stat(&changes, 100)].concat().join("\n"))
        };
        diff().unwrap_or_else(|error| text::block(&format!("{error:#}")).into_owned())
    }

    fn nothing_recorded(&self) -> String {
        match self.settings.undo {
            true => "no turn of this conversation has changed a file".into(),
            false => "no turn was recorded, since your settings have `undo = false`".into(),
        }
    }
}
