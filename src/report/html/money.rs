//! Where the money went: the causes of the cost, and the context as it grew.

use maud::{Markup, html};

use super::chart::{self, Label};
use super::parts::{self, compact};
use crate::report::format::percent;
use crate::report::why;
use crate::stats::context::Reply;
use crate::stats::why::Why;

pub fn causes(found: &Why, several: bool) -> Markup {
    let Some(causes) = &found.causes else { return html! {} };
    let sorts = why::spent_on(found);
    html! {
        section {
            h2 { "Where the money went" }
            p .note { (why::ESTIMATES) " The savings overlap." }
            @if found.advice.is_empty() { p { (why::NO_ADVICE) } } @else { table {
                thead { tr { th .grow { "What to change" } th .n { "Saving ~" } } }
                tbody { @for it in &found.advice {
                    @let [finding, change] = why::advice(it);
                    tr { td .what { b { (finding) } " " small { (change) } } td .n { (why::saving(it)) } }
                } }
            } }
            table {
                thead { tr { th { "Cause" } th .grow {} th .n { "Share" } th .n.wide { "Tokens" } th .n { "Cost" } } }
                tbody { @for used in causes.iter().filter(|it| it.tokens > 0) {
                    @let ([name, tokens, cost], share) = why::cause(used, causes);
                    tr {
                        td .name { (name.replace('_', " ")) }
                        td .grow { i .bar.money style=(format!("width:{:.1}%", share.unwrap_or(0.0) * 100.0)) {} }
                        td .n { (percent(share)) } td .n.wide { (tokens) } td .n { (cost) }
                    }
                } }
            }
            @if !found.costliest_results.is_empty() { table {
                thead { tr {
                    th .grow { "Results that cost most to carry ~" } th .wide { "At" } th .n { "Tokens" } th .n.wide { "Replies" } th .n { "Cost" }
                } }
                tbody { @for [call, place, tokens, replies, cost] in found.costliest_results.iter().map(|it| why::result(it, several)) {
                    tr { td .what { (call) } td .wide.quiet { (place) } td .n { (tokens) } td .n.wide { (replies) } td .n { (cost) } }
                } }
            } }
            @if !sorts.is_empty() { table {
                thead { tr { th .grow { "Replies that only" } th .n { "Replies" } th .n.wide { "Tokens" } th .n { "Cost" } } }
                tbody { @for [name, replies, tokens, cost] in sorts {
                    tr { td { (name) } td .n { (replies) } td .n.wide { (tokens) } td .n { (cost) } }
                } }
            } }
        }
    }
}

/// One or more replies in a row.
#[derive(Clone, Copy)]
struct Column {
    size: u64,
    compacted: bool,
    rebuilt: bool,
}

/// The prompts of a session's main conversation.
pub struct Context {
    columns: Vec<Column>,
    replies: usize,
    pub peak: u64,
}

impl Context {
    /// The first actor with replies is the main one. Replies are merged into at most `most` columns.
    pub fn of(contexts: &[Vec<Reply<'_>>], most: usize) -> Self {
        let own = |replies: &Vec<Reply<'_>>| replies.iter().any(|it| it.first_prompt.is_some());
        let replies = contexts.iter().find(|it| own(it)).into_iter().flatten();
        let replies: Vec<_> = replies.filter(|it| it.first_prompt.is_some()).collect();
        let column = |replies: &[&Reply<'_>]| Column {
            size: replies.iter().map(|it| it.usage.prompt_size()).max().unwrap_or(0),
            compacted: replies.iter().any(|it| it.compacted),
            rebuilt: replies.iter().any(|it| !it.rebuilt.is_empty()),
        };
        let columns: Vec<_> =
            replies.chunks(replies.len().div_ceil(most).max(1)).map(column).collect();
        Self {
            peak: columns.iter().map(|it| it.size).max().unwrap_or(0),
            replies: replies.len(),
            columns,
        }
    }

    pub fn legend() -> Markup {
        html! {
            (parts::key("context", "tokens in the prompt")) (parts::key("rebuilt", "cache rebuilt"))
            span .key { b .compaction {} "compaction" }
        }
    }

    pub fn section(&self) -> Markup {
        let top = chart::round_up(self.peak as f64);
        let ys: [Label; 3] = [0.0, 0.5, 1.0].map(|y| (y, compact((y * top) as u64)));
        let xs = [(0.0, "reply 1".into()), (1.0, format!("reply {}", self.replies))];
        html! { @if self.replies > 1 {
            section {
                h2 { "Context" }
                p .legend { (Self::legend()) span { "Subagents are left out." } }
                (chart::frame("growth", "The size of the prompt, reply by reply", &ys, &xs, self.plot(top)))
            }
        } }
    }

    /// `top` is the size at the top.
    pub fn plot(&self, top: f64) -> Markup {
        let y = |column: &Column| (100.0 - column.size as f64 / top.max(1.0) * 100.0).round();
        let outline: String = self.columns.iter().map(|it| format!("V{}h1", y(it))).collect();
        let marked =
            |is: fn(&Column) -> bool| self.columns.iter().enumerate().filter(move |(_, it)| is(it));
        let rebuilt: String =
            marked(|it| it.rebuilt).map(|(x, it)| format!("M{x} 100V{}h1V100z", y(it))).collect();
        let compactions: String =
            marked(|it| it.compacted).map(|(x, _)| format!("M{x} 0V100")).collect();
        html! { @if self.replies > 0 {
            svg viewBox={ "0 0 " (self.columns.len()) " 100" } preserveAspectRatio="none" {
                path .context d={ "M0 100" (outline) "V100z" } {}
                @if !rebuilt.is_empty() { path .rebuilt d=(rebuilt) {} }
                @if !compactions.is_empty() { path .compaction d=(compactions) {} }
            }
        } }
    }
}
