//! What a two-phase run has to know of an agent: where its command line holds the task, and how to
//! start it again on the same conversation. Every `args` is what follows the agent's own name.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::args::Args;
use crate::config;
use crate::run_dir::RunDir;

/// Names the workspace to a process that is under the throwaway layer, and so to its shims.
pub const LAYER_VARIABLE: &str = "GOV_LAYER";

/// Notes that all that the run starts in this round of gathering is under the throwaway layer.
/// `gov` itself stays outside the layer, and so does not have the variable.
pub fn mark_layered(run_dir: &RunDir, workspace: &Path) -> io::Result<()> {
    fs::write(run_dir.gathering_mark(), workspace.as_os_str().as_bytes())
}

/// The workspace, if an agent that this process starts has it under a throwaway layer.
pub fn layered_workspace(run_dir: &RunDir) -> Option<PathBuf> {
    let marked = fs::read(run_dir.gathering_mark()).ok().filter(|path| !path.is_empty());
    let marked = marked.map(|path| OsString::from_vec(path).into());
    marked.or_else(|| config::path_variable(LAYER_VARIABLE))
}

/// What the user's command line asks of the agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub task: Option<String>,
    /// It takes the whole terminal, and runs until the user leaves it.
    pub full_screen: bool,
    /// The task is the whole of its stdin.
    pub task_on_stdin: bool,
    /// A resumed conversation gets no prompt from `gov`, so the user has to type one.
    pub resumes_idle: bool,
    /// It was told not to save the conversation.
    pub ephemeral: bool,
    /// Files that the user told it to write its report or log to.
    pub outputs: Vec<PathBuf>,
}

/// A later start of the agent, with a prompt from `gov` in place of the user's.
#[derive(Clone, Copy, Debug)]
pub struct Turn<'a> {
    pub prompt: &'a str,
    /// The conversation to resume, or `None` for a new one.
    pub conversation: Option<&'a str>,
    pub full_screen: bool,
}

/// Lists of flags, variables and files are separated by spaces.
pub struct Phases {
    /// `at_terminal` is whether stdin and stdout are both a terminal.
    pub request: fn(args: &Args, at_terminal: bool) -> Request,
    /// The arguments for a later turn. The user's own flags, and so their permissions, stay.
    pub again: fn(args: Args, Turn) -> Vec<OsString>,
    /// Where it keeps its own state, which it must be able to write at all times.
    pub state: fn() -> Vec<PathBuf>,
    /// The flags that let it edit files, and run commands, with nobody to ask.
    pub allow_edits: &'static str,
    pub allow_commands: &'static str,
    /// The flags whose value is the folder to work in.
    pub folder: &'static str,
    /// Its first word may be that folder, too.
    pub folder_first: bool,
    /// The flags that add a folder that it may change.
    pub more_folders: &'static str,
    /// The flags that make a git worktree, and work there.
    pub worktree: &'static str,
    /// The flags or subcommands that hand the work to a process that is not `gov`'s child.
    pub detached: &'static str,
    /// How the names of its environment variables start.
    pub variable_prefixes: &'static str,
    /// The files and folders that it writes in the workspace by itself.
    pub own_files: &'static str,
    /// How the names of the git refs that it keeps for itself start.
    pub own_refs: &'static [&'static str],
    /// It does not start unless each of these exists or can be written, wherever its folder exists.
    pub required_files: &'static str,
    /// Its administrator's files, which it obeys only if they are root's.
    pub root_policies: fn() -> Vec<PathBuf>,
    /// Whether the user has switched on a sandbox for its commands, which `gov` can neither steer nor try.
    pub sandboxes_commands: fn(args: &Args, workspace: &Path) -> bool,
    pub sandbox: Option<Sandbox>,
}

/// An agent's own sandbox, which its flags make read-only where there is no throwaway layer.
#[derive(Clone, Copy)]
pub struct Sandbox {
    pub name: &'static str,
    /// The arguments, before a command, that run it in this sandbox as it would be while gathering.
    pub trial: fn(args: &Args, layered: bool) -> Vec<OsString>,
}

