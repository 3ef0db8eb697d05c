//! The planner against a breadth-first search of every state.

use std::collections::{HashSet, VecDeque};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::task::{State, set};
use super::*;

pub const PLENTY: u64 = 1_000_000_000;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn tasks() -> impl Strategy<Value = Task> {
    (3..13_usize, 1..4_usize).prop_flat_map(|(facts, removals)| {
        let some = move |count: std::ops::Range<usize>| vec(0..facts, count).prop_map(set);
        let op = (some(0..3), some(1..3), some(0..removals));
        let op = op.prop_map(|(needs, gives, removes)| Op::new(needs, gives, removes));
        let parts = (vec(op, facts / 2..facts * 2), some(0..4), some(1..6));
        parts.prop_map(move |(ops, start, goal)| Task { facts, ops, start, goal })
    })
}

pub fn reaches_goal(task: &Task, plan: &[OpId]) -> bool {
    let mut state = State::new(task.facts, &task.start);
    let runs = plan.iter().all(|&id| {
        let runnable = state.has_all(&task.ops[id].needs);
        state.apply(&task.ops[id]);
        runnable
    });
    runs && state.has_all(&task.goal)
}

fn shortest_length(task: &Task) -> Option<usize> {
    let start = State::new(task.facts, &task.start);
    let mut seen = HashSet::from([start.clone()]);
    let mut queue = VecDeque::from([(start, 0)]);
    while let Some((state, length)) = queue.pop_front() {
        if state.has_all(&task.goal) {
            return Some(length);
        }
        for op in task.ops.iter().filter(|op| state.has_all(&op.needs)) {
            let mut next = state.clone();
            next.apply(op);
            if seen.insert(next.clone()) {
                queue.push_back((next, length + 1));
            }
        }
    }
    None
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn a_plan_is_valid_and_shortest_and_found_if_there_is_one(task in tasks()) {
        let found = solve(&task, PLENTY);
        prop_assert_ne!(&found, &Err(NotFound::LimitReached));
        prop_assert_eq!(found.as_ref().ok().map(|found| found.ops.len()), shortest_length(&task));
        if let Ok(found) = found {
            prop_assert!(found.shortest && reaches_goal(&task, &found.ops));
        }
    }

    #[test]
    fn a_low_limit_never_makes_a_wrong_plan_or_claim(task in tasks(), limit in 0..6000_u64) {
        match solve(&task, limit) {
            Ok(found) => {
                prop_assert!(reaches_goal(&task, &found.ops));
                prop_assert!(!found.shortest || Some(found.ops.len()) == shortest_length(&task));
            }
            Err(NotFound::Impossible(_)) => prop_assert_eq!(shortest_length(&task), None),
            Err(NotFound::LimitReached) => {}
        }
    }

    #[test]
    fn the_bound_is_never_above_the_truth(task in tasks()) {
        let index = Index::new(&task);
        let bound = lmcut::LmCut::new(&index).bound(&index.start(), 99, &mut Budget::new(PLENTY));
        prop_assert!(bound.unwrap() as usize <= shortest_length(&task).unwrap_or(99));
    }
}
