//! `gov classify`.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context as _, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::output;
use crate::exit::{self, Exit};
use crate::kind::Kind;
use crate::rule::classify::Classifier;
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
    /// Classify one JSON {"command"} a line from stdin, and print one line of JSON for each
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

/// A longer line of `--lines` is rejected, so that memory stays bounded.
const MAX_LINE: u64 = 64 << 20;

#[derive(Deserialize)]
struct Request {
    command: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Response {
    Classified { kind: Kind, reason: String },
    Invalid { kind: (), line: usize, error: String },
}

pub fn run(context: &Context, mut args: Args) -> anyhow::Result<Exit> {
    let settings = context.settings()?;
    let classifier = settings.classifier(&agents::plan_folders(), Vec::new());
    if args.lines {
        return classify_lines(&classifier);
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
    let (kind, reason) = classifier.command(&command);
    output::print_data(|out| match args.json {
        true => report::json::lines(out, [Response::Classified { kind, reason }]),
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

fn classify_lines(classifier: &Classifier) -> anyhow::Result<Exit> {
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
                    let (kind, reason) = classifier.command(&command);
                    report::json::lines(&mut *out, [Response::Classified { kind, reason }])?;
                }
                Err(error) => {
                    let error = format!("line {number}: {error}");
                    text::tell(&error);
                    status = exit::BAD_INPUT;
                    let response = Response::Invalid { kind: (), line: number, error };
                    report::json::lines(&mut *out, [response])?;
                }
            }
        }
        Ok(())
    })?;
    failure.map_or(Ok(Exit::Status(status)), |error| Err(error).context("cannot read stdin"))
}

fn next_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<usize> {
    line.clear();
    let length = input.take(MAX_LINE + 1).read_until(b'\n', line)?;
    if length as u64 > MAX_LINE && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok(length)
}

/// `None` for a blank line.
fn command_in(line: &[u8]) -> anyhow::Result<Option<String>> {
    ensure!(line.len() as u64 <= MAX_LINE, "it is longer than {} MB", MAX_LINE >> 20);
    let line =
        text::decode(line).map_err(|_| anyhow!("it is not UTF-8. Save the input as UTF-8"))?;
    let line = line.trim_ascii();
    if line.is_empty() {
        return Ok(None);
    }
    let hint = r#"Give one object a line, such as {"command": "ls"}"#;
    ensure!(line.starts_with('{'), "it is not a JSON object. {hint}");
    let request: Request = serde_json::from_str(line).map_err(|error| {
        let cause = error.to_string().replace(" at line 1 column ", " at column ");
        anyhow!("{}. {hint}", text::shorten(&cause, 200))
    })?;
    Ok(Some(request.command))
}
