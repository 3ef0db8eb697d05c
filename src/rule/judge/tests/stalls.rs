//! The rules for stalls, each beside its healthy twin. The judge is saved and restored before every event.

use std::collections::BTreeMap;

use super::*;
use crate::rule::step::OnLoop;
use crate::shell::{Change, FileChange};

struct Play {
    judge: Judge,
    header: Header,
    actor: event::Actor,
    /// One letter for each call, or each turn: `.`, `n` for a note, `r` for a refusal, `s` for a stop.
    heard: String,
    records: Vec<Record>,
}

fn shell(command: &str) -> Call {
    Call::new(None, "sh", Action::Shell(command.into()))
}

fn edit(path: &str, old: &str, new: &str) -> Call {
    let change = Change::Edit { old: old.into(), new: new.into() };
    Call::new(None, "edit", Action::Files(vec![FileChange { path: path.into(), change }]))
}

impl Play {
    fn new() -> Self {
        Self::with(OnLoop::Refuse)
    }

    fn with(on_loop: OnLoop) -> Self {
        let header = Header { max_plan_updates: 2, on_loop, ..Header::default() };
        let (judge, actor) = (Judge::new(judge().classifier, &header), event::Actor::root("a"));
        let mut play = Self { judge, header, actor, heard: String::new(), records: Vec::new() };
        play.send(Event::Prompt("Fix it".into()));
        play
    }

    fn send(&mut self, event: Event) -> Verdict {
        // A script's turns are only seen under `gov run`, which never saves.
        if !self.judge.scripted {
            let saved = serde_json::from_value(serde_json::json!(self.judge.save())).unwrap();
            self.judge = Judge::restore(self.judge.classifier.clone(), &self.header, saved);
        }
        let source = Source { marks_replies: true, ..Source::default() };
        let actor = self.judge.actor(Time::default(), source, &self.actor);
        let answer = self.judge.handle(Time::default(), actor, event);
        self.records.append(&mut self.judge.records);
        answer.verdict
    }

    fn hear(&mut self, verdict: Verdict) {
        let is_noted = self.judge.take_note(&self.actor).is_some();
        self.heard.push([if is_noted { 'n' } else { '.' }, 'r', 's'][verdict as usize]);
    }

    /// A call within a reply.
    fn call(&mut self, call: Call, failed: bool, result: &str) -> Verdict {
        let verdict = self.send(Event::Call(call));
        if verdict == Verdict::Allowed {
            let result = Some(CallResult::masked(failed, result));
            self.send(Event::Done(Done { result, ..Done::default() }));
        }
        verdict
    }

    fn reply(&mut self, call: Call, failed: bool, result: &str) {
        let verdict = self.call(call, failed, result);
        self.send(Event::ReplyEnd);
        self.hear(verdict);
    }

    /// Ends the person's turn, and plays turns that a goal starts.
    fn goal(mut self, turns: u32, mut work: impl FnMut(&mut Self, u32)) -> Self {
        self.send(Event::TurnEnd);
        for turn in 0..turns {
            let mut verdict = self.send(Event::TurnStart);
            if verdict == Verdict::Allowed {
                work(&mut self, turn);
                verdict = self.send(Event::TurnEnd);
            }
            self.hear(verdict);
        }
        self
    }

    fn stalls(&self) -> usize {
        let begins = |it: &&Record| {
            matches!(it.entry, Entry::Stall { .. } | Entry::StalledTurn { turns: 3, .. })
        };
        self.records.iter().filter(begins).count()
    }
}

fn replies(count: u32, reply: impl Fn(&mut Play, u32)) -> (String, usize) {
    let mut play = Play::new();
    (0..count).for_each(|n| reply(&mut play, n));
    (play.heard.clone(), play.stalls())
}

#[track_caller]
fn assert_healthy((heard, stalls): (String, usize)) {
    assert_eq!((heard.replace('.', ""), stalls), (String::new(), 0), "{heard}");
}

#[test]
fn a_failed_edit_is_nothing_new_only_where_its_file_has_failed_in_the_same_way() {
    let attempt = |file: u32, n: u32| edit(&format!("{file}.py"), &n.to_string(), "b");
    assert_healthy(replies(9, |play, n| play.reply(attempt(n, n), true, "no test yet")));
    assert_healthy(replies(9, |play, n| play.reply(attempt(0, n), true, &format!("rule {n}"))));
    assert_healthy(replies(9, |play, n| {
        play.reply(attempt(0, n), true, &format!("Blocked:\nrule {n}"))
    }));
    assert_healthy(replies(1, |play, _| {
        (0..9).for_each(|n| _ = play.call(attempt(0, n), true, "Read it."))
    }));
    let alike =
        replies(4, |play, n| play.reply(attempt(0, n), true, &format!("No match.\nText: {n}")));
    assert_eq!(alike, ("...n".into(), 1));
}

