//! The files that a turn changed, as receipts and reports show them.
#![allow(dead_code, unused_variables)]

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Created,
    Modified,
    Deleted,
}

#[derive(Clone, Debug)]
pub struct ChangedFile {
    /// From the top of the workspace if it is in it, else in full.
    pub path: PathBuf,
    pub change: ChangeKind,
    pub is_ignored: bool,
    pub is_outside: bool,
    pub is_undoable: bool,
}

/// Without what came with commits that the turn did not make.
pub struct TurnChanges {
    pub turn: u32,
    pub files: Vec<ChangedFile>,
    pub is_undone: bool,
    /// Some command ran with no snapshot, so `files` may not be all.
    pub is_partial: bool,
}

impl TurnChanges {
    /// Each turn that changed files, of the session with this folder. It scans nothing.
    pub fn all(gov_dir: &Path, folder: &Path) -> anyhow::Result<Vec<Self>> {
        Ok(Vec::new())
    }

    /// The contents before and after, empty where there was no file. `None` if they are not kept or
    /// not to be shown.
    pub fn contents(&self, file: &ChangedFile) -> Option<(Vec<u8>, Vec<u8>)> {
        None
    }

    /// How many lines were added and removed. `None` also for a binary file.
    pub fn lines(&self, file: &ChangedFile) -> Option<(u32, u32)> {
        None
    }
}
