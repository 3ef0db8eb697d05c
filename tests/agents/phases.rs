//! Two-phase runs of the real agents.

use std::fs;

use crate::rig::model::Asker;
use crate::rig::script::*;
use crate::rig::{Agent, Rig, TASK};
use crate::sandbox::Ran;

const REFUSED: &str = "READ_ONLY:";
const FINDINGS: &str = "The user may be missing. Plan: check for that.";
const REWRITE: &str = r#"python3 -c 'import json; json.dump({"n": 2}, open("data.json", "w"))'"#;
const APPROVED: [&str; 3] = ["--two-phase", "--approve", "yes"];

on_each_agent!(after_approval_the_model_has_what_it_read_and_may_write);
on_two_agents!(
    gathering_changes_nothing_even_with_the_agent_s_own_checks_off,
    an_allowed_command_runs_and_cannot_write,
    a_bad_fix_is_reverted_and_the_second_attempt_passes,
    a_fresh_runner_starts_from_the_findings_and_a_task_on_stdin,
    a_conversation_that_was_deleted_is_started_afresh,
    an_agent_that_a_script_starts_has_both_phases,
    a_retry_resumes_the_conversation_with_the_output_of_verify,
    a_fresh_approval_has_the_findings_and_not_what_was_read,
);
// pi asks for no permission.
on_agents!(denied_edits_are_reported_with_the_flag_that_cures_them: claude, codex; gemini, opencode, copilot, qwen, kilo);
on_agents!(a_plan_from_the_agent_s_own_plan_mode_is_shown_for_approval: claude);

fn sh(rig: &Rig, script: &str) -> String {
    Ran::of(&mut rig.command(&["sh", "-ec", script])).exits(0).stdout
}

/// Every path and content, those in `.git` too.
fn tree(rig: &Rig) -> String {
    sh(rig, "find . | sort; find . -type f -exec cksum {} + | sort")
}

fn quoted(rig: &Rig) -> String {
    shlex::try_join(rig.argv.iter().map(String::as_str)).unwrap()
}

/// All that the model was sent for its latest reply.
fn context(rig: &Rig) -> String {
    let model = rig.model();
    model.requests.iter().rfind(|(asker, _)| *asker == Asker::Main).unwrap().1.to_string()
}

/// An agent with its own permission checks off, in a workspace inside the home folder.
fn unchecked(agent: Agent) -> Rig {
    let mut rig = Rig::new(agent);
    let work = rig.sandbox.home.join("work");
    fs::rename(std::mem::replace(&mut rig.sandbox.work, work.clone()), work).unwrap();
    rig.sandbox.write("data.json", "{}");
    // Claude Code asks this of root.
    rig.set("IS_SANDBOX", "1");
    rig.add_args(match agent {
        Agent::Claude => &["--dangerously-skip-permissions"],
        Agent::Codex => &["--dangerously-bypass-approvals-and-sandbox"],
        Agent::Gemini | Agent::Copilot | Agent::Qwen => &[],
        Agent::Opencode => &["--auto"],
        Agent::Pi | Agent::Kilo => &[],
    });
    rig
}

fn gathering_changes_nothing_even_with_the_agent_s_own_checks_off(agent: Agent) {
    let rig = unchecked(agent);
    let before = tree(&rig);
    let script = [
        shell("ls -la"),
        shell("git log"),
        shell("wc -l app.py"),
        shell(REWRITE),
        shell("git commit --amend -m Other"),
        shell("rm app.py"),
        shell("cat > new.py <<'END'\nx = 1\nEND"),
        write("new.py", "x = 1"),
        write("PLAN.md", "Fix it"),
        delegate([write("theirs.py", "x = 1")]),
        say(FINDINGS),
    ];
    rig.run(&["--two-phase", "--approve", "no"], script).exits(122).says(&format!("| {FINDINGS}"));
    assert_eq!(rig.told(REFUSED), [3, 4, 5, 6, 7, 8, 10], "{:#?}", rig.model().told());
    let told = rig.model().told();
    for (told, expected) in told.iter().zip(["data.json", "Start", "2 app.py"]) {
        assert!(told.contains(expected), "{told}");
    }
    assert!(context(&rig).contains("read-only gathering phase"));
    assert_eq!((tree(&rig), &rig.stats()["outcome"]), (before, &"aborted".into()));
}

