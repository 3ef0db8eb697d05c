//! Checks JSON text and finds where each value starts and ends.
//!
//! Most of a transcript is long strings full of escapes, which are rarely needed. Skipping them sixteen
//! bytes at a time is what makes a scan of a whole history fast.

use wide::u8x16;

/// A value or a key. The nodes inside an object or array follow its own.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub start: u32,
    pub end: u32,
    /// How many nodes it spans, itself included. While it is open, the index of the node around it.
    pub span: u32,
}

/// Where the text stops being JSON. If that is its end, the text was cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub at: usize,
}

const OUTERMOST: u32 = u32::MAX;

/// Fills `nodes` for the value that starts at `at`, and returns the offset after it.
pub fn build(nodes: &mut Vec<Node>, text: &[u8], mut at: usize) -> Result<usize, SyntaxError> {
    nodes.clear();
    let (mut open, mut in_object) = (OUTERMOST, false);
    let leaf = |start: usize, end: usize| Node { start: start as u32, end: end as u32, span: 1 };
    loop {
        if in_object {
            if next_byte(text, &mut at)? != b'"' {
                return Err(SyntaxError { at });
            }
            let end = string_end(text, at + 1)?;
            nodes.push(leaf(at, end));
            at = end;
            if next_byte(text, &mut at)? != b':' {
                return Err(SyntaxError { at });
            }
            at += 1;
        }
        match next_byte(text, &mut at)? {
            bracket @ (b'{' | b'[') => {
                nodes.push(Node { start: at as u32, end: 0, span: open });
                (open, in_object, at) = (nodes.len() as u32 - 1, bracket == b'{', at + 1);
                if !matches!(next_byte(text, &mut at)?, b'}' | b']') {
                    continue;
                }
            }
            first => {
                let end =
                    if first == b'"' { string_end(text, at + 1) } else { word_end(text, at) }?;
                nodes.push(leaf(at, end));
                at = end;
            }
        }
        // A value is complete: close what ends with it, up to the next comma.
        loop {
            if open == OUTERMOST {
                return Ok(at);
            }
            match (next_byte(text, &mut at)?, in_object) {
                (b',', _) => break at += 1,
                (b'}', true) | (b']', false) => at += 1,
                _ => return Err(SyntaxError { at }),
            }
            let span = nodes.len() as u32 - open;
            let node = &mut nodes[open as usize];
            node.end = at as u32;
            open = std::mem::replace(&mut node.span, span);
            in_object =
                nodes.get(open as usize).is_some_and(|node| text[node.start as usize] == b'{');
        }
    }
}

/// Moves `at` past white space, to the byte that it returns.
#[inline(always)]
pub fn next_byte(text: &[u8], at: &mut usize) -> Result<u8, SyntaxError> {
    loop {
        match text.get(*at) {
            Some(&byte) if byte > b' ' || !byte.is_ascii_whitespace() => return Ok(byte),
            Some(_) => *at += 1,
            None => return Err(SyntaxError { at: text.len() }),
        }
    }
}

/// The end of a number, `true`, `false` or `null`.
fn word_end(text: &[u8], at: usize) -> Result<usize, SyntaxError> {
    let rest = &text[at..];
    let word: &[u8] = match rest[0] {
        b't' => b"true",
        b'f' => b"false",
        b'n' => b"null",
        b'-' | b'0'..=b'9' => {
            let in_number =
                |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-');
            return Ok(at + rest.iter().take_while(in_number).count());
        }
        _ => return Err(SyntaxError { at }),
    };
    match rest.starts_with(word) {
        true => Ok(at + word.len()),
        false => Err(SyntaxError { at: if word.starts_with(rest) { text.len() } else { at } }),
    }
}

/// The offset after the quote that closes the string whose contents start at `at`.
#[inline(always)]
fn string_end(text: &[u8], mut at: usize) -> Result<usize, SyntaxError> {
    loop {
        at = next_stop(text, at);
        if text.get(at) != Some(&b'"') {
            return Err(SyntaxError { at });
        }
        let backslashes = text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
        at += 1;
        if backslashes % 2 == 0 {
            return Ok(at);
        }
    }
}

/// The next control character or quote, though most quotes after a lone backslash are passed over.
#[inline(always)]
fn next_stop(text: &[u8], mut at: usize) -> usize {
    while let Some(bytes) = text.get(at.wrapping_sub(2)..).and_then(<[u8]>::first_chunk::<18>) {
        // Patterns, since they are always three loads. Built lane by lane, the scan can be five times slower.
        let ([two_back @ .., _, _], [_, one_back @ .., _], [_, _, here @ ..]) =
            (bytes, bytes, bytes);
        let is = |lanes: &[u8; 16], byte| u8x16::from_array(*lanes).simd_eq(u8x16::splat(byte));
        let escaped = is(one_back, b'\\') & !is(two_back, b'\\');
        let lanes = u8x16::from_array(*here);
        let control = lanes.min(u8x16::splat(0x1f)).simd_eq(lanes);
        match (is(here, b'"') & !escaped | control).to_bitmask() {
            0 => at += 16,
            stops => return at + stops.trailing_zeros() as usize,
        }
    }
    at + text[at..].iter().take_while(|&&byte| byte != b'"' && byte >= b' ').count()
}
