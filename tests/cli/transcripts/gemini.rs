//! Gemini CLI's two shapes of chat file.

use serde_json::{Value, json};

use super::*;

fn header(id: &str, kind: &str) -> Value {
    json!({"sessionId": id, "projectHash": "0f", "startTime": at(0), "kind": kind})
}

fn reply(second: i64, tool: &str, args: Value, error: Option<&str>) -> Value {
    let call = json!({
        "id": format!("call-{second}"), "name": tool, "args": args, "timestamp": at(second + 1),
        "status": if error.is_some() { "error" } else { "success" }, "resultDisplay": error,
        "result": [{"functionResponse": {"response": {"error": error}}}],
    });
    json!({
        "id": format!("reply-{second}"), "timestamp": at(second), "type": "gemini", "model": "gemini-2.5-pro",
        "tokens": {"input": 1000, "cached": 600, "tool": 1, "output": 10, "thoughts": 5}, "toolCalls": [call],
    })
}

fn messages() -> Vec<Value> {
    let user = |second, content| json!({"id": format!("user-{second}"), "timestamp": at(second), "type": "user", "content": content});
    let plan = |second, text: &str, error| {
        reply(second, "write_todos", json!({"todos": [{"description": text}]}), error)
    };
    vec![
        user(0, json!("Fix it")),
        plan(2, "a", None),
        user(3, json!([{"functionResponse": {"response": {}}}])),
        plan(4, "b", None),
        reply(6, "write_file", json!({}), Some("params must have required property 'file_path'")),
        plan(8, "c", Some(&format!("Tool execution blocked: {REFUSAL}"))),
        reply(10, "run_shell_command", json!({"command": "make"}), None),
    ]
}

#[test]
fn both_shapes_give_the_same_session() {
    let (sandbox, mut document, mut lines) =
        (Sandbox::new(), header("one", "main"), vec![header("one", "main")]);
    document["messages"] = messages().into();
    for message in messages() {
        let mut early = message.clone();
        early["toolCalls"].take();
        lines.extend([early, json!({"$set": {"lastUpdated": at(1)}}), message]);
    }
    lines.extend([json!({"$rewindTo": "reply-4"}), json!({"$set": {"messages": messages()[..2]}})]);
    for text in [format!("{document:#}"), format!("{document}"), jsonl(&lines)] {
        sandbox.write("chat", text);
        let stats = stats(&sandbox, &["chat"]);
        assert_eq!((tokens(&stats), steps(&stats)), ([2005, 3000, 0, 75], [2, 0, 0, 1, 1, 1]));
        assert_eq!(
            (&stats["tokens"]["reasoning"], &stats["loops"][0]["updates"]),
            (&json!(25), &json!(3))
        );
    }
}

#[test]
fn a_subagent_belongs_to_the_conversation_that_names_its_folder() {
    let sandbox = Sandbox::new();
    let save =
        |name: &str, text: String| sandbox.write(format!("elsewhere/.gemini/tmp/app/{name}"), text);
    save(".project_root", "/src/app".into());
    save("chats/session-one.jsonl", jsonl(&[vec![header("one", "main")], messages()].concat()));
    save(
        "chats/one/sub.jsonl",
        jsonl(&[header("sub", "subagent"), reply(11, "glob", json!({}), None)]),
    );
    let mut command = sandbox.command(&["stats", "--history", "--json"]);
    let history =
        crate::sandbox::Ran::of(command.env("GEMINI_CLI_HOME", "elsewhere")).exits(0).json();
    assert_eq!(outputs(&history), [("one", 90)]);
    assert_eq!(history["sessions"][0]["workspace"], "/src/app");
}

#[test]
fn a_document_that_is_cut_short_is_not_read_as_empty() {
    let (sandbox, mut document) = (Sandbox::new(), header("one", "main"));
    document["messages"] = messages().into();
    sandbox.write("chat.json", &format!("{document:#}")[..900]);
    sandbox.gov(&["check", "chat.json"]).exits(2).says("cut short");
}
