//! Adds and removes members of a user's JSON file as text, so that every other byte stays.
//!
//! [`Container::remove`] takes away exactly what [`Container::append`] adds.

use std::ops::Range;

use anyhow::{Context, bail, ensure};
use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions};

/// An object or an array in a text.
pub struct Container {
    text: String,
    /// From its opening bracket to its closing one.
    place: Range<usize>,
    depth: usize,
    pub is_array: bool,
    members: Vec<Member>,
    commas: Vec<usize>,
}

struct Member {
    key: Option<String>,
    /// With its key.
    place: Range<usize>,
    value_start: usize,
}

impl Container {
    /// The one under these keys, of which a number is a position in an array.
    /// An error if the text is no JSON object, or a key holds a plain value.
    pub fn find(text: &str, keys: &[&str]) -> anyhow::Result<Option<Self>> {
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        let Some(mut found) = Self::parse(text, start..text.len(), 0)? else { return Ok(None) };
        ensure!(!found.is_array, "an object is expected, and is not there");
        for key in keys {
            if found.position(key).is_none() {
                return Ok(None);
            }
            let inner = found.child(key);
            found =
                inner.with_context(|| format!("an object or a list is expected at \"{key}\""))?;
        }
        Ok(Some(found))
    }

    /// The one that is the value of a member.
    pub fn child(&self, key: &str) -> Option<Self> {
        Self::parse(&self.text, self.value_place(self.position(key)?), self.depth + 1).ok()?
    }

    fn parse(text: &str, within: Range<usize>, depth: usize) -> anyhow::Result<Option<Self>> {
        let collect = CollectOptions { tokens: true, ..CollectOptions::default() };
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let offset = within.start;
        let parsed = jsonc_parser::parse_to_ast(&text[within], &collect, &options)?;
        let Some(value) = &parsed.value else { return Ok(None) };
        let place = |node: &dyn Ranged| node.start() + offset..node.end() + offset;
        let member = |key: Option<&str>, whole: &dyn Ranged, value: &Value<'_>| Member {
            key: key.map(String::from),
            place: place(whole),
            value_start: place(value).start,
        };
        let members = match value {
            Value::Object(object) => object
                .properties
                .iter()
                .map(|it| member(Some(it.name.as_str()), it, &it.value))
                .collect(),
            Value::Array(array) => array.elements.iter().map(|it| member(None, it, it)).collect(),
            _ => bail!("an object or a list is expected, and is not there"),
        };
        let commas = parsed.tokens.iter().flatten().filter(|it| it.token == Token::Comma);
        Ok(Some(Self {
            text: text.to_owned(),
            place: place(value),
            depth,
            is_array: value.as_array().is_some(),
            members,
            commas: commas.map(|it| it.range.start + offset).collect(),
        }))
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Whether it holds nothing, not even a comment.
    pub fn is_empty(&self) -> bool {
        self.text[self.place.start + 1..self.place.end - 1].trim().is_empty()
    }

    /// Of two equal keys, only the later counts.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let keys =
            self.members.iter().enumerate().filter_map(|(at, it)| Some((at, it.key.as_deref()?)));
        keys.filter(|(at, key)| self.position(key) == Some(*at)).map(|(_, key)| key)
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        match self.is_array {
            true => key.parse().ok().filter(|at| *at < self.len()),
            false => self.members.iter().rposition(|member| member.key.as_deref() == Some(key)),
        }
    }

    fn value_place(&self, index: usize) -> Range<usize> {
        self.members[index].value_start..self.members[index].place.end
    }

    /// A member's text, without its key.
    pub fn value(&self, index: usize) -> &str {
        &self.text[self.value_place(index)]
    }

    pub fn replace_value(mut self, index: usize, value: &str) -> String {
        self.text.replace_range(self.value_place(index), value);
        self.text
    }

    /// The new member is set off as the last one is.
    pub fn append(mut self, member: &str) -> String {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let member = member.replace('\n', newline);
        let (at, added) = match self.members.last() {
            Some(Member { place: last, .. }) => {
                let before = &self.text[..last.start];
                (last.end, format!(",{}{member}", &before[before.trim_end().len()..]))
            }
            None => {
                (self.place.start + 1, format!("{newline}{}{member}", "  ".repeat(self.depth + 1)))
            }
        };
        self.text.insert_str(at, &added);
        self.text
    }

    pub fn remove(mut self, index: usize) -> String {
        let own = self.members[index].place.clone();
        let comma_in = |gap: Range<usize>| self.commas.iter().copied().find(|at| gap.contains(at));
        let earlier =
            index.checked_sub(1).and_then(|it| comma_in(self.members[it].place.end..own.start));
        let follows_directly = |at: &usize| self.text[own.end..*at].trim().is_empty();
        let later = match self.members.get(index + 1) {
            Some(next) => comma_in(own.end..next.place.start),
            None => comma_in(own.end..self.text.len()).filter(follows_directly),
        };
        // After a comment the line break must stay, or the comment would swallow what follows.
        let opening = earlier.unwrap_or(self.place.start) + 1;
        let start =
            if self.text[opening..own.start].trim().is_empty() { opening } else { own.start };
        if let (None, Some(comma)) = (earlier, later) {
            self.text.remove(comma);
        }
        self.text.replace_range(start..own.end, "");
        if let Some(comma) = earlier {
            self.text.remove(comma);
        }
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root(text: &str) -> Container {
        Container::find(text, &[]).unwrap().unwrap()
    }

    #[test]
    fn removing_undoes_appending_in_any_layout() {
        for text in [
            "{}",
            "{ }\n",
            "\u{feff}{\r\n\t\"a\": 1\r\n}\r\n",
            "{\"a\":1,\"b\":[1,2]}",
            "{\n  // first, and more\n  \"a\": 1, // about a\n}",
            "{ // nothing yet\n}",
        ] {
            let added = root(&root(text).append("\"gov\": [1, 2]"));
            assert_eq!(added.keys().last(), Some("gov"), "{text}");
            let last = added.len() - 1;
            assert_eq!(added.remove(last), text);
        }
    }

    #[test]
    fn a_member_can_be_removed_from_among_later_edits() {
        for (text, index, left) in [
            ("{\n  \"gov\": 1,\n  \"a\": 2\n}", 0, "{\n  \"a\": 2\n}"),
            ("{\"a\": 1, \"gov\": 1, \"b\": 2}", 1, "{\"a\": 1, \"b\": 2}"),
            ("{\"a\": 1, // mine\n\"gov\": 1}", 1, "{\"a\": 1 // mine\n}"),
            ("{\"gov\": 1,}", 0, "{}"),
        ] {
            assert_eq!(root(text).remove(index), left);
        }
    }
}
