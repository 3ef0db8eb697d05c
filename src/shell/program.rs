//! Classifies one program and its arguments: by the user's rules first, then by the table.

use super::arg::{Arg, Stream, UNKNOWN, has_word};
use super::change::Change;
use super::classification::quote;
use super::expand::WORD_BYTES;
use super::options::Options;
use super::programs::{self, Call};
use super::table::{self, Behaviour, Effect, Row, Spec, Trait};
use super::waits;
use super::walker::Walker;
use crate::kind::Kind;
use crate::text;

/// A program in one of these folders is trusted to be the standard one of its name.
const SYSTEM_FOLDERS: &str = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin \
    /usr/libexec /usr/local/go/bin /opt/homebrew/bin /opt/local/bin /run/current-system/sw/bin /snap/bin \
    /home/linuxbrew/.linuxbrew/bin";

const NO_OPS: &str = "true : echo printf sh bash zsh";
const TRACKERS: [&str; 6] = [
    "bd create",
    "bd new",
    "br create",
    "backlog task create",
    "task-master add-task",
    "task-master add-subtask",
];

impl Walker<'_> {
    /// Classifies a command whose first word is the program.
    pub fn program(&mut self, args: &[Arg], input: &Stream) -> Stream {
        let [first, ..] = args else { return Stream::NAMES };
        let rules = self.rules;
        let matching = rules.commands.iter().filter_map(|(words, kind)| {
            prefix_length(words, args, true).map(|length| (length, *kind, words))
        });
        let starts_with = |words: &&str| prefix_length(words, args, true).is_some();
        self.found.waits |= waits::is_wait(args);
        self.found.informs |= !has_word(NO_OPS, &first.text)
            || args.iter().any(|arg| arg.known().is_none() || arg.many);
        let asks_for_help = || args.iter().any(|arg| has_word("--help -h", &arg.text));
        let tracker = TRACKERS.into_iter().find(starts_with).filter(|_| !asks_for_help());
        self.found.steers |= steers(args) && !asks_for_help();
        let was_allowed = self.found.allowed;
        self.found.allowed |= rules.allow.iter().any(|it| prefix_length(it, args, false).is_some());
        let output = match (matching.max(), self.functions.get(&*first.text)) {
            (Some((_, kind, words)), _) => {
                self.found.reader(words);
                self.found.note(kind, words, format_args!("is `{kind}` in the settings"));
                Stream::default()
            }
            (None, None) if let Some(tracker) = tracker => {
                self.found.tracker = true;
                self.found.note(Kind::Plan, tracker, "adds a task to a tracker");
                Stream::default()
            }
            (None, Some(false)) => {
                self.found.run(&first.text, "calls itself");
                Stream::default()
            }
            // Its body was classified where it was defined.
            (None, Some(true)) if table::program(&first.text).is_none() => Stream::default(),
            (None, _) => self.by_path(first, &args[1..], input),
        };
        self.found.allowed = was_allowed;
        output
    }

    /// As [`Self::program`], for the command that a wrapper starts.
    pub fn wrapped(&mut self, args: &[Arg], input: &Stream) -> Stream {
        if !self.spend(args.iter().map(|arg| WORD_BYTES / 4 + arg.shown().len() / 2).sum()) {
            return Stream::default();
        }
        // Only the shell can call its functions.
        let functions = std::mem::take(&mut self.functions);
        let output = self.nested(|walker| walker.program(args, input));
        self.functions = functions;
        output
    }

    fn by_path(&mut self, program: &Arg, args: &[Arg], input: &Stream) -> Stream {
        let path = program.shown();
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let is_bare = name.len() == path.len();
        let is_wrapper = matches!(name, "gradlew" | "mvnw");
        let row = table::program(name);
        match row {
            _ if is_bare && program.computed => {
                self.found.run(path, "is a program that is named only when the command runs");
            }
            Some(row) if is_bare || has_word(SYSTEM_FOLDERS, folder) => {
                return self.by_row(row, name, args, input);
            }
            Some(row) if name == "gov" && (self.rules.gov.is_at)(path) => {
                return self.by_row(row, name, args, input);
            }
            // `.venv/bin/pytest` is `pytest`, but `bin/ls` is not known to be `ls`.
            Some(row) if folder.ends_with("bin") || is_wrapper => {
                self.launched(path, |walker| walker.by_row(row, name, args, input));
            }
            _ if is_bare => self.found.run(path, "is not a known program"),
            _ => self.found.run(path, "is a script or program with unknown effects"),
        }
        Stream::default()
    }

    /// Visits a program that comes from a project: never a read, but a check if it is named so.
    fn launched(&mut self, launcher: &str, visit: impl FnOnce(&mut Self) -> Stream) {
        let checks = self.found.checks;
        visit(self);
        if self.found.checks == checks {
            self.found.run(launcher, "runs code with unknown effects");
        }
    }

    /// Classifies arguments that a handler has normalised, by the `@` row that has their flags.
    pub fn by_shared_row(&mut self, row: &str, name: &str, args: &[Arg], input: &Stream) -> Stream {
        self.by_row(table::shared(row), name, args, input)
    }

    fn by_row(&mut self, row: &'static Row, name: &str, args: &[Arg], input: &Stream) -> Stream {
        let (mut row, mut args, mut name) = (row, args, name.to_owned());
        let mut prints_names = row.spec().is(Trait::PrintsNames);
        while row.has_subcommands {
            let mut options = Options::default();
            // `cargo +nightly test` chooses a toolchain.
            if name == "cargo" && args.first().is_some_and(|first| first.text.starts_with('+')) {
                args = &args[1..];
            }
            let rest = options.take_flags(row.spec(), args, |word| row.subcommand(word).is_some());
            let Some(word) = rest.first().filter(|_| !options.ended) else { break };
            let Some(below) = row.subcommand(&word.text) else {
                let is_unknown =
                    word.text.starts_with(UNKNOWN) || word.many && word.known().is_some();
                if is_unknown
                    && row.spec().behaviour == Behaviour::Read
                    && options.with_effect(Effect::Read).is_none()
                {
                    self.found.run(&name, "is given a subcommand that the text does not show");
                }
                break;
            };
            // An unknown flag might take the next word for its value.
            self.flag_effects(&name, &options);
            self.require_known_flags(&name, &options);
            name.extend([" ", &word.text]);
            (row, args) = (below, &rest[1..]);
            prints_names |= row.spec().is(Trait::PrintsNames);
        }
        let spec = row.spec();
        if asks_for_info(spec, args) {
            let words: Vec<&str> = args.iter().map(Arg::shown).collect();
            self.found.reader(&format!("{name} {}", words.join(" ")));
            return Stream::default();
        }
        let output = self.by_spec(row, &name, args, input);
        let names = output.names || prints_names || spec.is(Trait::Filter) && input.names;
        Stream { names, ..output }
    }

    fn by_spec(&mut self, row: &Row, name: &str, args: &[Arg], input: &Stream) -> Stream {
        let spec = row.spec();
        let mut options = Options::default();
        if matches!(spec.behaviour, Behaviour::Wrap | Behaviour::Launch) {
            let rest = options.take_flags(spec, args, |_| false);
            self.flag_effects(name, &options);
            self.require_known_flags(name, &options);
            return self.wrapper(spec, name, &options, rest, input);
        }
        // Looking a flag up takes about as long as copying a byte for each flag of the row.
        let flags = args.iter().filter(|arg| arg.text.starts_with('-'));
        if !self.spend(flags.map(|it| it.text.len().min(16)).sum::<usize>() * spec.flags.len() / 8)
        {
            return Stream::default();
        }
        options.take_all(spec, args);
        self.flag_effects(name, &options);
        let says_read = options.with_effect(Effect::Read).is_some();
        let is_sure = options.unknown.is_none() && options.possible_flag.is_none();
        let is_word =
            |word: &&&Arg| word.text.len() < 30 && !word.shown().contains(['=', ' ', '\n']);
        let word = options.operands.first().filter(|_| row.has_subcommands).filter(is_word);
        let subcommand = word.map(|word| format!("{name} {}", word.shown()));
        match spec.behaviour {
            Behaviour::Handler(handler) => {
                if !spec.is(Trait::Lenient) {
                    self.require_known_flags(name, &options);
                }
                self.found.reader(name);
                let call = Call { name, args, options: &options, input };
                return programs::handler(handler).map(|it| it(self, &call)).unwrap_or_default();
            }
            Behaviour::Read => self.reading(spec, name, subcommand.as_deref(), &options),
            _ if says_read && is_sure => self.found.reader(name),
            behaviour
                if behaviour == Behaviour::Check
                    || options.with_effect(Effect::Check).is_some() =>
            {
                self.found.check(name, "runs tests or checks");
            }
            Behaviour::Write => {
                self.found.write(subcommand.as_deref().unwrap_or(name), "makes changes")
            }
            _ => match subcommand {
                Some(name) => self.found.run(&name, "is not known to only read"),
                None => self.found.run(name, "runs code with unknown effects"),
            },
        }
        Stream::default()
    }

    fn wrapper(
        &mut self,
        spec: &Spec,
        name: &str,
        options: &Options,
        operands: &[Arg],
        input: &Stream,
    ) -> Stream {
        let command = operands.get(spec.skip..).unwrap_or_default();
        if options.with_effect(Effect::Read).is_some() {
            self.found.reader(name);
            return Stream::NAMES;
        }
        if spec.behaviour == Behaviour::Launch {
            self.launched(name, |walker| walker.wrapped(command, input));
            return Stream::default();
        }
        self.wrapped(command, input)
    }

    fn reading(&mut self, spec: &Spec, name: &str, subcommand: Option<&str>, options: &Options) {
        let is_strict = spec.is(Trait::Strict)
            || spec.operands.is_some()
            || spec.flags.iter().any(|flag| flag.effect != Effect::Harmless);
        if is_strict && !spec.is(Trait::Lenient) {
            self.require_known_flags(name, options);
        }
        let operands = &options.operands[..];
        if let Some(first) = operands.first().filter(|_| spec.is(Trait::RunsOperand)) {
            self.found.run(name, format!("may start {}", quote(first.shown())));
        }
        if let (Some(most), None) = (spec.operands, options.with_effect(Effect::Read)) {
            let is_extra = operands.len() > most;
            if let (0, Some(subcommand)) = (most, subcommand) {
                self.found.write(subcommand, "makes changes");
            } else if is_extra && options.unknown.is_none() {
                let extra = text::count(most + 1, "operand");
                self.found.write(name, format!("makes changes when it has {extra}"));
            } else if let Some(many) = operands.iter().find(|operand| operand.many) {
                let word = quote(many.shown());
                self.found.run(name, format!("may write if {word} is several words"));
            }
        }
        if let Some(first) = spec.files {
            // `grep -e pattern file` has no pattern among its operands.
            let first = if options.has("-e --regexp -f --file --files") { 0 } else { first };
            operands.iter().skip(first).for_each(|file| self.read_file(file));
        }
        self.found.reader(name);
    }

    fn flag_effects(&mut self, name: &str, options: &Options) {
        for flag in &options.flags {
            let piece = || format!("{name} {}", flag.name);
            match (flag.effect, &flag.value) {
                (Effect::Output, Some(file)) if self.is_sink(file) => {}
                (Effect::Output, Some(file)) => {
                    self.change_file(&piece(), file, Change::Whole(None))
                }
                (Effect::Write | Effect::Output, _) => self.found.write(&piece(), "makes changes"),
                (Effect::Run, _) => self.found.run(&piece(), "can run other code"),
                (Effect::Harmless | Effect::Read | Effect::Check, _) => {}
            }
        }
    }

    fn require_known_flags(&mut self, name: &str, options: &Options) {
        if let Some(flag) = options.unknown {
            let why = format!("has the flag {}, which is not known to be harmless", quote(flag));
            self.found.note(Kind::Run, name, why);
        }
        if let Some(word) = options.possible_flag {
            let why = format!("is given {}, which may turn out to be a flag", quote(word.shown()));
            self.found.run(name, why);
        }
    }
}

