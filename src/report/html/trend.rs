//! Many sessions, day by day: working time, the share of planning, and cost.

use chrono::NaiveDate;
use maud::{Markup, html};

use super::chart::{self, Label, round_up};
use super::parts;
use crate::report::format::{self, ACTIVITIES, count, duration, word};
use crate::stats::groups::Group;

/// Over a longer span, days with no session are left out.
const LONGEST_CALENDAR: i64 = 730;
/// With more days than this, there is no room for gaps, dots and counts.
const FEW_DAYS: usize = 45;

type Day<'a> = (NaiveDate, Option<&'a Group>);

/// Nothing where no day has a cost.
pub fn cost(groups: &[Group]) -> Markup {
    let days = calendar(groups);
    let top = round_up(groups.iter().map(|it| parts::cost(&it.figures)).fold(0.0, f64::max));
    let plot = bars(&days, |group| bar("money", parts::cost(&group.figures) / top));
    let ys = scale(top, |cost| format::dollars(Some(cost)));
    html! { @if groups.iter().any(|group| group.figures.cost_usd.is_some()) {
        section { h2 { "Cost by day" } (chart::frame("days", "Cost by day", &ys, &labels(&days), plot)) }
    } }
}

pub fn planning(groups: &[Group]) -> Markup {
    let days = calendar(groups);
    let xs = labels(&days);
    let most =
        |figure: fn(&Group) -> Option<f64>| groups.iter().filter_map(figure).fold(0.0, f64::max);

    let longest = most(|group| Some(parts::working(&group.figures)));
    let unit = [3600.0, 60.0].into_iter().find(|unit| longest >= *unit).unwrap_or(1.0);
    let top = round_up(longest / unit) * unit;
    let time = bars(&days, |group| {
        html! {
            @for (time, activity) in parts::times(&group.figures).into_iter().zip(ACTIVITIES) { (bar(&word(activity), time / top)) }
            @for (found, mark) in [(group.loops, "▼"), (group.stalls, "■")] {
                @if found > 0 { span .bad { @if days.len() <= FEW_DAYS { (found) } (mark) } }
            }
        }
    });
    let time =
        chart::frame("days", "Working time by day and activity", &scale(top, duration), &xs, time);

    let share = |(index, (_, group)): (usize, &Day<'_>)| {
        Some((days[index].0, (middle(&days, index), (*group)?.figures.planning_share?)))
    };
    let points: Vec<_> = days.iter().enumerate().filter_map(share).collect();
    // A day with no data breaks the line.
    let runs = points.chunk_by(|(day, _), (next, _)| day.succ_opt() == Some(*next));
    let line: Vec<_> = runs.map(|run| ("planning", run.iter().map(|it| it.1).collect())).collect();
    let top = if most(|group| group.figures.planning_share) > 0.5 { 1.0 } else { 0.5 };
    let shares =
        chart::shares("The share of planning by day", top, &xs, &line, days.len() <= FEW_DAYS);

    html! {
        section {
            h2 { "Working time by day" }
            p .legend {
                @for activity in ACTIVITIES.map(word) { (parts::key(&activity, &activity)) }
                span .key { span .bad { "▼" } " loops" }
                span .key { span .bad { "■" } " stalls" }
            }
            (time)
        }
        section { h2 { "Planning share by day" } (shares) }
    }
}

fn middle(days: &[Day<'_>], index: usize) -> f64 {
    (index as f64 + 0.5) / days.len() as f64
}

fn labels(days: &[Day<'_>]) -> Vec<Label> {
    let labelled = days.iter().enumerate().step_by(days.len().div_ceil(4).max(1));
    let shape = if days.len() > 365 { "%b %Y" } else { "%b %-d" };
    labelled.map(|(index, (day, _))| (middle(days, index), day.format(shape).to_string())).collect()
}

fn calendar(groups: &[Group]) -> Vec<Day<'_>> {
    let known: Vec<Day<'_>> =
        groups.iter().filter_map(|it| Some((it.key.as_ref()?.parse().ok()?, Some(it)))).collect();
    match (known.first(), known.last()) {
        (Some(&(first, _)), Some(&(last, _))) if (last - first).num_days() <= LONGEST_CALENDAR => {
            let find = |day| {
                known.binary_search_by_key(&day, |it| it.0).map_or((day, None), |at| known[at])
            };
            first.iter_days().take_while(|day| *day <= last).map(find).collect()
        }
        _ => known,
    }
}

fn scale(top: f64, label: fn(f64) -> String) -> [Label; 3] {
    [0.0, 0.5, 1.0].map(|y| (y, label(y * top)))
}

fn bar(class: &str, height: f64) -> Markup {
    html! { i class=(class) style=(format!("height:{:.2}%", height * 100.0)) {} }
}

fn bars(days: &[Day<'_>], stack: impl Fn(&Group) -> Markup) -> Markup {
    let title = |day: &NaiveDate, group: &Group| {
        let figures = &group.figures;
        format!(
            "{day}: {}, {}, {}, {} of work, {} planning, {}",
            count(group.sessions, "session"),
            count(group.loops, "loop"),
            count(group.stalls, "stall"),
            duration(parts::working(figures)),
            format::percent(figures.planning_share),
            format::cost(figures)
        )
    };
    html! {
        div .bars.roomy[days.len() <= FEW_DAYS] {
            @for (day, group) in days {
                div title=[group.map(|group| title(day, group))] { @if let Some(group) = group { (stack(group)) } }
            }
        }
    }
}
