//! A word after expansion, as far as the text of the command shows it.

use std::borrow::Cow;

/// Stands in [`Arg::text`] for a stretch that only running the command would show.
/// No real argument can hold it.
pub const HOLE: char = '\0';

#[derive(Clone, Debug, Default)]
pub struct Arg<'a> {
    pub text: Cow<'a, str>,
    /// Where there are holes: the text with each as it was written, such as `$dir/a.txt`.
    pub spelt: Option<String>,
    /// A variable or a substitution had a part in it.
    pub computed: bool,
    /// It may become several words.
    pub many: bool,
    /// It may turn out to be an option.
    pub doubtful: bool,
}

impl<'a> Arg<'a> {
    pub fn literal(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn unknown(spelt: &str, doubtful: bool) -> Self {
        let spelt = Some(spelt.to_owned());
        Self { text: "\0".into(), spelt, computed: true, many: false, doubtful }
    }

    /// The text, if all of it is known.
    pub fn known(&self) -> Option<&str> {
        self.spelt.is_none().then_some(&self.text)
    }

    /// The text for a person, or as a path.
    pub fn shown(&self) -> &str {
        self.spelt.as_deref().unwrap_or(&self.text)
    }

    /// What follows the first `skip` bytes, such as the value in `--key=value`.
    pub fn after(&self, skip: usize) -> Arg<'_> {
        let text = &self.text[skip..];
        let spelt = self.spelt.as_ref().map(|spelt| spelt.get(skip..).unwrap_or(spelt).to_owned());
        Arg { text: text.into(), spelt, ..*self }
    }

    /// Whether some word of it is, or may be, an option.
    pub fn may_hold_option(&self) -> bool {
        self.doubtful || holds_option(&self.text)
    }
}

pub fn holds_option(text: &str) -> bool {
    text.split_ascii_whitespace()
        .any(|word| word.strip_prefix('-').is_some_and(|name| name.contains(|c: char| c != '-')))
}

/// What is known of the text that flows through a pipe or out of a substitution.
#[derive(Clone, Debug, Default)]
pub struct Stream {
    pub text: Option<String>,
    /// Some of `text` is as it was written, which may not be what it turns into.
    pub partly: bool,
    /// It holds names or numbers, such as `find` and `git rev-parse` print, and so no options.
    pub names: bool,
}

impl Stream {
    pub const NAMES: Self = Self { text: None, partly: false, names: true };

    pub fn of(arg: &Arg) -> Self {
        let partly = arg.known().is_none();
        Self { text: Some(arg.shown().to_owned()), partly, names: !arg.may_hold_option() }
    }
}
