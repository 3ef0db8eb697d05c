//! Learns of Esc from the transcript, for agents that fire no hook at it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::agents;
use crate::json::Index;
use crate::ledger::Ledger;
use crate::rule::record::Entry;
use crate::rule::step::Time;

/// What an agent writes after Esc fits in so many bytes.
const TAIL: u64 = 16 << 10;

/// When a person cut the latest conversation's turn short, if its transcript ends with that.
pub fn interrupted_at(ledger: &Ledger) -> Option<Time> {
    let actor = ledger.records.iter().rev().find_map(|record| match &record.entry {
        Entry::Actor(actor) if actor.parent.is_none() => Some(actor),
        _ => None,
    })?;
    let is_interrupt = agents::named(actor.agent.as_deref()?)?.info().transcripts.is_interrupt?;
    let file = File::open(actor.transcript.as_ref()?).ok()?;
    let size = file.metadata().ok()?.len();
    let mut tail = vec![0; size.min(TAIL) as usize];
    file.read_exact_at(&mut tail, size.saturating_sub(TAIL)).ok()?;
    let mut index = Index::default();
    let last = tail.rsplit(|byte| *byte == b'\n').find_map(|line| {
        let (record, _) = index.parse(line, 0).ok()?;
        Some((is_interrupt(record)?, record.get("timestamp").time()))
    });
    last.and_then(|(is_interrupt, at)| at.filter(|_| is_interrupt))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn ends_with_esc(agent: &str, records: &[&Value]) -> bool {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = records.iter().map(|record| format!("{record}\n"));
        std::fs::write(&file, String::from_iter(lines)).unwrap();
        let actor = json!({"at": "2026-03-01T12:00:00Z", "type": "actor", "actor": 0, "id": "c",
            "agent": agent, "transcript": file.path()});
        let records = vec![serde_json::from_value(actor).unwrap()];
        interrupted_at(&Ledger { records, ..Ledger::default() }).is_some()
    }

    #[test]
    fn esc_stands_until_the_next_prompt() {
        let at = "2026-03-01T12:00:05Z";
        let esc = json!({"type": "info", "content": "Request cancelled.", "timestamp": at});
        let result = json!({"type": "user", "content": [{"functionResponse": {}}]});
        let prompt = json!({"type": "user", "content": [{"text": "Go on"}]});
        assert!(ends_with_esc("gemini", &[&prompt, &esc, &json!({"type": "gemini"}), &result]));
        assert!(!ends_with_esc("gemini", &[&esc, &prompt]));
        let (esc, prompt) =
            (json!({"type": "abort", "timestamp": at}), json!({"type": "user.message"}));
        assert!(ends_with_esc("copilot", &[&prompt, &esc, &json!({"type": "assistant.turn_end"})]));
        assert!(!ends_with_esc("copilot", &[&esc, &prompt]));
    }
}
