//! Writes and reads the state files in `GOV_DIR`. Each is replaced atomically, and only its owner can read it.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// An argument or a path, which need not be UTF-8. In JSON it is a string if it can be, else a list of bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "TextOrBytes", into = "TextOrBytes")]
pub struct OsText(pub OsString);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum TextOrBytes {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<TextOrBytes> for OsText {
    fn from(stored: TextOrBytes) -> Self {
        Self(match stored {
            TextOrBytes::Text(text) => text.into(),
            TextOrBytes::Bytes(bytes) => OsString::from_vec(bytes),
        })
    }
}

impl From<OsText> for TextOrBytes {
    fn from(text: OsText) -> Self {
        text.0.into_string().map_or_else(|bytes| Self::Bytes(bytes.into_vec()), Self::Text)
    }
}

impl OsText {
    pub fn of(text: impl Into<OsString>) -> Self {
        Self(text.into())
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.0)
    }
}

pub fn create_folder(path: &Path) -> anyhow::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// How long ago it was modified.
pub fn age(path: &Path) -> Option<Duration> {
    modified(path)?.elapsed().ok()
}

/// Replaces a file so that a crash leaves either the old contents or the new.
pub fn replace(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let folder = path.parent().context("a stored file needs a folder")?;
    create_folder(folder)?;
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The contents of a file, or `None` if there is none.
pub fn read(path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(bytes.with_context(|| format!("cannot read {}", path.display()))?)),
    }
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    format: u32,
    #[serde(flatten)]
    value: &'a T,
}

pub fn save<T: Serialize>(path: &Path, format: u32, value: &T) -> anyhow::Result<()> {
    replace(path, &encode(format, value)?)
}

/// The bytes that [`save`] writes.
pub fn encode<T: Serialize>(format: u32, value: &T) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&Versioned { format, value })
}

/// Reads what [`save`] wrote, in `format` or an earlier one.
pub fn load<T: DeserializeOwned>(path: &Path, format: u32) -> anyhow::Result<Option<T>> {
    read(path)?.map(|bytes| parse(path, format, &bytes)).transpose()
}

/// As [`load`], for bytes that have been read from `path`.
pub fn parse<T: DeserializeOwned>(path: &Path, format: u32, bytes: &[u8]) -> anyhow::Result<T> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let damaged = || format!("{} is damaged", path.display());
    let found = serde_json::from_slice::<Version>(bytes).with_context(damaged)?.format;
    if found > format {
        bail!("{} has format {found}, and this gov reads {format}. Upgrade gov", path.display());
    }
    serde_json::from_slice(bytes).with_context(damaged)
}
