//! Gemini CLI, and Google's generateContent API.

use serde_json::{Value, json};

use super::model::{Asker, Body, Model, Reply, each};
use super::script::{Call, SUBTASK, items};
use super::{Rig, TASK};

pub fn prepare(rig: &mut Rig) {
    // Only Gemini 2 models get the plan tool.
    rig.argv(&["gemini", "--model", "gemini-2.5-pro", "--approval-mode", "yolo", "--prompt", TASK]);
    rig.set("GOOGLE_GEMINI_BASE_URL", &rig.url());
    rig.set("GEMINI_API_KEY", "made-up-key");
    rig.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let settings = json!({
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    });
    rig.write_home(".gemini/settings.json", &settings.to_string());
}

pub fn api(model: &mut Model, path: &str, request: &Value) -> Body {
    if path.contains(":countTokens") {
        return Body::Json(json!({"totalTokens": 500}));
    }
    for result in each(&request["contents"])
        .flat_map(|content| each(&content["parts"]))
        .filter_map(|part| part.get("functionResponse"))
    {
        model.hear(&result["id"], &result["response"]);
    }
    let mut tools = each(&request["tools"]).flat_map(|group| each(&group["functionDeclarations"]));
    let asker = match tools.clone().next() {
        None => Asker::Side,
        Some(_) if tools.any(|tool| tool["name"] == "complete_task") => Asker::Subagent,
        Some(_) => Asker::Main,
    };
    let (reply, bill) = model.reply(asker, request, false);
    let parts: Vec<Value> = match reply {
        Reply::Calls(calls) => calls.iter().map(|(id, call)| native(id, call)).collect(),
        Reply::Text(text) if asker == Asker::Subagent => {
            let result = json!({"result": {"response": text}});
            vec![native(
                &format!("end{}", model.next_number()),
                &Call::Tool("complete_task".into(), result),
            )]
        }
        // Its checks for a loop and for who speaks next.
        Reply::Text(_) if request["generationConfig"]["responseMimeType"] == "application/json" => {
            let verdict = json!({"next_speaker": "user", "reasoning": "-", "unproductive_state_confidence": 0, "unproductive_state_analysis": "-"});
            vec![json!({"text": verdict.to_string()})]
        }
        Reply::Text(text) => vec![json!({"text": text})],
    };
    let prompt = bill.input + bill.cache_read;
    let response = json!({
        "candidates": [{"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": parts}}],
        "modelVersion": path.split([':', '/']).find(|part| part.starts_with("gemini")),
        "usageMetadata": {
            "promptTokenCount": prompt, "cachedContentTokenCount": bill.cache_read, "thoughtsTokenCount": bill.reasoning,
            "candidatesTokenCount": bill.output - bill.reasoning, "totalTokenCount": prompt + bill.output,
        },
    });
    if path.contains(":stream") { Body::Events(vec![response]) } else { Body::Json(response) }
}

fn native(id: &str, call: &Call) -> Value {
    let (name, args) = match call {
        Call::Plan(plan, done) => {
            ("write_todos", json!({"todos": items(plan, *done, &["description"])}))
        }
        Call::Read(path) => ("read_file", json!({"file_path": path})),
        Call::Shell(command) => ("run_shell_command", json!({"command": command})),
        Call::Write(path, text) => ("write_file", json!({"file_path": path, "content": text})),
        Call::Edit(path, old, new) => (
            "replace",
            json!({"file_path": path, "old_string": old, "new_string": new, "instruction": "Edit"}),
        ),
        Call::Spawn => ("invoke_agent", json!({"agent_name": "generalist", "prompt": SUBTASK})),
        Call::Tool(name, args) => (name.as_str(), args.clone()),
    };
    json!({"functionCall": {"id": id, "name": name, "args": args}})
}
