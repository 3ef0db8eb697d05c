//! A session as spans, named by the OpenTelemetry conventions for generative AI.

use std::collections::BTreeMap;

use super::wire::{
    self, AnyValue, KeyValue, Request, Resource, ResourceSpans, Scope, ScopeSpans, Span, Value,
};
use super::{Variables, pairs};
use crate::report::format::{code, word};
use crate::rule::event::Refusal;
use crate::rule::record::Outcome;
use crate::stats::{Breakdown, Row, TimedStep, flag_names};
use crate::text;

/// About 1 MB, far below what receivers accept.
const SPANS_PER_REQUEST: usize = 1000;

pub struct Tracer {
    resource: Resource,
    /// The trace and span of `TRACEPARENT`.
    parent: Option<(Vec<u8>, Vec<u8>)>,
}

impl Tracer {
    pub fn new(variable: Variables<'_>) -> Self {
        let mut attributes = BTreeMap::from([("service.name".to_owned(), "gov".to_owned())]);
        attributes
            .extend(pairs(&variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default()).flatten());
        attributes.extend(variable("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name)));
        let attributes = attributes.iter().map(|(key, value)| (key.as_str(), text(value)));
        let parent = variable("TRACEPARENT").and_then(|header| {
            let parent = trace_parent(&header);
            if parent.is_none() {
                text::tell(
                    "TRACEPARENT is ignored: it is not like 00-<32 hex digits>-<16 hex digits>-01",
                );
            }
            parent
        });
        Self { resource: Resource { attributes: known(attributes) }, parent }
    }

    pub fn requests<'a>(
        &'a self,
        breakdown: &'a Breakdown<'_>,
    ) -> impl Iterator<Item = Request> + 'a {
        let root = self.session(breakdown);
        let template = Span {
            trace_id: root.trace_id.clone(),
            parent_span_id: root.span_id.clone(),
            start_time_unix_nano: root.start_time_unix_nano,
            ..Span::default()
        };
        let steps = breakdown.steps.iter().zip(breakdown.rows());
        let mut spans =
            [root].into_iter().chain(steps.map(move |(timed, row)| step(&template, timed, &row)));
        std::iter::from_fn(move || {
            let spans: Vec<_> = spans.by_ref().take(SPANS_PER_REQUEST).collect();
            let scope = Scope { name: "gov".into(), version: env!("CARGO_PKG_VERSION").into() };
            (!spans.is_empty()).then(|| Request {
                resource_spans: vec![ResourceSpans {
                    resource: self.resource.clone(),
                    scope_spans: vec![ScopeSpans { scope, spans }],
                }],
            })
        })
    }

