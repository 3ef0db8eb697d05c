//! The help, the manual page and the command reference.

use std::fs;
use std::path::Path;

use super::ROOT;
use crate::sandbox::Sandbox;

/// The first word of each entry in a part of a help.
fn entries(part: &str) -> Vec<&str> {
    let lines = part.lines().filter(|line| line.starts_with("  ") && !line.starts_with("   "));
    lines.filter_map(|line| line.split_whitespace().next()).collect()
}

fn commands(help: &str) -> Vec<&str> {
    entries(help.split_once("\nOptions:").unwrap().0)
}

#[test]
fn the_help_lists_each_command_once_with_plumbing_last() {
    let sandbox = Sandbox::new();
    let help = sandbox.gov(&["--help"]).exits(0).stdout;
    assert_eq!(sandbox.gov(&["help"]).stdout, help);
    assert_eq!(sandbox.gov(&[]).exits(2).stderr, help);
    let headings = Vec::from_iter(help.lines().filter_map(|line| line.strip_suffix(':')));
    assert_eq!(headings[..2], ["Start", "Review and undo"]);
    assert!(headings.ends_with(&["Plumbing", "Options", "Terms", "Examples"]), "{help}");

    // The manual page has a section for each command, whether a group names it or not.
    let page = sandbox.gov(&["man"]).exits(0).says("Plumbing:").stdout.to_lowercase();
    let sections = page.lines().filter_map(|line| line.strip_prefix(".sh \"gov "));
    let mut all = Vec::from_iter(sections.map(|name| name.trim_end_matches('"')));
    let mut listed = commands(&help);
    all.sort();
    listed.sort();
    assert_eq!(listed, all);
}

#[test]
fn every_help_has_an_example() {
    let sandbox = Sandbox::new();
    let help = |words: &[&str]| {
        sandbox.gov(&[words, &["--help"]].concat()).exits(0).says("Example").stdout
    };
    let (top, step) = (help(&[]), help(&["step"]));
    assert!(commands(&top).len() > 25 && commands(&step).len() > 5);
    for command in commands(&top) {
        help(&[command]);
    }
    for kind in commands(&step) {
        help(&["step", kind]);
    }
}

#[test]
fn the_help_and_the_manual_page_define_their_terms() {
    for command in ["--help", "man"] {
        let shown = Sandbox::new().gov(&[command]).exits(0).stdout;
        for term in ["turn", "loop", "stall", "cycle", "actor"] {
            assert!(shown.contains(&format!("\n  {term:<9}")), "no {term} in {command}");
        }
    }
}

#[test]
fn the_command_reference_is_current() {
    let path = "docs/reference/commands.md";
    let printed = Sandbox::new().gov(&["man", "--markdown"]).exits(0).stdout;
    let stored = fs::read_to_string(Path::new(ROOT).join(path)).unwrap();
    assert!(printed == stored, "run: cargo run -q -- man --markdown > {path}");
}
