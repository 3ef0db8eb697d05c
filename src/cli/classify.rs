//! `gov classify`.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, anyhow};
use serde::{Deserialize, Serialize};

use super::output;
use crate::config::Settings;
use crate::exit::{self, BadInput, Exit};
use crate::kind::Kind;
use crate::ledger::origin;
use crate::rule::sort::Sorter;
use crate::{agents, report, text};

/// Print a shell command's kind, and the reason
///
/// The command is only read, never run. Its kind is read, write or run; a change to a plan file is
/// plan or progress. `[commands]` and `plan_files` in gov.toml count, as they do in `gov run`.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print {"kind", "reason"} as JSON
    #[arg(long)]
    json: bool,
    /// Sort one JSON {"command"} a line from stdin, and print one line of JSON for each
    #[arg(long, conflicts_with = "command")]
    lines: bool,
    /// The command as one quoted argument, or as its words
    #[arg(required_unless_present = "lines", trailing_var_arg = true)]
    command: Vec<String>,
}

const EXAMPLES: &str = r#"Examples:
  gov classify 'git log --oneline | head -5'
  gov classify --json 'sed -i s/a/b/ notes.txt'
  echo '{"command": "ls"}' | gov classify --lines"#;

/// A longer line of `--lines` is passed over, so that memory stays bounded.
const LONGEST_LINE: u64 = 64 << 20;

#[derive(Deserialize)]
struct Question {
    command: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Answer {
    Sorted { kind: Kind, reason: String },
    Bad { kind: (), line: usize, error: String },
}

pub fn run(mut args: Args) -> anyhow::Result<Exit> {
    let workspace = origin::workspace().context("cannot find the current folder")?;
    let settings = Settings::load(&workspace).map_err(BadInput::wrap)?;
    let sorter = Sorter::new(&settings, agents::plan_folders(), Vec::new());
    if args.lines {
        return sort_lines(&sorter);
    }
    // After a whole quoted command, the flag can only be meant for `gov`.
    if matches!(&args.command[..], [whole, last] if last == "--json" && !args.json && !whole.is_empty())
    {
        args.command.pop();
        args.json = true;
    }
    let command = match &args.command[..] {
        [whole] => whole.clone(),
        words => words.iter().map(|word| as_shell_word(word)).collect::<Vec<_>>().join(" "),
    };
    let (kind, reason) = sorter.command(&command);
    output::print_data(|out| match args.json {
        true => report::json::lines(out, [Answer::Sorted { kind, reason }]),
        false => writeln!(out, "{kind}: {}", report::plain(&reason)),
    })?;
    Ok(Exit::OK)
}

/// The user's shell has taken the quotes off, so a word with blanks gets them back.
fn as_shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_=+./:,@%~^<>|&".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn sort_lines(sorter: &Sorter) -> anyhow::Result<Exit> {
    let mut input = BufReader::with_capacity(1 << 16, io::stdin().lock());
    let (mut line, mut failure, mut status) = (Vec::new(), None, exit::OK);
    output::print_data(|out| {
        for number in 1.. {
            // A program that waits for each answer must get it before the next line is read.
            if !input.buffer().contains(&b'\n') {
                out.flush()?;
            }
            match next_line(&mut input, &mut line) {
                Ok(0) => break,
                Ok(_) => {}
                Err(error) => {
                    failure = Some(error);
                    break;
                }
            }
            match command_in(&line) {
                Ok(None) => out.write_all(b"\n")?,
                Ok(Some(command)) => {
                    let (kind, reason) = sorter.command(&command);
                    report::json::lines(&mut *out, [Answer::Sorted { kind, reason }])?;
                }
                Err(error) => {
                    let error = format!("line {number}: {error}");
                    text::tell(&error);
                    status = exit::BAD_INPUT;
                    report::json::lines(
                        &mut *out,
                        [Answer::Bad { kind: (), line: number, error }],
                    )?;
                }
            }
        }
        Ok(())
    })?;
    failure.map_or(Ok(Exit::Status(status)), |error| Err(error).context("cannot read stdin"))
}

fn next_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<usize> {
    line.clear();
    let length = input.take(LONGEST_LINE + 1).read_until(b'\n', line)?;
    if length as u64 > LONGEST_LINE && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok(length)
}

/// `None` for a blank line.
fn command_in(line: &[u8]) -> anyhow::Result<Option<String>> {
    if line.len() as u64 > LONGEST_LINE {
        return Err(anyhow!("it is longer than {} MB", LONGEST_LINE >> 20));
    }
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    let cure = r#"Give one object a line, such as {"command": "ls"}"#;
    match line {
        [] => Ok(None),
        _ if line.contains(&0) || str::from_utf8(line).is_err() => {
            Err(anyhow!("it is not UTF-8. Save the input as UTF-8"))
        }
        [b'{', ..] => match serde_json::from_slice::<Question>(line) {
            Ok(question) => Ok(Some(question.command)),
            Err(error) => {
                let cause = error.to_string().replace(" at line 1 column ", " at column ");
                Err(anyhow!("{}. {cure}", text::shorten(&cause, 200)))
            }
        },
        _ => Err(anyhow!("it is not a JSON object. {cure}")),
    }
}
