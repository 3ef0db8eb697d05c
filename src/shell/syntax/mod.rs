//! The syntax tree of a shell command, and the parser that builds it.
//!
//! The parser is our own because it must answer any text quickly. `brush-parser` 0.4 overflows a
//! 2 MB stack on deep nesting and backtracks exponentially (over a second for 15 nested `case`s).
//! This one never backtracks and stops at [`MAX_DEPTH`] and [`MAX_PIECES`]. It reads Bash, and what
//! it does not understand is an error, so that the command is never taken for a read.

mod commands;
mod documents;
mod words;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::rc::Rc;

/// Levels of nesting, wrappers and `sh -c` included.
pub const MAX_DEPTH: usize = 100;
/// Words, quotations and expansions in one command. A literal here-document of any size is one.
pub const MAX_PIECES: usize = 20_000;

/// Commands in order. What joins them is dropped, since any of them may run.
pub type List<'a> = Vec<Node<'a>>;

pub enum Node<'a> {
    Simple { words: Vec<Word<'a>>, redirects: Vec<Redirect<'a>> },
    Pipeline(List<'a>),
    Compound(Box<Compound<'a>>),
    Function { name: String, body: Box<Node<'a>> },
}

/// A group, subshell, loop, `if`, `case`, `[[ ]]` or `(( ))`.
#[derive(Default)]
pub struct Compound<'a> {
    /// The variable that a `for` loop sets to each of `words`.
    pub variable: Option<&'a str>,
    /// Words that are expanded and not run.
    pub words: Vec<Word<'a>>,
    pub body: List<'a>,
    pub redirects: Vec<Redirect<'a>>,
    pub subshell: bool,
    pub repeats: bool,
}

pub enum Redirect<'a> {
    /// `<`
    Input(Word<'a>),
    /// `<<<`
    Text(Word<'a>),
    /// `<<`. The body comes after the line, so it is filled in later.
    Document { body: Rc<OnceCell<Word<'a>>>, strip_tabs: bool },
    /// Any operator that can open a file for writing.
    Output { how: Opening, is_stdout: bool, target: Word<'a> },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    Truncate,
    Append,
    /// `<>`
    Update,
    /// `>&`, which truncates a file unless its target is a descriptor.
    Duplicate,
}

pub type Word<'a> = Vec<Part<'a>>;

pub enum Part<'a> {
    /// Unquoted text, in which globs and braces count.
    Bare(&'a str),
    Quoted(Cow<'a, str>),
    Expansion {
        what: Box<Expansion<'a>>,
        quoted: bool,
        source: &'a str,
    },
}

pub enum Expansion<'a> {
    /// `$name`, or `${name` and `rest` and `}`.
    Parameter {
        name: &'a str,
        rest: Word<'a>,
    },
    /// `$(( ))` or `${#name}`.
    Number(Word<'a>),
    Command(List<'a>),
    /// A command in backquotes, its escapes taken off.
    Backquote(String),
    /// `<( )` or `>( )`.
    Process(List<'a>),
    /// The value of `name=(a b)`.
    Array(Vec<Word<'a>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("{0}")]
    Malformed(&'static str),
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("it has more than {MAX_PIECES} words")]
    TooLong,
}

type Parsed<T> = Result<T, Error>;

pub struct Script<'a> {
    pub commands: List<'a>,
    /// A here-document has no end mark. Bash warns, and takes the rest of the text for it.
    pub unfinished: bool,
}

/// Parses `text`, which lies `depth` levels deep, and takes what it uses from `pieces_left`.
pub fn parse<'a>(text: &'a str, depth: usize, pieces_left: &mut usize) -> Parsed<Script<'a>> {
    if text.contains('\0') {
        return Err(Error::Malformed("it holds a NUL byte"));
    }
    let mut parser = Parser { text, depth, pieces_left: *pieces_left, ..Parser::default() };
    let commands = parser.list();
    *pieces_left = parser.pieces_left;
    let commands = commands?;
    if parser.at < text.len() {
        return Err(Error::Malformed("it closes something that was not opened"));
    }
    Ok(Script { commands, unfinished: parser.unfinished || !parser.pending.is_empty() })
}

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

#[derive(Default)]
struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    pieces_left: usize,
    /// Here-documents whose bodies begin at the next line.
    pending: Vec<documents::Pending<'a>>,
    in_substitution: bool,
    unfinished: bool,
}

fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn peek(&self) -> Option<u8> {
        self.ahead(0)
    }

    fn ahead(&self, by: usize) -> Option<u8> {
        self.text.as_bytes().get(self.at + by).copied()
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(token.as_bytes());
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn expect(&mut self, token: &'static str) -> Parsed<()> {
        self.eat(token).then_some(()).ok_or(Error::Missing(token))
    }

    /// `keep` must treat all bytes above ASCII alike, so that no character is cut.
    fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.bytes().position(|byte| !keep(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// Passes blanks, continued lines and a comment.
    fn skip_blanks(&mut self) {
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
    fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.documents()?;
            self.skip_blanks();
        }
        Ok(())
    }

    fn count_piece(&mut self) -> Parsed<()> {
        self.pieces_left = self.pieces_left.checked_sub(1).ok_or(Error::TooLong)?;
        Ok(())
    }

    fn nested<T>(
        &mut self,
        levels: usize,
        parse: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        self.count_piece()?;
        self.depth += levels;
        let parsed = if self.depth > MAX_DEPTH { Err(Error::TooDeep) } else { parse(self) };
        self.depth -= levels;
        parsed
    }
}
