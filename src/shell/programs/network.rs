//! Clients whose requests read or change what a server holds.

use super::call::Call;
use crate::shell::arg::{Arg, Stream, UNKNOWN};
use crate::shell::walker::Walker;

pub fn curl(walker: &mut Walker, call: &Call) -> Stream {
    let options = call.options;
    let sends = options.given("-d --data --data-raw --data-binary --data-ascii --data-urlencode");
    if let (Some(flag), false) = ({ sends }.next(), options.has("-G --get")) {
        walker.found.write(&format!("curl {}", flag.name), "sends data to a server");
    }
    let can_write = |it: &Arg| it.text.contains("%output{") || it.text.starts_with('@');
    if options.values("-w --write-out").any(can_write) {
        walker.found.run("curl -w", "has a format that can write to a file");
    }
    // With the other protocols, such as `dict` and `gopher`, an address can hold any command.
    let is_unusual = |url: &Arg| {
        let scheme = url.text.split_once("://").map_or("", |(scheme, _)| scheme);
        let is_scheme = scheme.chars().all(|c| c.is_ascii_alphabetic());
        is_scheme
            && !matches!(&*scheme.to_ascii_lowercase(), "" | "http" | "https" | "file" | "ftp")
    };
    if options.operands.iter().copied().chain(options.values("--url")).any(is_unusual) {
        walker.found.run(call.name, "uses a protocol whose requests can make changes");
    }
    Stream::default()
}

pub fn wget(walker: &mut Walker, call: &Call) -> Stream {
    if !call.options.has("-O --output-document --spider") {
        walker.found.write(call.name, "saves what it downloads");
    }
    Stream::default()
}

/// A field turns the request into a POST. That is how GraphQL is read, too.
pub fn gh_api(walker: &mut Walker, call: &Call) -> Stream {
    let options = call.options;
    let mut fields = options.values("-f --raw-field -F --field").peekable();
    let method = options.values("-X --method").last().map(|it| it.text.to_ascii_uppercase());
    let is_graphql = options.operands.first().is_some_and(|endpoint| endpoint.text == "graphql");
    let has_body = fields.peek().is_some() || options.has("--input");
    match method.as_deref() {
        None | Some("POST" | "GET") if is_graphql => {
            let mut queries = fields.filter_map(|it| it.text.strip_prefix("query=")).peekable();
            let mut is_shown = queries.peek().is_some() && !options.has("--input");
            for query in queries {
                let mut words = query.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                if words.any(|word| word == "mutation") {
                    walker.found.write(call.name, "sends a GraphQL mutation");
                }
                is_shown &= !query.trim_start().starts_with(['@', UNKNOWN]);
            }
            if !is_shown {
                walker.found.run(call.name, "sends a GraphQL request that the text does not show");
            }
        }
        Some("GET" | "HEAD") => {}
        None if !has_body => {}
        None => walker.found.write(call.name, "sends a POST when it has a field or a body"),
        Some(_) => {
            walker.found.write(&format!("{} -X", call.name), "sends a request that is no GET")
        }
    }
    Stream::NAMES
}
