//! What `gov install` and `gov uninstall` change in an agent's files, worked out in memory.
//!
//! They change or remove only what a release of `gov` wrote, and know that by its exact form: see [`Entry`].

mod command;
mod entry;
mod fallback;
mod format;
mod hooks_file;
mod json_file;
mod jsonc;
mod plugin;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, anyhow, ensure};
use rustix::fs::{Access, access};

pub use command::{INSTALLED, Invocation};
pub use entry::Entry;
pub use fallback::fallback_script;
pub use format::{HookFormat, PLUGIN_MANIFEST, time_limit, time_limit_in_ms};
pub use hooks_file::Hook;
pub use json_file::JsonFile;

/// Where hooks are installed, and what they run.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub workspace: &'a Path,
    /// In the workspace's settings, and not the user's own.
    pub for_project: bool,
    /// `None` to uninstall.
    pub gov: Option<&'a Invocation>,
}

impl Target<'_> {
    /// The project's folder of this name, or else the user's own.
    pub fn folder(&self, in_project: &str, users: Option<PathBuf>) -> anyhow::Result<PathBuf> {
        let project = self.for_project.then(|| self.workspace.join(in_project));
        project.or(users).context("there is no home folder")
    }

    /// The same place, with `gov` taken out of it.
    pub fn removed(self) -> Self {
        Self { gov: None, ..self }
    }
}

/// A file's text before and after; `None` where it does not exist.
pub struct Edit {
    pub before: Option<String>,
    pub after: Option<String>,
    /// It is a file of the user's, of which a copy is kept before it is first changed.
    pub is_shared: bool,
}

#[derive(Default)]
pub struct Edits {
    pub files: BTreeMap<PathBuf, Edit>,
    /// The files, folders and JSON containers that an install has made. Only these go when they are empty again.
    pub created: BTreeSet<String>,
    /// The hooks of `gov`'s that the agent ran before the edits, with their files.
    pub found: Vec<(PathBuf, Invocation)>,
    /// What the user should know.
    pub remarks: Vec<String>,
    /// Why the hooks will not run, each with its cure.
    pub obstacles: Vec<String>,
}

impl Edits {
    pub fn read(&mut self, path: &Path) -> anyhow::Result<Option<String>> {
        if let Some(edit) = self.files.get(path) {
            return Ok(edit.after.clone());
        }
        let text = read(path)?;
        let edit = Edit { before: text.clone(), after: text.clone(), is_shared: false };
        self.files.insert(path.into(), edit);
        Ok(text)
    }

    /// Sets the text of a file that has been read, or removes it.
    fn set(&mut self, path: &Path, text: Option<String>) -> anyhow::Result<()> {
        let edit = self.files.get_mut(path).context("a file is read before it is changed")?;
        ensure!(
            text == edit.before || is_writable(path),
            "{} is read-only. Make it writable, or start the agent with `gov run`, which changes no file",
            path.display()
        );
        edit.after = text;
        Ok(())
    }

    /// Sets the text of a file that `gov` shares with the user. One that an install made goes once it is empty.
    pub fn set_shared(&mut self, path: &Path, text: String) -> anyhow::Result<()> {
        let name = path.display().to_string();
        let is_new = self.files.get(path).is_some_and(|edit| edit.before.is_none());
        let is_created = is_new || self.created.contains(&name);
        let goes = is_created && text.is_empty();
        self.set(path, (!goes).then_some(text))?;
        self.files.entry(path.into()).and_modify(|edit| edit.is_shared = !is_created);
        if goes {
            self.created.remove(&name);
        } else if is_new {
            self.created.insert(name);
        }
        Ok(())
    }

    /// `is_own` if the file bears `gov`'s name. After an error nothing is changed.
    pub fn edit_json<T>(
        &mut self,
        path: &Path,
        is_own: bool,
        edit: impl FnOnce(&mut JsonFile) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let before = self.read(path)?.unwrap_or_default();
        let (name, created) = (path.display().to_string(), self.created.clone());
        let mut file = JsonFile { text: before.clone(), name, created, is_own };
        let result = edit(&mut file).map_err(|error| {
            anyhow!("{} cannot be parsed, and is left alone: {error}. Correct it", path.display())
        })?;
        let JsonFile { text, mut created, name, .. } = file;
        if text == before {
            return Ok(result);
        }
        if is_own {
            let is_empty = text.chars().all(|it| it.is_whitespace() || "{}".contains(it));
            self.set(path, (!is_empty).then_some(text))?;
        } else {
            self.set_shared(path, text)?;
            match self.created.contains(&name) {
                true => created.insert(name),
                false => created.remove(&name),
            };
            self.created = created;
        }
        Ok(result)
    }

    /// Notes that the agent does not run the hooks at or below `path`.
    pub fn disregard(&mut self, path: &Path) {
        self.found.retain(|(file, _)| !file.starts_with(path));
    }

    /// Tells of something of `gov`'s that the user has changed. It `is_dead` if the binary that it names is gone.
    pub fn note_changed(&mut self, what: &str, is_dead: bool, target: &Target<'_>) {
        let stays = format!("you have changed {what}, so it stays");
        match target.gov {
            None => self.remarks.push(format!("{stays}. Delete it yourself")),
            Some(_) if is_dead => self.obstacles.push(format!(
                "{stays}, and the binary that it names is gone. Delete it, and install again"
            )),
            Some(_) => self
                .remarks
                .push(format!("{stays}. To have gov's own, delete it and install again")),
        }
    }
}

/// The text of a file, if there is one.
pub fn read(path: &Path) -> anyhow::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => Ok(Some(text.with_context(|| format!("cannot read {}", path.display()))?)),
    }
}

/// Where a path leads if it is a link, also one to a file that is not there yet.
pub fn behind_links(path: &Path) -> PathBuf {
    let follow = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(40).last().unwrap_or_default()
}

/// A file is replaced as a whole, so its folder must be writable too.
pub fn is_writable(path: &Path) -> bool {
    let real = behind_links(path);
    let folder = real.ancestors().skip(1).find(|folder| folder.exists());
    let allows = |path: &Path| access(path, Access::WRITE_OK).is_ok();
    let file_allows =
        real.metadata().map_or(true, |it| !it.permissions().readonly() && allows(&real));
    file_allows && folder.is_some_and(allows)
}
