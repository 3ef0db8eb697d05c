//! Says why no plan exists: which fact nothing gives.

use std::collections::{BTreeMap, BTreeSet};

use super::fact::{self, Pattern, Term};
use super::ground::Ground;
use super::join::{Store, TooMany};
use super::model::{Action, Problem};
use super::planner::{FactId, Index};
use super::syntax::{self, quote};

/// How many goals, facts or links of a chain are listed.
const MAX_SHOWN: usize = 5;
const MAX_CHAIN: usize = 1000;

/// `wanted` are facts that the planner could not make hold together.
pub fn why(problem: &Problem, ground: &mut Ground, wanted: &[FactId]) -> String {
    let store = &mut ground.store;
    let unreachable = Vec::from_iter(wanted.iter().copied().filter(|&id| !store.is_reached(id)));
    if unreachable.is_empty() {
        return conflict(problem, ground, wanted);
    }
    let mut lines = Vec::new();
    for &id in unreachable.iter().take(MAX_SHOWN) {
        lines.push(trace(problem, store, Pattern::from(&store.fact(id))));
    }
    if unreachable.len() > MAX_SHOWN {
        lines.push(format!("and {} more goals are out of reach", unreachable.len() - MAX_SHOWN));
    }
    lines.join("\n  ")
}

/// Follows needs back from a goal that is out of reach to the fact at which they end.
fn trace(problem: &Problem, store: &mut Store, goal: Pattern) -> String {
    let mut links = Vec::new();
    let mut seen = BTreeSet::from([goal.clone()]);
    let mut wanted = goal.clone();
    let cause = loop {
        let actions = problem.playbook.actions.iter();
        let (usable, forbidden): (Vec<_>, Vec<_>) = actions
            .filter_map(|action| Some((action, needs_to_give(action, &wanted)?)))
            .partition(|(action, _)| problem.may_use(action));
        let shown = quote(&wanted);
        let Some((first, _)) = usable.first() else {
            break match forbidden.first() {
                Some((action, _)) => {
                    format!("nothing read-only gives {shown}: `{}` is not `read_only`", action.name)
                }
                None => format!("nothing gives {shown}{}", typo_hint(problem, &wanted)),
            };
        };
        let mut missing = Vec::new();
        for (action, needs) in &usable {
            missing.extend(needs.iter().filter(|need| !can_hold(store, need)).map(|n| (action, n)));
        }
        let fresh = missing.iter().find(|(_, need)| !seen.contains(need));
        match (fresh.filter(|_| links.len() < MAX_CHAIN), missing.first()) {
            (Some((action, need)), _) => {
                links.push(format!("`{}` needs {}", action.name, quote(need)));
                seen.insert(Pattern::clone(need));
                wanted = Pattern::clone(need);
            }
            (None, Some((action, need))) => {
                links.push(format!("`{}` needs {}", action.name, quote(need)));
                break format!("nothing gives {} without needing it first", quote(need));
            }
            (None, None) => {
                let name = &first.name;
                break format!("nothing gives {shown}: no values meet all needs of `{name}`");
            }
        }
    };
    if links.len() > MAX_SHOWN {
        links.splice(2..links.len() - 2, ["…".to_owned()]);
    }
    if links.is_empty() {
        return cause;
    }
    format!("{cause} (for the goal {}, {})", quote(goal), links.join(", and "))
}

fn typo_hint(problem: &Problem, wanted: &Pattern) -> String {
    let given = problem.playbook.actions.iter().flat_map(|action| &action.gives);
    let names = given.map(|given| given.name.as_str());
    let names = BTreeSet::from_iter(names.chain(problem.facts.iter().map(|f| f.name.as_str())));
    let near = syntax::nearest(&wanted.name, names.iter().copied());
    let near = near.filter(|_| !names.contains(wanted.name.as_str()));
    near.map(|near| format!(", though there is `{near}`")).unwrap_or_default()
}

/// What `action` needs in order to give `wanted`; `None` if it cannot give that.
fn needs_to_give(action: &Action, wanted: &Pattern) -> Option<Vec<Pattern>> {
    action.gives.iter().filter(|given| given.name == wanted.name).find_map(|given| {
        let mut values = BTreeMap::new();
        for (term, wanted) in given.args.iter().zip(&wanted.args) {
            let has = match (term, wanted) {
                (_, Term::Parameter(_)) => continue,
                (Term::Parameter(_), _) => *values.entry(term).or_insert(wanted),
                (Term::Value(_), _) => term,
            };
            if has != wanted {
                return None;
            }
        }
        let fill = |need: &Pattern| {
            let args =
                need.args.iter().map(|term| values.get(term).copied().unwrap_or(term).clone());
            Pattern { name: need.name.clone(), args: args.collect() }
        };
        Some(action.needs.iter().map(fill).collect())
    })
}

fn can_hold(store: &mut Store, pattern: &Pattern) -> bool {
    let patterns = std::slice::from_ref(pattern);
    let parameters = fact::parameters(patterns);
    let queries = store.queries(patterns, &parameters);
    // One match is enough, so the error is used to stop the join at the first.
    store.join(&[&queries[0]], &vec![None; parameters.len()], &mut |_| Err(TooMany)).is_err()
}

/// Explains the case in which each fact is reachable, but actions remove what others need.
fn conflict(problem: &Problem, ground: &Ground, wanted: &[FactId]) -> String {
    let Ground { task, store, instances } = ground;
    let givers = Index::new(task).givers;
    let mut needed: BTreeSet<FactId> = wanted.iter().copied().collect();
    let (mut todo, mut ops) = (wanted.to_vec(), BTreeSet::new());
    while let Some(fact) = todo.pop() {
        for &id in givers[fact].iter().filter(|&&id| ops.insert(id)) {
            todo.extend(task.ops[id].needs.iter().filter(|&&need| needed.insert(need)));
        }
    }
    needed.extend(&task.goal);
    let removals = ops.iter().flat_map(|&id| task.ops[id].removes.iter().map(move |&f| (f, id)));
    let removals =
        removals.filter(|(fact, id)| needed.contains(fact) && !task.ops[*id].gives.contains(fact));
    // A fact that nothing gives back is the likeliest cause.
    let culprit = removals.min_by_key(|&(fact, _)| givers[fact].len());

    let mut shown = Vec::from_iter(wanted.iter().take(MAX_SHOWN).map(|&id| quote(store.fact(id))));
    if wanted.len() > MAX_SHOWN {
        shown.push(format!("{} more", wanted.len() - MAX_SHOWN));
    }
    let mut text = format!("no order of the actions ends with {}", shown.join(" and "));
    if let Some((fact, op)) = culprit {
        let action = &problem.playbook.actions[instances[op].0].name;
        text += &format!(": `{action}` removes {}", quote(store.fact(fact)));
        if givers[fact].is_empty() {
            text += ", and nothing gives it back";
        }
    }
    text
}
