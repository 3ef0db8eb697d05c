//! Claude Code's transcripts and `stream-json`.

use serde_json::{Value, json};

use super::*;

/// A transcript under construction, with one line a second.
#[derive(Clone)]
pub struct Chat {
    pub id: String,
    pub lines: Vec<Value>,
    pub now: i64,
    agent: Option<String>,
}

impl Chat {
    pub fn new(id: &str, now: i64) -> Self {
        Self { id: id.into(), lines: Vec::new(), now, agent: None }
    }

    fn subagent(&self, agent: &str) -> Self {
        Self { agent: Some(agent.into()), ..Self::new(&self.id, self.now) }
    }

    /// The conversation as a resume or fork copies it.
    pub fn copy(&self, id: &str) -> Self {
        let mut copy = Self { id: id.into(), ..self.clone() };
        copy.lines.iter_mut().for_each(|line| line["sessionId"] = id.into());
        copy
    }

    fn fresh_id(&self) -> String {
        format!("{}-{}-{}", self.id, self.agent.as_deref().unwrap_or_default(), self.now)
    }

    fn add(&mut self, mut line: Value) -> &mut Self {
        let common = json!({
            "sessionId": self.id, "uuid": self.fresh_id(), "timestamp": at(self.now), "cwd": "/src/app",
            "gitBranch": "fix", "isSidechain": self.agent.is_some(), "agentId": self.agent,
        });
        line.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        self.lines.push(line);
        self.now += 1;
        self
    }

    pub fn prompt(&mut self, text: &str) -> &mut Self {
        self.add(json!({"type": "user", "message": {"role": "user", "content": text}}))
    }

    fn block(&mut self, id: &str, block: Value, output: u64) -> &mut Self {
        let usage = json!({
            "input_tokens": 1, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 100,
            "output_tokens": output,
        });
        let message =
            json!({"id": id, "model": "claude-opus-4-6", "content": [block], "usage": usage});
        self.add(json!({"type": "assistant", "message": message}))
    }

    /// A reply of 10 output tokens in two blocks, and its result.
    fn attempt(&mut self, tool: &str, input: Value, error: Option<&str>) -> &mut Self {
        let id = self.fresh_id();
        self.block(&id, json!({"type": "thinking", "thinking": "Hm."}), 2);
        self.block(&id, json!({"type": "tool_use", "id": id, "name": tool, "input": input}), 10);
        let result = json!({
            "type": "tool_result", "tool_use_id": id, "content": error.unwrap_or("ok"), "is_error": error.is_some(),
        });
        self.add(json!({"type": "user", "message": {"role": "user", "content": [result]}}))
    }

    pub fn shell(&mut self, command: &str) -> &mut Self {
        self.attempt("Bash", json!({"command": command}), None)
    }

    pub fn plan(&mut self, text: &str) -> &mut Self {
        self.attempt("TodoWrite", json!({"todos": [{"content": text, "status": "pending"}]}), None)
    }

    /// Saves it where Claude Code would, and returns the path.
    pub fn save(&self, sandbox: &Sandbox) -> String {
        let name =
            self.agent.as_ref().map_or(String::new(), |agent| format!("/subagents/agent-{agent}"));
        let path = sandbox.home.join(format!(".claude/projects/-src-app/{}{name}.jsonl", self.id));
        sandbox.write(path, jsonl(&self.lines)).to_str().unwrap().into()
    }
}

fn loops(chat: &Chat) -> usize {
    let sandbox = Sandbox::new();
    stats(&sandbox, &[&chat.save(&sandbox)])["loops"].as_array().unwrap().len()
}

#[test]
fn a_reply_counts_once_with_its_final_output() {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("one", 0));
    chat.prompt("Fix it").plan("a").shell("ls").shell("cargo test");
    chat.now += 60;
    let stats = stats(&sandbox, &[&chat.prompt("Thanks").shell("touch x").save(&sandbox)]);
    assert_eq!((tokens(&stats), steps(&stats)), ([4, 4000, 400, 40], [1, 0, 1, 1, 1, 0]));
    assert_eq!(stats["tokens_by_activity"]["execution"]["output"], 20);
    let seconds = json!({
        "wall": 73.0, "planning": 3.0, "gathering": 3.0, "execution": 6.0, "waiting": 61.0, "other": 0.0,
    });
    assert_eq!(stats["seconds"], seconds);
    let about = ["session", "agent", "workspace", "governed"].map(|field| stats[field].clone());
    assert_eq!(about, [json!("one"), json!("claude"), json!("/src/app"), json!(false)]);
}

