//! Gemini CLI's command line, for a two-phase run.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::agents::grammar::{Grammar, list, sentence};
use crate::agents::phases::{Phases, Request, Turn};

pub const PHASES: Phases = Phases { request, again, state, sandbox: None };

const GRAMMAR: Grammar = Grammar {
    switches: "-d --debug -s --sandbox -y --yolo --skip-trust --screen-reader --raw-output \
        --accept-raw-output-risk",
    // The flags that take lists take one word each time.
    one: "-p --prompt -i --prompt-interactive -m --model -e --extensions --policy --admin-policy \
        --allowed-tools --allowed-mcp-server-names --include-directories --session-file",
    optional: "-r --resume -w --worktree",
    many: "",
};

const PROMPTS: &str = "-p --prompt -i --prompt-interactive";

fn request(args: &[OsString], at_terminal: bool) -> Request {
    let args = GRAMMAR.read(args);
    let task = sentence(args.value(PROMPTS)).or_else(|| sentence(args.words()));
    let full_screen =
        args.has("-i --prompt-interactive") || at_terminal && !args.has("-p --prompt");
    Request {
        task_on_stdin: task.is_none() && !full_screen,
        task,
        full_screen,
        resumes_idle: full_screen,
        ..Request::default()
    }
}

fn again(args: &[OsString], turn: Turn) -> Vec<OsString> {
    let args =
        GRAMMAR.read(args).without(PROMPTS).without("-r --resume --session-id --session-file");
    let resume = turn.conversation.map(|id| list(["--resume", id])).unwrap_or_default();
    // Full-screen, it would send the prompt before it has loaded the conversation, and garble that.
    if turn.full_screen && turn.conversation.is_some() {
        return [args.flags(), resume].concat();
    }
    let flag = if turn.full_screen { "--prompt-interactive" } else { "--prompt" };
    [args.flags(), resume, list([flag, turn.prompt])].concat()
}

fn state() -> Vec<PathBuf> {
    super::home::real().map(|home| home.join(".gemini")).into_iter().collect()
}
