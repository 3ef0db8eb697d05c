//! Runs a revert, and tells the user about a checkpoint, a phase's changes and what a revert did.

mod leftovers;
mod overlap;

use anyhow::bail;

pub use self::leftovers::{stop_leftovers, tell_running, tell_stopped};
use crate::text::{count, tell};
use crate::workspace::{
    Checkpoint, Coverage, Direction, Effects, Extent, GitRef, LeftOutReason, Node, Plan, Request,
    Restored, changes_to_list,
};
use crate::{git, text};

pub fn describe_coverage(coverage: &Coverage) -> String {
    let mut left_out = Vec::new();
    for reason in LeftOutReason::ALL {
        let paths = coverage.left_out.iter().filter(|(own, _)| *own == reason);
        let paths = text::short_list(paths.map(|(_, path)| path), 4);
        if !paths.is_empty() {
            left_out.push(format!("{} ({paths})", reason.describe()));
        }
    }
    let left_out = match left_out.is_empty() {
        true => "what git ignores".to_owned(),
        false => format!("what is {}", left_out.join(" or ")),
    };
    let earlier = match coverage.earlier {
        0 => "",
        _ => ". `gov revert --list` shows how to get back what earlier reverts removed",
    };
    format!(
        "checkpoint of {} taken. It leaves out {left_out}{earlier}",
        count(coverage.files, "file")
    )
}

/// "2 files changed: a.py (modified), b.py (created)".
pub fn summary(effects: &Effects) -> String {
    let (named, moved) =
        (changes_to_list(&effects.changes), text::short_list(effects.moved_in(), 5));
    match named.len() {
        0 if !moved.is_empty() => format!("moved: {moved}"),
        0 => "no file changed, but gov did not look inside ignored folders".to_owned(),
        files => {
            let also = if moved.is_empty() { moved } else { format!("; moved: {moved}") };
            format!("{} changed: {}{also}", count(files, "file"), text::short_list(named, 5))
        }
    }
}

/// Warns of what the phase did that cannot be reverted.
pub fn warn_irreversible(effects: &Effects) {
    if !effects.left_out.is_empty() {
        tell(format_args!(
            "not in the checkpoint (ignored or otherwise left out), so a revert leaves them as they are: {}",
            text::short_list(&effects.left_out, 10)
        ));
    }
    if !effects.ignored_folders.is_empty() {
        let folders = text::short_list(&effects.ignored_folders, 5);
        tell(format_args!("did not look inside ignored folders: {folders}"));
    }
    effects.lost_refs.iter().for_each(tell_lost);
    if let Some((start, end)) = &effects.moved_head {
        let short = |commit: &Option<String>| {
            commit.as_deref().map_or("no commit", |id| id.get(..12).unwrap_or(id)).to_owned()
        };
        let hint = match start {
            Some(_) => format!(" `git reset --soft {}` would drop its commits", short(start)),
            None => String::new(),
        };
        tell(format_args!(
            "the phase committed or switched branches: HEAD moved from {} to {}. \
             A revert restores files and rewrites no history.{hint}",
            short(start),
            short(end)
        ));
    } else if effects.staged {
        tell(
            "the phase changed what is staged, and a revert never touches git's index. See `git status`",
        );
    }
    if !effects.committed_in.is_empty() {
        let repos = text::short_list(&effects.committed_in, 10);
        tell(format!(
            "the phase committed or changed refs in {repos}. A revert rewrites no history"
        ));
    }
}

fn tell_lost(GitRef { name, commit }: &GitRef) {
    let quote = |name| shlex::try_quote(name).unwrap_or_default();
    let (what, cure) = match (name.strip_prefix("refs/heads/"), name.strip_prefix("refs/tags/")) {
        (Some(branch), _) => {
            (format!("the branch {branch}"), format!("branch -f {}", quote(branch)))
        }
        (_, Some(tag)) => (format!("the tag {tag}"), format!("tag -f {}", quote(tag))),
        _ => ("a stash entry".to_owned(), "stash store".to_owned()),
    };
    tell(format_args!("the phase deleted or rewrote {what}. To get it back: git {cure} {commit}"));
}

/// Reverts, or undoes a revert, and reports the result. False if that had been done already.
pub fn restore(
    checkpoint: &mut Checkpoint,
    direction: Direction,
    force: bool,
) -> anyhow::Result<bool> {
    carry_out(checkpoint, &Request::new(direction, force))
}

