//! An overlay for the home folder, through which Gemini CLI finds one more extension than the user has.
//!
//! It links to everything of the user's, so settings, logins and transcripts stay where they are. A file
//! that Gemini creates or replaces lands in the overlay instead, and is copied back when the run ends.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::config;
use crate::run_dir::RunDir;

pub const VARIABLE: &str = "GEMINI_CLI_HOME";
/// The folders that are the overlay's own, each inside the one before.
const OWN: [&str; 3] = [".gemini", "extensions", "gov"];
/// Logging out deletes these.
const LOGINS: [&str; 2] = [".gemini/oauth_creds.json", ".gemini/gemini-credentials.json"];
/// A home folder can hold very many files. Past this many, only hidden ones are linked.
const VISIBLE_ENTRIES_LINKED: usize = 100;

pub fn real() -> Option<PathBuf> {
    config::path_variable(VARIABLE).or_else(config::home)
}

pub struct HomeOverlay {
    pub folder: PathBuf,
    real: Option<PathBuf>,
}

impl HomeOverlay {
    pub fn new(run_dir: &RunDir) -> Self {
        Self { folder: run_dir.folder.join("gemini"), real: real() }
    }

    /// Makes the links, and returns the folder for `gov`'s extension.
    pub fn build(&self) -> io::Result<PathBuf> {
        let (mut ours, mut theirs) = (self.folder.clone(), self.real.clone());
        for own in OWN {
            fs::create_dir(&ours)?;
            let entries = theirs.iter().flat_map(fs::read_dir).flatten().flatten();
            for (seen, entry) in entries.filter(|entry| entry.file_name() != own).enumerate() {
                let name = entry.file_name();
                if own != OWN[0]
                    || seen < VISIBLE_ENTRIES_LINKED
                    || name.as_encoded_bytes().starts_with(b".")
                {
                    symlink(entry.path(), ours.join(name))?;
                }
            }
            (ours, theirs) = (ours.join(own), theirs.map(|folder| folder.join(own)));
        }
        for (number, login) in LOGINS.iter().enumerate() {
            if self.folder.join(login).is_symlink() {
                fs::write(self.login_mark(number), "")?;
            }
        }
        Ok(ours)
    }

    /// Exists if that one of [`LOGINS`] was linked.
    fn login_mark(&self, number: usize) -> PathBuf {
        self.folder.with_file_name(format!("gemini-login-{number}"))
    }

    /// Where a path in the overlay leads, or will once it is copied back.
    pub fn resolve(&self, path: PathBuf) -> PathBuf {
        match (&self.real, path.strip_prefix(&self.folder)) {
            (Some(real), Ok(rest)) => real.join(rest),
            _ => path,
        }
    }

    pub fn copy_back(&self) -> io::Result<()> {
        let Some(real) = &self.real else { return Ok(()) };
        let extension: PathBuf =
            [self.folder.as_os_str()].into_iter().chain(OWN.map(AsRef::as_ref)).collect();
        if !extension.exists() {
            return Ok(());
        }
        for (number, login) in LOGINS.iter().enumerate() {
            let was_linked = self.login_mark(number).exists();
            if was_linked
                && self.folder.join(login).symlink_metadata().is_err()
                && real.join(login).exists()
            {
                fs::remove_file(real.join(login))?;
            }
        }
        copy_new_files(&self.folder, real, &extension)
    }
}

/// Moves every file under `from` that is no link, but for those under `left`, to the same place under `to`.
fn copy_new_files(from: &Path, to: &Path, left: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, target) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() && entry.path() != left {
            copy_new_files(&entry.path(), &target, left)?;
        } else if kind.is_file() {
            fs::create_dir_all(to)?;
            // The user's file may itself be a link, into a repository of dotfiles.
            let target = target.canonicalize().unwrap_or(target);
            let unfinished = target.with_added_extension(format!("gov-{}", std::process::id()));
            fs::copy(entry.path(), &unfinished)?;
            fs::rename(unfinished, target)?;
        }
    }
    Ok(())
}
