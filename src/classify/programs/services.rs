//! Clients with too many subcommands for the table, in which a verb says what a call does.

use super::Call;
use crate::classify::arg::{Arg, Stream};
use crate::classify::walk::Walker;

fn among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

const CHANGING: &str = "create delete update put set add remove rm cp mv sync mb rb start stop \
    restart terminate deploy enable disable attach detach modify reboot reset resize patch login";

fn verdict(walker: &mut Walker, call: &Call, reads: bool, verb: &str) -> Stream {
    if among(verb, CHANGING) {
        walker.found.write(&format!("{} … {verb}", call.name), "makes changes");
    } else if !reads {
        walker.found.run(call.name, "has a subcommand that is not known to only read");
    }
    Stream::NAMES
}

/// The operands before the first flag that the row does not know, whose value might pass for one.
fn leading<'a>(call: &'a Call) -> impl Iterator<Item = &'a str> {
    let unknown = call.options.unknown;
    let is_unknown = move |arg: &&Arg| unknown.is_some_and(|flag| arg.shown().starts_with(flag));
    let mut operands = call.options.operands.iter().peekable();
    let known = call.args.iter().take_while(move |arg| !is_unknown(arg));
    known.filter_map(move |arg| operands.next_if(|it| std::ptr::eq(**it, arg))).map(|it| &*it.text)
}

pub fn aws(walker: &mut Walker, call: &Call) -> Stream {
    let operation = leading(call).nth(1).unwrap_or_default();
    let verb = operation.split('-').next().unwrap_or_default();
    // Some other `get-` operations save a file or make credentials.
    let gets = "get-caller-identity get-parameter get-parameters get-parameters-by-path get-item \
        get-log-events get-function get-function-configuration get-role get-user get-policy \
        get-policy-version get-role-policy get-bucket-policy get-bucket-location get-template \
        get-metric-statistics get-metric-data get-queue-attributes get-secret-value get";
    let reads = among(verb, "describe list ls head filter lookup tail query scan help");
    verdict(walker, call, reads || among(operation, gets), verb)
}

/// `gcloud` and `az`: groups, then a verb, then names.
pub fn cloud(walker: &mut Walker, call: &Call) -> Stream {
    let reading = "list describe show get-value get-iam-policy read ls version info";
    let others = "ssh scp exec execute call invoke submit connect run-command import export";
    let is_verb = |word: &&str| [reading, CHANGING, others].iter().any(|list| among(word, list));
    let verb = leading(call).find(is_verb).unwrap_or_default();
    verdict(walker, call, among(verb, reading), verb)
}

pub fn redis(walker: &mut Walker, call: &Call) -> Stream {
    let reading = "ping info get mget keys scan exists type ttl pttl dbsize strlen hget hgetall \
        hmget hkeys hlen llen lrange lindex smembers scard sismember zrange zcard zscore xlen xrange";
    let command = call.tail().first().map(|command| &*command.text);
    match command {
        Some(command) if among(command, "del flushall flushdb hset lpush rpush expire incr") => {
            walker.found.write(&format!("{} {command}", call.name), "makes changes");
            Stream::default()
        }
        Some(command) => verdict(walker, call, among(command, reading), command),
        None => verdict(walker, call, call.options.has("--scan"), ""),
    }
}

/// Even a query makes the database if it is missing, so only `-readonly` can be a read.
pub fn sqlite(walker: &mut Walker, call: &Call) -> Stream {
    let scripts = call.options.operands.get(1..).unwrap_or_default();
    let statements = || {
        let all = scripts.iter().flat_map(|script| script.text.split(';'));
        all.filter_map(|statement| statement.split_whitespace().next())
    };
    let calls_out = |script: &&Arg| {
        let text = script.text.to_ascii_lowercase();
        script.known().is_none()
            || ["writefile", "edit", "load_extension", "\n."].iter().any(|it| text.contains(it))
    };
    if let Some(verb) = statements().find(|it| among(it, "insert update delete create drop alter"))
    {
        walker.found.write(&format!("{} … {verb}", call.name), "changes a database");
    } else if !call.options.has("-readonly --readonly")
        || scripts.is_empty()
        || scripts.iter().any(calls_out)
        || !statements().all(|verb| among(verb, "select explain .tables .schema .indexes .dump"))
    {
        walker.found.run(call.name, "is a read only with `-readonly` and plain queries");
    }
    Stream::default()
}

/// `service NAME status`.
pub fn service(walker: &mut Walker, call: &Call) -> Stream {
    let verb = call.args.get(1).map_or("", |verb| &verb.text);
    verdict(walker, call, verb == "status", verb)
}

pub fn sysctl(walker: &mut Walker, call: &Call) -> Stream {
    if call.options.operands.iter().any(|operand| operand.text.contains('=')) {
        walker.found.write(call.name, "sets a value");
    }
    Stream::NAMES
}

/// In `tmux`, `;` begins another command and `#(…)` in a format runs one.
pub fn tmux(walker: &mut Walker, call: &Call) -> Stream {
    if call.args.iter().any(|arg| arg.text.ends_with(';') || arg.text.contains("#(")) {
        walker.found.run(call.name, "is followed by another command");
    } else if ["capture", "display"].iter().any(|it| call.name.contains(it))
        && !call.options.has("-p")
    {
        walker.found.write(call.name, "prints only with `-p`, and else changes the session");
    }
    Stream::NAMES
}
