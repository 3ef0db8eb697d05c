//! What a read-only phase lets through, and what the model is told of the rest.

use serde::{Deserialize, Serialize};

use super::classify::{Classified, Classifier, Scope};
use super::event::{Action, Call};
use super::messages::READ_ONLY;
use crate::kind::Kind;

/// What may be executed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    #[default]
    Full,
    /// The gathering phase.
    ReadOnly {
        /// The kernel keeps the workspace as it is too.
        confined: bool,
        /// It does so with a throwaway layer, so that writes succeed.
        layered: bool,
        /// `gov try` works where the agent runs its commands.
        offers_try: bool,
    },
}

impl Access {
    /// What a call counts as in this phase.
    pub(super) fn classify(self, classifier: &Classifier, call: &Call, scope: Scope) -> Classified {
        classifier.classify(call, scope)
    }

    /// What the model is told of a call that this phase forbids.
    pub(super) fn explain(self, _classifier: &Classifier, reason: &str, action: &Action) -> String {
        self.refusal(reason, action)
    }

    pub(super) fn forbids(self, classified: &Classified) -> bool {
        let Self::ReadOnly { confined, .. } = self else { return false };
        match classified.kind() {
            Kind::Write => true,
            Kind::Run => !(confined && classified.confinable),
            Kind::Plan | Kind::Progress | Kind::Read => classified.changes_user_file,
        }
    }

    pub(super) fn refusal(self, reason: &str, action: &Action) -> String {
        let Self::ReadOnly { confined, layered, offers_try } = self else {
            return message(reason, false);
        };
        let text = message(reason, confined);
        match action {
            Action::Shell(_) => text + &read_only_shell(confined, layered, offers_try),
            _ => text,
        }
    }
}

pub(super) fn message(reason: &str, confined: bool) -> String {
    let checks = if confined { ", and run well-known test and check commands" } else { "" };
    format!(
        "{READ_ONLY} nothing may be changed in this phase, so this call was not run ({reason}).\n\
         You may read and search files, use shell commands that only read{checks}.\n\
         Do not look for another way to make the change: end your turn with your findings and your plan."
    )
}

/// What becomes of a test in this phase, and how any other shell command can be run.
fn read_only_shell(confined: bool, layered: bool, offers_try: bool) -> String {
    let tests = match (confined, layered) {
        (_, true) => "Tests may write in the workspace: that goes to a throwaway layer.",
        (true, _) => {
            "There is no throwaway layer here, so a test that writes in the workspace fails."
        }
        (false, _) => "The kernel does not guard the workspace here, so tests are refused too.",
    };
    let offer = "\nTo try out any other command, run it sealed: `gov try -- sh -c 'COMMAND'`. \
        It has no network, and all that it writes is gone when it ends.";
    format!("\n{tests}{}", if offers_try { offer } else { "" })
}
