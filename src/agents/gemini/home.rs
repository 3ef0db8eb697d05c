//! An overlay for the home folder, through which Gemini CLI finds one more extension than the user has.
//!
//! It links to everything of the user's, so settings, logins and transcripts stay where they are. A file
//! that Gemini creates or replaces lands in the overlay instead, and is copied back when the run ends.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::{folders, imports};
use crate::agents::files::read_text;
use crate::run_dir::RunDir;
use crate::text;

/// The folders that are the overlay's own, each inside the one before.
const OWN: [&str; 3] = [".gemini", "extensions", "gov"];
/// Logging out deletes these.
const LOGINS: [&str; 2] = [".gemini/oauth_creds.json", ".gemini/gemini-credentials.json"];
/// A home folder can hold very many files. Past this many, only hidden ones are linked.
const VISIBLE_ENTRIES_LINKED: usize = 100;

/// When a file was last changed, and its length.
type Stamp = (SystemTime, u64);
/// The user's files as the run found them, by their path in the home folder.
type Stamps = BTreeMap<String, Stamp>;

pub struct HomeOverlay {
    pub folder: PathBuf,
    real: Option<PathBuf>,
}

impl HomeOverlay {
    pub fn new(run_dir: &RunDir) -> Self {
        Self { folder: run_dir.folder.join("gemini"), real: folders::home() }
    }

    /// Makes the links, and returns the folder for `gov`'s extension.
    pub fn build(&self) -> io::Result<PathBuf> {
        let (mut ours, mut theirs) = (self.folder.clone(), self.real.clone());
        let mut watched = Vec::new();
        for own in OWN {
            fs::create_dir(&ours)?;
            let entries = theirs.iter().flat_map(fs::read_dir).flatten().flatten();
            for (seen, entry) in entries.filter(|entry| entry.file_name() != own).enumerate() {
                let name = entry.file_name();
                if own != OWN[0] {
                    watched.push(entry.path());
                } else if seen >= VISIBLE_ENTRIES_LINKED
                    && !name.as_encoded_bytes().starts_with(b".")
                {
                    continue;
                }
                symlink(entry.path(), ours.join(name))?;
            }
            (ours, theirs) = (ours.join(own), theirs.map(|folder| folder.join(own)));
        }
        let Some(real) = self.real.as_ref().filter(|_| !watched.is_empty()) else {
            return Ok(ours);
        };
        let imported = imports::find(real);
        for path in &imported.by_relative_path {
            self.copy_in(real, path)?;
            watched.push(real.join(path));
        }
        imports::write_context(&ours, &imported.by_absolute_path)?;
        let stamped = |path: &PathBuf| {
            Some((path.strip_prefix(real).ok()?.to_str()?.to_owned(), stamp(path)?))
        };
        let stamps: Stamps = watched.iter().filter_map(stamped).collect();
        fs::write(self.stamps_file(), serde_json::to_vec(&stamps)?)?;
        Ok(ours)
    }

    /// Puts a copy in place of the link to the user's file, and folders of links on the way to it.
    fn copy_in(&self, real: &Path, file: &Path) -> io::Result<()> {
        let mut path = PathBuf::new();
        for part in file {
            path.push(part);
            let (ours, theirs) = (self.folder.join(&path), real.join(&path));
            if ours.is_symlink() {
                fs::remove_file(&ours)?;
            }
            if path == file {
                copy(&theirs, &ours)?;
            } else if !ours.exists() {
                fs::create_dir(&ours)?;
                for entry in fs::read_dir(theirs).into_iter().flatten().flatten() {
                    symlink(entry.path(), ours.join(entry.file_name()))?;
                }
            }
        }
        Ok(())
    }

    fn stamps_file(&self) -> PathBuf {
        self.folder.with_file_name("gemini-stamps")
    }

    /// Holds the approval mode that the latest command line asked for, since no payload has it.
    pub fn mode_file(&self) -> PathBuf {
        self.folder.with_file_name("gemini-mode")
    }

    /// Where a path in the overlay leads, or will once it is copied back.
    pub fn resolve(&self, path: PathBuf) -> PathBuf {
        match (&self.real, path.strip_prefix(&self.folder)) {
            (Some(real), Ok(rest)) => real.join(rest),
            _ => path,
        }
    }

    pub fn copy_back(&self) -> io::Result<()> {
        let extension = self.folder.join(PathBuf::from_iter(OWN));
        let Some(real) = self.real.as_ref().filter(|_| extension.exists()) else { return Ok(()) };
        let stamps: Stamps =
            serde_json::from_str(&read_text(&self.stamps_file())).unwrap_or_default();
        for login in LOGINS {
            if let Some(&before) = stamps.get(login) {
                carry_logout(&self.folder.join(login), &real.join(login), before)?;
            }
        }
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.folder.join(&folder))? {
                let entry = entry?;
                let (kind, path) = (entry.file_type()?, folder.join(entry.file_name()));
                if kind.is_dir() && entry.path() != extension {
                    folders.push(path);
                } else if kind.is_file() {
                    fs::create_dir_all(real.join(&folder))?;
                    let before = path.to_str().and_then(|path| stamps.get(path)).copied();
                    carry_file(&entry.path(), &real.join(path), before)?;
                }
            }
        }
        Ok(())
    }
}

fn stamp(file: &Path) -> Option<Stamp> {
    let metadata = file.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// Deletes the user's login if Gemini deleted the link to it, unless somebody has logged in since.
fn carry_logout(link: &Path, theirs: &Path, before: Stamp) -> io::Result<()> {
    let Some(now) = stamp(theirs).filter(|_| link.symlink_metadata().is_err()) else {
        return Ok(());
    };
    // The link went no later than the last change to its folder.
    let is_later = link.parent().and_then(stamp).is_none_or(|folder| now.0 > folder.0);
    if now != before {
        if is_later {
            return Ok(());
        }
        keep_older(theirs, theirs)?;
    }
    fs::remove_file(theirs)
}

/// If both files changed during the run, the newer one wins and the older one is kept beside it.
fn carry_file(ours: &Path, theirs: &Path, before: Option<Stamp>) -> io::Result<()> {
    let (own, now) = (stamp(ours), stamp(theirs));
    if own == before {
        return Ok(());
    }
    if now.is_some() && now != before {
        if fs::read(ours)? == fs::read(theirs)? {
            return Ok(());
        }
        if now.map(|it| it.0) >= own.map(|it| it.0) {
            return keep_older(ours, theirs);
        }
        keep_older(theirs, theirs)?;
    }
    // The user's file may itself be a link, into a repository of dotfiles.
    let target = theirs.canonicalize().unwrap_or(theirs.into());
    let unfinished = target.with_added_extension(format!("gov-{}", std::process::id()));
    copy(ours, &unfinished)?;
    fs::rename(unfinished, target)
}

fn keep_older(older: &Path, beside: &Path) -> io::Result<()> {
    let mut names = (1..).map(|number| beside.with_added_extension(format!("older-{number}")));
    let kept = names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
    copy(older, &kept)?;
    let (file, kept) = (beside.display(), kept.display());
    text::tell(format_args!(
        "{file} was changed both in and outside this run. The older version is {kept}"
    ));
    Ok(())
}

/// Keeps the time of the last change, by which the next run to end finds the newer file.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let changed_at = from.metadata()?.modified()?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(changed_at)
}
