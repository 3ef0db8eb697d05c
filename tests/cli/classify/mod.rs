//! `gov classify`, and through it the kinds of shell commands.

mod really;

use std::fs::File;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

/// The lines of a list of cases, without its comments.
fn cases(list: &str) -> Vec<String> {
    let lines = list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.replace('⏎', "\n")).collect()
}

fn sort_lines(sandbox: &Sandbox, input: impl AsRef<[u8]>) -> Ran {
    let path = sandbox.root.join("input");
    std::fs::write(&path, input).unwrap();
    Ran::of(sandbox.command(&["classify", "--lines"]).stdin(File::open(path).unwrap()))
}

fn answers(sandbox: &Sandbox, commands: &[String]) -> Vec<Value> {
    let input: String =
        commands.iter().map(|it| json!({ "command": it }).to_string() + "\n").collect();
    let ran = sort_lines(sandbox, input).exits(0);
    let answers: Vec<Value> =
        ran.stdout.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(answers.len(), commands.len());
    answers
}

#[track_caller]
fn assert_kinds(commands: &[String], kinds: &[&str]) {
    let wrong: Vec<String> = std::iter::zip(commands, answers(&Sandbox::new(), commands))
        .filter(|(_, answer)| !kinds.iter().any(|kind| answer["kind"] == *kind))
        .map(|(command, answer)| format!("{command:?} is {answer}"))
        .collect();
    assert!(wrong.is_empty(), "not {kinds:?}:\n{}", wrong.join("\n"));
}

fn section(kind: &str) -> Vec<String> {
    let after = include_str!("kinds.txt").split_once(&format!("\n[{kind}]\n")).unwrap().1;
    cases(after.split("\n\n").next().unwrap())
}

#[test]
fn reads_are_recognised_in_every_ecosystem() {
    assert_kinds(&section("read"), &["read"]);
}

#[test]
fn a_flag_or_operand_that_changes_something_makes_a_write() {
    assert_kinds(&section("write"), &["write"]);
}

#[test]
fn what_cannot_be_told_from_the_text_is_a_run() {
    assert_kinds(&section("run"), &["run"]);
}

#[test]
fn the_reason_names_the_deciding_part() {
    let sandbox = Sandbox::new();
    for (command, answer) in [
        ("git log | head", "read: `git log` and `head` only read"),
        ("ls && cargo test | tail", "run: `cargo test` runs tests or checks"),
        ("make; ls > out; rm a", "write: `>` writes to `out`"),
        ("sort --zap a", "run: `sort` has the flag `--zap`, which is not known to be harmless"),
        ("echo 'a", "run: the command cannot be parsed: `'` is missing"),
        ("$'a\\e[2J\\n'", "run: `a\u{fffd}[2J ` is not a known program"),
    ] {
        assert_eq!(sandbox.gov(&["classify", command]).exits(0).stdout, format!("{answer}\n"));
    }
}

#[test]
fn json_may_be_asked_for_before_or_after_the_command() {
    let sandbox = Sandbox::new();
    let expected = json!({ "kind": "read", "reason": "`ls` only reads" });
    assert_eq!(sandbox.gov(&["classify", "--json", "ls -l"]).exits(0).json(), expected);
    assert_eq!(sandbox.gov(&["classify", "ls -l", "--json"]).exits(0).json(), expected);
}

#[test]
fn a_command_may_be_given_as_its_words() {
    let sandbox = Sandbox::new();
    sandbox.gov(&["classify", "grep", "-n", "a; rm b", "c"]).exits(0).says("read: `grep`");
    sandbox.gov(&["classify", "--", "sed", "-i", "s/a/b/", "c"]).exits(0).says("write: `sed -i`");
    sandbox.gov(&["classify"]).exits(2).says("COMMAND");
}

#[test]
fn a_shell_write_to_a_plan_file_is_planning() {
    for (kind, commands) in [
        ("plan", "cat > PLAN.md <<'EOF'⏎- [ ] a⏎EOF\nmkdir -p docs && echo a | tee docs/todo.md"),
        ("plan", "echo '- [ ] b' >> PLAN.md\nsed s/a/b/ PLAN.md > tmp && mv tmp PLAN.md"),
        ("progress", r"sed -i 's/- \[ \] a/- [x] a/' PLAN.md"),
        ("write", "echo a > PLAN.md; echo b > app.py\necho a > PLAN.md && git add PLAN.md"),
    ] {
        assert_kinds(&cases(commands), &[kind]);
    }
}

#[test]
fn the_settings_count() {
    let sandbox = Sandbox::new();
    let settings = "plan_files = ['NOTES.md']\n[commands]\n'bd show' = 'read'\nbd = 'plan'\n";
    sandbox.write("gov.toml", settings);
    let commands = cases("bd show 1 | head\nbd create a\nbd show 1 > out\necho a > NOTES.md");
    let kinds: Vec<Value> =
        answers(&sandbox, &commands).iter().map(|it| it["kind"].clone()).collect();
    assert_eq!(kinds, ["read", "plan", "write", "plan"]);
    sandbox.write("gov.toml", "[commands]\nbd = 'look'\n");
    sandbox.gov(&["classify", "ls"]).exits(2).says("gov.toml");
}

#[test]
fn bad_lines_are_named_and_the_answers_stay_aligned() {
    let input =
        b"\xef\xbb\xbf{\"command\":\"ls\"}\r\n\nls\n{\"cmd\":1}\n\xff\n{\"command\":\"rm a\"}";
    let ran = sort_lines(&Sandbox::new(), input).exits(2).says("line 4: missing field `command`");
    let summary = |line: &str| {
        let answer: Value = serde_json::from_str(line).unwrap_or_default();
        format!("{} {}", answer["kind"], answer["line"])
    };
    let expected = ["\"read\" null", "null null", "null 3", "null 4", "null 5", "\"write\" null"];
    assert_eq!(ran.stdout.lines().map(summary).collect::<Vec<_>>(), expected);
}
