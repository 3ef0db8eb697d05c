//! What came of a call, reduced to a hash that is the same for two results that say the same.

use wide::u8x16;
use xxhash_rust::xxh3::Xxh3Default;

use super::step::fingerprint;
use crate::testing::Output;

/// Of a longer output, only this much of each end is masked. The middle is hashed as it is, which is far quicker.
const MASKED_END: usize = 16 << 10;
const TIME_UNITS: [&str; 16] = [
    "ns",
    "us",
    "µs",
    "ms",
    "s",
    "sec",
    "secs",
    "second",
    "seconds",
    "m",
    "min",
    "mins",
    "minute",
    "minutes",
    "h",
    "milliseconds",
];
/// Words after which a number is a duration, a time or a process id.
const LABELS: [&str; 12] = [
    "duration",
    "duration_ms",
    "elapsed",
    "elapsed_ms",
    "time",
    "timestamp",
    "took",
    "pid",
    "ppid",
    "pgid",
    "process",
    "node",
];
/// How the id of a call or of a subagent starts.
const ID_PREFIXES: [&str; 3] = ["toolu_", "call_", "ses_"];
/// A shell that stays open numbers its errors by all the lines that it has read.
const SHELL_LINES: [&[u8]; 3] = [b"bash: line ", b"/sh: line ", b"eval: line "];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallResult {
    pub failed: bool,
    /// The agent says that a file tool left its file as it was.
    pub unchanged: bool,
    /// The length of its text in bytes, for accounting alone.
    pub size: u64,
    /// Of a shell command that has ended.
    pub output: Option<Output>,
    pub(super) hash: u64,
    /// Of a failure: a hash of its first line, if that says why. An edit's error goes on to quote the edit.
    pub(super) reason: Option<u64>,
}

impl CallResult {
    /// A failure with no text.
    pub const FAILED: Self =
        Self { failed: true, unchanged: false, size: 0, output: None, hash: 0, reason: None };

    /// For a file's contents and the like, in which every number matters. `text` may be JSON as it stands.
    pub fn exact(failed: bool, text: &str) -> Self {
        Self::new(failed, text, fingerprint((failed, text)))
    }

    fn new(failed: bool, text: &str, hash: u64) -> Self {
        let reason = failed.then(|| first_sentence(text).map(fingerprint)).flatten();
        Self { failed, unchanged: false, size: text.len() as u64, output: None, hash, reason }
    }

    /// For the output of a command or an unknown tool: durations, times, process ids and call ids are left out.
    pub fn masked(failed: bool, text: &str) -> Self {
        let mut hasher = Xxh3Default::new();
        hasher.update(&[failed.into()]);
        let bytes = text.as_bytes();
        if bytes.len() <= 2 * MASKED_END {
            hash_masked(bytes, &mut hasher);
        } else {
            // Cut by lines, since a masked number that grows would move a cut by bytes.
            let (head, rest) = bytes.split_at(nth_line_end(bytes[..MASKED_END].iter()));
            let tail_length = nth_line_end(rest.iter().rev().take(MASKED_END));
            let (middle, tail) = rest.split_at(rest.len() - tail_length);
            hash_masked(head, &mut hasher);
            hasher.update(middle);
            hash_masked(tail, &mut hasher);
        }
        Self::new(failed, text, hasher.digest())
    }
}

/// The first of several lines, if it ends a sentence. `text` may be JSON as it stands.
fn first_sentence(text: &str) -> Option<&str> {
    let line = text.lines().next()?.split("\\n").next()?;
    (line.len() < text.len() && line.ends_with('.')).then_some(line)
}

/// The length of up to 50 whole lines. In JSON a line ends with a backslash and an `n`.
fn nth_line_end<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    let ends = bytes.enumerate().filter(|(_, byte)| matches!(byte, b'\n' | b'\\'));
    ends.take(50).last().map_or(0, |(at, _)| at)
}

