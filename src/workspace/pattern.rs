//! One line of a `.gitignore`, matched on bytes as git does.
//!
//! The glob crates differ from git: they expand braces, lack classes such as `[[:digit:]]`, and need UTF-8.

pub struct Pattern {
    glob: Vec<u8>,
    pub is_negated: bool,
    only_folders: bool,
    /// It has a slash, so it is matched against the whole path and not only the name.
    is_anchored: bool,
    /// The length of its end that has no special character, which rules out most paths at once.
    plain_end: usize,
}

/// The patterns of a file. With `fold_case`, paths must be given in lower case.
pub fn parse(file: &[u8], fold_case: bool) -> Vec<Pattern> {
    let file = file.strip_prefix(b"\xef\xbb\xbf").unwrap_or(file);
    file.split(|&byte| byte == b'\n').filter_map(|line| Pattern::parse(line, fold_case)).collect()
}

impl Pattern {
    fn parse(line: &[u8], fold_case: bool) -> Option<Self> {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        // To git a line ends at a NUL, which is why a file in UTF-16 ignores nothing.
        let mut line = line.split(|&byte| byte == 0).next().filter(|it| !it.starts_with(b"#"))?;
        while let Some(rest) = line.strip_suffix(b" ")
            && rest.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0
        {
            line = rest;
        }
        let is_negated = line.starts_with(b"!");
        let line = &line[usize::from(is_negated)..];
        let only_folders = line.ends_with(b"/");
        let line = &line[..line.len() - usize::from(only_folders)];
        let is_anchored = line.contains(&b'/');
        let glob = line.strip_prefix(b"/").unwrap_or(line);
        let glob = if fold_case { glob.to_ascii_lowercase() } else { glob.to_vec() };
        let plain_end = glob.iter().rev().take_while(|byte| !b"*?[]\\/".contains(byte)).count();
        (!glob.is_empty()).then_some(Self {
            glob,
            is_negated,
            only_folders,
            is_anchored,
            plain_end,
        })
    }

    /// `path` is relative to the folder of the pattern's file, and `name` is its last part.
    pub fn matches(&self, path: &[u8], name: &[u8], is_folder: bool) -> bool {
        let text = if self.is_anchored { path } else { name };
        (is_folder || !self.only_folders)
            && text.ends_with(&self.glob[self.glob.len() - self.plain_end..])
            && glob_match(&self.glob, text, true) == Match::Yes
    }
}

/// Whether a name matches a glob, as in a shell.
pub fn is_match(glob: &[u8], name: &[u8]) -> bool {
    glob_match(glob, name, true) == Match::Yes
}

/// The two kinds of giving up keep a pattern with many stars from taking exponential time.
#[derive(PartialEq, Eq)]
enum Match {
    Yes,
    No,
    /// No later start can match, unless a `**` skips a slash.
    NotInThisName,
    /// No later start can match.
    Never,
}

/// `at_start` says that `glob` begins a part of the path.
fn glob_match(mut glob: &[u8], mut text: &[u8], mut at_start: bool) -> Match {
    while let Some((&first, mut rest)) = glob.split_first() {
        if first == b'*' {
            return star_match(glob, text, at_start);
        }
        let Some((&byte, text_rest)) = text.split_first() else { return Match::Never };
        let found = match first {
            b'?' => Some(byte != b'/'),
            b'\\' => rest.split_off_first().map(|&escaped| escaped == byte),
            b'[' => class_match(&mut rest, byte).map(|found| found && byte != b'/'),
            _ => Some(first == byte),
        };
        match found {
            None => return Match::Never,
            Some(false) => return Match::No,
            Some(true) => (glob, text, at_start) = (rest, text_rest, byte == b'/'),
        }
    }
    if text.is_empty() { Match::Yes } else { Match::No }
}

fn star_match(glob: &[u8], text: &[u8], at_start: bool) -> Match {
    let stars = glob.iter().take_while(|&&byte| byte == b'*').count();
    let rest = &glob[stars..];
    let skips_slashes = stars > 1 && at_start && matches!(rest.first(), None | Some(b'/'));
    if skips_slashes && !rest.is_empty() && glob_match(&rest[1..], text, true) == Match::Yes {
        return Match::Yes;
    }
    for skipped in 0..=text.len() {
        match glob_match(rest, &text[skipped..], false) {
            Match::No if !skips_slashes && text.get(skipped) == Some(&b'/') => {
                return Match::NotInThisName;
            }
            Match::No => {}
            Match::NotInThisName if skips_slashes => {}
            result => return result,
        }
    }
    Match::Never
}

/// Consumes a class after its `[`, and tells whether `byte` is in it. `None` if it is malformed.
fn class_match(glob: &mut &[u8], byte: u8) -> Option<bool> {
    let is_negated = matches!(glob.first(), Some(b'!' | b'^'));
    *glob = &glob[usize::from(is_negated)..];
    let (mut found, mut previous, length) = (false, None, glob.len());
    let next = |glob: &mut &[u8]| match *glob.split_off_first()? {
        b'\\' => glob.split_off_first().copied(),
        plain => Some(plain),
    };
    loop {
        match (*glob, previous.take()) {
            ([b']', rest @ ..], _) if glob.len() < length => {
                *glob = rest;
                return Some(found != is_negated);
            }
            ([b'-', end, ..], Some(start)) if *end != b']' => {
                *glob = &glob[1..];
                found |= (start..=next(glob)?).contains(&byte);
            }
            ([b'[', b':', rest @ ..], _)
                if let Some(end) = memchr::memchr(b']', rest)
                    && let Some(name) = rest[..end].strip_suffix(b":") =>
            {
                found |= is_in_class(name, byte)?;
                *glob = &rest[end + 1..];
            }
            _ => {
                previous = Some(next(glob)?);
                found |= previous == Some(byte);
            }
        }
    }
}

fn is_in_class(name: &[u8], byte: u8) -> Option<bool> {
    Some(match name {
        b"alnum" => byte.is_ascii_alphanumeric(),
        b"alpha" => byte.is_ascii_alphabetic(),
        b"blank" => matches!(byte, b' ' | b'\t'),
        b"cntrl" => byte.is_ascii_control(),
        b"digit" => byte.is_ascii_digit(),
        b"graph" => byte.is_ascii_graphic(),
        b"lower" => byte.is_ascii_lowercase(),
        b"print" => byte.is_ascii_graphic() || byte == b' ',
        b"punct" => byte.is_ascii_punctuation(),
        b"space" => matches!(byte, b' ' | b'\t' | b'\n' | b'\r'),
        b"upper" => byte.is_ascii_uppercase(),
        b"xdigit" => byte.is_ascii_hexdigit(),
        _ => return None,
    })
}
