//! Turns a call into a move for the governor, by the settings, the shell classifier and the plan files.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::event::{Action, Call};
use super::mcp;
use super::moves::{Identity, Move, Work};
use super::plan_files::{self, PlanFiles};
use super::plans::{PLAN_TOOL, PlanChange, Planning, THOUGHTS};
use super::recent::Recent;
use super::step::fingerprint;
use crate::kind::Kind;
use crate::shell::{self, Change, FileChange, Rules};

/// The settings in the form that classifying needs. One serves any number of sessions.
#[derive(Debug, Default)]
pub struct Classifier {
    pub rules: Rules,
    /// `[tools]`, in sorted order.
    pub tools: Vec<(String, Kind)>,
    pub plan_files: PlanFiles,
    /// The agents' own folders for plans.
    pub plan_folders: PlanFiles,
    /// The same without the workspace's `[tools]` and `[commands]`, where it has any.
    pub users: Option<Box<Classifier>>,
}

/// What classifying needs to know of the session.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub workspace: Option<&'a Path>,
    /// The folder of `$GOV_FINDINGS` and `$GOV_FACTS`.
    pub notes: Option<&'a Path>,
    pub named_files: &'a Recent,
    pub salt: u64,
}

impl Scope<'_> {
    /// The path that a call in `folder` means.
    fn locate(&self, path: &str, folder: Option<&str>) -> PathBuf {
        if path.starts_with("~/") {
            return path.into();
        }
        let base = self.workspace.unwrap_or(Path::new("")).join(folder.unwrap_or_default());
        plan_files::normalise(&base.join(path))
    }

    fn paths(&self, changes: &[FileChange], folder: Option<&str>) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(changes.iter().map(|file| {
            let path = self.locate(&file.path, folder);
            let inside = self.workspace.and_then(|workspace| path.strip_prefix(workspace).ok());
            inside.map(Path::to_owned).unwrap_or(path)
        }));
        paths.dedup();
        paths
    }
}

pub(super) struct Classified {
    pub step: Move,
    pub reason: Cow<'static, str>,
    pub identity: Identity,
    /// A planning move that changes a file in the workspace, or any outside an agent's own plans folder.
    pub changes_user_file: bool,
    /// A command of `gov` that only a person may give.
    pub steers: bool,
    /// A `run` that `--allow` names.
    pub confinable: bool,
    /// The files that it is known to change: from the top of the workspace if they are in it.
    pub paths: Vec<PathBuf>,
}

impl Classified {
    fn new(step: impl Into<Move>, reason: impl Into<Cow<'static, str>>) -> Self {
        Self {
            step: step.into(),
            reason: reason.into(),
            identity: Identity::default(),
            changes_user_file: false,
            steers: false,
            confinable: false,
            paths: Vec::new(),
        }
    }

    /// The kind as far as it can be told without the plan's history.
    pub fn kind(&self) -> Kind {
        match &self.step {
            Move::Other(work) => work.kind(),
            Move::Planning(planning) => match planning.change {
                PlanChange::SetStatus { reworded: false, .. }
                | PlanChange::Tick(_)
                | PlanChange::Progress => Kind::Progress,
                _ => Kind::Plan,
            },
        }
    }
}

impl From<Work> for Move {
    fn from(work: Work) -> Self {
        Self::Other(work)
    }
}

impl From<PlanChange> for Move {
    fn from(change: PlanChange) -> Self {
        Self::Planning(Planning { plan: PLAN_TOOL, named: false, change })
    }
}

impl From<Kind> for Move {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Plan => PlanChange::Unknown.into(),
            Kind::Progress => PlanChange::Progress.into(),
            Kind::Read => Work::Read.into(),
            Kind::Write => Work::Write.into(),
            Kind::Run => Work::Run.into(),
        }
    }
}

impl Classifier {
    pub fn is_plan_file(&self, path: &str, workspace: Option<&Path>) -> bool {
        let path = plan_files::normalise(Path::new(path));
        self.plan_files.matches(&path, workspace) || self.plan_folders.matches(&path, None)
    }

    /// A shell command's kind and reason, outside any session.
    pub fn command(&self, command: &str) -> (Kind, String) {
        let scope =
            Scope { workspace: None, notes: None, named_files: &Recent::default(), salt: 0 };
        let classified = self.shell(command, None, scope);
        (classified.kind(), classified.reason.into_owned())
    }