fn hash_masked(text: &[u8], hasher: &mut Xxh3Default) {
    let (mut hashed, mut at) = (0, 0);
    for start in number_starts(text) {
        if start < at {
            continue;
        }
        let run = |from: usize, is_part: fn(&u8) -> bool| {
            from + text[from..].iter().take_while(|byte| is_part(byte)).count()
        };
        at = run(start, |byte| matches!(byte, b'0'..=b'9' | b':' | b'.' | b'-' | b'T'));
        let (before, number, after) = (&text[..start], &text[start..at], &text[at..]);
        let word = last_word(before);
        if let Some(id) = ID_PREFIXES.iter().find(|it| word.starts_with(it.as_bytes())) {
            hasher.update(&text[hashed..(start - word.len() + id.len()).max(hashed)]);
            at = run(start, u8::is_ascii_alphanumeric);
            hashed = at;
        } else if let Some(unit) = time_unit(after) {
            hasher.update(&text[hashed..start]);
            at += unit;
            hashed = at;
        } else if is_time(number)
            || has_label(before)
            || is_shell_line(before)
            || after.starts_with(b") panicked")
        {
            hasher.update(&text[hashed..start]);
            hashed = at;
        }
    }
    hasher.update(&text[hashed..]);
}

/// Where each run of digits starts, found 64 bytes at a time. One that spans two such blocks comes twice.
fn number_starts(text: &[u8]) -> impl Iterator<Item = usize> {
    text.chunks(64).enumerate().flat_map(|(index, bytes)| {
        let block = bytes.try_into().unwrap_or_else(|_| {
            let mut block = [0; 64];
            block[..bytes.len()].copy_from_slice(bytes);
            block
        });
        let digits = block.as_chunks().0.iter().rev().fold(0, |bits, lanes| {
            let value = u8x16::from_array(*lanes) - u8x16::splat(b'0');
            bits << 16 | u64::from(value.min(u8x16::splat(9)).simd_eq(value).to_bitmask())
        });
        let mut starts = digits & !(digits << 1);
        std::iter::from_fn(move || {
            let at = (starts != 0).then(|| index * 64 + starts.trailing_zeros() as usize);
            starts &= starts.wrapping_sub(1);
            at
        })
    })
}

/// For each two letters, whether a word of `words` has them at its start, or else at its end.
/// Most numbers are none to mask, and this tells so without a look at each word.
const fn pairs(words: &[&str], at_start: bool) -> [u32; 32] {
    let (mut table, mut index) = ([0; 32], 0);
    while index < words.len() {
        let word = words[index].as_bytes();
        let at = if at_start { 0 } else { word.len() - 2 };
        table[word[at] as usize % 32] |= if word.len() > 1 { 1 << (word[at + 1] % 32) } else { 0 };
        index += 1;
    }
    table
}

fn has_pair(table: &[u32; 32], first: u8, second: u8) -> bool {
    table[first as usize % 32] >> (second % 32) & 1 == 1
}

fn last_word(text: &[u8]) -> &[u8] {
    let is_part = |byte: &&u8| byte.is_ascii_alphabetic() || **byte == b'_';
    let start = text.len() - text.iter().rev().take(24).take_while(is_part).count();
    // The letter of an escape such as `\n` is no part of the word.
    &text[(start + usize::from(text[..start].ends_with(b"\\"))).min(text.len())..]
}

fn has_label(before: &[u8]) -> bool {
    const ENDS: [u32; 32] = pairs(&LABELS, false);
    let is_gap = |byte: &&u8| matches!(byte, b' ' | b':' | b'=' | b'"' | b'\\' | b'#');
    let gap = before.iter().rev().take(6).take_while(is_gap).count();
    let before = &before[..before.len() - gap];
    if !matches!(*before, [.., first, second] if has_pair(&ENDS, first, second)) {
        return false;
    }
    let word = last_word(before);
    gap > 0 && LABELS.iter().any(|label| word.eq_ignore_ascii_case(label.as_bytes()))
}

fn is_shell_line(before: &[u8]) -> bool {
    before.ends_with(b"line ") && SHELL_LINES.iter().any(|start| before.ends_with(start))
}

/// The length of the unit of time that `after` starts with.
fn time_unit(after: &[u8]) -> Option<usize> {
    const STARTS: [u32; 32] = pairs(&TIME_UNITS, true);
    let rest = after.strip_prefix(b" ").unwrap_or(after);
    match *rest {
        [b's' | b'm' | b'h', ..] => {}
        [first, second, ..] if has_pair(&STARTS, first, second) => {}
        _ => return None,
    }
    let length =
        rest.iter().take_while(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii()).count();
    let is_unit = length > 0 && TIME_UNITS.iter().any(|unit| unit.as_bytes() == &rest[..length]);
    is_unit.then_some(after.len() - rest.len() + length)
}

