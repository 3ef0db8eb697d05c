//! Tokens with their cost, and how those of one reply divide among the causes.

use std::ops::{AddAssign, Range};

use crate::stats::context::Reply;

/// Some tokens, and the cost of those that have a price.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub tokens: u64,
    pub dollars: Option<f64>,
}

impl Amount {
    /// Rounded, to hide the noise of adding floats.
    pub fn cost(self) -> Option<f64> {
        self.dollars.map(|dollars| (dollars * 1e10).round() / 1e10)
    }

    /// So many of the tokens, at their mean price.
    pub fn part(self, tokens: u64) -> Self {
        let share = tokens as f64 / self.tokens.max(1) as f64;
        Self { tokens, dollars: self.dollars.map(|dollars| dollars * share) }
    }

    /// The dearer first, and of two with one cost or none, that with more tokens.
    pub fn dearer_first(self, other: Self) -> std::cmp::Ordering {
        let [ours, theirs] = [self, other].map(|it| it.dollars.unwrap_or(0.0));
        theirs.total_cmp(&ours).then(other.tokens.cmp(&self.tokens))
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.dollars = match (self.dollars, other.dollars) {
            (Some(ours), Some(theirs)) => Some(ours + theirs),
            (ours, theirs) => ours.or(theirs),
        };
    }
}

/// How often something happened, and what it took.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub count: u64,
    pub amount: Amount,
}

impl Tally {
    pub fn add(&mut self, amount: Amount) {
        *self += Self { count: 1, amount };
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.amount += other.amount;
    }
}

/// A reply with the cost of each kind of its tokens, in the order of `Tokens::kinds`.
#[derive(Clone, Copy)]
pub struct PricedReply<'a> {
    pub reply: &'a Reply<'a>,
    pub dollars: Option<[f64; 4]>,
}

impl PricedReply<'_> {
    /// A stretch of the prompt, which is laid out as what was read from the cache, what was written to it,
    /// and the rest.
    pub fn prompt(self, part: Range<u64>) -> Amount {
        if part.is_empty() {
            return Amount::default();
        }
        let (usage, size) = (self.reply.usage, self.reply.usage.prompt_size());
        let kinds = [usage.cached()..size, 0..usage.cache_read, usage.cache_read..usage.cached()];
        let cost = |(kind, dollars): (&Range<u64>, f64)| {
            let common = kind.end.min(part.end).saturating_sub(kind.start.max(part.start));
            dollars * common as f64 / (kind.end - kind.start).max(1) as f64
        };
        let dollars = self.dollars.map(|dollars| kinds.iter().zip(dollars).map(cost).sum());
        Amount { tokens: part.end - part.start, dollars }
    }

    pub fn output(self) -> Amount {
        let tokens = self.reply.usage.output;
        Amount { tokens, dollars: self.dollars.filter(|_| tokens > 0).map(|[.., output]| output) }
    }

    /// Its tokens by cause, in the order of `Cause`.
    pub fn causes(self) -> [Amount; 5] {
        let (rebuilt, size) = (&self.reply.rebuilt, self.reply.usage.prompt_size());
        let not_rebuilt = |part: Range<u64>| {
            let mut sum = self.prompt(part.start..part.end.min(rebuilt.start));
            sum += self.prompt(part.start.max(rebuilt.end)..part.end);
            sum
        };
        let (output, none) = (self.output(), Amount::default());
        match self.reply.first_prompt.map(|first| first.min(size)) {
            Some(first) => {
                let rebuilt = self.prompt(rebuilt.clone());
                [output, not_rebuilt(0..first), not_rebuilt(first..size), rebuilt, none]
            }
            None => [output, none, none, none, self.prompt(0..size)],
        }
    }
}
