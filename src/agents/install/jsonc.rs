//! Adds and removes members of a user's JSON file as text, so that every other byte stays.
//!
//! [`Container::remove`] takes away exactly what [`Container::append`] adds.

use std::ops::Range;

use anyhow::{Context, bail};
use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions};

/// An object or an array in a text.
pub struct Container {
    text: String,
    start: usize,
    depth: usize,
    pub is_array: bool,
    /// The key, if any, and the place of each member.
    members: Vec<(Option<String>, Range<usize>)>,
    commas: Vec<usize>,
}

impl Container {
    /// The one under these keys. An error if the text is no JSON object, or a key holds a plain value.
    pub fn find(text: &str, keys: &[&str]) -> anyhow::Result<Option<Self>> {
        let json = text.trim_start_matches('\u{feff}');
        let offset = text.len() - json.len();
        let collect = CollectOptions { tokens: true, ..CollectOptions::default() };
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let parsed = jsonc_parser::parse_to_ast(json, &collect, &options)?;
        let Some(mut value) = parsed.value.as_ref() else { return Ok(None) };
        for key in keys {
            let object = value.as_object().context("an object is expected, and is not there")?;
            let Some(member) = object.properties.iter().rfind(|it| it.name.as_str() == *key) else {
                return Ok(None);
            };
            value = &member.value;
        }
        let place = |node: &dyn Ranged| node.start() + offset..node.end() + offset;
        let members = match value {
            Value::Object(object) => object
                .properties
                .iter()
                .map(|it| (Some(it.name.as_str().to_owned()), place(it)))
                .collect(),
            Value::Array(array) if !keys.is_empty() => {
                array.elements.iter().map(|it| (None, place(it))).collect()
            }
            _ => {
                bail!("an object or a list is expected at \"{}\", and is not there", keys.join("."))
            }
        };
        let tokens = parsed.tokens.iter().flatten();
        Ok(Some(Self {
            text: text.to_owned(),
            start: place(value).start,
            depth: keys.len(),
            is_array: value.as_array().is_some(),
            members,
            commas: tokens
                .filter(|it| it.token == Token::Comma)
                .map(|it| it.range.start + offset)
                .collect(),
        }))
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.members.iter().filter_map(|(key, _)| key.as_deref())
    }

    /// A member's text, with its key.
    pub fn member(&self, index: usize) -> &str {
        &self.text[self.members[index].1.clone()]
    }

    pub fn replace(mut self, index: usize, member: &str) -> String {
        self.text.replace_range(self.members[index].1.clone(), member);
        self.text
    }

    /// The new member is set off as the last one is.
    pub fn append(mut self, member: &str) -> String {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let member = member.replace('\n', newline);
        let (at, added) = match self.members.last() {
            Some((_, last)) => {
                let before = &self.text[..last.start];
                (last.end, format!(",{}{member}", &before[before.trim_end().len()..]))
            }
            None => (self.start + 1, format!("{newline}{}{member}", "  ".repeat(self.depth + 1))),
        };
        self.text.insert_str(at, &added);
        self.text
    }

    pub fn remove(mut self, index: usize) -> String {
        let own = self.members[index].1.clone();
        let comma_in = |gap: Range<usize>| self.commas.iter().copied().find(|at| gap.contains(at));
        let earlier =
            index.checked_sub(1).and_then(|it| comma_in(self.members[it].1.end..own.start));
        let follows_directly = |at: &usize| self.text[own.end..*at].trim().is_empty();
        let later = match self.members.get(index + 1) {
            Some((_, next)) => comma_in(own.end..next.start),
            None => comma_in(own.end..self.text.len()).filter(follows_directly),
        };
        // After a comment the line break must stay, or the comment would swallow what follows.
        let opening = earlier.unwrap_or(self.start) + 1;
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
