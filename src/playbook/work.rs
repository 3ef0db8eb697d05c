//! A playbook as the work of the two phases, which add approval, checkpoint, revert and reuse.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use serde::Serialize;

use super::gather::{self, Gathering, Limits};
use super::model::{Action, Goals, Problem};
use super::plan::{Instance, NoPlan, Wave};
use super::runner::{self, Runner};
use super::saved::Saved;
use super::{ground, load, pddl, recheck, summary, task_goals};
use crate::process::Ended;
use crate::rule::event::{Actor, Event};
use crate::rule::step::Phase;
use crate::run::{ExecuteContext, GatherContext, Gathered, Job, Work};
use crate::run::{Run, Setup};
use crate::shell::Rules;
use crate::text;

/// Characters of findings or of a note that an agent is told at each prompt.
const MAX_BRIEFING: usize = 8000;

pub struct Options {
    pub jobs: usize,
    pub limits: Limits,
    /// The sentence from which an agent makes the goals.
    pub task: Option<String>,
    /// Where the second phase is written as PDDL.
    pub pddl: Option<PathBuf>,
    pub quiet: bool,
}

pub struct PlaybookRunner {
    saved: Saved,
    /// `None` for a resumed session, which only executes.
    options: Option<Options>,
    quiet: bool,
    folder: PathBuf,
    /// A hash of the playbook, the task and the folder, which `--reuse` compares.
    identity: Option<String>,
    gathered: Vec<Wave>,
    findings: String,
}

/// What `--json` prints. A wave is a list of actions, such as `fix(src/a.py)`.
#[derive(Serialize)]
pub struct Waves {
    gather: Vec<Vec<String>>,
    /// `None` if no plan was made.
    execute: Option<Vec<Vec<String>>>,
    shortest: Option<bool>,
}

impl PlaybookRunner {
    /// Loads the playbook at `path`, to be run in the current folder.
    pub fn new(path: &Path, setup: &Setup, options: Options) -> anyhow::Result<Self> {
        let folder = std::env::current_dir().context("cannot tell the current folder")?;
        let rules = Rules {
            commands: setup.settings.commands.clone().into_iter().collect(),
            ..Rules::default()
        };
        let (file, needs_goals) = (path.to_string_lossy(), options.task.is_none());
        let playbook = load::parse(&load::read(path)?, &file, &folder, &rules, needs_goals)?;
        if let Some(out) = &options.pddl {
            // Created now, since a folder made later would count as a change to the workspace.
            std::fs::create_dir_all(out)
                .with_context(|| format!("cannot create {}", out.display()))?;
        }
        let place = folder.strip_prefix(&setup.workspace).unwrap_or(&folder).to_string_lossy();
        let asked = serde_json::to_vec(&(&playbook, &options.task, place))?;
        let identity = Some(format!("playbook {}", blake3::hash(&asked)));
        let saved = Saved::new(playbook, options.jobs);
        let work = Self::with_saved(saved, folder, options.quiet);
        Ok(Self { options: Some(options), identity, ..work })
    }

    /// Resumes from what [`Work::save`] gave, in the current folder.
    pub fn resumed(saved: &serde_json::Value, quiet: bool) -> anyhow::Result<Self> {
        Ok(Self::with_saved(Saved::open(saved)?, std::env::current_dir()?, quiet))
    }

    fn with_saved(saved: Saved, folder: PathBuf, quiet: bool) -> Self {
        let (gathered, findings) = Default::default();
        Self { saved, options: None, quiet, folder, identity: None, gathered, findings }
    }

    pub fn waves(&self) -> Waves {
        let label = |instance: &Instance| instance.label(&self.saved.playbook);
        let labels = |waves: &[Wave]| {
            Vec::from_iter(waves.iter().map(|wave| wave.iter().map(label).collect()))
        };
        let plan = self.saved.plan.as_ref();
        Waves {
            gather: labels(&self.gathered),
            execute: plan.map(|plan| labels(&plan.waves)),
            shortest: plan.map(|plan| plan.shortest),
        }
    }

    /// What was learned and planned, as text. It is empty if no plan was made.
    pub fn findings(&self) -> &str {
        &self.findings
    }

