//! The short description of a call that the ledger keeps.

use std::borrow::Cow;

use super::event::Action;
use crate::redact::summarise;
use crate::shell::{Change, FileChange};

/// What a call is about: redacted, shortened, and with no file contents.
pub fn of(action: &Action, contents: &[FileChange]) -> String {
    let subject: Cow<'_, str> = match action {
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
        Action::Ask
        | Action::ReadPlan
        | Action::Aside(_)
        | Action::Wait(_)
        | Action::Unknown(_) => "".into(),
    };
    summarise(&subject)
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
