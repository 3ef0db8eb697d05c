//! Tells `gov try` which read-only phase it belongs to, so that the tries of one phase share a layer.
//!
//! An installed hook cannot hand a variable to the agent's shell. So a file names the session: one in a
//! run's folder, or else one for the workspace, from a conversation's call until its turn ends.

use std::fs;
use std::path::{Path, PathBuf};

use crate::ledger::Store;
use crate::run_dir::RunDir;
use crate::storage;

/// The tries of one session. Without its file a try is as well sealed, so no failure here is an error.
pub struct Tries<'a> {
    file: PathBuf,
    session: &'a str,
}

impl<'a> Tries<'a> {
    pub fn in_run(run_dir: &RunDir, session: &'a str) -> Self {
        Self { file: run_file(run_dir), session }
    }

    pub fn in_workspace(store: &Store, workspace: &Path, session: &'a str) -> Self {
        Self { file: workspace_file(store, workspace), session }
    }

    /// The tries that start from now on are this session's.
    pub fn claim(&self) {
        let _ = self.file.parent().map(storage::create_folder);
        let _ = fs::write(&self.file, self.session);
    }

    /// They no longer are. The layer stays for the next claim.
    pub fn release(&self) {
        if read(&self.file).is_some_and(|session| session == self.session) {
            self.clear();
        }
    }

    /// They are no session's, whoever had claimed them.
    pub fn clear(&self) {
        let _ = fs::remove_file(&self.file);
    }

    /// The phase is over, so what its tries wrote is deleted.
    pub fn discard(&self) {
        self.release();
        super::discard_layer(self.session);
    }
}

/// The session whose layer a try in `workspace` goes on with.
pub(super) fn session(run_dir: Option<&RunDir>, workspace: &Path) -> Option<String> {
    let store = Store::locate().ok();
    let above = workspace.ancestors().filter_map(|it| Some(workspace_file(store.as_ref()?, it)));
    run_dir.map(run_file).into_iter().chain(above).find_map(|file| read(&file))
}

fn read(file: &Path) -> Option<String> {
    let is_id = |id: &String| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    fs::read_to_string(file).ok().filter(is_id)
}

fn run_file(run_dir: &RunDir) -> PathBuf {
    run_dir.folder.join("tries")
}

fn workspace_file(store: &Store, workspace: &Path) -> PathBuf {
    store.root().join("tries").join(super::short_hash(workspace))
}
