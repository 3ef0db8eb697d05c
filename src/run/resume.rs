//! `gov approve`: resumes a paused or reverted session, here or in another checkout.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::flow::{Finished, Flow, Options};
use super::state::{self, Job, Stage, State};
use super::work::{ExecuteContext, Work};
use super::{agent_folder, find};
use crate::ledger::{Ledger, Listed, Store};
use crate::run::{Run, Setup};
use crate::session::phase::Asker;
use crate::storage::OsText;
use crate::workspace::{Running, Timeline, changed_since};
use crate::{agents, git, text};

/// A session whose execution phase can be run.
pub struct Paused {
    pub setup: Setup,
    pub ledger: Ledger,
    store: Store,
    listed: Listed,
    state: State,
}

impl Paused {
    /// Finds the session, checks that it can be resumed, and changes to its working folder.
    /// `force` allows another commit than the plan was made at, and a workspace that changed while gathering.
    pub fn open(
        store: &Store,
        here: PathBuf,
        session: Option<&str>,
        force: bool,
    ) -> anyhow::Result<Self> {
        let store = store.clone();
        let (listed, state) = find::resumable(&store, session, &here)?;
        let id = &listed.header.session;
        let mut timeline = Timeline::open(store.root(), &store.session_folder(id))?;
        let ledger = Ledger::read(&listed.path)?;
        if ledger.live {
            bail!(
                "session {id} is still running. Answer it at its terminal, or wait for it to end"
            );
        }
        timeline.iter_mut().try_for_each(|timeline| timeline.look(&here, Running::Nothing))?;
        check_stage(id, state.stage, timeline.as_ref())?;
        if state.needs_force && !force {
            bail!(
                "the workspace changed while session {id} gathered, perhaps by the agent. \
                 Look at those changes, then `gov approve {id} --force`"
            );
        }

        let original = state.workspace.path();
        let workspace = match find::is_checkout_of(&here, &store, &listed, &state) {
            true => here,
            false if original.is_dir() => original.to_owned(),
            false => bail!(
                "session {id} ran in {}, which is gone, and nothing shows that {} is the same project. \
                 Run this in the folder's new place, or move it back",
                original.display(),
                here.display()
            ),
        };
        let head = git::head(&workspace);
        let latest = timeline.as_ref().and_then(|timeline| timeline.spans().last());
        let own_commit =
            head.is_some() && latest.is_some_and(|span| span.root.commits.last() == head.as_ref());
        if head != state.commit && !own_commit && !force {
            let name = |commit: Option<&str>| {
                commit.map_or("no commit".into(), |id| format!("commit {id}"))
            };
            bail!(
                "the plan was made at {}, and {} is at {}. Check out that commit, gather again with \
                 `gov run --reuse {id} -- …`, or pass --force",
                name(state.commit.as_deref()),
                workspace.display(),
                name(head.as_deref()),
            );
        }
        let folder = workspace.join(state.folder.path());
        std::env::set_current_dir(&folder)
            .with_context(|| format!("cannot go to {}, where the session ran", folder.display()))?;
        let setup = Setup {
            command: state.command.iter().map(|arg| relocate(arg, original, &workspace)).collect(),
            store: Some(store.clone()),
            workspace,
            settings: state.settings.clone(),
            allow: state.allow.clone(),
            agent: state.agent.as_deref().and_then(agents::named),
        };
        agent_folder::check_folder(&setup, false)?;
        Ok(Self { setup, ledger, store, listed, state })
    }

    pub fn job(&self) -> &Job {
        &self.state.job
    }

    /// Whether it resumes in a different workspace from the one it last ran in.
    pub fn has_moved(&self) -> bool {
        self.state.workspace.path() != self.setup.workspace
    }
}

fn check_stage(id: &str, stage: Stage, timeline: Option<&Timeline>) -> anyhow::Result<()> {
    let reuse = format!("`gov run --reuse {id} -- …` starts a new session from its findings");
    match (stage, timeline) {
        (Stage::Gathered, _) => bail!("session {id} has no second phase to run. {reuse}"),
        (Stage::Aborted, _) => bail!("session {id} was aborted. {reuse}"),
        (Stage::Paused, _) | (_, None) => Ok(()),
        (_, Some(timeline)) if timeline.cut_short().is_some() => {
            bail!("a revert of session {id} was cut short. Finish it with `gov revert {id}`")
        }
        // It was reverted, or nothing changed, for example because the agent could not start.
        (_, Some(timeline)) if !timeline.has_changes()? => Ok(()),
        _ => bail!("session {id} has been executed. To run it again, first `gov revert {id}`"),
    }
}

/// Rewrites an argument that is a path in the old workspace to the same path in the new one.
fn relocate(arg: &OsText, old: &Path, new: &Path) -> OsString {
    match arg.path().strip_prefix(old) {
        Ok(rest) if old != new => new.join(rest).components().collect::<PathBuf>().into(),
        _ => arg.0.clone(),
    }
}

/// Runs the execution phase of `paused`, and closes the session again.
pub fn resume(
    paused: Paused,
    note: Option<String>,
    quiet: bool,
    work: &mut dyn Work,
) -> anyhow::Result<Finished> {
    let Paused { setup, store, listed, mut state, .. } = paused;
    let id = &listed.header.session;
    let mut run =
        Run::resume(setup, &listed.path).with_context(|| format!("cannot go on with {id}"))?;
    if state.findings.is_some() {
        run.asker = Asker::TwoPhases;
    }
    // The ledger is locked only now, and another `gov approve` may have been quicker.
    let unchanged = State::load(&store.session_folder(id))?.is_some_and(|now| now == state);
    anyhow::ensure!(unchanged, "session {id} has just been taken up by another gov");

    state.workspace = OsText::of(&run.setup.workspace);
    state.command = run.setup.command.iter().map(OsText::of).collect();
    state.gov_dir = OsText::of(store.root());
    let (findings, again) = (state.findings.clone(), state.stage == Stage::Executed);
    let mut flow =
        Flow { run, work, options: Options { quiet, ..Options::default() }, store, state };
    let workspace = flow.run.setup.workspace.display();
    flow.note(format_args!("approving session {id}, in {workspace}"));
    let changed = match findings {
        Some(_) => changed_since(&flow.scope(), &state::snapshot_path(&flow.folder())),
        None => Ok(Vec::new()),
    };
    let ending = changed.and_then(|changed| {
        if !changed.is_empty() {
            text::tell(format_args!(
                "changed since the plan was made: {}",
                text::short_list(&changed, 20)
            ));
        }
        flow.execute(ExecuteContext { findings, note, changed, again, ..Default::default() })
    });
    flow.close(ending)
}
