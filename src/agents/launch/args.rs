//! Parses an agent's arguments into flags and positional words, so that they can be found, dropped or replaced.

use std::ffi::{OsStr, OsString};

/// An agent's flags by how many values they take, each list separated by spaces.
pub struct Grammar {
    /// Never taken for the value of an unknown flag.
    pub subcommands: &'static str,
    pub switches: &'static str,
    pub one: &'static str,
    /// The next word, unless it is a flag.
    pub optional: &'static str,
    /// Every word up to the next flag.
    pub many: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// `raw` is the flag and its values as they were typed; `value` is the first value.
    Flag {
        name: String,
        value: Option<OsString>,
        raw: Vec<OsString>,
    },
    Word(OsString),
    /// `--`.
    End,
}

#[derive(Clone, Debug, Default)]
pub struct Args(pub Vec<Argument>);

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
    pub fn parse(&self, args: &[OsString]) -> Args {
        let mut rest: std::collections::VecDeque<OsString> = args.iter().cloned().collect();
        let mut parsed = Vec::new();
        while let Some(mut word) = rest.pop_front() {
            if word == "--" {
                parsed.push(Argument::End);
                parsed.extend(rest.drain(..).map(Argument::Word));
                break;
            }
            let Some(mut name) = flag_name(&word) else {
                parsed.push(Argument::Word(word));
                continue;
            };
            let text = word.to_string_lossy().into_owned();
            let mut value = text[name.len()..].strip_prefix('=').map(OsString::from);
            // `-yp` is two flags, and `-sread-only` is a flag and its value.
            if let Some((first, more)) = text.split_at_checked(2)
                && !name.starts_with("--")
                && name.len() > 2
                && !among(self.switches, &name)
                && !among(self.one, &name)
            {
                name = first.to_owned();
                value = Some(more.into());
                if among(self.switches, first) {
                    rest.push_front(format!("-{more}").into());
                    (word, value) = (first.into(), None);
                }
            }
            let mut raw = vec![word];
            if value.is_none() {
                let count = self.values_of(&name, rest.make_contiguous());
                raw.extend(rest.drain(..count));
                value = raw.get(1).cloned();
            }
            parsed.push(Argument::Flag { name, value, raw });
        }
        Args(parsed)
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
            // An unknown flag. A single word after it is taken for its value, and a sentence for the task.
            let is_value =
                |word: &str| !word.contains(char::is_whitespace) && !among(self.subcommands, word);
            usize::from(words > 0 && is_value(&rest[0].to_string_lossy()))
        }
    }
}

impl Args {
    pub fn has(&self, names: &str) -> bool {
        self.0.iter().any(|argument| argument.is(names))
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|argument| argument.value_of(names)?.to_str())
    }

    /// The last value, which is the one that counts.
    pub fn value(&self, names: &str) -> Option<&OsStr> {
        self.0.iter().rev().find_map(|argument| argument.value_of(names))
    }

    /// Whether the first positional word before any `--` is one of `subcommands`.
    pub fn starts_with(&self, subcommands: &str) -> bool {
        let first = self.0.iter().find(|argument| !matches!(argument, Argument::Flag { .. }));
        matches!(first, Some(Argument::Word(word)) if among(subcommands, &word.to_string_lossy()))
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
        self.into_words()
    }

    pub fn into_words(self) -> Vec<OsString> {
        let words = |argument| match argument {
            Argument::Flag { raw, .. } => raw,
            Argument::Word(word) => vec![word],
            Argument::End => vec!["--".into()],
        };
        self.0.into_iter().flat_map(words).collect()
    }
}

impl Argument {
    pub fn is(&self, names: &str) -> bool {
        matches!(self, Self::Flag { name, .. } if among(names, name))
    }

    pub fn value_of(&self, names: &str) -> Option<&OsStr> {
        match self {
            Self::Flag { value, .. } if self.is(names) => value.as_deref(),
            _ => None,
        }
    }
}

/// The words joined by spaces, unless that is blank.
pub fn join_words<'a>(words: impl IntoIterator<Item = &'a OsStr>) -> Option<String> {
    let words: Vec<_> = words.into_iter().map(OsStr::to_string_lossy).collect();
    Some(words.join(" ")).filter(|text| !text.trim().is_empty())
}

pub fn list<const N: usize>(words: [&str; N]) -> Vec<OsString> {
    words.map(OsString::from).into()
}
