//! Turns a plan into a shortest one: A* over the states that could still beat it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use foldhash::{HashMap, HashMapExt};

use super::lmcut::LmCut;
use super::stubborn;
use super::task::{Budget, Index, Limited, OpId, State};

struct Node {
    state: Rc<State>,
    /// The node before this one on the shortest known way here, and the action between them.
    from: Option<(usize, OpId)>,
    length: u32,
    bound: u32,
}

/// On success `plan` is a shortest plan. Otherwise it is still a plan, and no longer than it was.
pub fn shorten(index: &Index, plan: &mut Vec<OpId>, budget: &mut Budget) -> Limited<()> {
    let mut lmcut = LmCut::new(index);
    let bound = lmcut.bound(&index.start(), plan.len() as u32, budget)?;
    if (bound as usize) < plan.len() {
        drop_redundant(index, plan, budget)?;
    }
    let to_beat = plan.len() as u32;

    let start = Rc::new(index.start());
    let mut known: HashMap<Rc<State>, usize> = HashMap::new();
    known.insert(Rc::clone(&start), 0);
    let mut nodes = vec![Node { state: start, from: None, length: 0, bound }];
    // Among equally promising nodes, the one nearest to the goal and then the newest goes first.
    let mut open = BinaryHeap::from([(Reverse((bound, bound)), 0)]);
    while let Some((Reverse((total, _)), at)) = open.pop() {
        let Node { length, bound, .. } = nodes[at];
        if total >= to_beat {
            break;
        }
        if total != length + bound {
            continue;
        }
        let state = Rc::clone(&nodes[at].state);
        if state.has_all(&index.task.goal) {
            let steps = std::iter::successors(nodes[at].from, |&(at, _)| nodes[at].from);
            *plan = steps.map(|(_, op)| op).collect();
            plan.reverse();
            break;
        }
        for op in stubborn::successors(index, &state, budget)? {
            let mut next = State::clone(&state);
            next.apply(&index.task.ops[op]);
            let (from, length) = (Some((at, op)), length + 1);
            budget.spend(next.memory_cost() / 16)?;
            let child = match known.get(&next) {
                Some(&child) if nodes[child].length <= length => continue,
                Some(&child) => child,
                None => {
                    budget.spend(next.memory_cost())?;
                    // A bound that was cut short is still a bound, should a shorter way lead here.
                    let bound = lmcut.bound(&next, to_beat - length, budget)?;
                    let state = Rc::new(next);
                    known.insert(Rc::clone(&state), nodes.len());
                    nodes.push(Node { state, from, length, bound });
                    nodes.len() - 1
                }
            };
            let node = &mut nodes[child];
            (node.from, node.length) = (from, length);
            if length + node.bound < to_beat {
                open.push((Reverse((length + node.bound, node.bound)), child));
            }
        }
    }
    Ok(())
}

/// Leaves out each action, with all that then cannot run, if the goal is still reached.
fn drop_redundant(index: &Index, plan: &mut Vec<OpId>, budget: &mut Budget) -> Limited<()> {
    let task = index.task;
    let mut before = index.start();
    let mut kept = Vec::new();
    let mut at = 0;
    while at < plan.len() {
        budget.spend(2 * (plan.len() - at))?;
        let mut state = before.clone();
        kept.clear();
        for &id in &plan[at + 1..] {
            if state.has_all(&task.ops[id].needs) {
                state.apply(&task.ops[id]);
                kept.push(id);
            }
        }
        if state.has_all(&task.goal) {
            plan.truncate(at);
            plan.extend(&kept);
        } else {
            before.apply(&task.ops[plan[at]]);
            at += 1;
        }
    }
    Ok(())
}
