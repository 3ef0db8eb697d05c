//! Visits every part of a syntax tree that may run, and follows its redirects and folders.

use foldhash::{HashMap, HashMapExt};

use super::Change;
use super::arg::{Arg, Stream};
use super::findings::Findings;
use super::syntax::{self, Compound, MAX_DEPTH, MAX_PIECES, Node, Opening, Part, Redirect, Word};
use super::variables::{Scope, Value};
use super::{Rules, Sorted};

/// Bytes that may be copied or parsed again, beyond a few times the command's own length.
/// Variables and `eval` could otherwise make a short command cost any amount.
const SPARE_BYTES: usize = 1 << 20;

pub struct Walker<'r> {
    pub rules: &'r Rules,
    pub found: Findings,
    pub variables: HashMap<String, Value>,
    /// The functions that the command defines, and whether each one's body has ended.
    pub functions: HashMap<String, bool>,
    /// How many loops are open.
    pub loops: usize,
    /// Where `cd` has led; empty at the start.
    pub folder: String,
    /// Something is sent to `$GOV_FINDINGS` or `$GOV_FACTS`.
    reports: bool,
    depth: usize,
    pieces_left: usize,
    bytes_left: usize,
}

pub fn sort(command: &str, rules: &Rules) -> Sorted {
    let mut walker = Walker {
        rules,
        found: Findings::new(),
        variables: HashMap::new(),
        functions: HashMap::new(),
        loops: 0,
        folder: String::new(),
        reports: false,
        depth: 0,
        pieces_left: MAX_PIECES,
        bytes_left: SPARE_BYTES + 5 * command.len(),
    };
    walker.script(command, &Stream::default());
    let moved = REPORT_FILES.into_iter().find(|name| walker.variables.contains_key(*name));
    if let (true, Some(name)) = (walker.reports, moved) {
        walker.found.write(name, "is set by the command, so output sent there may go to any file");
    }
    walker.found.finish()
}

const REPORT_FILES: [&str; 2] = ["GOV_FINDINGS", "GOV_FACTS"];

