//! What `gov install` and `gov uninstall` do to the user's files.

mod entries;
mod governed;
mod guests;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{GOV, Ran, Sandbox};

const ALL: [&str; 6] = ["claude", "codex", "gemini", "opencode", "copilot", "qwen"];
const USERS_HOOKS: &str = "{\n    \"z\": 1,\n    \"hooks\": {\n        \"PreToolUse\": [\n            {\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}\n        ],\n        \"Stop\": []\n    }\n}\n";

fn gov(sandbox: &Sandbox, command: &str, flags: &[&str]) -> Ran {
    sandbox.gov(&[&[command], &ALL[..], flags].concat())
}

/// Every path in the home and the workspace, with its link's target or its mode and text.
fn tree(sandbox: &Sandbox) -> BTreeMap<PathBuf, String> {
    let (mut found, mut left) = (BTreeMap::new(), vec![sandbox.home.clone(), sandbox.work.clone()]);
    while let Some(path) = left.pop() {
        left.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        let mode = path.symlink_metadata().unwrap().permissions().mode();
        let text = format!(
            "{:?} {mode:o} {}",
            path.read_link().ok(),
            fs::read_to_string(&path).unwrap_or_default()
        );
        found.insert(path, text);
    }
    found
}

fn home(sandbox: &Sandbox, path: &str) -> String {
    fs::read_to_string(sandbox.home.join(path)).unwrap()
}

fn write_home(sandbox: &Sandbox, path: &str, text: &str) -> PathBuf {
    sandbox.write(sandbox.home.join(path), text)
}

/// Null if there is no such file.
fn read_json(path: &Path) -> Value {
    fs::read_to_string(path).map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
}

/// As an agent saves its settings: in a layout of its own.
fn edit_json(path: &Path, edit: impl FnOnce(&mut Value)) {
    let mut settings = read_json(path);
    edit(&mut settings);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("{settings:#}")).unwrap();
}

#[test]
fn installing_twice_changes_nothing_and_uninstalling_restores_every_byte() {
    let commented = "\u{feff}{\r\n\t// mine\r\n\t\"b\": 1, \"a\": {},\r\n\t\"hooks\": {\"enabled\": true},\r\n}";
    let layouts = [
        (None, None),
        (Some(""), Some("")),
        (Some("{}"), Some("model = 'x'")),
        (Some(USERS_HOOKS), Some("# mine\nmodel = \"x\"\n\n[tui]\ntheme = 'a' # dark\n\n")),
        (Some(commented), Some("\u{feff}model = 'x'\r\n")),
    ];
    for ((json, toml), flags) in
        layouts.into_iter().flat_map(|it| [(it, &[][..]), (it, &["--project"])])
    {
        let sandbox = Sandbox::new();
        if let (Some(json), Some(toml)) = (json, toml) {
            for file in [
                ".claude/settings.local.json",
                ".codex/hooks.json",
                ".gemini/settings.json",
                ".github/copilot/settings.local.json",
                ".qwen/settings.json",
            ] {
                sandbox.write(file, json);
            }
            write_home(&sandbox, ".claude/settings.json", json);
            write_home(&sandbox, ".codex/hooks.json", json);
            write_home(&sandbox, ".qwen/settings.json", json);
            let real = write_home(&sandbox, "dotfiles/config.toml", toml);
            fs::set_permissions(real, PermissionsExt::from_mode(0o600)).unwrap();
            symlink("../dotfiles/config.toml", sandbox.home.join(".codex/config.toml")).unwrap();
        }
        let before = tree(&sandbox);
        gov(&sandbox, "install", &[flags, &["--dry-run"]].concat()).exits(0).says("would write");
        assert_eq!(tree(&sandbox), before);

        gov(&sandbox, "install", flags).exits(0).says("config.toml");
        let installed = tree(&sandbox);
        assert_eq!(sandbox.home.join(".codex/config.toml").is_symlink(), json.is_some());
        assert!(!gov(&sandbox, "install", flags).exits(0).stdout.contains("wrote"));
        assert_eq!(tree(&sandbox), installed);

        gov(&sandbox, "uninstall", flags).exits(0);
        assert_eq!(tree(&sandbox), before, "{json:?} {flags:?}");
        gov(&sandbox, "uninstall", flags).exits(0).says("Nothing is installed");
    }
}

