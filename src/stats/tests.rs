//! Properties that hold for any records. Worked examples are among the tests of the commands.

use chrono::TimeDelta;
use clap::ValueEnum;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::groups::{self, By};
use super::sums::{Figures, Seconds};
use super::*;
use crate::config::Settings;
use crate::history::Session;
use crate::kind::Kind;
use crate::ledger::Ledger;
use crate::rule::event::Refusal;
use crate::rule::record::{Actor, Entry, Outcome, Record, Step, Usage};
use crate::rule::step::{Phase, Time};

fn step() -> impl Strategy<Value = Entry> {
    let kinds = vec![Kind::Plan, Kind::Progress, Kind::Read, Kind::Write, Kind::Run];
    let rare = || prop::bool::weighted(0.15);
    (0..4u32, prop::sample::select(kinds), rare(), rare(), 1..4u32).prop_map(
        |(actor, kind, over, asks, streak)| {
            Entry::Step(Step {
                step: 0,
                actor,
                kind,
                tool: String::new(),
                summary: String::new(),
                reason: String::new(),
                call: None,
                refused: over.then_some(Refusal::PlanningLoop),
                stopped: false,
                update: over.then_some(3),
                streak: over.then_some(streak),
                piece: false,
                over,
                asks,
                ..Step::default()
            })
        },
    )
}

fn usage() -> impl Strategy<Value = Entry> {
    let models = prop::sample::select(vec![Some("gpt-5"), Some("unpriced"), None]);
    let steps = prop::collection::vec(0..25u32, 0..5);
    (models, steps, prop::array::uniform5(0..5000u64)).prop_map(|(model, steps, counts)| {
        let [input, cache_read, cache_write, output, reasoning] = counts;
        let (model, reasoning) = (model.map(String::from), Some(reasoning.min(output)));
        let blank = Usage::default();
        Entry::Usage(Usage {
            model,
            steps,
            input,
            cache_read,
            cache_write,
            output,
            reasoning,
            summed: input % 7 == 0,
            ..blank
        })
    })
}

/// Also what no run would write: unknown steps and actors, and actors that are their own ancestors.
fn entry() -> impl Strategy<Value = Entry> {
    let actor = (0..4u32, prop::option::of(0..4u32), prop::option::of(Just("claude".to_owned())));
    let done = (0..25u32, prop::bool::weighted(0.2), prop::option::of(0..9000u64));
    let phase = prop::sample::select(vec![Phase::Gather, Phase::Execute]);
    prop_oneof![
        10 => step(),
        8 => done.prop_map(|(step, denied, ran_ms)| Entry::Done(crate::rule::record::Done { step, denied, ran_ms, ..Default::default() })),
        4 => usage(),
        3 => actor.prop_map(|(actor, parent, agent)| {
            Entry::Actor(Actor { actor, id: actor.to_string(), parent, agent, transcript: None })
        }),
        2 => (0..4u32).prop_map(|actor| Entry::Prompt { actor }),
        2 => (0..4u32).prop_map(|actor| Entry::TurnEnd { actor, interrupted: false }),
        2 => Just(Entry::Asking),
        1 => phase.prop_map(|phase| Entry::Phase { phase, guards: Vec::new(), fixed: true }),
        2 => (prop::option::of(0..4u32), "[ab]").prop_map(|(actor, name)| Entry::Branch { actor, name: Some(name) }),
        1 => Just(Entry::End { outcome: Outcome::Paused, exit_status: None }),
    ]
}

/// Each record comes up to five seconds after the one before, now and then half a day; `least` may be negative.
fn ledger(least: i64) -> impl Strategy<Value = Ledger> {
    let gap = prop_oneof![30 => least..5000, 1 => Just(43_200_000i64)];
    (prop::collection::vec((gap, entry()), 0..70), any::<bool>()).prop_map(
        |(entries, full_screen)| {
            let mut ledger = Ledger::default();
            ledger.header.full_screen = full_screen;
            let (mut at, mut steps) = (ledger.header.started_at, 0);
            for (gap, mut entry) in entries {
                if let Entry::Step(step) = &mut entry {
                    steps += 1;
                    step.step = steps;
                }
                at += TimeDelta::milliseconds(gap);
                ledger.records.push(Record { at, entry });
            }
            ledger
        },
    )
}

fn breakdown(ledger: &Ledger, replayed: bool) -> Breakdown<'_> {
    Aggregator::new(&Settings::default(), Time::default()).breakdown(ledger, replayed)
}

