//! The lines of a ledger. This is a stored format: add fields and entries, never change or remove one.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::event::Refusal;
use super::step::{OnLoop, Phase, Time, Verdict};
use crate::kind::Kind;
use crate::testing::{Edits, TestResult};

/// The format that this release writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

/// The first line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The format version. Its name is how a ledger is told from other JSON Lines files.
    pub gov_ledger: u32,
    pub session: String,
    pub started_at: Time,
    /// The agent that the command line names. [`Actor::agent`] tells which really ran.
    pub agent: Option<String>,
    /// The program that was run, without its arguments, which hold the prompt.
    pub program: Option<String>,
    pub workspace: Option<String>,
    pub repo: Option<String>,
    pub branch: Option<String>,
    pub commit: Option<String>,
    pub user: Option<String>,
    pub ci: Option<CiJob>,
    pub max_plan_updates: u32,
    pub on_loop: OnLoop,
    /// `None` is the same as `on_loop`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_stall: Option<OnLoop>,
    /// The agent shows its interface at a terminal, so its idle time is spent on a person.
    #[serde(default, skip_serializing_if = "is_false")]
    pub full_screen: bool,
    /// Installed hooks govern it, so no process holds its lock and it may never get a closing record.
    #[serde(default, skip_serializing_if = "is_false")]
    pub installed: bool,
}

/// One attempt at one CI job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CiJob {
    /// Such as `github`, `gitlab` or `jenkins`.
    pub system: String,
    pub run: String,
    pub job: String,
    pub attempt: Option<String>,
    /// The runner, which tells the legs of a matrix job apart.
    pub runner: Option<String>,
}

/// Every line after the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Time,
    #[serde(flatten)]
    pub entry: Entry,
}

/// Actors are numbered from 0 in the order of their [`Entry::Actor`].
pub type ActorNumber = u32;
/// Steps are numbered from 1, refused ones included.
pub type StepNumber = u32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    /// A conversation or subagent is seen for the first time. A live session with one is governed.
    Actor(Actor),
    /// A person spoke.
    Prompt {
        actor: ActorNumber,
    },
    Step(Step),
    /// A step that was let through has ended. Not every step gets one.
    Done(Done),
    /// These steps brought nothing new. Later repeats name the first of `steps` in [`Step::stall`].
    Stall {
        actor: ActorNumber,
        steps: Vec<StepNumber>,
    },
    /// A turn that no person started has ended with nothing new, and is the third or a later one in a row.
    /// The third begins a stall.
    StalledTurn {
        actor: ActorNumber,
        /// How many there have been in a row.
        turns: u32,
        /// `gov` stopped the agent for it.
        #[serde(default, skip_serializing_if = "is_false")]
        stopped: bool,
    },
    /// The agent compacted a conversation.
    Compaction {
        actor: ActorNumber,
    },
    /// A person typed `gov: off`, after which loops and stalls are only recorded, or `gov: on`.
    ReportOnly {
        on: bool,
    },
    /// From here the run waits for a person: for a permission, or for approval between the phases.
    Asking,
    /// The agent has begun a turn by itself. Where nothing tells of that, its next step does.
    TurnStart {
        actor: ActorNumber,
    },
    /// An actor's turn is over. After that of a conversation, the run is idle until the next begins.
    TurnEnd {
        actor: ActorNumber,
        /// A person cut it short.
        #[serde(default, skip_serializing_if = "is_false")]
        interrupted: bool,
    },
    /// From here this process is the agent of a session that installed hooks govern.
    Process {
        pid: i32,
        /// Tells it from a later process with the same id.
        started: u64,
    },
    /// From here the settings give these limits, and not the header's.
    Limits {
        max_plan_updates: u32,
        on_loop: OnLoop,
        on_stall: Option<OnLoop>,
    },
    /// The main agent's count of plan updates has changed. It starts at 0.
    Count {
        updates: u32,
    },
    Usage(Usage),
    /// What a turn has changed, by its real diff. A later one for the same turn replaces it.
    Changes(Changes),
    /// The command of `--verify` or `gov verify` has ended.
    Verified(Verified),
    /// An undo, a redo or a revert has put files back. It may come at any time, also after the closing record.
    Restored,
    /// A phase begins. A session with no such entry has no phases.
    Phase {
        phase: Phase,
        /// The layers that keep the workspace read-only.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        guards: Vec<String>,
        /// The run has two phases by its flags, which no prompt can change.
        #[serde(default, skip_serializing_if = "is_false")]
        fixed: bool,
    },
    /// From here the session works in this workspace: another worktree, or its own under a new name.
    Workspace {
        path: String,
    },
    /// From here an actor works on this branch, or on none. With no actor, all do that have no such entry.
    Branch {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        actor: Option<ActorNumber>,
        name: Option<String>,
    },
    /// The agent's transcript names a pull request, as `owner/name#12`. Like a reply, it may be out of order.
    PullRequest {
        name: String,
        branch: Option<String>,
    },
    /// The session goes on in this CI job, which is not the one in its header.
    Job {
        ci: CiJob,
    },
    /// `gov` missed something or could not govern, so the session cannot pass `gov check`.
    Gap {
        reason: String,
    },
    /// The tokens of some conversation could not be read, so the recorded ones are not all.
    UsageUnknown {
        reason: String,
    },
    /// The closing record. `gov approve` and `gov revert` append after it, and close again.
    End {
        outcome: Outcome,
        exit_status: Option<i32>,
    },
    /// An entry from a later release.
    #[serde(other)]
    Other,
}

