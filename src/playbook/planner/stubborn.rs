//! Chooses which actions a search must try in a state, so that it does not try every order of
//! actions that have nothing to do with each other.
//!
//! The choice is a stubborn set. It starts from the actions that give one missing goal. For an
//! action that cannot run yet, it takes in those that give one missing need. For one that can, it
//! takes in those that it conflicts with. The first action of the set in any plan can then be
//! moved to the front, so some shortest plan begins inside the set.

use super::task::{Budget, FactId, Index, Limited, OpId, State};

pub fn successors(index: &Index, state: &State, budget: &mut Budget) -> Limited<Vec<OpId>> {
    budget.spend(index.size)?;
    let task = index.task;
    let mut taken = vec![false; task.ops.len()];
    // For each fact: whether its givers, its needers and its removers have been taken in.
    let mut opened = vec![[false; 3]; task.facts];
    let lists = [&index.givers, &index.needers, &index.removers];
    let [givers, needers, removers] = [0, 1, 2];
    let cheapest_missing = |facts: &[FactId], opened: &[[bool; 3]]| {
        let missing = facts.iter().copied().filter(|&fact| !state.has(fact));
        missing.min_by_key(|&fact| (!opened[fact][givers], index.givers[fact].len()))
    };

    let mut runnable = Vec::new();
    let mut todo = Vec::from_iter(cheapest_missing(&task.goal, &opened).map(|f| (f, givers)));
    while let Some((fact, list)) = todo.pop() {
        if std::mem::replace(&mut opened[fact][list], true) {
            continue;
        }
        for &id in &lists[list][fact] {
            if std::mem::replace(&mut taken[id], true) {
                continue;
            }
            let op = &task.ops[id];
            if let Some(missing) = cheapest_missing(&op.needs, &opened) {
                todo.push((missing, givers));
            } else {
                runnable.push(id);
                todo.extend(op.removes.iter().map(|&fact| (fact, needers)));
                todo.extend(op.gives.iter().map(|&fact| (fact, removers)));
            }
        }
    }
    runnable.retain(|&id| !state.has_all(&task.ops[id].gives));
    runnable.sort_unstable();
    Ok(runnable)
}
