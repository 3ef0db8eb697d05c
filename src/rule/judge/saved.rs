//! The judge's counts, as they are kept between two installed hooks.
//!
//! This is a stored format: add fields, never change or remove one. A field that has its default is left out.

mod forms;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::forms::{Form, Hashes, Memory, OpenCall, is_default};
use super::{Actor, Judge};
use crate::rule::classify::Classifier;
use crate::rule::event::Refusal;
use crate::rule::record::Header;

/// A subagent that is idle while so many others start is forgotten, and gets a new number if it acts again.
const LATEST_ACTORS_KEPT: usize = 256;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Saved {
    steps: u32,
    updates: u32,
    #[serde(skip_serializing_if = "is_default")]
    last_stop: Option<Refusal>,
    #[serde(skip_serializing_if = "is_default")]
    report_only: bool,
    /// In the order of their numbers. The latest actor is always among them.
    known: Vec<Known>,
    /// Those that have acted lately, the latest last.
    active: Vec<usize>,

    // The first release had these in place of the last three.
    #[serde(skip_serializing)]
    numbers: BTreeMap<String, usize>,
    #[serde(skip_serializing)]
    actors: Vec<Known>,
    #[serde(skip_serializing)]
    governor: FirstGovernor,
}

#[derive(Default, Deserialize)]
struct FirstGovernor {
    report_only: bool,
    actors: Vec<Memory>,
}

/// A conversation or subagent.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Known {
    number: usize,
    id: String,
    #[serde(skip_serializing_if = "is_default")]
    root: usize,
    #[serde(skip_serializing_if = "is_default")]
    open: VecDeque<OpenCall>,
    #[serde(skip_serializing_if = "is_default")]
    named_files: Hashes,
    #[serde(skip_serializing_if = "is_default")]
    repeated: String,
    #[serde(skip_serializing_if = "is_default")]
    prompted_after: u32,
    #[serde(skip_serializing_if = "is_default")]
    in_background: bool,
    memory: Memory,
}

impl Saved {
    fn upgrade(&mut self) {
        let actors = self.actors.drain(..).zip(self.governor.actors.drain(..));
        for (number, (actor, memory)) in actors.enumerate() {
            self.known.push(Known { number, memory, ..actor });
            self.active.push(number);
        }
        for (id, number) in std::mem::take(&mut self.numbers) {
            if let Some(known) = self.known.get_mut(number) {
                known.id = id;
            }
        }
        self.report_only |= self.governor.report_only;
    }
}

impl Judge {
    /// It leaves out the public fields, and what [`Judge::new`] takes from the header.
    pub fn save(&self) -> Saved {
        let is_kept = |number: usize| {
            number + LATEST_ACTORS_KEPT >= self.actors.len()
                || self.actors[number].root == number
                || self.governor.active.contains(&number)
        };
        let kept = self.numbers.iter().filter(|(_, number)| is_kept(**number));
        let mut known = Vec::from_iter(kept.map(|(id, &number)| {
            let actor = &self.actors[number];
            Known {
                number,
                id: id.clone(),
                root: actor.root,
                open: Form::save(&actor.open),
                named_files: Form::save(&actor.named_files),
                repeated: actor.repeated.clone(),
                prompted_after: actor.prompted_after,
                in_background: actor.in_background,
                memory: Form::save(&self.governor.actors[number]),
            }
        }));
        known.sort_unstable_by_key(|known| known.number);
        Saved {
            steps: self.steps,
            updates: self.updates,
            last_stop: self.last_stop,
            report_only: self.governor.report_only,
            known,
            active: self.governor.active.clone(),
            ..Saved::default()
        }
    }

    /// Numbers that no judge can have saved are passed over.
    pub fn restore(classifier: Arc<Classifier>, header: &Header, mut saved: Saved) -> Self {
        saved.upgrade();
        let mut judge = Self::new(classifier, header);
        (judge.steps, judge.updates) = (saved.steps, saved.updates);
        (judge.last_stop, judge.governor.report_only) = (saved.last_stop, saved.report_only);
        for known in saved.known {
            let Known { number, root, repeated, prompted_after, in_background, .. } = known;
            let memory = known.memory.restore();
            let is_in_order =
                (judge.actors.len()..judge.actors.len() + (1 << 20)).contains(&number);
            if !is_in_order || root > number || memory.parent >= Some(number) {
                continue;
            }
            let (open, named_files) = (known.open.restore(), known.named_files.restore());
            let actor = Actor { root, open, named_files, repeated, prompted_after, in_background };
            judge.actors.resize_with(number, Default::default);
            judge.actors.push(actor);
            judge.governor.actors.resize_with(number, Default::default);
            judge.governor.actors.push(memory);
            judge.numbers.insert(known.id, number);
        }
        saved.active.retain(|number| *number < judge.actors.len());
        judge.governor.active = saved.active;
        judge
    }
}
