//! What an actor's plans last said, and so what a change to one amounts to. Texts arrive as hashes.

use std::collections::BTreeMap;

use super::recent::Recent;
use super::step::Status;

/// The plan tool's plan. A plan file's id is a hash of its path.
pub const PLAN_TOOL: u64 = 0;
/// The plan that the calls of a thinking tool make up.
pub const THOUGHTS: u64 = 1;
/// Past these many, the memory starts again.
const MOST_PLANS: usize = 64;
const MOST_TASKS: usize = 1024;

pub type Items = Vec<(u64, Status)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Planning {
    pub plan: u64,
    /// The user's prompt names the plan's file.
    pub named: bool,
    pub change: PlanChange,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlanChange {
    /// The whole plan is set.
    Set(Items),
    /// The whole plan changes, to a text that is not known.
    Unknown,
    NewTask,
    /// A part changes. `advances` if that may work a finding into the plan.
    Piece {
        advances: bool,
    },
    /// A task's status is set. `reworded` if the call changes more than that.
    SetStatus {
        task: u64,
        status: Status,
        reworded: bool,
    },
    /// An edit that only ticks checkboxes, with a hash of it.
    Tick(u64),
    Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// An update, or a piece of one. `advances` if it is progress after a finding.
    Update { piece: bool, advances: bool },
    /// Only moves items forward.
    Forward,
    /// Moves nothing.
    Idle,
}

impl Effect {
    pub const REWRITE: Self = Self::Update { piece: false, advances: false };
    const PIECE: Self = Self::Update { piece: true, advances: false };
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// As last let through, if the text was known.
    pub items: Option<Items>,
    /// How many findings the actor had made at the plan's last update.
    pub findings: u32,
}

#[derive(Debug, Default)]
pub struct Plans {
    pub plans: BTreeMap<u64, Plan>,
    pub tasks: BTreeMap<u64, Status>,
    pub tasks_created: usize,
    pub ticks: Recent,
}

impl Plans {
    pub fn get(&mut self, plan: u64) -> &mut Plan {
        if self.plans.len() >= MOST_PLANS && !self.plans.contains_key(&plan) {
            self.plans.retain(|kept, _| *kept == PLAN_TOOL);
        }
        self.plans.entry(plan).or_default()
    }

    pub fn forget_findings(&mut self) {
        self.plans.values_mut().for_each(|plan| plan.findings = 0);
    }

    /// With the reason, where it took the plan's history to tell.
    pub fn effect(&self, planning: &Planning) -> (Effect, Option<&'static str>) {
        match &planning.change {
            PlanChange::Set(items) => {
                match self.plans.get(&planning.plan).and_then(|plan| plan.items.as_ref()) {
                    Some(last) => compare(last, items),
                    None => (Effect::REWRITE, Some("sets the plan")),
                }
            }
            &PlanChange::SetStatus { task, status, reworded } => {
                let known = self.tasks.get(&task).copied();
                match status.cmp(&known.unwrap_or_default()) {
                    order if reworded => {
                        let advances = order.is_gt() && status == Status::Done;
                        (Effect::Update { piece: true, advances }, None)
                    }
                    std::cmp::Ordering::Less => (Effect::PIECE, Some("moves a task backward")),
                    std::cmp::Ordering::Equal => (Effect::Idle, Some("leaves a task as it was")),
                    // If unknown ids were free, made-up ones could go on for ever.
                    _ if known.is_none() && self.tasks.len() >= self.tasks_created => {
                        (Effect::Idle, Some("moves a task that gov has not seen"))
                    }
                    _ => (Effect::Forward, Some("moves a task forward")),
                }
            }
            PlanChange::Tick(edit) if self.ticks.contains(*edit) => {
                (Effect::Idle, Some("ticks the same boxes again"))
            }
            PlanChange::NewTask => (Effect::PIECE, None),
            &PlanChange::Piece { advances } => (Effect::Update { piece: true, advances }, None),
            PlanChange::Unknown => (Effect::REWRITE, None),
            PlanChange::Tick(_) | PlanChange::Progress => (Effect::Forward, None),
        }
    }

    /// Remembers a change that was let through.
    pub fn apply(&mut self, planning: Planning) {
        match planning.change {
            PlanChange::Set(items) => self.get(planning.plan).items = Some(items),
            PlanChange::NewTask => self.tasks_created += 1,
            PlanChange::SetStatus { task, status, .. } => {
                if self.tasks.len() == MOST_TASKS {
                    self.tasks_created = self.tasks_created.saturating_sub(MOST_TASKS);
                    self.tasks.clear();
                }
                self.tasks.insert(task, status);
            }
            PlanChange::Tick(edit) => _ = self.ticks.insert(edit),
            PlanChange::Piece { .. } | PlanChange::Unknown | PlanChange::Progress => {}
        }
    }
}

fn compare(last: &Items, next: &Items) -> (Effect, Option<&'static str>) {
    let pairs = || last.iter().zip(next);
    let update = || Effect::Update { piece: false, advances: advances(last, next) };
    if last.len() != next.len() || pairs().any(|(old, new)| old.0 != new.0) {
        (update(), Some("changes the plan's text"))
    } else if pairs().any(|(old, new)| new.1 < old.1) {
        (update(), Some("moves an item backward"))
    } else if last == next {
        (Effect::REWRITE, Some("repeats the plan unchanged"))
    } else {
        (Effect::Forward, Some("only moves items forward"))
    }
}

/// Whether `next` keeps every item and adds more, or completes an item.
fn advances(last: &Items, next: &Items) -> bool {
    let (before, after): (BTreeMap<_, _>, BTreeMap<_, _>) =
        (last.iter().copied().collect(), next.iter().copied().collect());
    let adds = next.len() > last.len() && before.keys().all(|text| after.contains_key(text));
    let done = |items: &Items| items.iter().filter(|item| item.1 == Status::Done).count();
    let was_open = |text: &u64| before.get(text).is_some_and(|status| *status != Status::Done);
    // Agents often reword an item as they complete it, so the number of done items counts too.
    adds || done(next) > done(last)
        || after.iter().any(|(text, status)| *status == Status::Done && was_open(text))
}
