//! Groups a sequence of actions into waves. The actions of one wave can run in any order.

use super::planner::{OpId, Task};

/// Puts each action of a valid `plan` into the earliest wave that comes after a giver of each of
/// its needs, and after each earlier action of which one removes what the other needs or gives.
pub fn arrange(task: &Task, plan: &[OpId]) -> Vec<Vec<OpId>> {
    // For each fact: the first wave in which it holds, after its removers, and after its users.
    let mut holds_from = vec![None; task.facts];
    let mut after_removers = vec![0; task.facts];
    let mut after_users = vec![0; task.facts];
    task.start.iter().for_each(|&fact| holds_from[fact] = Some(0));

    let mut waves: Vec<Vec<OpId>> = Vec::new();
    for &id in plan {
        let op = &task.ops[id];
        let used = || op.needs.iter().chain(&op.gives);
        let wave = (op.needs.iter().filter_map(|&fact| holds_from[fact]))
            .chain(used().map(|&fact| after_removers[fact]))
            .chain(op.removes.iter().map(|&fact| after_users[fact]))
            .max()
            .unwrap_or(0);
        let next = wave + 1;
        for &fact in &op.removes {
            holds_from[fact] = None;
            after_removers[fact] = after_removers[fact].max(next);
        }
        for &fact in &op.gives {
            holds_from[fact] = Some(holds_from[fact].map_or(next, |from: usize| from.min(next)));
        }
        used().for_each(|&fact| after_users[fact] = after_users[fact].max(next));
        waves.resize(waves.len().max(next), Vec::new());
        waves[wave].push(id);
    }
    waves
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::playbook::planner::tests::{PLENTY, reaches_goal, seeded, tasks};
    use crate::playbook::planner::{Op, solve};

    fn orders(wave: &[OpId]) -> Vec<Vec<OpId>> {
        if wave.is_empty() {
            return vec![Vec::new()];
        }
        let starting_with = |at: usize| {
            let rest = orders(&[&wave[..at], &wave[at + 1..]].concat());
            rest.into_iter().map(move |rest| [&[wave[at]], rest.as_slice()].concat())
        };
        (0..wave.len()).flat_map(starting_with).collect()
    }

    fn clash(a: &Op, b: &Op) -> bool {
        a.removes.iter().any(|fact| b.needs.contains(fact) || b.gives.contains(fact))
    }

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn every_order_within_every_wave_is_a_valid_plan(task in tasks()) {
            let Ok(found) = solve(&task, PLENTY) else { return Ok(()) };
            let waves = arrange(&task, &found.ops);
            let mut plans = vec![Vec::new()];
            for wave in &waves {
                let longer = |plan: &Vec<OpId>| {
                    Vec::from_iter(orders(wave).iter().map(|order| [&plan[..], order].concat()))
                };
                plans = plans.iter().flat_map(longer).collect();
                for (at, &a) in wave.iter().enumerate() {
                    for &b in &wave[..at] {
                        let (a, b) = (&task.ops[a], &task.ops[b]);
                        prop_assert!(!clash(a, b) && !clash(b, a));
                    }
                }
            }
            for plan in plans {
                prop_assert!(plan.len() == found.ops.len() && reaches_goal(&task, &plan));
            }
        }
    }
}
