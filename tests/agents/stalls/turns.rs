//! Turns that a goal, a `Stop` hook or a script starts: those with nothing new end, and their healthy twins go on.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{STALL, add_stop_hook};
use crate::rig::model::Asker;
use crate::rig::script::*;
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;

on_agents!(a_hook_that_never_lets_go_is_ended_by_installed_hooks: claude, codex, gemini, copilot, qwen, pi);
on_agents!(a_hook_that_never_lets_go_stops_a_run: claude, pi; codex, gemini, copilot, qwen);
on_agents!(a_script_that_repeats_itself_is_stopped: pi; claude, codex, gemini, opencode, copilot, qwen, kilo);
on_agents!(a_script_with_new_prompts_goes_on: pi);
on_agents!(a_hook_may_wait_for_a_background_job: claude);
on_agents!(a_goal_that_repeats_itself_stops_a_run: codex);
on_agents!(a_goal_that_repeats_itself_is_blocked_by_the_model: codex);
on_agents!(a_goal_that_gets_on_or_waits_goes_on: codex);

fn replies(rig: &Rig) -> usize {
    rig.model().requests.iter().filter(|(asker, _)| *asker == Asker::Main).count()
}

fn questions(count: usize) -> Vec<Turn> {
    (0..count).map(|n| say(&format!("May I go on? ({n})"))).collect()
}

/// A hook that gives up after 20 turns, so that a test which fails still ends.
fn with_stubborn_hook(agent: Agent) -> Rig {
    const EXTENSION: &str = r#"let left = 20;
        const entries = [{type: "custom_message", customType: "again", content: "Go on", display: false}];
        export default (pi) => pi.on("agent_before_settle", () => left-- > 0 ? {entries, continue: true} : undefined);"#;
    let mut rig = Rig::new(agent);
    match agent {
        Agent::Pi => rig.write_home(".pi/agent/extensions/again.js", EXTENSION),
        _ => add_stop_hook(
            &mut rig,
            agent,
            "echo >> $HOME/turns; test $(wc -l < $HOME/turns) -le 20",
        ),
    }
    rig
}

fn a_hook_that_never_lets_go_is_ended_by_installed_hooks(agent: Agent) {
    let rig = with_stubborn_hook(agent);
    rig.gov(&["install", agent.name()]).exits(0);
    rig.load(questions(30));
    let ran = Ran::of(&mut rig.command(&Vec::from_iter(rig.argv.iter().map(String::as_str))));
    // The person's turn, and five more.
    assert_eq!(replies(&rig), 6, "{}", ran.stderr);
    assert_eq!(rig.stats()["stalls"][0]["repeats"], 5);
    rig.gov(&["check"]).exits(1);
    assert_eq!(rig.loops_and_stalls(), [0, 1]);
}

fn a_hook_that_never_lets_go_stops_a_run(agent: Agent) {
    let rig = with_stubborn_hook(agent);
    rig.run(&[], questions(30)).exits(121);
    assert_eq!(replies(&rig), 6);
}

fn a_hook_may_wait_for_a_background_job(agent: Agent) {
    let mut rig = Rig::new(agent);
    add_stop_hook(
        &mut rig,
        agent,
        "echo >> $HOME/turns; test $(wc -l < $HOME/turns) -le 7 || ! touch go",
    );
    let job = json!({"command": "sh job.sh", "run_in_background": true});
    rig.sandbox.write("job.sh", "until test -e go; do sleep 0.2; done");
    rig.run(&[], [tool("Bash", job)]).exits(0);
    assert!(replies(&rig) > 8);
    assert_eq!(rig.loops_and_stalls(), [0, 0]);
}

/// Starts the agent again and again, with a prompt in which `$n` is the round.
fn in_a_script(rig: &mut Rig, rounds: usize, prompt: &str) -> Ran {
    let words = rig.argv.iter().map(|word| match word == crate::rig::TASK {
        true => format!("\"{prompt}\""),
        false => shlex::try_quote(word).unwrap().into(),
    });
    let script = format!("for n in $(seq {rounds}); do {}; done", Vec::from_iter(words).join(" "));
    rig.argv(&["sh", "-c", &script]);
    rig.run(&[], vec![[read("app.py"), say("Nothing to do.")]; rounds].concat())
}

