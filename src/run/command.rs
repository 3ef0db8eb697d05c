//! The work of `gov run`: an agent, whose conversation continues from phase to phase, or any other
//! program, which runs once a phase.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, ensure};

use super::flow::NOT_APPROVED;
use super::resume::Paused;
use super::state::{CommandState, Job};
use super::work::{ExecuteContext, GatherContext, Gathered, Work};
use super::{messages, prompts};
use crate::agents::AgentCommand;
use crate::agents::launch::phases::{Request, Turn};
use crate::exit::Exit;
use crate::process::Ended;
use crate::rule::record::Entry;
use crate::run::{Run, Setup};
use crate::text;

/// The most that is taken of a task on stdin, or of `$GOV_FINDINGS`.
const LARGEST_TEXT: u64 = 16 << 20;
/// How a shell reports Ctrl-C, with which some full-screen agents are left.
const CTRL_C: Exit = Exit::Status(130);
const RESUME_HINT: &str = "this agent resumes without a prompt: once it is back, type \"go on\"";

pub struct CommandRunner {
    argv: Vec<OsString>,
    agent: Option<AgentCommand>,
    request: Request,
    saved: CommandState,
    /// The user asked for a new conversation.
    fresh: bool,
}

impl CommandRunner {
    pub fn new(setup: &Setup) -> Self {
        let (argv, agent) = (setup.command.clone(), setup.agent_in(&setup.command));
        let at_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        let request = agent.map(|found| found.request(&argv, at_terminal));
        let (request, saved) = (request.unwrap_or_default(), CommandState::default());
        Self { argv, agent, request, saved, fresh: false }
    }

    /// Resumes from what was saved. A conversation that is not on this machine is dropped.
    pub fn resumed(paused: &Paused, saved: &CommandState, fresh: bool) -> Self {
        let mut work = Self { saved: saved.clone(), fresh, ..Self::new(&paused.setup) };
        let transcript =
            paused.ledger.records.iter().rev().find_map(|record| match &record.entry {
                Entry::Actor(actor) if Some(&actor.id) == saved.conversation.as_ref() => {
                    actor.transcript.as_ref()
                }
                _ => None,
            });
        // Agents file their conversations under the workspace's path.
        if fresh || paused.has_moved() || transcript.is_some_and(|path| !path.exists()) {
            work.saved.conversation = None;
        }
        work
    }

    /// The task, if the command line shows it.
    pub fn visible_task(&self) -> Option<&str> {
        self.request.task.as_deref()
    }

    /// Reads a task that comes on stdin, since it may be needed more than once.
    pub fn read_stdin_task(&mut self) -> anyhow::Result<()> {
        if self.request.task_on_stdin && !io::stdin().is_terminal() {
            self.saved.piped =
                Some(read_text(io::stdin()).context("cannot read the task on stdin")?);
        }
        Ok(())
    }

    fn task_text(&self) -> Option<&str> {
        self.visible_task().or(self.saved.piped.as_deref())
    }

    /// The user's own command, as it was typed.
    fn first_start(&self, run: &Run) -> io::Result<Command> {
        let mut command = run.command(&run.hooked(&self.argv));
        if let Some(task) = &self.saved.piped {
            command.stdin(run.input(task)?);
        }
        Ok(command)
    }

    /// Gives the agent `prompt`: in its conversation or, if that is gone, in a new one with the findings.
    fn send_prompt(
        &mut self,
        run: &Run,
        agent: AgentCommand,
        (prompt, findings): (&str, &str),
        launch: &dyn Fn(Command) -> anyhow::Result<Ended>,
    ) -> anyhow::Result<Ended> {
        let full_screen = self.request.full_screen;
        let start = |prompt: &str, conversation: Option<&str>| {
            let argv = agent.again(&self.argv, Turn { prompt, conversation, full_screen });
            let mut command = run.command(&run.hooked(&argv));
            if !full_screen {
                // Else it would add whatever comes on stdin to the prompt, and wait for its end.
                command.stdin(Stdio::null());
            }
            launch(command)
        };
        if let Some(id) = self.saved.conversation.as_deref().filter(|_| !self.request.ephemeral) {
            if self.request.resumes_idle {
                text::tell(RESUME_HINT);
            }
            let ended = start(prompt, Some(id))?;
            let failed =
                matches!(ended.exit, Exit::Status(1..=125)) && !ended.stopped && !ended.interrupted;
            if !failed || run.conversation().is_some() {
                return Ok(ended);
            }
        }
        let why =
            if self.fresh { "as asked" } else { "as there is no conversation to resume here" };
        let from = if findings.is_empty() { "task" } else { "findings" };
        text::tell(format_args!("a new conversation starts from the {from}, {why}"));
        start(&prompts::with_findings(prompt, self.task_text(), findings), None)
    }

    fn remember_conversation(&mut self, run: &Run) {
        let own = run.conversation().filter(|latest| {
            self.agent.is_some_and(|own| own.agent.info().name == latest.agent.info().name)
        });
        self.saved.conversation = own.map(|latest| latest.id).or(self.saved.conversation.take());
    }
}

/// Gives a command `$GOV_FINDINGS`, and `$GOV_NOTE` if there is a note.
fn set_phase_variables(
    command: &mut Command,
    findings: &Path,
    note: Option<&str>,
) -> io::Result<()> {
    // `gov approve` may have changed folders, and some agents trust `PWD`.
    let (here, said) = (std::env::current_dir()?, std::env::var_os("PWD").map(PathBuf::from));
    if said.is_some_and(|said| said.canonicalize().ok().as_ref() != Some(&here)) {
        command.env("PWD", here);
    }
    command
        .env("GOV_FINDINGS", findings)
        .env_remove("GOV_NOTE")
        .envs(note.map(|note| ("GOV_NOTE", note)));
    Ok(())
}

