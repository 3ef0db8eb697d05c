//! Reads facts and goals from text: from a playbook, an agent's reply, or `$GOV_FACTS`.
//!
//! File names are the usual values, and a shell script prints them unquoted. So where commas,
//! parentheses or quotes allow more than one reading, the one that names real files wins.

use std::path::Path;

use super::fact::{Fact, Pattern, Term};
use super::model::Goal;
use crate::text;

pub const MAX_VALUES: usize = 16;
/// Bytes in one fact. A value has to fit into an environment variable.
pub const MAX_FACT: usize = 16 << 10;
/// Readings of one fact that are compared with the files.
const MAX_READINGS: usize = 256;

/// What is wrong, and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{what}. {hint}")]
pub struct Diagnostic {
    pub what: String,
    pub hint: String,
}

impl Diagnostic {
    pub fn new(what: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { what: what.into(), hint: hint.into() }
    }

    /// A message that starts with `subject` in backquotes.
    pub fn about(subject: &str, what: &str, hint: &str) -> Self {
        Self::new(format!("{} {what}", quote(subject)), hint)
    }
}

/// `text` in backquotes, fit for a message.
pub fn quote(text: impl ToString) -> String {
    format!("`{}`", text::line(&text::shorten(&text.to_string(), 120)))
}

/// The one of `known` that `word` may be a typo for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let known: Vec<&str> = known.into_iter().filter(|name| *name != word).collect();
    let same = known.iter().find(|name| name.eq_ignore_ascii_case(word)).copied();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(word, name);
    let close = known.into_iter().filter(|name| likeness(name) >= 0.6);
    same.or_else(|| close.max_by(|a, b| likeness(a).total_cmp(&likeness(b))))
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'))
}

const QUOTE_IT: &str = "Put a value that has a comma or a parenthesis in double quotes";

/// The name of a fact, and what stands between its parentheses.
pub fn split(text: &str) -> Result<(&str, &str), Diagnostic> {
    let text = text.trim();
    let error = |what: &str, hint: &str| Err(Diagnostic::about(text, what, hint));
    if text.len() > MAX_FACT {
        let hint = "Keep long text in a file, and name the file";
        return error(&format!("is longer than {MAX_FACT} bytes"), hint);
    }
    if text.starts_with(['!', '¬']) || text.starts_with("not ") || text.starts_with("not(") {
        let hint = "Use a fact that says the opposite, such as `clean` for `not dirty`";
        return error("is a negation, which playbooks do not have", hint);
    }
    let (name, inside) = match text.split_once('(') {
        None => (text, ""),
        Some((name, rest)) => match rest.strip_suffix(')') {
            Some(inside) => (name.trim_end(), inside),
            None => return error("does not end with `)`", "Write a fact as `name(value)`"),
        },
    };
    if !is_name(name) {
        let hint =
            "Write `name` or `name(value, …)`, with letters, digits, `_` and `-` in the name";
        return error("is not a fact", hint);
    }
    Ok((name, inside))
}

/// A fact of a playbook, which may have parameters.
pub fn pattern(text: &str, folder: &Path) -> Result<Pattern, Diagnostic> {
    let (name, inside) = split(text)?;
    let error = |what: &str, hint: &str| Diagnostic::about(text.trim(), what, hint);
    let whole_is_a_file = || inside.contains([',', '(', ')']) && exists(folder, inside);
    let args = if inside.trim().is_empty() {
        Vec::new()
    } else if whole_is_a_file() {
        vec![Term::Value(inside.to_owned())]
    } else {
        let hint = format!("Write one fact in each string. {QUOTE_IT}");
        let commas = outer(inside, |rest| rest.starts_with(','));
        let commas = commas.ok_or_else(|| error("has unmatched parentheses", &hint))?;
        let term = |piece: &str| match piece.trim().strip_prefix('?') {
            Some(parameter) => Ok(Term::Parameter(parameter.to_owned())),
            None => value(piece).map(Term::Value).map_err(|(what, hint)| error(what, hint)),
        };
        pieces(inside, &commas).map(term).collect::<Result<_, _>>()?
    };
    if args.len() > MAX_VALUES {
        return Err(error(&format!("has more than {MAX_VALUES} values"), "Make two facts of it"));
    }
    Ok(Pattern { name: name.to_owned(), args })
}

/// `FACT`, or `FACT for FACT, FACT…`, in which `and` may stand for a comma.
pub fn goal(text: &str, folder: &Path) -> Result<Goal, Diagnostic> {
    let starts_word = |rest: &str, word: &str| {
        let after = rest.strip_prefix(char::is_whitespace).and_then(|rest| rest.strip_prefix(word));
        after.is_some_and(|after| after.is_empty() || after.starts_with(char::is_whitespace))
    };
    let Some(&at) = outer(text, |rest| starts_word(rest, "for")).unwrap_or_default().first() else {
        return Ok(Goal { fact: pattern(text, folder)?, each: Vec::new() });
    };
    let conditions = text[at..].trim_start().trim_start_matches("for");
    if conditions.trim().is_empty() {
        let hint = "Write it as `fixed(?f) for buggy(?f)`";
        return Err(Diagnostic::about(text, "has nothing after `for`", hint));
    }
    let cuts = outer(conditions, |rest| rest.starts_with(',') || starts_word(rest, "and"));
    let cuts = cuts.unwrap_or_default();
    let condition = |piece: &str| {
        let piece = piece.trim_start();
        pattern(piece.strip_prefix("and ").unwrap_or(piece), folder)
    };
    let each = pieces(conditions, &cuts).filter(|piece| !piece.trim().is_empty()).map(condition);
    Ok(Goal { each: each.collect::<Result<_, _>>()?, fact: pattern(&text[..at], folder)? })
}

