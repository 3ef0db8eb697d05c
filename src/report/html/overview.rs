//! The page of many sessions.

use maud::{Markup, html};

use super::long_table::long_table;
use super::parts::{self, Waste};
use super::trend::trend;
use crate::report::format::{self, ACTIVITIES, count, duration, number, word};
use crate::stats::Books;
use crate::stats::groups::{self, By, Group, Part};
use crate::stats::listing::Totals;
use crate::stats::session::Stats;
use crate::stats::tally::PLANNING_GUIDE;

const WORST_SHOWN: usize = 10;
const GROUPS_SHOWN: usize = 20;

/// What the page needs of one session.
pub struct Digest {
    stats: Stats,
    waste: Waste,
    /// `gov` did not see all of it.
    blind: bool,
    /// By day, agent, model and repository.
    parts: [Vec<Part>; 4],
}

impl Digest {
    pub fn of(books: &Books<'_>) -> Self {
        let stats = books.stats();
        Self {
            waste: Waste::of(&books.loop_details()),
            blind: !books.blind_spots(&stats).is_empty(),
            parts: [By::Day, By::Agent, By::Model, By::Repo].map(|by| books.parts(by)),
            stats,
        }
    }

    /// Seconds of planning beyond the guide.
    fn excess(&self) -> f64 {
        self.stats.figures.seconds.planning - parts::working(&self.stats.figures) * PLANNING_GUIDE
    }
}

/// `unread` counts the files and lines that could not be read.
pub fn overview(mut sessions: Vec<Digest>, unread: u64) -> String {
    let [days, agents, models, repos] = std::array::from_fn(|by| {
        groups::gather(sessions.iter_mut().flat_map(|it| std::mem::take(&mut it.parts[by])))
    });
    let totals = Totals::of(sessions.iter().map(|it| &it.stats));
    let waste = sessions.iter().map(|it| it.waste).fold(Waste::default(), Waste::and);
    let blind = sessions.iter().filter(|it| it.blind).count() as u64;
    let problems = Vec::from_iter((blind > 0).then(|| {
        format!(
            "{} could not be fully seen: ungoverned, unfinished or damaged",
            count(blind, "session")
        )
    }));
    let title = count(totals.sessions, "agent session");
    let ends = [days.first(), days.last()].map(|day| day.and_then(|day| day.key.clone()));
    let mut ends = Vec::from_iter(ends.into_iter().flatten());
    ends.dedup();
    let looping = sessions.iter().filter(|it| !it.stats.loops.is_empty()).count() as u64;
    let facts = [ends.join(" to "), format!("{} with a planning loop", number(looping))];

    let mut worst: Vec<_> =
        sessions.iter().filter(|it| !it.stats.loops.is_empty() || it.excess() > 0.0).collect();
    worst.sort_by(|a, b| {
        let loops = b.stats.loops.len().cmp(&a.stats.loops.len());
        loops.then(b.excess().total_cmp(&a.excess()))
    });
    let filters = [
        ("", "All sessions"),
        ("looped", "With a loop"),
        ("heavy", "Above the guide"),
        ("blind", "Not fully seen"),
    ];
    let body = html! {
        (parts::heading(&title, &facts))
        (parts::notices(&problems, &totals, unread))
        (parts::cards(&totals, waste, blind == 0))
        (trend(&days))
        section {
            h2 { "Agents and models" }
            p .legend {
                @for activity in ACTIVITIES.map(word) { (parts::key(&activity, &activity)) }
                span { "Bars split the working time, with a tick at the guide." }
            }
            (compared("Agent", agents))
            (compared("Model", models))
            @if repos.len() > 1 { (compared("Repository", repos)) }
        }
        section {
            h2 { "Worst sessions" }
            @if worst.is_empty() {
                p .note { "No session had a loop, or more planning than the guide." }
            } @else {
                p .note { "Most loops first, then most planning time beyond the guide." }
                table { thead { tr { (heads()) } } tbody { @for it in worst.into_iter().take(WORST_SHOWN) { (row(it)) } } }
            }
        }
        (parts::activities(&totals))
        section { h2 { "All sessions" } (long_table(heads(), &filters, sessions.iter().rev().map(row))) }
    };
    super::page(&title, body)
}

/// The busiest groups.
fn compared(what: &str, mut groups: Vec<Group>) -> Markup {
    groups.sort_by(|a, b| parts::working(&b.figures).total_cmp(&parts::working(&a.figures)));
    let rows = groups.iter().take(GROUPS_SHOWN).map(|group| {
        (format::short(group.key.as_deref().unwrap_or("unknown"), 60), group.loops, &group.figures)
    });
    html! {
        (parts::comparison(what, rows))
        @if groups.len() > GROUPS_SHOWN { p .note { "and " (groups.len() - GROUPS_SHOWN) " more" } }
    }
}

fn heads() -> Markup {
    html! {
        th { "Session" } th .wide { "Started" } th .n.wide { "Steps" } th .n { "Loops" } th .n.wide { "Working time" }
        th .grow {} th .n { "Planning" } th .n { "Cost" }
    }
}

fn row(digest: &Digest) -> Markup {
    let (stats, figures) = (&digest.stats, &digest.stats.figures);
    let agent = stats.agent.as_ref().or(stats.program.as_ref());
    let about = [agent, stats.repo.as_ref()].into_iter().flatten();
    let about: Vec<_> = about.map(|name| format::short(name, 32)).collect();
    let looped = !stats.loops.is_empty();
    html! {
        tr data-is={ @if looped { "looped " } @if digest.excess() > 0.0 { "heavy " } @if digest.blind { "blind" } } {
            td .name {
                code title=(format::plain(&stats.session)) { (format::id(&stats.session)) } " "
                @if digest.blind { em { "not fully seen" } " " }
                small {
                    (about.join(" · "))
                    @if let Some(branch) = &stats.branch { span .wide { " · " (format::short(branch, 32)) } }
                }
            }
            td .wide.quiet { (format::day_and_time(stats.started_at)) }
            td .n.wide { (number(figures.steps.total())) }
            td .n.bad[looped] { (stats.loops.len()) }
            td .n.wide { (duration(parts::working(figures))) }
            td .grow { (parts::split(figures)) }
            (parts::share_cell(figures))
            td .n { (format::cost(figures)) }
        }
    }
}
