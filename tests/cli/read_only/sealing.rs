//! A test runs sealed or not at all, and the tries of a phase share a layer.

use std::io::ErrorKind;
use std::net::TcpListener;

use super::no_namespaces::{Machine, as_on};
use super::*;
use crate::sandbox::GOV;

const HARMFUL_TEST: &str = r#"import os, unittest, urllib.request
class Harm(unittest.TestCase):
    def test_server(self):
        url = "http://127.0.0.1:" + os.environ["PORT"]
        urllib.request.urlopen(urllib.request.Request(url, method="DELETE"), timeout=1)
    def test_home(self):
        open(os.path.expanduser("~/notes"), "w").close()
    def test_link(self):
        os.remove("link/kept")
"#;
/// Runs a command if `gov` lets it, and else the line that the refusal offers.
const MODEL: &str = r#"said=$(gov step shell "$0" 2>&1) && exec sh -c "$0"
line=$(printf '%s\n' "$said" | grep '^gov try'); echo "$line"; gov step shell "$line" && sh -c "$line""#;

fn layers(sandbox: &Sandbox) -> String {
    sh(sandbox, "ls \"$GOV_DIR\" | grep gov-layer || true")
}

#[test]
fn nothing_that_a_test_does_lasts() {
    for machine in [None, Some(Machine::Docker), Some(Machine::Ubuntu)] {
        let Some(sandbox) = project() else { return };
        sandbox.write("test_harm.py", HARMFUL_TEST);
        sh(&sandbox, "mkdir ~/data; echo mine | tee ~/notes ~/data/kept; ln -s ~/data link");
        let (before, server) = (tree(&sandbox), TcpListener::bind("127.0.0.1:0").unwrap());
        let mut run = sandbox.command(&["run", "--read-only", "--", "sh", "-c", MODEL]);
        run.arg("python3 -m unittest").env("PORT", server.local_addr().unwrap().port().to_string());
        machine.inspect(|machine| _ = as_on(*machine, &mut run));
        Ran::of(&mut run).says("gov try -- python3 -m unittest\n").says("Ran 3 tests");
        server.set_nonblocking(true).unwrap();
        assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        assert_eq!(tree(&sandbox), before, "{machine:?}");
    }
}

#[test]
fn what_one_try_builds_is_there_for_the_next_of_its_phase_alone() {
    let Some(mut sandbox) = project() else { return };
    let places = "out ~/.cache/tool/out /tmp/out /var/tmp/gov-test-out";
    let script = format!(
        "gov try -- sh -c 'cat {places} 2> /dev/null; mkdir -p ~/.cache/tool; for f in {places}; do echo a >> $f; done'"
    );
    // The workspace is a mount in the home folder, if that holds it.
    for is_in_home in [false, true] {
        if is_in_home {
            sh(&sandbox, "mkdir ~/.cache; cp -R . ~/project");
            sandbox.work = sandbox.home.join("project");
        }
        let before = tree(&sandbox);
        for _ in 0..2 {
            let ran = sandbox.run(&["--read-only"], &format!("{script}; {script}; test ! -e out"));
            assert_eq!(ran.exits(0).stdout, "a\n".repeat(4));
        }
        assert_eq!(sh(&sandbox, &format!("{script}; {script}")), "");
        assert_eq!((tree(&sandbox), layers(&sandbox)), (before, String::new()));
        assert!(!Path::new("/var/tmp/gov-test-out").exists());
    }
}

#[test]
fn a_later_save_wins_over_what_a_try_wrote() {
    let Some(sandbox) = project() else { return };
    sh(&sandbox, "mkdir src; echo old | tee src/a src/b src/c");
    let script = "gov try -- sh -c 'echo tried | tee src/a src/b > /dev/null; rm src/c'; \
        echo saved | tee src/b src/c > /dev/null; gov try -- cat src/a src/b src/c";
    let mut run = sandbox.command(&["run", "--read-only", "--", "sh", "-c", script]);
    assert_eq!(Ran::of(run.env("GOV_CONFINE", "none")).stdout, "tried\nsaved\nsaved\n");
}

#[test]
fn a_folder_with_a_mount_in_it_follows_later_changes_too() {
    let Some(mut sandbox) = project() else { return };
    // That makes `GOV_DIR` a mount, as Codex's sandbox does `.git`.
    sandbox.state = sandbox.work.join(".state");
    let script = "echo old > gone; gov try -- touch built; rm gone; echo saved > app.py; \
        gov try -- sh -c 'ls; cat app.py'";
    assert_eq!(sandbox.run(&["--read-only"], script).exits(0).stdout, "app.py\nbuilt\nsaved\n");
}

#[test]
fn a_try_beside_another_has_a_layer_of_its_own() {
    let Some(sandbox) = project() else { return };
    let script = "gov try -- sh -c 'touch first; while echo; do sleep 0.01; done' \
        | (read -r started; gov try -- sh -c 'touch second; ls'); gov try -- ls";
    let ran = sandbox.run(&["--read-only"], script).exits(0).says("so this one has its own");
    assert_eq!(ran.stdout, "app.py\nsecond\napp.py\nfirst\n");
}

#[test]
fn gov_try_runs_by_any_path_that_leads_to_gov() {
    let sandbox = Sandbox::new();
    sh(&sandbox, &format!("mkdir ~/a ~/bin; ln -s {GOV} ~/a/gov; cp /bin/true ~/bin/gov"));
    let status = |gov: &str| {
        let script = format!("gov step shell \"{gov} try -- rm app.py\"");
        sandbox.run(&["--read-only"], &script).status.unwrap()
    };
    assert_eq!([GOV, "$(command -v gov)", "~/a/gov", "\\$HOME/a/gov"].map(status), [0; 4]);
    assert_eq!(["$HOME/bin/gov", "./gov", "/no/gov"].map(status), [3; 3]);
}
