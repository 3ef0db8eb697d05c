//! JSON that is checked and indexed in one pass, and decoded only where it is asked for.
//!
//! Most of a transcript is long strings full of escapes, which nothing here needs. Stepping over them
//! sixteen bytes at a time is what makes a scan of a whole history fast. Agents change their shapes, so
//! a value of another type reads as absent.

use std::borrow::Cow;

use wide::u8x16;

use crate::agents::fields;
use crate::rule::step::Time;

/// A value or a key. The nodes inside an object or array follow its own.
#[derive(Clone, Copy, Debug)]
struct Node {
    start: u32,
    end: u32,
    /// How many nodes it spans, itself included. While it is open, the index of the node around it.
    span: u32,
}

/// The index of one value. Its memory serves for the next.
#[derive(Debug, Default)]
pub struct Index(Vec<Node>);

/// Where the text stops being JSON. If that is its end, the text was cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub at: usize,
}

const OUTERMOST: u32 = u32::MAX;

impl Index {
    /// The value that starts at `at`, and the offset after it. `text` is shorter than 4 GiB.
    pub fn parse<'a>(
        &'a mut self,
        text: &'a [u8],
        mut at: usize,
    ) -> Result<(Json<'a>, usize), Fault> {
        let nodes = &mut self.0;
        nodes.clear();
        let (mut open, mut in_object) = (OUTERMOST, false);
        let leaf =
            |start: usize, end: usize| Node { start: start as u32, end: end as u32, span: 1 };
        loop {
            if in_object {
                if next_byte(text, &mut at)? != b'"' {
                    return Err(Fault { at });
                }
                let end = string_end(text, at + 1)?;
                nodes.push(leaf(at, end));
                at = end;
                if next_byte(text, &mut at)? != b':' {
                    return Err(Fault { at });
                }
                at += 1;
            }
            match next_byte(text, &mut at)? {
                bracket @ (b'{' | b'[') => {
                    nodes.push(Node { start: at as u32, end: 0, span: open });
                    (open, in_object, at) = (nodes.len() as u32 - 1, bracket == b'{', at + 1);
                    if !matches!(next_byte(text, &mut at)?, b'}' | b']') {
                        continue;
                    }
                }
                first => {
                    let end =
                        if first == b'"' { string_end(text, at + 1) } else { word_end(text, at) }?;
                    nodes.push(leaf(at, end));
                    at = end;
                }
            }
            // A value is complete: close what ends with it, up to the next comma.
            loop {
                if open == OUTERMOST {
                    return Ok((Json { text, nodes }, at));
                }
                match (next_byte(text, &mut at)?, in_object) {
                    (b',', _) => break at += 1,
                    (b'}', true) | (b']', false) => at += 1,
                    _ => return Err(Fault { at }),
                }
                let span = nodes.len() as u32 - open;
                let node = &mut nodes[open as usize];
                node.end = at as u32;
                open = std::mem::replace(&mut node.span, span);
                in_object =
                    nodes.get(open as usize).is_some_and(|node| text[node.start as usize] == b'{');
            }
        }
    }
}

/// Moves `at` past white space, to the byte that it returns.
#[inline(always)]
pub fn next_byte(text: &[u8], at: &mut usize) -> Result<u8, Fault> {
    loop {
        match text.get(*at) {
            Some(&byte) if byte > b' ' || !byte.is_ascii_whitespace() => return Ok(byte),
            Some(_) => *at += 1,
            None => return Err(Fault { at: text.len() }),
        }
    }
}

/// The end of a number, `true`, `false` or `null`.
fn word_end(text: &[u8], at: usize) -> Result<usize, Fault> {
    let rest = &text[at..];
    let word: &[u8] = match rest[0] {
        b't' => b"true",
        b'f' => b"false",
        b'n' => b"null",
        b'-' | b'0'..=b'9' => {
            let in_number =
                |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-');
            return Ok(at + rest.iter().take_while(in_number).count());
        }
        _ => return Err(Fault { at }),
    };
    match rest.starts_with(word) {
        true => Ok(at + word.len()),
        false => Err(Fault { at: if word.starts_with(rest) { text.len() } else { at } }),
    }
}

/// The offset after the quote that closes the string whose contents start at `at`.
#[inline(always)]
fn string_end(text: &[u8], mut at: usize) -> Result<usize, Fault> {
    loop {
        at = next_stop(text, at);
        if text.get(at) != Some(&b'"') {
            return Err(Fault { at });
        }
        let backslashes = text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
        at += 1;
        if backslashes % 2 == 0 {
            return Ok(at);
        }
    }
}

/// The next control character or quote, though most quotes after a lone backslash are passed over.
#[inline(always)]
fn next_stop(text: &[u8], mut at: usize) -> usize {
    while let Some(bytes) = text.get(at.wrapping_sub(2)..).and_then(<[u8]>::first_chunk::<18>) {
        // Patterns, since they are always three loads. Built lane by lane, the scan can be five times slower.
        let ([two_back @ .., _, _], [_, one_back @ .., _], [_, _, here @ ..]) =
            (bytes, bytes, bytes);
        let is = |lanes: &[u8; 16], byte| u8x16::from_array(*lanes).simd_eq(u8x16::splat(byte));
        let escaped = is(one_back, b'\\') & !is(two_back, b'\\');
        let lanes = u8x16::from_array(*here);
        let control = lanes.min(u8x16::splat(0x1f)).simd_eq(lanes);
        match (is(here, b'"') & !escaped | control).to_bitmask() {
            0 => at += 16,
            stops => return at + stops.trailing_zeros() as usize,
        }
    }
    at + text[at..].iter().take_while(|&&byte| byte != b'"' && byte >= b' ').count()
}

/// A value, or the absence of one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Json<'a> {
    text: &'a [u8],
    nodes: &'a [Node],
}

impl<'a> Json<'a> {
    #[inline]
    fn bytes(self) -> &'a [u8] {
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

    /// A string as it is spelt between its quotes, which serves for names and ids. Otherwise empty.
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
        fields::lossy(self.bytes())
    }

    pub fn str(self) -> Option<Cow<'a, str>> {
        match self.bytes() {
            [b'"', word @ .., _] if !word.contains(&b'\\') => Some(fields::lossy(word)),
            quoted @ [b'"', ..] => fields::unquote(quoted),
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

    /// An ISO 8601 time with an offset, or milliseconds since 1970.
    pub fn time(self) -> Option<Time> {
        const YEAR_10000_MS: u64 = 253_402_300_800_000;
        match self.word() {
            b"" => {
                Time::from_timestamp_millis(self.number().filter(|&ms| ms < YEAR_10000_MS)? as i64)
            }
            word => {
                let word = std::str::from_utf8(word).ok()?;
                // Slower, and takes an offset with no colon too.
                let relaxed =
                    || word.parse().ok().filter(|_| word.as_bytes().get(4) == Some(&b'-'));
                Some(chrono::DateTime::parse_from_rfc3339(word).ok().or_else(relaxed)?.to_utc())
            }
        }
    }
}

#[cfg(test)]
mod tests;
