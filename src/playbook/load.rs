//! Reads a playbook's TOML, and reports the first mistake with its line and a hint.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::check;
use super::fact::{self, Fact, Pattern};
use super::model::{Action, Goal, Goals, Playbook};
use super::syntax::{self, Diagnostic, quote};
use crate::shell::Rules;
use crate::text;

/// The format that this release reads. A playbook may state it as `version`.
const VERSION: &str = "1";
const MAX_FILE: u64 = 16 << 20;
const MAX_ACTIONS: usize = 10_000;

const TOP_KEYS: &[&str] = &["version", "description", "facts", "goal", "action"];
const GOAL_KEYS: &[&str] = &["know", "achieve"];
const ACTION_KEYS: &[&str] =
    &["name", "description", "read_only", "needs", "gives", "removes", "run"];

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{file}:{line}: {}\n  {line} | {source_line}\n  {}", error.what, error.hint)]
pub struct LoadError {
    file: String,
    line: usize,
    source_line: String,
    error: Diagnostic,
}

/// The text of the playbook at `path`, without a byte order mark, and with plain line feeds so
/// that no carriage return ends up in a command.
pub fn read(path: &Path) -> anyhow::Result<String> {
    let name = path.display();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read the playbook {name}"))?;
    if bytes.len() as u64 > MAX_FILE {
        let most = MAX_FILE >> 20;
        bail!(
            "{name} is larger than {most} MiB. Let a read-only action report long lists of facts"
        );
    }
    let text = text::decode(&bytes).map_err(|lossy| {
        let line = lossy.lines().take_while(|it| !it.contains(char::REPLACEMENT_CHARACTER)).count();
        anyhow!("{name}:{}: the text is not UTF-8. Save it as UTF-8", line + 1)
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// `file` is for messages. Names of files in facts are looked for in `folder`.
pub fn parse(
    text: &str,
    file: &str,
    folder: &Path,
    rules: &Rules,
    needs_goals: bool,
) -> Result<Playbook, LoadError> {
    let mut reader = Reader { folder, rules, arities: BTreeMap::new() };
    reader.playbook(text, needs_goals).map_err(|(span, error)| {
        let at = text.floor_char_boundary(span.start.min(text.trim_end().len()));
        let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let source_line = text[start..].lines().next().unwrap_or_default().trim();
        LoadError {
            file: file.to_owned(),
            line: 1 + text[..start].matches('\n').count(),
            source_line: text::shorten(source_line, 160).into_owned(),
            error,
        }
    })
}

type Value<'a> = Spanned<DeValue<'a>>;
type Located<T> = Result<T, (Range<usize>, Diagnostic)>;

fn wrong<T>(span: Range<usize>, what: impl Into<String>, hint: impl Into<String>) -> Located<T> {
    Err((span, Diagnostic::new(what, hint)))
}

fn at<T>(value: &Value, result: Result<T, Diagnostic>) -> Located<T> {
    result.map_err(|error| (value.span(), error))
}

struct Reader<'a> {
    folder: &'a Path,
    rules: &'a Rules,
    arities: BTreeMap<String, usize>,
}

impl Reader<'_> {
    fn playbook(&mut self, text: &str, needs_goals: bool) -> Located<Playbook> {
        let top = DeTable::parse(text).or_else(|error| {
            let hint =
                "Mend the TOML. A command that has quotes or backslashes is easiest between '''";
            wrong(error.span().unwrap_or_default(), error.message().trim(), hint)
        })?;
        let top = top.get_ref();
        if let Some(version) = top.get("version")
            && version.get_ref().as_integer().is_none_or(|number| number.as_str() != VERSION)
        {
            let hint = format!("Write `version = {VERSION}`, or use a newer `gov`");
            return wrong(version.span(), "this version of the format is not known", hint);
        }
        known_keys(top, TOP_KEYS, "a playbook")?;

        // Actions go first: they say how many values each fact has.
        let tables = match top.get("action").map(|value| (value.span(), value.get_ref())) {
            Some((_, DeValue::Array(tables))) => tables.iter().as_slice(),
            Some((span, _)) => {
                return wrong(span, "`action` is not a list of tables", "Write `[[action]]`");
            }
            None => return wrong(0..0, "the playbook has no action", "Add an `[[action]]` table"),
        };
        if let Some(table) = tables.get(MAX_ACTIONS) {
            let hint = "Use one action with a parameter for those that are alike";
            return wrong(table.span(), format!("there are over {MAX_ACTIONS} actions"), hint);
        }
        let mut actions = Vec::new();
        for table in tables {
            actions.push(self.action(table, &actions)?);
        }
        let goals = top.get("goal").map(|goal| self.goals(goal)).transpose()?;
        if needs_goals && goals.is_none() {
            let hint = "Add `[goal]` with `know = […]` and `achieve = […]`, or pass --task";
            return wrong(0..0, "the playbook has no goal", hint);
        }
        let facts = each_string(top, "facts", |text| self.fact(text))?;
        Ok(Playbook {
            description: string(top, "description")?.map(|(text, _)| text.to_owned()),
            facts: facts.into_iter().collect(),
            goals,
            actions,
            arities: std::mem::take(&mut self.arities),
        })
    }

    fn action(&mut self, value: &Value, earlier: &[Action]) -> Located<Action> {
        let Some(table) = value.get_ref().as_table() else {
            return wrong(value.span(), "an action is not a table", "Write `[[action]]`");
        };
        known_keys(table, ACTION_KEYS, "an action")?;
        let Some((name, name_value)) = string(table, "name")? else {
            return wrong(value.span(), "this action has no `name`", "Add `name = \"…\"`");
        };
        at(name_value, check::action_name(name, earlier))?;
        let Some((run, run_value)) = string(table, "run")? else {
            let hint = "Add `run = '…'` with a shell command";
            return wrong(value.span(), format!("`{name}` has no `run`"), hint);
        };
        if !table.contains_key("gives") {
            let what = format!("`{name}` has no `gives`, so no plan would have it");
            return wrong(value.span(), what, "Add `gives = [\"…\"]`, and name that in a goal");
        }
        let read_only = match table.get("read_only").map(|flag| (flag.span(), flag.get_ref())) {
            None => false,
            Some((_, DeValue::Boolean(flag))) => *flag,
            Some((span, _)) => {
                let hint = "Write true or false, unquoted";
                return wrong(span, "`read_only` is not a boolean", hint);
            }
        };
        let needs = each_string(table, "needs", |text| {
            let pattern = self.pattern(text)?;
            check::parameter_names(&pattern).map(|()| pattern)
        })?;
        at(value, check::joinable(&needs))?;
        let parameters = fact::parameters(&needs);
        let mut effect = |text: &str| {
            let pattern = self.pattern(text)?;
            check::effect(&pattern, &parameters).map(|()| pattern)
        };
        let action = Action {
            name: name.to_owned(),
            description: string(table, "description")?.map(|(text, _)| text.to_owned()),
            read_only,
            gives: each_string(table, "gives", &mut effect)?,
            removes: each_string(table, "removes", &mut effect)?,
            needs,
            parameters,
            run: run.to_owned(),
        };
        at(run_value, check::command(&action, self.rules)).map(|()| action)
    }

    fn goals(&mut self, value: &Value) -> Located<Goals> {
        let Some(table) = value.get_ref().as_table() else {
            let hint = "Write `[goal]`, and under it `know = […]` and `achieve = […]`";
            return wrong(value.span(), "`goal` is not a table", hint);
        };
        known_keys(table, GOAL_KEYS, "`[goal]`")?;
        Ok(Goals {
            know: each_string(table, "know", |text| self.goal(text))?,
            achieve: each_string(table, "achieve", |text| self.goal(text))?,
        })
    }

    fn goal(&mut self, text: &str) -> Result<Goal, Diagnostic> {
        let goal = syntax::goal(text, self.folder)?;
        goal.each.iter().chain([&goal.fact]).try_for_each(|pattern| self.note_arity(pattern))?;
        check::goal(&goal).map(|()| goal)
    }

    fn fact(&mut self, text: &str) -> Result<Fact, Diagnostic> {
        let pattern = self.pattern(text)?;
        if pattern.parameters().next().is_some() {
            let what = format!("{} has a parameter, but `facts` lists what holds", quote(&pattern));
            return Err(Diagnostic::new(what, "Write a value in its place"));
        }
        Ok(pattern.with(&[], &[]))
    }

    fn pattern(&mut self, text: &str) -> Result<Pattern, Diagnostic> {
        if syntax::goal(text, self.folder).is_ok_and(|goal| !goal.each.is_empty()) {
            let hint = "For one action to wait for many, let those list in `removes` what it gives";
            return Err(Diagnostic::about(text, "has a `for`, which works only in goals", hint));
        }
        let pattern = syntax::pattern(text, self.folder)?;
        self.note_arity(&pattern).map(|()| pattern)
    }

    fn note_arity(&mut self, pattern: &Pattern) -> Result<(), Diagnostic> {
        check::arity(pattern, &self.arities)?;
        self.arities.insert(pattern.name.clone(), pattern.args.len());
        Ok(())
    }
}

fn known_keys(table: &DeTable, keys: &[&str], place: &str) -> Located<()> {
    let unknown = table.keys().filter(|key| !keys.contains(&key.get_ref().as_ref()));
    let Some(key) = unknown.min_by_key(|key| key.span().start) else { return Ok(()) };
    let name: &str = key.get_ref();
    let hint = match syntax::nearest(name, keys.iter().copied()) {
        Some(near) => format!("Did you mean `{near}`?"),
        None if TOP_KEYS.contains(&name) => "Move it to the top, above every table".to_owned(),
        None if GOAL_KEYS.contains(&name) => "Move it under `[goal]`".to_owned(),
        None => format!("The keys are `{}`", keys.join("`, `")),
    };
    wrong(key.span(), format!("{} is not a key of {place}", quote(name)), hint)
}

fn string<'a, 'i>(table: &'a DeTable<'i>, key: &str) -> Located<Option<(&'a str, &'a Value<'i>)>> {
    let Some(value) = table.get(key) else { return Ok(None) };
    let Some(text) = value.get_ref().as_str() else {
        let hint = format!("Write `{key} = \"…\"`");
        return wrong(value.span(), format!("`{key}` is not a string"), hint);
    };
    Ok(Some((text, value)))
}

/// What `read` makes of each string in the list `key`, which may be absent.
fn each_string<T>(
    table: &DeTable,
    key: &str,
    mut read: impl FnMut(&str) -> Result<T, Diagnostic>,
) -> Located<Vec<T>> {
    let Some(value) = table.get(key) else { return Ok(Vec::new()) };
    let not_a_list = || {
        Diagnostic::new(
            format!("`{key}` is not a list of strings"),
            format!("Write `{key} = [\"…\"]`"),
        )
    };
    let items = at(value, value.get_ref().as_array().ok_or_else(not_a_list))?;
    let item =
        |item: &Value| at(item, item.get_ref().as_str().ok_or_else(not_a_list).and_then(&mut read));
    items.iter().map(item).collect()
}
