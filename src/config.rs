//! Settings: the workspace's `gov.toml` over the user's own. `cli` applies flags over both.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use toml::Spanned;

use crate::kind::Kind;
use crate::rule::classify::Classifier;
use crate::rule::plan_files::PlanFiles;
use crate::rule::step::OnLoop;
use crate::shell::Rules;
use crate::text;

const FILE_NAME: &str = "gov.toml";
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub max_plan_updates: u32,
    pub on_loop: OnLoop,
    /// `None` is the same as `on_loop`.
    pub on_stall: Option<OnLoop>,
    pub plan_files: Vec<String>,
    /// A tool's name, or the start of it, and its kind.
    pub tools: BTreeMap<String, Kind>,
    /// A program, or its first words, and its kind.
    pub commands: BTreeMap<String, Kind>,
    pub prices: BTreeMap<String, Price>,
    /// A file in the format of LiteLLM's price list.
    pub price_list: Option<PathBuf>,
    /// Whether a turn that changed files ends with a line of facts.
    pub receipt: bool,
    /// Whether snapshots are taken automatically. This and its two limits are the user's alone to set.
    pub undo: bool,
    /// The age at which automatic snapshots expire.
    pub undo_days: u32,
    /// The size of all automatic snapshots on the machine, above which the oldest expire.
    pub undo_max_mib: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_plan_updates: 2,
            on_loop: OnLoop::default(),
            on_stall: None,
            plan_files: [
                "PLAN.md",
                "TODO.md",
                "task_plan.md",
                "*.plan.md",
                "*_PLAN.md",
                "*-plan.md",
                "PLAN[-_]*.md",
                "plans/**/*.md",
            ]
            .map(String::from)
            .into(),
            tools: BTreeMap::new(),
            commands: BTreeMap::new(),
            prices: BTreeMap::new(),
            price_list: None,
            receipt: true,
            undo: true,
            undo_days: 14,
            undo_max_mib: 2048,
        }
    }
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { input = 3.0, output = 15.0 }")]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub cache_write_1h: Option<f64>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}. Make it readable, or remove it", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{} is over 1 MiB, which no settings file needs. Check that it is the right file", .0.display())]
    TooLarge(PathBuf),
    #[error("{} is not UTF-8 text. Save it as UTF-8", .0.display())]
    NotText(PathBuf),
    #[error("{}:{line}: {problem}", path.display())]
    Invalid { path: PathBuf, line: usize, problem: String },
}

impl Settings {
    pub fn load(workspace: &Path) -> Result<Self, Error> {
        let mut settings = Self::default();
        for path in Self::files(workspace) {
            if let Some(source) = read(&path)? {
                let is_users = Self::user_file().is_some_and(|user| user == path);
                settings.merge(&source, is_users).map_err(|(at, problem)| {
                    let line = 1 + source.bytes().take(at).filter(|&byte| byte == b'\n').count();
                    Error::Invalid { path: path.clone(), line, problem }
                })?;
                settings.price_list = settings.price_list.map(|list| named_in(&path, &list));
            }
        }
        Ok(settings)
    }

    /// The files that are read if they exist; a later one wins.
    pub fn files(workspace: &Path) -> impl Iterator<Item = PathBuf> {
        Self::user_file().into_iter().chain([workspace.join(FILE_NAME)])
    }

    fn user_file() -> Option<PathBuf> {
        xdg_folder("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("gov").join(FILE_NAME))
    }

    /// `plan_folders` are globs for the agents' own plans, and `allow` is `--allow`.
    pub fn classifier(&self, plan_folders: &[String], allow: Vec<String>) -> Classifier {
        Classifier {
            rules: Rules { commands: self.commands.clone().into_iter().collect(), allow },
            tools: self.tools.clone().into_iter().collect(),
            plan_files: PlanFiles::new(&self.plan_files),
            plan_folders: PlanFiles::new(plan_folders),
        }
    }

    /// An error is a byte offset and what is wrong there.
    fn merge(&mut self, source: &str, is_users: bool) -> Result<(), (usize, String)> {
        let file: File = toml::from_str(source).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            (at, explain(error.message()))
        })?;
        self.max_plan_updates =
            file.max_plan_updates.map_or(self.max_plan_updates, |limit| limit.0);
        self.on_loop = file.on_loop.map_or(self.on_loop, |mode| mode.0);
        self.on_stall = file.on_stall.map(|mode| mode.0).or(self.on_stall);
        self.receipt = file.receipt.map_or(self.receipt, |on| on.0);
        if is_users {
            self.undo = file.undo.map_or(self.undo, |on| on.0);
            self.undo_days = file.undo_days.map_or(self.undo_days, |days| days.0);
            self.undo_max_mib = file.undo_max_mib.map_or(self.undo_max_mib, |size| size.0);
        }
        if let Some(globs) = file.plan_files {
            self.plan_files = globs.into_iter().map(checked_glob).collect::<Result<_, _>>()?;
        }
        for (table, kinds) in [(&mut self.tools, file.tools), (&mut self.commands, file.commands)] {
            for (name, kind) in kinds {
                let words = name.get_ref().trim().trim_end_matches('*').trim_end();
                if words.is_empty() {
                    return Err((
                        name.span().start,
                        "this name is empty. Give a name, or the start of one".into(),
                    ));
                }
                table.insert(words.to_owned(), kind.0);
            }
        }
        self.price_list = file.price_list.or(self.price_list.take());
        for (model, price) in file.prices {
            let Price { input, output, cache_read, cache_write, cache_write_1h } = price;
            let mut figures = [Some(input), Some(output), cache_read, cache_write, cache_write_1h]
                .into_iter()
                .flatten();
            if figures.any(|figure| !figure.is_finite() || figure < 0.0) {
                return Err((
                    model.span().start,
                    "a price is 0 or more, in US dollars for a million tokens".into(),
                ));
            }
            self.prices.insert(model.into_inner(), price);
        }
        Ok(())
    }
}

