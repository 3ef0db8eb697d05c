//! Takes one payload of an agent's hook through a session, the same way under either host.

use super::receipt::TurnEnd;
use super::turn::Turn;
use super::{Session, findings, place, steering};
use crate::agents::{Agent, Finishing, HookInput};
use crate::rule::command::Command;
use crate::rule::event::{Actor, Event};
use crate::rule::judge::{Answer, Source};
use crate::rule::record::Record;
use crate::rule::step::{Phase, Verdict};
use crate::text;

/// Where a session is kept: in the memory of `gov run`, or in the file of installed hooks.
pub trait Host {
    /// The session, which no other hook gets until [`Self::release`].
    fn session(&mut self) -> anyhow::Result<&mut Session>;

    /// Lets other hooks go on. Call it before anything slow.
    fn release(&mut self) -> anyhow::Result<()>;
}

/// What a hook has to say beside its verdict.
#[derive(Default)]
pub struct Remarks {
    pub for_person: Vec<String>,
    pub for_model: Vec<String>,
}

impl Remarks {
    pub fn tell_person(&mut self, remark: impl std::fmt::Display) {
        self.for_person.push(text::block(remark.to_string().trim_end()).into());
    }

    fn notice(&self) -> String {
        Vec::from_iter(self.for_person.iter().map(|remark| format!("gov: {remark}"))).join("\n")
    }

    /// The answer that keeps a prompt from the model.
    fn hold_back(self) -> Answer {
        Answer { verdict: Verdict::Refused, notice: self.notice(), ..Answer::default() }
    }
}

pub fn handle(
    host: &mut dyn Host,
    agent: &'static dyn Agent,
    mut input: HookInput,
    mut remarks: Remarks,
) -> anyhow::Result<Answer> {
    let conversation = input.conversation();
    let session = host.session()?;
    // A prompt that comes while another conversation makes a call may be that model's, through its shell.
    let is_person = input.actor.parent.is_none()
        && session.working.as_deref().is_none_or(|id| id == conversation);
    let prompt = input.prompt().filter(|_| is_person);
    let command = prompt.and_then(Command::parse);

    if input.actor.parent.is_none() && !input.events.is_empty() {
        place::follow(session, input.folder.as_deref());
    }
    steering::observe(session, &input);
    if prompt.is_some() || is_person && !session.state.judge.knows(&input.actor) {
        match steering::follow_mark(session, conversation, prompt.is_some()) {
            Some(Phase::Gather) if command.is_none() => remarks
                .tell_person("this conversation is still read-only, until you type `gov: approve`"),
            Some(Phase::Execute) => {
                remarks.tell_person(steering::approve(host)?);
                remarks.for_model.push(steering::APPROVED.into());
            }
            _ => {}
        }
    }
    if let Some((command, has_text)) = command {
        let done = steering::steer(host, conversation, command);
        let goes_on = done.is_ok() && command.reaches_model(has_text);
        remarks.tell_person(done.unwrap_or_else(|error| format!("{error:#}")));
        if matches!(command, Command::Undo | Command::Redo) {
            host.session()?.sum_up();
        }
        if !goes_on {
            return Ok(remarks.hold_back());
        }
        remarks.for_model.extend((command == Command::Approve).then(|| steering::APPROVED.into()));
    }

    let session = host.session()?;
    let (is_prompt, ends_turn) = (input.prompt().is_some(), input.ends_turn());
    let ending = (is_prompt || ends_turn).then(|| Turn::current(session)).flatten();
    let was_open = session.state.turns.is_open();
    let subagent_in =
        input.actor.parent.as_ref().map(|_| place::workspace_at(session, input.folder.as_deref()));
    follow_work(session, &input);
    let (actor, blocked, finishing) =
        (input.actor.clone(), input.blocked.take(), input.hold_back_end());
    let (mut answer, records) = judge(session, agent, input, &mut remarks);
    Turn::follow_calls(host, &records, subagent_in.as_deref(), &mut remarks)?;
    if let Some(finishing) = finishing {
        let finishing = Some(finishing).filter(|_| answer.verdict == Verdict::Allowed);
        let last = finish(host, &actor, finishing, &mut remarks)?;
        answer = if last.verdict > answer.verdict { last } else { answer };
    } else if let Some(turn) = ending {
        turn.end(host, &mut remarks, TurnEnd { shows_receipt: was_open, ..TurnEnd::default() })?;
        remarks.for_model.extend(is_prompt.then(|| turn.undo().note_for_model()).flatten());
    }
    if ends_turn || is_prompt && was_open {
        host.session()?.sum_up();
    }
    if let Some(reason) = blocked {
        return Ok(Answer { verdict: Verdict::Refused, notice: reason, ..Answer::default() });
    }
    if agent.shows_notices_late() && (finishing.is_some() || !remarks.for_person.is_empty()) {
        let untold = &mut host.session()?.state.untold;
        untold.append(&mut remarks.for_person);
        untold.dedup();
        if finishing.is_some() {
            remarks.for_person = std::mem::take(untold);
        }
    }
    let message = match answer.verdict {
        Verdict::Allowed => remarks.for_model.join("\n\n"),
        Verdict::Refused | Verdict::Stopped => answer.message,
    };
    Ok(Answer { message, notice: remarks.notice(), ..answer })
}

