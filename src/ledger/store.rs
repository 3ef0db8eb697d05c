//! The folder in which sessions are kept: `GOV_DIR`.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::read::{self, Ledger};
use super::write::Writer;
use crate::rule::record::{Entry, Header, Record};
use crate::{clock, config, storage};

const GAP_MARK: &str = "incomplete";
pub(super) const UNWRITTEN: &str = "for a while its ledger could not be written, as on a full disk";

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

impl Listed {
    pub fn ran_in(&self, workspace: &Path) -> bool {
        self.header.workspace.as_deref() == Some(&workspace.to_string_lossy())
    }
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

    /// The id of a conversation's session under installed hooks. It stays the same when that is resumed.
    pub fn conversation_id(agent: &str, conversation: &str) -> String {
        blake3::hash(format!("{agent} {conversation}").as_bytes()).to_hex()[..16].into()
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

    /// Notes in the ledger at `path`, without its lock, that files were put back.
    pub fn note_restore(path: &Path) -> io::Result<()> {
        Writer::open(path)?.append(&[Record { at: clock::now(), entry: Entry::Restored }])
    }

    /// Notes a gap in a session without its lock, in the first place that can still be written.
    pub fn note_gap(&self, header: &Header, reason: String) -> io::Result<()> {
        let path = self.ledger_path(&header.session);
        let gap = [Record { at: header.started_at, entry: Entry::Gap { reason: reason.clone() } }];
        let mut ledger = Writer::open(&path);
        if ledger.as_mut().is_ok_and(|ledger| ledger.append(&gap).is_ok()) {
            return Ok(());
        }
        // An empty file needs no free block.
        let mut empty = fs::File::options();
        let empty = empty.create(true).append(true).mode(0o600);
        let marked = ledger.and_then(|_| empty.open(Self::folder_beside(&path).join(GAP_MARK)));
        marked.map(drop).or_else(|_| self.note_lost(header, reason))
    }

    /// The files that stand for a gap which could not be written to the ledger at `path`.
    pub(super) fn gap_marks(path: &Path) -> impl Iterator<Item = PathBuf> {
        let store = path.ancestors().nth(2).map(|root| Self::at(root.into()));
        let lost = store.and_then(|it| Some(it.trusted_lost_folder()?.join(path.file_name()?)));
        let marks = lost.into_iter().chain([Self::folder_beside(path).join(GAP_MARK)]);
        marks.filter(|mark| mark.exists())
    }

    /// Removes a session's marks of a gap, and returns the reason that its ledger is then to record.
    pub fn take_gap(&self, session: &str) -> Option<&'static str> {
        let path = self.ledger_path(session);
        let removed = Self::gap_marks(&path).filter(|mark| fs::remove_file(mark).is_ok());
        (removed.count() > 0).then_some(UNWRITTEN)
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

    /// When a session was last started, deleted or taken up again.
    pub fn changed_at(&self) -> Option<SystemTime> {
        storage::modified(&self.root.join("sessions"))
    }

    /// Tells those who watch the store that a stored session goes on.
    pub fn touch(&self) {
        let folder = fs::File::open(self.root.join("sessions"));
        let _ = folder.and_then(|folder| folder.set_modified(SystemTime::now()));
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
        // A note that a ledger was lost is only a gap in it, if it is there after all.
        let mut names = foldhash::HashSet::default();
        paths.retain(|path| names.insert(path.file_name().map(std::ffi::OsStr::to_owned)));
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
}