fn a_script_that_repeats_itself_is_stopped(agent: Agent) {
    let mut rig = Rig::new(agent);
    in_a_script(&mut rig, 12, "Finish the work").exits(121);
    // Codex is sent back to end any goal, and may reply to that before it is stopped.
    let more = if agent == Agent::Codex { 2 } else { 0 };
    assert!((2 * 6..=2 * 6 + more).contains(&replies(&rig)), "{}", replies(&rig));
    assert_eq!(rig.stats()["stalls"][0]["repeats"], 5);
}

fn a_script_with_new_prompts_goes_on(agent: Agent) {
    let mut rig = Rig::new(agent);
    in_a_script(&mut rig, 7, "Review part $n").exits(0);
    assert_eq!((replies(&rig), &rig.stats()["stalls"]), (2 * 7, &json!([])));
}

/// Codex as its desktop app drives it, with a goal and no prompt.
struct Goal {
    server: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Goal {
    fn start(rig: &Rig, wrapper: &[&str], script: Vec<Turn>) -> Self {
        rig.load(script);
        let mut command = rig.command(&[wrapper, &["codex", "app-server"]].concat());
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut goal = Self { server, lines };
        let (client, can) =
            (json!({"name": "app", "version": "1"}), json!({"experimentalApi": true}));
        goal.ask("initialize", json!({"clientInfo": client, "capabilities": can}));
        let thread =
            goal.ask("thread/start", json!({"cwd": rig.sandbox.work}))["thread"]["id"].clone();
        goal.ask("thread/goal/set", json!({"threadId": thread, "objective": "Accept semicolons."}));
        goal
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"id": method, "method": method, "params": params});
        writeln!(self.server.stdin.as_ref().unwrap(), "{request}").unwrap();
        self.until(|message| message["id"] == method).unwrap()["result"].clone()
    }

    fn until(&mut self, fits: impl Fn(&Value) -> bool) -> Option<Value> {
        self.lines.by_ref().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).find(fits)
    }

    /// The status with which the goal ends, and that of the process.
    fn end(mut self) -> (Option<Value>, Option<i32>) {
        let status = |message: &Value| message["params"]["goal"]["status"].clone();
        let ended = self.until(|message| status(message).as_str().is_some_and(|it| it != "active"));
        self.until(|message| message["method"] == "turn/completed");
        drop(self.server.stdin.take());
        (ended.as_ref().map(status), self.server.wait().unwrap().code())
    }
}

fn update_goal(status: &str) -> Turn {
    tool("goals.update_goal", json!({"status": status}))
}

fn a_goal_that_repeats_itself_stops_a_run(agent: Agent) {
    let rig = Rig::new(agent);
    let script = [questions(30), vec![update_goal("complete")]].concat();
    assert_eq!(Goal::start(&rig, &["gov", "run", "--"], script).end(), (None, Some(121)));
    assert!(replies(&rig) < 10, "{}", replies(&rig));
    rig.gov(&["check"]).exits(1);
}

fn a_goal_that_repeats_itself_is_blocked_by_the_model(agent: Agent) {
    let rig = Rig::new(agent);
    rig.gov(&["install", "codex"]).exits(0);
    let script = [questions(5), vec![update_goal("blocked")]].concat();
    assert_eq!(Goal::start(&rig, &[], script).end().0, Some(json!("blocked")));
    let is_told = |(_, request): &(Asker, Value)| request.to_string().contains(STALL);
    assert_eq!(rig.model().requests.iter().position(is_told), Some(5));
    assert_eq!((replies(&rig), rig.stats()["stalls"].as_array().unwrap().len()), (7, 1));
}

fn a_goal_that_gets_on_or_waits_goes_on(agent: Agent) {
    let rig = Rig::new(agent);
    let works = (0..6).flat_map(|n| [write(&format!("{n}.py"), "x\n"), say("One more.")]);
    let polls = (0..6).flat_map(|_| [shell("sleep 0.1; cat app.py"), say("Not yet.")]);
    rig.sandbox.write("job.sh", "sleep 100");
    let job = tool("exec_command", json!({"cmd": "sh job.sh", "yield_time_ms": 250}));
    let script =
        works.chain(polls).chain([job]).chain(questions(7)).chain([update_goal("complete")]);
    let ended = Goal::start(&rig, &["gov", "run", "--"], script.collect()).end();
    assert_eq!(ended, (Some(json!("complete")), Some(0)));
    assert_eq!(rig.loops_and_stalls(), [0, 0]);
}
