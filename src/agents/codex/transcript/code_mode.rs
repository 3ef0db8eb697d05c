//! The calls that a script makes, each of which is a step.
//!
//! The script's text shows every call but not whether it ran, nor arguments that are computed. Commands,
//! patches and MCP calls also leave an item when they end. The two are joined here.

use serde_json::json;

use super::script;
use crate::agents::codex::tools::{self, BLOCKED, new_call};
use crate::agents::transcript::{CallEnd, Transcript};
use crate::agents::{Document, Json};
use crate::kind::Kind;
use crate::rule::event::{Action, Call, Event};
use crate::rule::messages::refusal_in;
use crate::rule::step::Time;
use crate::shell::{Change, FileChange};

/// Scripts whose commands may still end. Few run on after the next reply.
const SCRIPTS_KEPT: usize = 16;

#[derive(Default)]
pub struct Scripts(Vec<Script>);

struct Script {
    id: String,
    key: u64,
    counted: bool,
    over: bool,
    calls: Vec<InnerCall>,
}

struct InnerCall {
    entry: usize,
    tool: String,
    /// The command, if the script has it as a literal.
    command: Option<String>,
    is_literal: bool,
    conditional: bool,
    ended: bool,
}

impl InnerCall {
    fn leaves_item(&self) -> bool {
        matches!(self.tool.as_str(), "Bash" | "apply_patch") || self.tool.starts_with("mcp__")
    }
}

impl Scripts {
    pub fn start(&mut self, out: &mut Transcript, at: Time, key: u64, id: String, text: &str) {
        let inner = |(number, found): (usize, script::Found<'_>)| {
            let input = match &found.input {
                Some(serde_json::Value::String(text)) => json!({ "input": text }).to_string(),
                input => json!(input).to_string(),
            };
            let (input, id) = (Document::parse(&input), format!("{id}/{number}"));
            let mut call = new_call(id, found.tool, input.root(), out.plan_mode);
            let is_literal = found.input.is_some();
            if !is_literal && found.tool == "update_plan" {
                let reason = "sets a plan that its script computes";
                call.action = Action::Fixed { kind: Kind::Plan, reason, what: String::new() };
            }
            let command = input.root().get("cmd").str().map(String::from);
            let (tool, conditional) = (call.tool.clone(), found.conditional);
            let entry = out.event(at, key, Event::Call(call));
            InnerCall { entry, tool, command, is_literal, conditional, ended: false }
        };
        let calls = script::calls(text).into_iter().enumerate().map(inner).collect();
        if self.0.len() >= SCRIPTS_KEPT {
            self.0.iter().position(|script| script.over).map(|oldest| self.0.remove(oldest));
        }
        self.0.push(Script { id, key, counted: false, over: false, calls });
    }

    /// The reply that wrote the latest scripts has been counted, under `key`.
    pub fn counted(&mut self, key: u64) {
        for script in self.0.iter_mut().rev().take_while(|script| !script.counted) {
            (script.key, script.counted) = (key, true);
        }
    }

    pub fn is_counted(&self) -> bool {
        self.0.last().is_some_and(|script| script.counted)
    }

    /// Handles an item that no direct call accounts for. Returns whether it became a call of its own.
    pub fn item(
        &mut self,
        out: &mut Transcript,
        item: Json<'_>,
        started_at: Time,
        at: Time,
    ) -> bool {
        let Some((tool, action)) = action_of(item) else { return false };
        let Some(key) = self.0.last().map(|script| script.key) else { return false };
        let command = if let Action::Shell(command) = &action { Some(command) } else { None };
        let ending =
            if item.get("status").is("declined") { CallEnd::Denied } else { CallEnd::Ran(None) };
        let mut open: Vec<&mut InnerCall> =
            (self.0.iter_mut().rev().flat_map(|script| &mut script.calls))
                .filter(|call| !call.ended && call.tool == tool)
                .collect();
        let same = open.iter().position(|call| call.is_literal && call.command.as_ref() == command);
        if let Some(found) = same.or_else(|| open.iter().position(|call| !call.is_literal)) {
            let inner = &mut open[found];
            inner.ended = true;
            if let Some(call) = out.call_at(inner.entry).filter(|_| !inner.is_literal) {
                call.action = action;
            }
            out.end(at, inner.entry, ending);
            return false;
        }
        let call = Call {
            plan_mode: out.plan_mode,
            ..Call::new(Some(item.get("id").text()), tool, action)
        };
        let entry = out.event(started_at, key, Event::Call(call));
        out.end(at, entry, ending);
        true
    }

