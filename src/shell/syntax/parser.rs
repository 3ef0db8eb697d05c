//! The parser's position in the text, its limits and its errors.

use std::cell::OnceCell;
use std::rc::Rc;

use super::tree::Word;

/// Levels of nesting, wrappers and `sh -c` included.
pub const MAX_DEPTH: usize = 100;
/// Words, quotations and expansions in one command. A literal here-document of any size is one.
pub const MAX_TOKENS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("{0}")]
    Malformed(&'static str),
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("it has more than {MAX_TOKENS} words")]
    TooLong,
}

pub type Parsed<T> = Result<T, Error>;

/// How many bytes at the start of `text` are a variable's name.
pub fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}

/// Whether `text` begins with `name=` or `name+=`.
pub fn is_assignment(text: &str) -> bool {
    let (name, rest) = text.split_at(name_length(text));
    !name.is_empty() && (rest.starts_with('=') || rest.starts_with("+="))
}

/// A here-document whose body has not been read yet.
pub struct Pending<'a> {
    pub delimiter: String,
    /// The delimiter was quoted, so nothing in the body is expanded.
    pub literal: bool,
    pub strip_tabs: bool,
    pub body: Rc<OnceCell<Word<'a>>>,
}

#[derive(Default)]
pub struct Parser<'a> {
    pub text: &'a str,
    pub at: usize,
    pub depth: usize,
    pub tokens_left: usize,
    /// Here-documents whose bodies begin at the next line.
    pub pending: Vec<Pending<'a>>,
    pub in_substitution: bool,
    pub unfinished: bool,
}

pub fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

impl<'a> Parser<'a> {
    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn peek(&self) -> Option<u8> {
        self.ahead(0)
    }

    pub fn ahead(&self, by: usize) -> Option<u8> {
        self.text.as_bytes().get(self.at + by).copied()
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(token.as_bytes());
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, token: &'static str) -> Parsed<()> {
        self.eat(token).then_some(()).ok_or(Error::Missing(token))
    }

    /// `keep` must treat all bytes above ASCII alike, so that no character is cut.
    pub fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.bytes().position(|byte| !keep(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// Skips blanks, continued lines and a comment.
    pub fn skip_blanks(&mut self) {
        loop {
            self.take_while(|byte| byte == b' ' || byte == b'\t');
            if !self.eat("\\\n") {
                break;
            }
        }
        if self.peek() == Some(b'#') {
            self.take_while(|byte| byte != b'\n');
        }
    }

    /// As [`Self::skip_blanks`], and line ends too, with the here-documents that follow them.
    pub fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.heredoc_bodies()?;
            self.skip_blanks();
        }
        Ok(())
    }

    pub fn count_token(&mut self) -> Parsed<()> {
        self.tokens_left = self.tokens_left.checked_sub(1).ok_or(Error::TooLong)?;
        Ok(())
    }

    pub fn nested<T>(
        &mut self,
        levels: usize,
        parse: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        self.count_token()?;
        self.depth += levels;
        let parsed = if self.depth > MAX_DEPTH { Err(Error::TooDeep) } else { parse(self) };
        self.depth -= levels;
        parsed
    }
}