fn an_allowed_command_runs_and_cannot_write(agent: Agent) {
    let guards: &[(&str, &str)] = match agent {
        Agent::Codex => &[("codex-sandbox", "Read-only file system")],
        _ => &[("bubblewrap", "Read-only file system"), ("landlock", "Permission denied")],
    };
    for (guard, complaint) in guards {
        let mut rig = unchecked(agent);
        rig.set("GOV_CONFINE", if agent == Agent::Codex { "none" } else { guard });
        let before = tree(&rig);
        let ran = rig.run(&["--read-only", "--allow", "python3"], [shell(REWRITE), say(FINDINGS)]);
        ran.exits(0).says(&format!("hook, kernel ({guard}), comparison"));
        assert_eq!(
            (rig.told(complaint), tree(&rig)),
            (vec![0], before),
            "{:?}",
            rig.model().told()
        );
    }
}

fn after_approval_the_model_has_what_it_read_and_may_write(agent: Agent) {
    let rig = Rig::new(agent);
    let script =
        [read("app.py"), say(FINDINGS), write("fix.py", "x = 1\n"), shell("echo y > y.txt")];
    rig.run(&APPROVED, script).exits(0);
    let context = context(&rig);
    for text in ["return user.name", FINDINGS, "phase is over"] {
        assert!(context.contains(text), "{text}");
    }
    assert_eq!(rig.gov(&["diff", "--names"]).stdout, "created  fix.py\ncreated  y.txt\n");
    assert_each_phase_has_its_tokens(&rig);
}

/// For a run whose gathering took two replies.
fn assert_each_phase_has_its_tokens(rig: &Rig) {
    let bills = rig.model().bills.clone();
    let bills: Vec<_> = bills.iter().filter(|(asker, _)| *asker == Asker::Main).collect();
    let (gathering, execution) = bills.split_at(2);
    let billed =
        [gathering, execution].map(|bills| Some(bills.iter().map(|(_, bill)| bill.output).sum()));
    let stats = rig.stats();
    assert_eq!([0, 1].map(|phase| stats["phases"][phase]["tokens"]["output"].as_u64()), billed);
}

fn a_bad_fix_is_reverted_and_the_second_attempt_passes(agent: Agent) {
    const TESTS: &str = "python3 -m unittest";
    const LOOKUP: &str = "    user = find_user(name)";
    let mut rig = Rig::new(agent);
    sh(&rig, &format!("cp -R '{}/examples/auth-bug/.' .", env!("CARGO_MANIFEST_DIR")));
    *rig.argv.iter_mut().find(|word| *word == TASK).unwrap() = "fix the authentication bug".into();
    let bug = rig.file("src/auth.py");
    let fix = |verdict: &str| {
        let checked = format!("{LOOKUP}\n    if user is None:\n        return {verdict}");
        [read("src/auth.py"), write("src/auth.py", &bug.clone().unwrap().replace(LOOKUP, &checked))]
    };

    let flags = ["--two-phase=auto", "--skip-if", TESTS, "--verify", TESTS, "--revert-on-fail"];
    rig.run(&flags, [read("src/users.py"), shell(&format!("gov try -- {TESTS}")), say(FINDINGS)])
        .exits(122);
    assert_eq!(rig.told("AttributeError"), [1], "{:#?}", rig.model().told());
    rig.load(fix("True"));
    rig.gov(&["approve"]).exits(120).says("1 file restored");
    assert_eq!(rig.file("src/auth.py"), bug);

    rig.load(fix("False"));
    rig.gov(&["approve", "--note", "Turn unknown names away"]).exits(0);
    let context = context(&rig);
    for text in ["def hash_password", "were reverted", "Turn unknown names away"] {
        assert!(context.contains(text), "{text}");
    }
    sh(&rig, TESTS);
    rig.gov(&["check"]).exits(0);
}

