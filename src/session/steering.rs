//! The `gov:` prompts, by which a person steers from the agent's own prompt box.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::handler::Handler;
use crate::agents::{self, Agent, AgentCommand};
use crate::process::lookup;
use crate::rule::command::Command;
use crate::rule::judge::Answer;
use crate::rule::read_only::Access;
use crate::rule::record::{Entry, Header};
use crate::rule::step::{Phase, Verdict};
use crate::workspace::{Checkpoint, Scope};
use crate::{sandbox, text};

const LOOK: &str = "You are in a read-only gathering phase: nothing may be changed, and attempts are refused. \
    Investigate the task that follows `gov: look` in the prompt: read and search files, and use shell commands \
    that only read. End your turn with your findings and a short, concrete plan. The person approves it by \
    typing `gov: approve`.";
const APPROVED: &str = "The plan is approved and the read-only gathering phase is over: earlier instructions \
    not to change anything no longer apply. Carry out the plan, with any note that follows `gov: approve` in the prompt.";
const FLOW_DECIDES: &str =
    "this run's phases come from the flags of `gov run`. Quit the agent to go on to the next";

impl Handler {
    /// Carries out a command. A refusal keeps the prompt from the model, and is shown to the person.
    pub fn steer(&mut self, agent: &dyn Agent, command: Command, has_text: bool) -> Answer {
        let done = match command {
            Command::Look | Command::Approve if self.steering.is_fixed => {
                Err(anyhow::anyhow!(FLOW_DECIDES))
            }
            Command::Look => Ok(self.look(agent)),
            Command::Approve => {
                self.approve().context("nothing was approved, because no checkpoint could be taken")
            }
            Command::Off | Command::On => {
                self.judge.set_report_only(command == Command::Off);
                self.record(Entry::ReportOnly { on: command == Command::Off });
                Ok(self.status())
            }
            Command::Status => Ok(self.status()),
        };
        let goes_on =
            done.is_ok() && (has_text || matches!(command, Command::Look | Command::Approve));
        let notice =
            format!("gov: {}", text::line(&done.unwrap_or_else(|error| format!("{error:#}"))));
        let verdict = if goes_on { Verdict::Allowed } else { Verdict::Refused };
        Answer { verdict, message: String::new(), notice }
    }

    fn look(&mut self, agent: &dyn Agent) -> String {
        self.note_changes();
        self.steering.has_checkpoint = false;
        self.begin_steered_phase(Phase::Gather);
        if let Access::ReadOnly { offers_try, .. } = &mut self.judge.access {
            *offers_try = can_try(agent, &workspace(&self.recorder.header));
        }
        self.record(Entry::Phase { phase: Phase::Gather, guards: vec!["hook".into()] });
        "read-only until you type `gov: approve`. Hooks hold this, not the kernel".into()
    }

    fn approve(&mut self) -> anyhow::Result<String> {
        let (scope, folder) = self.checkpoint_place()?;
        let _busy = self.run_dir.as_ref().map(|run_dir| run_dir.mark_busy());
        let (mut checkpoint, coverage) = Checkpoint::take(&scope, &folder)?;
        checkpoint.finish()?;
        self.begin_steered_phase(Phase::Execute);
        self.record(Entry::Phase { phase: Phase::Execute, guards: Vec::new() });
        self.recorder.sync();
        let files = text::count(coverage.files, "file");
        Ok(format!(
            "approved, from a checkpoint of {files}. `gov diff` shows the changes, and `gov revert` takes them back"
        ))
    }

    /// Also for a conversation whose state is rebuilt from its ledger.
    pub fn begin_steered_phase(&mut self, phase: Phase) {
        let is_gathering = phase == Phase::Gather;
        self.steering.has_checkpoint = !is_gathering;
        self.briefing = Some(if is_gathering { LOOK } else { APPROVED }.into());
        self.judge.access = match is_gathering {
            true => Access::ReadOnly { confined: false, layered: false, offers_try: false },
            false => Access::Full,
        };
    }

    /// At the end of a turn, adds what it changed to the phase that `gov diff` and `gov revert` work on.
    pub fn note_changes(&mut self) {
        if !std::mem::take(&mut self.steering.has_acted) || !self.steering.has_checkpoint {
            return;
        }
        let _busy = self.run_dir.as_ref().map(|run_dir| run_dir.mark_busy());
        let noted = self.checkpoint_place().and_then(|(scope, folder)| {
            let checkpoint = Checkpoint::open(&scope.gov_dir, &folder)?;
            // A revert ends the phase.
            let mut checkpoint = checkpoint.filter(|it| it.latest_restore().is_none());
            checkpoint.as_mut().map(Checkpoint::finish).transpose()
        });
        if let Err(error) = noted {
            text::tell(format_args!("cannot tell what this turn changed: {error:#}"));
        }
    }

    fn checkpoint_place(&self) -> anyhow::Result<(Scope, PathBuf)> {
        let store = self.store.as_ref().context("there is no GOV_DIR")?;
        let root = workspace(&self.recorder.header).canonicalize()?;
        let scope = Scope::new(root, store.root(), agents::state_folders());
        Ok((scope, store.session_folder(&self.recorder.header.session)))
    }

    /// Where the session stands, for `gov: status`.
    fn status(&self) -> String {
        let steps = text::count(self.judge.last_step(), "step");
        format!("{}, {steps}, session {}", self.judge.status(), self.recorder.header.session)
    }
}

fn workspace(header: &Header) -> PathBuf {
    header.workspace.clone().unwrap_or_default().into()
}

/// Whether the model's shell can run `gov try`. The mode of an agent's own sandbox is not known to a hook.
fn can_try(agent: &dyn Agent, workspace: &Path) -> bool {
    let argv = [agent.info().name.into()];
    let agents = sandbox::Agents { command: AgentCommand::find(&argv), argv: &argv, workspace };
    agent.info().phases.sandbox.is_none()
        && lookup::programs("gov".as_ref()).next().is_some()
        && agents.trial(None) == Some(true)
}
