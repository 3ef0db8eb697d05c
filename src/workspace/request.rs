//! What a restore is asked to do.

use std::path::{Path, PathBuf};

use super::chosen::chosen_in;
use super::tree::RelPath;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// This turn, or the latest that changed files.
    Turn(Option<u32>),
    Session,
    /// The restore with this number, or the latest undo or revert.
    Restore(Option<u32>),
}

#[derive(Clone)]
pub struct Request {
    pub target: Target,
    /// Overwrite what others have changed.
    pub force: bool,
    /// Only these paths and what is below them, unless there are none.
    pub paths: Vec<PathBuf>,
    /// The plan will not be applied.
    pub dry_run: bool,
    /// The folder in which it is asked.
    pub current: PathBuf,
}

impl Request {
    pub fn new(target: Target, current: &Path) -> Self {
        Self {
            target,
            force: false,
            paths: Vec::new(),
            dry_run: false,
            current: current.to_owned(),
        }
    }

    pub(super) fn chosen_in(&self, root: Option<&Path>) -> Vec<RelPath> {
        chosen_in(root, &self.current, &self.paths)
    }
}
