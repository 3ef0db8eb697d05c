//! The JSON values of a file, one at a time: from JSON Lines, one array, or indented documents.
//! JSON Lines may be compressed with Zstandard, as Codex does to old rollouts.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::json::{Index, Json, SyntaxError, next_byte};
use crate::ledger::Damage;
use crate::rule::step::Time;
use crate::text;

/// The most that is held in memory at once: one line, or a file that is not JSON Lines.
const LARGEST: usize = 256 << 20;
const TOO_LARGE: &str = "over 256 MiB, which is more than gov reads at once";
/// Reads start small, since recognising a file takes only its first lines.
const FIRST_READ: usize = 4 << 10;
const USUAL_READ: usize = 128 << 10;
const ZSTD_MARK: &[u8] = b"\x28\xb5\x2f\xfd";
/// Damaged lines after which a file is given up.
const MOST_DAMAGE: usize = 1000;

thread_local! {
    /// Kept from file to file, since fresh memory costs a page fault for each 4 KiB that is read into it.
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Calls `each` with every record, until it breaks. With `since`, older records may be left out.
pub fn scan(
    path: &Path,
    since: Option<Time>,
    each: impl FnMut(Json<'_>) -> ControlFlow<()>,
) -> io::Result<Vec<Damage>> {
    let mut file = File::open(path)?;
    let mut start = Vec::with_capacity(FIRST_READ);
    (&mut file).take(FIRST_READ as u64).read_to_end(&mut start)?;
    let mut scan = Scan {
        path,
        since,
        each,
        index: Index::default(),
        line: 0,
        damage: Vec::new(),
        torn: false,
    };
    if start.starts_with(ZSTD_MARK) {
        scan.lines(zstd::Decoder::new(start.chain(file))?, &[])?;
    } else if Encoding::for_bom(&start).is_some_and(|(encoding, _)| encoding != UTF_8) {
        let text = text::decode(&whole(file, start)?)
            .map(String::from)
            .map_err(|_| io::Error::other("it is broken UTF-16. Save it as UTF-8"))?;
        match is_document(text.as_bytes()) {
            true => scan.document(text.as_bytes()),
            false => _ = text.split('\n').try_for_each(|line| scan.one_line(line.as_bytes())),
        }
    } else if is_document(&start) {
        scan.document(&whole(file, start)?);
    } else {
        if let Some(since) = since {
            let offset = line_before(&mut file, since)?;
            file.seek(SeekFrom::Start(offset))?;
            start.clear();
        }
        scan.lines(&file, &start)?;
    }
    if scan.torn {
        scan.damage.pop();
    }
    Ok(scan.damage)
}

/// UTF-8 is parsed as bytes, for speed, so no decoder removes its BOM.
fn without_bom(bytes: &[u8]) -> &[u8] {
    &bytes[Encoding::for_bom(bytes).map_or(0, |(_, length)| length)..]
}

/// Whether a file opens with an array of objects, or with a bracket on a line of its own.
fn is_document(start: &[u8]) -> bool {
    match without_bom(start).trim_ascii_start() {
        [b'[', rest @ ..] => rest.trim_ascii_start().starts_with(b"{"),
        [b'{', b'\r' | b'\n', ..] => true,
        _ => false,
    }
}

fn whole(mut file: File, mut start: Vec<u8>) -> io::Result<Vec<u8>> {
    if file.metadata()?.len() > LARGEST as u64 {
        return Err(io::Error::other(format!("it is {TOO_LARGE}. Save it as UTF-8 JSON Lines")));
    }
    file.read_to_end(&mut start)?;
    Ok(start)
}

/// The offset of a line from before `since`, found by ever longer steps back from the end.
fn line_before(file: &mut File, since: Time) -> io::Result<u64> {
    let (size, mut back) = (file.metadata()?.len(), USUAL_READ as u64);
    let (mut bytes, mut index) = (Vec::new(), Index::default());
    while back < size {
        bytes.clear();
        file.seek(SeekFrom::Start(size - back))?;
        file.take(USUAL_READ as u64).read_to_end(&mut bytes)?;
        let dated = memchr::memchr_iter(b'\n', &bytes).find_map(|end| {
            Some((end + 1, index.parse(&bytes, end).ok()?.0.get("timestamp").time()?))
        });
        match dated {
            Some((offset, at)) if at < since => return Ok(size - back + offset as u64),
            _ => back *= 2,
        }
    }
    Ok(0)
}

struct Scan<'a, Each> {
    path: &'a Path,
    since: Option<Time>,
    each: Each,
    index: Index,
    line: u64,
    damage: Vec<Damage>,
    /// The last damage is only a record cut short, and nothing has followed it.
    torn: bool,
}

impl<Each: FnMut(Json<'_>) -> ControlFlow<()>> Scan<'_, Each> {
    /// `start` holds what has been read from `file` so far.
    fn lines(&mut self, file: impl Read, start: &[u8]) -> io::Result<()> {
        let mut buffer = BUFFER.take();
        buffer.resize(2 * USUAL_READ, 0);
        buffer[..start.len()].copy_from_slice(start);
        let result = self.lines_through(file, &mut buffer, start.len());
        if buffer.len() == 2 * USUAL_READ {
            BUFFER.set(buffer);
        }
        result
    }

    fn lines_through(
        &mut self,
        mut file: impl Read,
        buffer: &mut Vec<u8>,
        mut filled: usize,
    ) -> io::Result<()> {
        let (mut searched, mut skipping, mut size) = (0, false, FIRST_READ);
        loop {
            let mut start = 0;
            for end in
                memchr::memchr_iter(b'\n', &buffer[searched..filled]).map(|end| searched + end)
            {
                if !std::mem::take(&mut skipping) && self.one_line(&buffer[start..end]).is_break() {
                    return Ok(());
                }
                start = end + 1;
            }
            if start > 0 {
                buffer.copy_within(start..filled, 0);
            }
            filled -= start;
            if filled > LARGEST && !std::mem::replace(&mut skipping, true) {
                self.line += 1;
                self.report(format!("it is {TOO_LARGE}"), false);
            }
            searched = if skipping { 0 } else { filled };
            size = (4 * size).min(USUAL_READ);
            // It grows only for a long line.
            buffer.resize(buffer.len().max(searched + size), 0);
            filled = searched + file.read(&mut buffer[searched..][..size])?;
            if filled == searched {
                let damaged = self.damage.len();
                let _ = self.one_line(&buffer[..filled]);
                // A crash can leave anything after the last line feed.
                self.torn |= self.damage.len() > damaged;
                return Ok(());
            }
        }
    }

    /// A line may hold several records, where one writer appended to another's unfinished line.
    fn one_line(&mut self, line: &[u8]) -> ControlFlow<()> {
        self.line += 1;
        let (line, mut at) = (without_bom(line).trim_ascii_end(), 0);
        while at < line.len() {
            match self.record(line, at) {
                Ok(end) => at = end?,
                Err(error) => {
                    self.syntax_error(error.at + 1, error.at == line.len());
                    break;
                }
            }
        }
        if self.damage.len() < MOST_DAMAGE {
            return ControlFlow::Continue(());
        }
        self.report(
            "so are too many before it, and the rest of the file was not read".into(),
            false,
        );
        ControlFlow::Break(())
    }

    fn document(&mut self, text: &[u8]) {
        let (text, mut at) = (without_bom(text).trim_ascii_end(), 0);
        let mut records = 0;
        while let Ok(byte) = next_byte(text, &mut at) {
            if matches!(byte, b'[' | b',' | b']') {
                at += 1;
                continue;
            }
            match self.record(text, at) {
                Ok(ControlFlow::Continue(end)) => (at, records) = (end, records + 1),
                Ok(ControlFlow::Break(())) => return,
                Err(error) => {
                    let before = &text[..error.at];
                    self.line = 1 + memchr::memchr_iter(b'\n', before).count() as u64;
                    let line_start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
                    self.syntax_error(error.at - line_start + 1, error.at == text.len());
                    // A single document that is cut short has lost everything.
                    self.torn &= records > 0;
                    return;
                }
            }
        }
    }

    /// Calls `each` with the object at `at`, and continues with the offset after it.
    fn record(
        &mut self,
        text: &[u8],
        mut at: usize,
    ) -> Result<ControlFlow<(), usize>, SyntaxError> {
        if next_byte(text, &mut at)? != b'{' {
            return Err(SyntaxError { at });
        }
        let (record, end) = self.index.parse(text, at)?;
        self.torn = false;
        let is_old = |since| record.get("timestamp").time().is_some_and(|at| at < since);
        if !self.damage.is_empty() && self.since.is_some_and(is_old) {
            self.damage.clear();
        }
        Ok((self.each)(record).map_continue(|()| end))
    }

    fn syntax_error(&mut self, column: usize, cut_short: bool) {
        let cause = match cut_short {
            true => "its JSON is cut short".into(),
            false => format!("it stops being a JSON record at column {column}"),
        };
        self.report(cause, cut_short);
    }

    fn report(&mut self, cause: String, torn: bool) {
        self.damage.push(Damage { path: self.path.into(), line: self.line, cause });
        self.torn = torn;
    }
}