impl Entry {
    /// Whether it tells of the session at work, at the time that it bears. Others are added later, from outside.
    pub fn is_of_run(&self) -> bool {
        !matches!(self, Self::Usage(_) | Self::PullRequest { .. } | Self::Restored | Self::Other)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    pub actor: ActorNumber,
    /// The agent's own id for the conversation or subagent.
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<ActorNumber>,
    /// `None` for a program that calls `gov step`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub step: StepNumber,
    pub actor: ActorNumber,
    pub kind: Kind,
    pub tool: String,
    /// Short and redacted: a command, a path, or the items of a plan.
    pub summary: String,
    pub reason: String,
    /// The files that it is known to change: from the top of the workspace if they are in it, else in full.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathBuf>,
    /// It changes nothing but `paths`, as a file tool does.
    #[serde(default, skip_serializing_if = "is_false")]
    pub only_paths: bool,
    /// It runs tests.
    #[serde(default, skip_serializing_if = "is_false")]
    pub tests: bool,
    #[serde(default, skip_serializing_if = "Edits::is_empty")]
    pub edits: Edits,
    /// The agent's id for the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<Refusal>,
    /// With this refusal `gov` stopped the agent, or its turn.
    #[serde(default, skip_serializing_if = "is_false")]
    pub stopped: bool,
    /// For a `plan` step: which update of its streak it is, or is a piece of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<u32>,
    /// For a `plan` step: the first step of its streak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub streak: Option<StepNumber>,
    /// A later piece of an update that an earlier step began.
    #[serde(default, skip_serializing_if = "is_false")]
    pub piece: bool,
    /// The update is past the limit. All such steps of one streak are one loop.
    #[serde(default, skip_serializing_if = "is_false")]
    pub over: bool,
    /// The step is a question to a person, so its own time is waiting.
    #[serde(default, skip_serializing_if = "is_false")]
    pub asks: bool,
    /// It sleeps or polls.
    #[serde(default, skip_serializing_if = "is_false")]
    pub waits: bool,
    /// It repeats a call of the stall that began with this step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stall: Option<StepNumber>,
}

/// What is `None` was not learned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Done {
    pub step: StepNumber,
    /// The agent's own permissions kept it from running.
    #[serde(default, skip_serializing_if = "is_false")]
    pub denied: bool,
    /// How long the tool itself ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ran_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<bool>,
    /// It brought something new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new: Option<bool>,
    /// The size of its result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// For a step that runs tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestResult>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub turn: u32,
    pub files: u32,
    /// The first of the files.
    pub paths: Vec<PathBuf>,
    /// Lines.
    pub added: u32,
    pub removed: u32,
    #[serde(default, skip_serializing_if = "Edits::is_empty")]
    pub edits: Edits,
    /// When the last of them that is code was written.
    pub code_changed_at: Option<Time>,
    /// How many changes no undo can take back.
    pub not_undoable: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verified {
    /// Redacted.
    pub command: String,
    /// `None` if it was cut off, or never began.
    pub exit_status: Option<i32>,
    pub result: TestResult,
    /// The agent was sent back to work with its output.
    #[serde(default, skip_serializing_if = "is_false")]
    pub sent_back: bool,
}

impl Step {
    pub fn verdict(&self) -> Verdict {
        match self.refused {
            Some(_) if self.stopped => Verdict::Stopped,
            Some(_) => Verdict::Refused,
            None => Verdict::Allowed,
        }
    }
}

/// The tokens of one reply of a model. Its time is that of the reply, so it may be out of order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<ActorNumber>,
    pub model: Option<String>,
    /// The steps that the reply called; none for a reply that was only text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepNumber>,
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, at a higher price.
    #[serde(default)]
    pub cache_write_1h: u64,
    pub output: u64,
    /// The part of `output` that was reasoning, where the agent records it.
    pub reasoning: Option<u64>,
    /// `fast`, `priority`, `flex` or `batch`, where the reply was not served at the standard rate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_tier: Option<String>,
    /// It sums any number of requests that the agent recorded only as a total.
    #[serde(default, skip_serializing_if = "is_false")]
    pub summed: bool,
    /// What the agent recorded as its cost, in US dollars.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// A count is missing, or too low for what the reply wrote.
    #[serde(default, skip_serializing_if = "is_false")]
    pub partial: bool,
}

impl Usage {
    pub fn prompt_size(&self) -> u64 {
        self.cached().saturating_add(self.input)
    }

    pub fn cached(&self) -> u64 {
        self.cache_read.saturating_add(self.cache_write)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Running,
    Finished,
    Stopped,
    Paused,
    Aborted,
    Skipped,
    Reverted,
    Interrupted,
}

fn is_false(flag: &bool) -> bool {
    !flag
}
