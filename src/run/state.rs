//! What a session with phases keeps beside its ledger, for `gov approve` and `--reuse`.
//! This is a stored format. It never holds the environment.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Settings;
use crate::storage::{self, OsText};

const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// There are findings, and no second phase is to follow.
    Gathered,
    Paused,
    Aborted,
    /// The second phase has begun, and has a checkpoint.
    Executed,
}

/// What a command keeps for `gov approve`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommandState {
    pub conversation: Option<String>,
    /// The task, if it came on stdin.
    pub piped: Option<String>,
}

/// What [`super::Work::save`] gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Command(CommandState),
    /// In the playbook's own format.
    Playbook(serde_json::Value),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub stage: Stage,
    pub job: Job,
    pub task: Option<String>,
    /// `None` in a run of one phase.
    pub findings: Option<String>,
    pub nothing_to_do: bool,
    /// The commit on which the findings were made.
    pub commit: Option<String>,
    pub workspace: OsText,
    /// The current folder, relative to the workspace.
    pub folder: OsText,
    /// Differs from the current `GOV_DIR` if that was copied, as between CI jobs.
    #[serde(rename = "kept_in")]
    pub gov_dir: OsText,
    /// The private folder of the latest run, which identifies the processes that it left running.
    #[serde(rename = "site")]
    pub run_dir: OsText,
    pub command: Vec<OsText>,
    pub agent: Option<String>,
    pub settings: Settings,
    pub allow: Vec<String>,
    pub verify: Option<String>,
    /// How often the work is resumed after `verify` has failed.
    #[serde(default)]
    pub retries: u32,
    pub revert_on_fail: bool,
    /// The workspace changed while gathering, perhaps by the agent, so `gov approve` needs `--force`.
    #[serde(default)]
    pub needs_force: bool,
    /// What other processes changed while gathering. The second phase tells the model.
    #[serde(default)]
    pub changed_meanwhile: Vec<String>,
}

impl State {
    pub fn load(folder: &Path) -> anyhow::Result<Option<Self>> {
        storage::load(&folder.join("phases.json"), FORMAT)
    }

    pub fn save(&self, folder: &Path) -> anyhow::Result<()> {
        storage::save(&folder.join("phases.json"), FORMAT, self)
    }
}

/// The file that lists the workspace as it was when the findings were made.
pub fn snapshot_path(folder: &Path) -> PathBuf {
    folder.join("gathered.snapshot")
}