impl Walker<'_> {
    /// Parses and visits the whole command, or a script inside it.
    pub fn script(&mut self, text: &str, input: &Stream) -> Stream {
        if !self.spend(text.len()) {
            return Stream::default();
        }
        match syntax::parse(text, self.depth, &mut self.pieces_left) {
            Ok(script) => {
                if script.unfinished {
                    self.unparsed("a here-document has no end mark");
                }
                self.list(&script.commands, input)
            }
            Err(error) => {
                self.unparsed(error);
                Stream::default()
            }
        }
    }

    fn unparsed(&mut self, why: impl std::fmt::Display) {
        let allowed = std::mem::take(&mut self.found.allowed);
        self.found.run("", format_args!("the command cannot be parsed: {why}"));
        self.found.allowed = allowed;
    }

    /// Whether there is room to copy so many `bytes`. If not, the command is no read.
    pub fn spend(&mut self, bytes: usize) -> bool {
        let left = self.bytes_left.checked_sub(bytes);
        self.bytes_left = left.unwrap_or(0);
        if left.is_none() {
            self.unparsed("it grows too large when it is expanded");
        }
        left.is_some()
    }

    pub fn deeper(&mut self, visit: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if self.depth >= MAX_DEPTH {
            self.unparsed(syntax::Error::TooDeep);
            return Stream::default();
        }
        self.depth += 1;
        let output = visit(self);
        self.depth -= 1;
        output
    }

    /// Visits something whose `cd` does not outlast it.
    pub fn subshell(&mut self, visit: impl FnOnce(&mut Self) -> Stream) -> Stream {
        let folder =
            if self.spend(self.folder.len()) { self.folder.clone() } else { String::new() };
        let output = self.deeper(visit);
        self.folder = folder;
        output
    }

    pub fn list(&mut self, nodes: &[Node], input: &Stream) -> Stream {
        let mut all = Stream::NAMES;
        for node in nodes {
            let output = self.node(node, input);
            all.names &= output.names;
            all.partly = output.partly;
            // Which of several commands run is not known, so neither is their text.
            all.text = output.text.filter(|_| nodes.len() == 1);
        }
        all
    }

    fn node(&mut self, node: &Node, input: &Stream) -> Stream {
        match node {
            Node::Simple { words, redirects } => {
                self.redirected(redirects, input, |walker, input| walker.simple(words, input))
            }
            Node::Compound(compound) => self.redirected(&compound.redirects, input, |it, input| {
                if compound.subshell {
                    it.subshell(|it| it.compound(compound, input))
                } else {
                    it.deeper(|it| it.compound(compound, input))
                }
            }),
            Node::Pipeline(stages) => {
                let mut flow = None;
                for stage in stages {
                    let input = flow.as_ref().unwrap_or(input);
                    flow = Some(self.subshell(|walker| walker.node(stage, input)));
                }
                flow.unwrap_or_default()
            }
            Node::Function { name, body } => {
                self.functions.insert(name.clone(), false);
                self.with_parameters(None, |it| it.node(body, &Stream::default()));
                self.functions.insert(name.clone(), true);
                Stream::NAMES
            }
        }
    }

    fn compound(&mut self, compound: &Compound, input: &Stream) -> Stream {
        let args = self.expand_all(&compound.words);
        args.iter().for_each(|arg| self.check_subscript(&arg.text));
        match compound.variable {
            Some(name) if args.is_empty() => self.assign(name, Value::Doubtful, Scope::Shell),
            Some(name) => self.assign(name, Value::one_of(&args), Scope::Shell),
            None => args.iter().for_each(|arg| self.note_counters(&arg.text)),
        }
        self.loops += usize::from(compound.repeats);
        let output = self.list(&compound.body, input);
        self.loops -= usize::from(compound.repeats);
        Stream { text: None, ..output }
    }

    fn simple(&mut self, words: &[Word], input: &Stream) -> Stream {
        let assigns = |word: &&Word| matches!(word.first(), Some(Part::Bare(it)) if syntax::is_assignment(it));
        let (assignments, words) = words.split_at(words.iter().take_while(assigns).count());
        let args = self.expand_all(words);
        let scope = if args.is_empty() { Scope::Shell } else { Scope::Command };
        for word in assignments {
            let assignment = self.expand(word);
            self.assignment(&assignment, scope);
        }
        self.program(&args, input)
    }

    fn redirected(
        &mut self,
        redirects: &[Redirect],
        input: &Stream,
        visit: impl FnOnce(&mut Self, &Stream) -> Stream,
    ) -> Stream {
        let mut own_input = None;
        let mut outputs = Vec::new();
        for redirect in redirects {
            match redirect {
                Redirect::Output { how, is_stdout, target } => {
                    let target = self.expand(target);
                    let is_descriptor = *how == Opening::Duplicate
                        && target.text.bytes().all(|it| it.is_ascii_digit() || it == b'-');
                    if !is_descriptor && !self.is_sink(&target) {
                        outputs.push((*how, *is_stdout, self.path(&target)));
                    }
                }
                Redirect::Input(source) => {
                    let source = self.expand(source);
                    if source.text.starts_with("/dev/tcp/") || source.text.starts_with("/dev/udp/")
                    {
                        self.found.run(source.shown(), "opens a network connection");
                    }
                    self.read_file(&source);
                    own_input = Some(Stream { names: source.computed, ..Stream::default() });
                }
                Redirect::Text(word) => own_input = Some(self.typed_input(word, "\n", false)),
                Redirect::Document { body, strip_tabs } => {
                    own_input = body.get().map(|body| self.typed_input(body, "", *strip_tabs));
                }
            }
        }
        let mut output = visit(self, own_input.as_ref().unwrap_or(input));
        // Of several redirects of stdout, the last gets the text.
        let last = outputs.iter().rposition(|(_, is_stdout, _)| *is_stdout);
        for (index, (how, _, path)) in outputs.into_iter().enumerate() {
            let text = output.text.take_if(|_| Some(index) == last);
            let (operator, change) = match how {
                Opening::Truncate | Opening::Duplicate => (">", Change::Whole(text)),
                Opening::Append => (">>", appending(text)),
                Opening::Update => ("<>", Change::Partial),
            };
            self.found.change(operator, path, change);
        }
        if redirects.iter().any(|it| matches!(it, Redirect::Output { is_stdout: true, .. })) {
            output.text = None;
        }
        output
    }

    fn typed_input(&mut self, word: &Word, end: &str, strip_tabs: bool) -> Stream {
        let mut stream = Stream::of(&self.expand(word));
        stream.text = stream.text.map(|text| match strip_tabs {
            true => text.split_inclusive('\n').map(|line| line.trim_start_matches('\t')).collect(),
            false => text + end,
        });
        stream
    }

    /// Whether writing to `target` changes nothing that lasts.
    pub fn is_sink(&mut self, target: &Arg) -> bool {
        if let Some(path) = target.known() {
            let device = path.strip_prefix("/dev/");
            return matches!(device, Some("null" | "stdout" | "stderr" | "tty" | "fd/1" | "fd/2"));
        }
        let spelt = target.shown().trim_start_matches(['$', '{']);
        let rest = REPORT_FILES.iter().find_map(|name| spelt.strip_prefix(name));
        let is_report = target.text.len() == 1
            && matches!(
                rest,
                Some("" | ":?}" | ":-/dev/null}" | ":-/dev/stdout}" | ":-/dev/stderr}")
            );
        self.reports |= is_report;
        is_report
    }

    /// The path of `file` from where the command starts.
    pub fn path(&mut self, file: &Arg) -> String {
        let file = file.shown();
        let file = file.strip_prefix("./").unwrap_or(file);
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

pub fn appending(text: Option<String>) -> Change {
    text.map_or(Change::Partial, |new| Change::Edit { old: String::new(), new })
}
