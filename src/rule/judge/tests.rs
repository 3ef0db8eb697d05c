mod stalls;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::config::Settings;
use crate::rule::event::{Call, Done};
use crate::rule::record::Usage;
use crate::rule::result::CallResult;
use crate::rule::stall::Sign;

fn event() -> impl Strategy<Value = Event> {
    let call = |action| Event::Call(Call::new(None, "tool", action));
    let shell = |command: &str| call(Action::Shell(command.into()));
    prop::sample::select(vec![
        call(Action::Plan(Vec::new())),
        call(Action::Plan(Vec::new())),
        call(Action::NewTask("a".into())),
        call(Action::Ask),
        shell("echo a > PLAN.md"),
        shell("git status"),
        shell("make"),
        Event::Done(Done::default()),
        Event::Done(Done { denied: true, ..Done::default() }),
        Event::Done(Done { result: Some(CallResult::FAILED), ..Done::default() }),
        Event::Asking,
        Event::ReplyEnd,
        Event::TurnEnd,
    ])
}

fn judge() -> Judge {
    let classifier = Arc::new(Settings::default().classifier(&[], Vec::new()));
    Judge::new(classifier, &Header { max_plan_updates: 2, ..Header::default() })
}

/// The answers to events that each come at some time, after some tokens were spent.
fn answers(events: impl Iterator<Item = (Event, i64, u64)>) -> Vec<Answer> {
    let mut judge = judge();
    let handle = |(mut event, seconds, tokens)| {
        let at = Time::from_timestamp_secs(seconds).unwrap();
        let actor = judge.actor(at, Source::default(), &event::Actor::root("a"));
        judge.record(at, Entry::Usage(Usage { input: tokens, output: tokens, ..Usage::default() }));
        if let Event::Done(done) = &mut event {
            done.ran_ms = Some(seconds.unsigned_abs());
        }
        judge.handle(at, actor, event)
    };
    events.map(handle).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_amount_of_time_or_tokens_changes_a_verdict(events in prop::collection::vec((event(), 0..100_000_000_000i64, any::<u64>()), 0..80)) {
        let at_once_and_free = events.iter().map(|(event, ..)| (event.clone(), 0, 0));
        prop_assert_eq!(answers(at_once_and_free), answers(events.clone().into_iter()));
    }
}

#[test]
fn gov_s_own_messages_are_known_again_in_a_transcript() {
    let quoted =
        |message: String| messages::refusal_in(&format!("Tool execution blocked: {message}"));
    assert_eq!(quoted(messages::planning_loop(3, 2, false)), Some(Refusal::PlanningLoop));
    assert_eq!(quoted(crate::rule::read_only::message("it writes", true)), Some(Refusal::ReadOnly));
    assert_eq!(
        quoted(messages::repeat_refused(Sign::Replies, &"é".repeat(400))),
        Some(Refusal::NoProgress)
    );
    assert_eq!(
        quoted(messages::no_progress(Sign::Replies, "cat a")),
        None,
        "a note refuses nothing"
    );
    assert_eq!(quoted("error: no variable PLANNING_LOOP: see the docs".into()), None);
}

#[test]
fn what_the_judge_remembers_does_not_grow_with_the_session() {
    let (mut judge, at) = (judge(), Time::default());
    let actor = judge.actor(at, Source::default(), &event::Actor::root("a"));
    let mut size_after = |steps: std::ops::Range<u32>| {
        for n in steps {
            let commands =
                [format!("cat {n}"), format!("echo {n} > {n}/PLAN.md"), format!("make {n}")];
            for command in commands {
                judge.handle(at, actor, Event::Call(Call::new(None, "sh", Action::Shell(command))));
                let result = Some(CallResult::exact(false, ""));
                judge.handle(at, actor, Event::Done(Done { result, ..Done::default() }));
            }
            judge.handle(
                at,
                actor,
                Event::Call(Call::new(None, "sh", Action::Aside("never ends"))),
            );
        }
        serde_json::to_vec(&judge.save()).unwrap().len()
    };
    let (early, late) = (size_after(0..640), size_after(640..2560));
    assert!(late < early + early / 20, "{early} bytes, then {late}");
}
