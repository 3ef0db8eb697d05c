//! Lists and reads the files in the agents' own folders.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

/// Every file at or under `path`, in order of name. A folder that cannot be listed is returned itself,
/// so that reading it reports the error. Links to folders below `path` are followed once.
pub fn files_under(path: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![(path.to_owned(), false)]);
    while let Some((folder, linked)) = folders.pop() {
        let Ok(entries) = folder.read_dir() else {
            files.extend(folder.exists().then_some(folder));
            continue;
        };
        for entry in entries.flatten().filter(|entry| entry.file_name() != ".git") {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_file() || kind.is_symlink() && path.is_file() {
                files.push(path);
            } else if kind.is_dir() || !linked && path.is_dir() {
                folders.push((path, linked || kind.is_symlink()));
            }
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    files
}

/// The entries of a folder whose names `fit`.
pub fn entries_in(folder: &Path, fit: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(&fit))
        .map(|it| it.path())
        .collect()
}

/// A file's name without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The text of a file; empty if it cannot be read.
pub fn read_text(path: &Path) -> String {
    crate::text::decode_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

/// A file of JSON that may have comments; null if it cannot be read.
pub fn read_settings(path: &Path) -> serde_json::Value {
    parse_settings(&read_text(path))
}

pub fn parse_settings(text: &str) -> serde_json::Value {
    parse_jsonc(text).unwrap_or_default()
}

/// JSON that may have comments and trailing commas.
pub fn parse_jsonc(text: &str) -> Option<serde_json::Value> {
    let options = jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
    jsonc_parser::parse_to_serde_value(text, &options).ok()
}

pub fn file_url(path: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.');
    format!("file://{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED))
}
