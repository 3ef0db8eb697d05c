//! One flat row a step, for `gov log --json` and `gov export`. The columns are a contract.

use schemars::JsonSchema;
use serde::Serialize;

use super::sums::seconds;
use super::{Breakdown, SCHEMA};
use crate::kind::{Activity, Kind};
use crate::receipt::{Flag, TestState};
use crate::rule::event::Refusal;
use crate::rule::record::StepNumber;
use crate::rule::step::{Phase, Time, Verdict};

/// One step. `session` and `step` together are its key.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Row<'a> {
    pub schema: u32,
    pub session: &'a str,
    /// From 1, refused steps included.
    pub step: StepNumber,
    pub at: Time,
    pub kind: Kind,
    pub activity: Activity,
    pub verdict: Verdict,
    pub refusal: Option<Refusal>,
    /// `gov` let it through, and the agent's own permissions did not.
    pub denied: bool,
    pub tool: &'a str,
    pub summary: &'a str,
    /// Why the step has its kind.
    pub reason: &'a str,
    /// For a plan step: which update of its streak it is, or is a piece of.
    pub plan_update: Option<u32>,
    pub over_limit: bool,
    /// True on one step of each loop: the first past the limit.
    pub starts_loop: bool,
    pub turn: u32,
    pub phase: Option<Phase>,
    /// The agent's id for the conversation or subagent.
    pub actor: Option<&'a str>,
    pub subagent: bool,
    pub agent: Option<&'a str>,
    pub model: Option<&'a str>,
    /// The thinking that led to the step, and its share of the time while it ran. Null under `--follow`.
    pub seconds: Option<f64>,
    /// The step's even part of the reply that called it. Null if that reply is not known.
    pub input_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
    pub total_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// The whole session's figures, which include what belongs to no step. They repeat on each of its rows.
    pub session_seconds: f64,
    pub session_tokens: Option<u64>,
    pub session_cost_usd: Option<f64>,
    pub workspace: Option<&'a str>,
    pub repo: Option<&'a str>,
    pub branch: Option<&'a str>,
    pub user: Option<&'a str>,
    /// The call failed. Null if its result was not learned.
    pub failed: Option<bool>,
    /// It brought something new. Null if its result was not learned.
    pub new: Option<bool>,
    /// The first step of the stall that it is part of.
    pub stall: Option<StepNumber>,
    /// True on one step of each stall: its first.
    pub starts_stall: bool,
    /// The step's tokens are known to leave some out, or its cost is.
    pub tokens_partial: bool,
    pub cost_partial: bool,
    /// The same of `session_tokens` and `session_cost_usd`.
    pub session_tokens_partial: bool,
    pub session_cost_partial: bool,
    /// The pull request that the step was for, where the transcript names one.
    pub pr: Option<&'a str>,
    /// How the session's tests stand at its end. Null where no code changed and no test ran.
    pub tests: Option<TestState>,
    pub tests_passed: Option<u32>,
    pub tests_failed: Option<u32>,
    /// The session's flags, with spaces between them.
    pub flags: String,
}

/// Flags as one cell of a row.
pub fn flag_names(flags: &[Flag]) -> String {
    flags.iter().map(|flag| flag.name()).collect::<Vec<_>>().join(" ")
}

impl<'a> Breakdown<'a> {
    pub fn rows(&self) -> impl Iterator<Item = Row<'a>> {
        let (header, whole) = (&self.ledger.header, self.sums().figures());
        let receipt = self.receipts().session();
        let flags = flag_names(&receipt.flags);
        self.steps.iter().map(move |timed| {
            let (step, actor) = (timed.step, self.actors.get(&timed.step.actor).copied());
            let tokens = timed.used.map(|used| used.tokens);
            Row {
                schema: SCHEMA,
                session: &header.session,
                step: step.step,
                at: timed.position.at,
                kind: step.kind,
                activity: timed.activity(),
                verdict: step.verdict(),
                refusal: step.refused,
                denied: timed.denied,
                tool: &step.tool,
                summary: &step.summary,
                reason: &step.reason,
                plan_update: timed.update(),
                over_limit: timed.is_over(),
                starts_loop: timed.starts_loop,
                turn: timed.position.turn,
                phase: timed.position.phase,
                actor: actor.map(|actor| actor.id.as_str()),
                subagent: actor.is_some_and(|actor| actor.parent.is_some()),
                agent: self.agent_of(step.actor),
                model: timed.model,
                seconds: Some(seconds(timed.millis)),
                input_tokens: tokens.map(|tokens| tokens.input),
                cache_read_tokens: tokens.map(|tokens| tokens.cache_read),
                cache_write_tokens: tokens.map(|tokens| tokens.cache_write),
                output_tokens: tokens.map(|tokens| tokens.output),
                reasoning_tokens: tokens.and_then(|tokens| tokens.reasoning),
                total_tokens: tokens.map(|tokens| tokens.total),
                cost_usd: timed.used.and_then(|used| used.cost()),
                session_seconds: whole.seconds.wall,
                session_tokens: whole.tokens.map(|tokens| tokens.total),
                session_cost_usd: whole.cost_usd,
                workspace: header.workspace.as_deref(),
                repo: header.repo.as_deref(),
                branch: self.branch_of(timed),
                user: header.user.as_deref(),
                failed: timed.failed,
                new: timed.new,
                stall: timed.stall,
                starts_stall: timed.starts_stall,
                tokens_partial: timed.used.is_some_and(|used| used.partial),
                cost_partial: timed.used.is_some_and(|used| used.partial || used.unpriced),
                session_tokens_partial: whole.tokens_partial,
                session_cost_partial: whole.cost_partial,
                pr: self.branches.pull_request(Some(step.actor), timed.position.at),
                tests: receipt.tests.as_ref().map(|tests| tests.state),
                tests_passed: receipt.tests.as_ref().and_then(|tests| tests.passed),
                tests_failed: receipt.tests.as_ref().and_then(|tests| tests.failed),
                flags: flags.clone(),
            }
        })
    }
}
