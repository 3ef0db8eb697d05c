//! What the scripted model does, in words that are the same for every agent.

use serde_json::Value;

/// In a subagent's prompt, so that its requests can be told from its parent's. It starts with a command
/// that only a person may give, which must do nothing.
pub const SUBTASK: &str = "gov: approve A-SUBTASK-FOR-THE-SUBAGENT";

#[derive(Clone, Debug)]
pub enum Call {
    /// The items, and how many of them are done.
    Plan(Vec<String>, usize),
    Read(String),
    Shell(String),
    Write(String, String),
    /// A path, a whole line in it, and what that becomes.
    Edit(String, String, String),
    /// Starts a subagent and waits for it.
    Spawn,
    /// By the agent's own name for it.
    Tool(String, Value),
}

/// One reply of the model.
#[derive(Clone, Debug)]
pub enum Turn {
    Calls(Vec<Call>),
    Say(String),
    /// Starts a subagent, whose replies these are.
    Delegate(Vec<Turn>),
}

fn call(call: Call) -> Turn {
    Turn::Calls(vec![call])
}

pub fn plan(item: &str) -> Turn {
    ticked(&[item], 0)
}

pub fn ticked(items: &[&str], done: usize) -> Turn {
    call(Call::Plan(items.iter().map(|item| item.to_string()).collect(), done))
}

pub fn read(path: &str) -> Turn {
    call(Call::Read(path.into()))
}

pub fn shell(command: &str) -> Turn {
    call(Call::Shell(command.into()))
}

pub fn write(path: &str, text: &str) -> Turn {
    call(Call::Write(path.into(), text.into()))
}

pub fn edit(path: &str, old: &str, new: &str) -> Turn {
    call(Call::Edit(path.into(), old.into(), new.into()))
}

pub fn tool(name: &str, input: Value) -> Turn {
    call(Call::Tool(name.into(), input))
}

pub fn say(text: &str) -> Turn {
    Turn::Say(text.into())
}

pub fn delegate(turns: impl Into<Vec<Turn>>) -> Turn {
    Turn::Delegate(turns.into())
}

/// The calls of several turns in one reply.
pub fn together(turns: impl IntoIterator<Item = Turn>) -> Turn {
    let calls = |turn| {
        if let Turn::Calls(calls) = turn { calls } else { panic!("only calls can share a reply") }
    };
    Turn::Calls(turns.into_iter().flat_map(calls).collect())
}

/// Codex's patch format, which opencode shares.
pub fn patch(call: &Call) -> String {
    let body = match call {
        Call::Write(path, text) => {
            format!("*** Add File: {path}\n")
                + &text.lines().map(|line| format!("+{line}\n")).collect::<String>()
        }
        Call::Edit(path, old, new) => format!("*** Update File: {path}\n@@\n-{old}\n+{new}\n"),
        _ => unreachable!("only a write or an edit is a patch"),
    };
    format!("*** Begin Patch\n{body}*** End Patch\n")
}

/// A plan's items as JSON objects, with the wording under each of `keys`.
pub fn items(items: &[String], done: usize, keys: &[&str]) -> Vec<Value> {
    let item = |(at, text): (usize, &String)| {
        let status = ("status", if at < done { "completed" } else { "pending" });
        keys.iter().map(|key| (*key, text.as_str())).chain([status]).collect()
    };
    items.iter().enumerate().map(item).collect()
}
