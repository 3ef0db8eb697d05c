//! Adds, updates and removes `gov`'s entries among the hooks of a JSON file, one by one.

use std::path::Path;

use anyhow::ensure;
use serde_json::{Value, json};

use super::command::INSTALLED;
use super::json_file::JsonFile;
use super::{Edits, Entry, HookFormat, Invocation, Target};
use crate::agents::files::parse_settings;

/// A hook in a file, whoever wrote it.
#[derive(Debug)]
pub struct Hook {
    pub event: String,
    /// The position of its group among those of the event.
    pub group: usize,
    /// Its position in the group.
    pub index: usize,
    /// What its group is limited to.
    pub matcher: Option<String>,
    pub value: Value,
    pub entry: Entry,
}

impl Edits {
    /// The hooks in a file, as it stands after the edits so far.
    pub fn list_hooks(&mut self, path: &Path, format: &HookFormat) -> anyhow::Result<Vec<Hook>> {
        self.edit_json(path, false, |file| list(file, format))
    }

    /// Edits a file that `gov` shares with the user.
    pub fn hooks(
        &mut self,
        path: &Path,
        format: &HookFormat,
        target: &Target<'_>,
    ) -> anyhow::Result<()> {
        self.edit_hooks(path, false, format, target)
    }

    /// Edits a file that bears `gov`'s name. It goes when nothing of the user's is in it.
    pub fn own_hooks(
        &mut self,
        path: &Path,
        format: &HookFormat,
        target: &Target<'_>,
    ) -> anyhow::Result<()> {
        self.edit_hooks(path, true, format, target)
    }

    /// Edits a plugin or an extension: its hooks, and the file that names it.
    pub fn package(
        &mut self,
        folder: &Path,
        (manifest, manifest_text): (&str, &str),
        format: &HookFormat,
        target: &Target<'_>,
    ) -> anyhow::Result<()> {
        let (hooks, manifest) = (folder.join("hooks/hooks.json"), folder.join(manifest));
        let old = self.read(&manifest)?;
        let is_exact = old.as_deref().is_none_or(|old| old == manifest_text);
        let has_ours = self.read(&hooks)?.is_some_and(|text| text.contains(INSTALLED));
        ensure!(
            is_exact || has_ours || target.gov.is_none(),
            "{} is not gov's. Move it away",
            folder.display()
        );
        self.own_hooks(&hooks, format, target)?;
        if old.is_none() {
            self.disregard(&hooks);
        }
        // A hook that the user has added needs the manifest too.
        let is_needed = self.read(&hooks)?.is_some();
        if is_exact && (target.gov.is_some() || !is_needed) {
            self.set(&manifest, is_needed.then(|| manifest_text.into()))?;
        }
        Ok(())
    }

    /// Whether a project's file is in fact the user's own, as in the home folder, and has the user's install.
    pub fn is_users_install(
        &mut self,
        path: &Path,
        format: &HookFormat,
        target: &Target<'_>,
    ) -> anyhow::Result<bool> {
        let is_users = |hook: &Hook| match &hook.entry {
            Entry::Exact(gov) | Entry::Adjusted(gov) => !gov.for_project,
            Entry::Rewritten(_) | Entry::Foreign => false,
        };
        Ok(target.for_project && self.list_hooks(path, format)?.iter().any(is_users))
    }

    /// Whether an uninstall has no business with the file, which then need not even be valid.
    pub fn has_nothing_to_remove(
        &mut self,
        path: &Path,
        target: &Target<'_>,
    ) -> anyhow::Result<bool> {
        Ok(target.gov.is_none() && !self.read(path)?.is_some_and(|text| text.contains(INSTALLED)))
    }

    fn edit_hooks(
        &mut self,
        path: &Path,
        is_own: bool,
        format: &HookFormat,
        target: &Target<'_>,
    ) -> anyhow::Result<()> {
        if self.has_nothing_to_remove(path, target)? {
            return Ok(());
        }
        if self.is_users_install(path, format, target)? {
            let file = path.display();
            self.remarks.push(format!(
                "{file} has the install for you, which covers this folder and is left alone"
            ));
            return Ok(());
        }
        let hooks = self.list_hooks(path, format)?;
        self.note_hooks(path, &hooks, target);
        self.edit_json(path, is_own, |file| {
            let events = target.gov.map_or_else(Vec::new, |_| (format.events)());
            // From the last, so that the positions of the others hold.
            for hook in hooks.iter().rev() {
                let stays = events.contains(&hook.event.as_str()) && !is_surplus(hook, &hooks);
                match target.gov.filter(|_| stays) {
                    Some(gov) => update(file, hook, &format.installed_entry(&hook.event, gov))?,
                    None if hook.entry.is_exact() => remove(file, hook)?,
                    None => {}
                }
            }
            target.gov.map_or(Ok(()), |gov| add_missing(file, &hooks, format, gov))
        })
    }

