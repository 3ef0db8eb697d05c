//! `--task`: has an agent turn a sentence into the two goals, and checks them against the playbook.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::Stdio;

use anyhow::bail;
use serde::Deserialize;

use super::check;
use super::fact::Pattern;
use super::model::{Goal, Goals, Playbook};
use super::syntax::{self, Diagnostic, quote};
use crate::agents::launch::phases::Turn;
use crate::exit::Exit;
use crate::process::Ended;
use crate::run::GatherContext;
use crate::run::Run;
use crate::text;

/// Bytes. The prompt has to fit into one argument.
const MAX_PROMPT: usize = 100_000;
/// Only so many bytes at the end of a reply are searched for the goals.
const MAX_REPLY: usize = 1 << 18;
const FACTS_SHOWN: usize = 200;
const ANSWER_SHAPE: &str = "End your reply with one JSON object that has the keys \"know\" and \
    \"achieve\", each a list of goals as strings";

/// The goals, or the agent's exit if it failed.
pub fn ask(
    run: &Run,
    round: &GatherContext,
    playbook: &Playbook,
    task: &str,
    folder: &Path,
) -> anyhow::Result<Result<Goals, Ended>> {
    let mut prompt = prompt(playbook, task);
    let mut corrected = false;
    loop {
        let reply = match run_agent(run, round, &prompt)? {
            Ok(reply) => reply,
            Err(ended) => return Ok(Err(ended)),
        };
        let error = match goals_in(&reply, playbook, folder) {
            Ok(goals) => return Ok(Ok(goals)),
            Err(error) => error,
        };
        if std::mem::replace(&mut corrected, true) {
            bail!(
                "the agent's goals do not fit the playbook, even after a correction: {}.\n\
                 Reword --task, describe the actions with `description`, or write `[goal]` yourself",
                error.what
            );
        }
        text::tell(format_args!("asking the agent once more: {}", error.what));
        // A new conversation that is told everything works with any agent, and with any other program.
        let reply = text::shorten(reply.trim(), 2000).replace('\0', " ");
        prompt += &format!("\n\nAn earlier reply was:\n{reply}");
        prompt += &format!("\n\nIt does not fit the playbook: {error}.");
    }
}

/// Runs the command once. An agent gets `prompt` as its prompt, any other program on stdin.
fn run_agent(
    run: &Run,
    round: &GatherContext,
    prompt: &str,
) -> anyhow::Result<Result<String, Ended>> {
    if prompt.len() > MAX_PROMPT {
        bail!("the task and the playbook make a prompt of over {MAX_PROMPT} bytes. Shorten them");
    }
    let argv = &run.setup.command;
    let agent = run.setup.agent_in(argv);
    let turn = Turn { prompt, conversation: None, full_screen: false };
    let (argv, stdin) = match agent {
        Some(found) => (found.again(argv, turn), Stdio::null()),
        None => (argv.clone(), run.input(prompt)?.into()),
    };
    let mut stdout = tempfile::tempfile_in(&run.run_dir().folder)?;
    let mut command = run.command(&run.hooked(&argv));
    command.stdin(stdin).stdout(stdout.try_clone()?);
    if agent.is_none_or(|found| found.agent.info().phases.sandbox.is_none()) {
        round.confine(&mut command);
    }
    let before = run.conversation().map(|latest| latest.id);
    let ended = run.supervise(command)?;

    let mut printed = Vec::new();
    stdout.seek_relative(-(stdout.metadata()?.len().min(MAX_REPLY as u64) as i64))?;
    stdout.take(MAX_REPLY as u64).read_to_end(&mut printed)?;
    let printed = text::decode_lossy(&printed).into_owned();
    if ended.exit != Exit::OK || ended.interrupted {
        let said = text::shorten(printed.trim(), 500);
        let said = if said.is_empty() { String::new() } else { format!(": {}", text::line(&said)) };
        let status = ended.exit.code();
        text::tell(format_args!("the agent ended with status {status} and no goals{said}"));
        return Ok(Err(ended));
    }
    let latest =
        run.conversation().filter(|latest| agent.is_some() && Some(&latest.id) != before.as_ref());
    Ok(Ok(latest.and_then(|latest| latest.last_message).unwrap_or(printed)))
}

