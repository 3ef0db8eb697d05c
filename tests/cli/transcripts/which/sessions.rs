//! `gov sessions`, and titles.

use serde_json::json;

use super::*;

/// An earlier, dearer conversation in this workspace, and a later one elsewhere.
fn two() -> Sandbox {
    let (sandbox, mut here) = (Sandbox::new(), Chat::new("here", 0));
    here.prompt("Fix the Login bug").shell("ls").shell("make");
    here.lines
        .iter_mut()
        .for_each(|line| line["cwd"] = json!(sandbox.work.canonicalize().unwrap()));
    here.save(&sandbox);
    Chat::new("there; rm", 100).prompt("Write docs").shell("ls").save(&sandbox);
    sandbox
}

#[test]
fn sessions_are_chosen_sorted_and_searched() {
    let sandbox = two();
    let resumes = |flags: &[&str]| {
        let list = sandbox.gov(&[&["sessions", "--json"], flags].concat()).exits(0).json();
        Value::from_iter(list["sessions"].as_array().unwrap().iter().map(|it| it["resume"].clone()))
    };
    let (here, there) = ("claude --resume here", "claude --resume 'there; rm'");
    assert_eq!(resumes(&[]), json!([here]));
    assert_eq!(resumes(&["--history"]), json!([there, here]));
    assert_eq!(resumes(&["--history", "--sort", "cost", "--limit", "1"]), json!([here]));
    assert_eq!(resumes(&["--history", "--search", "LOGIN"]), json!([here]));
    sandbox.gov(&["sessions"]).exits(0).says("Fix the Login bug").says(here);
}

#[test]
fn the_costliest_result_of_the_history_is_named_with_the_end_of_its_path() {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("one", 0));
    let file = format!("/{}huge.log", "folder/".repeat(10));
    chat.prompt("Fix it").shell("ls").shell("make").shell("pwd");
    let mut calls = chat.lines.iter_mut().filter(|line| line["type"] == "assistant").skip(3);
    let call = &mut calls.next().unwrap()["message"]["content"][0];
    (call["name"], call["input"]) = (json!("Read"), json!({"file_path": file}));
    calls.for_each(|line| line["message"]["usage"]["cache_creation_input_tokens"] = json!(50_000));
    chat.save(&sandbox);
    let why = stats(&sandbox, &["--history", "--why"]);
    assert_eq!(why["totals"]["costliest_results"][0]["summary"], file);
    sandbox.gov(&["stats", "--history", "--why"]).exits(0).says("Read …").says("/huge.log");
}

#[test]
fn a_page_has_titles_only_on_request() {
    let sandbox = two();
    for which in ["--history", "here"] {
        assert!(!sandbox.gov(&["report", which, "-o", "-"]).exits(0).stdout.contains("Login"));
        sandbox.gov(&["report", which, "--titles", "-o", "-"]).exits(0).says("Fix the Login bug");
    }
}
