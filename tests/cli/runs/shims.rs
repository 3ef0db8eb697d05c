//! What `gov` puts first on `PATH`, beside programs that stand in for an agent themselves.

use crate::sandbox::Sandbox;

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
        let ran = Sandbox::new()
            .run_with(&[("claude", &stand_in(start)), ("claude", real)], "claude task");
        assert_eq!(ran.exits(0).stdout, "--wrapped task\n--wrapped nested\n", "{start}");
    }
}

#[test]
fn a_stand_in_with_nothing_behind_it_is_not_found() {
    Sandbox::new()
        .run_with(&[("claude", &stand_in("exec"))], "claude")
        .exits(127)
        .says("command not found");
}

#[test]
fn node_has_a_shim_only_where_codex_is_installed_and_never_below_an_agent() {
    let (node, which) = (("node", r#"echo "node: $*""#), "command -v node | grep -c gov-run-");
    assert_eq!(Sandbox::new().run_with(&[node], which).stdout, "0\n");
    let script = format!("{which}; node codex.js exec; codex");
    assert_eq!(
        Sandbox::new().run_with(&[node, ("codex", which)], &script).stdout,
        "1\nnode: codex.js exec\n0\n"
    );
}