fn millis(seconds: f64) -> i64 {
    (seconds * 1000.0).round() as i64
}

fn parts(seconds: Seconds) -> [i64; 5] {
    let Seconds { planning, gathering, execution, waiting, other, .. } = seconds;
    [planning, gathering, execution, waiting, other].map(millis)
}

/// The figures that must add up over any split.
fn additive(figures: &Figures, loops: u64) -> Vec<i64> {
    let tokens = figures.tokens.unwrap_or_default().kinds();
    let counts = figures.steps.named().map(|(_, count)| count).into_iter();
    let counts = counts.chain(tokens).chain([loops, figures.cycles]).map(|count| count as i64);
    counts.chain(parts(figures.seconds)).collect()
}

fn sum(all: impl Iterator<Item = Vec<i64>>) -> Option<Vec<i64>> {
    all.reduce(|sum, next| sum.iter().zip(next).map(|(a, b)| a + b).collect())
}

#[test]
fn a_night_of_silence_in_a_transcript_is_waiting_and_in_a_ledger_is_work() {
    let records = r#"[
        {"at": "1970-01-01T00:00:05Z", "type": "step", "step": 1, "actor": 0, "kind": "write", "tool": "", "summary": "", "reason": ""},
        {"at": "1970-01-01T08:00:05Z", "type": "done", "step": 1}
    ]"#;
    let ledger = Ledger { records: serde_json::from_str(records).unwrap(), ..Ledger::default() };
    let split = |replayed| parts(breakdown(&ledger, replayed).stats().figures.seconds);
    assert_eq!(split(true), [0, 0, 5000, 28_800_000, 0]);
    assert_eq!(split(false), [0, 0, 28_805_000, 0, 0]);
}

#[test]
fn closing_a_session_again_changes_its_outcome_and_not_its_time() {
    let records = r#"[
        {"at": "1970-01-01T00:00:05Z", "type": "end", "outcome": "finished"},
        {"at": "1970-01-02T00:00:00Z", "type": "usage_unknown", "reason": ""},
        {"at": "1970-01-02T00:00:00Z", "type": "gap", "reason": ""},
        {"at": "1970-01-02T00:00:00Z", "type": "end", "outcome": "reverted"}
    ]"#;
    let records = serde_json::from_str(records).unwrap();
    let mut ledger = Ledger { records, ..Ledger::default() };
    let stats = breakdown(&ledger, false).stats();
    assert_eq!(stats.outcome, Outcome::Reverted);
    assert_eq!(parts(stats.figures.seconds), [0, 0, 0, 0, 5000]);
    ledger.records[0].entry = Entry::End { outcome: Outcome::Paused, exit_status: None };
    let paused = breakdown(&ledger, false).stats();
    assert_eq!(parts(paused.figures.seconds), [0, 0, 0, 86_395_000, 5000]);
}

