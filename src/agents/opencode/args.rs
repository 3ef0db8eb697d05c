//! opencode's command line: its flags, where the task is, and how a conversation is resumed.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::agents::launch::args::{Args, Grammar, join_words, list};
use crate::agents::launch::phases::{Phases, Request, Turn};
use crate::config;

pub const PHASES: Phases = Phases {
    allow_edits: "--auto",
    allow_commands: "--auto",
    folder: "--dir",
    folder_first: true,
    detached: "--attach attach",
    variable_prefixes: "OPENCODE_",
    own_files: ".opencode/.gitignore .opencode/bun.lock .opencode/node_modules \
        .opencode/package.json .opencode/package-lock.json",
    required_files: ".opencode/.gitignore",
    ..Phases::new(request, again, || state("opencode"))
};

pub const GRAMMAR: Grammar = Grammar {
    subcommands: "run github attach",
    switches: "--print-logs --pure -c --continue --fork --share --thinking -i --interactive --auto \
        --dangerously-skip-permissions --mdns --mini --no-replay",
    one: "--prompt --command -s --session -m --model --agent --dir -p --password -u --username",
    optional: "--title",
    many: "-f --file --cors",
};

const FIRST_TURN: &str = "-c --continue -s --session --fork --command --prompt";
const FULL_INTERFACE: &str = "--mini --port --hostname --mdns --mdns-domain --cors";

fn request(args: &Args, _at_terminal: bool) -> Request {
    if args.words().next().is_none_or(|word| word != "run") {
        let task = join_words(args.value("--prompt"));
        return Request { task, full_screen: !args.starts_with("github"), ..Request::default() };
    }
    // What a stored command asks for is not on the command line.
    let task = join_words(args.words().skip(1)).filter(|_| !args.has("--command"));
    let full_screen = args.has("-i --interactive");
    let task_on_stdin = task.is_none() && !full_screen && !args.has("--command");
    Request { task, full_screen, task_on_stdin, ..Request::default() }
}

fn again(args: Args, turn: Turn) -> Vec<OsString> {
    let mut args = args.without(FIRST_TURN);
    let mut start: Vec<OsString> = args.words().take(1).map(OsString::from).collect();
    if start != ["run"] {
        start.push("--prompt".into());
    }
    let mut resume = Vec::new();
    if let Some(id) = turn.conversation {
        (args, resume) = (args.without("-f --file"), list(["--session", id]));
        // On a resumed conversation the full interface drops `--prompt`. The small one sends it.
        if start != ["run"] {
            args = args.without(FULL_INTERFACE);
            resume.push("--mini".into());
        }
    }
    [start, list([turn.prompt]), args.flags(), resume].concat()
}

pub fn state(name: &str) -> Vec<PathBuf> {
    let bases = [
        ("XDG_DATA_HOME", ".local/share"),
        ("XDG_STATE_HOME", ".local/state"),
        ("XDG_CONFIG_HOME", ".config"),
        ("XDG_CACHE_HOME", ".cache"),
    ];
    let folder = |(variable, default)| Some(config::xdg_folder(variable, default)?.join(name));
    bases.into_iter().filter_map(folder).collect()
}
