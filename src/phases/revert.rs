//! Runs a revert, and tells the user about a checkpoint, a phase's changes and what a revert did.

use std::path::Path;

use super::state::State;
use crate::checkpoint::{
    Change, Checkpoint, Coverage, Direction, Effects, LeftOutReason, Node, Restored,
    changes_to_list,
};
use crate::process::end_all;
use crate::process::table::{self, Process};
use crate::run_dir::RunDir;
use crate::text;
use crate::text::{count, tell};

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
    format!("checkpoint of {} taken. It leaves out {left_out}", count(coverage.files, "file"))
}

fn tell_processes(what: &str, processes: &[Process]) {
    if !processes.is_empty() {
        let named =
            processes.iter().map(|left| format!("{} ({})", left.name, left.pid.as_raw_nonzero()));
        tell(format_args!("{what}: {}", crate::text::line(&text::short_list(named, 10))));
    }
}

pub fn tell_stopped(processes: &[Process]) {
    tell_processes("stopped what the phase left running", processes);
}

pub fn tell_running(processes: &[Process]) {
    tell_processes("the phase left running, until a revert stops them", processes);
}

/// Stops what the session with this folder left running, since it could overwrite reverted files.
pub fn stop_leftovers(folder: &Path) -> anyhow::Result<()> {
    let Some(state) = State::load(folder)? else { return Ok(()) };
    let mut left = table::started_under(&RunDir { folder: state.run_dir.path().to_owned() });
    // The shell that runs `gov revert` must survive.
    let above = rustix::process::getppid().map(table::ancestors).unwrap_or_default();
    left.retain(|process| !above.contains(&process.pid));
    end_all(&left);
    tell_stopped(&left);
    Ok(())
}

/// "2 files changed: a.py (modified), b.py (created)".
pub fn summary(changes: &[Change]) -> String {
    let named = changes_to_list(changes);
    match named.len() {
        0 => "no file changed".to_owned(),
        files => format!("{} changed: {}", count(files, "file"), text::short_list(named, 5)),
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

/// Reverts, or undoes a revert, and reports the result. False if that had been done already.
pub fn restore(
    checkpoint: &mut Checkpoint,
    direction: Direction,
    force: bool,
) -> anyhow::Result<bool> {
    let Some(Restored { changes, overwritten, kept_folders }) =
        checkpoint.restore(direction, force)?
    else {
        return Ok(false);
    };
    let named = changes_to_list(&changes);
    let removed = named.iter().filter(|change| change.new == Node::Absent).count();
    let (done, opposite) = match direction {
        Direction::Revert => ("reverted", "gov revert --undo"),
        Direction::Undo => ("undid the revert", "gov revert"),
    };
    let paths = text::short_list(named.iter().map(|change| &change.path), 5);
    match named.len() {
        0 => tell(format_args!("{done}: no file had to change")),
        all => tell(format_args!(
            "{done}: {} restored, {removed} removed ({paths}). `{opposite}` takes this back",
            count(all - removed, "file")
        )),
    }
    if !overwritten.is_empty() {
        tell(format_args!("later edits were overwritten in {}", text::short_list(overwritten, 10)));
    }
    if !kept_folders.is_empty() {
        let folders = text::short_list(kept_folders, 10);
        tell(format_args!("these folders stay, as they hold other files: {folders}"));
    }
    if direction == Direction::Revert {
        warn_irreversible(&checkpoint.effects()?);
    }
    Ok(true)
}
