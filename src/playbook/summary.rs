//! What gathering found and what is planned, as a person reads it before approving.

use std::collections::BTreeSet;

use super::fact::Fact;
use super::model::Playbook;
use super::plan::Plan;
use crate::text;

/// The plan is always shown in full, since that is what is approved.
const FACTS_SHOWN: usize = 40;

/// `notes` are what actions wrote to `$GOV_FINDINGS`, by their labels.
pub fn describe(
    playbook: &Playbook,
    learned: &[Fact],
    notes: &[(String, String)],
    plan: &Plan,
) -> String {
    let mut lines = Vec::new();
    if !learned.is_empty() {
        lines.push(format!("Learned {}:", text::count(learned.len(), "fact")));
        // Later facts build on earlier ones, so the latest are shown.
        let left_out = learned.len().saturating_sub(FACTS_SHOWN);
        lines.extend((left_out > 0).then(|| format!("  {left_out} earlier ones, and")));
        lines.extend(learned[left_out..].iter().map(|fact| format!("  {fact}")));
    }
    for (label, note) in notes {
        lines.push(format!("From {label}:"));
        lines.extend(note.lines().map(|line| format!("  > {line}")));
    }
    lines.push(format!("Plan: {}", size(plan)));
    for (number, wave) in plan.waves.iter().enumerate() {
        lines.push(format!("  wave {}", number + 1));
        lines.extend(wave.iter().map(|action| format!("    {}", action.label(playbook))));
    }
    let used: BTreeSet<usize> = plan.actions().map(|instance| instance.action).collect();
    for action in used.into_iter().map(|at| &playbook.actions[at]) {
        lines.push(format!("{} runs:", action.name));
        lines.extend(action.run.trim().lines().map(|line| format!("  $ {line}")));
    }
    lines.iter().map(|line| format!("{}\n", text::block(line))).collect()
}

fn size(plan: &Plan) -> String {
    if plan.waves.is_empty() {
        return "nothing to do, since the goals hold".to_owned();
    }
    let actions = text::count(plan.actions().count(), "action");
    let proof = if plan.shortest { "the shortest there is" } else { "not proven shortest" };
    format!("{actions} in {}, {proof}", text::count(plan.waves.len(), "wave"))
}
