//! Claude Code's command line: its flags, where the task is, and how a conversation is resumed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::agents::files::read_text;
use crate::agents::launch::args::{Args, Grammar, join_words, list};
use crate::agents::launch::phases::{Phases, Request, Turn};
use crate::config;
use crate::json::Document;

pub const PHASES: Phases = Phases {
    allow_edits: "--permission-mode acceptEdits",
    allow_commands: "--allowedTools Bash",
    more_folders: "--add-dir",
    worktree: "-w --worktree",
    detached: "--bg --background --cloud --remote --environment",
    variable_prefixes: "ANTHROPIC_ CLAUDE_",
    own_files: ".claude/settings.local.json",
    sandboxes_commands,
    ..Phases::new(request, again, state)
};

pub const GRAMMAR: Grammar = Grammar {
    subcommands: "",
    switches: "-p --print -c --continue --verbose --dangerously-skip-permissions --fork-session \
        --allow-dangerously-skip-permissions --allow-account-switch --ax-screen-reader --bare --brief \
        --chrome --no-chrome --disable-slash-commands --exclude-dynamic-system-prompt-sections --ide \
        --forward-subagent-text --include-hook-events --include-partial-messages --restricted \
        --no-session-persistence --replay-user-messages --safe-mode --strict-mcp-config --tmux --bg \
        --background",
    one: "--agent --agents --append-system-prompt --append-system-prompt-file --system-prompt \
        --system-prompt-file --debug-file --json-schema -n --name --plugin-dir --settings --model",
    optional: "-r --resume -d --debug -w --worktree --from-pr --teleport --remote-control",
    many: "--add-dir --allowedTools --allowed-tools --disallowedTools --disallowed-tools --betas \
        --file --mcp-config --tools",
};

/// What chooses the conversation, or says how the first prompt comes in.
const FIRST_TURN: &str = "-c --continue -r --resume --session-id --fork-session --from-pr --teleport \
    --input-format --replay-user-messages";

fn request(args: &Args, at_terminal: bool) -> Request {
    let task = join_words(args.words().take(1));
    let full_screen = at_terminal && !args.has("-p --print");
    let streamed = args.value("--input-format").is_some_and(|format| format != "text");
    let outputs = args.value("--debug-file").map(PathBuf::from).into_iter().collect();
    Request {
        task_on_stdin: task.is_none() && !full_screen && !streamed,
        task,
        full_screen,
        resumes_idle: false,
        ephemeral: args.has("--no-session-persistence"),
        outputs,
    }
}

fn again(args: Args, turn: Turn) -> Vec<OsString> {
    let resume = turn.conversation.map(|id| list(["--resume", id])).unwrap_or_default();
    // The prompt comes first, since flags such as `--allowedTools` swallow the words after them.
    [list([turn.prompt]), args.without(FIRST_TURN).flags(), resume].concat()
}

fn state() -> Vec<PathBuf> {
    let file = config::home().map(|home| home.join(".claude.json"));
    let cache =
        config::xdg_folder("XDG_CACHE_HOME", ".cache").map(|all| all.join("claude-cli-nodejs"));
    [config_folder(), file, cache].into_iter().flatten().collect()
}

fn sandboxes_commands(args: &Args, workspace: &Path) -> bool {
    let files = (config_folder().into_iter().chain([workspace.join(".claude")]))
        .flat_map(|folder| ["settings.json", "settings.local.json"].map(|it| folder.join(it)))
        .chain(["/etc/claude-code/managed-settings.json".into()])
        .chain(args.values("--settings").map(PathBuf::from));
    let inline = args.values("--settings").map(String::from);
    let mut settings = files.map(|file| read_text(&file)).chain(inline);
    settings.any(|text| Document::parse(&text).root().get("sandbox").get("enabled").is_true())
}

pub fn config_folder() -> Option<PathBuf> {
    config::path_variable("CLAUDE_CONFIG_DIR").or_else(|| Some(config::home()?.join(".claude")))
}
