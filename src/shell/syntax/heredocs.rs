//! Here-documents, whose bodies follow the line that opens them.

use std::cell::OnceCell;
use std::rc::Rc;

use super::parser::{Error, MAX_DEPTH, Parsed, Parser, Pending};
use super::tree::{Part, Redirect};

/// A body inside a body is scanned once more for its delimiter, so only a few may nest.
const LEVELS: usize = MAX_DEPTH / 4;

impl<'a> Parser<'a> {
    /// What follows `<<`.
    pub(super) fn heredoc(&mut self) -> Parsed<Redirect<'a>> {
        let strip_tabs = self.eat("-");
        let (mut delimiter, mut literal) = (String::new(), false);
        for part in self.required_word()? {
            match part {
                Part::Bare(text) => delimiter.push_str(text),
                Part::Quoted(text) => {
                    delimiter.push_str(&text);
                    literal = true;
                }
                Part::Expansion { .. } => {
                    return Err(Error::Malformed("a here-document's end mark is not plain text"));
                }
            }
        }
        let body = Rc::new(OnceCell::new());
        self.pending.push(Pending { delimiter, literal, strip_tabs, body: Rc::clone(&body) });
        Ok(Redirect::Heredoc { body, strip_tabs })
    }

    /// Reads the bodies that begin here, at the start of a line.
    pub(super) fn heredoc_bodies(&mut self) -> Parsed<()> {
        for pending in std::mem::take(&mut self.pending) {
            let (end, next) = self.find_delimiter(&pending);
            let whole = self.text;
            let body = if pending.literal {
                vec![Part::Quoted(whole[self.at..end].into())]
            } else {
                self.text = &whole[..end];
                let body = self.nested(LEVELS, Self::heredoc_body);
                self.text = whole;
                body?
            };
            pending.body.get_or_init(|| body);
            self.at = next;
        }
        Ok(())
    }

    /// Where the body ends, and where the commands go on.
    fn find_delimiter(&mut self, pending: &Pending) -> (usize, usize) {
        let bytes = self.text.as_bytes();
        let (mut body_end, mut start) = (self.at, self.at);
        // In a body that is expanded, a backslash joins two lines before the delimiter is looked for.
        let mut joined = Vec::new();
        for end in memchr::memchr_iter(b'\n', &bytes[self.at..]).chain([bytes.len() - self.at]) {
            let end = self.at + end;
            let mut line = &bytes[start..end];
            start = end + 1;
            let backslashes = line.iter().rev().take_while(|&&byte| byte == b'\\').count();
            if !pending.literal && backslashes % 2 == 1 {
                joined.extend_from_slice(&line[..line.len() - 1]);
                continue;
            }
            let is_joined = !joined.is_empty();
            if is_joined {
                joined.extend_from_slice(line);
                line = &joined;
            }
            while let (true, [b'\t', rest @ ..]) = (pending.strip_tabs, line) {
                line = rest;
            }
            match line.strip_prefix(pending.delimiter.as_bytes()) {
                Some([]) => return (body_end, start.min(bytes.len())),
                // Bash lets the bracket that closes `$(` follow the delimiter.
                Some(rest) if self.in_substitution && !is_joined && rest.contains(&b')') => {
                    return (body_end, end - rest.len());
                }
                _ => {}
            }
            joined.clear();
            body_end = start;
        }
        self.unfinished = true;
        (bytes.len(), bytes.len())
    }
}
