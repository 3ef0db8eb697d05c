//! What `gov install` and `gov uninstall` change in an agent's files, worked out in memory.

mod jsonc;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, anyhow, ensure};
use serde_json::{Value, json};

use jsonc::Container;

/// The flag of every installed hook. It is also how `gov`'s entries are told from the user's.
pub const INSTALLED: &str = "--installed";

/// Where hooks are installed, and what they run.
pub struct Target<'a> {
    /// `None` for the user's own settings.
    pub project: Option<&'a Path>,
    /// The binary, or `None` to uninstall.
    pub gov: Option<&'a str>,
    /// What each command is given after its own arguments.
    pub flags: Vec<String>,
}

impl Target<'_> {
    /// The program and arguments of a hook.
    pub fn hook_words(&self, agent: &str) -> Option<Vec<&str>> {
        let agent = super::named(agent)?.info().name;
        let words = [self.gov?, "hook", agent, INSTALLED].into_iter();
        Some(words.chain(self.flags.iter().map(String::as_str)).collect())
    }

    pub fn hook_command(&self, agent: &str) -> Option<String> {
        Some(guarded(&self.hook_words(agent)?))
    }

    pub fn status_line(&self) -> Option<Value> {
        let words = [self.gov?, "statusline", INSTALLED].into_iter();
        let words: Vec<&str> = words.chain(self.flags.iter().map(String::as_str)).collect();
        Some(json!({"type": "command", "command": guarded(&words)}))
    }
}

/// A shell command that is silent once the binary is gone. Some agents block everything when a hook fails.
fn guarded(words: &[&str]) -> String {
    let join = |words: &[&str]| shlex::try_join(words.iter().copied()).unwrap_or_default();
    format!("test -x {} && exec {} || true", join(&words[..1]), join(words))
}

/// A file's text before and after; `None` where it does not exist.
#[derive(Clone)]
pub struct Edit {
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Default)]
pub struct Edits {
    pub files: BTreeMap<PathBuf, Edit>,
    /// The files, folders and JSON containers that an install has made. Only these go when they are empty again.
    pub created: BTreeSet<String>,
    /// What the user should know.
    pub remarks: Vec<String>,
}

impl Edits {
    pub fn read(&mut self, path: &Path) -> anyhow::Result<Option<String>> {
        if let Some(edit) = self.files.get(path) {
            return Ok(edit.after.clone());
        }
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            text => Some(text.with_context(|| format!("cannot read {}", path.display()))?),
        };
        self.files.insert(path.into(), Edit { before: text.clone(), after: text.clone() });
        Ok(text)
    }

    /// Sets a shared file's text. One that an install made is removed once it is `empty` again.
    pub fn write(&mut self, path: &Path, text: String, is_empty: bool) {
        let Some(edit) = self.files.get_mut(path) else { return };
        let name = path.display().to_string();
        if edit.before.is_none() && !is_empty {
            self.created.insert(name.clone());
        }
        let goes = is_empty && (edit.before.is_none() || self.created.remove(&name));
        edit.after = (!goes).then_some(text);
    }

    /// Writes or removes files that are wholly `gov`'s. The first, if it exists, must be one that `gov` wrote.
    pub fn own(&mut self, files: Vec<(PathBuf, Option<String>)>) -> anyhow::Result<()> {
        for (at, (path, text)) in files.into_iter().enumerate() {
            let is_foreign = self.read(&path)?.is_some_and(|it| at == 0 && !it.contains(INSTALLED));
            if is_foreign && text.is_none() {
                return Ok(());
            }
            ensure!(!is_foreign, "{} is not gov's. Move it away", path.display());
            self.files.entry(path).and_modify(|edit| edit.after = text);
        }
        Ok(())
    }

    /// Makes these the only groups of `gov`'s under `hooks` in a shared JSON file.
    /// Returns each event that has or had one, with its position there.
    pub fn hooks(
        &mut self,
        path: &Path,
        groups: &[(&str, Value)],
    ) -> anyhow::Result<Vec<(String, usize)>> {
        self.edit_json(path, |file| {
            let present = file.find(&["hooks"])?;
            let mut events: Vec<String> = groups.iter().map(|(event, _)| (*event).into()).collect();
            let others = present
                .iter()
                .flat_map(Container::keys)
                .filter(|key| groups.iter().all(|it| it.0 != *key));
            events.extend(others.map(String::from));
            let mut places = Vec::new();
            for event in events {
                let group = groups.iter().find(|it| it.0 == event).map(|it| &it.1);
                // Beside the events, some agents keep plain settings under `hooks`.
                if group.is_some() || file.find(&["hooks", &event]).is_ok() {
                    places.extend(file.set(&["hooks", &event], None, group)?.map(|at| (event, at)));
                }
            }
            Ok(places)
        })
    }

    /// Sets a top-level key of a shared JSON file, unless the user has. Returns whether it is or was `gov`'s.
    pub fn setting(
        &mut self,
        path: &Path,
        key: &str,
        value: Option<&Value>,
    ) -> anyhow::Result<bool> {
        self.edit_json(path, |file| Ok(file.set(&[], Some(key), value)?.is_some()))
    }

    fn edit_json<T>(
        &mut self,
        path: &Path,
        edit: impl FnOnce(&mut JsonFile<'_>) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let text = self.read(path)?.unwrap_or_default();
        let mut created = self.created.clone();
        let mut file = JsonFile { text, name: path.display().to_string(), created: &mut created };
        let result = edit(&mut file).map_err(|error| {
            anyhow!("{} cannot be parsed, and is left alone: {error}. Correct it", path.display())
        })?;
        let text = file.text;
        self.created = created;
        let is_empty = text.is_empty();
        self.write(path, text, is_empty);
        Ok(result)
    }
}

