//! Turns an in-place `s/old/new/` into an edit, so that ticking a checkbox counts as progress.

use super::call::Call;
use crate::shell::arg::{Arg, Stream, UNKNOWN};
use crate::shell::change::Change;
use crate::shell::walker::Walker;

pub struct Substitution<'a> {
    pub pattern: &'a str,
    pub replacement: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Basic,
    Extended,
    Perl,
}

/// Changes each file by `substitutions`, or in an unknown way if there are none or one is not plain.
pub fn edit_in_place(
    walker: &mut Walker,
    program: &str,
    files: &[&Arg],
    substitutions: &[Substitution],
    dialect: Dialect,
) {
    if files.is_empty() {
        walker.found.write(program, "makes changes");
    }
    let edits: Option<Vec<_>> = substitutions.iter().map(|it| it.edit(dialect)).collect();
    let edits = edits.unwrap_or_default();
    let size: usize = edits.iter().map(|(old, new)| old.len() + new.len()).sum();
    for file in files {
        if edits.is_empty() || !walker.spend(size + edits.len() * (64 + file.shown().len())) {
            walker.change_file(program, file, Change::Partial);
            continue;
        }
        for (old, new) in edits.iter().cloned() {
            walker.change_file(program, file, Change::Edit { old, new });
        }
    }
}

/// A longer pattern is not reported as an edit, since each `&` would copy it.
const MAX_PATTERN: usize = 2000;

impl Substitution<'_> {
    /// Both sides as text. A wildcard may stand only in a group, whose source then stands for what
    /// it matched on both sides.
    fn edit(&self, dialect: Dialect) -> Option<(String, String)> {
        if self.pattern.len() > MAX_PATTERN
            || self.replacement.matches(['&', '\\', '$']).count() > 200
        {
            return None;
        }
        let (old, groups) = self.old(dialect)?;
        let mut new = String::new();
        let mut chars = self.replacement.chars().peekable();
        while let Some(c) = chars.next() {
            let is_perl = dialect == Dialect::Perl;
            let refers = c == '\\' || c == '$' && is_perl;
            match (c, chars.next_if(|_| refers)) {
                (_, Some(digit @ '1'..='9')) => {
                    new.push_str(old.get(groups.get(digit as usize - '1' as usize)?.clone())?);
                }
                ('&', None) if !is_perl => new.push_str(&old),
                ('\\', Some(escaped)) => new.push(unescaped(escaped)?),
                (UNKNOWN, _) | (_, Some(_)) => return None,
                (c, None) => new.push(c),
            }
        }
        (!old.is_empty()).then_some((old, new))
    }

    fn old(&self, dialect: Dialect) -> Option<(String, Vec<std::ops::Range<usize>>)> {
        let pattern = self.pattern.strip_prefix('^').unwrap_or(self.pattern);
        let pattern = pattern.strip_suffix('$').filter(|it| !it.ends_with('\\')).unwrap_or(pattern);
        let (mut old, mut groups, mut open) = (String::new(), Vec::new(), None);
        let mut chars = pattern.chars();
        while let Some(c) = chars.next() {
            let (c, escaped) = if c == '\\' { (chars.next()?, true) } else { (c, false) };
            let is_operator = escaped == (dialect == Dialect::Basic);
            match c {
                '(' if is_operator && open.is_none() => open = Some(old.len()),
                ')' if is_operator => groups.push(open.take()?..old.len()),
                '(' if is_operator => return None,
                _ if open.is_some() => old.push(c),
                '+' | '?' | '{' | '|' if is_operator => return None,
                '*' | '[' | UNKNOWN if !escaped => return None,
                _ if escaped => old.push(unescaped(c)?),
                _ => old.push(c),
            }
        }
        open.is_none().then_some((old, groups))
    }
}

fn unescaped(c: char) -> Option<char> {
    match c {
        'n' => Some('\n'),
        't' => Some('\t'),
        _ => Some(c).filter(|c| !c.is_ascii_alphanumeric()),
    }
}

/// Perl is a language, so it is `run`. With `-i` it is known to write as well.
pub fn perl(walker: &mut Walker, call: &Call) -> Stream {
    let options = call.options;
    let scripts: Vec<_> = options.values("-e -E").collect();
    let substitutions = match scripts[..] {
        [script] if options.has("-p") && options.has("-i") => perl_substitutions(&script.text),
        _ => None,
    };
    if substitutions.is_none() {
        walker.found.run(call.name, "runs code with unknown effects");
    }
    if options.has("-i") {
        let files = options.operands.get(usize::from(scripts.is_empty())..).unwrap_or_default();
        edit_in_place(walker, "perl -i", files, &substitutions.unwrap_or_default(), Dialect::Perl);
    }
    Stream::default()
}

/// The substitutions of a script that has nothing else, and no code inside them.
fn perl_substitutions(script: &str) -> Option<Vec<Substitution<'_>>> {
    if ["@{", "${", "(?{", "(??{"].iter().any(|code| script.contains(code)) {
        return None;
    }
    let mut substitutions = Vec::new();
    let mut rest = script.trim();
    while !rest.is_empty() {
        let mark = rest.strip_prefix('s')?.chars().next().filter(|it| "/|#!,~".contains(*it))?;
        rest = &rest[2..];
        let mut side = || {
            let mut escaped = false;
            let (side, after) = rest.split_once(|c| {
                let ends = c == mark && !escaped;
                escaped = c == '\\' && !escaped;
                ends
            })?;
            rest = after;
            Some(side)
        };
        substitutions.push(Substitution { pattern: side()?, replacement: side()? });
        let after = rest.trim_start_matches(['g', 'i', 'm', 's']).trim_start();
        rest = if after.is_empty() { after } else { after.strip_prefix(';')?.trim_start() };
    }
    Some(substitutions)
}
