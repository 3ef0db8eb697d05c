//! Gemini CLI's chat files: JSON Lines in which a message is written again as it grows, or one document.

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::{home, tools};
use crate::agents::files::{entries_in, files_under, read_text, stem};
use crate::agents::transcript::{
    CallEnd, EntryKind, Format, Head, ReadOptions, Transcript, TranscriptSource,
};
use crate::agents::{Json, scan};
use crate::rule::event::{Actor, Call, Event};
use crate::rule::messages::refusal_in;
use crate::rule::record::Usage;
use crate::rule::step::{Time, fingerprint};

pub const FORMAT: Format =
    Format { history, recognise, other_output, database: None, related, read };

fn history() -> Vec<PathBuf> {
    let projects = home::real().map(|home| entries_in(&home.join(".gemini/tmp"), |_| true));
    projects.into_iter().flatten().flat_map(|project| files_under(&project.join("chats"))).collect()
}

fn recognise(record: Json<'_>, path: &Path) -> Option<Head> {
    // Only the header has the id, and if that is lost the name has its start.
    if record.get("type").is("gemini") && record.get("id").exists() {
        let started_at = record.get("timestamp").time();
        return Some(Head { actor: Actor::root(stem(path)), started_at });
    }
    let is_header =
        ["projectHash", "startTime", "messages"].iter().any(|it| record.get(it).exists());
    let id =
        record.get("sessionId").string().filter(|_| is_header && !record.get("type").exists())?;
    let folder = path.parent().and_then(Path::file_name).and_then(|name| name.to_str());
    let parent = folder.filter(|name| record.get("kind").is("subagent") && *name != "chats");
    let actor = Actor { id, parent: parent.map(String::from) };
    Some(Head { actor, started_at: record.get("startTime").time() })
}

fn other_output(record: Json<'_>) -> Option<&'static str> {
    let is_stream = record.get("type").is("init") && record.get("session_id").exists();
    is_stream.then_some("Gemini CLI's stream-json output")
}

/// Subagents are in a folder named for the conversation, which may itself go on in a second file.
fn related(source: &TranscriptSource, _since: Time) -> Vec<PathBuf> {
    let (chats, id) = (source.path.parent().unwrap_or(Path::new("")), &source.head.actor.id);
    let short = &id[..id.floor_char_boundary(8)];
    let mut files = entries_in(chats, |name| name.starts_with("session-") && name.contains(short));
    if !id.contains(['/', '.']) {
        files.extend(files_under(&chats.join(id)));
    }
    files
}

/// The latest form of a message.
#[derive(Default)]
struct Message {
    at: Time,
    key: u64,
    prompt: Option<String>,
    usage: Option<Usage>,
    calls: Vec<(Call, Option<(Time, CallEnd)>)>,
}

fn read(source: &TranscriptSource, options: ReadOptions<'_>) -> io::Result<Transcript> {
    let (mut messages, mut places) = (Vec::<Message>::new(), HashMap::default());
    let mut take = |record: Json<'_>| {
        let last = messages.last().map(|last| last.at).or(source.head.started_at);
        let Some(mut message) = message(record, last.unwrap_or(source.changed_at), options) else {
            return;
        };
        let id = record.get("id").string().ok_or(messages.len());
        let place = *places.entry(id).or_insert(messages.len());
        match messages.get_mut(place) {
            // A resumed conversation may write its messages again, with less in them.
            Some(known) => {
                known.usage = message.usage.or(known.usage.take());
                if message.calls.len() >= known.calls.len() {
                    known.calls = std::mem::take(&mut message.calls);
                }
            }
            None => messages.push(message),
        }
    };
    let mut out = Transcript::of(source);
    // `$rewindTo` and `$patch` change what the model sees next, not what has been spent.
    out.damage = scan(&source.path, options.since, |record| {
        take(record);
        record.get("$set").or(record).get("messages").items().for_each(&mut take);
        ControlFlow::Continue(())
    })?;
    let project = source.path.ancestors().find(|folder| folder.ends_with("chats"));
    let root = project.map(|it| it.with_file_name(".project_root")).filter(|it| it.is_file());
    out.folder = root.map(|root| read_text(&root).trim().to_owned());
    messages.into_iter().for_each(|message| add(&mut out, message));
    out.end_turn();
    Ok(out)
}

