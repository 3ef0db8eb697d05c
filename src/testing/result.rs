//! Decides how a test run went: by its runner's summary, and else by its exit status.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::command::TestCommand;
use super::output::Output;
use super::runners::{DOUBTS, GAVE_UP, RUNNERS, Runner};
use super::template::{self, Counts, Sieve};

/// No summary is longer.
const LONGEST_LINE: usize = 400;
/// Agents drop the blank lines around an output, so one that is this much shorter than asked for may be cut.
const TRIMMED_LINES: u32 = 3;

static SIEVE: LazyLock<Sieve> = LazyLock::new(|| {
    let lists =
        |it: &'static Runner| it.summary.iter().copied().chain([it.extra, it.failure, it.empty]);
    Sieve::new(RUNNERS.iter().flat_map(lists).chain([GAVE_UP, DOUBTS]).flatten().copied())
});

/// All that is kept of a test run. This is a stored format, as part of a ledger.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    pub outcome: Outcome,
    /// The runner whose summary was read, if there was just one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    /// The runner found no test, or skipped them all.
    Empty,
    #[default]
    #[serde(other)]
    Unknown,
}

impl From<Outcome> for TestResult {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, ..Self::default() }
    }
}

/// What one runner's lines add up to.
struct Tally {
    runner: &'static Runner,
    counts: Counts,
    /// How many lines there were from each list of [`Runner::summary`].
    summary_lines: Vec<u32>,
    says_empty: bool,
}

impl Tally {
    fn new(runner: &'static Runner) -> Self {
        let summary_lines = vec![0; runner.summary.len()];
        Self { runner, counts: Counts::default(), summary_lines, says_empty: false }
    }

    /// Returns whether the line is this runner's.
    fn read(&mut self, line: &str) -> bool {
        let find = |templates: &[&str]| templates.iter().find_map(|it| template::matches(it, line));
        let mut lists = self.runner.summary.iter().enumerate();
        if find(self.runner.empty).is_some() {
            self.says_empty = true;
        } else if let Some(counts) = find(self.runner.failure) {
            self.counts.add(Counts { group_failed: true, ..counts });
        } else if let Some(counts) = find(self.runner.extra) {
            self.counts.add(counts);
        } else if let Some((list, counts)) = lists.find_map(|(at, it)| Some((at, find(it)?))) {
            // PHPUnit's summary starts as unittest's second line does.
            if list > 0 && self.summary_lines[0] == 0 && line.starts_with("OK") {
                return false;
            }
            self.summary_lines[list] += 1;
            self.counts.add(counts);
        } else {
            return false;
        }
        true
    }

    fn whole_summaries(&self) -> u32 {
        self.summary_lines.iter().copied().min().unwrap_or(0)
    }

    /// How many tests passed, if the runner tells.
    fn passed(&self) -> Option<u32> {
        let Counts { passed, failed, skipped, total, .. } = self.counts;
        let others = failed.unwrap_or(0).saturating_add(skipped.unwrap_or(0));
        let rest = total.map(|total| total.saturating_sub(others));
        // A list of counts leaves out those that are 0. Bun's lines each hold one count.
        let is_list = self.runner.summary[0][0].contains("{counts}") && self.summary_lines[0] > 0;
        passed.or(rest).or(is_list.then_some(0))
    }

    fn ran_tests(&self) -> bool {
        self.summary_lines[0] > 0 && self.passed() != Some(0)
    }

    fn ran_nothing(&self) -> bool {
        !self.ran_tests() && (self.says_empty || self.summary_lines[0] > 0)
    }
}

/// What an output says.
struct Reading {
    tallies: Vec<Tally>,
    lines: u32,
    gave_up: bool,
    has_doubt: bool,
}

impl Reading {
    fn of(output: &Output) -> Self {
        let tallies = RUNNERS.iter().map(Tally::new).collect();
        let mut reading = Self { tallies, lines: 0, gave_up: false, has_doubt: false };
        let mut spaced = String::new();
        for line in output.plain().trim().lines() {
            reading.lines += 1;
            // A progress bar is drawn over after a carriage return.
            let line = line.trim_end().rsplit('\r').next().unwrap_or_default();
            if line.len() <= LONGEST_LINE {
                spaced.clear();
                line.split_whitespace().for_each(|word| spaced.extend([word, " "]));
                reading.read(without_frame(&spaced));
            }
        }
        reading
    }

