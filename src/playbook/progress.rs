//! Shows a plan as it runs: live lines at a terminal, and each action's output in one piece when it ends.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::text;

/// A longer line of output is broken, so that memory does not grow with it.
const MAX_LINE: u64 = 1 << 16;
/// Running actions that get a live line; more would not fit a screen.
const MAX_LINES: usize = 12;

pub struct Progress {
    screen: MultiProgress,
    total: ProgressBar,
    running: BTreeMap<usize, ProgressBar>,
}

fn styled(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

impl Progress {
    /// Nothing live is drawn unless stderr is a terminal.
    pub fn new(actions: usize) -> Self {
        let screen = MultiProgress::new();
        let total = styled(ProgressBar::new(actions as u64), "{msg} {bar:24} {pos}/{len} actions");
        Self { total: screen.add(total), screen, running: BTreeMap::new() }
    }

    pub fn wave(&self, title: String) {
        self.total.set_message(title);
    }

    pub fn started(&mut self, job: usize, label: &str) {
        if self.running.len() < MAX_LINES {
            let line = styled(ProgressBar::new_spinner(), "  {spinner} {elapsed:>3} {wide_msg}");
            let line = self.screen.add(line.with_message(text::line(label).into_owned()));
            self.running.insert(job, line);
        }
    }

    pub fn tick(&self) {
        self.running.values().for_each(ProgressBar::tick);
    }

    /// Counts an action as over, and prints `headline` with the output in `log` under it.
    pub fn ended(&mut self, job: usize, headline: Option<&str>, log: Option<&Path>) {
        if let Some(line) = self.running.remove(&job) {
            line.finish_and_clear();
            self.screen.remove(&line);
        }
        self.total.inc(1);
        if let Some(headline) = headline {
            self.screen.suspend(|| {
                text::tell(text::line(headline));
                // A closed stderr must not stop the run.
                let _ = log.map(show_output);
            });
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.running.values().chain([&self.total]).for_each(ProgressBar::finish_and_clear);
    }
}

fn show_output(log: &Path) -> io::Result<()> {
    let file = File::open(log)?;
    // What the action has left running may write on for ever.
    let length = file.metadata()?.len();
    let mut output = BufReader::new(file.take(length));
    let mut stderr = BufWriter::new(io::stderr().lock());
    let mut line = Vec::new();
    while output.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? > 0 {
        let plain = String::from_utf8_lossy(&line);
        let plain = anstream::adapter::strip_str(&plain).to_string();
        writeln!(stderr, "{}", text::logged(&format!("  │ {}", plain.trim_end())))?;
        line.clear();
    }
    stderr.flush()
}
