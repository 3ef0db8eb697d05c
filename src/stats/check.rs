//! The result of `gov check`. It depends on loops, stalls, verifying and tests, and on whether `gov` saw
//! everything: never on time or tokens.

use schemars::JsonSchema;
use serde::Serialize;

use super::findings::{LoopDetail, StallDetail};
use super::session::Stats;
use super::sums::PLANNING_GUIDE;
use super::{Breakdown, SCHEMA};
use crate::receipt::{Flag, Receipts, TestState, Tests};
use crate::rule::event::Refusal;
use crate::rule::record::{Entry, Outcome, Verified};
use crate::rule::step::Time;
use crate::{exit, testing, text};

/// What `gov check --format json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Check {
    pub schema: u32,
    pub passed: bool,
    /// 0: passed. 1: too many loops or stalls, or a session has `failures`. 2: something could not be judged,
    /// whatever else was found.
    pub exit_status: u8,
    /// In all the sessions together.
    pub loops: u64,
    pub max_loops: u64,
    pub stalls: u64,
    /// Null if stalls are only warned of.
    pub max_stalls: Option<u64>,
    pub plan_updates: u64,
    pub sessions: Vec<SessionCheck>,
    /// Files that could not be read, damaged lines, or the lack of any session.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Judged")]
pub struct SessionCheck {
    pub session: String,
    pub agent: Option<String>,
    pub started_at: Time,
    pub outcome: Outcome,
    pub seconds: f64,
    pub steps: u64,
    pub plan_updates: u64,
    pub max_plan_updates: u32,
    pub planning_share: Option<f64>,
    pub loops: Vec<LoopDetail>,
    pub stalls: Vec<StallDetail>,
    /// Null where no code changed and no test ran.
    pub tests: Option<Tests>,
    pub flags: Vec<Flag>,
    /// What changed, the tests and the flags, in one line.
    pub receipt: Option<String>,
    /// What fails the check whatever the limits: `AGENT_STOPPED`, `VERIFY_FAILED` or `TESTS_NOT_PASSED`.
    pub failures: Vec<Remark>,
    /// Why the session cannot be judged.
    pub problems: Vec<String>,
    /// These never change the exit status.
    pub warnings: Vec<Remark>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "Warning")]
pub struct Remark {
    pub code: &'static str,
    pub message: String,
}

impl Check {
    pub fn new(
        sessions: Vec<SessionCheck>,
        mut problems: Vec<String>,
        max_loops: u64,
        max_stalls: Option<u64>,
    ) -> Self {
        if sessions.is_empty() && problems.is_empty() {
            problems.push(
                "there is no session to judge. Start the agent with `gov run -- AGENT`, or name a ledger or transcript"
                    .into(),
            );
        }
        let loops = sessions.iter().map(|session| session.loops.len() as u64).sum();
        let stalls = sessions.iter().map(|session| session.stalls.len() as u64).sum();
        let too_many = loops > max_loops || max_stalls.is_some_and(|most| stalls > most);
        let has_failed = too_many || sessions.iter().any(|it| !it.failures.is_empty());
        let incomplete = !problems.is_empty() || sessions.iter().any(|it| !it.problems.is_empty());
        let exit_status = match (incomplete, has_failed) {
            (true, _) => exit::BAD_INPUT,
            (false, true) => exit::FAILED,
            (false, false) => exit::OK,
        };
        Self {
            schema: SCHEMA,
            passed: exit_status == exit::OK,
            exit_status,
            loops,
            max_loops,
            stalls,
            max_stalls,
            plan_updates: sessions.iter().map(|session| session.plan_updates).sum(),
            sessions,
            problems,
        }
    }

    pub fn has_too_many_loops(&self) -> bool {
        self.loops > self.max_loops
    }

    pub fn has_too_many_stalls(&self) -> bool {
        self.max_stalls.is_some_and(|most| self.stalls > most)
    }
}

impl SessionCheck {
    /// Makes it a failure unless its tests have passed, or it had no call for any.
    pub fn require_tests(&mut self) {
        let why = match self.tests.as_ref().map(|tests| tests.state) {
            None | Some(TestState::Passed) => return,
            Some(TestState::Failed) => "the last test run failed",
            Some(TestState::Unknown) => "the result of the last test run could not be seen",
            Some(TestState::Stale) => "code changed after the last test run",
            Some(TestState::None) => "code changed, and no test ran",
        };
        self.failures.push(Remark { code: "TESTS_NOT_PASSED", message: why.into() });
    }
}

