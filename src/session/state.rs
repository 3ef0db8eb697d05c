//! What a session knows. Apart from the judge's counts and the settings, all of it follows from the ledger.

use std::path::PathBuf;

use super::phase::PhaseState;
use super::settings::SettingsFiles;
use crate::agents;
use crate::config::Settings;
use crate::process::table::ProcessId;
use crate::rule::governor::Limits;
use crate::rule::judge::Judge;
use crate::rule::record::{Entry, Header, Record};
use crate::rule::turns::Turns;

pub struct State {
    pub judge: Judge,
    pub settings: Settings,
    pub settings_files: SettingsFiles,
    pub workspace: PathBuf,
    pub turns: Turns,
    pub phase: PhaseState,
    /// The agent's process, where installed hooks govern it.
    pub process: Option<ProcessId>,
    /// The branch that the ledger names last.
    pub branch: Option<String>,
    /// Its files and tests in brief, as of the latest turn's end.
    pub receipt: String,
    /// Notices that wait for the end of the turn.
    pub untold: Vec<String>,
}

impl State {
    pub fn new(judge: Judge, settings: Settings, header: &Header) -> Self {
        let (settings_files, turns, phase, process, receipt, untold) = Default::default();
        let workspace = header.workspace.clone().unwrap_or_default().into();
        Self {
            judge,
            settings,
            settings_files,
            workspace,
            turns,
            phase,
            process,
            receipt,
            untold,
            branch: header.branch.clone(),
        }
    }

    /// Takes in an entry of the ledger.
    pub fn apply(&mut self, entry: &Entry) {
        self.turns.observe(entry);
        match *entry {
            Entry::Phase { .. } => {
                self.phase = self.phase.after(entry);
                self.judge.access = self.phase.access();
            }
            Entry::ReportOnly { on } => self.judge.set_report_only(on),
            Entry::Limits { max_plan_updates, on_loop, on_stall } => {
                let settings = &mut self.settings;
                (settings.max_plan_updates, settings.on_loop, settings.on_stall) =
                    (max_plan_updates, on_loop, on_stall);
                self.judge.set_limits(Limits::new(max_plan_updates, on_loop, on_stall));
            }
            Entry::Process { pid, started } => self.process = Some(ProcessId { pid, started }),
            Entry::Branch { actor: None, ref name } => self.branch.clone_from(name),
            Entry::Workspace { ref path } => self.move_to(path.into()),
            Entry::End { .. } => self.process = None,
            _ => {}
        }
    }

    /// What is worth a word in a status line: a phase or mode out of the ordinary, the files and the tests,
    /// and a budget that is in use.
    pub fn brief(&self) -> String {
        let (limit, updates) = (self.settings.max_plan_updates, self.judge.updates());
        let left = format!("{} of {limit} plan updates left", limit.saturating_sub(updates));
        let parts = [
            (self.phase.is_read_only(), "read-only"),
            (self.judge.only_reports(), "off (only reports)"),
            (!self.receipt.is_empty(), &self.receipt),
            (updates > 0, &left),
        ];
        Vec::from_iter(parts.into_iter().filter(|part| part.0).map(|part| part.1)).join(" · ")
    }

    pub fn move_to(&mut self, workspace: PathBuf) {
        (self.judge.workspace, self.workspace) = (Some(workspace.clone()), workspace);
    }

    /// Comes up to a ledger that has grown without it: after a pause, a kill, a revert or the state's loss.
    pub fn catch_up(&mut self, records: &[Record]) {
        self.judge.continue_after(records, agents::marks_replies);
        self.turns = Turns::default();
        records.iter().for_each(|record| self.apply(&record.entry));
    }
}

/// The entry that puts the limits of `settings` in force.
pub fn limits(settings: &Settings) -> Entry {
    let Settings { max_plan_updates, on_loop, on_stall, .. } = *settings;
    Entry::Limits { max_plan_updates, on_loop, on_stall }
}
