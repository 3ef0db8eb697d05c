//! The stored form of each working type. A change to one of those does not compile until it is provided for here.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::rule::governor::{self, repeats, unattended};
use crate::rule::recent::Recent;
use crate::rule::{budget, judge, moves, plans, stall, step};
use crate::testing::TestCommand;

/// The stored form of `W`.
pub(in crate::rule::judge) trait Form<W> {
    fn save(working: &W) -> Self;
    fn restore(self) -> W;
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

macro_rules! structs {
    ($($name:ident for $working:path { $($field:ident: $type:ty),+ $(,)? })+) => {$(
        #[derive(Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {
            $(#[serde(skip_serializing_if = "is_default")] $field: $type),+
        }

        impl Form<$working> for $name {
            fn save(working: &$working) -> Self {
                Self { $($field: Form::save(&working.$field)),+ }
            }

            fn restore(self) -> $working {
                $working { $($field: self.$field.restore()),+ }
            }
        }
    )+};
}

/// The first variant is the default.
macro_rules! enums {
    ($($name:ident for $working:ty { $($variant:ident),+ })+) => {$(
        #[derive(Default, PartialEq, Serialize, Deserialize)]
        enum $name {
            #[default]
            $($variant),+
        }

        impl Form<$working> for $name {
            fn save(working: &$working) -> Self {
                type Working = $working;
                match working {
                    $(Working::$variant => Self::$variant),+
                }
            }

            fn restore(self) -> $working {
                match self {
                    $(Self::$variant => <$working>::$variant),+
                }
            }
        }
    )+};
}

structs! {
    Memory for governor::Actor {
        parent: Option<usize>,
        marks_replies: bool,
        refused_in_reply: u32,
        budget: Budget,
        unsettled: VecDeque<(u32, Budget)>,
        plans: Plans,
        findings: u32,
        reads: Hashes,
        results: Hashes,
        stall: Stall,
        repeats: Repeats,
        note: Option<Sign>,
        idle_compactions: u32,
        unattended: Unattended,
    }
    Budget for budget::Budget {
        streaks: BTreeMap<u64, Streak>,
        strict: Streak,
        excused: u32,
        idle: u32,
        refusals: u32,
    }
    Streak for budget::Streak {
        first_step: u32,
        last_step: u32,
        updates: u32,
        pieces: u32,
        is_progress: bool,
    }
    Plans for plans::Plans {
        plans: BTreeMap<u64, Plan>,
        tasks: BTreeMap<u64, Status>,
        tasks_created: usize,
        ticks: Hashes,
    }
    Plan for plans::Plan { items: Option<Vec<(u64, Status)>>, findings: u32 }
    Stall for stall::Stall {
        reply: Reply,
        replies: u32,
        steps: Vec<u32>,
        calls: Hashes,
        refusals: u32,
        told: bool,
        sign: Sign,
        retried: bool,
    }
    Reply for stall::Reply { pending: Vec<u32>, repeated: bool, progressed: bool }
    Repeats for repeats::Repeats {
        same: Row,
        failures: Row,
        last_edit: u64,
        rounds: VecDeque<Round>,
        reply_after: u32,
    }
    Row for repeats::Row { key: u64, steps: Vec<u32>, replies: u32, has_reply: bool }
    Round for repeats::Round { key: u64, step: u32, call: u64, failed: bool }
    Unattended for unattended::Unattended {
        seen: Hashes,
        in_turn: bool,
        is_new: bool,
        turns: u32,
        jobs: u32,
        told: bool,
    }
    OpenCall for judge::OpenCall { id: Option<String>, asks: bool, name: String, pending: Pending, tests: Option<TestCommand> }
    Pending for governor::Pending {
        step: u32,
        identity: Identity,
        work: Option<Work>,
        undo: Option<(u64, Plan, Streak)>,
    }
    Identity for moves::Identity {
        call: u64,
        waits: bool,
        file_tool: Option<bool>,
        files: Option<u64>,
        edits: bool,
        starts_job: bool,
    }
}

enums! {
    Status for step::Status { Pending, InProgress, Done }
    Sign for stall::Sign { Replies, Circle, SameCall, Failures, Turns }
    Work for moves::Work { Read, ReadPlan, Delegate, Narrate, NoOp, Write, Run }
}

/// Fingerprints, the oldest first.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Hashes(Vec<u64>);

impl Form<Recent> for Hashes {
    fn save(working: &Recent) -> Self {
        Self(working.iter().collect())
    }

    fn restore(self) -> Recent {
        Recent::of(self.0)
    }
}

macro_rules! as_they_are {
    ($($type:ty),+) => {$(
        impl Form<Self> for $type {
            fn save(working: &Self) -> Self {
                working.to_owned()
            }

            fn restore(self) -> Self {
                self
            }
        }
    )+};
}

as_they_are!(bool, u32, u64, usize, String, TestCommand);

macro_rules! lists {
    ($($list:ident),+) => {$(
        impl<W, F: Form<W>> Form<$list<W>> for $list<F> {
            fn save(working: &$list<W>) -> Self {
                working.iter().map(F::save).collect()
            }

            fn restore(self) -> $list<W> {
                self.into_iter().map(F::restore).collect()
            }
        }
    )+};
}

lists!(Vec, VecDeque);

impl<W, F: Form<W>> Form<Option<W>> for Option<F> {
    fn save(working: &Option<W>) -> Self {
        working.as_ref().map(F::save)
    }

    fn restore(self) -> Option<W> {
        self.map(F::restore)
    }
}

impl<W, F: Form<W>> Form<BTreeMap<u64, W>> for BTreeMap<u64, F> {
    fn save(working: &BTreeMap<u64, W>) -> Self {
        working.iter().map(|(key, value)| (*key, F::save(value))).collect()
    }

    fn restore(self) -> BTreeMap<u64, W> {
        self.into_iter().map(|(key, value)| (key, value.restore())).collect()
    }
}

impl<K: Copy, W, F: Form<W>> Form<(K, W)> for (K, F) {
    fn save((key, value): &(K, W)) -> Self {
        (*key, F::save(value))
    }

    fn restore(self) -> (K, W) {
        (self.0, self.1.restore())
    }
}

impl Form<(u64, plans::Plan, budget::Streak)> for (u64, Plan, Streak) {
    fn save((id, plan, streak): &(u64, plans::Plan, budget::Streak)) -> Self {
        (*id, Plan::save(plan), Streak::save(streak))
    }

    fn restore(self) -> (u64, plans::Plan, budget::Streak) {
        (self.0, self.1.restore(), self.2.restore())
    }
}
