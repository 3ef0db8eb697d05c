//! Programs that a row of the table cannot describe, because their operands are scripts, commands
//! or files that they change. A row names their function with `handler`.

mod awk;
mod builtins;
mod call;
mod databases;
mod files;
mod find;
mod network;
mod printing;
mod sed;
mod services;
mod substitution;
mod tasks;
mod wrappers;

pub use call::Call;

use super::arg::Stream;
use super::walker::Walker;

/// Notes what a call does, and returns what it prints.
type Handler = fn(&mut Walker, &Call) -> Stream;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "apply_patch" => files::apply_patch,
        "awk" => awk::awk,
        "aws" => services::aws,
        "cat" => printing::cat,
        "cd" => builtins::cd,
        "cloud" => services::cloud,
        "copy" => files::copy,
        "curl" => network::curl,
        "date" => printing::date,
        "dd" => files::dd,
        "declare" => builtins::declare,
        "echo" => printing::echo,
        "env" => wrappers::env,
        "eval" => wrappers::eval,
        "fd" => find::fd,
        "find" => find::find,
        "gh_api" => network::gh_api,
        "mkdir" => files::mkdir,
        "names" => builtins::names,
        "pager" => printing::pager,
        "pdftotext" => files::pdftotext,
        "perl" => substitution::perl,
        "printf" => printing::printf,
        "read" => builtins::read,
        "redis" => databases::redis,
        "remove" => files::remove,
        "script" => tasks::script,
        "sed" => sed::sed,
        "service" => services::service,
        "set" => builtins::set,
        "shell" => wrappers::shell,
        "source" => builtins::source,
        "sql" => databases::sql,
        "sqlite" => databases::sqlite,
        "sysctl" => services::sysctl,
        "tar" => files::tar,
        "targets" => tasks::targets,
        "tee" => files::tee,
        "tmux" => services::tmux,
        "touch" => files::touch,
        "wget" => network::wget,
        "xargs" => wrappers::xargs,
        _ => return None,
    })
}
