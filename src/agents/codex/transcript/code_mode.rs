//! The calls that a script makes, each of which is a step.
//!
//! The script's text shows every call but not whether it ran, nor arguments that are computed. Commands,
//! patches and MCP calls also leave an item when they end. The two are joined here.

use super::{BLOCKED, new_call, script, tools};
use crate::agents::Fields;
use crate::agents::transcript::{Ending, Fact, Json, Transcript};
use crate::kind::Kind;
use crate::rule::event::{Action, Event};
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
    calls: Vec<Inner>,
}

struct Inner {
    moment: usize,
    tool: String,
    /// The command, if this is one that the script spells out.
    command: Option<String>,
    spelt_out: bool,
    conditional: bool,
    ended: bool,
}

impl Inner {
    fn leaves_item(&self) -> bool {
        matches!(self.tool.as_str(), "Bash" | "apply_patch") || self.tool.starts_with("mcp__")
    }
}

impl Scripts {
    pub fn start(
        &mut self,
        out: &mut Transcript,
        at: Time,
        key: u64,
        id: String,
        text: &str,
        plan_mode: bool,
    ) {
        let inner = |(number, found): (usize, script::Found<'_>)| {
            let input = match &found.input {
                Some(serde_json::Value::String(text)) => {
                    serde_json::json!({ "input": text }).to_string()
                }
                input => serde_json::json!(input).to_string(),
            };
            let mut call = new_call(format!("{id}/{number}"), found.tool, &input, plan_mode);
            let spelt_out = found.input.is_some();
            if !spelt_out && found.tool == "update_plan" {
                let reason = "sets a plan that its script computes";
                call.action = Action::Fixed { kind: Kind::Plan, reason, what: String::new() };
            }
            let (tool, command) = (call.tool.clone(), Fields::of(&input).string("cmd"));
            let moment = out.add(at, 0, key, Fact::Event(Event::Call(call)));
            Inner { moment, tool, command, spelt_out, conditional: found.conditional, ended: false }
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

    /// Takes in an item that no direct call accounts for. Returns whether it became a call of its own.
    pub fn item(
        &mut self,
        out: &mut Transcript,
        item: Json<'_>,
        started_at: Time,
        at: Time,
        plan_mode: bool,
    ) -> bool {
        let Some((tool, action)) = action_of(item) else { return false };
        let Some(key) = self.0.last().map(|script| script.key) else { return false };
        let command = if let Action::Shell(command) = &action { Some(command) } else { None };
        let ending = if item.get("status").is("declined") { Ending::Denied } else { Ending::Ran };
        let mut open: Vec<&mut Inner> =
            (self.0.iter_mut().rev().flat_map(|script| &mut script.calls))
                .filter(|call| !call.ended && call.tool == tool)
                .collect();
        let same = open.iter().position(|call| call.spelt_out && call.command.as_ref() == command);
        if let Some(found) = same.or_else(|| open.iter().position(|call| !call.spelt_out)) {
            let inner = &mut open[found];
            inner.ended = true;
            if let Some(call) = out.call_at(inner.moment).filter(|_| !inner.spelt_out) {
                call.action = action;
            }
            out.end(at, inner.moment, ending);
            return false;
        }
        let mut call =
            new_call(item.get("id").string().unwrap_or_default(), &tool, "{}", plan_mode);
        call.action = action;
        let moment = out.add(started_at, 0, key, Fact::Event(Event::Call(call)));
        out.end(at, moment, ending);
        true
    }

    /// Takes in the output of the script `id`, if that is one.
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
        let mut culprit = None;
        for (at_mark, _) in output.match_indices(BLOCKED) {
            let (before, message) = output.split_at(at_mark);
            let Some(refusal) = refusal_in(message) else { continue };
            let tool = message
                .split_once(" Tool: ")
                .map(|(_, tool)| tool)
                .filter(|_| !before.ends_with("Command"));
            let fits = |call: &Inner| {
                !call.ended && tool.map_or(call.leaves_item(), |tool| tool.starts_with(&call.tool))
            };
            let Some(found) = calls[..reached].iter().rposition(fits) else { continue };
            calls[found].ended = true;
            out.end(at, calls[found].moment, Ending::Refused(refusal));
            culprit = culprit.max(Some(found));
        }
        if let Some(culprit) =
            culprit.filter(|_| error.is_some_and(|error| error.contains(BLOCKED)))
        {
            reached = culprit + 1;
        }
        let blames = |call: &Inner| {
            error.is_some_and(|error| {
                error.contains(&call.tool) || call.tool == "Bash" && error.contains("exec_command")
            })
        };
        let unknown = |call: &Inner| {
            error.is_some_and(|error| error.contains(&format!("tools.{} is not", call.tool)))
        };
        for (number, call) in calls.iter_mut().enumerate().filter(|(_, call)| !call.ended) {
            let ending = match call.leaves_item() {
                _ if number >= reached || unknown(call) => Ending::Invalid,
                true if tools::is_denial(&output) => Ending::Denied,
                true if blames(call) => Ending::Ran,
                // If it did run, and is still running, its item will make it a step.
                true if call.conditional || error.is_some() => Ending::Invalid,
                _ => Ending::Ran,
            };
            // A command that runs on in the background leaves its item later.
            call.ended = ending != Ending::Ran || !call.leaves_item() || error.is_some();
            out.end(at, call.moment, ending);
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
            Some((
                "apply_patch".into(),
                Action::Files(item.get("changes").entries().map(change).collect()),
            ))
        }
        b"McpToolCall" => {
            let tool = format!("mcp__{}__{}", item.get("server").str()?, item.get("tool").str()?);
            let tool = tool.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let action = tools::action(&tool, &item.get("arguments").raw());
            Some((tool, action))
        }
        _ => None,
    }
}
