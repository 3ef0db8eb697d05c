//! What `gov sessions --json` prints. The fields are a contract.

use schemars::JsonSchema;
use serde::Serialize;

use super::Breakdown;
use crate::receipt::{Flag, Tests};
use crate::rule::step::Time;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct SessionList {
    pub schema: u32,
    pub sessions: Vec<SessionEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct SessionEntry {
    pub session: String,
    /// From the agent's own record. Null if that is gone.
    pub title: Option<String>,
    pub agent: Option<String>,
    pub started_at: Time,
    pub cost_usd: Option<f64>,
    pub cost_partial: bool,
    /// The command that resumes it, in its workspace. Null if the agent's record is gone.
    pub resume: Option<String>,
    /// The agent's own id for it.
    pub conversation: Option<String>,
    pub governed: bool,
    /// Planning, gathering and execution together.
    pub working_seconds: f64,
    pub wall_seconds: f64,
    pub tokens: Option<u64>,
    pub steps: u64,
    pub loops: u64,
    pub stalls: u64,
    pub workspace: Option<String>,
    /// The one that it began on.
    pub branch: Option<String>,
    /// All on which it took a step, the latest last.
    pub branches: Vec<String>,
    /// Where no snapshot tells, those that the calls name.
    pub files_changed: u32,
    /// How the tests stand at the end. Null where no code changed and no test ran.
    pub tests: Option<Tests>,
    pub flags: Vec<Flag>,
}

impl Breakdown<'_> {
    /// The agent's own id for the session's last conversation.
    pub fn conversation(&self) -> Option<&str> {
        let own = self.actors.values().filter(|it| it.agent.is_some() && it.parent.is_none());
        own.max_by_key(|actor| actor.actor).map(|actor| actor.id.as_str())
    }

    /// The branches on which it took a step, the latest last.
    pub fn branch_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for name in self.steps.iter().rev().filter_map(|timed| self.branch_of(timed)) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names.extend(self.first_branch().filter(|_| names.is_empty()));
        names.into_iter().rev().map(String::from).collect()
    }

    /// Without the title and the command, which no ledger holds.
    pub fn entry(&self) -> SessionEntry {
        let (header, sums) = (&self.ledger.header, self.sums());
        let figures = sums.figures();
        let seconds = figures.seconds;
        let working = seconds.planning + seconds.gathering + seconds.execution;
        let receipt = self.receipts().session();
        SessionEntry {
            session: header.session.clone(),
            title: None,
            agent: self.agent().map(String::from),
            started_at: header.started_at,
            cost_usd: figures.cost_usd,
            cost_partial: figures.cost_partial,
            resume: None,
            conversation: self.conversation().map(String::from),
            governed: self.governed(),
            working_seconds: (working * 1000.0).round() / 1000.0,
            wall_seconds: seconds.wall,
            tokens: figures.tokens.map(|tokens| tokens.total),
            steps: figures.steps.total(),
            loops: sums.loops,
            stalls: sums.stalls,
            workspace: header.workspace.clone(),
            branch: self.first_branch().map(String::from),
            branches: self.branch_names(),
            files_changed: receipt.files,
            tests: receipt.tests,
            flags: receipt.flags,
        }
    }
}
