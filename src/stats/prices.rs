//! What a reply costs: the user's `[prices]`, else their `price_list`, else the built-in price table,
//! else what the agent recorded.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use foldhash::HashMap;

use super::litellm;
use super::rate::{Rate, STANDARD};
use crate::config::{Price, Settings};
use crate::rule::record::Usage;
use crate::text;

pub(super) const CSV: &str = include_str!("prices.csv");
/// LiteLLM's list has a few megabytes.
const LARGEST_LIST: u64 = 64 << 20;

/// Where the built-in table comes from, and when it was read.
pub fn source() -> &'static str {
    CSV.lines().next().unwrap_or_default().trim_start_matches("# ")
}

/// All the rates of one model.
#[derive(Clone, Debug, Default)]
pub struct PriceTiers(Vec<Rate>);

type Table = HashMap<String, PriceTiers>;

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut models = BTreeMap::<String, Vec<Rate>>::new();
    for (model, rate) in rows().flatten() {
        models.entry(model).or_default().push(rate);
    }
    table(models)
});

fn table(models: BTreeMap<String, Vec<Rate>>) -> Table {
    models.into_iter().map(|(model, rates)| (normalize(&model), PriceTiers(rates))).collect()
}

pub(super) fn rows() -> impl Iterator<Item = csv::Result<(String, Rate)>> {
    let reader = csv::ReaderBuilder::new().comment(Some(b'#')).from_reader(CSV.as_bytes());
    reader.into_deserialize().map(|row| {
        let (model, service, above, input, output, cache_read, cache_write, cache_write_1h) = row?;
        let price = Price { input, output, cache_read, cache_write, cache_write_1h };
        Ok((model, Rate { service, above, price }))
    })
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the price list {}: {cause}. Point `price_list` at LiteLLM's model_prices_and_context_window.json", path.display())]
pub struct BadList {
    path: PathBuf,
    cause: String,
}

#[derive(Clone, Debug, Default)]
pub struct Prices {
    own: Table,
    listed: Table,
    /// The settings that they were made from.
    source: (BTreeMap<String, Price>, Option<PathBuf>),
}

/// Finds the rates of each model once.
pub struct Lookup<'a> {
    prices: &'a Prices,
    found: HashMap<&'a str, Option<&'a PriceTiers>>,
}

impl<'a> Lookup<'a> {
    pub fn tiers(&mut self, usage: &'a Usage) -> Option<&'a PriceTiers> {
        let model = usage.model.as_deref()?;
        *self.found.entry(model).or_insert_with(|| self.prices.find(model))
    }
}

impl Prices {
    /// A name in `own` may end in a space and a service tier.
    pub fn new(own: &BTreeMap<String, Price>, list: Option<&Path>) -> Result<Self, BadList> {
        let read =
            |path: &Path| read_list(path).map_err(|cause| BadList { path: path.into(), cause });
        let listed = list.map(read).transpose()?.unwrap_or_default();
        let source = (own.clone(), list.map(PathBuf::from));
        let mut prices = Self { own: Table::default(), listed, source };
        // A model's bare name sorts before those with a tier.
        for (name, &price) in own {
            let tier = name.trim().rsplit_once(' ');
            let tier = tier.filter(|(_, it)| ["fast", "priority", "flex", "batch"].contains(it));
            let (model, service) = tier.unwrap_or((name, STANDARD));
            let known = tier.and_then(|_| prices.find(model));
            let mut rates = known.cloned().unwrap_or_default().0;
            let mut sizes: Vec<_> = rates.iter().map(|rate| rate.above).chain([0]).collect();
            sizes.dedup();
            rates.retain(|rate| rate.service != service);
            rates.extend(sizes.into_iter().map(|above| Rate {
                service: service.into(),
                above,
                price,
            }));
            prices.own.insert(normalize(model), PriceTiers(rates));
        }
        Ok(prices)
    }

    /// For settings whose price list cannot be read.
    pub fn without_list(settings: &Settings) -> Self {
        let source = (settings.prices.clone(), settings.price_list.clone());
        Self { source, ..Self::new(&settings.prices, None).unwrap_or_default() }
    }

    pub fn are_of(&self, settings: &Settings) -> bool {
        self.source.0 == settings.prices && self.source.1 == settings.price_list
    }

    pub fn lookup(&self) -> Lookup<'_> {
        Lookup { prices: self, found: HashMap::default() }
    }

    /// A similar name is no match: `gpt-5-turbo` must not get the price of `gpt-5`.
    pub fn find(&self, model: &str) -> Option<&PriceTiers> {
        let whole = normalize(model);
        let id = whole.rsplit('/').next().unwrap_or(&whole);
        let id = id.strip_suffix("[1m]").unwrap_or(id);
        let dated = without_vendor(id);
        let names = [whole.as_str(), id, without_region(id), dated, without_date(dated)];
        [&self.own, &self.listed, &*TABLE]
            .into_iter()
            .find_map(|table| names.iter().find_map(|name| table.get(*name)))
    }
}

fn read_list(path: &Path) -> Result<Table, String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path);
    file.and_then(|file| file.take(LARGEST_LIST + 1).read_to_end(&mut bytes))
        .map_err(|it| it.to_string())?;
    if bytes.len() as u64 > LARGEST_LIST {
        return Err("it is over 64 MiB".into());
    }
    let models =
        litellm::parse(&text::decode_lossy(&bytes), |_, _| true).map_err(|it| it.to_string())?;
    if models.is_empty() {
        return Err("it has no model with a price".into());
    }
    Ok(table(models))
}

