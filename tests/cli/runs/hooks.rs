//! Hook payloads of our own making, for what the real agents cannot easily be brought to do.

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

fn call(tool: &str, input: Value) -> Value {
    json!({"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": tool, "tool_input": input, "tool_use_id": tool})
}

fn prompt(text: &str) -> Value {
    json!({"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": text})
}

fn write(path: &str, text: &str) -> Value {
    call("Write", json!({"file_path": path, "content": text}))
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    call("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

fn bash(command: &str) -> Value {
    call("Bash", json!({"command": command}))
}

fn draft() -> Value {
    call("TodoWrite", json!({"todos": []}))
}

/// Each step's kind, with `!` if it was refused.
fn play_in(sandbox: &Sandbox, agent: &str, payloads: &[Value]) -> String {
    sandbox.write(
        "payloads",
        payloads.iter().map(|payload| format!("{payload}\n")).collect::<String>(),
    );
    sandbox.run(
        &[],
        &format!("while read -r line; do printf %s \"$line\" | gov hook {agent}; done < payloads"),
    );
    let word = |step: &Value| {
        format!(
            "{}{}",
            step["kind"].as_str().unwrap(),
            if step["refused"].is_null() { "" } else { "!" }
        )
    };
    sandbox.recorded_steps().iter().map(word).collect::<Vec<_>>().join(" ")
}

fn play(payloads: &[Value]) -> String {
    play_in(&Sandbox::new(), "claude", payloads)
}

#[test]
fn plan_files_are_known_in_any_case_at_any_depth_and_in_the_agents_own_folders() {
    for path in [
        "plan.md",
        "/src/app/docs/Todo.MD",
        "./TASK_PLAN.md",
        "auth.Plan.md",
        "/home/me/.claude/plans/brisk-otter.md",
    ] {
        assert_eq!(
            play(&[write(path, "a"), write(path, "b"), write(path, "c")]),
            "plan plan plan!",
            "{path}"
        );
    }
    assert_eq!(
        play(&[
            write("myplan.md", "a"),
            write("PLAN.md/x", "a"),
            write(".claude/plans/../../a.md", "a")
        ]),
        "write write write"
    );
}

#[test]
fn an_edit_of_a_plan_file_is_a_tick_or_a_piece_and_never_an_execution() {
    let (tick, untick) =
        (edit("PLAN.md", "- [ ] a", "- [x] a"), edit("PLAN.md", "- [x] a", "- [ ] a"));
    let reword = edit("docs/PLAN.md", "- [ ] a", "- [x] b");
    assert_eq!(
        play(&[prompt("See task_plan.md"), tick.clone(), untick, reword.clone()]),
        "progress plan plan"
    );
    assert_eq!(
        play(&[prompt("Tidy up plan.md."), tick, reword, write("PLAN.md", "a")]),
        "progress plan plan"
    );
}

#[test]
fn a_plan_file_written_again_with_only_more_ticks_is_progress() {
    let versions =
        ["- [ ] a\n- [ ] b", "- [x] a\n- [ ] b\n", "- [x] a\n- [ ] b", "- [x] a\n- [x] c"];
    assert_eq!(play(&versions.map(|text| write("PLAN.md", text))), "plan progress plan plan!");
}

#[test]
fn the_shell_plans_only_when_it_changes_nothing_else() {
    let commands = [
        "echo a > PLAN.md",
        "echo b | tee -a TODO.md",
        "echo c | tee PLAN.md notes.txt",
        "echo d > PLAN.md && make",
    ];
    assert_eq!(play(&commands.map(bash)), "plan plan write write");
}

#[test]
fn a_patch_of_a_plan_file_and_another_is_a_write() {
    let patch = |files: &[&str]| {
        let adds: String = files.iter().map(|file| format!("*** Add File: {file}\n+a\n")).collect();
        call("apply_patch", json!({"command": format!("*** Begin Patch\n{adds}*** End Patch")}))
    };
    assert_eq!(
        play_in(&Sandbox::new(), "codex", &[patch(&["PLAN.md"]), patch(&["PLAN.md", "a.py"])]),
        "plan write"
    );
}

#[test]
fn only_a_person_resets_the_count() {
    let wake = call("ScheduleWakeup", json!({"prompt": "Look again"}));
    let own =
        [draft(), draft(), prompt("<task-notification>done"), wake, prompt("Look again"), draft()];
    assert_eq!(play(&own), "plan plan read plan!");

    let ask = || call("ExitPlanMode", json!({}));
    let ended = |said: &str| {
        let calls = json!([{"tool_name": "ExitPlanMode", "tool_use_id": "ExitPlanMode", "tool_response": said}]);
        json!({"hook_event_name": "PostToolBatch", "session_id": "s", "tool_calls": calls})
    };
    let verdicts = [
        draft(),
        draft(),
        ask(),
        ended("Exit plan mode?"),
        draft(),
        ask(),
        ended("The user doesn't want to proceed"),
        draft(),
    ];
    assert_eq!(play(&verdicts), "plan plan read plan! read plan");
}

#[test]
fn an_unknown_tool_is_a_run_unless_it_is_well_known_or_in_the_settings() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "gov.toml",
        "[tools]\nmcp__wiki__ = 'read'\nmcp__wiki__save = 'Write'\n'mcp__notes__*' = 'plan'\n",
    );
    let names = [
        "mcp__deploy__go",
        "mcp__context7__query-docs",
        "mcp__seq__sequentialthinking",
        "mcp__wiki__get",
        "mcp__wiki__save_page",
        "mcp__notes__add",
    ];
    assert_eq!(
        play_in(&sandbox, "claude", &names.map(|name| call(name, json!({})))),
        "run read plan read write plan"
    );
}

