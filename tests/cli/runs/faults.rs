//! When things go wrong around a run, the agent goes on, the user is told, and `gov check` does not pass.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use super::{signal, until};
use crate::sandbox::{GOV, Ran, Sandbox};

const THREE_PLANS: &str = "gov step plan; gov step plan; gov step plan";
const A_WRITE: &str = r#"{"hook_event_name":"PreToolUse","tool_name":"Write","tool_input":{"file_path":"a","content":"@"}}"#;

/// Numbers that look random and are the same in every run.
fn scattered(n: u64, below: u64) -> u64 {
    (n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % below
}

/// Four hooks at a time, each noting the calls that were answered. Some are killed in flight.
const HOOKS: &str = r#"for lane in a b c d; do (n=0; while :; do n=$((n+1))
    echo '{"hook_event_name":"PreToolUse","tool_name":"Read","tool_use_id":"'$lane$n'"}' > $lane
    if [ $lane = d ]; then gov hook claude < d & kill -9 $!; wait
    else gov hook claude < $lane 2> $lane.err && ! test -s $lane.err && echo $lane$n >> answered; fi
    done) & done; wait"#;

#[test]
fn kills_lose_and_double_no_answered_step() {
    kill_at_random(60);
}

#[test]
#[ignore = "takes a minute; .ci/run runs it"]
fn a_thousand_kills_lose_and_double_no_answered_step() {
    kill_at_random(1000);
}

fn kill_at_random(rounds: u64) {
    let mut answered_in_all = 0;
    for round in 0..rounds {
        let sandbox = Sandbox::new();
        let mut run = sandbox.command(&["run", "--", "sh", "-c", HOOKS]);
        let mut gov = run
            .env("TMPDIR", &sandbox.root)
            .process_group(0)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        if round % 4 > 0 {
            until(|| sandbox.work.join("answered").exists());
        }
        std::thread::sleep(Duration::from_micros(scattered(round, 8000)));
        match round % 2 {
            0 => signal(&gov, Signal::KILL),
            _ => kill_process_group(Pid::from_child(&gov), Signal::KILL).unwrap(),
        }
        gov.wait().unwrap();
        let _ = kill_process_group(Pid::from_child(&gov), Signal::KILL);

        let (answered, log) = (sandbox.text_of("answered"), sandbox.gov(&["stats", "--json"]));
        if log.status != Some(0) {
            assert!(answered.is_empty() && log.stderr.contains("no session"), "{log:?}");
            continue;
        }
        let ledger = sandbox.text_of(sandbox.only_ledger());
        let records = ledger.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let calls: Vec<String> =
            records.filter_map(|record| record["call"].as_str().map(String::from)).collect();
        assert_eq!(calls.iter().collect::<HashSet<_>>().len(), calls.len(), "a step is doubled");
        assert_eq!(log.json()["steps"]["read"], calls.len());
        assert!(
            answered.lines().all(|call| calls.iter().any(|recorded| recorded == call)),
            "a step is lost"
        );
        answered_in_all += answered.lines().count();
    }
    assert!(answered_in_all as u64 >= rounds * 3 / 4);
}

#[test]
fn a_disk_that_fills_up_does_not_end_the_run() {
    let sandbox = Sandbox::new();
    // A limit on the size of files fails writes as a full disk does, and needs no privilege.
    // It is 32 or 64 KiB, by the shell: the agents' hooks fit, and a ledger of these steps does not.
    let folder = "some/".repeat(38);
    let script =
        format!("for n in $(seq 220); do gov step read {folder}$n || exit 9; done; {THREE_PLANS}");
    let mut run = sandbox.program("sh");
    Ran::of(run.args(["-c", "trap '' XFSZ; ulimit -f 64; exec gov run -- sh -c \"$0\"", &script]))
        .exits(3)
        .says("could not be written");
    assert_eq!(sandbox.latest_stats()["outcome"], "interrupted");
    sandbox.gov(&["check"]).exits(2);
}

#[test]
fn a_session_that_cannot_be_stored_does_not_let_the_one_before_pass_in_its_place() {
    let sandbox = Sandbox::new();
    let gov = |args: &[&str]| Ran::of(sandbox.command(args).env("TMPDIR", &sandbox.root));
    gov(&["run", "--", "gov", "step", "write"]).exits(0);
    gov(&["check"]).exits(0);
    gov(&["run", "--", "sh", "-c", "gov step write; rm \"$GOV_DIR\"/sessions/$GOV_SESSION.jsonl"])
        .exits(0)
        .says("deleted during the run");
    gov(&["check"]).exits(2).says("could not be written");
}

#[test]
fn a_deleted_or_unwritable_state_folder_leaves_the_run_governed() {
    let sandbox = Sandbox::new();
    let gov = |args: &[&str]| Ran::of(sandbox.command(args).env("TMPDIR", &sandbox.root));
    gov(&["run", "--", "sh", "-c", &format!("rm -r \"$GOV_DIR\"; {THREE_PLANS}")])
        .exits(3)
        .says("deleted during the run");
    gov(&["check"]).exits(2);
    // A file in the folder's place stops root as well.
    sandbox.write(&sandbox.state, "");
    gov(&["run", "--", "sh", "-c", THREE_PLANS]).exits(3).says("cannot write the ledger");
    gov(&["check"]).exits(2);
}

