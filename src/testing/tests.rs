//! `samples/` holds what each real runner printed for a project of three tests, of which one can be made to
//! fail. `␛` stands for the escape character. That of dotnet is written from its documented format.

use std::path::{Path, PathBuf};

use super::Outcome::{Empty, Failed, Passed, Unknown};
use super::source::Comparison;
use super::*;

macro_rules! samples {
    ($($name:literal: $command:literal),+ $(,)?) => {
        [$(($command, include_str!(concat!("samples/", $name, ".txt")))),+]
    };
}

const SAMPLES: [(&str, &str); 15] = samples![
    "pytest": "pytest",
    "unittest": "python3 -m unittest",
    "cargo": "cargo test",
    "nextest": "cargo nextest run",
    "go": "go test ./...",
    "jest": "npx jest",
    "vitest": "npx vitest run",
    "bun": "bun test",
    "mocha": "npx mocha",
    "node": "node --test",
    "rspec": "bundle exec rspec",
    "phpunit": "vendor/bin/phpunit",
    "maven": "mvn test",
    "gradle": "./gradlew test",
    "dotnet": "dotnet test",
];

struct Sample {
    command: &'static str,
    /// `passing`, `failing` or `empty`.
    case: &'static str,
    succeeded: bool,
    output: String,
}

fn samples() -> Vec<Sample> {
    let of_runner = |(command, file): (&'static str, &'static str)| {
        file.split("§ ").skip(1).map(move |section| {
            let (title, output) = section.split_once('\n').unwrap();
            let (case, succeeded) =
                (title.split([' ', ',']).next().unwrap(), title.ends_with(" 0"));
            Sample { command, case, succeeded, output: output.replace('␛', "\x1b") }
        })
    };
    SAMPLES.into_iter().flat_map(of_runner).collect()
}

fn find(command: &str) -> Option<TestCommand> {
    TestCommand::find(command, &[], None).0
}

/// It must be the same for plain text and for JSON.
#[track_caller]
fn result(command: &str, succeeded: bool, output: &str) -> TestResult {
    let tests = find(command).unwrap_or_else(|| panic!("{command} runs no tests"));
    let [plain, json] = [output, &serde_json::to_string(output).unwrap()]
        .map(|text| tests.result(&Output::new(text, Some(succeeded))));
    assert_eq!(plain, json, "{command}\n{output}");
    plain
}

#[test]
fn each_runner_s_summary_decides_whatever_the_exit_status() {
    for Sample { command, case, succeeded, output } in samples() {
        let expected = match case {
            "passing" => (Passed, Some(3), Some(0)),
            "failing" => (Failed, Some(2), Some(1)),
            _ => (Empty, None, None),
        };
        // Go counts no tests, and Gradle only when some fail.
        let has_counts = !(command.starts_with("go ") || command.contains("gradle") && succeeded);
        let expected = if has_counts { expected } else { (expected.0, None, None) };
        let piped = format!("{command} 2>&1 | tail -200");
        for (command, succeeded) in [(command, succeeded), (&piped, true)] {
            for output in [&output, &output.replace('\n', "\r\n")] {
                let TestResult { outcome, passed, failed, .. } = result(command, succeeded, output);
                assert_eq!((outcome, passed, failed), expected, "{command}\n{output}");
            }
        }
    }
}

#[test]
fn no_cut_of_an_output_gives_a_wrong_result_or_count() {
    for Sample { command, case, succeeded, output } in samples() {
        let (lines, whole) = (Vec::from_iter(output.lines()), result(command, succeeded, &output));
        for count in 1..=lines.len() {
            let cuts = [("head", &lines[..count]), ("tail", &lines[lines.len() - count..])];
            for (filter, kept) in cuts {
                let command = format!("{command} 2>&1 | {filter} -n {count}");
                let output = Output::new(&(kept.join("\n") + "\n"), Some(true));
                let cut = find(&command).unwrap().result(&output);
                assert!([whole.outcome, Unknown].contains(&cut.outcome), "{case}: {command}");
                assert!([whole.passed, None].contains(&cut.passed), "{case}: {command}");
            }
        }
    }
}

#[test]
fn the_usual_tail_is_enough() {
    for Sample { command, succeeded, output, .. } in
        samples().into_iter().filter(|it| it.case != "empty")
    {
        let lines = Vec::from_iter(output.lines());
        let tail = lines[lines.len().saturating_sub(20)..].join("\n");
        let outcome = result(&format!("{command} 2>&1 | tail -20"), true, &tail).outcome;
        assert_eq!(outcome, if succeeded { Passed } else { Failed }, "{command}\n{tail}");
    }
}

