//! Finds a stall: three replies in a row in which no call brought anything new.

use super::recent::Recent;

pub const REPLIES_PER_STALL: u32 = 3;
/// Keeps the record of a stall short, however many calls its replies have.
pub const MOST_STEPS: usize = 1000;

/// What shows that an agent is stuck.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sign {
    /// Replies that brought nothing new.
    #[default]
    Replies,
    /// The same result after the same edit, again and again.
    Circle,
    SameCall,
    Failures,
    /// Turns that no person started, and that brought nothing new.
    Turns,
}

#[derive(Debug, Default)]
pub struct Reply {
    /// Its steps whose result has not come.
    pub pending: Vec<u32>,
    /// Some call brought nothing new.
    pub repeated: bool,
    /// Some call brought something new, or may have.
    pub progressed: bool,
}

#[derive(Debug, Default)]
pub struct Stall {
    pub reply: Reply,
    /// Finished replies in a row that brought nothing new.
    pub replies: u32,
    /// The steps and the calls of those replies and of the current one.
    pub steps: Vec<u32>,
    pub calls: Recent,
    pub refusals: u32,
    /// The model has been told.
    pub told: bool,
    pub sign: Sign,
    /// A failed command has been tried again, and that was not counted.
    pub retried: bool,
}

impl Stall {
    /// The first step of the stall, if there is one.
    pub fn first_step(&self) -> Option<u32> {
        self.steps.first().copied().filter(|_| self.replies >= REPLIES_PER_STALL)
    }

    /// Whether a stall goes on with this call. One that is still running may yet change its result.
    pub fn is_repeat(&self, call: u64) -> bool {
        self.first_step().is_some() && self.reply.pending.is_empty() && self.calls.contains(call)
    }

    pub fn await_result(&mut self, step: u32) {
        match self.reply.pending.len() < MOST_STEPS {
            true => self.reply.pending.push(step),
            false => self.progressed(),
        }
    }

    /// False if the step is of an earlier reply.
    pub fn result_came(&mut self, step: u32) -> bool {
        self.reply.pending.extract_if(.., |pending| *pending == step).count() > 0
    }

    pub fn brought_nothing(&mut self, step: u32, call: u64) {
        if !self.reply.progressed {
            self.reply.repeated = true;
            self.calls.insert(call);
            self.steps.extend((self.steps.len() < MOST_STEPS).then_some(step));
        }
    }

    /// Makes these steps, each with its call, a stall that the current reply completes.
    pub fn begin(&mut self, sign: Sign, steps: Vec<(u32, u64)>) {
        *self = Self { replies: REPLIES_PER_STALL - 1, sign, ..Self::default() };
        steps.into_iter().for_each(|(step, call)| self.brought_nothing(step, call));
    }

    /// Ends any stall, and keeps the current reply out of the next.
    pub fn progressed(&mut self) {
        *self = Self { reply: Reply { progressed: true, ..Reply::default() }, ..Self::default() };
    }

    /// Returns the steps of the stall that this reply completes.
    pub fn end_reply(&mut self) -> Option<Vec<u32>> {
        let reply = std::mem::take(&mut self.reply);
        if !reply.pending.is_empty() {
            *self = Self::default();
        } else if reply.repeated {
            self.replies = self.replies.saturating_add(1);
            return (self.replies == REPLIES_PER_STALL).then(|| self.steps.clone());
        }
        None
    }

    /// Whether there is a stall, or will be if the current reply has no more calls.
    pub fn is_found(&self) -> bool {
        let is_complete = self.reply.repeated && self.reply.pending.is_empty();
        self.replies + u32::from(is_complete) >= REPLIES_PER_STALL
    }

    /// Once for each stall. Some agents can only be told with a result, before the reply is known to be over.
    pub fn take_note(&mut self) -> Option<Sign> {
        (self.is_found() && !std::mem::replace(&mut self.told, true)).then_some(self.sign)
    }
}
