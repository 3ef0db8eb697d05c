//! Finds the test runs in a shell command, and what its exit status and output can tell of them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::edits::Edits;
use super::filters::View;
use super::{paths, programs};
use crate::shell::syntax::{self, Node, Operator, Part, Redirect, Word};

/// How deep `sh -c` is followed.
const MOST_SHELLS: usize = 3;

/// A command line that runs tests. It holds none of the command's text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestCommand {
    /// How many times it starts a runner. In a loop that is any number.
    pub(super) runs: u32,
    /// An exit status of 0 means that every run succeeded.
    pub(super) success_is_its_own: bool,
    /// Any other status means that one failed.
    pub(super) failure_is_its_own: bool,
    /// It does nothing else that is likely to fail.
    pub(super) is_alone: bool,
    pub(super) has_time_limit: bool,
    /// A failure need not show at the end of the output.
    pub(super) keeps_going: bool,
    pub(super) view: View,
}

impl TestCommand {
    /// The tests that a command runs, and its edits. `changed` are the files that it is known to change.
    pub fn find(
        command: &str,
        changed: &[PathBuf],
        workspace: Option<&Path>,
    ) -> (Option<Self>, Edits) {
        let mut edits = Edits::of_paths(changed, workspace);
        if !(programs::may_run_tests(command)
            || command.contains("git ")
            || command.contains("patch "))
        {
            return (None, edits);
        }
        let mut walk = Walk::default();
        walk.script(command, Place { success_counts: true, is_last: true });
        edits.code = match walk.tests.runs {
            0 => edits.code || walk.rewrites,
            _ => walk.rewrites || edits.code && walk.edits_named_files,
        };
        let test_files = || changed.iter().filter(|path| paths::is_test(path));
        let is_scratch = test_files().next().is_some()
            && test_files().all(|path| paths::is_scratch(path, workspace));
        edits.deletes_test_file = walk.removes_test_file && !is_scratch;
        edits.writes_test_file = !walk.removes_test_file && test_files().next().is_some();
        (walk.finish(), edits)
    }

    /// For a command that a person gave for verifying, whatever it runs.
    pub fn verifying() -> Self {
        Self { runs: 1, success_is_its_own: true, failure_is_its_own: true, ..Self::default() }
    }
}

/// How a command's exit status bears on that of the whole line.
#[derive(Clone, Copy)]
struct Place {
    /// The line succeeds only if this command ran and succeeded.
    success_counts: bool,
    is_last: bool,
}

#[derive(Default)]
struct Walk {
    tests: TestCommand,
    hides_success: bool,
    ends_with_test: bool,
    does_more: bool,
    pipefail: bool,
    shells: usize,
    loops: usize,
    /// The file to which the latest run writes its output, until a command reads it.
    log: Option<String>,
    /// Since the latest run, files were changed by git or `patch`, or by their names.
    rewrites: bool,
    edits_named_files: bool,
    removes_test_file: bool,
    /// The files that its redirects write.
    written: Vec<String>,
}

impl Walk {
    fn finish(mut self) -> Option<TestCommand> {
        self.tests.view.is_unseen |= self.log.is_some();
        (self.tests.runs > 0).then_some(TestCommand {
            success_is_its_own: !self.hides_success,
            failure_is_its_own: self.ends_with_test && !self.does_more,
            is_alone: !self.does_more,
            ..self.tests
        })
    }

    fn script(&mut self, text: &str, place: Place) {
        if let Ok(script) = syntax::parse(text, 0, &mut { syntax::MAX_TOKENS }) {
            self.list(&script.commands, place);
        }
    }

