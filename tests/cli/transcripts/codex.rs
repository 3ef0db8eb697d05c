//! Codex's rollout files, and the ways in which they repeat counts.

use serde_json::{Value, json};

use super::*;

fn line(second: i64, kind: &str, payload: Value) -> Value {
    json!({"timestamp": at(second), "type": kind, "payload": payload})
}

fn meta(second: i64, id: &str, more: Value) -> Value {
    let mut payload = json!({"id": id, "timestamp": at(second), "cwd": "/src/app"});
    payload.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    line(second, "session_meta", payload)
}

fn subagent_of(parent: &str) -> Value {
    json!({"forked_from_id": parent, "source": {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}})
}

fn usage(output: u64) -> Value {
    json!({"input_tokens": 100 * output, "cached_input_tokens": 60 * output, "output_tokens": output})
}

fn count(second: i64, total: u64, last: u64) -> Value {
    let info = json!({"total_token_usage": usage(total), "last_token_usage": usage(last)});
    line(second, "event_msg", json!({"type": "token_count", "info": info}))
}

fn turn(second: i64, id: &str) -> Value {
    line(second, "turn_context", json!({"turn_id": id, "model": "gpt-5.5"}))
}

fn call(second: i64, name: &str, arguments: Value, output: &str) -> [Value; 2] {
    let id = format!("call-{second}");
    let call = json!({"type": "function_call", "name": name, "call_id": id, "arguments": arguments.to_string()});
    [call, json!({"type": "function_call_output", "call_id": id, "output": output})]
        .map(|payload| line(second, "response_item", payload))
}

/// The output tokens of a history, in which each list is a file.
fn output_of(files: &[Vec<Value>]) -> u64 {
    let sandbox = Sandbox::new();
    for (number, lines) in files.iter().enumerate() {
        sandbox.write(
            sandbox.home.join(format!(".codex/sessions/2026/03/01/rollout-{number}.jsonl")),
            jsonl(lines),
        );
    }
    tokens(&stats(&sandbox, &["--history"])["totals"])[3]
}

fn parent() -> Vec<Value> {
    vec![meta(0, "parent", json!({})), turn(1, "t"), count(2, 10, 10), count(3, 30, 20)]
}

#[test]
fn steps_and_tokens_are_read_with_the_cache_taken_out_of_the_input() {
    let sandbox = Sandbox::new();
    let plan = |step: &str| json!({"plan": [{"step": step, "status": "pending"}]});
    let lines = [
        &[
            meta(0, "one", json!({})),
            turn(0, "t"),
            line(0, "event_msg", json!({"type": "user_message", "message": "Fix it"})),
        ][..],
        &call(1, "update_plan", plan("a"), "Plan updated"),
        &[count(1, 10, 10)],
        &call(
            2,
            "exec_command",
            json!({"cmd": "cat log"}),
            &format!("Chunk ID: 1\nTool call blocked by PreToolUse hook: {REFUSAL}"),
        ),
        &call(3, "shell", json!({"command": ["bash", "-lc", "git status"]}), ""),
        &[count(3, 30, 20)],
        &call(4, "update_plan", plan("b"), "Plan updated"),
        &call(
            5,
            "exec_command",
            json!({"cmd": "rm -rf x"}),
            "exec_command failed: Rejected(\"no\")",
        ),
        &call(6, "nothing", json!({}), "unsupported call: nothing"),
        &call(
            7,
            "update_plan",
            plan("c"),
            &format!("Tool call blocked by PreToolUse hook: {REFUSAL}"),
        ),
    ];
    sandbox.write("rollout", jsonl(&lines.concat()));
    let stats = stats(&sandbox, &["rollout"]);
    assert_eq!((tokens(&stats), steps(&stats)), ([1200, 1800, 0, 30], [2, 0, 2, 1, 0, 1]));
    assert_eq!(stats["tokens_by_activity"]["gathering"]["output"], 20);
    assert_eq!(stats["loops"][0]["updates"], 3);
}

