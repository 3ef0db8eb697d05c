//! What a read-only phase lets through, and what the model is told of the rest.

use serde::{Deserialize, Serialize};

use super::classify::{Classified, Classifier, Scope};
use super::event::{Action, Call};
use super::messages::READ_ONLY;
use crate::kind::Kind;
use crate::shell::OwnBinary;

/// What may be executed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    #[default]
    Full,
    /// The gathering phase.
    ReadOnly {
        /// The kernel keeps the workspace as it is too.
        confined: bool,
        /// `gov try` works where the agent runs its commands.
        offers_try: bool,
    },
}

/// A longer command is not repeated to the model.
const LONGEST_REPEATED: usize = 500;

impl Access {
    /// What a call counts as in this phase. The agent can write a workspace's settings, so they may
    /// forbid more, but let nothing through.
    pub(super) fn classify(self, classifier: &Classifier, call: &Call, scope: Scope) -> Classified {
        let classified = classifier.classify(call, scope);
        let users = classifier.users.as_ref().filter(|_| self != Self::Full);
        let by_user = users.map(|users| users.classify(call, scope));
        by_user.filter(|it| it.steers || self.forbids(it)).unwrap_or(classified)
    }

    pub(super) fn forbids(self, classified: &Classified) -> bool {
        let Self::ReadOnly { confined, .. } = self else { return false };
        match classified.kind() {
            Kind::Write => true,
            Kind::Run => !(confined && classified.confinable),
            Kind::Plan | Kind::Progress | Kind::Read => classified.changes_user_file,
        }
    }

    /// What the model is told of a call that this phase forbids.
    pub(super) fn explain(self, classifier: &Classifier, reason: &str, action: &Action) -> String {
        let Action::Shell(command) = action else { return message(reason, false) };
        if !self.offers_try() {
            return message(reason, false)
                + "\nNo command can be sealed here, so tests are refused too.";
        }
        let gov = classifier.rules.gov;
        let line = sealed_line(&(gov.word)(), command.trim());
        format!("{}\n{line}\n{}", message(reason, true), about_try(gov))
    }

    /// What a briefing says of tests.
    pub fn briefing(self, gov: OwnBinary) -> String {
        if !self.offers_try() {
            return String::new();
        }
        let (word, about) = ((gov.word)(), about_try(gov));
        format!(
            "\n\nRun tests, builds and scripts sealed, as `{word} try -- cargo test` or \
             `{word} try -- bash -c 'COMMAND'`. {about}"
        )
    }

    fn offers_try(self) -> bool {
        matches!(self, Self::ReadOnly { offers_try: true, .. })
    }
}

/// With `offers_try`, the line that runs the call sealed is to follow.
pub(super) fn message(reason: &str, offers_try: bool) -> String {
    let offer = if offers_try { "\nTo test or try out something, run it sealed:" } else { "" };
    format!(
        "{READ_ONLY} nothing may be changed in this phase, so this call was not run ({reason}).\n\
         You may read and search files, and use shell commands that only read.\n\
         Do not look for another way to make a change: end your turn with your findings and your plan.{offer}"
    )
}

fn about_try(gov: OwnBinary) -> String {
    format!(
        "It then has no network, and what it writes never reaches the real files: at most the next \
         try of this phase sees it. If your shell does not find gov, it is {}",
        (gov.path)()
    )
}

/// The model sends this itself. A hook that rewrote the call would hide it from the user's permission rules.
fn sealed_line(gov: &str, command: &str) -> String {
    let program = command.split_whitespace().next().unwrap_or_default();
    let is_builtin = ["cd", "source", ".", "export", "eval", "exec", "time"].contains(&program);
    let needs_shell =
        is_builtin || program.contains('=') || command.contains(|c| ";&|<>()$`!\n".contains(c));
    if command.len() > LONGEST_REPEATED || command.contains("gov try") {
        format!("{gov} try -- bash -c 'COMMAND'")
    } else if needs_shell {
        format!("{gov} try -- bash -c '{}'", command.replace('\'', r"'\''"))
    } else {
        format!("{gov} try -- {command}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::{self, Rules};

    #[test]
    fn the_sealed_line_only_reads_and_hands_on_the_whole_command() {
        let simple = ["cargo test", "pytest -k \"a or b\" tests/*.py", "rm -rf a"];
        let compound = ["A=1 make", "cd a && make > b", "echo 'a' $(rm b) `rm c`", "a\nb", ". ./a"];
        for command in simple.into_iter().chain(compound) {
            let line = sealed_line("gov", command);
            assert_eq!(shell::classify(&line, &Rules::default()).kind, Kind::Read, "{line}");
            match simple.contains(&command) {
                true => assert_eq!(line.strip_prefix("gov try -- "), Some(command)),
                false => assert_eq!(shlex::split(&line).unwrap()[3..], ["bash", "-c", command]),
            }
        }
    }
}