#[test]
fn a_failed_command_may_be_tried_once_more_after_something_new() {
    let calls = ["make", "ls", "make", "ls", "make", "ls"];
    let after_a_look = replies(6, |play, n| play.reply(shell(calls[n as usize]), n % 2 == 0, ""));
    assert_eq!(after_a_look, (".....n".into(), 1));
    assert_eq!(replies(4, |play, _| play.reply(shell("make"), true, "")), ("...n".into(), 1));
}

#[test]
fn a_line_that_is_flipped_back_and_forth_is_a_stall_and_an_experiment_is_none() {
    let flip =
        |n: u32| if n.is_multiple_of(2) { edit("a.py", "<", ">") } else { edit("a.py", ">", "<") };
    for fails in [true, false] {
        let flips = replies(11, |play, n| {
            play.reply(flip(n), false, "saved");
            play.reply(shell("pytest"), fails, "1 failed");
        });
        assert_eq!(flips, ("..............nrrrrsss".into(), 1));
    }
    let in_one_reply = replies(9, |play, n| {
        play.call(flip(n), false, "saved");
        play.reply(shell("pytest"), true, "1 failed");
    });
    assert_eq!(in_one_reply, (".......nr".into(), 1));
    assert_healthy(replies(12, |play, n| {
        play.reply(edit("a.py", "<", &n.to_string()), false, "saved");
        play.reply(shell("pytest"), true, "1 failed");
        play.reply(shell("git checkout a.py"), false, "");
        play.reply(shell("pytest"), true, "1 failed");
    }));
}

#[test]
fn an_edit_that_fails_a_fourth_time_is_a_stall_whatever_is_read_between() {
    let tries = replies(4, |play, n| {
        play.reply(shell(&format!("head -{n} a.py")), false, "text");
        play.reply(edit("a.py", "a", "b"), true, "no match");
    });
    assert_eq!(tries, (".......n".into(), 1));
}

#[test]
fn batch_work_that_looks_at_each_item_is_no_circle() {
    assert_healthy(replies(12, |play, n| {
        play.reply(shell("cat current"), false, &n.to_string());
        play.reply(shell("echo ok >> log"), false, "");
        play.reply(shell("git commit -qam next"), false, "");
        play.reply(shell("./next"), false, "");
    }));
}

#[test]
fn the_same_call_eight_times_is_a_stall_and_only_an_edit_is_refused() {
    let edits = replies(10, |play, n| play.reply(edit("a.py", "", "x"), false, &n.to_string()));
    assert_eq!(edits, (".......nrr".into(), 1));
    let commands = replies(20, |play, _| play.reply(shell("make"), false, "up to date"));
    assert_eq!(commands, (".......n............".into(), 1));
    assert_healthy(replies(20, |play, n| play.reply(shell("make"), false, &n.to_string())));
    assert_healthy(replies(20, |play, _| play.reply(shell("sleep 1; make"), false, "")));
    assert_healthy(replies(1, |play, _| {
        (0..20).for_each(|_| _ = play.call(shell("make"), false, ""))
    }));
}

#[test]
fn ten_failures_in_a_row_bring_a_note_and_no_refusal() {
    let attempt = |n: u32| shell(&format!("javac {n}"));
    assert_eq!(
        replies(14, |play, n| play.reply(attempt(n), true, "no")),
        (".........n....".into(), 1)
    );
    assert_healthy(replies(30, |play, n| play.reply(attempt(n), n % 10 > 0, "no")));
    assert_healthy(replies(1, |play, _| {
        (0..20).for_each(|n| _ = play.call(attempt(n), true, "no"))
    }));
}

#[test]
fn a_tool_that_waits_may_fail_at_its_limit_and_the_agent_s_own_may_not() {
    let blocking = || Call::new(None, "mcp__ci__wait_for_build", Action::Unknown(0));
    assert_healthy(replies(20, |play, _| play.reply(blocking(), true, "timed out")));
    let own = || Call::new(None, "TaskOutput", Action::Wait("waits"));
    assert_healthy(replies(20, |play, _| play.reply(own(), false, "still running")));
    assert_eq!(replies(5, |play, _| play.reply(own(), true, "no such task")), ("...nr".into(), 1));
}