impl Breakdown<'_> {
    /// Why the session is not governed, or not fully.
    pub fn gaps(&self) -> Vec<String> {
        let unheard = !self.replayed && self.actors.is_empty() && !self.started_nothing();
        let label = if unheard { "not governed" } else { "not fully governed" };
        let mut seen = foldhash::HashSet::default();
        let gaps = self.entries().filter_map(|entry| match entry {
            Entry::Gap { reason } if seen.insert(reason) => Some(format!("{label}: {reason}")),
            _ => None,
        });
        let mut gaps: Vec<_> = gaps.collect();
        if unheard && gaps.is_empty() {
            gaps.push(format!("{label}: gov has heard from no hook and no `gov step`"));
        }
        gaps
    }

    /// Why the session cannot pass, whatever its loops.
    pub fn problems(&self, stats: &Stats) -> Vec<String> {
        let mut problems = stats.gaps.clone();
        match stats.outcome {
            _ if self.replayed => {}
            Outcome::Running => problems.push("still running. Check it once it has ended".into()),
            Outcome::Interrupted => {
                problems.push("interrupted before its end, so steps may be missing".into());
            }
            _ => {}
        }
        if stats.damaged_lines > 0 {
            let lines = text::count(stats.damaged_lines, "damaged line");
            problems.push(format!("{lines}, so steps may be missing"));
        }
        problems
    }

    fn stopped(&self, outcome: Outcome) -> Option<Remark> {
        let cause = self.entries().find_map(|entry| match entry {
            Entry::Step(step) if step.stopped && step.refused == Some(Refusal::PlanningLoop) => {
                Some(" for a planning loop")
            }
            Entry::Step(step) if step.stopped => Some(" for a stall"),
            Entry::StalledTurn { stopped: true, .. } => Some(" for a stall"),
            _ => None,
        });
        let cause = cause.or((outcome == Outcome::Stopped).then_some(""))?;
        Some(Remark { code: "AGENT_STOPPED", message: format!("gov stopped the agent{cause}") })
    }

    /// That the last verifying to end has failed, and that the last to begin did not end.
    fn verifying(&self) -> (Option<Remark>, Option<Remark>) {
        let all = self.entries().filter_map(|entry| match entry {
            Entry::Verified(verified) => Some(verified),
            _ => None,
        });
        let all: Vec<&Verified> = all.collect();
        let ended = all.iter().rfind(|it| it.exit_status.is_some());
        let failed = ended.filter(|it| it.result.outcome == testing::Outcome::Failed);
        let unfinished = all.last().filter(|it| it.exit_status.is_none());
        let remark = |code, verified: &Verified, what: &str| Remark {
            code,
            message: format!("verifying with `{}` {what}", text::line(&verified.command)),
        };
        (
            failed.map(|it| remark("VERIFY_FAILED", it, "failed")),
            unfinished.map(|it| remark("VERIFY_UNFINISHED", it, "did not come to an end")),
        )
    }

    pub fn check(&self) -> SessionCheck {
        let stats = self.stats();
        let share = stats.figures.planning_share;
        let warning = share.filter(|share| *share > PLANNING_GUIDE).map(|share| Remark {
            code: "SESSION_PLANNING_EXCESSIVE",
            message: format!(
                "planning took {:.0}% of the working time, and the guide is {:.0}%",
                // At least one point above, so that it never reads as equal to the guide.
                (share * 100.0).max(PLANNING_GUIDE * 100.0 + 1.0),
                PLANNING_GUIDE * 100.0
            ),
        });
        let receipt = Receipts::of(&self.ledger.records).session();
        let (failed, unfinished) = self.verifying();
        SessionCheck {
            receipt: Some(receipt.line()).filter(|line| !line.is_empty()),
            tests: receipt.tests,
            flags: receipt.flags,
            failures: self.stopped(stats.outcome).into_iter().chain(failed).collect(),
            problems: self.problems(&stats),
            agent: stats.agent_or_program().map(String::from),
            session: stats.session,
            started_at: stats.started_at,
            outcome: stats.outcome,
            seconds: stats.figures.seconds.wall,
            steps: stats.figures.steps.total(),
            plan_updates: stats.plan_updates,
            max_plan_updates: stats.budget.max_plan_updates,
            planning_share: share,
            loops: self.loop_details(),
            stalls: self.stall_details(),
            warnings: unfinished.into_iter().chain(warning).collect(),
        }
    }
}
