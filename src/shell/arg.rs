//! A word after expansion, as far as the text of the command shows it.

use std::borrow::Cow;

/// Stands in [`Arg::text`] for a part whose value is known only when the command runs.
/// No real argument can hold it.
pub const UNKNOWN: char = '\0';

#[derive(Clone, Debug, Default)]
pub struct Arg<'a> {
    pub text: Cow<'a, str>,
    /// If parts are unknown: the text with those as they were written, such as `$dir/a.txt`.
    pub spelling: Option<String>,
    /// It contains a variable or a substitution.
    pub computed: bool,
    /// It may become several words.
    pub many: bool,
    /// It may turn out to be an option.
    pub maybe_flag: bool,
}

impl<'a> Arg<'a> {
    pub fn literal(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn unknown(spelling: &str, maybe_flag: bool) -> Self {
        let spelling = Some(spelling.to_owned());
        Self { text: "\0".into(), spelling, computed: true, many: false, maybe_flag }
    }

    /// The text, if all of it is known.
    pub fn known(&self) -> Option<&str> {
        self.spelling.is_none().then_some(&self.text)
    }

    /// The text for a person, or as a path.
    pub fn shown(&self) -> &str {
        self.spelling.as_deref().unwrap_or(&self.text)
    }

    /// What follows the first `skip` bytes, such as the value in `--key=value`.
    pub fn after(&self, skip: usize) -> Arg<'_> {
        let text = &self.text[skip..];
        let spelling = self
            .spelling
            .as_ref()
            .map(|spelling| spelling.get(skip..).unwrap_or(spelling).to_owned());
        Arg { text: text.into(), spelling, ..*self }
    }

    /// Whether some word of it is, or may be, an option.
    pub fn may_have_flag(&self) -> bool {
        self.maybe_flag || has_flag(&self.text)
    }
}

pub fn has_flag(text: &str) -> bool {
    text.split_ascii_whitespace()
        .any(|word| word.strip_prefix('-').is_some_and(|name| name.contains(|c: char| c != '-')))
}

/// Whether `word` is in a list that is separated by spaces.
pub fn has_word(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// What is known of the text that flows through a pipe or out of a substitution.
#[derive(Clone, Debug, Default)]
pub struct Stream {
    pub text: Option<String>,
    /// Part of `text` is unexpanded source, so the real text may differ.
    pub partial: bool,
    /// It holds names or numbers, such as `find` and `git rev-parse` print, and so no options.
    pub names: bool,
}

impl Stream {
    pub const NAMES: Self = Self { text: None, partial: false, names: true };

    pub fn of(arg: &Arg) -> Self {
        let partial = arg.known().is_none();
        Self { text: Some(arg.shown().to_owned()), partial, names: !arg.may_have_flag() }
    }
}
