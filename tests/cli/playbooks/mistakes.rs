//! A mistake is reported with its line and a cure, and nothing runs.

use super::{NULL_CHECKS, Project};

#[test]
fn each_mistake_names_its_line_and_a_cure() {
    for (right, wrong, line, cure) in [
        ("facts = []", "facts = [\"file(?f)\"]", 1, "Write a value"),
        ("facts = []", "facts = [\"buggy(a, b)\"]", 1, "double quotes"),
        ("facts = []", "version = 2", 1, "newer `gov`"),
        ("[goal]", "[goals]", 3, "Did you mean `goal`"),
        ("known(?f) for suspect(?f)", "known(?f)", 4, "for suspect(?f)"),
        ("known(?f) for suspect(?f)", "known(?f) for", 4, "nothing after `for`"),
        ("name = \"search\"", "name = search", 8, "Mend the TOML"),
        ("name = \"search\"", "name = \"search(?x)\"", 8, "Parameters come from `needs`"),
        ("name = \"search\"\n", "", 7, "Add `name"),
        ("read_only = true", "readonly = true", 9, "Did you mean `read_only`"),
        ("read_only = true", "read_only = \"yes\"", 9, "true or false"),
        ("gives = [\"searched\"]", "gives = \"searched\"", 10, "`gives = [\"…\"]`"),
        ("gives = [\"searched\"]", "gives = [\"a(x), b(y)\"]", 10, "one fact in each string"),
        (">> \"$GOV_FACTS\"", "> suspects.txt", 11, "Remove `read_only`"),
        ("grep -rl auth src", "rm -rf src; true", 11, "Remove `read_only`"),
        ("\"suspect(?file)\"", "\"suspect(?file\"", 16, "`name(value)`"),
        ("\"suspect(?file)\"", "\"not suspect(?file)\"", 16, "the opposite"),
        ("\"suspect(?file)\"", "\"suspect(?PATH)\"", 16, "another name"),
        ("\"suspect(?file)\"", "\"suspect(?LD_PRELOAD)\"", 16, "another name"),
        ("\"suspect(?file)\"", "\"suspect(?the-file)\"", 16, "letters, digits and `_`"),
        ("\"known(?file)\"", "\n  \"known(?f)\"", 18, "or use ?file"),
        ("\"buggy(?file)\"", "\"known(?f) for buggy(?f)\"", 22, "only in goals"),
        ("in $file", "in ?file", 25, "Write \"$file\""),
        ("name = \"test\"", "name = \"fix\"", 28, "Rename one"),
        ("gives = [\"tested\"]\n", "", 27, "Add `gives"),
        ("run = \"pytest -q\"", "", 27, "Add `run"),
        ("run = \"pytest -q\"", "run = \"\"", 30, "a shell command"),
        ("run = \"pytest -q\"", "run = \"pytest\"\nfacts = []", 31, "Move it to the top"),
    ] {
        assert!(NULL_CHECKS.contains(right), "{right}");
        let project = Project::new(NULL_CHECKS.replacen(right, wrong, 1));
        project.approved(&[]).exits(125).says(&format!("playbook.toml:{line}: ")).says(cure);
        assert!(!project.sandbox.state.exists(), "{wrong}");
    }
}

#[test]
fn a_file_that_is_no_playbook_is_named_as_such() {
    Project::new("").solve(&[]).exits(125).says("Add an `[[action]]`");
    Project::new("[[action]]\nname='a'\ngives=['a']\nrun='true'")
        .solve(&[])
        .exits(125)
        .says("no goal");
    Project::new(b"\n# gr\xf6\xdfe")
        .solve(&[])
        .exits(125)
        .says("playbook.toml:2: the text is not UTF-8");
    Project::new("").gov(&["solve", "/dev/zero"]).exits(125).says("larger than 16 MiB");
    Project::new("")
        .gov(&["solve", "absent.toml"])
        .exits(125)
        .says("cannot read the playbook absent.toml");
}

#[test]
fn bad_flags_end_with_125() {
    let project = Project::null_checks(&[]);
    for flags in
        [&["--jobs", "0"][..], &["--task", "fix it"], &["--", "claude"], &["--reuse", "abc"]]
    {
        project.solve(flags).exits(125);
    }
}
