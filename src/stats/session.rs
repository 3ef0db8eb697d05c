//! What `gov stats --json` and `gov status --json` print for one session. The fields are a contract.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::findings::{Loop, Stall};
use super::groups::Group;
use super::sums::{Figures, Sums};
use super::tokens::{PricedTokens, Tokens};
use super::why::Why;
use super::{Breakdown, SCHEMA};
use crate::receipt::{Flag, Receipts, Tests};
use crate::rule::record::{ActorNumber, CiJob, Entry, Outcome};
use crate::rule::step::{Phase, Time};

const PARTIAL_COUNTS: &str =
    "the counts of some replies are missing, or too low for what they wrote";

/// One session.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Stats {
    pub schema: u32,
    pub session: String,
    /// Null for a program that calls `gov step`.
    pub agent: Option<String>,
    pub workspace: Option<String>,
    pub started_at: Time,
    pub outcome: Outcome,
    pub exit_status: Option<i32>,
    /// `gov` heard from a hook or from `gov step`. A transcript is not governed.
    pub governed: bool,
    pub loops: Vec<Loop>,
    pub stalls: Vec<Stall>,
    /// How the tests stand at the end. Null where no code changed and no test ran.
    pub tests: Option<Tests>,
    pub flags: Vec<Flag>,
    /// Where no snapshot tells, those that the calls name.
    pub files_changed: u32,
    pub budget: Budget,
    #[serde(flatten)]
    pub figures: Figures,
    /// Plan updates, refused ones included. The pieces of one count once.
    pub plan_updates: u64,
    /// Most tokens first.
    pub models: Vec<ModelUse>,
    /// Empty for a session with no phases.
    pub phases: Vec<PhaseUse>,
    pub source: Source,
    pub program: Option<String>,
    pub repo: Option<String>,
    /// The one that it began on, or the one that `--branch` names.
    pub branch: Option<String>,
    pub user: Option<String>,
    pub ci: Option<CiJob>,
    /// Why the session is ungoverned, or what `gov` missed.
    pub gaps: Vec<String>,
    /// Why tokens could not be read.
    pub token_gaps: Vec<String>,
    pub damaged_lines: u64,
    /// With `--by`, when one session is selected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<Group>>,
    /// With `--why`.
    #[serde(flatten)]
    pub why: Option<Box<Why>>,
    #[serde(skip)]
    pub sums: Sums,
    /// The files, tests and flags in words.
    #[serde(skip)]
    pub receipt: String,
}

impl Stats {
    pub fn agent_or_program(&self) -> Option<&str> {
        self.agent.as_deref().or(self.program.as_deref())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Ledger,
    Transcript,
}

/// The main agent's state at the end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Budget {
    pub max_plan_updates: u32,
    /// Plan updates since the last execution or prompt.
    pub plan_iterations: u32,
    pub executions: u64,
    pub total_actions: u64,
    /// `plan_iterations` over `total_actions`; 0 when there is none.
    pub planning_ratio: f64,
    pub current_streak: Streak,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Streak {
    Planning,
    Executing,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ModelUse {
    pub model: Option<String>,
    pub tokens: Tokens,
    /// Null for a model with no price.
    pub cost_usd: Option<f64>,
    /// Some of its replies were served at a tier, such as fast or priority, that has no price.
    pub cost_partial: bool,
}

/// All the rounds of one phase.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct PhaseUse {
    pub phase: Phase,
    /// The layers that kept the workspace read-only.
    pub guards: Vec<String>,
    pub loops: u64,
    pub stalls: u64,
    #[serde(flatten)]
    pub figures: Figures,
}

/// Where a session stands now.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Status {
    pub schema: u32,
    pub session: String,
    pub outcome: Outcome,
    pub governed: bool,
    pub phase: Phase,
    pub updates_left: u32,
    /// No update is left, or the budget's planning ratio is above 0.4.
    pub should_execute: bool,
    /// The budget's planning ratio is above 0.5.
    pub planning_heavy: bool,
    pub budget: Budget,
}

impl<'a> Breakdown<'a> {
    pub(super) fn entries(&self) -> impl Iterator<Item = &'a Entry> + use<'a> {
        self.ledger.records.iter().map(|record| &record.entry)
    }

    pub(super) fn started_nothing(&self) -> bool {
        self.actors.is_empty() && self.ledger.ending().0 == Outcome::Skipped
    }

