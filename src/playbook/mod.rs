//! Playbooks: jobs whose plan is computed from STRIPS actions instead of improvised.
//!
//! [`load`] reads one, [`plan`] grounds it and puts a shortest plan into waves, [`runner`] runs the
//! waves, and [`work`] connects these to the two phases.

mod check;
mod explain;
mod fact;
mod gather;
mod ground;
mod join;
mod load;
mod model;
mod pddl;
mod plan;
mod planner;
mod progress;
mod recheck;
mod reported;
mod runner;
mod saved;
mod summary;
mod syntax;
mod task_goals;
mod waves;
mod work;

pub use gather::Limits;
pub use work::{Options, PlaybookRunner, Waves};
