//! Waves as they run: side by side, with failures, and cut short.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::Project;
use crate::sandbox::Ran;

/// `work` for each of `count` jobs, then `check` for each, then one `test`.
fn jobs(count: usize, work: &str) -> Project {
    let facts = Vec::from_iter((1..=count).map(|job| format!("job({job})")));
    Project::new(format!(
        "facts = {facts:?}\ngoal.achieve = ['checked(?n) for job(?n)', 'tested']\n\
         [[action]]\nname = 'work'\nneeds = ['job(?n)']\ngives = ['done(?n)']\nremoves = ['tested']\n\
         run = '''\n{work}\n'''\n\
         [[action]]\nname = 'check'\nneeds = ['done(?n)']\ngives = ['checked(?n)']\nrun = 'touch checked-$n'\n\
         [[action]]\nname = 'test'\ngives = ['tested']\nrun = 'touch tested'\n"
    ))
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn as_many_actions_run_at_once_as_jobs_allows_and_their_output_stays_apart() {
    // No action can end before three have begun.
    let work = r#"echo "$n begins"; echo + >> "$OUT/log"
        for _ in $(seq 600); do [ "$(grep -c + "$OUT/log")" -ge 3 ] && break; sleep 0.05; done
        echo "$n ends" >&2; echo - >> "$OUT/log""#;
    let project = jobs(7, work);
    let ran = project.approved(&["--jobs", "3"]).exits(0);
    let log = project.out("log");
    let running = log.lines().scan(0, |running, line| {
        *running += if line == "+" { 1 } else { -1 };
        Some(*running)
    });
    assert_eq!(running.max(), Some(3));
    assert_eq!(ran.stdout, "");
    (1..=7).fold(ran, |ran, n| ran.says(&format!("  │ {n} begins\n  │ {n} ends\n")));
}

#[test]
fn a_failure_stops_what_depends_on_it_and_nothing_else() {
    let project = jobs(2, "touch worked-$n; [ $n = 2 ]");
    project
        .approved(&["--jobs", "1"])
        .exits(120)
        .says("failed: work(1). 2 actions depended on that");
    let made = ["checked-1", "checked-2", "tested"].map(|file| project.file(file).is_some());
    assert_eq!(made, [false, true, false]);
}

#[test]
fn a_failure_can_be_reverted() {
    let project = jobs(2, "touch worked-$n; [ $n = 2 ]");
    project.approved(&["--revert-on-fail"]).exits(120);
    assert_eq!(std::fs::read_dir(&project.sandbox.work).unwrap().count(), 1);
    assert_eq!(project.stats()["outcome"], "reverted");
}

#[test]
fn output_cannot_command_a_terminal_or_a_ci_runner() {
    let ran = jobs(1, r"printf '\033[2J\033[31mred\n::error::x\r::error::y ##[error]\n'")
        .approved(&[])
        .exits(0);
    assert!(!ran.stderr.contains(['\x1b', '\r']) && !ran.stderr.contains("\n::"), "{ran:?}");
    ran.says("  │ red\n").says(" ## [error]\n");
}

#[test]
fn a_process_that_an_action_leaves_behind_does_not_hold_up_the_run() {
    let project = jobs(1, "sleep 600 & echo $! > \"$OUT/pid\"");
    let ran = project.approved(&[]);
    let pid = Pid::from_raw(project.out("pid").trim().parse().unwrap()).unwrap();
    kill_process(pid, Signal::KILL).unwrap();
    ran.exits(0);
}

#[test]
fn a_signal_ends_every_action_with_all_that_it_started() {
    let work = r#"trap '' INT TERM; sleep 600 & echo $$ $! >> "$OUT/pids"; wait"#;
    for (signal, work) in [(Signal::INT, work), (Signal::TERM, &work[18..]), (Signal::KILL, work)] {
        let project = jobs(4, work);
        let mut command =
            project.command(&["solve", "playbook.toml", "--approve", "yes", "-j", "3"]);
        // SAFETY: one system call. A test run in the background would pass an ignored INT on to gov.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut gov = command.stderr(Stdio::null()).process_group(0).spawn().unwrap();
        wait_until("three have begun", || project.out("pids").lines().count() == 3);
        kill_process(Pid::from_child(&gov), signal).unwrap();
        assert_eq!(gov.wait().unwrap().signal(), Some(signal.as_raw()));

        let is_gone = |pid: &str| {
            let state =
                Ran::of(project.sandbox.program("ps").args(["-o", "stat=", "-p", pid])).stdout;
            state.trim().is_empty() || state.trim().starts_with('Z')
        };
        wait_until("all have ended", || project.out("pids").split_whitespace().all(is_gone));
        assert_eq!((project.out("pids").lines().count(), project.file("tested")), (3, None));
        assert_eq!(project.stats()["outcome"], "interrupted");
    }
}

#[test]
fn each_action_has_a_plan_budget_of_its_own() {
    let project = jobs(4, "gov step plan one && gov step plan two");
    project.approved(&[]).exits(0);
    assert_eq!(project.stats()["steps"]["plan"], 8);
}

#[test]
fn an_action_that_plans_without_end_stops_the_run() {
    let project = jobs(1, "while :; do gov step plan again; done");
    project.approved(&[]).exits(121).says("PLANNING_LOOP");
    assert_eq!(project.file("tested"), None);
    project.gov(&["check"]).exits(1);
}
