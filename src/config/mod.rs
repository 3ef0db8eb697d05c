//! Settings: the workspace's `gov.toml` over the user's own. `cli` applies flags over both.

mod binary;
mod change;
mod file;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::binary::OWN_BINARY;
pub use self::change::Changer;
use crate::kind::Kind;
use crate::rule::classify::Classifier;
use crate::rule::plan_files::PlanFiles;
use crate::rule::step::OnLoop;
use crate::shell::Rules;

const FILE_NAME: &str = "gov.toml";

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
    /// Those two tables as the user's own file has them. Only these let a call through while read-only.
    pub user_tools: BTreeMap<String, Kind>,
    pub user_commands: BTreeMap<String, Kind>,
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
            user_tools: BTreeMap::new(),
            user_commands: BTreeMap::new(),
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
    /// Fails on a mistake in either file.
    pub fn load(workspace: &Path) -> Result<Self, Error> {
        let (settings, mistakes) = Self::load_valid(workspace);
        mistakes.into_iter().next().map_or(Ok(settings), Err)
    }

    /// The settings of the files that have no mistake, and what is wrong with the others.
    pub fn load_valid(workspace: &Path) -> (Self, Vec<Error>) {
        let (mut settings, mut mistakes) = (Self::default(), Vec::new());
        let (users, workspaces) = (Self::user_file(), workspace.join(FILE_NAME));
        if let Some(path) = &users {
            mistakes.extend(settings.apply_file(path, true).err());
        }
        settings.user_tools = settings.tools.clone();
        settings.user_commands = settings.commands.clone();
        if users.as_ref() != Some(&workspaces) {
            mistakes.extend(settings.apply_file(&workspaces, false).err());
        }
        (settings, mistakes)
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
        let with = |tools: &BTreeMap<String, Kind>, commands: &BTreeMap<String, Kind>| Classifier {
            rules: Rules {
                commands: commands.clone().into_iter().collect(),
                allow: allow.clone(),
                gov: OWN_BINARY,
            },
            tools: tools.clone().into_iter().collect(),
            plan_files: PlanFiles::new(&self.plan_files),
            plan_folders: PlanFiles::new(plan_folders),
            ..Classifier::default()
        };
        let has_more = self.tools != self.user_tools || self.commands != self.user_commands;
        let users = has_more.then(|| with(&self.user_tools, &self.user_commands).into());
        Classifier { users, ..with(&self.tools, &self.commands) }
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
