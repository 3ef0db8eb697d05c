//! Turns the input of a tool call into an [`Action`]. Each agent's `tools.rs` says which fields to use.

use std::path::Path;

use crate::json::Json;
use crate::kind::Kind;
use crate::rule::event::{Action, Call, Item};
use crate::rule::step::{Status, fingerprint};
use crate::shell::{Change, FileChange};

#[derive(Clone, Copy)]
pub struct ToolInput<'a> {
    pub json: Json<'a>,
    /// Whether to decode the text that is written to this path, which is the slowest part of a scan.
    pub keeps_text: &'a (dyn Fn(&str) -> bool + Sync),
}

impl<'a> ToolInput<'a> {
    pub fn new(json: Json<'a>) -> Self {
        Self { json, keeps_text: &|_| true }
    }

    /// The call that has this input, by an agent's table of tools.
    pub fn call(self, id: Option<String>, tool: String, table: fn(&str, Self) -> Action) -> Call {
        let action = table(&tool, self);
        self.complete(Call::new(id, tool, action))
    }

    /// Adds what any tool's input tells of its call.
    pub fn complete(self, call: Call) -> Call {
        let (waits, starts_job) = match &call.action {
            Action::Unknown(_) => (self.json.entries().any(asks_to_wait), false),
            Action::Shell(_) | Action::Spawn(_) => (false, self.runs_in_background()),
            _ => (false, false),
        };
        let waits = waits || polls_a_job(&call.action);
        let ends_goal = call.tool.ends_with("update_goal");
        Call { input: fingerprint(self.json.bytes()), waits, starts_job, ends_goal, ..call }
    }

    fn runs_in_background(&self) -> bool {
        let (json, flags) = (self.json, ["run_in_background", "is_background", "background"]);
        flags.iter().any(|flag| json.get(flag).is_true())
            || ["async", "background"].iter().any(|mode| json.get("mode").is(mode))
    }

    /// The folder that the field `name` picks from `project`, or else that itself.
    pub fn folder(&self, project: Option<&str>, name: Option<&str>) -> Option<String> {
        let Some(chosen) = name.and_then(|name| self.json.get(name).string()) else {
            return project.map(String::from);
        };
        Path::new(project.unwrap_or_default()).join(chosen).to_str().map(String::from)
    }

    fn has(&self, name: &str) -> bool {
        self.json.get(name).exists()
    }

    fn string(&self, name: &str) -> Option<String> {
        self.json.get(name).str().map(String::from)
    }

    /// The first of `names` that holds a string or a number, else an empty string.
    pub fn text(&self, names: &[&str]) -> String {
        let number = |name: &str| Some(self.json.get(name).number()?.to_string());
        names.iter().find_map(|name| self.string(name).or_else(|| number(name))).unwrap_or_default()
    }

    pub fn list(&self, name: &str) -> impl Iterator<Item = Self> {
        self.json.get(name).items().map(|json| Self { json, ..*self })
    }

    /// A whole plan, from a list whose items have their wording in `text`.
    pub fn plan(&self, list: &str, text: &str) -> Action {
        let item = |item: Self| Item {
            text: item.text(&[text]),
            status: item.status().unwrap_or_default(),
        };
        Action::Plan(self.list(list).map(item).collect())
    }

    /// The field `status`, in any agent's words.
    fn status(&self) -> Option<Status> {
        match &*self.json.get("status").str()? {
            "pending" | "open" => Some(Status::Pending),
            "in_progress" | "blocked" => Some(Status::InProgress),
            "completed" | "closed" | "cancelled" => Some(Status::Done),
            _ => None,
        }
    }

    /// A change to one task. Any of `wording` makes it more than a change of status.
    pub fn task_edit(&self, id: &str, wording: &[&str]) -> Action {
        let text = wording
            .iter()
            .find(|name| self.has(name))
            .map(|name| self.string(name).unwrap_or_else(|| (*name).into()));
        Action::EditTask { id: self.text(&[id]), text, status: self.status() }
    }

    /// A read of the file in the first of `path`; `range` names the fields that pick a part of it.
    pub fn read(&self, path: &[&str], range: &[&str]) -> Action {
        let path = self.text(path);
        Action::Look { what: self.described(path.clone(), range), path: Some(path) }
    }

    /// A search for what is in the first field, narrowed by the others.
    pub fn search(&self, names: &[&str]) -> Action {
        let (first, rest) = names.split_at(names.len().min(1));
        Action::Look { what: self.described(self.text(first), rest), path: None }
    }

    fn described(&self, mut text: String, names: &[&str]) -> String {
        for name in names.iter().filter(|name| self.has(name)) {
            text.extend([
                if text.is_empty() { "" } else { " " },
                name,
                "=",
                self.json.get(name).raw().trim_matches('"'),
            ]);
        }
        text
    }

    pub fn write(&self, path: &str, content: &str) -> Action {
        let path = self.text(&[path]);
        let text = (self.keeps_text)(&path).then(|| self.string(content)).flatten();
        Action::Files(vec![FileChange { path, change: Change::Whole(text) }])
    }

    /// An empty `old` creates the file.
    pub fn edit(&self, path: String, old: &str, new: &str) -> FileChange {
        let texts = (self.keeps_text)(&path).then(|| (self.string(old), self.string(new)));
        let change = match texts.unwrap_or_default() {
            (Some(old), new) if old.is_empty() => Change::Whole(new),
            (Some(old), Some(new)) => Change::Edit { old, new },
            _ => Change::Partial,
        };
        FileChange { path, change }
    }

    pub fn fixed(&self, kind: Kind, reason: &'static str, what: &[&str]) -> Action {
        Action::Fixed { kind, reason, what: self.text(what) }
    }

    /// A call with no command is unknown, since it cannot be shown to be harmless.
    pub fn shell(&self, command: &[&str]) -> Action {
        command
            .iter()
            .find_map(|name| self.string(name))
            .map_or_else(|| self.unknown(), Action::Shell)
    }

    pub fn unknown(&self) -> Action {
        Action::Unknown(fingerprint(
            self.json.entries().map(|(_, value)| value.raw()).collect::<Vec<_>>(),
        ))
    }
}

/// Whether an argument such as `wait: true` or `waitSeconds: 30` makes a call block. A time limit alone does not.
fn asks_to_wait((name, value): (Json<'_>, Json<'_>)) -> bool {
    let name = heck::AsSnakeCase(name.text()).to_string();
    let is_on = value.is_true() || value.is("true");
    match name.split('_').next() {
        Some("wait") => is_on || value.number().is_some_and(|number| number > 0),
        _ => is_on && ["block", "blocking", "long_poll"].contains(&name.as_str()),
    }
}

/// Whether a call looks at the file to which a background job or a subagent of Claude Code writes its output.
fn polls_a_job(action: &Action) -> bool {
    matches!(action, Action::Shell(text) | Action::Look { what: text, .. }
        if text.contains(".output") && text.contains("/tasks/"))
}

/// The start of a prompt, as the title of a conversation that has none. A command in tags gives none.
pub fn title_from(prompt: &str) -> Option<String> {
    let line = prompt.trim_start().lines().next().filter(|line| !line.starts_with('<'))?;
    Some(crate::text::shorten(line.trim_end(), 80).into_owned())
}
