//! Handles `gov step`.

use foldhash::HashMap;

use super::socket::protocol::{StepRequest, StepWhat};
use crate::redact;
use crate::rule::event::{Action, Actor, Call, Done, Event};
use crate::rule::judge::{Answer, Source};
use crate::rule::plan_files;
use crate::rule::record::{ActorNumber, Entry, Record, StepNumber, Usage};
use crate::rule::result::CallResult;
use crate::session::{Session, place};
use crate::testing;

/// Which steps the tokens of `gov step usage` belong to. An actor's first report settles it.
pub enum Reports {
    /// None yet, or each follows its steps. Holds those since the last.
    After(Vec<StepNumber>),
    /// Each comes before its step.
    Before,
}

/// The answer's message is that of a refusal, the note of a stall, or nothing.
pub fn handle(
    session: &mut Session,
    reports: &mut HashMap<ActorNumber, Reports>,
    request: StepRequest,
) -> (Answer, Vec<Record>) {
    let actor = Actor { id: request.actor, parent: request.parent };
    let number = session.state.judge.actor(session.recorder.now(), Source::default(), &actor);
    place::follow(session, None);
    let call = |action| Event::Call(Call::new(None, &request.tool, action));
    let event = match request.what {
        StepWhat::Step { kind, text } => {
            call(Action::Fixed { kind, reason: "the program says so", what: text })
        }
        StepWhat::Plan(items) => {
            call(Action::Plan(items.iter().map(|line| plan_files::parse_item(line)).collect()))
        }
        StepWhat::Shell(command) => call(Action::Shell(command)),
        StepWhat::Done { failed, result } => {
            let is_known = failed || result.is_some();
            let result = is_known.then(|| {
                let text = result.unwrap_or_default();
                let mut result = CallResult::masked(failed, &text);
                result.output = Some(testing::Output::new(&text, Some(!failed)));
                result
            });
            Event::Done(Done { result, ..Done::default() })
        }
        StepWhat::Prompt(text) => Event::Prompt(text),
        StepWhat::Usage { model, input, cache_read, cache_write, output } => {
            let steps = match reports.entry(number).or_insert(Reports::Before) {
                Reports::After(steps) => std::mem::take(steps),
                Reports::Before => vec![session.state.judge.last_step() + 1],
            };
            let (actor, model) = (Some(number), model.as_deref().map(redact::names));
            let tokens = Usage { input, cache_read, cache_write, output, ..Usage::default() };
            session.record(Entry::Usage(Usage { actor, model, steps, ..tokens }));
            return Default::default();
        }
    };
    let is_call = matches!(event, Event::Call(_));
    let (mut answer, records) = session.judge(Source::default(), &actor, vec![event]);
    let judge = &mut session.state.judge;
    if !is_call {
        answer.message = judge.take_note(&actor).unwrap_or_default();
    } else if let Reports::After(steps) =
        reports.entry(number).or_insert(Reports::After(Vec::new()))
    {
        steps.push(judge.last_step());
    }
    (answer, records)
}