/// Whether this is `gov approve`, or a `gov verify` that sets or removes the command.
fn steers(mut args: &[Arg]) -> bool {
    while let Some(length) =
        ["gov try --", "gov try"].iter().find_map(|it| prefix_length(it, args, true))
    {
        args = &args[length..];
    }
    let starts_with = |words| prefix_length(words, args, true).is_some();
    starts_with("gov approve") || starts_with("gov verify") && args.len() > 2
}

/// Whether `args` only ask for help or a version.
fn asks_for_info(spec: &Spec, args: &[Arg]) -> bool {
    let only = match args {
        [only] => only,
        [word, last] if spec.is(Trait::SubcommandHelp) => {
            let is_subcommand = word.text.starts_with(|c: char| c.is_ascii_lowercase());
            return is_subcommand && matches!(&*last.text, "--help" | "-h");
        }
        _ => return false,
    };
    let is_usual = matches!(&*only.text, "--help" | "--version") && !spec.is(Trait::HelpRunsCode);
    is_usual || !only.text.is_empty() && has_word(spec.info, &only.text)
}

/// How many words `prefix` has, if `args` begin with them.
fn prefix_length(prefix: &str, args: &[Arg], by_basename: bool) -> Option<usize> {
    let mut length = 0;
    for word in prefix.split_whitespace() {
        let arg = args.get(length)?.shown();
        let fits = arg == word
            || length == 0
                && arg.rsplit_once('/').is_some_and(|(folder, name)| {
                    name == word
                        && (by_basename
                            || has_word(SYSTEM_FOLDERS, folder)
                            || folder.ends_with("bin"))
                })
            || length == 0 && word.contains('/') && {
                arg.trim_start_matches("./") == word.trim_start_matches("./")
            };
        if !fits {
            return None;
        }
        length += 1;
    }
    (length > 0).then_some(length)
}
