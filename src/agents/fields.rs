//! A JSON object whose values are decoded only when asked for, and never fail.
//!
//! Payloads and tool inputs carry whole files, of which `gov` needs a few short fields. Agents also change
//! their shapes, so a field of another type reads as absent.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::kind::Kind;
use crate::rule::event::{Action, Item};
use crate::rule::step::{Status, fingerprint};
use crate::shell::{Change, FileChange};

#[derive(Debug, Default)]
pub struct Fields<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Fields<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    /// As [`Self::parse`], but anything other than an object has no fields.
    pub fn of(json: &'a str) -> Self {
        Self::parse(json).unwrap_or_default()
    }

    /// The field as JSON text, or `null`.
    pub fn raw(&self, name: &str) -> &'a str {
        self.0.iter().find(|(key, _)| key.0 == name).map_or("null", |(_, value)| value.get())
    }

    pub fn has(&self, name: &str) -> bool {
        self.raw(name) != "null"
    }

    pub fn str(&self, name: &str) -> Option<Cow<'a, str>> {
        let raw = self.raw(name);
        raw.starts_with('"').then(|| unquote(raw.as_bytes())).flatten()
    }

    pub fn string(&self, name: &str) -> Option<String> {
        self.str(name).map(Cow::into_owned)
    }

    /// The first of `names` that holds text or a number, else nothing.
    pub fn text(&self, names: &[&str]) -> String {
        let find = |name: &&str| self.string(name).or_else(|| Some(self.number(name)?.to_string()));
        names.iter().find_map(find).unwrap_or_default()
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.raw(name).parse().ok()
    }

    pub fn list(&self, name: &str) -> Vec<Self> {
        let values: Vec<&RawValue> = serde_json::from_str(self.raw(name)).unwrap_or_default();
        values.into_iter().map(|value| Self::of(value.get())).collect()
    }

    /// A whole plan, from a list whose items have their wording in `text`.
    pub fn plan(&self, list: &str, text: &str) -> Action {
        let item = |item: Self| Item {
            text: item.text(&[text]),
            status: item.status().unwrap_or_default(),
        };
        Action::Plan(self.list(list).into_iter().map(item).collect())
    }

    /// The field `status`, in any agent's words.
    pub fn status(&self) -> Option<Status> {
        match &*self.str("status")? {
            "pending" | "open" => Some(Status::Pending),
            "in_progress" | "blocked" => Some(Status::InProgress),
            "completed" | "closed" | "cancelled" => Some(Status::Done),
            _ => None,
        }
    }

    /// A change to one task. Any of `wording` makes it more than a change of status.
    pub fn task_edit(&self, id: &str, wording: &[&str]) -> Action {
        let text = wording
            .iter()
            .find(|name| self.has(name))
            .map(|name| self.string(name).unwrap_or_else(|| (*name).into()));
        Action::EditTask { id: self.text(&[id]), text, status: self.status() }
    }

    /// A read of the file in the first of `path`; `range` names the fields that pick a part of it.
    pub fn read(&self, path: &[&str], range: &[&str]) -> Action {
        let path = self.text(path);
        Action::Look { what: self.described(path.clone(), range), path: Some(path) }
    }

    /// A search for what is in the first field, narrowed by the others.
    pub fn search(&self, names: &[&str]) -> Action {
        let (first, rest) = names.split_at(names.len().min(1));
        Action::Look { what: self.described(self.text(first), rest), path: None }
    }

    fn described(&self, mut text: String, names: &[&str]) -> String {
        for name in names.iter().filter(|name| self.has(name)) {
            text.extend([
                if text.is_empty() { "" } else { " " },
                name,
                "=",
                self.raw(name).trim_matches('"'),
            ]);
        }
        text
    }

    pub fn write(&self, path: &str, content: &str) -> Action {
        Action::Files(vec![FileChange {
            path: self.text(&[path]),
            change: Change::Whole(self.string(content)),
        }])
    }

    /// With nothing to replace, the agents create the file.
    pub fn edit(&self, path: String, old: &str, new: &str) -> FileChange {
        let change = match (self.string(old), self.string(new)) {
            (Some(old), new) if old.is_empty() => Change::Whole(new),
            (Some(old), Some(new)) => Change::Edit { old, new },
            _ => Change::Partial,
        };
        FileChange { path, change }
    }

    pub fn fixed(&self, kind: Kind, reason: &'static str, what: &[&str]) -> Action {
        Action::Fixed { kind, reason, what: self.text(what) }
    }

    /// A command that is missing cannot be told to be harmless.
    pub fn shell(&self, command: &[&str]) -> Action {
        command
            .iter()
            .find_map(|name| self.string(name))
            .map_or_else(|| self.unknown(), Action::Shell)
    }

    pub fn unknown(&self) -> Action {
        Action::Unknown(fingerprint(
            self.0.iter().map(|(_, value)| value.get()).collect::<Vec<_>>(),
        ))
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;
        impl<'de> Visitor<'de> for Entries {
            type Value = Fields<'de>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a JSON object")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(Fields)
            }
        }
        deserializer.deserialize_map(Entries)
    }
}

/// A JSON string, read as bytes: JavaScript cuts strings between surrogates, which Rust's strings refuse.
#[derive(Debug)]
struct Text<'a>(Cow<'a, str>);

impl<'de> Deserialize<'de> for Text<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl<'de> Visitor<'de> for Bytes {
            type Value = Text<'de>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }
            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(Text(lossy(bytes)))
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(Text(lossy(bytes).into_owned().into()))
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}

/// The text of a JSON string, given with its quotes.
pub fn unquote(json: &[u8]) -> Option<Cow<'_, str>> {
    serde_json::from_slice::<Text<'_>>(json).ok().map(|text| text.0)
}

/// As `String::from_utf8_lossy`, which is several times slower on valid text.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}