#[test]
fn no_grep_turns_a_failure_into_a_pass() {
    for Sample { command, output, .. } in samples().into_iter().filter(|it| it.case == "failing") {
        for word in ["ok", "pass", "Pass", "passed", "passing", "Tests", "result: ok", "OK", "Ran"]
        {
            let kept: String =
                output.split_inclusive('\n').filter(|it| it.contains(word)).collect();
            let command = format!("{command} 2>&1 | grep '{word}'");
            assert_ne!(result(&command, true, &kept).outcome, Passed, "{command}");
        }
    }
}

#[test]
fn test_runs_are_told_from_other_commands() {
    for command in [
        "cd app && CI=1 timeout 60 npm test -- --run",
        "uv run --with pytest pytest -q",
        ".venv/bin/python3.12 -m pytest",
        "mise run test:integration",
        "pnpm --filter web test",
        "npm exec vitest -- run",
        "yarn jest",
        "make -j4 lint test",
        "cargo +nightly test",
        "python manage.py test",
        "bash -lc 'go test ./...'",
        "gov try -- bash -c 'pytest | tail'",
        "docker compose exec -T web pytest",
        "./run_tests.sh",
    ] {
        assert!(find(command).is_some(), "{command}");
    }
    for command in [
        "cat pytest.log",
        "tail -5 test-output.txt",
        "gh run view --log | grep test",
        "grep -rn pytest .",
        "echo 'go test ./...'",
        "git commit -m 'Make npm test pass'",
        "cat > run.sh <<'EOF'\npytest\nEOF",
        "pip install pytest",
        "uv add --dev pytest",
        "npm install jest",
        "command -v pytest",
        "test -f a",
        "pytest --collect-only",
        "cargo test --no-run",
        "go test -list .",
        "mvn package -DskipTests",
        "npm run test:lint",
        "python tests/test_app.py",
    ] {
        assert!(find(command).is_none(), "{command}");
    }
}

#[test]
fn with_no_summary_only_the_test_s_own_exit_status_counts() {
    for (command, on_success, on_failure) in [
        ("make test", Passed, Failed),
        ("cd app && make test > log 2>&1", Passed, Failed),
        ("(cd app; make test)", Passed, Failed),
        ("make test && make lint", Passed, Unknown),
        ("make lint && make test", Passed, Unknown),
        ("set -o pipefail; make test | tail", Passed, Unknown),
        ("make test | tail", Unknown, Unknown),
        ("make test; echo done", Unknown, Unknown),
        ("make test || true", Unknown, Unknown),
        ("make test && echo yes || echo no", Unknown, Unknown),
        ("true || make test", Unknown, Unknown),
        ("! make test", Unknown, Unknown),
        ("make test &", Unknown, Unknown),
        ("make test-a; make test-b", Unknown, Failed),
        ("if make test; then echo yes; fi", Unknown, Unknown),
        ("for it in a b; do make test; done", Unknown, Failed),
        ("bash -c 'make test | cat'", Unknown, Unknown),
    ] {
        let outcomes = [true, false].map(|it| result(command, it, "Errors: none failed\n").outcome);
        assert_eq!(outcomes, [on_success, on_failure], "{command}");
    }
}

#[test]
fn a_good_summary_counts_only_if_it_is_the_whole_story() {
    let (pytest, go) = ("3 passed in 0.01s\n", "ok  \tapp/a\t0.1s\n");
    for (command, succeeded, output, expected) in [
        ("pytest > log; tail log", true, pytest, Passed),
        ("pytest > /dev/null; cat old.log", true, pytest, Unknown),
        ("pytest > log & sleep 1; cat log", true, pytest, Unknown),
        ("pytest && ruff check", false, pytest, Passed),
        ("pytest", false, pytest, Unknown),
        ("pytest a | tail -1; pytest b | tail -1", true, pytest, Unknown),
        ("pytest | tail", true, "!!!!! KeyboardInterrupt !!!!!\n3 passed in 0.01s\n", Unknown),
        ("pytest | tail", true, "1 warning, 1 error in 0.18s\n", Failed),
        ("pytest | tail", true, "2 skipped in 0.01s\n", Empty),
        ("npm test | tail", true, "3 passed in 0.01s\nnpm error code 1\n", Unknown),
        ("go test ./... | grep -E '^(ok|FAIL)'", true, go, Passed),
        ("go test ./... | grep -v 'no test files'", true, go, Passed),
        ("go test ./... | grep -v FAIL", true, go, Unknown),
        ("go test ./... > log; grep ok log", true, go, Unknown),
        ("go test ./... | head -20", true, go, Passed),
        ("go test ./... | head -1 | grep .", true, go, Unknown),
        ("timeout 5 go test ./... | tail", true, go, Unknown),
        ("go test ./... && make lint", false, go, Unknown),
        ("mise run test | tail", true, "[test] ok  \tapp/a\t0.1s\n", Passed),
        ("cargo test 2>&1 | tail", true, "error: could not compile `app` (lib test)\n", Failed),
    ] {
        assert_eq!(result(command, succeeded, output).outcome, expected, "{command}");
    }
}

