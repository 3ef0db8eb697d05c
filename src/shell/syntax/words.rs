//! The grammar of words: quotes, escapes and expansions.

use super::parser::{Error, Parsed, Parser, ends_word, is_assignment, name_length};
use super::tree::{Expansion, List, Part, Word};
use crate::shell::escapes;

impl<'a> Parser<'a> {
    pub(super) fn required_word(&mut self) -> Parsed<Word<'a>> {
        self.skip_blanks();
        self.word()?.ok_or(Error::Malformed("a word is missing"))
    }

    /// The words up to the next operator or line end.
    pub(super) fn words(&mut self) -> Parsed<Vec<Word<'a>>> {
        let mut words = Vec::new();
        loop {
            self.skip_blanks();
            match self.word()? {
                Some(word) => words.push(word),
                None => return Ok(words),
            }
        }
    }

    pub(super) fn word(&mut self) -> Parsed<Option<Word<'a>>> {
        let mut word = Vec::new();
        while let Some(byte) = self.peek() {
            let start = self.at;
            match byte {
                b'<' | b'>' if self.ahead(1) == Some(b'(') => self.process(&mut word)?,
                b'(' => match word[..] {
                    [Part::Bare(name)] if is_assignment(name) && name.ends_with('=') => {
                        let items = self.nested(1, Self::array)?;
                        word.push(self.expansion(Expansion::Array(items), true, start));
                    }
                    [.., Part::Bare(text)] if text.ends_with(['?', '*', '+', '@', '!']) => {
                        let Some(pattern) = self.extended_glob() else { break };
                        self.count_token()?;
                        word.push(pattern);
                    }
                    _ => break,
                },
                _ if ends_word(byte) => break,
                _ => self.unquoted(&mut word, ends_word)?,
            }
        }
        Ok((!word.is_empty()).then_some(word))
    }

    /// One part outside quotes. Plain text goes as far as a byte that `ends` it.
    fn unquoted(&mut self, word: &mut Word<'a>, ends: impl Fn(u8) -> bool) -> Parsed<()> {
        if self.eat("\\\n") {
            return Ok(());
        }
        self.count_token()?;
        match self.peek() {
            Some(b'\'') => {
                self.at += 1;
                word.push(Part::Quoted(self.take_while(|byte| byte != b'\'').into()));
                self.expect("'")?;
            }
            Some(b'"') => self.double_quoted(word)?,
            Some(b'\\') => {
                self.at += 1;
                let length = self.rest().chars().next().map_or(0, char::len_utf8);
                word.push(Part::Quoted(self.rest()[..length].into()));
                self.at += length;
            }
            Some(b'$') if self.eat("$'") => {
                word.push(Part::Quoted(escapes::decode(self.escaped_until("'")?).into()));
            }
            Some(b'$') if self.ahead(1) == Some(b'"') => self.at += 1,
            Some(b'$' | b'`') => word.push(self.dollar_or_backquote(false)?),
            _ => {
                let special = |byte| matches!(byte, b'\'' | b'"' | b'\\' | b'$' | b'`');
                word.push(Part::Bare(self.take_while(|byte| !ends(byte) && !special(byte))));
            }
        }
        Ok(())
    }

    fn double_quoted(&mut self, word: &mut Word<'a>) -> Parsed<()> {
        self.at += 1;
        if self.peek() == Some(b'"') {
            word.push(Part::Quoted("".into()));
        }
        self.quoted_until(word, |byte| byte == b'"')?;
        self.expect("\"")
    }

    pub(super) fn heredoc_body(&mut self) -> Parsed<Word<'a>> {
        let mut word = Vec::new();
        self.quoted_until(&mut word, |_| false)?;
        Ok(word)
    }

    /// Text in which only `$`, backquotes and backslashes count.
    fn quoted_until(&mut self, word: &mut Word<'a>, ends: impl Fn(u8) -> bool) -> Parsed<()> {
        let special = |byte| ends(byte) || matches!(byte, b'$' | b'`' | b'\\');
        while let Some(byte) = self.peek().filter(|&byte| !ends(byte)) {
            if self.eat("\\\n") {
                continue;
            }
            let text = match byte {
                b'$' | b'`' => {
                    self.count_token()?;
                    word.push(self.dollar_or_backquote(true)?);
                    continue;
                }
                b'\\' => {
                    self.at += 1 + usize::from(self.ahead(1).is_some_and(special));
                    &self.text[self.at - 1..self.at]
                }
                _ => self.take_while(|byte| !special(byte)),
            };
            match word.last_mut() {
                Some(Part::Quoted(before)) => before.to_mut().push_str(text),
                _ => word.push(Part::Quoted(text.into())),
            }
        }
        Ok(())
    }

    /// The text up to a `mark` that is not escaped.
    fn escaped_until(&mut self, mark: &'static str) -> Parsed<&'a str> {
        let start = self.at;
        while let Some(byte) = self.peek() {
            if self.eat(mark) {
                return Ok(&self.text[start..self.at - 1]);
            }
            self.at += if byte == b'\\' { 2 } else { 1 };
        }
        Err(Error::Missing(mark))
    }

    fn expansion(&self, what: Expansion<'a>, quoted: bool, start: usize) -> Part<'a> {
        Part::Expansion { what: Box::new(what), quoted, source: &self.text[start..self.at] }
    }

    fn dollar_or_backquote(&mut self, quoted: bool) -> Parsed<Part<'a>> {
        let start = self.at;
        let what = if self.eat("`") {
            Expansion::Backquote(unescape_backquoted(self.escaped_until("`")?, quoted))
        } else if self.eat("$((") {
            Expansion::Number(self.nested(1, Self::arithmetic)?)
        } else if self.eat("$(") {
            Expansion::Command(self.nested(1, Self::substitution)?)
        } else if self.eat("${") {
            self.nested(1, |parser| parser.braced(quoted))?
        } else if self.eat("$\\\n") || self.eat("$[") {
            return Err(Error::Malformed("a `$` begins an expansion of an unknown form"));
        } else {
            self.at += 1;
            match self.parameter_name() {
                "" => return Ok(Part::Quoted("$".into())),
                name => Expansion::Parameter { name, rest: Vec::new() },
            }
        };
        Ok(self.expansion(what, quoted, start))
    }

    fn parameter_name(&mut self) -> &'a str {
        let rest = self.rest();
        let length = match self.peek() {
            Some(b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!') => 1,
            _ => name_length(rest),
        };
        self.at += length;
        &rest[..length]
    }

    /// What follows `${`.
    fn braced(&mut self, quoted: bool) -> Parsed<Expansion<'a>> {
        let is_length = self.ahead(1) != Some(b'}') && self.eat("#");
        let name = self.parameter_name();
        let mut rest = Vec::new();
        while !self.eat("}") {
            match self.peek() {
                None => return Err(Error::Missing("}")),
                // Inside double quotes, single ones hide a `}` but not an expansion.
                Some(b'\'') if quoted => {
                    self.at += 1;
                    self.quoted_until(&mut rest, |byte| byte == b'\'')?;
                    self.expect("'")?;
                }
                Some(b'<' | b'>') if self.ahead(1) == Some(b'(') => self.process(&mut rest)?,
                Some(b'<' | b'>') => self.at += 1,
                Some(b'$') if quoted => rest.push(self.dollar_or_backquote(true)?),
                _ => self.unquoted(&mut rest, |byte| matches!(byte, b'}' | b'<' | b'>'))?,
            }
        }
        // `${ cmd; }`, `${name@P}` and zsh's `${(e)name}` all run code.
        let bare = rest.iter().map(|part| if let Part::Bare(text) = part { *text } else { "" });
        let is_prompt = bare.collect::<String>().ends_with("@P");
        if name.is_empty() || is_prompt {
            return Err(Error::Malformed("a `${` begins an expansion of an unknown form"));
        }
        Ok(if is_length { Expansion::Number(rest) } else { Expansion::Parameter { name, rest } })
    }

    /// What follows `((`.
    pub(super) fn arithmetic(&mut self) -> Parsed<Word<'a>> {
        let mut word = Vec::new();
        let mut open = 0_usize;
        loop {
            self.quoted_until(&mut word, |byte| byte == b'(' || byte == b')')?;
            if self.eat("(") {
                open += 1;
            } else if open > 0 && self.eat(")") {
                open -= 1;
            } else {
                return self.expect("))").map(|()| word);
            }
        }
    }

    fn process(&mut self, word: &mut Word<'a>) -> Parsed<()> {
        let start = self.at;
        self.at += 2;
        let commands = self.nested(1, Self::substitution)?;
        word.push(self.expansion(Expansion::Process(commands), true, start));
        Ok(())
    }

    /// What follows `$(`. Here-documents that were opened outside wait for a line end outside.
    fn substitution(&mut self) -> Parsed<List<'a>> {
        let outside = std::mem::take(&mut self.pending);
        let was_inside = std::mem::replace(&mut self.in_substitution, true);
        let commands = self.list()?;
        self.in_substitution = was_inside;
        if !std::mem::replace(&mut self.pending, outside).is_empty() {
            return Err(Error::Malformed("a here-document has no body"));
        }
        self.expect(")").map(|()| commands)
    }

    fn array(&mut self) -> Parsed<Vec<Word<'a>>> {
        self.at += 1;
        let mut items = Vec::new();
        loop {
            self.skip_lines()?;
            match self.word()? {
                Some(item) => items.push(item),
                None => return self.expect(")").map(|()| items),
            }
        }
    }

    /// The brackets of `!(a|b)`. Only plain patterns pass, since in zsh `*(e:cmd:)` runs code.
    fn extended_glob(&mut self) -> Option<Part<'a>> {
        let rest = self.rest();
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"|*?._-/[]".contains(byte);
        let close = 1 + rest.bytes().skip(1).take_while(is_plain).count();
        (self.ahead(close) == Some(b')')).then(|| {
            self.at += close + 1;
            Part::Bare(&rest[..=close])
        })
    }
}

fn unescape_backquoted(text: &str, quoted: bool) -> String {
    let mut command = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let escaped =
            |&next: &char| c == '\\' && (matches!(next, '$' | '`' | '\\') || quoted && next == '"');
        command.push(chars.next_if(escaped).unwrap_or(c));
    }
    command
}
