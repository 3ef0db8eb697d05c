//! Stored ledgers open whole. The sample of each format is frozen: never edit one.

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

const FORMAT_1: &str = include_str!("../../formats/ledger-1.jsonl");

fn stats(ledger: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("ledger", ledger);
    sandbox.gov(&["stats", "--json", "ledger"])
}

fn main_figures(ledger: &str) -> Value {
    let stats = stats(ledger).exits(0).json();
    json!([
        stats["outcome"],
        stats["steps"],
        stats["loops"][0]["step"],
        stats["tokens"]["total"],
        stats["seconds"]["wall"]
    ])
}

#[test]
fn format_1_opens_whole_however_it_was_saved() {
    let steps = json!({"plan": 3, "progress": 1, "read": 1, "write": 1, "run": 1, "refused": 2});
    let with_a_later_entry = FORMAT_1.replacen(
        "\n",
        "\n{\"at\":\"2026-01-05T09:00:00Z\",\"type\":\"from_a_later_release\"}\n",
        1,
    );
    let resaved = format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n\r\n"));
    let torn = format!("{FORMAT_1}{{\"at\":\"2026-01-05T09:0");
    for ledger in [FORMAT_1, FORMAT_1.trim_end(), &with_a_later_entry, &resaved, &torn] {
        assert_eq!(main_figures(ledger), json!(["finished", steps, 4, 2350, 70.0]));
    }
}

#[test]
fn damage_and_a_later_format_are_named() {
    stats(&FORMAT_1.replacen("\"type\":\"prompt\"", "\"type\"", 1)).says("line 4 is damaged");
    let without_step_2: Vec<&str> =
        FORMAT_1.lines().filter(|line| !line.contains("Fix it")).collect();
    stats(&without_step_2.join("\n")).says("step 3 follows step 1");
    stats(&FORMAT_1.replace("\"gov_ledger\":1", "\"gov_ledger\":2")).exits(2).says("Upgrade gov");
}

#[test]
fn a_bare_check_judges_what_began_or_was_approved_in_its_own_ci_job() {
    let sandbox = Sandbox::new();
    let in_job = |job: &str, args: &[&str]| {
        Ran::of(sandbox.command(args).env("GITLAB_CI", "true").env("CI_JOB_ID", job))
    };
    let script = "gov step read; echo Fix it > \"$GOV_FINDINGS\"; true";
    in_job("1", &["run", "--", "sh", "-c", "gov step plan; gov step plan; gov step plan"]).exits(3);
    in_job("2", &["run", "--two-phase", "--", "sh", "-c", script]).exits(122);
    in_job("3", &["approve"]).exits(0);
    for (job, status) in [("1", 1), ("2", 0), ("3", 0), ("4", 2)] {
        in_job(job, &["check"]).exits(status);
    }
}
