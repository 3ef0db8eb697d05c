use super::*;

fn cost(prices: &Prices, model: &str, usage: Usage) -> Option<f64> {
    Some(prices.find(model)?.cost(&usage)?.dollars.iter().sum())
}

fn output(output: u64) -> Usage {
    Usage { output, ..Usage::default() }
}

#[test]
fn every_row_of_the_table_is_read() {
    assert_eq!(rows().find_map(Result::err).map(|error| error.to_string()), None);
    for (model, PriceTiers(tiers)) in TABLE.iter() {
        assert!(tiers[0].above == 0 && tiers[0].service == STANDARD, "{model}");
    }
    assert!(source().starts_with("LiteLLM "));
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
        "global.openai.gpt-5.4",
        "arn:aws:bedrock:us-east-1:1:inference-profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
    ] {
        assert_eq!(cost(&Prices::default(), model, output(1_000_000)), Some(15.0), "{model}");
    }
}

#[test]
fn the_agents_own_default_models_have_a_price() {
    for (model, price) in [
        ("claude-opus-5-6", 20.0),
        ("us.anthropic.claude-sonnet-5-6", 10.0),
        ("gpt-6.3-astra", 40.0),
    ] {
        assert_eq!(cost(&Prices::default(), model, output(1_000_000)), Some(price), "{model}");
    }
}

#[test]
fn a_cache_write_that_is_listed_at_nothing_costs_what_input_does() {
    let list = r#"{"m": {"input_cost_per_token": 1e-6, "output_cost_per_token": 0, "cache_creation_input_token_cost": 0}}"#;
    let tiers = PriceTiers(litellm::parse(list, |_, _| true).unwrap().remove("m").unwrap());
    let cost = tiers.cost(&Usage { cache_write: 1_000_000, ..output(0) }).unwrap();
    assert_eq!(cost.dollars, [0.0, 0.0, 1.0, 0.0]);
    assert!(rows().flatten().all(|(_, rate)| rate.price.cache_write != Some(0.0)));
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
    let prices = Prices::new(&[("GPT-4o".to_owned(), price)].into(), None).unwrap();
    let usage = Usage { cache_read: 1_000_000, ..output(1_000_000) };
    assert_eq!(cost(&prices, "gpt-4o-2024-05-13", usage), Some(3.0));
}

#[test]
fn a_sum_of_requests_is_not_taken_for_one_long_prompt() {
    let sum = Usage { input: 400_000, summed: true, ..output(0) };
    assert_eq!(cost(&Prices::default(), "gemini-2.5-pro", sum), Some(0.5));
}

#[test]
fn no_two_rows_of_the_table_are_taken_for_one_model() {
    let mut names = BTreeMap::new();
    for (model, _) in rows().flatten() {
        assert_eq!(names.entry(normalize(&model)).or_insert(model.clone()), &model);
    }
    let price = |model| cost(&Prices::default(), model, output(1_000_000));
    assert_eq!(price("deepseek-v3.2"), Some(0.4));
    assert_eq!([price("deepseek.v3.2"), price("us.deepseek.v3.2")], [Some(1.85); 2]);
}

#[test]
fn qwens_own_models_cost_more_with_each_size_of_prompt() {
    let price = |model, input| cost(&Prices::default(), model, Usage { input, ..output(0) });
    assert_eq!(price("qwen3-coder-plus", 32_000), Some(0.032));
    assert_eq!(price("dashscope/qwen3-coder-plus", 100_000), Some(0.18));
    assert_eq!(price("qwen3.7-max", 1_000_000), Some(2.5));
}

#[test]
fn a_list_keeps_alibabas_price_of_another_makers_model_apart() {
    let tier = r#"{"tiered_pricing": [{"range": [0, 1e3], "input_cost_per_token": 1e-6, "output_cost_per_token": 0},
        {"range": [1e3, 1e6], "input_cost_per_token": 3e-6, "output_cost_per_token": 0}], "litellm_provider": "dashscope"}"#;
    let list = format!(r#"{{"dashscope/qwen9": {tier}, "dashscope/glm-9": {tier}}}"#);
    let models = litellm::parse(&list, |_, _| true).unwrap();
    assert_eq!(Vec::from_iter(models.keys()), ["dashscope/glm-9", "qwen9"]);
    let rates = models["qwen9"].iter().map(|rate| (rate.above, rate.price.input));
    assert_eq!(Vec::from_iter(rates), [(0, 1.0), (1000, 3.0)]);
}

#[test]
fn codexs_default_model_has_a_price_at_priority() {
    let usage = Usage { service_tier: Some("priority".into()), ..output(1_000_000) };
    assert_eq!(cost(&Prices::default(), "gpt-6.3-astra", usage), Some(80.0));
}
