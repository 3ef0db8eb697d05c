//! Playbooks: jobs whose plan is computed from STRIPS actions instead of improvised.
//!
//! [`load`] reads one, [`plan`] grounds it and puts a shortest plan into waves, [`runner`] runs the
//! waves, and [`work`] hands all that to the two phases.

mod check;
mod explain;
mod fact;
mod findings;
mod gather;
mod ground;
mod join;
mod load;
mod pddl;
mod plan;
mod planner;
mod progress;
mod reported;
mod runner;
mod saved;
mod syntax;
mod task;
mod waves;
mod work;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::exit::{self, Exit};
use crate::process::Ended;
use fact::{Facts, Pattern};
pub use gather::Limits;
pub use work::{Options, PlaybookWork, Waves};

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

/// Tells why the playbook cannot go on, and gives the ending for that.
fn failure(reason: impl fmt::Display) -> Ended {
    crate::text::tell(reason);
    Ended { exit: Exit::Status(exit::VERIFY_FAILED), ..Ended::OK }
}
