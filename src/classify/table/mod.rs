//! The table of what each program does. `docs/commands.md` gives the format of its rows.
//!
//! The rows are plain text, so they cost nothing when the binary starts. The first lookup indexes
//! their heads, and a row's flags are read only when a command names it.

use std::sync::{LazyLock, OnceLock};

use foldhash::{HashMap, HashMapExt};

const FILES: [&str; 6] = [
    include_str!("shell.txt"),
    include_str!("files.txt"),
    include_str!("system.txt"),
    include_str!("git.txt"),
    include_str!("languages.txt"),
    include_str!("services.txt"),
];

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
    traits: &'static str,
}

pub struct Row {
    id: usize,
    /// All that follows the colon of its head.
    body: &'static str,
    pub has_subcommands: bool,
    spec: OnceLock<Spec>,
}

struct Table {
    rows: Vec<Row>,
    /// From a row and a word to the row of that subcommand.
    index: HashMap<(usize, &'static str), usize>,
}

/// The parent of programs in [`Table::index`].
const TOP: usize = usize::MAX;

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table { rows: Vec::with_capacity(1024), index: HashMap::with_capacity(3500) };
    for (head, body) in FILES.into_iter().flat_map(rows) {
        let (above, names) = head.rsplit_once(' ').unwrap_or(("", head));
        let parent = above.split_ascii_whitespace().fold(TOP, |parent, word| {
            *table.index.get(&(parent, word)).expect("a row follows the row of its program")
        });
        if let Some(parent) = table.rows.get_mut(parent) {
            parent.has_subcommands = true;
        }
        let id = table.rows.len();
        table.rows.push(Row { id, body, has_subcommands: false, spec: OnceLock::new() });
        for name in names.split('|') {
            let earlier = table.index.insert((parent, name), id);
            debug_assert!(earlier.is_none(), "`{above} {name}` has two rows");
        }
    }
    table
});

/// The head and body of each row. A row goes on as long as its lines are indented.
fn rows(file: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', file.as_bytes());
    ends.filter(|&end| file.as_bytes().get(end + 1) != Some(&b' ')).filter_map(move |end| {
        let row = &file[std::mem::replace(&mut start, end + 1)..end];
        row.split_once(": ").filter(|_| !row.starts_with('#'))
    })
}

fn find(parent: usize, word: &str) -> Option<&'static Row> {
    let index: &HashMap<(usize, &str), usize> = &TABLE.index;
    index.get(&(parent, word)).map(|&id| &TABLE.rows[id])
}

pub fn program(name: &str) -> Option<&'static Row> {
    // `python3.13` and `pip3` are `python` and `pip`.
    let unversioned = || match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        stem @ ("python" | "pip" | "pypy" | "ruby" | "perl" | "php" | "lua") => find(TOP, stem),
        _ => None,
    };
    find(TOP, name).filter(|_| !name.starts_with('@')).or_else(unversioned).map(Row::resolved)
}

/// A row whose name begins with `@`: flags that several rows or a judge share.
pub fn shared(name: &str) -> &'static Row {
    find(TOP, name).expect("`@` names a row")
}

impl Row {
    pub fn subcommand(&self, word: &str) -> Option<&'static Row> {
        self.has_subcommands.then(|| find(self.id, word)).flatten().map(Row::resolved)
    }

    fn resolved(&'static self) -> &'static Row {
        let Does::As(words) = self.spec().does else { return self };
        let row = words.split(' ').try_fold(TOP, |parent, word| Some(find(parent, word)?.id));
        &TABLE.rows[row.expect("`as` names a row")]
    }

    pub fn spec(&self) -> &Spec {
        self.spec.get_or_init(|| Spec::parse(self.body))
    }
}

impl Spec {
    /// The table is part of the binary and a test reads every row, so a fault in it is a bug.
    fn parse(body: &'static str) -> Self {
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
    /// Flags that its row does not know are left to its judge.
    Lenient,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_well_formed() {
        use Trait::*;
        for row in &TABLE.rows {
            let spec = row.resolved().spec();
            assert!(!matches!(spec.does, Does::As(_)), "an alias of an alias:{}", row.body);
            if let Does::See(name) = spec.does {
                assert!(crate::classify::programs::judge(name).is_some(), "no judge `{name}`");
            }
            let traits = [Naming, Filter, Wordy, Ordered, Scripted, Helpful, Lenient];
            let known = traits.into_iter().filter(|it| spec.is(*it)).count();
            assert_eq!(known, spec.traits.split_whitespace().count(), "{}", spec.traits);
            for flag in &spec.flags {
                assert!(flag.name.starts_with('-'), "`{}` in{}", flag.name, row.body);
                let takes_file = flag.effect != Effect::Output || flag.takes != Takes::Nothing;
                assert!(takes_file, "`{}` takes no file in{}", flag.name, row.body);
            }
        }
    }
}
