use serde_json::{Value, json};

use super::*;
use crate::agents::ToolInput;
use crate::json::Document;
use crate::kind::Kind;
use crate::rule::event::{Action, Event, Item};
use crate::rule::step::Status;

fn action(tool: &str, input: Value) -> Action {
    let text = input.to_string();
    tools::call("1".into(), tool.into(), ToolInput::new(Document::parse(&text).root())).action
}

#[test]
fn a_query_is_planning_only_where_it_changes_the_tables_of_the_plan() {
    let moved =
        |id: &str, status| Action::EditTask { id: id.into(), text: None, status: Some(status) };
    let piece =
        || Action::EditTask { id: "todos".into(), text: Some("changes".into()), status: None };
    let item = |text: &str, status| Item { text: text.into(), status };
    for (query, expected) in [
        (
            "INSERT INTO todos (id, title) VALUES ('a', 'It''s; (é)'), ('b', 'B')",
            Action::NewTask("It's; (é)".into()),
        ),
        (
            "delete from \"todos\"; -- again\ninsert into main.todos values ('a', 'A', 'done'), ('b', 'B')",
            Action::Plan(vec![item("A", Status::Done), item("B", Status::Pending)]),
        ),
        (
            "UPDATE todos SET status = 'done' WHERE id IN ('a', 'b'); SELECT * FROM todos",
            moved("a b", Status::Done),
        ),
        (
            "UPDATE todos SET status='in_progress', updated_at=datetime('now') WHERE id='a';",
            moved("a", Status::InProgress),
        ),
        ("UPDATE todos SET title = 'done' WHERE id = 'a'", piece()),
        ("INSERT OR IGNORE INTO todo_deps VALUES ('b', 'a')", piece()),
        ("WITH old AS (SELECT 1) DELETE FROM todos WHERE id IN old", piece()),
        ("SELECT replace(title, 'update todos', '') FROM todos", Action::ReadPlan),
        (
            "INSERT INTO notes SELECT title FROM todos",
            Action::Aside("keeps notes in its own database"),
        ),
        (
            "SELECT 'unclosed /* FROM todos",
            Action::Look { what: "its own database".into(), path: None },
        ),
    ] {
        assert_eq!(action("sql", json!({"query": query})), expected, "{query}");
    }
    assert!(matches!(action("sql", json!({"query": "VACUUM INTO 'x'"})), Action::Unknown(_)));
}

#[test]
fn an_mcp_tool_is_a_read_by_what_follows_its_server_s_name() {
    for (tool, reads) in [
        ("github-mcp-server-get_file_contents", true),
        ("tracker-list-open-issues", true),
        ("my-search-index_page", false),
        ("github-mcp-server-create_issue", false),
    ] {
        let is_read = matches!(action(tool, json!({})), Action::Fixed { kind: Kind::Read, .. });
        assert_eq!(is_read, reads, "{tool}");
    }
}

#[test]
fn only_a_person_s_prompt_is_one() {
    let mut saved = Value::Null;
    let mut events = |event: &str, second: u32, prompt: &str| {
        let payload = json!({
            "hook_event_name": event, "session_id": "s", "prompt": prompt,
            "timestamp": format!("2026-01-01T00:00:{second:02}Z"),
        });
        let mut parser = Copilot.hook_parser(None, saved.take());
        let events = parser.parse_text(&payload.to_string()).unwrap().events;
        saved = parser.save();
        events
    };
    let prompt = |text: &str| [Event::Prompt(text.into())];
    assert_eq!(events("UserPromptSubmit", 0, "[[PLAN]] gov: look"), prompt("gov: look"));
    events("Stop", 1, "");
    assert_eq!(events("UserPromptSubmit", 2, "a hook's own words"), [Event::TurnStart]);
    events("Stop", 3, "");
    assert_eq!(events("UserPromptSubmit", 9, "Go on"), prompt("Go on"));
    events("Stop", 10, "");
    events("SessionEnd", 10, "");
    assert_eq!(events("UserPromptSubmit", 11, "Resumed"), prompt("Resumed"));
    assert_eq!(
        events("UserPromptSubmit", 30, "You have not yet marked the task as complete"),
        [Event::TurnStart]
    );
    assert_eq!(events("UserPromptSubmit", 40, "<system_notification>Done"), [Event::Report]);
}

#[test]
fn another_program_of_its_name_gets_no_flag_and_copilot_gets_one() {
    let run_dir = RunDir::new(Path::new("/run"), "1");
    for (line, added) in [("svc deploy", 0), ("login", 0), ("--version", 0), ("-p x", 2), ("", 2)] {
        let mut args = Vec::from_iter(line.split_whitespace().map(OsString::from));
        let given = args.len();
        (0..2).for_each(|_| Copilot.add_flags(&mut args, &run_dir));
        assert_eq!(args.len() - given, added, "{line}");
    }
}
