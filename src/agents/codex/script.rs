//! Finds the calls of `tools.NAME(…)` in a script, without running it.
//!
//! Models write short JavaScript with literal arguments, so this reads just literals, and constants that
//! hold one. Any other argument is unknown.

use foldhash::HashMap;
use serde_json::{Map, Value};

const DEEPEST: u32 = 32;
/// How many times over a script's length may be read or copied, which keeps the work in proportion.
const EFFORT: usize = 16;

#[derive(Debug, PartialEq)]
pub struct Found<'a> {
    pub tool: &'a str,
    /// `None` if the script computes it.
    pub input: Option<Value>,
    /// Something before it may keep it from running.
    pub conditional: bool,
}

pub fn calls(text: &str) -> Vec<Found<'_>> {
    let mut script =
        Script { rest: text, constants: HashMap::default(), effort: EFFORT * text.len() };
    let (mut found, mut conditional) = (Vec::new(), false);
    while let Some(next) = script.peek() {
        match script.name() {
            "tools" => {
                let tool = script.member().filter(|_| script.eat("("));
                let call =
                    |tool| Found { tool, input: script.ahead(Script::argument), conditional };
                found.extend(tool.map(call));
            }
            "const" => {
                let name = script.name();
                match script.eat("=").then(|| script.ahead(Script::statement)).flatten() {
                    Some(value) => script.constants.insert(name, value),
                    None => script.constants.remove(name),
                };
            }
            "if" | "catch" | "function" | "for" | "while" | "switch" => conditional = true,
            "" if matches!(next, '"' | '\'' | '`') => script.skip_string(next),
            "" => {
                conditional |=
                    ["? ", "=>", "&&", "||"].iter().any(|it| script.rest.starts_with(it));
                script.rest = &script.rest[next.len_utf8()..];
            }
            // A constant that is changed, as by `plan.push(…)` or `plan[0].status = …`, is no longer known.
            name if script.rest.starts_with(['.', '[']) => drop(script.constants.remove(name)),
            _ => {}
        }
    }
    found
}

struct Script<'a> {
    rest: &'a str,
    constants: HashMap<&'a str, Value>,
    effort: usize,
}

impl<'a> Script<'a> {
    /// The next character that is not space or a comment.
    fn peek(&mut self) -> Option<char> {
        loop {
            self.rest = self.rest.trim_start();
            let end = match self.rest.as_bytes() {
                [b'/', b'/', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return self.rest.chars().next(),
            };
            self.rest = self.rest[2..].split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek();
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }

    /// A name or a whole number; empty if neither comes next.
    fn name(&mut self) -> &'a str {
        self.peek();
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$');
        let name;
        (name, self.rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        name
    }

    /// `.name` or `["name"]`.
    fn member(&mut self) -> Option<&'a str> {
        if self.eat(".") {
            return Some(self.name());
        }
        let inside = self.rest.strip_prefix('[')?.strip_prefix(['"', '\''])?;
        let (name, rest) = inside.split_once(['"', '\''])?;
        self.rest = rest.strip_prefix(']')?;
        Some(name)
    }

    /// Reads on and comes back, since calls may stand inside what was read.
    fn ahead<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let from = self.rest;
        let value = (self.effort > 0).then(|| read(self)).flatten();
        self.effort = self.effort.saturating_sub(from.len() - self.rest.len());
        self.rest = from;
        value
    }

    fn argument(&mut self) -> Option<Value> {
        if self.eat(")") {
            return Some(Map::new().into());
        }
        self.value(0).filter(|_| self.eat(")") || self.eat(","))
    }

    /// A literal that ends its statement.
    fn statement(&mut self) -> Option<Value> {
        let value = self.value(0)?;
        let ends = self.peek().is_none_or(|next| next == ';' || next.is_alphabetic());
        ends.then_some(value)
    }

    fn value(&mut self, depth: u32) -> Option<Value> {
        let next = self.peek().filter(|_| depth < DEEPEST)?;
        if matches!(next, '"' | '\'' | '`') {
            let mut text = self.string(next)?;
            while self.eat("+") {
                text += self.value(depth + 1)?.as_str()?;
            }
            Some(text.into())
        } else if self.eat("[") {
            let mut items = Vec::new();
            self.list("]", |script| script.value(depth + 1).map(|item| items.push(item)))?;
            Some(items.into())
        } else if self.eat("{") {
            let mut fields = Map::new();
            self.list("}", |script| {
                let (name, value) = script.field(depth + 1)?;
                fields.insert(name, value);
                Some(())
            })?;
            Some(fields.into())
        } else {
            let name = self.name();
            self.named(name)
        }
    }

