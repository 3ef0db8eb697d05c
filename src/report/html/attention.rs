//! The sessions that need a look, and why.

use maud::{Markup, html};

use super::overview::SessionSummary;
use crate::receipt::TestState;
use crate::report::format::{self, count, word};

const SHOWN: usize = 6;

/// Why a session needs a look, the gravest reason first. Empty if it needs none.
pub fn reasons(summary: &SessionSummary) -> Vec<String> {
    let stats = &summary.stats;
    let failed = stats.tests.as_ref().filter(|tests| tests.state == TestState::Failed);
    let mut reasons = Vec::from_iter(failed.map(|_| "tests failed".to_owned()));
    for (found, name) in [(stats.sums.loops, "planning loop"), (stats.sums.stalls, "stall")] {
        reasons.extend((found > 0).then(|| count(found, name)));
    }
    reasons
        .extend(stats.flags.iter().map(|flag| word(flag).replace('_', " ").replace("ci ", "CI ")));
    reasons.extend(summary.incomplete.then(|| "not fully seen".to_owned()));
    reasons
}

/// Those with the most reasons first, and then the latest.
pub fn section(sessions: &[SessionSummary]) -> Markup {
    let all = sessions.iter().rev().map(|summary| (summary, reasons(summary)));
    let mut found: Vec<_> = all.filter(|(_, reasons)| !reasons.is_empty()).collect();
    found.sort_by_key(|(_, reasons)| std::cmp::Reverse(reasons.len()));
    html! {
        section {
            h2 { "Sessions that need a look" }
            @if found.is_empty() {
                p .note { "None ended with failing tests, raised a flag, looped or stalled." }
            } @else {
                table {
                    thead { tr { th { "Session" } th .wide { "Started" } th .grow { "Why" } th .n.wide { "Files" } th .n { "Cost" } } }
                    tbody { @for (summary, reasons) in found.iter().take(SHOWN) {
                        tr {
                            (summary.name_cell())
                            td .wide.quiet { (format::day_and_time(summary.stats.started_at)) }
                            td .what.reasons { @for reason in reasons { em { (reason) } " " } }
                            td .n.wide { (summary.stats.files_changed) }
                            td .n { (format::cost(&summary.stats.figures)) }
                        }
                    } }
                }
                @if found.len() > SHOWN {
                    p .note { "and " (found.len() - SHOWN) " more, which a filter under All sessions lists" }
                }
            }
        }
    }
}
