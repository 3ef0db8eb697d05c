//! Codex's command line: its flags, where the task is, and how a conversation is resumed.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::home::home;
use crate::agents::files::read_text;
use crate::agents::launch::args::{Args, Argument, Grammar, join_words, list};
use crate::agents::launch::phases::{Phases, Request, Sandbox, Turn};
use crate::config;

pub const PHASES: Phases = Phases {
    allow_edits: "--sandbox workspace-write",
    allow_commands: "--sandbox workspace-write",
    folder: "-C --cd",
    more_folders: "--add-dir",
    worktree: "--worktree",
    detached: "--cloud --remote",
    variable_prefixes: "CODEX_ OPENAI_",
    // Codex confines each shell command itself, which fails under Landlock.
    sandbox: Some(Sandbox { name: "codex-sandbox", trial }),
    ..Phases::new(request, again, state)
};

pub const GRAMMAR: Grammar = Grammar {
    subcommands: "exec e review resume fork app-server mcp-server",
    switches: "--yolo --full-auto --approve-for-me --dangerously-bypass-approvals-and-sandbox \
        --dangerously-bypass-hook-trust --strict-config --cloud --oss --worktree --search --no-alt-screen \
        --no-daemon --skip-git-repo-check --trust --ephemeral --ignore-user-config --ignore-rules --json \
        --experimental-json --last --all --include-non-interactive --uncommitted",
    one: "-c --config -m --model -p --profile -s --sandbox -C --cd --add-dir -a --ask-for-approval \
        --output-schema -o --output-last-message --base --commit --title \
        --enable --disable",
    optional: "",
    many: "-i --image",
};

/// Each of these would override `-s read-only`, or clash with it.
const SANDBOX_FLAGS: &str =
    "-s --sandbox --yolo --dangerously-bypass-approvals-and-sandbox --full-auto --approve-for-me";
/// The flags of `resume`, `fork` and `review`.
const FIRST_TURN: &str =
    "--last --all --include-non-interactive --uncommitted --base --commit --title";
/// Flags that `codex` takes and `codex exec` does not.
const BEFORE_EXEC: &str = "-a --ask-for-approval --search --no-alt-screen --no-daemon";

fn request(args: &Args, _at_terminal: bool) -> Request {
    let words: Vec<&OsStr> = args.words().skip(usize::from(args.starts_with("exec e"))).collect();
    let subcommand = words.first().and_then(|word| word.to_str()).unwrap_or_default();
    let skipped = match subcommand {
        "resume" | "fork" if !args.has("--last") => 2,
        "resume" | "fork" | "review" => 1,
        _ => 0,
    };
    let prompt = words.get(skipped).copied();
    let full_screen = !args.starts_with("exec e review app-server mcp-server");
    let on_stdin = prompt.map_or(subcommand != "review", |prompt| prompt == "-");
    Request {
        task: join_words(prompt.filter(|_| !on_stdin)),
        full_screen,
        task_on_stdin: on_stdin && !full_screen,
        resumes_idle: false,
        ephemeral: args.has("--ephemeral"),
        outputs: args.value("-o --output-last-message").map(PathBuf::from).into_iter().collect(),
    }
}

fn again(args: Args, turn: Turn) -> Vec<OsString> {
    let args = args.without(FIRST_TURN);
    let (mut start, mut flags) = (Vec::new(), args.clone());
    if !turn.full_screen {
        let early = args.0.into_iter().filter(|argument| argument.is(BEFORE_EXEC));
        start = [Args(early.collect()).into_words(), list(["exec"])].concat();
        flags = flags.without(BEFORE_EXEC);
    }
    let Some(id) = turn.conversation else {
        return [start, list([turn.prompt]), flags.flags()].concat();
    };
    // A resumed conversation keeps the sandbox that it last had, unless a flag names another. Where the
    // user's choice cannot be named for certain, a fork has the same history and the user's own settings.
    let (verb, sandbox) =
        users_sandbox(&flags).map_or(("fork", Vec::new()), |named| ("resume", named));
    let flags = [sandbox, flags.without(GRAMMAR.many).flags()].concat();
    let resume = list([verb, id, turn.prompt]);
    if turn.full_screen { [resume, flags].concat() } else { [start, flags, resume].concat() }
}

