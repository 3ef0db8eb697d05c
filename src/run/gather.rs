//! One round of the first phase. Three layers keep it read-only: the hook, the sandbox, and a comparison
//! of the workspace before and after.

use std::path::PathBuf;

use anyhow::bail;

use super::flow::{Ending, Flow, Mode, NOT_APPROVED};
use super::state::Stage;
use super::work::{GatherContext, Gathered, ReusedFindings};
use super::{revert, scope, state};
use crate::agents::launch::phases::mark_layered;
use crate::config::OWN_BINARY;
use crate::exit::{self, Exit};
use crate::rule::read_only::Access;
use crate::rule::record::Outcome;
use crate::sandbox::{Agents, Confinement, Method, Tries, missing_namespaces};
use crate::workspace::Baseline;
use crate::{redact, storage, text};

/// What guards the workspace in one round.
struct Guards {
    hooked: bool,
    confinement: Option<Confinement>,
    /// The name of the kernel's layer, or why there is none.
    kernel: Result<&'static str, String>,
    offers_try: bool,
    /// The agent has a sandbox of its own, which keeps the mode that the user gave it.
    keeps_own_mode: bool,
}

impl Guards {
    fn method(&self) -> Option<Method> {
        self.confinement.as_ref().map(Confinement::method)
    }

    fn is_layered(&self) -> bool {
        self.method() == Some(Method::Overlay)
    }

    fn access(&self) -> Access {
        Access::ReadOnly { confined: self.kernel.is_ok(), offers_try: self.offers_try }
    }

    fn names(&self, kernel: impl Fn(&str) -> String) -> Vec<String> {
        let kernel = self.kernel.as_ref().ok().map(|name| kernel(name));
        let names = [self.hooked.then(|| "hook".into()), kernel, Some("comparison".into())];
        names.into_iter().flatten().collect()
    }

    /// Whether the command could have made the changes that `baseline` has found. With no hook it can
    /// have a container make them, and Landlock does not stop `chmod`.
    fn may_have_let_through(&self, baseline: &Baseline) -> bool {
        self.kernel.is_err()
            || !self.hooked
            || self.method() == Some(Method::Landlock) && baseline.mode_changed
    }
}