    fn session(&self, breakdown: &Breakdown<'_>) -> Span {
        let stats = breakdown.stats();
        let (figures, tokens) = (&stats.figures, stats.figures.tokens);
        let name = stats.agent_or_program();
        let conversation = breakdown.actors.get(&0).filter(|actor| actor.agent.is_some());
        let error = match stats.outcome {
            Outcome::Stopped => {
                let stop = breakdown.steps.iter().rfind(|timed| timed.step.stopped);
                Some(code(stop.and_then(|it| it.step.refused).unwrap_or(Refusal::PlanningLoop)))
            }
            Outcome::Finished => {
                stats.exit_status.filter(|status| *status != 0).map(|it| it.to_string())
            }
            Outcome::Interrupted if !breakdown.replayed => Some("INTERRUPTED".into()),
            _ => None,
        };
        let attributes = known([
            ("gen_ai.operation.name", text("invoke_agent")),
            (
                "gen_ai.provider.name",
                provider(breakdown.main_model(), stats.agent.as_deref()).and_then(text),
            ),
            ("gen_ai.agent.name", name.and_then(text)),
            ("gen_ai.conversation.id", conversation.and_then(|actor| text(&actor.id))),
            ("gen_ai.request.model", breakdown.main_model().and_then(text)),
            // By the conventions, input includes the cache.
            ("gen_ai.usage.input_tokens", tokens.and_then(|it| int(it.total - it.output))),
            ("gen_ai.usage.cache_read.input_tokens", tokens.and_then(|it| int(it.cache_read))),
            ("gen_ai.usage.cache_write.input_tokens", tokens.and_then(|it| int(it.cache_write))),
            // The same, by its name up to version 1.41 of the conventions.
            ("gen_ai.usage.cache_creation.input_tokens", tokens.and_then(|it| int(it.cache_write))),
            ("gen_ai.usage.output_tokens", tokens.and_then(|it| int(it.output))),
            ("gen_ai.usage.reasoning.output_tokens", tokens.and_then(|it| int(it.reasoning?))),
            ("error.type", error.as_deref().and_then(text)),
            ("session.id", text(&stats.session)),
            ("user.name", stats.user.as_deref().and_then(text)),
            ("vcs.ref.head.name", stats.branch.as_deref().and_then(text)),
            ("gov.repo", stats.repo.as_deref().and_then(text)),
            ("gov.outcome", text(&word(stats.outcome))),
            ("gov.governed", Some(Value::Bool(stats.governed))),
            ("gov.steps", int(figures.steps.total())),
            ("gov.refused", int(figures.steps.refused)),
            ("gov.loops", int(stats.loops.len() as u64)),
            ("gov.stalls", int(stats.stalls.len() as u64)),
            ("gov.files_changed", int(stats.files_changed.into())),
            ("gov.tests", stats.tests.as_ref().and_then(|tests| text(tests.state.name()))),
            ("gov.flags", stats.flags.first().and_then(|_| text(&flag_names(&stats.flags)))),
            ("gov.cycles", int(figures.cycles)),
            ("gov.planning_share", figures.planning_share.map(Value::Double)),
            ("gov.seconds.planning", Some(Value::Double(figures.seconds.planning))),
            ("gov.seconds.gathering", Some(Value::Double(figures.seconds.gathering))),
            ("gov.seconds.execution", Some(Value::Double(figures.seconds.execution))),
            ("gov.seconds.waiting", Some(Value::Double(figures.seconds.waiting))),
            ("gov.seconds.other", Some(Value::Double(figures.seconds.other))),
            ("gov.tokens_partial", figures.tokens_partial.then_some(Value::Bool(true))),
            ("gov.cost_usd", figures.cost_usd.map(Value::Double)),
            ("gov.cost_partial", figures.cost_partial.then_some(Value::Bool(true))),
        ]);
        let own_trace = || (id(&stats.session, "trace", 16), Vec::new());
        let (trace_id, parent_span_id) = self.parent.clone().unwrap_or_else(own_trace);
        let start = stats.started_at.timestamp_nanos_opt().and_then(|at| at.try_into().ok());
        let start = start.unwrap_or_default();
        Span {
            trace_id,
            span_id: id(&stats.session, "session", 8),
            parent_span_id,
            name: named("invoke_agent", name.unwrap_or_default()),
            kind: wire::SPAN_KIND_INTERNAL,
            start_time_unix_nano: start,
            end_time_unix_nano: after(start, breakdown.millis),
            attributes,
            status: error.map(failed),
        }
    }
}

