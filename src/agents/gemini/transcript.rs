//! Gemini CLI's chat files: JSON Lines in which a message is written again as it grows, or one document.

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::{folders, plan_mode, prompts, results, tools};
use crate::agents::files::{entries_in, files_under, read_text, stem};
use crate::agents::scan;
use crate::agents::tool_input::title_from;
use crate::agents::transcript::key::key_of;
use crate::agents::transcript::{
    CallEnd, EntryKind, Format, Head, ReadOptions, Transcript, TranscriptSource, has_null,
};
use crate::json::Json;
use crate::rule::event::{Action, Actor, Call, Event};
use crate::rule::messages::refusal_in;
use crate::rule::record::Usage;
use crate::rule::step::Time;

/// A prompt that comes this soon after a turn, and that nobody typed, is a hook's.
const AT_ONCE: chrono::TimeDelta = chrono::TimeDelta::seconds(5);

pub const FORMAT: Format = Format {
    history,
    recognise,
    other_output,
    is_interrupt: Some(is_interrupt),
    database: None,
    related,
    read,
};

fn history() -> Vec<PathBuf> {
    let projects = folders::home().map(|home| entries_in(&home.join(".gemini/tmp"), |_| true));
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

fn is_result(content: Json<'_>) -> bool {
    content.items().any(|part| part.get("functionResponse").exists())
}

fn is_interrupt(record: Json<'_>) -> Option<bool> {
    match record.get("type").word() {
        b"info" => record.get("content").text().starts_with("Request cancelled").then_some(true),
        // The reply that was cut short and its calls' results are written after the notice.
        b"user" => (!is_result(record.get("content"))).then_some(false),
        _ => None,
    }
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
    role: Role,
    usage: Option<Usage>,
    calls: Vec<ToolCall>,
}

#[derive(Default, PartialEq)]
enum Role {
    #[default]
    Reply,
    Prompt(String),
    HooksPrompt(String),
    /// The conversation was replaced by a summary.
    Compaction,
    /// The notice that a hook makes the agent go on.
    Blocked,
    /// A new process took the conversation up.
    Resumed,
    /// A person pressed Esc.
    Cancelled,
}

struct ToolCall {
    call: Call,
    end: Option<(Time, CallEnd)>,
    /// Whether its result shows that plan mode was on.
    plan_mode: Option<bool>,
    /// Gemini has no such tool. No hook fires for the call, so it is no step in a live run either.
    is_made_up: bool,
}

fn read(source: &TranscriptSource, options: ReadOptions<'_>) -> io::Result<Transcript> {
    let mut out = Transcript::of(source);
    let root = folders::project(&source.path).map(|it| it.join(".project_root"));
    out.folder = root.filter(|it| it.is_file()).map(|root| read_text(&root).trim().to_owned());
    let (mut messages, mut places) = (Vec::<Message>::new(), HashMap::default());
    let mut take = |record: Json<'_>| {
        let last = messages.last().map(|last| last.at).or(source.head.started_at);
        let (last, project) = (last.unwrap_or(source.changed_at), out.folder.as_deref());
        let Some(mut message) = message(record, last, project, options) else { return };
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
    // `$rewindTo` and `$patch` change what the model sees next, not what has been spent.
    out.damage = scan(&source.path, options.since, |record| {
        take(record);
        let header = record.get("$set").or(record);
        header.get("messages").items().for_each(&mut take);
        out.title = header.get("summary").string().or(out.title.take());
        ControlFlow::Continue(())
    })?;
    // The summary is filed as the user's, just before the answer to it.
    messages.dedup_by(|next, summary| {
        let is_pair = next.role == Role::Compaction && matches!(summary.role, Role::Prompt(_));
        if is_pair {
            summary.role = Role::Compaction;
        }
        is_pair
    });
    mark_prompts_of_hooks(&mut messages, &source.path, out.folder.is_some());
    messages.into_iter().for_each(|message| add(&mut out, message, &source.path));
    out.end_turn();
    Ok(out)
}

/// `is_in_place` is whether the transcript is where Gemini put it, beside the log of what people typed.
fn mark_prompts_of_hooks(messages: &mut [Message], path: &Path, is_in_place: bool) {
    let typed = std::cell::LazyCell::new(|| prompts::typed_at(path));
    let (mut ended_at, mut is_blocked) = (None, false);
    for message in messages {
        let is_near = |other: Time| (message.at - other).abs() <= AT_ONCE;
        let is_hooks = matches!(message.role, Role::Prompt(_))
            && (is_blocked
                || is_in_place
                    && ended_at.is_some_and(is_near)
                    && !typed.iter().copied().any(is_near));
        // The same notice follows a prompt that a hook turned away, which comes after no reply.
        is_blocked = message.role == Role::Blocked && ended_at.is_some();
        ended_at = (message.role == Role::Reply && message.calls.is_empty()).then_some(message.at);
        if let (true, Role::Prompt(prompt)) = (is_hooks, &mut message.role) {
            message.role = Role::HooksPrompt(std::mem::take(prompt));
        }
    }
}

fn add(out: &mut Transcript, message: Message, path: &Path) {
    let Message { at, key, role, usage, calls } = message;
    match role {
        Role::Reply => _ = out.add(at, 0, key, usage.map_or(EntryKind::Activity, EntryKind::Reply)),
        // A subagent's prompts come from its parent.
        Role::Prompt(prompt) if out.actors[0].parent.is_none() => {
            out.end_turn();
            out.title = out.title.take().or_else(|| title_from(&prompt));
            out.event(at, key, Event::Prompt(prompt));
        }
        Role::HooksPrompt(prompt) => out.go_on(at, key, &prompt),
        Role::Cancelled => out.interrupt(at, key),
        Role::Compaction => _ = out.event(at, key, Event::Compaction),
        _ => {}
    }
    let mut endings = Vec::new();
    for ToolCall { mut call, end, plan_mode: shown, is_made_up } in calls {
        if is_made_up {
            continue;
        }
        out.plan_mode = shown.unwrap_or(out.plan_mode);
        let plans = || plan_mode::default_folder(Some(path), &out.actors[0].id);
        plan_mode::apply(&mut out.plan_mode, &mut call, plans);
        if let Some((_, CallEnd::Ran(result))) = &end {
            match call.tool.as_str() {
                "enter_plan_mode" => out.plan_mode |= result.as_ref().is_none_or(|it| !it.failed),
                "exit_plan_mode" | "run_shell_command" => out.plan_mode = false,
                _ => {}
            }
        }
        let index = out.event(at, key, Event::Call(call));
        endings.extend(end.map(|(ended_at, ending)| (ended_at.max(at), index, ending)));
    }
    endings.sort_by_key(|(at, ..)| *at);
    endings.into_iter().for_each(|(at, index, ending)| out.end(at, index, ending));
}

fn message(
    record: Json<'_>,
    last_at: Time,
    project: Option<&str>,
    options: ReadOptions<'_>,
) -> Option<Message> {
    let (at, content) = (record.get("timestamp").time().unwrap_or(last_at), record.get("content"));
    let key = key_of((record.get("id").word(), at));
    let with_role = |role| Message { at, key, role, ..Message::default() };
    let first_text = content.items().next().map_or(content, |part| part.get("text"));
    match record.get("type").word() {
        b"user" => {
            // Tool results and Gemini's own notes are filed as the user's too.
            let prompt = (!is_result(content)).then(|| content.text())?;
            (!prompts::is_own(&prompt)).then(|| with_role(Role::Prompt(prompt)))
        }
        b"gemini" if first_text.is(prompts::AFTER_SUMMARY) => Some(with_role(Role::Compaction)),
        b"gemini" => {
            let usage = usage(record.get("tokens"), record.get("model").string());
            let calls = record.get("toolCalls").items().enumerate().map(|(number, it)| {
                let id = it.get("id").string().unwrap_or_else(|| format!("{key:x}/{number}"));
                let (input, display) = (it.get("args"), it.get("resultDisplay"));
                let call = tools::call(id, it.get("name").text(), options.input(input), project);
                let plan_mode = plan_mode::shown_by_file(input, display, project);
                let is_made_up = it.get("status").is("error")
                    && display.text().starts_with(&format!("Tool \"{}\" not found", call.tool));
                ToolCall { end: ending(it, &call, at), call, plan_mode, is_made_up }
            });
            Some(Message { usage, calls: calls.collect(), ..with_role(Role::Reply) })
        }
        b"info" if is_interrupt(record) == Some(true) => Some(with_role(Role::Cancelled)),
        _ if first_text.word().starts_with(b"Agent execution blocked") => {
            Some(with_role(Role::Blocked))
        }
        _ => record.get("$set").get("sessionId").exists().then(|| with_role(Role::Resumed)),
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
        partial: has_null(tokens, &["input", "output"]),
        ..Usage::default()
    })
}

