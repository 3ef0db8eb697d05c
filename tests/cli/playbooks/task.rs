//! `--task`, with a script in the place of the agent.

use serde_json::json;

use super::Project;
use crate::sandbox::Ran;

const FITS: &str =
    r#"{"know": ["known(?f) for suspect(?f)", "searched"], "achieve": ["fixed(src/b.py)"]}"#;

fn asked(replies: &[&str]) -> (Project, Ran) {
    let project = Project::null_checks(&["a.py", "b.py"]);
    for (number, reply) in replies.iter().enumerate() {
        project.sandbox.write(project.sandbox.home.join(format!("reply-{}", number + 1)), reply);
    }
    let script = r#"echo >> "$OUT/calls"; n=$(grep -c '' "$OUT/calls")
        cat > "$OUT/prompt-$n"; cat "$OUT/reply-$n""#;
    project.program("model", script);
    let ran = project.approved(&["--json", "--task", "Fix only b", "--", "model"]);
    (project, ran)
}

#[test]
fn the_goals_of_the_agent_replace_those_of_the_playbook() {
    let (project, ran) = asked(&[&format!("Sure:\n```json\n{FITS}\n```")]);
    assert_eq!(ran.exits(0).json()["execute"], json!([["fix(src/b.py)"]]));
    let prompt = project.out("prompt-1");
    assert!(prompt.contains("Fix only b") && prompt.contains("needs: buggy(?file)"), "{prompt}");
}

#[test]
fn a_reply_that_does_not_fit_gets_one_correction() {
    let (project, ran) = asked(&[r#"{"achieve": ["mended(src/b.py)"]}"#, FITS]);
    ran.exits(0);
    assert!(project.out("prompt-2").contains("`mended` is not a predicate of the playbook"));
}

#[test]
fn a_second_such_reply_is_an_error() {
    for (reply, cause) in [
        ("I fixed it!", "holds no goals"),
        (r#"{"achieve": ["fixed(a, b)"]}"#, "has 2 values"),
        (r#"{"achieve": ["fixed(?f)"]}"#, "nothing gives a value to ?f"),
        (r#"{"know": [], "achieve": []}"#, "both goals are empty"),
    ] {
        let (project, ran) = asked(&[reply, reply, FITS]);
        ran.exits(125).says("even after a correction").says(cause);
        assert_eq!(project.out("calls").lines().count(), 2);
        assert_eq!(project.file("src/b.py").unwrap(), "auth\n");
    }
}

#[test]
fn an_agent_that_fails_or_is_missing_gives_its_status() {
    asked(&[]).1.exits(1).says("no goals");
    Project::null_checks(&[]).approved(&["--task", "x", "--", "absent-agent"]).exits(127);
}
