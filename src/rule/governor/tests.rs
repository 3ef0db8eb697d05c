use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::rule::plans::PlanChange;
use crate::rule::result::CallResult;
use crate::rule::step::Status::{self, Done, InProgress, Pending as Open};

/// A move, and the hash of its call.
type Step = (Move, u64);

fn plan(items: &[(u64, Status)]) -> Step {
    (PlanChange::Set(items.to_vec()).into(), 0)
}

fn status(task: u64, status: Status) -> Step {
    (PlanChange::SetStatus { task, status, reworded: false }.into(), 0)
}

fn rewrite() -> Step {
    (PlanChange::Unknown.into(), 0)
}

fn new_task() -> Step {
    (PlanChange::NewTask.into(), 0)
}

fn read(what: u64) -> Step {
    (Work::Read.into(), what)
}

fn read_plan() -> Step {
    (Work::ReadPlan.into(), 0)
}

fn write() -> Step {
    (Work::Write.into(), 0)
}

fn run_code() -> Step {
    (Work::Run.into(), 0)
}

struct Run {
    governor: Governor,
    step: u32,
    may_not_execute: bool,
    pending: Vec<Pending>,
}

impl Run {
    fn new(on_loop: OnLoop, marks_replies: bool) -> Self {
        let mut governor =
            Governor::new(Limits { max_plan_updates: 2, on_loop, on_stall: on_loop });
        governor.add_actor(None, marks_replies);
        governor.add_actor(Some(0), marks_replies);
        governor.add_actor(None, marks_replies);
        Self { governor, step: 0, may_not_execute: false, pending: Vec::new() }
    }

    fn plain() -> Self {
        Self::new(OnLoop::Refuse, false)
    }

    fn rule(&mut self, actor: usize, (step, call): Step) -> Ruling {
        self.step += 1;
        if !self.governor.marks_replies(actor) {
            self.governor.end_reply(actor, false);
        }
        let (identity, may_not_execute) =
            (Identity { call, ..Identity::default() }, self.may_not_execute);
        let context = Context { step: self.step, identity, may_not_execute, ..Context::default() };
        let kind = if let Move::Other(work) = step { Some((work.kind(), None)) } else { None };
        let mut ruling = self.governor.rule(actor, step, context);
        self.pending.extend(ruling.pending.take());
        Ruling { kind: ruling.kind.or(kind), ..ruling }
    }

    fn finish(&mut self, actor: usize, step: u32, result: Option<CallResult>, denied: bool) {
        let pending = self.pending.extract_if(.., |it| it.step == step).next().unwrap();
        self.governor.finish(actor, pending, result, denied);
    }

    /// One word a move: the kind or the update's count, with `!` for a refusal and `!!` for a stop.
    fn play_as(&mut self, actor: usize, moves: impl IntoIterator<Item = Step>) -> String {
        let word = |ruling: Ruling| {
            let name =
                ruling.update.map_or(ruling.kind.unwrap().0.to_string(), |it| it.count.to_string());
            name + ["", "!", "!!"][ruling.verdict as usize]
        };
        moves.into_iter().map(|step| word(self.rule(actor, step))).collect::<Vec<_>>().join(" ")
    }

    fn play(&mut self, moves: impl IntoIterator<Item = Step>) -> String {
        self.play_as(0, moves)
    }
}

#[test]
fn the_third_update_is_refused_until_an_execution() {
    let moves = [rewrite(), read(1), rewrite(), read(2), rewrite(), rewrite()];
    let mut run = Run::plain();
    assert_eq!(run.play(moves), "1 read 2 read 3! 4!");
    assert_eq!(run.play([write(), rewrite()]), "write 1");
}

#[test]
fn only_forward_moves_of_the_same_text_are_progress() {
    let moves = [
        plan(&[(1, Open), (2, Open)]),
        plan(&[(1, InProgress), (2, Open)]),
        plan(&[(1, Done), (2, InProgress)]),
        plan(&[(1, Done), (2, InProgress)]),
        plan(&[(1, Open), (2, Done)]),
    ];
    assert_eq!(Run::plain().play(moves), "1 progress progress 2 3!");
}

#[test]
fn an_empty_plan_sent_again_is_an_update() {
    assert_eq!(Run::plain().play([plan(&[]), plan(&[]), plan(&[])]), "1 2 3!");
}

#[test]
fn a_refused_plan_is_not_the_one_compared_with() {
    let moves = [
        plan(&[(1, Open)]),
        plan(&[(2, Open)]),
        plan(&[(3, Open)]),
        plan(&[(3, Done)]),
        plan(&[(2, Done)]),
    ];
    assert_eq!(Run::plain().play(moves), "1 2 3! 4! progress");
}

