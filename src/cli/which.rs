//! WHICH: the sessions that `stats`, `sessions`, `log`, `check`, `report` and `export` work on.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow, bail};
use foldhash::HashSet;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tempfile::TempPath;

use super::context::Context;
use super::date::{self, Date};
use crate::exit::{self, BadInput, Exit};
use crate::history::archive::{Archive, Archived};
use crate::history::{
    self, Archiver, ConversationSources, Inputs, Options, Session, Titles, Window,
};
use crate::ledger::{Ledger, Listed, Store, StoreError, origin};
use crate::session::select;
use crate::text;

/// Problems that are printed before the rest are only counted.
const PROBLEMS_SHOWN: usize = 50;
pub const NAMES: &str =
    "Session ids or their starts, ledgers, agents' transcripts, folders of them, or - for stdin";

#[derive(Debug, Default, clap::Args)]
pub struct Which {
    #[arg(help = format!("{NAMES} [default: the latest session of this workspace]"))]
    #[arg(value_name = "WHICH", conflicts_with_all = ["all", "history"])]
    names: Vec<PathBuf>,
    /// Every session of this workspace
    #[arg(long, conflicts_with = "history")]
    all: bool,
    /// Every ledger and agent transcript on this machine, none twice
    #[arg(long)]
    history: bool,
    /// Only what happened from this date on: 2026-12-01, 20261201, 7d, yesterday
    #[arg(long, value_name = "DATE", value_parser = date::parse)]
    since: Option<Date>,
    /// Only what happened up to this date, that day included
    #[arg(long, value_name = "DATE", value_parser = date::parse)]
    until: Option<Date>,
    /// Only what was done on this git branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

/// What a command needs of the selection.
#[derive(Clone, Copy, Default)]
pub struct Needs<'a> {
    /// Replayed steps get a summary and a reason. A scan that only adds up is faster without.
    pub summaries: bool,
    /// In a CI job, naming no session means every session of that job.
    pub ci_job: bool,
    pub titles: bool,
    pub archiver: Option<&'a Archiver<'a>>,
}

#[derive(Debug)]
pub struct Selection<T> {
    /// In order of start. There is exactly one unless `many`; with `many` there may be none.
    pub sessions: Vec<T>,
    /// The selection is a list, however long it turned out.
    pub many: bool,
    /// Files that could not be read, and each session's damaged lines.
    pub problems: Vec<String>,
    pub titles: Titles,
}

impl<T> Selection<T> {
    /// Tells the user the problems, and gives the status that they call for.
    pub fn tell_problems(&self) -> Exit {
        tell(&self.problems);
        if self.problems.is_empty() { Exit::OK } else { Exit::Status(exit::BAD_INPUT) }
    }
}

fn tell(problems: &[String]) {
    problems.iter().take(PROBLEMS_SHOWN).for_each(|problem| text::tell(text::line(problem)));
    if let Some(more @ 1..) = problems.len().checked_sub(PROBLEMS_SHOWN) {
        text::tell(format_args!("and {}", text::count(more, "more problem")));
    }
}

/// A bar that appears once a scan has gone on for a while, and only at a terminal.
struct Progress {
    started: Instant,
    bar: OnceLock<ProgressBar>,
}

impl Progress {
    const AFTER: Duration = Duration::from_millis(400);

    fn new() -> Self {
        Self { started: Instant::now(), bar: OnceLock::new() }
    }

    fn show(&self, done: u64, all: u64) {
        let new = || {
            let style = ProgressStyle::with_template(
                "Reading transcripts {wide_bar} {bytes}/{total_bytes}",
            );
            let bar = ProgressBar::new(all).with_finish(ProgressFinish::AndClear);
            bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        };
        if self.started.elapsed() >= Self::AFTER {
            self.bar.get_or_init(new).set_position(done);
        }
    }
}

impl Which {
    /// Calls `each` with every selected session, in parallel, and collects what it returns.
    pub fn select<T: Send>(
        &self,
        context: &Context,
        needs: Needs<'_>,
        each: impl Fn(Session) -> T + Sync,
    ) -> anyhow::Result<Selection<T>> {
        let workspace = context.workspace()?;
        let settings = context.settings()?;
        let window = self.window().map_err(BadInput::wrap)?;
        let mut piped = Vec::new();
        let (mut inputs, many) =
            self.inputs(context, needs, &workspace, &mut piped).map_err(BadInput::wrap)?;
        inputs.branch = self.branch.clone();
        inputs.archive = context.store().ok().map(Archive::of);
        let mut unreadable = Vec::new();
        if let Some(archive) = inputs.archive.as_ref().filter(|_| self.history) {
            (inputs.archived, unreadable) = archive.list();
        }
        let bar = Progress::new();
        let progress = &|done, all| bar.show(done, all);
        let Needs { summaries: describes, titles, archiver, .. } = needs;
        let options = Options { settings, window, describes, titles, archiver, progress };
        let history::Loaded { sessions, mut problems, titles } =
            history::load(&inputs, options, each);
        drop(bar);
        problems.extend(unreadable.iter().map(ToString::to_string));
        for (copy, name) in &piped {
            let (copy, name) = (copy.to_string_lossy(), name.to_string_lossy());
            problems.iter_mut().for_each(|problem| *problem = problem.replace(&*copy, &name));
        }
        if sessions.is_empty() && !many {
            let cause = problems.pop().unwrap_or_else(|| match window == Window::ALWAYS {
                _ if self.branch.is_some() => "that session has nothing on that branch. \
                          Give --all or --history to look in every session"
                    .into(),
                true => "there is no conversation in that file".into(),
                false => "that session has nothing between --since and --until. \
                          Give --all or --history to look in every session"
                    .into(),
            });
            tell(&problems);
            return Err(BadInput::wrap(anyhow!(cause)));
        }
        // One file may hold several conversations, as opencode's database does.
        Ok(Selection { many: many || sessions.len() > 1, sessions, problems, titles })
    }

