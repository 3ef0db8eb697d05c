//! The short description of a call that the ledger keeps.

use std::borrow::Cow;

use super::event::Action;
use crate::redact;

/// What a call is about: redacted, shortened, and with no file contents.
pub fn of(action: &Action) -> String {
    let subject: Cow<'_, str> = match action {
        Action::Plan(items) => {
            items.iter().map(|item| item.text.as_str()).collect::<Vec<_>>().join("; ").into()
        }
        Action::EditTask { id, text: Some(text), .. } => format!("task {id}: {text}").into(),
        Action::EditTask { id, .. } => format!("task {id}").into(),
        Action::Shell(command) => return redact::command(command),
        Action::Files(changes) => {
            let mut paths: Vec<&str> = changes.iter().map(|file| file.path.as_str()).collect();
            paths.dedup();
            return redact::names(&paths.join(", "));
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
    redact::prose(&subject)
}
