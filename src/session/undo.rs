//! What a session tells its timeline, and the `gov:` words that act on it.
//!
//! Each function takes the timeline's own lock, and some scan the workspace, so call them with the
//! conversation's lock released. None fails: a fault becomes a notice for the person.
#![allow(dead_code, unused_variables)]

use std::path::{Path, PathBuf};

use crate::config::Settings;
use crate::ledger::Store;
use crate::rule::record::{Step, StepNumber};
use crate::workspace::TurnChanges;

/// One session, in the workspace that its agent is in now.
pub struct Undo<'a> {
    pub store: &'a Store,
    pub session: &'a str,
    pub workspace: &'a Path,
    pub settings: &'a Settings,
    /// What the run itself writes to, such as its log.
    pub excluded: Vec<PathBuf>,
}

impl Undo<'_> {
    /// Before a `write` or `run` goes ahead. Returns a notice for the person.
    pub fn before_call(&self, turn: u32, step: &Step, by_subagent: bool) -> Option<String> {
        None
    }

    /// When such a step has ended.
    pub fn after_call(&self, step: StepNumber, denied: bool) {}

    /// Before a program that is not an agent, or a `--verify`. Returns a notice for the person.
    pub fn before_program(&self, turn: u32) -> Option<String> {
        None
    }

    pub fn after_program(&self) {}

    /// When `turn` is known to be over. Returns what it changed, if anything, and a notice for the person.
    pub fn end_turn(&self, turn: u32) -> (Option<TurnChanges>, Option<String>) {
        (None, None)
    }

    /// `gov: approve`. From here on snapshots are taken whatever the settings say, and do not expire.
    pub fn approve(&self) -> anyhow::Result<()> {
        Ok(())
    }

    /// What the model is to be told at a prompt: the files that were put back since the last one.
    pub fn note_for_model(&self) -> Option<String> {
        None
    }

    /// `gov: undo`. Like the next two, it returns the lines for the person.
    pub fn undo(&self) -> String {
        String::new()
    }

    pub fn redo(&self) -> String {
        String::new()
    }

    pub fn diff(&self) -> String {
        String::new()
    }
}
