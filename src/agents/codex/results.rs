//! What Codex's records say of a call's result and of a prompt's sender. Hooks and replays both read them.

use memchr::memmem;

use super::tools::{self, BLOCKED};
use crate::agents::outputs::{of_command, with_output};
use crate::agents::transcript::CallEnd;
use crate::json::{Document, Json};
use crate::rule::event::{Event, Refusal};
use crate::rule::messages::refusal_in;
use crate::rule::result::CallResult;
use crate::testing;

/// How Codex starts the output of a call that ran. What follows may say anything.
const HEADERS: [&str; 4] = ["Chunk ID", "Wall time", "Exit code", "Command: "];
const MALFORMED: [&str; 3] =
    ["unsupported call", "unsupported custom tool call", "failed to parse function arguments"];
pub const PATCH_FAILED: &str = "apply_patch verification failed";

/// What the output of a call says.
#[derive(Clone, PartialEq, Eq)]
pub enum Output {
    Ended(CallEnd),
    /// The command goes on in the background.
    Running,
    /// Codex rejected the call as malformed, so no hook heard of it.
    Malformed,
}

/// The id and the end of a call, from the payload of an `event_msg` that records one.
pub fn recorded_end(payload: Json<'_>) -> Option<(String, CallEnd)> {
    let is_item = payload.get("type").is("item_completed");
    let item = if is_item { payload.get("item") } else { payload };
    let failed = item.get("status").is("failed");
    let result = match item.get("type").word() {
        b"CommandExecution" | b"exec_command_end" => {
            let text = item.get("aggregated_output").raw();
            match item.get("exit_code").number() {
                Some(code) => of_command(failed || code != 0, &text),
                // It was killed.
                None => CallResult::masked(failed, &text),
            }
        }
        b"FileChange" => {
            let is_same = |(_, change): (Json<'_>, Json<'_>)| {
                change.get("unified_diff").is("")
                    && change.get("unified_diff").exists()
                    && !change.get("move_path").exists()
            };
            let mut result = CallResult::exact(failed, &item.get("stdout").raw());
            let changes = || item.get("changes").entries();
            result.unchanged = changes().next().is_some() && changes().all(is_same);
            result
        }
        b"McpToolCall" => {
            CallResult::masked(failed, &item.get("result").or(item.get("error")).raw())
        }
        _ => return None,
    };
    let declined = item.get("status").is("declined");
    let end = if declined { CallEnd::Denied } else { CallEnd::Ran(Some(result)) };
    Some((item.get(if is_item { "id" } else { "call_id" }).string()?, end))
}

/// Reads the output of a call that the model made directly, not from a script.
pub fn output(output: Json<'_>) -> Output {
    let ran =
        |failed, text: &str| Output::Ended(CallEnd::Ran(Some(CallResult::masked(failed, text))));
    let exited = |failed, text: &str| Output::Ended(CallEnd::Ran(Some(of_command(failed, text))));
    let (word, raw) = (output.word(), output.raw());
    if HEADERS.iter().any(|header| word.starts_with(header.as_bytes())) {
        let length = memmem::find(raw.as_bytes(), br"\nOutput:").unwrap_or(0);
        let (header, text) = raw.split_at(length);
        if header.contains(r"\nProcess running with session") {
            return Output::Running;
        }
        let code = header.rsplit_once("exited with code ").or(header.rsplit_once("Exit code: "));
        return match code {
            Some((_, code)) => exited(!code.starts_with('0'), text),
            None => ran(false, text),
        };
    } else if word.is_empty() {
        return ran(false, &raw);
    }
    let text = output.text();
    if word.starts_with(br#"{\"output\":"#) {
        let document = Document::parse(&text);
        let code = document.root().get("metadata").get("exit_code");
        let text = document.root().get("output").raw();
        return if code.exists() {
            exited(code.number() != Some(0), &text)
        } else {
            ran(false, &text)
        };
    }
    let is_blocked = text.lines().next().is_some_and(|first| first.contains(BLOCKED));
    match refusal(&text) {
        Some(refusal) if is_blocked => Output::Ended(CallEnd::Refused(refusal)),
        _ if is_blocked || tools::is_denial(&text) => Output::Ended(CallEnd::Denied),
        _ if MALFORMED.iter().any(|start| text.starts_with(start)) => Output::Malformed,
        _ if text.starts_with("aborted") => Output::Ended(CallEnd::Ran(None)),
        _ => ran(text.starts_with(PATCH_FAILED) || text.starts_with("exec_command failed"), &raw),
    }
}

/// The refusal in the output of a blocked call. Of a command's, Codex drops the last full stop.
pub fn refusal(output: &str) -> Option<Refusal> {
    refusal_in(&output.replacen("was not run", "was not run.", 1))
}

/// The result as `PostToolUse` has it, which does not tell whether the call failed.
pub fn response(response: Json<'_>) -> CallResult {
    let text = response.raw();
    let result = CallResult::masked(response.get("isError").is_true(), &text);
    with_output(result, testing::Output::new(&text, None))
}

/// Whether the payload of a `response_item` is a subagent's report.
pub fn is_report(payload: Json<'_>) -> bool {
    let is_notice =
        |part: Json<'_>| part.get("text").word().starts_with(b"<subagent_notification>");
    payload.get("type").is("agent_message")
        || payload.get("role").is("user") && payload.get("content").items().any(is_notice)
}

/// What a prompt is to the rule. Codex wraps those that no person sent in a tag.
pub fn prompt(text: String) -> Option<Event> {
    let tag = text.trim_start().strip_prefix('<').and_then(|rest| rest.split([' ', '>']).next());
    match tag {
        Some("hook_prompt" | "goal_context" | "codex_internal_context") => None,
        // To look again on a schedule is to wait.
        Some("heartbeat" | "subagent_notification" | "codex_delegation") => Some(Event::Report),
        _ => Some(Event::Prompt(text)),
    }
}
