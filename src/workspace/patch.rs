//! Shows changes as a patch that `git apply` takes.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::Context;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use foldhash::HashSet;
use imara_diff::{Algorithm, Diff, Hunk, InternedInput};
use sha2::Digest;

use super::record::Effects;
use super::store::Store;
use super::tree::{Change, Node, RelPath, changes_to_list};
use crate::git::Repository;

/// A larger file is treated as a binary one.
pub const MAX_TEXT_SIZE: usize = 16 << 20;
/// `git apply` takes no patch of 1 GiB, and a binary one holds both sides, a quarter larger.
const MAX_SIZE: u64 = 256 << 20;
const LINK: u32 = 0o120000;

/// What a patch says of a binary file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Name,
    Contents,
}

/// Calls `show` with the patch of each changed file. Describes what a patch cannot carry.
pub fn write(
    effects: &Effects,
    root: &Path,
    store: &Store,
    binary: Binary,
    mut show: impl FnMut(&[u8]) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<String>> {
    let sha256 = Repository::at(root).is_some_and(|found| found.uses_sha256());
    let size = |node: &Node| node.digest().and_then(|digest| store.length(&digest));
    let is_too_large = |it: &Change| size(&it.old).max(size(&it.new)) > Some(MAX_SIZE);
    let is_ignored = |it: &Change| effects.ignored.binary_search(&it.path).is_ok();
    let shown: Vec<_> = effects.changes.iter().filter(|it| !is_ignored(it)).cloned().collect();
    let is_stuck = |change: &Change| is_too_large(change) || is_ignored(change);
    let (mut missing, unemptied) = (not_in_patch(&shown), unemptied(effects, is_stuck));
    for change @ Change { path, old, new } in &shown {
        if is_gits_own(path) {
            continue;
        } else if is_too_large(change) {
            missing.push(format!("{path} (over 256 MiB)"));
            continue;
        } else if new.is_stored() && !new.is_folder() && unemptied.contains(path) {
            missing.push(format!("{path} (in place of a folder that a patch cannot empty)"));
            continue;
        }
        let side = |node| Side::of(node, store).with_context(|| format!("cannot show {path}"));
        let mut patch = Patch { out: Vec::new(), path, binary, sha256 };
        match (side(old)?, side(new)?) {
            (old, new) if old == new => continue,
            // To git, a file that becomes a link is deleted and created.
            (Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
                patch.write(Some(&old), None)?;
                patch.write(None, Some(&new))?;
            }
            (old, new) => patch.write(old.as_ref(), new.as_ref())?,
        }
        show(&patch.out)?;
    }
    Ok(missing)
}

/// `git apply` refuses a whole patch that has such a path.
fn is_gits_own(path: &RelPath) -> bool {
    path.names()
        .any(|name| name.eq_ignore_ascii_case(b".git") || name.eq_ignore_ascii_case(b"git~1"))
}

/// The folders from before that hold something which a patch cannot delete. `git apply` would fail
/// halfway through a patch that put a file in the place of one.
fn unemptied(effects: &Effects, is_skipped: impl Fn(&Change) -> bool) -> HashSet<RelPath> {
    let old = || effects.changes.iter().filter(|change| change.old != Node::Absent);
    let filled: HashSet<_> = old().map(|change| change.path.parent()).collect();
    let is_empty = |it: &Change| it.old.is_folder() && !filled.contains(&it.path);
    let stuck = old().filter(|it| is_gits_own(&it.path) || is_skipped(it) || is_empty(it));
    let stuck = stuck.chain(&effects.left_out).chain(&effects.lost).map(|change| &change.path);
    let moved = effects.moved_in().filter_map(|found| found.was.as_ref());
    stuck.chain(moved).flat_map(RelPath::ancestors).collect()
}

/// Describes each part of `changes` that git's patch format cannot express.
fn not_in_patch(changes: &[Change]) -> Vec<String> {
    let filled: HashSet<_> = changes.iter().map(|change| change.path.parent()).collect();
    let describe = |Change { path, old, new }: &Change| {
        // Git makes a file with these modes, less the umask.
        let is_usual = |mode: u32| matches!(mode, 0o644 | 0o664 | 0o755 | 0o775);
        let what = match (old, new) {
            _ if is_gits_own(path) => "git's own data".to_owned(),
            (Node::Folder { .. }, Node::Folder { mode }) => format!("a folder's mode, {mode:o}"),
            (Node::Folder { .. }, Node::Absent) | (Node::Absent, Node::Folder { .. }) => {
                "an empty folder".to_owned()
            }
            (_, Node::Folder { .. }) if !filled.contains(path) => "an empty folder".to_owned(),
            (Node::File { mode: was, .. }, Node::File { mode, .. })
                if was != mode && (was ^ mode) & 0o100 == 0 =>
            {
                format!("mode {mode:o}")
            }
            (_, Node::File { mode, .. }) if !is_usual(*mode) => format!("mode {mode:o}"),
            (_, Node::LeftOut(why)) => why.describe().to_owned(),
            _ => return None,
        };
        Some(format!("{path} ({what})"))
    };
    let mut named: Vec<_> = changes_to_list(changes).into_iter().filter_map(describe).collect();
    let mut repositories: Vec<_> = changes.iter().filter_map(|it| it.path.git_folder()).collect();
    repositories.dedup();
    named.extend(repositories.iter().map(|git| format!("{git} (git's own data)")));
    named
}

#[derive(PartialEq, Eq)]
struct Side {
    /// As git has it.
    mode: u32,
    bytes: Vec<u8>,
}

impl Side {
    fn of(node: &Node, store: &Store) -> anyhow::Result<Option<Self>> {
        Ok(match node {
            Node::Link(target) => {
                Some(Self { mode: LINK, bytes: target.0.as_encoded_bytes().into() })
            }
            Node::File { mode, digest } => {
                let mut bytes = Vec::new();
                store.get(digest, &mut bytes)?;
                Some(Self { mode: if mode & 0o100 == 0 { 0o100644 } else { 0o100755 }, bytes })
            }
            Node::Absent | Node::Folder { .. } | Node::LeftOut(_) => None,
        })
    }
}

struct Patch<'a> {
    out: Vec<u8>,
    path: &'a RelPath,
    binary: Binary,
    sha256: bool,
}