/// A line that an action reported, of a fact that has `arity` values. It has no parameters.
pub fn reported(line: &str, arity: usize, folder: &Path) -> Result<Fact, Diagnostic> {
    let (name, inside) = split(line)?;
    let error = |what: &str, hint: &str| Diagnostic::about(line.trim(), what, hint);
    let read = |piece: &str| match value(piece) {
        Ok(value) if value == piece || exists(folder, &value) => Ok(value),
        _ if exists(folder, piece) => Ok(piece.to_owned()),
        _ if exists(folder, piece.trim()) => Ok(piece.trim().to_owned()),
        result => result.map_err(|(what, hint)| error(what, hint)),
    };
    let cuts = match arity {
        0 if inside.trim().is_empty() => return Ok(Fact { name: name.into(), args: Vec::new() }),
        0 => None,
        _ => choose_commas(inside, arity - 1, folder),
    };
    let Some(cuts) = cuts else {
        let what = format!("should have {}, as in the playbook", text::count(arity, "value"));
        return Err(error(&what, QUOTE_IT));
    };
    let args = pieces(inside, &cuts).map(read).collect::<Result<_, _>>()?;
    Ok(Fact { name: name.to_owned(), args })
}

/// The `count` commas of `inside` that separate values, if one choice is clearly right.
fn choose_commas(inside: &str, count: usize, folder: &Path) -> Option<Vec<usize>> {
    if count == 0 {
        return Some(Vec::new());
    }
    let commas = unquoted(inside).filter(|&(_, c)| c == ',').map(|(at, _)| at);
    let commas: Vec<usize> = commas.collect();
    if commas.len() <= count {
        return (commas.len() == count).then_some(commas);
    }
    let mut choices = vec![Vec::new()];
    for _ in 0..count {
        let longer = |choice: &Vec<usize>| {
            let later = commas.iter().filter(|&at| choice.last().is_none_or(|last| at > last));
            later.map(|&at| [choice.as_slice(), &[at]].concat()).collect::<Vec<_>>()
        };
        choices = choices.iter().flat_map(longer).take(MAX_READINGS + 1).collect();
        if choices.len() > MAX_READINGS {
            choices.clear();
        }
    }
    let files = |cuts: &[usize]| pieces(inside, cuts).filter(|p| exists(folder, p.trim())).count();
    let mut scored: Vec<_> = choices.into_iter().map(|cuts| (files(&cuts), cuts)).collect();
    scored.sort();
    match (scored.pop(), scored.pop()) {
        (Some((best, cuts)), Some((second, _))) if best > second => Some(cuts),
        _ => outer(inside, |rest| rest.starts_with(',')).filter(|cuts| cuts.len() == count),
    }
}

fn exists(folder: &Path, name: &str) -> bool {
    !name.is_empty() && folder.join(name).symlink_metadata().is_ok()
}

/// One value, quoted or not. The error is what is wrong, and how to fix it.
fn value(piece: &str) -> Result<String, (&'static str, &'static str)> {
    let piece = piece.trim();
    let value = match quoted_length(piece).filter(|&length| length == piece.len()) {
        None if piece.is_empty() => {
            return Err(("lacks a value", "Write one, or \"\" for a value that is empty"));
        }
        None => piece.to_owned(),
        Some(length) => {
            serde_json::from_str(piece).unwrap_or_else(|_| piece[1..length - 1].to_owned())
        }
    };
    if value.contains('\0') {
        return Err(("holds a NUL character", "Put each fact on a line of its own"));
    }
    Ok(value)
}

/// The length of the quoted value with which `text` starts. A quote that does not close at the end
/// of a value is part of a name, as in `'tis.txt`.
fn quoted_length(text: &str) -> Option<usize> {
    let mark = text.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        if c == '\\' && mark == '"' {
            chars.next();
        } else if c == mark {
            let rest = text[at + 1..].trim_start();
            return (rest.is_empty() || rest.starts_with([',', ')'])).then_some(at + 1);
        }
    }
    None
}

/// The characters of `text` that are outside quoted values.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut resume, mut at_value) = (0, true);
    text.char_indices().filter(move |&(at, c)| {
        if at >= resume && at_value {
            resume = at + quoted_length(&text[at..]).unwrap_or(0);
        }
        at_value = at >= resume && (matches!(c, ',' | '(') || (at_value && c.is_whitespace()));
        at >= resume
    })
}

/// Where `is_cut` holds outside quotes and parentheses; `None` if the parentheses do not match.
fn outer(text: &str, is_cut: impl Fn(&str) -> bool) -> Option<Vec<usize>> {
    let (mut depth, mut cuts) = (0_usize, Vec::new());
    for (at, c) in unquoted(text) {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.checked_sub(1)?,
            _ if depth == 0 && is_cut(&text[at..]) => cuts.push(at),
            _ => {}
        }
    }
    (depth == 0).then_some(cuts)
}

/// The text between `cuts`, without the character at each.
fn pieces<'a>(text: &'a str, cuts: &[usize]) -> impl Iterator<Item = &'a str> {
    let after = |&at: &usize| at + text[at..].chars().next().map_or(0, char::len_utf8);
    let starts = std::iter::once(0).chain(cuts.iter().map(after));
    starts.zip(cuts.iter().copied().chain([text.len()])).map(|(start, end)| &text[start..end])
}

#[cfg(test)]
mod tests;
