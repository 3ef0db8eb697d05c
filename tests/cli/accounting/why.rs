//! `gov stats --why`, on runs whose cost has a known cause.

use serde_json::{Value, json};

use super::ledger::Ledger;
use crate::sandbox::Sandbox;

/// Each reply calls one step, and reads from and writes to the cache so many tokens.
fn run(session: &str, prompts: impl IntoIterator<Item = (u64, u64)>) -> Ledger {
    let mut run = Ledger::claude(session);
    for (step, (read, write)) in (1..).zip(prompts) {
        let (at, usage) =
            (step.into(), json!({"input": 0, "cache_read": read, "cache_write": write}));
        run = run.step(at, "read").with(json!({"summary": format!("file{step}.log")}));
        run = run.usage(at, &[step], 10).with(usage);
    }
    run
}

/// A first prompt, and a result of the first step, which 50 more replies carry.
fn carrying(first: u64, result: u64) -> Ledger {
    let later = (0..49).map(|n| (first + result + 10 + n * 10, 10));
    run("s", [(0, first), (first, result + 10)].into_iter().chain(later))
}

fn why(ledger: &Ledger, flags: &[&str]) -> (Value, String) {
    let sandbox = Sandbox::new();
    let path = ledger.save(&sandbox);
    let ran =
        |json: &[&str]| sandbox.gov(&[&["stats", "--why", &path], flags, json].concat()).exits(0);
    (ran(&["--json"]).json(), ran(&[]).stdout)
}

fn tokens(why: &Value, cause: &str) -> u64 {
    let found = why["causes"].as_array().unwrap().iter().find(|it| it["cause"] == cause);
    found.unwrap()["tokens"].as_u64().unwrap()
}

#[test]
fn a_huge_result_that_is_carried_comes_first_and_is_named() {
    let (why, text) = why(&carrying(2000, 80_000), &[]);
    assert_eq!(why["causes"][0]["cause"], "conversation");
    let result = &why["costliest_results"][0];
    assert_eq!(
        json!([result["step"], result["tokens"], result["replies"]]),
        json!([1, 80_000, 50])
    );
    assert!(text.contains("Tool file1.log") && text.contains("Keep tool output short"), "{text}");
}

#[test]
fn a_fat_memory_file_comes_first_also_in_a_window_that_opens_later() {
    let run = carrying(60_000, 500);
    let (whole, text) = why(&run, &[]);
    assert_eq!(whole["causes"][0]["cause"], "first_prompt");
    assert_eq!(tokens(&whole, "first_prompt"), 51 * 60_000);
    assert!(text.contains("memory files"), "{text}");
    let (late, _) = why(&run, &["--since", "2026-12-25T09:00:42Z"]);
    assert_eq!(tokens(&late, "first_prompt"), 10 * 60_000);
}

#[test]
fn a_pause_that_drops_the_cache_comes_first_and_a_compaction_is_no_such_loss() {
    let (paused, _) = why(&run("s", [(0, 2000), (2000, 50_000), (0, 52_100), (0, 52_200)]), &[]);
    assert_eq!(paused["causes"][0]["cause"], "cache_rebuilt");
    assert_eq!(tokens(&paused, "cache_rebuilt"), 52_000 + 52_100);
    let (compacted, _) = why(&run("s", [(0, 2000), (2000, 50_000), (2000, 6000), (8000, 50)]), &[]);
    assert_eq!(tokens(&compacted, "cache_rebuilt"), 0);
    assert_eq!(compacted["costliest_results"][0]["replies"], 1);
}

/// Each piece of advice as its finding, count and saving.
fn advice(why: &Value) -> Value {
    let all = why["advice"].as_array().unwrap().iter();
    all.map(|it| json!([it["finding"], it["count"], it["saving_usd"]])).collect()
}

#[test]
fn a_rebuilt_cache_is_put_down_to_what_came_before_it_and_costs_what_a_read_would_have_saved() {
    let reply = |run: Ledger, (at, model)| {
        run.usage(at, &[], 0).with(json!({"input": 0, "cache_write": 10_000, "model": model}))
    };
    let [opus, other] = ["claude-opus-4-5", "claude-opus-4-6"];
    let replies = [(0, opus), (301, opus), (900, opus), (910, other), (920, other)];
    let (why, _) = why(&replies.into_iter().fold(Ledger::claude("s"), reply), &[]);
    // 10,000 tokens at $6.25 a million, where a read costs $0.50.
    assert_eq!(
        advice(&why),
        json!([["pause", 2, 0.115], ["model_change", 1, 0.0575], ["prompt_change", 1, 0.0575]])
    );
}

#[test]
fn advice_names_a_file_that_is_read_whole_again_and_again_and_leaves_out_trifles() {
    let mut run = Ledger::claude("s");
    for step in 1..=30 {
        let part = if step % 2 == 0 { "/src/explain.go" } else { "/src/main.go offset=10" };
        let counts = json!({"input": 0, "cache_read": 37_000 + 4000 * step, "cache_write": 4000});
        run = run.step(step.into(), "read").with(json!({"tool": "Read", "summary": part}));
        run = run.usage(step.into(), &[step], 10).with(counts);
    }
    insta::assert_snapshot!("advice", why(&run.end(31, "finished"), &[]).1);
    let (small, text) = why(&self::run("s", [(0, 2000), (0, 2100)]), &[]);
    assert_eq!(advice(&small), json!([]));
    assert!(text.contains("No change would have saved much"), "{text}");
}

#[test]
fn each_group_has_its_own_causes_and_advice() {
    let run = carrying(60_000, 500).add(26, "branch", json!({"name": "fix"})).end(52, "finished");
    insta::assert_snapshot!(
        "by_branch",
        why(&run.header(json!({"branch": "main"})), &["--by", "branch"]).1
    );
}

#[test]
fn a_reply_is_spent_on_something_only_if_all_its_calls_were() {
    let run = Ledger::recovering("s", "plan").step(61, "read").with(json!({"waits": true}));
    let run = run.usage(61, &[11], 1).step(62, "run").done(63, 12).with(json!({"failed": true}));
    let run = run.usage(62, &[12], 1).step(64, "progress").step(64, "read").usage(64, &[13, 14], 1);
    let spent = &why(&run, &[]).0["spent_on"];
    let sorts = ["looped", "stalled", "polled", "todo_list", "failed"];
    assert_eq!(json!(sorts.map(|sort| &spent[sort]["replies"])), json!([1, 0, 1, 3, 1]));
}

#[test]
fn unknown_tokens_have_no_causes() {
    let (why, text) = why(&Ledger::claude("s").step(1, "read"), &[]);
    assert_eq!(why.get("causes"), Some(&Value::Null));
    assert!(text.contains("no tokens are known"), "{text}");
}

#[test]
fn the_page_has_the_causes_and_breaks_its_trend_at_a_day_with_no_data() {
    let sandbox = Sandbox::new();
    run("a", [(0, 2000), (0, 2100)]).save(&sandbox);
    let day = 86_400;
    let later = Ledger::claude("b").step(day, "read").step(3 * day, "read").step(4 * day, "read");
    later.save(&sandbox);
    let page = sandbox.gov(&["report", "ledgers", "-o", "-"]).exits(0).says("cache rebuilt ~");
    assert_eq!(page.says("<path class=\"rebuilt\"").stdout.matches("<polyline").count(), 2);
}
