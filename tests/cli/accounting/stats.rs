//! The figures of one session and of several.

use serde_json::{Value, json};

use super::ledger::Ledger;
use crate::sandbox::Sandbox;

fn fields(value: &Value, names: &[&str]) -> Value {
    names.iter().map(|name| value[name].clone()).collect()
}

#[test]
fn a_session_has_the_figures_of_the_contract() {
    let tokens = |input: u64, output: u64| {
        json!({"input": input, "cache_read": output * 10, "cache_write": 0, "output": output,
            "reasoning": null, "total": input + output * 11})
    };
    let expected = json!({
        "schema": 1, "session": "s1", "agent": "claude", "workspace": "/src/app",
        "started_at": "2026-12-25T09:00:00Z", "outcome": "finished", "exit_status": 0, "governed": true,
        "steps": {"plan": 2, "progress": 1, "read": 4, "write": 1, "run": 1, "refused": 1},
        "loops": [{"step": 5, "at": "2026-12-25T09:00:21Z", "updates": 3}],
        "cycles": 1,
        "budget": {"max_plan_updates": 2, "plan_iterations": 0, "executions": 2, "total_actions": 2,
            "planning_ratio": 0.0, "current_streak": "executing"},
        "seconds": {"wall": 60.0, "planning": 12.0, "gathering": 18.0, "execution": 20.0,
            "waiting": 6.0, "other": 4.0},
        "planning_share": 0.24, "execution_share": 0.4,
        "tokens": tokens(100, 2000),
        "tokens_by_activity": {"planning": tokens(40, 400), "gathering": tokens(30, 600),
            "execution": tokens(20, 600), "other": tokens(10, 400)},
        "cost_usd": 0.0605, "cost_partial": false, "tokens_partial": false,
    });
    let mut stats = Ledger::recovering("s1", "plan").stats();
    stats.as_object_mut().unwrap().retain(|name, _| expected.get(name).is_some());
    assert_eq!(stats, expected);
}

#[test]
fn the_text_fits_one_screen_and_has_no_colour_in_a_pipe() {
    let sandbox = Sandbox::new();
    let path = Ledger::recovering("s1", "plan").save(&sandbox);
    Ledger::program("s2").first().step(1, "run").end(9, "finished").save(&sandbox);
    insta::assert_snapshot!("one", sandbox.gov(&["stats", &path]).exits(0).stdout);
    insta::assert_snapshot!("many", sandbox.gov(&["stats", "ledgers"]).exits(0).stdout);
    insta::assert_snapshot!("log", sandbox.gov(&["log", &path]).exits(0).stdout);
}

#[test]
fn a_streak_is_one_loop_however_long_and_each_actor_has_its_own() {
    let over = |actor, streak, update| json!({"actor": actor, "streak": streak, "update": update, "over": true});
    let run =
        Ledger::claude("s").step(1, "plan").with(over(0, 1, 3)).step(2, "plan").with(over(1, 2, 3));
    let stats = run.step(3, "plan").with(over(0, 1, 4)).end(4, "finished").stats();
    let loops =
        stats["loops"].as_array().unwrap().iter().map(|it| fields(it, &["step", "updates"]));
    assert_eq!(Value::from_iter(loops), json!([[1, 4], [2, 3]]));
}

#[test]
fn ticking_off_one_plan_is_one_cycle_and_a_denied_call_is_no_execution() {
    let run =
        Ledger::claude("s").step(1, "plan").step(2, "write").step(3, "progress").step(4, "run");
    let run = run.step(5, "plan").step(6, "run").done(7, 6).with(json!({"denied": true}));
    let stats = run.add(7, "count", json!({"updates": 1})).end(8, "finished").stats();
    assert_eq!(stats["cycles"], 1);
    let budget = fields(&stats["budget"], &["executions", "total_actions", "current_streak"]);
    assert_eq!(budget, json!([2, 3, "planning"]));
}

const SPENT: [&str; 3] = ["tokens_partial", "cost_usd", "cost_partial"];

#[test]
fn unknown_tokens_are_null_and_some_unknown_are_partial() {
    let run = Ledger::claude("s").add(1, "usage_unknown", json!({"reason": "no transcript"}));
    let none = run.clone().end(2, "finished").stats();
    assert_eq!(
        fields(&none, &["tokens", "tokens_by_activity", "cost_usd"]),
        json!([null, null, null])
    );
    let some = run.usage(1, &[], 1000).end(2, "finished").stats();
    assert_eq!(fields(&some, &SPENT), json!([true, 0.03005, true]));
    assert_eq!(some["token_gaps"], json!(["no transcript"]));
}

#[test]
fn a_model_with_no_price_has_no_cost_until_the_settings_give_one() {
    let sandbox = Sandbox::new();
    let unpriced = Ledger::claude("a").usage(1, &[], 1000).with(json!({"model": "acme-9"}));
    unpriced.first().end(2, "finished").save(&sandbox);
    Ledger::claude("b").usage(1, &[], 1000).end(2, "finished").save(&sandbox);
    let listing = sandbox.gov(&["stats", "ledgers", "--json"]).exits(0).json();
    assert_eq!(listing["sessions"][0]["cost_usd"], Value::Null);
    assert_eq!(fields(&listing["totals"], &SPENT), json!([false, 0.03005, true]));
    sandbox.gov(&["stats", "ledgers"]).says("$0.03+").says("no price for acme-9");

    sandbox.write("gov.toml", "[prices]\nacme-9 = { input = 0, output = 100 }");
    let listing = sandbox.gov(&["stats", "ledgers", "--json"]).exits(0).json();
    assert_eq!(fields(&listing["totals"], &SPENT), json!([false, 0.13005, false]));
}

#[test]
fn a_total_is_partial_if_a_session_has_no_tokens() {
    let sandbox = Sandbox::new();
    Ledger::recovering("a", "plan").save(&sandbox);
    Ledger::program("b").step(1, "run").end(2, "finished").save(&sandbox);
    let totals = &sandbox.gov(&["stats", "ledgers", "--json"]).exits(0).json()["totals"];
    assert_eq!(fields(totals, &["sessions", "loops", "tokens_partial"]), json!([2, 1, true]));
    assert_eq!([&totals["steps"]["run"], &totals["tokens"]["total"]], [2, 22_100]);
}

#[test]
fn an_ungoverned_session_says_why() {
    let run = Ledger::silent("s").add(1, "gap", json!({"reason": "hooks are off"}));
    let stats = run.end(1, "finished").stats();
    assert_eq!(
        fields(&stats, &["governed", "gaps"]),
        json!([false, ["not governed: hooks are off"]])
    );
}

#[test]
fn the_published_schemas_are_current() {
    let sandbox = Sandbox::new();
    for name in ["stats", "sessions", "status", "status-all", "show", "check", "step"] {
        let path = format!("{}/docs/schema/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let current = sandbox.gov(&["schema", name]).exits(0).stdout;
        assert!(
            std::fs::read_to_string(&path).unwrap() == current,
            "run: gov schema {name} > {path}"
        );
    }
}
