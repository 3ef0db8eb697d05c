//! The loops and stalls of a session, each with its steps and what they took.

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::breakdown::StalledTurns;
use super::sums::seconds;
use super::tokens::PricedTokens;
use super::{Breakdown, TimedStep};
use crate::rule::record::StepNumber;
use crate::rule::step::{Time, Verdict};

/// A streak of plan updates that passed the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Loop {
    /// The first step past the limit.
    pub step: StepNumber,
    pub at: Time,
    /// How many updates the streak reached.
    pub updates: u32,
}

/// Three or more replies in a row in which no call brought anything new, or as many turns that no person started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Stall {
    /// Its first call that brought nothing new.
    pub step: StepNumber,
    pub at: Time,
    /// All its calls that brought nothing new, refused ones included.
    pub repeats: u32,
    /// It is one of turns. Then `repeats` counts those, and `step` is the latest before the third, or 0.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub of_turns: bool,
}

impl From<&StalledTurns> for Stall {
    fn from(stall: &StalledTurns) -> Self {
        Self { step: stall.step, at: stall.position.at, repeats: stall.turns, of_turns: true }
    }
}

/// What some steps took. The tokens are null if those of any step are unknown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Took {
    pub seconds: f64,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LoopDetail {
    #[serde(flatten)]
    pub found: Loop,
    #[serde(flatten)]
    pub took: Took,
    pub steps: Vec<Update>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct StallDetail {
    #[serde(flatten)]
    pub found: Stall,
    #[serde(flatten)]
    pub took: Took,
    pub steps: Vec<Call>,
}

/// A plan update, with all of its pieces.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Update {
    pub update: u32,
    #[serde(flatten)]
    pub call: Call,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Call {
    pub step: StepNumber,
    pub at: Time,
    pub verdict: Verdict,
    pub tool: String,
    pub summary: String,
    pub seconds: f64,
    pub tokens: Option<u64>,
}

impl Breakdown<'_> {
    /// Each loop, with the updates of its streak.
    pub(super) fn loops(&self) -> Vec<(Loop, Vec<&TimedStep<'_>>)> {
        let found = |(first, steps): (&TimedStep<'_>, Vec<_>)| {
            let over = steps.iter().filter(|timed: &&&TimedStep<'_>| timed.is_over());
            let updates = over.filter_map(|timed| timed.update()).max().unwrap_or_default();
            (Loop { step: first.step.step, at: first.position.at, updates }, steps)
        };
        let streak = |timed: &TimedStep<'_>| timed.update().map(|_| timed.step.streak.unwrap_or(0));
        self.series(|timed| timed.starts_loop, streak).into_iter().map(found).collect()
    }

    pub(super) fn stalls(&self) -> Vec<Stall> {
        let of_calls = self.stalled_calls().into_iter().map(|(found, _)| found);
        let mut all = Vec::from_iter(of_calls.chain(self.stalled_turns.iter().map(Stall::from)));
        all.sort_by_key(|stall| stall.at);
        all
    }

    /// Each stall of calls, with those.
    fn stalled_calls(&self) -> Vec<(Stall, Vec<&TimedStep<'_>>)> {
        let found = |(first, steps): (&TimedStep<'_>, Vec<_>)| {
            let repeats = steps.len() as u32;
            (
                Stall { step: first.step.step, at: first.position.at, repeats, of_turns: false },
                steps,
            )
        };
        let stalls = self.series(|timed| timed.starts_stall, |timed| timed.stall);
        stalls.into_iter().map(found).collect()
    }

    /// Each step that `starts`, with all the steps that have its `key`.
    fn series(
        &self,
        starts: fn(&TimedStep<'_>) -> bool,
        key: fn(&TimedStep<'_>) -> Option<StepNumber>,
    ) -> Vec<(&TimedStep<'_>, Vec<&TimedStep<'_>>)> {
        let firsts = self.steps.iter().filter(|timed| starts(timed));
        let mut series: Vec<_> = firsts.map(|first| (first, Vec::new())).collect();
        let indexes = series.iter().enumerate();
        let indexes: HashMap<_, _> =
            indexes.filter_map(|(index, (first, _))| Some((key(first)?, index))).collect();
        for timed in &self.steps {
            if let Some(&index) = key(timed).and_then(|key| indexes.get(&key)) {
                series[index].1.push(timed);
            }
        }
        series
    }

    pub fn loop_details(&self) -> Vec<LoopDetail> {
        let update = |pieces: &[&TimedStep<'_>]| Update {
            update: pieces[0].update().unwrap_or_default(),
            call: call(pieces),
        };
        let detail = |(found, steps): (Loop, Vec<&TimedStep<'_>>)| LoopDetail {
            found,
            took: took(&steps),
            steps: steps.chunk_by(|_, next| next.step.piece).map(update).collect(),
        };
        self.loops().into_iter().map(detail).collect()
    }

    pub fn stall_details(&self) -> Vec<StallDetail> {
        let detail = |(found, steps): (Stall, Vec<&TimedStep<'_>>)| StallDetail {
            found,
            took: took(&steps),
            steps: steps.chunks(1).map(call).collect(),
        };
        let of_turns = self.stalled_turns.iter().map(|stall| StallDetail {
            found: stall.into(),
            took: self.turns_took(stall),
            steps: Vec::new(),
        });
        let mut all = Vec::from_iter(self.stalled_calls().into_iter().map(detail).chain(of_turns));
        all.sort_by_key(|stall| stall.found.at);
        all
    }

    fn turns_took(&self, stall: &StalledTurns) -> Took {
        let turns = (stall.last_turn + 1).saturating_sub(stall.turns)..=stall.last_turn;
        let mut by_part = self.sums_by(|labels| turns.contains(&labels.position.turn));
        let figures = by_part.remove(&true).unwrap_or_default().figures();
        Took {
            seconds: figures.seconds.wall,
            tokens: figures.tokens.map(|it| it.total).filter(|_| !figures.tokens_partial),
            cost_usd: figures.cost_usd.filter(|_| !figures.cost_partial),
        }
    }
}

fn call(pieces: &[&TimedStep<'_>]) -> Call {
    let (first, Took { seconds, tokens, .. }) = (pieces[0], took(pieces));
    let summaries: Vec<&str> = pieces.iter().map(|piece| piece.step.summary.as_str()).collect();
    Call {
        step: first.step.step,
        at: first.position.at,
        verdict: pieces[pieces.len() - 1].step.verdict(),
        tool: first.step.tool.clone(),
        summary: summaries.join("; "),
        seconds,
        tokens,
    }
}

fn took(steps: &[&TimedStep<'_>]) -> Took {
    let used = steps.iter().try_fold(PricedTokens::default(), |mut sum, timed| {
        sum += timed.used?;
        Some(sum)
    });
    Took {
        seconds: seconds(steps.iter().map(|timed| timed.millis).sum()),
        tokens: used.map(|used| used.tokens.total),
        cost_usd: used.filter(|used| !used.unpriced).and_then(|used| used.cost()),
    }
}
