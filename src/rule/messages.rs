//! What the model is told of a refusal or a stall.

use super::event::Refusal;
use super::governor::repeats::{FAILURES_PER_STALL, ROUNDS_PER_CIRCLE, SAME_CALLS_PER_STALL};
use super::governor::unattended::TURNS_PER_STALL;
use super::stall::{REPLIES_PER_STALL, Sign};

pub const NO_PROGRESS: &str = "NO_PROGRESS:";
/// How the reason starts with which `gov verify` sends an agent back to work.
pub const SENT_BACK: &str = "gov verify: ";
const NOT_RUN: &str = "This call was not run.";
const PLANNING_LOOP: &str = "PLANNING_LOOP:";
pub(super) const READ_ONLY: &str = "READ_ONLY:";

pub fn planning_loop(updates: u32, limit: u32, may_not_execute: bool) -> String {
    let action = if may_not_execute { "present your plan" } else { "start executing" };
    format!(
        "{PLANNING_LOOP} {updates} plan updates without execution.\n\
         Max allowed: {limit}\n\
         ACTION REQUIRED: Stop planning and {action}.\n\
         You can refine the plan once there are real results. If no change was asked for, give your answer now."
    )
}

pub fn no_progress(sign: Sign, call: &str) -> String {
    let (found, label) = match sign {
        Sign::Replies => {
            (format!("{REPLIES_PER_STALL} replies in a row brought nothing new"), "Repeated")
        }
        Sign::Circle => {
            (format!("the same edit had the same result {ROUNDS_PER_CIRCLE} times"), "Repeated")
        }
        Sign::SameCall => {
            (format!("the same call was made {SAME_CALLS_PER_STALL} times in a row"), "Repeated")
        }
        Sign::Failures => (format!("{FAILURES_PER_STALL} calls in a row failed"), "Latest"),
        Sign::Turns => return stalled_turns(),
    };
    format!(
        "{NO_PROGRESS} {found}.\n\
         {label} call: {}\n\
         ACTION REQUIRED: Try something else. If you are waiting for something, sleep first. \
         If you cannot go on, stop and report what blocks you.",
        call.trim()
    )
}

pub fn repeat_refused(sign: Sign, call: &str) -> String {
    format!("{}\n{NOT_RUN}", no_progress(sign, call))
}

pub fn stalled_turns() -> String {
    format!(
        "{NO_PROGRESS} at least {TURNS_PER_STALL} turns in a row brought nothing new, and no person started them.\n\
         ACTION REQUIRED: If you are waiting for something, sleep first. If you cannot go on, report what blocks you, \
         and if a goal is active, call update_goal with the status \"blocked\" now."
    )
}

pub fn halted(reason: Refusal) -> String {
    match reason {
        Refusal::NoProgress => {
            format!("{NO_PROGRESS} gov has stopped this run, after too many repeats. {NOT_RUN}")
        }
        _ => format!(
            "{PLANNING_LOOP} gov has stopped this run, after too many plan updates without execution."
        ),
    }
}

/// What the user is shown when a refusal with this message ends the turn.
pub fn stop_reason(message: &str) -> &'static str {
    match message.starts_with(NO_PROGRESS) {
        true => "gov stopped an agent that repeated itself (NO_PROGRESS).",
        false => "gov stopped a planning loop (PLANNING_LOOP).",
    }
}

pub const ONLY_PEOPLE_STEER: &str = "STEERING: a prompt that starts with `gov:` is a person's command, so this \
    call was not run. Ask the person to type it.";
pub const ONLY_PEOPLE_RUN: &str = "STEERING: `gov approve` or `gov verify` is a person's command, so this \
    call was not run. Ask the person to type it.";

/// Whether a hook's prompt is that of `gov verify`, which starts no turn. Some agents put a line or a tag before it.
pub fn is_sent_back(prompt: &str) -> bool {
    prompt.splitn(2, ['\n', '>']).any(|part| part.trim_start().starts_with(SENT_BACK))
}

/// The refusal that a tool's result holds, if the result is one of `gov`'s messages.
///
/// Agents put a few words of their own before it. The caller must know that the call failed: a file that
/// the agent read may hold the same text.
pub fn refusal_in(result: &str) -> Option<Refusal> {
    let start = &result[..result.floor_char_boundary(1500)];
    let says = |mark: &str, then: &str| {
        start
            .split_once(mark)
            .is_some_and(|(before, rest)| before.len() < 300 && rest.contains(then))
    };
    if says(PLANNING_LOOP, " plan updates without execution") {
        Some(Refusal::PlanningLoop)
    } else if says("STEERING:", "is a person's command") {
        Some(Refusal::Steering)
    } else if says(NO_PROGRESS, NOT_RUN) {
        Some(Refusal::NoProgress)
    } else {
        says(READ_ONLY, " nothing may be changed").then_some(Refusal::ReadOnly)
    }
}