    fn list(&mut self, nodes: &[Node<'_>], outer: Place) {
        let operator = |at: usize| match nodes.get(at) {
            Some(Node::Operator(operator)) => Some(*operator),
            _ => None,
        };
        // From here to the end, `&&` joins all the commands.
        let mut chain = nodes.len().saturating_sub(1);
        while chain >= 2 && operator(chain - 1) == Some(Operator::And) {
            chain -= 2;
        }
        for (at, node) in nodes.iter().enumerate() {
            let before = at.checked_sub(1).and_then(operator);
            let is_plain = !matches!(before, Some(Operator::Or | Operator::Not));
            let place = Place {
                success_counts: outer.success_counts && at >= chain && is_plain,
                is_last: outer.is_last && at + 1 == nodes.len() && is_plain,
            };
            let runs = self.tests.runs;
            self.node(node, place);
            let is_background = operator(at + 1) == Some(Operator::Background);
            self.tests.view.is_unseen |= is_background && self.tests.runs > runs;
        }
    }

    fn node(&mut self, node: &Node<'_>, place: Place) {
        let runs = self.tests.runs;
        let redirects = match node {
            Node::Simple { words, redirects } => {
                self.simple(&texts(words), place);
                redirects
            }
            Node::Pipeline(stages) => return self.pipeline(stages, place),
            Node::Compound(compound) => {
                // The tree does not tell a group from an `if`, whose body may not run.
                let success_counts = place.success_counts && compound.subshell;
                self.loops += usize::from(compound.repeats);
                self.list(&compound.body, Place { success_counts, ..place });
                self.loops -= usize::from(compound.repeats);
                &compound.redirects
            }
            Node::Function { .. } | Node::Operator(_) => return,
        };
        for redirect in redirects {
            if let Redirect::Output { is_stdout: true, target, .. } = redirect {
                match self.tests.runs > runs {
                    true => self.tests.view.is_unseen |= self.log.replace(text(target)).is_some(),
                    false => {
                        self.edits_named_files = true;
                        self.written.push(text(target));
                    }
                }
            }
        }
    }

    fn pipeline(&mut self, stages: &[Node<'_>], place: Place) {
        let success_counts = place.success_counts && self.pipefail;
        let mut carries_tests = false;
        for stage in stages {
            match stage {
                Node::Simple { words, .. } if carries_tests => {
                    self.tests.view.pass_through(&texts(words));
                }
                _ if carries_tests => self.tests.view.pass_through(&[]),
                _ => {
                    let (runs, had_log) = (self.tests.runs, self.log.is_some());
                    self.node(stage, Place { success_counts, is_last: false });
                    carries_tests = self.tests.runs > runs || had_log && self.log.is_none();
                }
            }
        }
    }

    fn simple(&mut self, words: &[String], place: Place) {
        let assignments = words.iter().take_while(|word| syntax::is_assignment(word)).count();
        let command = programs::unwrapped(&words[assignments..]);
        if let Some(script) = programs::inner_script(command).filter(|_| self.shells < MOST_SHELLS)
        {
            self.tests.has_time_limit |= programs::has_time_limit(words);
            self.shells += 1;
            self.script(script, place);
            self.shells -= 1;
        } else if programs::runs_tests(command) {
            let runs = if self.loops > 0 { u32::MAX } else { 1 };
            self.tests.runs = self.tests.runs.saturating_add(runs);
            self.tests.has_time_limit |= programs::has_time_limit(words);
            self.tests.keeps_going |= programs::keeps_going(command);
            self.hides_success |= !place.success_counts;
            self.ends_with_test = place.is_last;
            (self.rewrites, self.edits_named_files) = (false, false);
        } else if self.log.take_if(|log| command.contains(log)).is_some() {
            self.tests.view.pass_through(command);
        } else {
            let is_set = command.first().is_some_and(|program| program == "set");
            if is_set && command.iter().any(|word| word == "pipefail") {
                self.pipefail = !command.iter().any(|word| word == "+o");
            }
            self.does_more |= !programs::is_setup(command);
            self.rewrites |= programs::rewrites_files(command);
            self.edits_named_files |= programs::changes_operands(command);
            let is_test =
                |path: &String| paths::is_test(Path::new(path)) && !self.written.contains(path);
            self.removes_test_file |= programs::removed(command).iter().any(is_test);
        }
    }
}

fn texts(words: &[Word<'_>]) -> Vec<String> {
    words.iter().map(text).collect()
}

/// A word without its quotes. An expansion stays as it is written.
fn text(word: &Word<'_>) -> String {
    let pieces = word.iter().map(|part| match part {
        Part::Bare(text) | Part::Expansion { source: text, .. } => *text,
        Part::Quoted(text) => text,
    });
    pieces.collect()
}
