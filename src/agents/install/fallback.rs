//! The script that an installed hook runs once the binary is gone.

use std::path::Path;

use super::command::quote;
use crate::agents::Agent;
use crate::rule::judge::Answer;
use crate::rule::step::Verdict;

const SCRIPT: &str = include_str!("fallback.sh");
const VARIABLES: &str = "marks='' held='' refused='' lost=''";

const HELD: &str = "gov: read-only cannot begin, because the gov binary is gone. Put it back, or run `gov install` again";
const LOST: &str = "gov: this conversation is read-only, and the gov binary is gone. Run `gov install` again, or start a new conversation";
const REFUSED: &str = "READ_ONLY: nothing may be changed in this phase, and gov cannot judge this call, because its binary is gone. Tell the person to run `gov install` again.";

/// `marks` has a file for each conversation that is read-only.
pub fn fallback_script(agent: &dyn Agent, marks: &Path) -> String {
    let refusal =
        Answer { verdict: Verdict::Refused, message: REFUSED.into(), ..Answer::default() };
    let variables = [
        ("marks", marks.display().to_string()),
        ("held", agent.block_prompt(HELD).to_string()),
        ("refused", agent.render(&refusal, "PreToolUse").to_string()),
        ("lost", agent.block_prompt(LOST).to_string()),
    ];
    let lines = variables.map(|(name, value)| format!("{name}={}", quote(&[&value])));
    SCRIPT.replacen(VARIABLES, &lines.join("\n"), 1)
}
