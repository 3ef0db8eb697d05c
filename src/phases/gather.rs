//! One round of the first phase, under its three layers: the hook, the kernel and the comparison.

use std::path::PathBuf;

use super::flow::{Ending, Flow, Mode, NOT_APPROVED};
use super::work::{Earlier, Gathered, Round};
use super::{scope, state, undo};
use crate::checkpoint::{Watch, some_of};
use crate::exit::{self, Exit};
use crate::rule::judge::Access;
use crate::rule::record::Outcome;
use crate::sandbox::{Confinement, Method};
use crate::storage;
use crate::text;

impl Flow<'_> {
    /// An `Err` inside is how the session ends, when gathering did not go well.
    pub(super) fn gather(
        &mut self,
        earlier: Option<&Earlier>,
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
            [hooked.then(|| "hook".into()), kernel, Some("comparison".into())]
                .into_iter()
                .flatten()
                .collect()
        };
        let name = kernel.as_ref().ok().copied();
        let named = layers(name.map(|name| format!("kernel ({name})"))).join(", ");
        self.note(format_args!("gathering, with the workspace read-only by: {named}"));
        if let Err(why) = &kernel {
            text::tell(format_args!(
                "there is no kernel layer ({why}), so tests and --allow commands are refused too"
            ));
        }

        let scratch = self.scratch(confinement.as_ref())?;
        let turned_down = self.state.findings.clone().unwrap_or_default();
        let round = Round {
            alone: self.options.mode == Mode::Gather,
            confined: kernel.is_ok(),
            replan: note.map(|note| (turned_down.as_str(), note)),
            earlier,
            confinement: confinement.as_ref(),
            scratch: scratch.as_deref(),
        };
        let mut watch = Watch::start(self.scope())?;
        let (access, guards) =
            (Access::ReadOnly { confined: round.confined }, layers(name.map(Into::into)));
        self.session.begin_phase(access, guards, self.work.gathering_briefing(&round))?;
        let gathered = self.work.gather(&self.session, &round);
        undo::tell_stopped(&self.session.stop_leftovers());
        let gathered = gathered?;

        let changed = watch.compare(&self.scope())?;
        if !changed.is_empty() {
            let culprit = match kernel {
                Ok(_) => {
                    "The kernel guarded the command, so the writer is probably outside it, such as an editor"
                }
                Err(_) => "Nothing was put back",
            };
            text::tell(format_args!(
                "the workspace changed while it was to be read-only: {}\n{culprit}",
                some_of(&changed, 20)
            ));
            return Ok(Err((Outcome::Aborted, Exit::Status(exit::WORKSPACE_CHANGED))));
        }
        let ended = gathered.ended;
        if ended.exit == Exit::OK && !ended.interrupted {
            self.kept(watch.save(&state::listing(&self.folder())))?;
            return Ok(Ok(gathered));
        }
        if self.options.mode == Mode::Gather {
            return Ok(Err((ended.outcome(), ended.exit)));
        }
        text::tell("gathering did not end well, so nothing was executed");
        Ok(Err(match ended.exit {
            // It took Ctrl-C or TERM with good grace, which is no reason to go on.
            Exit::OK => (Outcome::Interrupted, NOT_APPROVED),
            NOT_APPROVED => (Outcome::Aborted, NOT_APPROVED),
            exit => (ended.outcome(), exit),
        }))
    }

    /// A folder that does not exist yet cannot be kept writable.
    fn prepare_folders(&self) -> anyhow::Result<()> {
        let setup = &self.session.setup;
        let state = setup.agent_in(&setup.command).map(|command| (command.agent.phases().state)());
        for folder in state.iter().flatten().filter(|path| path.extension().is_none()) {
            let _ = storage::create_folder(folder);
        }
        self.kept(storage::create_folder(&self.folder()))
    }

    /// A folder for temporary files, if the usual one is read-only with the workspace.
    fn scratch(&self, confinement: Option<&Confinement>) -> anyhow::Result<Option<PathBuf>> {
        let workspace = &self.session.setup.workspace;
        let usual = std::env::temp_dir().canonicalize().unwrap_or_default();
        let barred = confinement
            .is_some_and(|confinement| confinement.method() == Method::Landlock)
            && workspace.starts_with(&usual);
        if !(barred || usual.starts_with(workspace)) {
            return Ok(None);
        }
        let folder = self.session.run_dir().folder.join("tmp");
        storage::create_folder(&folder).map(|()| Some(folder))
    }
}