#[test]
fn edits_made_since_survive_an_uninstall_and_the_user_s_hooks_stay_trusted() {
    let sandbox = Sandbox::new();
    let hooks = write_home(&sandbox, ".codex/hooks.json", USERS_HOOKS);
    let config = write_home(&sandbox, ".codex/config.toml", "model = 'x'\n");
    gov(&sandbox, "install", &[]).exits(0);
    let installed: Value = serde_json::from_str(&home(&sandbox, ".codex/hooks.json")).unwrap();
    assert_eq!(installed["hooks"]["PreToolUse"][0]["hooks"][0]["command"], "mine");

    let later = |text: &str| {
        text.replace("\"z\": 1", "\"z\": 2").replacen(
            "}]}\n        ]",
            "}]}, {\"hooks\": [{\"command\": \"later\"}]}\n        ]",
            1,
        )
    };
    let trust = |at| {
        format!(
            "\n[hooks.state.\"{}:pre_tool_use:{at}:0\"]\ntrusted_hash = \"sha256:1\"\n",
            hooks.display()
        )
    };
    fs::write(&hooks, later(&home(&sandbox, ".codex/hooks.json"))).unwrap();
    fs::write(&config, home(&sandbox, ".codex/config.toml") + &trust(2)).unwrap();
    let settings =
        home(&sandbox, ".claude/settings.json").replacen('{', "{\n  \"model\": \"x\",", 1);
    write_home(&sandbox, ".claude/settings.json", &settings);

    gov(&sandbox, "uninstall", &[]).exits(0);
    assert_eq!(home(&sandbox, ".codex/hooks.json"), later(USERS_HOOKS));
    assert_eq!(home(&sandbox, ".codex/config.toml"), format!("model = 'x'\n{}", trust(1)));
    assert_eq!(home(&sandbox, ".claude/settings.json"), "{\n  \"model\": \"x\"\n}\n");
}

#[test]
fn what_is_the_user_s_or_cannot_be_parsed_is_named_and_left_alone() {
    for (path, text, status) in [
        (".codex/hooks.json", "{\"hooks\": {", 1),
        (".codex/hooks.json", "[1]", 1),
        (".codex/config.toml", "model = ", 1),
        (".codex/config.toml", "hooks = { state = {} }", 1),
        (".config/opencode/plugins/gov.js", "export const mine = 1;", 1),
        (".claude/settings.json", "{\"model\" 1}", 0),
    ] {
        let sandbox = Sandbox::new();
        let file = write_home(&sandbox, path, text);
        let ran = gov(&sandbox, "install", &[]).exits(status);
        assert!(ran.stderr.contains(file.to_str().unwrap()), "{ran:?}");
        assert!(
            sandbox.home.join(".gemini/extensions/gov").exists(),
            "the other agents are installed"
        );
        gov(&sandbox, "uninstall", &[]);
        assert_eq!(home(&sandbox, path), text);
    }
    let sandbox = Sandbox::new();
    let own = json!({"statusLine": {"type": "command", "command": "mine"}}).to_string();
    write_home(&sandbox, ".claude/settings.json", &own);
    for command in ["install", "uninstall"] {
        gov(&sandbox, command, &[]).exits(0);
        assert_eq!(home(&sandbox, ".claude/settings.json"), own);
    }
}

#[test]
fn a_kill_halfway_leaves_every_file_whole() {
    let sandbox = Sandbox::new();
    let hooks = write_home(&sandbox, ".codex/hooks.json", USERS_HOOKS);
    gov(&sandbox, "install", &[]).exits(0);
    let installed = fs::read_to_string(&hooks).unwrap();
    for round in 0..60 {
        let command = ["uninstall", "install"][round % 2];
        let mut child = sandbox.command(&[command, "codex"]).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_micros(round as u64 * 700));
        child.kill().and_then(|()| child.wait()).unwrap();
        let text = fs::read_to_string(&hooks).unwrap();
        assert!(text == installed || text == USERS_HOOKS, "{text}");
    }
    gov(&sandbox, "uninstall", &[]).exits(0);
    assert_eq!(fs::read_to_string(&hooks).unwrap(), USERS_HOOKS);
}

#[test]
fn a_binary_in_a_folder_that_does_not_last_is_copied_and_one_that_is_gone_is_silent() {
    let sandbox = Sandbox::new();
    let temporary = sandbox.root.join("_npx/1/gov");
    fs::create_dir_all(temporary.parent().unwrap()).unwrap();
    Ran::of(sandbox.program("cp").args([Path::new(GOV), &temporary])).exits(0);
    Ran::of(sandbox.program(&temporary).args(["install", "claude"])).exits(0);
    fs::remove_file(temporary).unwrap();

    let settings: Value = serde_json::from_str(&home(&sandbox, ".claude/settings.json")).unwrap();
    let status_line = || {
        Ran::of(
            sandbox.program("sh").args(["-c", settings["statusLine"]["command"].as_str().unwrap()]),
        )
        .exits(0)
    };
    assert_eq!(status_line().stdout, "gov: no step yet\n");
    fs::remove_file(sandbox.home.join(".local/share/gov/bin/gov")).unwrap();
    let gone = status_line();
    assert_eq!((&*gone.stdout, &*gone.stderr), ("", ""));
}
