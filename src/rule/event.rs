//! What an agent does, in words that are the same for every agent.
//!
//! Hooks, `gov step` and transcripts are all turned into these events, and the judge takes them in.

use super::result::CallResult;
use super::step::{Parts, Status};
use crate::kind::Kind;
use crate::shell::{Change, FileChange};

/// Who acts: a conversation, or a subagent of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Actor {
    /// The agent's own id for the conversation or subagent.
    pub id: String,
    /// The id of the actor that started this one.
    pub parent: Option<String>,
}

impl Actor {
    /// The actor of a `gov step` that names none.
    pub const MAIN: &str = "main";
    /// The environment variable that names another in its place.
    pub const VARIABLE: &str = "GOV_ACTOR";

    pub fn root(id: impl Into<String>) -> Self {
        Self { id: id.into(), parent: None }
    }

    pub fn child(id: impl Into<String>, parent: impl Into<String>) -> Self {
        Self { id: id.into(), parent: Some(parent.into()) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A person spoke: a prompt, an answer, or a verdict on a plan. The text is never stored.
    Prompt(String),
    /// A goal, a hook or a plugin has sent the agent on. It does nothing within a turn, and a call implies it.
    /// If the answer is to stop, the turn must not go on.
    TurnStart,
    /// A wait is over: a background job or a subagent has reported, a scheduled prompt has come, or the actor has
    /// polled by a call that is no step. It also stands for a request that the model's server failed.
    Report,
    /// The conversation was compacted, so the model has lost earlier results.
    Compaction,
    /// The actor wants to use a tool.
    Call(Call),
    /// A call is over.
    Done(Done),
    /// The agent asks a person for a permission, and waits.
    Asking,
    /// One reply of the model is over, with all of its calls. Only some agents mark this.
    ReplyEnd,
    /// The actor has finished its turn. If the answer is to stop, only a person may start another.
    TurnEnd,
    /// A person has cut the turn short. Not every agent tells of this.
    Interrupt,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The agent's id for the call, which [`Done`] repeats.
    pub id: Option<String>,
    /// The tool's name as the agent spells it.
    pub tool: String,
    pub action: Action,
    /// A fingerprint of the input as the agent gave it, which tells apart calls whose `action` is the same.
    pub input: u64,
    /// The folder in which a command runs, or from which relative paths start, if the agent says so.
    pub folder: Option<String>,
    /// Its arguments say that it waits until something happens, or it polls a background job.
    pub waits: bool,
    /// Its arguments say that its work goes on in the background.
    pub starts_job: bool,
    /// It is how the agent gives up a goal, so no stall refuses it.
    pub ends_goal: bool,
    /// The agent rejected the input before any hook could judge it. A failed [`Done`] follows.
    pub invalid: bool,
    /// The agent's own plan mode is on, so it may not execute.
    pub plan_mode: bool,
    /// It is refused whatever the rule makes of it: a transcript shows that it was, or it schedules a command.
    pub recorded: Option<Refusal>,
}

impl Call {
    pub fn new(id: Option<String>, tool: impl Into<String>, action: Action) -> Self {
        Self {
            id,
            tool: tool.into(),
            action,
            input: 0,
            folder: None,
            waits: false,
            starts_job: false,
            ends_goal: false,
            invalid: false,
            plan_mode: false,
            recorded: None,
        }
    }
}

/// Why `gov` refused a call.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    PlanningLoop,
    ReadOnly,
    NoProgress,
    /// It would send a `gov:` command as a prompt, which only a person may.
    Steering,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Done {
    /// The call that ended; `None` is the actor's latest.
    pub call: Option<String>,
    /// The agent's own permissions kept the call from running.
    pub denied: bool,
    /// How long the tool itself ran, where the agent says so.
    pub ran_ms: Option<u64>,
    /// `None` if it was not learned.
    pub result: Option<CallResult>,
}

/// What a call asks for. An agent's tool table makes these; settings and plan files are applied later.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// The plan tool sets the whole plan.
    Plan(Vec<Item>),
    /// The plan tool creates one task.
    NewTask(String),
    /// The plan tool changes one task. `text` describes any change other than to its status.
    EditTask { id: String, text: Option<String>, status: Option<Status> },
    /// A command line for a POSIX shell.
    Shell(String),
    /// Changes to files.
    Files(Vec<FileChange>),
    /// A read or search. `what` tells it from other reads; `path` is the file, if it reads just one.
    Look { what: String, path: Option<String> },
    /// A question to a person, or a plan put before one. Its end is their answer.
    Ask,
    /// A subagent is started.
    Spawn(String),
    /// The plan tool lists the plan, or one task of it.
    ReadPlan,
    /// Changes nothing and learns nothing, such as narration. Holds the reason.
    Aside(&'static str),
    /// Sleeps, or polls a background job or a subagent. Holds the reason.
    Wait(&'static str),
    /// A tool that is no more than its kind. `what` is a short description for the log.
    Fixed { kind: Kind, reason: &'static str, what: String },
    /// A tool that no table knows, such as one from an MCP server. Holds a fingerprint of its input.
    Unknown(u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub text: String,
    pub status: Status,
}

impl Parts for Action {
    fn hash_after(&self, seed: u64) -> u64 {
        match self {
            Self::Plan(items) => ("plan", items).hash_after(seed),
            Self::NewTask(text) => ("new task", text).hash_after(seed),
            Self::EditTask { id, text, status } => ("task", id, text, status).hash_after(seed),
            Self::Shell(command) => ("shell", command).hash_after(seed),
            Self::Files(changes) => ("files", changes).hash_after(seed),
            Self::Look { what, .. } => ("look", what).hash_after(seed),
            Self::Spawn(task) => ("spawn", task).hash_after(seed),
            Self::Fixed { kind, what, .. } => (kind.name(), what).hash_after(seed),
            Self::Unknown(input) => ("unknown", input).hash_after(seed),
            // The tool's name and its input tell these apart.
            Self::Ask | Self::ReadPlan | Self::Aside(_) | Self::Wait(_) => seed,
        }
    }
}

impl Parts for Item {
    fn hash_after(&self, seed: u64) -> u64 {
        (&self.text, self.status).hash_after(seed)
    }
}

impl Parts for Status {
    fn hash_after(&self, seed: u64) -> u64 {
        (*self as u64).hash_after(seed)
    }
}

impl Parts for FileChange {
    fn hash_after(&self, seed: u64) -> u64 {
        let seed = self.path.hash_after(seed);
        match &self.change {
            Change::Whole(text) => ("whole", text).hash_after(seed),
            Change::Edit { old, new } => ("edit", old, new).hash_after(seed),
            Change::Partial => "partial".hash_after(seed),
            Change::Delete => "delete".hash_after(seed),
        }
    }
}
