//! Visits every part of a syntax tree that may run, and follows its redirects.

use super::arg::Stream;
use super::change::Change;
use super::classification::Classification;
use super::syntax::{self, Compound, Node, OpenMode, Part, Redirect, Word};
use super::value::{Scope, Value};
use super::walker::{REPORT_FILES, Rules, Walker};

pub fn classify(command: &str, rules: &Rules) -> Classification {
    let mut walker = Walker::new(rules, command.len());
    walker.script(command, &Stream::default());
    let moved = REPORT_FILES.into_iter().find(|name| walker.variables.contains_key(*name));
    if let (true, Some(name)) = (walker.reports, moved) {
        walker.found.write(name, "is set by the command, so output sent there may go to any file");
    }
    walker.found.finish()
}

impl Walker<'_> {
    /// Parses and visits the whole command, or a script inside it.
    pub fn script(&mut self, text: &str, input: &Stream) -> Stream {
        if !self.spend(text.len()) {
            return Stream::default();
        }
        match syntax::parse(text, self.depth, &mut self.tokens_left) {
            Ok(script) => {
                if script.unfinished {
                    self.note_unparsed("a here-document has no end mark");
                }
                self.list(&script.commands, input)
            }
            Err(error) => {
                self.note_unparsed(error);
                Stream::default()
            }
        }
    }

    pub fn list(&mut self, nodes: &[Node], input: &Stream) -> Stream {
        let mut all = Stream::NAMES;
        let commands = || nodes.iter().filter(|node| !matches!(node, Node::Operator(_)));
        let is_alone = commands().count() == 1;
        for node in commands() {
            let output = self.node(node, input);
            all.names &= output.names;
            all.partial = output.partial;
            // Which of several commands run is not known, so neither is their text.
            all.text = output.text.filter(|_| is_alone);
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
                    it.nested(|it| it.compound(compound, input))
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
            Node::Operator(_) => Stream::NAMES,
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
            Some(name) if args.is_empty() => self.assign(name, Value::MaybeFlag, Scope::Shell),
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
                    let is_descriptor = *how == OpenMode::Duplicate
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
                Redirect::HereString(word) => {
                    own_input = Some(self.inline_input(word, "\n", false))
                }
                Redirect::Heredoc { body, strip_tabs } => {
                    own_input = body.get().map(|body| self.inline_input(body, "", *strip_tabs));
                }
            }
        }
        let mut output = visit(self, own_input.as_ref().unwrap_or(input));
        // Of several redirects of stdout, the last gets the text.
        let last = outputs.iter().rposition(|(_, is_stdout, _)| *is_stdout);
        for (index, (how, _, path)) in outputs.into_iter().enumerate() {
            let text = output.text.take_if(|_| Some(index) == last);
            let (operator, change) = match how {
                OpenMode::Truncate | OpenMode::Duplicate => (">", Change::Whole(text)),
                OpenMode::Append => (">>", Change::append(text)),
                OpenMode::Update => ("<>", Change::Partial),
            };
            self.found.change(operator, path, change);
        }
        if redirects.iter().any(|it| matches!(it, Redirect::Output { is_stdout: true, .. })) {
            output.text = None;
        }
        output
    }

    fn inline_input(&mut self, word: &Word, end: &str, strip_tabs: bool) -> Stream {
        let mut stream = Stream::of(&self.expand(word));
        stream.text = stream.text.map(|text| match strip_tabs {
            true => text.split_inclusive('\n').map(|line| line.trim_start_matches('\t')).collect(),
            false => text + end,
        });
        stream
    }
}
