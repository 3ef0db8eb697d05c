//! Keeps the stores bounded: lets automatic snapshots expire, and deletes the contents that nothing needs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Context;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::listing::Listing;
use super::record::OpenSpan;
use super::scope::{LATEST, STORES};
use super::snapshot::{Entry, SECOND};
use super::store::{self, Cleaning, MANY_PACKS, Store};
use super::timeline::Timeline;
use super::tree::{Change, Digest};
use super::{calls, legacy};
use crate::storage;

const HOUR: i64 = 3600 * SECOND;
const DAY: i64 = 24 * HOUR;

pub struct Bounds {
    pub days: u32,
    /// For all stores together.
    pub bytes: u64,
    /// In nanoseconds since 1970.
    pub now: i64,
}

/// `checkpoints/swept.json`: when snapshots last expired, and what was left.
#[derive(Serialize, Deserialize)]
struct Swept {
    at: i64,
    bytes: u64,
    packs: usize,
}

/// An automatic snapshot.
struct Item {
    time: i64,
    store: PathBuf,
    digests: Vec<Digest>,
    holder: Holder,
}

enum Holder {
    /// A session's folder, and the number of its span.
    Span(PathBuf, u32),
    /// The file with a workspace's latest snapshot.
    Latest(PathBuf),
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir())).map(|entry| entry.path())
}

fn measure(gov_dir: &Path, at: i64) -> Swept {
    let stores = folders_in(&gov_dir.join(STORES));
    let packs: Vec<_> =
        stores.flat_map(|store| store::packs_in(&store).unwrap_or_default()).collect();
    Swept { at, bytes: packs.iter().map(|pack| pack.size).sum(), packs: packs.len() }
}

/// Does its work once an hour, and whenever the stores have grown past their bounds.
pub fn expire(gov_dir: &Path, bounds: &Bounds) -> anyhow::Result<()> {
    let (file, now) = (gov_dir.join(STORES).join("swept.json"), measure(gov_dir, bounds.now));
    let is_due = |last: Swept| {
        (now.at - last.at).abs() > HOUR
            || now.bytes > bounds.bytes.max(last.bytes + bounds.bytes / 16)
            || now.packs > last.packs + MANY_PACKS
    };
    if !storage::load(&file, 1).ok().flatten().is_none_or(is_due) {
        return Ok(());
    }
    // Written first too, so that a fault is not met again at the end of every turn.
    storage::save(&file, 1, &now)?;
    let sessions = || Vec::from_iter(folders_in(&gov_dir.join("sessions")));
    for item in overdue(items(gov_dir, &sessions(), bounds), bounds) {
        match item.holder {
            Holder::Latest(file) => drop(fs::remove_file(file)),
            Holder::Span(session, number) => expire_span(gov_dir, &session, number)?,
        }
    }
    for folder in folders_in(&gov_dir.join(STORES)) {
        // A store that is in use is left for the next time.
        let Ok(store) = Store::locked(&folder, |file| Ok(file.try_lock()?)) else { continue };
        let mut needed = needed(gov_dir, &folder, &sessions())?;
        needed.extend(folders_in(&folder).flat_map(|place| listed(&place.join(LATEST))));
        store.retain(&needed, Cleaning::Worthwhile)?;
    }
    storage::save(&file, 1, &measure(gov_dir, bounds.now))
}

/// Those that can expire, newest first. A span that is still open does so only by its age.
fn items(gov_dir: &Path, sessions: &[PathBuf], bounds: &Bounds) -> Vec<Item> {
    let mut items = Vec::new();
    for session in sessions {
        let Ok(Some(timeline)) = Timeline::open(gov_dir, session) else { continue };
        let is_automatic = |number: u32| timeline.index.approved.is_none_or(|first| number < first);
        let mut add = |time: i64, number: u32, digests: Vec<Digest>| {
            let (store, holder) = (timeline.store_folder(), Holder::Span(session.clone(), number));
            items.push(Item { time, store, digests, holder });
        };
        for span in timeline.spans().iter().filter(|it| !it.is_expired && is_automatic(it.number)) {
            add(span.ended, span.number, of_span(&timeline, span.number).unwrap_or_default());
        }
        let is_old = |open: &OpenSpan| {
            open.opened < bounds.now - i64::from(bounds.days.max(1)).saturating_mul(DAY)
        };
        for open in timeline.index.open.iter().filter(|it| is_old(it) && is_automatic(it.number)) {
            add(open.opened, open.number, Vec::new());
        }
    }
    for store in folders_in(&gov_dir.join(STORES)) {
        for file in folders_in(&store).map(|place| place.join(LATEST)) {
            let snapshot = Listing::load(&file).unwrap_or_default().snapshot;
            let digests = snapshot.entries.iter().filter_map(Entry::digest).collect();
            items.push(Item {
                time: snapshot.started,
                store: store.clone(),
                digests,
                holder: Holder::Latest(file),
            });
        }
    }
    items.sort_by_key(|item| std::cmp::Reverse(item.time));
    items
}

