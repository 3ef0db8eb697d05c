//! Sorting shell commands: everyday ones, and the largest and deepest that anybody could send.
//! And what `gov try` adds to running one.

use std::hint::black_box;

use crate::sandbox::Sandbox;
use crate::shell::{Rules, classify};
use crate::timing::{median, quietly, race, row, time};

const LISTS: [&str; 3] = [
    include_str!("../cli/classify/local_reads.txt"),
    include_str!("../cli/classify/local_writes.txt"),
    include_str!("../cli/classify/kinds.txt"),
];
const MEGABYTE: usize = 1 << 20;

pub fn run() {
    let rules = Rules::default();
    let sort = |command: &str| drop(black_box(classify(black_box(command), &rules)));
    let typical = |command: &str| race(9, [&mut || sort(command)])[0];
    row(
        "the first command, which indexes the table",
        format!("{:.1?}", time(|| sort("git status"))),
    );

    let lines = LISTS.iter().flat_map(|list| list.lines());
    let is_case = |line: &&str| !line.is_empty() && !line.starts_with(['#', '[']);
    let times: Vec<_> = lines.filter(is_case).map(|it| typical(&it.replace('⏎', "\n"))).collect();
    let (count, slowest) = (times.len(), times.iter().copied().max().unwrap());
    row(&format!("one command, median of {count}"), format!("{:.1?}", median(times)));
    row("one command, the slowest of them", format!("{slowest:.1?}"));

    let filled = |(start, unit, end): (&str, &str, &str)| {
        format!("{start}{}{end}", unit.repeat(MEGABYTE / unit.len()))
    };
    let document = filled(("cat > PLAN.md <<'EOF'\n", "- [ ] one more step\n", "EOF"));
    row("1 MB here-document", format!("{:.1?}", typical(&document)));
    let slowest = |what: &str, commands: &mut dyn Iterator<Item = (&str, String)>| {
        let (took, unit) = commands.map(|(unit, command)| (typical(&command), unit)).max().unwrap();
        row(&format!("{what}, the slowest shape ({unit:?})"), format!("{took:.1?}"));
    };
    slowest("1 MB of command", &mut LONG.into_iter().map(|shape| (shape.1, filled(shape))));
    let nested =
        |open: &str, close: &str| format!("{}ls{}", open.repeat(10_000), close.repeat(10_000));
    slowest(
        "10,000 levels",
        &mut DEEP.into_iter().map(|(open, close)| (open, nested(open, close))),
    );
    sealing();
}

fn sealing() {
    for files in [1, 100_000] {
        let sandbox = Sandbox::under("/var/tmp");
        for number in 0..files {
            sandbox.write(format!("src/{}/{number}.py", number / 100), "x = 1\n");
        }
        let mut sealed = sandbox.command(&["try", "--", "true"]);
        let what = format!("`gov try` adds, in a workspace of {files} files");
        if !sealed.output().unwrap().status.success() {
            return row(&what, "skipped: it cannot seal here");
        }
        let mut bare = sandbox.program("true");
        let [bare, sealed] = race(51, [&mut || quietly(&mut bare), &mut || quietly(&mut sealed)]);
        row(&what, format!("{:.1?}", sealed.saturating_sub(bare)));
    }
}

/// A start, what is repeated, and an end.
const LONG: [(&str, &str, &str); 14] = [
    ("", "ls;", ""),
    ("", "git log --oneline -5 -- src/some/rather/long/path/to/a/file.rs; ", ""),
    ("", "grep -n 'some pattern' src/some/rather/long/path/to/a/file.rs | ", "cat"),
    ("", "cd some/rather/long/path/to/a/folder/in/the/tree && touch a && ", "ls"),
    ("", "some_long_variable=some/rather/long/path/to/a/file.rs; ", ""),
    ("", "\n", ""),
    ("echo ", "a", ""),
    ("echo ", "$a", ""),
    ("rm ", "some/rather/long/path.rs ", ""),
    ("git log ", "--simplify-by-decoration ", ""),
    ("sed -i '", "s/a/b/;", "' a"),
    ("awk '", "(a)+", "'"),
    ("cat <<E\n", "\\$\n", "E"),
    ("apply_patch <<'E'\n", "*** Delete File: a\n", "E"),
];

const DEEP: [(&str, &str); 8] = [
    ("( ", " )"),
    ("(", ""),
    ("echo $(", ")"),
    ("echo ${a:-", "}"),
    ("case a in a) ", ";; esac"),
    ("env ", ""),
    ("eval ", ""),
    ("xargs ", ""),
];
