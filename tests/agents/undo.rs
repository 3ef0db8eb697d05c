//! Undo, on the real agents.

use crate::rig::script::*;
use crate::rig::{Agent, Rig, TASK};
use crate::sandbox::Ran;
use crate::tokens::resume;

on_each_agent!(a_turn_is_undone_from_the_prompt_box_and_the_model_is_told);
on_two_agents!(a_plain_run_is_undone_and_a_person_s_edit_survives);

/// The agent with no `gov` in front, and `prompt` in place of the task.
fn bare(rig: &Rig, prompt: &str, script: impl Into<Vec<Turn>>) -> Ran {
    rig.load(script);
    let argv = Vec::from_iter(rig.argv.iter().map(|word| if word == TASK { prompt } else { word }));
    Ran::of(&mut rig.command(&argv))
}

fn has_heard(rig: &Rig, text: &str) -> bool {
    rig.model().requests.iter().any(|(_, request)| request.to_string().contains(text))
}

fn a_turn_is_undone_from_the_prompt_box_and_the_model_is_told(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.gov(&["install", agent.name()]).exits(0);
    rig.sandbox.write("app.py", "uncommitted\n");
    rig.sandbox.write("scratch/notes", "notes\n");
    let files = |rig: &Rig| ["app.py", "scratch/notes", "fix.py"].map(|path| rig.file(path));
    let before = files(&rig);
    let script = [write("fix.py", "x\n"), shell("rm -r scratch; git show HEAD:app.py > app.py")];
    bare(&rig, TASK, script).exits(0);
    let after = files(&rig);
    assert!(before.iter().zip(&after).all(|(old, new)| old != new), "{after:?}");

    resume(&mut rig, agent);
    bare(&rig, "gov: undo", []);
    assert_eq!(files(&rig), before);
    assert!(!has_heard(&rig, "gov: undo"));
    bare(&rig, "What now?", []).exits(0);
    assert!(has_heard(&rig, "put back as they were before: app.py, fix.py, scratch/notes."));
    rig.gov(&["redo"]).exits(0);
    assert_eq!(files(&rig), after);
}

fn a_plain_run_is_undone_and_a_person_s_edit_survives(agent: Agent) {
    let rig = Rig::new(agent);
    rig.sandbox.write(".gitignore", ".env\n");
    rig.sandbox.write(".env", "KEY=old\n");
    let before = rig.file("app.py");
    rig.run(
        &[],
        [shell("echo KEY=new > .env"), shell("python3 -c \"import os; os.remove('app.py')\"")],
    )
    .exits(0);
    rig.sandbox.write("mine", "mine");
    assert_eq!(rig.gov(&["diff", "--names"]).stdout, "modified .env\ndeleted  app.py\n");
    // These have the model make up a title, for which Kilo does not always wait.
    let listed = rig.gov(&["sessions", "--json"]).json();
    let has_own = agent == Agent::Opencode
        || agent == Agent::Kilo && listed["sessions"][0]["title"] == "Done.";
    let title = if has_own { "(Done.)" } else { TASK };
    rig.gov(&["undo"]).exits(0).says(title);
    let now = ["app.py", ".env", "mine"].map(|path| rig.file(path));
    assert_eq!(now, [before, Some("KEY=old\n".into()), Some("mine".into())]);
}
