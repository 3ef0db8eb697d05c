//! Finds some plan quickly, or shows that there is none.
//!
//! In each state it computes a relaxed plan, which ignores what actions remove, and looks ahead by
//! applying as much of it as can run. Single steps are tried only when lookahead fails. Novel states,
//! in which a fact holds for the first time at that distance from the goal, are expanded first, so
//! that the search does not spend its limit on states that differ in nothing new.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::stubborn;
use super::task::{Budget, FactId, Index, Limited, OpId, State};

struct Node {
    state: Rc<State>,
    parent: Option<usize>,
    /// The actions that lead here from the parent.
    ops: Vec<OpId>,
}

/// What is still to be tried from a node, the most promising first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Move {
    Lookahead(Vec<OpId>),
    Step(OpId),
    ListSteps,
}

pub fn search(index: &Index, budget: &mut Budget) -> Limited<Option<Vec<OpId>>> {
    let task = index.task;
    let mut planner = RelaxedPlanner::new(index);
    let mut seen = HashSet::new();
    let mut held_at = HashMap::new();
    let mut nodes: Vec<Node> = Vec::new();
    let mut open = BinaryHeap::new();
    let mut arrived = Some(Node { state: Rc::new(index.start()), parent: None, ops: Vec::new() });
    loop {
        if let Some(node) = arrived.take().filter(|node| seen.insert(Rc::clone(&node.state))) {
            if node.state.has_all(&task.goal) {
                let way = std::iter::successors(Some(&node), |node| Some(&nodes[node.parent?]));
                let way: Vec<&Node> = way.collect();
                return Ok(Some(way.iter().rev().flat_map(|node| &node.ops).copied().collect()));
            }
            budget.spend(index.size + node.state.memory_cost())?;
            if let Some(relaxed) = planner.plan(&node.state) {
                let distance =
                    (task.goal.iter().filter(|&&f| !node.state.has(f)).count(), relaxed.len());
                let held = held_at.entry(distance).or_insert_with(|| State::new(task.facts, &[]));
                let rank = (!held.union_with(&node.state), distance.1);
                let lookahead = lookahead(index, &node.state, relaxed, budget)?;
                open.push(Reverse((rank, Move::Lookahead(lookahead), nodes.len())));
                open.push(Reverse((rank, Move::ListSteps, nodes.len())));
                nodes.push(node);
            }
        }
        let Some(Reverse((rank, next, at))) = open.pop() else { return Ok(None) };
        let ops = match next {
            Move::Lookahead(ops) => ops,
            Move::Step(op) => vec![op],
            Move::ListSteps => {
                let steps = stubborn::successors(index, &nodes[at].state, budget)?;
                budget.spend(steps.len() * nodes[at].state.memory_cost() / 4)?;
                open.extend(steps.into_iter().map(|op| Reverse((rank, Move::Step(op), at))));
                continue;
            }
        };
        let mut state = State::clone(&nodes[at].state);
        ops.iter().for_each(|&op| state.apply(&task.ops[op]));
        arrived = Some(Node { state: Rc::new(state), parent: Some(at), ops });
    }
}

/// As much of `relaxed` as runs from `state`. An action waits until nothing else can run if it takes
/// away what another still needs, or gives what another would only take away.
fn lookahead(
    index: &Index,
    state: &State,
    mut relaxed: Vec<OpId>,
    budget: &mut Budget,
) -> Limited<Vec<OpId>> {
    let ops = &index.task.ops;
    let mut state = state.clone();
    let mut needed_by = vec![0_u32; index.task.facts];
    relaxed.iter().flat_map(|&id| &ops[id].needs).for_each(|&fact| needed_by[fact] += 1);
    let clobbers = |id: OpId| ops[id].removes.iter().filter(move |f| !ops[id].needs.contains(f));
    let mut clobbered_by = vec![0_u32; index.task.facts];
    relaxed.iter().flat_map(|&id| clobbers(id)).for_each(|&fact| clobbered_by[fact] += 1);
    let mut done = Vec::new();
    let mut stuck = false;
    loop {
        budget.spend(relaxed.len())?;
        let (before, mut held_back) = (done.len(), false);
        relaxed.retain(|&id| {
            let op = &ops[id];
            if !state.has_all(&op.needs) {
                return true;
            }
            let wanted = |fact: &FactId| needed_by[*fact] > u32::from(op.needs.contains(fact));
            let harms = op.removes.iter().any(|fact| state.has(*fact) && wanted(fact));
            let wasted = op.gives.iter().any(|&fact| clobbered_by[fact] > 0);
            if (harms || wasted) && !std::mem::take(&mut stuck) {
                held_back = true;
                return true;
            }
            op.needs.iter().for_each(|&fact| needed_by[fact] -= 1);
            clobbers(id).for_each(|&fact| clobbered_by[fact] -= 1);
            state.apply(op);
            done.push(id);
            false
        });
        stuck = done.len() == before;
        if stuck && !held_back {
            return Ok(done);
        }
    }
}