    /// Handles the output of the script `id`, if that is one.
    pub fn end(
        &mut self,
        out: &mut Transcript,
        at: Time,
        id: &str,
        output: impl Fn() -> String,
    ) -> bool {
        let Some(script) = self.0.iter_mut().find(|script| !script.over && script.id == id) else {
            return false;
        };
        script.over = true;
        let (output, calls) = (output(), &mut script.calls);
        let error = output
            .strip_prefix("Script failed")
            .map(|rest| rest.rsplit("Script error:").next().unwrap_or(rest));
        // A script that failed got no further than its first call that left no item.
        let stuck = calls.iter().position(|call| call.leaves_item() && !call.ended);
        let mut reached = match error {
            Some(error) if error.contains("SyntaxError") => 0,
            Some(_) => stuck.map_or(calls.len(), |stuck| stuck + 1),
            None => calls.len(),
        };
        let mut refused = None;
        for (at_mark, _) in output.match_indices(BLOCKED) {
            let (before, message) = output.split_at(at_mark);
            let Some(refusal) = refusal_in(message) else { continue };
            let tool = message
                .split_once(" Tool: ")
                .map(|(_, tool)| tool)
                .filter(|_| !before.ends_with("Command"));
            let fits = |call: &InnerCall| {
                !call.ended && tool.map_or(call.leaves_item(), |tool| tool.starts_with(&call.tool))
            };
            let Some(found) = calls[..reached].iter().rposition(fits) else { continue };
            calls[found].ended = true;
            out.end(at, calls[found].entry, CallEnd::Refused(refusal));
            refused = refused.max(Some(found));
        }
        let failed_on_refusal = error.is_some_and(|error| error.contains(BLOCKED));
        reached = refused.filter(|_| failed_on_refusal).map_or(reached, |refused| refused + 1);
        let blames = |call: &InnerCall| {
            error.is_some_and(|error| {
                error.contains(&call.tool) || call.tool == "Bash" && error.contains("exec_command")
            })
        };
        let unknown = |call: &InnerCall| {
            error.is_some_and(|error| error.contains(&format!("tools.{} is not", call.tool)))
        };
        for (number, call) in calls.iter_mut().enumerate().filter(|(_, call)| !call.ended) {
            let ending = match call.leaves_item() {
                _ if number >= reached || unknown(call) => {
                    CallEnd::Invalid(crate::rule::result::CallResult::FAILED)
                }
                true if tools::is_denial(&output) => CallEnd::Denied,
                true if blames(call) => CallEnd::Ran(None),
                // If it did run, and is still running, its item will make it a step.
                true if call.conditional || error.is_some() => {
                    CallEnd::Invalid(crate::rule::result::CallResult::FAILED)
                }
                _ => CallEnd::Ran(None),
            };
            // A command that runs on in the background leaves its item later.
            call.ended = ending != CallEnd::Ran(None) || !call.leaves_item() || error.is_some();
            out.end(at, call.entry, ending);
        }
        true
    }
}

/// The tool, as hooks name it, and the action of an item that stands for a call.
fn action_of(item: Json<'_>) -> Option<(String, Action)> {
    match item.get("type").word() {
        // Those that the user ran, and input to a running command, are not new calls.
        b"CommandExecution"
            if !item.get("source").is("user_shell")
                && !item.get("source").is("unified_exec_interaction") =>
        {
            Some(("Bash".into(), Action::Shell(item.get("command").items().last()?.string()?)))
        }
        b"FileChange" => {
            let change = |(path, change): (Json<'_>, Json<'_>)| FileChange {
                path: path.string().unwrap_or_default(),
                change: match change.get("type").word() {
                    b"add" => Change::Whole(change.get("content").string()),
                    b"delete" => Change::Delete,
                    _ => Change::Partial,
                },
            };
            let changes = item.get("changes").entries().map(change).collect();
            Some(("apply_patch".into(), Action::Files(changes)))
        }
        b"McpToolCall" => {
            let tool = format!("mcp__{}__{}", item.get("server").str()?, item.get("tool").str()?);
            let tool = tool.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let action = tools::action(&tool, item.get("arguments"));
            Some((tool, action))
        }
        _ => None,
    }
}