#[test]
fn a_command_s_edits_count_only_after_its_tests() {
    for (command, path, expected) in [
        ("sed -i s/a/b/ a.py && pytest", "a.py", false),
        ("pytest && sed -i s/a/b/ a.py", "a.py", true),
        ("pytest > out.log", "out.log", false),
        ("git stash && pytest; git stash pop", "", true),
        ("git checkout -- .", "", true),
        ("git checkout -b fix && git commit -am Fix", "", false),
        ("echo a > NOTES.md", "NOTES.md", false),
        ("echo a > /tmp/try.py", "/tmp/try.py", false),
        ("echo a > requirements.txt", "requirements.txt", true),
    ] {
        let paths = Vec::from_iter(path.split_terminator(' ').map(PathBuf::from));
        let (_, edits) = TestCommand::find(command, &paths, Some(Path::new("/app")));
        assert_eq!(edits.code, expected, "{command}");
    }
}

#[test]
fn a_command_that_removes_its_own_test_file_removes_no_test() {
    for (command, expected) in
        [("rm test_a.py", true), ("echo > test_a.py; pytest; rm test_a.py", false)]
    {
        let (_, edits) = TestCommand::find(command, &["test_a.py".into()], None);
        assert_eq!(edits.deletes_test_file, expected, "{command}");
    }
}

fn compare(files: &[(&str, &str, &str)]) -> (u32, u32) {
    let mut comparison = Comparison::default();
    files.iter().for_each(|(path, old, new)| comparison.add(Path::new(path), old, new));
    comparison.removed_and_skipped()
}

#[test]
fn a_test_that_is_gone_or_skipped_is_found_and_one_that_moved_is_not() {
    // Each has NAME and BODY, and MARK where a mark goes.
    for (path, test, mark) in [
        ("test_a.py", "MARKdef test_NAME(\n    db,\n):\n    BODY\n", "@pytest.mark.skip\n"),
        ("test_a.py", "def test_NAME():\nMARK    BODY\n", "    pytest.skip('later')\n"),
        ("a.test.ts", "itMARK('NAME', () => {\n  BODY\n});\n", ".skip"),
        (
            "a.test.ts",
            "describeMARK('all', () => {\n  it('NAME', () => {\n    BODY\n  });\n});\n",
            ".skip",
        ),
        ("a_test.go", "func TestNAME(t *testing.T) {\nMARK\tBODY\n}\n", "\tt.Skip()\n"),
        ("a.rs", "#[test]\nMARKfn NAME() {\n    BODY\n}\n", "#[ignore]\n"),
        ("a_spec.rb", "MARKit 'NAME' do\n  BODY\nend\n", "x"),
        (
            "ATest.php",
            "public function testNAME()\n{\nMARK    BODY\n}\n",
            "    $this->markTestSkipped();\n",
        ),
        ("ATest.java", "MARK@Test\nvoid NAME() {\n    BODY\n}\n", "@Disabled\n"),
        ("ATests.cs", "[FactMARK]\npublic void NAME()\n{\n    BODY\n}\n", "(Skip = \"later\")"),
    ] {
        let make = |name, body, mark| {
            test.replace("NAME", name).replace("BODY", body).replace("MARK", mark)
        };
        let (a, b) = (make("a", "check(1)", ""), make("b", "check(2)", ""));
        let both = a.clone() + &b;
        for (what, new, elsewhere, expected) in [
            ("removed", b.clone(), String::new(), (1, 0)),
            ("replaced", b.clone() + &make("c", "check(3)", ""), String::new(), (1, 0)),
            ("skipped", make("a", "check(1)", mark) + &b, String::new(), (0, 1)),
            ("moved", b.clone(), a.clone(), (0, 0)),
            ("renamed", make("c", "check(1)", "") + &b, String::new(), (0, 0)),
            ("rewritten", make("a", "check(3)", "") + &b, String::new(), (0, 0)),
            ("new and skipped", both.clone() + &make("c", "check(3)", mark), String::new(), (0, 0)),
        ] {
            let found = compare(&[(path, &both, &new), (path, "", &elsewhere)]);
            assert_eq!(found, expected, "{what}:\n{new}");
        }
    }
}
