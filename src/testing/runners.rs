//! The summary lines of each test runner. `template.rs` explains the braces.

type Templates = &'static [&'static str];

pub struct Runner {
    pub name: &'static str,
    /// A whole summary has a line from each of these lists. A count of failures in one makes it a failure.
    pub summary: &'static [Templates],
    /// Lines that only add to the counts.
    pub extra: Templates,
    /// Lines that mean failure.
    pub failure: Templates,
    /// Lines that say that there was nothing to run.
    pub empty: Templates,
    /// A failure can be told by a line like this alone, beside a summary that looks good.
    pub separate_failure: Option<&'static str>,
    /// It prints a summary for each package or binary, so that one of them is not the whole run.
    pub has_parts: bool,
}

const USUAL: Runner = Runner {
    name: "",
    summary: &[],
    extra: &[],
    failure: &[],
    empty: &[],
    separate_failure: None,
    has_parts: false,
};

/// A line belongs to the first runner that has it. nextest comes before cargo, whose lines it quotes, and Maven
/// before vitest, whose line starts alike.
pub const RUNNERS: [Runner; 15] = [
    Runner {
        name: "pytest",
        summary: &[&["{counts} in {number}s{any}", "{counts} in {number} seconds"]],
        failure: &["FAILED {any}.py::{any}"],
        empty: &[
            "no tests ran in {any}",
            "1 warning in {number}s",
            "{number} warnings in {number}s",
        ],
        ..USUAL
    },
    Runner {
        name: "unittest",
        summary: &[&["Ran {total} {word} in {number}s"], &["OK", "OK ({counts})", "OK ({any})"]],
        failure: &["FAILED ({counts})"],
        empty: &["NO TESTS RAN{any}"],
        ..USUAL
    },
    Runner {
        name: "nextest",
        summary: &[&["Summary [{any}] {word} {word} run: {counts}"]],
        ..USUAL
    },
    Runner {
        name: "cargo test",
        summary: &[&["test result: ok. {counts}; finished in {any}"]],
        failure: &[
            "test result: FAILED. {counts}; finished in {any}",
            "error: test failed, to rerun pass {any}",
            "error: doctest failed, to rerun pass {any}",
            "error: {number} {word} failed:",
        ],
        separate_failure: Some("test result: FAILED. 1 passed; 1 failed; 0 ignored"),
        has_parts: true,
        ..USUAL
    },
    Runner {
        name: "go test",
        summary: &[&["ok {word} {number}s{any}", "ok {word} (cached){any}"]],
        failure: &[
            "FAIL",
            "FAIL {word} {number}s",
            "FAIL {word} [{word} failed]",
            "--- FAIL: {word} ({number}s)",
        ],
        empty: &["ok {any} [no tests to run]", "? {word} [no test files]"],
        separate_failure: Some("FAIL"),
        has_parts: true,
        ..USUAL
    },
    Runner {
        name: "maven",
        summary: &[&["Tests run: {total}, {counts}"], &["BUILD SUCCESS"]],
        empty: &["No tests to run.", "Tests are skipped."],
        has_parts: true,
        ..USUAL
    },
    Runner {
        name: "jest",
        summary: &[
            &["Tests: {counts}"],
            &["Test Suites: {groups}", "Test Suites: {groups}, {any}"],
        ],
        empty: &["No tests found{any}"],
        ..USUAL
    },
    Runner {
        name: "vitest",
        summary: &[&["Tests {counts}"], &["Test Files {groups}"]],
        extra: &["Errors {groups}"],
        empty: &["No test files found{any}"],
        separate_failure: Some("Errors 1 error"),
        ..USUAL
    },
    Runner {
        name: "bun test",
        summary: &[&["{failed} fail"], &["{passed} pass", "Ran {number} {word} across {any}"]],
        failure: &["(fail) {any}"],
        empty: &[
            "Ran 0 tests across {any}",
            "No tests found!",
            "error: 0 test files matching {any}",
            "The following filters did not match any test files{any}",
        ],
        ..USUAL
    },
    Runner {
        name: "mocha",
        summary: &[&["{passed} passing ({any})"]],
        extra: &["{failed} failing"],
        empty: &["Error: No test files found{any}"],
        separate_failure: Some("1 failing"),
        ..USUAL
    },
    Runner {
        name: "node --test",
        summary: &[
            &["ℹ fail {failed}", "# fail {failed}"],
            &["ℹ pass {passed}", "# pass {passed}"],
        ],
        extra: &["ℹ cancelled {failed}", "# cancelled {failed}"],
        failure: &["✖ failing tests:"],
        ..USUAL
    },
    Runner {
        name: "rspec",
        summary: &[&["{total} examples, {counts}", "{total} example, {counts}"]],
        ..USUAL
    },
    Runner {
        name: "phpunit",
        summary: &[&[
            "OK ({total} {word} {number} assertion{any})",
            "Tests: {total}, Assertions: {number}, {counts}.",
            "Tests: {total}, Assertions: {any}",
        ]],
        failure: &["FAILURES!", "ERRORS!"],
        empty: &["No tests executed!"],
        ..USUAL
    },
    Runner {
        name: "gradle",
        summary: &[
            &["> Task {any}est", "> Task {any}est UP-TO-DATE", "> Task {any}est FROM-CACHE"],
            &["BUILD SUCCESSFUL in {any}"],
        ],
        failure: &["{total} {word} completed, {counts}", "> Task {any}est FAILED"],
        empty: &["> Task {any}:test NO-SOURCE", "> Task {any}:test SKIPPED"],
        has_parts: true,
        ..USUAL
    },
    Runner {
        name: "dotnet test",
        summary: &[&[
            "{word} - {counts}, Duration: {any}",
            "Test summary: {counts}, duration: {any}",
            "Test summary: {counts}; duration: {any}",
        ]],
        failure: &["Test Run Failed.", "Test Run Aborted{any}"],
        empty: &["No test is available in {any}", "No test matches the given testcase filter{any}"],
        separate_failure: Some("Failed! - Failed: 1, Passed: 1, Skipped: 0, Total: 2"),
        has_parts: true,
        ..USUAL
    },
];

/// Lines by which a compiler, a build tool or a task runner says that it gave up.
pub const GAVE_UP: Templates = &[
    "error: could not compile {any}",
    "BUILD FAILURE",
    "BUILD FAILED in {any}",
    "Build FAILED.",
    "{any}: error CS{number}: {any}",
    "make{any}: *** {any}",
    "ERROR task failed",
    "error: Recipe {any} failed {any}",
    "task: Failed to run task {any}",
    "npm error {any}",
    "npm ERR! {any}",
    "ELIFECYCLE {any}",
    "ERR_PNPM_{any}",
    "error Command failed with exit code {any}",
    "error: script {word} exited with code {number}",
    "ERROR run failed: {any}",
    "evaluation failed :({any}",
];

/// Lines that make a good summary doubtful: the run was cut short, or something failed outside any test.
pub const DOUBTS: Templates = &[
    "!!!{any} KeyboardInterrupt !{any}",
    "!!!{any} _pytest.outcomes.Exit{any}",
    "# Unhandled error between tests",
    "{number} error",
    "{number} errors",
    "Cancelling due to {any}",
];
