//! Qwen Code's command line: its flags, where the task is, and how a conversation is resumed.

use std::ffi::OsString;
use std::path::PathBuf;

use super::settings;
use crate::agents::launch::args::{Args, Grammar, join_words, list};
use crate::agents::launch::phases::{Phases, Request, Turn};

pub const PHASES: Phases = Phases {
    allow_edits: "--approval-mode auto-edit",
    allow_commands: "--approval-mode yolo",
    more_folders: "--include-directories --add-dir",
    worktree: "--worktree",
    variable_prefixes: "QWEN_",
    ..Phases::new(request, again, state)
};

pub const GRAMMAR: Grammar = Grammar {
    subcommands: "auth board channel extensions hooks mcp review sandbox serve sessions update",
    switches: "-d --debug -s --sandbox -y --yolo --bare --safe-mode --insecure --acp --experimental-lsp \
        -c --continue --fork-session --screen-reader --include-partial-messages --openai-logging \
        --chat-recording --no-chat-recording --telemetry",
    one: "-p --prompt -i --prompt-interactive -m --model --approval-mode --system-prompt \
        --append-system-prompt --mcp-config --json-schema --json-file --session-id -o --output-format",
    optional: "-r --resume --worktree",
    many: "-e --extensions --allowed-tools --allowed-mcp-server-names --include-directories --add-dir \
        --core-tools --exclude-tools --fallback-model --disabled-slash-commands",
};

const PROMPTS: &str = "-p --prompt -i --prompt-interactive";
/// What chooses the conversation, or says how the first prompt comes in.
const FIRST_TURN: &str = "-c --continue -r --resume --session-id --fork-session --input-format";

fn request(args: &Args, at_terminal: bool) -> Request {
    let is_driven =
        args.has("--acp") || args.value("--input-format").is_some_and(|it| it != "text");
    let task = join_words(args.value(PROMPTS)).or_else(|| join_words(args.words()));
    // Unlike Gemini CLI, it runs a bare prompt headless.
    let full_screen = args.has("-i --prompt-interactive")
        || at_terminal && task.is_none() && !is_driven && !args.has("-p --prompt");
    Request {
        task_on_stdin: task.is_none() && !full_screen && !is_driven,
        task,
        full_screen,
        resumes_idle: false,
        ephemeral: args.has("--no-chat-recording")
            || args.value("--chat-recording").is_some_and(|value| value == "false"),
        outputs: Vec::from_iter(args.value("--json-file").map(PathBuf::from)),
    }
}

fn again(args: Args, turn: Turn) -> Vec<OsString> {
    let resume = turn.conversation.map(|id| list(["--resume", id])).unwrap_or_default();
    let flag = if turn.full_screen { "--prompt-interactive" } else { "--prompt" };
    [args.without(PROMPTS).without(FIRST_TURN).flags(), resume, list([flag, turn.prompt])].concat()
}

fn state() -> Vec<PathBuf> {
    [settings::home(), settings::runtime()].into_iter().flatten().collect()
}
