//! Other programs that run `gov`'s hooks.

use super::*;

#[test]
fn a_guest_is_never_refused_or_recorded_and_its_prompt_for_gov_is_held_back() {
    let dated = json!({"session_id": "c", "timestamp": "2026-02-09T10:30:00.000Z"});
    let mut vs_code = dated.clone();
    vs_code["transcript_path"] = "/storage/GitHub.copilot-chat/transcripts/c.jsonl".into();
    let cursor = json!({"session_id": "c", "conversation_id": "c", "cursor_version": "3.1.0"});
    let usual = ["UserPromptSubmit", "PreToolUse"];
    for (agent, common, [prompt, call], variable, shown) in [
        ("claude", &vs_code, usual, "OTHER", "stopReason"),
        ("copilot", &vs_code, usual, "OTHER", "stopReason"),
        ("claude", &cursor, ["beforeSubmitPrompt", "preToolUse"], "OTHER", "user_message"),
        ("claude", &dated, usual, "COPILOT_CLI", "responseContent"),
    ] {
        let sandbox = Sandbox::new();
        let send = |event: &str, mut payload: Value| {
            payload["hook_event_name"] = event.into();
            payload.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
            let payload = fs::File::open(sandbox.write("payload", payload.to_string())).unwrap();
            let mut hook = sandbox.command(&["hook", agent, "--installed"]);
            Ran::of(hook.env(variable, "1").stdin(payload)).exits(0)
        };
        let look = || send(prompt, json!({"prompt": "gov: look at it"}));
        assert!(look().json()[shown].as_str().unwrap().contains("is not governed"));
        assert_eq!(send(prompt, json!({"prompt": "Fix it"})).stdout, "");
        for plan in 0..4 {
            let input = json!({"command": format!("echo {plan} > PLAN.md")});
            assert_eq!(send(call, json!({"tool_name": "Bash", "tool_input": input})).stdout, "");
        }
        assert!(!sandbox.state.join("sessions").exists());

        sandbox.gov(&["install", "copilot"]).exits(0);
        assert_eq!(look().stdout.is_empty(), variable == "COPILOT_CLI", "its own hooks answer");
    }
}
