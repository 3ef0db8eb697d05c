use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::rule::step::Status::{Done, InProgress, Pending};

fn plan(items: &[(u64, Status)]) -> Move {
    Move::Plan { place: 0, items: items.to_vec() }
}

fn status(task: u64, status: Status) -> Move {
    Move::SetStatus { task, status }
}

struct Run {
    governor: Governor,
    step: u32,
    may_not_execute: bool,
}

impl Run {
    fn new(on_loop: OnLoop, marks_replies: bool) -> Self {
        let mut governor = Governor::new(2, on_loop);
        governor.add_actor(None, marks_replies);
        governor.add_actor(Some(0), marks_replies);
        governor.add_actor(None, marks_replies);
        Self { governor, step: 0, may_not_execute: false }
    }

    fn plain() -> Self {
        Self::new(OnLoop::Refuse, false)
    }

    fn rule(&mut self, actor: usize, step: Move) -> Ruling {
        self.step += 1;
        let context =
            Context { step: self.step, may_not_execute: self.may_not_execute, was_refused: false };
        self.governor.rule(actor, step, context)
    }

    /// One word a move: the kind or the update's count, with `!` for a refusal and `!!` for a stop.
    fn play_as(&mut self, actor: usize, moves: impl IntoIterator<Item = Move>) -> String {
        let word = |ruling: Ruling| {
            let name =
                ruling.update.map_or(ruling.kind.to_string(), |update| update.count.to_string());
            name + ["", "!", "!!"][ruling.verdict as usize]
        };
        moves.into_iter().map(|step| word(self.rule(actor, step))).collect::<Vec<_>>().join(" ")
    }

    fn play(&mut self, moves: impl IntoIterator<Item = Move>) -> String {
        self.play_as(0, moves)
    }
}

#[test]
fn the_third_update_is_refused_until_an_execution() {
    let moves = [
        Move::Update,
        Move::Read(Some(1)),
        Move::Update,
        Move::Read(Some(2)),
        Move::Update,
        Move::Update,
    ];
    let mut run = Run::plain();
    assert_eq!(run.play(moves), "1 read 2 read 3! 4!");
    assert_eq!(run.play([Move::Write, Move::Update]), "write 1");
}

#[test]
fn only_forward_moves_of_the_same_text_are_progress() {
    let moves = [
        plan(&[(1, Pending), (2, Pending)]),
        plan(&[(1, InProgress), (2, Pending)]),
        plan(&[(1, Done), (2, InProgress)]),
        plan(&[(1, Done), (2, InProgress)]),
        plan(&[(1, Pending), (2, Done)]),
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
        plan(&[(1, Pending)]),
        plan(&[(2, Pending)]),
        plan(&[(3, Pending)]),
        plan(&[(3, Done)]),
        plan(&[(2, Done)]),
    ];
    assert_eq!(Run::plain().play(moves), "1 2 3! 4! progress");
}

#[test]
fn twenty_pieces_in_a_row_are_one_update() {
    let expected =
        [["1"; 20].join(" "), ["2"; 20].join(" "), "3! 3! 3! 3! 3!!".to_owned()].join(" ");
    assert_eq!(Run::plain().play(vec![Move::NewTask; 45]), expected);
}

#[test]
fn progress_joins_pieces_and_a_read_parts_them() {
    let moves =
        [Move::NewTask, status(1, Done), Move::NewTask, Move::Read(None), status(1, Pending)];
    assert_eq!(Run::plain().play(moves), "1 progress 1 read 2");
}

#[test]
fn calls_that_move_nothing_add_up_to_updates() {
    let idle: [Vec<Move>; 3] = [
        vec![status(1, Pending); 60],
        (0..60).map(|id| status(id, Done)).collect(),
        vec![Move::Tick(7); 61],
    ];
    for moves in idle {
        assert_eq!(Run::plain().play(moves).replace("progress ", ""), "1 2 3!");
    }
}

#[test]
fn ticking_off_real_tasks_is_free() {
    let mut run = Run::plain();
    for _ in 0..100 {
        run.play([Move::NewTask, Move::Write]);
    }
    let ticks = (0..100).flat_map(|id| [status(id, InProgress), status(id, Done)]);
    assert_eq!(run.play(ticks), ["progress"; 200].join(" "));
}

#[test]
fn a_denied_execution_resets_nothing() {
    let mut run = Run::plain();
    run.play([Move::Update, Move::Update, Move::Write, Move::Run]);
    run.governor.settle(0, 3, true);
    assert_eq!(run.governor.updates(0), 0, "the second execution still stands");
    run.governor.settle(0, 4, true);
    assert_eq!(
        run.rule(0, Move::Update).update,
        Some(Update { count: 3, streak: 1, piece: false, over: true })
    );
}

#[test]
fn a_denial_does_not_reach_back_past_an_execution_that_ran() {
    let mut run = Run::plain();
    run.play([Move::Update, Move::Update, Move::Write, Move::Update, Move::Run]);
    run.governor.settle(0, 3, false);
    run.governor.settle(0, 5, true);
    assert_eq!(run.governor.updates(0), 1);
}

