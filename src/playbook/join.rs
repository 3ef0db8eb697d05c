//! Interns facts, and finds the values for which several patterns match known facts at once.

use foldhash::HashMap;

use super::fact::{Fact, Pattern, Term};
use super::planner::FactId;

/// Facts that one grounding may look at. It bounds the time of a join that finds little.
const MAX_LOOKUPS: u64 = 20_000_000;

/// An interned name or value.
pub type Symbol = u32;
/// The values of parameters so far.
pub type Binding = [Option<Symbol>];

/// A join has passed one of its limits.
pub struct TooMany;

#[derive(Clone, Copy, Debug)]
enum Slot {
    Value(Symbol),
    Parameter(usize),
}

/// A pattern with its name and values interned.
#[derive(Clone, Debug)]
pub struct Query {
    pub name: Symbol,
    slots: Vec<Slot>,
}

impl Query {
    pub fn is_fixed(&self) -> bool {
        self.slots.iter().all(|slot| matches!(slot, Slot::Value(_)))
    }

    fn values<'a>(&'a self, binding: &'a Binding) -> impl Iterator<Item = Option<Symbol>> + 'a {
        self.slots.iter().map(|slot| match *slot {
            Slot::Value(symbol) => Some(symbol),
            Slot::Parameter(at) => binding[at],
        })
    }
}

#[derive(Default)]
pub struct Store {
    symbols: Vec<String>,
    symbol_ids: HashMap<String, Symbol>,
    /// Each fact as its name and then its values.
    facts: Vec<Box<[Symbol]>>,
    fact_ids: HashMap<Box<[Symbol]>, FactId>,
    /// Joins see only the facts that are marked as reached.
    reached: Vec<bool>,
    /// Reached facts by name, position, and the symbol at that position. Position 0 is the name.
    index: HashMap<(Symbol, usize, Symbol), Vec<FactId>>,
    lookups: std::cell::Cell<u64>,
}

impl Store {
    pub fn len(&self) -> usize {
        self.facts.len()
    }

    pub fn texts<'a>(&self, symbols: impl IntoIterator<Item = &'a Symbol>) -> Vec<String> {
        symbols.into_iter().map(|&symbol| self.symbols[symbol as usize].clone()).collect()
    }

    pub fn name(&self, id: FactId) -> Symbol {
        self.facts[id][0]
    }

    pub fn fact(&self, id: FactId) -> Fact {
        let name = self.symbols[self.name(id) as usize].clone();
        Fact { name, args: self.texts(&self.facts[id][1..]) }
    }

    fn symbol(&mut self, text: &str) -> Symbol {
        self.symbol_ids.get(text).copied().unwrap_or_else(|| {
            let symbol = self.symbols.len() as Symbol;
            self.symbols.push(text.to_owned());
            self.symbol_ids.insert(text.to_owned(), symbol);
            symbol
        })
    }

    pub fn intern(&mut self, fact: &Fact) -> FactId {
        let symbols = std::iter::once(&fact.name).chain(&fact.args).map(|text| self.symbol(text));
        let symbols: Vec<Symbol> = symbols.collect();
        self.intern_symbols(&symbols)
    }

    fn intern_symbols(&mut self, symbols: &[Symbol]) -> FactId {
        self.fact_ids.get(symbols).copied().unwrap_or_else(|| {
            self.fact_ids.insert(symbols.into(), self.facts.len());
            self.facts.push(symbols.into());
            self.reached.push(false);
            self.facts.len() - 1
        })
    }

    /// The fact that `query` stands for under `binding`, which has a value for each of its parameters.
    pub fn instance(&mut self, query: &Query, binding: &Binding) -> FactId {
        let symbols = std::iter::once(query.name).chain(query.values(binding).flatten());
        self.intern_symbols(&symbols.collect::<Vec<_>>())
    }

    /// `parameters` holds all that occur in `patterns`.
    pub fn queries(&mut self, patterns: &[Pattern], parameters: &[String]) -> Vec<Query> {
        let mut query = |pattern: &Pattern| {
            let name = self.symbol(&pattern.name);
            let slot = |term: &Term| match term {
                Term::Value(value) => Some(Slot::Value(self.symbol(value))),
                Term::Parameter(name) => {
                    parameters.iter().position(|known| known == name).map(Slot::Parameter)
                }
            };
            Query { name, slots: pattern.args.iter().filter_map(slot).collect() }
        };
        patterns.iter().map(&mut query).collect()
    }

    pub fn is_reached(&self, id: FactId) -> bool {
        self.reached[id]
    }

    /// Lets joins see a fact, and says whether that is new.
    pub fn mark_reached(&mut self, id: FactId) -> bool {
        if std::mem::replace(&mut self.reached[id], true) {
            return false;
        }
        let symbols = &self.facts[id];
        for (place, &symbol) in symbols.iter().enumerate() {
            self.index.entry((symbols[0], place, symbol)).or_default().push(id);
        }
        true
    }

    /// `binding`, extended so that `query` matches the fact `id`, if that is possible.
    pub fn unify(&self, query: &Query, id: FactId, binding: &Binding) -> Option<Box<Binding>> {
        let mut binding = Box::<Binding>::from(binding);
        let mut pairs = query.slots.iter().zip(&self.facts[id][1..]);
        let fits = pairs.all(|(slot, &symbol)| match *slot {
            Slot::Value(value) => value == symbol,
            Slot::Parameter(at) => *binding[at].get_or_insert(symbol) == symbol,
        });
        fits.then_some(binding)
    }

    /// Calls `found` with each completion of `binding` under which all `queries` are reached facts.
    pub fn join(
        &self,
        queries: &[&Query],
        binding: &Binding,
        found: &mut impl FnMut(&Binding) -> Result<(), TooMany>,
    ) -> Result<(), TooMany> {
        let choices = queries.iter().map(|query| self.candidates(query, binding)).enumerate();
        let Some((at, candidates)) = choices.min_by_key(|(_, candidates)| candidates.len()) else {
            return found(binding);
        };
        self.lookups.set(self.lookups.get() + (queries.len() + candidates.len()) as u64);
        if self.lookups.get() > MAX_LOOKUPS {
            return Err(TooMany);
        }
        let rest = [&queries[..at], &queries[at + 1..]].concat();
        let mut bindings = candidates.iter().filter_map(|&id| self.unify(queries[at], id, binding));
        bindings.try_for_each(|binding| self.join(&rest, &binding, found))
    }

    /// The shortest indexed list that contains every match of `query`.
    fn candidates(&self, query: &Query, binding: &Binding) -> &[FactId] {
        let symbols = std::iter::once(Some(query.name)).chain(query.values(binding)).enumerate();
        let list = |(place, symbol): (usize, Option<Symbol>)| {
            Some(self.index.get(&(query.name, place, symbol?)).map_or(&[][..], Vec::as_slice))
        };
        symbols.filter_map(list).min_by_key(|list| list.len()).unwrap_or_default()
    }
}
