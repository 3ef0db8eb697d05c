//! What a shell command printed, as an agent reports it.

use std::borrow::Cow;

/// Of a longer output only the end is kept.
const MOST_BYTES: usize = 1 << 20;
/// No agent cuts the middle out of a shorter output.
const SHORTEST_CUT: usize = 4000;

/// The output of a command that has ended. It is read only if the command ran tests, and is never stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// Plain text, or JSON as it stands.
    text: Box<str>,
    /// Whether the exit status was 0, if the agent tells.
    pub(super) succeeded: Option<bool>,
    /// The agent shows only the start.
    pub(super) lacks_end: bool,
}

impl Output {
    pub fn new(text: &str, succeeded: Option<bool>) -> Self {
        let start = text.ceil_char_boundary(text.len().saturating_sub(MOST_BYTES));
        Self { text: text[start..].into(), succeeded, lacks_end: false }
    }

    /// For the output of a command that was cut off, or of which the agent shows only the start.
    pub fn lacking_end(self, lacks_end: bool) -> Self {
        Self { lacks_end, ..self }
    }

    /// Whether something before the end may be left out.
    pub(super) fn has_gap(&self) -> bool {
        let length = self.text.len();
        length + 4 > MOST_BYTES
            || length > SHORTEST_CUT
                && ["truncated", "TRUNCATED", "omitted", "left out", "Showing lines"]
                    .iter()
                    .any(|word| self.text.contains(word))
    }

    /// The text with no JSON escapes and no colours.
    pub(super) fn plain(&self) -> String {
        let is_json = !self.text.contains('\n');
        let text = if is_json { Cow::Owned(unescape(&self.text)) } else { (*self.text).into() };
        anstream::adapter::strip_str(&text).to_string()
    }
}

/// The strings of some JSON, each on lines of its own. Adapters pass pieces of JSON, which no parser takes.
fn unescape(json: &str) -> String {
    let (mut text, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = memchr::memchr2(b'\\', b'"', rest.as_bytes()) {
        text.push_str(&rest[..at]);
        let code = || char::from_u32(u32::from_str_radix(rest.get(at + 2..at + 6)?, 16).ok()?);
        let (character, length) = match rest.as_bytes()[at..] {
            [b'"', ..] if text.is_empty() || text.ends_with('\n') => {
                rest = &rest[at + 1..];
                continue;
            }
            [b'"', ..] => ('\n', 1),
            [_, b'n', ..] => ('\n', 2),
            [_, b'r', ..] => ('\r', 2),
            [_, b't', ..] => ('\t', 2),
            [_, b'u', ..] if let Some(character) = code() => (character, 6),
            [_, byte @ (b'"' | b'\\' | b'/'), ..] => (byte.into(), 2),
            _ => ('\\', 1),
        };
        text.push(character);
        rest = &rest[at + length..];
    }
    text + rest
}
