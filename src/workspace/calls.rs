//! The calls of a span that may have changed files: when each ran, and which paths it named.
//!
//! They are kept beside the workspace's snapshots, where its other sessions find them.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::storage::{self, OsText};

const FILE: &str = "calls";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Tool,
    /// A subagent's, which may outlast the turn.
    Subagent,
    /// It began in an earlier span, and counts in this one only if it is heard to end.
    Carried,
    /// The whole run of a program.
    Program,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// The number of its step, or 0 for a program.
    pub step: u32,
    pub kind: CallKind,
    /// From the top of the workspace if they are in it, else in full.
    pub paths: Vec<OsText>,
    /// It changes nothing but `paths`.
    pub only_paths: bool,
    /// In nanoseconds since 1970, as is `end`.
    pub start: i64,
    pub end: Option<i64>,
}

impl Call {
    pub fn program(start: i64) -> Self {
        let (kind, paths) = (CallKind::Program, Vec::new());
        Self { step: 0, kind, paths, only_paths: false, start, end: None }
    }

    pub fn counts(&self) -> bool {
        self.kind != CallKind::Carried || self.end.is_some()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Call(Call),
    /// A denied call never ran.
    End {
        step: u32,
        at: i64,
        denied: bool,
    },
}

pub fn add(span: &Path, call: Call) -> anyhow::Result<()> {
    append(&span.join(FILE), &Line::Call(call))
}

pub fn end(span: &Path, step: u32, at: i64, denied: bool) -> anyhow::Result<()> {
    append(&span.join(FILE), &Line::End { step, at, denied })
}

pub fn read(span: &Path) -> anyhow::Result<Vec<Call>> {
    let mut calls = Vec::<Call>::new();
    for line in lines(&span.join(FILE))? {
        match line {
            Line::Call(call) => calls.push(call),
            Line::End { step, at, denied } => {
                // Programs may be nested, and a step may be reported again once its hooks are over.
                let running = calls.iter().rposition(|it| it.step == step && it.end.is_none());
                match running.or_else(|| calls.iter().rposition(|it| it.step == step && step > 0)) {
                    Some(found) if denied => drop(calls.remove(found)),
                    Some(found) => calls[found].end = Some(at),
                    None => {}
                }
            }
        }
    }
    Ok(calls)
}

/// The name of a span's folder. A restore, whose changes are no turn's either, has one too.
pub fn folder_name(session: &str, entry: impl std::fmt::Display) -> String {
    format!("{session}-{entry}")
}

/// The folders of a workspace's spans, each with the id of its session.
pub fn spans_in(place: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    fs::read_dir(place).into_iter().flatten().flatten().filter_map(|entry| {
        let session = entry.file_name().to_str()?.rsplit_once('-')?.0.to_owned();
        entry.file_type().ok()?.is_dir().then(|| (session, entry.path()))
    })
}

/// Adds a line of JSON to a file.
pub fn append(file: &Path, value: &impl Serialize) -> anyhow::Result<()> {
    // The break comes first, so that a torn line loses only itself.
    let line = [&b"\n"[..], &serde_json::to_vec(value)?].concat();
    let opened = File::options().create(true).append(true).mode(0o600).open(file);
    let written = opened.and_then(|mut opened| opened.write_all(&line));
    written.with_context(|| format!("cannot write {}", file.display()))
}

pub fn lines<T: DeserializeOwned>(file: &Path) -> anyhow::Result<Vec<T>> {
    let bytes = storage::read(file)?.unwrap_or_default();
    let lines = bytes.split(|&byte| byte == b'\n');
    Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
}
