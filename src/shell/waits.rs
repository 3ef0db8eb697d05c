//! Tells a command that blocks until something happens, by its name and arguments alone.

use super::arg::{Arg, has_word};
use super::table::{self, Behaviour};

const PROGRAMS: &str = "sleep usleep wait watch inotifywait wait-on wait-for-it wait-for-it.sh";
/// A program, and words that follow each other among its arguments.
const SUBCOMMANDS: [(&str, &[&str]); 4] = [
    ("kubectl oc", &["rollout", "status"]),
    ("gh", &["run", "watch"]),
    ("adb", &["wait-for-device"]),
    ("tmux", &["wait-for"]),
];
/// These have subcommands, but a `wait` among their words is a name or a text.
const NEVER_WAIT: &str = "git cargo go npm pnpm yarn bun pip uv make";

pub fn is_wait(args: &[Arg]) -> bool {
    let [program, rest @ ..] = args else { return false };
    let name = program.shown().rsplit('/').next().unwrap_or_default();
    let (flags, words): (Vec<&str>, Vec<&str>) =
        rest.iter().map(Arg::shown).partition(|word| word.starts_with('-'));
    let has_subcommand = |(programs, wanted): (&str, &[&str])| {
        has_word(programs, name) && words.windows(wanted.len()).any(|found| found == wanted)
    };
    has_word(PROGRAMS, name)
        || flags.into_iter().any(is_wait_flag)
        || SUBCOMMANDS.into_iter().any(has_subcommand)
        || words.iter().take(3).any(|word| *word == "wait") && may_take_subcommands(name)
}

fn is_wait_flag(flag: &str) -> bool {
    let (name, value) = flag.split_once('=').unwrap_or((flag, "true"));
    let is_named = has_word("--wait --watch", name) || name.starts_with("--wait-");
    is_named && !matches!(value, "false" | "0")
}

fn may_take_subcommands(name: &str) -> bool {
    let takes = |row: &table::Row| {
        row.has_subcommands
            || matches!(row.spec().behaviour, Behaviour::Run | Behaviour::Handler("aws"))
    };
    !has_word(NEVER_WAIT, name) && table::program(name).is_none_or(takes)
}
