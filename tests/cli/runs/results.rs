//! The rule's use of results, as a program that calls `gov step` meets it.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Each function takes one step and prints one mark: `.` if it went ahead, `N` if it brought a note of a
/// stall, and `L` or `S` if it was refused for a loop or a stall.
const STEPS: &str = r#"
    mark() { case $1 in PLANNING_LOOP*) printf L;; NO_PROGRESS*run.) printf S;; NO_PROGRESS*) printf N;; '') printf .;; *) printf '%s' "$1";; esac; }
    step() { result=$1; shift; mark "$({ gov step "$@" && gov step done $failed --result "$result"; } 2>&1)"; }
    fails() { failed=--failed; "$@"; failed=; }
    sh() { step "$2" shell "$1"; }
    look() { step "text of $1" read "$1"; }
    plan() { for item; do set -- "$@" --item "$item"; shift; done; step ok plan "$@"; }
"#;

#[track_caller]
fn marks_with(flags: &[&str], script: &str) -> (String, Sandbox) {
    let sandbox = Sandbox::new();
    (sandbox.run(flags, &format!("{STEPS}{script}")).stdout, sandbox)
}

#[track_caller]
fn marks(script: &str) -> String {
    marks_with(&[], script).0
}

fn stalls(sandbox: &Sandbox) -> Vec<Value> {
    let ledger = sandbox.text_of(sandbox.only_ledger());
    let records = ledger.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    records.filter(|it| it["type"] == "stall").map(|it| it["steps"].clone()).collect()
}

#[test]
fn healthy_ways_to_keep_a_plan_are_never_refused() {
    for (script, steps) in [
        ("for n in 1 2 3 4; do look $n; plan $(seq $n); done", 8),
        ("plan a b; for n in 1 2 3; do look $n; plan $(seq -f '[x]%g' $n) more$n; done", 7),
        ("for p in a b c d; do sh \"echo todo > $p/TODO.md\"; done", 4),
        ("for p in a b c d; do sh \"cd $p && echo todo > TODO.md\"; done", 4),
        (
            "for n in 1 2 3 4 5; do sh 'sleep 30'; sh 'gh run view 1' queued; sh \"echo $n >> TODO.md\"; done",
            15,
        ),
        (
            "gov step prompt 'Improve plan.md.'; for n in 1 2 3 4; do look $n; sh \"echo $n > PLAN.md\"; done",
            8,
        ),
        (
            "for n in 1 2 3 4; do look $n; plan $(seq $n); sh \"echo $n >> TODO.md\"; sh \"echo and $n >> TODO.md\"; done",
            16,
        ),
        ("for n in 1 2 3 4; do sh \"sed -i s/a/$n/ PLAN.md\"; sh 'cat PLAN.md' $n; done", 8),
        ("for n in 1 2; do fails step unread plan $n; step ok plan $n; done", 4),
        ("for n in 1 2 3 4 5; do sh \"bd create 'task $n'\" $n; done", 5),
    ] {
        assert_eq!(marks(script), ".".repeat(steps), "{script}");
    }
}

#[test]
fn an_execution_that_brings_nothing_new_buys_no_plan() {
    for (between, expected) in [
        ("fails step 'no match' write a.py$n", "....L"),
        ("sh true", "....L"),
        ("fails sh 'npm test' \"1 failed in 0.${n}s\"", "......L"),
        ("sh 'touch x'", "......L"),
        ("sh 'python -c \"print(1)\"' 1", "......L"),
        ("fails sh 'npm test' \"$n failed\"", "........"),
        ("gov step run tests; printf .", "........"),
    ] {
        let marks = marks(&format!("for n in 1 2 3 4; do plan $n; {between}; done"));
        assert_eq!(&marks[..expected.len()], expected, "{between}");
    }
}

#[test]
fn more_ways_to_plan_are_counted() {
    for script in [
        "for n in 1 2 3; do sh \"echo $n > docs/superpowers/plans/login.md\"; done",
        "for n in 1 2 3; do sh \"echo $n > IMPLEMENTATION_PLAN.md\"; done",
        "for name in PLAN PLAN_v2 plan-final; do sh \"echo $name > $name.md\"; done",
        "for n in 1 2 3; do sh \"bd create 'task $n'\" $n; look $n > /dev/null; done",
        "look a > /dev/null; gov step prompt 'Implement PLAN.md'; for n in 1 2 3; do sh \"echo $n > PLAN.md\"; done",
        "for n in 1 2 3; do look same > /dev/null; plan $(seq $n); done",
    ] {
        assert_eq!(marks(script), "..L", "{script}");
    }
}

#[test]
fn no_endless_run_of_planning_escapes() {
    let waits = marks("for n in $(seq 24); do sh 'sleep 1' > /dev/null; plan $(seq $n); done");
    assert_eq!(waits, ".".repeat(22) + "LL");
    assert_eq!(marks("for n in $(seq 24); do sh \"echo x > $n.plan.md\"; done"), waits);
    let edits = "gov step prompt 'Implement PLAN.md'; for n in $(seq 41); do sh \"sed -i s/a/$n/ PLAN.md\"; done";
    assert_eq!(marks(edits), ".".repeat(40) + "L");
}

