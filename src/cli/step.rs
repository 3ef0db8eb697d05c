//! `gov step`.

use std::ffi::OsString;
use std::io::{Read, Write};

use anyhow::{Context, bail};

use crate::exit::{self, Exit};
use crate::kind::Kind;
use crate::rule::event::Actor;
use crate::run::socket::client::Client;
use crate::run::socket::protocol::{self, StepRequest, StepWhat};

/// Ask for one step, from inside a governed program
///
/// Exits 0 if the step may go ahead, 3 if it is refused (the message is on stderr), and 2 outside `gov run`.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, subcommand_value_name = "KIND", subcommand_help_heading = "Kinds", disable_help_subcommand = true)]
pub struct Args {
    /// Who takes the step; each actor has its own count [default: $GOV_ACTOR, or main]
    #[arg(long, global = true, value_name = "ID", value_parser = actor_id)]
    actor: Option<String>,
    /// The actor that started this one, whose count its executions also reset
    #[arg(long, global = true, value_name = "ID", value_parser = actor_id)]
    parent: Option<String>,
    /// The name of the tool that takes the step, for the log and for [tools] in the settings
    #[arg(long, global = true, value_name = "NAME", value_parser = actor_id)]
    tool: Option<String>,
    #[command(subcommand)]
    what: What,
}

const EXAMPLES: &str = "\
Examples:
  gov step plan \"Add a null check, then test\"
  gov step shell \"cargo test\" && cargo test
  gov step usage --model claude-sonnet-4-5 --input 900 --output 120";

#[derive(Debug, clap::Subcommand)]
enum What {
    /// Change what the plan says
    #[command(
        after_help = "Examples:\n  gov step plan \"Add a null check, then test\"\n  gov step plan --item \"[x] Add a null check\" --item \"[ ] Test\""
    )]
    Plan {
        /// One item of the whole plan, after [ ] for pending, [~] for in progress or [x] for done. gov then tells progress from an update
        #[arg(long = "item", value_name = "TEXT", allow_hyphen_values = true)]
        items: Vec<String>,
        #[command(flatten)]
        text: Text,
    },
    /// Only move items of the plan forward
    #[command(after_help = "Example:\n  gov step progress \"The null check is in\"")]
    Progress(Text),
    /// Change nothing
    #[command(after_help = "Example:\n  gov step read src/auth.py")]
    Read(Text),
    /// Change something
    #[command(after_help = "Example:\n  gov step write src/auth.py")]
    Write(Text),
    /// Run code with unknown effects
    #[command(after_help = "Example:\n  gov step run \"the tests\"")]
    Run(Text),
    /// Sort a shell command, and ask for a step of its kind; the command is not run
    #[command(after_help = "Example:\n  gov step shell \"git status\"")]
    Shell {
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
    /// Say that the last step has ended, and what came of it; a note of a stall is printed on stderr
    #[command(
        after_help = "Example:\n  gov step run tests && gov step done --result \"$(make test 2>&1)\""
    )]
    Done {
        /// The step failed
        #[arg(long)]
        failed: bool,
        /// What the model got back, or - to read that from stdin. Only a hash of it is kept
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        result: Option<OsString>,
    },
    /// Say that a person has spoken, which resets the count
    #[command(after_help = "Example:\n  gov step prompt")]
    Prompt(Text),
    /// Report the tokens of one reply of the model
    #[command(
        after_help = "Example:\n  gov step usage --model claude-sonnet-4-5 --input 900 --output 120"
    )]
    Usage {
        /// The model's name, for its price
        #[arg(long, value_name = "M")]
        model: Option<String>,
        /// Input tokens that were neither read from the cache nor written to it
        #[arg(long, value_name = "N", default_value_t, value_parser = tokens())]
        input: u64,
        /// Input tokens read from the cache
        #[arg(long, value_name = "N", default_value_t, value_parser = tokens())]
        cache_read: u64,
        /// Input tokens written to the cache
        #[arg(long, value_name = "N", default_value_t, value_parser = tokens())]
        cache_write: u64,
        /// Output tokens, reasoning included
        #[arg(long, value_name = "N", default_value_t, value_parser = tokens())]
        output: u64,
    },
}

