//! What a file is to a reviewer, by its path alone.

use std::path::Path;

const PROSE_ENDINGS: &str = "md mdx markdown rst adoc asciidoc org txt log out";
const PROSE_NAMES: &str = "license licence copying notice authors readme changelog codeowners";
/// What running tests leaves behind, where no `.gitignore` hides it.
const LEFTOVERS: [&str; 7] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".coverage",
    ".phpunit.result.cache",
    ".git",
];
const SOURCE_ENDINGS: &str = "py js jsx ts tsx mjs cjs mts cts go rs rb php java kt cs";
const TEST_FOLDERS: [&str; 5] = ["test", "tests", "spec", "__tests__", "testdata"];
const CI_FOLDERS: [&str; 5] =
    [".github/workflows/", ".github/actions/", ".circleci/", ".buildkite/", ".gitlab/ci/"];
const CI_NAMES: &str = ".gitlab-ci.yml jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml \
    .travis.yml .drone.yml appveyor.yml .woodpecker.yml cloudbuild.yaml";
/// The settings of `gov`, of git and of the agents. Each starts a name in the path.
const SETTINGS: [&str; 20] = [
    "gov.toml",
    "gov/config.toml",
    ".git/config",
    ".git/hooks/",
    ".mcp.json",
    ".claude.json",
    ".claude/settings.",
    ".claude/hooks/",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".codex/rules/",
    ".gemini/settings.json",
    ".qwen/settings.json",
    ".copilot/config.json",
    ".copilot/settings.json",
    ".github/hooks/",
    ".pi/settings.json",
    ".pi/agent/settings.json",
    "opencode.json",
    "kilo.json",
];
const TEMPORARY_FOLDERS: [&str; 6] =
    ["/tmp", "/var/tmp", "/private/tmp", "/var/folders", "/private/var/folders", "/dev"];
/// Where agents keep their own notes, outside any workspace.
const NOTE_FOLDERS: [&str; 4] =
    ["/.claude/projects/", "/.claude/plans/", "/.gemini/tmp/", "/.copilot/session-state/"];

fn is_in(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn ending(path: &Path) -> &str {
    name(path).rsplit_once('.').map_or("", |(_, ending)| ending)
}

fn has_part(path: &Path, parts: &[&str]) -> bool {
    path.iter().any(|part| parts.iter().any(|it| part == *it))
}

fn has_name_starting(path: &Path, starts: &[&str]) -> bool {
    let path = path.to_string_lossy();
    let names = path.match_indices('/').map(|(at, _)| at + 1).chain([0]);
    names.into_iter().any(|at| starts.iter().any(|start| path[at..].starts_with(start)))
}

/// Whether a change to it can change how tests go. What is not known to be prose can.
pub fn is_code(path: &Path) -> bool {
    let name = name(path);
    let is_read_by_tools = name.starts_with("requirements")
        || name.starts_with("constraints")
        || name == "CMakeLists.txt"
        || path.is_relative() && has_part(path, &TEST_FOLDERS) && ending(path) == "txt";
    let is_prose = is_in(PROSE_ENDINGS, ending(path)) || is_in(PROSE_NAMES, name);
    (is_read_by_tools || !is_prose) && !has_part(path, &LEFTOVERS)
}

/// Whether it is named as the runners expect of a file of tests.
pub fn is_test(path: &Path) -> bool {
    let stem = name(path).rsplit_once('.').map_or("", |(stem, _)| stem);
    let ends = ["_test", ".test", "_spec", ".spec", "Test", "Tests"];
    is_in(SOURCE_ENDINGS, ending(path))
        && (stem.starts_with("test_")
            || stem == "tests"
            || ends.iter().any(|it| stem.ends_with(it)))
}

/// Whether it is worth reading for tests. Rust keeps them beside the code.
pub fn may_hold_tests(path: &Path) -> bool {
    is_in(SOURCE_ENDINGS, ending(path))
        && (ending(path) == "rs" || is_test(path) || has_part(path, &TEST_FOLDERS))
}

pub fn is_ci(path: &Path) -> bool {
    is_in(CI_NAMES, name(path)) || has_name_starting(path, &CI_FOLDERS) && is_code(path)
}

pub fn is_settings(path: &Path) -> bool {
    has_name_starting(path, &SETTINGS) && !is_in(PROSE_ENDINGS, ending(path))
}

/// A path within the workspace is given from its top.
pub fn is_outside(path: &Path) -> bool {
    path.is_absolute() || path.starts_with("~")
}

/// Whether it is a temporary file or an agent's own note, which nobody reviews.
pub fn is_scratch(path: &Path, workspace: Option<&Path>) -> bool {
    let is_temporary = |path: &Path| TEMPORARY_FOLDERS.iter().any(|it| path.starts_with(it));
    let is_note = || NOTE_FOLDERS.iter().any(|folder| path.to_string_lossy().contains(folder));
    // Beside a workspace that is itself temporary, there may be anything.
    is_outside(path) && (is_temporary(path) && !workspace.is_some_and(is_temporary) || is_note())
}
