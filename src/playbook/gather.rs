//! The first phase: plans for `know`, runs that, and plans again with what was learned.

use std::collections::BTreeSet;
use std::process::Command;

use super::fact::{Fact, Facts};
use super::ground;
use super::model::{Action, Goals, Playbook, Problem};
use super::plan::{NoPlan, Wave};
use super::runner::{Runner, failure};
use super::syntax::{self, quote};
use crate::kind::Kind;
use crate::process::Ended;
use crate::rule::step::Phase;
use crate::run::GatherContext;
use crate::shell::{self, Rules};
use crate::{agents, text};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub rounds: u32,
    /// Steps of work for each search.
    pub search: u64,
}

#[derive(Default)]
pub struct Gathering {
    pub facts: Facts,
    /// The waves of all rounds.
    pub waves: Vec<Wave>,
    pub learned: Vec<Fact>,
    /// What actions wrote to `$GOV_FINDINGS`, by their labels.
    pub notes: Vec<(String, String)>,
}

impl Gathering {
    /// Runs until every `know` goal holds. On any other result, the user has been told why.
    pub fn run(&mut self, runner: &Runner, goals: &Goals, limits: Limits) -> anyhow::Result<Ended> {
        let playbook = runner.playbook;
        let mut unknown = BTreeSet::new();
        for round in 0.. {
            let goal = ground::goals(&goals.know, &self.facts)?;
            let Some(open) = goal.difference(&self.facts).next() else { break };
            if round == limits.rounds {
                return Ok(failure(format_args!(
                    "gathering is not over after {}: {} is still wanted. Raise --max-rounds, \
                     or see whether an action reports new facts without end",
                    text::count(round, "round"),
                    quote(open)
                )));
            }
            let problem =
                Problem { playbook, phase: Phase::Gather, facts: &self.facts, goal: &goal };
            let plan = match problem.plan_reachable(limits.search) {
                Ok(plan) => plan,
                Err(NoPlan::TooLarge(error)) => return Err(error.into()),
                Err(error) => return Ok(failure(format_args!("for `know`, {error}"))),
            };
            let outcome = runner.run(&plan, &mut self.facts)?;
            self.waves.extend(plan.waves);
            for name in outcome.unknown.iter().filter(|&name| unknown.insert(name.clone())).take(5)
            {
                let near = syntax::nearest(name, playbook.arities.keys().map(String::as_str));
                let hint = near.map(|near| format!(". Is `{near}` meant?")).unwrap_or_default();
                let name = quote(name);
                text::tell(format_args!(
                    "{name} was reported, but the playbook never uses it{hint}"
                ));
            }
            let ended = outcome.conclude();
            if ended != Ended::OK {
                return Ok(ended);
            }
            self.learned.extend(outcome.learned);
            self.notes.extend(outcome.findings);
        }
        self.warn_of_typos(playbook, goals);
        Ok(Ended::OK)
    }

    /// A misspelt name after `for` matches nothing, which would look like a job with nothing to do.
    fn warn_of_typos(&self, playbook: &Playbook, goals: &Goals) {
        let held: BTreeSet<&str> = self.facts.iter().map(|fact| fact.name.as_str()).collect();
        for goal in goals.know.iter().chain(&goals.achieve) {
            for name in goal.each.iter().map(|pattern| pattern.name.as_str()) {
                let mentions = |action: &Action| {
                    action.run.contains(name)
                        || action.needs.iter().chain(&action.gives).any(|fact| fact.name == name)
                };
                if !held.contains(name) && !playbook.actions.iter().any(mentions) {
                    let goal = quote(goal);
                    text::tell(format_args!(
                        "{goal} asks for nothing: no action or fact names `{name}`"
                    ));
                }
            }
        }
    }
}

/// Makes an action's command start with the workspace read-only.
///
/// An agent's own sandbox works under the throwaway layer, but not under every other method. So with no
/// layer, if the rest of the command only reads, that sandbox is used in place of ours.
pub fn confine(round: &GatherContext, action: &Action, command: &mut Command) {
    let own = agents::ALL.iter().filter(|agent| agent.info().phases.sandbox.is_some());
    let commands: Vec<_> = own.map(|agent| (agent.info().name.to_owned(), Kind::Read)).collect();
    let named = commands.iter().any(|(name, _)| action.run.contains(name));
    let kind = |rules: Rules| shell::classify(&action.run, &rules).kind;
    let only_the_agent = named
        && kind(Rules::default()) == Kind::Run
        && kind(Rules { commands, ..Rules::default() }) == Kind::Read;
    if only_the_agent && !is_layered(round) {
        command.env("GIT_OPTIONAL_LOCKS", "0");
    } else {
        round.confine(command);
    }
}

fn is_layered(round: &GatherContext) -> bool {
    let mut confined = Command::new("sh");
    round.confine(&mut confined);
    confined.get_envs().any(|(name, _)| name == agents::launch::phases::LAYER_VARIABLE)
}
