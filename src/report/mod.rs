//! Shows what `account` has added up: one file or folder a format.

pub mod check;
pub mod csv;
mod format;
pub mod github;
pub mod junit;
pub mod log;
pub mod stats;
mod summary;
mod table;

use std::io::{self, Write};

pub use summary::{status, summary};

/// One indented JSON document.
pub fn json(out: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    // Serde writes a few bytes at a time, which is slow through `dyn Write`.
    let mut out = io::BufWriter::new(out);
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}

/// JSON Lines.
pub fn json_lines(
    out: &mut impl Write,
    values: impl IntoIterator<Item = impl serde::Serialize>,
) -> io::Result<()> {
    values.into_iter().try_for_each(|value| {
        serde_json::to_writer(&mut *out, &value)?;
        out.write_all(b"\n")
    })
}
