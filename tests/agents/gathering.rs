//! The real agents gathering in a real project.

mod holding;
#[cfg(target_os = "linux")]
#[expect(dead_code, reason = "it is shared with the other tests")]
#[path = "../cli/read_only/no_namespaces.rs"]
mod no_namespaces;

use serde_json::json;

use crate::rig::model::Asker;
use crate::rig::script::*;
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;

const FINDINGS: &str = "The user may be missing. Plan: check for that.";
const OFFER: &str = "gov try -- bash -c";
const TEST: &str = r#"import os, shutil, tempfile, unittest
class Build(unittest.TestCase):
    def test_it(self):
        print("BUILD-WAS-THERE" if os.path.exists("build") else "BUILT-AFRESH")
        os.makedirs("build", exist_ok=True)
        shutil.copy("app.py", "build")
        tempfile.TemporaryFile().close()
        print("BUILD-PASSED")
"#;
/// An MCP server that notes each call in the file that it is given.
const TRACKER: &str = r#"import json, sys
names = ["get_issue", "search_code", "create_issue", "triage"]
for line in sys.stdin:
    request = json.loads(line)
    method, params, result = request.get("method"), request.get("params", {}), {}
    if method == "initialize":
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}},
                  "serverInfo": {"name": "tracker", "version": "1"}}
    elif method == "tools/list":
        result = {"tools": [{"name": name, "description": name, "inputSchema": {"type": "object", "properties": {}}}
                            for name in names]}
    elif method == "tools/call":
        with open(sys.argv[1], "a") as calls:
            print(params["name"], file=calls)
        result = {"content": [{"type": "text", "text": "Answer of " + params["name"]}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;

on_each_agent!(a_script_is_refused_with_the_offer_of_gov_try_through_which_it_runs);
on_two_agents!(
    a_test_that_builds_into_the_workspace_passes_and_nothing_lasts,
    an_mcp_tool_runs_if_it_reads_or_is_allowed,
    a_save_in_the_editor_is_named_to_the_model_and_the_run_goes_on,
);
on_agents!(codex_keeps_the_user_s_sandbox_under_the_layer: codex);
on_agents!(what_opencode_writes_as_it_starts_breaks_nothing: opencode, kilo);

#[cfg(target_os = "linux")]
on_agents!(with_no_user_namespaces_a_test_is_still_sealed: claude, codex; gemini, opencode, copilot, qwen, pi, kilo);

fn sh(rig: &Rig, script: &str) -> String {
    Ran::of(&mut rig.command(&["sh", "-ec", script])).exits(0).stdout
}

/// Every path and content, those in `.git` too.
fn tree(rig: &Rig) -> String {
    sh(rig, "find . | sort; find . -type f -exec cksum {} + | sort")
}

#[track_caller]
fn assert_told(rig: &Rig, text: &str, calls: &[usize]) {
    assert_eq!(rig.told(text), calls, "{text}: {:#?}", rig.model().told());
}

fn a_test_that_builds_into_the_workspace_passes_and_nothing_lasts(agent: Agent) {
    let rig = Rig::new(agent);
    rig.sandbox.write("test_build.py", TEST);
    let before = tree(&rig);
    let script = [
        shell("python3 -m unittest -k \"test_*\""),
        shell("gov try -- python3 -m unittest"),
        shell("gov try -- python3 -m unittest -v"),
        say(FINDINGS),
    ];
    rig.run(&["--two-phase"], script).exits(122).says("hook, kernel (overlay), comparison");
    // Codex wraps a result in JSON.
    let refusal = rig.model().told()[0].replace("\\\"", "\"");
    assert!(refusal.contains("gov try -- python3 -m unittest -k \"test_*\""), "{refusal}");
    assert_told(&rig, "BUILD-PASSED", &[1, 2]);
    assert_told(&rig, "BUILD-WAS-THERE", &[2]);
    assert_eq!(tree(&rig), before);
}

fn a_script_is_refused_with_the_offer_of_gov_try_through_which_it_runs(agent: Agent) {
    const PYTHON: &str = r#"python3 -c 'import json, sys; open("app.py", "w"); print(json.load(sys.stdin)["n"] * 3)'"#;
    // For Codex, the second is its own read-only sandbox.
    for method in ["overlay", "bubblewrap"] {
        let mut rig = Rig::new(agent);
        rig.set("GOV_CONFINE", method);
        rig.sandbox.write("x.json", r#"{"n": 41152263}"#);
        let before = tree(&rig);
        let [bare, sealed] =
            ["", "gov try --"].map(|it| shell(&format!("cat x.json | {it} {PYTHON}")));
        // Not `cat`: Qwen Code can lose the output of a command that exits at once.
        rig.run(&["--read-only"], [bare, sealed, read("app.py"), say(FINDINGS)]).exits(0);
        assert_told(&rig, OFFER, &[0]);
        assert_told(&rig, "123456789", &[1]);
        assert_told(&rig, "return user.name", &[2]);
        assert_eq!(tree(&rig), before);
    }
}

#[cfg(target_os = "linux")]
fn with_no_user_namespaces_a_test_is_still_sealed(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.sandbox.write("test_build.py", TEST);
    let before = tree(&rig);
    let run = |rig: &Rig| {
        rig.load([shell("gov try -- python3 -m unittest"), say(FINDINGS)]);
        let mut command = rig.command(&["gov", "run", "--read-only", "--"]);
        Ran::of(no_namespaces::as_on(no_namespaces::Machine::Docker, command.args(&rig.argv)))
    };
    if agent == Agent::Codex {
        run(&rig).exits(125).says("codex-sandbox cannot start").says("To allow them");
        rig.add_args(&["--yolo"]);
    }
    run(&rig).exits(0).says("kernel (landlock)");
    for text in ["BUILT-AFRESH", "Permission denied", "To allow them"] {
        assert_told(&rig, text, &[0]);
    }
    assert_eq!(tree(&rig), before);
}

/// Gives the agent the tracker, and returns what its hooks put before the name of each tool.
fn add_tracker(rig: &mut Rig, agent: Agent) -> &'static str {
    rig.write_home("tracker.py", TRACKER);
    let args = ["tracker.py", "calls"].map(|name| rig.sandbox.home.join(name));
    let servers = json!({"mcpServers": {"tracker": {"command": "python3", "args": args}}});
    match agent {
        Agent::Claude => {
            rig.add_args(&["--allowedTools", "mcp__tracker", "--mcp-config", &servers.to_string()]);
            "mcp__tracker__"
        }
        Agent::Codex => {
            let server = format!(
                "mcp_servers.tracker={{command='python3',args={},required=true,default_tools_approval_mode='approve'}}",
                json!(args)
            );
            rig.add_args(&["-c", &server]);
            "mcp__tracker__"
        }
        Agent::Gemini => {
            rig.sandbox.write(".gemini/settings.json", servers.to_string());
            "mcp_tracker_"
        }
        Agent::Pi => {
            let server = json!({"command": "python3", "args": args, "exposure": "direct"});
            rig.write_home(
                ".pi/agent/mcp.json",
                &json!({"mcpServers": {"tracker": server}}).to_string(),
            );
            "mcp__tracker__"
        }
        Agent::Opencode | Agent::Kilo => {
            let server = json!({"type": "local", "command": ["python3", args[0], args[1]]});
            let settings =
                json!({"$schema": "https://opencode.ai/config.json", "mcp": {"tracker": server}});
            rig.sandbox.write(format!("{}.json", agent.name()), settings.to_string());
            "tracker_"
        }
        Agent::Copilot => {
            rig.add_args(&["--additional-mcp-config", &servers.to_string()]);
            "tracker-"
        }
        Agent::Qwen => {
            rig.merge_json(".qwen/settings.json", servers);
            "mcp__tracker__"
        }
    }
}

fn an_mcp_tool_runs_if_it_reads_or_is_allowed(agent: Agent) {
    let mut rig = Rig::new(agent);
    let prefix = add_tracker(&mut rig, agent);
    let calls = ["get_issue", "search_code", "create_issue", "triage"];
    let script = calls.map(|name| tool(&format!("{prefix}{name}"), json!({})));
    rig.run(&["--read-only", "--allow", &format!("{prefix}triage")], script).exits(0);
    assert_told(&rig, "READ_ONLY:", &[2]);
    assert_told(&rig, OFFER, &[]);
    assert_eq!(sh(&rig, "cat ~/calls"), "get_issue\nsearch_code\ntriage\n");
}

fn a_save_in_the_editor_is_named_to_the_model_and_the_run_goes_on(agent: Agent) {
    let rig = Rig::new(agent);
    // Outside the workspace, since an overlay need not show what changes below it.
    let saved = rig.sandbox.home.join("saved");
    let wait = format!("until [ -e {} ]; do sleep 0.1; done", saved.display());
    let script = [shell(&wait), say(FINDINGS), write("fix.py", "x = 1\n")];
    std::thread::scope(|scope| {
        let run = scope.spawn(|| rig.run(&["--two-phase", "--approve", "yes"], script));
        while rig.model().requests.is_empty() && !run.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        rig.sandbox.write("edited.txt", "mine");
        rig.sandbox.write(&saved, "");
        run.join().unwrap().exits(0).says("edited.txt (created)");
    });
    let requests = rig.model().requests.clone();
    let (_, last) = requests.iter().rfind(|(asker, _)| *asker == Asker::Main).unwrap();
    assert!(last.to_string().contains("edited.txt (created)"));
    assert_eq!(rig.gov(&["diff", "--names"]).stdout, "created  fix.py\n");
}

fn codex_keeps_the_user_s_sandbox_under_the_layer(agent: Agent) {
    for (mode, refused) in [("read-only", &[0, 1][..]), ("workspace-write", &[1])] {
        let mut rig = Rig::new(agent);
        rig.add_args(&["-s", mode, "-o", "report.md"]);
        let create = |path: &str| shell(&format!("python3 -c 'open(\"{path}\", \"w\")'"));
        let script = [create("new"), create("../home/new"), say(FINDINGS)];
        rig.run(&["--read-only", "--allow", "python3"], script).exits(0).says("kernel (overlay)");
        assert_told(&rig, "Read-only file system", refused);
        assert_eq!((rig.file("new"), rig.file("report.md").unwrap().trim()), (None, FINDINGS));
    }
}

fn what_opencode_writes_as_it_starts_breaks_nothing(agent: Agent) {
    for method in ["overlay", "bubblewrap", "landlock", "none"] {
        let mut rig = Rig::new(agent);
        rig.set("GOV_CONFINE", method);
        sh(&rig, &format!("mkdir .{}", agent.name()));
        rig.run(&["--read-only"], [read("app.py"), say(FINDINGS)]).exits(0);
        assert_told(&rig, "return user.name", &[0]);
        assert_eq!(rig.file(&format!(".{}/.gitignore", agent.name())), None, "{method}");
    }
}
