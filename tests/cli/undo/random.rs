//! Random conversations, with a person and a second session at work beside them.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const PATHS: [&str; 6] = ["a", "b", "untracked", "d/new", ".env", "pulled"];
const SETUP: &str =
    "echo u0 > untracked; echo e0 > .env; git clone -q . ../up; git remote add up ../up
    git switch -qc side; echo side > b; git commit -qam Side; git switch -q main";

#[derive(Clone, Copy, Debug)]
enum Way {
    Tool,
    Named,
    Script,
    Delete,
}

#[derive(Clone, Debug)]
enum Event {
    Change(Way, &'static str),
    Git(&'static str),
    /// The agent is killed in the middle of a command.
    Kill(&'static str),
    Stop,
    /// The turn ends, and no hook tells.
    Esc,
    Person(&'static str),
    PersonGit(&'static str),
    Other(Way, &'static str),
    Undo {
        whole: bool,
        force: bool,
        then_redo: bool,
    },
    Redo,
    Expiry,
}

fn event() -> impl Strategy<Value = Event> {
    let (path, plain) = (|| select(&PATHS[..5]), || select(&PATHS[..4]));
    let git = || {
        select(
            &[
                "git add -A; git commit -qm Work",
                "(cd ../up; echo more >> pulled; git add .; git commit -qm Up); git pull -q --no-rebase --no-edit up main",
                "git switch -q side || git switch -q main",
            ][..],
        )
    };
    prop_oneof![
        6 => (select(&[Way::Tool, Way::Named, Way::Delete][..]), path()).prop_map(|(way, path)| Event::Change(way, path)),
        3 => plain().prop_map(|path| Event::Change(Way::Script, path)),
        2 => git().prop_map(Event::Git),
        1 => plain().prop_map(Event::Kill),
        3 => Just(Event::Stop),
        2 => Just(Event::Esc),
        4 => path().prop_map(Event::Person),
        1 => git().prop_map(Event::PersonGit),
        2 => (select(&[Way::Tool, Way::Named, Way::Script][..]), plain()).prop_map(|(way, path)| Event::Other(way, path)),
        4 => (prop::bool::weighted(0.3), prop::bool::weighted(0.2), any::<bool>())
            .prop_map(|(whole, force, then_redo)| Event::Undo { whole, force, then_redo }),
        1 => Just(Event::Redo),
        1 => Just(Event::Expiry),
    ]
}

type Tree = BTreeMap<&'static str, String>;

/// A turn of the conversation, as the test knows it.
#[derive(Default)]
struct Turn {
    /// The workspace before its first call, and after its last.
    start: Tree,
    end: Tree,
    changed: BTreeSet<&'static str>,
    /// Those that a file tool wrote, whose hooks may follow.
    written: BTreeSet<&'static str>,
    /// Those that the person edited between its calls, and of these, the ones that a call then changed.
    edited: BTreeSet<&'static str>,
    mixed: BTreeSet<&'static str>,
    /// Nobody else has done anything since it began, and it has not moved `HEAD`.
    is_alone: bool,
    has_expired: bool,
}

struct World<'a> {
    sandbox: &'a Sandbox,
    agent: Agent<'a>,
    other: Agent<'a>,
    turns: Vec<Turn>,
    /// The agent will go on with the last turn.
    is_working: bool,
    /// `gov` does not know that the last turn is over.
    is_open: bool,
    has_unended_call: bool,
    /// The paths whose latest change is someone else's, by the second guarantee.
    theirs: BTreeSet<&'static str>,
    serial: u32,
}

fn change(agent: &Agent, way: Way, path: &str, text: &str) {
    match way {
        Way::Tool => agent.write(path, text),
        Way::Named => agent.run(&format!("mkdir -p d; echo {text} >> {path}")),
        Way::Script => agent.script(&format!("mkdir -p d; echo {text} > {path}")),
        Way::Delete => agent.script(&format!("rm -f {path}")),
    };
}

fn git(script: &str) -> String {
    format!("({script}) > /dev/null 2>&1 || git merge --abort 2> /dev/null || true")
}

impl World<'_> {
    fn tree(&self) -> Tree {
        PATHS.map(|path| (path, files(self.sandbox, path))).into()
    }

    /// The paths that `work` changes.
    fn changed_by(&self, work: impl FnOnce()) -> BTreeSet<&'static str> {
        let before = self.tree();
        work();
        self.tree().into_iter().filter(|(path, now)| before[path] != *now).map(|it| it.0).collect()
    }

    fn gov(&self, command: &str, more: &[&str]) -> Ran {
        let ran = self.sandbox.gov(&[&[command, &self.agent.chat.session()], more].concat());
        assert!(matches!(ran.status, Some(0..=2)) && !ran.stderr.contains("panicked"), "{ran:?}");
        ran
    }

    fn own_call(&mut self, call: impl FnOnce(&Agent)) -> &mut Turn {
        if !std::mem::replace(&mut self.is_working, true) {
            self.agent.chat.prompt("Go on");
            self.turns.push(Turn { start: self.tree(), is_alone: true, ..Turn::default() });
            (self.is_open, self.has_unended_call) = (true, false);
        }
        let (changed, end) = (self.changed_by(|| call(&self.agent)), self.tree());
        self.theirs.retain(|path| !changed.contains(path));
        let turn = self.turns.last_mut().unwrap();
        turn.mixed.extend(changed.intersection(&turn.edited));
        turn.changed.extend(changed);
        turn.end = end;
        turn
    }

    fn note_others(&mut self, changed: BTreeSet<&'static str>, is_person: bool) {
        let (tree, is_open) = (self.tree(), self.is_open);
        let Some(turn) = self.turns.last_mut() else { return self.theirs.extend(changed) };
        turn.is_alone = false;
        for path in changed {
            let can_be_ours =
                self.has_unended_call || turn.written.contains(path) || tree[path] == "-";
            if is_open && is_person && can_be_ours {
                self.theirs.remove(path);
            } else {
                self.theirs.insert(path);
                // An undo returns an ignored file to how the person left it.
                let is_listed = path != ".env" && turn.start[path] != "-";
                turn.edited.extend((self.is_working && is_person && is_listed).then_some(path));
            }
        }
        if is_open {
            turn.end = tree;
        }
    }

    fn undo(&mut self, whole: bool, force: bool, then_redo: bool) {
        let (before, flags) = (self.tree(), if force { &["--force"][..] } else { &[] });
        let ran = self.gov(if whole { "revert" } else { "undo" }, flags);
        let after = self.tree();
        (self.is_working, self.is_open) = (false, false);
        if ran.stderr.contains("nothing was touched") {
            assert_eq!(after, before, "{ran:?}");
        }
        let mixed =
            self.turns.last_mut().map(|it| std::mem::take(&mut it.mixed)).unwrap_or_default();
        for path in self.theirs.union(&mixed).filter(|_| !force) {
            assert_eq!(after[path], before[path], "{path} is someone else's: {ran:?}");
        }
        if let Some(turn) =
            self.turns.last().filter(|it| it.is_alone && !whole && it.start != before)
        {
            assert_eq!((ran.status, &after), (Some(0), &turn.start), "{ran:?}");
        }
        if then_redo && after != before {
            self.gov("redo", &[]).exits(0);
            assert_eq!(self.tree(), before, "{ran:?}");
        } else {
            self.theirs.retain(|path| after[path] == before[path]);
            self.turns.iter_mut().for_each(|turn| turn.is_alone = false);
        }
    }

    fn play(&mut self, event: &Event) {
        self.serial += 1;
        let (text, sandbox) = (format!("v{}", self.serial), self.sandbox);
        match *event {
            Event::Change(way, path) => {
                let turn = self.own_call(|agent| change(agent, way, path, &text));
                turn.written.extend(matches!(way, Way::Tool).then_some(path));
            }
            Event::Git(script) => {
                self.own_call(|it| drop(it.script(&git(script)))).is_alone &=
                    script.contains("add -A")
            }
            Event::Kill(path) => {
                self.own_call(|agent| {
                    drop(agent.start(&format!("mkdir -p d; echo {text} > {path}")))
                });
                (self.is_working, self.has_unended_call) = (false, true);
            }
            Event::Stop if self.is_working => {
                self.agent.chat.end_turn();
                (self.is_working, self.is_open) = (false, false);
            }
            Event::Stop | Event::Esc => self.is_working = false,
            Event::Person(path) => {
                let changed = self
                    .changed_by(|| by_hand(sandbox, &format!("mkdir -p d; echo {text} >> {path}")));
                self.note_others(changed, true);
            }
            Event::PersonGit(script) => {
                self.note_others(self.changed_by(|| by_hand(sandbox, &git(script))), true)
            }
            Event::Other(way, path) => {
                by_hand(sandbox, "");
                let changed =
                    self.changed_by(|| drop(self.other.turn(|it| change(it, way, path, &text))));
                by_hand(sandbox, "");
                self.note_others(changed, false);
            }
            Event::Undo { whole, force, then_redo } => self.undo(whole, force, then_redo),
            Event::Redo => {
                let changed = self.changed_by(|| drop(self.gov("redo", &[])));
                assert!(changed.is_disjoint(&self.theirs), "a redo overwrote {changed:?}");
                self.is_working = false;
                self.turns.iter_mut().for_each(|turn| turn.is_alone = false);
            }
            Event::Expiry => {
                let mut later = Agent::named(sandbox, &text);
                later.chat.env.push(("GOV_TEST_TIME", "2100-01-01T00:00:00Z"));
                later.turn(|it| it.write("elsewhere", &text));
                self.is_working = false;
                self.turns
                    .iter_mut()
                    .for_each(|turn| (turn.has_expired, turn.is_alone) = (true, false));
            }
        }
    }

    /// What each turn changed can be had as it was at the turn's start.
    fn check_reachable(&self) {
        for (number, turn) in (1..).zip(&self.turns).filter(|(_, turn)| !turn.has_expired) {
            // An ignored file is kept as it was before the call that names it, and a new one only if one does.
            let is_due = |path: &&&str| turn.end[*path] != turn.start[*path] && **path != ".env";
            let paths = Vec::from_iter(turn.changed.iter().filter(is_due).copied());
            for path in paths.into_iter().filter(|path| turn.start[path] != "-") {
                let ran = self.gov("undo", &["--turn", &number.to_string(), "--force", "--", path]);
                assert_eq!(
                    files(self.sandbox, path),
                    turn.start[path],
                    "{path} of turn {number}: {ran:?}"
                );
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(23, 16))]

    #[test]
    fn no_conversation_loses_a_file_or_takes_back_another_s_change(events in prop::collection::vec(event(), 4..16)) {
        let sandbox = project(SETUP);
        let mut world = World {
            sandbox: &sandbox,
            agent: Agent::new(&sandbox),
            other: Agent::named(&sandbox, "other"),
            turns: Vec::new(),
            is_working: false,
            is_open: false,
            has_unended_call: false,
            theirs: BTreeSet::new(),
            serial: 0,
        };
        events.iter().for_each(|event| world.play(event));
        world.undo(false, false, true);
        world.check_reachable();
    }
}