#[test]
fn inputs_of_a_shape_that_gov_does_not_expect_are_never_reads_of_the_shell() {
    assert_eq!(
        play(&[
            call("Bash", json!({"command": 7})),
            call("Bash", json!("ls")),
            call("Write", json!(null))
        ]),
        "run run write"
    );
}

#[test]
fn a_string_cut_between_surrogates_is_still_judged() {
    let sandbox = Sandbox::new();
    sandbox.write("payload", r#"{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"echo \ud83d"}}"#);
    sandbox.run(&[], "gov hook claude < payload").exits(0);
    assert_eq!(sandbox.latest_stats()["steps"]["read"], 1);
}

#[test]
fn parallel_subagents_of_gemini_do_not_use_up_one_another_s_budget() {
    let before = |tool: &str, input: Value| json!({"hook_event_name": "BeforeTool", "session_id": "s", "tool_name": tool, "tool_input": input});
    let spawn = |name: &str| before("invoke_agent", json!({"agent_name": name}));
    let mut payloads =
        vec![spawn("a"), spawn("b"), json!({"hook_event_name": "BeforeModel", "session_id": "s"})];
    payloads.extend(vec![before("write_todos", json!({"todos": []})); 5]);
    assert_eq!(
        play_in(&Sandbox::new(), "gemini", &payloads),
        "read read plan plan plan plan plan!"
    );
}

#[test]
fn a_stub_for_an_unchanged_file_is_the_result_that_it_stands_for() {
    let (read, mut payloads) = (call("Read", json!({"file_path": "a.py"})), Vec::new());
    for response in [json!({"type": "text", "file": {"content": "a"}})]
        .into_iter()
        .chain(vec![json!({"type": "file_unchanged", "file": {"filePath": "a.py"}}); 4])
    {
        let mut done = read.clone();
        (done["hook_event_name"], done["tool_response"]) = ("PostToolUse".into(), response);
        payloads.extend([
            read.clone(),
            done,
            json!({"hook_event_name": "PostToolBatch", "session_id": "s"}),
        ]);
    }
    assert_eq!(play(&payloads), "read read read read read!");
}

#[test]
fn a_call_that_is_rejected_after_its_hook_is_one_step() {
    let rejected =
        json!({"tool_name": "Edit", "tool_use_id": "Edit", "tool_response": "<tool_use_error>No"});
    let batch =
        json!({"hook_event_name": "PostToolBatch", "session_id": "s", "tool_calls": [rejected]});
    assert_eq!(play(&[edit("a.py", "a", "b"), batch.clone()]), "write");
    assert_eq!(play(&[draft(), draft(), batch, draft()]), "plan plan write plan!");
}

#[test]
fn a_prompt_that_gemini_logged_as_typed_resets_the_count() {
    let after = |between: &str| {
        let sandbox = Sandbox::new();
        let transcript = sandbox.write("project/chats/session.jsonl", "");
        let payload = |event: &str| json!({"hook_event_name": event, "session_id": "s", "transcript_path": transcript, "tool_name": "write_todos"});
        for event in ["BeforeAgent", "BeforeTool", "AfterAgent", "SessionStart"] {
            sandbox.write(event, payload(event).to_string());
        }
        let send = "send() { for event; do gov hook gemini < $event; done; }";
        let turn = "send BeforeAgent BeforeTool BeforeTool AfterAgent";
        sandbox.run(&[], &format!("{send}; {turn}; {between}; {turn}"));
        sandbox.latest_stats()["steps"]["refused"].clone()
    };
    assert_eq!(
        ["true", "echo '[{}]' > project/logs.json", "send SessionStart"].map(after),
        [2, 0, 0]
    );
}

#[test]
fn a_hook_exits_0_whatever_happens() {
    for args in
        [&["hook"][..], &["hook", "nobody"], &["hook", "claude", "--what"], &["hook", "claude"]]
    {
        let ran = Sandbox::new().gov(args).exits(0);
        assert!(ran.stdout.is_empty() && !ran.stderr.is_empty(), "{ran:?}");
    }
}

#[test]
fn an_agent_that_a_script_starts_with_hooks_off_spoils_the_run() {
    for (agent, flag) in [("claude", "--bare"), ("claude", "--bg"), ("gemini", "--acp")] {
        let (sandbox, script) =
            (Sandbox::new(), format!("gov step write; {agent} {flag} -p 'a b'"));
        let ran = sandbox.run_with(&[(agent, "echo \"$@\"")], &script);
        assert_eq!(ran.stdout, format!("{flag} -p a b\n"));
        sandbox.gov(&["check"]).exits(2).says(&format!("Run it without {flag}"));
    }
}

#[test]
fn what_gemini_saves_reaches_the_real_home_and_a_logout_holds() {
    let sandbox = Sandbox::new();
    for (file, text) in
        [("oauth_creds.json", "login"), ("projects.json", "old"), ("settings.json", "mine")]
    {
        sandbox.write(sandbox.home.join(".gemini").join(file), text);
    }
    let body = "cd \"$GEMINI_CLI_HOME/.gemini\"; cat settings.json; rm oauth_creds.json; echo new > t; mv t projects.json; mkdir tmp; echo chat > tmp/a";
    assert_eq!(sandbox.run_with(&[("gemini", body)], "gemini").stdout, "mine");
    let listed =
        Ran::of(sandbox.program("sh").args(["-c", "cd ~/.gemini && grep -r . * | sort; ls"]));
    assert_eq!(
        listed.stdout,
        "projects.json:new\nsettings.json:mine\ntmp/a:chat\nprojects.json\nsettings.json\ntmp\n"
    );
}

/// The user's `.gemini` after a run in which `body` is Gemini. It has `inside` and `outside`, which save a login.
fn logins_after(body: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.home.join(".gemini/oauth_creds.json"), "first\n");
    let script = format!(
        "cd \"$GEMINI_CLI_HOME/.gemini\"; f=oauth_creds.json
        inside() {{ sleep 0.05; echo inside > t; mv t $f; }}
        outside() {{ sleep 0.05; echo outside > ~/.gemini/$f; }}
        {body}"
    );
    sandbox.run_with(&[("gemini", &script)], "gemini");
    Ran::of(sandbox.program("sh").args(["-c", "cd ~/.gemini; grep -r . . | LC_ALL=C sort"]))
        .stdout
        .replace("./oauth_creds.json", "")
}

#[test]
fn of_two_logins_during_a_run_the_newer_holds_and_neither_is_lost() {
    assert_eq!(logins_after("inside"), ":inside\n");
    assert_eq!(logins_after("outside"), ":outside\n");
    assert_eq!(logins_after("inside; outside"), ".older-1:inside\n:outside\n");
    assert_eq!(logins_after("outside; inside"), ".older-1:outside\n:inside\n");
    assert_eq!(logins_after("rm $f; outside"), ":outside\n");
    assert_eq!(logins_after("outside; sleep 0.05; rm $f"), ".older-1:outside\n");
}
