//! Follows the settings through a conversation. A person's change holds from the next prompt. One made
//! during a turn may be the agent's, so it holds only if it tightens a rule.

use serde::{Deserialize, Serialize};

use super::hook::Remarks;
use super::{Session, limits};
use crate::agents::HookInput;
use crate::config::{Changer, Settings};
use crate::rule::event::{Action, Event};

/// What is known of the settings files since they were last read. This is part of a stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SettingsFiles {
    /// What they said, if not all of it is in force.
    seen: Option<Settings>,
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
    let seen = files.seen.as_ref().unwrap_or(&state.settings);
    let next = state.settings.after_change(seen, &now, changer);
    if next != state.settings.after_change(seen, &now, Changer::Person) {
        remarks.tell_person(
            "the settings were loosened during a turn, perhaps by the agent. That holds only in other conversations",
        );
    }
    for mistake in mistakes.iter().filter(|_| at_prompt) {
        remarks.tell_person(format_args!("{mistake}. That file is ignored until then"));
    }
    files.seen = (now != next).then_some(now);
    if limits(&next) != limits(&session.state.settings) {
        session.record(limits(&next));
    }
    session.state.judge.classifier = next.classifier(plan_folders, Vec::new()).into();
    session.state.settings = next;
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
