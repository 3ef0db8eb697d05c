//! Gemini CLI's command line: its flags, where the task is, and how a conversation is resumed.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::agents::launch::args::{Args, Grammar, join_words, list};
use crate::agents::launch::phases::{Phases, Request, Turn};
use crate::config;

pub const PHASES: Phases = Phases {
    allow_edits: "--approval-mode auto_edit",
    allow_commands: "--approval-mode yolo",
    more_folders: "--include-directories",
    worktree: "-w --worktree",
    variable_prefixes: "GEMINI_",
    root_policies,
    ..Phases::new(request, again, state)
};

pub const GRAMMAR: Grammar = Grammar {
    subcommands: "",
    switches: "-d --debug -s --sandbox -y --yolo --skip-trust --screen-reader --raw-output \
        --accept-raw-output-risk --acp --experimental-acp",
    // The flags that take lists take one word each time.
    one: "-p --prompt -i --prompt-interactive -m --model -e --extensions --policy --admin-policy \
        --allowed-tools --allowed-mcp-server-names --include-directories --session-file \
        --approval-mode",
    optional: "-r --resume -w --worktree",
    many: "",
};

const PROMPTS: &str = "-p --prompt -i --prompt-interactive";

fn request(args: &Args, at_terminal: bool) -> Request {
    let task = join_words(args.value(PROMPTS)).or_else(|| join_words(args.words()));
    let full_screen = args.has("-i --prompt-interactive")
        || at_terminal && !args.has("-p --prompt --acp --experimental-acp");
    Request {
        task_on_stdin: task.is_none() && !full_screen,
        task,
        full_screen,
        resumes_idle: full_screen,
        ..Request::default()
    }
}

fn again(args: Args, turn: Turn) -> Vec<OsString> {
    let args = args.without(PROMPTS).without("-r --resume --session-id --session-file");
    let resume = turn.conversation.map(|id| list(["--resume", id])).unwrap_or_default();
    // Full-screen, it would send the prompt before it has loaded the conversation, and garble that.
    if turn.full_screen && turn.conversation.is_some() {
        return [args.flags(), resume].concat();
    }
    let flag = if turn.full_screen { "--prompt-interactive" } else { "--prompt" };
    [args.flags(), resume, list([flag, turn.prompt])].concat()
}

fn state() -> Vec<PathBuf> {
    super::folders::home().map(|home| home.join(".gemini")).into_iter().collect()
}

fn root_policies() -> Vec<PathBuf> {
    let variables = ["GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"];
    let usual = std::fs::read_dir("/etc/gemini-cli").into_iter().flatten().flatten();
    let named = variables.into_iter().filter_map(config::path_variable);
    usual.map(|entry| entry.path()).chain(named).collect()
}
