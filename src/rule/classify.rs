//! Turns a call into a move for the governor, by the settings, the shell classifier and the plan files.

use std::borrow::Cow;
use std::path::Path;

use super::event::Action;
use super::governor::Move;
use super::mcp;
use super::plan_files::{self, PlanFiles};
use super::step::fingerprint;
use crate::kind::Kind;
use crate::shell::{self, Rules};
use crate::shell::{Change, FileChange};

/// The settings in the form that sorting needs. One serves any number of sessions.
#[derive(Debug)]
pub struct Classifier {
    pub rules: Rules,
    pub tools: Vec<(String, Kind)>,
    pub plan_files: PlanFiles,
}

/// What sorting needs to know of the session.
#[derive(Clone, Copy, Default)]
pub(super) struct Scene<'a> {
    pub workspace: Option<&'a Path>,
    /// The folder of `$GOV_FINDINGS` and `$GOV_FACTS`.
    pub notes: Option<&'a Path>,
    pub prompts: &'a [String],
}

pub(super) struct Sorted {
    pub step: Move,
    pub reason: Cow<'static, str>,
    /// A planning move that changes a file in the workspace.
    pub in_workspace: bool,
    /// A `run` that may go ahead where the kernel keeps the workspace read-only.
    pub confinable: bool,
    /// File contents that a shell command spells out, which no summary may hold.
    pub contents: Vec<FileChange>,
}

impl Sorted {
    fn new(step: Move, reason: impl Into<Cow<'static, str>>) -> Self {
        Self {
            step,
            reason: reason.into(),
            in_workspace: false,
            confinable: false,
            contents: Vec::new(),
        }
    }

    /// The kind as far as it can be told without the plan's history.
    pub fn kind(&self) -> Kind {
        match self.step {
            Move::Plan { .. } | Move::Update | Move::NewTask | Move::Piece(_) => Kind::Plan,
            Move::SetStatus { .. } | Move::Tick(_) | Move::Progress => Kind::Progress,
            Move::Read(_) => Kind::Read,
            Move::Write => Kind::Write,
            Move::Run => Kind::Run,
        }
    }
}

fn plain_move(kind: Kind, what: impl FnOnce() -> u64) -> Move {
    match kind {
        Kind::Plan => Move::Update,
        Kind::Progress => Move::Progress,
        Kind::Read => Move::Read(Some(what())),
        Kind::Write => Move::Write,
        Kind::Run => Move::Run,
    }
}

impl Classifier {
    pub fn is_plan_file(&self, path: &str) -> bool {
        self.plan_files.matches(path)
    }

    /// A shell command's kind and reason, outside any session.
    pub fn command(&self, command: &str) -> (Kind, String) {
        let sorted = self.shell(command, Scene::default());
        (sorted.kind(), sorted.reason.into_owned())
    }

    pub(super) fn sort(&self, tool: &str, action: &Action, scene: Scene<'_>) -> Sorted {
        // In sorted order, the last prefix that fits is the longest.
        if let Some((name, kind)) = self.tools.iter().rfind(|(name, _)| tool.starts_with(name)) {
            let step = plain_move(*kind, || fingerprint((tool, format!("{action:?}"))));
            return Sorted::new(step, format!("[tools] in the settings gives `{name}` this kind"));
        }
        match action {
            Action::Plan(items) => {
                let items =
                    items.iter().map(|item| (fingerprint(item.text.trim()), item.status)).collect();
                Sorted::new(Move::Plan { place: 0, items }, "")
            }
            Action::NewTask(_) => Sorted::new(Move::NewTask, "adds a task to the plan"),
            Action::EditTask { id, text: None, status: Some(status) } => {
                Sorted::new(Move::SetStatus { task: fingerprint(id), status: *status }, "")
            }
            Action::EditTask { id, status, .. } => Sorted::new(
                Move::Piece(status.map(|status| (fingerprint(id), status))),
                "changes a task of the plan",
            ),
            Action::Shell(command) => self.shell(command, scene),
            Action::Files(changes) => {
                self.files(changes, scene).unwrap_or(Sorted::new(Move::Write, "changes files"))
            }
            Action::Look { path: Some(path), .. } if self.plan_files.matches(path) => {
                Sorted::new(Move::Read(None), "reads a plan file")
            }
            Action::Look { what, .. } => {
                Sorted::new(Move::Read(Some(fingerprint((tool, what)))), "only looks")
            }
            Action::Ask => Sorted::new(Move::Read(None), "asks a person"),
            Action::Spawn(task) => {
                Sorted::new(Move::Read(Some(fingerprint(task))), "starts a subagent")
            }
            Action::Aside(reason) => Sorted::new(Move::Read(None), *reason),
            Action::Fixed { kind: Kind::Read, reason, what } if self.plan_files.matches(what) => {
                Sorted::new(Move::Read(None), *reason)
            }
            Action::Fixed { kind, reason, what } => {
                Sorted::new(plain_move(*kind, || fingerprint(what)), *reason)
            }
            Action::Unknown(input) => match mcp::kind(tool) {
                // These servers take one thought or task a call.
                Some(Kind::Plan) => {
                    Sorted::new(Move::Piece(None), "belongs to a well-known planning server")
                }
                Some(kind) => Sorted::new(
                    plain_move(kind, || fingerprint((tool, input))),
                    "belongs to a well-known server",
                ),
                None => Sorted::new(
                    Move::Run,
                    "is not a tool that gov knows; [tools] in gov.toml can give it a kind",
                ),
            },
        }
    }

