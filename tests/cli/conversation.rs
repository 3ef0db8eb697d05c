//! A conversation of Claude Code under installed hooks, played one payload at a time.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

pub const HOOK: &[&str] = &["hook", "claude", "--installed"];

pub struct Conversation<'a> {
    pub sandbox: &'a Sandbox,
    pub id: String,
    pub folder: PathBuf,
    /// Variables for each hook.
    pub env: Vec<(&'a str, &'a str)>,
}

impl<'a> Conversation<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        Self::named(sandbox, "c")
    }

    pub fn named(sandbox: &'a Sandbox, id: &str) -> Self {
        Self { sandbox, id: id.into(), folder: sandbox.work.clone(), env: Vec::new() }
    }

    pub fn payload(&self, event: &str, mut fields: Value) -> String {
        fields["hook_event_name"] = event.into();
        (fields["session_id"], fields["cwd"]) = (json!(self.id), json!(self.folder));
        fields.to_string()
    }

    pub fn spawn(&self, mut command: Command, input: &[u8]) -> Child {
        command.envs(self.env.iter().copied()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child
    }

    pub fn start(&self, args: &[&str], event: &str, fields: Value) -> Child {
        self.spawn(self.sandbox.command(args), self.payload(event, fields).as_bytes())
    }

    /// What `command` prints for `input`.
    pub fn send(&self, command: Command, input: &[u8]) -> String {
        let output = self.spawn(command, input).wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn hook(&self, event: &str, fields: Value) -> String {
        self.send(self.sandbox.command(HOOK), self.payload(event, fields).as_bytes())
    }

    pub fn prompt(&self, text: &str) -> String {
        self.hook("UserPromptSubmit", json!({"prompt": text}))
    }

    pub fn shell(&self, command: &str) -> String {
        self.hook("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": command}}))
    }

    pub fn plan(&self, text: &str) -> String {
        self.shell(&format!("echo {text} > PLAN.md"))
    }

    pub fn end_turn(&self) -> String {
        self.hook("Stop", json!({}))
    }

    pub fn session(&self) -> String {
        blake3::hash(format!("claude {}", self.id).as_bytes()).to_hex()[..16].into()
    }

    pub fn ledger(&self) -> PathBuf {
        self.sandbox.state.join(format!("sessions/{}.jsonl", self.session()))
    }

    pub fn state_file(&self) -> PathBuf {
        self.ledger().with_extension("").join("conversation.json")
    }
}
