//! Follows each guide, and the README's tour, as a reader would.
//!
//! A page starts in a fresh copy of `examples/auth-bug`, with a stand-in for `claude`.
//! Each `sh` block must succeed. A `console` block must also print what it shows.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{ROOT, pages};
use crate::sandbox::{GOV, Ran, Sandbox};

const EXAMPLE: &str = r#"cp -R "$ROOT"/examples/auth-bug/* "$ROOT/examples/looping-agent.sh" ."#;
const REPOSITORY: &str = "
echo __pycache__ > .gitignore
git init -q -b main && git add . && git -c user.name=me -c user.email=me@example.com commit -qm Start
";

struct Reader(Sandbox);

impl Reader {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let claude = sandbox.write(sandbox.root.join("bin/claude"), include_str!("claude.py"));
        fs::set_permissions(claude, fs::Permissions::from_mode(0o755)).unwrap();
        let reader = Self(sandbox);
        reader.types(EXAMPLE).exits(0);
        reader
    }

    fn types(&self, script: &str) -> Ran {
        let gov = Path::new(GOV).parent().unwrap().display();
        let path =
            format!("{}/bin:{gov}:{}", self.0.root.display(), std::env::var("PATH").unwrap());
        let mut shell = self.0.program("sh");
        shell.args(["-ec", &format!("exec 2>&1\n{script}")]);
        Ran::of(shell.env("PATH", path).env("ROOT", ROOT))
    }

    /// Runs the blocks in these languages, and counts them.
    fn follows(&self, page: &Path, languages: &[&str]) -> usize {
        let text = fs::read_to_string(page).unwrap();
        let blocks = text.split("```").skip(1).step_by(2).filter_map(|it| it.split_once('\n'));
        let blocks = Vec::from_iter(blocks.filter(|(language, _)| languages.contains(language)));
        for &(language, block) in &blocks {
            println!("{}:\n{block}", page.display());
            if language == "sh" {
                self.types(block).exits(0);
                continue;
            }
            for exchange in format!("\n{block}").split("\n$ ").skip(1) {
                let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
                assert_shows(&self.types(command).stdout, shown);
            }
        }
        blocks.len()
    }
}

/// A `…` on the page stands for any text.
fn assert_shows(printed: &str, shown: &str) {
    let shown = format!("^{}$", shown.trim());
    let whole = format!("^{}$", printed.trim());
    let mut rest = whole.as_str();
    for part in shown.split('…') {
        let Some((_, after)) = rest.split_once(part) else { panic!("no {part:?} in:\n{printed}") };
        rest = after;
    }
}

#[test]
fn the_readme_s_tour_prints_what_it_shows() {
    assert_eq!(Reader::new().follows(&Path::new(ROOT).join("README.md"), &["console"]), 3);
}

#[test]
fn each_guide_can_be_followed() {
    for guide in pages("docs/guides") {
        let reader = Reader::new();
        reader.types(REPOSITORY).exits(0);
        let blocks = reader.follows(&guide, &["sh", "console"]);
        // That one needs the real agents: see tests/agents/sdks.rs.
        assert!(blocks > 0 || guide.ends_with("sdks.md"), "{} has no commands", guide.display());
    }
}

#[test]
fn the_guides_are_short() {
    let words = |page| fs::read_to_string(page).unwrap().split_whitespace().count();
    let total: usize = pages("docs/guides").into_iter().map(words).sum();
    assert!(total < 5000, "{total} words");
}
