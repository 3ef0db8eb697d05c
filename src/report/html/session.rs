//! The page of one session.

use maud::{Markup, html};

use super::long_table::long_table;
use super::money::{self, Context};
use super::overview::SessionSummary;
use super::page::page;
use super::timeline::Timeline;
use super::{attention, branches, parts, turns};
use crate::receipt::Receipt;
use crate::report::format::{self, plain, word};
use crate::report::{check, stats};
use crate::rule::event::Refusal;
use crate::rule::step::Verdict;
use crate::stats::check::SessionCheck;
use crate::stats::context::Reply;
use crate::stats::listing::Totals;
use crate::stats::{Breakdown, Row};

/// Further loops and stalls appear only in the list of steps.
const FINDINGS_SHOWN: usize = 10;
const CONTEXT_COLUMNS: usize = 400;

/// `unread` counts the files and lines that could not be read.
pub fn session(
    summary: &SessionSummary,
    breakdown: &Breakdown<'_>,
    contexts: &[Vec<Reply<'_>>],
    unread: u64,
) -> String {
    let (stats, checked) = (breakdown.stats(), breakdown.check());
    let totals = Totals::of([&stats]);
    let name = format!("Session {}", format::id(&stats.session));
    let mut facts = Vec::from_iter(summary.title.as_ref().map(|_| name.clone()));
    let title = summary.title.as_ref().map_or(name, |title| format::short(title, 100));
    facts.push(format::day_and_time(stats.started_at));
    let names = [&stats.repo, &stats.branch, &stats.user];
    facts.extend(names.into_iter().flatten().map(|name| format::short(name, 60)));
    facts.extend(stats::description(&stats));
    let timeline = Timeline::of(breakdown);
    let phases = stats.phases.iter().map(|it| (word(it.phase), [it.loops, it.stalls], &it.figures));
    let loops: Vec<_> = checked.loops.iter().map(|it| it.took).collect();
    let stalls: Vec<_> = checked.stalls.iter().map(|it| it.took).collect();
    let reasons = attention::reasons(summary);
    let body = html! {
        (parts::heading(&title, &facts))
        (parts::notices(&checked.problems, &totals, unread))
        (parts::leading_cards(&stats.figures, cards(&breakdown.receipts().session())))
        @if !reasons.is_empty() { p .notice.reasons { "Needs a look: " @for reason in reasons { em { (reason) } " " } } }
        (turns::section(breakdown))
        @if summary.branches.len() > 1 { (branches::section([(stats.repo.as_deref(), &summary.branches[..])].into_iter())) }
        (money::causes(&summary.why, false))
        (Context::of(contexts, CONTEXT_COLUMNS).section())
        (parts::planning_cards(&totals, &loops, &stalls, checked.problems.is_empty()))
        @if !breakdown.steps.is_empty() { (timeline.lanes()) (timeline.shares()) }
        (findings(&checked))
        (parts::activities(&totals))
        @if !stats.phases.is_empty() {
            section { h2 { "Phases" } (parts::comparison("Phase", phases)) }
        }
        @if !breakdown.steps.is_empty() { (steps(breakdown)) }
    };
    page(&title, body)
}

fn cards(receipt: &Receipt) -> Markup {
    let lines = match receipt.lines {
        Some((added, removed)) => format!("+{added} -{removed} lines"),
        None => "that its calls name".into(),
    };
    let tests = receipt.tests.as_ref().zip(receipt.facts().into_iter().next());
    html! {
        (parts::card("Files changed", "", format::number(receipt.files.into()), lines))
        @if let Some((tests, words)) = tests {
            (parts::card("Tests", parts::tests_class(tests.state), tests.state.name().into(), plain(&words)))
        }
    }
}

fn findings(checked: &SessionCheck) -> Markup {
    html! {
        @for found in check::findings(checked).take(FINDINGS_SHOWN) {
            @let [mark, name, number, what] = match found.refusal {
                Refusal::NoProgress => ["■ ", "Stall", "Repeat", "Call"],
                _ => ["▼ ", "Planning loop", "Update", "Plan"],
            };
            section {
                h2 { span .bad { (mark) } (name) }
                p .note { (parts::sentence(&found.headline)) }
                @if !found.rows.is_empty() { table {
                    thead { tr {
                        th .n { (number) } th .n.wide { "Step" } th .wide { "At" } th .grow { (what) }
                        th { "Verdict" } th .n { "Took" } th .n.wide { "Tokens" }
                    } }
                    tbody { @for [update, step, at, took, tokens, verdict, plan] in found.rows {
                        tr {
                            td .n { (update) } td .n.wide { (step) } td .wide { (at) } td .what { (plan) }
                            td .bad[verdict != word(Verdict::Allowed)] { (verdict) } td .n { (took) } td .n.wide { (tokens) }
                        }
                    } }
                } }
                @if let Some(more) = found.more { p .note { (more) } }
            }
        }
        @if checked.loops.len() + checked.stalls.len() > FINDINGS_SHOWN {
            p .notice { "These are the first " (FINDINGS_SHOWN) " loops and stalls. The steps below show all." }
        }
    }
}

fn steps(breakdown: &Breakdown<'_>) -> Markup {
    let headers = html! {
        th .n { "#" } th .wide { "At" } th { "Kind" } th .grow { "What, and why it has that kind" }
        th .n { "Took" } th .n.wide { "Tokens" }
    };
    let filters = [
        ("", "All steps"),
        ("flagged", "Loops, stalls and refusals"),
        ("planning", "Planning"),
        ("gathering", "Gathering"),
        ("execution", "Execution"),
    ];
    html! { section { h2 { "Steps" } (long_table(headers, &filters, breakdown.rows().map(step))) } }
}

fn step(row: Row<'_>) -> Markup {
    let flag = match row.verdict {
        Verdict::Allowed if row.over_limit => Some("over the limit".into()),
        Verdict::Allowed if row.stall.is_some() => Some("stalled".into()),
        Verdict::Allowed => row.denied.then(|| "denied".into()),
        verdict => Some(word(verdict)),
    };
    let activity = word(row.activity);
    html! {
        tr data-is={ (activity) @if flag.is_some() { " flagged" } } {
            td .n.quiet { (row.step) }
            td .wide.quiet { (format::time_of_day(row.at)) }
            td { (parts::key(&activity, row.kind.name())) }
            td .what {
                @if let Some(flag) = flag { em { (flag) } " " }
                @if row.subagent { "↳ " }
                b { (plain(row.tool)) } " " (plain(row.summary)) " " small {
                    @if row.failed == Some(true) { "failed · " }
                    @if row.new == Some(false) { "nothing new · " }
                    (plain(row.reason))
                }
            }
            td .n { (row.seconds.map(format::duration).unwrap_or_default()) }
            td .n.wide { (format::maybe(row.total_tokens)) }
        }
    }
}
