//! Random phases over tracked, untracked, ignored and outside files and nested repositories.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

/// A file that starts with `only` is one of which no checkpoint has a copy.
const SETUP: &str = r"
    mkdir -p src app data/sub notes ../out/dir lib; printf '*.log\n/data/\n' > .gitignore; echo db > app/.gitignore
    for f in src/b app/m lib/l; do seq 12 | sed s,^,$f, > $f; done; printf 'bin\0' > src/c; ln -s nowhere link
    git add src app .gitignore link; echo u > u; echo n > notes/n
    (cd lib; git init -q --template=; git add .; git commit -qm Lib); rm -r .git/hooks
    for f in x.log app/db data/d data/sub/e ../out/o ../out/dir/p .git/mark; do echo only $f > $f; done
    cp -a . ../before";
const IGNORED: [&str; 4] = [".git", "x.log", "app/db", "data"];
const PATHS: [&str; 19] = [
    "a",
    "src",
    "src/b",
    "src/c",
    "app",
    "app/m",
    "app/db",
    "u",
    "notes",
    "link",
    "x.log",
    "data",
    "data/d",
    "data/sub",
    "lib",
    "lib/l",
    "new",
    "new/x",
    "src/y.log",
];
const ELSEWHERE: [&str; 3] = ["../out/o", "../out/dir", ".git"];

fn step() -> impl Strategy<Value = String> {
    let (path, any) =
        (|| select(&PATHS[..]), || select([&PATHS[..], &ELSEWHERE, &ELSEWHERE].concat()));
    let fresh = |path: &str| format!("rm -rf {path}; mkdir -p $(dirname {path})");
    prop_oneof![
        4 => (any(), path()).prop_map(|(from, to)| format!("mkdir -p $(dirname {to}); mv {from} {to}")),
        2 => (any(), path()).prop_map(move |(from, to)| format!("{}; mv {from} {to}", fresh(to))),
        1 => path().prop_map(|from| format!("mv {from} ../out/")),
        2 => path().prop_map(|path| format!(r"[ -f {path} ] && printf 'caf\351' >> {path}")),
        1 => path().prop_map(|path| format!("rm -rf {path}")),
        1 => path().prop_map(|path| format!("chmod +x {path}")),
        2 => (path(), select(&[r"made\n", r"made\0", ""][..]))
            .prop_map(move |(path, text)| format!("{}; printf '{text}' > {path}", fresh(path))),
        1 => path().prop_map(move |path| format!("{}; ln -s missing {path}", fresh(path))),
        1 => path().prop_map(move |path| format!("{}; git init -q --template= {path}", fresh(path))),
    ]
}

/// Each file's or link's contents, whether it is a link, and whether it is executable.
type Listing = BTreeMap<PathBuf, (Vec<u8>, bool, bool)>;

fn listing(top: &Path) -> Listing {
    let (mut all, mut folders) = (Listing::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let found = path.symlink_metadata().unwrap();
            let entry = if found.is_dir() {
                folders.push(path);
                continue;
            } else if found.is_symlink() {
                (fs::read_link(&path).unwrap().into_os_string().into_vec(), true, false)
            } else {
                (fs::read(&path).unwrap(), false, found.permissions().mode() & 0o100 != 0)
            };
            all.insert(path.strip_prefix(top).unwrap().to_owned(), entry);
        }
    }
    all
}

fn is_ignored(path: &Path) -> bool {
    IGNORED.iter().any(|ignored| path.starts_with(ignored))
}

fn is_in_git(path: &Path) -> bool {
    path.iter().any(|name| name == ".git")
}

/// Whether a warning has `path`, or a folder above it.
fn is_named(path: &Path, said: &str) -> bool {
    let warnings =
        said.lines().filter(|line| !line.contains("reverted:") && !line.contains("folders stay"));
    let words: Vec<_> = warnings.flat_map(|line| line.split([' ', ','])).collect();
    path.ancestors().any(|path| path != Path::new("") && words.contains(&path.to_str().unwrap()))
}

/// It fails only by naming something ignored that the phase destroyed.
fn take_back(sandbox: &Sandbox, args: &[&str]) -> String {
    let ran = sandbox.gov(args);
    let is_incomplete = ran.stderr.contains("cannot be restored, as no copy was kept");
    ran.exits(is_incomplete.into()).stderr
}

fn check(script: &str, later: &str) {
    let sandbox = project(SETUP);
    let now = || listing(&sandbox.work);
    let before = now();
    let ran = sandbox.run(&["--verify", "true"], &format!("exec 2> /dev/null\n{script}\ntrue"));
    ran.exits(0);
    let (after, outside) = (now(), listing(&sandbox.root.join("out")));

    // The patch gives the checkpointed files from after, and names the others.
    let said =
        shell(&sandbox, "gov diff 2>&1 > ../patch; cd ../before; git apply --allow-empty ../patch");
    let patched = listing(&sandbox.root.join("before"));
    for path in patched.keys().chain(after.keys()).filter(|it| !is_ignored(it) && !is_in_git(it)) {
        let is_excused =
            !before.contains_key(path) && !patched.contains_key(path) && is_named(path, &said);
        assert!(
            is_excused || patched.get(path) == after.get(path),
            "{path:?} in the patch: {said}"
        );
    }

    // A revert restores the checkpoint, deletes no only copy, and names whatever else stays.
    let said = take_back(&sandbox, &["revert"]);
    let reverted = now();
    for (path, file) in before.iter().filter(|(path, _)| !is_ignored(path)) {
        let is_excused = is_in_git(path) && said.contains("changed refs in");
        assert!(is_excused || reverted.get(path) == Some(file), "{path:?} is not restored: {said}");
    }
    for (path, file) in after.iter().filter(|(_, file)| file.0.starts_with(b"only")) {
        assert!(reverted.values().any(|kept| kept == file), "{path:?} is lost: {said}");
    }
    for path in reverted.keys().filter(|path| !before.contains_key(*path) && !is_ignored(path)) {
        assert!(is_named(path, &said), "{path:?} stays unnamed: {said}");
    }
    assert_eq!(listing(&sandbox.root.join("out")), outside);
    sandbox.gov(&["revert", "--undo"]).exits(0);
    assert!(now() == after, "the undo differs");

    // What a forced revert removed comes back after another attempt and a prune.
    shell(&sandbox, &format!("set +e\n{later}\ntrue"));
    let edited = now();
    take_back(&sandbox, &["revert", "--force"]);
    let forced = now();
    sandbox.gov(&["approve", "--force"]).exits(0);
    sandbox.gov(&["prune", "--before", "2001-01-01"]).exits(0);
    sandbox.gov(&["revert", "--undo=3", "--force"]).exits(0);
    let recovered = now();
    for (path, file) in edited.iter().filter(|(_, it)| !forced.values().any(|kept| kept == *it)) {
        assert!(recovered.get(path) == Some(file), "{path:?} does not come back");
    }
}

proptest! {
    #![proptest_config(crate::seeded(13, 24))]

    #[test]
    fn no_phase_makes_a_revert_or_a_patch_lose_a_file(
        steps in prop::collection::vec(step(), 1..10),
        later in prop::collection::vec(select(&PATHS[..]), 0..4),
    ) {
        let later: Vec<_> = later.iter().map(|path| format!("[ -L {path} ] || echo later >> {path}")).collect();
        check(&steps.join("\n"), &later.join("\n"));
    }
}
