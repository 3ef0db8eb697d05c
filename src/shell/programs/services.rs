//! Clients with too many subcommands for the table, in which a verb says what a call does.

use super::call::Call;
use crate::shell::arg::{Arg, Stream};
use crate::shell::walker::Walker;

pub fn in_list(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

const CHANGING: &str = "create delete update put set add remove rm cp mv sync mb rb start stop \
    restart terminate deploy enable disable attach detach modify reboot reset resize patch login";

pub fn note_verb(walker: &mut Walker, call: &Call, reads: bool, verb: &str) -> Stream {
    if in_list(verb, CHANGING) {
        walker.found.write(&format!("{} … {verb}", call.name), "makes changes");
    } else if !reads {
        walker.found.run(call.name, "has a subcommand that is not known to only read");
    }
    Stream::NAMES
}

/// The operands before the first flag that the row does not know, whose value might look like an operand.
fn leading<'a>(call: &'a Call) -> impl Iterator<Item = &'a str> {
    let unknown = call.options.unknown;
    let is_unknown = move |arg: &&Arg| unknown.is_some_and(|flag| arg.shown().starts_with(flag));
    let mut operands = call.options.operands.iter().peekable();
    let known = call.args.iter().take_while(move |arg| !is_unknown(arg));
    known.filter_map(move |arg| operands.next_if(|it| std::ptr::eq(**it, arg))).map(|it| &*it.text)
}

pub fn aws(walker: &mut Walker, call: &Call) -> Stream {
    let mut words = leading(call);
    let (service, operation) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let verb = operation.split('-').next().unwrap_or_default();
    // In other services, a `get-` operation may save a file or make credentials.
    let getting = "configure iam lambda s3api ec2 ecs ssm logs cloudwatch sqs sns route53 glue ce \
        apigatewayv2 cloudformation athena codepipeline secretsmanager dynamodb sts";
    let saving = "get-object get-object-torrent get-object-annotation get-part \
        get-query-result-stream describe-input-device-thumbnail";
    let does_more = in_list(operation, saving)
        || verb == "get" && (operation.ends_with("-token") || operation.ends_with("-credentials"));
    let reads = match verb {
        "get" => in_list(service, getting),
        "query" | "scan" => service == "dynamodb",
        _ => in_list(verb, "describe list ls head filter lookup tail help"),
    };
    note_verb(walker, call, reads && !does_more, verb)
}

/// `gcloud` and `az`: groups, then a verb, then names.
pub fn cloud(walker: &mut Walker, call: &Call) -> Stream {
    let reading = "list describe show get-value get-iam-policy read ls";
    let others = "ssh scp exec execute call invoke submit connect run-command import export unset \
        publish install revoke activate destroy cancel suspend resume get-credentials";
    let reads = |word: &str| {
        in_list(word, reading) || word.starts_with("list-") || word.starts_with("show-")
    };
    let is_verb = |word: &&str| {
        let start = word.split('-').next().unwrap_or_default();
        reads(word) || in_list(word, others) || in_list(start, CHANGING)
    };
    let verb = leading(call).find(is_verb).unwrap_or_default();
    // Further in, these are groups: `az sig gallery-application version delete`.
    let asks_for_info = leading(call).all(|word| in_list(word, "version info"));
    note_verb(walker, call, reads(verb) || asks_for_info, verb)
}

/// `service NAME status`.
pub fn service(walker: &mut Walker, call: &Call) -> Stream {
    let verb = call.args.get(1).map_or("", |verb| &verb.text);
    note_verb(walker, call, verb == "status", verb)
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
