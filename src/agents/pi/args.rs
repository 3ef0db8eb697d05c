//! pi's command line: its flags, where the task is, and how a conversation is resumed.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::agents::launch::args::{Args, Argument, Grammar, among, join_words, list};
use crate::agents::launch::phases::{Phases, Request, Turn};
use crate::config;

pub const PHASES: Phases =
    Phases { variable_prefixes: "PI_", ..Phases::new(request, again, state) };

pub const GRAMMAR: Grammar = Grammar {
    subcommands: "install remove uninstall update list config auth mcp",
    switches: "-p --print -c --continue -r --resume --no-session -nt --no-tools -nbt --no-builtin-tools \
        -ne --no-extensions --no-mcp -ns --no-skills -np --no-prompt-templates --no-themes \
        -nc --no-context-files --verbose -a --approve -na --no-approve --offline",
    one: "--provider --model --api-key --system-prompt --append-system-prompt --mode --session --session-id \
        --fork --session-dir --agent-dir -n --name --models -t --tools -xt --exclude-tools --thinking \
        -e --extension --skill --prompt-template --theme --use-theme --export --tui-mode",
    optional: "--list-models",
    many: "",
};

const FIRST_TURN: &str = "-c --continue -r --resume --session --session-id --fork";

pub fn is_subcommand(word: &str) -> bool {
    among(GRAMMAR.subcommands, word)
}

/// A word that starts with `@` attaches a file.
fn is_file(argument: &Argument) -> bool {
    matches!(argument, Argument::Word(word) if word.as_encoded_bytes().starts_with(b"@"))
}

fn request(args: &Args, at_terminal: bool) -> Request {
    let task = join_words(args.words().filter(|word| !word.as_encoded_bytes().starts_with(b"@")));
    let mode = args.values("--mode").last().unwrap_or("text");
    let full_screen = at_terminal && mode == "text" && !args.has("-p --print");
    let task_on_stdin = task.is_none() && !full_screen && mode != "rpc";
    Request {
        task,
        full_screen,
        task_on_stdin,
        ephemeral: args.has("--no-session"),
        ..Request::default()
    }
}

fn again(args: Args, turn: Turn) -> Vec<OsString> {
    let start = match turn.conversation {
        Some(id) => list(["--session", id]),
        None => Args(args.0.iter().filter(|it| is_file(it)).cloned().collect()).into_words(),
    };
    [args.without(FIRST_TURN).flags(), start, list(["--", turn.prompt])].concat()
}

pub fn home() -> Option<PathBuf> {
    config::xdg_folder("PI_CODING_AGENT_DIR", ".pi/agent")
}

/// Where it keeps its transcripts.
pub fn sessions() -> Option<PathBuf> {
    config::path_variable("PI_CODING_AGENT_SESSION_DIR").or_else(|| Some(home()?.join("sessions")))
}

fn state() -> Vec<PathBuf> {
    home().into_iter().chain(sessions()).collect()
}