    pub(super) fn first_branch(&self) -> Option<&'a str> {
        self.ledger.only_branch.as_deref().or(self.ledger.header.branch.as_deref())
    }

    pub fn receipts(&self) -> Receipts<'a> {
        Receipts::of(&self.ledger.records)
    }

    pub fn agent_of(&self, actor: ActorNumber) -> Option<&'a str> {
        self.actors.get(&actor)?.agent.as_deref()
    }

    /// The agent that called a hook first, else the one that the command line names.
    pub fn agent(&self) -> Option<&'a str> {
        let agents = self.actors.values().filter(|actor| actor.agent.is_some());
        let first = agents.min_by_key(|actor| actor.actor).and_then(|actor| actor.agent.as_deref());
        first.or(self.ledger.header.agent.as_deref())
    }

    fn models(&self) -> Vec<(Option<&'a str>, PricedTokens)> {
        let mut models = BTreeMap::<_, PricedTokens>::new();
        for share in self.token_shares.iter().filter(|share| share.used.tokens.total > 0) {
            *models.entry(share.model).or_default() += share.used;
        }
        let mut models = Vec::from_iter(models);
        models.sort_by_key(|(_, used)| std::cmp::Reverse(used.tokens.total));
        models
    }

    pub fn main_model(&self) -> Option<&'a str> {
        self.models().first().and_then(|(model, _)| *model)
    }

    fn budget(&self) -> Budget {
        let total_actions = u64::from(self.updates) + self.executions;
        Budget {
            max_plan_updates: self.ledger.max_plan_updates(),
            plan_iterations: self.updates,
            executions: self.executions,
            total_actions,
            planning_ratio: f64::from(self.updates) / total_actions.max(1) as f64,
            current_streak: if self.updates > 0 { Streak::Planning } else { Streak::Executing },
        }
    }

    fn phases(&self) -> Vec<PhaseUse> {
        let Some(first) = self.boundaries.iter().find_map(|(position, _)| position.phase) else {
            return Vec::new();
        };
        let by_phase =
            self.sums_by(|labels| labels.position.phase.unwrap_or(first) == Phase::Execute);
        let figures = |phase: Phase| {
            let guards = self.entries().filter_map(|entry| match entry {
                Entry::Phase { phase: begun, guards, .. } if *begun == phase => Some(guards),
                _ => None,
            });
            let guards = guards.last()?.clone();
            let sums = by_phase.get(&(phase == Phase::Execute)).copied().unwrap_or_default();
            Some(PhaseUse {
                phase,
                guards,
                loops: sums.loops,
                stalls: sums.stalls,
                figures: sums.figures(),
            })
        };
        [Phase::Gather, Phase::Execute].into_iter().filter_map(figures).collect()
    }

    pub(super) fn governed(&self) -> bool {
        !self.replayed && !self.actors.is_empty()
    }

    pub fn stats(&self) -> Stats {
        let (header, sums) = (&self.ledger.header, self.sums());
        let ((outcome, exit_status), figures) = (self.ledger.ending(), sums.figures());
        let unread = self.entries().filter_map(|entry| match entry {
            Entry::UsageUnknown { reason } => Some(reason.as_str()),
            Entry::Usage(usage) if usage.partial && figures.tokens_partial => Some(PARTIAL_COUNTS),
            _ => None,
        });
        let model = |(model, used): (Option<&str>, PricedTokens)| ModelUse {
            model: model.map(String::from),
            tokens: used.tokens,
            cost_usd: used.cost(),
            cost_partial: used.unpriced && used.cost().is_some(),
        };
        let receipt = self.receipts().session();
        Stats {
            receipt: receipt.line(),
            tests: receipt.tests,
            flags: receipt.flags,
            files_changed: receipt.files,
            schema: SCHEMA,
            session: header.session.clone(),
            agent: self.agent().map(String::from),
            workspace: header.workspace.clone(),
            started_at: header.started_at,
            outcome,
            exit_status,
            governed: self.governed(),
            loops: self.loops().into_iter().map(|(found, _)| found).collect(),
            stalls: self.stalls(),
            budget: self.budget(),
            figures,
            plan_updates: sums.updates,
            models: self.models().into_iter().map(model).collect(),
            phases: self.phases(),
            source: if self.replayed { Source::Transcript } else { Source::Ledger },
            program: header.program.clone(),
            repo: header.repo.clone(),
            branch: self.first_branch().map(String::from),
            user: header.user.clone(),
            ci: header.ci.clone(),
            gaps: self.gaps(),
            token_gaps: unread.collect::<BTreeSet<_>>().into_iter().map(String::from).collect(),
            damaged_lines: self.ledger.damage.len() as u64,
            groups: None,
            why: None,
            sums,
        }
    }

    pub fn status(&self) -> Status {
        let budget = self.budget();
        let updates_left = budget.max_plan_updates.saturating_sub(budget.plan_iterations);
        Status {
            schema: SCHEMA,
            session: self.ledger.header.session.clone(),
            outcome: self.ledger.ending().0,
            governed: self.governed(),
            phase: self
                .boundaries
                .last()
                .and_then(|(position, _)| position.phase)
                .unwrap_or_default(),
            updates_left,
            should_execute: updates_left == 0 || budget.planning_ratio > 0.4,
            planning_heavy: budget.planning_ratio > 0.5,
            budget,
        }
    }
}
