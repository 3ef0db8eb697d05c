//! Programs that a row of the table cannot describe, because their operands are scripts, commands
//! or files that they change. A row sends them here with `see`.

mod awk;
mod builtins;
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

use super::arg::{Arg, Stream};
use super::options::Options;
use super::walk::Walker;

/// A longer script for `sed` or `awk` is not followed. Linux passes no longer argument.
const LONGEST_SCRIPT: usize = 128 << 10;

pub struct Call<'a> {
    /// The program and its subcommands.
    pub name: &'a str,
    /// All that follows them.
    pub args: &'a [Arg<'a>],
    /// The same, read by the program's row.
    pub options: &'a Options<'a>,
    pub input: &'a Stream,
}

impl Call<'_> {
    /// The arguments from the first operand on, for a program whose flags end there.
    fn tail(&self) -> &[Arg<'_>] {
        &self.args[self.args.len() - self.options.operands.len()..]
    }
}

/// Notes what a call does, and returns what it prints.
type Judge = fn(&mut Walker, &Call) -> Stream;

pub fn judge(name: &str) -> Option<Judge> {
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