#[test]
fn a_call_that_ends_a_goal_is_never_refused() {
    let call = || Call { ends_goal: true, ..Call::new(None, "update_goal", Action::Aside("")) };
    assert_eq!(replies(9, |play, _| play.reply(call(), true, "try again")).0, "...n.....");
}

#[test]
fn a_subagent_that_gets_on_may_give_the_same_answer() {
    let spawns = |command: fn(u32) -> String| {
        replies(12, move |play, n| {
            if play.send(Event::Call(Call::new(None, "task", Action::Spawn("Next".into()))))
                > Verdict::Allowed
            {
                return;
            }
            play.actor = event::Actor::child(n.to_string(), "a");
            play.call(shell(&command(n)), false, "ok");
            play.actor = event::Actor::root("a");
            let result = Some(CallResult::exact(false, "Done."));
            play.send(Event::Done(Done { result, ..Done::default() }));
            play.send(Event::ReplyEnd);
        })
    };
    assert_healthy(spawns(|n| format!("./job {n}")));
    assert_eq!(spawns(|_| "cat a.py".into()).1, 1);
}

#[test]
fn a_thought_or_a_part_of_a_plan_after_a_finding_is_progress_up_to_the_limit() {
    let thought = |n: u32| Call::new(None, "mcp__x__sequentialthinking", Action::Unknown(n.into()));
    let section = |n: u32| edit("plans/app.md", "TBD", &n.to_string());
    for update in [&thought as &dyn Fn(u32) -> Call, &section] {
        let rounds = |count, file: fn(u32) -> u32| {
            let heard = replies(count, |play, n| {
                play.call(shell(&format!("cat {}.py", file(n))), false, "text");
                play.reply(update(n), false, "ok");
            });
            heard.0
        };
        assert_eq!(rounds(23, |n| n), ".".repeat(22) + "r");
        assert_eq!(rounds(4, |_| 0), "...r");
    }
}

#[test]
fn turns_with_nothing_new_are_stopped_by_the_setting() {
    for (mode, heard) in
        [(OnLoop::Refuse, "..n.ss."), (OnLoop::Stop, "..ss..s"), (OnLoop::Report, ".......")]
    {
        let play = Play::with(mode).goal(7, |_, _| {});
        assert_eq!(
            (&*play.heard, play.stalls()),
            (heard, if mode == OnLoop::Stop { 2 } else { 1 })
        );
    }
    let mut off = Play::new();
    off.judge.set_report_only(true);
    assert_eq!(off.goal(7, |_, _| {}).heard, ".......");
    let tests_again = Play::new().goal(7, |play, _| _ = play.call(shell("make test"), false, "ok"));
    assert_eq!(tests_again.heard, "...n.ss");
    let asks_nobody = Play::new()
        .goal(7, |play, _| _ = play.call(Call::new(None, "ask", Action::Ask), true, "off"));
    assert!(asks_nobody.heard.ends_with("ss"), "{}", asks_nobody.heard);
}

#[test]
fn a_person_s_prompt_starts_afresh() {
    let mut play = Play::new().goal(6, |_, _| {});
    play.send(Event::Prompt("Go on".into()));
    assert_eq!(play.goal(5, |_, _| {}).heard, "..n.ss..n.s");
    assert_healthy(replies(12, |play, _| {
        play.send(Event::Prompt("Again".into()));
        let verdict = play.send(Event::TurnEnd);
        play.hear(verdict);
    }));
}

#[test]
fn turns_that_get_on_or_wait_go_on() {
    let twins: [fn(&mut Play, u32); 8] = [
        |play, n| _ = play.call(shell(&format!("cat {}.py", n / 3)), false, ""),
        |play, _| {
            play.call(shell("echo x >> log"), false, "");
            play.call(shell("git commit -qam next"), false, "");
        },
        |play, _| _ = play.call(shell("sleep 60; cat status"), false, "running"),
        |play, _| _ = play.send(Event::Report),
        |play, _| _ = play.send(Event::Interrupt),
        |play, n| {
            _ = (n == 0).then(|| play.call(Call { starts_job: true, ..shell("make") }, false, ""))
        },
        |play, n| _ = (n == 0).then(|| play.send(Event::Call(shell("make")))),
        |play, n| {
            play.actor = event::Actor::child("b", "a");
            (n == 0).then(|| play.call(shell("cat a.py"), false, ""));
            play.actor = event::Actor::root("a");
        },
    ];
    for twin in twins {
        let play = Play::new().goal(12, twin);
        assert_healthy((play.heard.clone(), play.stalls()));
    }
}

