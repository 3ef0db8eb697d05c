//! Brings the keys of format 1 to format 2.
//!
//! A key cannot be turned back into the id that it was made from. But it matters only while some transcript has
//! a copy of its prompt or reply. So each transcript is read with both hashes, which pairs old keys with new.

use std::io;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::agents::transcript::{ReadOptions, TranscriptSource, key};
use crate::history::archive::{Archive, Archived, FORMAT, Head};
use crate::history::files::{self, Inputs};

fn is_old(file: &Archived) -> bool {
    file.head.gov_archive == 1 && file.head.agent.is_some()
}

/// Finds the new keys of each old file. With no transcript of its agent in sight, a file is left for later.
pub fn find_new_keys(files: &mut [Archived], sources: &[TranscriptSource]) {
    let is_seen =
        |file: &Archived| sources.iter().any(|it| file.head.agent.as_deref() == Some(it.agent));
    let old = files.iter_mut().filter(|file| is_old(file) && is_seen(file));
    let old: Vec<_> = old.filter_map(|file| Some((file.body().ok()?.keys, file))).collect();
    let wanted: HashSet<u64> = old.iter().flat_map(|(keys, _)| keys).copied().collect();
    if wanted.is_empty() {
        return;
    }
    let pairs: Vec<_> = sources.par_iter().flat_map_iter(|source| pairs(source, &wanted)).collect();
    let new_keys: HashMap<u64, u64> = pairs.into_iter().collect();
    for (keys, file) in old {
        file.new_keys = Some(keys.iter().filter_map(|key| new_keys.get(key)).copied().collect());
    }
}

/// The old and the new key of each prompt and reply that is `wanted`.
fn pairs(source: &TranscriptSource, wanted: &HashSet<u64>) -> Vec<(u64, u64)> {
    let keys = || -> Vec<u64> {
        let options = ReadOptions { since: None, keeps_text: &|_| false };
        let transcript = (source.format.read)(source, options).unwrap_or_default();
        // Codex's fork has keys of its own for what it copied, and knows its parent's beside them.
        let copied = transcript.copy.iter().flat_map(|copy| &copy.replies).map(|(_, key)| *key);
        copied.chain(transcript.entries.iter().map(|entry| entry.key)).collect()
    };
    let old = key::as_in_format_1(keys);
    if !old.iter().any(|key| wanted.contains(key)) {
        return Vec::new();
    }
    old.into_iter().zip(keys()).filter(|(old, _)| wanted.contains(old)).collect()
}

pub fn rewrite(archive: &Archive) -> io::Result<()> {
    let (mut old, _) = archive.list();
    old.retain(is_old);
    if old.is_empty() {
        return Ok(());
    }
    find_new_keys(&mut old, &files::find(&Inputs { history: true, ..Inputs::default() }).sources);
    let mut migrated = old.iter().filter(|file| file.new_keys.is_some());
    migrated.try_for_each(|file| file.rewrite(&Head { gov_archive: FORMAT, ..file.head.clone() }))
}
