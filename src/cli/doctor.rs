//! `gov doctor`.

use std::cmp::Ordering;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::context::Context;
use super::output;
use crate::agents::{self, Agent};
use crate::config::Settings;
use crate::exit::Exit;
use crate::history::archive::Archive;
use crate::install::{self, Action, Report, Request};
use crate::ledger::Store;
use crate::process::lookup;
use crate::rule::step::Time;
use crate::{report, sandbox, storage, text};

/// Show which agents can be governed here, and why not
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  gov doctor\n  gov doctor --json")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Ok,
    /// It should work, but has not been tested or is not complete.
    Warning,
    Problem,
    Missing,
}

#[derive(Debug, Serialize)]
struct Finding {
    name: &'static str,
    state: State,
    /// What was found, and how to fix it.
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
}

fn finding(name: &'static str, state: State, detail: impl ToString) -> Finding {
    Finding { name, state, detail: detail.to_string(), version: None }
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let workspace = &context.workspace()?;
    let mut findings: Vec<Finding> = std::thread::scope(|scope| {
        let examined =
            agents::ALL.map(|agent| scope.spawn(move || examine(context, agent, workspace)));
        examined.into_iter().filter_map(|thread| thread.join().ok()).collect()
    });
    findings.extend([confinement(workspace), settings(workspace), sessions(context)]);
    output::print(|out| {
        if args.json {
            return report::json::document(
                out,
                &serde_json::json!({"schema": 1, "findings": findings}),
            );
        }
        findings.iter().try_for_each(|Finding { name, state, detail, .. }| {
            let detail = text::block(detail).replace('\n', &format!("\n{:21}", ""));
            writeln!(out, "{name:<12}{:<9}{detail}", format!("{state:?}").to_lowercase())
        })
    })?;
    Ok(Exit::OK)
}

fn examine(context: &Context, agent: &dyn Agent, workspace: &Path) -> Finding {
    let info = agent.info();
    let (title, tested, package) = (info.title, info.tested_version, info.npm_package);
    let install = format!("npm install -g {package}@{tested}");
    let Some(program) = lookup::programs(info.name.as_ref()).next() else {
        return finding(
            info.name,
            State::Missing,
            format!("not on PATH. To install {title}: {install}"),
        );
    };
    let version = version_of(&program);
    let (state, remark) = match version
        .as_deref()
        .map(|version| numbers(version).cmp(&numbers(tested)))
    {
        Some(Ordering::Equal) => (State::Ok, "This is the tested version".to_owned()),
        Some(Ordering::Greater) => (
            State::Warning,
            format!("Newer than the tested {tested}. A run in which gov hears nothing will say so"),
        ),
        Some(Ordering::Less) => (
            State::Warning,
            format!("Older than the tested {tested}, so it may lack hooks. To upgrade: {install}"),
        ),
        None => (
            State::Warning,
            format!(
                "Its --version gave no version; {tested} is the tested one. To reinstall: {install}"
            ),
        ),
    };
    let found = format!(
        "{title} {} at {}\n{remark}",
        version.as_deref().unwrap_or("(unknown version)"),
        program.display()
    );
    let found = match agent.hooks_off(&agents::Args::default(), workspace) {
        Some(reason) => finding(
            info.name,
            State::Problem,
            format!("{found}\n`gov run` cannot govern it: {reason}"),
        ),
        None => finding(
            info.name,
            state,
            format!("{found}\nDo not start it with {}", info.hooks_off_flags),
        ),
    };
    let endless = (!info.ends_turn).then_some(
        "No hook can end its turn: only a headless `gov run` stops it, and elsewhere it is refused",
    );
    let limits = endless.into_iter().chain(agent.limits().iter().copied()).map(String::from);
    let (installed, its_state) = match context.store() {
        Ok(store) => installation(store, agent, workspace),
        Err(error) => (error.to_string(), State::Problem),
    };
    let lines = [found.detail].into_iter().chain(limits).chain([installed]);
    let state = found.state.max(its_state);
    Finding { version, state, detail: Vec::from_iter(lines).join("\n"), ..found }
}