/// As [`restore`], for any request.
pub fn carry_out(checkpoint: &mut Checkpoint, request: &Request) -> anyhow::Result<bool> {
    let Some(prepared) = checkpoint.prepare(request)? else { return Ok(false) };
    if prepared.is_fresh
        && let Some(overlap) = describe_overlap(checkpoint, request, &prepared.plan)?
    {
        bail!("nothing was touched, because {overlap}");
    }
    let restored = checkpoint.apply(prepared)?;
    tell_restored(request.direction, &restored);
    tell_broken_repositories(checkpoint, &restored.plan);
    if request.direction == Direction::Revert {
        warn_irreversible(&checkpoint.effects()?);
    }
    Ok(true)
}

/// A line for each thing that `request` would do. It warns of what would stop it.
pub fn dry_run(
    checkpoint: &mut Checkpoint,
    request: &Request,
) -> anyhow::Result<Option<Vec<String>>> {
    let Some(prepared) = checkpoint.prepare(request)? else { return Ok(None) };
    let plan = &prepared.plan;
    if prepared.is_fresh
        && let Some(overlap) = describe_overlap(checkpoint, request, plan)?
    {
        tell(format_args!("it would stop, because {overlap}"));
    }
    if !plan.conflicts.is_empty() {
        let fate =
            if request.force { "be overwritten" } else { "stop it, unless you pass --force" };
        tell(format_args!("later edits would {fate}: {}", text::short_list(&plan.conflicts, 20)));
    }
    let changes = changes_to_list(&plan.changes).into_iter().filter(|it| it.old != it.new);
    let changes = changes.map(|change| match change.new {
        Node::Absent => format!("remove   {}", change.path),
        _ => format!("restore  {}", change.path),
    });
    let moves = plan.moves.iter().map(|it| format!("move     {} to {}", it.from, it.to));
    let staying = plan.staying.iter().map(|it| format!("leave    {}", it.path));
    Ok(Some(changes.chain(moves).chain(staying).collect()))
}

fn describe_overlap(
    checkpoint: &Checkpoint,
    request: &Request,
    plan: &Plan,
) -> anyhow::Result<Option<String>> {
    if request.force || request.paths.iter().any(|path| !path.is_root()) {
        return Ok(None);
    }
    let contested = overlap::contested(checkpoint, &plan.changes)?;
    let named = contested
        .iter()
        .map(|(id, paths)| format!("{} (session {id})", text::short_list(paths, 20)));
    Ok((!contested.is_empty()).then(|| {
        format!(
            "another session ran here at the same time, and these may be its work: {}\n\
             `gov revert -- PATH…` reverts only the paths that you name, and `gov revert --force` all",
            text::short_list(named, 5)
        )
    }))
}

fn tell_restored(direction: Direction, Restored { plan, kept_folders, number, extent }: &Restored) {
    let named = changes_to_list(&plan.changes);
    let removed = named.iter().filter(|change| change.new == Node::Absent).count();
    let (done, opposite) = match (direction, extent) {
        (Direction::Revert, Extent::Whole) => ("reverted", "gov revert --undo".to_owned()),
        (Direction::Revert, _) => ("reverted in part", "gov revert --undo".to_owned()),
        (Direction::Undo, Extent::Whole) => ("undid the revert", "gov revert".to_owned()),
        (Direction::Undo, _) => ("undone", format!("gov revert --undo={number}")),
    };
    let paths = text::short_list(named.iter().map(|change| &change.path), 5);
    match named.len() {
        0 => tell(format_args!("{done}: no file had to change")),
        all => tell(format_args!(
            "{done}: {} restored, {removed} removed ({paths}). `{opposite}` takes this back",
            count(all - removed, "file")
        )),
    }
    let moves = plan.moves.iter().map(|moved| format!("{} to {}", moved.from, moved.to));
    for (what, list) in [
        ("moved, as the checkpoint has no copy", text::short_list(moves, 100)),
        (
            "left in place, as the phase may only have moved them there",
            text::short_list(&plan.staying, 100),
        ),
        ("later edits were overwritten in", text::short_list(&plan.conflicts, 10)),
        ("these folders stay, as they hold other files", text::short_list(kept_folders, 10)),
    ] {
        if !list.is_empty() {
            tell(format_args!("{what}: {list}"));
        }
    }
}

/// A submodule's or worktree's `.git` file points into the workspace's `.git`, which no revert touches.
fn tell_broken_repositories(checkpoint: &Checkpoint, plan: &Plan) {
    let links =
        plan.changes.iter().filter(|it| it.path.name() == b".git" && it.new.digest().is_some());
    for folder in links.map(|link| link.path.parent()) {
        let top = checkpoint.root();
        if let Some(command) = git::repair_command(top, &top.join(folder.path())) {
            tell(format_args!(
                "git does not work in {folder}, since the phase moved or removed it with git. \
                 To mend that, run in {}: {command}",
                top.display()
            ));
        }
    }
}