impl Phases {
    /// An agent with none of the optional traits: `Phases { folder: "-C", ..Phases::new(…) }`.
    pub const fn new(
        request: fn(&Args, bool) -> Request,
        again: fn(Args, Turn) -> Vec<OsString>,
        state: fn() -> Vec<PathBuf>,
    ) -> Self {
        Self {
            request,
            again,
            state,
            allow_edits: "",
            allow_commands: "",
            folder: "",
            folder_first: false,
            more_folders: "",
            worktree: "",
            detached: "",
            variable_prefixes: "",
            own_files: "",
            own_refs: &[],
            required_files: "",
            root_policies: Vec::new,
            sandboxes_commands: |_, _| false,
            sandbox: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::{Agent, claude, codex, gemini, opencode};

    const CLAUDE: &dyn Agent = &claude::Claude;
    const CODEX: &dyn Agent = &codex::Codex;
    const GEMINI: &dyn Agent = &gemini::Gemini;
    const OPENCODE: &dyn Agent = &opencode::OPENCODE;

    fn words(line: &str) -> Vec<OsString> {
        shlex::split(line).unwrap().into_iter().map(OsString::from).collect()
    }

    #[test]
    fn the_task_is_found_wherever_it_stands() {
        for (agent, line, task, full_screen) in [
            (CLAUDE, "-p 'fix it' --allowedTools Bash Edit", Some("fix it"), false),
            (CLAUDE, "--model opus --verbose fix", Some("fix"), true),
            (CLAUDE, "--allowedTools Bash Edit -p -- '--fix it'", Some("--fix it"), false),
            (CLAUDE, "--later-flag value --later-switch 'fix it'", Some("fix it"), true),
            (CLAUDE, "-pc '- fix it'", Some("- fix it"), false),
            (CLAUDE, "--append-system-prompt 'be brief' -p", None, false),
            (CODEX, "-m o3 exec -c a=b --json 'fix it'", Some("fix it"), false),
            (CODEX, "e resume --last fix", Some("fix"), false),
            (CODEX, "exec resume 0199 fix", Some("fix"), false),
            (CODEX, "exec -", None, false),
            (CODEX, "-sread-only 'fix it'", Some("fix it"), true),
            (CODEX, "resume 0199", None, true),
            (GEMINI, "-yp 'fix it'", Some("fix it"), false),
            (GEMINI, "'--prompt=fix a=b' -m flash", Some("fix a=b"), false),
            (GEMINI, "-s fix it", Some("fix it"), true),
            (GEMINI, "-i 'fix it'", Some("fix it"), true),
            (OPENCODE, "--print-logs run -m a/b fix it", Some("fix it"), false),
            (OPENCODE, "project --prompt 'fix it'", Some("fix it"), true),
            (OPENCODE, "project", None, true),
        ] {
            let request =
                (agent.info().phases.request)(&agent.info().grammar.parse(&words(line)), true);
            assert_eq!(
                (request.task.as_deref(), request.full_screen),
                (task, full_screen),
                "{line}"
            );
        }
    }

    #[test]
    fn a_later_turn_keeps_the_users_flags() {
        for (agent, line, resumed, afresh) in [
            (
                CLAUDE,
                "-p task --continue --session-id 1 --allowedTools Bash Edit",
                "Go -p --allowedTools Bash Edit --resume ID".to_owned(),
                "Go -p --allowedTools Bash Edit",
            ),
            (
                CODEX,
                "-m o3 exec task -i a.png --yolo",
                "exec -m o3 --yolo resume ID Go".into(),
                "exec Go -m o3 -i a.png --yolo",
            ),
            (
                CODEX,
                "--search exec -p mine resume --last task",
                "--search exec -p mine fork ID Go".into(),
                "--search exec Go -p mine",
            ),
            (CODEX, "--yolo task", "resume ID Go --yolo".into(), "Go --yolo"),
            (GEMINI, "-y -r 2 -p task", "-y --resume ID --prompt Go".into(), "-y --prompt Go"),
            (GEMINI, "task -m m", "-m m --resume ID".into(), "-m m --prompt-interactive Go"),
            (
                OPENCODE,
                "run -c --auto -- a task",
                "run Go --auto --session ID".into(),
                "run Go --auto",
            ),
            (
                OPENCODE,
                "app --prompt task",
                "app --prompt Go --session ID --mini".into(),
                "app --prompt Go",
            ),
        ] {
            let args = agent.info().grammar.parse(&words(line));
            let full_screen = (agent.info().phases.request)(&args, true).full_screen;
            let again = |conversation| {
                (agent.info().phases.again)(
                    args.clone(),
                    Turn { prompt: "Go", conversation, full_screen },
                )
            };
            assert_eq!(
                [again(Some("ID")), again(None)],
                [words(&resumed), words(afresh)],
                "{line}"
            );
        }
    }

    #[test]
    fn no_flag_of_the_users_outweighs_the_read_only_sandbox_of_codex() {
        for (line, entered) in [
            ("exec --dangerously-bypass-approvals-and-sandbox task", "exec -s read-only task"),
            ("--yolo e --full-auto --sandbox=workspace-write task", "e -s read-only task"),
            ("exec -s danger-full-access resume ID -- task", "exec -s read-only resume ID -- task"),
            ("--approve-for-me -m o3 task", "-s read-only -m o3 task"),
            ("exec -i a b --yolo task", "exec -s read-only --image=a --image=b task"),
            ("resume ID", "resume -s read-only ID"),
        ] {
            let once = codex::args::read_only(&words(line), None);
            assert_eq!(
                [codex::args::read_only(&once, None), once],
                [words(entered), words(entered)]
            );
        }
    }
}
