//! Copilot CLI's command line: its flags, where the task is, and how a conversation is resumed.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::agents::launch::args::{Args, Grammar, join_words, list};
use crate::agents::launch::phases::{Phases, Request, Turn};
use crate::config;

pub const PHASES: Phases = Phases {
    allow_edits: "--allow-tool write",
    allow_commands: "--allow-all-tools",
    folder: "-C",
    more_folders: "--add-dir",
    worktree: "-w --worktree",
    detached: "--connect",
    variable_prefixes: "COPILOT_ GH_",
    ..Phases::new(request, again, state)
};

pub const GRAMMAR: Grammar = Grammar {
    subcommands: "app login help init config update version workflow sessions memories plugin mcp skill \
        instruction lsp sandbox completion",
    switches: "-s --silent -v --version -h --help --fleet --trust-folder --continue --allow-all-tools \
        --allow-all-paths --allow-all-urls --allow-all --yolo --autopilot --plan --experimental --acp \
        --remote --banner --screen-reader --no-ask-user --no-auto-update --no-color",
    one: "-p --prompt -i --interactive --model --agent -n --name --session-id -C --add-dir --attachment \
        --plugin-dir --additional-mcp-config --mode --log-dir --usage-output-file --output-format",
    optional: "-r --resume --connect --share --bash-env --mouse -w --worktree",
    many: "--allow-tool --deny-tool --available-tools --excluded-tools --secret-env-vars --allow-url \
        --deny-url",
};

const PROMPTS: &str = "-p --prompt -i --interactive";

/// Any other word is a subcommand for upkeep, or shows that this is the `copilot` of Amazon's containers.
pub fn has_conversation(args: &Args) -> bool {
    let has_subcommand = args.words().next().is_some() && !args.starts_with("workflow");
    !has_subcommand && !args.has("-v --version -h --help")
}

fn request(args: &Args, at_terminal: bool) -> Request {
    let task = join_words(args.value(PROMPTS));
    let full_screen = args.has("-i --interactive") || at_terminal && !args.has("-p --prompt --acp");
    let outputs =
        ["--share", "--usage-output-file"].map(|flag| args.value(flag).map(PathBuf::from));
    Request {
        task_on_stdin: task.is_none() && !full_screen && !args.has("--acp"),
        task,
        full_screen,
        outputs: outputs.into_iter().flatten().collect(),
        ..Request::default()
    }
}

fn again(args: Args, turn: Turn) -> Vec<OsString> {
    let args = args.without(PROMPTS).without("-r --resume --continue --session-id -n --name");
    let resume = Vec::from_iter(turn.conversation.map(|id| format!("--resume={id}").into()));
    let flag = if turn.full_screen { "--interactive" } else { "--prompt" };
    [args.flags(), resume, list([flag, turn.prompt])].concat()
}

/// It unpacks itself into its cache as it first starts.
fn state() -> Vec<PathBuf> {
    let caches = config::xdg_folder("XDG_CACHE_HOME", ".cache");
    let cache = |name| caches.as_ref().map(|all| all.join(name));
    let own = config::path_variable("COPILOT_CACHE_HOME").or(cache("copilot"));
    [super::home::folder(), own].into_iter().flatten().collect()
}
