//! The grammar of commands: lists, pipelines, compound commands and redirects.

use super::parser::{Error, Parsed, Parser, ends_word, name_length};
use super::tree::{Compound, List, Node, OpenMode, Operator, Part, Redirect};

const NO_COMMAND: Error = Error::Malformed("a command is missing");

impl<'a> Parser<'a> {
    /// Commands up to the end of the text or of the enclosing construct.
    pub(super) fn list(&mut self) -> Parsed<List<'a>> {
        let mut list = Vec::new();
        let mut needs_more = false;
        loop {
            self.skip_lines()?;
            if self.at_list_end() {
                return if needs_more { Err(NO_COMMAND) } else { Ok(list) };
            }
            list.extend((self.keyword() == "!").then_some(Node::Operator(Operator::Not)));
            list.push(self.pipeline()?);
            let operator = self.operator();
            list.extend(operator.map(Node::Operator));
            needs_more = matches!(operator, Some(Operator::And | Operator::Or));
            let separated = operator.is_some() || self.at_list_end() || self.peek() == Some(b'\n');
            if !(separated || self.eat(";")) {
                return Err(Error::Malformed("a bracket or word is out of place"));
            }
        }
    }

    fn operator(&mut self) -> Option<Operator> {
        let operators = [("&&", Operator::And), ("||", Operator::Or), ("&", Operator::Background)];
        operators.into_iter().find(|(text, _)| self.eat(text)).map(|(_, operator)| operator)
    }

    fn at_list_end(&self) -> bool {
        match self.peek() {
            None | Some(b')') => true,
            Some(b';') => matches!(self.ahead(1), Some(b';' | b'&')),
            _ => matches!(
                self.keyword(),
                "}" | "then" | "elif" | "else" | "fi" | "do" | "done" | "esac"
            ),
        }
    }

    /// The next word, if it is short enough to be a reserved one.
    fn keyword(&self) -> &'a str {
        let rest = self.rest();
        let end = rest.bytes().chain([b' ']).take("function ".len()).position(ends_word);
        &rest[..end.unwrap_or(0)]
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.keyword() == keyword && self.eat(keyword)
    }

    fn expect_keyword(&mut self, keyword: &'static str) -> Parsed<()> {
        self.eat_keyword(keyword).then_some(()).ok_or(Error::Missing(keyword))
    }

    fn pipeline(&mut self) -> Parsed<Node<'a>> {
        while self.eat_keyword("!") || self.eat_time() {
            self.skip_blanks();
        }
        let first = self.command()?;
        if !self.eat_pipe() {
            return Ok(first);
        }
        let mut stages = vec![first];
        loop {
            self.skip_lines()?;
            stages.push(self.command()?);
            if !self.eat_pipe() {
                return Ok(Node::Pipeline(stages));
            }
        }
    }

    /// With options `time` may be the program, which can write, so it is then left to the table.
    fn eat_time(&mut self) -> bool {
        self.keyword() == "time"
            && !self.rest()["time".len()..].trim_start().starts_with('-')
            && self.eat("time")
    }

    fn eat_pipe(&mut self) -> bool {
        self.peek() == Some(b'|')
            && self.ahead(1) != Some(b'|')
            && (self.eat("|&") || self.eat("|"))
    }

    fn command(&mut self) -> Parsed<Node<'a>> {
        let parse: fn(&mut Self, &mut Compound<'a>) -> Parsed<()> = match self.keyword() {
            "{" => Self::group,
            "if" => Self::conditional,
            "while" | "until" => Self::while_loop,
            "for" => Self::for_loop,
            "case" => Self::case,
            "[[" => Self::test,
            "function" => return self.keyword_function(),
            _ if self.peek() == Some(b'(') => Self::parentheses,
            _ if self.at_list_end() => return Err(NO_COMMAND),
            _ => return self.simple(),
        };
        self.at += self.keyword().len();
        let mut compound = Box::<Compound>::default();
        self.nested(1, |parser| parse(parser, &mut compound))?;
        self.skip_blanks();
        while let Some(redirect) = self.redirect()? {
            compound.redirects.push(redirect);
            self.skip_blanks();
        }
        Ok(Node::Compound(compound))
    }

    fn body(&mut self, into: &mut Compound<'a>) -> Parsed<()> {
        let list = self.list()?;
        if list.is_empty() {
            return Err(NO_COMMAND);
        }
        into.body.extend(list);
        Ok(())
    }

    fn group(&mut self, into: &mut Compound<'a>) -> Parsed<()> {
        self.body(into)?;
        self.expect_keyword("}")
    }

    fn parentheses(&mut self, into: &mut Compound<'a>) -> Parsed<()> {
        if self.eat("((") {
            into.words.push(self.arithmetic()?);
            return Ok(());
        }
        self.expect("(")?;
        into.subshell = true;
        self.body(into)?;
        self.expect(")")
    }

    fn conditional(&mut self, into: &mut Compound<'a>) -> Parsed<()> {
        loop {
            self.body(into)?;
            self.expect_keyword("then")?;
            self.body(into)?;
            if !self.eat_keyword("elif") {
                break;
            }
        }
        if self.eat_keyword("else") {
            self.body(into)?;
        }
        self.expect_keyword("fi")
    }

    fn while_loop(&mut self, into: &mut Compound<'a>) -> Parsed<()> {
        self.body(into)?;
        self.loop_body(into)
    }

    fn for_loop(&mut self, into: &mut Compound<'a>) -> Parsed<()> {
        self.skip_blanks();
        if self.eat("((") {
            into.words.push(self.arithmetic()?);
        } else {
            let name = &self.rest()[..name_length(self.rest())];
            self.at += name.len();
            into.variable = Some(name);
            self.skip_lines()?;
            if self.eat_keyword("in") {
                into.words = self.words()?;
            }
        }
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        self.loop_body(into)
    }

    fn loop_body(&mut self, into: &mut Compound<'a>) -> Parsed<()> {
        into.repeats = true;
        self.expect_keyword("do")?;
        self.body(into)?;
        self.expect_keyword("done")
    }

    fn case(&mut self, into: &mut Compound<'a>) -> Parsed<()> {
        into.words.push(self.required_word()?);
        self.skip_lines()?;
        self.expect_keyword("in")?;
        loop {
            self.skip_lines()?;
            if self.eat_keyword("esac") {
                return Ok(());
            }
            self.eat("(");
            loop {
                into.words.push(self.required_word()?);
                self.skip_blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.expect(")")?;
            into.body.extend(self.list()?);
            if !(self.eat(";;&") || self.eat(";;") || self.eat(";&")) {
                return self.expect_keyword("esac");
            }
        }
    }

    /// `[[ ]]`, in which `<`, `>` and `|` compare and match.
    fn test(&mut self, into: &mut Compound<'a>) -> Parsed<()> {
        loop {
            self.skip_lines()?;
            if self.eat_keyword("]]") {
                return Ok(());
            }
            match self.word()? {
                Some(word) => into.words.push(word),
                None if matches!(self.peek(), None | Some(b';')) => {
                    return Err(Error::Missing("]]"));
                }
                None => self.at += 1,
            }
        }
    }

    fn keyword_function(&mut self) -> Parsed<Node<'a>> {
        self.eat("function");
        let name = self.required_word()?;
        self.skip_blanks();
        self.eat("()");
        self.function(&name)
    }

    fn function(&mut self, name: &[Part<'a>]) -> Parsed<Node<'a>> {
        self.skip_lines()?;
        match (name, self.nested(1, Self::command)?) {
            ([Part::Bare(name)], body @ Node::Compound(_)) => {
                Ok(Node::Function { name: (*name).to_owned(), body: Box::new(body) })
            }
            _ => Err(Error::Malformed("a function lacks its name or body")),
        }
    }

    fn simple(&mut self) -> Parsed<Node<'a>> {
        let (mut words, mut redirects) = (Vec::new(), Vec::new());
        loop {
            self.skip_blanks();
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if let Some(word) = self.word()? {
                words.push(word);
            } else {
                break;
            }
        }
        match (&words[..], redirects.is_empty()) {
            ([], true) => Err(NO_COMMAND),
            ([name], true) if self.eat("(") => {
                self.skip_blanks();
                self.expect(")")?;
                self.function(name)
            }
            _ => Ok(Node::Simple { words, redirects }),
        }
    }

    fn redirect(&mut self) -> Parsed<Option<Redirect<'a>>> {
        let digits = self.rest().bytes().take_while(u8::is_ascii_digit).count();
        match (self.ahead(digits), self.ahead(digits + 1)) {
            (Some(b'<' | b'>'), next) if next != Some(b'(') => {}
            (Some(b'&'), Some(b'>')) if digits == 0 => {}
            _ => return Ok(None),
        }
        let is_stdout = matches!(self.take_while(|byte| byte.is_ascii_digit()), "" | "1");
        let how = if self.eat("<<<") {
            return Ok(Some(Redirect::HereString(self.required_word()?)));
        } else if self.eat("<<") {
            return self.heredoc().map(Some);
        } else if self.eat("<>") {
            OpenMode::Update
        } else if self.eat("<&") || self.eat("<") {
            return Ok(Some(Redirect::Input(self.required_word()?)));
        } else if self.eat("&>>") || self.eat(">>") {
            OpenMode::Append
        } else if self.eat(">&") {
            OpenMode::Duplicate
        } else {
            if !(self.eat("&>") || self.eat(">|")) {
                self.expect(">")?;
            }
            OpenMode::Truncate
        };
        Ok(Some(Redirect::Output { how, is_stdout, target: self.required_word()? }))
    }
}
