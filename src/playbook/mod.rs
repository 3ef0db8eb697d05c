//! Playbooks: jobs whose plan is computed from STRIPS actions instead of improvised.
//!
//! [`load`] reads one, [`plan`] grounds it and puts a shortest plan into waves, [`runner`] runs the
//! waves, and [`solve`] leads them through the two phases.

mod check;
mod explain;
mod fact;
mod ground;
mod join;
mod load;
mod pddl;
mod plan;
mod planner;
mod reported;
mod syntax;
mod waves;

use std::collections::BTreeMap;

use fact::{Facts, Pattern};

#[derive(Clone, Debug, Default, PartialEq)]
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Goals {
    /// The goal of the first phase.
    pub know: Vec<Goal>,
    /// The goal of the second.
    pub achieve: Vec<Goal>,
}

/// `fact`, for each way in which all of `each` match known facts.
#[derive(Clone, Debug, PartialEq)]
pub struct Goal {
    pub fact: Pattern,
    pub each: Vec<Pattern>,
}

#[derive(Clone, Debug, Default, PartialEq)]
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

impl std::fmt::Display for Goal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.fact.fmt(f)?;
        for (at, condition) in self.each.iter().enumerate() {
            write!(f, "{}{condition}", if at == 0 { " for " } else { ", " })?;
        }
        Ok(())
    }
}