proptest! {
    #![proptest_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn the_five_parts_add_up_to_the_time_that_passed_though_the_clock_goes_back(ledger in ledger(-3000)) {
        let timed = ledger.records.iter().filter(|record| !matches!(record.entry, Entry::Usage(_) | Entry::Branch { .. }));
        let times: Vec<Time> = [ledger.header.started_at].into_iter().chain(timed.map(|it| it.at)).collect();
        let passed: i64 = times.windows(2).map(|pair| (pair[1] - pair[0]).num_milliseconds().max(0)).sum();
        let seconds = breakdown(&ledger, false).stats().figures.seconds;
        prop_assert_eq!((parts(seconds).iter().sum::<i64>(), millis(seconds.wall)), (passed, passed));
    }

    #[test]
    fn a_transcript_lasts_until_its_latest_record_whatever_their_order(ledger in ledger(-3000)) {
        let start = ledger.header.started_at;
        let timed = ledger.records.iter().filter(|record| !matches!(record.entry, Entry::Branch { .. }));
        let latest = timed.map(|record| record.at).fold(start, Time::max);
        let seconds = breakdown(&ledger, true).stats().figures.seconds;
        prop_assert_eq!(parts(seconds).iter().sum::<i64>(), (latest - start).num_milliseconds());
    }

    #[test]
    fn no_token_is_lost_or_doubled_when_replies_are_split_over_steps(ledger in ledger(0)) {
        let billed = sum(ledger.records.iter().filter_map(|record| match &record.entry {
            Entry::Usage(it) => {
                let kinds = [it.input, it.cache_read, it.cache_write, it.output, it.reasoning?];
                Some(kinds.map(|count| count as i64).into())
            }
            _ => None,
        }));
        let kinds = |it: Tokens| it.kinds().into_iter().chain(it.reasoning).map(|n| n as i64).collect();
        let breakdown = breakdown(&ledger, false);
        let figures = breakdown.stats().figures;
        let by = figures.tokens_by_activity;
        let all = by.iter().flat_map(|by| [by.planning, by.gathering, by.execution, by.other]);
        prop_assert!(all.clone().all(|tokens| tokens.reasoning <= Some(tokens.output)));
        prop_assert_eq!(&sum(all.map(kinds)), &billed);
        prop_assert_eq!(figures.tokens.map(kinds), billed);
        let in_rows: u64 = breakdown.rows().filter_map(|row| row.total_tokens).sum();
        prop_assert_eq!(by.map(|by| by.other.total + in_rows), figures.tokens.map(|it| it.total));
    }

    #[test]
    fn the_causes_add_up_to_the_tokens_and_the_cost(ledgers in prop::collection::vec(ledger(-3000), 1..3)) {
        let aggregator = Aggregator::new(&Settings::default(), Time::default());
        let stats = |ledger| {
            let breakdown = aggregator.breakdown(ledger, false);
            let why = breakdown.why(&Session::default(), &breakdown.contexts(&[]));
            session::Stats { why: Some(why.into()), ..breakdown.stats() }
        };
        let totals = listing::Totals::of(&ledgers.iter().map(stats).collect::<Vec<_>>());
        let causes = totals.why.unwrap().causes;
        let tokens = causes.as_ref().map(|all| all.iter().map(|it| it.tokens).sum::<u64>());
        prop_assert_eq!(tokens, totals.figures.tokens.map(|it| it.total));
        let cost: f64 = causes.iter().flatten().filter_map(|it| it.cost_usd).sum();
        prop_assert!((cost - totals.figures.cost_usd.unwrap_or(0.0)).abs() < 1e-8);
    }

    #[test]
    fn groups_and_phases_add_up_to_the_session(ledger in ledger(0)) {
        let breakdown = breakdown(&ledger, false);
        let stats = breakdown.stats();
        let whole = Some(additive(&stats.figures, stats.loops.len() as u64));
        for by in By::value_variants() {
            let groups = groups::merge(breakdown.parts(*by));
            prop_assert_eq!(&sum(groups.iter().map(|it| additive(&it.figures, it.loops))), &whole);
        }
        if !stats.phases.is_empty() {
            prop_assert_eq!(sum(stats.phases.iter().map(|it| additive(&it.figures, it.loops))), whole);
        }
    }

    #[test]
    fn a_session_narrowed_to_a_branch_is_that_branchs_group(ledger in ledger(0)) {
        let (whole, session) = (breakdown(&ledger, false), Session::default());
        let groups = groups::merge(whole.parts_and_why(By::Branch, &session, &whole.contexts(&[])));
        let tokens = |why: why::Why| why.causes.iter().flatten().map(|it| it.tokens).sum::<u64>();
        for group in groups.into_iter().filter(|group| group.key.is_some()) {
            let ledger = Ledger { only_branch: group.key, ..ledger.clone() };
            let narrowed = breakdown(&ledger, false);
            let sums = narrowed.sums();
            prop_assert_eq!(additive(&sums.figures(), sums.loops), additive(&group.figures, group.loops));
            let total = group.figures.tokens.unwrap_or_default().total;
            prop_assert_eq!(tokens(narrowed.why(&session, &narrowed.contexts(&[]))), total);
            prop_assert_eq!(group.why.map(tokens), Some(total));
        }
    }

    #[test]
    fn no_amount_of_time_or_tokens_changes_the_result_of_a_check(ledger in ledger(0)) {
        let mut slow = ledger.clone();
        for record in &mut slow.records {
            record.at += (record.at - ledger.header.started_at) * 1000;
            if let Entry::Usage(usage) = &mut record.entry {
                (usage.input, usage.output) = (u64::MAX, u64::MAX);
            }
        }
        let [before, after] = [&ledger, &slow].map(|ledger| {
            let check = check::Check::new(vec![breakdown(ledger, false).check()], Vec::new(), 0, None);
            (check.exit_status, check.loops)
        });
        prop_assert_eq!(before, after);
    }
}