#[test]
fn a_subagent_counts_once_from_its_file_or_else_from_its_echo() {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("one", 0));
    let mut subagent = chat.prompt("Fix it").shell("ls").subagent("a1");
    for line in &subagent.prompt("Look").shell("touch x").lines {
        let data = json!({"type": "agent_progress", "agentId": "a1", "message": line});
        chat.add(json!({"type": "progress", "data": data}));
    }
    let path = chat.save(&sandbox);
    assert_eq!(tokens(&stats(&sandbox, &[&path]))[3], 20);
    subagent.shell("ls").save(&sandbox);
    let stats = stats(&sandbox, &[&path]);
    assert_eq!((tokens(&stats)[3], steps(&stats)), (30, [0, 0, 2, 1, 0, 0]));
}

#[test]
fn a_resumed_copy_is_charged_only_for_what_it_adds() {
    let (sandbox, mut first) = (Sandbox::new(), Chat::new("z-first", 0));
    first.prompt("Fix it").shell("ls").shell("ls").save(&sandbox);
    let mut second = first.copy("m-second");
    second.prompt("Go on").shell("touch x").save(&sandbox);
    second.copy("a-third").prompt("More").shell("ls").shell("ls").shell("ls").save(&sandbox);
    sandbox.write("twin.jsonl", jsonl(&first.lines));
    let history = stats(&sandbox, &["--history"]);
    assert_eq!(outputs(&history), [("z-first", 20), ("m-second", 10), ("a-third", 30)]);
    assert_eq!(history["sessions"][1]["started_at"], "2026-03-01T12:00:07Z");
    assert_eq!(
        stats(&sandbox, &[sandbox.home.to_str().unwrap(), "twin.jsonl"])["totals"],
        history["totals"]
    );
}

#[test]
fn only_a_person_resets_the_count() {
    let after = |words: &[&str]| {
        let mut chat = Chat::new("one", 0);
        chat.prompt("Fix it").plan("a").plan("b");
        words.iter().for_each(|text| _ = chat.prompt(text));
        loops(chat.plan("c"))
    };
    assert_eq!(after(&["Think again"]), 0);
    assert_eq!(after(&["<command-message>review</command-message>"]), 0);
    assert_eq!(after(&["<task-notification>done</task-notification>"]), 1);
    assert_eq!(
        after(&[
            "<command-name>/cost</command-name>",
            "<local-command-stdout>$1</local-command-stdout>"
        ]),
        1
    );
}

#[test]
fn a_call_that_did_not_run_resets_nothing() {
    let after = |tool: &str, error: &str| {
        let mut chat = Chat::new("one", 0);
        chat.prompt("Fix it").plan("a").plan("b").attempt(
            tool,
            json!({"command": "make"}),
            Some(error),
        );
        loops(chat.plan("c"))
    };
    assert_eq!(after("Bash", "Exit code 2"), 0);
    assert_eq!(after("Bash", "<tool_use_error>InputValidationError</tool_use_error>"), 1);
    assert_eq!(
        after("Bash", "Claude requested permissions to use Bash, but you haven't granted it yet."),
        1
    );
    assert_eq!(after("Bash", "The user doesn't want to proceed with this tool use."), 1);
    assert_eq!(
        after("Bash", "The user doesn't want to proceed. To tell you how, the user said: plan"),
        0
    );
    assert_eq!(after("ExitPlanMode", "The user doesn't want to proceed with this tool use."), 0);
}

