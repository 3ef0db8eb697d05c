//! The command that `gov verify` has set for a repository. It is kept in `GOV_DIR`, out of the repository's reach.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::git::Repository;
use crate::storage::{self, OsText};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    /// For a person who reads the file.
    repository: OsText,
    command: String,
}

pub struct Setting {
    /// The main worktree, which stands for all the others.
    pub repository: PathBuf,
    path: PathBuf,
    /// `GOV_DIR` is in the workspace, where a commit or the agent could put a command.
    is_exposed: bool,
}

/// Its name is the first 16 hex digits of the SHA-256 of the folder's path.
pub(super) fn file_for(gov_dir: &Path, folder: &Path) -> PathBuf {
    let digest = Sha256::digest(folder.as_os_str().as_encoded_bytes());
    let name: String = digest[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    gov_dir.join("verify").join(name + ".json")
}

impl Setting {
    pub fn of(gov_dir: &Path, workspace: &Path) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let workspace = real(workspace);
        let is_exposed = real(gov_dir).starts_with(&workspace);
        let repository = match Repository::at(&workspace) {
            Some(git) if git.common_dir != git.git_dir => match git.common_dir.parent() {
                Some(main) if git.common_dir.ends_with(".git") => main.to_owned(),
                _ => git.common_dir,
            },
            _ => workspace,
        };
        Self { path: file_for(gov_dir, &repository), repository, is_exposed }
    }

    pub fn command(&self) -> anyhow::Result<Option<String>> {
        let stored = storage::load::<Stored>(&self.path, FORMAT)?;
        stored.map(|stored| self.require_safe().map(|()| stored.command)).transpose()
    }

    pub fn set(&self, command: String) -> anyhow::Result<()> {
        self.require_safe()?;
        storage::save(
            &self.path,
            FORMAT,
            &Stored { repository: OsText::of(&self.repository), command },
        )
    }

    /// Returns whether there was one.
    pub fn remove(&self) -> anyhow::Result<bool> {
        match std::fs::remove_file(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed
                .map(|()| true)
                .with_context(|| format!("cannot remove {}", self.path.display())),
        }
    }

    fn require_safe(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.is_exposed,
            "GOV_DIR is inside the workspace, where the agent could change the command. \
             Move GOV_DIR out of it, or use `gov run --verify`"
        );
        Ok(())
    }
}
