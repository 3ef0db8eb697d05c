//! Which programs run tests, and which change code in ways that name no file.

/// A command that runs tests holds one of these, which rules out most others without parsing them.
const HINTS: [&str; 9] =
    ["test", "spec", "jest", "mocha", "mvn", "gradle", "phpunit", "tox", "Test"];

const RUNNERS: &str = "pytest py.test unittest nose2 tox jest vitest mocha _mocha ava jasmine rspec \
    phpunit pest paratest ctest bats gotestsum";
/// These run tests when their first operand is `test`.
const WITH_SUBCOMMAND: &str = "go cargo deno dotnet swift mix dart flutter bazel playwright rails \
    artisan manage.py django-admin zig stack cabal sbt hatch ng react-scripts meson";
const TASK_RUNNERS: &str =
    "npm pnpm yarn bun make just task mise rake composer turbo nx pdm poe pixi nox";
/// These start the command that follows their own flags.
const WRAPPERS: &str = "env time nice nohup timeout gtimeout command exec sudo stdbuf xvfb-run npx \
    bunx pnpx uvx corepack dotenv cross-env nyc c8 rtk";
/// These do so after one of [`LAUNCH_WORDS`].
const LAUNCHERS: &str = "uv poetry pipenv pdm hatch pixi conda bundle npm pnpm yarn bun mise \
    coverage docker docker-compose gov";
const LAUNCH_WORDS: &str = "run exec x dlx try";
const INTERPRETERS: &str = "python pypy py node tsx ruby php bash sh zsh";
/// Flags of wrappers and task runners whose value is the next word.
const VALUE_FLAGS: &str = "-C -u -k -w -F -j -f -p -W -X --with --python --project --directory --extra \
    --group --package --prefix --cwd --dir --filter --workspace --env-file --manifest-path";
/// With one of these a runner lists or builds tests, and runs none.
const RUNS_NOTHING: &str = "--help -h --version --collect-only --co --fixtures --markers --no-run \
    --list -list --listTests --list-tests --showConfig --dry-run --init -DskipTests \
    -DskipTests=true -Dmaven.test.skip -Dmaven.test.skip=true";
/// With one of these, more output follows a failure, and nothing at the end need tell of it.
const KEEPS_GOING: &str =
    "--no-fail-fast --workspaces -ws --no-bail --continue --keep-going dotnet";
/// A task such as `test:lint` runs no tests.
const OTHER_TASKS: &str = "lint types type typecheck format fmt build compile setup clean list data \
    gen generate deps server";
const GIT_EDITS: &str =
    "stash checkout restore apply am merge rebase pull revert cherry-pick switch";

