//! Validates the parts of a playbook. Each error says how to fix it.

use std::collections::BTreeMap;

use super::fact::{self, Pattern};
use super::model::{Action, Goal};
use super::syntax::{self, Diagnostic, quote};
use crate::kind::Kind;
use crate::shell::{self, Rules};
use crate::{agents, text};

/// Facts with parameters among the needs of one action, or after one `for`.
const MAX_JOINED: usize = 32;

/// A parameter becomes an environment variable, and these would change how its command runs.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "_", "BROWSER", "CDPATH", "CI", "COLUMNS", "DISPLAY", "EDITOR", "ENV", "EUID", "FUNCNAME",
    "GLOBIGNORE", "GROUPS", "HOME", "HOSTNAME", "IFS", "LANG", "LANGUAGE", "LINENO", "LINES",
    "LOGNAME", "MAIL", "MAKEFLAGS", "OLDPWD", "OPTARG", "OPTIND", "PAGER", "POSIXLY_CORRECT", "PPID",
    "PS1", "PS2", "PS4", "PWD", "RANDOM", "SECONDS", "SHELL", "SHELLOPTS", "SHLVL", "TERM", "TMPDIR",
    "TZ", "UID", "USER", "VIRTUAL_ENV", "VISUAL", "PATH", "CLASSPATH", "GOPATH", "MANPATH",
];
#[rustfmt::skip]
const RESERVED_STARTS: &[&str] = &[
    "BASH", "CARGO_", "DYLD_", "GITHUB_", "GIT_", "GOV_", "JAVA_", "LC_", "LD_", "NODE_", "PERL5",
    "PYTHON", "RUBY", "SSH_", "SSL_", "XDG_", "npm_config_",
];
const PROXIES: &[&str] = &["all_proxy", "ftp_proxy", "http_proxy", "https_proxy", "no_proxy"];

/// The names of `pattern`'s parameters must be usable as environment variables.
pub fn parameter_names(pattern: &Pattern) -> Result<(), Diagnostic> {
    for name in pattern.parameters() {
        let shown = quote(format!("?{name}"));
        if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            let hint = "Use ASCII letters, digits and `_`, and put commas between values";
            let what = format!("{shown} cannot be a variable of the shell");
            return Err(Diagnostic::new(what, hint));
        }
        let of_agents = agents::ALL.map(|agent| agent.info().phases.variable_prefixes).join(" ");
        if RESERVED.contains(&name)
            || RESERVED_STARTS
                .iter()
                .copied()
                .chain(of_agents.split_whitespace())
                .any(|start| name.starts_with(start))
            || PROXIES.iter().any(|proxy| proxy.eq_ignore_ascii_case(name))
        {
            let what = format!("{shown} would replace the environment variable {name}");
            let hint = "Give it another name, such as `?file` or `?target`";
            return Err(Diagnostic::new(what, hint));
        }
    }
    Ok(())
}

/// A name has the same number of values wherever it is used.
pub fn arity(pattern: &Pattern, known: &BTreeMap<String, usize>) -> Result<(), Diagnostic> {
    match known.get(&pattern.name) {
        Some(&arity) if arity != pattern.args.len() => {
            let has = text::count(pattern.args.len(), "value");
            let (shown, name) = (quote(pattern), &pattern.name);
            let what = format!("{shown} has {has}, but elsewhere `{name}` has {arity}");
            let hint = "Make them agree. A value that has a comma goes in double quotes";
            Err(Diagnostic::new(what, hint))
        }
        _ => Ok(()),
    }
}

pub fn joinable(patterns: &[Pattern]) -> Result<(), Diagnostic> {
    if patterns.iter().filter(|pattern| pattern.parameters().next().is_some()).count() > MAX_JOINED
    {
        let what = format!("more than {MAX_JOINED} facts with parameters are needed at once");
        let hint = "Let an action of its own sum some of them up in one fact";
        return Err(Diagnostic::new(what, hint));
    }
    Ok(())
}

/// Every parameter of what an action gives or removes gets its value from `needs`.
pub fn effect(pattern: &Pattern, parameters: &[String]) -> Result<(), Diagnostic> {
    let Some(name) = unbound(pattern, parameters) else { return Ok(()) };
    let mut hint = format!("Add a fact that has it to `needs`, such as \"file(?{name})\"");
    if !parameters.is_empty() {
        hint += &format!(", or use ?{}", parameters.join(" or ?"));
    }
    let what = format!("nothing in `needs` gives a value to ?{name} in {}", quote(pattern));
    Err(Diagnostic::new(what, hint))
}

/// Every parameter of a goal gets its value after `for`.
pub fn goal(goal: &Goal) -> Result<(), Diagnostic> {
    joinable(&goal.each)?;
    let Some(name) = unbound(&goal.fact, &fact::parameters(&goal.each)) else { return Ok(()) };
    let what = format!("nothing gives a value to ?{name} in the goal {}", quote(goal));
    let hint = format!("Say which are meant, as in `{} for suspect(?{name})`", goal.fact);
    Err(Diagnostic::new(what, hint))
}

fn unbound<'a>(pattern: &'a Pattern, parameters: &[String]) -> Option<&'a str> {
    pattern.parameters().find(|name| !parameters.iter().any(|known| known == name))
}

pub fn action_name(name: &str, earlier: &[Action]) -> Result<(), Diagnostic> {
    if !syntax::is_name(name) {
        let hint = "Use letters, digits, `_` and `-`. Parameters come from `needs`";
        return Err(Diagnostic::about(name, "cannot name an action", hint));
    }
    if earlier.iter().any(|action| action.name == name) {
        let what = format!("two actions are named {}", quote(name));
        return Err(Diagnostic::new(what, "Rename one"));
    }
    Ok(())
}

pub fn command(action: &Action, rules: &Rules) -> Result<(), Diagnostic> {
    let run = &action.run;
    if run.trim().is_empty() || run.contains('\0') {
        let hint = "Give a shell command, or \"true\" for an action that has nothing to do";
        return Err(Diagnostic::new(format!("`run` of `{}` is no command", action.name), hint));
    }
    for name in &action.parameters {
        let pasted = format!("?{name}");
        let mut words = run.split(|c: char| c.is_whitespace() || "\"';|&()<>".contains(c));
        let used = run.contains(&format!("${name}")) || run.contains(&format!("${{{name}"));
        if !used && words.any(|word| word == pasted) {
            let what = format!("`{pasted}` is not replaced in a command");
            let hint = format!("Write \"${name}\": parameters arrive as environment variables");
            return Err(Diagnostic::new(what, hint));
        }
    }
    if action.read_only {
        let classification = shell::classify(run, rules);
        if classification.kind == Kind::Write {
            let (name, reason) = (&action.name, classification.reason.trim_end_matches('.'));
            let what = format!("`{name}` is `read_only`, but its command is a write: {reason}");
            let hint = "Remove `read_only`, or write only to \"$GOV_FACTS\" and \"$GOV_FINDINGS\"";
            return Err(Diagnostic::new(what, hint));
        }
    }
    Ok(())
}
