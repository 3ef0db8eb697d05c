//! Hides what is marked as a secret: by the words around it, by its issuer's prefix, by looking random,
//! or by being the value of a variable with a telling name.

use std::ops::Range;

use super::harmless::{self, among};
use super::variables;

pub const HIDDEN: &str = "[redacted]";
const PREFIXES: &str = "sk- sk_ rk- rk_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- \
    glptt- glcbt- xoxb- xoxp- xoxa- xoxr- xoxs- xapp- npm_ pypi- hf_ dop_v1_ shpat_ shpss_ whsec_ \
    ya29. AIza SG. hvs. gsk_ xai- AKIA ASIA eyJ";

/// With `short_flags`, the value of a flag such as `-p` is taken for a password, too.
pub fn hide(text: &str, short_flags: bool) -> String {
    let text = variables::hide(text);
    let (mut shown, mut copied, mut at) = (String::new(), 0, 0);
    while let Some(start) = text[at..].find(in_word).map(|offset| at + offset) {
        at = start + length(&text[start..], |c| !in_word(c));
        if let Some(secret) = secret_at(&text, start..at, short_flags).filter(|it| !it.is_empty()) {
            shown.extend([&text[copied..secret.start], HIDDEN]);
            (copied, at) = (secret.end, secret.end);
        }
    }
    hide_random_words(&(shown + &text[copied..]))
}

/// Whether a flag, key or variable is called like one that holds a secret.
pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut words = name.split(['_', '-', '.']).map(|it| it.trim_end_matches(char::is_numeric));
    let endings = "password passwd passphrase passcode secret token credential credentials apikey \
        accesskey privatekey signature authorization cookie";
    let has_parts = name.contains(['_', '-']);
    words.any(|word| {
        endings.split_ascii_whitespace().any(|ending| word.ends_with(ending))
            || among("pass pwd auth", word) && !name.contains('.')
            || has_parts && among("key pw pat dsn otp pin bearer", word)
    })
}

/// The secret that the word at `place` is, or announces.
fn secret_at(text: &str, place: Range<usize>, short_flags: bool) -> Option<Range<usize>> {
    let (before, word, rest) = (&text[..place.start], &text[place.clone()], &text[place.end..]);
    // The range of the first `length` bytes of `tail`, which is an end of `text`.
    let range =
        |tail: &str, length| Some(text.len() - tail.len()..text.len() - tail.len() + length);
    let ends_word = |c: char| c.is_whitespace() || "\"'".contains(c);
    let lower = word.to_ascii_lowercase();
    let has_prefix = |prefix: &str| word.starts_with(prefix) && word.len() >= prefix.len() + 12;
    if word.len() >= 15 && PREFIXES.split_ascii_whitespace().any(has_prefix) {
        return Some(place);
    }
    if word == "-----BEGIN" && rest.contains("PRIVATE KEY") {
        return Some(place.start..text.len());
    }
    if let Some(tail) = rest.strip_prefix("://") {
        return range(tail, tail[..length(tail, ends_word)].rfind('@')?);
    }
    if matches!(word, "hooks.slack.com" | "webhooks")
        && rest.starts_with('/')
        && before.contains("://")
    {
        return range(&rest[1..], length(&rest[1..], ends_word));
    }
    if short_flags
        && before.ends_with(' ')
        && word.get(..2).is_some_and(|it| among("-p -P -a -w -u -U", it))
    {
        let tail = text[place.start + 2..].trim_start();
        let value = &tail[..value_length(tail)];
        let is_secret = if lower.starts_with("-u") {
            value.contains(':')
        } else {
            !harmless::is_anywhere(value)
        };
        return range(tail, value.len()).filter(|_| is_secret);
    }
    let in_query = before.ends_with(['?', '&']) && among("key sig code jwt session", &lower);
    if !(in_query || lower == "bearer" || names_a_secret(word)) {
        return None;
    }
    let signed = rest.trim_start_matches(['\\', '"', '\'', ']', ' ']);
    if let Some(tail) = ["=>", "=", ":"].iter().find_map(|sign| signed.strip_prefix(sign)) {
        let is_header = lower.ends_with("authorization") || lower.ends_with("cookie");
        let tail = tail.trim_start();
        let is_line = is_header && !tail.starts_with(['"', '\'', '\\']);
        let end = if is_line { length(tail, |c| "\"'\n".contains(c)) } else { value_length(tail) };
        return range(tail, end);
    }
    // In prose, the word after "password" is taken for one if it is quoted, or has a digit or a sign.
    let tail = rest.strip_prefix(' ')?.trim_start();
    let tail =
        ["is ", "to ", "of ", "was "].iter().find_map(|it| tail.strip_prefix(it)).unwrap_or(tail);
    let value = &tail[..value_length(tail)];
    let is_odd = value.contains(|c: char| c.is_ascii_digit() || "!@#$%^*\"'`".contains(c));
    let is_flag = word.starts_with('-') && !value.starts_with('-');
    let is_secret =
        is_flag || lower == "bearer" && value.len() >= 8 || is_odd && !harmless::is_anywhere(value);
    range(tail, value.len()).filter(|_| is_secret && !before.ends_with('/'))
}

fn in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

fn length(text: &str, ends: impl Fn(char) -> bool) -> usize {
    text.find(ends).unwrap_or(text.len())
}

/// Of the quoted text or the word at the start of `text`.
fn value_length(text: &str) -> usize {
    match ["\\\"", "\"", "'", "`"].into_iter().find(|quote| text.starts_with(quote)) {
        Some(quote) => {
            text[quote.len()..].find(quote).map_or(text.len(), |at| at + 2 * quote.len())
        }
        None => length(text, |c| c.is_whitespace() || "\"'`&;|".contains(c)),
    }
}

fn is_token_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '+' | '/')
}

fn hide_random_words(text: &str) -> String {
    let runs = text.split_inclusive(|c| !is_token_char(c) && !matches!(c, '.' | '~'));
    let pieces = runs.flat_map(|run| {
        // A key may have slashes in it, but in a path each name stands alone.
        let is_path = run.starts_with(['/', '~'])
            || run.trim_end_matches(|c| !is_token_char(c)).contains('.');
        let parts = move |c| !is_token_char(c) || is_path && c == '/';
        run.split_inclusive(parts).flat_map(move |piece| {
            let (word, rest) = piece.split_at(piece.trim_end_matches(parts).len());
            [if looks_random(word) { HIDDEN } else { word }, rest]
        })
    });
    pieces.collect()
}

/// A long word with capitals, small letters and digits that alternate as names and paths do not.
fn looks_random(word: &str) -> bool {
    let class =
        |byte: u8| [byte.is_ascii_lowercase(), byte.is_ascii_uppercase(), byte.is_ascii_digit()];
    let classes = || word.bytes().filter(u8::is_ascii_alphanumeric).map(class);
    let has_all = (0..3).all(|wanted| classes().any(|class| class[wanted]));
    // A capital before a small letter is how words begin, so it is no sign of chance.
    let turns = classes().zip(classes().skip(1)).filter(|(a, b)| a != b && !(a[1] && b[0])).count();
    word.len() >= 24 && has_all && turns * 4 >= word.len()
}
