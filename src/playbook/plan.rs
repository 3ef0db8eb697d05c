//! From a playbook, facts and a goal to waves of actions.

use serde::{Deserialize, Serialize};

use super::fact::{Fact, Pattern};
use super::ground::{self, Ground, TooLarge};
use super::model::{Action, Playbook, Problem};
use super::planner::{self, NotFound};
use super::{explain, waves};

/// An action of the playbook, with a value for each parameter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Instance {
    pub action: usize,
    pub values: Vec<String>,
}

impl Instance {
    pub fn action<'a>(&self, playbook: &'a Playbook) -> &'a Action {
        &playbook.actions[self.action]
    }

    /// As in `fix(src/a.py)`.
    pub fn label(&self, playbook: &Playbook) -> String {
        Fact { name: self.action(playbook).name.clone(), args: self.values.clone() }.to_string()
    }

    /// What it needs, gives and removes.
    pub fn facts(&self, playbook: &Playbook) -> [Vec<Fact>; 3] {
        let action = self.action(playbook);
        let fill = |pattern: &Pattern| pattern.with(&action.parameters, &self.values);
        [&action.needs, &action.gives, &action.removes].map(|list| list.iter().map(fill).collect())
    }
}

pub type Wave = Vec<Instance>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub waves: Vec<Wave>,
    /// No plan with fewer actions exists.
    pub shortest: bool,
}

impl Plan {
    pub fn actions(&self) -> impl Iterator<Item = &Instance> {
        self.waves.iter().flatten()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum NoPlan {
    #[error("no plan exists: {0}")]
    Impossible(String),
    #[error("no plan was found within the search limit. Raise --search-limit, or split the goal")]
    LimitReached,
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}

impl Problem<'_> {
    /// A plan for the whole goal. `limit` is in steps of work.
    pub fn plan(&self, limit: u64) -> Result<Plan, NoPlan> {
        self.search(self.ground()?, limit)
    }

    /// As [`Self::plan`], but unreachable goals are put off while others are still open, since the
    /// facts that those report may make them reachable.
    pub fn plan_reachable(&self, limit: u64) -> Result<Plan, NoPlan> {
        let mut ground = self.ground()?;
        let Ground { task, store, .. } = &mut ground;
        let open = |&id: &usize| store.is_reached(id) && !self.facts.contains(&store.fact(id));
        if task.goal.iter().any(open) {
            task.goal.retain(|&id| store.is_reached(id));
        }
        self.search(ground, limit)
    }

    fn ground(&self) -> Result<Ground, TooLarge> {
        ground::ground(&self.playbook.actions, |action| self.may_use(action), self.facts, self.goal)
    }

    fn search(&self, mut ground: Ground, limit: u64) -> Result<Plan, NoPlan> {
        let found = match planner::solve(&ground.task, limit) {
            Ok(found) => found,
            Err(NotFound::LimitReached) => return Err(NoPlan::LimitReached),
            Err(NotFound::Impossible(facts)) => {
                return Err(NoPlan::Impossible(explain::why(self, &mut ground, &facts)));
            }
        };
        let instance = |op: usize| {
            let (action, symbols) = &ground.instances[op];
            Instance { action: *action, values: ground.store.texts(symbols) }
        };
        let waves = waves::arrange(&ground.task, &found.ops).into_iter();
        let mut waves: Vec<Wave> =
            waves.map(|ops| ops.into_iter().map(instance).collect()).collect();
        waves.iter_mut().for_each(|wave| wave.sort());
        Ok(Plan { waves, shortest: found.shortest })
    }
}
