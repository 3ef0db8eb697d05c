//! Follows the settings through a conversation. A person's change holds from the next prompt. One made
//! during a turn may be the agent's, so it holds only if it tightens a rule.

mod kept;

use serde::{Deserialize, Serialize};

use self::kept::Kept;
use super::hook::Remarks;
use super::{Session, limits};
use crate::agents::{self, HookInput};
use crate::config::{Changer, Settings};
use crate::rule::event::{Action, Event};
use crate::rule::record::Entry;

/// What is known of the settings files since they were last read. This is part of a stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SettingsFiles {
    /// A call since then can have changed them.
    exposed: bool,
}

/// Call it for each payload, before that is judged. `plan_folders` are globs for the agents' own plans.
pub fn follow(
    session: &mut Session,
    input: &HookInput,
    plan_folders: &[String],
    remarks: &mut Remarks,
) {
    let (state, at_prompt) = (&mut session.state, input.prompt().is_some());
    // A subagent's call may end after its turn.
    let ends_late_call = !state.turns.is_open() && input.events.iter().any(is_done);
    let may_write =
        !state.phase.is_read_only() && (ends_late_call || input.events.iter().any(may_write));
    let files = &mut state.settings_files;
    files.exposed |= may_write;
    // No hook need tell of a turn's end, so a prompt may find the files still exposed.
    if !(at_prompt || files.exposed && (input.ends_turn() || input.ends_session || ends_late_call))
    {
        return;
    }
    let changer = if std::mem::take(&mut files.exposed) { Changer::Agent } else { Changer::Person };
    let (now, mistakes) = Settings::load_valid(&state.workspace);
    let (store, conversation) = (session.store.as_ref(), input.conversation());
    let kept = store.and_then(|store| Kept::load(store, conversation));
    let Kept { in_force, seen } = kept
        .unwrap_or_else(|| Kept { in_force: state.settings.clone(), seen: state.settings.clone() });
    let next = in_force.after_change(&seen, &now, changer);
    if next != in_force.after_change(&seen, &now, Changer::Person) {
        remarks.tell_person(
            "the settings were loosened during a turn, perhaps by the agent. That holds only in other conversations",
        );
    }
    for mistake in mistakes.iter().filter(|_| at_prompt) {
        remarks.tell_person(format_args!("{mistake}. That file is ignored until then"));
    }
    if let Some(store) = store.filter(|_| now != seen) {
        Kept { in_force: next.clone(), seen: now }.save(store, conversation);
    }
    put_in_force(session, next, plan_folders);
}

/// For a run, which reads the files only at its start: call it when it first hears of a conversation.
pub fn inherit(session: &mut Session, conversation: &str) {
    if let Some(kept) = session.store.as_ref().and_then(|store| Kept::load(store, conversation)) {
        put_in_force(session, kept.under(&session.state.settings), &agents::plan_folders());
    }
}

/// For the end of a run, during which any change of the files from `at_start` may have been the agent's.
pub fn keep(session: &Session, at_start: &Settings) {
    let (now, _) = Settings::load_valid(&session.state.workspace);
    let Some(store) = session.store.as_ref().filter(|_| now != *at_start) else { return };
    for record in session.recorder.ledger().records {
        if let Entry::Actor(actor) = record.entry
            && actor.agent.is_some()
            && actor.parent.is_none()
        {
            let before =
                Kept::load(store, &actor.id).map_or(at_start.clone(), |it| it.under(at_start));
            let in_force = before.after_change(at_start, &now, Changer::Agent);
            Kept { in_force, seen: now.clone() }.save(store, &actor.id);
        }
    }
}

fn put_in_force(session: &mut Session, settings: Settings, plan_folders: &[String]) {
    if limits(&settings) != limits(&session.state.settings) {
        session.record(limits(&settings));
    }
    let allow = session.state.judge.classifier.rules.allow.clone();
    session.state.judge.classifier = settings.classifier(plan_folders, allow).into();
    session.state.settings = settings;
}

fn is_done(event: &Event) -> bool {
    matches!(event, Event::Done(_))
}

fn may_write(event: &Event) -> bool {
    let Event::Call(call) = event else { return false };
    matches!(
        call.action,
        Action::Shell(_) | Action::Files(_) | Action::Fixed { .. } | Action::Unknown(_)
    )
}