struct JsonFile<'a> {
    text: String,
    name: String,
    created: &'a mut BTreeSet<String>,
}

const NEW_ROOT: &str = "{\n}\n";

impl JsonFile<'_> {
    fn find(&self, keys: &[&str]) -> anyhow::Result<Option<Container>> {
        Container::find(&self.text, keys)
    }

    fn mark(&self, keys: &[&str]) -> String {
        format!("{}#{}", self.name, keys.join("/"))
    }

    /// Adds, replaces or removes `gov`'s member of a container: an object if there is a `key`, else a list.
    /// Returns its position, unless it neither is nor was there.
    fn set(
        &mut self,
        keys: &[&str],
        key: Option<&str>,
        value: Option<&Value>,
    ) -> anyhow::Result<Option<usize>> {
        let container = match (self.find(keys)?, value) {
            (Some(container), _) => container,
            (None, Some(_)) => self.create(keys, key.is_none())?,
            (None, None) => return Ok(None),
        };
        ensure!(
            container.is_array == key.is_none() || value.is_none(),
            "\"{}\" has the wrong type",
            keys.join(".")
        );
        let ours = (0..container.len()).find(|at| {
            container.member(*at).contains(INSTALLED) && container.keys().nth(*at) == key
        });
        let member =
            value.map(|value| key.map_or(value.to_string(), |key| format!("\"{key}\": {value}")));
        let length = container.len();
        match (ours, member) {
            (None, Some(member)) if container.keys().all(|it| Some(it) != key) => {
                self.text = container.append(&member);
                return Ok(Some(length));
            }
            (None, _) => {}
            // The agent may have saved the file again, in its own layout.
            (Some(at), Some(member)) if is_same(container.member(at), &member, key.is_some()) => {}
            (Some(at), Some(member)) => self.text = container.replace(at, &member),
            (Some(at), None) => {
                self.text = container.remove(at);
                self.remove_if_empty(keys)?;
            }
        }
        Ok(ours)
    }

    fn create(&mut self, keys: &[&str], is_array: bool) -> anyhow::Result<Container> {
        match keys.split_last() {
            None => self.text.insert_str(
                self.text.len() - self.text.trim_start_matches('\u{feff}').len(),
                NEW_ROOT,
            ),
            Some((key, above)) => {
                let parent = match self.find(above)? {
                    Some(parent) => parent,
                    None => self.create(above, false)?,
                };
                let (open, close) = if is_array { ('[', ']') } else { ('{', '}') };
                self.text = parent
                    .append(&format!("\"{key}\": {open}\n{}{close}", "  ".repeat(keys.len())));
            }
        }
        self.created.insert(self.mark(keys));
        self.find(keys)?.context("a container that was just added is missing")
    }

    fn remove_if_empty(&mut self, keys: &[&str]) -> anyhow::Result<()> {
        if self.find(keys)?.is_none_or(|it| it.len() > 0) || !self.created.remove(&self.mark(keys))
        {
            return Ok(());
        }
        let Some((key, above)) = keys.split_last() else {
            self.text = self.text.replacen(NEW_ROOT, "", 1);
            return Ok(());
        };
        if let Some(parent) = self.find(above)?
            && let Some(at) = { parent.keys().position(|it| it == *key) }
        {
            self.text = parent.remove(at);
        }
        self.remove_if_empty(above)
    }
}

fn is_same(a: &str, b: &str, has_key: bool) -> bool {
    let value = |member: &str| {
        super::files::parse_jsonc(&if has_key { format!("{{{member}}}") } else { member.into() })
    };
    value(a) == value(b)
}
