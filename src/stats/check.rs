//! The result of `gov check`. It depends on loops, and on whether `gov` saw everything: never on time or tokens.

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::session::{Loop, Stats};
use super::sums::{PLANNING_GUIDE, seconds};
use super::tokens::PricedTokens;
use super::{Breakdown, SCHEMA, TimedStep};
use crate::rule::record::{Entry, Outcome, StepNumber};
use crate::rule::step::{Time, Verdict};
use crate::{exit, text};

/// What `gov check --format json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Check {
    pub schema: u32,
    pub passed: bool,
    /// 0: passed. 1: too many loops. 2: something could not be judged, whatever the loops.
    pub exit_status: u8,
    /// In all the sessions together.
    pub loops: u64,
    pub max_loops: u64,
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
    /// Why the session cannot be judged.
    pub problems: Vec<String>,
    /// These never change the exit status.
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LoopDetail {
    #[serde(flatten)]
    pub found: Loop,
    /// What the plan updates of the streak took.
    pub seconds: f64,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub steps: Vec<Update>,
}

/// A plan update, with all of its pieces.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Update {
    pub step: StepNumber,
    pub at: Time,
    pub update: u32,
    pub verdict: Verdict,
    pub tool: String,
    pub summary: String,
    pub seconds: f64,
    pub tokens: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Warning {
    pub code: &'static str,
    pub message: String,
}

impl Check {
    pub fn new(sessions: Vec<SessionCheck>, mut problems: Vec<String>, max_loops: u64) -> Self {
        if sessions.is_empty() && problems.is_empty() {
            problems.push(
                "there is no session to judge. Start the agent with `gov run -- AGENT`, or name a ledger or transcript"
                    .into(),
            );
        }
        let loops = sessions.iter().map(|session| session.loops.len() as u64).sum();
        let incomplete = !problems.is_empty() || sessions.iter().any(|it| !it.problems.is_empty());
        let exit_status = match (incomplete, loops > max_loops) {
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
            plan_updates: sessions.iter().map(|session| session.plan_updates).sum(),
            sessions,
            problems,
        }
    }

    pub fn has_too_many_loops(&self) -> bool {
        self.loops > self.max_loops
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

    pub fn check(&self) -> SessionCheck {
        let stats = self.stats();
        let share = stats.figures.planning_share;
        let warning = share.filter(|share| *share > PLANNING_GUIDE).map(|share| Warning {
            code: "SESSION_PLANNING_EXCESSIVE",
            message: format!(
                "planning took {:.0}% of the working time, and the guide is {:.0}%",
                // At least one point above, so that it never reads as equal to the guide.
                (share * 100.0).max(PLANNING_GUIDE * 100.0 + 1.0),
                PLANNING_GUIDE * 100.0
            ),
        });
        SessionCheck {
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
            warnings: warning.into_iter().collect(),
        }
    }

    pub fn loop_details(&self) -> Vec<LoopDetail> {
        let loops = self.loops();
        let mut streaks: HashMap<_, Vec<&TimedStep<'_>>> =
            loops.iter().map(|(streak, _)| (*streak, Vec::new())).collect();
        for timed in self.steps.iter().filter(|timed| timed.step.update.is_some()) {
            streaks.entry(timed.step.streak).and_modify(|steps| steps.push(timed));
        }
        let detail = |(streak, found)| {
            let steps = streaks.remove(&streak).unwrap_or_default();
            let (seconds, used) = total(&steps);
            LoopDetail {
                found,
                seconds,
                tokens: used.map(|used| used.tokens.total),
                cost_usd: used.filter(|used| !used.unpriced).and_then(|used| used.cost()),
                steps: steps.chunk_by(|_, next| next.step.piece).map(update).collect(),
            }
        };
        loops.into_iter().map(detail).collect()
    }
}

fn update(pieces: &[&TimedStep<'_>]) -> Update {
    let (first, (seconds, used)) = (pieces[0], total(pieces));
    let summaries: Vec<&str> = pieces.iter().map(|piece| piece.step.summary.as_str()).collect();
    Update {
        step: first.step.step,
        at: first.position.at,
        update: first.step.update.unwrap_or_default(),
        verdict: pieces[pieces.len() - 1].step.verdict(),
        tool: first.step.tool.clone(),
        summary: summaries.join("; "),
        seconds,
        tokens: used.map(|used| used.tokens.total),
    }
}

/// The total seconds and tokens. The tokens are unknown if those of any step are.
fn total(steps: &[&TimedStep<'_>]) -> (f64, Option<PricedTokens>) {
    let used = steps.iter().try_fold(PricedTokens::default(), |mut sum, timed| {
        sum += timed.used?;
        Some(sum)
    });
    (seconds(steps.iter().map(|timed| timed.millis).sum()), used)
}
