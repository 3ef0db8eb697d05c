//! Runs one command so that nothing it does lasts or leaves the sandbox.
//!
//! `gov` stays outside the command's mounts, to forward signals and to delete the layer afterwards.

use std::ffi::OsString;
use std::fs;
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::mount::{IdMaps, checked};
use super::scratch::Scratch;
use super::{caches, isolate, restrict};
use crate::exit::{self, Exit};
use crate::process::{self, Signals, child, table};
use crate::sandbox::{Policy, missing_namespaces};
use crate::text;

/// With a `session`, it goes on with the layer of that one's tries. The caller must have no other thread.
pub fn run(policy: &Policy, session: Option<&str>, argv: &[OsString]) -> anyhow::Result<Exit> {
    let workspace = &policy.read_only;
    ensure!(workspace[0].parent().is_some(), "the workspace is the root folder");
    let kept = session.and_then(|session| Scratch::of_session(session, workspace));
    let scratch = kept.or_else(|| Scratch::candidates(workspace).next());
    let on_disk = scratch.as_ref().map(|scratch| scratch.folder.as_path());
    let init = missing_namespaces().map_or_else(Init::start, |why| Err(anyhow!(why)));
    let signals = Signals::catch()?;
    let layered = init.as_ref().map(|_| run_layered(workspace, on_disk, argv, &signals));
    let why = match layered {
        Ok(Ok(exit)) => return Ok(exit),
        Ok(Err(why)) => format!("{why:#}"),
        Err(why) => format!("{why:#}"),
    };
    let exit = run_unlayered(on_disk, argv, &signals, (&why, init.is_ok()));
    drop(init);
    end_leftovers();
    exit.map_err(|error| anyhow!("{error:#}, and {why}"))
}

/// Writes succeed, and go to the layer.
fn run_layered(
    workspace: &[PathBuf],
    on_disk: Option<&Path>,
    argv: &[OsString],
    signals: &Signals,
) -> anyhow::Result<Exit> {
    let (caches, mut command) = (caches::folders(workspace), command(argv));
    command.env("TMPDIR", "/tmp");
    command.envs(caches::has_no_place(&caches).then_some(("XDG_CACHE_HOME", "/tmp/.cache")));
    let (workspace, on_disk) = (workspace.to_owned(), on_disk.map(Path::to_owned));
    run_sealed(command, signals, move || {
        restrict::beside_namespaces(&isolate::enter(&workspace, &caches, on_disk.as_deref())?)
    })
}

/// Writes fail, but for those to a temporary folder of its own. `why` is the reason for that.
fn run_unlayered(
    on_disk: Option<&Path>,
    argv: &[OsString],
    signals: &Signals,
    (why, sees_only_itself): (&str, bool),
) -> anyhow::Result<Exit> {
    ensure!(restrict::works_alone(), "the kernel has no Landlock of Linux 6.2 or later");
    let tmp = on_disk.map(|it| it.join("tmp")).filter(|tmp| fs::create_dir_all(tmp).is_ok());
    let mut command = command(argv);
    command.envs(tmp.as_ref().map(|tmp| ("TMPDIR", tmp)));
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let exception = if tmp.is_some() { " outside $TMPDIR" } else { "" };
    text::tell(format_args!("sealed with no throwaway layer, so writes{exception} fail: {why}"));
    run_sealed(command, signals, move || restrict::alone(tmp.as_slice(), sees_only_itself))
}

fn command(argv: &[OsString]) -> Command {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    command
}

/// The child calls `seal`. If that fails, so does this, and the command has not run.
fn run_sealed(
    mut command: Command,
    signals: &Signals,
    seal: impl Fn() -> anyhow::Result<()> + Send + Sync + 'static,
) -> anyhow::Result<Exit> {
    let (mut reader, mut writer) = io::pipe()?;
    // SAFETY: with no other thread, the child may do whatever its parent may.
    unsafe {
        command.pre_exec(move || {
            if let Err(error) = seal() {
                let _ = write!(writer, "{error:#}");
                libc::_exit(exit::GOV_FAILED.into());
            }
            Ok(())
        })
    };
    let (spawned, program) = (command.spawn(), command.get_program().to_owned());
    // That closes the pipe's other end.
    drop(command);
    let mut failure = String::new();
    reader.read_to_string(&mut failure)?;
    let exit = match spawned {
        Ok(child) => wait(child, signals)?,
        Err(error) => Exit::Status(child::cannot_run(&program, &error)),
    };
    ensure!(failure.is_empty(), failure);
    Ok(exit)
}

fn wait(mut child: Child, signals: &Signals) -> io::Result<Exit> {
    loop {
        if let Some(status) = child.try_wait()? {
            let code = status.code().unwrap_or_default() as u8;
            return Ok(status.signal().map_or(Exit::Status(code), Exit::Signal));
        }
        for received in signals.wait(None) {
            let signal = Signal::from_named_raw(received.signal).filter(|it| *it != Signal::CHILD);
            if let Some(signal) = signal.filter(|_| !received.from_terminal) {
                let _ = kill_process(Pid::from_child(&child), signal);
            }
            if signal == Some(Signal::TSTP) {
                process::suffer(received.signal);
                let _ = kill_process(Pid::from_child(&child), Signal::CONT);
            }
        }
    }
}

/// The first process of the new process namespace. When it ends, the kernel kills all the others.
struct Init {
    pid: Option<Pid>,
    /// It ends when this is closed, so also if `gov` is killed.
    pipe: Option<PipeWriter>,
}

impl Init {
    fn start() -> anyhow::Result<Self> {
        IdMaps::current().unshare(libc::CLONE_NEWPID).context("cannot make a user namespace")?;
        let (mut reader, writer) = io::pipe()?;
        // SAFETY: there is no other thread.
        let pid = checked(unsafe { libc::fork() })?;
        if pid != 0 {
            return Ok(Self { pid: Pid::from_raw(pid as i32), pipe: Some(writer) });
        }
        drop(writer);
        // SAFETY: neither call touches memory. With the signal ignored, the kernel reaps orphans.
        unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_IGN);
            let _ = reader.read_to_end(&mut Vec::new());
            libc::_exit(0)
        }
    }
}

impl Drop for Init {
    fn drop(&mut self) {
        self.pipe = None;
        let _ = waitpid(self.pid, WaitOptions::empty());
    }
}

/// Kills what the command has left running. With no process namespace, those have become children of `gov`.
fn end_leftovers() {
    while rustix::process::wait(WaitOptions::NOHANG).is_ok() {
        let left = table::descendants(rustix::process::getpid());
        if left.is_empty() {
            return;
        }
        left.iter().for_each(|process| process.signal(Signal::KILL));
        std::thread::sleep(Duration::from_millis(1));
    }
}