#[test]
fn a_stall_brings_a_note_then_refusals_then_the_stop() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&[], &format!("{STEPS} for n in $(seq 9); do look a; done"));
    assert_eq!(ran.exits(121).stdout, "...NSSSSS");
    assert_eq!(stalls(&sandbox), [json!([2, 3, 4])]);
}

#[test]
fn the_note_names_the_call_and_its_tool() {
    let script = "for n in 1 2 3 4; do gov step --tool open read a.py; echo text | gov step done --result -; done";
    Sandbox::new().run(&[], script).exits(0).says("NO_PROGRESS: ").says("Repeated call: open a.py");
}

#[test]
fn circles_failing_edits_and_commands_that_do_nothing_are_stalls() {
    for (script, expected) in [
        ("for n in 1 2 3; do look a; look b; look c; done", ".....NSSS"),
        ("for n in 1 2 3 4; do sh \"echo $n\" $n; done", "..NS"),
        ("for n in 1 2 3 4 4 4 4 4; do fails step 'no match' write $n; done", "......NS"),
        ("for n in $(seq 9); do sh 'npm test' passed; done", ".......N."),
        ("for n in $(seq 9); do sh 'tmux send-keys Down'; done", ".......N."),
        ("for n in 1 2 3 4 5; do fails sh make \"took ${n}s\"; done", "...NS"),
    ] {
        assert_eq!(marks(script), expected, "{script}");
    }
}

#[test]
fn something_new_a_wait_or_a_person_ends_a_stall() {
    for cure in ["look b", "sh 'sleep 5'", "step ok write a", "gov step prompt; printf ."] {
        let script = format!("for n in 1 2 3 4 5; do look a; done; {cure}; look a");
        assert_eq!(marks(&script), "...NS..", "{cure}");
    }
}

#[test]
fn changing_results_waits_and_work_that_is_repeated_are_no_stall() {
    for step in [
        "sh 'cat log' $n",
        "sh 'sleep 1; cat log' same",
        "sh 'gh run watch 1' same",
        "sh 'npm test' $((n / 8))",
        "sh 'tmux send-keys Down' $((n / 8))",
        "sh 'echo $HOME'$n $n",
        "gov step read a && gov step done && printf .",
        "gov step shell true && printf .",
    ] {
        assert_eq!(marks(&format!("for n in $(seq 8); do {step}; done")), "........", "{step}");
    }
}

#[test]
fn on_stall_follows_on_loop_unless_it_is_given() {
    let script = "for n in 1 2 3 4 5; do look a; done";
    for (flags, expected, outcome) in [
        (&["--on-loop", "report"][..], ".....", "finished"),
        (&["--on-loop", "report", "--on-stall", "refuse"], "...NS", "finished"),
        (&["--on-stall", "stop"], "...NS", "stopped"),
    ] {
        let (marks, sandbox) = marks_with(flags, script);
        assert_eq!((&*marks, stalls(&sandbox).len()), (expected, 1), "{flags:?}");
        assert_eq!(sandbox.latest_stats()["outcome"], outcome);
    }
}

#[test]
fn the_manual_s_worked_example_gives_the_verdicts_that_it_shows() {
    let (page, sandbox) = (include_str!("../../../docs/concepts/budget.md"), Sandbox::new());
    let example = page.split("\n## ").find(|part| part.starts_with("An example")).unwrap();
    let blocks: Vec<&str> = example.split("```").collect();
    let count = "; gov status --json >> counts\n";
    sandbox.run(&[], &blocks[1].trim_start_matches("sh\n").replace('\n', count)).exits(0);
    let (log, counts) = (sandbox.gov(&["log", "--json"]).stdout, sandbox.text_of("counts"));
    let values = |text| serde_json::Deserializer::from_str(text).into_iter::<Value>().flatten();
    let row = |(step, status): (Value, Value)| {
        let [kind, verdict] = ["kind", "verdict"].map(|field| step[field].as_str().unwrap());
        format!(
            "| {} | `{kind}` | {} | {verdict}",
            step["step"], status["budget"]["plan_iterations"]
        )
    };
    let shown = blocks[2].lines().filter(|line| line.contains("| `"));
    let shown: Vec<&str> = shown.map(|line| line.rsplit_once(" | ").unwrap().0).collect();
    assert_eq!(values(&log).zip(values(&counts)).map(row).collect::<Vec<_>>(), shown);
    sandbox.gov(&["check"]).exits(1).says(blocks[3].trim_start_matches("text\n").trim());
}

#[test]
fn a_project_below_a_folder_named_plans_has_ordinary_files() {
    let mut sandbox = Sandbox::new();
    sandbox.work = sandbox.root.join("plans/project");
    sandbox.write("README.md", "");
    sandbox.run(&[], "gov step shell \"echo x > $PWD/README.md\"").exits(0);
    assert_eq!(sandbox.recorded_steps()[0]["kind"], "write");
}

#[test]
fn while_gathering_only_an_agent_s_own_plans_may_be_written() {
    let script =
        "for file in /tmp/PLAN.md ~/other/TODO.md '~/.config/TODO.md' ~/.claude/plans/a.md; do
        gov step shell \"rm $file\" 2> /dev/null; printf $?; done";
    assert_eq!(Sandbox::new().run(&["--read-only"], script).stdout, "3330");
}