#[test]
fn a_count_that_is_sent_again_or_recorded_both_ways_counts_once() {
    let record = line(6, "token_usage_record", json!({"response_id": "r", "usage": usage(5)}));
    let idle = line(5, "event_msg", json!({"type": "token_count", "info": null}));
    let more =
        vec![count(4, 30, 20), idle, record, count(7, 35, 5), count(8, 35, 5), count(9, 40, 5)];
    assert_eq!(output_of(&[[parent(), more].concat()]), 40);
}

#[test]
fn a_copy_of_the_parents_counts_is_not_charged_again() {
    for kin in [subagent_of("parent"), json!({"forked_from_id": "parent"})] {
        // The copy is dated at the fork, keeps its own times, or is spread out.
        for [first, second] in [[100, 100], [2, 3], [102, 104]] {
            let child = vec![
                meta(100, "child", kin.clone()),
                count(first, 10, 10),
                count(second, 30, 20),
                count(110, 37, 7),
            ];
            assert_eq!(output_of(&[parent(), child.clone()]), 37, "{kin} at {first}");
            if first <= 100 {
                assert_eq!(output_of(&[child]), 7, "{kin} at {first}, alone");
            }
        }
    }
}

#[test]
fn the_ids_of_turns_tell_where_a_copy_ends() {
    let id = |time: u8| format!("01900000-00{time:02}-7000-8000-000000000000");
    let start = vec![
        meta(100, &id(5), subagent_of("gone")),
        count(100, 3, 3),
        turn(100, &id(2)),
        count(100, 30, 27),
    ];
    let own = vec![turn(100, &id(6)), count(100, 37, 7), count(100, 38, 1)];
    assert_eq!(output_of(&[[start, own].concat()]), 8);
}

#[test]
fn a_fork_whose_total_starts_at_its_parents_is_charged_its_own_part() {
    let fork = vec![meta(100, "fork", json!({"forked_from_id": "parent"})), count(105, 37, 7)];
    assert_eq!(output_of(&[parent(), fork]), 37);
}

#[test]
fn subagents_that_start_at_zero_count_in_full_even_if_they_are_alike() {
    let child = |id| vec![meta(100, id, subagent_of("parent")), count(100, 4, 4), count(105, 9, 5)];
    assert_eq!(output_of(&[parent(), child("a"), child("b")]), 48);
    assert_eq!(output_of(&[child("a"), child("b")]), 18);
}

#[test]
fn a_named_file_brings_its_subagents_and_no_other_conversation() {
    let sandbox = Sandbox::new();
    let save = |name: &str, lines: &[Value]| {
        sandbox.write(format!("sessions/2026/03/{name}.jsonl"), jsonl(lines))
    };
    save("01/rollout-a", &parent());
    save("01/rollout-b", &[meta(50, "other", json!({})), count(60, 500, 500)]);
    save("02/rollout-c", &[meta(90_000, "child", subagent_of("parent")), count(90_005, 4, 4)]);
    save("02/rollout-d", &[meta(90_010, "grandchild", subagent_of("child")), count(90_015, 1, 1)]);
    assert_eq!(tokens(&stats(&sandbox, &["sessions/2026/03/01/rollout-a.jsonl"]))[3], 35);
}

#[test]
fn a_script_is_the_calls_that_it_makes() {
    let sandbox = Sandbox::new();
    let script = "await tools.update_plan({plan: [{step: 'Look', status: 'pending'}]});\n\
                  for (const file of files) text(await tools.exec_command({cmd: `cat ${file}`}));\n\
                  if (broken) await tools.apply_patch(patch);";
    let ran = |command: &str| {
        let item =
            json!({"type": "CommandExecution", "id": command, "command": ["bash", "-lc", command]});
        line(2, "event_msg", json!({"type": "item_completed", "item": item}))
    };
    let output = json!({"type": "custom_tool_call_output", "call_id": "c", "output": [{"text": "Script completed"}]});
    let lines = [
        meta(0, "one", json!({})),
        line(
            1,
            "response_item",
            json!({"type": "custom_tool_call", "name": "exec", "call_id": "c", "input": script}),
        ),
        line(1, "token_usage_record", json!({"response_id": "r", "usage": usage(30)})),
        ran("cat a"),
        ran("cat b"),
        line(3, "response_item", output),
    ];
    sandbox.write("rollout", jsonl(&lines));
    assert_eq!(steps(&stats(&sandbox, &["rollout"])), [1, 0, 2, 0, 0, 0]);
    sandbox.gov(&["log", "rollout"]).exits(0).says("Look").says("cat a").says("cat b");
}

