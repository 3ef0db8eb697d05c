//! Parses a shell command. `commands`, `words` and `heredocs` each add their grammar to `Parser`.
//!
//! The parser is our own because it must answer any text quickly. `brush-parser` 0.4 overflows a
//! 2 MB stack on deep nesting and backtracks exponentially (over a second for 15 nested `case`s).
//! This one never backtracks and stops at [`MAX_DEPTH`] and [`MAX_TOKENS`]. It reads Bash, and what
//! it does not understand is an error, so that the command is never taken for a read.

mod commands;
mod heredocs;
mod parser;
mod tree;
mod words;

pub use parser::{Error, MAX_DEPTH, MAX_TOKENS, is_assignment, name_length};
use parser::{Parsed, Parser};
pub use tree::{Compound, Expansion, List, Node, OpenMode, Operator, Part, Redirect, Word};

pub struct Script<'a> {
    pub commands: List<'a>,
    /// A here-document has no delimiter. Bash warns, and takes the rest of the text for it.
    pub unfinished: bool,
}

/// Parses `text`, which lies `depth` levels deep, and takes what it uses from `tokens_left`.
pub fn parse<'a>(text: &'a str, depth: usize, tokens_left: &mut usize) -> Parsed<Script<'a>> {
    if text.contains('\0') {
        return Err(Error::Malformed("it holds a NUL byte"));
    }
    let mut parser = Parser { text, depth, tokens_left: *tokens_left, ..Parser::default() };
    let commands = parser.list();
    *tokens_left = parser.tokens_left;
    let commands = commands?;
    if parser.at < text.len() {
        return Err(Error::Malformed("it closes something that was not opened"));
    }
    Ok(Script { commands, unfinished: parser.unfinished || !parser.pending.is_empty() })
}
