//! Builds a ledger record by record. Times are seconds since 2026-12-25 09:00 UTC.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

#[derive(Clone)]
pub struct Ledger {
    lines: Vec<Value>,
    steps: u32,
}

fn time(seconds: i64) -> String {
    let start: chrono::DateTime<chrono::Utc> = "2026-12-25T09:00:00Z".parse().unwrap();
    (start + chrono::TimeDelta::seconds(seconds)).to_rfc3339()
}

fn merge(into: &mut Value, fields: Value) {
    into.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
}

impl Ledger {
    /// A session in which nothing has been heard.
    pub fn silent(session: &str) -> Self {
        let header = json!({"gov_ledger": 1, "session": session, "started_at": time(0),
            "workspace": "/src/app", "max_plan_updates": 2, "on_loop": "refuse"});
        Self { lines: vec![header], steps: 0 }
    }

    pub fn claude(session: &str) -> Self {
        Self::silent(session).add(0, "actor", json!({"actor": 0, "id": "c", "agent": "claude"}))
    }

    /// A program that calls `gov step`.
    pub fn program(session: &str) -> Self {
        Self::silent(session).add(0, "actor", json!({"actor": 0, "id": "main"}))
    }

    /// A minute with one loop, from which the agent recovers.
    #[rustfmt::skip]
    pub fn recovering(session: &str, plan: &str) -> Self {
        let update = |n| json!({"update": n, "streak": 1, "summary": plan, "tool": "TodoWrite"});
        (Self::claude(session).prompt(1))
            .step(5, "plan").with(update(1)).done(5, 1).usage(5, &[1], 100)
            .step(9, "read").done(10, 2).usage(9, &[2], 200)
            .step(13, "plan").with(update(2)).done(13, 3).usage(13, &[3], 100)
            .step(17, "read").done(18, 4).usage(17, &[4], 200)
            .step(21, "plan").with(update(3)).with(json!({"over": true, "refused": "planning_loop"}))
            .add(21, "count", json!({"updates": 3})).usage(21, &[5], 100)
            .step(25, "write").add(25, "count", json!({"updates": 0})).asking(25)
            .done(32, 6).with(json!({"ran_ms": 1000})).usage(25, &[6], 300)
            .step(33, "read").step(33, "read").done(36, 7).done(40, 8).usage(33, &[7, 8], 200)
            .step(42, "run").done(55, 9).usage(42, &[9], 300)
            .step(57, "progress").done(57, 10).usage(57, &[10], 100)
            .turn_end(59, 0).usage(59, &[], 400)
            .end(60, "finished")
    }

    pub fn add(mut self, at: i64, kind: &str, fields: Value) -> Self {
        self.lines.push(json!({"at": time(at), "type": kind}));
        self.with(fields)
    }

    /// Sets fields of the latest line.
    pub fn with(mut self, fields: Value) -> Self {
        merge(self.lines.last_mut().unwrap(), fields);
        self
    }

    pub fn header(mut self, fields: Value) -> Self {
        merge(&mut self.lines[0], fields);
        self
    }

    /// Starts it a second earlier, so that it comes first in a list.
    pub fn first(self) -> Self {
        self.header(json!({"started_at": time(-1)}))
    }

    pub fn step(mut self, at: i64, kind: &str) -> Self {
        self.steps += 1;
        let step = json!({"step": self.steps, "actor": 0, "kind": kind, "tool": "Tool",
            "summary": "what", "reason": "why"});
        self.add(at, "step", step)
    }

    pub fn done(self, at: i64, step: u32) -> Self {
        self.add(at, "done", json!({"step": step}))
    }

    pub fn prompt(self, at: i64) -> Self {
        self.add(at, "prompt", json!({"actor": 0}))
    }

    pub fn asking(self, at: i64) -> Self {
        self.add(at, "asking", json!({}))
    }

    pub fn turn_end(self, at: i64, actor: u32) -> Self {
        self.add(at, "turn_end", json!({"actor": actor}))
    }

    pub fn phase(self, at: i64, phase: &str) -> Self {
        self.add(at, "phase", json!({"phase": phase}))
    }

    /// A reply that reads ten times as many tokens from the cache as it puts out.
    pub fn usage(self, at: i64, steps: &[u32], output: u64) -> Self {
        let usage = json!({"actor": 0, "model": "claude-opus-4-5", "steps": steps,
            "input": 10, "cache_read": output * 10, "cache_write": 0, "output": output});
        self.add(at, "usage", usage)
    }

    pub fn end(self, at: i64, outcome: &str) -> Self {
        self.add(at, "end", json!({"outcome": outcome, "exit_status": 0}))
    }

    pub fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }

    /// Saves it in the folder `ledgers` of the workspace, and returns its path there.
    pub fn save(&self, sandbox: &Sandbox) -> String {
        let session = self.lines[0]["session"].as_str().unwrap();
        let path = format!("ledgers/{}.jsonl", session.replace(|c: char| !c.is_alphanumeric(), ""));
        sandbox.write(&path, self.text());
        path
    }

    pub fn stats(&self) -> Value {
        let sandbox = Sandbox::new();
        sandbox.gov(&["stats", "--json", &self.save(&sandbox)]).exits(0).json()
    }
}
