//! The files that a turn or a session changed, as diffs, receipts and reports show them.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::combine::{self, Series};
use super::patch::{self, Binary};
use super::record::{Effects, Part, SpanRow};
use super::store::Store;
use super::timeline::Timeline;
use super::tree::{Change, ChangeKind, LeftOutReason, Node, changes_to_list};

#[derive(Clone, Debug)]
pub struct ChangedFile {
    /// From the top of the workspace if it is in it, else in full.
    pub path: PathBuf,
    pub change: ChangeKind,
    pub is_ignored: bool,
    pub is_outside: bool,
    pub is_undoable: bool,
    sides: [Node; 2],
}

/// What one turn changed, or several together.
pub struct TurnChanges {
    /// The last of them.
    pub turn: u32,
    /// Without what came with commits that they did not make.
    pub files: Vec<ChangedFile>,
    pub is_undone: bool,
    /// Some command ran with no snapshot, so `files` may not be all.
    pub is_partial: bool,
    /// The contents of some files are no longer kept.
    pub is_expired: bool,
    /// All that they did, in each workspace and outside.
    pub parts: Vec<Part>,
    store_folder: PathBuf,
    store: OnceLock<Option<Store>>,
}

impl TurnChanges {
    pub fn of(timeline: &Timeline, spans: &[&SpanRow]) -> anyhow::Result<Self> {
        let series = combine::series(timeline, spans)?;
        let parts: Vec<_> = series.iter().map(Series::sum).collect();
        Ok(Self {
            turn: spans.last().map_or(0, |span| span.turn),
            files: series.iter().zip(&parts).flat_map(|(series, sum)| files(series, sum)).collect(),
            is_undone: !spans.is_empty() && timeline.in_place(spans)?.is_empty(),
            is_partial: spans.iter().any(|span| timeline.is_partial(span)),
            is_expired: spans.iter().any(|span| span.is_expired),
            parts,
            store_folder: timeline.store_folder(),
            store: OnceLock::new(),
        })
    }

    /// Each turn that changed files or may have, in order.
    pub fn each(timeline: &Timeline) -> anyhow::Result<Vec<Self>> {
        let spans = timeline.spans().iter().filter(|span| span.changed_files || span.is_partial);
        let turns = std::collections::BTreeSet::from_iter(spans.map(|span| span.turn));
        turns.into_iter().map(|turn| Self::of(timeline, &timeline.spans_of_turn(turn))).collect()
    }

    fn read(&self, node: &Node) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        match node {
            Node::File { digest, .. } => {
                let store =
                    self.store.get_or_init(|| Store::open(&self.store_folder).ok()).as_ref()?;
                store.length(digest).filter(|length| *length <= patch::MAX_TEXT_SIZE as u64)?;
                store.get(digest, &mut bytes).ok()?;
            }
            Node::Link(target) => bytes.extend(target.0.as_encoded_bytes()),
            Node::Absent | Node::Folder { .. } => {}
            Node::LeftOut(_) => return None,
        }
        Some(bytes)
    }

    /// The contents before and after, empty where there was no file. `None` if they are not kept, over
    /// 16 MiB, or not to be shown.
    pub fn contents(&self, file: &ChangedFile) -> Option<(Vec<u8>, Vec<u8>)> {
        let [old, new] = (!file.is_ignored && !file.is_outside).then_some(&file.sides)?;
        Some((self.read(old)?, self.read(new)?))
    }

    /// How many lines were added and removed. `None` also for a binary file.
    pub fn lines(&self, file: &ChangedFile) -> Option<(u32, u32)> {
        self.contents(file).and_then(|(old, new)| patch::count_lines(&old, &new))
    }

    /// Calls `show` with the patch of each file of a workspace. Describes what a patch cannot carry.
    pub fn patches(
        &self,
        binary: Binary,
        mut show: impl FnMut(&[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<String>> {
        let (store, mut missing) = (Store::open(&self.store_folder)?, Vec::new());
        for Part { root, effects } in &self.parts {
            if let Some(root) = root {
                missing.extend(patch::write(effects, root.path.path(), &store, binary, &mut show)?);
            }
        }
        Ok(missing)
    }
}

fn files(series: &Series, sum: &Part) -> Vec<ChangedFile> {
    let own = |effects: &Effects| match &effects.pulled {
        Some(pulled) => pulled.own(effects.changes.clone()),
        None => effects.changes.clone(),
    };
    let (changes, _) = combine::chain(series.effects.iter().map(own));
    let file = |change: &Change, is_undoable: bool| ChangedFile {
        path: sum.shown(&change.path),
        change: change.kind(),
        is_ignored: sum.root.is_some()
            && (sum.is_private(&change.path)
                || change.old == Node::LeftOut(LeftOutReason::Ignored)),
        is_outside: sum.root.is_none(),
        is_undoable,
        sides: [change.old.clone(), change.new.clone()],
    };
    let lost = &sum.effects.lost;
    // A folder that was kept only in part is named once.
    let is_in_lost = |it: &Change| {
        lost.iter().any(|lost| lost.old.is_folder() && it.path.starts_with(&lost.path))
    };
    let kept = changes_to_list(&changes).into_iter().filter(|change| !is_in_lost(change));
    let mut files: Vec<_> = kept.map(|change| file(change, true)).collect();
    files.extend(lost.iter().map(|change| file(change, false)));
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}
