//! `gov verify`.

use super::context::Context;
use super::output;
use crate::exit::{BadInput, Exit};
use crate::session::verify::Setting;
use crate::text;

/// Set the command that checks each turn's work in this repository, or show it
///
/// When a turn that changed files is about to end, gov runs the command at the top of the workspace. If it
/// fails, the agent goes back to work with its output, three times at most for one prompt. It runs the agent's
/// code with your rights, outside the agent's sandbox, and never while the conversation is read-only.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov verify 'cargo clippy && cargo test'
  gov verify
  gov verify --off")]
pub struct Args {
    /// A line for `sh`, or a program and its arguments
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<String>,
    /// Remove the command
    #[arg(long, conflicts_with = "command")]
    off: bool,
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let setting = Setting::of(context.store()?.root(), &context.workspace()?);
    let repository = text::line(&setting.repository.to_string_lossy()).into_owned();
    let message = match &args.command[..] {
        [] if args.off && setting.remove()? => {
            format!("Turns in {repository} are no longer verified.")
        }
        [] => match setting.command()? {
            Some(command) => text::block(&command).into_owned(),
            None => {
                text::tell(format_args!(
                    "no command is set for {repository}. Set one with `gov verify CMD`"
                ));
                return Ok(Exit::OK);
            }
        },
        words => {
            let command = match words {
                [line] => line.clone(),
                _ => shlex::try_join(words.iter().map(String::as_str))?,
            };
            if command.trim().is_empty() {
                let error =
                    anyhow::anyhow!("the command is empty. To remove it, use `gov verify --off`");
                return Err(BadInput::wrap(error));
            }
            setting.set(command.clone())?;
            format!(
                "Each turn that changes files in {repository} now ends with: {}\n\
                 It runs the agent's code with your rights, outside the agent's sandbox. \
                 `gov verify --off` removes it.",
                text::block(&command)
            )
        }
    };
    output::print(|out| writeln!(out, "{message}"))?;
    Ok(Exit::OK)
}
