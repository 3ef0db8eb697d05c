//! The prompts that tell the model about the phases.

use super::work::{ExecuteContext, Failure, GatherContext};
use crate::text;
use crate::text::shorten;

const NO_CHANGES: &str = "NO_CHANGES";
/// In bytes. A task, findings and a note must fit in the 128 KiB of one argument.
const MAX_SECTION: usize = 36_000;

/// Whether the last line is `NO_CHANGES`, also in bold or as code.
pub fn needs_no_changes(findings: &str) -> bool {
    let is_markup = |c: char| c.is_whitespace() || "*`_.".contains(c);
    let mut lines = findings.lines().map(|line| line.trim_matches(is_markup));
    lines.rfind(|line| !line.is_empty()) == Some(NO_CHANGES)
}

pub fn gathering(round: &GatherContext) -> String {
    let mut text = String::from(
        "You are in a read-only gathering phase: nothing may be changed, and attempts are refused. \
         Investigate the task: read and search files, and use shell commands that only read. ",
    );
    text += &match round.alone {
        true => {
            "End with your findings and, if the task calls for changes, your plan for them.".into()
        }
        false => format!(
            "End your turn with one message that holds your findings and a short, concrete plan under the \
             heading \"Plan\". A person will read it, and you can carry it out once it is approved. \
             If nothing needs to change, end that message with the line {NO_CHANGES}."
        ),
    };
    if let Some(earlier) = round.earlier {
        text += &section("Start from these findings of an earlier session", &earlier.findings);
        text += &changed(&earlier.changed);
    }
    if let Some((_, note)) = round.replan {
        text += &section("The last plan was not approved. The note on it", note);
    }
    text
}

/// The prompt of another round of gathering.
pub fn replan(note: &str) -> String {
    let ask = "Your plan was not approved. Look further if you need to, still read-only, and end with \
               your findings and a revised plan, in full.";
    format!("{ask}{}", section("The note on your plan", note))
}

/// Context from the first phase survives a resume, so this has to say that it no longer holds.
pub const READ_ONLY_IS_OVER: &str = "The plan is approved and the read-only gathering phase is over: \
    earlier instructions not to change anything no longer apply.";

/// The prompt of the second phase, or of a retry in it.
pub fn execution(order: &ExecuteContext) -> String {
    if let Some(Failure { status, output }) = &order.failure {
        let text = format!(
            "The command that judges your work failed with status {status}. Your changes are still in \
             the workspace. Find the cause and fix it, without weakening the check."
        );
        let command = order.verify.as_deref().unwrap_or_default();
        return text + &section("The command", command) + &section("Its output", output);
    }
    let mut text = format!("{READ_ONLY_IS_OVER} Carry out the plan now.");
    if order.again {
        text += " An earlier attempt is not in the workspace: its changes, if any, were reverted.";
    }
    if let Some(verify) = &order.verify {
        text += &section("This command will judge the result", verify);
    }
    let note = order.note.as_deref().unwrap_or_default();
    text += &section("A note from the person who approved it", note);
    let meanwhile = "Other processes changed these files while you gathered, so read them again";
    text + &files(meanwhile, &order.changed_meanwhile) + &changed(&order.changed)
}

/// `prompt`, for a model that has not seen the first phase.
pub fn with_findings(prompt: &str, task: Option<&str>, findings: &str) -> String {
    let findings = section("The findings and plan from the gathering phase", findings);
    format!("{prompt}{}{findings}", section("The task", task.unwrap_or_default()))
}

fn changed(paths: &[String]) -> String {
    files("These files have changed since the findings were made", paths)
}

fn files(title: &str, paths: &[String]) -> String {
    section(title, &shorten(&text::short_list(paths, 100), 4000))
}

fn section(title: &str, text: &str) -> String {
    let text = text.trim().replace('\0', " ");
    if text.is_empty() { text } else { format!("\n\n{title}:\n{}", cut_middle(&text)) }
}

/// A long text loses its middle, since the plan is at its end.
fn cut_middle(text: &str) -> String {
    if text.len() <= MAX_SECTION {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(MAX_SECTION / 4)];
    let end = &text[text.ceil_char_boundary(text.len() - MAX_SECTION * 3 / 4)..];
    format!("{start}\n[a part is left out here]\n{end}")
}

#[cfg(test)]
mod tests {
    use super::needs_no_changes;

    #[test]
    fn only_a_last_line_of_its_own_says_that_nothing_is_to_be_done() {
        let findings = ["Fine.\r\nNO_CHANGES\r\n\r\n", "**NO_CHANGES**", "```\nNO_CHANGES\n```"];
        assert_eq!(findings.map(needs_no_changes), [true; 3]);
        let findings = ["NO_CHANGES\nBut fix a.py", "I cannot say NO_CHANGES", ""];
        assert_eq!(findings.map(needs_no_changes), [false; 3]);
    }
}
