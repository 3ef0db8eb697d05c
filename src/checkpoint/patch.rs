//! Shows changes as a patch that `git apply` takes.

use std::io::Write;
use std::time::Duration;

use anyhow::Context;
use similar::TextDiff;

use super::Checkpoint;
use super::store::Store;
use super::tree::{Change, Node, RelPath};

/// A larger file is reported like a binary one.
const MAX_TEXT_SIZE: u64 = 16 << 20;

impl Checkpoint {
    /// Calls `show` with the patch of each changed file.
    pub fn patches(
        &self,
        changes: &[Change],
        mut show: impl FnMut(&[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let store = Store::open(&self.store_folder())?;
        for Change { path, old, new } in changes.iter().filter(|c| c.path.git_folder().is_none()) {
            let side = |node| Side::of(node, &store).with_context(|| format!("cannot show {path}"));
            let mut patch = Vec::new();
            match (side(old)?, side(new)?) {
                (None, None) => continue,
                // To git, a file that becomes a link is deleted and created.
                (Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
                    write_patch(&mut patch, path, Some(old), None)?;
                    write_patch(&mut patch, path, None, Some(new))?;
                }
                (old, new) => write_patch(&mut patch, path, old, new)?,
            }
            show(&patch)?;
        }
        Ok(())
    }
}

const LINK: u32 = 0o120000;

struct Side<'a> {
    node: &'a Node,
    mode: u32,
    /// `None` for what is not text.
    text: Option<String>,
}

impl<'a> Side<'a> {
    fn of(node: &'a Node, store: &Store) -> anyhow::Result<Option<Self>> {
        let (mode, text) = match node {
            Node::Link(target) => (LINK, target.0.to_str().map(str::to_owned)),
            Node::File { mode, digest } if store.length(digest) > Some(MAX_TEXT_SIZE) => {
                (0o100000 | mode, None)
            }
            Node::File { mode, digest } => {
                let mut bytes = Vec::new();
                store.get(digest, &mut bytes)?;
                (0o100000 | mode, String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')))
            }
            Node::Absent | Node::Folder { .. } | Node::LeftOut(_) => return Ok(None),
        };
        Ok(Some(Self { node, mode, text }))
    }
}

fn write_patch(
    out: &mut Vec<u8>,
    path: &RelPath,
    old: Option<Side>,
    new: Option<Side>,
) -> std::io::Result<()> {
    let (a, b) = (quoted("a/", path), quoted("b/", path));
    writeln!(out, "diff --git {a} {b}")?;
    match (&old, &new) {
        (None, Some(new)) => writeln!(out, "new file mode {:o}", new.mode)?,
        (Some(old), None) => writeln!(out, "deleted file mode {:o}", old.mode)?,
        (Some(old), Some(new)) if old.mode != new.mode => {
            writeln!(out, "old mode {:o}\nnew mode {:o}", old.mode, new.mode)?;
            if old.node.digest() == new.node.digest() {
                return Ok(());
            }
        }
        _ => {}
    }
    let name =
        |side: &Option<Side>, name| if side.is_some() { name } else { "/dev/null".to_owned() };
    let (a, b) = (name(&old, a), name(&new, b));
    let text = |side: Option<Side>| side.map_or(Some(String::new()), |side| side.text);
    match (text(old), text(new)) {
        (Some(old), Some(new)) if old == new => Ok(()),
        (Some(old), Some(new)) => {
            // `patch` reads a name with a space up to the next tab.
            let end = |name: &str| if name.contains(' ') { "\t" } else { "" };
            writeln!(out, "--- {a}{}\n+++ {b}{}", end(&a), end(&b))?;
            write_hunks(out, &old, &new)
        }
        _ => writeln!(out, "Binary files {a} and {b} differ"),
    }
}

fn write_hunks(out: &mut Vec<u8>, old: &str, new: &str) -> std::io::Result<()> {
    // Split here, since to git a lone carriage return ends no line.
    let (old, new): (Vec<_>, Vec<_>) =
        (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_slices(&old, &new);
    for hunk in diff.unified_diff().iter_hunks() {
        writeln!(out, "{}", hunk.header())?;
        for line in hunk.iter_changes() {
            write!(out, "{}{}", line.tag(), line.value())?;
            if !line.value().ends_with('\n') {
                writeln!(out, "\n\\ No newline at end of file")?;
            }
        }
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
