//! A JSON file in which containers are made as they are needed, and taken away again once they are empty.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::entry::Entry;
use super::jsonc::Container;

const NEW_ROOT: &str = "{\n}\n";

#[derive(Default)]
pub struct JsonFile {
    pub text: String,
    pub name: String,
    /// See [`super::Edits::created`].
    pub created: BTreeSet<String>,
    /// The file bears `gov`'s name, so all of its containers were made by an install.
    pub is_own: bool,
}

impl JsonFile {
    pub fn find(&self, keys: &[&str]) -> anyhow::Result<Option<Container>> {
        Container::find(&self.text, keys)
    }

    /// The container that is known to be there.
    pub fn get(&self, keys: &[&str]) -> anyhow::Result<Container> {
        self.find(keys)?.with_context(|| format!("\"{}\" is missing", keys.join(".")))
    }

    fn mark(&self, keys: &[&str]) -> String {
        format!("{}#{}", self.name, keys.join("/"))
    }

    /// Adds a member to an object if there is a `key`, and else to a list.
    pub fn append(
        &mut self,
        keys: &[&str],
        key: Option<&str>,
        value: &Value,
    ) -> anyhow::Result<()> {
        let member = key.map_or(value.to_string(), |key| format!("\"{key}\": {value}"));
        self.text = self.find_or_create(keys, key.is_none())?.append(&member);
        Ok(())
    }

    fn find_or_create(&mut self, keys: &[&str], is_array: bool) -> anyhow::Result<Container> {
        if let Some(found) = self.find(keys)? {
            ensure!(found.is_array == is_array, "\"{}\" has the wrong type", keys.join("."));
            return Ok(found);
        }
        if let Some((key, above)) = keys.split_last() {
            let (open, close) = if is_array { ('[', ']') } else { ('{', '}') };
            let member = format!("\"{key}\": {open}\n{}{close}", "  ".repeat(keys.len()));
            self.text = self.find_or_create(above, false)?.append(&member);
        } else {
            let start = self.text.len() - self.text.trim_start_matches('\u{feff}').len();
            self.text.insert_str(start, NEW_ROOT);
        }
        self.created.insert(self.mark(keys));
        self.get(keys)
    }

    /// Brings as much of the entry at `keys` up to date as is still `gov`'s.
    pub fn update(&mut self, keys: &[&str], entry: &Entry, wanted: &Value) -> anyhow::Result<()> {
        let fields: &[&str] = match entry {
            Entry::Exact(_) => &["command", "timeout"],
            Entry::Adjusted(_) => &["command"],
            Entry::Rewritten(_) | Entry::Foreign => &[],
        };
        for (key, value) in fields.iter().filter_map(|key| Some((key, wanted.get(key)?))) {
            let object = self.get(keys)?;
            self.text = match object.position(key) {
                // The agent may have saved the file again, with its own escapes.
                Some(at) if serde_json::from_str(object.value(at)).ok().as_ref() == Some(value) => {
                    continue;
                }
                Some(at) => object.replace_value(at, &value.to_string()),
                None => object.append(&format!("\"{key}\": {value}")),
            };
        }
        Ok(())
    }

    /// Removes the container at `keys`, and then each above it, while it is empty and an install made it.
    pub fn remove_if_empty(&mut self, keys: &[&str]) -> anyhow::Result<()> {
        let is_empty = self.find(keys)?.is_some_and(|container| container.is_empty());
        if !is_empty || !(self.created.remove(&self.mark(keys)) || self.is_own) {
            return Ok(());
        }
        let Some((key, above)) = keys.split_last() else {
            self.text = self.text.replacen(NEW_ROOT, "", 1);
            return Ok(());
        };
        let parent = self.get(above)?;
        if let Some(at) = parent.position(key) {
            self.text = parent.remove(at);
        }
        self.remove_if_empty(above)
    }
}
