//! Decodes text, and keeps what an agent or a user wrote harmless where it is shown.

use std::borrow::Cow;
use std::io::{Read, Write};

/// Characters that move the cursor, start an escape sequence or reorder a line.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn replace_unsafe(text: &str, keep: impl Fn(char) -> bool) -> Cow<'_, str> {
    let is_replaced = |c: char| is_unsafe(c) && !keep(c);
    if !text.contains(is_replaced) {
        return Cow::Borrowed(text);
    }
    let replacement = |c: char| if c.is_whitespace() { ' ' } else { char::REPLACEMENT_CHARACTER };
    Cow::Owned(text.chars().map(|c| if is_replaced(c) { replacement(c) } else { c }).collect())
}

/// `text` as one line that a terminal shows and does not obey.
pub fn line(text: &str) -> Cow<'_, str> {
    replace_unsafe(text, |_| false)
}

/// As [`line`], but line feeds and tabs stay.
pub fn block(text: &str) -> Cow<'_, str> {
    replace_unsafe(text, |c| c == '\n' || c == '\t')
}

/// As [`block`], for output that may end up in a CI job's log.
/// GitHub's runner takes `::` at the start of a line for a command, and `##[` anywhere in it.
pub fn logged(text: &str) -> String {
    let disarm = |line: &str| match line.trim_start().strip_prefix("::") {
        Some(rest) => format!(": :{rest}"),
        None => line.to_owned(),
    };
    block(text).replace("##[", "## [").split_inclusive('\n').map(disarm).collect()
}

/// At most `most` characters of `text`, the last of them an ellipsis if any were cut.
pub fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(at, _)| at).skip(most.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(cut), Some(_)) => Cow::Owned(format!("{}…", &text[..cut])),
        _ => Cow::Borrowed(text),
    }
}

/// "1 loop", "2 loops".
pub fn count(n: impl TryInto<u64>, noun: &str) -> String {
    let n = n.try_into().unwrap_or(u64::MAX);
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// "a, b, c and 4 more".
pub fn short_list<T: std::fmt::Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let named: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(", "),
        rest => format!("{} and {rest} more", named.join(", ")),
    }
}

/// Tells the user something on stderr. Unlike `eprintln!`, it does not panic when stderr is closed.
pub fn tell(message: impl std::fmt::Display) {
    let _ =
        std::io::stderr().write_all(format!("gov: {}\n", logged(&message.to_string())).as_bytes());
}

/// Bytes as text: UTF-8, unless a BOM says UTF-16. If they are malformed, the error is the text with
/// replacement characters.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed { Err(text) } else { Ok(text) }
}

pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    decode(bytes).unwrap_or_else(|text| text)
}

/// As [`decode`], for a stream. Bytes with no BOM pass unchecked.
pub fn decoder(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_do_not_survive() {
        assert_eq!(line("a\x1b[2Jb\r\nc\u{202e}d\u{9b}"), "a\u{fffd}[2Jb  c\u{fffd}d\u{fffd}");
        assert_eq!(block("a\x07\n\tb"), "a\u{fffd}\n\tb");
    }

    #[test]
    fn no_line_is_a_command_to_a_ci_runner() {
        assert_eq!(logged("a::b ##[error]\n  ::error::c\n"), "a::b ## [error]\n: :error::c\n");
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!([shorten("äöü", 3), shorten("äöüß", 3), shorten("", 3)], ["äöü", "äö…", ""]);
    }
}