#[derive(Debug, clap::Args)]
struct Text {
    /// A short description, for the log
    #[arg(allow_hyphen_values = true)]
    text: Option<OsString>,
    #[arg(hide = true)]
    more: Vec<OsString>,
}

impl Text {
    fn joined(self) -> String {
        let words: Vec<OsString> = self.text.into_iter().chain(self.more).collect();
        words.join(" ".as_ref()).to_string_lossy().into_owned()
    }
}

/// Counts that JSON's readers hold exactly.
fn tokens() -> clap::builder::RangedU64ValueParser {
    clap::value_parser!(u64).range(..1 << 53)
}

fn actor_id(id: &str) -> Result<String, &'static str> {
    (1..=256).contains(&id.len()).then(|| id.to_owned()).ok_or("a name has 1 to 256 bytes")
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let Some(client) = Client::surrounding() else {
        bail!("`gov step` works only inside a run. Start the program with `gov run -- PROGRAM`")
    };
    let step = |kind, text: Text| StepWhat::Step { kind, text: text.joined() };
    let what = match args.what {
        What::Plan { items, text } if items.is_empty() => step(Kind::Plan, text),
        What::Plan { items, .. } => StepWhat::Plan(items),
        What::Progress(text) => step(Kind::Progress, text),
        What::Read(text) => step(Kind::Read, text),
        What::Write(text) => step(Kind::Write, text),
        What::Run(text) => step(Kind::Run, text),
        What::Shell { command } => StepWhat::Shell(command_line(&command)),
        What::Done { failed, result } => {
            StepWhat::Done { failed, result: result.map(read_result).transpose()? }
        }
        What::Prompt(text) => StepWhat::Prompt(text.joined()),
        What::Usage { model, input, cache_read, cache_write, output } => {
            StepWhat::Usage { model, input, cache_read, cache_write, output }
        }
    };
    let inherited = || actor_id(&std::env::var(Actor::VARIABLE).ok()?).ok();
    let actor = args.actor.or_else(inherited).unwrap_or_else(|| Actor::MAIN.to_owned());
    let is_call = matches!(what, StepWhat::Step { .. } | StepWhat::Plan(_) | StepWhat::Shell(_));
    let request =
        StepRequest { actor, parent: args.parent, what, tool: args.tool.unwrap_or("step".into()) };
    let request = serde_json::to_vec(&request)?;
    let asked = client
        .ask(protocol::STEP, &request)
        .inspect_err(|error| client.note_missed(&format!("a `gov step` got no verdict: {error}")));
    let message = asked.context("no verdict came from `gov run`, which may have ended")?;
    if message.is_empty() {
        return Ok(Exit::OK);
    }
    let _ = writeln!(std::io::stderr(), "{}", crate::text::block(&message));
    Ok(if is_call { Exit::Status(exit::REFUSED) } else { Exit::OK })
}

fn read_result(text: OsString) -> anyhow::Result<String> {
    // Escaped as JSON, a byte takes up to six.
    const LARGEST: usize = protocol::LARGEST_PAYLOAD / 8;
    if text != "-" {
        return Ok(text.to_string_lossy().into_owned());
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(LARGEST as u64 + 1)
        .read_to_end(&mut bytes)
        .context("cannot read stdin")?;
    anyhow::ensure!(
        bytes.len() <= LARGEST,
        "the result is over {} MiB. Give a hash of it",
        LARGEST >> 20
    );
    Ok(crate::text::decode_lossy(&bytes).into_owned())
}

/// One word is a command line. Several are a program and its arguments, which a shell has split already.
fn command_line(words: &[OsString]) -> String {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    match &words[..] {
        [line] => line.to_string(),
        _ => shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_else(|_| words.join(" ")),
    }
}
