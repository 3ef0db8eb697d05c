//! What is kept for `gov approve` and `--reuse`. This is a stored format.
//!
//! It holds the playbook itself, so that what runs is what was approved, whatever has become of the file.

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::fact::Facts;
use super::model::Playbook;
use super::plan::{Instance, Plan};
use super::recheck::Check;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Saved {
    format: u32,
    pub playbook: Playbook,
    pub jobs: usize,
    /// What holds after gathering.
    pub facts: Facts,
    pub goal: Facts,
    pub plan: Option<Plan>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
}

impl Saved {
    pub fn new(playbook: Playbook, jobs: usize) -> Self {
        let (facts, goal, plan, checks) = Default::default();
        Self { format: FORMAT, playbook, jobs, facts, goal, plan, checks }
    }

    pub fn open(value: &serde_json::Value) -> anyhow::Result<Self> {
        let format = value["format"].as_u64().unwrap_or_default();
        ensure!(
            format <= FORMAT.into(),
            "the plan has format {format}, and this gov reads {FORMAT}. Upgrade gov"
        );
        let saved = Self::deserialize(value).context("the stored plan is damaged")?;
        let fits = |instance: &Instance| {
            let action = saved.playbook.actions.get(instance.action);
            action.is_some_and(|action| action.parameters.len() == instance.values.len())
        };
        let checks_fit = saved.checks.iter().all(|it| fits(&it.action) && fits(&it.reporter));
        let plan_fits = saved.plan.iter().flat_map(Plan::actions).all(fits);
        let whole = saved.jobs > 0 && plan_fits && checks_fit;
        ensure!(whole, "the stored plan is damaged");
        Ok(saved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_1() -> serde_json::Value {
        serde_json::from_str(include_str!("../../tests/formats/playbook-plan-1.json")).unwrap()
    }

    #[test]
    fn a_plan_of_format_1_opens() {
        let Saved { playbook, plan, .. } = Saved::open(&format_1()).unwrap();
        let labels = Vec::from_iter(plan.unwrap().actions().map(|action| action.label(&playbook)));
        assert_eq!(labels, ["fix(src/a.py)", "test"]);
    }

    #[test]
    fn a_later_format_and_a_damaged_plan_are_named() {
        for (place, cause) in [("/format", "Upgrade gov"), ("/plan/waves/0/0/action", "damaged")] {
            let mut value = format_1();
            *value.pointer_mut(place).unwrap() = 99.into();
            assert!(Saved::open(&value).err().unwrap().to_string().contains(cause));
        }
    }
}
