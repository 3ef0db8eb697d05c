//! One round of the first phase. Three layers keep it read-only: the hook, the sandbox, and a comparison
//! of the workspace before and after.

use std::path::PathBuf;

use super::flow::{Ending, Flow, Mode, NOT_APPROVED};
use super::work::{GatherContext, Gathered, ReusedFindings};
use super::{revert, scope, state};
use crate::checkpoint::Baseline;
use crate::exit::{self, Exit};
use crate::rule::judge::Access;
use crate::rule::record::Outcome;
use crate::sandbox::{Confinement, Method};
use crate::storage;
use crate::text;

impl Flow<'_> {
    /// The inner `Err` says how the session ends if gathering failed.
    pub(super) fn gather(
        &mut self,
        earlier: Option<&ReusedFindings>,
        note: Option<&str>,
    ) -> anyhow::Result<Result<Gathered, Ending>> {
        self.prepare_folders()?;
        let (workspace, writable) =
            (&self.session.setup.workspace, scope::writable(&self.session, &self.store));
        let (confinement, kernel) = match self.work.own_sandbox() {
            Some(name) => (None, Ok(name)),
            None => match Confinement::find(workspace, &writable)? {
                Ok(found) => {
                    let name = found.method().name();
                    (Some(found), Ok(name))
                }
                Err(why) => (None, Err(why)),
            },
        };
        let setup = &self.session.setup;
        let hooked = setup.agent_in(&setup.command).is_none_or(|command| {
            command.agent.hooks_off(&command.args(&setup.command), workspace).is_none()
        });
        let layers = |kernel: Option<String>| -> Vec<String> {
            let layers = [hooked.then(|| "hook".into()), kernel, Some("comparison".into())];
            layers.into_iter().flatten().collect()
        };
        let name = kernel.as_ref().ok().copied();
        let named = layers(name.map(|name| format!("kernel ({name})"))).join(", ");
        self.note(format_args!("gathering, with the workspace read-only by: {named}"));
        if let Err(why) = &kernel {
            text::tell(format_args!(
                "there is no kernel layer ({why}), so tests and --allow commands are refused too"
            ));
        }

        let temp_dir = self.temp_dir(confinement.as_ref())?;
        let rejected = self.state.findings.clone().unwrap_or_default();
        let round = GatherContext {
            alone: self.options.mode == Mode::Gather,
            confined: kernel.is_ok(),
            replan: note.map(|note| (rejected.as_str(), note)),
            earlier,
            confinement: confinement.as_ref(),
            temp_dir: temp_dir.as_deref(),
        };
        let mut baseline = Baseline::take(self.scope())?;
        let (access, guards) =
            (Access::ReadOnly { confined: round.confined }, layers(name.map(Into::into)));
        self.session.begin_phase(access, guards, self.work.gathering_briefing(&round))?;
        let gathered = self.work.gather(&self.session, &round);
        revert::tell_stopped(&self.session.stop_leftovers());
        let gathered = gathered?;

        let changed = baseline.compare(&self.scope())?;
        if !changed.is_empty() {
            let hint = match kernel {
                Ok(_) => {
                    "The kernel guarded the command, so the writer is probably outside it, such as an editor"
                }
                Err(_) => "Nothing was put back",
            };
            text::tell(format_args!(
                "the workspace changed while it was to be read-only: {}\n{hint}",
                text::short_list(&changed, 20)
            ));
            return Ok(Err((Outcome::Aborted, Exit::Status(exit::WORKSPACE_CHANGED))));
        }
        let ended = gathered.ended;
        if ended.exit == Exit::OK && !ended.interrupted {
            self.check_stored(baseline.save(&state::snapshot_path(&self.folder())))?;
            return Ok(Ok(gathered));
        }
        if self.options.mode == Mode::Gather {
            return Ok(Err((ended.outcome(), ended.exit)));
        }
        text::tell("gathering did not end well, so nothing was executed");
        Ok(Err(match ended.exit {
            // The command exited cleanly on Ctrl-C or TERM, but the user still wanted it to stop.
            Exit::OK => (Outcome::Interrupted, NOT_APPROVED),
            NOT_APPROVED => (Outcome::Aborted, NOT_APPROVED),
            exit => (ended.outcome(), exit),
        }))
    }

    /// A folder that does not exist yet cannot be kept writable.
    fn prepare_folders(&self) -> anyhow::Result<()> {
        let setup = &self.session.setup;
        let state =
            setup.agent_in(&setup.command).map(|command| (command.agent.info().phases.state)());
        for folder in state.iter().flatten().filter(|path| path.extension().is_none()) {
            let _ = storage::create_folder(folder);
        }
        self.check_stored(storage::create_folder(&self.folder()))
    }

    /// A folder for temporary files, if the usual one is read-only with the workspace.
    fn temp_dir(&self, confinement: Option<&Confinement>) -> anyhow::Result<Option<PathBuf>> {
        let workspace = &self.session.setup.workspace;
        let usual = std::env::temp_dir().canonicalize().unwrap_or_default();
        let forbidden = confinement
            .is_some_and(|confinement| confinement.method() == Method::Landlock)
            && workspace.starts_with(&usual);
        if !(forbidden || usual.starts_with(workspace)) {
            return Ok(None);
        }
        let folder = self.session.run_dir().folder.join("tmp");
        storage::create_folder(&folder).map(|()| Some(folder))
    }
}
