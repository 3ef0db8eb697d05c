//! The sections that the page of one session and the page of many share.

use maud::{Markup, html};

use crate::receipt::TestState;
use crate::report::format::{self, ACTIVITIES, count, duration, number, percent, word};
use crate::report::stats::omissions;
use crate::stats::findings::Took;
use crate::stats::listing::Totals;
use crate::stats::sums::{Figures, PLANNING_GUIDE};

/// The time and tokens that some loops or stalls took.
fn total(took: &[Took]) -> String {
    let time = duration(took.iter().map(|it| it.seconds).sum());
    let more = if took.iter().any(|it| it.tokens.is_none()) { "+" } else { "" };
    match took.iter().filter_map(|it| it.tokens).fold(0, u64::saturating_add) {
        0 => format!("took {time}"),
        tokens => format!("{time}, {}{more} tokens", compact(tokens)),
    }
}

/// "950", "12.3k", "4.5M".
pub fn compact(n: u64) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")];
    match units.into_iter().find(|(unit, _)| n as f64 >= unit * 0.99995) {
        Some((unit, name)) => format!("{:.1}{name}", n as f64 / unit),
        None => n.to_string(),
    }
}

pub fn tokens(figures: &Figures) -> String {
    let more = if figures.tokens_partial { "+" } else { "" };
    figures.tokens.map_or(format::UNKNOWN.into(), |tokens| compact(tokens.total) + more)
}

pub fn times(figures: &Figures) -> [f64; 3] {
    [figures.seconds.planning, figures.seconds.gathering, figures.seconds.execution]
}

pub fn working(figures: &Figures) -> f64 {
    times(figures).iter().sum()
}

pub fn heading(title: &str, facts: &[String]) -> Markup {
    html! {
        header {
            p .brand { "gov report" }
            h1 { (title) }
            p .facts { (facts.join(" · ")) }
        }
    }
}

/// What the reader must know before trusting the figures.
pub fn notices(problems: &[String], totals: &Totals, unread: u64) -> Markup {
    html! {
        @for problem in problems { p .notice.bad { (sentence(&format::plain(problem))) } }
        @if unread > 0 {
            p .notice.bad { "Files or lines that could not be read, and are left out: " (number(unread)) "." }
        }
        @for note in omissions(totals) { p .notice { (sentence(&note)) } }
    }
}

pub fn sentence(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

pub fn card(name: &str, class: &str, value: String, note: String) -> Markup {
    html! { div .card { dt { (name) } dd class=(class) { (value) } dd .note { (note) } } }
}

/// The cards that open a page: the cost, then `middle`, and the working time.
pub fn leading_cards(figures: &Figures, middle: Markup) -> Markup {
    let spent = figures.tokens.map_or("tokens unknown".into(), |_| tokens(figures) + " tokens");
    let wall = format!("of {} in all", duration(figures.seconds.wall));
    html! {
        dl .cards {
            (card("Cost", "", format::cost(figures), spent))
            (middle)
            (card("Working time", "", duration(working(figures)), wall))
        }
    }
}

pub fn tests_class(state: TestState) -> &'static str {
    match state {
        TestState::Passed => "good",
        TestState::Failed => "bad",
        TestState::Unknown | TestState::Stale | TestState::None => "quiet",
    }
}

/// For ordering and drawing, where an unknown cost is as little as none.
pub fn cost(figures: &Figures) -> f64 {
    figures.cost_usd.unwrap_or(0.0)
}

pub fn cost_bar(figures: &Figures, most: f64) -> Markup {
    html! { @if most > 0.0 { i .bar.money style=(format!("width:{:.1}%", cost(figures) / most * 100.0)) {} } }
}

/// `complete` is whether every step was recorded. If not, a count of 0 is shown with a caveat.
pub fn planning_cards(totals: &Totals, loops: &[Took], stalls: &[Took], complete: bool) -> Markup {
    let figures = &totals.figures;
    let heavy = figures.planning_share > Some(PLANNING_GUIDE);
    let found = |name: &str, took: &[Took], among: String| match took.len() as u64 {
        0 if !complete => card(name, "", number(0), "in what gov could see".into()),
        0 => card(name, "", number(0), format!("in {among}")),
        found => card(name, "bad", number(found), total(took)),
    };
    let side = figures.planning_share.map(|_| if heavy { "above" } else { "within" });
    let guide = side.map_or("no working time".into(), |side| {
        format!("{side} the {} guide", percent(Some(PLANNING_GUIDE)))
    });
    let steps =
        format!("{} refused, {}", number(figures.steps.refused), count(figures.cycles, "cycle"));
    html! {
        h2 .part { "Planning and time" }
        dl .cards {
            (found("Planning loops", loops, count(totals.sums.updates, "plan update")))
            (found("Stalls", stalls, count(figures.steps.total(), "step")))
            (card("Planning share", if heavy { "warn" } else { "" }, percent(figures.planning_share), guide))
            (card("Steps", "", number(figures.steps.total()), steps))
        }
    }
}

