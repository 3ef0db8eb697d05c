//! The README, the docs and the help say what is true.

use std::fs;
use std::path::Path;

use crate::sandbox::{Ran, Sandbox};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_readme_s_first_command_prints_what_the_readme_shows() {
    let readme = include_str!("../../README.md");
    let command = readme.lines().find_map(|line| line.strip_prefix("cargo run -q -- ")).unwrap();
    let sandbox = Sandbox::new();
    let ran = Ran::of(
        sandbox.program("sh").args(["-c", &format!("gov {command} 2>&1")]).current_dir(ROOT),
    )
    .exits(0);
    let shown = readme.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    for line in shown.lines().filter(|line| *line != "…") {
        assert!(ran.stdout.contains(line.trim()), "no {line:?} in:\n{}", ran.stdout);
    }
}

#[test]
fn every_help_has_an_example() {
    let sandbox = Sandbox::new();
    let mut commands: Vec<Vec<String>> = vec![Vec::new()];
    let mut seen = 0;
    while let Some(words) = commands.pop() {
        let help = Ran::of(sandbox.command(&[]).args(&words).arg("--help"))
            .exits(0)
            .says("Example")
            .stdout;
        let listed = help
            .lines()
            .skip_while(|line| !["Commands:", "Kinds:"].contains(line))
            .skip(1)
            .take_while(|line| !line.is_empty());
        let names = listed
            .filter(|line| !line.starts_with("   "))
            .filter_map(|line| line.split_whitespace().next());
        commands.extend(
            names
                .filter(|name| *name != "help")
                .map(|name| [words.clone(), vec![name.into()]].concat()),
        );
        seen += 1;
    }
    assert!(seen > 25);
}

#[test]
fn every_link_between_the_pages_leads_somewhere() {
    let docs =
        fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in docs
        .filter(|page| page.extension().is_some_and(|end| end == "md"))
        .chain([Path::new(ROOT).join("README.md")])
    {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.starts_with("http")) {
            assert!(page.with_file_name(target).exists(), "{} links to {target}", page.display());
        }
    }
}

#[test]
fn the_help_and_the_manual_page_define_their_terms() {
    for command in ["--help", "man"] {
        let shown = Sandbox::new().gov(&[command]).exits(0).stdout;
        for term in ["loop", "stall", "cycle", "actor"] {
            assert!(shown.contains(&format!("\n  {term:<9}")), "no {term} in {command}");
        }
    }
}
