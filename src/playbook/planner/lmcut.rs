//! The landmark-cut bound: a number of actions that every plan from a state has at least.
//!
//! Each round finds a set of actions of which every plan has one, counts it, and makes those
//! actions free. A fact's depth is the cost of its costliest chain of needs when nothing is ever
//! removed. Depths are updated after a round, not computed anew, and the cut is taken at the edge of
//! the goal's zone without a pass from the start, so a round touches only what is near it.

use std::collections::VecDeque;

use super::task::{Budget, FactId, Index, Limited, OpId, State};

const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Slot {
    /// How many of the action's needs are not reached.
    missing: u32,
    cost: u32,
    /// Its deepest need.
    deepest: Option<FactId>,
}

pub struct LmCut<'a> {
    index: &'a Index<'a>,
    fresh: Vec<Slot>,
    slots: Vec<Slot>,
    depth: Vec<u32>,
    in_zone: Vec<bool>,
    zone: Vec<FactId>,
    cut: Vec<OpId>,
    queue: VecDeque<FactId>,
}

impl<'a> LmCut<'a> {
    pub fn new(index: &'a Index<'a>) -> Self {
        let ops = &index.task.ops;
        let slot = |needs: usize| Slot { missing: needs as u32, cost: 1, deepest: None };
        Self {
            index,
            fresh: ops.iter().map(|op| slot(op.needs.len())).collect(),
            slots: Vec::new(),
            depth: vec![UNREACHED; index.task.facts],
            in_zone: vec![false; index.task.facts],
            zone: Vec::new(),
            cut: Vec::new(),
            queue: VecDeque::new(),
        }
    }

    /// The bound, but at most `enough`, which also stands for a state that has no plan.
    pub fn bound(&mut self, state: &State, enough: u32, budget: &mut Budget) -> Limited<u32> {
        budget.spend(self.index.size)?;
        self.explore(state);
        let goal = &self.index.task.goal;
        for rounds in 0..enough {
            let Some(&deepest) = goal.iter().max_by_key(|&&fact| self.depth[fact]) else {
                return Ok(0);
            };
            match self.depth[deepest] {
                0 => return Ok(rounds),
                depth if depth >= enough - rounds => break,
                _ => budget.spend(goal.len() + self.find_cut(deepest) + self.make_cut_free())?,
            }
        }
        Ok(enough)
    }

    /// Every action costs 1 here, so facts leave the queue in the order of their depth.
    fn explore(&mut self, state: &State) {
        self.slots.clone_from(&self.fresh);
        self.depth.fill(UNREACHED);
        for fact in state.facts() {
            self.depth[fact] = 0;
            self.queue.push_back(fact);
        }
        self.index.unconditional.iter().for_each(|&id| self.offer(id));
        while let Some(fact) = self.queue.pop_front() {
            for &id in &self.index.needers[fact] {
                let slot = &mut self.slots[id];
                slot.missing -= 1;
                if slot.missing == 0 {
                    slot.deepest = Some(fact);
                    self.offer(id);
                }
            }
        }
    }

    /// Lowers the depth of what an action gives to what the action now costs.
    fn offer(&mut self, id: OpId) {
        let slot = self.slots[id];
        let depth = slot.deepest.map_or(0, |fact| self.depth[fact]) + slot.cost;
        for &fact in &self.index.task.ops[id].gives {
            if depth < self.depth[fact] {
                self.depth[fact] = depth;
                self.queue.push_back(fact);
            }
        }
    }

    /// The zone holds the facts from which `goal` is free; the cut, the actions that lead into it.
    /// Returns the work done.
    fn find_cut(&mut self, goal: FactId) -> usize {
        self.zone.push(goal);
        self.in_zone[goal] = true;
        let (mut next, mut steps) = (0, 0);
        while let Some(&fact) = self.zone.get(next) {
            next += 1;
            steps += 1 + self.index.givers[fact].len();
            for &id in &self.index.givers[fact] {
                match self.slots[id] {
                    Slot { missing: 1.., .. } => {}
                    Slot { cost: 1.., .. } => self.cut.push(id),
                    Slot { deepest: Some(need), .. } if !self.in_zone[need] => {
                        self.in_zone[need] = true;
                        self.zone.push(need);
                    }
                    Slot { .. } => {}
                }
            }
        }
        self.cut.retain(|&id| !self.slots[id].deepest.is_some_and(|need| self.in_zone[need]));
        self.zone.drain(..).for_each(|fact| self.in_zone[fact] = false);
        steps
    }

    /// Returns the work done.
    fn make_cut_free(&mut self) -> usize {
        let mut steps = 0;
        while let Some(id) = self.cut.pop() {
            self.slots[id].cost = 0;
            steps += self.reconsider(id);
        }
        while let Some(fact) = self.queue.pop_front() {
            steps += 1 + self.index.needers[fact].len();
            for &id in &self.index.needers[fact] {
                if self.slots[id].deepest == Some(fact) {
                    steps += self.reconsider(id);
                }
            }
        }
        steps
    }

    fn reconsider(&mut self, id: OpId) -> usize {
        let op = &self.index.task.ops[id];
        self.slots[id].deepest = op.needs.iter().copied().max_by_key(|&need| self.depth[need]);
        self.offer(id);
        op.needs.len() + op.gives.len()
    }
}
