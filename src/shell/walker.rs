//! The state of one classification: the shell's folder and variables, and the limits on work.
//!
//! Shell syntax is recursive, so `walk`, `expand`, `variables` and `program` each add methods to it.

use foldhash::{HashMap, HashMapExt};

use super::arg::{Arg, Stream};
use super::change::Change;
use super::classification::Findings;
use super::syntax::{self, MAX_DEPTH, MAX_TOKENS};
use super::value::Value;
use crate::kind::Kind;

pub const REPORT_FILES: [&str; 2] = ["GOV_FINDINGS", "GOV_FACTS"];

/// What the user adds to the built-in table.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// `[commands]`: a program, or its first words, and the kind that it has.
    pub commands: Vec<(String, Kind)>,
    /// `--allow`: first words of commands that may run while the kernel keeps the workspace read-only.
    pub allow: Vec<String>,
    pub gov: OwnBinary,
}

/// Where `gov` itself is, which only the machine can tell.
#[derive(Clone, Copy, Debug)]
pub struct OwnBinary {
    /// Whether a path, as a command spells it, leads to it.
    pub is_at: fn(&str) -> bool,
    /// The word by which a shell can start it.
    pub word: fn() -> String,
    /// Its quoted path, for a login shell that resets `PATH`.
    pub path: fn() -> String,
}

impl Default for OwnBinary {
    fn default() -> Self {
        Self { is_at: |_| false, word: || "gov".into(), path: || "gov".into() }
    }
}

/// Bytes that may be copied or parsed again, beyond a few times the command's own length.
/// Variables and `eval` could otherwise make a short command cost any amount.
const EXTRA_BYTES: usize = 1 << 20;

pub struct Walker<'r> {
    pub rules: &'r Rules,
    pub found: Findings,
    pub variables: HashMap<String, Value>,
    /// The functions that the command defines, and whether each one's body has ended.
    pub functions: HashMap<String, bool>,
    /// How many loops are open.
    pub loops: usize,
    /// The current folder after any `cd`; empty at the start.
    pub folder: String,
    /// Something is sent to `$GOV_FINDINGS` or `$GOV_FACTS`.
    pub reports: bool,
    pub depth: usize,
    pub tokens_left: usize,
    bytes_left: usize,
}

impl<'r> Walker<'r> {
    pub fn new(rules: &'r Rules, command_length: usize) -> Self {
        Self {
            rules,
            found: Findings::default(),
            variables: HashMap::new(),
            functions: HashMap::new(),
            loops: 0,
            folder: String::new(),
            reports: false,
            depth: 0,
            tokens_left: MAX_TOKENS,
            bytes_left: EXTRA_BYTES + 5 * command_length,
        }
    }

    pub fn note_unparsed(&mut self, why: impl std::fmt::Display) {
        let allowed = std::mem::take(&mut self.found.allowed);
        self.found.run("", format_args!("the command cannot be parsed: {why}"));
        self.found.allowed = allowed;
    }

    /// Whether there is room to copy so many `bytes`. If not, the command counts as `run`.
    pub fn spend(&mut self, bytes: usize) -> bool {
        let left = self.bytes_left.checked_sub(bytes);
        self.bytes_left = left.unwrap_or(0);
        if left.is_none() {
            self.note_unparsed("it grows too large when it is expanded");
        }
        left.is_some()
    }

    pub fn copy(&mut self, input: &Stream) -> Stream {
        let fits = self.spend(input.text.as_ref().map_or(0, String::len));
        if fits { input.clone() } else { Stream::default() }
    }

    pub fn nested(&mut self, visit: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if self.depth >= MAX_DEPTH {
            self.note_unparsed(syntax::Error::TooDeep);
            return Stream::default();
        }
        self.depth += 1;
        let output = visit(self);
        self.depth -= 1;
        output
    }

    /// Visits a subshell, and then undoes any `cd` in it.
    pub fn subshell(&mut self, visit: impl FnOnce(&mut Self) -> Stream) -> Stream {
        let folder =
            if self.spend(self.folder.len()) { self.folder.clone() } else { String::new() };
        let output = self.nested(visit);
        self.folder = folder;
        output
    }

    /// Whether writing to `target` changes nothing that lasts.
    pub fn is_sink(&mut self, target: &Arg) -> bool {
        if let Some(path) = target.known() {
            let device = path.strip_prefix("/dev/");
            return matches!(device, Some("null" | "stdout" | "stderr" | "tty" | "fd/1" | "fd/2"));
        }
        let spelling = target.shown().trim_start_matches(['$', '{']);
        let rest = REPORT_FILES.iter().find_map(|name| spelling.strip_prefix(name));
        let defaults = ["", ":?}", ":-/dev/null}", ":-/dev/stdout}", ":-/dev/stderr}"];
        let is_report = target.text.len() == 1 && rest.is_some_and(|it| defaults.contains(&it));
        self.reports |= is_report;
        is_report
    }

    /// The path of `file` from where the command starts.
    pub fn path(&mut self, file: &Arg) -> String {
        let file = file.shown();
        let file = file.strip_prefix("./").unwrap_or(file);
        if let Some(rest) = file.strip_prefix("${HOME}").or(file.strip_prefix("$HOME"))
            && (rest.is_empty() || rest.starts_with('/'))
        {
            return format!("~{rest}");
        }
        let is_rooted = file.starts_with(['/', '~', '$']);
        if is_rooted || self.folder.is_empty() || !self.spend(self.folder.len()) {
            return file.to_owned();
        }
        let (mut folder, mut file) = (self.folder.trim_end_matches('/'), file);
        while let Some(below) = file.strip_prefix("../").or((file == "..").then_some("")) {
            let (above, last) = folder.rsplit_once('/').unwrap_or(("", folder));
            if matches!(last, "" | "." | "..") || last.starts_with(['~', '$']) {
                break;
            }
            (folder, file) = (above, below);
        }
        if folder.is_empty() && !self.folder.starts_with('/') {
            return file.to_owned();
        }
        format!("{folder}/{file}")
    }

    pub fn read_file(&mut self, file: &Arg) {
        if file.text != "-" && !file.text.starts_with("/dev/") {
            let path = self.path(file);
            self.found.reads.push(path);
        }
    }

    pub fn change_file(&mut self, program: &str, file: &Arg, change: Change) {
        let path = self.path(file);
        self.found.change(program, path, change);
    }
}
