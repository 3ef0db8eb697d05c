//! Random trees and edits, and reverts that are cut short.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::scan::{ScanMode, scan};
use super::snapshot::Snapshot;
use super::*;

const REVERT: Target = Target::Session;
const REDO: Target = Target::Restore(None);

const NAMES: [&[u8]; 9] =
    [b"a", b"b", b"a.b", b"a b", b"-rf", b"line\nbreak", b"caf\xe9", "é\"\\*".as_bytes(), b"repo"];
const MODES: [u32; 7] = [0o644, 0o755, 0o600, 0o500, 0o555, 0o2775, 0o000];

#[derive(Clone, Debug)]
enum Edit {
    Write(Vec<u8>),
    Folder,
    Remove,
    Mode(u32),
    LinkOutside,
    Link(&'static [u8]),
    Repository,
    MoveTo(PathBuf),
}

fn relative_path() -> impl Strategy<Value = PathBuf> {
    let name = prop_oneof![prop::sample::select(&NAMES[..2]), prop::sample::select(&NAMES[..])];
    prop::collection::vec(name.prop_map(OsStr::from_bytes), 1..4).prop_map(PathBuf::from_iter)
}

fn edits(modes: &'static [u32]) -> impl Strategy<Value = Vec<(PathBuf, Edit)>> {
    let edit = prop_oneof![
        4 => prop::collection::vec(0..3u8, 0..3).prop_map(Edit::Write),
        1 => Just(Edit::Folder),
        2 => Just(Edit::Remove),
        2 => prop::sample::select(modes).prop_map(Edit::Mode),
        1 => Just(Edit::LinkOutside),
        1 => prop::sample::select(&NAMES[..]).prop_map(Edit::Link),
        1 => Just(Edit::Repository),
        1 => relative_path().prop_map(Edit::MoveTo),
    ];
    prop::collection::vec((relative_path(), edit), 0..14)
}

fn restore(timeline: &mut Timeline, target: Target, force: bool) -> anyhow::Result<()> {
    let planned = Restore::plan(timeline, &Request::new(target, Path::new("/")))?;
    let mut restore = planned.expect("there is something to take back");
    anyhow::ensure!(force || restore.obstacles.is_empty(), "{:?}", restore.obstacles);
    restore.apply(timeline)
}

struct Fixture {
    scope: Scope,
    outside: PathBuf,
    top: tempfile::TempDir,
}

type Listing = BTreeMap<PathBuf, (u32, Vec<u8>)>;

impl Fixture {
    fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        let [root, gov_dir, outside] =
            ["work", "state", "outside"].map(|name| top.path().join(name));
        fs::create_dir(&root).unwrap();
        fs::create_dir_all(outside.join("a")).unwrap();
        fs::write(outside.join("b"), "outside").unwrap();
        Self { scope: Scope::new(root, &gov_dir, Vec::new()), outside, top }
    }

    /// A phase of `session`, in which `work` is done.
    fn phase(&self, session: &str, work: impl FnOnce()) -> Timeline {
        let folder = self.scope.gov_dir.join(session);
        let mut recording = Recording::lock(self.scope.clone(), &folder).unwrap();
        recording.checkpoint(1).unwrap();
        recording.begin_call(1, Call::program(0)).unwrap();
        work();
        recording.close(Running::Nothing).unwrap();
        recording.into_timeline()
    }

    fn write(&self, path: &str, text: &str) {
        self.edit(&[(path.into(), Edit::Write(text.into()))]);
    }

    fn listing(&self) -> Listing {
        listing(&self.scope.root)
    }

