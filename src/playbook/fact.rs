//! Facts, and patterns of facts with parameters, and how both are written.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A name with values, such as `buggy(src/a.py)`. Letter case and every character count.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Atom<T> {
    pub name: String,
    pub args: Vec<T>,
}

pub type Fact = Atom<String>;
pub type Pattern = Atom<Term>;
/// All that is known to hold.
pub type Facts = BTreeSet<Fact>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    Value(String),
    /// `?file`, without its question mark.
    Parameter(String),
}

impl Pattern {
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.args.iter().filter_map(|term| match term {
            Term::Parameter(name) => Some(name.as_str()),
            Term::Value(_) => None,
        })
    }

    /// The fact that results when `values` stand for `parameters`, which must hold all that occur.
    pub fn with(&self, parameters: &[String], values: &[String]) -> Fact {
        let value = |term: &Term| match term {
            Term::Value(value) => Some(value.clone()),
            Term::Parameter(name) => {
                values.get(parameters.iter().position(|known| known == name)?).cloned()
            }
        };
        Fact { name: self.name.clone(), args: self.args.iter().filter_map(value).collect() }
    }
}

/// The parameters of `patterns`, in the order in which they first occur.
pub fn parameters(patterns: &[Pattern]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let all = patterns.iter().flat_map(Pattern::parameters);
    all.filter(|name| seen.insert(*name)).map(str::to_owned).collect()
}

impl From<&Fact> for Pattern {
    fn from(fact: &Fact) -> Self {
        Self { name: fact.name.clone(), args: fact.args.iter().cloned().map(Term::Value).collect() }
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Pattern::from(self).fmt(f)
    }
}

/// A value is quoted only where an action that reported it unquoted would be misread.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        for (at, term) in self.args.iter().enumerate() {
            f.write_str(if at == 0 { "(" } else { ", " })?;
            match term {
                Term::Parameter(name) => write!(f, "?{name}")?,
                Term::Value(value) if is_plain(value, self.args.len()) => f.write_str(value)?,
                Term::Value(value) => write!(f, "{}", serde_json::Value::from(value.as_str()))?,
            }
        }
        f.write_str(if self.args.is_empty() { "" } else { ")" })
    }
}

fn is_plain(value: &str, arity: usize) -> bool {
    !value.is_empty()
        && value.trim() == value
        && !value.starts_with(['"', '\'', '?'])
        && !value.contains(|c: char| c.is_control() || (arity > 1 && matches!(c, ',' | '"' | '\'')))
}
