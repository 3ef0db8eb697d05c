//! The private folder of one run, which holds its socket, its shims and each agent's hooks.

use std::fs;
use std::path::{Path, PathBuf};

const PREFIX: &str = "gov-run-";

#[derive(Clone, Debug)]
pub struct RunDir {
    pub folder: PathBuf,
}

impl RunDir {
    pub fn new(parent: &Path, name: &str) -> Self {
        Self { folder: parent.join(format!("{PREFIX}{name}")) }
    }

    /// The run whose `bin` this is.
    pub fn of_bin(bin: &Path) -> Option<Self> {
        let run_dir = Self { folder: bin.parent()?.to_owned() };
        let name = run_dir.folder.file_name()?.as_encoded_bytes();
        (name.starts_with(PREFIX.as_bytes()) && run_dir.bin() == bin).then_some(run_dir)
    }

    /// The folder for `$GOV_FINDINGS` and `$GOV_FACTS`.
    pub fn notes(&self) -> PathBuf {
        self.folder.join("notes")
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.join("socket")
    }

    /// The folder that goes first on the child's `PATH`.
    pub fn bin(&self) -> PathBuf {
        self.folder.join("bin")
    }

    /// Exists while the run is gathering, for a hook that cannot reach it.
    pub fn gathering_mark(&self) -> PathBuf {
        self.folder.join("gathering")
    }

    pub fn mark_gathering(&self, is_gathering: bool) {
        let mark = self.gathering_mark();
        let _ = if is_gathering { fs::write(mark, "") } else { fs::remove_file(mark) };
    }

    /// Until the mark is dropped, clients wait past their timeout, since a snapshot or a test may take long.
    pub fn mark_busy(&self) -> Option<tempfile::NamedTempFile> {
        tempfile::Builder::new().prefix("busy").tempfile_in(&self.folder).ok()
    }

    /// A mark that is ten minutes old is that of a `gov` which hangs.
    pub fn is_busy(&self) -> bool {
        let age = |entry: fs::DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let marks = entries.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"busy"));
        marks.filter_map(age).any(|age| age.as_secs() < 600)
    }

    /// A hook that could not reach the run writes the reason here.
    pub fn missed_log(&self) -> PathBuf {
        self.folder.join("missed")
    }

    /// The shell command of a hook. It names the socket, since agents may clear a hook's environment.
    pub fn hook_command(&self, agent: &str) -> String {
        let quote = |path: PathBuf| {
            shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
        };
        format!("{} hook {agent} --socket {}", quote(self.bin().join("gov")), quote(self.socket()))
    }
}