#[test]
fn where_nothing_may_run_a_new_read_resets_the_count() {
    let mut run = Run { may_not_execute: true, ..Run::plain() };
    let (update, read) = (|| Move::Update, |what| Move::Read(Some(what)));
    let moves =
        [update(), update(), read(1), update(), read(1), update(), Move::Read(None), update()];
    assert_eq!(run.play(moves), "1 2 read 1 read 2 read 3!");
    run.governor.prompted(0);
    assert_eq!(run.play([update(), update(), read(1), update()]), "1 2 read 1");
}

#[test]
fn a_subagent_counts_alone_and_its_execution_resets_its_parent() {
    let mut run = Run::plain();
    for actor in 0..3 {
        assert_eq!(run.play_as(actor, [Move::Update, Move::Update]), "1 2");
    }
    run.rule(1, Move::Write);
    assert_eq!([0, 1, 2].map(|actor| run.governor.updates(actor)), [0, 0, 2]);
    run.governor.settle(1, 7, true);
    assert_eq!([0, 1, 2].map(|actor| run.governor.updates(actor)), [2, 2, 2]);
    run.rule(0, Move::Write);
    assert_eq!([0, 1, 2].map(|actor| run.governor.updates(actor)), [0, 2, 2]);
}

#[test]
fn one_marked_reply_is_one_refusal() {
    let mut run = Run::new(OnLoop::Refuse, true);
    assert_eq!(run.play(vec![Move::Update; 9]), "1 2 3! 4! 5! 6! 7! 8! 9!");
    let next_reply = |_| {
        run.governor.reply_ended(0);
        run.play([Move::Update])
    };
    assert_eq!([(); 4].map(next_reply), ["10!", "11!", "12!", "13!!"]);
}

#[test]
fn the_other_modes_stop_at_once_or_refuse_nothing() {
    assert_eq!(Run::new(OnLoop::Stop, false).play(vec![Move::Update; 3]), "1 2 3!!");
    let mut run = Run::new(OnLoop::Report, false);
    assert_eq!(run.play(vec![Move::Update; 8]), "1 2 3 4 5 6 7 8");
    assert!(run.rule(0, Move::Update).update.unwrap().over);
}

#[derive(Clone, Debug)]
enum Happening {
    Move(Move),
    /// An execution that the agent's own permissions deny.
    Denied,
    Prompt,
    ReplyEnd,
}

fn planning() -> impl Strategy<Value = Move> {
    let state = || prop::sample::select(vec![Pending, InProgress, Done]);
    prop_oneof![
        (0..2u64, prop::collection::vec((0..2u64, state()), 0..3))
            .prop_map(|(place, items)| Move::Plan { place, items }),
        Just(Move::Update),
        Just(Move::NewTask),
        prop::option::of((0..3u64, state())).prop_map(Move::Piece),
        (0..3u64, state()).prop_map(|(task, state)| status(task, state)),
        (0..3u64).prop_map(Move::Tick),
    ]
}

fn happening() -> impl Strategy<Value = Happening> {
    prop_oneof![
        20 => planning().prop_map(Happening::Move),
        4 => prop::option::of(0..4u64).prop_map(|what| Happening::Move(Move::Read(what))),
        1 => Just(Happening::Move(Move::Write)),
        2 => Just(Happening::Denied),
        1 => Just(Happening::Prompt),
        2 => Just(Happening::ReplyEnd),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// The tally is kept here from the moves alone, without the governor's own counts.
    #[test]
    fn no_sequence_gets_a_third_update_through(events in prop::collection::vec((0..3usize, happening()), 0..200), marks: bool) {
        let mut run = Run::new(OnLoop::Refuse, marks);
        let (mut through, mut pieces) = ([0; 3], [0; 3]);
        for (actor, event) in events {
            let resets = matches!(event, Happening::Prompt | Happening::Move(Move::Write));
            match event {
                Happening::Move(step) => {
                    let is_piece = matches!(step, Move::NewTask | Move::Piece(_) | Move::SetStatus { .. });
                    let ruling = run.rule(actor, step);
                    prop_assert!(ruling.verdict == Verdict::Allowed || ruling.kind == Kind::Plan);
                    match ruling.kind {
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
                    run.rule(actor, Move::Run);
                    run.governor.settle(actor, run.step, true);
                    pieces[actor] = 0;
                }
                Happening::Prompt => run.governor.prompted(actor),
                Happening::ReplyEnd => run.governor.reply_ended(actor),
            }
            for reset in [actor, if actor == 1 { 0 } else { actor }].into_iter().filter(|_| resets) {
                (through[reset], pieces[reset]) = (0, 0);
            }
            prop_assert!(through[actor] <= 2);
        }
    }

    #[test]
    fn every_endless_run_of_planning_is_stopped(cycle in prop::collection::vec(planning(), 1..6)) {
        let mut run = Run::plain();
        let mut rulings = cycle.iter().cycle().take(1000).map(|step| run.rule(0, step.clone()));
        prop_assert!(rulings.any(|ruling| ruling.verdict == Verdict::Stopped));
    }
}
