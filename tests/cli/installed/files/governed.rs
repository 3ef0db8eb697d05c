//! "Now governed" is true, or the cause and the cure are named.

use std::io::Write;

use super::*;

/// A command on a machine whose administrator's files are under `root`, with a stand-in for each agent.
fn managed(sandbox: &Sandbox, args: &[&str]) -> Ran {
    for agent in ["claude", "codex", "gemini"] {
        let program =
            sandbox.write(sandbox.root.join("bin").join(agent), "#!/bin/sh\necho 1.2.3\n");
        fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = format!("{}/bin:/usr/bin:/bin", sandbox.root.display());
    Ran::of(sandbox.command(args).env("GOV_TEST_ROOT", &sandbox.root).env("PATH", path))
}

fn doctor(sandbox: &Sandbox, agent: &str) -> (String, String) {
    let report = managed(sandbox, &["doctor", "--json"]).json();
    let found =
        report["findings"].as_array().unwrap().iter().find(|it| it["name"] == agent).unwrap();
    (found["state"].as_str().unwrap().into(), found["detail"].as_str().unwrap().into())
}

/// Runs the hooks of a prompt in these files, as the agent would. Returns what they print.
fn prompt(sandbox: &Sandbox, files: &[&Path], text: &str) -> Vec<String> {
    let payload = json!({"hook_event_name": "UserPromptSubmit", "session_id": "c", "cwd": sandbox.work, "prompt": text});
    let mut replies = Vec::new();
    for settings in files.iter().map(|file| read_json(file)) {
        for group in settings["hooks"]["UserPromptSubmit"].as_array().into_iter().flatten() {
            let mut shell = sandbox.program("sh");
            shell
                .args(["-c", group["hooks"][0]["command"].as_str().unwrap()])
                .env("GOV_TEST_ROOT", &sandbox.root);
            let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            child.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
            replies.push(String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap());
        }
    }
    replies.retain(|reply| !reply.is_empty());
    replies
}

#[track_caller]
fn assert_governed_once(sandbox: &Sandbox, files: &[&Path]) {
    let replies = prompt(sandbox, files, "gov: status");
    assert!(replies.len() == 1 && replies[0].contains("plan updates left"), "{replies:?}");
}

const CLAUDE_POLICY: &str = "etc/claude-code/managed-settings.json";

#[test]
fn a_project_install_in_the_home_folder_leaves_the_user_s_at_work() {
    let mut sandbox = Sandbox::new();
    sandbox.work = sandbox.home.clone();
    for (agent, file) in [("qwen", ".qwen/settings.json"), ("codex", ".codex/hooks.json")] {
        sandbox.gov(&["install", agent]).exits(0);
        let before = tree(&sandbox);
        for command in ["install", "uninstall"] {
            sandbox.gov(&[command, agent, "--project"]).exits(0).says("has the install for you");
            assert_eq!(tree(&sandbox), before);
        }
        assert_governed_once(&sandbox, &[&sandbox.home.join(file)]);
    }
}

#[test]
fn a_project_s_hooks_keep_silent_only_while_the_user_s_run() {
    let sandbox = Sandbox::new();
    let users = sandbox.home.join(".claude/skills/gov/hooks/hooks.json");
    let projects = sandbox.work.join(".claude/settings.local.json");
    sandbox.gov(&["install", "claude"]).exits(0);
    sandbox.gov(&["install", "claude", "--project"]).exits(0);
    assert_governed_once(&sandbox, &[&users, &projects]);

    write_home(
        &sandbox,
        ".claude/settings.json",
        r#"{"enabledPlugins": {"gov@skills-dir": false}}"#,
    );
    assert_governed_once(&sandbox, &[&projects]);
    fs::remove_dir_all(sandbox.home.join(".claude")).unwrap();
    assert_governed_once(&sandbox, &[&projects]);
}

#[test]
fn a_read_only_file_costs_only_what_needs_it() {
    let sandbox = Sandbox::new();
    let store = write_home(&sandbox, "store/settings", "");
    fs::set_permissions(&store, PermissionsExt::from_mode(0o444)).unwrap();
    for link in [".claude/settings.json", ".codex/config.toml"].map(|it| sandbox.home.join(it)) {
        fs::create_dir(link.parent().unwrap()).unwrap();
        symlink(&store, link).unwrap();
    }
    let ran = sandbox.gov(&["install", "claude", "codex"]).exits(1);
    insta::assert_snapshot!((ran.stdout + &ran.stderr).replace(sandbox.home.to_str().unwrap(), "~"), @"
    Claude Code: wrote ~/.claude/skills/gov/.claude-plugin/plugin.json
    Claude Code: wrote ~/.claude/skills/gov/hooks/hooks.json
    New conversations of Claude Code are now governed. Type `gov: status` in one to see that.
    gov: Claude Code: the status line is left out, since ~/.claude/settings.json is read-only. Make it writable, or start the agent with `gov run`, which changes no file
    gov: Codex: ~/.codex/config.toml is read-only. Make it writable, or start the agent with `gov run`, which changes no file
    ");
    assert_governed_once(&sandbox, &[&sandbox.home.join(".claude/skills/gov/hooks/hooks.json")]);
    assert!(!sandbox.home.join(".codex/hooks.json").exists());
    assert!(doctor(&sandbox, "codex").1.contains("config.toml is read-only"));
}

#[test]
fn eight_installs_at_once_are_all_taken_away() {
    let sandbox = Sandbox::new();
    let before = tree(&sandbox);
    let start =
        |agent: &&str| sandbox.command(&["install", agent]).stdout(Stdio::null()).spawn().unwrap();
    for mut child in Vec::from_iter(ALL.iter().chain(&["pi", "kilo"]).map(start)) {
        assert!(child.wait().unwrap().success());
    }
    sandbox.gov(&["uninstall"]).exits(0);
    assert_eq!(tree(&sandbox), before);
}

#[test]
fn a_policy_that_forbids_hooks_is_named() {
    for (agent, file, text, named, bars_a_run) in [
        (
            "claude",
            CLAUDE_POLICY,
            r#"{"allowManagedHooksOnly": true}"#,
            "allowManagedHooksOnly",
            true,
        ),
        (
            "claude",
            CLAUDE_POLICY,
            r#"{"strictPluginOnlyCustomization": true}"#,
            "strictPluginOnlyCustomization",
            false,
        ),
        (
            "claude",
            "home/.claude/remote-settings.json",
            r#"{"strictPluginOnlyCustomization": ["hooks"]}"#,
            "strictPluginOnlyCustomization",
            false,
        ),
        (
            "claude",
            "home/.claude/settings.json",
            r#"{"enabledPlugins": {"gov@skills-dir": false}}"#,
            "enabledPlugins",
            false,
        ),
        (
            "codex",
            "etc/codex/requirements.toml",
            "allow_managed_hooks_only = true",
            "allow_managed_hooks_only",
            true,
        ),
        (
            "codex",
            "etc/codex/requirements.toml",
            "[features]\nhooks = false",
            "features.hooks = false",
            true,
        ),
        (
            "gemini",
            "home/.gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false}}"#,
            "hooksConfig.enabled is false",
            true,
        ),
    ] {
        let sandbox = Sandbox::new();
        let cause =
            format!("{named} in {}", sandbox.write(sandbox.root.join(file), text).display());
        let installed = managed(&sandbox, &["install", agent]).exits(1).says(&cause);
        assert!(!installed.stdout.contains("now governed"), "{installed:?}");
        let (state, detail) = doctor(&sandbox, agent);
        assert!(state == "problem" && detail.contains(&cause), "{detail}");
        assert_eq!(
            managed(&sandbox, &["run", "--", agent]).stderr.contains(&cause),
            bars_a_run,
            "{cause}"
        );
    }
}

#[test]
fn where_a_policy_bars_only_plugins_the_hooks_go_in_the_settings_until_it_is_lifted() {
    let gemini = r#"{"security": {"allowedExtensions": ["^https://"]}}"#;
    let gemini_policy = match cfg!(target_os = "macos") {
        true => "Library/Application Support/GeminiCli/settings.json",
        false => "etc/gemini-cli/settings.json",
    };
    for (agent, file, text, named) in [
        ("claude", CLAUDE_POLICY, r#"{"strictKnownMarketplaces": []}"#, "strictKnownMarketplaces"),
        (
            "claude",
            CLAUDE_POLICY,
            r#"{"blockedMarketplaces": [{"source": "skills-dir"}]}"#,
            "blockedMarketplaces",
        ),
        (
            "claude",
            CLAUDE_POLICY,
            r#"{"strictPluginOnlyCustomization": ["skills"]}"#,
            "strictPluginOnlyCustomization",
        ),
        ("gemini", gemini_policy, gemini, "security.allowedExtensions"),
    ] {
        let sandbox = Sandbox::new();
        managed(&sandbox, &["install", agent]).exits(0);
        let (before, policy) = (tree(&sandbox), sandbox.write(sandbox.root.join(file), text));
        let cause = format!("{named} in {}", policy.display());
        let (state, detail) = doctor(&sandbox, agent);
        assert!(state == "problem" && detail.contains(&cause), "{detail}");
        assert_eq!(
            managed(&sandbox, &["run", "--", agent]).stderr.contains(&cause),
            agent == "gemini"
        );

        managed(&sandbox, &["install", agent]).exits(0).says(&cause).says("removed");
        let settings = sandbox.home.join(format!(".{agent}/settings.json"));
        assert!(read_json(&settings)["hooks"]["SessionStart"].is_array());
        fs::set_permissions(&settings, PermissionsExt::from_mode(0o444)).unwrap();
        managed(&sandbox, &["install", agent]).exits(0).says("already installed");
        fs::set_permissions(&settings, PermissionsExt::from_mode(0o644)).unwrap();

        fs::remove_file(&policy).unwrap();
        managed(&sandbox, &["install", agent]).exits(0);
        assert_eq!(Vec::from_iter(tree(&sandbox).keys()), Vec::from_iter(before.keys()));
        assert!(read_json(&settings)["hooks"].is_null());

        // With that way closed too, there is none.
        sandbox.write(&policy, text);
        fs::set_permissions(sandbox.write(&settings, "{}"), PermissionsExt::from_mode(0o444))
            .unwrap();
        managed(&sandbox, &["install", agent]).exits(1).says(&cause).says("is read-only");
    }
}

#[test]
fn a_hook_that_was_turned_off_in_codex_stays_off_and_is_named() {
    let sandbox = Sandbox::new();
    sandbox.gov(&["install", "codex"]).exits(0);
    let off = home(&sandbox, ".codex/config.toml").replacen(
        ":stop:0:0\"]\n",
        ":stop:0:0\"]\nenabled = false\n",
        1,
    );
    write_home(&sandbox, ".codex/config.toml", &off);
    sandbox.gov(&["install", "codex"]).exits(1).says("hook for Stop is turned off");
    assert_eq!(home(&sandbox, ".codex/config.toml"), off);
}

#[test]
fn every_hook_states_a_time_limit_in_its_agent_s_unit() {
    let sandbox = Sandbox::new();
    gov(&sandbox, "install", &[]).exits(0);
    let script = "cat \"$CLAUDE_CODE_PLUGIN_DIRS/hooks/hooks.json\" > claude; cat \"$QWEN_CODE_SYSTEM_DEFAULTS_PATH\" > qwen; \
        cat \"$GEMINI_CLI_HOME/.gemini/extensions/gov/hooks/hooks.json\" > gemini";
    sandbox.run(&[], script).exits(0);
    for (file, turn_end, unit) in [
        ("home/.claude/skills/gov/hooks/hooks.json", "Stop", 1),
        ("home/.codex/hooks.json", "Stop", 1),
        ("home/.copilot/hooks/gov.json", "Stop", 1),
        ("home/.gemini/extensions/gov/hooks/hooks.json", "AfterAgent", 1000),
        ("home/.qwen/settings.json", "Stop", 1000),
        ("work/claude", "Stop", 1),
        ("work/gemini", "AfterAgent", 1000),
        ("work/qwen", "Stop", 1000),
    ] {
        let hooks = read_json(&sandbox.root.join(file))["hooks"].take();
        let seconds = |groups: &Value| groups[0]["hooks"][0]["timeout"].as_u64().unwrap() / unit;
        assert!(
            hooks.as_object().unwrap().values().all(|it| (3..=600).contains(&seconds(it))),
            "{file}"
        );
        assert_eq!(seconds(&hooks[turn_end]), 600, "{file}");
    }
}

#[test]
fn with_the_binary_gone_only_a_prompt_for_read_only_is_held_back() {
    let sandbox = Sandbox::new();
    let copy = sandbox.root.join("gov");
    Ran::of(sandbox.program("cp").args([Path::new(GOV), &copy])).exits(0);
    Ran::of(sandbox.program(&copy).args(["install", "qwen"])).exits(0);
    fs::remove_file(copy).unwrap();
    let send = |text| prompt(&sandbox, &[&sandbox.home.join(".qwen/settings.json")], text);
    assert!(send("Type gov: look").is_empty());
    let reply: Value = serde_json::from_str(&send("gov: look at it")[0]).unwrap();
    assert_eq!(reply["decision"], "block");
}
