//! Undo, turn by turn.

mod commands;
mod formats;
mod git;
mod kept;
mod owners;
mod random;
mod store;

use std::cell::Cell;
use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::conversation::Conversation;
use crate::sandbox::{Ran, Sandbox};

/// Runs a script with a git identity, and gives its output.
fn shell(sandbox: &Sandbox, script: &str) -> String {
    let mut shell = sandbox.program("sh");
    for who in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{who}_NAME"), "A").env(format!("GIT_{who}_EMAIL"), "a@example.com");
    }
    Ran::of(shell.args(["-ec", script])).exits(0).stdout
}

/// A repository with the files `a` and `b`, after `setup` has run in it.
fn project(setup: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let start = "git init -q -b main --template=; echo a0 > a; echo b0 > b; printf '.env\\n*.log\\nbuild/\\n' > .gitignore";
    shell(&sandbox, &format!("{start}; git add .; git commit -qm Start\n{setup}"));
    sandbox
}

/// What a person does, further from any call than a file's times lag behind the clock.
fn by_hand(sandbox: &Sandbox, script: &str) {
    let pause = || std::thread::sleep(Duration::from_millis(15));
    pause();
    shell(sandbox, script);
    pause();
}

/// The contents of files, on one line. A missing one is `-`.
fn files(sandbox: &Sandbox, paths: &str) -> String {
    let read = |path| fs::read_to_string(sandbox.work.join(path)).unwrap_or("-".into());
    Vec::from_iter(paths.split(' ').map(|path| read(path).trim().replace('\n', "+"))).join(" ")
}

/// An agent whose calls really do what they say.
struct Agent<'a> {
    chat: Conversation<'a>,
    calls: Cell<u32>,
}

impl<'a> Agent<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        Self::named(sandbox, "c")
    }

    fn named(sandbox: &'a Sandbox, id: &str) -> Self {
        Self { chat: Conversation::named(sandbox, id), calls: Cell::new(0) }
    }

    /// Returns the payload for the end of the call, and what the hook said.
    fn begin(&self, mut call: Value) -> (Value, String) {
        self.calls.set(self.calls.get() + 1);
        call["tool_use_id"] = format!("call-{}", self.calls.get()).into();
        let said = self.chat.hook("PreToolUse", call.clone());
        call["tool_response"] = json!({"stdout": format!("result {}", self.calls.get())});
        (call, said)
    }

    fn end(&self, call: Value) {
        self.chat.hook("PostToolUse", call);
    }

    /// Starts a command, and leaves it to the caller to end it.
    fn start(&self, command: &str) -> (Value, String) {
        let begun = self.begin(json!({"tool_name": "Bash", "tool_input": {"command": command}}));
        shell(self.chat.sandbox, &format!("cd '{}'\n{command}", self.chat.folder.display()));
        begun
    }

    fn run(&self, command: &str) -> String {
        let (call, said) = self.start(command);
        self.end(call);
        said
    }

    /// A command of which nothing tells what it changes.
    fn script(&self, script: &str) -> String {
        let file = self.chat.sandbox.root.join(format!("{}-{}.sh", self.chat.id, self.calls.get()));
        fs::write(&file, script).unwrap();
        self.run(&format!("sh {}", file.display()))
    }

    fn write(&self, path: &str, text: &str) -> String {
        let (path, text) = (self.chat.folder.join(path), format!("{text}\n"));
        let input = json!({"file_path": path, "content": text});
        let (call, said) = self.begin(json!({"tool_name": "Write", "tool_input": input}));
        self.chat.sandbox.write(path, text);
        self.end(call);
        said
    }

    /// A whole turn. Returns what its end said.
    fn turn<T>(&self, work: impl FnOnce(&Self) -> T) -> String {
        self.chat.prompt("Go on");
        work(self);
        self.chat.end_turn()
    }
}