fn prompt(playbook: &Playbook, task: &str) -> String {
    let list =
        |patterns: &[Pattern]| Vec::from_iter(patterns.iter().map(Pattern::to_string)).join("; ");
    let mut lines = vec![
        "Turn a task into the goals of a playbook. Do not carry the task out: a planner will, with \
         the playbook's actions. You may read files, but not change them."
            .to_owned(),
        format!("\nThe task:\n{}", task.trim()),
    ];
    lines.extend(playbook.description.iter().map(|text| format!("\nThe playbook:\n{text}")));
    lines.push(
        "\nIts actions (?x is a parameter; a command may report more facts as it runs):".into(),
    );
    for action in &playbook.actions {
        let marker = if action.read_only { " (read-only)" } else { "" };
        lines.push(format!("- {}{marker}", action.name));
        let parts = [
            ("about", action.description.clone().unwrap_or_default()),
            ("needs", list(&action.needs)),
            ("gives", list(&action.gives)),
            ("removes", list(&action.removes)),
            ("command", text::line(&text::shorten(&action.run, 400)).into_owned()),
        ];
        let parts = parts.iter().filter(|(_, text)| !text.is_empty());
        lines.extend(parts.map(|(title, text)| format!("    {title}: {text}")));
    }
    if !playbook.facts.is_empty() {
        lines.push(format!("\nFacts that hold ({} in all):", playbook.facts.len()));
        lines.extend(playbook.facts.iter().take(FACTS_SHOWN).map(|fact| format!("- {fact}")));
    }
    lines.push(format!("\nThe only predicates are: {}", predicates(playbook)));
    lines.push(
        "\nA goal is a fact, as in `name` or `name(value)`, or a fact for each match of other facts, \
         as in `name(?x) for other(?x)`. \"know\" lists the goals of the first phase, which has only the \
         read-only actions and learns the facts. \"achieve\" lists those of the second, which does the task."
            .into(),
    );
    if let Some(goals) = &playbook.goals {
        lines.push(format!("The playbook's usual goals, as an example:\n{goals}"));
    }
    lines.push(format!("\n{ANSWER_SHAPE}. Leave both empty if the playbook cannot do the task."));
    lines.join("\n").replace('\0', " ")
}

fn predicates(playbook: &Playbook) -> String {
    let shown = playbook.arities.iter().map(|(name, &arity)| {
        let places = Vec::from_iter(('a'..).take(arity).map(|letter| format!("?{letter}")));
        if arity == 0 { name.clone() } else { format!("{name}({})", places.join(", ")) }
    });
    shown.collect::<Vec<_>>().join(", ")
}

#[derive(Deserialize)]
struct Answer {
    know: Option<Vec<String>>,
    achieve: Option<Vec<String>>,
}

/// The last JSON object in `reply` that has goals; failing that, goals as a playbook spells them.
fn answer_in(reply: &str) -> Option<Answer> {
    let reply = &reply[reply.ceil_char_boundary(reply.len().saturating_sub(MAX_REPLY))..];
    let has_goals = |answer: &Answer| answer.know.is_some() || answer.achieve.is_some();
    let json = |(at, _): (usize, &str)| {
        serde_json::Deserializer::from_str(&reply[at..]).into_iter().next()?.ok().filter(has_goals)
    };
    let toml = |block: &str| {
        let start = ["know", "achieve"].iter().filter_map(|key| block.find(key)).min()?;
        toml::from_str(&block[start..]).ok().filter(has_goals)
    };
    reply
        .rmatch_indices('{')
        .take(200)
        .find_map(json)
        .or_else(|| reply.rsplit("```").find_map(toml))
}

fn goals_in(reply: &str, playbook: &Playbook, folder: &Path) -> Result<Goals, Diagnostic> {
    let answer =
        answer_in(reply).ok_or(Diagnostic::new("the reply holds no goals", ANSWER_SHAPE))?;
    let goal = |text: &String| -> Result<Goal, Diagnostic> {
        let goal = syntax::goal(text, folder)?;
        for pattern in goal.each.iter().chain([&goal.fact]) {
            if !playbook.arities.contains_key(&pattern.name) {
                let what = format!("{} is not a predicate of the playbook", quote(&pattern.name));
                return Err(Diagnostic::new(what, format!("Use only {}", predicates(playbook))));
            }
            check::arity(pattern, &playbook.arities)?;
        }
        check::goal(&goal).map(|()| goal)
    };
    let list = |texts: Option<Vec<String>>| {
        texts.iter().flatten().map(goal).collect::<Result<Vec<_>, _>>()
    };
    let goals = Goals { know: list(answer.know)?, achieve: list(answer.achieve)? };
    if goals == Goals::default() {
        let hint = "Give goals if the playbook can do the task";
        return Err(Diagnostic::new("both goals are empty", hint));
    }
    Ok(goals)
}

#[cfg(test)]
mod tests {
    use super::answer_in;

    #[test]
    fn goals_are_found_however_a_model_wraps_them() {
        for reply in [
            r#"{"know": [], "achieve": ["done"]}"#,
            "Not {\"achieve\": [\"this\"]}, but:\n```json\n{\"achieve\": [\"done\"]}\n```\nOK {}?",
            r#"{"goal": {"achieve": ["done"], "why": {"because": 1}}}"#,
            "I know this.\n```toml\n[goal]\nknow = []\nachieve = [\"done\"]\n```",
        ] {
            assert_eq!(answer_in(reply).unwrap().achieve.unwrap(), ["done"], "{reply}");
        }
        assert!(answer_in(r#"I know how to achieve {"that": 1}"#).is_none());
    }
}
