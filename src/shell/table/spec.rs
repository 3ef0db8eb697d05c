//! The parsed form of one row of the table.

/// What a program does when no flag says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    Read,
    Write,
    Run,
    /// A `run` that is a well-known test or check.
    Check,
    /// Runs its operands as a command, and adds nothing.
    Wrap,
    /// Runs its operands as a command from a project's own environment.
    Launch,
    /// Is another name for these words.
    As(&'static str),
    /// The function of this name in `programs` decides.
    Handler(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Harmless,
    /// Turns a program that would write or run into a read, as `--dry-run` does.
    Read,
    Check,
    Run,
    Write,
    /// Its value is a file that is written.
    Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// `-k=`: a value, attached or as the next word.
    Value,
    /// `-U?`: a value only if it is attached.
    Attached,
}

#[derive(Clone, Copy, Debug)]
pub struct Flag {
    pub name: &'static str,
    pub takes: Takes,
    /// The entry holds only for this value, or with a closing `*` for values that begin so.
    pub only: Option<&'static str>,
    pub effect: Effect,
}

#[derive(Debug)]
pub struct Spec {
    pub behaviour: Behaviour,
    pub flags: Vec<Flag>,
    /// More operands than this make it a write.
    pub operands: Option<usize>,
    /// Operands from this one on are files that it reads.
    pub files: Option<usize>,
    /// Operands that come before the command of a wrapper.
    pub skip: usize,
    /// Words that, as its only argument, make it print something about itself.
    pub info: &'static str,
    traits: Vec<Trait>,
}

/// Looks up the flags of an `@` row.
type SharedFlags = fn(&str) -> &'static [Flag];

impl Spec {
    /// The table is part of the binary and a test reads every row, so a fault in it is a bug.
    pub(super) fn parse(body: &'static str, shared: SharedFlags) -> Self {
        let mut clauses = body.split([';', '\n']).map(str::trim).filter(|it| !it.is_empty());
        let behaviour = match clauses.next().map(first_word) {
            Some(("read", "")) => Behaviour::Read,
            Some(("write", "")) => Behaviour::Write,
            Some(("run", "")) => Behaviour::Run,
            Some(("check", "")) => Behaviour::Check,
            Some(("wrap", "")) => Behaviour::Wrap,
            Some(("launch", "")) => Behaviour::Launch,
            Some(("as", words)) => Behaviour::As(words),
            Some(("handler", name)) => Behaviour::Handler(name),
            other => panic!("a row begins with {other:?}"),
        };
        let (flags, traits) = Default::default();
        let mut spec =
            Self { behaviour, flags, operands: None, files: None, skip: 0, info: "", traits };
        let mut effect = Effect::Harmless;
        for clause in clauses {
            let (key, value) = first_word(clause);
            let number = || value.parse().expect("a count is a number");
            match key {
                "operands" => spec.operands = Some(number()),
                "files" => spec.files = Some(number()),
                "skip" => spec.skip = number(),
                "info" => spec.info = value,
                "is" => spec.traits = value.split(' ').map(Trait::named).collect(),
                _ if key.starts_with(['-', '@']) => spec.add_flags(clause, effect, shared),
                _ => {
                    effect = Effect::named(key);
                    spec.add_flags(value, effect, shared);
                }
            }
        }
        spec
    }

    fn add_flags(&mut self, list: &'static str, effect: Effect, shared: SharedFlags) {
        for entry in list.split_ascii_whitespace() {
            if entry.starts_with('@') {
                self.flags.extend(shared(entry));
                continue;
            }
            let (name, takes, only) = match (entry.split_once('='), entry.strip_suffix('?')) {
                (Some((name, only)), _) => {
                    let only = Some(only).filter(|only| !only.is_empty());
                    match name.strip_suffix('?') {
                        Some(name) => (name, Takes::Attached, only),
                        None => (name, Takes::Value, only),
                    }
                }
                (None, Some(name)) if name != "-" => (name, Takes::Attached, None),
                _ => (entry, Takes::Nothing, None),
            };
            self.flags.push(Flag { name, takes, only, effect });
        }
    }

    pub fn is(&self, what: Trait) -> bool {
        self.traits.contains(&what)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    /// It prints names or numbers, which are safe to use as another program's operands.
    PrintsNames,
    /// It prints what its input held, or a part of that.
    Filter,
    /// Its flags are whole words after one dash, so `-ab` is not `-a -b`.
    SingleDash,
    /// Its flags end at its first operand.
    FlagsFirst,
    /// Even `--help` runs a project's code.
    HelpRunsCode,
    /// Any subcommand of it answers `--help` and does no more.
    SubcommandHelp,
    /// Flags that its row does not know are harmless, or are left to its handler.
    Lenient,
    /// It is a read only with the flags that its row lists, even if the row lists none.
    Strict,
    /// An operand names something for it to start.
    RunsOperand,
}

impl Trait {
    fn named(name: &str) -> Self {
        match name {
            "prints-names" => Self::PrintsNames,
            "filter" => Self::Filter,
            "single-dash" => Self::SingleDash,
            "flags-first" => Self::FlagsFirst,
            "help-runs-code" => Self::HelpRunsCode,
            "subcommand-help" => Self::SubcommandHelp,
            "lenient" => Self::Lenient,
            "strict" => Self::Strict,
            "runs-operand" => Self::RunsOperand,
            _ => panic!("a row has the trait `{name}`"),
        }
    }
}

impl Effect {
    fn named(key: &str) -> Self {
        match key {
            "flags" => Self::Harmless,
            "read" => Self::Read,
            "check" => Self::Check,
            "run" => Self::Run,
            "write" => Self::Write,
            "output" => Self::Output,
            _ => panic!("a row has the clause `{key}`"),
        }
    }
}

fn first_word(clause: &str) -> (&str, &str) {
    clause.split_once(' ').unwrap_or((clause, ""))
}
