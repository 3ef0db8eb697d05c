//! `gov` and git agree on what is ignored.

use super::*;

const NAMES: &str = r#"a.txt b.txt '{a,b}.txt' 1.num x.num UP.LOG low.log '#x' '!x' 'end ' end '[x' x- ']'
    "$(printf 'caf\351')" d/a.txt d/e/f d/e/keep deep/d/e/f deep/one/two/z doc/x.md doc/sub/x.md"#;

/// Compares the new files that a phase is seen to make with those that git lists.
#[track_caller]
fn assert_agreement(setup: &str) {
    let sandbox = project(&format!("{setup}\ngit add -A"));
    let names = NAMES.replace('\n', " ");
    phase(&sandbox, &format!("mkdir -p d/e deep/d/e deep/one/two doc/sub; touch {names}"));
    let sorted = |listing: String| {
        let mut names: Vec<_> = listing.lines().map(String::from).collect();
        names.sort();
        names
    };
    let gits = sorted(shell(&sandbox, "git ls-files -oz --exclude-standard | tr '\\0' '\\n'"));
    let mut ours = sorted(sandbox.gov(&["diff", "--names"]).stdout.replace("created  ", ""));
    ours.retain(|name| !sandbox.work.join(name).is_dir());
    assert_eq!(ours, gits, "{setup}");
}

#[test]
fn patterns_mean_what_they_mean_to_git() {
    for rules in [
        r"{a,b}.txt\n[[:digit:]].num\n[x\n\\#x\n\\!x\nend\\ \ncaf\351",
        r"\357\273\277/a.txt\r\nend  \r\n#x\r\n[]]\r\nx[a-]\r\n[!a-w].num\r\n",
        r"d/e/*\n!keep\ndeep/**/z\ndoc/*.md\ncaf?",
        r"**/e/\n!d/e/keep\ndoc/**\n!doc/x.md\n*.t**\nend/",
        r"*\n!*/\n!*.md\n!/.gitignore",
        r"\377\376*\0.\0l\0o\0g\0\n\0e\0n\0d\0\n\0",
    ] {
        assert_agreement(&format!("printf '{rules}' > .gitignore"));
    }
}

#[test]
fn the_repository_s_own_settings_count() {
    let global =
        "mkdir -p ~/.config/git; echo '*.txt' > ~/.config/git/ignore; echo '*.log' > ~/rules";
    assert_agreement(global);
    assert_agreement(&format!("{global}; git config core.excludesFile '~/rules'"));
    assert_agreement("echo '*.log' > .git/info/exclude; git config core.ignoreCase true");
}

#[test]
fn it_says_that_it_did_not_look_inside_an_ignored_folder() {
    let sandbox = project("echo build/ > .gitignore; mkdir build; echo old > build/out");
    phase(&sandbox, "echo new > build/out").says("did not look inside ignored folders");
    for command in ["diff", "revert"] {
        sandbox.gov(&[command]).exits(0).says("did not look inside ignored folders: build");
    }
}

#[test]
fn a_gov_dir_in_the_workspace_hides_itself_and_nothing_else() {
    for folder in [".gov", ""] {
        let mut sandbox = project("");
        sandbox.state = sandbox.work.join(folder);
        phase(&sandbox, "echo x > stashed; git stash -qu; echo x > made; git add -A");
        assert_eq!(
            shell(&sandbox, "git ls-files; git stash show -u --name-only"),
            "a\nmade\nstashed\n"
        );
        assert_eq!(outcome(&sandbox), "finished");
    }
}