/// Never the newest span, nor the newest snapshot of a whole workspace.
fn overdue(mut items: Vec<Item>, bounds: &Bounds) -> Vec<Item> {
    let oldest = bounds.now.saturating_sub(i64::from(bounds.days).saturating_mul(DAY));
    let (mut sizes, mut total) = (HashMap::<PathBuf, HashMap<Digest, u64>>::default(), 0);
    let mut seen = [false; 2];
    items.retain(|item| {
        let load = || Store::open(&item.store).map(|store| store.sizes()).unwrap_or_default();
        let sizes = sizes.entry(item.store.clone()).or_insert_with(load);
        total += item.digests.iter().filter_map(|digest| sizes.remove(digest)).sum::<u64>();
        let is_older = std::mem::replace(
            &mut seen[usize::from(matches!(item.holder, Holder::Span(..)))],
            true,
        );
        // A quarter of a pack may stay unused.
        is_older && (item.time < oldest || total > bounds.bytes / 4 * 3)
    });
    items
}

fn expire_span(gov_dir: &Path, session: &Path, number: u32) -> anyhow::Result<()> {
    let Some(mut timeline) = Timeline::open(gov_dir, session)? else { return Ok(()) };
    let Some(_lock) = timeline.try_lock()? else { return Ok(()) };
    let open: Vec<_> = timeline.index.open.extract_if(.., |open| open.number == number).collect();
    timeline.index.spans.iter_mut().for_each(|span| span.is_expired |= span.number == number);
    timeline.save()?;
    open.iter().for_each(|open| timeline.folder_of(open).clear(&[]));
    Ok(())
}

fn sides<'a>(changes: impl IntoIterator<Item = &'a Change>) -> impl Iterator<Item = Digest> {
    changes.into_iter().flat_map(|change| [change.old.digest(), change.new.digest()]).flatten()
}

fn listed(file: &Path) -> Vec<Digest> {
    Listing::load(file)
        .unwrap_or_default()
        .snapshot
        .entries
        .iter()
        .filter_map(Entry::digest)
        .collect()
}

fn of_span(timeline: &Timeline, number: u32) -> anyhow::Result<Vec<Digest>> {
    let mut digests = Vec::new();
    for effects in timeline.span(number)?.parts.iter().map(|part| &part.effects) {
        let further = effects.pulled.iter().flat_map(|pulled| &pulled.further);
        digests.extend(sides(effects.changes.iter().chain(&effects.displaced)));
        digests.extend(sides(effects.others.iter().chain(further)));
    }
    Ok(digests)
}

fn of_open_span(timeline: &Timeline, open: &OpenSpan) -> anyhow::Result<Vec<Digest>> {
    if open.number == legacy::SPAN {
        return Ok(listed(&legacy::snapshot_file(timeline.folder())));
    }
    let folder = timeline.folder_of(open);
    let start = folder.ready()?.and_then(|ready| folder.start(&ready).ok()).unwrap_or_default();
    let kept =
        folder.kept()?.into_iter().flat_map(|kept| kept.entries).filter_map(|it| it.1.digest());
    Ok(start.snapshot.entries.iter().filter_map(Entry::digest).chain(kept).collect())
}

/// The contents of a store that a diff or a restore of these sessions may ask for.
fn needed(gov_dir: &Path, store: &Path, sessions: &[PathBuf]) -> anyhow::Result<HashSet<Digest>> {
    let mut needed = HashSet::default();
    for session in sessions {
        let timeline = Timeline::open(gov_dir, session)?;
        let Some(timeline) = timeline.filter(|it| it.store_folder() == store) else { continue };
        for span in timeline.spans().iter().filter(|span| !span.is_expired) {
            needed.extend(of_span(&timeline, span.number)?);
        }
        for open in &timeline.index.open {
            needed.extend(of_open_span(&timeline, open)?);
        }
        for (number, _) in timeline.restores() {
            needed.extend(sides(timeline.journal(number)?.parts.iter().flat_map(|it| &it.changes)));
        }
    }
    Ok(needed)
}

/// Deletes the stored contents that no session needs any more. Returns the number of bytes freed.
///
/// `sessions` lists the folders of the sessions that remain. It is called with a store locked, so
/// that a snapshot that is being taken is not missed.
pub fn prune_stores(
    gov_dir: &Path,
    sessions: impl Fn() -> anyhow::Result<Vec<PathBuf>>,
) -> anyhow::Result<u64> {
    let before = measure(gov_dir, 0).bytes;
    for folder in folders_in(&gov_dir.join(STORES)) {
        let (store, sessions) = (Store::locked(&folder, File::lock)?, sessions()?);
        let needed = needed(gov_dir, &folder, &sessions)?;
        let remains = |id: &str| sessions.iter().any(|session| session.ends_with(id));
        for place in folders_in(&folder) {
            let gone = calls::spans_in(&place).filter(|(session, _)| !remains(session));
            gone.for_each(|(_, span)| drop(fs::remove_dir_all(span)));
            if needed.is_empty() {
                let _ = fs::remove_file(place.join(LATEST));
            }
        }
        // That of an earlier release.
        let _ = fs::remove_file(folder.join(LATEST));
        store
            .retain(&needed, Cleaning::All)
            .with_context(|| format!("cannot prune {}", folder.display()))?;
    }
    Ok(before.saturating_sub(measure(gov_dir, 0).bytes))
}