#[test]
fn a_job_that_has_reported_excuses_no_more_turns() {
    let play = Play::new().goal(9, |play, n| match n {
        0 => _ = play.call(Call { starts_job: true, ..shell("make") }, false, ""),
        3 => _ = play.send(Event::Report),
        _ => {}
    });
    assert_eq!(play.heard, "......n.s");
}

#[test]
fn a_script_s_turns_are_one_row_and_each_may_read_all_again() {
    let runs = |prompt: fn(u32) -> u32, result: fn(u32) -> u32| {
        replies(8, move |play, n| {
            (play.judge.scripted, play.actor) = (true, event::Actor::root(n.to_string()));
            let mut verdict = play.send(Event::Prompt(prompt(n).to_string()));
            if verdict == Verdict::Allowed {
                for file in 0..5 {
                    assert_eq!(
                        play.call(shell(&format!("cat {file}")), false, ""),
                        Verdict::Allowed
                    );
                    play.send(Event::ReplyEnd);
                }
                play.call(shell("make"), false, &result(n).to_string());
                verdict = play.send(Event::TurnEnd);
            }
            play.hear(verdict);
        })
    };
    assert_eq!(runs(|_| 0, |_| 0), ("...nnsss".into(), 1));
    assert_eq!(runs(|n| n % 2, |_| 0), ("....nnss".into(), 1));
    assert_healthy(runs(|n| n, |_| 0));
    assert_healthy(runs(|_| 0, |n| n));
}

#[test]
fn the_state_does_not_grow_with_the_subagents_and_their_numbers_go_on() {
    for ends in [true, false] {
        let (mut judge, at, mut sizes) = (judge(), Time::default(), BTreeMap::new());
        for n in 1..=1000 {
            let actor = event::Actor::child(format!("agent-{n:04}"), "a");
            let actor = judge.actor(at, Source::default(), &actor);
            judge.handle(at, actor, Event::Call(shell(&format!("cat {n}"))));
            let result = Some(CallResult::exact(false, ""));
            judge.handle(at, actor, Event::Done(Done { result, ..Done::default() }));
            ends.then(|| judge.handle(at, actor, Event::TurnEnd));
            if n % 500 == 0 {
                sizes.insert(n, serde_json::to_vec(&judge.save()).unwrap().len());
            }
        }
        assert!(sizes[&1000] < sizes[&500] + 500 && sizes[&1000] < 48 << 10, "{sizes:?}");
        let mut judge = Judge::restore(Arc::default(), &Header::default(), judge.save());
        let mut number =
            |id: &str| judge.actor(at, Source::default(), &event::Actor::child(id, "a"));
        assert_eq!(["a", "agent-0900", "next"].map(&mut number), [0, 900, 1001]);
    }
}

#[test]
fn the_state_of_the_first_release_goes_on_with_its_counts() {
    let file = include_str!(
        "../../../../tests/formats/installed-1/sessions/eda24e01ec64a98f/conversation.json"
    );
    let mut state: serde_json::Value = serde_json::from_str(file).unwrap();
    // The sample has no open call, so here is one as that release wrote them.
    let identity = serde_json::json!({"call": 7, "waits": false, "file_tool": null});
    let pending =
        serde_json::json!({"step": 2, "identity": identity, "work": "Read", "undo": null});
    state["judge"]["actors"][0]["open"] =
        serde_json::json!([{"id": "x", "asks": false, "name": "", "pending": pending}]);
    let mut play = Play::new();
    let saved = serde_json::from_str(&state["judge"].to_string()).unwrap();
    play.judge = Judge::restore(judge().classifier, &play.header, saved);
    (play.actor, play.records) = (event::Actor::root("c"), Vec::new());
    play.send(Event::Done(Done { call: Some("x".into()), ..Done::default() }));
    assert_eq!(play.send(Event::Call(shell("echo a > TODO.md"))), Verdict::Allowed);
    assert_eq!(
        play.send(Event::Call(Call::new(None, "plan", Action::Plan(Vec::new())))),
        Verdict::Refused
    );
    assert!(matches!(&play.records[0].entry, Entry::Done(done) if done.step == 2));
    assert!(
        matches!(&play.records[1].entry, Entry::Step(step) if (step.step, step.actor) == (3, 0))
    );
}