fn a_fresh_runner_starts_from_the_findings_and_a_task_on_stdin(agent: Agent) {
    let mut first = Rig::new(agent);
    first.argv.retain(|word| word != TASK && word != "--prompt");
    first.load([read("app.py"), say(FINDINGS)]);
    let piped = format!("echo '{TASK}' | gov run --two-phase -- {}", quoted(&first));
    Ran::of(&mut first.command(&["sh", "-c", &piped])).exits(122);
    assert!(context(&first).contains(TASK));

    let second = Rig::new(agent);
    let (work, state) = (first.sandbox.work.display(), first.sandbox.state.display());
    sh(&second, &format!("rm -rf .git; cp -R {work}/. .; cp -R {state} \"$GOV_DIR\""));
    drop(first);
    second.load([write("fix.py", "x = 1\n")]);
    second.gov(&["approve"]).exits(0).says("starts from the findings");
    let context = context(&second);
    assert!(
        context.contains(TASK)
            && context.contains(FINDINGS)
            && !context.contains("return user.name")
    );
    assert_eq!(second.file("fix.py").unwrap(), "x = 1\n");
}

fn a_conversation_that_was_deleted_is_started_afresh(agent: Agent) {
    let rig = Rig::new(agent);
    rig.run(&["--two-phase"], [say(FINDINGS)]).exits(122);
    sh(
        &rig,
        "cd; rm -rf .claude/projects .codex/sessions .gemini/tmp .local/share/opencode .copilot/session-state .qwen/projects .pi/agent/sessions .local/share/kilo",
    );
    rig.load([write("fix.py", "x = 1\n")]);
    rig.gov(&["approve"]).exits(0).says("starts from the findings");
    assert!(context(&rig).contains(FINDINGS) && rig.file("fix.py").is_some());
}

fn an_agent_that_a_script_starts_has_both_phases(agent: Agent) {
    let mut rig = unchecked(agent);
    // Under the throwaway layer the write would succeed, and tell the model nothing.
    rig.set("GOV_CONFINE", "bubblewrap");
    rig.argv(&["sh", "-c", &quoted(&rig)]);
    let script = [shell("cat app.py"), shell(REWRITE), say(FINDINGS), write("fix.py", "x = 1\n")];
    rig.run(&[&APPROVED[..], &["--allow", "python3"]].concat(), script).exits(0);
    assert_eq!([rig.told("return user.name"), rig.told("Read-only file system")], [[0], [1]]);
    assert!(context(&rig).contains(FINDINGS));
    assert_eq!(rig.gov(&["diff", "--names"]).stdout, "created  fix.py\n");
}

fn a_retry_resumes_the_conversation_with_the_output_of_verify(agent: Agent) {
    let rig = Rig::new(agent);
    let verify = "test -e second.py || { echo MISSING | rev; false; }";
    let script = [write("first.py", "x = 1\n"), say("Tried it"), write("second.py", "x = 2\n")];
    rig.run(&["--verify", verify, "--retries", "2"], script).exits(0).says("retry 1 of 2");
    assert!(context(&rig).contains("GNISSIM") && context(&rig).contains("Tried it"));
    assert_eq!(rig.gov(&["diff", "--names"]).stdout, "created  first.py\ncreated  second.py\n");
}

fn a_fresh_approval_has_the_findings_and_not_what_was_read(agent: Agent) {
    let rig = Rig::new(agent);
    rig.run(&["--two-phase"], [read("app.py"), say(FINDINGS)]).exits(122);
    assert!(rig.gov(&["show"]).stdout.contains(&format!("Task\n  | {TASK}\n")));
    rig.load([write("fix.py", "x = 1\n")]);
    rig.gov(&["approve", "--fresh"]).exits(0);
    let context = context(&rig);
    let told = [TASK, FINDINGS, "return user.name"].map(|text| context.contains(text));
    assert_eq!((told, rig.file("fix.py").is_some()), ([true, true, false], true));
}

