//! A machine with no user namespaces.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use super::no_namespaces::{Machine, as_on};
use super::*;

const CURE: &str = "To allow them";

fn sealed(sandbox: &Sandbox, machine: Machine, script: &str) -> Ran {
    Ran::of(as_on(machine, &mut sandbox.command(&["try", "--", "sh", "-c", script])))
}

#[test]
fn every_change_fails_and_the_cure_is_named() {
    let Some(sandbox) = project() else { return };
    let _server = UnixListener::bind(sandbox.home.join("socket")).unwrap();
    let mut neighbour = sandbox.program("sleep").arg("60").spawn().unwrap();
    let python = |code: &str| format!("python3 -c 'import os, socket; {code}'");
    let changes = [
        "(echo x > app.py)".into(),
        "touch app.py".into(),
        "touch ~/new".into(),
        "rm -f app.py".into(),
        "mv app.py $TMPDIR".into(),
        "ln app.py $TMPDIR/link".into(),
        "chmod +x app.py".into(),
        format!("kill {}", neighbour.id()),
        python(r#"os.truncate("app.py", 0)"#),
        python(r#"os.setxattr("app.py", "user.a", b"b")"#),
        python(r#"socket.socket(type=socket.SOCK_DGRAM)"#),
        python(r#"socket.socket(socket.AF_UNIX).connect(os.environ["HOME"] + "/socket")"#),
    ];
    let skipped = python(r#"f = os.open("app.py", 0); os.fchmod(f, 0); os.utime(f)"#);
    let script =
        changes.map(|change: String| format!("{change} && echo {}", change.len())).join("; ");
    let before = tree(&sandbox);
    for machine in [Machine::Docker, Machine::Ubuntu] {
        let ran = sealed(&sandbox, machine, &format!("{script}; {skipped}; cat app.py; exit 7"));
        let ran = ran.exits(7).says("writes outside $TMPDIR fail").says(CURE);
        assert_eq!((ran.stdout, tree(&sandbox)), ("old\n".into(), before.clone()));
    }
    assert!(neighbour.try_wait().unwrap().is_none());
    neighbour.kill().and_then(|()| neighbour.wait()).unwrap();
}

#[test]
fn it_has_a_temporary_folder_and_leaves_nothing_running() {
    let Some(sandbox) = project() else { return };
    // The output ends only once `sleep` has.
    let script =
        "set -e; cd $TMPDIR; touch a; cp $OLDPWD/app.py b; mv b c; cat c; (setsid sleep 600 &)";
    assert_eq!(sealed(&sandbox, Machine::Docker, script).exits(0).stdout, "old\n");
    assert_eq!(sh(&sandbox, "ls \"$GOV_DIR\""), "");
}

#[test]
fn doctor_gives_the_line_that_would_allow_them() {
    let Some(sandbox) = project() else { return };
    let mut doctor = sandbox.command(&["doctor"]);
    assert!(!Ran::of(doctor.env("PATH", "")).stdout.contains(CURE));
    let ran = Ran::of(as_on(Machine::Ubuntu, &mut doctor));
    ran.says("`gov try` works with no throwaway layer").says(CURE);
}

#[test]
fn a_codex_whose_sandbox_cannot_start_is_not_run_unless_that_is_off() {
    let Some(sandbox) = project() else { return };
    let script = "#!/bin/sh\ncase \"$*\" in sandbox*full-access*) exit 70;; sandbox*) exit 1;; esac; echo \"$*\"";
    let codex = sandbox.write(sandbox.home.join("codex"), script);
    fs::set_permissions(&codex, fs::Permissions::from_mode(0o755)).unwrap();
    let run = |flag| {
        let args = ["run", "--read-only", "--", codex.to_str().unwrap(), "exec", flag, "Look"];
        Ran::of(as_on(Machine::Docker, &mut sandbox.command(&args)))
    };
    let refused = run("--full-auto").exits(125).says("codex-sandbox cannot start").says(CURE);
    assert_eq!(refused.stdout, "");
    run("--yolo").says("kernel (landlock)").says("exec --yolo Look");
}
