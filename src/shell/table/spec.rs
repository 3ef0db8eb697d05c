//! What a row of the table says, and the reading of its clauses.

use super::shared;

/// What a program does when no flag says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Does {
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
    See(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Harmless,
    /// Makes a read of a program that would write or run, as `--dry-run` does.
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
    pub does: Does,
    pub flags: Vec<Flag>,
    /// More operands than this make it a write.
    pub operands: Option<usize>,
    /// Operands from this one on are files that it reads.
    pub files: Option<usize>,
    /// Operands that come before the command of a wrapper.
    pub skip: usize,
    /// Words that, as its only argument, make it print something about itself.
    pub alone: &'static str,
    pub(super) traits: &'static str,
}

impl Spec {
    /// The table is part of the binary and a test reads every row, so a fault in it is a bug.
    pub(super) fn parse(body: &'static str) -> Self {
        let mut clauses = body.split([';', '\n']).map(str::trim).filter(|it| !it.is_empty());
        let does = match clauses.next().map(first_word) {
            Some(("read", "")) => Does::Read,
            Some(("write", "")) => Does::Write,
            Some(("run", "")) => Does::Run,
            Some(("check", "")) => Does::Check,
            Some(("wrap", "")) => Does::Wrap,
            Some(("launch", "")) => Does::Launch,
            Some(("as", words)) => Does::As(words),
            Some(("see", name)) => Does::See(name),
            other => panic!("a row begins with {other:?}"),
        };
        let flags = Vec::new();
        let mut spec =
            Self { does, flags, operands: None, files: None, skip: 0, alone: "", traits: "" };
        let mut effect = Effect::Harmless;
        for clause in clauses {
            let (key, value) = first_word(clause);
            let number = || value.parse().expect("a count is a number");
            match key {
                "operands" => spec.operands = Some(number()),
                "files" => spec.files = Some(number()),
                "skip" => spec.skip = number(),
                "alone" => spec.alone = value,
                "is" => spec.traits = value,
                _ if key.starts_with(['-', '@']) => spec.add_flags(clause, effect),
                _ => {
                    effect = Effect::named(key);
                    spec.add_flags(value, effect);
                }
            }
        }
        spec
    }

    fn add_flags(&mut self, list: &'static str, effect: Effect) {
        for entry in list.split_ascii_whitespace() {
            if entry.starts_with('@') {
                self.flags.extend(&shared(entry).spec().flags);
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
        !self.traits.is_empty() && self.traits.split(' ').any(|it| it == what.name())
    }
}

#[derive(Clone, Copy)]
pub enum Trait {
    /// It prints names or numbers, which are safe to use as another program's operands.
    Naming,
    /// It prints what its input held, or a part of that.
    Filter,
    /// Its flags are whole words after one dash, so `-ab` is not `-a -b`.
    Wordy,
    /// Its flags end at its first operand.
    Ordered,
    /// Even `--help` runs a project's code.
    Scripted,
    /// Any subcommand of it answers `--help` and does no more.
    Helpful,
    /// Flags that its row does not know are harmless, or are left to its judge.
    Lenient,
    /// It is a read only with the flags that its row lists, even if the row lists none.
    Closed,
    /// An operand names something for it to start.
    Bare,
}

impl Trait {
    fn name(self) -> &'static str {
        match self {
            Self::Naming => "naming",
            Self::Filter => "filter",
            Self::Wordy => "wordy",
            Self::Ordered => "ordered",
            Self::Scripted => "scripted",
            Self::Helpful => "helpful",
            Self::Lenient => "lenient",
            Self::Closed => "closed",
            Self::Bare => "bare",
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