impl Patch<'_> {
    fn write(&mut self, old: Option<&Side>, new: Option<&Side>) -> io::Result<()> {
        let (out, a, b) = (&mut self.out, quoted("a/", self.path), quoted("b/", self.path));
        writeln!(out, "diff --git {a} {b}")?;
        match (old, new) {
            (None, Some(new)) => writeln!(out, "new file mode {:o}", new.mode)?,
            (Some(old), None) => writeln!(out, "deleted file mode {:o}", old.mode)?,
            (Some(old), Some(new)) if old.mode != new.mode => {
                writeln!(out, "old mode {:o}\nnew mode {:o}", old.mode, new.mode)?;
            }
            _ => {}
        }
        let name = |side: Option<&Side>, name| side.map_or("/dev/null".to_owned(), |_| name);
        let (a, b) = (name(old, a), name(new, b));
        let [before, after] = [old, new].map(|side| side.map_or(&[][..], |side| &side.bytes));
        if before == after {
            Ok(())
        } else if is_text(before) && is_text(after) {
            // `patch` reads a name with a space up to the next tab.
            let end = |name: &str| if name.contains(' ') { "\t" } else { "" };
            writeln!(out, "--- {a}{}\n+++ {b}{}", end(&a), end(&b))?;
            write_hunks(out, before, after)
        } else if self.binary == Binary::Name {
            writeln!(out, "Binary files {a} and {b} differ")
        } else {
            let [from, to] = [old, new].map(|side| blob_id(side, self.sha256));
            writeln!(out, "index {from}..{to}\nGIT binary patch")?;
            write_literal(out, after)?;
            write_literal(out, before)
        }
    }
}

