//! A playbook after loading, and a planning problem over it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::fact::{Facts, Pattern};
use crate::rule::step::Phase;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Playbook {
    pub description: Option<String>,
    /// What holds before anything is gathered.
    pub facts: Facts,
    /// `None` where the goals are left to `--task`.
    pub goals: Option<Goals>,
    pub actions: Vec<Action>,
    /// Every name of a fact that the playbook uses, and how many values it has.
    pub arities: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Goals {
    /// The goal of the first phase.
    pub know: Vec<Goal>,
    /// The goal of the second.
    pub achieve: Vec<Goal>,
}

/// `fact`, for each way in which all of `each` match known facts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub fact: Pattern,
    pub each: Vec<Pattern>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub name: String,
    pub description: Option<String>,
    pub read_only: bool,
    /// Those of `needs`, in the order in which they first occur.
    pub parameters: Vec<String>,
    pub needs: Vec<Pattern>,
    pub gives: Vec<Pattern>,
    pub removes: Vec<Pattern>,
    /// A command for `sh`.
    pub run: String,
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fact.fmt(f)?;
        for (at, condition) in self.each.iter().enumerate() {
            write!(f, "{}{condition}", if at == 0 { " for " } else { ", " })?;
        }
        Ok(())
    }
}

/// As under `[goal]`.
impl fmt::Display for Goals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |goals: &[Goal]| serde_json::Value::from_iter(goals.iter().map(Goal::to_string));
        write!(f, "  know = {}\n  achieve = {}", list(&self.know), list(&self.achieve))
    }
}

/// The input of one search.
pub struct Problem<'a> {
    pub playbook: &'a Playbook,
    /// While gathering, only read-only actions may be used.
    pub phase: Phase,
    pub facts: &'a Facts,
    pub goal: &'a Facts,
}

impl Problem<'_> {
    pub fn may_use(&self, action: &Action) -> bool {
        action.read_only || self.phase == Phase::Execute
    }
}
