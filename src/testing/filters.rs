//! What the programs that a test run is piped through let be seen of it.

use serde::{Deserialize, Serialize};

use super::runners::{RUNNERS, Runner};

/// What `head` and `tail` print unless told otherwise.
const USUAL_LINES: u32 = 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    /// Only so many lines are shown of the start, or of the end.
    pub head: Option<u32>,
    pub tail: Option<u32>,
    /// Lines are picked by their text.
    pub is_filtered: bool,
    /// The runners whose [`Runner::separate_failure`] would be dropped.
    hidden: Vec<String>,
    /// The output goes elsewhere, so a summary that is seen may be another run's.
    pub is_unseen: bool,
}

impl View {
    pub fn hides_failure_of(&self, runner: &Runner) -> bool {
        self.hidden.iter().any(|name| name == runner.name)
    }

    /// Takes in one stage of a pipeline.
    pub fn pass_through(&mut self, words: &[String]) {
        let Some((program, args)) = words.split_first() else { return self.filter(|_| false) };
        let has_flag = |letter: char| {
            let is_short = |arg: &&String| arg.starts_with('-') && !arg.starts_with("--");
            args.iter().filter(is_short).any(|arg| arg.contains(letter))
        };
        let mut operands = args.iter().filter(|arg| !arg.starts_with('-') || arg.contains(' '));
        let fewest = |most: Option<u32>| Some(most.unwrap_or(u32::MAX).min(line_count(args)));
        match program.as_str() {
            "cat" | "tee" => {}
            "head" => self.head = fewest(self.head),
            "tail" => self.tail = fewest(self.tail),
            "sed" if !has_flag('n') && operands.all(|it| it.starts_with("s/")) => {}
            "grep" | "egrep" | "rg" if !has_flag('m') && !has_flag('o') => {
                let fold = |it: &str| if has_flag('i') { it.to_lowercase() } else { it.into() };
                let patterns: Vec<String> = operands.map(|it| fold(it)).collect();
                let words = || patterns.iter().flat_map(|it| alternatives(it));
                let picks = |line: &str| words().any(|word| fold(line).contains(word));
                // An empty alternative drops blank lines, and one with a wildcard may drop any.
                let may_pick = |line: &str| picks(line) || words().any(|it| it.contains(".*"));
                self.filter(|line| if has_flag('v') { !may_pick(line) } else { picks(line) });
            }
            _ => self.filter(|_| false),
        }
    }

    fn filter(&mut self, keeps: impl Fn(&str) -> bool) {
        self.is_filtered = true;
        // A later filter makes the count of lines useless for telling whether `head` cut any.
        self.head = self.head.map(|_| 0);
        self.tail = self.tail.map(|_| 0);
        for runner in &RUNNERS {
            let is_dropped = runner.separate_failure.is_some_and(|line| !keeps(line));
            if is_dropped && !self.hides_failure_of(runner) {
                self.hidden.push(runner.name.into());
            }
        }
    }
}

/// The plain words of a pattern such as `^(ok|FAIL)`.
fn alternatives(pattern: &str) -> impl Iterator<Item = &str> {
    let words = pattern.split('|').map(|word| word.trim_matches(['(', ')', '^', '$', '\\']));
    words.filter(|word| word.len() > 1 && word.parse::<u32>().is_err())
}

/// 0 where the arguments give no plain count of lines.
fn line_count(args: &[String]) -> u32 {
    let flags = args.iter().skip_while(|arg| !arg.starts_with('-')).map(String::as_str);
    let count = match *flags.take(2).collect::<Vec<_>>() {
        [] => return USUAL_LINES,
        ["-n" | "--lines", count] => count,
        [flag, ..] => flag.trim_start_matches("--lines=").trim_start_matches(['-', 'n']),
    };
    if count.starts_with('+') { 0 } else { count.parse().unwrap_or(0) }
}
