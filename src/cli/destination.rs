//! `-o FILE`: where `gov report` and `gov export` write.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, anyhow};

use super::output;
use crate::exit::BadInput;

/// Writes to the file, or to stdout for `-`. It never replaces one of the files that were read.
pub fn write<'a>(
    path: &Path,
    mut sources: impl Iterator<Item = &'a Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    if path == Path::new("-") {
        return output::print_data(write);
    }
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    if identity(path).is_some_and(|ours| sources.any(|source| identity(source) == Some(ours))) {
        let error =
            anyhow!("{} is one of the sessions to read. Give -o another file", path.display());
        return Err(BadInput::wrap(error));
    }
    let written = File::create(path).map(BufWriter::new).and_then(|mut file| {
        write(&mut file)?;
        file.flush()
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}
