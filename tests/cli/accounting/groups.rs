//! `--by` and `--csv`.

use serde_json::{Value, json};

use super::ledger::Ledger;
use crate::sandbox::{Ran, Sandbox};

/// Two turns, on either side of midnight UTC, the second with another model.
fn overnight() -> Ledger {
    let run = Ledger::claude("s").header(json!({"repo": "acme/app", "user": "dev"})).prompt(0);
    let run = run.step(5, "read").done(6, 1).usage(5, &[1], 100).turn_end(7, 0).prompt(54_100);
    let run = run.step(54_110, "run").step(54_110, "run").done(54_120, 2).done(54_120, 3);
    run.usage(54_110, &[2, 3], 301).with(json!({"model": "gpt-5"})).end(54_120, "finished")
}

/// Each group's key, steps that ran, and output tokens.
fn groups(by: &str, zone: &str) -> Value {
    let sandbox = Sandbox::new();
    let mut command =
        sandbox.command(&["stats", &overnight().save(&sandbox), "--json", "--by", by]);
    let stats = Ran::of(command.env("TZ", zone)).exits(0).json();
    let group = |it: &Value| json!([it["key"], it["steps"]["run"], it["tokens"]["output"]]);
    stats["groups"].as_array().unwrap().iter().map(group).collect()
}

#[test]
fn a_session_is_split_at_local_midnight() {
    assert_eq!(groups("day", "UTC"), json!([["2026-12-25", 0, 100], ["2026-12-26", 2, 301]]));
    assert_eq!(groups("day", "EST5"), json!([["2026-12-25", 2, 401]]));
    assert_eq!(groups("Week", "UTC"), json!([["2026-W52", 2, 401]]));
}

#[test]
fn steps_and_tokens_go_to_their_own_turn_and_model() {
    assert_eq!(groups("turn", "UTC"), json!([["1", 0, 100], ["2", 2, 301]]));
    assert_eq!(groups("model", "UTC"), json!([["claude-opus-4-5", 0, 100], ["gpt-5", 2, 301]]));
}

#[test]
fn a_name_that_is_not_known_is_null() {
    let keys = ["agent", "repo", "user", "branch"].map(|by| groups(by, "UTC")[0][0].clone());
    assert_eq!(keys, [json!("claude"), json!("acme/app"), json!("dev"), Value::Null]);
}

#[test]
fn csv_has_a_row_a_session_or_group_and_leaves_the_unknown_empty() {
    let sandbox = Sandbox::new();
    overnight().first().save(&sandbox);
    Ledger::program("t").step(1, "run").end(2, "finished").save(&sandbox);
    let table = |flags: &[&str], columns: [&str; 3]| {
        let text = sandbox.gov(&[&["stats", "ledgers", "--csv"], flags].concat()).exits(0).stdout;
        let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
        let rows =
            rows.map(|row: Result<std::collections::HashMap<String, String>, _>| row.unwrap());
        Vec::from_iter(rows.map(|row| columns.map(|name| row[name].clone())))
    };
    assert_eq!(
        table(&[], ["session", "run_steps", "output_tokens"]),
        [["s", "2", "401"], ["t", "1", ""]]
    );
    assert_eq!(
        table(&["--by", "day"], ["day", "sessions", "tokens_partial"]),
        [["2026-12-25", "2", "true"], ["2026-12-26", "1", "false"]]
    );
}
