//! Runs a plan wave by wave, each action as a step of the session.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;

use super::fact::{Fact, Facts};
use super::model::{Action, Playbook};
use super::plan::{Instance, Plan};
use super::progress::Progress;
use super::reported::{self, Reported};
use crate::exit::{self, Exit};
use crate::kind::Kind;
use crate::process::{ChildGroup, Ended, Waited};
use crate::rule::event::{self, Actor, Call, Done, Event};
use crate::rule::step::Phase;
use crate::run::Run;
use crate::shell::{self, Rules};
use crate::text;

/// The actor to which the ledger attributes the actions.
pub const ACTOR: &str = "playbook";
/// How often the progress display is redrawn.
const TICK: Duration = Duration::from_millis(100);

pub struct Runner<'a> {
    pub playbook: &'a Playbook,
    pub run: &'a Run,
    pub phase: Phase,
    /// Adds what the phase asks of each command, such as its confinement.
    pub prepare: &'a dyn Fn(&Action, &mut Command),
    /// Where the actions run.
    pub folder: &'a Path,
    pub jobs: usize,
    /// Only failures are shown.
    pub quiet: bool,
    /// What the waves are called in the progress display.
    pub title: &'static str,
    /// Every read-only action that has succeeded, over all calls of [`Self::run`].
    pub reports: RefCell<Vec<Report>>,
}

/// The facts that one action reported.
pub struct Report {
    pub action: Instance,
    pub facts: Vec<Fact>,
    /// The same for actions that ran side by side, and higher for later ones.
    pub wave: usize,
}

#[derive(Default)]
pub struct Outcome {
    /// Facts that actions reported, and that did not hold before.
    pub learned: Vec<Fact>,
    /// Reported names of facts that the playbook never uses.
    pub unknown: BTreeSet<String>,
    /// What actions wrote to `$GOV_FINDINGS`, by their labels.
    pub findings: Vec<(String, String)>,
    failed: Vec<String>,
    /// How many actions did not run because of those.
    skipped: usize,
    /// A signal or the governor ended the run.
    pub stopped: Option<Ended>,
}

/// Prints why the playbook cannot continue, and returns the failure status.
pub fn failure(reason: impl std::fmt::Display) -> Ended {
    text::tell(reason);
    Ended { exit: Exit::Status(exit::VERIFY_FAILED), ..Ended::OK }
}

impl Outcome {
    /// How the run has ended. The user is told of failures.
    pub fn conclude(&self) -> Ended {
        if self.stopped.is_some() || self.failed.is_empty() {
            return self.stopped.unwrap_or(Ended::OK);
        }
        let mut reason = format!("failed: {}", text::line(&text::short_list(&self.failed, 10)));
        if self.skipped > 0 {
            let skipped = text::count(self.skipped, "action");
            reason += &format!(". {skipped} depended on that and did not run");
        }
        failure(reason)
    }
}

/// An action that is running.
struct Job {
    /// Its index in the wave.
    at: usize,
    label: String,
    started: Instant,
    files: Files,
}

/// An action's own files, deleted when it ends.
struct Files(tempfile::TempPath);

impl Files {
    fn create(notes: &Path) -> std::io::Result<(Self, File)> {
        let log = tempfile::Builder::new().prefix("action-").append(true).tempfile_in(notes)?;
        let (log, path) = log.into_parts();
        let files = Self(path);
        files.notes().iter().try_for_each(|path| File::create(path).map(drop))?;
        Ok((files, log))
    }

    /// `$GOV_FACTS` and `$GOV_FINDINGS`.
    fn notes(&self) -> [PathBuf; 2] {
        ["facts", "findings"].map(|extension| self.0.with_extension(extension))
    }