/// The numbers of loops and stalls in a transcript in which each list is one reply.
fn findings(replies: Vec<Vec<Value>>) -> [usize; 2] {
    let (sandbox, mut lines) = (Sandbox::new(), vec![meta(0, "one", json!({}))]);
    for (number, reply) in (1..).zip(replies) {
        lines.extend(reply.into_iter().chain([count(100, number, 1)]));
    }
    sandbox.write("rollout", jsonl(&lines));
    let stats = stats(&sandbox, &["rollout"]);
    ["loops", "stalls"].map(|list| stats[list].as_array().unwrap().len())
}

#[test]
fn only_the_same_result_with_nothing_between_is_a_stall() {
    let test = |second, status: &str, text: &str| {
        let output = format!(
            "Chunk ID: a{second}\nWall time: {second} seconds\nProcess {status}\nOutput:\n{text}"
        );
        call(second, "exec_command", json!({"cmd": "npm test"}), &output).to_vec()
    };
    let four = |reply: &dyn Fn(i64) -> Vec<Value>| findings((1..5).map(reply).collect());
    let failure = |n| test(n, "exited with code 1", "1 failed");
    assert_eq!(four(&failure), [0, 1]);
    assert_eq!(four(&|n| test(n, "exited with code 1", &format!("{n} failed"))), [0, 0]);
    assert_eq!(four(&|n| test(n, "exited with code 0", "passed")), [0, 0]);
    assert_eq!(four(&|n| test(n, "running with session ID 7", "")), [0, 0]);
    let prompt = |text| json!({"type": "user_message", "message": text});
    for (kind, payload, stalls) in [
        ("compacted", json!({}), 0),
        ("response_item", json!({"type": "agent_message"}), 0),
        ("event_msg", prompt("Try again"), 0),
        ("event_msg", prompt("<heartbeat>Look again</heartbeat>"), 0),
        ("event_msg", prompt("<goal_context>Go on</goal_context>"), 1),
    ] {
        let reply = |n| [vec![line(n, kind, payload.clone())], failure(n)].concat();
        assert_eq!(four(&reply), [0, stalls], "{payload}");
    }
}

#[test]
fn a_computed_command_is_an_execution_where_codex_records_no_items() {
    let script = |n: i64, text: &str| {
        let id = format!("script-{n}");
        let call =
            json!({"type": "custom_tool_call", "name": "exec", "call_id": id, "input": text});
        let output =
            json!({"type": "custom_tool_call_output", "call_id": id, "output": "Script completed"});
        [call, output].map(|payload| line(n, "response_item", payload)).to_vec()
    };
    let plan = |n| script(n, &format!("tools.update_plan({{plan: [{{step: 'Try {n}'}}]}})"));
    for (text, loops) in [
        ("await Promise.all(all.map((cmd) => tools.exec_command({cmd})))", 0),
        ("const {exec_command: run} = tools; await run({cmd})", 0),
        ("text(1)", 1),
    ] {
        assert_eq!(
            findings(vec![plan(1), plan(2), script(3, text), plan(4)]),
            [loops, 0],
            "{text}"
        );
    }
}

#[test]
fn goals_and_messages_to_the_user_are_no_executions() {
    let sandbox = Sandbox::new();
    let mut lines = vec![meta(0, "one", json!({}))];
    for (n, space, name) in
        [(1, "goals", "update_goal"), (2, "message_user", "send_message_to_user_async")]
    {
        let [mut made, output] = call(n, name, json!({}), "{}");
        made["payload"]["namespace"] = space.into();
        lines.extend([made, output]);
    }
    sandbox.write("rollout", jsonl(&lines));
    assert_eq!(steps(&stats(&sandbox, &["rollout"])), [0, 0, 2, 0, 0, 0]);
}