    fn shell(&self, command: &str, scene: Scene<'_>) -> Sorted {
        let shell = shell::classify(command, &self.rules);
        let only_files = !shell.changes.is_empty() && shell.rest < Kind::Run;
        let sorted =
            only_files.then(|| self.files(&shell.changes, scene)).flatten().unwrap_or_else(|| {
                let only_plans = !shell.reads.is_empty()
                    && shell.reads.iter().all(|path| self.plan_files.matches(path));
                let step = match shell.kind {
                    Kind::Read if only_plans => Move::Read(None),
                    kind => plain_move(kind, || fingerprint(command.trim())),
                };
                Sorted {
                    confinable: shell.kind == Kind::Run && shell.confinable,
                    ..Sorted::new(step, shell.reason)
                }
            });
        Sorted { contents: shell.changes, ..sorted }
    }

    /// `None` unless every change is to a plan file or to `gov`'s own notes.
    fn files(&self, changes: &[FileChange], scene: Scene<'_>) -> Option<Sorted> {
        let under = |folder: Option<&Path>, path: &str| {
            folder.is_some_and(|folder| plan_files::normalise(Path::new(path)).starts_with(folder))
        };
        let plans: Vec<&FileChange> =
            changes.iter().filter(|file| !under(scene.notes, &file.path)).collect();
        let Some(first) = plans.first() else {
            return changes
                .first()
                .map(|_| Sorted::new(Move::Read(None), "only writes its findings"));
        };
        if !plans.iter().all(|file| self.plan_files.matches(&file.path)) {
            return None;
        }
        let ticks = |file: &&FileChange| matches!(&file.change, Change::Edit { old, new } if plan_files::only_ticks(old, new));
        let named = |file: &&FileChange| {
            scene.prompts.iter().any(|prompt| plan_files::names(prompt, &file.path))
        };
        let (step, does) = match &first.change {
            Change::Whole(Some(text)) if plans.len() == 1 => {
                let place = fingerprint(Path::new(&first.path).file_name());
                (Move::Plan { place, items: plan_files::outline(text) }, "writes")
            }
            _ if plans.iter().any(|file| matches!(file.change, Change::Whole(_))) => {
                (Move::Update, "writes")
            }
            _ if plans.iter().all(ticks) => {
                (Move::Tick(fingerprint(&plans)), "only ticks boxes in")
            }
            _ if plans.iter().any(named) => (Move::Write, "edits, as the prompt names it,"),
            _ => (Move::Piece(None), "changes a part of"),
        };
        let outside = |path: &str| {
            path.starts_with("~/.") || path.starts_with('/') && !under(scene.workspace, path)
        };
        let in_workspace = plans.iter().any(|file| !outside(&file.path));
        Some(Sorted {
            in_workspace,
            ..Sorted::new(step, format!("{does} the plan file {}", first.path))
        })
    }
}