    fn runner<'a>(
        &'a self,
        run: &'a Run,
        phase: Phase,
        prepare: &'a dyn Fn(&Action, &mut Command),
    ) -> Runner<'a> {
        let (playbook, jobs) = (&self.saved.playbook, self.saved.jobs);
        let (folder, quiet, title) = (&self.folder, self.quiet, phase.name());
        let reports = Default::default();
        Runner { playbook, run, phase, prepare, folder, jobs, quiet, title, reports }
    }

    fn second_phase(&self) -> Problem<'_> {
        let Saved { playbook, facts, goal, .. } = &self.saved;
        Problem { playbook, phase: Phase::Execute, facts, goal }
    }

    fn export(&self) -> anyhow::Result<()> {
        let Some(folder) = self.options.as_ref().and_then(|options| options.pddl.as_ref()) else {
            return Ok(());
        };
        pddl::write(folder, &self.second_phase(), self.saved.plan.as_ref())
    }

    fn goals(&self, run: &Run, round: &GatherContext) -> anyhow::Result<Result<Goals, Ended>> {
        let playbook = &self.saved.playbook;
        let Some(mut task) = self.options.as_ref().and_then(|options| options.task.clone()) else {
            return Ok(Ok(playbook.goals.clone().unwrap_or_default()));
        };
        if let Some((turned_down, note)) = round.replan {
            let turned_down = text::shorten(turned_down, MAX_BRIEFING);
            task += &format!("\n\nThis was not approved:\n{turned_down}\nThe note on it: {note}");
        }
        task_goals::ask(run, round, playbook, &task, &self.folder)
    }

    /// Gathers, and makes the plan of the second phase.
    fn gather_and_plan(&mut self, run: &Run, round: &GatherContext) -> anyhow::Result<Ended> {
        let Options { limits, task, .. } = self.options.as_ref().context("gathering is over")?;
        let (limits, has_task) = (*limits, task.is_some());
        let goals = match self.goals(run, round)? {
            Ok(goals) => goals,
            Err(ended) => return Ok(ended),
        };
        let mut gathering =
            Gathering { facts: self.saved.playbook.facts.clone(), ..Gathering::default() };
        let prepare = |action: &_, command: &mut _| gather::confine(round, action, command);
        let runner = self.runner(run, Phase::Gather, &prepare);
        let ended = gathering.run(&runner, &goals, limits)?;
        let reports = runner.reports.into_inner();
        self.gathered = gathering.waves;
        if ended != Ended::OK {
            return Ok(ended);
        }

        self.saved.goal = ground::goals(&goals.achieve, &gathering.facts)?;
        self.saved.facts = gathering.facts;
        let planned = self.second_phase().plan(limits.search);
        self.saved.plan = planned.as_ref().ok().cloned();
        self.export()?;
        let plan = match planned {
            Ok(plan) => plan,
            Err(NoPlan::TooLarge(error)) => return Err(error.into()),
            Err(error) => return Ok(runner::failure(error)),
        };
        self.saved.checks = recheck::checks(&self.saved.playbook, &plan, &reports);
        if has_task {
            self.findings = text::block(&format!("Goals for the task:\n{goals}\n")).into_owned();
        }
        self.findings +=
            &summary::describe(&self.saved.playbook, &gathering.learned, &gathering.notes, &plan);
        Ok(Ended::OK)
    }
}

impl Work for PlaybookRunner {
    fn task(&self) -> Option<String> {
        self.identity.clone()
    }

    fn gather(&mut self, run: &Run, round: &GatherContext) -> anyhow::Result<Gathered> {
        // The playbook is governed even if it turns out to have no action to run.
        run.handle(&Actor::root(runner::ACTOR), Event::ReplyEnd);
        (self.saved.plan, self.findings) = Default::default();
        let ended = self.gather_and_plan(run, round)?;
        let nothing_to_do = self.saved.plan.as_ref().is_some_and(|plan| plan.waves.is_empty());
        Ok(Gathered { ended, findings: self.findings.clone(), shown: round.alone, nothing_to_do })
    }

    fn execute(&mut self, run: &Run, order: &ExecuteContext) -> anyhow::Result<Ended> {
        let plan = self.saved.plan.as_ref().context("the session has no plan")?;
        let findings = run.notes()?.join("findings");
        std::fs::write(&findings, order.findings.as_deref().unwrap_or_default())?;
        let prepare = |_: &Action, command: &mut Command| {
            command.env("GOV_FINDINGS", &findings).env_remove("GOV_NOTE");
            command.envs(order.note.iter().map(|note| ("GOV_NOTE", note)));
        };
        let runner = self.runner(run, Phase::Execute, &prepare);
        let checks = recheck::Pending::new(&self.saved.checks, &self.folder);
        let ended = runner.run(plan, &mut self.saved.facts.clone())?.conclude();
        if ended != Ended::OK {
            return Ok(ended);
        }
        checks.run(&Runner { title: "check", ..self.runner(run, Phase::Gather, &|_, _| {}) })
    }

    fn save(&self) -> anyhow::Result<Job> {
        Ok(Job::Playbook(serde_json::to_value(&self.saved)?))
    }

    fn adopt(&mut self, earlier: &Job) -> bool {
        let Job::Playbook(earlier) = earlier else { return false };
        let Ok(Saved { facts, goal, plan: Some(plan), checks, .. }) = Saved::open(earlier) else {
            return false;
        };
        self.findings = summary::describe(&self.saved.playbook, &[], &[], &plan);
        (self.saved.facts, self.saved.goal, self.saved.plan) = (facts, goal, Some(plan));
        self.saved.checks = checks;
        // If this fails it will fail again after gathering, where it can be reported.
        self.export().is_ok()
    }

    fn gathering_briefing(&self, round: &GatherContext) -> Option<String> {
        let mut text =
            "You are in a read-only gathering phase: nothing may be changed, and attempts \
            are refused. Read and search as you need to, and answer what you were asked."
                .to_owned();
        if let Some(earlier) = round.earlier {
            let findings = text::shorten(&earlier.findings, MAX_BRIEFING);
            let changed = earlier.changed.join(", ");
            let changed = text::shorten(&changed, MAX_BRIEFING);
            text += &format!(
                "\n\nAn earlier session found:\n{findings}\nChanged since then: {changed}"
            );
        }
        Some(text)
    }

    fn execution_briefing(&self, order: &ExecuteContext) -> Option<String> {
        let note = text::shorten(order.note.as_ref()?, MAX_BRIEFING);
        Some(format!("A note from the person who approved this step:\n{note}"))
    }

    fn outputs(&self) -> Vec<PathBuf> {
        let folder = self.options.iter().filter_map(|options| options.pddl.as_ref());
        folder.flat_map(|folder| pddl::FILES.map(|file| folder.join(file))).collect()
    }

    fn may_replan(&self) -> bool {
        self.options.as_ref().is_some_and(|options| options.task.is_some())
    }
}
