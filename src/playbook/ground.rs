//! Gives the parameters of actions and goals their values.
//!
//! An action is made only for values with which its needs can be reached, so a playbook over a
//! thousand files has thousands of ground actions, not a thousand to the power of its parameters.

use foldhash::{HashMap, HashSet};

use super::fact::{self, Facts};
use super::join::{Binding, Query, Store, Symbol, TooMany};
use super::model::{Action, Goal};
use super::planner::{FactId, Op, Task};
use super::syntax::quote;

const MAX_GROUND_ACTIONS: usize = 500_000;
/// Needs, gives and removes of all ground actions together.
const MAX_LINKS: usize = 10_000_000;

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} has too many combinations of values: the limit is {MAX_GROUND_ACTIONS} in all. \
     Add a fact that ties its parameters together, such as `calls(?a, ?b)`"
)]
pub struct TooLarge(String);

pub struct Ground {
    pub task: Task,
    /// For each of the task's actions: the playbook's action, and the values of its parameters.
    pub instances: Vec<(usize, Vec<Symbol>)>,
    /// All facts, with the reachable ones marked.
    pub store: Store,
}

/// The facts that `goals` ask for, given what is known.
pub fn goals(goals: &[Goal], facts: &Facts) -> Result<Facts, TooLarge> {
    let mut store = Store::default();
    let names: HashSet<&str> =
        goals.iter().flat_map(|goal| &goal.each).map(|each| each.name.as_str()).collect();
    for fact in facts.iter().filter(|fact| names.contains(fact.name.as_str())) {
        let id = store.intern(fact);
        store.mark_reached(id);
    }
    let mut wanted = Facts::new();
    for goal in goals {
        let parameters = fact::parameters(&goal.each);
        let queries = store.queries(&goal.each, &parameters);
        let mut found = |binding: &Binding| {
            wanted.insert(goal.fact.with(&parameters, &store.texts(binding.iter().flatten())));
            if wanted.len() > MAX_GROUND_ACTIONS { Err(TooMany) } else { Ok(()) }
        };
        store
            .join(&Vec::from_iter(&queries), &vec![None; parameters.len()], &mut found)
            .map_err(|TooMany| TooLarge(format!("the goal {}", quote(goal))))?;
    }
    Ok(wanted)
}

/// An action with its names and values interned.
struct Schema {
    action: usize,
    parameters: usize,
    needs: Vec<Query>,
    gives: Vec<Query>,
    removes: Vec<Query>,
    /// Those of `needs` that have parameters.
    open: Vec<Query>,
    /// How many of the other needs are not reached yet.
    waiting: usize,
}

struct Grounder<'a> {
    actions: &'a [Action],
    store: Store,
    schemas: Vec<Schema>,
    made: HashSet<(usize, Vec<Option<Symbol>>)>,
    ops: Vec<Op>,
    instances: Vec<(usize, Vec<Symbol>)>,
    links: usize,
    /// Facts in the order in which they were reached. Those at the end are not yet in `store`'s index.
    queue: Vec<FactId>,
}

