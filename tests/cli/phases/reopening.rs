//! `gov revert` and `gov approve` reopen a ledger, and must keep what it accounts for.

use serde_json::{Value, json};

use super::{execute, repository};
use crate::sandbox::Sandbox;

fn stats(sandbox: &Sandbox) -> Value {
    sandbox.gov(&["stats", "--json"]).json()
}

#[test]
fn a_revert_and_its_undoing_add_no_time() {
    let sandbox = repository();
    execute(&sandbox, "gov step write; echo new > app.py");
    let before = stats(&sandbox);
    for (args, outcome) in [(&["revert"][..], "reverted"), (&["revert", "--undo"], "finished")] {
        sandbox.gov(args).exits(0);
        let after = stats(&sandbox);
        assert_eq!((&after["outcome"], &after["seconds"]), (&json!(outcome), &before["seconds"]));
    }
}

#[test]
fn a_revert_after_a_kill_keeps_the_tokens_and_the_time_and_never_passes_the_check() {
    let sandbox = repository();
    let transcript = sandbox.home.join(".claude/projects/p/c.jsonl");
    std::fs::create_dir_all(transcript.parent().unwrap()).unwrap();
    let reply = json!({
        "type": "assistant", "sessionId": "c", "uuid": "u", "timestamp": "NOW", "cwd": "/",
        "message": {"id": "m", "role": "assistant", "model": "claude-sonnet-4-5",
            "content": [{"type": "text", "text": "Done"}],
            "usage": {"input_tokens": 700, "output_tokens": 30}},
    });
    let prompt = json!({"hook_event_name": "UserPromptSubmit", "session_id": "c", "prompt": "Go", "transcript_path": transcript});
    let script = format!(
        "echo '{prompt}' | gov hook claude; sleep 1; echo new > app.py
        echo '{reply}' | sed \"s/NOW/$(date -u +%FT%T.000Z)/\" > {}; kill -9 $PPID",
        transcript.display()
    );
    assert_eq!(sandbox.run(&["--verify", "true"], &script).status, None);
    let before = stats(&sandbox);
    assert_eq!(before["tokens"]["total"], 730);

    sandbox.gov(&["revert"]).exits(0);
    let after = stats(&sandbox);
    assert_eq!(after["outcome"], "reverted");
    assert_eq!((&after["tokens"], &after["seconds"]), (&before["tokens"], &before["seconds"]));
    let history = sandbox.gov(&["stats", "--history", "--json"]).json();
    assert_eq!(history["totals"]["tokens"]["total"], 730);
    sandbox.gov(&["check"]).exits(2).says("gov was killed");
}
