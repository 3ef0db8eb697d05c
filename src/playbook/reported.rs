//! Reads what an action wrote to `$GOV_FACTS`, one fact a line, and to `$GOV_FINDINGS`.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail};

use super::fact::Fact;
use super::model::Playbook;
use super::syntax;
use crate::text;

const MAX_FILE: u64 = 64 << 20;
/// Bytes that are kept of one action's `$GOV_FINDINGS`.
const MAX_FINDINGS: u64 = 64 << 10;

#[derive(Debug, Default, PartialEq)]
pub struct Reported {
    pub facts: Vec<Fact>,
    /// Names of facts that the playbook never uses.
    pub unknown: BTreeSet<String>,
}

pub fn read(path: &Path, playbook: &Playbook, folder: &Path) -> anyhow::Result<Reported> {
    let bytes = read_start(path, MAX_FILE).context("cannot read $GOV_FACTS")?;
    if bytes.len() as u64 > MAX_FILE {
        bail!("$GOV_FACTS is larger than {} MiB. Report fewer facts", MAX_FILE >> 20);
    }
    let mut reported = Reported::default();
    // Lines are decoded singly, since an action may append several files that each have a BOM.
    for (at, line) in bytes.split(|&byte| byte == b'\n').enumerate() {
        let parsed = parse_line(line, playbook, folder, &mut reported);
        parsed.with_context(|| format!("line {} of $GOV_FACTS", at + 1))?;
    }
    Ok(reported)
}

/// The text of an action's `$GOV_FINDINGS`.
pub fn findings(path: &Path) -> anyhow::Result<String> {
    let bytes = read_start(path, MAX_FINDINGS).context("cannot read $GOV_FINDINGS")?;
    let cut = if bytes.len() as u64 > MAX_FINDINGS { " [the rest is left out]" } else { "" };
    Ok(text::decode_lossy(&bytes).trim().to_owned() + cut)
}

/// Up to one byte more than `most`. A file that the action has deleted is empty.
fn read_start(path: &Path, most: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(bytes),
        file => file?.take(most + 1).read_to_end(&mut bytes).map(|_| bytes),
    }
}

fn parse_line(
    line: &[u8],
    playbook: &Playbook,
    folder: &Path,
    reported: &mut Reported,
) -> anyhow::Result<()> {
    let line = text::decode(line).map_err(|lossy| {
        anyhow!("{} is not UTF-8. Rename the file, or leave it out", syntax::quote(lossy))
    })?;
    let line = line.trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(());
    }
    let (name, _) = syntax::split(line)?;
    match playbook.arities.get(name) {
        Some(&arity) => reported.facts.push(syntax::reported(line, arity, folder)?),
        None => drop(reported.unknown.insert(name.to_owned())),
    }
    Ok(())
}
