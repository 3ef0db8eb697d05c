//! One flat row a step.

use serde_json::Value;

use crate::accounting::ledger::Ledger;
use crate::sandbox::Sandbox;

#[test]
fn csv_and_json_lines_hold_the_same_rows() {
    let sandbox = Sandbox::new();
    Ledger::recovering("a", "a \"plan\", quoted").save(&sandbox);
    Ledger::program("b").step(1, "run").end(2, "finished").save(&sandbox);
    let export = |format| sandbox.gov(&["export", "ledgers", "--format", format]).exits(0).stdout;
    let (lines, table) = (export("jsonl"), export("csv"));
    let mut table = csv::Reader::from_reader(table.as_bytes());
    let heads = table.headers().unwrap().clone();
    let rows: Vec<_> = table.records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), lines.lines().count()), (11, 11));
    for (row, line) in rows.iter().zip(lines.lines()) {
        let object: serde_json::Map<String, Value> = serde_json::from_str(line).unwrap();
        let cell = |head: &str| match &object[head] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        assert_eq!(Vec::from_iter(row), Vec::from_iter(heads.iter().map(cell)));
        assert_eq!(object.len(), heads.len());
    }
}

#[test]
fn with_no_steps_csv_still_has_its_heads() {
    let sandbox = Sandbox::new();
    let ran = sandbox.gov(&["export", "--all", "--format", "csv"]).exits(0);
    assert!(ran.stdout.starts_with("schema,session,step,") && ran.stdout.lines().count() == 1);
}

#[test]
fn a_ledger_is_never_replaced_by_its_own_output() {
    let sandbox = Sandbox::new();
    let ledger = Ledger::recovering("s", "plan");
    let path = ledger.save(&sandbox);
    for command in ["export", "report"] {
        sandbox.gov(&[command, "ledgers", "-o", &path]).exits(2).says("Give -o another file");
        sandbox
            .gov(&[command, &path, "-o", "missing/out"])
            .exits(1)
            .says("cannot write missing/out");
    }
    assert_eq!(std::fs::read_to_string(sandbox.work.join(path)).unwrap(), ledger.text());
}
