//! Finds a shortest sequence of ground actions. It knows nothing of names, files or commands.
//!
//! A task is first decomposed ([`reduce`]), which alone solves most playbooks. Each part that is
//! left gets some plan quickly ([`greedy`]), and then a search for a shorter one ([`astar`]).
//! Limits are counted in steps of work, so the same input gives the same plan on every machine.

mod astar;
mod greedy;
mod lmcut;
mod reduce;
mod stubborn;
mod task;
#[cfg(test)]
pub mod tests;

use foldhash::{HashMap, HashMapExt};

use task::Budget;
pub use task::{FactId, Index, Op, OpId, Task};

/// A plan longer than this gets only [`LONG_PLAN_SHARE`] of the limit for its proof: if
/// decomposition has not proved so long a plan shortest, a search almost never does.
const LONG_PLAN: usize = 200;
const LONG_PLAN_SHARE: u64 = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub ops: Vec<OpId>,
    /// No shorter plan exists.
    pub shortest: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotFound {
    /// No plan exists. These facts cannot all be made to hold.
    Impossible(Vec<FactId>),
    /// The limit came before any plan did.
    LimitReached,
}

/// Plans for `task`, with `limit` steps of work to find a plan and as many to prove it shortest.
pub fn solve(task: &Task, limit: u64) -> Result<Found, NotFound> {
    let reduced = reduce::decompose(task).map_err(NotFound::Impossible)?;

    // Parts for different files are often identical, so each distinct part is solved once.
    let mut kinds: HashMap<&Task, usize> = HashMap::new();
    let mut solved: Vec<(Index, Vec<OpId>)> = Vec::new();
    let mut budget = Budget::new(limit);
    for part in &reduced.parts {
        if kinds.contains_key(&part.task) {
            continue;
        }
        let index = Index::new(&part.task);
        let plan = greedy::search(&index, &mut budget).map_err(|_| NotFound::LimitReached)?;
        let plan = plan.ok_or_else(|| NotFound::Impossible(part.whole_goal()))?;
        kinds.insert(&part.task, solved.len());
        solved.push((index, plan));
    }

    let length: usize = reduced.parts.iter().map(|part| solved[kinds[&part.task]].1.len()).sum();
    let mut budget = Budget::new(if length > LONG_PLAN { limit / LONG_PLAN_SHARE } else { limit });
    // Small parts go first, so that a hopeless one does not use up their share.
    let mut by_size: Vec<_> = solved.iter_mut().collect();
    by_size.sort_by_key(|(index, _)| index.task.ops.len());
    let mut shortest = true;
    for (index, plan) in by_size {
        shortest &= astar::shorten(index, plan, &mut budget).is_ok();
    }

    let mut ops = reduced.first;
    for part in &reduced.parts {
        ops.extend(solved[kinds[&part.task]].1.iter().map(|&op| part.ops[op]));
    }
    ops.extend(reduced.last);
    Ok(Found { ops, shortest })
}
