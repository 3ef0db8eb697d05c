//! Aligned columns for a terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::format::DIM;

/// Cells may hold colour. Untrusted text must go through [`super::format::plain`] first.
pub struct Table {
    /// For each column, `<` to align it left or `>` to align it right.
    aligns: &'static str,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(aligns: &'static str, headers: &[&str]) -> Self {
        let head = |head: &&str| format!("{DIM}{head}{DIM:#}");
        Self { aligns, rows: vec![headers.iter().map(head).collect()] }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub fn write(&self, out: &mut dyn Write, indent: &str) -> io::Result<()> {
        let width = |cell: &str| -> usize {
            anstream::adapter::strip_str(cell).map(UnicodeWidthStr::width).sum()
        };
        let widest = |column| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell: &String| width(cell)).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..self.aligns.len()).map(widest).collect();
        for row in &self.rows {
            let mut line = indent.to_owned();
            for ((cell, widest), align) in row.iter().zip(&widths).zip(self.aligns.chars()) {
                let pad = " ".repeat(widest - width(cell));
                line.extend(
                    if align == '<' { [cell, &pad] } else { [&pad, cell] }.map(String::as_str),
                );
                line.push_str("  ");
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