/// Git applies a binary patch only to contents with the id that it names.
fn blob_id(side: Option<&Side>, sha256: bool) -> String {
    let Some(Side { bytes, .. }) = side else { return "0".repeat(if sha256 { 64 } else { 40 }) };
    let header = format!("blob {}\0", bytes.len());
    if sha256 {
        let id = sha2::Sha256::new().chain_update(header).chain_update(bytes).finalize();
        return id.iter().map(|byte| format!("{byte:02x}")).collect();
    }
    let mut hasher = sha1_smol::Sha1::from(header);
    hasher.update(bytes);
    hasher.digest().to_string()
}

/// The bytes deflated, in git's base 85. Each line starts with a letter for the number of its bytes.
fn write_literal(out: &mut Vec<u8>, bytes: &[u8]) -> io::Result<()> {
    const DIGITS: &[u8; 85] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    writeln!(out, "literal {}", bytes.len())?;
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflated.write_all(bytes)?;
    for line in deflated.finish()?.chunks(52) {
        out.push(DIGITS[9 + line.len()]);
        for group in line.chunks(4) {
            let value = u32::from_be_bytes(std::array::from_fn(|at| *group.get(at).unwrap_or(&0)));
            out.extend(
                [4, 3, 2, 1, 0].map(|place| DIGITS[(value / 85u32.pow(place) % 85) as usize]),
            );
        }
        out.push(b'\n');
    }
    writeln!(out)
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.len() <= MAX_TEXT_SIZE && !bytes.contains(&0)
}

/// How many lines were added and removed. `None` for a binary file.
pub fn count_lines(old: &[u8], new: &[u8]) -> Option<(u32, u32)> {
    let compute = || Diff::compute(Algorithm::Myers, &InternedInput::new(old, new));
    let diff = (is_text(old) && is_text(new)).then(compute)?;
    Some((diff.count_additions(), diff.count_removals()))
}

fn write_hunks(out: &mut Vec<u8>, old: &[u8], new: &[u8]) -> io::Result<()> {
    const CONTEXT: u32 = 3;
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let changes = Vec::from_iter(diff.hunks());
    let are_close = |a: &Hunk, b: &Hunk| b.before.start - a.before.end <= 2 * CONTEXT;
    for hunk in changes.chunk_by(are_close) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let above = first.before.start.min(CONTEXT);
        let below = (input.before.len() as u32 - last.before.end).min(CONTEXT);
        let span = |start: u32, end: u32| match (start - above, end + below - (start - above)) {
            (start, 0) => format!("{start},0"),
            (start, 1) => format!("{}", start + 1),
            (start, length) => format!("{},{length}", start + 1),
        };
        let (old, new) =
            (span(first.before.start, last.before.end), span(first.after.start, last.after.end));
        writeln!(out, "@@ -{old} +{new} @@")?;
        let mut write = |mark: u8, range: Range<u32>| {
            let side = if mark == b'+' { &input.after } else { &input.before };
            for line in side[range.start as usize..range.end as usize].iter() {
                out.push(mark);
                out.extend(input.interner[*line]);
                if !out.ends_with(b"\n") {
                    out.extend(b"\n\\ No newline at end of file\n");
                }
            }
        };
        let mut next = first.before.start - above;
        for change in hunk {
            write(b' ', next..change.before.start);
            write(b'-', change.before.clone());
            write(b'+', change.after.clone());
            next = change.before.end;
        }
        write(b' ', next..next + below);
    }
    Ok(())
}

/// A path as git writes it: in quotes, with octal escapes, unless it is plain ASCII.
fn quoted(prefix: &str, path: &RelPath) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let name: String = path.bytes().iter().map(escape).collect();
    if name.contains('\\') { format!("\"{prefix}{name}\"") } else { format!("{prefix}{name}") }
}
