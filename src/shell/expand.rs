//! Turns words into arguments, and visits the commands inside them.

use super::arg::{Arg, Stream, UNKNOWN, has_flag};
use super::syntax::{Expansion, Part, Word};
use super::value::{Scope, Value};
use super::walker::Walker;

/// What one copied word costs in [`Walker::spend`], beside its text.
pub const WORD_BYTES: usize = 64;

impl Walker<'_> {
    /// Expands words as a command's arguments are: an unquoted value is split at whitespace.
    pub fn expand_all<'w>(&mut self, words: &'w [Word]) -> Vec<Arg<'w>> {
        let mut args = Vec::with_capacity(words.len());
        for word in words {
            if let Some(arg) = plain(word) {
                args.push(arg);
                continue;
            }
            let mut builder = Builder::default();
            for part in word {
                match (part, self.value_of(part)) {
                    (Part::Expansion { quoted: false, .. }, Value::Known(text)) => {
                        self.split(&text, &mut builder, &mut args);
                    }
                    (_, value) => builder.push(part, &value),
                }
            }
            args.extend(builder.finish());
        }
        args
    }

    fn split(&mut self, text: &str, builder: &mut Builder, args: &mut Vec<Arg>) {
        for (index, field) in text.split([' ', '\t', '\n']).enumerate() {
            if index > 0 {
                args.extend(std::mem::take(builder).finish());
            }
            if !self.spend(WORD_BYTES) {
                return;
            }
            builder.arg.computed = true;
            if !field.is_empty() {
                builder.push_bare(field);
            }
        }
    }

    /// Expands a word that stays one, such as an assignment or the target of a redirect.
    pub fn expand<'w>(&mut self, word: &'w Word) -> Arg<'w> {
        plain(word).unwrap_or_else(|| {
            let mut builder = Builder::default();
            for part in word {
                let value = self.value_of(part);
                builder.push(part, &value);
            }
            builder.finish().unwrap_or_default()
        })
    }

    fn value_of(&mut self, part: &Part) -> Value {
        let Part::Expansion { what, .. } = part else { return Value::Operand };
        let no_input = Stream::default();
        let output = match &**what {
            Expansion::Parameter { name, rest } => return self.parameter(name, rest),
            Expansion::Number(word) => {
                let expression = self.expand(word);
                self.check_subscript(&expression.text);
                self.note_counters(&expression.text);
                return Value::Operand;
            }
            Expansion::Array(items) => {
                return Value::one_of(&self.expand_all(items));
            }
            Expansion::Process(commands) => {
                self.subshell(|walker| walker.list(commands, &no_input));
                // Process substitution gives a pipe. Like this device, writing to it changes no file.
                return Value::Known("/dev/stdout".to_owned());
            }
            Expansion::Command(commands) => self.subshell(|it| it.list(commands, &no_input)),
            Expansion::Backquote(text) => self.subshell(|it| it.script(text, &no_input)),
        };
        match output.text {
            Some(text) if !output.partial && self.spend(text.len()) => {
                Value::Known(text.trim_end_matches('\n').to_owned())
            }
            _ => Value::unknown(!output.names),
        }
    }

    fn parameter(&mut self, name: &str, rest: &Word) -> Value {
        let value = self.variable(name);
        if rest.is_empty() {
            return value;
        }
        let rest = self.expand(rest);
        self.check_subscript(&rest.text);
        let operator = rest.text.strip_prefix(':').unwrap_or(&rest.text);
        let other = operator.get(1..).unwrap_or_default();
        let adds_flag = match operator.chars().next() {
            Some('-' | '+' | '=') => has_flag(other) || other.starts_with(UNKNOWN),
            Some('/') => other.contains("/-"),
            _ => false,
        };
        if operator.starts_with('=') {
            let assigned = if adds_flag { Value::HasFlag } else { Value::MaybeFlag };
            self.assign(name, assigned, Scope::Shell);
        }
        // A default with a blank in it can become a word of its own, wherever it stands.
        let adds_word = operator.starts_with(['-', '+', '=']) && other.contains([' ', '\t', '\n']);
        match value {
            _ if adds_flag || adds_word => Value::HasFlag,
            Value::HasFlag => value,
            _ => Value::unknown(value.may_have_flag()),
        }
    }
}

/// Most words are plain text, which need not be copied.
fn plain<'w>(word: &'w Word) -> Option<Arg<'w>> {
    match &word[..] {
        [Part::Quoted(text)] => Some(Arg::literal(&**text)),
        [Part::Bare(text)] if !is_pattern(text) => Some(Arg::literal(*text)),
        _ => None,
    }
}

fn is_pattern(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'[' | b'{' | b'('))
        && !matches!(text, "[" | "{}")
}

#[derive(Default)]
struct Builder {
    arg: Arg<'static>,
    /// A word has begun, even if only with empty quotes.
    begun: bool,
    /// Some of its text is known.
    has_text: bool,
    /// A value in it can bring an option, whatever text follows.
    shows_flag: bool,
    braces: bool,
}

impl Builder {
    fn push(&mut self, part: &Part, value: &Value) {
        match (part, value) {
            (Part::Bare(text), _) => self.push_bare(text),
            (Part::Quoted(text), _) => self.push_text(text),
            (Part::Expansion { .. }, Value::Known(text)) => {
                self.arg.computed = true;
                self.push_text(text);
            }
            (Part::Expansion { what, quoted, source }, _) => {
                let arg = &mut self.arg;
                let leads = !self.has_text || is_assignment_start(&arg.text);
                arg.maybe_flag |= leads && value.may_have_flag();
                self.shows_flag |= (leads || !quoted) && matches!(value, Value::HasFlag);
                arg.many |= !quoted || source.contains('@');
                arg.computed = true;
                let spelling = arg.spelling.get_or_insert_with(|| arg.text.to_string());
                match &**what {
                    Expansion::Parameter { name, rest } if rest.is_empty() => {
                        spelling.extend(["$", name]);
                    }
                    _ => spelling.push_str(&crate::text::shorten(source, 200)),
                }
                arg.text.to_mut().push(UNKNOWN);
                self.begun = true;
            }
        }
    }

    fn push_bare(&mut self, text: &str) {
        self.arg.many |= is_pattern(text);
        self.braces |= text.contains('{') && text != "{}";
        self.push_text(text);
    }

    fn push_text(&mut self, text: &str) {
        // `$base..HEAD` and `$dir/src` cannot be options.
        if self.arg.text.len() == 1 && text.starts_with(['/', '.', ':', ',', '~', '^']) {
            self.arg.maybe_flag = false;
        }
        self.has_text |= !text.is_empty();
        self.arg.text.to_mut().push_str(text);
        if let Some(spelling) = &mut self.arg.spelling {
            spelling.push_str(text);
        }
        self.begun = true;
    }

    fn finish(mut self) -> Option<Arg<'static>> {
        let text = &self.arg.text;
        if self.braces && text.starts_with('{') {
            self.arg.maybe_flag |= ["{-", ",-", "}-"].iter().any(|start| text.contains(start));
        }
        self.arg.maybe_flag |= self.shows_flag;
        self.begun.then_some(self.arg)
    }
}

/// Whether `text` is `name=` and no more, so that what comes next starts the value.
fn is_assignment_start(text: &str) -> bool {
    text.ends_with('=') && text.len() < 100 && super::syntax::is_assignment(text)
}
