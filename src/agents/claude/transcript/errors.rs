//! Tells a call that was not allowed to run from one that ran and failed.

use crate::agents::transcript::CallEnd;
use crate::rule::event::Action;
use crate::rule::messages::refusal_in;

const REJECTED: &str = "The user doesn't want to";
/// Earlier versions have no field for a denial, so it is known by how its text starts.
const DENIALS: [&str; 5] = [
    REJECTED,
    "Claude requested permissions",
    "Permission to use",
    "Permission for this",
    "PreToolUse:",
];

/// `is_denied` is whether the record says so itself.
pub fn not_run(action: &Action, error: &str, is_denied: bool) -> Option<CallEnd> {
    match refusal_in(error) {
        Some(refusal) if !error.starts_with("Exit code") => Some(CallEnd::Refused(refusal)),
        // Turning a plan down is a verdict on it.
        _ if error.starts_with(REJECTED) && *action == Action::Ask => Some(CallEnd::Ran(None)),
        _ => (is_denied
            || DENIALS.iter().any(|start| error.starts_with(start))
            || error.ends_with("requires approval"))
        .then_some(CallEnd::Denied),
    }
}
