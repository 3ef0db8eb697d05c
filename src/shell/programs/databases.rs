//! Clients of databases, which read or write by the statements that they are given.

use super::call::Call;
use super::services::{in_list, note_verb};
use crate::shell::arg::{Arg, Stream};
use crate::shell::walker::Walker;

const MAX_QUERY: usize = 8 << 10;
const CHANGING: &str = "insert update delete create drop alter truncate grant revoke merge";
/// Keywords, types and built-in functions that may come before `(`. Another function may write.
const BEFORE_BRACKET: &str = "select from where and or not in exists any all as on using join by \
    over filter having when then else distinct union explain lateral between numeric varchar cast \
    count sum min max avg round abs length lower upper left right substring trim concat coalesce \
    nullif now age date date_trunc extract to_char array_agg string_agg group_concat row_number version \
    database current_database current_setting jsonb_pretty pg_size_pretty pg_database_size \
    pg_relation_size pg_total_relation_size pg_table_size pg_indexes_size greatest least floor ceil \
    replace split_part ifnull rank dense_rank lag lead json_agg jsonb_agg jsonb_array_length";

/// `psql` and `mysql`.
pub fn sql(walker: &mut Walker, call: &Call) -> Stream {
    let scripts = || call.options.values("-c --command -e --execute");
    let is_psql = call.name == "psql";
    let reads = |script: &Arg| {
        script.known().is_some_and(|text| is_query(text) || is_psql && describes(text))
    };
    // A longer script would take too long to check.
    if scripts().map(|script| script.text.len()).sum::<usize>() > MAX_QUERY {
        walker.found.run(call.name, "has a script that is too long to follow");
    } else if let Some(verb) =
        scripts().flat_map(|it| verbs(&it.text)).find(|verb| in_list(verb, CHANGING))
    {
        walker.found.write(&format!("{} … {verb}", call.name), "changes a database");
    } else if !scripts().all(reads) || scripts().next().is_none() && !call.options.has("-l --list")
    {
        walker.found.run(call.name, "is a read only with plain queries on its command line");
    }
    Stream::default()
}

/// The first word of each statement.
fn verbs(script: &str) -> impl Iterator<Item = &str> {
    script.split(';').filter_map(|statement| statement.split_whitespace().next())
}

/// One of psql's own listings, such as `\dt` or `\d+ users`.
fn describes(script: &str) -> bool {
    script.trim().strip_prefix('\\').is_some_and(|rest| {
        let name = rest.split([' ', '+']).next().unwrap_or_default();
        (name.starts_with('d') || matches!(name, "l" | "list" | "conninfo" | "z"))
            && !rest.contains(['\\', '`', '\n'])
    })
}

/// Quoted text is checked as if it were code, so that no dialect's quoting can hide a statement.
fn is_query(script: &str) -> bool {
    let script = script.trim_end().trim_end_matches("\\G").to_ascii_lowercase();
    let script = &script.replace("show create ", "show ");
    let is_word = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "_$.\"`".contains(c);
    let mut before_brackets = script.rsplit('(').skip(1);
    let mut words = script.split(|c: char| !c.is_ascii_alphabetic() && c != '_');
    !["\\", "--", "/*", "#"].iter().any(|mark| script.contains(mark))
        && verbs(script).all(|verb| in_list(verb, "select show explain describe desc with table"))
        && !words.any(|word| in_list(word, CHANGING) || in_list(word, "into execute refresh next"))
        && before_brackets.all(|text| {
            let name = text.trim_end().rsplit(|c| !is_word(c)).next().unwrap_or_default();
            name.is_empty() || in_list(name, BEFORE_BRACKET)
        })
}

pub fn redis(walker: &mut Walker, call: &Call) -> Stream {
    let reading = "ping info get mget keys scan exists type ttl pttl dbsize strlen hget hgetall \
        hmget hkeys hlen llen lrange lindex smembers scard sismember zrange zcard zscore xlen \
        xrange getrange hexists hscan hvals sscan xinfo xpending xrevrange zcount zrangebyscore \
        zrank zrevrange lastsave role";
    let command = call.tail().first().map(|command| &*command.text);
    let second = call.tail().get(1).map_or("", |word| &word.text);
    match command {
        Some(group) if in_list(group, "config client slowlog memory") => {
            note_verb(walker, call, in_list(second, "get list len usage stats"), second)
        }
        Some(command) if in_list(command, "del flushall flushdb hset lpush rpush expire incr") => {
            walker.found.write(&format!("{} {command}", call.name), "makes changes");
            Stream::default()
        }
        Some(command) => note_verb(walker, call, in_list(command, reading), command),
        None => note_verb(walker, call, call.options.has("--scan"), ""),
    }
}

fn sqlite_reads(statement: &str) -> bool {
    let mut words = statement.split_whitespace();
    match words.next() {
        Some(verb) if in_list(verb, "pragma") => {
            let listings = "table_info table_list index_list index_info foreign_key_list";
            words.next().and_then(|it| it.split('(').next()).is_some_and(|it| in_list(it, listings))
        }
        Some(verb) => in_list(verb, "select explain .tables .schema .indexes .dump"),
        None => true,
    }
}

/// Even a query makes the database if it is missing, so only `-readonly` can be a read.
pub fn sqlite(walker: &mut Walker, call: &Call) -> Stream {
    let scripts = call.options.operands.get(1..).unwrap_or_default();
    let mut statements = scripts.iter().flat_map(|script| verbs(&script.text));
    let calls_out = |script: &&Arg| {
        let text = script.text.to_ascii_lowercase();
        script.known().is_none()
            || ["writefile", "edit", "load_extension", "\n."].iter().any(|it| text.contains(it))
    };
    if let Some(verb) = statements.find(|it| in_list(it, CHANGING)) {
        walker.found.write(&format!("{} … {verb}", call.name), "changes a database");
    } else if !call.options.has("-readonly --readonly")
        || scripts.is_empty()
        || scripts.iter().any(calls_out)
        || !scripts.iter().flat_map(|script| script.text.split(';')).all(sqlite_reads)
    {
        walker.found.run(call.name, "is a read only with `-readonly` and plain queries");
    }
    Stream::default()
}
