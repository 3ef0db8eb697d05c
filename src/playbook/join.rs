//! Numbers facts, and finds the values for which several patterns match known facts at once.

use foldhash::HashMap;

use super::fact::{Atom, Fact, Pattern, Term};
use super::planner::FactId;

/// Facts that one grounding may look at. It bounds the time of a join that finds little.
const MOST_LOOKS: u64 = 20_000_000;

/// A name or a value, by number.
pub type Word = u32;
/// The values of parameters so far.
pub type Binding = [Option<Word>];

#[derive(Debug, thiserror::Error)]
#[error("too many combinations")]
pub struct TooMany;

#[derive(Clone, Copy, Debug)]
enum Slot {
    Value(Word),
    Parameter(usize),
}

/// A pattern by number.
#[derive(Clone, Debug)]
pub struct Query {
    pub name: Word,
    slots: Vec<Slot>,
}

impl Query {
    pub fn is_fixed(&self) -> bool {
        self.slots.iter().all(|slot| matches!(slot, Slot::Value(_)))
    }

    fn values<'a>(&'a self, binding: &'a Binding) -> impl Iterator<Item = Option<Word>> + 'a {
        self.slots.iter().map(|slot| match *slot {
            Slot::Value(word) => Some(word),
            Slot::Parameter(at) => binding[at],
        })
    }
}

#[derive(Default)]
pub struct Store {
    words: Vec<String>,
    word_ids: HashMap<String, Word>,
    /// Each fact as its name and then its values.
    facts: Vec<Box<[Word]>>,
    fact_ids: HashMap<Box<[Word]>, FactId>,
    /// Joins see only the facts that have been admitted.
    admitted: Vec<bool>,
    /// Admitted facts by name, a place in the fact, and the word in that place. Place 0 is the name.
    places: HashMap<(Word, usize, Word), Vec<FactId>>,
    looks: std::cell::Cell<u64>,
}

impl Store {
    pub fn len(&self) -> usize {
        self.facts.len()
    }

    pub fn text(&self, word: Word) -> &str {
        &self.words[word as usize]
    }

    pub fn name(&self, id: FactId) -> Word {
        self.facts[id][0]
    }

    pub fn fact(&self, id: FactId) -> Fact {
        let args = self.facts[id][1..].iter().map(|&word| self.text(word).to_owned()).collect();
        Atom { name: self.text(self.name(id)).to_owned(), args }
    }

    fn word(&mut self, text: &str) -> Word {
        self.word_ids.get(text).copied().unwrap_or_else(|| {
            let word = self.words.len() as Word;
            self.words.push(text.to_owned());
            self.word_ids.insert(text.to_owned(), word);
            word
        })
    }

    pub fn number(&mut self, fact: &Fact) -> FactId {
        let words = std::iter::once(&fact.name).chain(&fact.args).map(|text| self.word(text));
        let words: Vec<Word> = words.collect();
        self.number_words(&words)
    }

    fn number_words(&mut self, words: &[Word]) -> FactId {
        self.fact_ids.get(words).copied().unwrap_or_else(|| {
            self.fact_ids.insert(words.into(), self.facts.len());
            self.facts.push(words.into());
            self.admitted.push(false);
            self.facts.len() - 1
        })
    }

    /// The fact that `query` stands for under `binding`, which has a value for each of its parameters.
    pub fn instance(&mut self, query: &Query, binding: &Binding) -> FactId {
        let words = std::iter::once(query.name).chain(query.values(binding).flatten());
        self.number_words(&words.collect::<Vec<_>>())
    }

    /// `parameters` holds all that occur in `patterns`.
    pub fn queries(&mut self, patterns: &[Pattern], parameters: &[String]) -> Vec<Query> {
        let mut query = |pattern: &Pattern| {
            let name = self.word(&pattern.name);
            let slot = |term: &Term| match term {
                Term::Value(value) => Some(Slot::Value(self.word(value))),
                Term::Parameter(name) => {
                    parameters.iter().position(|known| known == name).map(Slot::Parameter)
                }
            };
            Query { name, slots: pattern.args.iter().filter_map(slot).collect() }
        };
        patterns.iter().map(&mut query).collect()
    }

    pub fn is_admitted(&self, id: FactId) -> bool {
        self.admitted[id]
    }

    /// Lets joins see a fact, and says whether that is new.
    pub fn admit(&mut self, id: FactId) -> bool {
        if std::mem::replace(&mut self.admitted[id], true) {
            return false;
        }
        let words = &self.facts[id];
        for (place, &word) in words.iter().enumerate() {
            self.places.entry((words[0], place, word)).or_default().push(id);
        }
        true
    }

    /// `binding` with what it takes for `query` to be the fact `id`, if it can be.
    pub fn unify(&self, query: &Query, id: FactId, binding: &Binding) -> Option<Vec<Option<Word>>> {
        let mut binding = binding.to_vec();
        let fits = query.slots.iter().zip(&self.facts[id][1..]).all(|(slot, &word)| match *slot {
            Slot::Value(value) => value == word,
            Slot::Parameter(at) => *binding[at].get_or_insert(word) == word,
        });
        fits.then_some(binding)
    }

    /// Calls `found` with each completion of `binding` under which all `queries` are admitted facts.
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
        self.looks.set(self.looks.get() + (queries.len() + candidates.len()) as u64);
        if self.looks.get() > MOST_LOOKS {
            return Err(TooMany);
        }
        let rest = [&queries[..at], &queries[at + 1..]].concat();
        let mut bindings = candidates.iter().filter_map(|&id| self.unify(queries[at], id, binding));
        bindings.try_for_each(|binding| self.join(&rest, &binding, found))
    }

    /// The shortest list of admitted facts that holds all which `query` can be.
    fn candidates(&self, query: &Query, binding: &Binding) -> &[FactId] {
        let words = std::iter::once(Some(query.name)).chain(query.values(binding)).enumerate();
        let list = |(place, word): (usize, Option<Word>)| {
            Some(self.places.get(&(query.name, place, word?)).map_or(&[][..], Vec::as_slice))
        };
        words.filter_map(list).min_by_key(|list| list.len()).unwrap_or_default()
    }
}