#[test]
fn a_recorded_refusal_counts_as_refused_and_its_text_in_output_does_not() {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("one", 0));
    chat.prompt("Fix it").attempt(
        "Bash",
        json!({"command": "make"}),
        Some(&format!("Exit code 3\n{REFUSAL}")),
    );
    sandbox.gov(&["check", &chat.save(&sandbox)]).exits(0);
    let refusal = format!("PreToolUse:TodoWrite hook error: {REFUSAL}");
    let path = chat
        .plan("a")
        .plan("b")
        .attempt("TodoWrite", json!({"todos": []}), Some(&refusal))
        .save(&sandbox);
    assert_eq!(steps(&stats(&sandbox, &[&path])), [2, 0, 0, 0, 1, 1]);
    sandbox.gov(&["check", &path]).exits(1);
}

fn model_usage(model: &str, replies: u64, output: u64) -> Value {
    json!({model: {
        "inputTokens": replies, "cacheReadInputTokens": 1000 * replies,
        "cacheCreationInputTokens": 100 * replies, "outputTokens": output,
    }})
}

#[test]
fn the_total_of_a_run_adds_the_requests_that_are_not_recorded() {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("one", 0));
    let total = |chat: &mut Chat, model, replies, output| {
        chat.lines.push(json!({"type": "cost-state", "sessionId": chat.id, "modelUsage": model_usage(model, replies, output)}));
    };
    total(chat.prompt("Fix it").shell("ls"), "alias[1m]", 2, 17);
    total(chat.prompt("Again").shell("ls"), "alias[1m]", 3, 27);
    assert_eq!(tokens(&stats(&sandbox, &[&chat.save(&sandbox)])), [3, 3000, 300, 27]);
    let mut fork = chat.copy("fork");
    fork.lines.retain(|line| line["type"] != "cost-state");
    total(fork.prompt("Otherwise").shell("ls").shell("ls").shell("ls"), "alias", 6, 57);
    fork.save(&sandbox);
    assert_eq!(outputs(&stats(&sandbox, &["--history"])), [("one", 27), ("fork", 30)]);
}

fn stream() -> Vec<Value> {
    let mut lines =
        vec![json!({"type": "system", "subtype": "init", "session_id": "s", "cwd": "/src/app"})];
    for line in &Chat::new("s", 0).plan("a").plan("b").plan("c").lines {
        lines.push(json!({"type": line["type"], "message": line["message"], "session_id": "s", "parent_tool_use_id": null}));
    }
    let usage = json!({"input_tokens": 3, "cache_read_input_tokens": 3000, "cache_creation_input_tokens": 300, "output_tokens": 500});
    let all = model_usage("claude-opus-4-6", 3, 500);
    lines.push(json!({"type": "result", "session_id": "s", "duration_ms": 9000, "usage": usage, "modelUsage": all}));
    lines
}

#[test]
fn stream_json_reads_alike_as_lines_and_as_an_array() {
    let (sandbox, array) = (Sandbox::new(), Value::from(stream()));
    let mut resumed = stream();
    resumed.last_mut().unwrap()["modelUsage"] = model_usage("claude-opus-4-6", 50, 9000);
    for text in [jsonl(&stream()), format!("{array}"), format!("{array:#}"), jsonl(&resumed)] {
        sandbox.write("output.log", text);
        let stats = stats(&sandbox, &["output.log"]);
        assert_eq!((tokens(&stats), steps(&stats)), ([3, 3000, 300, 500], [3, 0, 0, 0, 0, 0]));
        assert_eq!(
            (&stats["seconds"]["wall"], &stats["seconds"]["other"]),
            (&json!(9.0), &json!(9.0))
        );
        sandbox.gov(&["check", "output.log"]).exits(1);
    }
}

#[test]
fn output_that_lacks_its_steps_or_its_result_says_so() {
    let (sandbox, mut lines) = (Sandbox::new(), stream());
    sandbox.write("result.json", jsonl(&lines.split_off(lines.len() - 1)));
    sandbox.gov(&["check", "result.json"]).exits(2).says("--output-format stream-json");
    sandbox.write("cut.json", jsonl(&lines));
    sandbox.gov(&["stats", "cut.json"]).exits(0).says("ends before its result");
}

