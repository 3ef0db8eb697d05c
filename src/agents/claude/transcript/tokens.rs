//! Claude Code's counts of tokens: for one reply, and summed for each model.

use crate::json::Json;
use crate::rule::record::Usage;

/// From the API's `usage` object, in which the kinds do not overlap.
pub fn usage(model: Option<String>, counts: Json<'_>) -> Usage {
    let mut usage = Usage { model, partial: true, ..Usage::default() };
    update(&mut usage, counts);
    usage
}

/// Overwrites the counts that `counts` has, and keeps the others.
pub fn update(usage: &mut Usage, counts: Json<'_>) {
    let mut has_null = false;
    for (key, value) in counts.entries() {
        let count = match key.word() {
            b"input_tokens" => &mut usage.input,
            b"cache_read_input_tokens" => &mut usage.cache_read,
            b"cache_creation_input_tokens" => &mut usage.cache_write,
            b"output_tokens" => &mut usage.output,
            b"cache_creation" => {
                usage.cache_write_1h = value.get("ephemeral_1h_input_tokens").count();
                continue;
            }
            b"output_tokens_details" => {
                usage.reasoning = value.get("thinking_tokens").known_count();
                continue;
            }
            b"speed" | b"service_tier" => {
                // A fast reply names the standard tier too, and its speed is what sets its price.
                let is_special = !matches!(value.word(), b"" | b"standard" | b"default");
                if is_special && (usage.service_tier.is_none() || key.is("speed")) {
                    usage.service_tier = value.string();
                }
                continue;
            }
            _ => continue,
        };
        has_null |= !value.exists() && *count == 0;
        *count = value.known_count().unwrap_or(*count);
    }
    usage.partial &= has_null;
}

/// The requests to an advisor model during a reply, which its own counts leave out.
pub fn advisors(counts: Json<'_>) -> impl Iterator<Item = Usage> {
    let all = counts.get("iterations").items();
    all.filter(|it| it.get("type").is("advisor_message"))
        .map(|it| usage(it.get("model").string(), it))
}

/// From a `modelUsage` object.
pub fn by_model(models: Json<'_>) -> Vec<Usage> {
    let one = |(model, counts): (Json<'_>, Json<'_>)| Usage {
        // A long context is asked for by a suffix such as [1m], which replies do not repeat.
        model: model.str().and_then(|model| model.split('[').next().map(String::from)),
        input: counts.get("inputTokens").count(),
        cache_read: counts.get("cacheReadInputTokens").count(),
        cache_write: counts.get("cacheCreationInputTokens").count(),
        cache_write_1h: counts.get("cacheCreationEphemeral1hInputTokens").count(),
        output: counts.get("outputTokens").count(),
        reasoning: counts.get("thinkingTokens").known_count(),
        ..Usage::default()
    };
    models.entries().map(one).collect()
}

/// The sums in a `result`, and whether they run from the start of the conversation.
///
/// `only_model` is the main agent's model, if nothing else can have used it.
pub fn of_result(result: Json<'_>, only_model: Option<&str>) -> (Vec<Usage>, bool) {
    let turn = usage(only_model.map(String::from), result.get("usage"));
    let (since_last, all) =
        (result.get("model_usage_since_last_result"), by_model(result.get("modelUsage")));
    // `modelUsage` also has what a resumed conversation spent before, which shows as more than the turn.
    let exceeds_turn = |sum: &Usage| sum.model == turn.model && sum.output > turn.output;
    if since_last.exists() {
        (by_model(since_last), false)
    } else if all.is_empty() || all.iter().any(exceeds_turn) {
        (vec![turn], false)
    } else {
        (all, true)
    }
}

#[cfg(test)]
mod tests {
    use crate::json::Document;

    #[test]
    fn only_a_rate_other_than_the_standard_one_is_a_tier() {
        for (counts, tier) in [
            (r#"{"service_tier":"standard","speed":"standard"}"#, None),
            (r#"{"service_tier":"default","speed":null}"#, None),
            (r#"{"service_tier":"priority","speed":"standard"}"#, Some("priority")),
            (r#"{"speed":"fast","service_tier":"standard"}"#, Some("fast")),
            (r#"{"service_tier":"priority","speed":"fast"}"#, Some("fast")),
        ] {
            let usage = super::usage(None, Document::parse(counts).root());
            assert_eq!(usage.service_tier.as_deref(), tier, "{counts}");
        }
    }
}
