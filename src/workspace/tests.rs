//! Random trees and edits, and reverts that are cut short.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{PermissionsExt, symlink};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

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

impl Checkpoint {
    fn restore(&mut self, direction: Direction, force: bool) -> anyhow::Result<()> {
        let prepared = self.prepare(&Request::new(direction, force))?;
        prepared.map_or(Ok(()), |prepared| self.apply(prepared).map(drop))
    }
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
        Self { scope: Scope { root, excluded: Vec::new(), gov_dir }, outside, top }
    }

    fn checkpoint(&self, session: &str) -> Checkpoint {
        Checkpoint::take(&self.scope, &self.scope.gov_dir.join(session)).unwrap().0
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
        let mut checkpoint = fixture.checkpoint("one");
        fixture.edit(&phase);
        let after = fixture.listing();
        checkpoint.finish().unwrap();
        prop_assert_eq!(&fixture.listing(), &after);
        for (direction, expected) in [(Direction::Revert, &before), (Direction::Undo, &after), (Direction::Revert, &before)] {
            checkpoint.restore(direction, false).unwrap();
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
        let mut checkpoint = fixture.checkpoint("one");
        fixture.edit(&phase);
        checkpoint.finish().unwrap();
        fixture.edit(&later);
        let edited = fixture.listing();
        if checkpoint.restore(Direction::Revert, false).is_err() {
            prop_assert_eq!(&fixture.listing(), &edited);
            checkpoint.restore(Direction::Revert, true).unwrap();
        }
        checkpoint.restore(Direction::Undo, false).unwrap();
        prop_assert_eq!(fixture.listing(), edited);
        prop_assert_eq!(listing(&fixture.outside), outside);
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
        scan(&fixture.scope, ScanMode::Hash, &snapshot).unwrap().entries[0].node.digest()
    };
    assert_eq!(
        [digest_after(1_000_000), digest_after(3_000_000_000)],
        [truth.digest(), stale.digest()]
    );
}

#[test]
fn pruning_keeps_just_what_the_remaining_sessions_need() {
    let fixture = Fixture::new();
    let mut checkpoints = Vec::new();
    fixture.write("untouched", &"u".repeat(10_000));
    for (session, old) in [("gone", "g".repeat(20_000)), ("kept", "k".repeat(40_000))] {
        fixture.write("a", &old);
        let mut checkpoint = fixture.checkpoint(session);
        fixture.write("a", "new");
        checkpoint.finish().unwrap();
        checkpoint.close();
        checkpoints.push(checkpoint);
    }
    let gov_dir = &fixture.scope.gov_dir;
    let freed = prune_stores(gov_dir, || Ok(vec![gov_dir.join("kept")])).unwrap();
    assert!((30_000..31_000).contains(&freed), "{freed}");
    let refusal = checkpoints[0].restore(Direction::Revert, false).err().unwrap();
    assert!(format!("{refusal:#}").starts_with("nothing was touched: cannot restore a"));
    checkpoints[1].restore(Direction::Revert, false).unwrap();
    assert_eq!(fs::read_to_string(fixture.scope.root.join("a")).unwrap(), "k".repeat(40_000));

    let before = fixture.listing();
    let mut next = fixture.checkpoint("next");
    fixture.write("untouched", "touched");
    next.restore(Direction::Revert, false).unwrap();
    assert_eq!(fixture.listing(), before);
}

#[test]
fn a_stored_path_cannot_lead_out_of_the_workspace() {
    for path in ["\"../x\"", "\"/etc/x\"", "\"a/../../x\"", "\"\""] {
        assert!(serde_json::from_str::<RelPath>(path).is_err(), "{path}");
    }
}

#[test]
fn each_finish_of_a_reopened_checkpoint_extends_the_phase() {
    let fixture = Fixture::new();
    fixture.write("a", "old");
    fixture.write("b", "also old");
    let (before, gov_dir) = (fixture.listing(), &fixture.scope.gov_dir);
    fixture.checkpoint("one");
    let reopen = || Checkpoint::open(gov_dir, &gov_dir.join("one")).unwrap().unwrap();
    let turn = |path: &str, text: &str| {
        fixture.write(path, text);
        let changes = reopen().finish().unwrap().changes;
        prune_stores(gov_dir, || Ok(vec![gov_dir.join("one")])).unwrap();
        changes.iter().map(Change::to_string).collect::<Vec<_>>()
    };
    assert_eq!(turn("a", "new"), ["a (modified)"]);
    assert_eq!(turn("b", "new"), ["a (modified)", "b (modified)"]);
    reopen().restore(Direction::Revert, false).unwrap();
    assert_eq!(fixture.listing(), before);

    reopen().finish().unwrap();
    assert!(reopen().is_reverted());
    assert_eq!(turn("c", "later"), ["c (created)"]);
    reopen().restore(Direction::Revert, false).unwrap();
    assert_eq!((fixture.listing(), reopen().history().unwrap().len()), (before, 2));
}

#[test]
fn a_phase_can_be_taken_back_after_its_checkpoint_was_replaced() {
    let fixture = Fixture::new();
    fixture.write("a", "old");
    let before = fixture.listing();
    let mut first = fixture.checkpoint("one");
    fixture.write("a", "new");
    first.finish().unwrap();
    let mut second = fixture.checkpoint("one");
    let request = Request { entry: Some(1), ..Request::new(Direction::Undo, false) };
    let prepared = second.prepare(&request).unwrap().unwrap();
    second.apply(prepared).unwrap();
    assert_eq!(fixture.listing(), before);
}
