//! `awk`, whose program can write files and run commands.

use super::call::{Call, MAX_SCRIPT};
use crate::shell::arg::{Stream, UNKNOWN};
use crate::shell::change::Change;
use crate::shell::walker::Walker;

pub fn awk(walker: &mut Walker, call: &Call) -> Stream {
    let options = call.options;
    let mut files = &options.operands[..];
    let mut programs: Vec<_> = options.values("-e --source").collect();
    if programs.is_empty() && !options.has("-f --file -E --exec") {
        programs.extend(files.split_off_first().copied());
    }
    for program in programs {
        // Scanning a byte takes about as long as copying this many.
        let fits = program.text.len() <= MAX_SCRIPT && walker.spend(16 * program.text.len());
        match if fits { scan(&program.text) } else { UNPARSED } {
            Effect::Print => {}
            Effect::Run(why) => walker.found.run(call.name, why),
            Effect::Write => walker.found.write(call.name, "prints to a file"),
        }
    }
    let in_place = options.values("-i --include").any(|it| it.text.starts_with("inplace"));
    if in_place && files.is_empty() {
        walker.found.write("awk -i inplace", "makes changes");
    }
    for file in files.iter().filter(|file| !file.text.contains('=')) {
        if in_place {
            walker.change_file("awk -i inplace", file, Change::Partial);
        } else {
            walker.read_file(file);
        }
    }
    Stream::default()
}

enum Effect {
    Print,
    Run(&'static str),
    Write,
}

const UNPARSED: Effect = Effect::Run("has a program that cannot be followed");
const RUNS: Effect = Effect::Run("runs a command from its program");

/// What a `/` means after the last token.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slash {
    Pattern,
    Division,
    /// The awks disagree.
    Either,
}

fn scan(program: &str) -> Effect {
    let mut effect = Effect::Print;
    let mut rest = program;
    // For each open bracket, whether it holds the condition of an `if` or a loop.
    let mut brackets = Vec::new();
    // How many brackets were open where the current `print` began.
    let mut printing = None;
    let (mut slash, mut last) = (Slash::Pattern, "");
    while let Some(c) = rest.chars().next() {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let length = match c {
            '"' => literal_length(rest, false),
            '/' if slash == Slash::Pattern => literal_length(rest, true),
            '/' if slash == Slash::Either => None,
            '#' => Some(rest.find('\n').unwrap_or(rest.len())),
            '\\' if rest.starts_with("\\\n") => Some(2),
            '|' | '&' | '+' | '-' | '>' if rest[1..].starts_with(c) => Some(2),
            // `1system("…")` is a number and a call.
            '0'..='9' => Some(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())),
            _ if is_word(c) => Some(rest.find(|c| !is_word(c)).unwrap_or(rest.len())),
            _ => Some(c.len_utf8()),
        };
        let Some((token, after)) = length.map(|length| rest.split_at(length)) else {
            return UNPARSED;
        };
        rest = after;
        let mut closes_condition = false;
        match token {
            " " | "\t" | "\r" | "\\\n" => continue,
            _ if c == '#' => continue,
            "\n" if matches!(last, "," | "&&" | "||" | "?" | ":") => continue,
            "|" | "@" => effect = RUNS,
            _ if is_word(c) && token.ends_with("system") && is_call(token, last) => effect = RUNS,
            _ if c == '"' && token.starts_with("\"/inet") => effect = RUNS,
            // An unknown value is taken for a number only where one is compared or added.
            _ if c == UNKNOWN && !matches!(last, "=" | "<" | ">" | "+" | "-" | "$") => {
                effect = UNPARSED
            }
            "print" | "printf" => printing = Some(brackets.len()),
            ";" | "\n" | "}" if printing.is_some_and(|open| brackets.len() <= open) => {
                printing = None
            }
            "(" | "[" => brackets.push(matches!(last, "if" | "while" | "for")),
            ")" | "]" => closes_condition = brackets.pop() == Some(true),
            ">" | ">>" if printing == Some(brackets.len()) && !is_sink(rest) => {
                return Effect::Write;
            }
            _ => {}
        }
        slash = match token {
            "print" | "printf" | "return" | "case" | "else" | "do" | "in" | "exit" => {
                Slash::Pattern
            }
            "++" | "--" | "length" | "getline" => Slash::Either,
            ")" if closes_condition => Slash::Either,
            ")" | "]" => Slash::Division,
            _ if is_word(c) || matches!(c, '"' | '.' | UNKNOWN) || c == '/' && token.len() > 1 => {
                Slash::Division
            }
            _ => Slash::Pattern,
        };
        last = token;
    }
    effect
}

/// `filesystem` is a variable, but in `1e5system("…")` the letters before are a number's.
fn is_call(word: &str, last: &str) -> bool {
    word == "system" || last.ends_with(|c: char| c.is_ascii_digit() || c == '.')
}

fn is_sink(target: &str) -> bool {
    let sinks = ["\"/dev/stderr\"", "\"/dev/stdout\"", "\"/dev/null\""];
    let after = sinks.iter().find_map(|sink| target.trim_start().strip_prefix(sink));
    after.is_some_and(|it| {
        it.trim_start_matches(' ').chars().next().is_none_or(|c| ";}\n".contains(c))
    })
}

/// The length of the string or pattern at the start of `text`, with both delimiters.
fn literal_length(text: &str, is_pattern: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut at, mut class) = (1, None);
    loop {
        match *bytes.get(at)? {
            b'\\' => at += 1,
            b'\n' => return None,
            b'[' if is_pattern && class.is_some() && bytes.get(at + 1) == Some(&b':') => {
                at += text[at..].find(":]")? + 1;
            }
            b'[' if is_pattern && class.is_none() => {
                class = Some(at + 1 + usize::from(bytes.get(at + 1) == Some(&b'^')));
            }
            b']' if class.is_some_and(|first| at > first) => class = None,
            mark if mark == bytes[0] && class.is_none() => return Some(at + 1),
            _ => {}
        }
        at += 1;
    }
}
