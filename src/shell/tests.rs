//! What only callers inside `gov` see. The kinds of commands are tested in `tests/cli/classify`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::classification::Classification;
use super::*;
use crate::kind::Kind;

fn classified(command: &str) -> Classification {
    classify(command, &Rules::default())
}

fn file(path: &str, change: Change) -> FileChange {
    FileChange { path: path.to_owned(), change }
}

fn whole(text: &str) -> Change {
    Change::Whole(Some(text.to_owned()))
}

fn edit(old: &str, new: &str) -> Change {
    Change::Edit { old: old.to_owned(), new: new.to_owned() }
}

#[test]
fn a_change_has_its_path_and_what_the_command_shows_of_its_text() {
    for (command, path, change) in [
        ("cat > p <<'E'\n$a\nE", "p", whole("$a\n")),
        ("cat <<-E | tee p >/dev/null\n\ta\n\tE", "p", whole("a\n")),
        ("mkdir -p docs && cd docs && echo -e 'a\\nb' > ./p", "docs/p", whole("a\nb\n")),
        ("(cd a); cd b/c; printf '%s\\n' x y > ../p", "b/p", whole("x\ny\n")),
        ("f=p; bash -c 'echo a' > $f", "p", whole("a\n")),
        ("text='- [ ] use `a`'; echo \"$text\" > \"$HOME/p\"", "~/p", whole("- [ ] use `a`\n")),
        ("ls > \"$dir/p\"", "$dir/p", Change::Whole(None)),
        ("echo a 2> p", "p", Change::Whole(None)),
        ("echo a > tmp && mv tmp p", "p", whole("a\n")),
        ("cp a/p docs/", "docs/p", Change::Whole(None)),
        ("echo a >> p", "p", edit("", "a\n")),
        ("ls | tee -a p", "p", Change::Partial),
        (r"sed -i 's/^- \[ \] a\./- [x] a./' p", "p", edit("- [ ] a.", "- [x] a.")),
        (r"sed -i '' -e '/a/s|\[ \]|[x]|' p", "p", edit("[ ]", "[x]")),
        (r"sed -Ei 's/\[ \] (a.*)/[x] \1/' p", "p", edit("[ ] a.*", "[x] a.*")),
        (r"perl -pi -e 's/\[ \] (a)/[x] $1/g' p", "p", edit("[ ] a", "[x] a")),
        ("sed -i 's/a.*/b/' p", "p", Change::Partial),
        ("sed -i 's/a/b/;2d' p", "p", Change::Partial),
        ("touch -d now p", "p", Change::Partial),
        ("rm -f p", "p", Change::Delete),
        ("cd a && apply_patch <<'E'\n*** Add File: p\n+x\nE", "a/p", whole("x\n")),
    ] {
        let Classification { kind, changes, rest, .. } = classified(command);
        let expected = (Kind::Write, vec![file(path, change)], Kind::Read);
        assert_eq!((kind, changes, rest), expected, "{command}");
    }
}

#[test]
fn the_rest_is_what_a_command_does_beside_its_changes() {
    for (command, rest) in [
        ("python3 a.py > p", Kind::Run),
        ("perl -pi -e 's/a/`b`/e' p", Kind::Run),
        ("echo a > p; git add p", Kind::Write),
        ("mkdir doc; echo a > docs/p", Kind::Write),
    ] {
        assert_eq!(classified(command).rest, rest, "{command}");
    }
}

#[test]
fn reads_are_files_and_not_patterns_or_counts() {
    let command = "cd d; head -n 5 a; grep -A 2 x b; sed -n 1p c; wc -l < e; rg -e x /f; echo g";
    assert_eq!(classified(command).reads, ["d/a", "d/b", "d/c", "d/e", "/f"]);
}

#[test]
fn a_patch_gives_each_file_and_hunk() {
    let patch = "*** Begin Patch\r\n*** Add File: a\n+1\n+\n*** Delete File: b\n\
        *** Update File: c\n@@ fn one\n *** Delete File: kept\n-2\n+3\n@@\n+4\n*** End of File\n\
        *** Update File: d\n*** Move to: e\n@@\n-5\n*** End Patch\n";
    let expected = [
        file("a", whole("1\n\n")),
        file("b", Change::Delete),
        file("c", edit("*** Delete File: kept\n2\n", "*** Delete File: kept\n3\n")),
        file("c", edit("", "4\n")),
        file("d", Change::Delete),
        file("e", Change::Whole(None)),
    ];
    assert_eq!(patch_changes(patch), expected);
}

#[test]
fn a_wait_is_told_by_its_name_and_arguments() {
    let waits = "sleep 1; kubectl -n prod rollout status deploy/a --timeout=60s; docker wait a; \
        aws ec2 wait instance-running; mytool wait 7; npx wait-on tcp:80; ./wait-for-it.sh db; \
        helm upgrade a --wait=true; job --wait-for-ready; tmux wait a; gh run watch 1";
    let others = "grep wait a; echo wait; git log wait; timeout 60 make; job --timeout 5; \
        helm upgrade a --wait=false; cat rollout status; cargo test wait";
    for (commands, expected) in [(waits, true), (others, false)] {
        for command in commands.split("; ") {
            assert_eq!(classify(command, &Rules::default()).waits, expected, "{command}");
        }
    }
}

