//! What the model is told about the phases.

use std::fmt::Write;

use super::work::{Order, Round};
use crate::checkpoint::some_of;
use crate::text::shorten;

const NO_CHANGES: &str = "NO_CHANGES";
/// In bytes. A task, findings and a note must fit in the 128 KiB of one argument.
const LONGEST_TEXT: usize = 36_000;

/// Whether the last line is `NO_CHANGES`, also in bold or as code.
pub fn needs_no_changes(findings: &str) -> bool {
    let is_ornament = |c: char| c.is_whitespace() || "*`_.\u{feff}".contains(c);
    let mut lines = findings.lines().map(|line| line.trim_matches(is_ornament));
    lines.rfind(|line| !line.is_empty()) == Some(NO_CHANGES)
}

pub fn gathering(round: &Round) -> String {
    let checks =
        if round.confined { ", and run tests that write nothing in the workspace" } else { "" };
    let mut text = format!(
        "You are in a read-only gathering phase: nothing may be changed, and attempts are refused. \
         Investigate the task: read and search files, use shell commands that only read{checks}. "
    );
    text += &match round.alone {
        true => {
            "End with your findings and, if the task calls for changes, your plan for them.".into()
        }
        false => format!(
            "End your turn with one message that holds your findings and a short, concrete plan. A person \
             will read it, and you can carry it out once it is approved. If nothing needs to change, end \
             that message with the line {NO_CHANGES}."
        ),
    };
    if let Some(earlier) = round.earlier {
        text += &quoted("Start from these findings of an earlier session", &earlier.findings);
        text += &changed(&earlier.changed);
    }
    if let Some((_, note)) = round.replan {
        text += &quoted("The last plan was not approved. The note on it", note);
    }
    text
}

/// The prompt of another round of gathering.
pub fn replan(note: &str) -> String {
    let ask = "Your plan was not approved. Look further if you need to, still read-only, and end with \
               your findings and a revised plan, in full.";
    format!("{ask}{}", quoted("The note on your plan", note))
}

/// Context from the first phase survives a resume, so this has to say that it no longer holds.
pub const READ_ONLY_IS_OVER: &str = "The plan is approved and the read-only gathering phase is over: \
    earlier instructions not to change anything no longer apply.";

/// The prompt of the second phase.
pub fn execution(order: &Order) -> String {
    let mut text = format!("{READ_ONLY_IS_OVER} Carry out the plan now.");
    if order.again {
        text += " An earlier attempt is not in the workspace: its changes, if any, were reverted.";
    }
    if let Some(verify) = &order.verify {
        text += &quoted("This command will judge the result", verify);
    }
    text + &quoted(
        "A note from the person who approved it",
        order.note.as_deref().unwrap_or_default(),
    ) + &changed(&order.changed)
}

/// `prompt`, for a model that has not seen the first phase.
pub fn afresh(prompt: &str, task: Option<&str>, findings: &str) -> String {
    let findings = quoted("The findings and plan from the gathering phase", findings);
    format!("{prompt}{}{findings}", quoted("The task", task.unwrap_or_default()))
}

fn changed(files: &[String]) -> String {
    quoted(
        "These files have changed since the findings were made",
        &shorten(&some_of(files, 100), 4000),
    )
}

fn quoted(title: &str, text: &str) -> String {
    let (mut section, text) = (String::new(), text.trim().replace('\0', " "));
    if !text.is_empty() {
        let _ = write!(section, "\n\n{title}:\n{}", abridged(&text));
    }
    section
}

/// A long text loses its middle, since the plan is at its end.
fn abridged(text: &str) -> String {
    if text.len() <= LONGEST_TEXT {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(LONGEST_TEXT / 4)];
    let end = &text[text.ceil_char_boundary(text.len() - LONGEST_TEXT * 3 / 4)..];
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
