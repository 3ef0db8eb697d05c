//! The calls that a script makes, each of which is a step.
//!
//! The script's text shows every call but not whether it ran, nor arguments that are computed. Commands,
//! patches and MCP calls also leave an item when they end. The two are joined here.

use serde_json::json;

use crate::agents::codex::results::{self, PATCH_FAILED};
use crate::agents::codex::script;
use crate::agents::codex::tools::{self, BLOCKED, new_call};
use crate::agents::transcript::{CallEnd, Transcript};
use crate::json::{Document, Json};
use crate::kind::Kind;
use crate::rule::event::{Action, Call, Event};
use crate::rule::result::CallResult;
use crate::rule::step::{Time, fingerprint};
use crate::shell::{Change, FileChange};

/// Scripts whose commands may still end. Few run on after the next reply.
const SCRIPTS_KEPT: usize = 16;

#[derive(Default)]
pub struct Scripts {
    scripts: Vec<Script>,
    /// Earlier versions of Codex record no items, so that a script's text is all there is.
    pub leave_items: bool,
}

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
            let mut call = new_call(Some(id), found.tool, input.root(), out.plan_mode);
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
        let mut found = script::calls(text);
        if found.is_empty() && text.contains("exec_command") && text.contains("tools") {
            // It reaches the tool by a variable.
            found.push(script::Found { tool: "exec_command", input: None, conditional: true });
        }
        let calls = found.into_iter().enumerate().map(inner).collect();
        if self.scripts.len() >= SCRIPTS_KEPT {
            self.scripts
                .iter()
                .position(|script| script.over)
                .map(|oldest| self.scripts.remove(oldest));
        }
        self.scripts.push(Script { id, key, counted: false, over: false, calls });
    }

    /// The reply that wrote the latest scripts has been counted, under `key`.
    pub fn counted(&mut self, key: u64) {
        for script in self.scripts.iter_mut().rev().take_while(|script| !script.counted) {
            (script.key, script.counted) = (key, true);
        }
    }

    pub fn is_counted(&self) -> bool {
        self.scripts.last().is_some_and(|script| script.counted)
    }

    /// Handles an item that no direct call accounts for. Returns whether it became a call of its own.
    /// There is no `end` for a command that outlived its turn.
    pub fn item(
        &mut self,
        out: &mut Transcript,
        item: Json<'_>,
        started_at: Time,
        end: Option<(Time, CallEnd)>,
    ) -> bool {
        let Some((tool, action)) = action_of(item) else { return false };
        let Some(key) = self.scripts.last().map(|script| script.key) else { return false };
        let command = if let Action::Shell(command) = &action { Some(command) } else { None };
        let input = || fingerprint(item.get("changes").or(item.get("arguments")).bytes());
        let folder = item.get("cwd").string().map(|url| url.replacen("file://", "", 1));
        let folder = folder.filter(|folder| Some(folder) != out.folder.as_ref());
        let mut open: Vec<&mut InnerCall> =
            (self.scripts.iter_mut().rev().flat_map(|script| &mut script.calls))
                .filter(|call| !call.ended && call.tool == tool)
                .collect();
        let same = open.iter().position(|call| call.is_literal && call.command.as_ref() == command);
        if let Some(found) = same.or_else(|| open.iter().position(|call| !call.is_literal)) {
            let inner = &mut open[found];
            inner.ended = true;
            if let Some(call) = out.call_at(inner.entry).filter(|_| !inner.is_literal) {
                (call.action, call.input, call.folder) = (action, input(), folder);
            }
            end.into_iter().for_each(|(at, end)| out.end(at, inner.entry, end));
            return false;
        }
        let call = Call {
            plan_mode: out.plan_mode,
            input: input(),
            folder,
            ..Call::new(Some(item.get("id").text()), tool, action)
        };
        let entry = out.event(started_at, key, Event::Call(call));
        end.into_iter().for_each(|(at, end)| out.end(at, entry, end));
        true
    }

    /// Handles the output of the script `id`, if that is one.
    pub fn end(&mut self, out: &mut Transcript, at: Time, id: &str, output: Json<'_>) -> bool {
        let Some(script) = self.scripts.iter_mut().find(|script| !script.over && script.id == id)
        else {
            return false;
        };
        script.over = true;
        let (leave_items, calls) = (self.leave_items, &mut script.calls);
        if calls.iter().all(|call| call.ended) {
            return true;
        }
        let output = output.text();
        let error = output
            .strip_prefix("Script failed")
            .map(|rest| rest.rsplit("Script error:").next().unwrap_or(rest));
        // A script that failed got no further than its first call that left no item.
        let stuck = calls.iter().position(|call| call.leaves_item() && !call.ended);
        let mut reached = match error {
            Some(error) if error.contains("SyntaxError") => 0,
            Some(_) if leave_items => stuck.map_or(calls.len(), |stuck| stuck + 1),
            _ => calls.len(),
        };
        let mut refused = None;
        for (at_mark, _) in output.match_indices(BLOCKED) {
            let (before, message) = output.split_at(at_mark);
            let Some(refusal) = results::refusal(message) else { continue };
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
        let may_run_on = output.starts_with("Script running") || output.contains("\"session_id\":");
        let ran = |failed| CallEnd::Ran(Some(CallResult::masked(failed, &output)));
        let is_alone = calls.len() == 1;
        for (number, call) in calls.iter_mut().enumerate().filter(|(_, call)| !call.ended) {
            let is_failed_patch = call.tool == "apply_patch"
                && output.contains(PATCH_FAILED)
                && (leave_items || is_alone);
            let end = match call.leaves_item() {
                _ if number >= reached || unknown(call) => None,
                false => Some(ran(blames(call))),
                true if tools::is_denial(&output) => Some(CallEnd::Denied),
                true if is_failed_patch => Some(ran(true)),
                true if !leave_items || blames(call) => Some(CallEnd::Ran(None)),
                // If it did run, and is still running, its item will make it a step.
                true if (call.conditional || error.is_some()) && !may_run_on => None,
                // A command that runs on in the background leaves its item later.
                true => continue,
            };
            call.ended = true;
            match end {
                Some(end) => out.end(at, call.entry, end),
                None => out.discard(call.entry),
            }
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
