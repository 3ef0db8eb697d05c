//! Puts a transcript's events before the judge, which makes of them the records that a live run would have.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::Options;
use super::conversation::{Conversation, Story};
use crate::agents;
use crate::agents::transcript::{Fact, Moment};
use crate::ledger::{Ledger, origin};
use crate::rule::event::{self, Event};
use crate::rule::judge::{Judge, Source};
use crate::rule::record::{ActorNumber, Entry, FORMAT, Header, Outcome, StepNumber, Usage};
use crate::rule::sort::Sorter;
use crate::rule::step::{OnLoop, Time};

pub struct Replay<'a> {
    options: Options<'a>,
    pub sorter: Arc<Sorter>,
    /// The transcripts are this machine's, so they are its user's.
    are_own: bool,
    /// The workspace, repository and user of each folder, which take several files to learn.
    origins: Mutex<HashMap<String, Header>>,
}

impl<'a> Replay<'a> {
    pub fn new(options: Options<'a>, are_own: bool) -> Self {
        let sorter = Arc::new(Sorter::new(options.settings, agents::plan_folders(), Vec::new()));
        Self { options, sorter, are_own, origins: Mutex::default() }
    }

    pub fn header(
        &self,
        conversation: &Conversation,
        story: &Story,
        session: String,
        started_at: Time,
    ) -> Header {
        let mut origins = self.origins.lock().unwrap_or_else(PoisonError::into_inner);
        let origin = story.folder.as_ref().map(|folder| {
            &*origins.entry(folder.clone()).or_insert_with(|| {
                let workspace = origin::workspace_of(Path::new(folder));
                origin::header(String::new(), started_at, &workspace, self.options.settings)
            })
        });
        let folder_name = || story.folder.as_deref()?.rsplit(['/', '\\']).find(|it| !it.is_empty());
        Header {
            gov_ledger: FORMAT,
            session,
            started_at,
            agent: Some(conversation.threads[0].format.agent.into()),
            workspace: origin.and_then(|origin| origin.workspace.clone()),
            repo: origin
                .and_then(|origin| origin.repo.clone())
                .or_else(|| folder_name().map(String::from)),
            branch: story.branch.clone(),
            user: origin.filter(|_| self.are_own).and_then(|origin| origin.user.clone()),
            max_plan_updates: self.options.settings.max_plan_updates,
            on_loop: OnLoop::Report,
            ..Header::default()
        }
    }

    /// `moments` are the story's, or a stretch of them.
    pub fn ledger(&self, header: Header, story: &Story, moments: Vec<Moment>) -> Ledger {
        let mut judge = Judge::new(Arc::clone(&self.sorter), &header);
        judge.describes = self.options.describes;
        judge.records.reserve(moments.len() + moments.len() / 8 + 4);
        let source = Source { agent: header.agent.as_deref(), ..Source::default() };
        let mut numbers: Vec<Option<ActorNumber>> = vec![None; story.actors.len()];
        // The steps that each reply called, and where its tokens are recorded.
        let (mut called, mut replies) = (HashMap::<u64, Vec<StepNumber>>::default(), Vec::new());
        let (mut ended_at, mut plan_mode) = (header.started_at, false);
        for Moment { at, actor: index, key, fact, .. } in moments {
            ended_at = ended_at.max(at);
            let actor = *numbers[index]
                .get_or_insert_with(|| introduce(&mut judge, at, source, &story.actors, index));
            match fact {
                Fact::Event(Event::Call(mut call)) => {
                    // A subagent is in its conversation's mode, which its own file may not tell.
                    match story.actors[index].parent {
                        Some(_) => call.plan_mode |= plan_mode,
                        None => plan_mode = call.plan_mode,
                    }
                    judge.hear(at, actor, Event::Call(call));
                    called.entry(key).or_default().push(judge.last_step());
                }
                Fact::Event(event) => drop(judge.hear(at, actor, event)),
                Fact::Reply(usage) => {
                    replies.push((judge.records.len(), key));
                    judge.record(at, Entry::Usage(Usage { actor: Some(actor), ..usage }));
                }
                Fact::Total { .. } | Fact::Nothing => {}
            }
        }
        for (record, key) in replies {
            if let Entry::Usage(usage) = &mut judge.records[record].entry {
                usage.steps = called.remove(&key).unwrap_or_default();
            }
        }
        for reason in story.unreadable.iter().map(String::as_str).chain(story.gap) {
            judge.record(ended_at, Entry::Gap { reason: reason.into() });
        }
        let lost = (!story.unreadable.is_empty()).then_some("a file of it cannot be read");
        if let Some(reason) = story.unknown_usage.or(lost) {
            judge.record(ended_at, Entry::UsageUnknown { reason: reason.into() });
        }
        judge.record(ended_at, Entry::End { outcome: Outcome::Finished, exit_status: None });
        Ledger { records: judge.records, damage: story.damage.clone(), live: false, header }
    }
}

/// Makes an actor known to the judge, after those above it, so that none is taken for a conversation.
fn introduce(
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
