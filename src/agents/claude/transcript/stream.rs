//! The records that only `stream-json` output has: the start of a turn, and its result.

use super::{Line, Reader, tokens};
use crate::agents::transcript::{Fact, Json};
use crate::rule::event::Event;
use crate::rule::step::Time;

/// What is kept only of `stream-json` output.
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

impl Reader<'_> {
    pub(super) fn system(&mut self, record: Json<'_>, line: Line<'_>) {
        match record.get("subtype").word() {
            // The output leaves prompts out, but every turn opens with this.
            b"init" => {
                let at = self.tick(line);
                self.out.folder = record.get("cwd").string();
                if !std::mem::take(&mut self.stream.notified) {
                    self.out.add(at, 0, line.key(), Fact::Event(Event::Prompt(String::new())));
                }
                (self.stream.started, self.stream.awaits_result) = (true, true);
                self.stream.turn_started_at = at;
            }
            b"task_notification" => self.stream.notified = !self.stream.awaits_result,
            b"compact_boundary" => self.stream.has_side_work = true,
            _ => {}
        }
    }

    /// The end of a turn in `stream-json`. Only here are the output tokens final.
    pub(super) fn result(&mut self, record: Json<'_>, line: Line<'_>) {
        if !self.stream.started && self.replies.is_empty() {
            self.out.gap = Some(
                "this output holds only the result. Run Claude Code with \
                 `--output-format stream-json --verbose` to keep the steps",
            );
        }
        // Older versions date no line, and then the length of the turn is all that is known.
        let took =
            chrono::Duration::milliseconds(record.get("duration_ms").count().min(1 << 32) as i64);
        let ended_at = (self.stream.turn_started_at + took).max(self.now);
        self.now = line.timestamp.time().unwrap_or(ended_at);
        let key = self.out.moments.last().map_or(line.key(), |last| last.key);
        self.out.add(self.now, 0, key, Fact::Event(Event::TurnEnd));
        let model = self.replies.values().max().and_then(|&at| match &self.out.moments[at].fact {
            Fact::Reply(usage) if !self.stream.has_side_work => usage.model.as_deref(),
            _ => None,
        });
        let (models, running) = tokens::of_result(record, model);
        self.total(models, running);
        self.stream.awaits_result = false;
    }
}