/// A time of day with seconds, perhaps after a date, or a Unix time of this era.
fn is_time(number: &[u8]) -> bool {
    let is_clock =
        |it: &[u8]| matches!(it, [b'0'..=b'9', b':', b'0'..=b'5', _, b':', b'0'..=b'5', _]);
    let digits = || number.iter().take_while(|byte| byte.is_ascii_digit()).count();
    number.len() >= 7
        && (number.windows(7).any(is_clock)
            || matches!((digits(), number), (10 | 13, [b'1', b'7'..=b'9', ..])))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same(a: &str, b: &str) -> bool {
        let as_json = |text: &str| serde_json::to_string(text).unwrap();
        let hash = |text: &str| CallResult::masked(true, text).hash;
        assert_eq!(hash(&as_json(a)) == hash(&as_json(b)), hash(a) == hash(b), "{a} as JSON");
        hash(a) == hash(b)
    }

    #[test]
    fn durations_times_and_ids_are_masked() {
        for (a, b) in [
            ("1 failed in 0.12s", "1 failed in 10.3s"),
            ("✕ logs in (7 ms)\nTime:        0.4 s", "✕ logs in (112 ms)\nTime:        1.25 s"),
            ("Duration  980ms", "Duration  1.02s"),
            ("x\nduration_ms: 1.5\n# duration_ms 40.1", "x\nduration_ms: 11.25\n# duration_ms 38"),
            ("real\t0m0.012s", "real\t0m0.150s"),
            ("[2026-03-01T10:00:01.123Z] down", "[2026-03-01T10:00:09.870Z] down"),
            ("Start at  9:59:59", "Start at  10:00:00"),
            ("{\"ts\":1767225600123}", "{\"ts\":1767225609876}"),
            ("(node:812) Warning\npid 44", "(node:9120) Warning\npid 45"),
            ("thread 'a' (271) panicked at a.rs:5:9", "thread 'a' (3022) panicked at a.rs:5:9"),
            ("bash: line 9: javac: not found", "bash: line 10: javac: not found"),
            ("saved to toolu_01AbC9.txt", "saved to toolu_01ZZz3.txt"),
        ] {
            assert!(is_same(a, b), "{a} and {b}");
        }
    }

    #[test]
    fn every_unit_and_label_is_masked_wherever_it_stands() {
        let units = TIME_UNITS.map(|unit| format!("# {unit}"));
        for shape in units.into_iter().chain(LABELS.map(|label| label.to_uppercase() + ": #")) {
            for indent in 40..70 {
                let with = |number| " ".repeat(indent) + &shape.replace('#', number);
                assert!(is_same(&with("7"), &with("1250")), "{shape} after {indent}");
            }
        }
    }

    #[test]
    fn counts_lines_and_values_are_not() {
        for (a, b) in [
            ("3 failed in 0.1s", "2 failed in 0.1s"),
            ("a.rs:12:34: error", "a.rs:12:35: error"),
            ("expected 5, got 6", "expected 5, got 7"),
            ("./build.sh: line 9: failed", "./build.sh: line 10: failed"),
            ("5 skipped", "6 skipped"),
            ("41% done", "42% done"),
            ("v1.2.3", "v1.2.4"),
        ] {
            assert!(!is_same(a, b), "{a} and {b}");
        }
        assert_ne!(CallResult::masked(true, "a"), CallResult::masked(false, "a"));
    }

    #[test]
    fn a_long_output_is_masked_at_its_ends_and_compared_in_full() {
        let output = |time: &str, middle: &str| {
            let lines = "a line of output\n".repeat(5000);
            format!("started after {time}\n{lines}{middle}\n{lines}done in {time}\n")
        };
        assert!(is_same(&output("9ms", "a"), &output("10.5ms", "a")));
        assert!(!is_same(&output("9ms", "a"), &output("9ms", "b")));
    }
}
