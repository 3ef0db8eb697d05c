//! Branches, pull requests and worktrees.

use serde_json::{Value, json};

use super::claude::Chat;
use super::*;

fn set(chat: &mut Chat, from: usize, field: &str, value: &str) {
    chat.lines[from..].iter_mut().for_each(|line| line[field] = value.into());
}

fn pull_request(chat: &mut Chat, number: u32) {
    chat.lines.push(json!({"type": "pr-link", "sessionId": chat.id, "prNumber": number,
        "prRepository": "acme/app", "timestamp": at(chat.now)}));
    chat.now += 1;
}

/// One reply on `main`, three on `login` around its pull request, and two more on `main`. Each writes 10 tokens.
fn wandering() -> Sandbox {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("one", 0));
    chat.prompt("Fix the login").shell("git switch -c login");
    set(&mut chat, 0, "gitBranch", "main");
    let switched = chat.lines.len() - 1;
    chat.shell("make").shell("gh pr create");
    pull_request(&mut chat, 12);
    chat.shell("git switch main");
    set(&mut chat, switched, "gitBranch", "login");
    let back = chat.lines.len() - 1;
    chat.prompt("Now the docs").shell("ls");
    // Claude Code writes it again later.
    pull_request(&mut chat, 12);
    chat.shell("pwd");
    set(&mut chat, back, "gitBranch", "main");
    chat.save(&sandbox);
    sandbox
}

/// Each group's key, steps and output tokens.
fn groups(sandbox: &Sandbox, flags: &[&str]) -> Value {
    let listing = stats(sandbox, &[&["--history", "--by"], flags].concat());
    let group = |it: &Value| json!([it["key"], steps(it).iter().sum::<u64>(), tokens(it)[3]]);
    listing["groups"].as_array().unwrap().iter().map(group).collect()
}

#[test]
fn each_reply_belongs_to_its_branch_and_to_that_branchs_pull_request() {
    let sandbox = wandering();
    assert_eq!(groups(&sandbox, &["branch"]), json!([["login", 3, 30], ["main", 3, 30]]));
    assert_eq!(groups(&sandbox, &["pr"]), json!([["acme/app#12", 3, 30], [null, 3, 30]]));
    assert_eq!(
        groups(&sandbox, &["branch", "--since", &at(7)]),
        json!([["login", 2, 20], ["main", 2, 20]])
    );
    let rows = sandbox.gov(&["export", "--history"]).exits(0).stdout;
    let branch = |row| serde_json::from_str::<Value>(row).unwrap()["branch"].clone();
    assert_eq!(
        Value::from_iter(rows.lines().map(branch)),
        json!(["main", "login", "login", "login", "main", "main"])
    );
}

#[test]
fn a_branch_narrows_any_choice_to_the_figures_of_its_group() {
    let sandbox = wandering();
    Chat::new("other", 100).prompt("Elsewhere").shell("ls").save(&sandbox);
    let by_branch = stats(&sandbox, &["--history", "--by", "branch", "--why"]);
    for group in by_branch["groups"].as_array().unwrap() {
        let narrowed =
            stats(&sandbox, &["--history", "--why", "--branch", group["key"].as_str().unwrap()]);
        for field in ["sessions", "steps", "seconds", "tokens", "cost_usd", "causes"] {
            assert_eq!(narrowed["totals"][field], group[field], "{field} of {}", group["key"]);
        }
    }
    let rows = sandbox.gov(&["export", "one", "--branch", "login"]).exits(0).stdout;
    assert_eq!(rows.lines().count(), 3);
    sandbox.gov(&["stats", "one", "--branch", "log"]).exits(2).says("nothing on that branch");
    let list = sandbox.gov(&["sessions", "--history", "--json", "--branch", "login"]).json();
    assert_eq!(list["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn the_archive_keeps_branches_and_pull_requests() {
    let sandbox = wandering();
    let all = || [groups(&sandbox, &["branch"]), groups(&sandbox, &["pr"])];
    let before = all();
    sandbox.gov(&["archive"]).exits(0);
    std::fs::remove_dir_all(sandbox.home.join(".claude")).unwrap();
    assert_eq!(all(), before);
}

fn chat_in(sandbox: &Sandbox, id: &str, folder: &str) {
    let mut chat = Chat::new(id, id.len() as i64 * 100);
    chat.prompt(id).shell("ls");
    set(&mut chat, 0, "cwd", folder);
    chat.save(sandbox);
}

fn git(sandbox: &Sandbox, line: &str) {
    crate::sandbox::Ran::of(sandbox.program("git").args(line.split(' '))).exits(0);
}

#[test]
fn worktrees_that_are_gone_are_one_repository_with_that_which_is_left() {
    let sandbox = Sandbox::new();
    chat_in(&sandbox, "a", "/src/app/.worktrees/1");
    chat_in(&sandbox, "bb", "/src/app/.worktrees/2");
    chat_in(&sandbox, "ccc", "/home/kim/.codex/worktrees/090e/app");
    chat_in(&sandbox, "dddd", "/src/shop/.worktrees/1");
    assert_eq!(groups(&sandbox, &["repo"]), json!([["app", 3, 30], ["shop", 1, 10]]));
    git(&sandbox, "init -q");
    git(&sandbox, "remote add origin https://example.com/acme/app.git");
    chat_in(&sandbox, "eeeee", sandbox.work.to_str().unwrap());
    assert_eq!(groups(&sandbox, &["repo"]), json!([["acme/app", 4, 40], ["shop", 1, 10]]));
}

#[test]
fn the_sessions_of_a_repository_include_those_of_its_worktrees() {
    let sandbox = Sandbox::new();
    git(&sandbox, "init -q");
    git(&sandbox, "-c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first");
    git(&sandbox, "worktree add -q ../side");
    git(&sandbox, "init -q ../other/work");
    let folder = |name: &str| sandbox.root.join(name).to_str().unwrap().to_owned();
    chat_in(&sandbox, "a", &folder("work"));
    chat_in(&sandbox, "bb", &folder("side"));
    chat_in(&sandbox, "ccc", &folder("work.worktrees/gone"));
    chat_in(&sandbox, "dddd", &folder("other/work"));
    for here in ["work", "side"] {
        let mut command = sandbox.command(&["sessions", "--json"]);
        let list = crate::sandbox::Ran::of(command.current_dir(folder(here))).exits(0).json();
        let ids = list["sessions"].as_array().unwrap().iter().map(|it| it["session"].clone());
        assert_eq!(Value::from_iter(ids), json!(["ccc", "bb", "a"]), "in {here}");
    }
}
