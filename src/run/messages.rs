//! Finds an agent's plan: in the file of its own plan mode, or among its messages, since a person may go
//! on talking after it.

use std::fs;
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, SystemTime};

use super::prompts::needs_no_changes;
use crate::agents;
use crate::agents::files::read_text;
use crate::kind::Kind;
use crate::ledger::Ledger;
use crate::rule::plan_files::PlanFiles;
use crate::rule::record::Entry;
use crate::run::Run;

/// A session keeps only the latest message, until the next prompt. Nobody types one faster than this.
const INTERVAL: Duration = Duration::from_millis(20);

/// Calls `run`, and gives the last message of each turn that ended meanwhile.
pub fn during<T>(run: &Run, start: impl FnOnce() -> T) -> (T, Vec<String>) {
    let latest = || run.conversation().and_then(|latest| latest.last_message);
    let (running, ended) = channel::<()>();
    std::thread::scope(|scope| {
        let mut seen = latest();
        let watcher = scope.spawn(move || {
            let mut messages = Vec::new();
            loop {
                let is_over = ended.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout);
                let now = latest();
                if now != seen {
                    messages.extend(now.clone().filter(|text| !text.trim().is_empty()));
                    seen = now;
                }
                if is_over {
                    return messages;
                }
            }
        });
        let result = start();
        drop(running);
        (result, watcher.join().unwrap_or_default())
    })
}

/// The plan that an agent last wrote in its own plans folder, if that was after `since`. In its plan mode
/// it puts that file before the person, and may never repeat it in a message.
pub fn written_plan(run: &Run, since: SystemTime) -> Option<String> {
    let ledger = Ledger::read(&run.setup.store.as_ref()?.ledger_path(&run.id)).ok()?;
    let folders = PlanFiles::new(&agents::plan_folders());
    let is_new = |file: &Path| {
        fs::metadata(file).is_ok_and(|it| it.is_file() && it.modified().is_ok_and(|at| at >= since))
    };
    let file = ledger.records.iter().rev().find_map(|record| match &record.entry {
        Entry::Step(step) if step.kind == Kind::Plan && step.refused.is_none() => {
            let file = run.setup.workspace.join(step.paths.first()?);
            (folders.matches(&file, None) && is_new(&file)).then_some(file)
        }
        _ => None,
    })?;
    Some(read_text(&file)).filter(|plan| !plan.trim().is_empty())
}

/// Whether there is a plan with something to do, and all that the person should read.
pub fn with_written_plan(written: Option<String>, messages: &[String]) -> (bool, String) {
    let (stands, said) = (plan_stands(messages), plan_among(messages));
    match written {
        None => (stands, said),
        Some(plan) if said.is_empty() => (!needs_no_changes(&plan), plan),
        Some(plan) => (
            stands || !needs_no_changes(&plan),
            format!("{}\n\n[The agent also said]\n{said}", plan.trim_end()),
        ),
    }
}

/// The latest message with a plan, and those after it, which may amend it. With no such message, all.
pub fn plan_among(messages: &[String]) -> String {
    let start = messages.iter().rposition(|message| has_plan(message)).unwrap_or(0);
    messages[start..].join("\n\n[A later message]\n")
}

/// An answer to "thanks" may well end with `NO_CHANGES`, so that line does not outweigh a plan.
fn plan_stands(messages: &[String]) -> bool {
    messages.iter().rfind(|message| has_plan(message)).is_some_and(|plan| !needs_no_changes(plan))
}

/// Whether a line is the heading that the model was asked for, in any markup.
fn has_plan(message: &str) -> bool {
    message.lines().any(|line| {
        let heading = line.split(':').next().unwrap_or_default();
        let heading = heading.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        matches!(&*heading, "plan" | "revised plan" | "updated plan" | "findings and plan")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_plan_is_shown_with_what_followed_it() {
        for (messages, shown, stands) in [
            (&["Which file?", "## Plan\nA"][..], "## Plan\nA", true),
            (&["**Plan:** A", "Revised plan: B", "Yes"], "Revised plan: B|Yes", true),
            (&["Plan: A", "Welcome\nNO_CHANGES"], "Plan: A|Welcome\nNO_CHANGES", true),
            (&["Plan: A", "Plan: none\nNO_CHANGES"], "Plan: none\nNO_CHANGES", false),
            (&["Fix a.py", "The plan is safe"], "Fix a.py|The plan is safe", false),
            (&[], "", false),
        ] {
            let messages = Vec::from_iter(messages.iter().map(|text| text.to_string()));
            let found = plan_among(&messages).replace("\n\n[A later message]\n", "|");
            assert_eq!((&*found, plan_stands(&messages)), (shown, stands));
        }
    }
}
