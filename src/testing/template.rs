//! Matches a whole line of output against a template, and takes its counts.
//!
//! | In a template | Matches |
//! |---|---|
//! | `{passed}`, `{failed}`, `{total}` | A count of tests |
//! | `{counts}` | A list of counts of tests, such as `1 failed, 2 passed` or `Failures: 1, Errors: 0` |
//! | `{groups}` | The same of files or suites, which tells only whether any failed |
//! | `{number}`, `{word}`, `{any}` | Digits and points; anything but a space; anything |

use memchr::memmem::Finder;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub passed: Option<u32>,
    pub failed: Option<u32>,
    pub skipped: Option<u32>,
    pub total: Option<u32>,
    /// Something failed that is no single test.
    pub group_failed: bool,
}

impl Counts {
    pub fn add(&mut self, other: Self) {
        add(&mut self.passed, other.passed);
        add(&mut self.failed, other.failed);
        add(&mut self.skipped, other.skipped);
        add(&mut self.total, other.total);
        self.group_failed |= other.group_failed;
    }

    pub fn has_failure(&self) -> bool {
        self.group_failed || self.failed > Some(0)
    }

    fn parse(list: &str) -> Option<Self> {
        let mut counts = Self::default();
        for item in list.split([',', ';', '|']) {
            // Vitest and nextest add a remark in brackets.
            let item = item.split(" (").next()?.trim();
            let (name, number) = match item.split_once([':', '=']) {
                Some(named) => named,
                None => item.split_once(' ').map(|(number, name)| (name, number))?,
            };
            let number = Some(number.trim().parse().ok()?);
            match name.to_ascii_lowercase().as_str() {
                "passed" | "succeeded" | "xpassed" => add(&mut counts.passed, number),
                "failed"
                | "failure"
                | "failures"
                | "error"
                | "errors"
                | "timed out"
                | "exec failed"
                | "unexpected successes" => add(&mut counts.failed, number),
                "skipped" | "pending" | "ignored" | "todo" | "incomplete" | "deselected"
                | "xfailed" => add(&mut counts.skipped, number),
                "total" => add(&mut counts.total, number),
                // Such as "1 error occurred outside of examples" and "2 subtests failed".
                name if name.starts_with("error") || name.ends_with(" failed") => {
                    counts.group_failed |= number > Some(0);
                }
                _ => {}
            }
        }
        (counts != Self::default()).then_some(counts)
    }
}

fn add(sum: &mut Option<u32>, count: Option<u32>) {
    if let Some(count) = count {
        *sum = Some(sum.unwrap_or(0).saturating_add(count));
    }
}

/// `line` has single spaces between its words.
pub fn matches(template: &str, line: &str) -> Option<Counts> {
    let same = template.bytes().zip(line.bytes()).take_while(|(a, b)| a == b && *a != b'{').count();
    match template.as_bytes().get(same) {
        None => return (same == line.len()).then(Counts::default),
        Some(b'{') => {}
        Some(_) => return None,
    }
    let ((name, template), line) = (template[same + 1..].split_once('}')?, &line[same..]);
    let length = |is_part: fn(char) -> bool| line.find(|c| !is_part(c)).unwrap_or(line.len());
    let ends = match name {
        "counts" | "groups" | "any" => 0..=line.len(),
        _ => {
            let end = match name {
                "word" => length(|c| c != ' '),
                "number" => length(|c| c.is_ascii_digit() || c == '.'),
                _ => length(|c| c.is_ascii_digit()),
            };
            end.max(1)..=end
        }
    };
    ends.filter(|&end| line.is_char_boundary(end)).find_map(|end| {
        let (text, mut counts) = (&line[..end], matches(template, &line[end..])?);
        match name {
            "passed" => add(&mut counts.passed, Some(text.parse().ok()?)),
            "failed" => add(&mut counts.failed, Some(text.parse().ok()?)),
            "total" => add(&mut counts.total, Some(text.parse().ok()?)),
            "counts" => counts.add(Counts::parse(text)?),
            "groups" => counts.group_failed |= Counts::parse(text)?.has_failure(),
            _ => {}
        }
        Some(counts)
    })
}

/// Tells quickly that a line matches none of some templates, as nearly all lines do.
pub struct Sieve {
    /// The text before the first placeholder, by its first byte.
    starts: Vec<Vec<&'static str>>,
    /// Of a template that opens with a placeholder for more than a number: the text after it.
    pieces: Vec<Finder<'static>>,
}

impl Sieve {
    pub fn new(templates: impl Iterator<Item = &'static str>) -> Self {
        let mut sieve = Self { starts: vec![Vec::new(); 256], pieces: Vec::new() };
        for template in templates {
            let mut parts = template.split(['{', '}']);
            match (parts.next().unwrap_or_default(), parts.next(), parts.next()) {
                ("", Some("counts" | "groups" | "any" | "word"), piece) => {
                    sieve.pieces.push(Finder::new(piece.unwrap_or_default()));
                }
                ("", ..) => {
                    (b'0'..=b'9').for_each(|digit| sieve.starts[usize::from(digit)] = vec![""])
                }
                (start, ..) => sieve.starts[usize::from(start.as_bytes()[0])].push(start),
            }
        }
        sieve
    }

    pub fn may_match(&self, line: &str) -> bool {
        line.bytes().next().is_some_and(|first| {
            self.starts[usize::from(first)].iter().any(|start| line.starts_with(start))
                || self.pieces.iter().any(|piece| piece.find(line.as_bytes()).is_some())
        })
    }
}
