//! Confinement where there is no Linux: macOS's `sandbox-exec`, with a profile that forbids only writes.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, bail, ensure};

use super::{Method, Policy, silenced};
use crate::exit::Exit;
use crate::process::{self, lookup};

pub fn run_sealed(_: &Policy, _session: Option<&str>, _argv: &[OsString]) -> anyhow::Result<Exit> {
    bail!("it needs Linux")
}

/// With no `gov try` there is no layer.
pub fn discard_layer(_session: &str) {}

/// The question does not arise here.
pub fn has_namespaces() -> Option<bool> {
    None
}

pub struct Sandbox {
    /// The command line that goes before a confined one.
    prefix: Vec<OsString>,
}

impl Sandbox {
    pub fn build(_method: Method, policy: &Policy) -> anyhow::Result<Self> {
        let program = lookup::programs("sandbox-exec".as_ref()).find(|path| path.is_absolute());
        let mut prefix = vec![program.context("it is not on PATH")?.into_os_string()];
        // A later rule wins. The paths are parameters, so that none needs quoting.
        let mut profile = String::from("(version 1)(allow default)");
        // No setuid program starts inside a sandbox. Agents run `ps`, which is one and writes nothing.
        profile += "(allow process-exec (with no-sandbox) (literal \"/bin/ps\"))";
        for (verb, paths) in [("deny", &policy.read_only), ("allow", &policy.writable)] {
            for (number, path) in paths.iter().enumerate() {
                profile += &format!("({verb} file-write* (subpath (param \"{verb}{number}\")))");
                let mut parameter = OsString::from(format!("{verb}{number}="));
                parameter.push(path);
                prefix.extend(["-D".into(), parameter]);
            }
        }
        // The shell gives a program that cannot start the usual status, 126 or 127.
        prefix.extend(["-p", &profile, "/bin/sh", "-c", "exec \"$@\"", "gov"].map(OsString::from));
        let sandbox = Self { prefix };
        sandbox.probe(&policy.read_only[0])?;
        Ok(sandbox)
    }

    /// The child becomes `sandbox-exec`, which becomes the program. `Command` cannot change its program and
    /// keep its streams, so this does the exec itself, with the arguments and variables that are set by now.
    pub fn apply(&self, command: &mut Command) {
        let own = [command.get_program()].into_iter().chain(command.get_args());
        let argv = Strings::new(self.prefix.iter().map(OsString::as_os_str).chain(own));
        let mut variables = BTreeMap::from_iter(std::env::vars_os());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => variables.insert(name.into(), value.into()),
                None => variables.remove(name),
            };
        }
        let entry = |(name, value)| [name, value].join(OsStr::new("="));
        let variables = Strings::new(variables.into_iter().map(entry));
        let exec = move || {
            let (argv, variables) = (argv.pointers(), variables.pointers());
            process::prepare_child()?;
            // SAFETY: both lists end with a null pointer, and their strings outlive the call.
            unsafe { libc::execve(argv[0], argv.as_ptr(), variables.as_ptr()) };
            Err(io::Error::last_os_error())
        };
        // SAFETY: the closure only makes system calls, on lists that were made before the fork.
        unsafe { command.pre_exec(exec) };
    }

    pub fn keep(&self, _file: &Path) -> io::Result<()> {
        Ok(())
    }

    /// A confined shell tries to create a file, and reports with a status that `sandbox-exec` does not use.
    fn probe(&self, workspace: &Path) -> anyhow::Result<()> {
        let file = workspace.join(format!(".gov-trial-{}", std::process::id()));
        let mut trial = Command::new("/bin/sh");
        self.apply(trial.args(["-c", r#"(: > "$0"); exit 42"#]).arg(&file));
        let status = silenced(&mut trial).status().context("cannot enter it")?;
        ensure!(std::fs::remove_file(file).is_err(), "a write got through");
        ensure!(status.code() == Some(42), "nothing runs in it");
        Ok(())
    }
}

/// A list of strings as `execve` takes it.
struct Strings {
    _owned: Vec<CString>,
    pointers: Vec<*const libc::c_char>,
}

// SAFETY: the pointers lead only into `_owned`, which is never changed.
unsafe impl Send for Strings {}
// SAFETY: as for `Send`.
unsafe impl Sync for Strings {}

impl Strings {
    fn new(words: impl Iterator<Item = impl AsRef<OsStr>>) -> Self {
        // `Command` has already replaced any word with a zero byte, and will refuse to start.
        let owned =
            Vec::from_iter(words.filter_map(|it| CString::new(it.as_ref().as_bytes()).ok()));
        let pointers = owned.iter().map(|it| it.as_ptr()).chain([std::ptr::null()]).collect();
        Self { _owned: owned, pointers }
    }

    fn pointers(&self) -> &[*const libc::c_char] {
        &self.pointers
    }
}
