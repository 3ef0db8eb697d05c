//! The folder in which sessions are kept: `GOV_DIR`.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::read::{self, Ledger};
use super::write::Writer;
use crate::config;
use crate::rule::record::{Entry, Header, Record};

#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

/// A stored session, of which only the first line has been read.
#[derive(Clone, Debug)]
pub struct Listed {
    pub path: PathBuf,
    pub header: Header,
}

/// A file among the ledgers whose first line could not be read.
pub type Unreadable = (PathBuf, read::Error);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no home folder to keep sessions in. Set GOV_DIR to a folder")]
    NoHome,
    #[error("cannot list the sessions in {}: {cause}. Check GOV_DIR", path.display())]
    Unlistable { path: PathBuf, cause: io::Error },
    #[error(
        "no session has an id that starts with {0}. `gov stats --all` lists those of this workspace"
    )]
    NoSuchSession(String),
    #[error("{prefix} is the start of {count} session ids. Give more of the id")]
    Ambiguous { prefix: String, count: usize },
    #[error("no session has run in {}. Start one with `gov run -- AGENT`", .0.display())]
    NoSessionHere(PathBuf),
    #[error(transparent)]
    Ledger(#[from] read::Error),
}

impl Store {
    pub fn locate() -> Result<Self, Error> {
        let default = || Some(config::xdg_folder("XDG_STATE_HOME", ".local/state")?.join("gov"));
        Ok(Self { root: config::path_variable("GOV_DIR").or_else(default).ok_or(Error::NoHome)? })
    }

    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn ledger_path(&self, session: &str) -> PathBuf {
        self.root.join("sessions").join(format!("{session}.jsonl"))
    }

    /// The folder for what a session keeps beside its ledger. It may not exist yet.
    pub fn session_folder(&self, session: &str) -> PathBuf {
        self.root.join("sessions").join(session)
    }

    /// The same for a stored ledger. It goes by the file's name, since the id inside may be any text.
    pub fn folder_beside(ledger: &Path) -> PathBuf {
        ledger.with_extension("")
    }

    pub fn create(&self, header: &Header) -> io::Result<Writer> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.root.join("sessions"))?;
        self.hide_from_git(header.workspace.as_deref());
        Writer::create(&self.ledger_path(&header.session), header)
    }

    /// In a repository, `git add -A` would commit the copies of files, and `git stash -u` take the ledger.
    fn hide_from_git(&self, workspace: Option<&str>) {
        const RULES: &str = "# Written by gov.\n*\n";
        if fs::read(self.root.join(".gitignore")).is_ok_and(|rules| rules == RULES.as_bytes()) {
            return;
        }
        let Ok(root) = self.root.canonicalize() else { return };
        let mut entries = fs::read_dir(&root).into_iter().flatten().flatten();
        // A folder that may hold the user's own files must not be ignored as a whole.
        let is_shared = workspace.is_some_and(|workspace| Path::new(workspace).starts_with(&root))
            || entries.any(|entry| entry.file_name() == ".git" || !entry.path().is_dir());
        let folders: &[&str] = if is_shared { &["sessions", "checkpoints"] } else { &[""] };
        for folder in folders.iter().map(|name| root.join(name)) {
            let _ = DirBuilder::new().mode(0o700).create(&folder);
            let mut new = fs::File::options();
            let file = new.write(true).create_new(true).mode(0o600).open(folder.join(".gitignore"));
            let _ = file.and_then(|mut file| file.write_all(RULES.as_bytes()));
        }
    }

    /// Leaves a note in the temporary folder for a session whose ledger could not be kept here.
    /// Otherwise `gov check` would judge the session before it, and pass.
    pub fn note_lost(&self, header: &Header, reason: String) -> io::Result<()> {
        let _ = DirBuilder::new().mode(0o700).create(self.lost_folder());
        let folder = self.trusted_lost_folder().ok_or(io::ErrorKind::PermissionDenied)?;
        let mut writer = Writer::create(&folder.join(format!("{}.jsonl", header.session)), header)?;
        writer.append(&[Record { at: header.started_at, entry: Entry::Gap { reason } }])
    }

    fn lost_folder(&self) -> PathBuf {
        let store = blake3::hash(self.root.as_os_str().as_encoded_bytes()).to_hex();
        std::env::temp_dir().join(format!(
            "gov-lost-{}-{}",
            rustix::process::getuid().as_raw(),
            &store[..12]
        ))
    }

    fn trusted_lost_folder(&self) -> Option<PathBuf> {
        let folder = self.lost_folder();
        let found = folder.symlink_metadata().ok()?;
        (found.is_dir() && found.uid() == rustix::process::geteuid().as_raw()).then_some(folder)
    }

    /// The path of every ledger, in no order.
    pub fn paths(&self) -> Result<Vec<PathBuf>, Error> {
        let mut paths = Vec::new();
        for folder in
            [Some(self.root.join("sessions")), self.trusted_lost_folder()].into_iter().flatten()
        {
            match fs::read_dir(&folder) {
                Ok(entries) => paths.extend(entries.flatten().map(|entry| entry.path())),
                Err(cause)
                    if matches!(
                        cause.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                    ) => {}
                Err(cause) => return Err(Error::Unlistable { path: folder, cause }),
            }
        }
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        Ok(paths)
    }

    /// Every session, oldest first, and the files whose first line could not be read.
    pub fn list(&self) -> Result<(Vec<Listed>, Vec<Unreadable>), Error> {
        let (mut sessions, mut unreadable) = (Vec::new(), Vec::new());
        for path in self.paths()? {
            match Ledger::read_header(&path) {
                Ok(header) => sessions.push(Listed { path, header }),
                Err(error) => unreadable.push((path, error)),
            }
        }
        sessions
            .sort_by(|a, b| (a.header.started_at, &a.path).cmp(&(b.header.started_at, &b.path)));
        Ok((sessions, unreadable))
    }

    /// The one session whose id starts with `prefix`.
    pub fn find(&self, prefix: &str) -> Result<Listed, Error> {
        let (mut paths, start) = (self.paths()?, prefix.to_ascii_lowercase());
        paths.retain(|path| {
            path.file_stem().is_some_and(|id| id.as_encoded_bytes().starts_with(start.as_bytes()))
        });
        match <[PathBuf; 1]>::try_from(paths) {
            Ok([path]) => Ok(Listed { header: Ledger::read_header(&path)?, path }),
            Err(paths) if paths.is_empty() => Err(Error::NoSuchSession(prefix.into())),
            Err(paths) => Err(Error::Ambiguous { prefix: prefix.into(), count: paths.len() }),
        }
    }

    /// The session that last started in `workspace` or, with installed hooks, went on there.
    /// It is an error if an unreadable ledger may be that one.
    pub fn latest(&self, workspace: &Path) -> Result<Listed, Error> {
        let (sessions, unreadable) = self.list()?;
        let here = workspace.to_string_lossy();
        let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        let own = sessions.into_iter().filter(|it| it.header.workspace.as_deref() == Some(&here));
        let latest = own.max_by_key(|it| {
            let went_on = it.header.installed.then(|| modified(&it.path)).flatten();
            went_on.max(Some(it.header.started_at.into()))
        });
        let newest = latest.as_ref().and_then(|listed| modified(&listed.path));
        match unreadable.into_iter().find(|(path, _)| modified(path) >= newest) {
            Some((_, error)) => Err(error.into()),
            None => latest.ok_or_else(|| Error::NoSessionHere(workspace.into())),
        }
    }
}
