//! Codex's patch format, as its `apply_patch` tool and command take it.

use super::change::{Change, FileChange};

/// The changes of a patch: an added file is `Whole`, each hunk of an update is an `Edit` with its
/// context on both sides, and a move is a `Delete` and a `Whole`.
pub fn patch_changes(patch: &str) -> Vec<FileChange> {
    let mut changes = Vec::new();
    let mut lines = patch.lines().peekable();
    while let Some(line) = lines.next() {
        let Some((action, path)) = header(line) else { continue };
        let body = std::iter::from_fn(|| lines.next_if(|line| !ends_file(line, action)));
        let room = if path.len() > MAX_PATH { 0 } else { MAX_HUNKS.saturating_sub(changes.len()) };
        let mut push = |path: &str, change| changes.push(FileChange { path: path.into(), change });
        match action {
            Action::Add => {
                let added = body.filter_map(|line| line.strip_prefix('+'));
                push(path, Change::Whole(Some(added.flat_map(|line| [line, "\n"]).collect())));
            }
            Action::Delete => push(path, Change::Delete),
            Action::Update => {
                let mut body = body.peekable();
                match body.peek().and_then(|line| line.strip_prefix("*** Move to:")) {
                    Some(target) if target.trim() != path => {
                        push(path, Change::Delete);
                        push(target.trim(), Change::Whole(None));
                    }
                    _ => hunks(body, room).into_iter().for_each(|change| push(path, change)),
                }
            }
        }
    }
    changes
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Add,
    Delete,
    Update,
}

/// Each hunk gets a copy of its path. Past either limit, a file's hunks are reported as one `Partial`.
const MAX_HUNKS: usize = 10_000;
const MAX_PATH: usize = 1024;

fn header(line: &str) -> Option<(Action, &str)> {
    let (action, path) = line.trim_start().strip_prefix("*** ")?.split_once(" File:")?;
    let action = match action {
        "Add" => Action::Add,
        "Delete" => Action::Delete,
        "Update" => Action::Update,
        _ => return None,
    };
    Some((action, path.trim()))
}

/// In an update, an indented header is a line of context.
fn ends_file(line: &str, action: Action) -> bool {
    let is_context = action == Action::Update && line.starts_with(' ');
    !is_context && (header(line).is_some() || line.trim() == "*** End Patch")
}

fn hunks<'a>(lines: impl Iterator<Item = &'a str>, room: usize) -> Vec<Change> {
    let mut edits = Vec::new();
    let (mut old, mut new) = (String::new(), String::new());
    for line in lines.chain(["@@"]) {
        match line.split_at_checked(1).unwrap_or((" ", line)) {
            ("@", _) if old.is_empty() && new.is_empty() => {}
            ("@", _) if edits.len() == room => return vec![Change::Partial],
            ("@", _) => edits.push(Change::Edit {
                old: std::mem::take(&mut old),
                new: std::mem::take(&mut new),
            }),
            ("-", text) => old.extend([text, "\n"]),
            ("+", text) => new.extend([text, "\n"]),
            (" ", text) => {
                old.extend([text, "\n"]);
                new.extend([text, "\n"]);
            }
            _ => {}
        }
    }
    if edits.is_empty() { vec![Change::Partial] } else { edits }
}
