//! What the model said as its turn ended. No hook has it, and the transcript has it only a while later.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use crate::json::Index;

/// How far back to look, in turn. The first is nearly always enough.
const LENGTHS: [u64; 3] = [32 << 10, 1 << 20, 32 << 20];

/// `None` while a turn goes on.
pub fn find(transcript: &Path) -> Option<String> {
    let mut file = File::open(transcript).ok()?;
    let (size, mut index) = (file.metadata().ok()?.len(), Index::default());
    for length in LENGTHS {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(size.saturating_sub(length))).ok()?;
        file.read_to_end(&mut bytes).ok()?;
        let mut summary = None;
        for line in bytes.rsplit(|byte| *byte == b'\n') {
            let Ok((record, _)) = index.parse(line, 0) else { continue };
            let data = record.get("data");
            match record.get("type").word() {
                _ if record.get("agentId").or(data.get("parentToolCallId")).exists() => {}
                b"user.message" => return None,
                // On autopilot a call ends the turn.
                b"session.task_complete" => summary = data.get("summary").string(),
                b"assistant.message" => {
                    let has_calls = data.get("toolRequests").items().next().is_some();
                    let content = data.get("content").string();
                    let texts = Vec::from_iter(content.into_iter().chain(summary.clone()));
                    return (summary.is_some() || !has_calls).then(|| texts.join("\n\n"));
                }
                _ => {}
            }
        }
    }
    None
}
