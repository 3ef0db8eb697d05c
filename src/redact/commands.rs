//! Keeps of a shell command only what is known to be harmless, and puts `…` for the rest.

use super::harmless::{self, among};
use super::marked::names_a_secret;
use super::tokens::{self, Token};
use super::words;
use crate::shell::table::{self, Behaviour, Row};

const LEFT_OUT: &str = "…";

/// Their operands are paths and patterns.
const READERS: &str = "cat head tail nl wc ls tree find fd diff cmp stat du \
    file sort uniq cut which realpath dirname basename cd pushd";
/// People search for a password to see where it has leaked.
const SEARCHERS: &str = "grep egrep fgrep rg ag";
/// With these programs and subcommands, an operand names a file, branch, package or test.
const TAKE_NAMES: [(&str, &str); 8] = [
    (
        "mkdir rmdir rm cp mv ln touch chmod tee tar sed sleep kill make pytest jest vitest tsc ruff",
        "",
    ),
    (
        "git",
        "add blame branch checkout diff fetch grep log merge mv pull push rebase reset restore",
    ),
    ("git", "rev-parse rm show stash status switch tag worktree ls-files cherry-pick merge-base"),
    ("cargo go", "add bench build check clippy doc get mod nextest remove test tree vet"),
    ("npm pnpm yarn bun pip uv brew apt apt-get", "add i install ls remove show uninstall view"),
    ("docker", "images inspect logs ps pull restart rm stop"),
    ("kubectl", "describe get logs"),
    ("gh", "issue pr run"),
];
/// A command follows these, as it does the wrappers of the table.
const BEFORE_COMMAND: &str = "if then elif else while until do ! { env sudo doas xargs";

#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Program,
    /// Any operand is harmless.
    Patterns,
    Names,
    /// The name of a script or task, and then anything.
    Task,
    /// What `sh -c` runs.
    Script,
    /// Text for a file, or for another program's input.
    Text,
    Anything,
}

/// One simple command, as far as it has been read.
struct Command<'a> {
    expect: Expect,
    program: &'a str,
    /// Its row in the table, or that of its subcommand.
    row: Option<&'static Row>,
    /// The word before, if that was a flag that may take this one as its value.
    flag: Option<&'a str>,
    /// An operand may be the text that it searches for.
    searches: bool,
}

pub fn keep_harmless(text: &str) -> String {
    render(text, Expect::Program)
}

/// For words that do not begin with a program.
pub fn keep_harmless_arguments(text: &str) -> String {
    render(text, Expect::Anything)
}

fn render(text: &str, expect: Expect) -> String {
    let start = || Command { expect, program: "", row: None, flag: None, searches: false };
    let (mut command, mut shown) = (start(), String::new());
    let (mut redirect, mut has_heredoc) = (None, false);
    for (spaced, token) in tokens::split(text) {
        let piece = match token {
            Token::Separator("\n") if has_heredoc => return shown + " …",
            Token::Separator(typed) => {
                (command, redirect) = (start(), None);
                let is_open = shown.is_empty() || shown.ends_with([';', '&', '|', '(', ' ']);
                (if typed != "\n" {
                    typed
                } else if is_open {
                    ""
                } else {
                    "; "
                })
                .to_owned()
            }
            Token::Close => {
                command.expect = Expect::Anything;
                ")".to_owned()
            }
            Token::Redirect(typed) => {
                has_heredoc |= typed.ends_with("<<") && !typed.ends_with("<<<");
                redirect = Some(typed);
                typed.to_owned()
            }
            Token::Word(typed) => match redirect.take() {
                None => command.word(typed),
                Some(operator) if operator.ends_with("<<<") => LEFT_OUT.to_owned(),
                Some(_) if harmless::is_name(unquoted(typed)) => typed.to_owned(),
                Some(_) => value(typed),
            },
        };
        if !(piece == LEFT_OUT && shown.ends_with(" …")) {
            let blank = spaced && !shown.is_empty() && !shown.ends_with(' ');
            shown.extend([if blank { " " } else { "" }, &piece]);
        }
    }
    shown
}

impl<'a> Command<'a> {
    fn word(&mut self, typed: &'a str) -> String {
        let (word, flag) = (unquoted(typed), self.flag.take());
        if typed.starts_with('-') {
            return self.flag(typed);
        }
        if self.expect != Expect::Patterns && flag.is_some_and(names_a_secret) {
            return if harmless::is_variable(word) { typed } else { LEFT_OUT }.to_owned();
        }
        let is_assignment = |(name, _): &(&str, &str)| {
            let in_name =
                |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
            harmless::is_name(name) && (self.expect == Expect::Program || name.bytes().all(in_name))
        };
        if let Some((name, given)) = typed.split_once('=').filter(is_assignment) {
            return setting(name, given);
        }
        if let Some(user) = flag.filter(|flag| among("-u --user", flag)).and(user_in_login(word)) {
            return format!("{user}:{LEFT_OUT}");
        }
        if let Some(row) = self.row.and_then(|row| row.subcommand(word)) {
            self.subcommand(word, row);
            return typed.to_owned();
        }
        // A long flag may be a project's own, with any value. git and cargo have no such flags.
        let is_value =
            flag.is_some_and(|it| it.starts_with("--")) && !among("git cargo", self.program);
        let is_name = harmless::is_name(word) && !is_value;
        let is_folder = harmless::is_name(word) && word.contains('/');
        let is_searched = !is_folder
            && (self.searches
                || self.program == "git" && flag.is_some_and(|it| among("-S -G --grep", it)));
        let is_kept = match self.expect {
            Expect::Program if word.starts_with(|c: char| c.is_ascii_digit()) => false,
            Expect::Program => {
                // After a wrapper's flag, an unknown word may be that flag's value.
                let is_known = table::program(word).is_some() || among(BEFORE_COMMAND, word);
                let is_program = is_known || is_name && flag.is_none_or(|flag| flag == "-m");
                self.program(if is_program { word } else { "" });
                is_program
            }
            Expect::Script if flag.is_some_and(|flag| flag.ends_with('c')) => {
                self.expect = Expect::Anything;
                let script = shlex::split(typed).and_then(|words| words.into_iter().next());
                return script.map_or(LEFT_OUT.into(), |it| format!("'{}'", keep_harmless(&it)));
            }
            Expect::Patterns => !typed.contains("$(") && !typed.contains("://"),
            Expect::Names if self.program == "sed" => word.ends_with('p') && is_line_range(word),
            Expect::Names => is_name && flag != Some("-m"),
            Expect::Task if word == "run" => true,
            Expect::Task if flag.is_none() => {
                self.expect = Expect::Anything;
                is_name
            }
            Expect::Text if !harmless::is_variable(word) => return LEFT_OUT.to_owned(),
            _ => false,
        };
        match is_kept {
            true if is_searched => words::hide_unknown(typed, LEFT_OUT),
            true => typed.to_owned(),
            false => value(typed),
        }
    }