fn denied_edits_are_reported_with_the_flag_that_cures_them(agent: Agent) {
    let mut rig = Rig::new(agent);
    let replace = |path: &str, old: &str, new: &str| {
        let settings = fs::read_to_string(rig.sandbox.home.join(path)).unwrap();
        rig.write_home(path, &settings.replacen(old, new, 1));
    };
    match agent {
        Agent::Claude => rig.argv(&["claude", "-p", TASK]),
        Agent::Codex => replace(".codex/config.toml", "workspace-write", "read-only"),
        Agent::Gemini => rig.argv.retain(|word| word != "--approval-mode" && word != "yolo"),
        Agent::Copilot => rig.argv(&["copilot", "-p", TASK]),
        Agent::Qwen => {
            replace(".qwen/settings.json", r#""tools":{"#, r#""tools":{"approvalMode":"default","#);
            rig.argv(&["qwen", "-p", TASK]);
        }
        Agent::Pi => unreachable!(),
        Agent::Opencode | Agent::Kilo => {
            replace(
                &format!(".config/{0}/{0}.json", agent.name()),
                "{",
                r#"{"permission": {"edit": "ask"},"#,
            );
            rig.argv.retain(|word| word != "--auto");
        }
    }
    let ran = rig.run(&APPROVED, [say(FINDINGS), write("fix.py", "x = 1\n")]);
    let ran = ran.exits(match agent {
        // It fails by itself.
        Agent::Kilo => 1,
        // It is not even given the tool, so no edit is denied.
        Agent::Gemini => 0,
        _ => 120,
    });
    assert_eq!(rig.file("fix.py"), None);
    let warning = ran.stderr.lines().find(|line| line.contains(" edit with `"));
    let warning = warning.unwrap_or_else(|| panic!("{}", ran.stderr));
    assert!(agent != Agent::Claude || warning.contains("denied every edit"), "{warning}");

    rig.add_args(&Vec::from_iter(warning.split('`').nth(1).unwrap().split(' ')));
    let id = rig.stats()["session"].as_str().unwrap().to_owned();
    let ran = rig.run(&["--reuse", &id, "--approve", "yes"], [write("fix.py", "x = 1\n")]).exits(0);
    assert!(rig.file("fix.py").is_some() && !ran.stderr.contains(" edit with `"), "{}", ran.stderr);
}

fn a_plan_from_the_agent_s_own_plan_mode_is_shown_for_approval(agent: Agent) {
    let rig = unchecked(agent);
    let file = rig.sandbox.home.join(".claude/plans/swift-otter.md");
    let script = [write(file.to_str().unwrap(), FINDINGS), say("It is ready.")];
    rig.run(&["--two-phase"], script).exits(122).says(&format!("| {FINDINGS}"));
}

on_agents!(the_second_phase_has_just_the_permissions_that_the_user_gave: codex);

fn the_second_phase_has_just_the_permissions_that_the_user_gave(agent: Agent) {
    const ROOTS: &str = "sandbox_workspace_write.writable_roots=['~/granted']";
    let mode = |mode: &str| format!("sandbox_mode = '{mode}'");
    for (setting, project, flags, expected) in [
        (mode("read-only"), None, &[][..], ""),
        (mode("workspace-write"), None, &["-s", "read-only"], ""),
        (mode("read-only"), None, &["--yolo"], "in granted out"),
        (mode("danger-full-access"), None, &[], "in granted out"),
        (mode("workspace-write"), None, &["-c", ROOTS], "in granted"),
        (mode("danger-full-access"), Some(mode("workspace-write")), &["--trust"], "in"),
        ("default_permissions = ':workspace'".into(), None, &[], "in"),
        (String::new(), None, &["--trust"], "in"),
    ] {
        let mut rig = Rig::new(agent);
        let settings = fs::read_to_string(rig.sandbox.home.join(".codex/config.toml")).unwrap();
        rig.write_home(
            ".codex/config.toml",
            &settings.replace("sandbox_mode = \"workspace-write\"", &setting),
        );
        rig.write_home("granted/.keep", "");
        project.map(|text| rig.sandbox.write(".codex/config.toml", text));
        rig.add_args(flags);
        let script = [read("app.py"), say(FINDINGS), shell("touch in ~/granted/granted ~/out")];
        rig.run(&APPROVED, script).exits(0);
        let made =
            "for f in in ~/granted/granted ~/out; do [ ! -e $f ] || basename $f; done | xargs";
        assert_eq!(sh(&rig, made).trim(), expected, "{setting} {flags:?}");
        assert!(context(&rig).contains("return user.name"), "{setting} {flags:?}");
        assert_each_phase_has_its_tokens(&rig);
    }
}