    fn note_hooks(&mut self, path: &Path, hooks: &[Hook], target: &Target<'_>) {
        let found = hooks.iter().filter_map(|hook| hook.entry.invocation());
        self.found.extend(found.map(|gov| (path.to_owned(), gov.clone())));
        let mut changed = Vec::new();
        for hook in hooks {
            let is_limited = hook.matcher.as_deref().is_some_and(|it| !["", "*"].contains(&it));
            if hook.entry.is_changed()
                || hook.entry.is_exact() && is_limited && target.gov.is_some()
            {
                changed.push(hook.event.as_str());
            }
        }
        if !changed.is_empty() {
            let is_dead = |hook: &Hook| matches!(&hook.entry, Entry::Rewritten(Some(gov)) if !gov.can_start());
            let what = format!("gov's hook for {} in {}", changed.join(", "), path.display());
            self.note_changed(&what, hooks.iter().any(is_dead), target);
        }
    }
}

fn list(file: &JsonFile, format: &HookFormat) -> anyhow::Result<Vec<Hook>> {
    let mut hooks = Vec::new();
    let Some(events) = file.find(&["hooks"])? else { return Ok(hooks) };
    // Beside the events, some agents keep plain settings under `hooks`.
    for (event, groups) in events.keys().filter_map(|event| Some((event, events.child(event)?))) {
        for group in 0..groups.len() {
            let Some(fields) = groups.child(&group.to_string()) else { continue };
            let Some(entries) = fields.child("hooks").filter(|it| it.is_array) else { continue };
            let matcher = parse_settings(groups.value(group))["matcher"].as_str().map(String::from);
            for index in 0..entries.len() {
                let text = entries.value(index);
                let forms = |gov: &Invocation| format.installed_forms(event, gov);
                let entry = Entry::of(text, &["hook", format.agent], forms);
                let (event, matcher, value) = (event.into(), matcher.clone(), parse_settings(text));
                hooks.push(Hook { event, group, index, matcher, value, entry });
            }
        }
    }
    Ok(hooks)
}

/// Whether another hook starts `gov` for the same event, so that a step would count twice.
fn is_surplus(hook: &Hook, hooks: &[Hook]) -> bool {
    let is_earlier = |other: &Hook| (other.group, other.index) < (hook.group, hook.index);
    let mut others = hooks.iter().filter(|other| other.event == hook.event);
    hook.entry.is_exact()
        && others.any(|it| it.entry.is_changed() || it.entry.is_exact() && is_earlier(it))
}

fn update(file: &mut JsonFile, hook: &Hook, wanted: &Value) -> anyhow::Result<()> {
    let (group, index) = (hook.group.to_string(), hook.index.to_string());
    file.update(&["hooks", &hook.event, &group, "hooks", &index], &hook.entry, wanted)
}

/// Its group goes with it, unless the user has put anything there.
fn remove(file: &mut JsonFile, hook: &Hook) -> anyhow::Result<()> {
    let event = ["hooks", hook.event.as_str()];
    let entries = file.get(&["hooks", &hook.event, &hook.group.to_string(), "hooks"])?;
    file.text = entries.remove(hook.index);
    let groups = file.get(&event)?;
    if serde_json::from_str(groups.value(hook.group)).ok() == Some(json!({"hooks": []})) {
        file.text = groups.remove(hook.group);
    }
    file.remove_if_empty(&event)
}

/// Each goes last, where it moves none of the user's: Codex trusts a hook by its position.
fn add_missing(
    file: &mut JsonFile,
    hooks: &[Hook],
    format: &HookFormat,
    gov: &Invocation,
) -> anyhow::Result<()> {
    for event in (format.events)() {
        if !hooks.iter().any(|hook| hook.event == event && hook.entry != Entry::Foreign) {
            let group = json!({"hooks": [format.installed_entry(event, gov)]});
            file.append(&["hooks", event], None, &group)?;
        }
    }
    Ok(())
}
