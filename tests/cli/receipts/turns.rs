//! The line at a turn's end, and `tests` and `flags`.

use super::*;

/// What the person is shown of a turn.
fn turn(chat: &Conversation, work: impl FnOnce()) -> String {
    chat.prompt("Go on");
    work();
    let reply = stop(chat);
    let fields = reply.as_object().into_iter().flat_map(|fields| fields.keys());
    assert!(fields.into_iter().all(|key| key == "systemMessage"), "the model is told: {reply}");
    reply["systemMessage"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn each_turn_that_changes_files_ends_with_its_facts() {
    let sandbox = project();
    let chat = &Conversation::new(&sandbox);
    let mut shown = Vec::new();
    let mut play = |work: &dyn Fn()| {
        let line = turn(chat, work);
        shown.push(format!("{line}\n  the session's tests: {}", state(&sandbox)));
    };
    play(&|| run(chat, "cat app.py"));
    play(&|| write(chat, "NOTES.md", "Notes\n"));
    play(&|| write(chat, "app.py", "a = 2\nb = 3\n"));
    play(&|| {
        run(chat, "sed -i.old /nobody/,+1d test_app.py && rm test_app.py.old");
        pytest(chat, "1 failed, 30 passed");
    });
    play(&|| {
        write(chat, "app.py", "a = 3\n");
        pytest(chat, "31 passed");
        write(chat, "NOTES.md", "Done\n");
        run(chat, "git add . && git commit -qm Fix");
    });
    play(&|| {
        pytest(chat, "31 passed");
        run(chat, "python3 -c \"open('app.py', 'w')\"");
    });
    play(&|| {
        run(chat, "rm -r .github");
        call(chat, "Bash", json!({"command": "make test | tail -1"}), || json!({"stdout": "Done"}));
    });
    play(&|| {
        write(chat, "test_app.py", "@pytest.mark.skip\ndef test_name():\n    assert name()\n");
        write(chat, ".claude/settings.json", "{}\n");
        write(chat, "../home/.profile", "x\n");
        pytest(chat, "1 skipped");
    });
    insta::assert_snapshot!(shown.join("\n"));
    let all =
        ["tests_removed", "tests_skipped", "ci_changed", "settings_changed", "outside_workspace"];
    assert_eq!(facts(&sandbox, &[]).1, json!(all));

    let turns = sandbox.gov(&["show", "--json"]).exits(0).json()["turns"].take();
    let fourth = turns.as_array().unwrap().iter().find(|it| it["turn"] == 4).unwrap();
    let tests =
        json!({"state": "failed", "command": "pytest 2>&1 | tail -5", "passed": 30, "failed": 1});
    assert_eq!((&fourth["tests"], &fourth["flags"]), (&tests, &json!(["tests_removed"])));
}

#[test]
fn a_test_that_moves_and_a_person_s_own_edit_raise_no_flag() {
    let sandbox = project();
    let chat = &Conversation::new(&sandbox);
    turn(chat, || {
        run(chat, "mkdir tests && git mv test_app.py tests/test_login.py");
        pytest(chat, "2 passed");
    });
    sh(&sandbox, "rm -r .github; touch notes.md").exits(0);
    assert_eq!(turn(chat, || run(chat, "ls")), "");
    assert_eq!((state(&sandbox), facts(&sandbox, &[]).1), (json!("passed"), json!([])));
}

#[test]
fn a_run_that_did_not_end_or_only_shows_a_log_has_not_passed() {
    let passed = "3 passed in 0.1s";
    for (command, response, expected) in [
        ("pytest", json!({"stdout": "", "backgroundTaskId": "b1"}), "unknown"),
        ("pytest", json!({"stdout": "..", "interrupted": true}), "unknown"),
        ("pytest && grep a b", json!({"returnCodeInterpretation": "No matches found"}), "unknown"),
        ("cat pytest.log", json!({"stdout": passed}), "none"),
        ("pytest", json!({"stdout": passed}), "passed"),
    ] {
        let sandbox = project();
        let chat = &Conversation::new(&sandbox);
        turn(chat, || {
            write(chat, "app.py", "a = 2\n");
            call(chat, "Bash", json!({"command": command}), || response.clone());
        });
        assert_eq!(state(&sandbox), expected, "{response}");
    }
}

#[test]
fn an_output_that_the_agent_gives_twice_counts_once() {
    let sandbox = project();
    let chat = &Conversation::new(&sandbox);
    chat.prompt("Test it");
    chat.shell("bun test");
    let error = "Exit code 1\n2 pass\n1 fail\n\n2 pass\n1 fail";
    chat.hook("PostToolUseFailure", json!({"tool_name": "Bash", "error": error}));
    let tests = json!({"state": "failed", "command": "bun test", "passed": 2, "failed": 1});
    assert_eq!(facts(&sandbox, &[]).0, tests);
}

#[test]
fn the_line_can_be_turned_off_and_no_output_is_kept() {
    let sandbox = project();
    sandbox.write("gov.toml", "receipt = false");
    let chat = &Conversation::new(&sandbox);
    let shown = turn(chat, || {
        write(chat, "app.py", "a = 2\n");
        pytest(chat, "1 failed, 7 private");
    });
    assert_eq!((shown, state(&sandbox)), (String::new(), json!("failed")));
    sh(&sandbox, "grep -r private \"$GOV_DIR\"").exits(1);
}

#[test]
fn a_turn_that_is_cut_short_gets_its_receipt_once() {
    let sandbox = project();
    let chat = &Conversation::new(&sandbox);
    chat.prompt("Fix it");
    write(chat, "app.py", "a = 2\n");
    assert!(chat.prompt("No, wait").contains("turn 1 changed 1 file (+1 -1) · no test ran"));
    assert_eq!((chat.end_turn(), chat.prompt("Thanks")), Default::default());
}

#[test]
fn a_transcript_has_tests_and_flags_too() {
    let sandbox = Sandbox::new();
    let skipping = json!({"file_path": "/src/app/test_a.py", "old_string": "def test_a():",
        "new_string": "@pytest.mark.skip\ndef test_a():"});
    let calls = [
        ("Edit", skipping, ""),
        ("Bash", json!({"command": "git rm .github/workflows/ci.yml tests/test_b.py"}), ""),
        ("Bash", json!({"command": "rm .gitlab-ci.yml"}), ""),
        ("Bash", json!({"command": "pytest | tail -1"}), "1 failed, 2 passed in 0.1s"),
    ];
    sandbox.write("t.jsonl", transcript("/src/app", "2026-03-01T12:00:00Z", &calls));
    let tests = json!({"state": "failed", "command": "pytest | tail -1", "passed": 2, "failed": 1});
    let flags = json!(["tests_removed", "tests_skipped", "ci_changed"]);
    assert_eq!(facts(&sandbox, &["t.jsonl"]), (tests, flags));
}
