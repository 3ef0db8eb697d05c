//! The `gov:` prompts, by which a person steers from the agent's own prompt box.

mod forks;

use anyhow::{Context, bail};

use super::hook::Host;
use super::phase::{self, Asker, Mark};
use super::turn::Turn;
use super::undo::Undo;
use super::{Session, findings};
use crate::agents::HookInput;
use crate::config::OWN_BINARY;
use crate::rule::command::Command;
use crate::rule::event::{Action, Event};
use crate::rule::record::Entry;
use crate::rule::step::Phase;
use crate::sandbox::{self, Tries};
use crate::text;

const LOOK: &str = "You are in a read-only gathering phase: nothing may be changed, and attempts are refused. \
    Investigate what the prompt asks, after any `gov: look`: read and search files, and use shell commands \
    that only read. End your turn with your findings and a short, concrete plan. The person approves it by \
    typing `gov: approve`.";
const IS_OVER: &str = "The read-only gathering phase is over: earlier instructions not to change anything no longer apply.";
/// What the model is told once, at the prompt that approves.
pub const APPROVED: &str =
    "The plan is approved. Carry it out, with any note that follows `gov: approve` in the prompt.";

/// Carries out a command, and returns what the person is shown.
pub fn steer(host: &mut dyn Host, conversation: &str, command: Command) -> anyhow::Result<String> {
    let session = host.session()?;
    match command {
        Command::Look => {
            begin(session, conversation, Phase::Gather).context("this prompt was held back")?;
            session.store.iter().for_each(|store| findings::clear(store, session.id()));
            Ok("read-only until you type `gov: approve`. Hooks hold this, not the kernel".into())
        }
        Command::Approve => {
            session.state.phase.begin(Phase::Execute, Asker::Person, Vec::new())?;
            let notice = approve(host).context("nothing was approved")?;
            begin(host.session()?, conversation, Phase::Execute).context("nothing was approved")?;
            Ok(notice)
        }
        Command::Off | Command::On => {
            session.record(Entry::ReportOnly { on: command == Command::Off });
            Ok(status(session))
        }
        Command::Status => Ok(status(session)),
        Command::Undo => on_timeline(host, |timeline| Ok(timeline.undo())),
        Command::Redo => on_timeline(host, |timeline| Ok(timeline.redo())),
        Command::Diff => on_timeline(host, |timeline| Ok(timeline.diff())),
        Command::Unknown => {
            let words = Command::WORDS.map(|(word, _)| word).join(", ");
            bail!(
                "this prompt was held back, since the word after `gov:` is none of these: {words}"
            )
        }
    }
}

/// Makes what follows an approval revertible, and returns what the person is shown.
pub fn approve(host: &mut dyn Host) -> anyhow::Result<String> {
    on_timeline(host, |timeline| timeline.approve())?;
    Ok("approved. `gov: diff` shows what a turn has changed, and `gov: undo` takes it back".into())
}

fn on_timeline<T>(
    host: &mut dyn Host,
    act: impl FnOnce(&Undo<'_>) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let turn = Turn::current(host.session()?).context("there is no GOV_DIR")?;
    host.release()?;
    act(&turn.undo())
}

/// Begins a phase that a person has asked for. It holds only if both the mark and the ledger have it.
fn begin(session: &mut Session, conversation: &str, phase: Phase) -> anyhow::Result<()> {
    let entry = entry(session, phase)?;
    mark(session, conversation)
        .context("there is no GOV_DIR to keep the phase in")?
        .write(phase)?;
    forks::note_latest(session, (phase == Phase::Gather).then_some(conversation));
    enter(session, entry);
    session.recorder.sync();
    Ok(())
}

fn enter(session: &mut Session, entry: Entry) {
    tries(session).inspect(|tries| tries.discard());
    session.record(entry);
}

fn tries(session: &Session) -> Option<Tries<'_>> {
    Some(Tries::in_workspace(session.store.as_ref()?, &session.state.workspace, session.id()))
}

