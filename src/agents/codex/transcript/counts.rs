//! Codex's token counts.

use crate::agents::transcript::has_null;
use crate::json::Json;
use crate::rule::record::Usage;

/// Tokens as Codex counts them: `input` includes both cache counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Counts(pub [u64; 5]);

impl Counts {
    pub fn of(usage: Json<'_>) -> Self {
        let names = [
            "input_tokens",
            "cached_input_tokens",
            "cache_write_input_tokens",
            "output_tokens",
            "reasoning_output_tokens",
        ];
        Self(names.map(|name| usage.get(name).count()))
    }

    /// Whether a count that matters is null.
    pub fn are_partial(usage: Json<'_>) -> bool {
        has_null(usage, &["input_tokens", "cached_input_tokens", "output_tokens"])
    }

    pub fn since(self, before: Self) -> Self {
        Self(std::array::from_fn(|kind| self.0[kind].saturating_sub(before.0[kind])))
    }

    pub fn usage(self, model: Option<String>) -> Usage {
        let [input, cache_read, cache_write, output, reasoning] = self.0;
        let (input, reasoning) = (input.saturating_sub(cache_read + cache_write), Some(reasoning));
        Usage { model, input, cache_read, cache_write, output, reasoning, ..Usage::default() }
    }
}
