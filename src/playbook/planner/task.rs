//! A STRIPS task over numbered facts, its states, and the budget that limits a search.

pub type FactId = usize;
pub type OpId = usize;

/// A ground action. Its lists are sorted and hold nothing twice.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Op {
    pub needs: Vec<FactId>,
    pub gives: Vec<FactId>,
    /// A fact that is also given holds afterwards, as in PDDL.
    pub removes: Vec<FactId>,
}

impl Op {
    pub fn new(needs: Vec<FactId>, gives: Vec<FactId>, removes: Vec<FactId>) -> Self {
        Self { needs: set(needs), gives: set(gives), removes: set(removes) }
    }
}

pub fn set(mut facts: Vec<FactId>) -> Vec<FactId> {
    facts.sort_unstable();
    facts.dedup();
    facts
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Task {
    /// How many facts there are.
    pub facts: usize,
    pub ops: Vec<Op>,
    pub start: Vec<FactId>,
    pub goal: Vec<FactId>,
}

/// The facts that hold, a bit each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State(Box<[u64]>);

impl State {
    pub fn new(size: usize, facts: &[FactId]) -> Self {
        let mut state = Self(vec![0; size.div_ceil(64)].into());
        facts.iter().for_each(|&fact| state.insert(fact));
        state
    }

    pub fn has(&self, fact: FactId) -> bool {
        self.0[fact / 64] >> (fact % 64) & 1 == 1
    }

    pub fn has_all(&self, facts: &[FactId]) -> bool {
        facts.iter().all(|&fact| self.has(fact))
    }

    pub fn insert(&mut self, fact: FactId) {
        self.0[fact / 64] |= 1 << (fact % 64);
    }

    pub fn remove(&mut self, fact: FactId) {
        self.0[fact / 64] &= !(1 << (fact % 64));
    }

    pub fn apply(&mut self, op: &Op) {
        op.removes.iter().for_each(|&fact| self.remove(fact));
        op.gives.iter().for_each(|&fact| self.insert(fact));
    }

    /// Adds the facts of `other`, and says whether any was new.
    pub fn union_with(&mut self, other: &Self) -> bool {
        let mut grew = false;
        for (mine, theirs) in self.0.iter_mut().zip(&other.0) {
            grew |= theirs & !*mine != 0;
            *mine |= theirs;
        }
        grew
    }

    pub fn facts(&self) -> impl Iterator<Item = FactId> {
        self.0.iter().enumerate().flat_map(|(at, &word)| {
            let without_lowest = |&bits: &u64| Some(bits & bits.wrapping_sub(1));
            std::iter::successors(Some(word), without_lowest)
                .take_while(|&bits| bits != 0)
                .map(move |bits| at * 64 + bits.trailing_zeros() as usize)
        })
    }

    /// The work charged for keeping a state, which makes the limit bound memory too.
    pub fn memory_cost(&self) -> usize {
        600 + 64 * self.0.len()
    }
}

/// A task, and for each fact the actions that touch it.
pub struct Index<'a> {
    pub task: &'a Task,
    pub needers: Vec<Vec<OpId>>,
    pub givers: Vec<Vec<OpId>>,
    pub removers: Vec<Vec<OpId>>,
    /// The actions that have no needs.
    pub unconditional: Vec<OpId>,
    /// The work of one pass over the whole task.
    pub size: usize,
}

impl<'a> Index<'a> {
    pub fn new(task: &'a Task) -> Self {
        let by_fact = |list: fn(&Op) -> &[FactId]| {
            let mut ops = vec![Vec::new(); task.facts];
            for (id, op) in task.ops.iter().enumerate() {
                list(op).iter().for_each(|&fact| ops[fact].push(id));
            }
            ops
        };
        let links: usize = task.ops.iter().map(|op| 1 + op.needs.len() + op.gives.len()).sum();
        Self {
            task,
            needers: by_fact(|op| &op.needs),
            givers: by_fact(|op| &op.gives),
            removers: by_fact(|op| &op.removes),
            unconditional: (0..task.ops.len())
                .filter(|&id| task.ops[id].needs.is_empty())
                .collect(),
            size: task.facts + links,
        }
    }

    pub fn start(&self) -> State {
        State::new(self.task.facts, &self.task.start)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct LimitReached;

pub type Limited<T> = Result<T, LimitReached>;

/// The steps that a search may still take. A step is about one look at a fact or an action.
pub struct Budget(u64);

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self(limit)
    }

    pub fn spend(&mut self, steps: usize) -> Limited<()> {
        self.0 = self.0.checked_sub(steps as u64).ok_or(LimitReached)?;
        Ok(())
    }
}
