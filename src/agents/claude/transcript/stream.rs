//! The records that only `stream-json` output has: the start of a turn, and its result.

use super::tokens;
use crate::agents::transcript::{EntryKind, Transcript};
use crate::json::Json;
use crate::rule::event::Event;
use crate::rule::record::Usage;
use crate::rule::step::Time;

/// The state that only `stream-json` output needs.
#[derive(Default)]
pub struct Stream {
    started: bool,
    pub awaits_result: bool,
    /// The turn that starts next is one that background work began.
    notified: bool,
    /// Something other than the main agent's replies has spent tokens.
    pub has_side_work: bool,
    turn_started_at: Time,
}

impl Stream {
    /// The output leaves prompts out, but every turn opens with an `init` record.
    pub fn start_turn(&mut self, out: &mut Transcript, init: Json<'_>, at: Time, key: u64) {
        out.folder = init.get("cwd").string();
        if !std::mem::take(&mut self.notified) {
            out.event(at, key, Event::Prompt(String::new()));
        }
        (self.started, self.awaits_result, self.turn_started_at) = (true, true, at);
    }

    /// Returns whether the record is a report from background work.
    pub fn system(&mut self, record: Json<'_>) -> bool {
        match record.get("subtype").word() {
            b"task_notification" => self.notified = !self.awaits_result,
            b"compact_boundary" => self.has_side_work = true,
            _ => {}
        }
        record.get("subtype").is("task_notification")
    }

    /// Older versions write no timestamps, and then the length of the turn is all that is known.
    pub fn turn_ended_at(&self, result: Json<'_>) -> Time {
        let ms = result.get("duration_ms").count().min(1 << 32);
        self.turn_started_at + chrono::Duration::milliseconds(ms as i64)
    }

    /// Returns the totals as [`tokens::of_result`] does. Only these have the final output tokens.
    pub fn end_turn(
        &mut self,
        out: &mut Transcript,
        result: Json<'_>,
        at: Time,
        key: u64,
        last_reply: Option<usize>,
    ) -> (Vec<Usage>, bool) {
        if !self.started && last_reply.is_none() {
            out.gap = Some(
                "this output holds only the result. Run Claude Code with \
                 `--output-format stream-json --verbose` to keep the steps",
            );
        }
        self.awaits_result = false;
        let key = out.entries.last().map_or(key, |last| last.key);
        out.event(at, key, Event::TurnEnd);
        let model = last_reply.and_then(|index| match &out.entries[index].kind {
            EntryKind::Reply(usage) if !self.has_side_work => usage.model.as_deref(),
            _ => None,
        });
        tokens::of_result(result, model)
    }
}
