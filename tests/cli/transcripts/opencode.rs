//! opencode's database.

use rusqlite::Connection;
use serde_json::{Value, json};

use super::*;

const NOON_MS: i64 = 1_772_366_400_000;

struct Database(Connection);

impl Database {
    fn new(sandbox: &Sandbox) -> Self {
        let path = sandbox.write(sandbox.home.join(".local/share/opencode/opencode.db"), "");
        let database = Connection::open(path).unwrap();
        let tables = "PRAGMA journal_mode = WAL;
            CREATE TABLE session (id TEXT, parent_id TEXT, directory TEXT, time_created INT, time_updated INT);
            CREATE TABLE message (id TEXT, session_id TEXT, time_created INT, data TEXT);
            CREATE TABLE part (id INTEGER PRIMARY KEY, message_id TEXT, data TEXT);";
        database.execute_batch(tables).unwrap();
        Self(database)
    }

    fn session(&self, id: &str, parent: Option<&str>, second: i64) {
        let row = (id, parent, NOON_MS + 1000 * second);
        self.0.execute("INSERT INTO session VALUES (?1, ?2, '/src/app', ?3, ?3)", row).unwrap();
    }

    /// A reply of 10 output and 5 reasoning tokens that makes one call.
    fn reply(&self, session: &str, second: i64, tool: &str, input: Value, error: Option<&str>) {
        let (id, ms) = (format!("{session}-{second}"), NOON_MS + 1000 * second);
        let tokens =
            json!({"input": 100, "output": 10, "reasoning": 5, "cache": {"read": 600, "write": 7}});
        let info = json!({"role": "assistant", "modelID": "gpt-5.5", "time": {"created": ms}, "tokens": tokens});
        self.0
            .execute(
                "INSERT INTO message VALUES (?, ?, ?, ?)",
                (&id, session, ms, info.to_string()),
            )
            .unwrap();
        let status = if error.is_some() { "error" } else { "completed" };
        let state = json!({"status": status, "input": input, "error": error, "time": {"start": ms, "end": ms + 500}});
        for part in [
            json!({"type": "tool", "tool": tool, "callID": id, "state": state}),
            json!({"type": "step-finish", "tokens": tokens}),
        ] {
            self.0
                .execute("INSERT INTO part VALUES (NULL, ?, ?)", (&id, part.to_string()))
                .unwrap();
        }
    }
}

#[test]
fn each_conversation_is_a_session_with_its_subagents_and_without_what_it_copied() {
    let sandbox = Sandbox::new();
    let database = Database::new(&sandbox);
    [("one", None, 0), ("sub", Some("one"), 4), ("fork", None, 50)]
        .into_iter()
        .for_each(|(id, parent, at)| database.session(id, parent, at));
    for session in ["one", "fork"] {
        database.reply(session, 1, "todowrite", json!({"todos": []}), None);
        database.reply(session, 2, "todowrite", json!({"todos": []}), None);
        database.reply(session, 3, "todowrite", json!({"todos": []}), Some(REFUSAL));
    }
    database.reply("sub", 5, "bash", json!({"command": "touch x"}), None);
    database.reply("fork", 51, "read", json!({"filePath": "x"}), None);
    // The writer is still open, so all of this is in the log beside the database.
    let history = stats(&sandbox, &["--history"]);
    assert_eq!(outputs(&history), [("one", 60), ("fork", 15)]);
    let first = &history["sessions"][0];
    assert_eq!((tokens(first), steps(first)), ([400, 2400, 28, 60], [2, 0, 0, 1, 0, 1]));

    database.0.execute("UPDATE part SET data = '{' WHERE id = 3", []).unwrap();
    sandbox.gov(&["stats", "--history"]).exits(2).says("line 3").says("table `part`");
}

#[test]
fn another_programs_database_is_named_as_unknown() {
    let sandbox = Sandbox::new();
    Connection::open(sandbox.work.join("app.db"))
        .unwrap()
        .execute("CREATE TABLE users (id)", [])
        .unwrap();
    sandbox.gov(&["stats", "app.db"]).exits(2).says("unknown format");
}

#[test]
fn an_export_is_read_as_the_database_is() {
    let sandbox = Sandbox::new();
    let reply = |n: i64| {
        let saved = format!("/data/tool-output/tool_{n}");
        let state = json!({
            "status": "completed", "input": {"command": "npm test"},
            "output": format!("Saved to {saved}\n1 failed"), "metadata": {"exit": 1, "outputPath": saved},
        });
        let tokens = json!({"input": 100, "output": 10, "cache": {"read": 600, "write": 7}});
        json!({
            "info": {"role": "assistant", "time": {"created": NOON_MS + 1000 * n}, "tokens": tokens},
            "parts": [{"type": "tool", "tool": "bash", "callID": format!("c{n}"), "state": state}],
        })
    };
    let info = json!({"id": "ses_1", "directory": "/src/app", "time": {"created": NOON_MS}});
    let export = json!({"info": info, "messages": Vec::from_iter((1..5).map(reply))});
    for text in [format!("{export:#}"), export.to_string()] {
        sandbox.write("export.json", text);
        let stats = stats(&sandbox, &["export.json"]);
        assert_eq!((tokens(&stats), steps(&stats)), ([400, 2400, 28, 40], [0, 0, 0, 0, 4, 0]));
        assert_eq!(
            (&stats["session"], &stats["stalls"][0]["repeats"]),
            (&json!("ses_1"), &json!(3))
        );
    }
}
