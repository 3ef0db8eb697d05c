//! Takes in the facts that an action wrote to `$GOV_FACTS`, one a line.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail};

use super::Playbook;
use super::fact::Fact;
use super::syntax;

const LARGEST_FILE: u64 = 64 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct Reported {
    pub facts: Vec<Fact>,
    /// Names of facts that the playbook never uses.
    pub unknown: BTreeSet<String>,
}

pub fn read(path: &Path, playbook: &Playbook, folder: &Path) -> anyhow::Result<Reported> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
        file => {
            let read = file.and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
            read.context("cannot read $GOV_FACTS")?;
        }
    }
    if bytes.len() as u64 > LARGEST_FILE {
        bail!("$GOV_FACTS is larger than {} MiB. Report fewer facts", LARGEST_FILE >> 20);
    }
    let mut reported = Reported::default();
    for (at, line) in bytes.split(|&byte| byte == b'\n').enumerate() {
        let taken = take_line(line, playbook, folder, &mut reported);
        taken.with_context(|| format!("line {} of $GOV_FACTS", at + 1))?;
    }
    Ok(reported)
}

fn take_line(
    line: &[u8],
    playbook: &Playbook,
    folder: &Path,
    reported: &mut Reported,
) -> anyhow::Result<()> {
    let line = std::str::from_utf8(line).map_err(|_| {
        let shown = syntax::quote(String::from_utf8_lossy(line));
        anyhow!("{shown} is not UTF-8. Rename the file, or leave it out")
    })?;
    let line = line.trim_start_matches('\u{feff}').trim();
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
