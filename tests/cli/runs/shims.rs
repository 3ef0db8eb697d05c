//! What `gov` puts first on `PATH`, beside programs that stand in for an agent themselves.

use std::os::unix::fs::PermissionsExt;

use crate::sandbox::{Ran, Sandbox};

/// Installs each program in a folder of its own, in this order, and runs a script with those on `PATH`.
fn run_with(programs: &[(&str, &str)], script: &str) -> Ran {
    let (sandbox, mut path) = (Sandbox::new(), String::new());
    for (at, (name, body)) in programs.iter().enumerate() {
        let program = sandbox.write(format!("bin{at}/{name}"), format!("#!/bin/sh\n{body}\n"));
        std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
        path += &format!("{}:", program.parent().unwrap().display());
    }
    Ran::of(sandbox.command(&["run", "--", "sh", "-c", script]).env("PATH", path + "/usr/bin:/bin"))
}

/// Starts the first other `claude` on `PATH`, with one more flag.
fn stand_in(start: &str) -> String {
    format!(
        r#"[ $# -lt 20 ] || exit 99
        IFS=:; for bin in $PATH; do
            [ -x "$bin/claude" ] && [ "$bin/claude" != "$0" ] && break
        done
        {start} "$bin/claude" --wrapped "$@"
        exit $?"#
    )
}

#[test]
fn a_stand_in_that_looks_for_the_real_agent_runs_once_and_reaches_it() {
    for start in ["exec", ""] {
        let real = r#"echo "$@"; [ "$2" = nested ] || sh -c 'claude nested; :'"#;
        let ran = run_with(&[("claude", &stand_in(start)), ("claude", real)], "claude task");
        assert_eq!(ran.exits(0).stdout, "--wrapped task\n--wrapped nested\n", "{start}");
    }
}

#[test]
fn a_stand_in_with_nothing_behind_it_is_not_found() {
    run_with(&[("claude", &stand_in("exec"))], "claude").exits(127).says("command not found");
}

#[test]
fn node_has_a_shim_only_where_codex_is_installed_and_never_below_an_agent() {
    let (node, which) = (("node", r#"echo "node: $*""#), "command -v node | grep -c gov-run-");
    assert_eq!(run_with(&[node], which).stdout, "0\n");
    let script = format!("{which}; node codex.js exec; codex");
    assert_eq!(run_with(&[node, ("codex", which)], &script).stdout, "1\nnode: codex.js exec\n0\n");
}
