//! A throwaway home and workspace, and a `gov` that sees nothing else.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// `GOV_BENCH_BINARY`, an absolute path, names another when the benchmark is compiled.
pub const GOV: &str = match option_env!("GOV_BENCH_BINARY") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_gov"),
};

/// Says that a test cannot run here. It writes to stderr directly, since the harness hides `eprintln!` on a pass.
pub fn skip(why: &str) {
    let thread = std::thread::current();
    let line = format!("SKIPPED {}: {}\n", thread.name().unwrap_or("a test"), why.trim_end());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Skips for want of a kernel sandbox, or fails if `GOV_TEST_CONFINEMENT` says that there must be one.
#[track_caller]
pub fn skip_without_confinement(why: &str) {
    assert!(std::env::var_os("GOV_TEST_CONFINEMENT").is_none(), "{why}");
    skip(why);
}

pub struct Sandbox {
    pub root: PathBuf,
    pub home: PathBuf,
    pub work: PathBuf,
    /// `GOV_DIR`.
    pub state: PathBuf,
    _keep: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Ran {
    /// `None` after death by a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(!text.is_empty(), "any output contains the empty text");
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "no {text:?} in stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self::under(std::env::temp_dir())
    }

    pub fn under(folder: impl AsRef<Path>) -> Self {
        let keep = tempfile::tempdir_in(folder).unwrap();
        let root = keep.path().canonicalize().unwrap();
        let (home, work, state) = (root.join("home"), root.join("work"), root.join("state"));
        fs::create_dir(&home).unwrap();
        fs::create_dir(&work).unwrap();
        Self { root, home, work, state, _keep: keep }
    }

    /// Any program, started in the workspace with a cleared environment and `gov` on its `PATH`.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let bin = Path::new(GOV).parent().unwrap().display();
        let mut command = Command::new(program);
        // A background job or `nohup` would hand these on as ignored, and no shell could then trap them.
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            command.pre_exec(|| {
                for signal in [
                    libc::SIGINT,
                    libc::SIGQUIT,
                    libc::SIGHUP,
                    libc::SIGTERM,
                    libc::SIGTSTP,
                    libc::SIGTTIN,
                    libc::SIGTTOU,
                ] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                Ok(())
            })
        };
        command.current_dir(&self.work).stdin(Stdio::null()).env_clear();
        command.env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
        command
            .env("HOME", &self.home)
            .env("GOV_DIR", &self.state)
            .env("TZ", "UTC")
            .env("LANG", "C.UTF-8");
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(GOV);
        command.args(args);
        command
    }

    pub fn gov(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// `gov run FLAGS -- sh -c SCRIPT`.
    pub fn run(&self, flags: &[&str], script: &str) -> Ran {
        self.gov(&[&["run"], flags, &["--", "sh", "-c", script]].concat())
    }

    /// Writes a file, relative to the workspace, with the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }
}