#[test]
fn twenty_pieces_in_a_row_are_one_update() {
    let expected =
        [["1"; 20].join(" "), ["2"; 20].join(" "), "3! 3! 3! 3! 3!!".to_owned()].join(" ");
    assert_eq!(Run::plain().play(vec![new_task(); 45]), expected);
}

#[test]
fn progress_joins_pieces_and_a_read_parts_them() {
    let moves = [new_task(), status(1, Done), new_task(), read(1), status(1, Open)];
    assert_eq!(Run::plain().play(moves), "1 progress 1 read 2");
}

#[test]
fn calls_that_move_nothing_add_up_to_updates() {
    let idle: [Vec<Step>; 3] = [
        vec![status(1, Open); 60],
        (0..60).map(|id| status(id, Done)).collect(),
        vec![(PlanChange::Tick(7).into(), 0); 61],
    ];
    for moves in idle {
        assert_eq!(Run::plain().play(moves).replace("progress ", ""), "1 2 3!");
    }
}

#[test]
fn ticking_off_real_tasks_is_free() {
    let mut run = Run::plain();
    for _ in 0..100 {
        run.play([new_task(), write()]);
    }
    let ticks = (0..100).flat_map(|id| [status(id, InProgress), status(id, Done)]);
    assert_eq!(run.play(ticks), ["progress"; 200].join(" "));
}

#[test]
fn a_denied_execution_resets_nothing() {
    let mut run = Run::plain();
    run.play([rewrite(), rewrite(), write(), run_code()]);
    run.finish(0, 3, None, true);
    assert_eq!(run.governor.updates(0), 0, "the second execution still stands");
    run.finish(0, 4, None, true);
    assert_eq!(
        run.rule(0, rewrite()).update,
        Some(Update { count: 3, streak: 1, piece: false, over: true })
    );
}

#[test]
fn a_call_that_the_agent_rejects_as_invalid_resets_nothing() {
    let mut run = Run::plain();
    run.play([rewrite(), rewrite()]);
    let context = Context { step: 3, invalid: true, ..Context::default() };
    let pending = run.governor.rule(0, Work::Run.into(), context).pending.unwrap();
    run.governor.finish(0, pending, Some(CallResult::masked(true, "no such flag")), false);
    assert_eq!(run.play([rewrite()]), "3!");
}

#[test]
fn a_denial_does_not_reach_back_past_an_execution_that_ran() {
    let mut run = Run::plain();
    run.play([rewrite(), rewrite(), write(), rewrite(), run_code()]);
    run.finish(0, 3, None, false);
    run.finish(0, 5, None, true);
    assert_eq!(run.governor.updates(0), 1);
}

#[test]
fn where_nothing_may_run_a_new_read_resets_the_count() {
    let mut run = Run { may_not_execute: true, ..Run::plain() };
    let update = rewrite;
    let moves = [update(), update(), read(1), update(), read(1), update(), read_plan(), update()];
    assert_eq!(run.play(moves), "1 2 read 1 read 2 read 3!");
    run.governor.prompted(0);
    assert_eq!(run.play([update(), update(), read(1), update()]), "1 2 read 1");
}

#[test]
fn a_subagent_counts_alone_and_its_execution_resets_its_parent() {
    let mut run = Run::plain();
    for actor in 0..3 {
        assert_eq!(run.play_as(actor, [rewrite(), rewrite()]), "1 2");
    }
    run.rule(1, write());
    assert_eq!([0, 1, 2].map(|actor| run.governor.updates(actor)), [0, 0, 2]);
    run.finish(1, 7, None, true);
    assert_eq!([0, 1, 2].map(|actor| run.governor.updates(actor)), [2, 2, 2]);
    run.rule(0, write());
    assert_eq!([0, 1, 2].map(|actor| run.governor.updates(actor)), [0, 2, 2]);
}

#[test]
fn one_marked_reply_is_one_refusal() {
    let mut run = Run::new(OnLoop::Refuse, true);
    assert_eq!(run.play(vec![rewrite(); 9]), "1 2 3! 4! 5! 6! 7! 8! 9!");
    let next_reply = |_| {
        run.governor.end_reply(0, true);
        run.play([rewrite()])
    };
    assert_eq!([(); 4].map(next_reply), ["10!", "11!", "12!", "13!!"]);
}

