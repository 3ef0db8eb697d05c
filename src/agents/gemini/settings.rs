//! The few settings of Gemini CLI's that matter to `gov`.

use std::path::{Path, PathBuf};

use super::home;
use crate::agents::files::read_text;
use crate::agents::{Document, Json};

/// The value at `keys` as JSON text, and the file that sets it. The project's settings beat the user's.
pub fn find(project: &Path, keys: &[&str]) -> Option<(String, PathBuf)> {
    [Some(project.to_owned()), home::real()].into_iter().flatten().find_map(|folder| {
        let file = folder.join(".gemini/settings.json");
        let text = read_text(&file);
        let document = Document::parse(&text);
        let value = keys.iter().copied().fold(document.root(), Json::get);
        value.exists().then(|| (value.raw().into_owned(), file))
    })
}

fn string(project: &Path, keys: &[&str]) -> Option<String> {
    serde_json::from_str(&find(project, keys)?.0).ok()
}

/// The folder for plans, if one was chosen. It is inside the project.
pub fn plan_directory(project: &Path) -> Option<PathBuf> {
    let chosen = string(project, &["general", "plan", "directory"])?;
    let folder = crate::rule::plan_files::normalise(&project.join(chosen));
    Some(folder).filter(|folder| folder != project)
}

pub fn approval_mode(project: &Path) -> Option<String> {
    string(project, &["general", "defaultApprovalMode"])
}
