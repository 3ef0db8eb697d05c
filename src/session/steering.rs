//! The `gov:` prompts, by which a person steers from the agent's own prompt box.

use std::path::Path;

use anyhow::{Context, bail};

use super::hook::Host;
use super::phase::{self, Asker, Mark};
use super::turn::Turn;
use super::undo::Undo;
use super::{Session, findings};
use crate::agents::{Agent, AgentCommand};
use crate::process::lookup;
use crate::rule::command::Command;
use crate::rule::record::Entry;
use crate::rule::step::Phase;
use crate::{sandbox, text};

const LOOK: &str = "You are in a read-only gathering phase: nothing may be changed, and attempts are refused. \
    Investigate the task that follows `gov: look` in the prompt: read and search files, and use shell commands \
    that only read. End your turn with your findings and a short, concrete plan. The person approves it by \
    typing `gov: approve`.";
const IS_OVER: &str = "The read-only gathering phase is over: earlier instructions not to change anything no longer apply.";
/// What the model is told once, at the prompt that approves.
pub const APPROVED: &str =
    "The plan is approved. Carry it out, with any note that follows `gov: approve` in the prompt.";

/// The conversation in which a person has typed.
#[derive(Clone, Copy)]
pub struct Conversation<'a> {
    pub agent: &'static dyn Agent,
    pub id: &'a str,
}

/// Carries out a command, and returns what the person is shown.
pub fn steer(
    host: &mut dyn Host,
    conversation: Conversation<'_>,
    command: Command,
) -> anyhow::Result<String> {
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
fn begin(
    session: &mut Session,
    conversation: Conversation<'_>,
    phase: Phase,
) -> anyhow::Result<()> {
    let entry = entry(session, conversation.agent, phase)?;
    mark(session, conversation)
        .context("there is no GOV_DIR to keep the phase in")?
        .write(phase)?;
    session.record(entry);
    session.recorder.sync();
    Ok(())
}

fn entry(session: &Session, agent: &dyn Agent, phase: Phase) -> Result<Entry, phase::Refused> {
    let guards = match phase {
        Phase::Gather => phase::hook_guards(can_try(agent, &session.state.workspace)),
        Phase::Execute => Vec::new(),
    };
    session.state.phase.begin(phase, Asker::Person, guards)
}

fn mark(session: &Session, conversation: Conversation<'_>) -> Option<Mark> {
    Some(Mark::of(session.store.as_ref()?, conversation.id))
}

/// Makes the session and a conversation's mark agree, and returns the phase if the session has changed to it.
/// Only a prompt may lift read-only.
pub fn follow_mark(
    session: &mut Session,
    conversation: Conversation<'_>,
    at_prompt: bool,
) -> Option<Phase> {
    let (mark, state) = (mark(session, conversation)?, session.state.phase);
    let own = state.phase.unwrap_or_default();
    match mark.read() {
        Some(marked) if marked == own => None,
        None if own == Phase::Execute => None,
        Some(Phase::Execute) if !at_prompt && !state.is_fixed => None,
        Some(marked) if !state.is_fixed => {
            session.record(entry(session, conversation.agent, marked).ok()?);
            Some(marked)
        }
        _ => {
            if let Err(error) = mark.write(own) {
                tracing::warn!(%error, "the phase will not hold in a later session");
            }
            None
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
    own.map(String::from).or_else(|| session.briefing.clone())
}

/// Where the session stands, for `gov: status`.
fn status(session: &Session) -> String {
    let judge = &session.state.judge;
    let steps = text::count(judge.last_step(), "step");
    format!("{}, {steps}, session {}", judge.status(), session.id())
}

/// Whether the model's shell can run `gov try`. The mode of an agent's own sandbox is not known to a hook.
fn can_try(agent: &dyn Agent, workspace: &Path) -> bool {
    let argv = [agent.info().name.into()];
    let agents = sandbox::Agents { command: AgentCommand::find(&argv), argv: &argv, workspace };
    agent.info().phases.sandbox.is_none()
        && lookup::programs("gov".as_ref()).next().is_some()
        && agents.trial(None) == Some(true)
}