#[test]
fn the_other_modes_stop_at_once_or_refuse_nothing() {
    assert_eq!(Run::new(OnLoop::Stop, false).play(vec![rewrite(); 3]), "1 2 3!!");
    let mut run = Run::new(OnLoop::Report, false);
    assert_eq!(run.play(vec![rewrite(); 8]), "1 2 3 4 5 6 7 8");
    assert!(run.rule(0, rewrite()).update.unwrap().over);
}

#[derive(Clone, Debug)]
enum Happening {
    Step(Step),
    /// An execution that the agent's own permissions deny.
    Denied,
    Prompt,
    ReplyEnd,
}

fn change() -> impl Strategy<Value = PlanChange> {
    let state = || prop::sample::select(vec![Open, InProgress, Done]);
    prop_oneof![
        prop::collection::vec((0..2u64, state()), 0..3).prop_map(PlanChange::Set),
        Just(PlanChange::Unknown),
        Just(PlanChange::NewTask),
        any::<bool>().prop_map(|advances| PlanChange::Piece { advances }),
        (0..3u64, state(), any::<bool>())
            .prop_map(|(task, status, reworded)| PlanChange::SetStatus { task, status, reworded }),
        (0..3u64).prop_map(PlanChange::Tick),
    ]
}

fn happening() -> impl Strategy<Value = Happening> {
    prop_oneof![
        20 => change().prop_map(|change| Happening::Step((change.into(), 0))),
        4 => (0..4u64).prop_map(|what| Happening::Step(read(what))),
        1 => Just(Happening::Step(write())),
        2 => Just(Happening::Denied),
        1 => Just(Happening::Prompt),
        2 => Just(Happening::ReplyEnd),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// The updates are counted here from the moves alone. No result is reported, so nothing is a finding.
    #[test]
    fn no_sequence_gets_a_third_update_through(events in prop::collection::vec((0..3usize, happening()), 0..200), marks: bool) {
        let mut run = Run::new(OnLoop::Refuse, marks);
        let (mut through, mut pieces) = ([0; 3], [0; 3]);
        for (actor, event) in events {
            let resets = matches!(event, Happening::Prompt | Happening::Step((Move::Other(Work::Write), _)));
            match event {
                Happening::Step(step) => {
                    let is_piece = matches!(&step.0, Move::Planning(it) if matches!(it.change, PlanChange::NewTask | PlanChange::Piece { .. } | PlanChange::SetStatus { .. }));
                    let ruling = run.rule(actor, step);
                    let kind = ruling.kind.unwrap().0;
                    prop_assert!(ruling.verdict == Verdict::Allowed || kind == Kind::Plan);
                    match kind {
                        Kind::Plan if is_piece && (1..20).contains(&pieces[actor]) => pieces[actor] += 1,
                        Kind::Plan => {
                            pieces[actor] = is_piece.into();
                            through[actor] += u32::from(ruling.verdict == Verdict::Allowed);
                        }
                        Kind::Progress => {}
                        _ => pieces[actor] = 0,
                    }
                }
                Happening::Denied => {
                    run.rule(actor, (Work::Run.into(), run.step.into()));
                    run.finish(actor, run.step, None, true);
                    pieces[actor] = 0;
                }
                Happening::Prompt => run.governor.prompted(actor),
                Happening::ReplyEnd => drop(run.governor.end_reply(actor, true)),
            }
            for reset in [actor, if actor == 1 { 0 } else { actor }].into_iter().filter(|_| resets) {
                (through[reset], pieces[reset]) = (0, 0);
            }
            prop_assert!(through[actor] <= 2);
        }
    }

    /// Whatever excuses it has: a plan of its own each time, a new finding before it, or its own failure.
    #[test]
    fn every_endless_run_of_planning_is_stopped(cycle in prop::collection::vec((change(), any::<[bool; 4]>()), 1..6)) {
        let mut run = Run::plain();
        let is_stopped = cycle.iter().cycle().take(20_000).any(|(change, [own_plan, named, finds, fails])| {
            if *finds {
                run.governor.reported(0);
            }
            let plan = if *own_plan { run.step.into() } else { 0 };
            let ruling = run.rule(0, (Move::Planning(Planning { plan, named: *named, change: change.clone() }), run.step.into()));
            if let Some(mut pending) = run.pending.pop() {
                pending.identity.file_tool = Some(true);
                run.governor.finish(0, pending, Some(CallResult::exact(*fails, "")), false);
            }
            ruling.verdict == Verdict::Stopped
        });
        prop_assert!(is_stopped);
    }
}