/// Providers write `claude-sonnet-4.5` and `claude-sonnet-4-5@20250929` too. A dot after a letter stays: it ends
/// the name of a vendor on Bedrock, whose `deepseek.v3.2` has another price than its maker's `deepseek-v3.2`.
fn normalize(model: &str) -> String {
    let mut follows_digit = false;
    let plain = |letter: char| {
        let is_dash = letter == '@' || letter == '.' && follows_digit;
        follows_digit = letter.is_ascii_digit();
        if is_dash { '-' } else { letter.to_ascii_lowercase() }
    };
    model.trim().chars().map(plain).collect()
}

/// Bedrock puts a region before the name: `us.amazon.nova-pro-v1:0`.
fn without_region(model: &str) -> &str {
    let regions = ["us-gov.", "us.", "eu.", "apac.", "global.", "jp.", "au.", "ca.", "in."];
    regions.into_iter().find_map(|region| model.strip_prefix(region)).unwrap_or(model)
}

/// Bedrock sells these makers' models at their list prices: `us.anthropic.claude-sonnet-4-5-20250929-v1:0`.
fn without_vendor(model: &str) -> &str {
    let vendor =
        model.split_once("anthropic.").or(model.split_once("anthropic-")).map(|(_, model)| model);
    let openai =
        ["openai.", "openai-"].into_iter().find_map(|it| without_region(model).strip_prefix(it));
    let Some(model) = vendor.or(openai) else {
        return model;
    };
    let model = model.split(':').next().unwrap_or(model);
    model.strip_suffix("-v1").or_else(|| model.strip_suffix("-v2")).unwrap_or(model)
}

/// Whether no other name leads to this one's price.
#[cfg(test)]
pub(super) fn undecorated(model: &str) -> bool {
    let model = normalize(model);
    !model.contains('/') && without_region(&model) == model && !model.contains("anthropic.")
}

fn without_date(model: &str) -> &str {
    let cut = |shape: &str| {
        let (name, end) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
        let fits = |(have, want): (u8, u8)| have == want || want == b'#' && have.is_ascii_digit();
        end.bytes().zip(shape.bytes()).all(fits).then_some(name)
    };
    ["-20######", "-20##-##-##", "-latest"].into_iter().find_map(cut).unwrap_or(model)
}

/// What a reply costs.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// In US dollars, for input, cache reads, cache writes and output.
    pub dollars: [f64; 4],
    /// It was served at a dearer tier that has no price, and this is the standard price.
    pub is_too_low: bool,
}

/// What a reply costs at its model's rates, or else what the agent recorded.
pub fn cost(tiers: Option<&PriceTiers>, usage: &Usage) -> Option<Cost> {
    tiers.and_then(|tiers| tiers.cost(usage)).or_else(|| recorded_cost(usage))
}

/// An agent records one sum, which is divided among the kinds of token in the usual ratios of their prices.
fn recorded_cost(usage: &Usage) -> Option<Cost> {
    const RATIOS: Price = Price {
        input: 1.0,
        output: 5.0,
        cache_read: Some(0.1),
        cache_write: Some(1.25),
        cache_write_1h: Some(2.0),
    };
    let (recorded, parts) = (usage.cost_usd.filter(|cost| *cost >= 0.0)?, dollars(RATIOS, usage));
    let whole: f64 = parts.iter().sum();
    let dollars = parts.map(|part| recorded * part / whole);
    (whole > 0.0).then_some(Cost { dollars, is_too_low: false })
}

impl PriceTiers {
    pub fn cost(&self, usage: &Usage) -> Option<Cost> {
        // The requests of a sum may each have been short.
        let prompt = if usage.summed { 0 } else { usage.prompt_size() };
        let above =
            self.0.iter().map(|rate| rate.above).filter(|it| *it == 0 || prompt > *it).max()?;
        let price = |service: &str| {
            let rate = self.0.iter().find(|rate| rate.above == above && rate.service == service);
            rate.map(|rate| rate.price)
        };
        let (standard, service) =
            (price(STANDARD), usage.service_tier.as_deref().unwrap_or(STANDARD));
        let lacks_cache = |price: &Price| {
            let had = standard.is_some_and(|it| it.cache_read.is_some());
            usage.cache_read > 0 && had && price.cache_read.is_none()
        };
        match price(service).filter(|price| !lacks_cache(price)) {
            Some(price) => Some(Cost { dollars: dollars(price, usage), is_too_low: false }),
            None if matches!(service, "flex" | "batch") => None,
            None => Some(Cost { dollars: dollars(standard?, usage), is_too_low: true }),
        }
    }
}

/// A kind of token with no price of its own costs what input does.
fn dollars(price: Price, usage: &Usage) -> [f64; 4] {
    let cost = |tokens: u64, price: f64| tokens as f64 * price / 1e6;
    let write = price.cache_write.unwrap_or(price.input);
    let for_an_hour = usage.cache_write_1h.min(usage.cache_write);
    [
        cost(usage.input, price.input),
        cost(usage.cache_read, price.cache_read.unwrap_or(price.input)),
        cost(usage.cache_write - for_an_hour, write)
            + cost(for_an_hour, price.cache_write_1h.unwrap_or(write)),
        cost(usage.output, price.output),
    ]
}

#[cfg(test)]
mod tests;
