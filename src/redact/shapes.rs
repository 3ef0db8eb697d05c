//! Hides what may be secret or personal by its shape alone: the path of a URL, a mail address, and a
//! long word of letters and digits.

use super::harmless::{self, among};
use super::marked::HIDDEN;
use crate::shell::table;

const SHORTEST_KEY: usize = 8;
/// With no scheme before it, only one of these tells a host from a folder.
const DOMAINS: &str = "com org net io dev ai co cloud";

pub fn hide(text: &str) -> String {
    let ends_url = |c: char| c.is_whitespace() || "\"'`<>".contains(c);
    each_piece(text, ends_url, |piece| match split_url(piece) {
        Some((before, origin, after)) => hide_words(before) + &origin + after,
        None => hide_words(piece),
    })
}

fn each_piece(text: &str, ends: fn(char) -> bool, show: impl Fn(&str) -> String) -> String {
    let shown = text.split_inclusive(ends).map(|run| {
        let piece = run.trim_end_matches(ends);
        show(piece) + &run[piece.len()..]
    });
    shown.collect()
}

/// What stands before a URL, what is shown of it, and the signs that close its sentence.
fn split_url(piece: &str) -> Option<(&str, String, &str)> {
    let body = piece.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
    let host_at = match body.find("://") {
        Some(at) if body[..at].ends_with("file") => return None,
        Some(at) => at + "://".len(),
        None => bare_host(body)?,
    };
    let (before, rest) = body.split_at(host_at);
    let (host, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    // A login has been hidden by now, and a tunnel's address may be its key.
    let is_sign = |c: char| ".:@".contains(c);
    let host = each_piece(host, is_sign, |name| if is_key(name) { HIDDEN } else { name }.into());
    let path = if path.len() > 1 { "/…" } else { path };
    Some((before, host + path, &piece[body.len()..]))
}

/// Where the host begins in a URL such as `example.com/a`.
fn bare_host(piece: &str) -> Option<usize> {
    let (start, _) = piece.split_once('/')?;
    let before = start.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "-.:".contains(c));
    let (name, domain) = start[before.len()..].split(':').next()?.rsplit_once('.')?;
    let is_host = !name.is_empty() && !before.ends_with('@') && among(DOMAINS, domain);
    is_host.then_some(before.len())
}

fn hide_words(text: &str) -> String {
    // Many scripts put no blank between words, and no key is written in them.
    let ends_word = |c: char| ",;:=|()[]{}\\".contains(c) || c > 'ɏ';
    each_piece(text, ends_word, |piece| {
        let word = piece.trim_matches(|c: char| !c.is_alphanumeric());
        let is_long_flag = piece.starts_with("--");
        let is_kept = is_long_flag || is_file(piece) || table::program(word).is_some();
        match has_mail_address(word) || !is_kept && word.split('/').any(is_key) {
            true => piece.replacen(word, HIDDEN, 1),
            false => piece.to_owned(),
        }
    })
}

fn is_key(word: &str) -> bool {
    word.chars().count() >= SHORTEST_KEY
        && word.contains(|c: char| c.is_ascii_digit())
        && word.contains(char::is_alphabetic)
}

fn is_file(word: &str) -> bool {
    let word = word.trim_end_matches(['.', '!', '?', '*']).trim_start_matches(['*', '@']);
    let is_extension = |it: &str| it.len() <= 5 && it.bytes().all(|byte| byte.is_ascii_lowercase());
    let has_extension = word.rsplit_once('.').is_some_and(|(_, end)| is_extension(end));
    harmless::is_path(word) || has_extension && harmless::is_name(word)
}

/// `git@example.com`, `react@18.2.0` and `icon@2x.png` are none.
fn has_mail_address(word: &str) -> bool {
    let Some((user, rest)) = word.rsplit_once('@') else { return false };
    let Some((name, domain)) = rest.split('/').next().and_then(|it| it.rsplit_once('.')) else {
        return false;
    };
    let is_domain = domain.len() >= 2 && domain.chars().all(char::is_alphabetic);
    is_domain && user != "git" && !user.ends_with('/') && !among("1x 2x 3x", name)
}
