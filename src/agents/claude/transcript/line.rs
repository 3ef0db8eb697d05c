//! One record of a transcript.

use crate::agents::transcript::key::key_of;
use crate::json::Json;

/// The fields that matter, found in one pass over the record.
#[derive(Clone, Copy, Default)]
pub struct Line<'a> {
    pub kind: Json<'a>,
    pub message: Json<'a>,
    pub timestamp: Json<'a>,
    pub uuid: Json<'a>,
    pub data: Json<'a>,
    pub mode: Json<'a>,
    pub agent: Json<'a>,
    pub parent_call: Json<'a>,
    pub folder: Json<'a>,
    pub branch: Json<'a>,
    /// The tool's own form of the result that `message` holds.
    pub result: Json<'a>,
    /// A schedule or background work sent this prompt.
    pub reports: bool,
    pub sidechain: bool,
    /// Claude Code generated it, though its role is `user`.
    pub generated: bool,
    pub denied: bool,
}

impl<'a> Line<'a> {
    pub fn of(record: Json<'a>) -> Self {
        let mut line = Self::default();
        for (key, value) in record.entries() {
            match key.word() {
                b"type" => line.kind = value,
                b"message" => line.message = value,
                b"timestamp" | b"written_at" => line.timestamp = value,
                b"uuid" => line.uuid = value,
                b"data" | b"attachment" => line.data = value,
                b"permissionMode" => line.mode = value,
                b"agentId" | b"agent_id" => line.agent = value,
                b"parent_tool_use_id" => line.parent_call = value,
                b"cwd" => line.folder = value,
                b"gitBranch" => line.branch = value,
                b"toolUseResult" | b"tool_use_result" => line.result = value,
                b"origin" | b"turnOrigin" => {
                    let origin = value.get("kind").or(value).word();
                    line.reports |= origin == b"scheduled" || origin.starts_with(b"task");
                }
                b"promptSource" => line.generated |= value.is("system"),
                b"isSidechain" => line.sidechain = value.is_true(),
                b"isMeta" | b"isCompactSummary" | b"isSynthetic" => {
                    line.generated |= value.is_true()
                }
                b"toolDenialKind" => line.denied = value.exists(),
                b"tool_result_meta" => {
                    line.denied = value.items().any(|it| it.get("non_execution_kind").exists());
                }
                _ => {}
            }
        }
        line
    }

    pub fn key(&self) -> u64 {
        key_of((self.uuid.word(), self.timestamp.word()))
    }
}
