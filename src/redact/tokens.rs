//! Splits a command into words and operators, as they were typed.
//!
//! The shell parser cannot serve here: it drops operators and quotes, and rejects a command that is cut short.

pub enum Token<'a> {
    Word(&'a str),
    /// A new command may follow it.
    Separator(&'a str),
    Redirect(&'a str),
    Close,
}

/// Each token, and whether a blank came before it. Comments are dropped.
pub fn split(text: &str) -> Vec<(bool, Token<'_>)> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    loop {
        let before = rest.len();
        rest = rest.trim_start_matches([' ', '\t', '\r']);
        while let Some(next) = rest.strip_prefix("\\\n") {
            rest = next.trim_start_matches([' ', '\t']);
        }
        let spaced = rest.len() < before;
        let run = |from: usize, of: &str| {
            from + rest.bytes().skip(from).take_while(|byte| of.as_bytes().contains(byte)).count()
        };
        let descriptor = run(0, "012&").min(1);
        let (length, token): (usize, fn(_) -> _) = match rest.as_bytes() {
            [] => return tokens,
            [b'#', ..] => {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
                continue;
            }
            _ if rest[descriptor..].starts_with(['<', '>']) => {
                (run(descriptor, "<>&"), Token::Redirect)
            }
            [b'\n' | b'(', ..] => (1, Token::Separator),
            [b';' | b'&' | b'|', ..] => (run(0, ";&|"), Token::Separator),
            [b')', ..] => (1, |_| Token::Close),
            bytes => (skip(bytes, 0, b" \t\r\n;&|<>)"), Token::Word),
        };
        let (typed, after) = rest.split_at(rest.ceil_char_boundary(length.min(rest.len())));
        tokens.push((spaced, token(typed)));
        rest = after;
    }
}

/// The position of the first of `ends` that is in no quotes or brackets.
fn skip(bytes: &[u8], mut at: usize, ends: &[u8]) -> usize {
    let quoted = matches!(ends, b"\"" | b"'" | b"`");
    while let Some(byte) = bytes.get(at).filter(|byte| !ends.contains(byte)) {
        let after_dollar = at > 0 && bytes[at - 1] == b'$';
        at = 1 + match byte {
            b'\\' => at + 1,
            _ if ends == b"'" => at,
            b'\'' if !quoted && after_dollar => skip(bytes, at + 1, b"'"),
            b'\'' if !quoted => {
                at + 1 + bytes[at + 1..].iter().take_while(|it| **it != b'\'').count()
            }
            b'"' => skip(bytes, at + 1, b"\""),
            b'`' => skip(bytes, at + 1, b"`"),
            b'(' if !quoted || after_dollar => skip(bytes, at + 1, b")"),
            b'{' if after_dollar => skip(bytes, at + 1, b"}"),
            _ => at,
        };
    }
    at
}
