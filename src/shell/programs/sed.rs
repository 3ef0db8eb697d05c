//! `sed`, whose script can write files and run commands.

use super::call::{Call, MAX_SCRIPT};
use super::substitution::{Dialect, Substitution, edit_in_place};
use crate::shell::arg::{Arg, Stream, UNKNOWN};
use crate::shell::change::Change;
use crate::shell::walker::Walker;

pub fn sed(walker: &mut Walker, call: &Call) -> Stream {
    let options = call.options;
    let in_place = options.has("-i -I --in-place");
    let mut files = &options.operands[..];
    // BSD's `-i` takes its suffix as the next word.
    if let (true, [suffix, rest @ ..]) = (in_place, files)
        && (suffix.text.is_empty() || suffix.text.starts_with('.') && !suffix.text.contains('/'))
        && rest.len() > usize::from(!options.has("-e --expression"))
    {
        files = rest;
    }
    let mut pieces: Vec<&str> = options.values("-e --expression").map(|it| &*it.text).collect();
    if pieces.is_empty() && !options.has("-f --file") {
        pieces.extend(files.split_off_first().map(|script| &*script.text));
    }
    let text = pieces.join("\n");
    let mut script = Script { rest: &text, ..Script::default() };
    let understood = text.len() <= MAX_SCRIPT && script.commands().is_some();
    if script.executes {
        walker.found.run(call.name, "runs a command from its script");
    } else if !understood {
        walker.found.run(call.name, "has a script that cannot be followed");
    }
    for file in script.outputs.into_iter().map(Arg::literal) {
        if !walker.is_sink(&file) {
            let file = Arg::literal(file.text.replace(UNKNOWN, "*"));
            walker.change_file("sed w", &file, Change::Whole(None));
        }
    }
    if in_place {
        let is_plain = understood && !script.does_more && !options.has("-n --quiet --silent -f");
        let extended = options.has("-E -r --regexp-extended");
        let dialect = if extended { Dialect::Extended } else { Dialect::Basic };
        let edits = if is_plain { &script.substitutions[..] } else { &[] };
        edit_in_place(walker, "sed -i", files, edits, dialect);
    } else {
        files.iter().for_each(|file| walker.read_file(file));
    }
    Stream::default()
}

/// A script as GNU sed reads it. An unknown value may stand for a line number or lie in a pattern.
#[derive(Default)]
struct Script<'a> {
    rest: &'a str,
    substitutions: Vec<Substitution<'a>>,
    outputs: Vec<&'a str>,
    executes: bool,
    /// It has commands other than `s`.
    does_more: bool,
}

impl<'a> Script<'a> {
    fn skip(&mut self, skips: impl Fn(char) -> bool) -> &'a str {
        let (skipped, rest) =
            self.rest.split_at(self.rest.find(|c| !skips(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        skipped
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn line(&mut self) -> &'a str {
        self.skip(|c| c != '\n').trim_start()
    }

    fn commands(&mut self) -> Option<()> {
        loop {
            self.skip(|c| c.is_whitespace() || c == ';');
            if self.rest.is_empty() {
                return Some(());
            }
            self.addresses()?;
            let command = self.next()?;
            self.does_more |= !matches!(command, 's' | '{' | '}');
            match command {
                '{' => continue,
                '}' | '=' | 'd' | 'D' | 'F' | 'g' | 'G' | 'h' | 'H' | 'n' | 'N' | 'p' | 'P'
                | 'x' | 'z' => {}
                'l' | 'q' | 'Q' => _ = self.skip(|c| c == ' ' || c.is_ascii_digit()),
                ':' | 'b' | 't' | 'T' | 'v' => {
                    self.skip(|c| c == ' ');
                    self.skip(|c| !c.is_whitespace() && !matches!(c, ';' | '}' | UNKNOWN));
                }
                '#' | 'r' | 'R' => _ = self.line(),
                'a' | 'i' | 'c' => {
                    while self.line().bytes().rev().take_while(|&it| it == b'\\').count() % 2 == 1 {
                        self.next();
                    }
                }
                'w' | 'W' => {
                    let file = self.line();
                    self.outputs.push(file);
                }
                'e' => {
                    self.executes = true;
                    self.line();
                }
                's' => self.substitution()?,
                'y' => {
                    let mark = self.next()?;
                    self.delimited(mark, false)?;
                    self.delimited(mark, false)?;
                }
                _ => return None,
            }
            self.skip(|c| c == ' ' || c == '\t');
            if !self.rest.is_empty() && !self.rest.starts_with([';', '\n', '}', '#']) {
                return None;
            }
        }
    }

    fn addresses(&mut self) -> Option<()> {
        loop {
            self.skip(|c| {
                c.is_ascii_digit() || matches!(c, '$' | ',' | '+' | '~' | '!' | ' ' | UNKNOWN)
            });
            let mark = match self.rest.chars().next() {
                Some('/') => self.next()?,
                Some('\\') => self.next().and_then(|_| self.next())?,
                _ => return Some(()),
            };
            self.delimited(mark, true)?;
            self.skip(|c| c == 'I' || c == 'M');
        }
    }

    fn substitution(&mut self) -> Option<()> {
        let mark = self.next().filter(|&mark| mark != UNKNOWN)?;
        let pattern = self.delimited(mark, true)?;
        let replacement = self.delimited(mark, false)?;
        self.substitutions.push(Substitution { pattern, replacement });
        self.executes |= self.skip(|c| c.is_ascii_digit() || "gpiImMe ".contains(c)).contains('e');
        if let Some(file) = self.rest.strip_prefix('w') {
            self.rest = file;
            let file = self.line();
            self.outputs.push(file);
        }
        Some(())
    }

    /// The text up to `mark`, which in a pattern does not count inside `[ ]`.
    fn delimited(&mut self, mark: char, is_pattern: bool) -> Option<&'a str> {
        let start = self.rest;
        loop {
            let length = start.len() - self.rest.len();
            match self.next()? {
                c if c == mark => return Some(&start[..length]),
                '\\' => _ = self.next()?,
                '[' if is_pattern => self.bracket()?,
                _ => {}
            }
        }
    }

    fn bracket(&mut self) -> Option<()> {
        self.rest = self.rest.strip_prefix('^').unwrap_or(self.rest);
        self.rest = self.rest.strip_prefix(']').unwrap_or(self.rest);
        loop {
            match self.next()? {
                ']' => return Some(()),
                '[' if self.rest.starts_with([':', '.', '=']) => {
                    let end = format!("{}]", self.next()?);
                    self.rest = self.rest.split_once(&end)?.1;
                }
                _ => {}
            }
        }
    }
}
