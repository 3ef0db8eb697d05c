//! Whose time it is.

use serde_json::json;

use super::ledger::Ledger;

/// Planning, gathering, execution, waiting and other.
fn parts(ledger: Ledger) -> [f64; 5] {
    let seconds = &ledger.stats()["seconds"];
    ["planning", "gathering", "execution", "waiting", "other"]
        .map(|it| seconds[it].as_f64().unwrap())
}

#[test]
fn thinking_is_charged_to_the_step_that_it_led_to() {
    let run = Ledger::claude("s").prompt(2).step(7, "plan").done(8, 1).step(18, "run").done(48, 2);
    assert_eq!(parts(run.turn_end(51, 0).end(52, "finished")), [6.0, 0.0, 40.0, 0.0, 6.0]);
}

#[test]
fn a_programs_step_with_no_end_lasts_until_its_next() {
    let run = Ledger::program("s").step(1, "plan").step(4, "read").step(9, "write");
    assert_eq!(parts(run.end(20, "finished")), [4.0, 5.0, 11.0, 0.0, 0.0]);
}

#[test]
fn steps_that_run_at_once_share_the_time() {
    let run = Ledger::claude("s").step(0, "read").step(0, "run").done(10, 1).done(30, 2);
    assert_eq!(parts(run.end(30, "finished")), [0.0, 5.0, 25.0, 0.0, 0.0]);
}

#[test]
fn a_subagents_time_goes_to_its_steps_and_not_to_the_call_that_started_it() {
    let child = json!({"actor": 1, "id": "sub", "parent": 0, "agent": "claude"});
    let run = Ledger::claude("s").step(2, "read").add(6, "actor", child);
    let run = run.step(6, "run").with(json!({"actor": 1})).done(26, 2).turn_end(29, 1).done(29, 1);
    assert_eq!(parts(run.end(29, "finished")), [0.0, 5.0, 24.0, 0.0, 0.0]);
}

#[test]
fn a_subagents_step_with_no_end_does_not_swallow_the_idle_time_after_the_turn() {
    let child = json!({"actor": 1, "id": "sub", "parent": 0, "agent": "claude"});
    let run = Ledger::claude("s").add(0, "actor", child).step(1, "run").with(json!({"actor": 1}));
    let run = run.turn_end(5, 0).prompt(105).end(105, "finished");
    assert_eq!(parts(run), [0.0, 0.0, 5.0, 100.0, 0.0]);
}

#[test]
fn a_permission_prompt_is_waiting_but_for_the_time_that_the_tool_ran() {
    let asked = Ledger::claude("s").step(1, "run").asking(1).done(61, 1);
    let timed = asked.clone().with(json!({"ran_ms": 10_000}));
    assert_eq!(parts(timed.end(61, "finished")), [0.0, 0.0, 11.0, 50.0, 0.0]);
    assert_eq!(parts(asked.end(61, "finished")), [0.0, 0.0, 1.0, 60.0, 0.0]);
}

#[test]
fn a_call_that_was_denied_did_not_run() {
    let run = Ledger::claude("s").step(1, "run").done(9, 1).with(json!({"denied": true}));
    assert_eq!(parts(run.step(9, "read").done(9, 2).end(9, "finished")), [0.0, 8.0, 1.0, 0.0, 0.0]);
}

#[test]
fn a_question_and_the_time_between_turns_are_waiting() {
    let run = Ledger::claude("s").prompt(0).step(3, "read").with(json!({"asks": true})).done(33, 1);
    let run = run.turn_end(35, 0).prompt(135).step(139, "write").done(140, 2);
    assert_eq!(parts(run.end(140, "finished")), [0.0, 3.0, 5.0, 130.0, 2.0]);
}

#[test]
fn the_hour_after_a_turn_that_was_cut_short_is_not_execution() {
    let run = Ledger::claude("s").prompt(0).step(3, "run").prompt(3603).end(3603, "finished");
    assert_eq!(parts(run), [0.0, 0.0, 3.0, 3600.0, 0.0]);
}

#[test]
fn before_the_first_prompt_and_after_the_last_turn_only_a_full_screen_agent_waits() {
    let run = Ledger::claude("s").prompt(20).turn_end(25, 0).end(100, "finished");
    assert_eq!(parts(run.clone()), [0.0, 0.0, 0.0, 0.0, 100.0]);
    assert_eq!(parts(run.header(json!({"full_screen": true}))), [0.0, 0.0, 0.0, 95.0, 5.0]);
}

#[test]
fn time_goes_on_after_the_clock_is_set_back() {
    let run = Ledger::claude("s").step(5, "read").done(-3600, 1).step(-3590, "run").done(-3580, 2);
    assert_eq!(parts(run.end(-3580, "finished")), [0.0, 5.0, 20.0, 0.0, 0.0]);
}

#[test]
fn a_pause_for_approval_is_waiting_and_each_phase_has_its_own_time_and_tokens() {
    let run = Ledger::silent("s").phase(1, "gather").with(json!({"guards": ["hook"]}));
    let run = run.add(2, "actor", json!({"actor": 0, "id": "c", "agent": "claude"})).prompt(2);
    let run = run.step(6, "read").done(7, 1).turn_end(9, 0).asking(10).end(10, "paused");
    let run = run.phase(1010, "execute").prompt(1012).step(1020, "write").done(1021, 2);
    // Tokens are saved at the end, each with the time of its reply.
    let run =
        run.usage(6, &[1], 100).usage(9, &[], 200).usage(1020, &[2], 1000).end(1022, "finished");
    assert_eq!(parts(run.clone()), [0.0, 5.0, 9.0, 1000.0, 8.0]);
    let stats = run.stats();
    let phases = stats["phases"].as_array().unwrap().iter();
    let phases = phases.map(|it| {
        json!([it["phase"], it["guards"], it["seconds"]["wall"], it["tokens"]["output"]])
    });
    assert_eq!(
        Vec::from_iter(phases),
        [json!(["gather", ["hook"], 1010.0, 300]), json!(["execute", [], 12.0, 1000])]
    );
}
