//! What a snapshot knows about one path, and about a change to it.

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::storage::OsText;
use crate::text;

/// A path below the workspace. It has no `..`, and a folder sorts just before its contents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "OsText", into = "OsText")]
pub struct RelPath(Vec<u8>);

fn is_below(path: &[u8]) -> bool {
    path.split(|&byte| byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
}

impl RelPath {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        is_below(bytes).then(|| Self(bytes.to_vec()))
    }

    /// As [`Self::parse`], for `start` followed by `rest`, where `start` is how another path begins.
    pub fn continuing(start: &[u8], rest: &[u8]) -> Option<Self> {
        let bytes = [start, rest].concat();
        let unchecked =
            &bytes[start.iter().rposition(|byte| *byte == b'/').map_or(0, |at| at + 1)..];
        is_below(unchecked).then_some(Self(bytes))
    }

    /// `path` as seen from `root`, if it is that or inside it.
    pub fn inside(root: &Path, path: &Path) -> Option<Self> {
        let rest = path.strip_prefix(root).ok()?.as_os_str().as_bytes();
        if rest.is_empty() { Some(Self::default()) } else { Self::parse(rest) }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
    }

    pub fn name(&self) -> &[u8] {
        self.names().next_back().unwrap_or_default()
    }

    pub fn join(&self, name: &[u8]) -> Self {
        Self(if self.is_root() { name.to_vec() } else { [&self.0, &b"/"[..], name].concat() })
    }

    pub fn parent(&self) -> Self {
        Self(self.0[..memchr::memrchr(b'/', &self.0).unwrap_or(0)].to_vec())
    }

    /// Whether it is `above`, or inside it.
    pub fn starts_with(&self, above: &Self) -> bool {
        let rest = self.0.strip_prefix(above.bytes());
        above.is_root() || rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
    }

    /// The folders above it, from the top down, without the workspace itself.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        memchr::memchr_iter(b'/', &self.0).map(|end| Self(self.0[..end].to_vec()))
    }

    /// The `.git` folder that contains it.
    pub fn git_folder(&self) -> Option<Self> {
        memchr::memmem::find(&self.0, b".git/")?;
        self.ancestors().find(|folder| folder.name() == b".git")
    }

    /// Whether this is a part of a nested repository's `.git` that reading commands leave alone.
    pub fn is_git_history(&self) -> bool {
        let part = self.git_folder().and_then(|git| self.names().nth(git.names().count()));
        matches!(part, Some(b"HEAD" | b"refs" | b"packed-refs" | b"config" | b"hooks"))
    }

    pub fn path(&self) -> &Path {
        OsStr::from_bytes(&self.0).as_ref()
    }
}

impl Ord for RelPath {
    fn cmp(&self, other: &Self) -> Ordering {
        let common = self.0.iter().zip(&other.0).take_while(|(a, b)| a == b).count();
        let rank = |path: &Self| path.0.get(common).map(|&byte| (byte != b'/', byte));
        rank(self).cmp(&rank(other))
    }
}

impl PartialOrd for RelPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&text::line(&String::from_utf8_lossy(&self.0)))
    }
}

impl TryFrom<OsText> for RelPath {
    type Error = &'static str;

    fn try_from(text: OsText) -> Result<Self, Self::Error> {
        Self::parse(text.0.as_bytes()).ok_or("a path leads out of the workspace")
    }
}

impl From<RelPath> for OsText {
    fn from(path: RelPath) -> Self {
        Self(OsString::from_vec(path.0))
    }
}

/// The BLAKE3 hash of a file's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest(pub [u8; 32]);

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl TryFrom<String> for Digest {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        blake3::Hash::from_hex(hex).map(Self::from)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        blake3::Hash::from(digest.0).to_string()
    }
}

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Node {
    Absent,
    File { mode: u32, digest: Digest },
    Link(OsText),
    Folder { mode: u32 },
    LeftOut(LeftOutReason),
}

impl Node {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether it exists and can be restored.
    pub fn is_stored(&self) -> bool {
        !matches!(self, Self::Absent | Self::LeftOut(_))
    }

    pub fn digest(&self) -> Option<Digest> {
        if let Self::File { digest, .. } = self { Some(*digest) } else { None }
    }
}

/// Why a snapshot does not hold something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOutReason {
    Ignored,
    TooLarge,
    Unreadable,
    /// A socket, a pipe or a device.
    Special,
}

impl LeftOutReason {
    pub const ALL: [Self; 4] = [Self::Ignored, Self::TooLarge, Self::Unreadable, Self::Special];

    pub fn describe(self) -> &'static str {
        match self {
            Self::Ignored => "ignored",
            Self::TooLarge => "too large",
            Self::Unreadable => "unreadable",
            Self::Special => "not a regular file",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: RelPath,
    pub old: Node,
    pub new: Node,
}

impl Change {
    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), old: self.new.clone(), new: self.old.clone() }
    }

    pub fn kind(&self) -> ChangeKind {
        match (&self.old, &self.new) {
            (Node::Absent, _) => ChangeKind::Created,
            (_, Node::Absent) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Created,
    Modified,
    Deleted,
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Created => "created",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.path, self.kind())
    }
}

/// The changes to list for the user. A created or deleted folder is omitted if its contents are listed.
pub fn changes_to_list(changes: &[Change]) -> Vec<&Change> {
    let implied = |at: usize, change: &Change| {
        let (old, new) = (&change.old, &change.new);
        (*old == Node::Absent && new.is_folder() || old.is_folder() && *new == Node::Absent)
            && changes.get(at + 1).is_some_and(|next| next.path.parent() == change.path)
    };
    let named = changes.iter().enumerate().filter(|(at, change)| !implied(*at, change));
    named.map(|(_, change)| change).filter(|change| change.path.git_folder().is_none()).collect()
}