    fn program(&mut self, word: &'a str) {
        let name = word.rsplit('/').next().unwrap_or_default();
        (self.program, self.row) = (name, table::program(name));
        self.searches = among(SEARCHERS, name);
        self.expect = match name {
            _ if among(BEFORE_COMMAND, name) || self.row.is_some_and(runs_a_command) => {
                Expect::Program
            }
            _ if self.searches || among(READERS, name) => Expect::Patterns,
            _ if among(TAKE_NAMES[0].0, name) => Expect::Names,
            "sh" | "bash" | "zsh" | "dash" => Expect::Script,
            "echo" | "printf" | "yes" => Expect::Text,
            "just" | "mise" | "pnpm" | "yarn" => Expect::Task,
            _ => Expect::Anything,
        };
    }

    fn subcommand(&mut self, word: &str, row: &'static Row) {
        let takes_names =
            |(programs, words): &(&str, &str)| among(programs, self.program) && among(words, word);
        (self.row, self.searches) = (Some(row), word == "grep");
        self.expect = match self.expect {
            _ if runs_a_command(row) => Expect::Program,
            _ if word == "run" && among("npm pnpm yarn bun mise", self.program) => Expect::Task,
            _ if TAKE_NAMES.iter().any(takes_names) => Expect::Names,
            Expect::Names => Expect::Names,
            _ => Expect::Anything,
        };
    }

    fn flag(&mut self, typed: &'a str) -> String {
        let (name, given) = typed.split_once('=').map_or((typed, None), |(a, b)| (a, Some(b)));
        if let Some(row) = self.row.and_then(|row| row.subcommand(name)) {
            self.subcommand(name, row);
        } else if among("find fd", self.program) && among("-exec -execdir -ok -x -X --exec", name) {
            self.expect = Expect::Program;
            return typed.to_owned();
        }
        // In `-pSECRET` a value follows the letter, and nothing tells that from a long name.
        let is_listed = |row: &Row| row.spec().flags.iter().any(|flag| flag.name == name);
        let is_name = harmless::is_name(name)
            && (name.starts_with("--")
                || name.len() <= 4
                || self.expect == Expect::Patterns && (name.len() <= 6 || self.program == "find")
                || among("-xzvf -czvf -fsSL -race -count -cover -tags -short", name)
                || self.row.is_some_and(is_listed));
        self.flag = Some(name).filter(|name| given.is_none() && *name != "--");
        match given {
            _ if !is_name => typed.chars().take(2).chain(['…']).collect(),
            Some(given) if self.searches && name == "--regexp" => {
                format!("{name}={}", words::hide_unknown(given, LEFT_OUT))
            }
            Some(_) if self.expect == Expect::Patterns => typed.to_owned(),
            Some(given) => setting(name, given),
            None => typed.to_owned(),
        }
    }
}

fn runs_a_command(row: &Row) -> bool {
    matches!(row.spec().behaviour, Behaviour::Wrap | Behaviour::Launch)
}

/// The name in `name:password`. A long one, or one with no password, may be an API key.
fn user_in_login(login: &str) -> Option<&str> {
    let (user, password) = login.split_once(':')?;
    let is_plain = user.len() <= 8 && user.bytes().all(|byte| byte.is_ascii_lowercase());
    (is_plain && !password.is_empty()).then_some(user)
}

fn is_line_range(script: &str) -> bool {
    script.chars().all(|c| c.is_ascii_digit() || ",;$p".contains(c))
}

fn setting(name: &str, given: &str) -> String {
    let is_hidden = names_a_secret(name) && !harmless::is_variable(unquoted(given));
    format!("{name}={}", if is_hidden { LEFT_OUT.to_owned() } else { value(given) })
}

/// A word whose meaning is not known.
fn value(typed: &str) -> String {
    let word = unquoted(typed);
    // Inside single quotes a `$` is only a character.
    let is_literal = typed.starts_with('\'') && word.starts_with('$');
    match word.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')')) {
        _ if is_literal => LEFT_OUT.to_owned(),
        Some(inner) => format!("$({})", keep_harmless_arguments(inner)),
        None if harmless::is_anywhere(word) || table::program(word).is_some() => typed.to_owned(),
        None => harmless::origin(word).unwrap_or(LEFT_OUT.to_owned()),
    }
}

fn unquoted(typed: &str) -> &str {
    let inside = |quote| typed.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(typed)
}