/// What `gov install` has done, and whether something keeps installed hooks from running.
fn installation(store: &Store, agent: &dyn Agent, workspace: &Path) -> (String, State) {
    let name = agent.info().name;
    let try_out = |action, for_project| {
        install::apply(store, agent, Request { action, workspace, for_project, dry_run: true })
    };
    let has_hooks = |for_project| {
        let can_remove =
            try_out(Action::Uninstall, for_project).is_ok_and(|it| !it.changes.is_empty());
        can_remove || try_out(Action::Install, for_project).is_ok_and(|it| it.had_hooks)
    };
    let found = [false, true].into_iter().find(|for_project| has_hooks(*for_project));
    let for_project = found == Some(true);
    let (place, flag) =
        if for_project { ("for this project", " --project") } else { ("for you", "") };
    let state = if found.is_some() { format!("Installed {place}") } else { "Not installed".into() };
    let Report { changes, remarks, obstacles, .. } = match try_out(Action::Install, for_project) {
        Ok(report) => report,
        Err(error) => {
            return (format!("{state}, and `gov install` would fail: {error:#}"), State::Problem);
        }
    };
    if !obstacles.is_empty() {
        return (
            format!("{state}, and installed hooks cannot run: {}", obstacles.join("\n")),
            State::Problem,
        );
    }
    let summary = match (found, last_heard(store, name)) {
        (None, _) => {
            format!("{state}, so only `gov run` governs it. To change that: gov install {name}")
        }
        _ if !changes.is_empty() => {
            format!("{state}, but not as this gov would. To mend that: gov install {name}{flag}")
        }
        (_, Some(at)) => format!("{state}, and last heard {}", local_time(at)),
        (_, None) => {
            format!("{state}, and not heard yet. Start a new conversation, and send a prompt")
        }
    };
    let lead = if changes.is_empty() { "Note" } else { "After an install" };
    let remarks = remarks.iter().map(|remark| format!("\n{lead}: {remark}"));
    let state = match found.is_some() && !changes.is_empty() {
        true if install::hooks_run(agent, for_project) => State::Warning,
        true => State::Problem,
        false => State::Ok,
    };
    (summary + &remarks.collect::<String>(), state)
}

fn last_heard(store: &Store, agent: &str) -> Option<Time> {
    let sessions = store.list().ok()?.0.into_iter();
    let own =
        sessions.filter(|it| it.header.installed && it.header.agent.as_deref() == Some(agent));
    own.filter_map(|it| storage::modified(&it.path)).max().map(Time::from)
}

fn local_time(at: Time) -> String {
    at.with_timezone(&chrono::Local).format("%Y-%m-%d %H:%M").to_string()
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-', '+']).map_while(|part| part.parse().ok()).collect()
}

fn version_of(program: &Path) -> Option<String> {
    // A file, since a pipe could be held open by something that the program leaves running.
    let output = tempfile::NamedTempFile::new().ok()?;
    let mut command = Command::new(program);
    let mut child = command
        .arg("--version")
        .stdin(Stdio::null())
        .stdout(output.reopen().ok()?)
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let deadline = Instant::now() + VERSION_TIMEOUT;
    while child.try_wait().ok()?.is_none() {
        if Instant::now() > deadline {
            let _ = child.kill();
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let mut text = String::new();
    output.take(4096).read_to_string(&mut text).ok()?;
    text.split_whitespace()
        .map(|word| word.trim_start_matches('v').trim_end_matches('.'))
        .find(|word| numbers(word).len() >= 3)
        .map(String::from)
}

fn confinement(workspace: &Path) -> Finding {
    match sandbox::describe(workspace) {
        Ok((true, detail)) => finding("confinement", State::Ok, detail),
        Ok((false, detail)) => finding("confinement", State::Warning, detail),
        Err(error) => finding("confinement", State::Problem, format!("{error:#}")),
    }
}

fn settings(workspace: &Path) -> Finding {
    let files: Vec<PathBuf> = Settings::files(workspace).filter(|file| file.exists()).collect();
    let named: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    match Settings::load(workspace) {
        Ok(_) if named.is_empty() => {
            finding("settings", State::Ok, "the defaults: there is no gov.toml")
        }
        Ok(_) => finding("settings", State::Ok, named.join(", ")),
        Err(error) => finding("settings", State::Problem, error),
    }
}

fn sessions(context: &Context) -> Finding {
    let store = match context.store() {
        Ok(store) => store,
        Err(error) => return finding("sessions", State::Problem, error),
    };
    let (root, nearest) =
        (store.root().display(), store.root().ancestors().find(|folder| folder.exists()));
    match tempfile::tempfile_in(nearest.unwrap_or(store.root())) {
        Ok(_) => {
            let archived = match Archive::of(store).last_begun() {
                Some(at) => format!("Transcripts were last archived {}", local_time(at)),
                None => "No transcript is archived. `gov install` starts that".into(),
            };
            finding("sessions", State::Ok, format!("kept in {root}\n{archived}"))
        }
        Err(error) => finding(
            "sessions",
            State::Problem,
            format!("cannot write to {root}: {}. Set GOV_DIR to a writable folder", error.kind()),
        ),
    }
}
