//! Reads LiteLLM's price list, `model_prices_and_context_window.json`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::rate::{Rate, STANDARD};
use crate::config::Price;

/// Providers that sell their own models, so that their price is the list price.
const MAKERS: [&str; 8] =
    ["anthropic", "openai", "gemini", "deepseek", "zai", "moonshot", "minimax", "xai"];

/// Alibaba sells other makers' models too, at prices of its own.
fn is_maker(provider: &str, model: &str) -> bool {
    MAKERS.contains(&provider) || provider == "dashscope" && model.starts_with("qw")
}

/// Each service tier, and how the names of its prices end.
const SERVICES: [(&str, &str); 4] =
    [(STANDARD, ""), ("priority", "_priority"), ("flex", "_flex"), ("batch", "_batches")];

/// The rates of each chat model for which `wanted(name, provider)` holds. A maker's model is under its bare name.
pub fn parse(
    json: &str,
    wanted: impl Fn(&str, &str) -> bool,
) -> serde_json::Result<BTreeMap<String, Vec<Rate>>> {
    let mut models = BTreeMap::new();
    for (name, entry) in serde_json::from_str::<BTreeMap<String, Value>>(json)? {
        let provider = entry["litellm_provider"].as_str().unwrap_or_default();
        let is_chat = matches!(entry["mode"].as_str(), None | Some("chat" | "responses"));
        if is_chat && wanted(&name, provider) {
            let bare = name.strip_prefix(provider).and_then(|rest| rest.strip_prefix('/'));
            let name = bare.filter(|bare| is_maker(provider, bare)).unwrap_or(&name);
            models.extend(rates(&entry).map(|rates| (name.to_owned(), rates)));
        }
    }
    Ok(models)
}

fn rates(entry: &Value) -> Option<Vec<Rate>> {
    let rates = tiered_rates(entry).or_else(|| suffixed_rates(entry))?;
    rates.first().is_some_and(|rate| rate.above == 0 && rate.service == STANDARD).then_some(rates)
}

/// From a list of prices, each for a range of sizes of the prompt.
fn tiered_rates(entry: &Value) -> Option<Vec<Rate>> {
    let rate = |tier: &Value| {
        let above = tier["range"][0].as_f64()? as u64;
        Some(Rate { service: STANDARD.into(), above, price: price(tier, "", 1.0)? })
    };
    entry["tiered_pricing"].as_array().filter(|tiers| !tiers.is_empty())?.iter().map(rate).collect()
}

/// From prices whose names end in a size and a service tier.
fn suffixed_rates(entry: &Value) -> Option<Vec<Rate>> {
    let thousands = entry.as_object()?.keys().filter_map(|key| {
        key.strip_prefix("input_cost_per_token_above_")?.strip_suffix("k_tokens")?.parse().ok()
    });
    let mut rates = Vec::new();
    for above in thousands.chain([0]).collect::<BTreeSet<u32>>() {
        let size = if above == 0 { String::new() } else { format!("_above_{above}k_tokens") };
        let mut add = |service: &str, ending: &str, factor: f64| {
            let price = price(entry, &format!("{size}{ending}"), factor)?;
            rates.push(Rate { service: service.into(), above: u64::from(above) * 1000, price });
            Some(())
        };
        SERVICES.into_iter().for_each(|(service, ending)| _ = add(service, ending, 1.0));
        if let Some(factor) = entry["provider_specific_entry"]["fast"].as_f64() {
            add("fast", "", factor);
        }
    }
    Some(rates)
}

fn price(entry: &Value, ending: &str, factor: f64) -> Option<Price> {
    let per_million = |name: &str| {
        let dollars = entry[format!("{name}{ending}")].as_f64()? * factor;
        (dollars >= 0.0).then(|| (dollars * 1e12).round() / 1e6)
    };
    Some(Price {
        input: per_million("input_cost_per_token")?,
        output: per_million("output_cost_per_token")?,
        cache_read: per_million("cache_read_input_token_cost")
            .or_else(|| per_million("explicit_cache_read_input_token_cost")),
        // A 0 here stands for no surcharge on the price of input.
        cache_write: per_million("cache_creation_input_token_cost").filter(|price| *price > 0.0),
        cache_write_1h: per_million("cache_creation_input_token_cost_above_1hr"),
    })
}

#[cfg(test)]
mod tests {
    use super::super::prices::{self, undecorated};
    use super::*;

    /// Rewrites `prices.csv`, as `docs/internals/releasing.md` describes. A model that the list lacks keeps its rows.
    #[test]
    #[ignore = "rewrites prices.csv from the file that LITELLM_LIST names"]
    fn refresh_prices() {
        let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("set {name}"));
        let list = std::fs::read_to_string(variable("LITELLM_LIST")).unwrap();
        let wanted = |name: &str, provider: &str| {
            // Other spellings of a name are found through that name.
            let is_bedrock = provider == "bedrock_converse" && undecorated(name);
            let bare = name.split_once('/').map_or(name, |(_, bare)| bare);
            is_bedrock || is_maker(provider, bare) && !name.starts_with("ft:")
        };
        let mut models = BTreeMap::<String, Vec<Rate>>::new();
        for (model, rate) in prices::rows().flatten() {
            models.entry(model).or_default().push(rate);
        }
        let listed = parse(&list, wanted).unwrap().into_iter();
        models.extend(listed.map(|(name, rates)| (name.to_lowercase(), rates)));
        let (version, today) = (variable("LITELLM_VERSION"), chrono::Utc::now().date_naive());
        let mut table = format!("# LiteLLM {version}, {today}\n");
        let head = prices::CSV
            .lines()
            .skip(1)
            .filter(|it| it.starts_with('#') || it.starts_with("model,"));
        table.extend(head.flat_map(|line| [line, "\n"]));
        for (model, rates) in models {
            for Rate { service, above, price } in rates {
                let cache = [price.cache_read, price.cache_write, price.cache_write_1h];
                let cache = cache.map(|it| it.map(|it| it.to_string()).unwrap_or_default());
                let (input, output, cache) = (price.input, price.output, cache.join(","));
                table += &format!("{model},{service},{above},{input},{output},{cache}\n");
            }
        }
        std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/stats/prices.csv"), table)
            .unwrap();
    }
}
