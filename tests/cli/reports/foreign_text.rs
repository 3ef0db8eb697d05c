//! Text from an agent stays text in every output.

use serde_json::json;

use crate::accounting::ledger::Ledger;
use crate::sandbox::{Ran, Sandbox};

const TEXTS: [&str; 3] = [
    "=1+1 <script>x</script> \x1b[2J\u{9b}2J \0\u{ffff} ]]> ##[error]x\r\n::error::x",
    " ::error::x | [a](b) <img>",
    "\t@SUM(1) %0A::error::x",
];

/// The text is in every field that an agent or a user can fill.
fn sandbox(text: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let names =
        json!({"session": text, "repo": text, "branch": text, "user": text, "workspace": text});
    let step = json!({"tool": text, "summary": text, "reason": text, "call": text,
        "update": 3, "streak": 1, "over": true});
    let run = Ledger::silent("").header(names);
    let run = run.add(0, "actor", json!({"actor": 0, "id": text, "agent": text}));
    let run = run.step(1, "plan").with(step).usage(1, &[1], 5).with(json!({"model": text}));
    let run =
        run.add(1, "gap", json!({"reason": text})).add(1, "usage_unknown", json!({"reason": text}));
    let path = run.usage(1, &[], 1).end(2, "finished").save(&sandbox);
    Ledger::recovering("other", text).save(&sandbox);
    (sandbox, path)
}

fn outputs(text: &str, commands: &[&str]) -> Vec<String> {
    let (sandbox, path) = sandbox(text);
    let run = |command: &str, which: &str| {
        let args: Vec<&str> = command.split(' ').chain([which]).collect();
        let ran = sandbox.gov(&args);
        assert!(!ran.stdout.is_empty(), "{command}: {ran:?}");
        ran.stdout + &ran.stderr
    };
    commands.iter().flat_map(|command| [run(command, &path), run(command, "ledgers")]).collect()
}

#[test]
fn no_output_holds_an_escape_or_a_command_for_a_ci_runner() {
    let commands = [
        "stats",
        "stats --json",
        "stats --csv",
        "stats --by model",
        "stats --by turn",
        "log",
        "log --json",
        "check",
        "check --json",
        "check --format github",
        "check --format junit",
        "export",
        "export --format csv",
        "export --format otlp",
        "report -o -",
    ];
    for output in TEXTS.iter().flat_map(|text| outputs(text, &commands)) {
        assert!(!output.contains(|c: char| c.is_control() && c != '\n'), "{output:?}");
        assert!(!output.contains("##["), "{output}");
        assert!(output.lines().all(|line| !line.trim_start().starts_with("::error::")), "{output}");
    }
}

#[test]
fn json_gives_the_text_back_unchanged() {
    let (sandbox, path) = sandbox(TEXTS[0]);
    assert_eq!(sandbox.gov(&["export", &path]).json()["summary"], TEXTS[0]);
}

#[test]
fn no_cell_is_a_formula() {
    let commands =
        ["stats --csv", "stats --csv --by model", "stats --csv --by turn", "export --format csv"];
    for output in TEXTS.iter().flat_map(|text| outputs(text, &commands)) {
        for row in csv::Reader::from_reader(output.as_bytes()).records() {
            assert!(
                row.unwrap().iter().all(|cell| !cell.trim_start().starts_with(['=', '@'])),
                "{output}"
            );
        }
    }
}

#[test]
fn no_markup_reaches_a_page_an_xml_file_or_a_job_summary() {
    for text in TEXTS {
        let (sandbox, path) = sandbox(text);
        let summary = sandbox.work.join("summary.md");
        Ran::of(
            sandbox
                .command(&["check", &path, "--format", "github"])
                .env("GITHUB_STEP_SUMMARY", &summary),
        );
        let summary = std::fs::read_to_string(summary).unwrap();
        assert!(!summary.contains("[a](b)") && !summary.contains("x | "), "{summary}");
        for output in
            outputs(text, &["report -o -", "check --format junit"]).into_iter().chain([summary])
        {
            let marked_up =
                |line: &str| ["<script>x", "<img>", "\u{ffff}"].iter().any(|it| line.contains(it));
            // What `gov` tells on stderr is no part of the file.
            assert!(
                !output.lines().any(|line| !line.starts_with("gov: ") && marked_up(line)),
                "{output}"
            );
        }
    }
}
