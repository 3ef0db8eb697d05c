//! The lines that tell a person what a turn changed, and what an undo, a revert or a redo did.

use std::path::Path;

use crate::git;
use crate::text::{self, count};
use crate::workspace::{
    Change, ChangedFile, GitRef, Node, Part, Planned, RelPath, Restore, RestoreKind, Target,
    Timeline, TurnChanges, changes_to_list,
};

/// Where a command was given, and so how the next is spelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asked {
    InShell,
    InPrompt,
}

pub fn name(path: &Path) -> String {
    text::line(&path.to_string_lossy()).into_owned()
}

/// Why its contents are not shown or cannot be had back, if there is a reason.
pub fn remark(file: &ChangedFile) -> Option<&'static str> {
    match file {
        ChangedFile { is_undoable: false, .. } => Some("cannot be undone"),
        ChangedFile { is_outside: true, .. } => Some("outside the workspace"),
        ChangedFile { is_ignored: true, .. } => Some("ignored"),
        _ => None,
    }
}

/// A line for each of the first `most` files, and their sum.
pub fn stat(changes: &TurnChanges, most: usize) -> Vec<String> {
    let widths = changes.files.iter().take(most).map(|file| name(&file.path).chars().count());
    let width = widths.max().unwrap_or_default().min(60);
    let (mut lines, mut added, mut removed) = (Vec::new(), 0, 0);
    for file in &changes.files {
        let counts = changes.lines(file);
        counts.inspect(|counts| (added, removed) = (added + counts.0, removed + counts.1));
        let detail = match counts {
            Some((added, removed)) if file.is_undoable => format!("+{added} -{removed}"),
            _ => remark(file)
                .unwrap_or(if changes.is_expired { "expired" } else { "binary" })
                .to_owned(),
        };
        lines.push(format!("{:<8} {:<width$}  {detail}", file.change, name(&file.path)));
    }
    if lines.len() > most {
        lines.truncate(most);
        lines.push(format!("and {} more", changes.files.len() - most));
    }
    let sum = if changes.is_expired { String::new() } else { format!(" (+{added} -{removed})") };
    lines.push(format!("{} changed{sum}", count(changes.files.len(), "file")));
    lines.extend(changes.is_partial.then(|| PARTIAL.to_owned()));
    lines
}

pub const PARTIAL: &str = "commands ran with no snapshot of the workspace, so of their changes only those to paths that they name are known";

pub fn nothing_to_do(timeline: &Timeline, target: Target) -> String {
    let has_changed = timeline.spans().iter().any(|span| span.changed_files);
    match target {
        Target::Restore(_) if timeline.restores().next().is_some() => {
            "it has been redone already".into()
        }
        Target::Restore(_) => {
            "nothing has been undone or reverted, so there is nothing to redo".into()
        }
        Target::Turn(Some(turn)) if timeline.spans_of_turn(turn).is_empty() => {
            format!("turn {turn} changed no file")
        }
        Target::Turn(Some(turn)) => format!("turn {turn} has been undone already"),
        Target::Turn(None) if has_changed => "every turn has been undone already".into(),
        Target::Session if !timeline.spans_of_session().is_empty() => {
            "it has been reverted already".into()
        }
        Target::Session if has_changed => "no file was changed since its approval".into(),
        Target::Turn(None) | Target::Session => "no turn has changed a file".into(),
    }
}

/// `forced` is the command that goes ahead all the same.
pub fn stopped(restore: &Restore, forced: &str) -> String {
    format!(
        "nothing was touched, because {}\n{forced} goes ahead all the same, and keeps a copy of what it \
         overwrites. `-- PATH…` chooses files",
        text::block(&restore.obstacles.join("\nand "))
    )
}

/// Each of a list that every part has, by its shown path.
fn each<'a, T, I: Iterator<Item = T>>(
    restore: &'a Restore,
    list: impl Fn(&'a Planned) -> I,
    describe: impl Fn(&dyn Fn(&RelPath) -> String, T) -> String,
) -> Vec<String> {
    let mut all = Vec::new();
    for part in &restore.parts {
        all.extend(list(part).map(|item| describe(&|path| name(&part.shown(path)), item)));
    }
    all
}

fn listed(part: &Planned) -> impl Iterator<Item = &Change> {
    changes_to_list(&part.plan.changes).into_iter().filter(|change| change.old != change.new)
}

/// A line for each thing that it would do.
pub fn planned(restore: &Restore) -> Vec<String> {
    let verb = |change: &Change| if change.new == Node::Absent { "remove" } else { "restore" };
    let moves = each(
        restore,
        |it| it.plan.moves.iter(),
        |name, it| format!("move     {} to {}", name(&it.from), name(&it.to)),
    );
    [
        each(restore, listed, |name, it| format!("{:<8} {}", verb(it), name(&it.path))),
        moves,
        each(
            restore,
            |it| it.plan.staying.iter(),
            |name, it| format!("leave    {}", name(&it.path)),
        ),
    ]
    .concat()
}

/// Whether all that was to be taken back could be.
pub fn is_complete(restore: &Restore) -> bool {
    !restore.is_partial && restore.done.iter().all(|part| part.effects.lost.is_empty())
}

