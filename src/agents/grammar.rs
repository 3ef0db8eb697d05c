//! Splits an agent's arguments into flags and plain words, so that some can be found, dropped or replaced.

use std::ffi::{OsStr, OsString};

/// An agent's flags by how many values they take, each list separated by spaces.
pub struct Grammar {
    pub switches: &'static str,
    pub one: &'static str,
    /// The next word, unless it is a flag.
    pub optional: &'static str,
    /// Every word up to the next flag.
    pub many: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// `spelt` is the flag and its values as they were typed; `value` is the first value.
    Flag {
        name: String,
        value: Option<OsString>,
        spelt: Vec<OsString>,
    },
    Word(OsString),
    /// `--`.
    End,
}

#[derive(Clone, Debug)]
pub struct Parsed(pub Vec<Argument>);

pub fn among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

/// A task may well start with a dash, as a list does; a flag's name has no space in it.
fn flag_name(word: &OsStr) -> Option<String> {
    let word = word.to_string_lossy();
    let name = word.split('=').next().unwrap_or_default();
    let is_flag = name.len() > 1 && name.starts_with('-') && !name.contains(char::is_whitespace);
    is_flag.then(|| name.to_owned())
}

impl Grammar {
    pub fn read(&self, args: &[OsString]) -> Parsed {
        let mut rest: std::collections::VecDeque<OsString> = args.iter().cloned().collect();
        let mut read = Vec::new();
        while let Some(mut word) = rest.pop_front() {
            if word == "--" {
                read.push(Argument::End);
                read.extend(rest.drain(..).map(Argument::Word));
                break;
            }
            let Some(mut name) = flag_name(&word) else {
                read.push(Argument::Word(word));
                continue;
            };
            let text = word.to_string_lossy().into_owned();
            let mut value = text[name.len()..].strip_prefix('=').map(OsString::from);
            // `-yp` is two flags, and `-sread-only` is a flag and its value.
            if let Some((first, more)) = text.split_at_checked(2)
                && !name.starts_with("--")
                && name.len() > 2
            {
                name = first.to_owned();
                value = Some(more.into());
                if among(self.switches, first) {
                    rest.push_front(format!("-{more}").into());
                    (word, value) = (first.into(), None);
                }
            }
            let mut spelt = vec![word];
            if value.is_none() {
                let count = self.values_of(&name, rest.make_contiguous());
                spelt.extend(rest.drain(..count));
                value = spelt.get(1).cloned();
            }
            read.push(Argument::Flag { name, value, spelt });
        }
        Parsed(read)
    }

    fn values_of(&self, flag: &str, rest: &[OsString]) -> usize {
        let words = rest.iter().take_while(|word| flag_name(word).is_none()).count();
        if among(self.switches, flag) {
            0
        } else if among(self.one, flag) {
            rest.len().min(1)
        } else if among(self.many, flag) {
            words
        } else if among(self.optional, flag) {
            words.min(1)
        } else {
            // A flag from a later release. A sentence after it is the task; a single word is its value.
            usize::from(words > 0 && !rest[0].to_string_lossy().contains(char::is_whitespace))
        }
    }
}

impl Parsed {
    pub fn has(&self, names: &str) -> bool {
        self.0.iter().any(|argument| argument.is(names))
    }

    pub fn value(&self, names: &str) -> Option<&OsStr> {
        self.0.iter().rev().find_map(|argument| match argument {
            Argument::Flag { value, .. } if argument.is(names) => value.as_deref(),
            _ => None,
        })
    }

    pub fn words(&self) -> impl Iterator<Item = &OsStr> {
        self.0.iter().filter_map(|argument| match argument {
            Argument::Word(word) => Some(word.as_os_str()),
            _ => None,
        })
    }

    pub fn without(mut self, names: &str) -> Self {
        self.0.retain(|argument| !argument.is(names));
        self
    }

    /// Only the flags, with their values.
    pub fn flags(mut self) -> Vec<OsString> {
        self.0.retain(|argument| matches!(argument, Argument::Flag { .. }));
        self.spelt()
    }

    pub fn spelt(self) -> Vec<OsString> {
        let spell = |argument| match argument {
            Argument::Flag { spelt, .. } => spelt,
            Argument::Word(word) => vec![word],
            Argument::End => vec!["--".into()],
        };
        self.0.into_iter().flat_map(spell).collect()
    }
}

impl Argument {
    pub fn is(&self, names: &str) -> bool {
        matches!(self, Self::Flag { name, .. } if among(names, name))
    }
}

/// The words as one text, if there are any.
pub fn sentence<'a>(words: impl IntoIterator<Item = &'a OsStr>) -> Option<String> {
    let words: Vec<_> = words.into_iter().map(OsStr::to_string_lossy).collect();
    Some(words.join(" ")).filter(|text| !text.trim().is_empty())
}

pub fn list<const N: usize>(words: [&str; N]) -> Vec<OsString> {
    words.map(OsString::from).into()
}
