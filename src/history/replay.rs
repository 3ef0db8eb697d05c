//! Replays a transcript's events through the judge, to get the records that a live run would have written.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::conversation::Conversation;
use crate::agents;
use crate::agents::transcript::{EntryKind, Transcript, TranscriptEntry};
use crate::config::Settings;
use crate::ledger::{Ledger, origin};
use crate::rule::classify::Classifier;
use crate::rule::event::{self, Action, Event};
use crate::rule::judge::{Judge, Source};
use crate::rule::record::{ActorNumber, Entry, FORMAT, Header, Outcome, StepNumber, Usage};
use crate::rule::step::{OnLoop, Time};

pub struct Replay<'a> {
    settings: &'a Settings,
    describes: bool,
    pub classifier: Arc<Classifier>,
    /// The transcripts are this machine's, so they are its user's.
    are_own: bool,
    /// The workspace, repository and user of each folder, cached since finding them reads several files.
    origins: Mutex<HashMap<String, Header>>,
}

impl<'a> Replay<'a> {
    pub fn new(settings: &'a Settings, describes: bool, are_own: bool) -> Self {
        let classifier = Arc::new(settings.classifier(&agents::plan_folders(), Vec::new()));
        Self { settings, describes, classifier, are_own, origins: Mutex::default() }
    }

    pub fn header(
        &self,
        conversation: &Conversation,
        timeline: &Transcript,
        session: String,
        started_at: Time,
    ) -> Header {
        let mut origins = self.origins.lock().unwrap_or_else(PoisonError::into_inner);
        let origin = timeline.folder.as_ref().map(|folder| {
            &*origins.entry(folder.clone()).or_insert_with(|| {
                let workspace = origin::workspace_of(Path::new(folder));
                origin::header(String::new(), started_at, &workspace, self.settings)
            })
        });
        let folder_name =
            || timeline.folder.as_deref()?.rsplit(['/', '\\']).find(|it| !it.is_empty());
        Header {
            gov_ledger: FORMAT,
            session,
            started_at,
            agent: Some(conversation.sources[0].agent.into()),
            workspace: origin.and_then(|origin| origin.workspace.clone()),
            repo: origin
                .and_then(|origin| origin.repo.clone())
                .or_else(|| folder_name().map(String::from)),
            branch: timeline.branch.clone(),
            user: origin.filter(|_| self.are_own).and_then(|origin| origin.user.clone()),
            max_plan_updates: self.settings.max_plan_updates,
            on_loop: OnLoop::Report,
            ..Header::default()
        }
    }

    /// `entries` are the timeline's, or a segment of them. If steps get no summary, their actions come too.
    pub fn ledger(
        &self,
        header: Header,
        timeline: &Transcript,
        mut entries: Vec<TranscriptEntry>,
    ) -> (Ledger, Vec<Action>) {
        drop_unanswered_turns(&mut entries, timeline.actors.len());
        let mut judge = Judge::new(Arc::clone(&self.classifier), &header);
        judge.describes = self.describes;
        judge.records.reserve(entries.len() + entries.len() / 8 + 4);
        let source =
            Source { agent: header.agent.as_deref(), marks_replies: true, transcript: None };
        // The reply that each actor's latest call belongs to.
        let mut calling: Vec<Option<u64>> = vec![None; timeline.actors.len()];
        let mut numbers: Vec<Option<ActorNumber>> = vec![None; timeline.actors.len()];
        // The steps that each reply called, and where its tokens are recorded.
        let (mut called, mut replies) = (HashMap::<u64, Vec<StepNumber>>::default(), Vec::new());
        let (mut ended_at, mut plan_mode) = (header.started_at, false);
        for TranscriptEntry { at, actor: index, key, kind, .. } in entries {
            ended_at = ended_at.max(at);
            let actor = *numbers[index].get_or_insert_with(|| {
                register_actor(&mut judge, at, source, &timeline.actors, index)
            });
            match kind {
                EntryKind::Event(Event::Call(mut call)) => {
                    // A subagent is in its conversation's mode, which its own file may not tell.
                    match timeline.actors[index].parent {
                        Some(_) => call.plan_mode |= plan_mode,
                        None => plan_mode = call.plan_mode,
                    }
                    if calling[index].replace(key) != Some(key) {
                        judge.handle(at, actor, Event::ReplyEnd);
                    }
                    judge.handle(at, actor, Event::Call(call));
                    called.entry(key).or_default().push(judge.last_step());
                }
                EntryKind::Event(event) => drop(judge.handle(at, actor, event)),
                EntryKind::Reply(usage) => {
                    replies.push((judge.records.len(), key));
                    judge.record(at, Entry::Usage(Usage { actor: Some(actor), ..usage }));
                }
                EntryKind::Total { .. } | EntryKind::Activity => {}
            }
        }
        for (record, key) in replies {
            if let Entry::Usage(usage) = &mut judge.records[record].entry {
                usage.steps = called.remove(&key).unwrap_or_default();
            }
        }
        for reason in timeline.unreadable.iter().map(String::as_str).chain(timeline.gap) {
            judge.record(ended_at, Entry::Gap { reason: reason.into() });
        }
        let lost = (!timeline.unreadable.is_empty()).then_some("a file of it cannot be read");
        if let Some(reason) = timeline.unknown_usage.or(lost) {
            judge.record(ended_at, Entry::UsageUnknown { reason: reason.into() });
        }
        judge.record(ended_at, Entry::End { outcome: Outcome::Finished, exit_status: None });
        let (records, damage) = (judge.records, timeline.damage.clone());
        (Ledger { records, damage, header, ..Ledger::default() }, judge.undescribed)
    }
}

/// A hook's prompt to which the model never replied was held back, and so began no turn.
fn drop_unanswered_turns(entries: &mut [TranscriptEntry], actors: usize) {
    let mut has_replied = vec![false; actors];
    for entry in entries.iter_mut().rev() {
        let has_replied = &mut has_replied[entry.actor];
        match entry.kind {
            EntryKind::Event(Event::TurnStart) if !*has_replied => entry.kind = EntryKind::Activity,
            EntryKind::Event(Event::TurnEnd | Event::Interrupt) => *has_replied = false,
            EntryKind::Event(Event::Call(_)) | EntryKind::Reply(_) | EntryKind::Activity => {
                *has_replied = true;
            }
            _ => {}
        }
    }
}

/// Registers an actor with the judge, ancestors first, so that no subagent is taken for a main agent.
fn register_actor(
    judge: &mut Judge,
    at: Time,
    source: Source<'_>,
    actors: &[event::Actor],
    index: usize,
) -> ActorNumber {
    let parent = |actor: &&event::Actor| {
        actor.parent.as_ref().and_then(|parent| actors.iter().find(|other| other.id == *parent))
    };
    let line: Vec<_> =
        std::iter::successors(Some(&actors[index]), parent).take(actors.len()).collect();
    line.into_iter().rev().fold(0, |_, actor| judge.actor(at, source, actor))
}
