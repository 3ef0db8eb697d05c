//! Standard output for commands that print.

use std::io::{self, BufWriter, Write};

use anyhow::Context;

/// Lets `write` print to a buffered stdout that drops colour unless it is a terminal.
///
/// A reader that goes away, as `head` does, is no error, so the command keeps its own exit status.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    finish(BufWriter::new(anstream::stdout().lock()), write)
}

/// As [`print`], for data: the bytes pass unchanged.
pub fn print_data(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    finish(BufWriter::with_capacity(1 << 16, io::stdout().lock()), write)
}

fn finish(
    mut out: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}