#[test]
fn a_run_needs_no_home_and_no_short_paths() {
    let sandbox = Sandbox::new();
    let long = sandbox.root.join(vec!["a-long-name".repeat(15); 5].join("/"));
    fs::create_dir_all(&long).unwrap();
    let gov = |args: &[&str]| {
        Ran::of(sandbox.command(args).env_remove("HOME").env("GOV_DIR", &long).env("TMPDIR", &long))
    };
    gov(&["run", "--", "sh", "-c", THREE_PLANS]).exits(3);
    gov(&["check"]).exits(1);
}

#[test]
fn clients_that_say_nothing_or_nonsense_hold_up_nobody() {
    let sandbox = Sandbox::new();
    let script = format!(
        "printf %s $GOV_SOCKET > socket; touch ready; until test -e go; do sleep 0.01; done; {THREE_PLANS}"
    );
    let mut gov = sandbox.start_run(&script);
    let connect = || UnixStream::connect(sandbox.text_of("socket")).unwrap();
    let mut clients: Vec<UnixStream> = (0..100).map(|_| connect()).collect();
    clients[0].write_all(b"500 step\n{").unwrap();
    clients[1].write_all(b"\xff\x00\n").unwrap();
    sandbox.write("go", "");
    assert_eq!(gov.wait().unwrap().code(), Some(3));
    sandbox.gov(&["check"]).exits(1);
}

#[test]
fn a_hook_that_gets_no_answer_lets_the_call_through_but_not_while_gathering() {
    let sandbox = Sandbox::new();
    sandbox.write("payload", A_WRITE);
    let script = "gov step write; kill -STOP $PPID; gov hook claude < payload; echo /; GOV_PHASE=gather gov hook claude < payload; kill -CONT $PPID";
    // In a group of its own, since the kernel hangs up on a whole orphaned group that has a stopped member.
    let mut run = sandbox.command(&["run", "--", "sh", "-c", script]);
    let ran = Ran::of(run.process_group(0)).exits(0).says("goes ahead ungoverned");
    assert!(ran.stdout.starts_with("/\n") && ran.stdout.contains("READ_ONLY:"), "{ran:?}");
    sandbox.gov(&["check"]).exits(2).says("did not answer in time");
}

#[test]
fn a_binary_that_is_replaced_or_removed_in_mid_run_goes_on_governing() {
    let sandbox = Sandbox::new();
    let installed = sandbox.root.join("gov");
    Ran::of(sandbox.program("cp").arg(GOV).arg(&installed)).exits(0);
    let script =
        "gov step plan; rm ../gov; gov step plan; echo 'not a program' > ../gov; gov step plan";
    Ran::of(sandbox.program(&installed).args(["run", "--", "sh", "-c", script])).exits(3);
    sandbox.gov(&["check"]).exits(1);
}

#[test]
fn a_run_whose_folder_was_cleared_away_cannot_pass() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&[], "gov step write; rm -r \"$(dirname \"$GOV_SOCKET\")\"")
        .exits(0)
        .says("hooks could not reach gov");
    sandbox.gov(&["check"]).exits(2);
}

#[test]
fn a_payload_that_cannot_be_judged_is_let_through_and_spoils_the_run() {
    let endless = "head -c 100000000 /dev/zero";
    for payload in
        ["printf ''", "echo '{\"a\":'", "echo '[1]'", "printf '\\377\\376'", "echo {}", endless]
    {
        let sandbox = Sandbox::new();
        let cap = if cfg!(target_os = "linux") { "ulimit -v 200000;" } else { "" };
        let ran = sandbox
            .run(&[], &format!("gov step write; {cap} {payload} | gov hook claude"))
            .exits(0);
        assert_eq!(ran.says("goes ahead ungoverned").stdout, "");
        sandbox.gov(&["check"]).exits(2).says(if payload == endless {
            "limit of 32 MiB"
        } else {
            "could not be understood"
        });
    }
}

#[test]
fn large_and_oddly_encoded_payloads_are_judged() {
    let sandbox = Sandbox::new();
    let (before, after) = A_WRITE.split_once('@').unwrap();
    sandbox.write("large", A_WRITE.replace('@', &"x".repeat(20 << 20)));
    sandbox.write(
        "odd",
        [b"\xef\xbb\xbf", before.as_bytes(), b"\xff\xfe", after.as_bytes(), b"\r\n"].concat(),
    );
    sandbox.run(&[], "gov hook claude < large; gov hook claude < odd").exits(0);
    assert_eq!(sandbox.latest_stats()["steps"]["write"], 2);
    sandbox.gov(&["check"]).exits(0);
}
