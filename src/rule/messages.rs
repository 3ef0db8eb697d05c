//! What the model is told of a refusal, and what the ledger is told of a call.

use std::borrow::Cow;

use super::event::{Action, Refusal};
use crate::shell::{Change, FileChange};

const PLANNING_LOOP: &str = "PLANNING_LOOP:";
const READ_ONLY: &str = "READ_ONLY:";

pub fn planning_loop(updates: u32, limit: u32, may_not_execute: bool) -> String {
    let action = if may_not_execute { "present your plan" } else { "start executing" };
    format!(
        "{PLANNING_LOOP} {updates} plan updates without execution.\n\
         Max allowed: {limit}\n\
         ACTION REQUIRED: Stop planning and {action}.\n\
         You can refine the plan once there are real results. If no change was asked for, give your answer now."
    )
}

pub fn halted() -> String {
    format!(
        "{PLANNING_LOOP} gov has stopped this run, after too many plan updates without execution."
    )
}

pub fn read_only(reason: &str, confined: bool) -> String {
    let checks = if confined { ", and run well-known test and check commands" } else { "" };
    format!(
        "{READ_ONLY} nothing may be changed in this phase, so this call was not run ({reason}).\n\
         You may read and search files, use shell commands that only read{checks}.\n\
         Do not look for another way to make the change: end your turn with your findings and your plan."
    )
}

/// The refusal that a tool's result holds, if the result is one of `gov`'s messages.
///
/// Agents put a few words of their own before it. The caller must know that the call failed: a file that
/// the agent read may hold the same text.
pub fn refusal_in(result: &str) -> Option<Refusal> {
    let start = &result[..result.floor_char_boundary(300)];
    let says = |mark: &str, then: &str| {
        start.split_once(mark).is_some_and(|(_, rest)| rest.contains(then))
    };
    if says(PLANNING_LOOP, " plan updates without execution") {
        Some(Refusal::PlanningLoop)
    } else {
        says(READ_ONLY, " nothing may be changed").then_some(Refusal::ReadOnly)
    }
}

/// What a call is about, with no file contents. It is not yet redacted or shortened.
pub fn subject<'a>(action: &'a Action, contents: &[FileChange]) -> Cow<'a, str> {
    match action {
        Action::Plan(items) => {
            items.iter().map(|item| item.text.as_str()).collect::<Vec<_>>().join("; ").into()
        }
        Action::EditTask { id, text: Some(text), .. } => format!("task {id}: {text}").into(),
        Action::EditTask { id, .. } => format!("task {id}").into(),
        Action::Shell(command) => without_contents(command, contents).into(),
        Action::Files(changes) => {
            let mut paths: Vec<&str> = changes.iter().map(|file| file.path.as_str()).collect();
            paths.dedup();
            paths.join(", ").into()
        }
        Action::NewTask(what)
        | Action::Spawn(what)
        | Action::Look { what, .. }
        | Action::Fixed { what, .. } => what.into(),
        Action::Ask | Action::Aside(_) | Action::Unknown(_) => "".into(),
    }
}

/// The first line alone, since here-documents and scripts follow it, less any text that it echoes into a file.
fn without_contents(command: &str, contents: &[FileChange]) -> String {
    let command = command.trim();
    let mut shown = command
        .split_once('\n')
        .map_or_else(|| command.to_owned(), |(first, _)| format!("{first} …"));
    for file in contents.iter().take(8) {
        let (Change::Whole(Some(text)) | Change::Edit { new: text, .. }) = &file.change else {
            continue;
        };
        for line in
            text.lines().take(20).filter(|line| line.len() >= 4 && !file.path.contains(line))
        {
            shown = shown.replacen(line, "…", 1);
        }
    }
    shown
}