pub fn key(class: &str, name: &str) -> Markup {
    html! { span .key { i class=(class) {} (name) } }
}

/// Planning, gathering and execution side by side, with a tick at the guide.
pub fn split(figures: &Figures) -> Markup {
    let shares = times(figures).map(|time| time / working(figures));
    html! {
        @if working(figures) > 0.0 {
            span .split title=(format!("planning {}, gathering {}, execution {}", percent(Some(shares[0])), percent(Some(shares[1])), percent(Some(shares[2])))) {
                @for (share, activity) in shares.into_iter().zip(ACTIVITIES) {
                    i class=(word(activity)) style=(format!("width:{:.1}%", share * 100.0)) {}
                }
            }
        }
    }
}

pub fn share_cell(figures: &Figures) -> Markup {
    html! { td .n.warn[figures.planning_share > Some(PLANNING_GUIDE)] { (percent(figures.planning_share)) } }
}

/// Time, tokens and cost by activity.
pub fn activities(totals: &Totals) -> Markup {
    let figures = &totals.figures;
    let [planning, gathering, execution] = times(figures);
    let by = figures.tokens_by_activity;
    let by = by.map(|by| [by.planning, by.gathering, by.execution, by.other]);
    let most = by.iter().flatten().map(|tokens| tokens.total).max().unwrap_or_default().max(1);
    html! {
        section {
            h2 { "Time and tokens by activity" }
            p .note { "A reply's tokens go to the steps that it called. Other is start-up, shut-down and replies that called none." }
            table {
                thead { tr {
                    th { "Activity" } th .n { "Time" } th .n { "Tokens" } th .grow {}
                    @for head in ["Input", "Cache read", "Cache write", "Output"] { th .n.wide { (head) } }
                    th .n { "Cost" }
                } }
                tbody {
                    @for (index, time) in [planning, gathering, execution, figures.seconds.other].into_iter().enumerate() {
                        @let activity = ACTIVITIES.get(index).copied();
                        @let name = activity.map_or("other".into(), word);
                        @let tokens = by.map(|by| by[index]);
                        tr {
                            td { (key(&name, &name)) }
                            td .n { (duration(time)) }
                            td .n { (format::maybe(tokens.map(|it| it.total))) }
                            td .grow { @if let Some(tokens) = tokens {
                                i class={ "bar " (name) } style=(format!("width:{:.1}%", tokens.total as f64 / most as f64 * 100.0)) {}
                            } }
                            @for kind in 0..4 {
                                td .n.wide.quiet { (format::maybe(tokens.map(|it| it.kinds()[kind]))) }
                            }
                            td .n { (format::dollars(totals.sums.cost_of(activity))) }
                        }
                    }
                    tr { td { (key("waiting", "waiting")) } td .n { (duration(figures.seconds.waiting)) } td colspan="7" {} }
                }
            }
        }
    }
}

/// One row for each of some phases, agents or models.
pub fn comparison<'a>(
    what: &str,
    rows: impl Iterator<Item = (String, [u64; 2], &'a Figures)>,
) -> Markup {
    html! {
        table {
            thead { tr {
                th { (what) } th .n.wide { "Steps" } th .n { "Loops" } th .n.wide { "Stalls" } th .n.wide { "Working time" }
                th .grow {} th .n { "Planning" } th .n.wide { "Tokens" } th .n { "Cost" }
            } }
            tbody { @for (name, [loops, stalls], figures) in rows {
                tr {
                    td .name { (name) }
                    td .n.wide { (number(figures.steps.total())) }
                    td .n.bad[loops > 0] { (number(loops)) }
                    td .n.wide.bad[stalls > 0] { (number(stalls)) }
                    td .n.wide { (duration(working(figures))) }
                    td .grow { (split(figures)) }
                    (share_cell(figures))
                    td .n.wide { (tokens(figures)) }
                    td .n { (format::cost(figures)) }
                }
            } }
        }
    }
}
