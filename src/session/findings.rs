//! What the model has said since `gov: look`, for `gov show`. This is a stored format.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::ledger::Store;
use crate::{redact, storage, text};

const FORMAT: u32 = 1;
const MESSAGES_KEPT: usize = 20;
const LONGEST_MESSAGE: usize = 100_000;

#[derive(Default, Serialize, Deserialize)]
struct Findings {
    /// The last message of each turn.
    messages: Vec<String>,
}

fn path(folder: &Path) -> PathBuf {
    folder.join("findings.json")
}

/// The messages of the session with this folder, oldest first.
pub fn read(folder: &Path) -> anyhow::Result<Vec<String>> {
    Ok(storage::load::<Findings>(&path(folder), FORMAT)?.unwrap_or_default().messages)
}

pub fn add(store: &Store, session: &str, message: &str) -> anyhow::Result<()> {
    let folder = store.session_folder(session);
    let mut messages = read(&folder)?;
    messages.push(redact::findings(&text::shorten(message, LONGEST_MESSAGE)));
    messages.drain(..messages.len().saturating_sub(MESSAGES_KEPT));
    storage::save(&path(&folder), FORMAT, &Findings { messages })
}

pub fn clear(store: &Store, session: &str) {
    let _ = std::fs::remove_file(path(&store.session_folder(session)));
}