/// Ends a turn that the model has finished, unless its verifying sends it back to work.
fn finish(
    host: &mut dyn Host,
    actor: &Actor,
    finishing: Option<Finishing>,
    remarks: &mut Remarks,
) -> anyhow::Result<Answer> {
    let session = host.session()?;
    let (state, turn) = (&session.state, Turn::current(session));
    let may_work = !state.phase.is_read_only() && state.judge.halted.is_none();
    let end = TurnEnd {
        shows_receipt: state.turns.is_open(),
        may_verify: finishing.is_some() && state.turns.is_open() && may_work,
        may_send_back: finishing.is_some_and(|it| it.can_send_back),
        time_limit: finishing.map(|it| it.time_limit),
    };
    let reason = turn.map(|turn| turn.end(host, remarks, end)).transpose()?.flatten();
    // The output of the verifying is news, as a report is.
    let event = if reason.is_some() { Event::Report } else { Event::TurnEnd };
    let (answer, _) = host.session()?.judge(Source::default(), actor, vec![event]);
    let sent_back = |message| Answer { verdict: Verdict::Refused, message, ..Answer::default() };
    Ok(reason.map_or(answer, sent_back))
}

/// Notes which conversation is in the middle of its calls.
fn follow_work(session: &mut Session, input: &HookInput) {
    if input.ends_turn() || input.ends_session {
        session.working.take_if(|id| *id == input.actor.id);
        keep_findings(session, input);
    } else if input.has_call() && input.actor.parent.is_none() {
        session.working.get_or_insert_with(|| input.actor.id.clone());
    }
}

fn judge(
    session: &mut Session,
    agent: &'static dyn Agent,
    input: HookInput,
    remarks: &mut Remarks,
) -> (Answer, Vec<Record>) {
    let (info, transcript) = (agent.info(), input.transcript.as_deref());
    let source = Source { agent: Some(info.name), transcript, marks_replies: info.marks_replies };
    let (answer, records) = session.judge(source, &input.actor, input.events);
    if answer.verdict == Verdict::Allowed {
        let briefing = input.takes_briefing.then(|| steering::briefing(session)).flatten();
        let note = input.takes_note.then(|| session.state.judge.take_note(&input.actor)).flatten();
        remarks.for_model.splice(..0, briefing);
        remarks.for_model.extend(note);
    }
    (answer, records)
}

/// A run with two phases keeps its findings itself.
fn keep_findings(session: &Session, input: &HookInput) {
    let phase = session.state.phase;
    if phase.is_read_only()
        && !phase.is_fixed
        && let (Some(store), Some(message)) = (&session.store, &input.last_message)
        && !message.trim().is_empty()
        && let Err(error) = findings::add(store, session.id(), message)
    {
        tracing::warn!(%error, "the findings are not kept");
    }
}
