//! Finds a shortest sequence of ground actions. It knows nothing of names, files or commands.
//!
//! A task is first taken apart ([`reduce`]), which alone settles most playbooks. Each part that is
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

pub use task::{FactId, Op, OpId, Task};
use task::{Index, OutOfWork, Work};

/// A plan longer than this gets only [`LONG_PLAN_SHARE`] of the limit for its proof: where taking
/// the task apart did not settle a plan so long, a search almost never does.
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
    OutOfWork,
}

/// Plans for `task`, with `limit` steps of work to find a plan and as many to prove it shortest.
pub fn solve(task: &Task, limit: u64) -> Result<Found, NotFound> {
    let reduced = reduce::take_apart(task).map_err(NotFound::Impossible)?;

    // The parts for a thousand files are one task a thousand times, which is solved once.
    let mut kinds: HashMap<&Task, usize> = HashMap::new();
    let mut solved: Vec<(Index, Vec<OpId>)> = Vec::new();
    let mut work = Work::new(limit);
    for part in &reduced.parts {
        if kinds.contains_key(&part.task) {
            continue;
        }
        let index = Index::new(&part.task);
        let plan = greedy::search(&index, &mut work).map_err(|OutOfWork| NotFound::OutOfWork)?;
        let plan = plan.ok_or_else(|| NotFound::Impossible(part.whole_goal()))?;
        kinds.insert(&part.task, solved.len());
        solved.push((index, plan));
    }

    let length: usize = reduced.parts.iter().map(|part| solved[kinds[&part.task]].1.len()).sum();
    let mut work = Work::new(if length > LONG_PLAN { limit / LONG_PLAN_SHARE } else { limit });
    // Small parts go first, so that a hopeless one does not use up their share.
    let mut by_size: Vec<_> = solved.iter_mut().collect();
    by_size.sort_by_key(|(index, _)| index.task.ops.len());
    let mut shortest = true;
    for (index, plan) in by_size {
        shortest &= astar::shorten(index, plan, &mut work).is_ok();
    }

    let mut ops = reduced.first;
    for part in &reduced.parts {
        ops.extend(solved[kinds[&part.task]].1.iter().map(|&op| part.ops[op]));
    }
    ops.extend(reduced.last);
    Ok(Found { ops, shortest })
}
