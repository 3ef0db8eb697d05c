//! Tells ordinary words from those that could be a password, for text in which one is likely.

use super::harmless::{self, among};

/// The usual words of programming. A part of up to four letters needs no entry, but for its longer forms.
const ORDINARY: &str = include_str!("ordinary.txt");
const SHORTEST_PASSWORD: usize = 6;

/// Puts `mark` for each word that is neither short, a path, nor made of ordinary words.
pub fn hide_unknown(text: &str, mark: &str) -> String {
    let separates = |c: char| c.is_whitespace() || "\"'`|=".contains(c);
    let pieces = text.split_inclusive(separates).flat_map(|piece| {
        let run = piece.trim_end_matches(separates);
        let is_sign = |c: char| !c.is_alphanumeric();
        let (before, rest) = run.split_at(run.len() - run.trim_start_matches(is_sign).len());
        let word = rest.trim_end_matches(is_sign);
        let is_path = [run, &run[..before.len() + word.len()]].into_iter().any(harmless::is_path);
        let is_kept = is_path || harmless::is_variable(run) || is_ordinary(word);
        [before, if is_kept { word } else { mark }, &piece[before.len() + word.len()..]]
    });
    pieces.collect()
}

fn is_ordinary(word: &str) -> bool {
    if word.chars().count() < SHORTEST_PASSWORD {
        return true;
    }
    if word.contains(|c: char| c.is_numeric() || "!@#$%&".contains(c)) {
        return false;
    }
    // A capital begins a new part, as in `findUser`.
    let mut spaced = String::new();
    for (before, c) in std::iter::once(' ').chain(word.chars()).zip(word.chars()) {
        spaced.extend((before.is_lowercase() && c.is_uppercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphabetic()).all(|part| part.len() <= 4 || is_listed(part))
}

fn is_listed(part: &str) -> bool {
    let stems = ["", "s", "es", "ed", "ing", "er", "ly"].map(|ending| part.strip_suffix(ending));
    let is_stem = |stem: &str| among(ORDINARY, stem) || among(ORDINARY, &format!("{stem}e"));
    stems.into_iter().flatten().any(is_stem)
}
