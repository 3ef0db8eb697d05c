use serde_json::{Value, json};

use super::Claude;
use crate::agents::Agent;
use crate::agents::transcript::{Head, ReadOptions};
use crate::rule::event::{Actor, Event};

/// The events of each payload, from one parser or from one that is saved and restored each time.
fn events(agent: &dyn Agent, payloads: &[Value], restores: bool) -> Vec<(Actor, Vec<Event>)> {
    let mut parser = agent.hook_parser(None, json!(["unreadable"]));
    let mut parse = |payload: &Value| {
        let parsed = parser.parse_text(&payload.to_string()).unwrap();
        assert!(!parser.save().to_string().contains("private"));
        if restores {
            parser = agent.hook_parser(None, parser.save());
        }
        (parsed.actor, parsed.events)
    };
    payloads.iter().map(&mut parse).collect()
}

fn payload(event: &str, tool: &str, response: Value) -> Value {
    json!({
        "hook_event_name": event, "session_id": "s", "prompt": "private", "tool_name": tool, "tool_use_id": "1",
        "tool_input": {"prompt": "private"}, "tool_response": response, "transcript_path": "/none/chats/s.jsonl",
        "tool_calls": [{"tool_name": tool, "tool_use_id": "1", "tool_response": "<tool_use_error>private"}],
    })
}

#[test]
fn a_restored_parser_goes_on_as_it_would_have() {
    let claude = [
        payload("PreToolUse", "CronCreate", Value::Null),
        payload("PostToolBatch", "CronCreate", Value::Null),
        payload("UserPromptSubmit", "", Value::Null),
        payload("PostToolUse", "Read", json!({"file": "private"})),
        payload("PostToolUse", "Read", json!({"type": "file_unchanged"})),
    ];
    let gemini = [
        ("BeforeAgent", ""),
        ("BeforeTool", "invoke_agent"),
        ("BeforeModel", ""),
        ("BeforeTool", "glob"),
        ("AfterTool", "glob"),
        ("BeforeAgent", ""),
    ]
    .map(|(event, tool)| payload(event, tool, json!({"llmContent": "private"})));
    for (name, payloads) in [("claude", &claude[..]), ("gemini", &gemini)] {
        let agent = crate::agents::named(name).unwrap();
        let afresh = payloads.chunks(1).flat_map(|one| events(agent, one, false));
        assert_eq!(events(agent, payloads, true), events(agent, payloads, false));
        assert_ne!(events(agent, payloads, true), Vec::from_iter(afresh));
    }
}

fn title(agent: &dyn Agent, records: &[&Value]) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, String::from_iter(records.iter().map(|it| format!("{it}\n")))).unwrap();
    let head = Head { actor: Actor::root("s"), started_at: None };
    let source = agent.info().source(file.path(), head, 0, Default::default());
    let options = ReadOptions { since: None, keeps_text: &|_| false };
    (source.format.read)(&source, options).unwrap().title
}

#[test]
fn the_title_is_the_user_s_or_the_agent_s_or_the_start_of_the_first_prompt() {
    let prompt = |text| json!({"type": "user", "message": {"content": text}, "content": text});
    let (first, second) = (prompt("\nFix it \nnow"), prompt("More"));
    let generated =
        json!({"type": "ai-title", "aiTitle": "Generated", "$set": {"summary": "Generated"}});
    for agent in [&Claude, crate::agents::named("gemini").unwrap()] {
        assert_eq!(title(agent, &[&first, &second]).unwrap(), "Fix it");
        assert_eq!(title(agent, &[&first, &generated, &second]).unwrap(), "Generated");
    }
    let custom = json!({"type": "custom-title", "customTitle": "Mine"});
    assert_eq!(title(&Claude, &[&first, &custom, &generated]).unwrap(), "Mine");
}