/// A step's tokens go under `gov.step`, because back ends sum `gen_ai.usage` over a trace and the root span has the total.
fn step(template: &Span, timed: &TimedStep<'_>, row: &Row<'_>) -> Span {
    let error = row.refusal.map(code).or((row.failed == Some(true)).then(|| "TOOL_FAILED".into()));
    let tool = if row.tool.is_empty() { row.kind.name() } else { row.tool };
    Span {
        trace_id: template.trace_id.clone(),
        span_id: id(row.session, &row.step.to_string(), 8),
        parent_span_id: template.parent_span_id.clone(),
        name: named("execute_tool", tool),
        kind: wire::SPAN_KIND_INTERNAL,
        start_time_unix_nano: after(template.start_time_unix_nano, timed.began),
        end_time_unix_nano: after(template.start_time_unix_nano, timed.ended),
        attributes: known([
            ("gen_ai.operation.name", text("execute_tool")),
            ("gen_ai.provider.name", provider(row.model, row.agent).and_then(text)),
            ("gen_ai.tool.name", text(tool)),
            ("gen_ai.tool.type", text("function")),
            ("gen_ai.tool.call.id", timed.step.call.as_deref().and_then(text)),
            ("gen_ai.agent.name", row.agent.and_then(text)),
            ("gen_ai.conversation.id", row.agent.and(row.actor).and_then(text)),
            ("error.type", error.as_deref().and_then(text)),
            ("gov.step", int(row.step.into())),
            ("gov.step.kind", text(row.kind.name())),
            ("gov.step.activity", text(&word(row.activity))),
            ("gov.step.verdict", text(&word(row.verdict))),
            ("gov.step.summary", text(row.summary)),
            ("gov.step.reason", text(row.reason)),
            ("gov.step.phase", row.phase.and_then(|phase| text(phase.name()))),
            ("gov.step.plan_update", row.plan_update.and_then(|update| int(update.into()))),
            ("gov.step.starts_loop", row.starts_loop.then_some(Value::Bool(true))),
            ("gov.step.starts_stall", row.starts_stall.then_some(Value::Bool(true))),
            ("gov.step.stall", row.stall.and_then(|first| int(first.into()))),
            ("gov.step.failed", row.failed.map(Value::Bool)),
            ("gov.step.new", row.new.map(Value::Bool)),
            ("gov.step.seconds", row.seconds.map(Value::Double)),
            ("gov.step.tokens", row.total_tokens.and_then(int)),
            ("gov.step.cost_usd", row.cost_usd.map(Value::Double)),
        ]),
        status: error.map(failed),
    }
}

/// The conventions' name for who served a model, as far as its name tells. With no model, an agent's name tells.
fn provider(model: Option<&str>, agent: Option<&str>) -> Option<&'static str> {
    let name = model.or(agent)?.to_ascii_lowercase();
    let bedrock = ["bedrock", "anthropic.", "amazon.", "openai."];
    if bedrock.iter().any(|mark| name.contains(mark)) {
        return Some("aws.bedrock");
    }
    let makers: [(&[&str], _); 7] = [
        (&["claude"], "anthropic"),
        (&["gpt", "codex", "o1", "o3", "o4"], "openai"),
        (&["gemini"], "gcp.gen_ai"),
        (&["deepseek"], "deepseek"),
        (&["grok"], "x_ai"),
        (&["mistral", "codestral", "devstral"], "mistral_ai"),
        (&["kimi"], "moonshot_ai"),
    ];
    let name = name.rsplit('/').next()?;
    makers
        .into_iter()
        .find(|(starts, _)| starts.iter().any(|it| name.starts_with(it)))
        .map(|it| it.1)
}

/// The same on every machine and in every release, so that a back end can drop a span that is sent twice.
fn id(session: &str, what: &str, bytes: usize) -> Vec<u8> {
    blake3::hash(format!("gov {what} {session}").as_bytes()).as_bytes()[..bytes].to_vec()
}

fn after(nanos: u64, millis: u64) -> u64 {
    nanos.saturating_add(millis.saturating_mul(1_000_000))
}

fn named(operation: &str, name: &str) -> String {
    format!("{operation} {}", text::line(name)).trim_end().to_owned()
}

fn failed(message: String) -> wire::Status {
    wire::Status { message, code: wire::STATUS_CODE_ERROR }
}

fn text(value: &str) -> Option<Value> {
    (!value.is_empty()).then(|| Value::String(text::line(value).into_owned()))
}

fn int(value: u64) -> Option<Value> {
    value.try_into().ok().map(Value::Int)
}

fn known<'a>(attributes: impl IntoIterator<Item = (&'a str, Option<Value>)>) -> Vec<KeyValue> {
    let known = attributes.into_iter().filter(|(_, value)| value.is_some());
    known.map(|(key, value)| KeyValue { key: key.into(), value: AnyValue { value } }).collect()
}

/// The W3C header: version, trace, span and flags. An id of zeros is invalid.
fn trace_parent(header: &str) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut fields = header.trim().split('-');
    let mut next = |digits: usize| {
        let field = fields.next().filter(|field| field.len() == digits)?;
        u128::from_str_radix(field, 16).ok().filter(|_| !field.starts_with('+'))
    };
    let (version, trace, span, _flags) = (next(2)?, next(32)?, next(16)?, next(2)?);
    (version != 0xff && trace != 0 && span != 0)
        .then(|| (trace.to_be_bytes().to_vec(), span.to_be_bytes()[8..].to_vec()))
}