fn stalls(chat: &Chat) -> usize {
    let sandbox = Sandbox::new();
    stats(&sandbox, &[&chat.save(&sandbox)])["stalls"].as_array().unwrap().len()
}

/// A chat that reads one file, with these results. `between` comes before the last.
fn reads(results: [&str; 4], between: Option<Value>) -> Chat {
    let mut chat = Chat::new("one", 0);
    chat.prompt("Fix it");
    for (number, result) in results.into_iter().enumerate() {
        between.iter().filter(|_| number == 3).for_each(|line| _ = chat.add(line.clone()));
        chat.attempt("Read", json!({"file_path": "a.py"}), None);
        chat.lines.last_mut().unwrap()["message"]["content"][0]["content"] = result.into();
    }
    chat
}

#[test]
fn a_stub_or_a_reminder_makes_no_result_new() {
    let stub = "File unchanged since last read. Refer to the earlier result.";
    let reminded = "a\n\n<system-reminder>\nUse the task tools.\n</system-reminder>\n";
    assert_eq!(stalls(&reads(["a", stub, reminded, stub], None)), 1);
    assert_eq!(stalls(&reads(["a", stub, "b", stub], None)), 0);
    assert_eq!(stalls(&reads(["1 ms", "2 ms", "3 ms", "4 ms"], None)), 0);
}

#[test]
fn a_compaction_a_report_or_a_schedule_ends_a_run_of_repeats() {
    let after = |line| stalls(&reads(["a"; 4], Some(line)));
    let report = json!({"type": "queued_command", "prompt": "<task-notification>done"});
    assert_eq!(after(json!({"type": "system", "subtype": "compact_boundary"})), 0);
    assert_eq!(after(json!({"type": "attachment", "attachment": report})), 0);
    let mut prompt = json!({"type": "user", "message": {"content": "Look"}, "isMeta": true});
    assert_eq!(after(prompt.clone()), 1);
    prompt["turnOrigin"] = "scheduled".into();
    assert_eq!(after(prompt), 0);
}

#[test]
fn a_scheduled_prompt_is_no_person_s() {
    let mut chat = Chat::new("one", 0);
    chat.prompt("Fix it")
        .attempt("CronCreate", json!({"prompt": "Go on"}), None)
        .plan("a")
        .plan("b");
    assert_eq!(loops(chat.clone().prompt("Go on").plan("c")), 1);
    assert_eq!(loops(chat.prompt("Go on, please").plan("c")), 0);
}

#[test]
fn a_workflow_s_journal_is_no_transcript() {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("one", 0));
    let path = chat.prompt("Fix it").shell("touch x").save(&sandbox);
    let folder = path.replace(".jsonl", "/subagents/workflows/wf_1");
    sandbox.write(
        format!("{folder}/journal.jsonl"),
        jsonl(&[json!({"type": "started", "agentId": "a1"})]),
    );
    sandbox
        .write(format!("{folder}/agent-a1.jsonl"), jsonl(&chat.subagent("a1").shell("ls").lines));
    sandbox.gov(&["check", &path]).exits(0);
    assert_eq!(outputs(&stats(&sandbox, &["--history"])), [("one", 20)]);
}

#[test]
fn an_advisor_s_tokens_count_once_as_its_own_model_s() {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("one", 0));
    chat.prompt("Fix it").shell("ls");
    for line in &mut chat.lines[1..3] {
        line["message"]["usage"]["iterations"] = json!([
            {"type": "message", "input_tokens": 1, "output_tokens": 10},
            {"type": "advisor_message", "model": "claude-haiku-4-5", "input_tokens": 500, "output_tokens": 70},
        ]);
    }
    let stats = stats(&sandbox, &[&chat.save(&sandbox)]);
    assert_eq!(tokens(&stats), [501, 1000, 100, 80]);
    let advisor =
        stats["models"].as_array().unwrap().iter().find(|it| it["model"] == "claude-haiku-4-5");
    assert_eq!(advisor.unwrap()["cost_usd"], 0.00085);
    chat.copy("two").prompt("More").shell("ls").save(&sandbox);
    assert_eq!(outputs(&super::stats(&sandbox, &["--history"])), [("one", 80), ("two", 10)]);
}
