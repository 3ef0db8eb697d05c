//! `gov hook`: what an agent's hook runs. It starts before every tool call, so it bypasses the flag parser.
//!
//! It always ends with 0, since the agents take other statuses as verdicts.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::agents::install::INSTALLED;
use crate::agents::{self, Agent, HookInput};
use crate::install::{self, host};
use crate::json::Document;
use crate::ledger::{Store, StoreError};
use crate::rule::command::Command;
use crate::rule::judge::Answer;
use crate::rule::step::Verdict;
use crate::run::socket::client::Client;
use crate::run::socket::protocol::{self, LARGEST_PAYLOAD};
use crate::text;

fn print_usage() {
    text::tell(format_args!(
        "`gov hook AGENT [--socket PATH]` is run by an agent's hooks, with the payload on stdin.\n\
         AGENT is {}. Example: gov hook {} < payload.json",
        agents::listed(|info| info.name, "or"),
        agents::ALL[0].info().name
    ));
}

pub fn run(args: &[OsString]) {
    if let [name, flag, flags @ ..] = args
        && flag == INSTALLED
        && let Some(agent) = name.to_str().and_then(agents::named)
    {
        return print(&installed_hook(agent, flags));
    }
    let (name, client) = match args {
        [name] => (name, Client::surrounding()),
        [name, flag, socket] if flag == "--socket" => (name, Client::of_socket(Path::new(socket))),
        _ => return print_usage(),
    };
    let Some(agent) = name.to_str().and_then(agents::named) else { return print_usage() };
    let mut payload = Vec::with_capacity(1 << 16);
    let read = read_payload(&mut payload);
    let Some(client) = client else {
        return text::tell("this hook is not inside `gov run`, so the call is not governed");
    };
    let topic = [protocol::HOOK, agent.info().name].join(" ");
    let reply = read.and_then(|()| client.ask(&topic, &payload)).unwrap_or_else(|error| {
        let reason =
            format!("a hook of {} got no verdict from gov run: {error}", agent.info().title);
        client.note_missed(&reason);
        fall_back(agent, &payload, &reason, client.is_gathering())
    });
    print(&reply);
}

fn installed_hook(agent: &'static dyn Agent, flags: &[OsString]) -> String {
    let mut payload = Vec::with_capacity(1 << 16);
    let read = read_payload(&mut payload);
    let folder = flags.iter().skip_while(|flag| *flag != "--dir").nth(1);
    let Some(store) = folder.map(|it| Store::at(it.into())).or_else(|| Store::locate().ok()) else {
        return fall_back(agent, &payload, &StoreError::NoHome.to_string(), false);
    };
    // No step may count twice: a run has hooks of its own, and so may the user, beside a project's.
    let is_in_run = Client::surrounding().is_some_and(|client| client.run_dir.socket().exists());
    let is_projects = flags.iter().any(|flag| flag == "--project");
    let text = text::decode_lossy(&payload);
    let document = Document::parse(&text);
    if let Some(reply) = install::guests::reply(agent, &document) {
        return reply;
    }
    if is_in_run || is_projects && install::hooks_run(agent, false) {
        return String::new();
    }
    install::upkeep::archive_if_due(&store);
    host::handle(&store, agent, read.map(|()| &document)).unwrap_or_else(|failure| {
        let reason =
            format!("a hook of {} got no verdict: {:#}", agent.info().title, failure.error);
        fall_back(agent, &payload, &reason, failure.is_gathering)
    })
}

fn print(reply: &str) {
    let mut stdout = io::stdout();
    let _ = stdout.write_all(reply.as_bytes()).and_then(|()| stdout.flush());
}

fn read_payload(payload: &mut Vec<u8>) -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    if stdin.by_ref().take(LARGEST_PAYLOAD as u64).read_to_end(payload)? < LARGEST_PAYLOAD {
        return Ok(());
    }
    // Reads the rest, up to a limit, so that the agent does not get a broken pipe.
    match io::copy(&mut stdin.take(8 * LARGEST_PAYLOAD as u64), &mut io::sink())? {
        0 => Ok(()),
        _ => Err(protocol::too_large()),
    }
}

/// With no verdict a call or a prompt goes ahead, unless that would end read-only or keep it from beginning.
fn fall_back(agent: &dyn Agent, payload: &[u8], reason: &str, is_gathering: bool) -> String {
    let parsed =
        agent.hook_parser(None, Default::default()).parse_text(&text::decode_lossy(payload));
    if parsed.as_ref().and_then(HookInput::prompt).and_then(Command::parse).is_some() {
        let notice = format!("gov: this prompt was held back, since {}", text::line(reason));
        return agent.block_prompt(&notice).to_string();
    }
    if !is_gathering || parsed.is_some_and(|parsed| !parsed.has_call()) {
        text::tell(format_args!("{reason}. The call goes ahead ungoverned"));
        return String::new();
    }
    text::tell(format_args!("{reason}. The call is refused, since this phase is read-only"));
    let message =
        "READ_ONLY: nothing may be changed in this phase, and gov could not judge this call.";
    let refusal =
        Answer { verdict: Verdict::Refused, message: message.into(), ..Answer::default() };
    agent.render(&refusal, "PreToolUse").to_string()
}