/// Makes plans that ignore what actions remove.
struct RelaxedPlanner<'a> {
    index: &'a Index<'a>,
    need_counts: Vec<u32>,
    missing: Vec<u32>,
    /// What a fact costs. The cost of a need is shared among all the actions that have it, so that
    /// one set-up which serves every file beats a set-up for each.
    cost: Vec<f32>,
    /// Other costs may depend on this one, so its giver is final.
    settled: Vec<bool>,
    giver: Vec<Option<OpId>>,
    /// The facts in the order in which they were reached.
    reached: Vec<FactId>,
}

impl<'a> RelaxedPlanner<'a> {
    fn new(index: &'a Index<'a>) -> Self {
        let task = index.task;
        Self {
            index,
            need_counts: task.ops.iter().map(|op| op.needs.len() as u32).collect(),
            missing: Vec::new(),
            cost: vec![0.0; task.facts],
            settled: vec![false; task.facts],
            giver: vec![None; task.facts],
            reached: Vec::new(),
        }
    }

    /// The actions, each after those that it needs; `None` if even so the goal is out of reach.
    fn plan(&mut self, state: &State) -> Option<Vec<OpId>> {
        self.explore(state);
        let task = self.index.task;
        if !task.goal.iter().all(|&fact| self.settled[fact]) {
            return None;
        }
        let mut wanted = State::new(task.facts, &task.goal);
        let mut chosen = vec![false; task.ops.len()];
        let mut relaxed = Vec::new();
        for &fact in self.reached.iter().rev() {
            if let Some(id) = self.giver[fact].filter(|&id| wanted.has(fact) && !chosen[id]) {
                chosen[id] = true;
                task.ops[id].needs.iter().for_each(|&need| wanted.insert(need));
                relaxed.push(id);
            }
        }
        relaxed.reverse();
        Some(relaxed)
    }

    fn explore(&mut self, state: &State) {
        self.missing.clone_from(&self.need_counts);
        self.cost.fill(f32::INFINITY);
        self.settled.fill(false);
        self.giver.fill(None);
        self.reached.clear();
        self.reached.extend(state.facts());
        self.reached.iter().for_each(|&fact| self.cost[fact] = 0.0);
        self.index.unconditional.iter().for_each(|&id| self.offer(id));
        let mut next = 0;
        while let Some(&fact) = self.reached.get(next) {
            next += 1;
            self.settled[fact] = true;
            for &id in &self.index.needers[fact] {
                self.missing[id] -= 1;
                if self.missing[id] == 0 {
                    self.offer(id);
                }
            }
        }
    }

    fn offer(&mut self, id: OpId) {
        let op = &self.index.task.ops[id];
        let share = |&need: &FactId| self.cost[need] / self.index.needers[need].len() as f32;
        let cost = (1.0 + op.needs.iter().map(share).sum::<f32>()).min(f32::MAX);
        for &fact in &op.gives {
            if cost < self.cost[fact] && !self.settled[fact] {
                if self.giver[fact].replace(id).is_none() {
                    self.reached.push(fact);
                }
                self.cost[fact] = cost;
            }
        }
    }
}
