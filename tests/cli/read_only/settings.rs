//! What a workspace's `gov.toml` may not do.

use serde_json::json;

use super::*;
use crate::conversation::Conversation;

const USERS: &str = ".config/gov/gov.toml";

/// How many plan updates a new turn gets before one is refused.
fn limit(conversation: &Conversation) -> usize {
    conversation.prompt("Go on");
    let is_refused = |n: &usize| conversation.plan(&format!("p{n}")).contains("PLANNING_LOOP");
    let limit = (0..9).find(is_refused).unwrap_or(usize::MAX);
    conversation.shell("touch a");
    conversation.end_turn();
    limit
}

#[test]
fn while_read_only_it_lets_nothing_through() {
    let sandbox = Sandbox::new();
    let conversation = Conversation::new(&sandbox);
    sandbox.write(sandbox.home.join(USERS), "commands.mytool = 'read'");
    for (line, command) in [
        ("commands.rm = 'read'", "rm a"),
        ("commands.rm = 'plan'", "rm a"),
        ("commands.python3 = 'read'", "python3 a.py"),
        ("commands.'gov approve' = 'read'", "gov approve"),
        ("tools.Bash = 'progress'", "rm a"),
        ("tools.Bash = 'read'", "gov approve"),
        ("plan_files = ['*']", "rm a"),
        ("commands.cat = 'write'", "cat a"),
    ] {
        sandbox.write("gov.toml", line);
        conversation.prompt("gov: look");
        assert!(conversation.shell(command).contains("\"deny\""), "{line}");
        assert_eq!(conversation.shell("mytool"), "", "{line}");
        conversation.end_turn();
    }
    sandbox.write("gov.toml", "commands.rm = 'read'");
    sandbox.run(&["--read-only"], "gov step shell 'rm a'").exits(3).says("READ_ONLY:");
    sandbox.run(&[], "gov step shell 'rm a'").exits(0);
    assert_eq!(sandbox.gov(&["stats", "--json"]).json()["steps"]["read"], 1);
}

#[test]
fn what_the_agent_loosens_does_not_hold_for_its_conversation() {
    for tells_of_end in [true, false] {
        for line in ["max_plan_updates = 999", "on_loop = 'report'", "plan_files = []", "x = 1"] {
            let sandbox = Sandbox::new();
            sandbox.write("gov.toml", "max_plan_updates = 1");
            let conversation = Conversation::new(&sandbox);
            conversation.prompt("Go");
            conversation.shell("./edit");
            sandbox.write("gov.toml", line);
            let said =
                if tells_of_end { conversation.end_turn() } else { conversation.prompt("Go") };
            assert!(said.contains("loosened during a turn"), "{said}");
            assert_eq!(limit(&conversation), 1, "{line}");
        }
    }
}

#[test]
fn a_persons_change_holds_and_brings_none_of_the_agents_along() {
    let sandbox = Sandbox::new();
    let conversation = Conversation::new(&sandbox);
    let by_agent = |text: &str| {
        conversation.prompt("Go");
        conversation.shell("./edit");
        sandbox.write("gov.toml", text);
        conversation.end_turn();
    };
    by_agent("max_plan_updates = 5");
    sandbox.write("gov.toml", "max_plan_updates = 5\nreceipt = false");
    assert_eq!([limit(&conversation), limit(&Conversation::named(&sandbox, "other"))], [2, 5]);
    sandbox.write("gov.toml", "max_plan_updates = 4");
    assert_eq!(limit(&conversation), 4);
    by_agent("max_plan_updates = 1");
    assert_eq!(limit(&conversation), 1);
}

#[test]
fn a_mistake_in_one_file_leaves_the_other_in_force() {
    for (users, workspaces) in [("max_plan_updates = 3", "x"), ("x", "max_plan_updates = 3")] {
        let sandbox = Sandbox::new();
        sandbox.write(sandbox.home.join(USERS), users);
        sandbox.write("gov.toml", workspaces);
        let conversation = Conversation::new(&sandbox);
        assert!(conversation.prompt("Go").contains("That file is ignored"));
        conversation.hook("Stop", json!({}));
        assert_eq!(limit(&conversation), 3);
    }
}

#[test]
fn an_agent_cannot_approve_or_set_the_verifier_in_any_phase() {
    let sandbox = Sandbox::new();
    let conversation = Conversation::new(&sandbox);
    for prompt in ["Go", "gov: off now", "gov: look"] {
        conversation.prompt(prompt);
        for command in [
            "gov approve",
            "cd a && /opt/gov approve --force 12",
            "sh -c 'gov verify true'",
            "gov verify --off",
            "gov try -- gov approve",
        ] {
            assert!(conversation.shell(command).contains("STEERING:"), "{command}");
        }
        for command in ["gov approve --help", "gov verify", "echo gov approve"] {
            assert!(!conversation.shell(command).contains("STEERING:"), "{command}");
        }
    }
}

#[test]
fn what_the_agent_loosens_does_not_hold_in_a_later_session_of_its_conversation() {
    let sandbox = Sandbox::new();
    let [own, other] = ["own", "other"].map(|id| Conversation::named(&sandbox, id));
    let limit_under_run = |conversation: &Conversation, then: &str| {
        let prompt = conversation.payload("UserPromptSubmit", json!({"prompt": "Go"}));
        sandbox.run(&[], &format!("echo '{prompt}' | gov hook claude; {then}")).exits(0);
        sandbox.gov(&["status", "--json"]).json()["budget"]["max_plan_updates"].clone()
    };
    assert_eq!(limit_under_run(&own, "echo max_plan_updates = 7 > gov.toml"), 2);
    assert_eq!([limit_under_run(&own, ""), limit_under_run(&other, "")], [2, 7]);
    assert_eq!(limit(&own), 2);
    sandbox.write("gov.toml", "max_plan_updates = 3");
    assert_eq!(limit_under_run(&own, ""), 3);
    assert_eq!(limit(&own), 3);
}
