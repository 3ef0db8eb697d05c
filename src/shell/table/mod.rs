//! The table of what each program does. `docs/internals/shell-table.md` gives the format of its rows.
//!
//! The rows are plain text, so they cost nothing when the binary starts. The first lookup indexes
//! their heads, and a row's flags are read only when a command names it.

mod spec;

use std::sync::{LazyLock, OnceLock};

use foldhash::{HashMap, HashMapExt};
pub use spec::{Behaviour, Effect, Flag, Spec, Takes, Trait};

const FILES: [&str; 6] = [
    include_str!("shell.txt"),
    include_str!("files.txt"),
    include_str!("system.txt"),
    include_str!("git.txt"),
    include_str!("languages.txt"),
    include_str!("services.txt"),
];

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

/// A row whose name begins with `@`: flags that several rows or a handler share.
pub fn shared(name: &str) -> &'static Row {
    find(TOP, name).expect("`@` names a row")
}

impl Row {
    pub fn subcommand(&self, word: &str) -> Option<&'static Row> {
        self.has_subcommands.then(|| find(self.id, word)).flatten().map(Row::resolved)
    }

    fn resolved(&'static self) -> &'static Row {
        let Behaviour::As(words) = self.spec().behaviour else { return self };
        let row = words.split(' ').try_fold(TOP, |parent, word| Some(find(parent, word)?.id));
        &TABLE.rows[row.expect("`as` names a row")]
    }

    pub fn spec(&self) -> &Spec {
        self.spec.get_or_init(|| Spec::parse(self.body, |name| &shared(name).spec().flags))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_well_formed() {
        for row in &TABLE.rows {
            let spec = row.resolved().spec();
            let is_alias = matches!(spec.behaviour, Behaviour::As(_));
            assert!(!is_alias, "an alias of an alias:{}", row.body);
            if let Behaviour::Handler(name) = spec.behaviour {
                assert!(crate::shell::programs::handler(name).is_some(), "no handler `{name}`");
            }
            for flag in &spec.flags {
                assert!(flag.name.starts_with('-'), "`{}` in{}", flag.name, row.body);
                let takes_file = flag.effect != Effect::Output || flag.takes != Takes::Nothing;
                assert!(takes_file, "`{}` takes no file in{}", flag.name, row.body);
            }
        }
    }
}
