//! JSON, as one document or as lines.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

/// One indented document.
pub fn document(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    // Serde writes a few bytes at a time, which is slow through `dyn Write`.
    let mut out = Escaping(BufWriter::new(out));
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}

pub fn lines(out: impl Write, values: impl IntoIterator<Item = impl Serialize>) -> io::Result<()> {
    let mut out = Escaping(out);
    values.into_iter().try_for_each(|value| {
        serde_json::to_writer(&mut out, &value)?;
        out.write_all(b"\n")
    })
}

/// Escapes what JSON allows in a string but a terminal or a CI runner would interpret: C1 controls, and `##[`.
/// Serde writes each unescaped run of a string in one call, so such a pair of bytes is never split.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let is_special = |pair: &[u8]| matches!(pair, [0xc2, 0x80..=0x9f] | b"#[");
        while let Some(at) = bytes.windows(2).position(is_special) {
            self.0.write_all(&bytes[..at + usize::from(bytes[at] == b'#')])?;
            write!(self.0, "\\u{:04x}", bytes[at + 1])?;
            bytes = &bytes[at + 2..];
        }
        self.0.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
