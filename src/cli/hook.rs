//! `gov hook`: what an agent's hook runs. It starts before every tool call, so it bypasses the flag parser.
//!
//! It always ends with 0, since the agents take other statuses as verdicts.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::agents::{self, Agent};
use crate::rule::event::Event;
use crate::rule::judge::Answer;
use crate::rule::step::Verdict;
use crate::socket::client::Client;
use crate::socket::protocol::{self, LARGEST_PAYLOAD};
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
    let reply = read
        .and_then(|()| client.ask(&topic, &payload))
        .unwrap_or_else(|error| fall_back(agent, &client, &payload, &error));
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

/// With no verdict a call goes ahead, except while gathering.
fn fall_back(agent: &dyn Agent, client: &Client, payload: &[u8], error: &io::Error) -> String {
    let reason = format!("a hook of {} got no verdict from gov run: {error}", agent.info().title);
    client.note_missed(&reason);
    let may_be_call = || {
        let parsed = agent
            .hook_parser(Some(&client.run_dir), Default::default())
            .parse_text(&text::decode_lossy(payload));
        parsed
            .is_none_or(|parsed| parsed.events.iter().any(|event| matches!(event, Event::Call(_))))
    };
    if client.is_gathering() && may_be_call() {
        text::tell(format_args!("{reason}. The call is refused, since this phase is read-only"));
        let message =
            "READ_ONLY: nothing may be changed in this phase, and gov could not judge this call.";
        agent.render(&Answer { verdict: Verdict::Refused, message: message.into() }, "").to_string()
    } else {
        text::tell(format_args!("{reason}. The call goes ahead ungoverned"));
        String::new()
    }
}
