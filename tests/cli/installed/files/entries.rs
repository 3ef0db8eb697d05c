//! `gov` changes or removes only what it wrote.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn entry(command: &str) -> Value {
    json!({"type": "command", "command": command})
}

/// The entries of every group of an event.
fn entries(settings: &Value, event: &str) -> Vec<Value> {
    let groups = settings["hooks"][event].as_array().into_iter().flatten();
    groups.flat_map(|group| group["hooks"].as_array().unwrap().clone()).collect()
}

fn is_govs(entry: &Value) -> bool {
    entry["command"].as_str().unwrap().trim_start_matches('(').starts_with("test -x")
}

#[test]
fn a_hook_or_status_line_that_only_has_the_flag_is_the_user_s() {
    let sandbox = Sandbox::new();
    let mine = entry("rustup target list --installed");
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [mine]}]}}).to_string();
    write_home(&sandbox, ".codex/hooks.json", &hooks);
    write_home(&sandbox, ".qwen/settings.json", &hooks);
    write_home(&sandbox, ".copilot/hooks/gov.json", &hooks);
    write_home(&sandbox, ".claude/settings.json", &json!({"statusLine": mine}).to_string());
    let before = tree(&sandbox);

    gov(&sandbox, "install", &[]).exits(0);
    for file in [".codex/hooks.json", ".qwen/settings.json", ".copilot/hooks/gov.json"] {
        let entries = entries(&read_json(&sandbox.home.join(file)), "SessionStart");
        assert!(entries.len() == 2 && entries[0] == mine && is_govs(&entries[1]), "{file}");
    }
    assert_eq!(read_json(&sandbox.home.join(".claude/settings.json"))["statusLine"], mine);
    gov(&sandbox, "uninstall", &[]).exits(0);
    assert_eq!(tree(&sandbox), before);
}

#[test]
fn a_hook_that_the_user_adds_to_a_group_or_a_file_of_gov_s_survives() {
    let sandbox = Sandbox::new();
    let (guard, plugin) = (entry("./no-force-push.sh"), sandbox.home.join(".claude/skills/gov"));
    for (flags, file) in [
        (&["--project"][..], sandbox.work.join(".claude/settings.local.json")),
        (&[], plugin.join("hooks/hooks.json")),
    ] {
        let run = |command| sandbox.gov(&[&[command, "claude"], flags].concat()).exits(0);
        run("install");
        edit_json(&file, |it| {
            it["hooks"]["PreToolUse"][0]["hooks"].as_array_mut().unwrap().push(guard.clone())
        });
        run("install").says("already installed");
        run("uninstall");
        assert_eq!(read_json(&file), json!({"hooks": {"PreToolUse": [{"hooks": [guard]}]}}));
    }
    assert!(
        plugin.join(".claude-plugin/plugin.json").exists(),
        "without it the guard would not run"
    );
}

#[test]
fn what_the_user_has_changed_stays_and_is_named() {
    let sandbox = Sandbox::new();
    gov(&sandbox, "install", &[]).exits(0);
    let [claude, qwen, plugin] =
        [".claude/settings.json", ".qwen/settings.json", ".config/opencode/plugins/gov.js"]
            .map(|it| sandbox.home.join(it));
    let extend = |entry: &mut Value| {
        entry["command"] = format!("{}; date", entry["command"].as_str().unwrap()).into()
    };
    edit_json(&claude, |it| extend(&mut it["statusLine"]));
    edit_json(&qwen, |it| {
        extend(&mut it["hooks"]["Stop"][0]["hooks"][0]);
        it["hooks"]["PreToolUse"][0]["hooks"][0]["timeout"] = 7.into();
    });
    fs::write(&plugin, format!("// mine\n{}", fs::read_to_string(&plugin).unwrap())).unwrap();
    let (changed, hooks) = (tree(&sandbox), read_json(&qwen));

    gov(&sandbox, "install", &[]).exits(0).says("you have changed gov's hook for PreToolUse, Stop");
    assert_eq!(tree(&sandbox), changed);
    gov(&sandbox, "uninstall", &[]).exits(0).says("gov's status line").says("gov.js, so it stays");
    let left = tree(&sandbox);
    assert_eq!([&left[&claude], &left[&plugin]], [&changed[&claude], &changed[&plugin]]);
    let hooks = &hooks["hooks"];
    assert_eq!(
        read_json(&qwen),
        json!({"hooks": {"PreToolUse": hooks["PreToolUse"], "Stop": hooks["Stop"]}})
    );
}

