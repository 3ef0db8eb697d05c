//! Tells a person's prompts from those of background work, other agents and schedules.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::rule::command::Command;
use crate::rule::event::{Event, Refusal};
use crate::rule::messages::is_sent_back;
use crate::rule::step::fingerprint;

const SCHEDULES_KEPT: usize = 64;
const REPORT_MARKS: [&str; 7] = [
    "<task-notification",
    "<teammate-message",
    "<agent-message",
    "<cross-session-message",
    "<system_notification",
    "<tick>",
    "<<autonomous-loop",
];

/// Fingerprints of the prompts that the model has scheduled for itself. They come back looking like a person's.
#[derive(Default, Serialize, Deserialize)]
pub struct Prompts(VecDeque<u64>);

impl Prompts {
    /// For a call that schedules a prompt. One that schedules a `gov:` command is to be refused.
    pub fn note_call(&mut self, input: Json<'_>) -> Option<Refusal> {
        if Command::parse(&input.get("prompt").text()).is_some() {
            return Some(Refusal::Steering);
        }
        self.note_schedule(input);
        None
    }

    pub fn note_schedule(&mut self, schedule: Json<'_>) {
        let prompt = fingerprint(schedule.get("prompt").text().trim());
        self.0.retain(|known| *known != prompt);
        self.0.push_front(prompt);
        self.0.truncate(SCHEDULES_KEPT);
    }

    /// A scheduled prompt ends a wait, so the same check made at each is no stall.
    pub fn event(&self, prompt: String) -> Option<Event> {
        if is_report(&prompt) || self.0.contains(&fingerprint(prompt.trim())) {
            return Some(Event::Report);
        }
        let is_hooks = prompt.trim_start().starts_with("Stop hook feedback");
        match is_hooks {
            true => (!is_sent_back(&prompt)).then_some(Event::TurnStart),
            false => Some(Event::Prompt(prompt)),
        }
    }
}

fn is_report(prompt: &str) -> bool {
    REPORT_MARKS.iter().any(|mark| prompt.trim_start().starts_with(mark))
}