    fn list(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") {
                return self.eat(close).then_some(());
            }
        }
        Some(())
    }

    fn field(&mut self, depth: u32) -> Option<(String, Value)> {
        let name = match self.peek()? {
            quote @ ('"' | '\'') => self.string(quote)?,
            _ => self.name().into(),
        };
        let value = if self.eat(":") { self.value(depth) } else { self.named(&name) }?;
        Some((name, value))
    }

    fn named(&mut self, name: &str) -> Option<Value> {
        match name {
            "true" | "false" => Some((name == "true").into()),
            "null" | "undefined" => Some(Value::Null),
            _ if name.starts_with(|c: char| c.is_ascii_digit()) => {
                name.replace('_', "").parse::<u64>().ok().map(Value::from)
            }
            _ => {
                // Constants made of constants could otherwise double in size, or deepen, line by line.
                let value = self.constants.get(name)?;
                self.effort = self.effort.checked_sub(weight(value, 0)?)?;
                Some(value.clone())
            }
        }
    }

    /// The text of the string that comes next, unless it has a `${…}` part.
    fn string(&mut self, quote: char) -> Option<String> {
        let (mut text, mut chars) = (String::new(), self.rest[1..].chars());
        let value = loop {
            match chars.next() {
                Some('\\') => match chars.next() {
                    Some('n') => text.push('\n'),
                    Some('t') => text.push('\t'),
                    Some('r') => text.push('\r'),
                    Some('\n') | None => {}
                    Some(kind @ ('u' | 'x')) => {
                        let digits: String =
                            chars.by_ref().take(if kind == 'u' { 4 } else { 2 }).collect();
                        let code = u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32);
                        text.push(code.unwrap_or(char::REPLACEMENT_CHARACTER));
                    }
                    Some(other) => text.push(other),
                },
                Some('$') if quote == '`' && chars.as_str().starts_with('{') => break None,
                Some(c) if c == quote => break Some(text),
                Some(c) => text.push(c),
                None => break None,
            }
        };
        self.rest = chars.as_str();
        value
    }

    /// Only a template can span lines, so a quote inside a regular expression costs no more than its line.
    fn skip_string(&mut self, quote: char) {
        let mut chars = self.rest[1..].chars();
        while let Some(c) = chars.next().filter(|&c| c != quote && (c != '\n' || quote == '`')) {
            if c == '\\' {
                chars.next();
            }
        }
        self.rest = chars.as_str();
    }
}

/// Roughly the length of a value as text; `None` if it is too deep.
fn weight(value: &Value, depth: u32) -> Option<usize> {
    let inner = |value| weight(value, depth + 1);
    let inside = match value {
        _ if depth == DEEPEST => None,
        Value::String(text) => Some(text.len()),
        Value::Array(items) => items.iter().map(inner).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| Some(name.len() + inner(value)?)).sum()
        }
        _ => Some(0),
    };
    Some(1 + inside?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(script: &str) -> Vec<(&str, Option<Value>)> {
        calls(script).into_iter().map(|call| (call.tool, call.input)).collect()
    }

    #[test]
    fn object_literals_are_read_as_models_write_them() {
        let script = r#"
            // tools.commented({})
            const plan = [{step: 'It\'s a "plan"', status: `pending`,}, ];
            const note = "tools.quoted({})";
            await Promise.all([tools.update_plan({plan}), tools["exec_command"]({cmd: "ls " + 'src', "n": 1_000})]);
        "#;
        let plan = json!({"plan": [{"step": "It's a \"plan\"", "status": "pending"}]});
        let command = json!({"cmd": "ls src", "n": 1000});
        assert_eq!(found(script), [("update_plan", Some(plan)), ("exec_command", Some(command))]);
    }

    #[test]
    fn what_is_computed_is_unknown() {
        for script in [
            "tools.x({cmd: `cat ${file}`})",
            "tools.x({cmd: 'cat ' + file})",
            "tools.x(['a'].join(' '))",
            "const p = [1].map(f); tools.x({p})",
            "const p = [1]; p.push(2); tools.x({p})",
        ] {
            assert_eq!(found(script), [("x", None)], "{script}");
        }
    }

    #[test]
    fn constants_cannot_blow_up() {
        let doubling: String =
            (0..200).map(|n| format!("const a{} = [a{n}, a{n}];", n + 1)).collect();
        assert_eq!(found(&format!("const a0 = 1; {doubling} tools.x(a200)")), [("x", None)]);
        assert_eq!(found(&format!("tools.x({}", "[".repeat(100_000))), [("x", None)]);
    }
}
