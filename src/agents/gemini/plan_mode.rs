//! Infers Gemini CLI's plan mode, which no payload or record names. In it, a relative path is in the plans folder.

use std::path::{Path, PathBuf};

use crate::json::Json;
use crate::rule::event::{Action, Call};

/// Stands for the plans folder of a transcript that has been moved.
const SOME_FOLDER: &str = "/.gemini/tmp/project/plans";

/// Where a conversation keeps its plans, unless the settings name another folder.
pub fn default_folder(transcript: Option<&Path>, session: &str) -> PathBuf {
    let project = transcript.and_then(super::folders::project);
    let folder = project.map(|project| project.join(session).join("plans/"));
    folder.filter(|it| is_in_default_folder(&it.to_string_lossy())).unwrap_or(SOME_FOLDER.into())
}

fn is_in_default_folder(path: &str) -> bool {
    path.contains("/.gemini/tmp/") && path.contains("/plans/")
}

fn path(call: &Call) -> Option<&str> {
    match &call.action {
        Action::Files(files) => files.first().map(|file| file.path.as_str()),
        _ => None,
    }
}

/// Gives the call its mode and, if it changes a plan, the folder that `plans` returns.
pub fn apply(is_on: &mut bool, call: &mut Call, plans: impl FnOnce() -> PathBuf) {
    // Only in plan mode does Gemini write there, and a run may start in that mode.
    *is_on |= path(call).is_some_and(is_in_default_folder);
    call.plan_mode = *is_on;
    let Some(path) = path(call).filter(|it| *is_on && it.ends_with(".md")).map(Path::new) else {
        return;
    };
    let (plans, project) = (plans(), Path::new(call.folder.as_deref().unwrap_or_default()));
    if path.is_relative() && !project.join(path).starts_with(&plans) {
        call.folder = Some(plans.to_string_lossy().into_owned());
    }
}

/// The mode, if it shows in where a file tool put its file. A key press changes it unseen.
pub fn shown_by_file(input: Json<'_>, display: Json<'_>, project: Option<&str>) -> Option<bool> {
    let written = display.get("filePath").str()?;
    if is_in_default_folder(&written) || !written.ends_with(".md") {
        return Some(written.ends_with(".md"));
    }
    let (asked, written) = (input.get("file_path").str()?, Path::new(&*written));
    let inside = written.strip_prefix(project?).ok()?;
    // An edit of a bare name may be redirected to the only file of that name, but a write is not.
    let is_bare = inside.file_name().is_some_and(|name| name == &*asked);
    (is_bare && (input.get("content").exists() || inside == &*asked)).then(|| inside != &*asked)
}
