//! Programs whose output follows from their arguments, so the text that they redirect is known.

use super::builtins;
use super::call::Call;
use crate::shell::arg::{Arg, Stream};
use crate::shell::escapes;
use crate::shell::value::Value;
use crate::shell::walker::Walker;

pub fn cat(walker: &mut Walker, call: &Call) -> Stream {
    call.options.operands.iter().for_each(|file| walker.read_file(file));
    if call.args.iter().any(|arg| arg.text != "-") {
        return Stream::default();
    }
    walker.copy(call.input)
}

pub fn echo(_: &mut Walker, call: &Call) -> Stream {
    let is_flag = |arg: &&Arg| {
        let letters = arg.text.strip_prefix('-').unwrap_or_default();
        !letters.is_empty() && letters.chars().all(|letter| "neE".contains(letter))
    };
    let (flags, words) = call.args.split_at(call.args.iter().take_while(is_flag).count());
    let has = |letter| flags.iter().any(|flag| flag.text.contains(letter));
    let mut text = words.iter().map(Arg::shown).collect::<Vec<_>>().join(" ");
    if has('e') {
        text = escapes::decode(&text);
    }
    if !has('n') {
        text.push('\n');
    }
    // The `echo` of zsh and dash reads escapes without being asked.
    let differs = !has('e') && text.contains('\\');
    let output = printed(Some(text), words);
    Stream { partial: output.partial || differs, ..output }
}

pub fn printf(walker: &mut Walker, call: &Call) -> Stream {
    for name in call.options.values("-v") {
        builtins::set_variable(walker, name, Value::HasFlag);
    }
    match call.tail() {
        [format, values @ ..] if !call.options.has("-v") => {
            let fits = walker.spend(format.text.len() * values.len().max(1));
            let text = fits.then(|| formatted(format.shown(), values)).flatten();
            printed(text, call.tail())
        }
        _ => Stream::default(),
    }
}

fn printed(text: Option<String>, words: &[Arg]) -> Stream {
    let shows_flag = text.as_deref().is_some_and(crate::shell::arg::has_flag);
    let names = !shows_flag && !words.iter().any(Arg::may_have_flag);
    Stream { text, names, partial: words.iter().any(|word| word.known().is_none() || word.many) }
}

/// What `printf` prints, if its format has nothing but `%s`, `%b`, `%d` and `%%`.
fn formatted(format: &str, mut values: &[Arg]) -> Option<String> {
    let mut text = String::new();
    loop {
        let (mut rest, before) = (format, values.len());
        while let Some((plain, directive)) = rest.split_once('%') {
            text.push_str(&escapes::decode(plain));
            let mut value = || values.split_off_first().map_or("", Arg::shown);
            match directive.chars().next()? {
                '%' => text.push('%'),
                's' | 'd' => text.push_str(value()),
                'b' => text.push_str(&escapes::decode(value())),
                _ => return None,
            }
            rest = &directive[1..];
        }
        text.push_str(&escapes::decode(rest));
        if values.is_empty() || values.len() == before {
            return Some(text);
        }
    }
}

/// An operand that is not a format sets the clock, unless BSD's `-j` says not to.
pub fn date(walker: &mut Walker, call: &Call) -> Stream {
    let sets = call.options.operands.iter().any(|operand| !operand.text.starts_with('+'));
    if sets && !call.options.has("-j") {
        walker.found.write(call.name, "sets the clock when it is given a time");
    }
    Stream::NAMES
}

/// An operand that begins with `+` is typed into `less`, where `!` starts a shell and `s` saves.
pub fn pager(walker: &mut Walker, call: &Call) -> Stream {
    for operand in &call.options.operands {
        match operand.text.strip_prefix('+') {
            Some(keys) if keys.chars().all(|key| key.is_ascii_digit() || "gGF".contains(key)) => {}
            Some(_) => walker.found.run(call.name, "is given keys that can start a command"),
            None => walker.read_file(operand),
        }
    }
    Stream::default()
}