#[test]
fn after_a_move_the_command_follows_the_binary_unless_the_user_has_rewritten_it() {
    let sandbox = Sandbox::new();
    let (old, file) = (sandbox.root.join("gov"), sandbox.home.join(".qwen/settings.json"));
    Ran::of(sandbox.program("cp").args([Path::new(GOV), &old])).exits(0);
    Ran::of(sandbox.program(&old).args(["install", "qwen"])).exits(0);
    fs::remove_file(&old).unwrap();
    edit_json(&file, |it| {
        it["hooks"]["PreToolUse"][0]["hooks"][0]["timeout"] = 7.into();
        let stop = &mut it["hooks"]["Stop"][0]["hooks"][0]["command"];
        *stop = format!("date; {}", stop.as_str().unwrap()).into();
    });
    sandbox.gov(&["install", "qwen"]).exits(1).says("the binary that it names is gone");
    let adjusted = &entries(&read_json(&file), "PreToolUse")[0];
    assert!(adjusted["timeout"] == 7 && adjusted["command"].as_str().unwrap().contains(GOV));
}

#[test]
fn a_copy_is_kept_of_a_shared_file_as_it_was_before_the_first_edit() {
    let sandbox = Sandbox::new();
    let file = write_home(&sandbox, ".qwen/settings.json", USERS_HOOKS);
    let copy = sandbox.state.join("backups").join(file.strip_prefix("/").unwrap());
    gov(&sandbox, "install", &[]).exits(0).says(copy.to_str().unwrap());
    assert!(!gov(&sandbox, "uninstall", &[]).exits(0).stdout.contains("copy"));
    assert_eq!(fs::read_to_string(&copy).unwrap(), USERS_HOOKS);
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn codex_s_trust_follows_the_user_s_hook_out_of_gov_s_group() {
    let sandbox = Sandbox::new();
    sandbox.gov(&["install", "codex"]).exits(0);
    let file = sandbox.home.join(".codex/hooks.json");
    edit_json(&file, |it| {
        it["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(entry("mine"))
    });
    let trust = |at| {
        format!("\n[hooks.state.\"{}:stop:0:{at}\"]\ntrusted_hash = \"sha256:1\"\n", file.display())
    };
    write_home(&sandbox, ".codex/config.toml", &(home(&sandbox, ".codex/config.toml") + &trust(1)));
    sandbox.gov(&["uninstall", "codex"]).exits(0);
    assert_eq!(home(&sandbox, ".codex/config.toml"), trust(0));
}

/// A sample has each file that a release wrote in `/home/user`.
#[test]
fn what_each_release_installed_is_brought_up_to_date_or_removed() {
    let agents = ["claude", "codex", "gemini", "opencode", "copilot", "qwen", "pi"];
    let samples = [
        include_str!("../../../formats/hooks-1.json"),
        include_str!("../../../formats/hooks-2.json"),
    ];
    for (sample, updates) in samples.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let sandbox = Sandbox::new();
        let sample: BTreeMap<String, String> = serde_json::from_str(sample).unwrap();
        for (path, text) in &sample {
            let here = |folder| format!("{}/{folder}", sandbox.home.display());
            let text =
                text.replace("/home/user/.", &here(".")).replace("/home/user/work", &here("work"));
            write_home(&sandbox, path, &text);
        }
        let run = |command| {
            [[&[command], &agents[..]].concat(), vec![command, "claude", "--project"]].map(|args| {
                let mut gov = sandbox.command(&args);
                Ran::of(gov.env_remove("GOV_DIR").current_dir(sandbox.home.join("work")))
                    .exits(0)
                    .stderr
            })
        };
        if updates {
            assert_eq!(run("install"), ["", ""]);
            for path in sample.keys() {
                assert!(!home(&sandbox, path).contains("my tools"), "{path}");
            }
            let [hook] =
                &entries(&read_json(&sandbox.home.join(".qwen/settings.json")), "Stop")[..]
            else {
                panic!()
            };
            assert_eq!(hook["timeout"], 600_000);
        }
        assert_eq!(run("uninstall"), ["", ""]);
        let left = sample.keys().filter(|path| sandbox.home.join(path).exists());
        assert_eq!(Vec::from_iter(left), [".local/state/gov/installed.json"]);
    }
}

/// Each with its agent, whether it is a project's, and two of its events.
const FILES: [(&str, &str, bool, [&str; 2]); 4] = [
    (".codex/hooks.json", "codex", false, ["PreToolUse", "Stop"]),
    (".qwen/settings.json", "qwen", false, ["PreToolUse", "Stop"]),
    (".gemini/extensions/gov/hooks/hooks.json", "gemini", false, ["BeforeTool", "AfterAgent"]),
    (".claude/settings.local.json", "claude", true, ["PreToolUse", "Stop"]),
];

#[derive(Clone, Copy, Debug)]
enum Move {
    Install,
    Uninstall,
    AddGroup,
    AddToGroup,
    ExtendGovs,
    AddFieldToGovs,
    DeleteGovs,
}

const MOVES: [Move; 9] = {
    use Move::*;
    [
        Install,
        Install,
        Install,
        Uninstall,
        AddGroup,
        AddToGroup,
        ExtendGovs,
        AddFieldToGovs,
        DeleteGovs,
    ]
};

/// Makes an edit of the user's among the groups of an event, and returns the entry that is now theirs.
fn edit_as_user(groups: &mut Vec<Value>, edit: Move, at: usize, name: &str) -> Option<Value> {
    let new = entry(&format!("{name} list --installed"));
    let count = groups.len();
    if let Move::AddGroup = edit {
        groups.insert(at % (count + 1), json!({"matcher": name, "hooks": [new]}));
        return Some(new);
    }
    let entries = groups.get_mut(at % count.max(1))?["hooks"].as_array_mut().unwrap();
    let govs = entries.iter().position(|it| is_govs(it) && !it.to_string().contains("mine-"));
    match edit {
        Move::AddToGroup => {
            entries.insert(at % (entries.len() + 1), new.clone());
            return Some(new);
        }
        Move::ExtendGovs => {
            entries[govs?]["command"] =
                format!("{}; {name}", entries[govs?]["command"].as_str()?).into()
        }
        Move::AddFieldToGovs => entries[govs?]["name"] = name.into(),
        _ => {
            entries.remove(govs?);
            return None;
        }
    }
    Some(entries[govs?].clone())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(21), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn after_any_installs_uninstalls_and_edits_the_user_s_entries_are_all_there(
        (path, agent, for_project, events) in prop::sample::select(&FILES[..]),
        moves in prop::collection::vec((prop::sample::select(&MOVES[..]), 0..2usize, 0..12usize), 4..14),
    ) {
        let sandbox = Sandbox::new();
        let file = if for_project { sandbox.work.join(path) } else { sandbox.home.join(path) };
        let mut theirs = [Vec::new(), Vec::new()];
        for (number, (step, event, at)) in moves.into_iter().chain([(Move::Uninstall, 0, 0)]).enumerate() {
            let command = match step {
                Move::Install => "install",
                Move::Uninstall => "uninstall",
                edit => {
                    edit_json(&file, |settings| {
                        let mut groups = settings["hooks"][events[event]].as_array().cloned().unwrap_or_default();
                        theirs[event].extend(edit_as_user(&mut groups, edit, at, &format!("mine-{number}")));
                        settings["hooks"][events[event]] = groups.into();
                    });
                    continue;
                }
            };
            let ran = sandbox.gov(&[command, agent, "--project"][..2 + usize::from(for_project)]);
            prop_assert!(ran.status == Some(0) || ran.stderr.contains("not trusted"), "{ran:?}");
            for (event, theirs) in events.iter().zip(&theirs) {
                let found = entries(&read_json(&file), event);
                prop_assert!(theirs.iter().all(|it| found.contains(it)), "{theirs:?} in {found:?}");
                match step {
                    Move::Install => prop_assert_eq!(found.iter().filter(|it| is_govs(it)).count(), 1),
                    _ => prop_assert_eq!(found.len(), theirs.len()),
                }
            }
        }
    }
}