impl Flow<'_> {
    /// The inner `Err` says how the session ends if gathering failed.
    pub(super) fn gather(
        &mut self,
        earlier: Option<&ReusedFindings>,
        note: Option<&str>,
    ) -> anyhow::Result<Result<Gathered, Ending>> {
        self.prepare_folders()?;
        let guards = self.guards()?;
        self.announce(&guards);
        let mut baseline = Baseline::take(self.scope())?;
        // With no kernel layer a change can get through, so the round must be one that can be undone.
        let turn = self.run.turn().filter(|_| guards.kernel.is_err());
        turn.iter().filter_map(|it| it.undo().before_program(it.number)).for_each(text::tell);
        let gathered = self.run_round(&guards, earlier, note);
        if let Some(turn) = &turn {
            turn.undo().after_program();
            turn.undo().end_turn(turn.number);
        }
        let gathered = gathered?;

        let changed = baseline.compare(&self.scope())?;
        let is_suspect = guards.may_have_let_through(&baseline)
            && !changed.iter().all(|change| Agents::is_own_file(change));
        let (ended, named) = (gathered.ended, text::short_list(&changed, 20));
        let ended_well = ended.exit == Exit::OK && !ended.interrupted;
        if ended_well {
            self.check_stored(baseline.save(&state::snapshot_path(&self.folder())))?;
        }
        if is_suspect {
            let can_undo = turn.is_some() && self.run.setup.settings.undo;
            let undo = if can_undo { ". `gov undo` does that" } else { "" };
            text::tell(format_args!(
                "the workspace changed while it was to be read-only: {named}\nNothing was put back{undo}"
            ));
        } else if !changed.is_empty() {
            text::tell(format_args!(
                "changed meanwhile, by something else such as an editor: {named}"
            ));
        }
        self.state.changed_meanwhile.extend(changed);
        self.state.changed_meanwhile.sort();
        self.state.changed_meanwhile.dedup();
        if is_suspect {
            if ended_well {
                self.keep_plan(gathered)?;
            }
            return Ok(Err((Outcome::Aborted, Exit::Status(exit::WORKSPACE_CHANGED))));
        }
        if ended_well {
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

    fn agents(&self) -> Agents<'_> {
        let setup = &self.run.setup;
        let command = setup.agent_in(&setup.command);
        Agents { command, argv: &setup.command, workspace: &setup.workspace }
    }

    fn guards(&self) -> anyhow::Result<Guards> {
        let (agents, own) = (self.agents(), self.work.own_sandbox());
        let hooked = agents.command.is_none_or(|command| {
            command.agent.hooks_off(&command.args(agents.argv), agents.workspace).is_none()
        });
        let writable = scope::writable(&self.run, &self.store);
        let find = |objection: &dyn Fn(Method) -> Option<String>| {
            Confinement::find(agents.workspace, &writable, objection)
        };
        let with = |confinement: Confinement, offers_try| Guards {
            hooked,
            kernel: Ok(confinement.method().name()),
            confinement: Some(confinement),
            offers_try,
            keeps_own_mode: own.is_some(),
        };
        let without = |kernel, trial| {
            let offers_try = trial == Some(true);
            Guards { hooked, confinement: None, kernel, offers_try, keeps_own_mode: false }
        };
        let Some(name) = own else {
            return Ok(match find(&|method| agents.objection(method))? {
                Ok(found) => {
                    let trial = agents.trial(Some(&found));
                    with(found, trial == Some(true))
                }
                Err(why) => without(Err(why.to_string()), agents.trial(None)),
            });
        };
        // An agent's own sandbox starts under the layer. Under Landlock it starts only if it is switched off.
        let under = |wanted: Method| {
            let found =
                find(&|method| (method != wanted).then(|| format!("{name} cannot use it")))?.ok();
            anyhow::Ok(found.and_then(|it| agents.trial(Some(&it)).map(|tries| with(it, tries))))
        };
        if let Some(guards) = under(Method::Overlay)? {
            return Ok(guards);
        }
        let trial = agents.trial(None);
        let Some(why) = trial.is_none().then(missing_namespaces).flatten() else {
            return Ok(without(Ok(name), trial));
        };
        match under(Method::Landlock)? {
            Some(guards) => Ok(guards),
            None => bail!(
                "{name} cannot start, so the agent could run no command: {why}\n\
                 Or switch that sandbox off with the agent's own flag, and gov uses Landlock"
            ),
        }
    }

    fn announce(&self, guards: &Guards) {
        let names = guards.names(|name| format!("kernel ({name})")).join(", ");
        self.note(format_args!("gathering, with the workspace read-only by: {names}"));
        let passed_over = guards.confinement.as_ref().map(|it| it.passed_over.as_str());
        let why = passed_over.filter(|why| !why.is_empty()).map(|why| format!(" ({why})"));
        match &guards.kernel {
            Err(why) => text::tell(format_args!(
                "there is no kernel layer ({why}), so --allow commands are refused too"
            )),
            Ok(_) if guards.is_layered() => {
                self.note("what is written there goes to a throwaway layer, and does not last");
            }
            Ok(_) => self.note(format_args!(
                "there is no throwaway layer{}, so a write to the workspace fails",
                why.unwrap_or_default()
            )),
        }
        if let Some(why) = (!guards.is_layered()).then(missing_namespaces).flatten() {
            self.note(why);
        }
    }

    fn run_round(
        &mut self,
        guards: &Guards,
        earlier: Option<&ReusedFindings>,
        note: Option<&str>,
    ) -> anyhow::Result<Gathered> {
        let (confinement, layered) = (guards.confinement.as_ref(), guards.is_layered());
        let temp_dir = self.temp_dir(confinement)?;
        let rejected = self.state.findings.clone().unwrap_or_default();
        let round = GatherContext {
            alone: self.options.mode == Mode::Gather,
            replan: note.map(|note| (rejected.as_str(), note)),
            earlier,
            confinement,
            temp_dir: temp_dir.as_deref(),
        };
        let briefing = self.work.gathering_briefing(&round);
        let briefing = briefing.map(|text| text + &guards.access().briefing(OWN_BINARY));
        self.run.begin_phase(guards.access(), guards.names(str::to_owned), briefing)?;
        let _placeholders = if layered { Vec::new() } else { self.agents().placeholders() };
        // A playbook starts such an agent unconfined, so its own sandbox has to stay read-only there.
        if guards.keeps_own_mode {
            mark_layered(self.run.run_dir(), &self.run.setup.workspace)?;
        }
        let tries = Tries::in_run(self.run.run_dir(), &self.run.id);
        tries.claim();
        let gathered = self.work.gather(&self.run, &round);
        revert::tell_stopped(&self.run.stop_leftovers());
        tries.discard();
        for output in self.work.outputs() {
            let kept = confinement.map(|it| it.keep(&output));
            if let Some(Err(error)) = kept {
                text::tell(format_args!("cannot write {}: {error}", output.display()));
            }
        }
        gathered.map(|it| Gathered { findings: redact::findings(&it.findings), ..it })
    }

    /// Keeps the findings of a round that may have changed the workspace.
    fn keep_plan(&mut self, gathered: Gathered) -> anyhow::Result<()> {
        let executes = self.options.mode == Mode::Both && !gathered.nothing_to_do;
        self.state.findings = Some(gathered.findings);
        (self.state.nothing_to_do, self.state.needs_force) = (gathered.nothing_to_do, true);
        self.save(if executes { Stage::Paused } else { Stage::Gathered })?;
        if executes {
            let id = &self.run.id;
            text::tell(format_args!(
                "the plan is kept. To read it: gov show {id}. To go on: gov approve --force {id}"
            ));
        }
        Ok(())
    }

    /// A folder that does not exist yet cannot be kept writable.
    fn prepare_folders(&self) -> anyhow::Result<()> {
        let setup = &self.run.setup;
        let state =
            setup.agent_in(&setup.command).map(|command| (command.agent.info().phases.state)());
        for folder in state.iter().flatten().filter(|path| path.extension().is_none()) {
            let _ = storage::create_folder(folder);
        }
        self.check_stored(storage::create_folder(&self.folder()))
    }

    /// A folder for temporary files, if the usual one is read-only with the workspace.
    fn temp_dir(&self, confinement: Option<&Confinement>) -> anyhow::Result<Option<PathBuf>> {
        let workspace = &self.run.setup.workspace;
        let usual = std::env::temp_dir().canonicalize().unwrap_or_default();
        let forbidden = confinement
            .is_some_and(|confinement| confinement.method() == Method::Landlock)
            && workspace.starts_with(&usual);
        if !(forbidden || usual.starts_with(workspace)) {
            return Ok(None);
        }
        let folder = self.run.run_dir().folder.join("tmp");
        storage::create_folder(&folder).map(|()| Some(folder))
    }
}