/// The flags that select the user's own sandbox mode, or `None` if several settings files may set it.
fn users_sandbox(args: &Args) -> Option<Vec<OsString>> {
    if args.has(SANDBOX_FLAGS) {
        return Some(Vec::new());
    }
    let file = home()?.join("config.toml");
    let settings: toml::Table = read_text(&file).parse().ok()?;
    let sets_sandbox = |word: &OsString| {
        ["sandbox_mode", "permissions", "profile"]
            .iter()
            .any(|key| word.to_string_lossy().contains(key))
    };
    let is_other_layer = |layer: PathBuf| layer != file && layer.exists();
    let layered = args.has("-p --profile -C --cd --ignore-user-config --worktree")
        || args.clone().flags().iter().any(sets_sandbox)
        || ["profile", "default_permissions"].iter().any(|key| settings.contains_key(*key))
        || std::env::current_dir()
            .ok()?
            .ancestors()
            .any(|folder| is_other_layer(folder.join(".codex/config.toml")));
    let mode = settings.get("sandbox_mode")?.as_str().filter(|_| !layered)?;
    Some(list(["-s", mode]))
}

/// Whether the throwaway layer takes what Codex writes in the folder that it works in.
fn is_under_layer(args: &Args, layer: Option<&Path>) -> bool {
    let folder = std::fs::canonicalize(args.value("-C --cd").unwrap_or(".".as_ref()));
    !args.has("--worktree --remote --cloud")
        && layer.zip(folder.ok()).is_some_and(|(root, it)| it.starts_with(root))
}

/// The arguments for gathering. Under the throwaway layer the user's own sandbox mode stays, so that
/// tests can write and Codex may do no more than it otherwise could. Elsewhere it is made read-only.
pub fn read_only(args: &[OsString], layer: Option<&Path>) -> Vec<OsString> {
    if is_under_layer(&GRAMMAR.parse(args), layer) {
        return args.to_vec();
    }
    let mut args = GRAMMAR.parse(args).without(SANDBOX_FLAGS);
    // A removed flag may have separated a list of images from the prompt, so each image gets its own flag.
    for argument in args.0.iter_mut().filter(|argument| argument.is(GRAMMAR.many)) {
        if let Argument::Flag { raw, .. } = argument
            && raw.len() > 1
        {
            *raw = raw[1..]
                .iter()
                .map(|file| [OsStr::new("--image"), file].join("=".as_ref()))
                .collect();
        }
    }
    let subcommand = args.0.iter().position(|argument| matches!(argument, Argument::Word(_)));
    let at = subcommand.filter(|_| args.starts_with("exec e resume fork")).map_or(0, |at| at + 1);
    args.0.splice(at..at, GRAMMAR.parse(&list(["-s", "read-only"])).0);
    args.into_words()
}

fn trial(args: &Args, layered: bool) -> Vec<OsString> {
    let mode = if !layered {
        Some("read-only")
    } else if args.has("--yolo --dangerously-bypass-approvals-and-sandbox") {
        Some("danger-full-access")
    } else if args.has("--full-auto --approve-for-me") {
        Some("workspace-write")
    } else {
        args.values("-s --sandbox").last()
    };
    let mut words = list(["sandbox"]);
    words.extend(args.values("-p --profile").flat_map(|profile| list(["-p", profile])));
    words.extend(args.values("-c --config").flat_map(|setting| list(["-c", setting])));
    words.extend(mode.iter().flat_map(|mode| list(["-c", &format!("sandbox_mode={mode}")])));
    [words, list(["--"])].concat()
}

fn state() -> Vec<PathBuf> {
    home().into_iter().chain(config::path_variable("CODEX_SQLITE_HOME")).collect()
}