fn entry(session: &Session, phase: Phase) -> Result<Entry, phase::Refused> {
    let guards = match phase {
        Phase::Gather => phase::hook_guards(sandbox::try_works(&session.state.workspace, None)),
        Phase::Execute => Vec::new(),
    };
    session.state.phase.begin(phase, Asker::Person, guards)
}

fn mark(session: &Session, conversation: &str) -> Option<Mark> {
    Some(Mark::of(session.store.as_ref()?, conversation))
}

/// Call it for each payload, before [`follow_mark`]. It marks a conversation that goes on from a read-only
/// one, and tells `gov try` whose call is about to start it.
pub fn observe(session: &Session, input: &HookInput) {
    let (Some(store), state) = (&session.store, &session.state) else { return };
    let (id, at_prompt) = (input.conversation(), input.prompt().is_some());
    let is_new = !state.judge.knows(&input.actor) || at_prompt && !state.turns.has_prompts;
    let is_read_only = |id: &str| Mark::of(store, id).read() == Some(Phase::Gather);
    let mark = Mark::of(store, id);
    if is_new
        && input.actor.parent.is_none()
        && !state.phase.is_fixed
        && mark.read().is_none()
        && forks::parents(session, input).iter().any(|parent| is_read_only(parent))
        && let Err(error) = mark.write(Phase::Gather)
    {
        tracing::warn!(%error, "the fork is not read-only");
    }
    if at_prompt && input.actor.parent.is_none() {
        forks::note_latest(session, is_read_only(id).then_some(id));
    }
    let may_try = |event: &Event| match event {
        Event::Call(call) => matches!(&call.action, Action::Shell(line) if line.contains(" try ")),
        _ => false,
    };
    match (tries(session), state.phase.is_read_only()) {
        (Some(tries), true) if input.events.iter().any(may_try) => tries.claim(),
        (Some(tries), false) if input.events.iter().any(may_try) => tries.clear(),
        (Some(tries), true) if input.ends_turn() || input.ends_session => tries.release(),
        _ => {}
    }
}

/// Makes the session and a conversation's mark agree, and returns the phase if either has changed to it.
/// Only a prompt may lift read-only.
pub fn follow_mark(session: &mut Session, conversation: &str, at_prompt: bool) -> Option<Phase> {
    let (mark, state) = (mark(session, conversation)?, session.state.phase);
    let own = state.phase.unwrap_or_default();
    match mark.read() {
        Some(marked) if marked == own => None,
        None if own == Phase::Execute => None,
        Some(Phase::Execute) if !at_prompt && !state.is_fixed => None,
        Some(marked) if !state.is_fixed => {
            enter(session, entry(session, marked).ok()?);
            Some(marked)
        }
        marked => {
            if let Err(error) = mark.write(own) {
                tracing::warn!(%error, "the phase will not hold in a later session");
            }
            // A run's agent has begun another conversation, as by `/clear`.
            (marked.is_none() && !state.is_fixed).then_some(own)
        }
    }
}

/// What the model is told of the phase wherever it starts afresh.
pub fn briefing(session: &Session) -> Option<String> {
    let own = match session.state.phase.phase {
        _ if session.state.phase.is_fixed => None,
        Some(Phase::Gather) => Some(LOOK),
        Some(Phase::Execute) if session.state.phase.has_gathered => Some(IS_OVER),
        _ => None,
    };
    let about_tests = || session.state.judge.access.briefing(OWN_BINARY);
    own.map(|text| text.to_owned() + &about_tests()).or_else(|| session.briefing.clone())
}

/// Where the session stands, for `gov: status`.
fn status(session: &Session) -> String {
    let judge = &session.state.judge;
    let steps = text::count(judge.last_step(), "step");
    format!("{}, {steps}, session {}", judge.status(), session.id())
}