    /// A name that no other running action has.
    fn id(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        self.notes().iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

/// The facts that failed or skipped actions would have touched. A later action that conflicts with
/// them was ordered after those actions, so it is skipped too.
#[derive(Default)]
struct Blocked {
    used: Facts,
    removed: Facts,
}

impl Blocked {
    fn blocks(&self, [needs, gives, removes]: &[Vec<Fact>; 3], facts: &Facts) -> bool {
        needs.iter().any(|need| !facts.contains(need))
            || needs.iter().chain(gives).any(|fact| self.removed.contains(fact))
            || removes.iter().any(|fact| self.used.contains(fact))
    }
}

/// The facts and findings that a successful action reported.
type Output = (Reported, String);

impl Runner<'_> {
    /// Brings `facts` up to date with every action that succeeds.
    pub fn run(&self, plan: &Plan, facts: &mut Facts) -> anyhow::Result<Outcome> {
        let (mut outcome, mut blocked) = (Outcome::default(), Blocked::default());
        let mut group = self.run.group()?;
        let mut progress = Progress::new(plan.actions().count());
        for (number, wave) in plan.waves.iter().enumerate() {
            let title = format!("{} wave {}/{}", self.title, number + 1, plan.waves.len());
            progress.wave(title);
            let effects: Vec<_> = wave.iter().map(|action| action.facts(self.playbook)).collect();
            let (skipped, free): (Vec<usize>, Vec<usize>) =
                (0..wave.len()).partition(|&at| blocked.blocks(&effects[at], facts));
            outcome.skipped += skipped.len();
            for at in skipped {
                let headline = format!("skipped {}", wave[at].label(self.playbook));
                progress.ended(at, Some(&*headline).filter(|_| !self.quiet), None);
            }
            let outputs = self.wave(wave, &free, &mut group, &mut progress, &mut outcome)?;

            let mut reports = self.reports.borrow_mut();
            let place = reports.len();
            // In the plan's order, so that the result does not depend on which action ended first.
            for ((action, [needs, gives, removes]), output) in wave.iter().zip(effects).zip(outputs)
            {
                let Some((reported, findings)) = output else {
                    blocked.used.extend(needs.into_iter().chain(gives));
                    blocked.removed.extend(removes);
                    continue;
                };
                if self.phase == Phase::Gather {
                    let facts = reported.facts.clone();
                    reports.push(Report { action: action.clone(), facts, wave: place });
                }
                for fact in &removes {
                    facts.remove(fact);
                }
                facts.extend(gives);
                let new = reported.facts.into_iter().filter(|fact| facts.insert(fact.clone()));
                outcome.learned.extend(new);
                outcome.unknown.extend(reported.unknown);
                if !findings.is_empty() {
                    outcome.findings.push((action.label(self.playbook), findings));
                }
            }
            if outcome.stopped.is_some() {
                break;
            }
        }
        Ok(outcome)
    }

    /// Runs the actions at the indexes `free`. The result has an entry for each action of `wave`.
    fn wave(
        &self,
        wave: &[Instance],
        free: &[usize],
        group: &mut ChildGroup<Job>,
        progress: &mut Progress,
        outcome: &mut Outcome,
    ) -> anyhow::Result<Vec<Option<Output>>> {
        let mut outputs: Vec<Option<Output>> = wave.iter().map(|_| None).collect();
        let mut waiting = free.iter().copied().peekable();
        while group.size() > 0 || waiting.peek().is_some() {
            // Signals are looked at before each start, so that nothing starts after Ctrl-C.
            let has_room = group.size() < self.jobs && waiting.peek().is_some();
            let ended = match group.wait(if has_room { Duration::ZERO } else { TICK })? {
                Waited::Ended(ended) => ended,
                Waited::Interrupted(stopped, jobs) => {
                    for job in jobs {
                        self.record_end(&job);
                        let headline = format!("stopped {}", job.label);
                        progress.ended(job.at, Some(&headline), Some(&job.files.0));
                    }
                    outcome.stopped = Some(stopped);
                    break;
                }
            };
            for (job, exit) in ended {
                self.record_end(&job);
                let result = self.result(&job, exit);
                let (label, seconds) = (&job.label, job.started.elapsed().as_secs_f64());
                let headline = match &result {
                    Ok(_) if self.quiet => None,
                    Ok(_) => Some(format!("done    {label} in {seconds:.1} s")),
                    Err(cause) => Some(format!("FAILED  {label}: {cause:#}")),
                };
                progress.ended(job.at, headline.as_deref(), Some(&job.files.0));
                match result {
                    Ok(result) => outputs[job.at] = Some(result),
                    Err(_) => outcome.failed.push(job.label),
                }
            }
            if let Some(at) = waiting.next_if(|_| has_room) {
                let label = wave[at].label(self.playbook);
                progress.started(at, &label);
                self.start(at, &wave[at], &label, group)
                    .with_context(|| format!("cannot start {label}"))?;
            }
            progress.tick();
        }
        Ok(outputs)
    }

    fn start(
        &self,
        at: usize,
        instance: &Instance,
        label: &str,
        group: &mut ChildGroup<Job>,
    ) -> std::io::Result<()> {
        let action = instance.action(self.playbook);
        let (files, log) = Files::create(&self.run.notes()?)?;
        let [facts, findings] = files.notes();
        let mut command = self.run.command(&["/bin/sh", "-c", &action.run].map(Into::into));
        command.envs(action.parameters.iter().zip(&instance.values));
        command.env("GOV_FACTS", facts).env("GOV_FINDINGS", findings);
        // Actions that call `gov step` side by side must not use up each other's budget.
        command.env(Actor::VARIABLE, files.id());
        command.current_dir(self.folder).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        (self.prepare)(action, &mut command);

        let (kind, reason) = match self.phase {
            Phase::Gather => (Kind::Read, "a read-only action of the playbook"),
            Phase::Execute => match shell::classify(&action.run, &Rules::default()).kind {
                Kind::Read => (Kind::Read, "an action of the playbook that only reads"),
                Kind::Write => (Kind::Write, "an action of the playbook that writes"),
                _ => (Kind::Run, "an action of the playbook whose effects are not known"),
            },
        };
        let step = event::Action::Fixed { kind, reason, what: label.to_owned() };
        let call = Call::new(Some(files.id()), "action", step);
        self.run.handle(&Actor::root(ACTOR), Event::Call(call));
        group.start(Job { at, label: label.to_owned(), started: Instant::now(), files }, command)
    }

    fn record_end(&self, job: &Job) {
        let done = Done { call: Some(job.files.id()), ..Done::default() };
        self.run.handle(&Actor::root(ACTOR), Event::Done(done));
    }

    fn result(&self, job: &Job, exit: Exit) -> anyhow::Result<Output> {
        match exit {
            Exit::OK => {}
            Exit::Status(status) => anyhow::bail!("exit status {status}"),
            Exit::Signal(signal) => anyhow::bail!("killed by signal {signal}"),
        }
        let [facts, findings] = job.files.notes();
        // The second phase follows the plan that was approved, whatever its actions report.
        if self.phase == Phase::Execute {
            return Ok(Output::default());
        }
        Ok((reported::read(&facts, self.playbook, self.folder)?, reported::findings(&findings)?))
    }
}