pub fn may_run_tests(command: &str) -> bool {
    HINTS.iter().any(|hint| command.contains(hint))
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// A program's name without its folder, and an interpreter's without its version.
fn name(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    let versionless = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if is_in(INTERPRETERS, versionless) { versionless } else { name }
}

/// What follows the flags at the start of `args`, with any variables and durations among them.
fn after_flags(mut args: &[String]) -> &[String] {
    while let [first, rest @ ..] = args {
        let is_number = first.starts_with(|c: char| c.is_ascii_digit());
        if !(first.starts_with(['-', '+']) || first.contains('=') || is_number) {
            break;
        }
        let takes_value = is_in(VALUE_FLAGS, first) && rest.len() > 1;
        args = &rest[usize::from(takes_value)..];
    }
    args
}

/// The command that wrappers such as `timeout 60` and `uv run` start.
pub fn unwrapped(mut words: &[String]) -> &[String] {
    while let [program, args @ ..] = words {
        let (program, operands) = (name(program), after_flags(args));
        let is_launch = is_in(LAUNCHERS, program)
            && operands.first().is_some_and(|word| is_in(LAUNCH_WORDS, word));
        let module = args.iter().take(4).position(|arg| arg == "-m");
        words = match operands {
            _ if program == "command" && operands.len() < args.len() => break,
            _ if is_in(WRAPPERS, program) => operands,
            _ if let (Some(at), "python" | "pypy" | "py") = (module, program) => &args[at + 1..],
            [word, ..] if word == "run" && is_in(TASK_RUNNERS, program) => break,
            // The name of a container comes before its command.
            [_, rest @ ..] if is_launch && program.starts_with("docker") => {
                after_flags(rest).get(1..).unwrap_or_default()
            }
            [word, ..] if program == "docker" && word == "compose" => {
                match after_flags(&operands[1..]) {
                    [word, rest @ ..] if is_in(LAUNCH_WORDS, word) => {
                        after_flags(rest).get(1..).unwrap_or_default()
                    }
                    _ => break,
                }
            }
            [_, rest @ ..] if is_launch => after_flags(rest),
            _ => break,
        };
    }
    words
}

/// The script of `sh -c SCRIPT`.
pub fn inner_script(words: &[String]) -> Option<&str> {
    let [program, flag, script, ..] = words else { return None };
    let is_shell = matches!(name(program), "sh" | "bash" | "zsh");
    (is_shell && flag.starts_with('-') && flag.ends_with('c')).then_some(script)
}

/// `words` are [`unwrapped`].
pub fn runs_tests(words: &[String]) -> bool {
    let [path, args @ ..] = words else { return false };
    let (program, operands) = (name(path), after_flags(args));
    let operand = |at: usize| operands.get(at).map_or("", String::as_str);
    let has = |list: &str| args.iter().any(|arg| is_in(list, arg));
    match program {
        _ if has(RUNS_NOTHING) => false,
        "go" if has("-c") => false,
        "vitest" if is_in("list bench", operand(0)) => false,
        "cargo" if operand(0) == "nextest" => is_in("run r", operand(1)),
        "node" | "tsx" if has("--test") => true,
        "mvn" | "mvnw" => has("test verify package install integration-test"),
        "gradle" | "gradlew" => {
            let is_test = |task: &String| task.ends_with("test") || task.ends_with("Test");
            !has("-x --exclude-task") && (has("check build") || args.iter().any(is_test))
        }
        _ if is_in(RUNNERS, program) => true,
        _ if is_in(WITH_SUBCOMMAND, program) => operand(0) == "test",
        "make" | "just" | "rake" => operands.iter().any(|task| is_test_task(task)),
        "yarn" if operand(0) == "workspace" => is_test_task(operand(2)),
        _ if is_in(TASK_RUNNERS, program) => {
            let is_run = is_in("run run-script", operand(0));
            let task = if is_run { after_flags(&operands[1..]) } else { operands };
            task.first().is_some_and(|task| is_test_task(task))
                || runs_tests(task) && (is_run || is_in(RUNNERS, operand(0)))
        }
        _ if is_in(INTERPRETERS, program) => {
            !has("-c -e -n -l --check") && (runs_tests(operands) || is_test_script(operand(0)))
        }
        _ => path.contains('/') && is_test_script(path),
    }
}

fn is_test_task(task: &str) -> bool {
    let mut parts = task.split([':', '-', '_']);
    let is_path = task.contains(['/', '.', '=']);
    !is_path
        && parts.clone().any(|part| is_in("test tests spec", part))
        && !parts.any(|part| is_in(OTHER_TASKS, part))
}

/// A script that runs a project's tests, by its name. One named `test_x.py` may only define them.
fn is_test_script(path: &str) -> bool {
    let stem = name(path).split('.').next().unwrap_or_default();
    is_in("run_tests run-tests runtests", stem) || name(path) == "test.sh"
}

pub fn has_time_limit(words: &[String]) -> bool {
    words.iter().any(|word| is_in("timeout gtimeout", word))
}

pub fn keeps_going(words: &[String]) -> bool {
    words.iter().any(|word| is_in(KEEPS_GOING, word))
}

/// Whether it only prepares for the next command, and hardly ever fails.
pub fn is_setup(words: &[String]) -> bool {
    words.first().is_none_or(|it| is_in("cd pushd export unset set source . echo printf", it))
}

/// Whether it changes tracked files that it need not name.
pub fn rewrites_files(words: &[String]) -> bool {
    let [program, args @ ..] = words else { return false };
    let has = |list: &str| args.iter().any(|arg| is_in(list, arg));
    match (name(program), after_flags(args).first()) {
        ("git", Some(word)) if word == "reset" => has("--hard"),
        ("git", Some(word)) => {
            is_in(GIT_EDITS, word)
                && !has("-b -B -c list show drop clear --staged --check --cached")
        }
        (program, _) => program == "patch",
    }
}

/// Whether it changes the files that it names.
pub fn changes_operands(words: &[String]) -> bool {
    let [program, args @ ..] = words else { return false };
    let is_in_place = |arg: &String| arg.starts_with("-i") || arg.starts_with("-pi");
    is_in("mv cp rm tee", name(program))
        || is_in("sed perl", name(program)) && args.iter().any(is_in_place)
}

/// The operands of `rm` or `git rm`.
pub fn removed(words: &[String]) -> &[String] {
    match words {
        [program, operands @ ..] if name(program) == "rm" => operands,
        [program, word, operands @ ..] if name(program) == "git" && word == "rm" => operands,
        _ => &[],
    }
}