/// An XDG base folder: the variable if it holds an absolute path, else `default` in the home folder.
pub fn xdg_folder(variable: &str, default: &str) -> Option<PathBuf> {
    let set = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    set.or_else(|| Some(home()?.join(default)))
}

pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|path| path.is_absolute())
}

/// The path in a variable, unless it is unset or empty.
pub fn path_variable(variable: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(variable)?).ok()
}

/// A path that a settings file names: from the home folder after `~/`, else from that file's folder.
fn named_in(file: &Path, path: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(home()?.join(rest)));
    in_home.unwrap_or_else(|| file.with_file_name("").join(path))
}

fn read(path: &Path) -> Result<Option<String>, Error> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
    {
        Ok(size) if size as u64 > LARGEST_FILE => Err(Error::TooLarge(path.into())),
        Ok(_) => text::decode(&bytes)
            .map(|text| Some(text.into()))
            .map_err(|_| Error::NotText(path.into())),
        // Also a home folder that is another user's, as under `sudo -u`.
        Err(_) if path.symlink_metadata().is_err() => Ok(None),
        Err(cause) => Err(Error::Unreadable { path: path.into(), cause }),
    }
}

fn explain(message: &str) -> String {
    let message = message.trim();
    if let Some(rest) = message.strip_prefix("unknown field") {
        format!("unknown key{rest}. Correct it or remove it")
    } else if message.contains("expected a sequence") {
        format!("{message}. Write a list, such as [\"PLAN.md\"]")
    } else if message.starts_with("write ") {
        message.to_owned()
    } else {
        format!("{message}. Correct this line; the file is TOML, in which text goes in quotes")
    }
}

fn checked_glob(glob: Spanned<String>) -> Result<String, (usize, String)> {
    match fast_glob::validate(glob.get_ref()) {
        Ok(_) => Ok(glob.into_inner()),
        Err(error) => {
            Err((glob.span().start, format!("{error}. Write a glob such as \"docs/plans/*.md\"")))
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    max_plan_updates: Option<OneWord<u32>>,
    on_loop: Option<OneWord<OnLoop>>,
    on_stall: Option<OneWord<OnLoop>>,
    plan_files: Option<Vec<Spanned<String>>>,
    #[serde(default)]
    tools: BTreeMap<Spanned<String>, OneWord<Kind>>,
    #[serde(default)]
    commands: BTreeMap<Spanned<String>, OneWord<Kind>>,
    #[serde(default)]
    prices: BTreeMap<Spanned<String>, Price>,
    price_list: Option<PathBuf>,
    receipt: Option<OneWord<bool>>,
    undo: Option<OneWord<bool>>,
    undo_days: Option<OneWord<u32>>,
    undo_max_mib: Option<OneWord<u32>>,
}

/// A value that is one word, in any letter case.
struct OneWord<T>(T);

trait FromWord: Sized {
    const CHOICES: &str;
    fn from_word(word: &str) -> Option<Self>;
}

impl FromWord for u32 {
    const CHOICES: &str = "a whole number, such as 2";
    fn from_word(word: &str) -> Option<Self> {
        word.parse().ok()
    }
}

impl FromWord for bool {
    const CHOICES: &str = "true or false";
    fn from_word(word: &str) -> Option<Self> {
        word.to_lowercase().parse().ok()
    }
}

impl FromWord for OnLoop {
    const CHOICES: &str = "\"refuse\", \"stop\" or \"report\"";
    fn from_word(word: &str) -> Option<Self> {
        Self::from_str(word, true).ok()
    }
}

impl FromWord for Kind {
    const CHOICES: &str = "\"plan\", \"progress\", \"read\", \"write\" or \"run\"";
    fn from_word(word: &str) -> Option<Self> {
        let kinds = [Self::Plan, Self::Progress, Self::Read, Self::Write, Self::Run];
        kinds.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(word))
    }
}

impl<'de, T: FromWord> Deserialize<'de> for OneWord<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let word = value.as_str().map_or_else(|| value.to_string(), |word| word.trim().to_owned());
        let hint = if value.is_table() { "; a name with a dot goes in quotes" } else { "" };
        let wrong = || {
            D::Error::custom(format!(
                "write {}, not {}{hint}",
                T::CHOICES,
                text::shorten(&word, 40)
            ))
        };
        T::from_word(&word).map(Self).ok_or_else(wrong)
    }
}