    pub(super) fn classify(&self, call: &Call, scope: Scope<'_>) -> Classified {
        // In sorted order, the last prefix that fits is the longest.
        let mut classified = match self.tools.iter().rfind(|(name, _)| call.tool.starts_with(name))
        {
            Some((name, kind)) => {
                Classified::new(*kind, format!("[tools] in the settings gives `{name}` this kind"))
            }
            None => self.action(call, scope),
        };
        if let Action::Files(changes) = &call.action {
            classified.paths = scope.paths(changes, call.folder.as_deref());
            classified.identity.edits = edits(changes);
        }
        let (paths, identity) = (&classified.paths, &mut classified.identity);
        identity.files = (!paths.is_empty()).then(|| fingerprint((scope.salt, paths)));
        identity.waits |=
            call.waits || matches!(call.action, Action::Unknown(_)) && mcp::waits(&call.tool);
        identity.starts_job = call.starts_job;
        classified.confinable |= self.rules.allow.contains(&call.tool);
        classified.identity.call = match &call.action {
            _ if classified.step == Move::Other(Work::NoOp) && !classified.identity.waits => {
                scope.salt
            }
            // The rest of its input is a description and a timeout, which a model varies.
            Action::Shell(command) => fingerprint((scope.salt, command.trim(), &call.folder)),
            action => fingerprint((scope.salt, &call.tool, action, call.input)),
        };
        classified
    }

    fn action(&self, call: &Call, scope: Scope<'_>) -> Classified {
        let (folder, is_plan) =
            (call.folder.as_deref(), |path| self.is_plan_file(path, scope.workspace));
        match &call.action {
            Action::Plan(items) => {
                let items = items.iter().map(|item| (fingerprint(item.text.trim()), item.status));
                Classified::new(PlanChange::Set(items.collect()), "")
            }
            Action::NewTask(_) => Classified::new(PlanChange::NewTask, "adds a task to the plan"),
            Action::EditTask { id, text, status: Some(status) } => {
                let (task, status, reworded) = (fingerprint(id), *status, text.is_some());
                let reason = if reworded { "changes a task of the plan" } else { "" };
                Classified::new(PlanChange::SetStatus { task, status, reworded }, reason)
            }
            Action::EditTask { .. } => {
                Classified::new(PlanChange::Piece { advances: false }, "changes a task of the plan")
            }
            Action::Shell(command) => self.shell(command, folder, scope),
            Action::Files(changes) => {
                let mut classified = self
                    .files(changes, folder, scope)
                    .unwrap_or(Classified::new(Work::Write, "changes files"));
                classified.identity.file_tool =
                    Some(changes.iter().all(|file| matches!(file.change, Change::Whole(_))));
                classified
            }
            Action::Look { path: Some(path), .. } if is_plan(path) => {
                Classified::new(Work::ReadPlan, "reads a plan file")
            }
            Action::Look { .. } => Classified::new(Work::Read, "only looks"),
            Action::ReadPlan => Classified::new(Work::ReadPlan, "reads the plan"),
            Action::Ask => Classified::new(Work::Narrate, "asks a person"),
            Action::Spawn(_) => Classified::new(Work::Delegate, "starts a subagent"),
            Action::Aside(reason) => Classified::new(Work::Narrate, *reason),
            Action::Wait(reason) => {
                let identity = Identity { waits: true, ..Identity::default() };
                Classified { identity, ..Classified::new(Work::Narrate, *reason) }
            }
            Action::Fixed { kind: Kind::Read, reason, what } if is_plan(what) => {
                Classified::new(Work::ReadPlan, *reason)
            }
            Action::Fixed { kind, reason, .. } => {
                let mut classified = Classified::new(*kind, *reason);
                // Like a file tool, and unlike a command, a plain write or plan that fails has changed nothing.
                classified.identity.file_tool =
                    matches!(kind, Kind::Write | Kind::Plan).then_some(false);
                classified
            }
            Action::Unknown(_) => match mcp::kind(&call.tool) {
                Some((Kind::Plan, reason)) if mcp::thinks(&call.tool) => {
                    let change = PlanChange::Piece { advances: true };
                    let thought = Planning { plan: THOUGHTS, named: false, change };
                    Classified::new(Move::Planning(thought), reason)
                }
                // These servers take one task a call.
                Some((Kind::Plan, reason)) => {
                    Classified::new(PlanChange::Piece { advances: false }, reason)
                }
                Some((kind, reason)) => Classified::new(kind, reason),
                None => Classified::new(
                    Work::Run,
                    "is not a tool that gov knows; [tools] in gov.toml can give it a kind",
                ),
            },
        }
    }