    /// Makes the edits, except those that the modes forbid. None follows a link.
    fn edit(&self, edits: &[(PathBuf, Edit)]) {
        let clear = |path: &Path| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        let reach = |relative: &Path| {
            let mut path = self.scope.root.clone();
            for name in relative {
                if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                    let _ = clear(&path);
                    fs::create_dir(&path)?;
                }
                path.push(name);
            }
            std::io::Result::Ok(path)
        };
        for (path, edit) in edits {
            let Ok(path) = reach(path) else { continue };
            if !matches!(edit, Edit::Mode(_) | Edit::MoveTo(_)) {
                let _ = clear(&path);
            }
            let _ = match edit {
                Edit::Write(_) | Edit::Mode(_) if path.is_symlink() => continue,
                Edit::Write(bytes) => fs::write(path, bytes),
                Edit::Folder => fs::create_dir(path),
                Edit::Remove => continue,
                Edit::Mode(mode) => fs::set_permissions(path, Permissions::from_mode(*mode)),
                Edit::LinkOutside => symlink(&self.outside, path),
                Edit::Link(target) => symlink(OsStr::from_bytes(target), path),
                Edit::Repository => fs::create_dir(&path)
                    .and_then(|()| fs::create_dir_all(path.join(".git/refs")))
                    .and_then(|()| fs::write(path.join(".git/HEAD"), "ref: refs/heads/main\n")),
                Edit::MoveTo(other) => reach(other).and_then(|other| fs::rename(path, other)),
            };
        }
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let _ =
            std::process::Command::new("chmod").args(["-R", "u+rwx"]).arg(self.top.path()).status();
    }
}

fn listing(folder: &Path) -> Listing {
    let mut all = Listing::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let found = path.symlink_metadata().unwrap();
        let mut contents = Vec::new();
        if found.is_symlink() {
            contents = fs::read_link(&path).unwrap().into_os_string().into_vec();
        } else {
            fs::set_permissions(&path, Permissions::from_mode(0o700)).unwrap();
            if found.is_dir() {
                all.extend(listing(&path));
            } else {
                contents = fs::read(&path).unwrap();
            }
            fs::set_permissions(&path, found.permissions()).unwrap();
        }
        all.insert(path, (found.permissions().mode(), contents));
    }
    all
}

fn seeded() -> ProptestConfig {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(5), None);
    let cases = std::env::var("PROPTEST_CASES").map_or(48, |cases| cases.parse().unwrap());
    ProptestConfig { cases, rng_seed, failure_persistence, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_revert_restores_the_tree_and_an_undo_the_edits(tree in edits(&MODES), phase in edits(&MODES)) {
        let fixture = Fixture::new();
        fixture.edit(&tree);
        let (before, outside) = (fixture.listing(), listing(&fixture.outside));
        let mut after = Listing::new();
        let mut timeline = fixture.phase("one", || {
            fixture.edit(&phase);
            after = fixture.listing();
        });
        prop_assert_eq!(&fixture.listing(), &after);
        for (target, expected) in [(REVERT, &before), (REDO, &after), (REVERT, &before)] {
            restore(&mut timeline, target, false).unwrap();
            prop_assert_eq!(&fixture.listing(), expected);
            prop_assert_eq!(&listing(&fixture.outside), &outside);
        }
    }

    #[test]
    fn later_edits_stop_a_revert_or_come_back_with_the_undo(
        tree in edits(&MODES[..3]), phase in edits(&MODES[..3]), later in edits(&MODES[..3]),
    ) {
        let fixture = Fixture::new();
        fixture.edit(&tree);
        let outside = listing(&fixture.outside);
        let mut timeline = fixture.phase("one", || fixture.edit(&phase));
        fixture.edit(&later);
        let edited = fixture.listing();
        if restore(&mut timeline, REVERT, false).is_err() {
            prop_assert_eq!(&fixture.listing(), &edited);
            restore(&mut timeline, REVERT, true).unwrap();
        }
        restore(&mut timeline, REDO, false).unwrap();
        prop_assert_eq!(fixture.listing(), edited);
        prop_assert_eq!(listing(&fixture.outside), outside);
    }

    #[test]
    fn stored_differences_add_up_to_a_fresh_scan(rounds in prop::collection::vec(edits(&MODES[..3]), 1..5)) {
        let fixture = Fixture::new();
        let (file, mut history) = (fixture.top.path().join("latest"), Vec::new());
        for edits in rounds {
            fixture.edit(&edits);
            let mut stored = listing::Listing::load(&file).unwrap_or_default();
            // As if it were old enough to be trusted, which the pause below makes safe.
            stored.snapshot.started += snapshot::SECOND;
            let difference = scan(&fixture.scope, ScanMode::Hash, &stored.snapshot).unwrap();
            stored.extend(&file, difference, Vec::new()).unwrap();
            let fresh = scan(&fixture.scope, ScanMode::Hash, &Snapshot::default()).unwrap();
            prop_assert_eq!(&stored.snapshot.entries, &fresh.entries);
            snapshot::wait_for_tick_after(fresh.started);
            history.push(stored.snapshot);
        }
        for snapshot in history {
            let loaded = listing::Listing::load_until(&file, Some(snapshot.started)).unwrap();
            prop_assert_eq!(loaded.snapshot, snapshot);
        }
    }
}

