//! Service tiers, and the user's own prices.

use serde_json::{Value, json};

use super::ledger::Ledger;
use crate::sandbox::Sandbox;

/// The cost of 100,000 output tokens, and whether it is partial.
fn cost(sandbox: &Sandbox, model: &str, tier: Option<&str>) -> Value {
    let usage = json!({"model": model, "service_tier": tier, "input": 0, "cache_read": 0});
    let path = Ledger::claude("s").usage(1, &[], 100_000).with(usage).save(sandbox);
    let stats = sandbox.gov(&["stats", "--json", &path]).exits(0).json();
    json!([stats["cost_usd"], stats["cost_partial"]])
}

#[test]
fn a_fast_or_priority_reply_has_that_price_or_is_partial() {
    let sandbox = Sandbox::new();
    assert_eq!(cost(&sandbox, "gpt-5.4", Some("priority")), json!([3.0, false]));
    let standard = cost(&sandbox, "claude-opus-5", None)[0].as_f64().unwrap();
    assert_eq!(cost(&sandbox, "claude-opus-5", Some("fast")), json!([2.0 * standard, false]));
    assert_eq!(cost(&sandbox, "claude-opus-4-5", Some("fast")), json!([2.5, true]));
    sandbox.gov(&["stats", "ledgers"]).says("a tier with no price");
    sandbox.write("gov.toml", "[prices]\n\"claude-opus-4-5 fast\" = { input = 1, output = 100 }");
    assert_eq!(cost(&sandbox, "claude-opus-4-5", Some("fast")), json!([10.0, false]));
    assert_eq!(cost(&sandbox, "claude-opus-4-5", None), json!([2.5, false]));
}

#[test]
fn a_price_list_is_read_from_beside_the_settings_and_a_bad_one_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("gov.toml", "price_list = \"list.json\"");
    let entry = json!({"input_cost_per_token": 1e-6, "output_cost_per_token": 7e-6});
    sandbox.write("list.json", format!("\u{feff}{}", json!({"acme-9": entry, "note": "text"})));
    assert_eq!(cost(&sandbox, "acme-9", None), json!([0.7, false]));
    assert_eq!(cost(&sandbox, "claude-opus-4-5", None), json!([2.5, false]));
    sandbox.write("list.json", "{}");
    sandbox.gov(&["stats", "ledgers"]).exits(2).says("list.json: it has no model with a price");
}

#[test]
fn usage_that_comes_before_its_step_is_not_charged_to_another_actor() {
    let run = Ledger::program("s").add(0, "actor", json!({"actor": 1, "id": "worker"}));
    let run = run.usage(1, &[1], 100).step(2, "read").with(json!({"actor": 1})).step(3, "write");
    let by = &run.stats()["tokens_by_activity"];
    assert_eq!(json!([by["gathering"]["output"], by["execution"]["output"]]), json!([0, 100]));
}

#[test]
fn a_workspaces_prices_hold_for_its_own_sessions() {
    let sandbox = Sandbox::new();
    let prices = |output| format!("[prices]\nclaude-opus-4-5 = {{ input = 0, output = {output} }}");
    sandbox.write("gov.toml", prices(1));
    sandbox.write("../priced/gov.toml", prices(2));
    sandbox.write("../plain/README", "");
    for (second, folder) in (0..).zip(["work", "priced", "plain", "gone"]) {
        let header = json!({"workspace": sandbox.root.join(folder), "started_at": format!("2026-12-25T08:00:0{second}Z")});
        let run = Ledger::claude(folder).header(header).usage(1, &[], 1_000_000);
        let run = run.with(json!({"input": 0, "cache_read": 0})).end(2, "finished");
        sandbox.write(sandbox.state.join(format!("sessions/{folder}.jsonl")), run.text());
    }
    let listing = sandbox.gov(&["stats", "--history", "--json"]).exits(0).json();
    let costs = listing["sessions"].as_array().unwrap().iter().map(|it| it["cost_usd"].clone());
    assert_eq!(Value::from_iter(costs), json!([1.0, 2.0, 25.0, 25.0]));
}

#[test]
fn the_rows_of_a_session_with_an_unpriced_model_are_marked_partial() {
    let sandbox = Sandbox::new();
    let run = Ledger::claude("s").step(1, "read").usage(1, &[1], 10).step(2, "read");
    let path =
        run.usage(2, &[2], 10).with(json!({"model": "acme-9"})).end(3, "finished").save(&sandbox);
    let columns = ["cost_partial", "session_cost_partial", "session_tokens_partial"];
    let export = |format| sandbox.gov(&["export", &path, "--format", format]).exits(0).stdout;
    let cells = |row: Value| Value::from_iter(columns.map(|name| row[name].clone()));
    let expected = json!([[false, true, false], [true, true, false]]);
    let (lines, table) = (export("jsonl"), export("csv"));
    let rows = lines.lines().map(|line| cells(serde_json::from_str(line).unwrap()));
    assert_eq!(Value::from_iter(rows), expected);
    let rows = csv::Reader::from_reader(table.as_bytes()).into_deserialize();
    let rows = rows.map(|row| cells(Value::Object(row.unwrap())));
    assert_eq!(Value::from_iter(rows), expected);
}
