//! The second phase: `--checkpoint`, retries, where it works, `gov show`, and a phase with no effect.

use std::os::unix::fs::PermissionsExt;

use super::terminal::Terminal;
use super::*;

/// A script with an agent's name. `hook EVENT FIELDS` sends one of Claude Code's hooks.
fn agent(sandbox: &Sandbox, name: &str, script: &str) -> String {
    let hook = r#"hook() { echo "{\"session_id\": \"c1\", \"hook_event_name\": \"$1\", $2}" |
        gov hook claude > /dev/null; }"#;
    let path = sandbox.write(sandbox.home.join(name), format!("#!/bin/sh\n{hook}\n{script}\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path.to_str().unwrap().to_owned()
}

fn shown(sandbox: &Sandbox) -> String {
    let text = sandbox.gov(&["show"]).exits(0).stdout.replace(&session(sandbox), "ID");
    let lines = text.lines().filter(|line| !line.starts_with("Started"));
    let words = lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n");
    String::from_iter(words).replace(sandbox.work.to_str().unwrap(), "WORK")
}

#[test]
fn a_checkpoint_alone_runs_the_command_once_and_can_be_reverted() {
    let sandbox = repository();
    sandbox.run(&["--checkpoint"], "echo $GOV_PHASE >> app.py; exit 3").exits(3);
    assert_eq!(contents(&sandbox, "app.py").unwrap(), "old\nexecute\n");
    assert!(shown(&sandbox).contains("\nmodified app.py\n\nNext"));
    sandbox.gov(&["revert"]).exits(0);
    assert_eq!(contents(&sandbox, "app.py").unwrap(), "old\n");
}

#[test]
fn show_follows_a_session_from_its_plan_to_its_revert() {
    let sandbox = repository();
    sandbox.write("job", staged("echo new > app.py"));
    sandbox.gov(&["run", "--two-phase", "--verify", "true", "--", "sh", "job"]).exits(122);
    let expected = "Session ID\nStatus paused, with exit status 122\nProgram sh\nWorkspace WORK\n\
        Verify true\n\nTask\n| sh job\n\nFindings and plan\n| The plan\n\n\
        Turns\nno file was changed\n\n\
        Next\ngov approve ID # execute the plan\ngov run --reuse ID -- … # start from these findings\n\
        gov log ID # list the steps\ngov stats ID # see time and cost\n";
    assert_eq!(shown(&sandbox), expected);
    sandbox.gov(&["approve"]).exits(0).says(&format!("approving session {}", session(&sandbox)));
    let executed = "modified app.py\n\nNext\ngov diff ID # see the changes\ngov undo ID # take";
    assert!(shown(&sandbox).contains(executed), "{}", shown(&sandbox));
    sandbox.gov(&["revert"]).exits(0);
    let reverted = "gov approve ID # try again\ngov redo ID # bring back";
    assert!(shown(&sandbox).contains(reverted), "{}", shown(&sandbox));
}

#[test]
fn show_needs_no_more_than_a_ledger() {
    let sandbox = repository();
    sandbox.gov(&["show"]).exits(2);
    sandbox.write(sandbox.home.join(".config/gov/gov.toml"), "undo = false");
    sandbox.run(&[], "gov step read look").exits(0);
    assert!(shown(&sandbox).contains("turn 1: its changes were not recorded"));

    sandbox.run(&["--checkpoint"], "echo new > app.py").exits(0);
    fs::remove_file(sandbox.state.join(format!("sessions/{}/phases.json", session(&sandbox))))
        .unwrap();
    assert!(shown(&sandbox).contains("modified app.py\n\nNext\ngov diff ID"));
}

#[test]
fn a_retry_gets_the_output_of_verify_and_the_last_failure_is_reverted() {
    const WORK: &str =
        r#"echo x >> app.py; [ -z "$GOV_VERIFY_OUTPUT" ] || cat "$GOV_VERIFY_OUTPUT""#;
    const VERIFY: &str = "n=$(grep -c x app.py); echo only $n >&2; [ $n = 3 ]";
    for (retries, status, told, file) in [
        ("0", 120, "", "old\n"),
        ("1", 120, "only 1\n", "old\n"),
        ("5", 0, "only 1\nonly 2\n", "old\nx\nx\nx\n"),
    ] {
        let sandbox = repository();
        let flags = ["--verify", VERIFY, "--retries", retries, "--revert-on-fail"];
        let ran = sandbox.run(&flags, WORK).exits(status).says("only 1");
        assert_eq!((&*ran.stdout, &*contents(&sandbox, "app.py").unwrap()), (told, file));
    }
    assert_ne!(repository().run(&["--retries", "1"], "true").status, Some(0));
}

#[test]
fn a_long_output_keeps_both_ends_and_retries_outlast_a_pause() {
    let sandbox = repository();
    let work = staged(r#"[ -z "$GOV_VERIFY_OUTPUT" ] || cp "$GOV_VERIFY_OUTPUT" told"#);
    let verify = r"printf '\033[31mfirst\n'; seq 30000; test -e told";
    sandbox.run(&["--two-phase", "--verify", verify, "--retries", "1"], &work).exits(122);
    sandbox.gov(&["approve"]).exits(0);
    let told = contents(&sandbox, "told").unwrap();
    assert!(told.starts_with("first\n1\n") && told.ends_with("30000\n") && told.len() < 25_000);
}

#[test]
fn a_second_phase_that_changes_nothing_says_so_even_when_quiet() {
    let flags = ["--two-phase", "--approve", "yes", "--quiet"];
    repository().run(&flags, &staged("true")).exits(0).says("the second phase changed no file");
    assert_eq!(repository().run(&flags, &staged("touch new")).exits(0).stderr, "");
}

#[test]
fn approve_warns_or_asks_when_a_later_session_exists() {
    let sandbox = repository();
    sandbox.run(&["--two-phase"], &staged("echo new > app.py")).exits(122);
    sandbox.run(&[], "gov step read look").exits(0);
    let mut terminal = Terminal::start(sandbox.command(&["approve"]));
    terminal.answer("[n]o: ", "n\n");
    assert_eq!(
        (terminal.status(), contents(&sandbox, "app.py")),
        (Some(125), Some("old\n".into()))
    );
    sandbox.gov(&["approve"]).exits(0).says(&session(&sandbox));
}

#[test]
fn approve_never_executes_in_an_unrelated_folder() {
    let mut sandbox = Sandbox::new();
    sandbox.write("app.py", "old\n");
    sandbox.run(&["--two-phase"], &staged("echo new > app.py")).exits(122);
    let id = session(&sandbox);
    shell(&sandbox, "mkdir ../other; echo mine > ../other/app.py; mv \"$PWD\" ../renamed");
    sandbox.work = sandbox.root.join("other");
    sandbox.gov(&["approve", &id, "--force"]).exits(125).says("which is gone");
    sandbox.gov(&["approve"]).exits(125);
    assert_eq!(contents(&sandbox, "app.py").unwrap(), "mine\n");
    sandbox.work = sandbox.root.join("renamed");
    sandbox.gov(&["approve", &id]).exits(0);
    assert_eq!(contents(&sandbox, "app.py").unwrap(), "new\n");
}

#[test]
fn an_agent_that_would_work_outside_the_workspace_is_not_started() {
    let sandbox = repository();
    shell(&sandbox, "mkdir sub ../other; ln -s ../other link");
    let run = |line: &str| {
        let words = line.split(' ').map(|word| match word {
            "claude" | "codex" | "gemini" | "opencode" => agent(&sandbox, word, "echo started"),
            word => word.to_owned(),
        });
        Ran::of(sandbox.command(&["run", "--checkpoint", "--"]).args(words))
    };
    for (line, cure) in [
        ("codex exec -C ../other fix", "Run gov in"),
        ("codex --cd=link exec fix", "Run gov in"),
        ("codex exec --worktree fix", "git worktree add"),
        ("opencode run --dir ../other fix", "Run gov in"),
        ("opencode ../other", "Run gov in"),
        ("opencode run --attach server fix", "Leave --attach out"),
        ("claude -p fix --worktree", "git worktree add"),
        ("claude --bg fix", "Leave --bg out"),
        ("gemini -w name -p fix", "git worktree add"),
        ("env -C ../other claude -p fix", "Run gov in"),
    ] {
        assert_eq!(run(line).exits(125).says(cure).stdout, "", "{line}");
    }
    for line in ["codex exec -C sub fix", "opencode run --dir . fix", "opencode run ../other"] {
        assert_eq!(run(line).exits(0).stdout, "started\n", "{line}");
    }
    run("claude -p fix --add-dir ../other").exits(0).says("may also change");
}

#[test]
fn the_plan_of_a_full_screen_agent_is_shown_though_the_talk_went_on() {
    let sandbox = repository();
    let script = r#"
        turn() { hook UserPromptSubmit '"prompt": "go"'; hook Stop "\"last_assistant_message\": \"$1\""; }
        turn 'Which file?'; printf 'first? '; read answer
        turn 'Plan: check the user'; printf 'second? '; read answer
        turn 'You are welcome.\\nNO_CHANGES'; printf 'third? '; read answer
        hook UserPromptSubmit '"prompt": "never answered"'"#;
    let claude = agent(&sandbox, "claude", script);
    let mut terminal = Terminal::start(sandbox.command(&["run", "--two-phase", "--", &claude]));
    for question in ["first? ", "second? ", "third? "] {
        terminal.answer(question, "");
        std::thread::sleep(std::time::Duration::from_millis(500));
        terminal.answer("", "\n");
    }
    terminal.answer("[l]ater: ", "l\n");
    assert_eq!(terminal.status(), Some(122));
    let findings = "Findings and plan\n| Plan: check the user\n|\n| [A later message]\n| You are";
    assert!(shown(&sandbox).contains(findings), "{}", shown(&sandbox));
}

#[test]
fn a_plan_that_is_only_in_the_file_of_the_agent_s_plan_mode_is_shown() {
    let sandbox = repository();
    let script = r#"
        plan=~/.claude/plans/swift-otter.md
        hook UserPromptSubmit '"prompt": "go"'
        hook PreToolUse '"tool_name": "Write", "tool_input": {"file_path": "'$plan'", "content": "x"}'
        mkdir -p ~/.claude/plans; sleep 0.1; echo 'Check the user' > $plan
        hook PreToolUse '"tool_name": "ExitPlanMode", "tool_input": {}'"#;
    let claude = agent(&sandbox, "claude", script);
    let mut terminal = Terminal::start(sandbox.command(&["run", "--two-phase", "--", &claude]));
    terminal.answer("[l]ater: ", "l\n");
    assert_eq!(terminal.status(), Some(122));
    assert!(shown(&sandbox).contains("plan\n| Check the user\n\n"), "{}", shown(&sandbox));
}