    fn read(&mut self, line: &str) {
        let is_in = |list: &[&str]| list.iter().any(|it| template::matches(it, line).is_some());
        if SIEVE.may_match(line) && !self.tallies.iter_mut().any(|tally| tally.read(line)) {
            self.gave_up |= is_in(GAVE_UP);
            self.has_doubt |= is_in(DOUBTS);
        }
    }
}

/// A line without what an agent, a task runner or a logger puts before it, and without pytest's rules.
fn without_frame(line: &str) -> &str {
    let line = line.strip_prefix("Output: ").unwrap_or(line);
    // `[INFO] ` and mise's `[test] `; Turborepo's `app:test: ` and pnpm's `app test: `.
    let labelled = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    let tasked = || {
        let (task, rest) = line.split_once(": ")?;
        let (package, name) = task.split_once([':', ' '])?;
        (name.starts_with("test") && !name.contains(' ') && package != "error").then_some(rest)
    };
    labelled.map(|(_, rest)| rest).or_else(tasked).unwrap_or(line).trim_matches(['=', ' '])
}

impl TestCommand {
    pub fn result(&self, output: &Output) -> TestResult {
        let reading = Reading::of(output);
        let is_cut_to =
            |most: Option<u32>| most.is_some_and(|most| reading.lines + TRIMMED_LINES >= most);
        let lacks_end = output.lacks_end || is_cut_to(self.view.head);
        let lacks_start = output.has_gap() || is_cut_to(self.view.tail);
        let is_partial = lacks_end || lacks_start || self.view.is_filtered;
        let with_counts = |outcome: Outcome, tallies: &[&Tally]| {
            let lacks_parts = is_partial
                && tallies.iter().any(|it| it.runner.has_parts || it.whole_summaries() > 1);
            counted(outcome, tallies, !lacks_parts)
        };
        if let Some(tally) = reading.tallies.iter().find(|it| it.counts.has_failure()) {
            return with_counts(Outcome::Failed, &[tally]);
        }
        let good = Vec::from_iter(reading.tallies.iter().filter(|it| it.ran_tests()));
        if good.is_empty() && reading.tallies.iter().any(Tally::ran_nothing) && !reading.gave_up {
            let is_sure = self.runs == 1 && !is_partial;
            return if is_sure { Outcome::Empty } else { Outcome::Unknown }.into();
        }
        if output.succeeded == Some(true) && self.success_is_its_own && !reading.gave_up {
            return with_counts(Outcome::Passed, &good);
        }
        let is_broken = output.succeeded == Some(false) && self.failure_is_its_own
            || reading.gave_up && self.is_alone;
        let summaries: u32 = good.iter().map(|tally| tally.whole_summaries()).sum();
        if is_broken && summaries == 0 {
            return Outcome::Failed.into();
        }
        // One part's summary says nothing of a later part that was killed.
        let may_have_stopped = output.succeeded == Some(false) || self.has_time_limit;
        let may_hide_failure = |tally: &&Tally| {
            tally.whole_summaries() == 0
                || self.view.hides_failure_of(tally.runner)
                || tally.runner.has_parts && may_have_stopped
        };
        let has_doubt = is_broken
            || reading.gave_up
            || reading.has_doubt
            || lacks_end
            || lacks_start && self.keeps_going
            || self.view.is_unseen
            || summaries < self.runs
            || good.iter().any(may_hide_failure);
        if has_doubt { Outcome::Unknown.into() } else { with_counts(Outcome::Passed, &good) }
    }
}

/// `are_whole` is false where the counts may be those of only some of the tests.
fn counted(outcome: Outcome, tallies: &[&Tally], are_whole: bool) -> TestResult {
    let runner = match tallies {
        [only] => Some(only.runner.name.to_owned()),
        _ => None,
    };
    let sum = |count: fn(&Tally) -> Option<u32>| {
        let counts: Option<Vec<u32>> = tallies.iter().map(|tally| count(tally)).collect();
        counts?.into_iter().reduce(u32::saturating_add).filter(|_| are_whole)
    };
    let (passed, failed) = match outcome {
        Outcome::Failed => match sum(|tally| tally.counts.failed.filter(|failed| *failed > 0)) {
            Some(failed) => (sum(Tally::passed), Some(failed)),
            None => (None, None),
        },
        _ => (sum(Tally::passed), sum(|tally| tally.passed().map(|_| 0))),
    };
    TestResult { outcome, runner, passed, failed }
}
