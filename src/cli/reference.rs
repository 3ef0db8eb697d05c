//! The command reference of the manual, made from the flags' own help.

use std::collections::HashMap;
use std::io::{self, Write};

use super::help::GROUPS;

const INTRODUCTION: &str = "\
# Commands

`gov man --markdown` prints this page. `gov COMMAND --help` adds details and examples.
";

/// The command under which each argument's line stands, so that a shared one is told once.
type Told = HashMap<String, String>;

pub fn write(out: &mut dyn Write, gov: &clap::Command) -> io::Result<()> {
    // Building spells out the arguments, and gives each command its full name.
    let mut gov = gov.clone().disable_help_subcommand(true);
    gov.build();
    out.write_all(INTRODUCTION.as_bytes())?;
    let mut told = Told::new();
    for (title, names) in GROUPS {
        writeln!(out, "\n## {title}")?;
        for command in names.iter().filter_map(|name| gov.find_subcommand(name)) {
            section(out, command, &mut told)?;
        }
    }
    Ok(())
}

fn section(out: &mut dyn Write, command: &clap::Command, told: &mut Told) -> io::Result<()> {
    let name = command.get_bin_name().unwrap_or_default();
    writeln!(out, "\n### `{name}`\n\n{}.", about(command))?;

    let mut lines = Vec::new();
    let mut shared: Vec<(String, Vec<String>)> = Vec::new();
    for argument in arguments(command) {
        let line = line(argument);
        let Some(first) = told.get(&line) else {
            told.insert(line.clone(), name.to_owned());
            lines.push(line);
            continue;
        };
        match shared.iter_mut().find(|(command, _)| command == first) {
            Some((_, names)) => names.push(short_name(argument)),
            None => shared.push((first.clone(), vec![short_name(argument)])),
        }
    }
    for (first, names) in shared {
        lines.push(format!("- As for `{first}`: {}", names.join(", ")));
    }
    lines.extend(command.get_subcommands().map(subcommand));
    if !lines.is_empty() {
        writeln!(out, "\n{}", lines.join("\n"))?;
    }
    Ok(())
}

fn subcommand(command: &clap::Command) -> String {
    let mut usage = vec![command.get_name().to_owned()];
    usage.extend(arguments(command).filter(|it| it.is_positional()).map(ToString::to_string));
    let mut lines = vec![format!("- `{}`: {}", usage.join(" "), about(command))];
    let flags = arguments(command).filter(|it| !it.is_global_set() && !it.is_positional());
    lines.extend(flags.map(line));
    lines.join("\n  ")
}

fn about(command: &clap::Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn arguments(command: &clap::Command) -> impl Iterator<Item = &clap::Arg> {
    command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "help")
}

fn short_name(argument: &clap::Arg) -> String {
    match argument.get_long() {
        Some(long) => format!("`--{long}`"),
        None => format!("`{argument}`"),
    }
}

fn line(argument: &clap::Arg) -> String {
    let short = argument.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let after_dashes = if argument.is_last_set() { "-- " } else { "" };
    let mut line = format!("- {short}`{after_dashes}{argument}`:");
    line.extend(argument.get_help().map(|help| format!(" {help}")));
    if !argument.get_action().takes_values() {
        return line;
    }
    if let [default] = argument.get_default_values() {
        line += &format!(" [default: {}]", default.display());
    }
    let values = argument.get_possible_values();
    if values.iter().any(|value| value.get_help().is_some()) {
        for value in &values {
            line += &format!("\n  - `{}`", value.get_name());
            line.extend(value.get_help().map(|help| format!(": {help}")));
        }
    } else if !values.is_empty() {
        let names = Vec::from_iter(values.iter().map(|value| value.get_name()));
        line += &format!(" (`{}`)", names.join("`, `"));
    }
    line
}