fn ending(record: Json<'_>, call: &Call, reply_at: Time) -> Option<(Time, CallEnd)> {
    let (parts, display) = (record.get("result"), record.get("resultDisplay"));
    let response = parts.items().next().unwrap_or_default().get("functionResponse").get("response");
    let result = |failed, content: Json<'_>| {
        content.exists().then(|| results::of(&call.tool, failed, content, display))
    };
    let ending = match record.get("status").word() {
        // An image or the like comes in a part of its own.
        b"success" if parts.items().count() > 1 => CallEnd::Ran(result(false, parts)),
        b"success" => CallEnd::Ran(result(false, response.get("output"))),
        b"cancelled" => CallEnd::Denied,
        b"error" => {
            let (error, result) =
                (response.get("error").text(), result(true, response.get("error")));
            let is_denial = ["Tool execution", "Agent execution stopped"]
                .iter()
                .any(|it| error.starts_with(it));
            // A tool that has run words its error twice: for the model, and more briefly for the screen.
            let invalid = result.clone().filter(|_| display.text() == error);
            match (refusal_in(&error), invalid, &call.action) {
                (Some(refusal), ..) => CallEnd::Refused(refusal),
                _ if is_denial => CallEnd::Denied,
                // One that ran and failed might have changed something.
                (_, Some(_), Action::Shell(_) | Action::Unknown(_)) => CallEnd::Denied,
                (_, Some(result), _) => CallEnd::Invalid(result),
                _ => CallEnd::Ran(result),
            }
        }
        _ => return None,
    };
    Some((record.get("timestamp").time().unwrap_or(reply_at), ending))
}
