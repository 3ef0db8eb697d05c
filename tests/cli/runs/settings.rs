//! `gov.toml` and the user's own settings.

use crate::sandbox::Sandbox;

fn limit(sandbox: &Sandbox, flags: &[&str]) -> u64 {
    sandbox.run(flags, "gov step read").exits(0);
    sandbox.latest_stats()["budget"]["max_plan_updates"].as_u64().unwrap()
}

#[test]
fn flags_win_over_the_workspace_which_wins_over_the_user() {
    let sandbox = Sandbox::new();
    sandbox.write(
        sandbox.home.join(".config/gov/gov.toml"),
        "max_plan_updates = 5\n[commands]\nmytool = 'read'",
    );
    assert_eq!(limit(&sandbox, &[]), 5);
    sandbox.write("gov.toml", "max_plan_updates = 4\nplan_files = ['notes/*.txt']");
    assert_eq!([limit(&sandbox, &[]), limit(&sandbox, &["--max-plan-updates", "3"])], [4, 3]);
    for (command, kind) in
        [("mytool -x", "read"), ("echo a > notes/a.txt", "plan"), ("echo a > PLAN.md", "write")]
    {
        assert_eq!(sandbox.gov(&["classify", "--json", command]).json()["kind"], kind, "{command}");
    }
}

#[test]
fn settings_are_fixed_when_the_session_starts() {
    Sandbox::new()
        .run(
            &[],
            "echo 'max_plan_updates = 9' > gov.toml; gov step plan; gov step plan; gov step plan",
        )
        .exits(3);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "\u{feff}\r\n# Mine\r\nmax_plan_updates = 7\r\n\r\non_loop = \"Report\"\r\n";
    for bytes in [text.into(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()]
    {
        let sandbox = Sandbox::new();
        sandbox.write("gov.toml", bytes);
        assert_eq!(limit(&sandbox, &[]), 7);
    }
}

#[test]
fn a_mistake_is_reported_with_its_file_line_and_cure_and_nothing_runs() {
    for (line, cure) in [
        (
            "max_plan_update = 3",
            "unknown key `max_plan_update`, expected one of `max_plan_updates`",
        ),
        ("max_tokens = 100", "unknown key `max_tokens`"),
        ("max_plan_updates = -1", "write a whole number, such as 2, not -1"),
        ("on_loop = 'warn'", "write \"refuse\", \"stop\" or \"report\", not warn"),
        ("on_loop = stop", "text goes in quotes"),
        ("plan_files = 'PLAN.md'", "Write a list"),
        ("plan_files = ['[a']", "Write a glob"),
        ("tools.Bash = 'safe'", "\"read\", \"write\" or \"run\", not safe"),
        ("commands.deploy.sh = 'run'", "a name with a dot goes in quotes"),
        ("prices.m = { input = -1, output = 1 }", "0 or more"),
        ("prices.m = { input = 1 }", "missing field `output`"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("gov.toml", format!("# Mine\n\n{line}\n"));
        let ran = sandbox.run(&[], "echo ran").exits(125).says("gov.toml:3: ").says(cure);
        assert_eq!(ran.stdout, "");
    }
}