#[test]
fn a_write_within_one_tick_of_the_scan_is_not_missed() {
    let fixture = Fixture::new();
    fixture.write("a", "old");
    let mut snapshot = scan(&fixture.scope, ScanMode::Hash, &Snapshot::default()).unwrap();
    let truth = snapshot.entries[0].node.clone();
    // As if the file had held something else when it was hashed, with the same `lstat` data.
    let stale = Node::File { mode: 0o644, digest: blake3::hash(b"was").into() };
    snapshot.entries[0].node = stale.clone();
    let mut digest_after = |rest: i64| {
        snapshot.started = snapshot.entries[0].stat.changed + rest;
        let difference = scan(&fixture.scope, ScanMode::Hash, &snapshot).unwrap();
        difference.entries.first().unwrap_or(&snapshot.entries[0]).node.digest()
    };
    assert_eq!(
        [digest_after(1_000_000), digest_after(3_000_000_000)],
        [truth.digest(), stale.digest()]
    );
}

#[test]
fn pruning_keeps_just_what_the_remaining_sessions_need() {
    let noise = |seed: &str, length: usize| {
        let mut bytes = vec![0; length];
        blake3::Hasher::new().update(seed.as_bytes()).finalize_xof().fill(&mut bytes);
        bytes
    };
    let fixture = Fixture::new();
    let write = |path: &str, bytes: Vec<u8>| fixture.edit(&[(path.into(), Edit::Write(bytes))]);
    write("untouched", noise("untouched", 10_000));
    let mut timelines = [("gone", 20_000), ("kept", 400_000)].map(|(session, length)| {
        write("a", noise(session, length));
        fixture.phase(session, || fixture.write("a", "new"))
    });
    let gov_dir = &fixture.scope.gov_dir;
    let freed = prune_stores(gov_dir, || Ok(vec![gov_dir.join("kept")])).unwrap();
    assert!((30_000..31_000).contains(&freed), "{freed}");
    let refusal = restore(&mut timelines[0], REVERT, false).err().unwrap();
    assert!(format!("{refusal:#}").starts_with("nothing was touched: cannot restore a"));
    restore(&mut timelines[1], REVERT, false).unwrap();
    assert!(fs::read(fixture.scope.root.join("a")).unwrap() == noise("kept", 400_000));

    // What was pruned is copied again, though the file has not changed.
    let before = fixture.listing();
    let mut next = fixture.phase("next", || fixture.write("untouched", "touched"));
    restore(&mut next, REVERT, false).unwrap();
    assert_eq!(fixture.listing(), before);
}

#[test]
fn a_stored_path_cannot_lead_out_of_the_workspace() {
    for path in ["\"../x\"", "\"/etc/x\"", "\"a/../../x\"", "\"\""] {
        assert!(serde_json::from_str::<RelPath>(path).is_err(), "{path}");
    }
}