fn add(out: &mut Transcript, message: Message) {
    let Message { at, key, prompt, usage, calls } = message;
    if let Some(prompt) = prompt {
        // A subagent's prompts come from its parent.
        if out.actors[0].parent.is_none() {
            out.end_turn();
            out.event(at, key, Event::Prompt(prompt));
        }
        return;
    }
    out.add(at, 0, key, usage.map_or(EntryKind::Activity, EntryKind::Reply));
    let mut endings = Vec::new();
    for (mut call, ending) in calls {
        out.plan_mode |= tools::shows_plan_mode(&call.action);
        call.plan_mode = out.plan_mode;
        match (call.tool.as_str(), ending) {
            ("enter_plan_mode", Some((_, CallEnd::Ran(None)))) => out.plan_mode = true,
            ("exit_plan_mode" | "run_shell_command", Some((_, CallEnd::Ran(None)))) => {
                out.plan_mode = false
            }
            _ => {}
        }
        let index = out.event(at, key, Event::Call(call));
        endings.extend(ending.map(|(ended_at, ending)| (ended_at.max(at), index, ending)));
    }
    endings.sort_by_key(|(at, ..)| *at);
    endings.into_iter().for_each(|(at, index, ending)| out.end(at, index, ending));
}

fn message(record: Json<'_>, last_at: Time, options: ReadOptions<'_>) -> Option<Message> {
    let at = record.get("timestamp").time().unwrap_or(last_at);
    let message =
        Message { at, key: fingerprint((record.get("id").word(), at)), ..Message::default() };
    match record.get("type").word() {
        b"user" => {
            // Tool results and Gemini's own notes are filed as the user's too.
            let content = record.get("content");
            let is_result = content.items().any(|part| part.get("functionResponse").exists());
            let prompt = (!is_result).then(|| content.text())?;
            let own = [
                "<session_context>",
                "<hook_context>",
                "<state_snapshot>",
                "System: ",
                "Please continue.",
            ];
            let is_own = own.iter().any(|mark| prompt.trim_start().starts_with(mark));
            (!is_own).then_some(Message { prompt: Some(prompt), ..message })
        }
        b"gemini" => {
            let usage = usage(record.get("tokens"), record.get("model").string());
            let calls = record.get("toolCalls").items().enumerate();
            let calls = calls
                .map(|(number, it)| (call(it, message.key, number, options), ending(it, at)))
                .collect();
            Some(Message { usage, calls, ..message })
        }
        _ => None,
    }
}

/// `input` includes `cached` and leaves out `tool`; `output` leaves out `thoughts`.
fn usage(tokens: Json<'_>, model: Option<String>) -> Option<Usage> {
    let [input, cached, tool, output, thoughts] =
        ["input", "cached", "tool", "output", "thoughts"].map(|name| tokens.get(name).count());
    tokens.exists().then(|| Usage {
        model,
        input: input.saturating_sub(cached) + tool,
        cache_read: cached,
        output: output + thoughts,
        reasoning: Some(thoughts),
        ..Usage::default()
    })
}

fn call(call: Json<'_>, reply: u64, number: usize, options: ReadOptions<'_>) -> Call {
    let tool = call.get("name").string().unwrap_or_default();
    let action = tools::action(&tool, options.input(call.get("args")));
    let id = call.get("id").string().unwrap_or_else(|| format!("{reply:x}/{number}"));
    Call::new(Some(id), tool, action)
}

fn ending(call: Json<'_>, reply_at: Time) -> Option<(Time, CallEnd)> {
    let ending = match call.get("status").word() {
        b"success" => CallEnd::Ran(None),
        b"cancelled" => CallEnd::Denied,
        b"error" => {
            let result = call.get("result").items().next().unwrap_or_default();
            let error = result.get("functionResponse").get("response").get("error").text();
            let is_denial = ["Tool execution", "Agent execution stopped"]
                .iter()
                .any(|it| error.starts_with(it));
            match refusal_in(&error) {
                Some(refusal) => CallEnd::Refused(refusal),
                None if is_denial => CallEnd::Denied,
                // A tool that has run words its error twice: for the model, and more briefly for the screen.
                None if !error.is_empty() && call.get("resultDisplay").text() == error => {
                    CallEnd::Invalid(crate::rule::result::CallResult::FAILED)
                }
                None => CallEnd::Ran(None),
            }
        }
        _ => return None,
    };
    Some((call.get("timestamp").time().unwrap_or(reply_at), ending))
}