pub fn restored(restore: &Restore, asked: Asked) -> Vec<String> {
    let gov = if asked == Asked::InPrompt { "gov:" } else { "gov" };
    let in_part = if restore.row.only.is_empty() && is_complete(restore) { "" } else { " in part" };
    let (done, opposite) = match (restore.row.kind, restore.turn) {
        (RestoreKind::Revert, Some(turn)) => {
            (format!("turn {turn} undone{in_part}"), format!("{gov} redo"))
        }
        (RestoreKind::Revert, None) => (format!("reverted{in_part}"), format!("{gov} redo")),
        _ => (format!("redone{in_part}"), format!("gov revert --undo={}", restore.number)),
    };
    let files = each(restore, listed, |name, change| name(&change.path));
    let removed = restore.parts.iter().flat_map(listed).filter(|it| it.new == Node::Absent).count();
    let mut lines = vec![match files.len() {
        0 if restore.parts.iter().any(|part| !part.plan.moves.is_empty()) => {
            format!("{done}. `{opposite}` takes this back")
        }
        0 if !is_complete(restore) => "nothing could be restored".to_owned(),
        0 => format!("{done}: no file had to change"),
        all => format!(
            "{done}: {} restored, {removed} removed ({}). `{opposite}` takes this back",
            count(all - removed, "file"),
            text::short_list(files, 5)
        ),
    }];
    let moves = each(
        restore,
        |it| it.plan.moves.iter(),
        |name, it| format!("{} to {}", name(&it.from), name(&it.to)),
    );
    let staying = each(restore, |it| it.plan.staying.iter(), |_, found| found.to_string());
    let conflicts = each(restore, |it| it.plan.conflicts.iter(), |name, path| name(path));
    let folders = each(restore, |it| it.kept_folders.iter(), |name, path| name(path));
    lines.extend(list("moved, as there is no copy", moves, 100));
    lines.extend(list("left in place, as the turn may only have moved them there", staying, 100));
    lines.extend(list("later edits were overwritten in", conflicts, 10));
    lines.extend(list("these folders stay, as they hold other files", folders, 10));
    lines.extend(restore.parts.iter().flat_map(broken_repositories));
    lines.extend(limits(&restore.done, restore.is_partial));
    lines
}

fn list<T: std::fmt::Display>(
    what: &str,
    items: impl IntoIterator<Item = T>,
    most: usize,
) -> Option<String> {
    Some(text::short_list(items, most))
        .filter(|it| !it.is_empty())
        .map(|it| format!("{what}: {it}"))
}

/// What was done that is not taken back.
pub fn limits(parts: &[Part], is_partial: bool) -> Vec<String> {
    let mut lines = Vec::from_iter(is_partial.then(|| PARTIAL.to_owned()));
    for part @ Part { effects, .. } in parts {
        let describe = |it: &Change| format!("{} ({})", name(&part.shown(&it.path)), it.kind());
        // Of a file that both changed, the turn's part is taken back.
        let is_left =
            |it: &&Change| effects.changes.binary_search_by(|own| own.path.cmp(&it.path)).is_err();
        let others = changes_to_list(&effects.others).into_iter().filter(is_left).map(describe);
        lines.extend(list(
            "cannot be restored, as no copy was kept",
            effects.lost.iter().map(describe),
            100,
        ));
        lines.extend(list("left alone, as no call of the turn can have changed them", others, 20));
        lines.extend(list(
            "left alone, as they are ignored",
            effects.left_out.iter().map(describe),
            10,
        ));
        if effects.changes.is_empty() {
            lines.extend(list("did not look inside ignored folders", &effects.ignored_folders, 5));
        }
        lines.extend(effects.lost_refs.iter().map(lost_ref));
        if let Some((start, end)) = &effects.moved_head {
            let short = |commit: &Option<String>| {
                commit.as_deref().map_or("no commit", |id| id.get(..12).unwrap_or(id)).to_owned()
            };
            let hint = match (start, &effects.pulled) {
                (Some(_), None) => format!(". `git reset {}` would drop its commits", short(start)),
                _ => String::new(),
            };
            let (start, end) = (short(start), short(end));
            lines.push(format!(
                "HEAD moved from {start} to {end}. gov restores files and rewrites no history{hint}"
            ));
        } else if effects.staged {
            lines.push(
                "some changes were staged, and gov never touches git's index. See `git status`"
                    .into(),
            );
        }
        let committed = text::short_list(&effects.committed_in, 10);
        if !committed.is_empty() {
            lines.push(format!(
                "the turn committed or changed refs in {committed}. gov rewrites no history"
            ));
        }
    }
    lines
}

fn lost_ref(GitRef { name, commit }: &GitRef) -> String {
    let quote = |name| shlex::try_quote(name).unwrap_or_default();
    let (what, cure) = match (name.strip_prefix("refs/heads/"), name.strip_prefix("refs/tags/")) {
        (Some(branch), _) => {
            (format!("the branch {branch}"), format!("branch -f {}", quote(branch)))
        }
        (_, Some(tag)) => (format!("the tag {tag}"), format!("tag -f {}", quote(tag))),
        _ => ("a stash entry".to_owned(), "stash store".to_owned()),
    };
    text::line(&format!("{what} was deleted or rewritten. To get it back: git {cure} {commit}"))
        .into_owned()
}

/// A submodule's or worktree's `.git` file points into the workspace's `.git`, which is never touched.
fn broken_repositories(part: &Planned) -> Vec<String> {
    let Some(top) = &part.root else { return Vec::new() };
    let links = part
        .plan
        .changes
        .iter()
        .filter(|it| it.path.name() == b".git" && it.new.digest().is_some());
    let describe = |folder: RelPath| {
        let command = git::repair_command(top, &top.join(folder.path()))?;
        Some(format!(
            "git does not work in {folder}, since the turn moved or removed it with git. To mend that, run in {}: {}",
            name(top),
            text::line(&command)
        ))
    };
    links.map(|link| link.path.parent()).filter_map(describe).collect()
}