fn findings_file(run: &Run, contents: &str) -> io::Result<PathBuf> {
    let file = run.notes()?.join("findings");
    fs::write(&file, contents).map(|()| file)
}

fn read_text(from: impl Read) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    from.take(LARGEST_TEXT + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= LARGEST_TEXT,
        "it is over 16 MiB. Put long material in a file, and name that"
    );
    Ok(text::decode_lossy(&bytes).into_owned())
}

impl Work for CommandRunner {
    fn task(&self) -> Option<String> {
        match self.agent {
            Some(_) => self.task_text().map(String::from),
            None => Some(format!("{:?}", self.argv)),
        }
    }

    fn gather(&mut self, run: &Run, round: &GatherContext) -> anyhow::Result<Gathered> {
        let file = findings_file(run, "")?;
        let earlier = run.notes()?.join("earlier-findings");
        let before =
            round.replan.map(|(findings, _)| findings).or(round.earlier.map(|e| &*e.findings));
        before.map(|findings| fs::write(&earlier, findings)).transpose()?;
        let launch = |mut command: Command| {
            set_phase_variables(&mut command, &file, round.replan.map(|(_, note)| note))?;
            command.envs(before.map(|_| ("GOV_EARLIER_FINDINGS", &earlier)));
            round.confine(&mut command);
            Ok(run.supervise(command)?)
        };
        if self.request.full_screen && !round.alone {
            text::tell(
                "gathering ends when you leave the agent. Its plan is then shown for approval",
            );
        }
        let (full_screen, began) = (self.request.full_screen, SystemTime::now());
        let mut start = || match (self.agent, round.replan) {
            (Some(agent), Some((findings, note))) => {
                self.send_prompt(run, agent, (&prompts::replan(note), findings), &launch)
            }
            _ => launch(self.first_start(run)?),
        };
        let (ended, said) = match full_screen {
            true => messages::during(run, start),
            false => (start(), Vec::from_iter(run.conversation().and_then(|it| it.last_message))),
        };
        let mut ended = ended?;
        if self.request.full_screen && !round.alone && ended.exit == CTRL_C {
            ended.exit = Exit::OK;
        }
        self.remember_conversation(run);

        let written = File::open(&file)
            .map_or(Ok(String::new()), read_text)
            .context("cannot use $GOV_FINDINGS")?;
        let in_file = messages::written_plan(run, began);
        let shown = written.trim().is_empty() && !full_screen && in_file.is_none();
        let (plan_stands, said) = messages::with_written_plan(in_file, &said);
        // What a script wrote replaces its agent's last message. An agent's own notes come before that message.
        let parts = if self.agent.is_some() || written.trim().is_empty() {
            [written, said]
        } else {
            [written, String::new()]
        };
        let findings = parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty());
        let findings = findings.collect::<Vec<_>>().join("\n\n");
        if self.request.full_screen && !round.alone && findings.is_empty() && ended.exit == Exit::OK
        {
            text::tell("the agent was left before it had answered, so there is no plan");
            ended.exit = NOT_APPROVED;
        } else if self.request.resumes_idle && !round.alone {
            // Now, since the agent clears the screen as it comes back.
            text::tell(RESUME_HINT);
        }
        let nothing_to_do = prompts::needs_no_changes(&findings) && !(full_screen && plan_stands);
        Ok(Gathered { ended, nothing_to_do, findings, shown })
    }

    fn execute(&mut self, run: &Run, order: &ExecuteContext) -> anyhow::Result<Ended> {
        let findings = order.findings.as_deref().unwrap_or_default();
        let file = findings_file(run, findings)?;
        let output = run.notes()?.join("verify-output");
        order.failure.iter().try_for_each(|failure| fs::write(&output, &failure.output))?;
        let launch = |mut command: Command| {
            set_phase_variables(&mut command, &file, order.note.as_deref())?;
            command.env_remove("GOV_VERIFY_OUTPUT");
            command.envs(order.failure.as_ref().map(|_| ("GOV_VERIFY_OUTPUT", &output)));
            Ok(run.supervise(command)?)
        };
        let ended = match self.agent.filter(|_| order.continues()) {
            Some(agent) => {
                self.send_prompt(run, agent, (&prompts::execution(order), findings), &launch)?
            }
            None => launch(self.first_start(run)?)?,
        };
        self.remember_conversation(run);
        Ok(ended)
    }

    fn save(&self) -> anyhow::Result<Job> {
        Ok(Job::Command(self.saved.clone()))
    }

    fn gathering_briefing(&self, round: &GatherContext) -> Option<String> {
        Some(prompts::gathering(round))
    }

    fn execution_briefing(&self, order: &ExecuteContext) -> Option<String> {
        match (self.agent, order.findings.as_deref()) {
            _ if !order.continues() => order.note.clone(),
            (Some(_), _) if self.request.resumes_idle => Some(prompts::execution(order)),
            (Some(_), Some(_)) => Some(prompts::READ_ONLY_IS_OVER.to_owned()),
            (Some(_), None) => order.note.clone(),
            // An agent that a script starts gets no prompt from `gov`.
            (None, findings) => {
                let prompt = prompts::execution(order);
                Some(prompts::with_findings(&prompt, None, findings.unwrap_or_default()))
            }
        }
    }

    fn own_sandbox(&self) -> Option<&'static str> {
        Some(self.agent?.agent.info().phases.sandbox?.name)
    }

    fn outputs(&self) -> Vec<PathBuf> {
        self.request.outputs.clone()
    }
}
