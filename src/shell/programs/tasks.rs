//! Task runners. A task is always `run`; its name says whether it is a test or a check.

use super::call::Call;
use crate::shell::arg::{Arg, Stream, has_word};
use crate::shell::walker::Walker;

const CHECKS: &str = "test tests check lint typecheck vet spec clippy";
const SCOPES: &str = "unit integration all ci type types fmt format style fast quick short race \
    js ts css go py rust frontend backend client server web api app core lib docs run";

/// Whether a name such as `test:unit` has a word for a check, and otherwise only words for a scope.
fn is_check(task: &Arg) -> bool {
    let parts = || task.text.split([':', '-', '_']).filter(|part| !part.is_empty());
    parts().any(|part| has_word(CHECKS, part))
        && parts().all(|part| has_word(CHECKS, part) || has_word(SCOPES, part))
}

fn note(walker: &mut Walker, call: &Call, task: Option<&Arg>, checks: bool) -> Stream {
    let name = task.filter(|task| !task.text.contains([' ', '='])).map_or("", Arg::shown);
    let piece = format!("{} {name}", call.name);
    if checks {
        walker.found.check(piece.trim_end(), "runs tests or checks");
    } else {
        walker.found.run(piece.trim_end(), "runs a task with unknown effects");
    }
    Stream::default()
}

/// As `npm run`: the first operand is the task, and the rest are its arguments.
pub fn script(walker: &mut Walker, call: &Call) -> Stream {
    let task = call.options.operands.first().copied();
    // With no task, it lists them.
    if call.args.is_empty() && matches!(call.name, "npm run" | "pnpm run" | "bun run") {
        return Stream::default();
    }
    // `:::` is how mise is given a second task.
    let does_more = call.args.iter().any(|arg| matches!(&*arg.text, "--fix" | "--write" | ":::"));
    note(walker, call, task, task.is_some_and(is_check) && !does_more)
}

/// As `make`: every operand is a task, but for variables and the count of `-j`.
pub fn targets(walker: &mut Walker, call: &Call) -> Stream {
    let is_task = |it: &&Arg| !it.text.contains('=') && it.text.parse::<u32>().is_err();
    let mut tasks = call.options.operands.iter().copied().filter(is_task);
    match tasks.clone().find(|task| !is_check(task)) {
        Some(other) => note(walker, call, Some(other), false),
        None => {
            let first = tasks.next();
            note(walker, call, first, first.is_some())
        }
    }
}
