//! What a reply costs: the user's `[prices]`, else the built-in price table.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use foldhash::HashMap;

use crate::config::Price;
use crate::rule::record::Usage;

/// Where the built-in table comes from, and when it was read.
pub const SOURCE: &str = "LiteLLM 1.114.2, 2026-12-25";

/// A model's prices, each with the size of prompt above which it applies, smallest first.
#[derive(Clone, Debug, Default)]
pub struct PriceTiers(Vec<(u64, Price)>);

static TABLE: LazyLock<HashMap<String, PriceTiers>> = LazyLock::new(|| {
    let mut table = HashMap::<String, PriceTiers>::default();
    for (model, tier) in rows().flatten() {
        table.entry(normalize(&model)).or_default().0.push(tier);
    }
    table
});

fn rows() -> impl Iterator<Item = csv::Result<(String, (u64, Price))>> {
    let text = include_bytes!("prices.csv").as_slice();
    let reader = csv::ReaderBuilder::new().comment(Some(b'#')).from_reader(text);
    reader.into_deserialize().map(|row| {
        let (model, above, input, output, cache_read, cache_write, cache_write_1h) = row?;
        Ok((model, (above, Price { input, output, cache_read, cache_write, cache_write_1h })))
    })
}

#[derive(Clone, Debug, Default)]
pub struct Prices {
    own: HashMap<String, PriceTiers>,
}

impl Prices {
    pub fn new(own: &BTreeMap<String, Price>) -> Self {
        let own =
            own.iter().map(|(model, price)| (normalize(model), PriceTiers(vec![(0, *price)])));
        Self { own: own.collect() }
    }

    /// A similar name is no match: `gpt-5-turbo` must not get the price of `gpt-5`.
    pub fn find(&self, model: &str) -> Option<&PriceTiers> {
        let whole = normalize(model);
        let dated = without_provider(&whole);
        let names = [whole.as_str(), dated, without_date(dated)];
        let own = names.iter().find_map(|name| self.own.get(*name));
        own.or_else(|| names.iter().find_map(|name| TABLE.get(*name)))
    }
}

/// Providers write `claude-sonnet-4.5` and `claude-sonnet-4-5@20250929` too.
fn normalize(model: &str) -> String {
    model.trim().to_ascii_lowercase().replace(['.', '@'], "-")
}

fn without_provider(model: &str) -> &str {
    let model = model.rsplit('/').next().unwrap_or(model);
    let model = model.strip_suffix("[1m]").unwrap_or(model);
    // Bedrock: us.anthropic.claude-sonnet-4-5-20250929-v1:0
    let Some((_, model)) = model.split_once("anthropic-") else { return model };
    let model = model.split(':').next().unwrap_or(model);
    model.strip_suffix("-v1").or_else(|| model.strip_suffix("-v2")).unwrap_or(model)
}

fn without_date(model: &str) -> &str {
    let cut = |shape: &str| {
        let (name, end) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
        let fits = |(have, want): (u8, u8)| have == want || want == b'#' && have.is_ascii_digit();
        end.bytes().zip(shape.bytes()).all(fits).then_some(name)
    };
    ["-20######", "-20##-##-##", "-latest"].into_iter().find_map(cut).unwrap_or(model)
}

impl PriceTiers {
    /// In US dollars. A kind of token with no price of its own costs what input does.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        let prompt = usage.input.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
        let (_, price) = self.0.iter().rfind(|(above, _)| *above == 0 || prompt > *above)?;
        let write = price.cache_write.unwrap_or(price.input);
        let for_an_hour = usage.cache_write_1h.min(usage.cache_write);
        let parts = [
            (usage.input, price.input),
            (usage.cache_read, price.cache_read.unwrap_or(price.input)),
            (usage.cache_write - for_an_hour, write),
            (for_an_hour, price.cache_write_1h.unwrap_or(write)),
            (usage.output, price.output),
        ];
        Some(parts.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(prices: &Prices, model: &str, usage: Usage) -> Option<f64> {
        prices.find(model)?.cost(&usage)
    }

    fn output(output: u64) -> Usage {
        Usage { output, ..Usage::default() }
    }

    #[test]
    fn every_row_of_the_table_is_read_and_its_source_is_the_one_shown() {
        assert_eq!(rows().find_map(Result::err).map(|error| error.to_string()), None);
        for (model, PriceTiers(tiers)) in TABLE.iter() {
            assert!(tiers[0].0 == 0 && tiers.is_sorted_by(|a, b| a.0 < b.0), "{model}");
        }
        assert!(SOURCE.split(", ").all(|part| include_str!("prices.csv").contains(part)));
    }

    #[test]
    fn a_model_is_found_however_its_provider_spells_it() {
        for model in [
            "claude-sonnet-4-5",
            "Claude-Sonnet-4-5-20250929",
            "claude-sonnet-4-5@20250929",
            "claude-sonnet-4-5[1m]",
            "openrouter/anthropic/claude-sonnet-4.5",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "openai/gpt-5.4-2026-03-05",
        ] {
            assert_eq!(cost(&Prices::default(), model, output(1_000_000)), Some(15.0), "{model}");
        }
    }

    #[test]
    fn a_model_that_only_looks_like_a_known_one_has_no_price() {
        for model in ["gpt-5-turbo", "claude-opus-4-9", "glm-5:free", "", "ääääää", "gpt"] {
            assert_eq!(cost(&Prices::default(), model, output(1)), None, "{model}");
        }
    }

    #[test]
    fn cache_writes_for_an_hour_and_long_prompts_cost_more() {
        let prices = Prices::default();
        let writes = Usage { cache_write: 3_000_000, cache_write_1h: 1_000_000, ..output(0) };
        assert_eq!(cost(&prices, "claude-opus-4-5", writes), Some(2.0 * 6.25 + 10.0));
        let prompt = |input| Usage { input, ..output(0) };
        assert_eq!(cost(&prices, "gemini-2.5-pro", prompt(200_000)), Some(0.25));
        assert_eq!(cost(&prices, "gemini-2.5-pro", prompt(400_000)), Some(1.0));
    }

    #[test]
    fn the_users_price_wins_also_for_a_dated_name() {
        let price = Price {
            input: 1.0,
            output: 2.0,
            cache_read: None,
            cache_write: None,
            cache_write_1h: None,
        };
        let prices = Prices::new(&[("GPT-4o".to_owned(), price)].into());
        let usage = Usage { cache_read: 1_000_000, ..output(1_000_000) };
        assert_eq!(cost(&prices, "gpt-4o-2024-05-13", usage), Some(3.0));
    }
}
