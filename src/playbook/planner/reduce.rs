//! Decomposes a task without making its shortest plan any longer.
//!
//! What cannot matter is dropped. Actions that every plan has, and that can go first or last, are
//! set aside. That frees the rest from facts that all of it shares, such as `built` or `tested`,
//! and so it falls into parts that have nothing in common.

use foldhash::{HashSet, HashSetExt};

use super::task::{FactId, Index, Op, OpId, State, Task, set};

/// Each round takes time in proportion to the task, and sets aside at least one layer of it.
const MAX_ROUNDS: usize = 16;

/// `first`, a shortest plan for each part, and `last` make a shortest plan for the whole.
pub struct Reduced {
    pub first: Vec<OpId>,
    pub parts: Vec<Part>,
    pub last: Vec<OpId>,
}

/// A task, and the numbers that its actions and facts have in the whole.
#[derive(Default)]
pub struct Part {
    pub task: Task,
    pub ops: Vec<OpId>,
    facts: Vec<FactId>,
}

/// The error holds facts that are wanted and out of reach.
pub fn decompose(task: &Task) -> Result<Reduced, Vec<FactId>> {
    let mut whole = Part {
        task: task.clone(),
        ops: (0..task.ops.len()).collect(),
        facts: (0..task.facts).collect(),
    };
    for op in &mut whole.task.ops {
        op.removes.retain(|fact| op.gives.binary_search(fact).is_err());
        op.gives.retain(|fact| op.needs.binary_search(fact).is_err());
    }
    let (mut first, mut last) = (Vec::new(), Vec::new());
    whole = whole.trimmed()?;
    for _ in 0..MAX_ROUNDS {
        if !whole.set_aside(&mut first, &mut last) {
            break;
        }
        whole = whole.trimmed()?;
    }
    last.reverse();
    Ok(Reduced { first, parts: whole.independent_parts(), last })
}

impl Part {
    pub fn whole_goal(&self) -> Vec<FactId> {
        self.task.goal.iter().map(|&fact| self.facts[fact]).collect()
    }

    /// Without the actions that can never run or never help, and the facts that never matter.
    fn trimmed(&self) -> Result<Self, Vec<FactId>> {
        let task = &self.task;
        let index = Index::new(task);
        let (reached, runnable) = reach(&index);
        let lost = task.goal.iter().filter(|&&fact| !reached.has(fact));
        let lost: Vec<_> = lost.map(|&fact| self.facts[fact]).collect();
        if !lost.is_empty() {
            return Err(lost);
        }

        // A fact matters if it is needed and may be absent: at the start, or after a useful action.
        let mut needed = State::new(task.facts, &task.goal);
        let mut certain = index.start();
        let mut matters = vec![false; task.facts];
        let mut useful = vec![false; task.ops.len()];
        let mut todo = task.goal.clone();
        while let Some(fact) = todo.pop() {
            if matters[fact] || !needed.has(fact) || certain.has(fact) {
                continue;
            }
            matters[fact] = true;
            for &id in &index.givers[fact] {
                if runnable[id] && !std::mem::replace(&mut useful[id], true) {
                    let op = &task.ops[id];
                    op.needs.iter().for_each(|&fact| needed.insert(fact));
                    op.removes.iter().for_each(|&fact| certain.remove(fact));
                    todo.extend(op.needs.iter().chain(&op.removes));
                }
            }
        }
        let mut parts =
            self.divide(1, |fact| matters[fact].then_some(0), |op| useful[op].then_some(0));
        Ok(parts.pop().unwrap_or_default())
    }

    /// Moves to `first` and `last` what can go there, and says whether there was any.
    fn set_aside(&mut self, first: &mut Vec<OpId>, last: &mut Vec<OpId>) -> bool {
        let task = &self.task;
        let index = Index::new(task);
        let before = first.len() + last.len();
        let mut state = index.start();
        let mut goal = State::new(task.facts, &task.goal);
        let no_other = |ops: &[OpId], id: OpId| ops.iter().all(|&other| other == id);

        let mut rest = Vec::new();
        for id in landmarks(&index).into_iter().rev() {
            let op = &task.ops[id];
            if state.has_all(&op.needs)
                && op.removes.iter().all(|&f| !state.has(f) || no_other(&index.needers[f], id))
                && op.gives.iter().all(|&fact| index.removers[fact].is_empty())
            {
                state.apply(op);
                first.push(self.ops[id]);
            } else {
                rest.push(id);
            }
        }
        for id in rest.into_iter().rev() {
            let op = &task.ops[id];
            if op.gives.iter().all(|&fact| index.needers[fact].is_empty())
                && op.removes.iter().all(|&fact| !goal.has(fact))
                && op.needs.iter().all(|&f| goal.has(f) || no_other(&index.removers[f], id))
            {
                op.gives.iter().for_each(|&fact| goal.remove(fact));
                op.needs.iter().for_each(|&fact| goal.insert(fact));
                last.push(self.ops[id]);
            }
        }
        self.task.start = state.facts().collect();
        self.task.goal = goal.facts().collect();
        first.len() + last.len() > before
    }

