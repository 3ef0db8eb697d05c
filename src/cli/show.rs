//! `gov show`.

pub mod turns;

use std::io::{self, Write};

use self::turns::Turns;
use super::context::Context;
use super::output;
use crate::exit::Exit;
use crate::ledger::Ledger;
use crate::report::json;
use crate::rule::record::Outcome;
use crate::run::{self, Job, Stage, State};
use crate::session::phase::Mark;
use crate::session::undo::choice;
use crate::session::{findings, select};
use crate::text;
use crate::workspace::Timeline;

/// Show a session's task, findings, plan and turns, and what can be done next
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  gov show\n  gov show 3f9a\n  gov show --json")]
pub struct Args {
    /// A session id or the start of one [default: the latest in this workspace]
    session: Option<String>,
    /// Print its turns as JSON
    #[arg(long)]
    json: bool,
}

/// What is stored of a session. A plain run has only its ledger.
struct Stored {
    ledger: Ledger,
    state: Option<State>,
    turns: Turns,
    /// `gov undo` has something to take back.
    can_undo: bool,
    /// The same for `gov revert`.
    can_revert: bool,
    can_redo: bool,
    /// What the model has said since `gov: look`.
    plan: String,
    /// That prompt has made it read-only, and nobody has approved yet.
    looked: bool,
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let store = context.store()?;
    let found = select::one(store, args.session.as_deref(), &context.workspace()?)?;
    let folder = found.folder();
    let mut timeline = Timeline::open(store.root(), &folder)?;
    let current = std::env::current_dir()?;
    timeline
        .iter_mut()
        .try_for_each(|timeline| timeline.look(&current, choice::running(&found)))?;
    let turns = Turns::of(&found.ledger, timeline.as_ref())?;
    if args.json {
        output::print_data(|out| json::document(out, &turns))?;
        return Ok(Exit::OK);
    }
    let looked = !Mark::held_by_prompt(store, &found.ledger).is_empty();
    let plan = run::plan_among(&findings::read(&folder)?);
    let stored = Stored {
        ledger: found.ledger,
        state: State::load(&folder)?,
        turns,
        can_undo: timeline.as_ref().map(Timeline::to_undo).transpose()?.flatten().is_some(),
        can_revert: timeline.as_ref().map(Timeline::has_changes).transpose()? == Some(true),
        can_redo: timeline.is_some_and(|timeline| timeline.to_redo().is_some()),
        plan,
        looked,
    };
    output::print(|out| stored.write(out))?;
    Ok(Exit::OK)
}

impl Stored {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let header = &self.ledger.header;
        let started = header.started_at.with_timezone(&chrono::Local).format("%Y-%m-%d %H:%M");
        let workspace = self.state.as_ref().map(|it| it.workspace.path().display().to_string());
        for (name, value) in [
            ("Session", Some(header.session.clone())),
            ("Status", Some(self.status())),
            ("Phase", self.looked.then(|| "read-only".into())),
            ("Started", Some(started.to_string())),
            ("Program", header.agent.clone().or(header.program.clone())),
            ("Workspace", workspace.or(header.workspace.clone())),
            ("Verify", self.state.as_ref().and_then(|state| state.verify.clone())),
        ] {
            if let Some(value) = value {
                writeln!(out, "{name:<10} {}", text::logged(&text::line(&value)))?;
            }
        }
        if let Some(state) = &self.state {
            section(out, "Task", "| ", &task(state, header.agent.is_some()))?;
            section(out, "Findings and plan", "| ", state.findings.as_deref().unwrap_or_default())?;
            let meanwhile = state.changed_meanwhile.iter().map(|path| text::line(path) + "\n");
            section(out, "Changed while gathering", "", &String::from_iter(meanwhile))?;
        }
        section(out, "Findings and plan", "| ", &self.plan)?;
        section(out, "Turns", "", &self.turns.text())?;
        section(out, "Next", "", &self.next())
    }

    fn status(&self) -> String {
        let (outcome, status) = self.ledger.ending();
        let outcome = format!("{outcome:?}").to_lowercase();
        match status {
            Some(status) => format!("{outcome}, with exit status {status}"),
            None => outcome,
        }
    }

    fn next(&self) -> String {
        let id = &self.ledger.header.session;
        let state = self.state.as_ref();
        let idle = self.ledger.ending().0 != Outcome::Running;
        let at = |stage| idle && state.is_some_and(|state| state.stage == stage);
        let force = if state.is_some_and(|state| state.needs_force) { " --force" } else { "" };
        let has_findings = state.is_some_and(|state| state.findings.is_some());
        let commands = [
            (self.looked, format!("approve {id}"), "let its next prompt change files"),
            (at(Stage::Paused), format!("approve {id}{force}"), "execute the plan"),
            (at(Stage::Executed) && !self.can_revert, format!("approve {id}"), "try again"),
            (self.can_revert, format!("diff {id}"), "see the changes"),
            (self.can_undo, format!("undo {id}"), "take the latest turn back"),
            (idle && self.can_revert, format!("revert {id}"), "take them all back"),
            (self.can_redo, format!("redo {id}"), "bring back what was undone"),
            (idle && has_findings, self.reuse(), "start from these findings"),
            (true, format!("log {id}"), "list the steps"),
            (true, format!("stats {id}"), "see time and cost"),
        ];
        let possible = commands.iter().filter(|(possible, ..)| *possible);
        possible.map(|(_, command, what)| format!("gov {command:<36} # {what}\n")).collect()
    }

    fn reuse(&self) -> String {
        let id = &self.ledger.header.session;
        match self.state.as_ref().map(|state| &state.job) {
            Some(Job::Playbook(_)) => format!("solve --reuse {id} …"),
            _ => format!("run --reuse {id} -- …"),
        }
    }
}

/// An agent's task in words. For anything else the command line says most.
fn task(state: &State, is_agent: bool) -> String {
    match (&state.job, &state.task) {
        (Job::Command(_), Some(task)) if is_agent => task.clone(),
        _ => {
            let words = Vec::from_iter(state.command.iter().map(|word| word.0.to_string_lossy()));
            shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
        }
    }
}

/// `mark` sets foreign text apart from `gov`'s own.
fn section(out: &mut dyn Write, title: &str, mark: &str, body: &str) -> io::Result<()> {
    if body.trim().is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{title}")?;
    body.trim().lines().try_for_each(|line| writeln!(out, "  {mark}{}", text::logged(line)))
}
