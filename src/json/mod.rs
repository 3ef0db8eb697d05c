//! The JSON reader for hook payloads, tool inputs and transcripts.
//!
//! The text is indexed in one pass, and a value is decoded only when it is asked for. Agents change their
//! formats, so a value of an unexpected type reads as absent.

mod index;

use std::borrow::Cow;

use serde::de::{Deserializer, Visitor};

use chrono::{DateTime, Utc};
use index::Node;
pub use index::{SyntaxError, next_byte};

/// The index of one value. Reusing it saves allocations.
#[derive(Debug, Default)]
pub struct Index(Vec<Node>);

impl Index {
    /// The value that starts at `at`, and the offset after it. `text` is shorter than 4 GiB.
    pub fn parse<'a>(
        &'a mut self,
        text: &'a [u8],
        at: usize,
    ) -> Result<(Json<'a>, usize), SyntaxError> {
        let end = index::build(&mut self.0, text, at)?;
        Ok((Json { text, nodes: &self.0 }, end))
    }
}

/// A text that holds one JSON value, with its index.
pub struct Document<'a>(&'a [u8], Index);

impl<'a> Document<'a> {
    /// If `text` is not JSON, the root is absent.
    pub fn parse(text: &'a str) -> Self {
        let (text, mut index) = (text.as_bytes().trim_ascii_end(), Index::default());
        if !index.parse(text, 0).is_ok_and(|(_, end)| end == text.len()) {
            index.0.clear();
        }
        Self(text, index)
    }

    pub fn root(&self) -> Json<'_> {
        Json { text: self.0, nodes: &self.1.0 }
    }
}

/// A value, or the absence of one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Json<'a> {
    text: &'a [u8],
    nodes: &'a [Node],
}

impl<'a> Json<'a> {
    /// The value as JSON text that may not be UTF-8, which is enough to hash it.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.nodes
            .first()
            .map_or(b"null", |node| &self.text[node.start as usize..node.end as usize])
    }

    /// The values directly inside, if this one opens with `bracket`. In an object, keys come between.
    #[inline]
    fn inside(self, bracket: u8) -> impl Iterator<Item = Self> {
        let mut rest = if self.bytes()[0] == bracket { &self.nodes[1..] } else { &[] };
        std::iter::from_fn(move || {
            let nodes = rest.split_off(..rest.first()?.span as usize)?;
            Some(Self { nodes, ..self })
        })
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.inside(b'[')
    }

    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (Self, Self)> {
        let mut inside = self.inside(b'{');
        std::iter::from_fn(move || inside.next().zip(inside.next()))
    }

    #[inline]
    pub fn get(self, key: &str) -> Self {
        self.entries().find(|(name, _)| name.is(key)).map_or_else(Self::default, |(_, value)| value)
    }

    /// This value, or `other` if it is absent or null.
    pub fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    pub fn exists(self) -> bool {
        self.bytes()[0] != b'n'
    }

    pub fn is_true(self) -> bool {
        self.bytes()[0] == b't'
    }

    /// A string as it stands between its quotes, not unescaped, which is enough for names and ids. Otherwise empty.
    #[inline]
    pub fn word(self) -> &'a [u8] {
        match self.bytes() {
            [b'"', word @ .., _] => word,
            _ => b"",
        }
    }

    #[inline]
    pub fn is(self, word: &str) -> bool {
        let own = self.word();
        // Most keys differ in length or in their first letter, which spares a call of `memcmp`.
        own.len() == word.len() && own.first() == word.as_bytes().first() && own == word.as_bytes()
    }

    /// The value as JSON text.
    pub fn raw(self) -> Cow<'a, str> {
        utf8_lossy(self.bytes())
    }

    pub fn str(self) -> Option<Cow<'a, str>> {
        match self.bytes() {
            [b'"', word @ .., _] if !word.contains(&b'\\') => Some(utf8_lossy(word)),
            quoted @ [b'"', ..] => serde_json::Deserializer::from_slice(quoted)
                .deserialize_bytes(Unescape)
                .ok()
                .map(Cow::Owned),
            _ => None,
        }
    }

    /// A string that is not empty.
    pub fn string(self) -> Option<String> {
        self.str().filter(|text| !text.is_empty()).map(Cow::into_owned)
    }

    /// A string, or the `text` of each part in a list, one a line.
    pub fn text(self) -> String {
        let parts = || self.items().filter_map(|part| part.get("text").or(part).str());
        self.string().unwrap_or_else(|| parts().collect::<Vec<_>>().join("\n"))
    }

    pub fn number(self) -> Option<u64> {
        // Some gateways write counts as "12" or 12.0.
        let digits = if self.word().is_empty() { self.bytes() } else { self.word() };
        let digit = |sum: u64, byte: &u8| {
            sum.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())
        };
        digits.strip_suffix(b".0").unwrap_or(digits).iter().try_fold(0, digit)
    }

    /// A count of tokens, held far above any real one and low enough that sums do not overflow.
    pub fn known_count(self) -> Option<u64> {
        self.number().map(|count| count.min(1 << 40))
    }

    /// A count that agents leave out when it is 0.
    pub fn count(self) -> u64 {
        self.known_count().unwrap_or(0)
    }

    /// A cost above 0. Agents record 0 for a model whose price they do not know.
    pub fn dollars(self) -> Option<f64> {
        self.raw().parse().ok().filter(|dollars| *dollars > 0.0 && *dollars < 1e9)
    }

    /// An ISO 8601 time with an offset, or milliseconds since 1970.
    pub fn time(self) -> Option<DateTime<Utc>> {
        const YEAR_10000_MS: u64 = 253_402_300_800_000;
        match self.word() {
            b"" => DateTime::from_timestamp_millis(
                self.number().filter(|&ms| ms < YEAR_10000_MS)? as i64
            ),
            word => {
                let word = std::str::from_utf8(word).ok()?;
                // Slower, and takes an offset with no colon too.
                let relaxed =
                    || word.parse().ok().filter(|_| word.as_bytes().get(4) == Some(&b'-'));
                Some(DateTime::parse_from_rfc3339(word).ok().or_else(relaxed)?.to_utc())
            }
        }
    }
}

fn utf8_lossy(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

/// Unescapes a string as bytes, since JavaScript can cut one between surrogates, which a `str` refuses.
struct Unescape;

impl Visitor<'_> for Unescape {
    type Value = String;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(utf8_lossy(bytes).into_owned())
    }
}

#[cfg(test)]
mod tests;