#[test]
fn only_allowed_commands_are_confinable() {
    let allow = ["python3", "make docs", "rm", "pytest", "ruff check"].map(String::from).into();
    let rules = Rules { allow, ..Rules::default() };
    let confinable = "pytest -q 2>&1 | tail; PYTHONPATH=src timeout 60 .venv/bin/pytest; \
        source .venv/bin/activate && uv run ruff check; env A=1 python3 -c 'open(1)'; make docs";
    for command in confinable.split("; ") {
        let result = classify(command, &rules);
        assert_eq!((result.kind, result.confinable), (Kind::Run, true), "{command}");
    }
    let others = "./deploy.sh; pytest && ./deploy.sh; pytest > log; cargo test; pytest && go vet; \
        npm run test:unit; make test; PATH=. pytest; PYTHONPATH=. ls; scripts/pytest; \
        python3 $(./deploy.sh); python3x; make docs-deploy; rm a; pytest '";
    for command in others.split("; ") {
        assert!(!classify(command, &rules).confinable, "{command}");
    }
}

#[test]
fn the_longest_rule_wins_over_the_table_and_through_wrappers() {
    let commands = [("bd", Kind::Plan), ("bd show", Kind::Read), ("git log", Kind::Run)];
    let commands = commands.map(|(words, kind)| (words.to_owned(), kind)).to_vec();
    let rules = Rules { commands, ..Rules::default() };
    for (command, kind) in [
        ("bd showx", Kind::Plan),
        ("timeout 5 ~/bin/bd show 1", Kind::Read),
        ("bash -c 'bd create'", Kind::Plan),
        ("bd show $(./a)", Kind::Run),
        ("bd show > a", Kind::Write),
        ("git log", Kind::Run),
        ("git status", Kind::Read),
    ] {
        assert_eq!(classify(command, &rules).kind, kind, "{command}");
    }
}

/// Tests run on threads with a 2 MB stack, and unoptimised frames are the largest.
#[test]
fn deep_nesting_is_a_run_and_fits_the_stack() {
    let pairs = [
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo $(", ")"),
        ("echo \"$(ls | ", ")\""),
        ("cat <(", ")"),
        ("echo ${a:-", "}"),
        ("echo $(( ", " ))"),
        ("if ls; then ", "; fi"),
        ("case a in a) ", ";; esac"),
        ("f() { ", "; }"),
        ("a=(", ")"),
        ("cat <<E\n$(", ")\nE\n"),
        ("env ", ""),
        ("eval ", ""),
        ("xargs ", ""),
        ("find -exec ", ""),
    ];
    for (open, close) in pairs {
        let nested =
            |depth: usize| classified(&format!("{}ls{}", open.repeat(depth), close.repeat(depth)));
        assert_eq!(nested(1).kind, Kind::Read, "{open}");
        assert_ne!(nested(99).kind, Kind::Write, "{open}");
        let deep = nested(10_000);
        assert!(
            deep.kind == Kind::Run && deep.reason.contains("cannot be parsed"),
            "{open}: {deep:?}"
        );
    }
}

#[test]
fn a_here_document_of_a_megabyte_keeps_its_text() {
    let text = "- [ ] it's `one` $(step)\n".repeat(42_000);
    let result = classified(&format!("cat <<'EOF' | tee PLAN.md\n{text}EOF"));
    assert!(result.changes == [file("PLAN.md", whole(&text))] && result.rest == Kind::Read);
}

#[test]
fn variables_that_double_are_cut_short() {
    let doubling: String = (0..80).map(|n| format!("v{}=$v{n}$v{n}; ", n + 1)).collect();
    assert!(classified(&format!("v0=ab; {doubling}")).reason.contains("too large"));
}

const PIECES: &str = "ls·cat·sed ·awk ·find ·xargs ·git ·tar ·printf ·perl -pi -e ·bash -c ·eval ·cd ·\
    if ·then ·fi·for a in ·do ·done·case ·in ·esac·[[ · ]]·{ ·}·(·)·((·))·$(·${·$((·$'·`·'·\"·\\·$a·a=·\
    <·>·>>·<<·<<<·<(·>&·|·&·;·;;·\n· · · ·#·E·-·-i·--·=·s/·/·[·]·*·%·{}·é·😀·\0·1";

fn shell_like() -> impl Strategy<Value = String> {
    let piece = proptest::sample::select(PIECES.split('·').collect::<Vec<_>>());
    proptest::collection::vec(piece, 0..14).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config {
        cases: 5000,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_text_gets_a_kind_and_a_reason_of_one_line(command in shell_like()) {
        let result = classified(&command);
        prop_assert!(!result.reason.is_empty() && !result.reason.contains(char::is_control));
        prop_assert!(result.rest <= result.kind);
        prop_assert!(result.changes.is_empty() || result.kind == Kind::Write);
    }

    #[test]
    fn no_text_after_a_write_makes_it_a_read(after in shell_like()) {
        let result = classified(&format!("rm a\n{after}"));
        prop_assert!(result.kind >= Kind::Run && !result.confinable);
    }
}
