//! Picks from a session's records those that bear on a receipt.

use std::ffi::OsStr;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};

use crate::kind::Kind;
use crate::rule::record::{self, Changes, Done, Entry, Record, Step, StepNumber};
use crate::rule::step::Time;
use crate::rule::turns::Turns;
use crate::testing::{Edits, Outcome, TestResult, paths};

pub enum Fact<'a> {
    Run(Run<'a>),
    Edit {
        edits: Edits,
        paths: &'a [PathBuf],
    },
    Diff(&'a Changes),
    /// Files were put back.
    Restore,
    /// What turned out not to have happened.
    Nothing,
}

pub struct Run<'a> {
    pub command: &'a str,
    pub result: Option<&'a TestResult>,
    /// Its start, if nothing told of its end.
    pub ended_at: Time,
}

/// Each fact with the number of its turn, in order.
pub fn collect(records: &[Record]) -> Vec<(u32, Fact<'_>)> {
    let (mut turns, mut facts) = (Turns::default(), Facts::default());
    for Record { at, entry } in records {
        turns.observe(entry);
        let turn = turns.number();
        match entry {
            Entry::Step(step) if step.refused.is_none() => facts.step(turn, *at, step),
            Entry::Done(done) => facts.done(*at, done),
            Entry::Changes(changes) => facts.all.push((changes.turn, Fact::Diff(changes))),
            Entry::Verified(verified) => {
                let (command, result) = (&verified.command, Some(&verified.result));
                facts.all.push((turn, Fact::Run(Run { command, result, ended_at: *at })));
            }
            Entry::Restored | Entry::End { outcome: record::Outcome::Reverted, .. } => {
                facts.all.push((turn, Fact::Restore));
            }
            _ => {}
        }
    }
    // The diff of a turn that was cut short is recorded in the next.
    facts.all.sort_by_key(|(turn, _)| *turn);
    facts.all
}

#[derive(Default)]
struct Facts<'a> {
    all: Vec<(u32, Fact<'a>)>,
    /// The steps that have not ended, each with the place of its first fact.
    open: HashMap<StepNumber, (&'a Step, usize)>,
    /// The names of the files of tests that the session has written whole.
    own_tests: HashSet<&'a OsStr>,
}

impl<'a> Facts<'a> {
    fn step(&mut self, turn: u32, at: Time, step: &'a Step) {
        if step.kind < Kind::Run || !step.tests && step.edits.is_empty() && step.paths.is_empty() {
            return;
        }
        let mut edits = step.edits;
        let test_files = step.paths.iter().filter(|path| paths::is_test(path));
        let mut test_files = test_files.filter_map(|path| path.file_name()).peekable();
        if edits.writes_test_file {
            self.own_tests.extend(test_files);
        } else if test_files.peek().is_some() && test_files.all(|it| self.own_tests.contains(it)) {
            // To drop or skip a test that it has just written takes nothing from the project.
            (edits.tests, edits.skips, edits.deletes_test_file) = (0, 0, false);
        }
        self.open.insert(step.step, (step, self.all.len()));
        if step.tests {
            let run = Run { command: &step.summary, result: None, ended_at: at };
            self.all.push((turn, Fact::Run(run)));
        }
        self.all.push((turn, Fact::Edit { edits, paths: &step.paths }));
    }

    fn done(&mut self, at: Time, done: &'a Done) {
        let Some((step, first)) = self.open.remove(&done.step) else { return };
        let did_nothing = done.denied || step.only_paths && done.failed == Some(true);
        let ran_no_test = done.tests.as_ref().is_some_and(|it| it.outcome == Outcome::Empty);
        for (_, fact) in &mut self.all[first..=first + usize::from(step.tests)] {
            match fact {
                _ if did_nothing => *fact = Fact::Nothing,
                // What it edited before that, it has not tested.
                Fact::Edit { edits, paths } if ran_no_test => {
                    edits.code |= Edits::of_paths(paths, None).code;
                }
                Fact::Run(_) if ran_no_test => *fact = Fact::Nothing,
                Fact::Run(run) => (run.result, run.ended_at) = (done.tests.as_ref(), at),
                _ => {}
            }
        }
    }
}
