//! Finds the changes that may be another session's, because it ran in the workspace at the same time.

use std::collections::BTreeSet;
use std::path::Path;

use crate::kind::Kind;
use crate::ledger::{Ledger, Listed, Store};
use crate::rule::record::Entry;
use crate::rule::step::Time;
use crate::workspace::{Change, Checkpoint, RelPath};

/// Each such session's id, with the paths among `changes` that it may have written.
pub fn contested(
    checkpoint: &Checkpoint,
    changes: &[Change],
) -> anyhow::Result<Vec<(String, Vec<RelPath>)>> {
    let store = Store::locate()?;
    let sessions = store.list()?.0.into_iter().map(|it| (Store::folder_beside(&it.path), it));
    let (own, others): (Vec<_>, Vec<_>) = sessions.partition(|(it, _)| it == checkpoint.folder());
    let own_path = own.first().and_then(|(_, own)| own.header.workspace.as_deref());
    let mut found = Vec::new();
    for (folder, other) in others {
        let path = other.header.workspace.as_deref();
        if path != own_path && path.map(Path::new) != Some(checkpoint.root()) {
            continue;
        }
        // A session that cannot be read must not prevent every revert.
        let written = written_by(&store, &other, &folder, checkpoint).unwrap_or_default();
        let files = changes.iter().filter(|it| !it.old.is_folder() && !it.new.is_folder());
        let shared = files.map(|change| &change.path).filter(|path| written.contains(path));
        let shared: Vec<_> = shared.cloned().collect();
        if !shared.is_empty() {
            found.push((other.header.session, shared));
        }
    }
    Ok(found)
}

/// What `other` changed, if it ran during the phase of `own`.
fn written_by(
    store: &Store,
    other: &Listed,
    folder: &Path,
    own: &Checkpoint,
) -> anyhow::Result<BTreeSet<RelPath>> {
    let nanos = |time: Time| time.timestamp_nanos_opt().unwrap_or_default();
    let phase = own.taken_at()..own.finished_at().unwrap_or(i64::MAX);
    let ledger = Ledger::read(&other.path)?;
    let last_step = ledger.records.last().map_or(other.header.started_at, |record| record.at);
    let mut written = BTreeSet::new();
    if let Some(summary) = Checkpoint::summary(folder)?
        && let end = if ledger.live { i64::MAX } else { nanos(last_step) }
        && summary.taken_at < phase.end
        && summary.finished_at.unwrap_or(end) > phase.start
        && let Some(theirs) = Checkpoint::open(store.root(), folder)?
    {
        if theirs.is_reverted() {
            return Ok(written);
        }
        written.extend(theirs.effects()?.changes.into_iter().map(|change| change.path));
    }
    // With no checkpoint, the ledger still names the files that an agent's tools wrote.
    for record in ledger.records.iter().filter(|record| phase.contains(&nanos(record.at))) {
        if let Entry::Step(step) = &record.entry
            && step.kind == Kind::Write
            && step.refused.is_none()
        {
            let path = Path::new(&step.summary);
            let path = path.strip_prefix(own.root()).unwrap_or(path);
            written.extend(RelPath::parse(path.as_os_str().as_encoded_bytes()));
        }
    }
    Ok(written)
}