    pub fn is_unnamed(&self) -> bool {
        self.names.is_empty()
    }

    /// Selects the history where only this workspace was asked for, and says whether it did.
    pub fn widen_to_history(&mut self) -> bool {
        self.is_unnamed() && !std::mem::replace(&mut self.history, true)
    }

    fn window(&self) -> anyhow::Result<Window> {
        let since = self.since.map_or(Window::ALWAYS.since, |date| date.start);
        let until = self.until.map_or(Window::ALWAYS.until, |date| date.end);
        anyhow::ensure!(since < until, "--since is not before --until. Swap them");
        Ok(Window { since, until })
    }

    /// What to load, and whether it is a list.
    fn inputs(
        &self,
        context: &Context,
        needs: Needs<'_>,
        workspace: &Path,
        piped: &mut Vec<(TempPath, PathBuf)>,
    ) -> anyhow::Result<(Inputs, bool)> {
        let job = needs.ci_job.then(origin::ci_job).flatten();
        if !self.names.is_empty() {
            let mut inputs = Inputs::default();
            self.names.iter().try_for_each(|name| add_named(context, name, &mut inputs, piped))?;
            let many = self.names.len() > 1 || inputs.paths.iter().any(|path| path.is_dir());
            return Ok((inputs, many));
        }
        let (paths, many) = if self.history {
            (context.store()?.paths()?, true)
        } else if self.all {
            (stored(context.store()?, |listed| listed.ran_in(workspace))?, true)
        } else if let Some(job) = job {
            // Only a session with phases, and so with a folder, can be resumed in another job.
            let resumed_here = |path: &Path| {
                Store::folder_beside(path).exists()
                    && Ledger::read(path).is_ok_and(|ledger| ledger.ran_in(&job))
            };
            let paths = stored(context.store()?, |listed| {
                listed.header.ci.as_ref() == Some(&job) || resumed_here(&listed.path)
            })?;
            anyhow::ensure!(
                !paths.is_empty(),
                "no session has run in this CI job. Start the agent with `gov run -- AGENT`, \
                 or name the ledger of another job"
            );
            (paths, true)
        } else {
            (vec![select::one(context.store()?, None, workspace)?.path], false)
        };
        Ok((Inputs { paths, history: self.history, ..Inputs::default() }, many))
    }
}

/// The stored ledgers that are wanted, and those too damaged to tell, so that loading reports them.
fn stored(store: &Store, wanted: impl Fn(&Listed) -> bool) -> Result<Vec<PathBuf>, StoreError> {
    let (sessions, unreadable) = store.list()?;
    let sessions = sessions.into_iter().filter(wanted);
    Ok(sessions
        .map(|listed| listed.path)
        .chain(unreadable.into_iter().map(|(path, _)| path))
        .collect())
}

/// A name is a path if it exists or looks like one, and otherwise the start of a session's id.
fn add_named(
    context: &Context,
    name: &Path,
    inputs: &mut Inputs,
    piped: &mut Vec<(TempPath, PathBuf)>,
) -> anyhow::Result<()> {
    let is_stream = name == "-" || name.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    match name.to_str().filter(|id| !id.contains(['/', '.']) && !name.exists()) {
        _ if is_stream => {
            let copy = spool(name).with_context(|| format!("cannot read {}", name.display()))?;
            inputs.paths.push(copy.to_path_buf());
            piped.push((copy, name.into()));
        }
        Some("") => bail!("an empty argument names no session. Give an id or a path"),
        Some(id) => match context.store()?.find(id) {
            Err(error @ StoreError::NoSuchSession(_)) => match ConversationSources::starting(id) {
                found if found.len() == 1 => inputs.conversations.extend(found),
                found if found.is_empty() => {
                    inputs.archived.extend(archived(context.store()?, id)?.ok_or(error)?)
                }
                found => bail!(StoreError::Ambiguous { prefix: id.into(), count: found.len() }),
            },
            listed => inputs.paths.push(listed?.path),
        },
        None => inputs.paths.push(name.into()),
    }
    Ok(())
}

/// The archive's files of the one conversation whose id starts with `prefix`.
fn archived(store: &Store, prefix: &str) -> Result<Option<Vec<Archived>>, StoreError> {
    let (mut files, _) = Archive::of(store).list();
    let start = prefix.split('+').next().unwrap_or(prefix).to_lowercase();
    files.retain(|it| it.head.agent.is_some() && it.head.id.to_lowercase().starts_with(&start));
    match files.iter().map(|it| &it.head.id).collect::<HashSet<_>>().len() {
        0 => Ok(None),
        1 => Ok(Some(files)),
        count => Err(StoreError::Ambiguous { prefix: prefix.into(), count }),
    }
}

/// Copies a pipe to a private file, since its start is read twice.
fn spool(name: &Path) -> anyhow::Result<TempPath> {
    let mut pipe = match name == "-" {
        true => File::from(io::stdin().as_fd().try_clone_to_owned()?),
        false => File::open(name)?,
    };
    let kind = pipe.metadata()?.file_type();
    let is_device = kind.is_char_device() || kind.is_block_device();
    anyhow::ensure!(!is_device, "it is a device or a terminal. Give a file or a pipe");
    let mut copy = tempfile::NamedTempFile::new()?;
    io::copy(&mut pipe, copy.as_file_mut())?;
    Ok(copy.into_temp_path())
}
