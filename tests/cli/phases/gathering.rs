//! Gathering in a real project: the throwaway layer, other processes, and `gov try`.

mod sealed;

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use super::read_only::{gather, methods};
use super::*;
use crate::sandbox::{skip, skip_without_confinement};

fn has_layer() -> bool {
    let said = gather(&Sandbox::new(), "overlay", &[], "true").exits(0).stderr;
    let works = said.contains("kernel (overlay)");
    if !works {
        skip_without_confinement(&format!("there is no overlay here:\n{said}"));
    }
    works
}

/// The layers that are kept in `GOV_DIR`.
fn layers(sandbox: &Sandbox) -> usize {
    let names = fs::read_dir(&sandbox.state).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with("gov-layer-")).count()
}

/// Puts a script on a `PATH`, which it returns.
fn install(sandbox: &Sandbox, name: &str, script: &str) -> String {
    let file = sandbox.write(sandbox.home.join("bin").join(name), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    format!("{}/bin:{}", sandbox.home.display(), shell(sandbox, "printf %s \"$PATH\""))
}

/// Runs two phases. While the first one waits, `other` runs outside it.
fn with_another_process(sandbox: &Sandbox, method: &str, other: &str) -> Ran {
    let script = "if [ $GOV_PHASE = gather ]; then echo Plan > \"$GOV_FINDINGS\"; touch ~/sync/ready; \
        until [ -e ~/sync/done ]; do sleep 0.02; done; else touch executed; fi";
    fs::create_dir(sandbox.home.join("sync")).unwrap();
    let mut run = sandbox.command(&["run", "--two-phase", "--approve", "yes", "--", "sh", "-c"]);
    run.arg(script).env("GOV_CONFINE", method);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| Ran::of(&mut run));
        while !sandbox.home.join("sync/ready").exists() && !running.is_finished() {
            std::thread::sleep(Duration::from_millis(10));
        }
        shell(sandbox, &format!("trap 'touch ~/sync/done' EXIT; {other}"));
        running.join().unwrap()
    })
}

#[test]
fn a_test_that_builds_into_the_workspace_passes_and_nothing_lasts() {
    if !has_layer() {
        return;
    }
    let mut sandbox = repository();
    // Each of these characters means something in the options or the table of mounts.
    let odd = sandbox.root.join("my app, v1:\\x");
    fs::rename(std::mem::replace(&mut sandbox.work, odd.clone()), odd).unwrap();
    sandbox.write("build/stale/out", "old");
    let test = "set -e; [ -e build/out ] && echo fresh && exit; rm -r build; mkdir -p build/locked; \
        cp app.py build/out; echo new >> app.py; chmod 0 build/locked; echo built";
    sandbox.write("test.sh", test);
    let before = tree(&sandbox);
    let script = "if [ $GOV_PHASE = gather ]; then for n in 1 2; do \
        gov step shell 'sh test.sh' > /dev/null && sh test.sh; done; echo Plan > \"$GOV_FINDINGS\"; \
        else ls build; ls \"$GOV_DIR\" | grep gov-layer; cat app.py; fi";
    let ran = sandbox.run(&["--two-phase", "--approve", "yes", "--allow", "sh test.sh"], script);
    assert_eq!(ran.says("throwaway layer").stdout, "built\nfresh\nstale\nold\n");
    assert_eq!((tree(&sandbox), layers(&sandbox)), (before, 0));
}

#[test]
fn the_layer_of_a_killed_run_is_deleted_by_the_next() {
    if !has_layer() {
        return;
    }
    let sandbox = repository();
    assert_eq!(gather(&sandbox, "overlay", &[], "touch new; kill -KILL $PPID").status, None);
    assert_eq!((layers(&sandbox), contents(&sandbox, "new")), (1, None));
    // The inner `gov` must spare the layer that is in use.
    let ran = gather(&sandbox, "overlay", &[], "echo kept > new; gov try -- true; cat new");
    assert_eq!((ran.exits(0).stdout.as_str(), layers(&sandbox)), ("kept\n", 0));
}

#[test]
fn what_another_process_changes_is_named_and_the_run_goes_on() {
    for method in methods() {
        let sandbox = repository();
        let other =
            "echo saved > app.py; echo x > server.log; git update-ref refs/remotes/o/x HEAD";
        let ran = with_another_process(&sandbox, method, other).exits(0).says("changed meanwhile");
        ran.says("app.py (modified)").says("server.log (created)").says("git's refs");
        assert_eq!(contents(&sandbox, "app.py").unwrap(), "saved\n");
        assert_eq!(sandbox.gov(&["diff", "--names"]).stdout, "created  executed\n");
    }
}

#[test]
fn a_change_that_the_kernel_would_not_have_stopped_may_be_the_command_s() {
    with_another_process(&repository(), "none", "echo saved > app.py").exits(123);
    if methods().contains(&"landlock") {
        gather(&repository(), "landlock", &[], "chmod +x app.py").exits(123).says("app.py");
    }
}

#[test]
fn an_agent_s_own_files_do_not_end_the_run() {
    let script = "mkdir -p .opencode/node_modules/a; touch .opencode/package.json .opencode/node_modules/a/b";
    let sandbox = repository();
    sandbox.write(".opencode/plugin.js", "");
    gather(&sandbox, "none", &[], script).exits(0).says(".opencode/package.json");
    gather(&sandbox, "none", &[], "touch .opencode/package.json.js").exits(123);
}

#[test]
fn a_refusal_offers_gov_try_under_every_method() {
    if !has_layer() {
        return;
    }
    let script = "gov step shell 'python3 x.py'; gov try -- true";
    for method in methods().into_iter().chain(["none"]) {
        let ran = gather(&repository(), method, &[], script).exits(0).says("READ_ONLY:");
        let ran = ran.says("\ngov try -- python3 x.py\n");
        assert_eq!(ran.stderr.contains("sealed with no throwaway layer"), method == "landlock");
    }
}

#[test]
fn gemini_cli_is_kept_out_of_a_user_namespace_if_it_has_an_administrator() {
    if rustix::process::geteuid().is_root() {
        return skip("root needs no user namespace");
    }
    let sandbox = repository();
    let path = install(&sandbox, "gemini", "ls -ln \"$GEMINI_CLI_SYSTEM_SETTINGS_PATH\"");
    for command in [&["gemini", "-p", "Look"][..], &["sh", "-c", "gemini -p Look"]] {
        let mut run = sandbox.command(&["run", "--read-only", "--"]);
        run.args(command).env("PATH", &path).env("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "/etc/passwd");
        let ran = Ran::of(&mut run).exits(0).says("Gemini CLI would ignore /etc/passwd");
        assert_eq!(ran.stdout.split_whitespace().nth(2), Some("0"), "{ran:?}");
    }
}

#[test]
fn codex_is_made_read_only_if_its_sandbox_does_not_start_under_the_layer() {
    if !has_layer() {
        return;
    }
    let sandbox = repository();
    for (trial, folder, guard, mode) in [
        ("exit 1", ".", "codex-sandbox", "-s read-only"),
        ("exit 70", ".", "overlay", "-s workspace-write"),
        ("exit 70", "..", "overlay", "-s read-only"),
    ] {
        let path = install(&sandbox, "codex", &format!("[ $1 = sandbox ] && {trial}; echo \"$*\""));
        let mut run = sandbox.command(&["run", "--read-only", "--", "codex", "exec", "-C", folder]);
        run.args(["-s", "workspace-write", "Look"]).env("PATH", path).stdin(Stdio::null());
        Ran::of(&mut run).exits(0).says(&format!("kernel ({guard})")).says(mode);
    }
}
