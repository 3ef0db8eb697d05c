//! After the second phase, asks the read-only actions again about the facts that it was to change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::fact::{Fact, Facts};
use super::model::Playbook;
use super::plan::{Instance, Plan};
use super::runner::{Report, Runner, failure};
use crate::process::Ended;
use crate::text;

/// A fact that shows whether an action did its work. This is part of the stored plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub action: Instance,
    fact: Fact,
    expected: Expected,
    /// The read-only action that can tell.
    pub reporter: Instance,
    /// The wave that it had while gathering. Actions of different waves may not run side by side.
    wave: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Expected {
    Gone,
    Reported,
    /// The action was to deal with a finding about a file, so one of the two must have changed.
    GoneOrFileChanged,
}

/// What can be checked of `plan`, given what the actions reported while gathering.
pub fn checks(playbook: &Playbook, plan: &Plan, reports: &[Report]) -> Vec<Check> {
    let mut by_fact: BTreeMap<&Fact, Vec<&Report>> = BTreeMap::new();
    let mut by_values: BTreeMap<&[String], Vec<&Report>> = BTreeMap::new();
    for report in reports {
        report.facts.iter().for_each(|fact| by_fact.entry(fact).or_default().push(report));
        by_values.entry(&report.action.values).or_default().push(report);
    }
    // The last action that touches a fact decides what is expected of it.
    let mut last: BTreeMap<Fact, (&Instance, Expected)> = BTreeMap::new();
    for action in plan.actions().filter(|action| !action.action(playbook).read_only) {
        let [needs, gives, removes] = action.facts(playbook);
        // An action that removes no fact, such as a check or an upload, need not change anything.
        for fact in needs.into_iter().filter(|_| !removes.is_empty()) {
            last.entry(fact).or_insert((action, Expected::GoneOrFileChanged));
        }
        last.extend(removes.into_iter().map(|fact| (fact, (action, Expected::Gone))));
        last.extend(gives.into_iter().map(|fact| (fact, (action, Expected::Reported))));
    }
    let mut checks = Vec::new();
    for (fact, (action, expected)) in last {
        let reporters = match expected {
            Expected::Reported => by_values.get(&fact.args[..]),
            _ => by_fact.get(&fact),
        };
        let can_tell = |report: &&&Report| match expected {
            Expected::Gone => true,
            Expected::GoneOrFileChanged => report.action.values == fact.args,
            Expected::Reported => can_report(&report.action.action(playbook).run, &fact),
        };
        checks.extend(reporters.into_iter().flatten().filter(can_tell).map(|report| Check {
            action: action.clone(),
            fact: fact.clone(),
            expected,
            reporter: report.action.clone(),
            wave: report.wave,
        }));
    }
    checks
}

/// Whether a command spells out the fact's name, as in `echo "clean($file)" >> "$GOV_FACTS"`.
fn can_report(command: &str, fact: &Fact) -> bool {
    let in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let starts_word = |(at, _): (usize, &str)| !command[..at].ends_with(in_name);
    !fact.args.is_empty()
        && command.contains("GOV_FACTS")
        && command.match_indices(&format!("{}(", fact.name)).any(starts_word)
}

/// The checks of a plan, with the files that they concern as those were before it ran.
pub struct Pending<'a>(Vec<(&'a Check, Vec<blake3::Hash>)>);

impl<'a> Pending<'a> {
    pub fn new(checks: &'a [Check], folder: &Path) -> Self {
        Self(checks.iter().map(|check| (check, check.file_hashes(folder))).collect())
    }

    /// Runs the reporters again. `runner` must be one that reads their facts.
    pub fn run(self, runner: &Runner) -> anyhow::Result<Ended> {
        let is_open = |(check, before): &(&Check, Vec<_>)| {
            check.expected != Expected::GoneOrFileChanged
                || !before.is_empty() && *before == check.file_hashes(runner.folder)
        };
        let checks = Vec::from_iter(self.0.into_iter().filter(is_open).map(|(check, _)| check));
        if checks.is_empty() {
            return Ok(Ended::OK);
        }
        let mut waves: BTreeMap<usize, BTreeSet<Instance>> = BTreeMap::new();
        for check in &checks {
            waves.entry(check.wave).or_default().insert(check.reporter.clone());
        }
        let plan =
            Plan { waves: waves.into_values().map(Vec::from_iter).collect(), shortest: true };
        let needs = |action: &Instance| action.facts(runner.playbook).into_iter().next();
        let mut facts: Facts = plan.actions().filter_map(needs).flatten().collect();
        if let Some(stopped) = runner.run(&plan, &mut facts)?.stopped {
            return Ok(stopped);
        }
        Ok(conclude(&checks, &runner.reports.take(), runner.playbook))
    }
}

fn conclude(checks: &[&Check], reports: &[Report], playbook: &Playbook) -> Ended {
    let answered: BTreeSet<&Instance> = reports.iter().map(|report| &report.action).collect();
    let holding: BTreeSet<&Fact> = reports.iter().flat_map(|report| &report.facts).collect();
    let (mut undone, mut unknown) = (BTreeSet::new(), BTreeSet::new());
    for Check { action, fact, expected, reporter, .. } in checks {
        let action = action.label(playbook);
        if !answered.contains(reporter) {
            unknown.insert(action);
            continue;
        }
        undone.extend(match (expected, holding.contains(fact)) {
            (Expected::Gone, true) => Some(format!("{fact} still holds after {action}")),
            (Expected::GoneOrFileChanged, true) => {
                Some(format!("{fact} still holds after {action}, which left the file as it was"))
            }
            (Expected::Reported, false) => Some(format!("{fact} does not hold after {action}")),
            _ => None,
        });
    }
    let list = |items| text::line(&text::short_list(items, 10)).into_owned();
    if !unknown.is_empty() {
        text::tell(format_args!("could not check the work of {}", list(unknown)));
    }
    match undone.is_empty() {
        true => Ended::OK,
        false => {
            failure(format_args!("an action exited 0 without doing its work: {}", list(undone)))
        }
    }
}

impl Check {
    /// Of those of the fact's values that name a file.
    fn file_hashes(&self, folder: &Path) -> Vec<blake3::Hash> {
        let hash = |name: &String| {
            let path = Some(folder.join(name)).filter(|path| path.is_file())?;
            let file = std::fs::File::open(path).ok()?;
            Some(blake3::Hasher::new().update_reader(file).ok()?.finalize())
        };
        let names = self.fact.args.iter().filter(|_| self.expected == Expected::GoneOrFileChanged);
        names.filter_map(hash).collect()
    }
}