    fn independent_parts(&self) -> Vec<Self> {
        let task = &self.task;
        let index = Index::new(task);
        let mut fact_part = vec![None; task.facts];
        let mut op_part = vec![None; task.ops.len()];
        let mut parts = 0;
        for &goal in &task.goal {
            if fact_part[goal].is_some() {
                continue;
            }
            let mut todo = vec![goal];
            while let Some(fact) = todo.pop() {
                if fact_part[fact].replace(parts).is_some() {
                    continue;
                }
                for ops in [&index.needers, &index.givers, &index.removers] {
                    for &id in &ops[fact] {
                        if op_part[id].replace(parts).is_none() {
                            let op = &task.ops[id];
                            todo.extend(op.needs.iter().chain(&op.gives).chain(&op.removes));
                        }
                    }
                }
            }
            parts += 1;
        }
        self.divide(parts, |fact| fact_part[fact], |op| op_part[op])
    }

    /// Distributes facts and actions over `count` parts. What has no part is dropped, as is an action
    /// that has become the same as an earlier one.
    fn divide(
        &self,
        count: usize,
        fact_part: impl Fn(FactId) -> Option<usize>,
        op_part: impl Fn(OpId) -> Option<usize>,
    ) -> Vec<Self> {
        let mut parts: Vec<Self> = std::iter::repeat_with(Self::default).take(count).collect();
        let mut renumbered = vec![None; self.task.facts];
        for (fact, number) in renumbered.iter_mut().enumerate() {
            if let Some(part) = fact_part(fact).map(|part| &mut parts[part]) {
                *number = Some(part.facts.len());
                part.facts.push(self.facts[fact]);
                part.task.facts += 1;
            }
        }
        let placed = |fact: &FactId| fact_part(*fact).zip(renumbered[*fact]);
        for (part, fact) in self.task.start.iter().filter_map(placed) {
            parts[part].task.start.push(fact);
        }
        for (part, fact) in self.task.goal.iter().filter_map(placed) {
            parts[part].task.goal.push(fact);
        }
        let kept = |facts: &[FactId]| facts.iter().filter_map(|&fact| renumbered[fact]).collect();
        let mut seen = HashSet::new();
        for (id, op) in self.task.ops.iter().enumerate() {
            let Some(part) = op_part(id) else { continue };
            let op = Op::new(kept(&op.needs), kept(&op.gives), kept(&op.removes));
            if seen.insert((part, op.clone())) {
                parts[part].task.ops.push(op);
                parts[part].ops.push(self.ops[id]);
            }
        }
        parts
    }
}

/// The facts that could come to hold, and the actions that could run, if nothing were ever removed.
fn reach(index: &Index) -> (State, Vec<bool>) {
    let ops = &index.task.ops;
    let mut missing: Vec<usize> = ops.iter().map(|op| op.needs.len()).collect();
    let mut reached = State::new(index.task.facts, &[]);
    let mut todo = index.task.start.clone();
    todo.extend(index.unconditional.iter().flat_map(|&id| &ops[id].gives));
    while let Some(fact) = todo.pop() {
        if reached.has(fact) {
            continue;
        }
        reached.insert(fact);
        for &id in &index.needers[fact] {
            missing[id] -= 1;
            if missing[id] == 0 {
                todo.extend(&ops[id].gives);
            }
        }
    }
    (reached, missing.into_iter().map(|count| count == 0).collect())
}

/// Actions that no plan can do without, those nearest to the goal first.
fn landmarks(index: &Index) -> Vec<OpId> {
    let task = index.task;
    let (start, goal) = (index.start(), State::new(task.facts, &task.goal));
    let mut to_give: Vec<FactId> =
        set(task.goal.iter().copied().filter(|&fact| !start.has(fact)).collect());
    let mut listed = State::new(task.facts, &to_give);
    let mut chosen = vec![false; task.ops.len()];
    let mut ops = Vec::new();
    let mut next = 0;
    while let Some(&fact) = to_give.get(next) {
        next += 1;
        let Some((&id, others)) = index.givers[fact].split_first() else { continue };
        if chosen[id] {
            continue;
        }
        if others.is_empty() {
            chosen[id] = true;
            ops.push(id);
        }
        let all_have = |list: fn(&Op) -> &[FactId], fact: FactId| {
            others.iter().all(|&other| list(&task.ops[other]).binary_search(&fact).is_ok())
        };
        let op = &task.ops[id];
        let before = op.needs.iter().filter(|&&f| !start.has(f) && all_have(|op| &op.needs, f));
        let after = op.removes.iter().filter(|&&f| goal.has(f) && all_have(|op| &op.removes, f));
        for &fact in before.chain(after) {
            if !listed.has(fact) {
                listed.insert(fact);
                to_give.push(fact);
            }
        }
    }
    ops
}
