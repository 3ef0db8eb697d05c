//! The syntax tree of a shell command.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::rc::Rc;

/// Commands in order, with what joins them.
pub type List<'a> = Vec<Node<'a>>;

pub enum Node<'a> {
    Simple {
        words: Vec<Word<'a>>,
        redirects: Vec<Redirect<'a>>,
    },
    Pipeline(List<'a>),
    Compound(Box<Compound<'a>>),
    Function {
        name: String,
        body: Box<Node<'a>>,
    },
    /// Stands before or after a command of a list. Where there is none, a `;` or a new line stood.
    Operator(Operator),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Background,
    Not,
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
    HereString(Word<'a>),
    /// `<<`. The body comes after the line, so it is filled in later.
    Heredoc { body: Rc<OnceCell<Word<'a>>>, strip_tabs: bool },
    /// Any operator that can open a file for writing.
    Output { how: OpenMode, is_stdout: bool, target: Word<'a> },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OpenMode {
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
