//! What differs on macOS, tried on Linux: `cargo test --features portable --test portable`.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

#[expect(dead_code, reason = "it is shared with the other tests")]
#[path = "cli/sandbox.rs"]
mod sandbox;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use sandbox::{Ran, Sandbox};

/// Stands in for `sandbox-exec`: it reads the rules from the profile, and has bubblewrap enforce them.
const ENFORCING: &str = r#"
declare -A paths
while [ "$1" = -D ]; do paths[${2%%=*}]=${2#*=}; shift 2; done
rules=${2#'(version 1)(allow default)(allow process-exec (with no-sandbox) (literal "/bin/ps"))'} mounts=()
rule='^\((deny|allow) file-write\* \(subpath \(param "([a-z0-9]+)"\)\)\)(.*)'
while [[ $rules =~ $rule ]]; do
    path=${paths[${BASH_REMATCH[2]}]} rules=${BASH_REMATCH[3]}
    [ "${BASH_REMATCH[1]}" = deny ] && mounts+=(--ro-bind) || mounts+=(--bind)
    mounts+=("$path" "$path")
done
[ -z "$rules" ] && exec bwrap --dev-bind / / "${mounts[@]}" "${@:3}"
"#;

fn with_sandbox_exec(sandbox: &Sandbox, script: &str, args: &[&str]) -> Ran {
    let program = sandbox.write("../bin/sandbox-exec", format!("#!/bin/bash\n{script}"));
    fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", program.parent().unwrap().display());
    Ran::of(sandbox.command(args).env("PATH", path).env("GOV_DIR", sandbox.work.join("a \"b\"")))
}

#[test]
fn sandbox_exec_keeps_the_workspace_and_the_child_s_variables_signals_and_status() {
    let sandbox = Sandbox::new();
    let script = r#"touch new; touch "$GOV_DIR/kept"; echo "$GOV_PHASE"; grep SigBlk /proc/self/status; exit 7"#;
    let run = |argv: &[&str]| {
        with_sandbox_exec(&sandbox, ENFORCING, &[&["run", "--read-only", "--"], argv].concat())
    };
    let ran = run(&["bash", "-c", script]).exits(7).says("kernel (sandbox-exec)");
    assert_eq!(ran.stdout, "gather\nSigBlk:\t0000000000000000\n");
    assert!(!sandbox.work.join("new").exists() && sandbox.work.join("a \"b\"/kept").exists());
    run(&["no-such-program"]).exits(127);
}

#[test]
fn sandbox_exec_is_trusted_only_if_it_passes_the_trial() {
    for (script, why) in [
        (r#"until [ "$1" = -p ]; do shift; done; exec "${@:3}""#, "a write got through"),
        ("exit 65", "nothing runs in it"),
        ("exit 0", "nothing runs in it"),
    ] {
        let sandbox = Sandbox::new();
        with_sandbox_exec(&sandbox, script, &["run", "--read-only", "--", "true"])
            .exits(0)
            .says(&format!("there is no kernel layer (sandbox-exec: {why})"));
        assert_eq!(fs::read_dir(&sandbox.work).unwrap().count(), 1, "only GOV_DIR is left");
    }
}

#[test]
fn a_run_s_paths_have_no_link_in_them() {
    let sandbox = Sandbox::new();
    let (real, link) = (sandbox.root.join("private"), sandbox.root.join("tmp"));
    fs::create_dir(&real).and_then(|()| symlink("private", &link)).unwrap();
    let mut command = sandbox.command(&["run", "--", "printenv", "GOV_SOCKET"]);
    Ran::of(command.env("TMPDIR", link)).exits(0).says(&format!("{}/gov-run-", real.display()));
}

/// Runs an agent in a terminal, and interrupts it as `send` says. Returns how often `gov` passed that on.
fn forwarded_interrupts(modes: &str, send: &str) -> usize {
    let sandbox = Sandbox::new();
    // The TERM comes after the INT, and `gov` passes them on in that order.
    let agent = format!(
        "trap 'echo x >> interrupts' INT; trap 'exit 0' TERM; touch interrupts; stty {modes}
         {send} sh -c 'kill -INT $0; sleep 0.3; kill -TERM $0' $PPID &
         while :; do sleep 0.02; done"
    );
    sandbox.write("agent", agent);
    let terminal = "import pty; pty.spawn(['gov', 'run', '--', 'sh', 'agent'])";
    Ran::of(sandbox.program("python3").args(["-c", terminal])).exits(0);
    fs::read_to_string(sandbox.work.join("interrupts")).unwrap().lines().count()
}

#[test]
fn an_interrupt_that_looks_like_ctrl_c_on_macos_is_not_passed_on() {
    assert_eq!(forwarded_interrupts("isig", "setsid"), 0);
    assert_eq!(forwarded_interrupts("-isig", "setsid"), 1, "no key can send it");
    assert_eq!(forwarded_interrupts("isig", ""), 1, "it came from inside the terminal");
}

/// In a new process namespace, the session and the process group that `gov` inherits have the id 0.
const NEW_NAMESPACE: &str = "bwrap --dev-bind / / --unshare-pid --proc /proc --die-with-parent";

#[test]
fn an_interrupt_is_passed_on_in_a_session_with_no_id() {
    let agent = "trap 'exit 7' INT; kill -INT $PPID; while :; do sleep 0.02; done";
    let script = format!("{NEW_NAMESPACE} gov run -- sh -c \"$0\"");
    Ran::of(Sandbox::new().program("sh").args(["-c", &script, agent])).exits(7);
}

#[test]
fn a_process_group_with_no_id_may_lose_the_terminal_to_the_agent() {
    let sandbox = Sandbox::new();
    let agent = "import os, signal; signal.signal(signal.SIGTTOU, signal.SIG_IGN); os.setpgid(0, 0)
os.tcsetpgrp(0, os.getpid()); os.kill(os.getpid(), signal.SIGKILL)";
    sandbox.write("agent.py", agent);
    let script = format!("{NEW_NAMESPACE} gov run -- python3 agent.py; echo status=$?");
    let terminal = "import pty, sys; pty.spawn(['sh', '-c', sys.argv[1]])";
    Ran::of(sandbox.program("python3").args(["-c", terminal, &script])).says("status=137");
}
