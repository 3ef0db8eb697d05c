//! Handles `gov step`.

use super::handler::Handler;
use super::handler::Reports;
use crate::redact::summarise;
use crate::rule::event::{Action, Actor, Call, Done, Event};
use crate::rule::judge::Source;
use crate::rule::plan_files;
use crate::rule::record::{Entry, Usage};
use crate::rule::result::CallResult;
use crate::rule::step::Verdict;
use crate::run::socket::protocol::{StepRequest, StepWhat};

impl Handler {
    /// The message of a refusal, the note of a stall, or nothing.
    pub(super) fn step(&mut self, request: StepRequest) -> String {
        let actor = Actor { id: request.actor, parent: request.parent };
        let at = self.recorder.now();
        let number = self.judge.actor(at, Source::default(), &actor);
        let tool = request.tool.as_deref().unwrap_or("step");
        let call = |action| Event::Call(Call::new(None, tool, action));
        let event = match request.what {
            StepWhat::Step { .. } if !request.items.is_empty() => call(Action::Plan(
                request.items.iter().map(|line| plan_files::parse_item(line)).collect(),
            )),
            StepWhat::Step { kind, text } => {
                call(Action::Fixed { kind, reason: "the program says so", what: text })
            }
            StepWhat::Shell(command) => call(Action::Shell(command)),
            StepWhat::Done => {
                let is_known = request.failed || request.result.is_some();
                let result = is_known.then(|| {
                    CallResult::masked(request.failed, &request.result.unwrap_or_default())
                });
                Event::Done(Done { result, ..Done::default() })
            }
            StepWhat::Prompt(text) => Event::Prompt(text),
            StepWhat::Usage { model, input, cache_read, cache_write, output } => {
                let steps = match self.reports.entry(number).or_insert(Reports::Before) {
                    Reports::After(steps) => std::mem::take(steps),
                    Reports::Before => vec![self.judge.last_step() + 1],
                };
                let (actor, model) = (Some(number), model.as_deref().map(summarise));
                self.record(Entry::Usage(Usage {
                    actor,
                    model,
                    steps,
                    input,
                    cache_read,
                    cache_write,
                    output,
                    ..Usage::default()
                }));
                return String::new();
            }
        };
        let is_call = matches!(event, Event::Call(_));
        let answer = self.handle(Source::default(), &actor, vec![event]);
        if is_call
            && let Reports::After(steps) =
                self.reports.entry(number).or_insert(Reports::After(Vec::new()))
        {
            steps.push(self.judge.last_step());
        }
        if answer.verdict == Verdict::Stopped {
            self.stop.give(false);
        }
        match is_call {
            true => answer.message,
            false => self.judge.take_note(&actor).unwrap_or_default(),
        }
    }
}
