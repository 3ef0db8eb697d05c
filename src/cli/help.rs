//! The top-level help, which lists the commands by job.

use std::fmt::Write;

/// Every command is in one group. The daily ones come first.
pub const GROUPS: [(&str, &[&str]); 7] = [
    ("Start", &["install", "run", "doctor"]),
    ("Review and undo", &["show", "diff", "undo", "redo", "revert"]),
    ("Follow", &["status", "watch", "log"]),
    ("Cost", &["stats", "sessions", "report", "export"]),
    ("Approve and check", &["approve", "try", "verify", "check", "solve"]),
    ("Upkeep", &["prune", "archive", "uninstall"]),
    ("Plumbing", &["step", "classify", "statusline", "schema", "completions", "man"]),
];

/// clap has no headings for subcommands, so it lays out each group as a command of its own.
pub fn grouped(gov: clap::Command, columns: usize) -> clap::Command {
    let heading = *gov.get_styles().get_header();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n\n");
    for (title, names) in GROUPS {
        let commands = names.iter().filter_map(|name| gov.find_subcommand(name)).enumerate();
        let list = clap::Command::new(title)
            .subcommands(commands.map(|(order, command)| command.clone().display_order(order)))
            .disable_help_subcommand(true)
            .max_term_width(columns)
            .help_template("{subcommands}")
            .render_help();
        let _ = writeln!(template, "{heading}{title}:{heading:#}\n{}", list.ansi());
    }
    let _ = write!(template, "{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    gov.help_template(template)
}
