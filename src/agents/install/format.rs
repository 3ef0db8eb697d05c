//! The entry that `gov` writes for each hook of an agent, and how long that hook may take.

use std::path::Path;
use std::{fs, io};

use serde_json::{Map, Value, json};

use super::command::Invocation;

/// Makes a folder a plugin of Claude Code's, which Copilot CLI takes too.
pub const PLUGIN_MANIFEST: (&str, &str) = (".claude-plugin/plugin.json", r#"{"name":"gov"}"#);

/// In seconds. An agent kills a hook that takes longer, and goes on as if it had said nothing.
pub fn time_limit(event: &str) -> u32 {
    match event {
        // It takes a snapshot, and may run the user's tests.
        "Stop" | "AfterAgent" => 600,
        // These may take a snapshot.
        "UserPromptSubmit" | "BeforeAgent" | "PreToolUse" | "BeforeTool" => 300,
        "Interrupt" | "StopFailure" | "SubagentStop" => 300,
        // The person is waiting for the agent to close.
        "SessionEnd" => 10,
        _ => 30,
    }
}

pub fn time_limit_in_ms(event: &str) -> u32 {
    1000 * time_limit(event)
}

/// How an agent's files state its command hooks: `{"hooks": {EVENT: [{"hooks": [ENTRY]}]}}`.
pub struct HookFormat {
    pub agent: &'static str,
    pub events: fn() -> Vec<&'static str>,
    /// The value of an entry's `timeout`.
    pub timeout: fn(event: &str) -> u32,
    /// What the agent needs around an installed command.
    pub wrap: fn(event: &str, command: String) -> String,
    /// What the first release installed.
    pub first_entry: fn(event: &str, command: String) -> Value,
}

impl HookFormat {
    pub const fn new(agent: &'static str, events: fn() -> Vec<&'static str>) -> Self {
        let wrap = |_: &str, command| command;
        let first_entry = |_: &str, command| json!({"type": "command", "command": command});
        Self { agent, events, timeout: time_limit, wrap, first_entry }
    }

    pub fn entry(&self, event: &str, command: &str) -> Value {
        json!({"type": "command", "command": command, "timeout": (self.timeout)(event)})
    }

    pub fn installed_entry(&self, event: &str, gov: &Invocation) -> Value {
        self.entry(event, &(self.wrap)(event, gov.shell(&["hook", self.agent])))
    }

    /// What each release has installed. To change an entry, first add its present form here.
    pub(super) fn installed_forms(&self, event: &str, gov: &Invocation) -> Vec<Value> {
        let first = (self.first_entry)(event, gov.without_fallback().shell(&["hook", self.agent]));
        vec![self.installed_entry(event, gov), first]
    }

    /// Writes the hooks of one run in `folder`, and the file that makes it a plugin or an extension.
    pub fn write_package(
        &self,
        folder: &Path,
        (manifest, manifest_text): (&str, &str),
        command: &str,
    ) -> io::Result<()> {
        let groups = |event: &str| (event.into(), json!([{"hooks": [self.entry(event, command)]}]));
        let hooks: Map<String, Value> = (self.events)().into_iter().map(groups).collect();
        let hooks = json!({"hooks": hooks}).to_string();
        for (name, text) in [("hooks/hooks.json", hooks.as_str()), (manifest, manifest_text)] {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, text)?;
        }
        Ok(())
    }
}