    fn shell(&self, command: &str, folder: Option<&str>, scope: Scope<'_>) -> Classified {
        let shell = shell::classify(command, &self.rules);
        let only_files = !shell.changes.is_empty() && shell.rest < Kind::Run;
        let as_files = only_files.then(|| self.files(&shell.changes, folder, scope)).flatten();
        let mut classified = as_files.unwrap_or_else(|| {
            let is_plan = |path: &String| self.is_plan_file(path, scope.workspace);
            let step: Move = match shell.kind {
                Kind::Read if shell.does_nothing => Work::NoOp.into(),
                Kind::Read if !shell.reads.is_empty() && shell.reads.iter().all(is_plan) => {
                    Work::ReadPlan.into()
                }
                // A tracker's command takes one task at a time.
                Kind::Plan if shell.tracker => PlanChange::NewTask.into(),
                kind => kind.into(),
            };
            Classified {
                confinable: shell.kind == Kind::Run && shell.confinable,
                changes_user_file: shell.tracker,
                ..Classified::new(step, shell.reason)
            }
        });
        (classified.identity.waits, classified.steers) = (shell.waits, shell.steers);
        classified.identity.edits = edits(&shell.changes);
        classified.paths = scope.paths(&shell.changes, folder);
        classified
    }

    /// `None` unless every change is to a plan file or to `gov`'s own notes.
    fn files(
        &self,
        changes: &[FileChange],
        folder: Option<&str>,
        scope: Scope<'_>,
    ) -> Option<Classified> {
        let is_under =
            |folder: Option<&Path>, path: &Path| folder.is_some_and(|it| path.starts_with(it));
        let mut plans: Vec<(PathBuf, &FileChange)> =
            changes.iter().map(|file| (scope.locate(&file.path, folder), file)).collect();
        plans.retain(|(path, _)| !is_under(scope.notes, path));
        let Some((first_path, first)) = plans.first() else {
            return changes
                .first()
                .map(|_| Classified::new(Work::Narrate, "only writes its findings"));
        };
        let is_agents_own = |path: &Path| self.plan_folders.matches(path, None);
        if !plans
            .iter()
            .all(|(path, _)| self.plan_files.matches(path, scope.workspace) || is_agents_own(path))
        {
            return None;
        }
        let mut all = plans.iter().map(|(_, file)| &file.change);
        let only_ticks = |change: &Change| match change {
            Change::Edit { old, new } => plan_files::only_ticks(old, new),
            _ => false,
        };
        let (change, does) = match &first.change {
            Change::Whole(Some(text)) if plans.len() == 1 => {
                (PlanChange::Set(plan_files::outline(text)), "writes")
            }
            _ if all.clone().any(|it| matches!(it, Change::Whole(_))) => {
                (PlanChange::Unknown, "writes")
            }
            _ if all.all(only_ticks) => {
                (PlanChange::Tick(fingerprint(&plans)), "only ticks boxes in")
            }
            _ => (PlanChange::Piece { advances: true }, "changes a part of"),
        };
        let named = plans.iter().any(|(path, _)| plan_files::is_named(path, scope.named_files));
        let planning = Planning { plan: plan_files::id(first_path), named, change };
        let is_users = |path: &Path| {
            !is_agents_own(path)
                || path.is_relative() && !path.starts_with("~")
                || is_under(scope.workspace, path)
        };
        Some(Classified {
            changes_user_file: plans.iter().any(|(path, _)| is_users(path)),
            ..Classified::new(
                Move::Planning(planning),
                format!("{does} the plan file {}", first.path),
            )
        })
    }
}

/// Whether a part of some file changes.
fn edits(changes: &[FileChange]) -> bool {
    changes.iter().any(|file| matches!(file.change, Change::Edit { .. } | Change::Partial))
}
