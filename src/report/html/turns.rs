//! The turns of one session, each with its receipt and its cost.

use maud::{Markup, html};

use super::long_table::{PAGE, long_table};
use super::parts;
use crate::receipt::Receipt;
use crate::report::format::{self, duration, number};
use crate::stats::Breakdown;
use crate::stats::groups::{self, By, Group};

pub fn section(breakdown: &Breakdown<'_>) -> Markup {
    let (turns, receipts) = (groups::merge(breakdown.parts(By::Turn)), breakdown.receipts());
    let most = turns.iter().map(|turn| parts::cost(&turn.figures)).fold(0.0, f64::max);
    let headers = html! {
        th .n { "Turn" } th .n { "Files" } th .n.wide { "Lines" } th .grow { "Tests and flags" }
        th .n.wide { "Steps" } th .n.wide { "Working time" } th .wide {} th .n { "Cost" }
    };
    let rows = turns.iter().filter_map(|turn| {
        let number = turn.key.as_deref()?.parse().ok()?;
        Some(row(number, turn, &receipts.turn(number), most))
    });
    html! {
        section {
            h2 { "Turns" }
            @if turns.len() > PAGE {
                (long_table(headers, &[("", "All turns")], rows))
            } @else {
                table { thead { tr { (headers) } } tbody { @for row in rows { (row) } } }
            }
        }
    }
}

fn row(turn_number: u32, turn: &Group, receipt: &Receipt, most: f64) -> Markup {
    let mut facts = receipt.facts().into_iter().map(|fact| format::plain(&fact));
    let tests = receipt.tests.as_ref().and_then(|tests| Some((tests.state, facts.next()?)));
    let mut warnings: Vec<_> = facts.collect();
    for (found, name) in [(turn.loops, "planning loop"), (turn.stalls, "stall")] {
        warnings.extend((found > 0).then(|| format::count(found, name)));
    }
    html! {
        tr {
            td .n.quiet { (turn_number) }
            td .n.quiet[receipt.files == 0] { (receipt.files) }
            td .n.wide.quiet { @if let Some((added, removed)) = receipt.lines { "+" (added) " -" (removed) } }
            td .what.reasons {
                @if let Some((state, words)) = tests { span class=(parts::tests_class(state)) { (words) } " " }
                @for warning in warnings { em { (warning) } " " }
            }
            td .n.wide { (number(turn.figures.steps.total())) }
            td .n.wide { (duration(parts::working(&turn.figures))) }
            td .wide.share { (parts::cost_bar(&turn.figures, most)) }
            td .n { (format::cost(&turn.figures)) }
        }
    }
}