/// Grounds those `actions` that are `usable` and can help towards `goal`.
pub fn ground(
    actions: &[Action],
    usable: impl Fn(&Action) -> bool,
    facts: &Facts,
    goal: &Facts,
) -> Result<Ground, TooLarge> {
    let mut store = Store::default();
    let start: Vec<FactId> = facts.iter().map(|fact| store.intern(fact)).collect();
    let mut wanted: Vec<FactId> = goal.iter().map(|fact| store.intern(fact)).collect();
    wanted.sort_unstable();

    let mut by_name: HashMap<Symbol, Vec<(usize, usize)>> = HashMap::default();
    let mut by_fact: HashMap<FactId, Vec<usize>> = HashMap::default();
    let mut schemas = Vec::new();
    for at in relevant(actions, usable, goal) {
        let action = &actions[at];
        let [needs, gives, removes] = [&action.needs, &action.gives, &action.removes]
            .map(|patterns| store.queries(patterns, &action.parameters));
        let (fixed, open): (Vec<_>, Vec<_>) = needs.iter().cloned().partition(Query::is_fixed);
        for query in &fixed {
            by_fact.entry(store.instance(query, &[])).or_default().push(schemas.len());
        }
        for (need, query) in open.iter().enumerate() {
            by_name.entry(query.name).or_default().push((schemas.len(), need));
        }
        let (parameters, waiting) = (action.parameters.len(), fixed.len());
        schemas.push(Schema { action: at, parameters, needs, gives, removes, open, waiting });
    }

    let (made, ops, instances) = Default::default();
    let queue = start.clone();
    let mut grounder = Grounder { actions, store, schemas, made, ops, instances, links: 0, queue };
    for schema in 0..grounder.schemas.len() {
        grounder.instantiate(schema, None)?;
    }
    let mut next = 0;
    while let Some(&fact) = grounder.queue.get(next) {
        next += 1;
        if !grounder.store.mark_reached(fact) {
            continue;
        }
        for &(schema, need) in by_name.get(&grounder.store.name(fact)).into_iter().flatten() {
            grounder.instantiate(schema, Some((need, fact)))?;
        }
        for &schema in by_fact.get(&fact).into_iter().flatten() {
            grounder.schemas[schema].waiting -= 1;
            grounder.instantiate(schema, None)?;
        }
    }
    let Grounder { store, ops, instances, .. } = grounder;
    Ok(Ground { task: Task { facts: store.len(), ops, start, goal: wanted }, instances, store })
}

/// The actions that give a fact with the name of a goal, or of a need of another such action.
fn relevant(actions: &[Action], usable: impl Fn(&Action) -> bool, goal: &Facts) -> Vec<usize> {
    let mut givers: HashMap<&str, Vec<usize>> = HashMap::default();
    for (at, action) in actions.iter().enumerate().filter(|(_, action)| usable(action)) {
        action.gives.iter().for_each(|given| givers.entry(&given.name).or_default().push(at));
    }
    let mut helps = vec![false; actions.len()];
    let mut names: Vec<&str> = goal.iter().map(|fact| fact.name.as_str()).collect();
    while let Some(name) = names.pop() {
        for at in givers.remove(name).into_iter().flatten() {
            if !std::mem::replace(&mut helps[at], true) {
                names.extend(actions[at].needs.iter().map(|need| need.name.as_str()));
            }
        }
    }
    (0..actions.len()).filter(|&at| helps[at]).collect()
}

impl Grounder<'_> {
    /// Makes the instances of a schema; with `new`, only those in which that need is that fact.
    fn instantiate(&mut self, at: usize, new: Option<(usize, FactId)>) -> Result<(), TooLarge> {
        let Self { store, made, .. } = self;
        let schema = &self.schemas[at];
        if schema.waiting > 0 {
            return Ok(());
        }
        let mut binding = vec![None; schema.parameters];
        let mut queries = Vec::from_iter(&schema.open);
        if let Some((need, fact)) = new {
            let Some(bound) = store.unify(queries.remove(need), fact, &binding) else {
                return Ok(());
            };
            binding = bound.into();
        }
        let mut bindings = Vec::new();
        let mut found = |binding: &Binding| {
            if made.insert((at, binding.to_vec())) {
                bindings.push(binding.to_vec());
                self.links += schema.needs.len() + schema.gives.len() + schema.removes.len();
            }
            let fits = made.len() <= MAX_GROUND_ACTIONS && self.links <= MAX_LINKS;
            if fits { Ok(()) } else { Err(TooMany) }
        };
        store.join(&queries, &binding, &mut found).map_err(|TooMany| {
            TooLarge(format!("the action `{}`", self.actions[schema.action].name))
        })?;
        for binding in bindings {
            let [needs, gives, removes] =
                [&schema.needs, &schema.gives, &schema.removes].map(|list| {
                    Vec::from_iter(list.iter().map(|query| store.instance(query, &binding)))
                });
            self.queue.extend(gives.iter().filter(|&&fact| !store.is_reached(fact)));
            self.ops.push(Op::new(needs, gives, removes));
            self.instances.push((schema.action, binding.into_iter().flatten().collect()));
        }
        Ok(())
    }
}
