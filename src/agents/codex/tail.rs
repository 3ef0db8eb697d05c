//! Follows one actor's transcript between hooks, for what no hook tells: where a reply ends, exit codes,
//! working folders, polls, and calls that failed or were denied.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::results::{self, Output, PATCH_FAILED};
use super::{script, tools};
use crate::agents::transcript::CallEnd;
use crate::json::Index;
use crate::json::{Document, Json};
use crate::rule::event::Event;
use crate::rule::result::CallResult;
use crate::rule::step::fingerprint;

const MOST_BYTES_READ: u64 = 8 << 20;
/// Of a transcript that is met for the first time, only the latest reply matters.
const FIRST_BYTES_READ: u64 = 256 << 10;
const MOST_CALLS: usize = 64;
const LONGEST_NAME: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
pub struct Tail {
    /// `None` until the transcript is first read.
    offset: Option<u64>,
    /// The model has made a call since the last count of its tokens. A count can come before or after the
    /// hooks of its reply's calls, so only the next call shows that a reply is over.
    in_reply: bool,
    /// The calls of the current reply that have not ended.
    open: Vec<OpenCall>,
    /// The `workdir` of each of its commands, by a hash of the call's id or, in a script, of the command.
    folders: Vec<(u64, Option<String>)>,
}

#[derive(Serialize, Deserialize)]
struct OpenCall {
    id: String,
    is_patch: bool,
}

impl OpenCall {
    fn is_scripted(&self) -> bool {
        self.id.starts_with("exec-")
    }
}

impl Tail {
    pub fn open(&mut self, id: &str, tool: &str) {
        if self.open.len() == MOST_CALLS {
            self.open.remove(0);
        }
        let call = OpenCall { id: id.into(), is_patch: tool == "apply_patch" };
        self.open.extend((id.len() <= LONGEST_NAME).then_some(call));
    }

    /// False if the call has ended already, or has run on past its reply.
    pub fn close(&mut self, id: &str) -> bool {
        self.open.extract_if(.., |call| call.id == id).count() > 0
    }

    pub fn take_folder(&mut self, id: &str, command: &str) -> Option<String> {
        let keys = [id, command].map(fingerprint);
        let at = self.folders.iter().position(|(key, _)| keys.contains(key))?;
        self.folders.remove(at).1
    }

    /// Adds the events of the lines that were written since the last time.
    pub fn read(&mut self, transcript: &Path, events: &mut Vec<Event>) -> io::Result<()> {
        let mut file = File::open(transcript)?;
        let length = file.metadata()?.len();
        let known = self.offset.filter(|&offset| offset <= length);
        let start = match known {
            Some(offset) => offset.max(length.saturating_sub(MOST_BYTES_READ)),
            None => length.saturating_sub(FIRST_BYTES_READ),
        };
        let mut bytes = Vec::with_capacity((length - start) as usize);
        file.seek(SeekFrom::Start(start))?;
        file.take(length - start).read_to_end(&mut bytes)?;
        if known.is_some_and(|offset| offset < start) {
            // Anything may have happened in the part that is skipped.
            self.open.clear();
            events.push(Event::Report);
        }
        let (mut index, mut read, earlier) = (Index::default(), 0, events.len());
        for end in memchr::memchr_iter(b'\n', &bytes) {
            if let Ok((record, _)) = index.parse(&bytes[read..end], 0) {
                self.record(record, events);
            }
            read = end + 1;
        }
        self.offset = Some(start + read as u64);
        if known.is_none() {
            events.truncate(earlier);
            events.push(Event::ReplyEnd);
        }
        Ok(())
    }

    /// A patch that has had no hook by now has failed. A command may still be running.
    pub fn end_reply(&mut self, events: &mut Vec<Event>) {
        let patches = self.open.drain(..).filter(|call| call.is_patch);
        events.extend(patches.filter_map(|call| done(call.id, FAILED)));
        self.folders.clear();
    }

    fn record(&mut self, record: Json<'_>, events: &mut Vec<Event>) {
        let payload = record.get("payload");
        match (record.get("type").word(), payload.get("type").word()) {
            (b"token_usage_record", _) | (b"event_msg", b"token_count" | b"task_started") => {
                self.in_reply = false;
            }
            (b"compacted", _) => events.push(Event::Compaction),
            (b"event_msg", _) => {
                let Some((id, end)) = results::recorded_end(payload) else { return };
                self.close(&id);
                events.extend(done(id, end));
            }
            (b"response_item", b"function_call" | b"custom_tool_call" | b"local_shell_call") => {
                if !std::mem::replace(&mut self.in_reply, true) {
                    self.end_reply(events);
                    events.push(Event::ReplyEnd);
                }
                events.extend(self.call(payload).then_some(Event::Report));
            }
            (b"response_item", b"function_call_output" | b"custom_tool_call_output") => {
                self.output(payload, events);
            }
            (b"response_item", _) if results::is_report(payload) => events.push(Event::Report),
            _ => {}
        }
    }

    /// Notes the folders of its commands, and returns whether it polls.
    fn call(&mut self, call: Json<'_>) -> bool {
        let name = call.get("name");
        if !name.is("exec") {
            let arguments = call.get("arguments").str().unwrap_or_default();
            let folder = Document::parse(&arguments).root().get("workdir").string();
            self.keep_folder(&call.get("call_id").text(), folder);
            return name.is("write_stdin") || name.is("wait");
        }
        let text = call.get("input").text();
        let calls = script::calls(&text);
        for input in calls.iter().filter_map(|call| call.input.as_ref()) {
            if let Some(command) = input["cmd"].as_str() {
                self.keep_folder(command, input["workdir"].as_str().map(String::from));
            }
        }
        calls.iter().any(|call| call.tool == "write_stdin")
    }

    fn keep_folder(&mut self, key: &str, folder: Option<String>) {
        let entry = (fingerprint(key), folder.filter(|folder| folder.len() <= LONGEST_NAME));
        self.folders.extend((self.folders.len() < MOST_CALLS).then_some(entry));
    }

    /// No hook follows a call that was denied, that failed to start, or that goes on in the background.
    fn output(&mut self, payload: Json<'_>, events: &mut Vec<Event>) {
        let (id, output) = (payload.get("call_id").text(), payload.get("output"));
        if self.close(&id) {
            match results::output(output) {
                Output::Ended(end) => events.extend(done(id, end)),
                Output::Malformed => events.extend(done(id, FAILED)),
                Output::Running => {}
            }
        } else if self.open.iter().any(OpenCall::is_scripted) {
            // A call made by a script has no output of its own, only the script's.
            let text = output.raw();
            if tools::is_denial(&text) {
                let denied = self.open.extract_if(.., |call| call.is_scripted());
                events.extend(denied.filter_map(|call| done(call.id, CallEnd::Denied)));
            } else if text.contains(PATCH_FAILED) {
                let patch = self.open.extract_if(.., |call| call.is_patch).next();
                events.extend(patch.and_then(|call| done(call.id, FAILED)));
            } else if text.contains("Script running with cell ID") {
                self.open.retain(|call| !call.is_scripted());
            }
        }
    }
}

const FAILED: CallEnd = CallEnd::Ran(Some(CallResult::FAILED));

fn done(id: String, end: CallEnd) -> Option<Event> {
    end.done(Some(id)).map(Event::Done)
}
