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

fn place() -> impl Strategy<Value = PathBuf> {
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
        1 => place().prop_map(Edit::MoveTo),
    ];
    prop::collection::vec((place(), edit), 0..14)
}

struct World {
    scope: Scope,
    outside: PathBuf,
    top: tempfile::TempDir,
}

type Listing = BTreeMap<PathBuf, (u32, Vec<u8>)>;

impl World {
    fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        let [root, state, outside] = ["work", "state", "outside"].map(|name| top.path().join(name));
        fs::create_dir(&root).unwrap();
        fs::create_dir_all(outside.join("a")).unwrap();
        fs::write(outside.join("b"), "outside").unwrap();
        Self { scope: Scope { root, spared: Vec::new(), state }, outside, top }
    }

    fn checkpoint(&self, session: &str) -> Checkpoint {
        Checkpoint::take(&self.scope, &self.scope.state.join(session)).unwrap().0
    }

    fn write(&self, path: &str, text: &str) {
        self.edit(&[(path.into(), Edit::Write(text.into()))]);
    }

    fn listing(&self) -> Listing {
        listing(&self.scope.root)
    }

    /// Makes the edits, but for those that the modes forbid. None follows a link.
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

impl Drop for World {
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
        let world = World::new();
        world.edit(&tree);
        let (before, outside) = (world.listing(), listing(&world.outside));
        let mut checkpoint = world.checkpoint("one");
        world.edit(&phase);
        let after = world.listing();
        checkpoint.conclude().unwrap();
        prop_assert_eq!(&world.listing(), &after);
        for (direction, expected) in [(Direction::Back, &before), (Direction::Forth, &after), (Direction::Back, &before)] {
            checkpoint.restore(direction, false).unwrap();
            prop_assert_eq!(&world.listing(), expected);
            prop_assert_eq!(&listing(&world.outside), &outside);
        }
    }

    #[test]
    fn later_edits_stop_a_revert_or_come_back_with_the_undo(
        tree in edits(&MODES[..3]), phase in edits(&MODES[..3]), later in edits(&MODES[..3]),
    ) {
        let world = World::new();
        world.edit(&tree);
        let outside = listing(&world.outside);
        let mut checkpoint = world.checkpoint("one");
        world.edit(&phase);
        checkpoint.conclude().unwrap();
        world.edit(&later);
        let edited = world.listing();
        if checkpoint.restore(Direction::Back, false).is_err() {
            prop_assert_eq!(&world.listing(), &edited);
            checkpoint.restore(Direction::Back, true).unwrap();
        }
        checkpoint.restore(Direction::Forth, false).unwrap();
        prop_assert_eq!(world.listing(), edited);
        prop_assert_eq!(listing(&world.outside), outside);
    }
}

#[test]
fn a_write_within_one_tick_of_the_scan_is_not_missed() {
    let world = World::new();
    world.write("a", "old");
    let mut snapshot = scan(&world.scope, Purpose::List, &Snapshot::default()).unwrap();
    let truth = snapshot.entries[0].node.clone();
    // As if the file had held something else when it was hashed, under the very same stamp.
    let stale = Node::File { mode: 0o644, digest: blake3::hash(b"was").into() };
    snapshot.entries[0].node = stale.clone();
    let mut digest_after = |rest: i64| {
        snapshot.started = snapshot.entries[0].stamp.changed + rest;
        scan(&world.scope, Purpose::List, &snapshot).unwrap().entries[0].node.digest()
    };
    assert_eq!(
        [digest_after(1_000_000), digest_after(3_000_000_000)],
        [truth.digest(), stale.digest()]
    );
}

#[test]
fn pruning_keeps_just_what_the_remaining_sessions_need() {
    let world = World::new();
    let mut checkpoints = Vec::new();
    world.write("untouched", &"u".repeat(10_000));
    for (session, old) in [("gone", "g".repeat(20_000)), ("kept", "k".repeat(40_000))] {
        world.write("a", &old);
        let mut checkpoint = world.checkpoint(session);
        world.write("a", "new");
        checkpoint.conclude().unwrap();
        checkpoints.push(checkpoint);
    }
    let state = &world.scope.state;
    let freed = drop_unneeded(state, || Ok(vec![state.join("kept")])).unwrap();
    assert!((30_000..31_000).contains(&freed), "{freed}");
    let refusal = checkpoints[0].restore(Direction::Back, false).err().unwrap();
    assert!(format!("{refusal:#}").starts_with("nothing was touched: cannot restore a"));
    checkpoints[1].restore(Direction::Back, false).unwrap();
    assert_eq!(fs::read_to_string(world.scope.root.join("a")).unwrap(), "k".repeat(40_000));

    let before = world.listing();
    let mut next = world.checkpoint("next");
    world.write("untouched", "touched");
    next.restore(Direction::Back, false).unwrap();
    assert_eq!(world.listing(), before);
}

#[test]
fn a_stored_path_cannot_lead_out_of_the_workspace() {
    for path in ["\"../x\"", "\"/etc/x\"", "\"a/../../x\"", "\"\""] {
        assert!(serde_json::from_str::<Place>(path).is_err(), "{path}");
    }
}
