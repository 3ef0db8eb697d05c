//! What git cannot give back: ignored, large and outside files, and those of a home folder.

use super::*;

/// Whether the store holds a file with these contents.
fn is_stored(sandbox: &Sandbox, contents: &str) -> bool {
    let digest = blake3::hash(contents.as_bytes());
    let packs = shell(sandbox, "find \"$GOV_DIR\" -name '*.pack'");
    packs.lines().any(|pack| fs::read(pack).unwrap().windows(32).any(|it| it == digest.as_bytes()))
}

#[test]
fn ignored_and_outside_files_that_a_call_names_come_back_and_are_never_printed() {
    let sandbox = project(
        "echo secret1 > .env; mkdir -p build/db ../lib; echo secret2 > build/db/rows; echo secret3 > ../lib/x
         echo secret4 > ../target; ln -s ../target link; echo secret5 > build/y.db",
    );
    Agent::new(&sandbox).turn(|it| {
        it.write(".env", "secret6");
        it.write("../lib/x", "secret7");
        it.write("link", "secret8");
        it.write("../new/deep/file", "secret9");
        it.run("cd build && rm -r db *.db; echo secret10 > ../made.log")
    });
    let diff = sandbox.gov(&["diff"]).exits(0).says(".env (modified)").says("/lib/x (modified)");
    assert!(!format!("{diff:?}").contains("secret"), "{diff:?}");
    assert_eq!(shell(&sandbox, "grep -rl secret[1-5] \"$GOV_DIR\"/sessions || true"), "");
    sandbox.gov(&["undo", "--", "../lib/x"]).exits(0);
    assert_eq!(files(&sandbox, ".env ../lib/x"), "secret6 secret3");
    sandbox.gov(&["undo"]).exits(0);
    let all = ".env build/db/rows ../lib/x ../target build/y.db made.log";
    assert_eq!(files(&sandbox, all), "secret1 secret2 secret3 secret4 secret5 -");
    assert!(!sandbox.root.join("new").exists());
}

#[test]
fn a_small_ignored_file_comes_back_only_if_it_was_deleted_or_named() {
    let sandbox = project("echo KEY > .env; echo old > test.log; mkdir build; echo x > build/x");
    let agent = Agent::new(&sandbox);
    agent.turn(|it| it.script("echo new > test.log; echo 1 > a"));
    sandbox.gov(&["undo"]).exits(0).says("ignored: test.log (modified)");
    agent.turn(|it| it.run("git clean -qfdx"));
    sandbox.gov(&["undo"]).exits(1).says("no copy was kept: build (deleted)");
    assert_eq!(files(&sandbox, "a .env test.log build/x"), "a0 KEY new -");
}

#[test]
fn one_call_keeps_no_more_than_its_allowance_and_the_rest_is_named() {
    let sandbox = project("mkdir build; cd build; seq 2100 | xargs touch; echo KEY > ../.env");
    let receipt = Agent::new(&sandbox).turn(|it| it.run("rm -rf build .env"));
    assert!(receipt.contains("changed 2 files"), "{receipt}");
    assert_eq!(
        sandbox.gov(&["show", "--json"]).json()["turns"][0]["flags"],
        json!(["not_undoable"])
    );
    sandbox.gov(&["undo"]).exits(1).says("no copy was kept: build (deleted)");
    assert_eq!(
        (files(&sandbox, ".env"), shell(&sandbox, "ls build | wc -l").trim()),
        ("KEY".into(), "1999")
    );
}

#[test]
fn a_large_file_is_kept_only_if_a_call_names_it() {
    let sandbox = project("");
    let resize = |path: &str, mib: u64| {
        sandbox.write(path, path).metadata().map(|_| {
            fs::File::options()
                .write(true)
                .open(sandbox.work.join(path))
                .unwrap()
                .set_len(mib << 20)
                .unwrap()
        })
    };
    for (path, mib) in [("named", 17), ("unnamed", 17), ("huge", 100)] {
        resize(path, mib).unwrap();
    }
    let agent = Agent::new(&sandbox);
    agent.turn(|it| (it.run("rm named; echo x >> huge"), it.script("echo x >> unnamed")));
    sandbox.gov(&["undo"]).exits(1).says("no copy was kept: huge (modified), unnamed (modified)");
    assert_eq!(sandbox.work.join("named").metadata().unwrap().len(), 17 << 20);
}

#[test]
fn a_home_folder_is_not_scanned_and_that_is_said_once() {
    let mut sandbox = Sandbox::new();
    sandbox.work = sandbox.home.clone();
    shell(&sandbox, "mkdir .ssh; echo private > .ssh/id; echo old > notes");
    let agent = Agent::new(&sandbox);
    agent.chat.prompt("gov: approve");
    assert!(agent.write("notes", "new").contains("a home folder is never scanned"));
    agent.chat.end_turn();
    agent.chat.prompt("More");
    assert_eq!(agent.script("echo x > unseen; cp unseen ~/copy"), "");
    sandbox.gov(&["undo"]).exits(1).says("no snapshot");
    sandbox.gov(&["undo"]).exits(0);
    assert_eq!(files(&sandbox, "notes"), "old");
    assert!(is_stored(&sandbox, "old\n") && !is_stored(&sandbox, "private\n"));
}

#[test]
fn nothing_is_copied_of_a_tree_past_the_limits_until_it_has_shrunk() {
    for git in [":", "rm -rf .git"] {
        let sandbox = project(&format!("{git}; mkdir data; cd data; truncate -s 16M $(seq 256)"));
        let agent = Agent::new(&sandbox);
        agent.chat.prompt("Go");
        assert!(agent.write("a", "1").contains("it is past the limits of a snapshot"));
        agent.chat.end_turn();
        sandbox.gov(&["undo"]).exits(0);
        assert_eq!(files(&sandbox, "a"), "a0");
        assert!(!is_stored(&sandbox, "b0\n"));

        shell(&sandbox, "rm -r data; touch -t 202001010000 \"$GOV_DIR\"/checkpoints/*/*/too_large");
        agent.turn(|it| it.script("echo 1 > b"));
        sandbox.gov(&["undo"]).exits(0);
        assert_eq!(files(&sandbox, "b"), "b0");
    }
}

#[test]
fn the_tracked_files_of_a_dotfiles_repository_are_kept() {
    let mut sandbox = Sandbox::new();
    sandbox.work = sandbox.home.clone();
    shell(
        &sandbox,
        "mkdir .ssh .claude; echo private > .ssh/id; echo rules > .claude/CLAUDE.md; echo aliases > .bashrc
         git init -q; git add .bashrc .claude",
    );
    let agent = Agent::new(&sandbox);
    agent.turn(|it| it.script("echo x | tee .bashrc .claude/CLAUDE.md"));
    agent.turn(|it| it.write(".claude/CLAUDE.md", "y"));
    sandbox.gov(&["undo"]).exits(0);
    sandbox.gov(&["undo"]).exits(1).says("2 files restored");
    assert_eq!(files(&sandbox, ".bashrc .claude/CLAUDE.md"), "aliases rules");
    assert!(!is_stored(&sandbox, "private\n"));
}
