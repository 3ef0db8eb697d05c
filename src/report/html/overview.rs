//! The page of many sessions.

use maud::{Markup, html};

use super::long_table::long_table;
use super::money::{self, Context};
use super::page::page;
use super::parts;
use super::{attention, branches, trend};
use crate::receipt::TestState;
use crate::report::format::{self, ACTIVITIES, count, duration, number, word};
use crate::report::sessions;
use crate::stats::Breakdown;
use crate::stats::context::Reply;
use crate::stats::findings::Took;
use crate::stats::groups::{self, By, Group, Part};
use crate::stats::listing::Totals;
use crate::stats::session::Stats;
use crate::stats::sums::PLANNING_GUIDE;
use crate::stats::why::Why;

const GROUPS_SHOWN: usize = 20;
const CONTEXT_COLUMNS: usize = 40;

/// What the page needs of one session.
pub struct SessionSummary {
    /// The agent's own id for it, by which its title is found.
    pub conversation: Option<String>,
    pub title: Option<String>,
    pub(super) why: Why,
    context: Context,
    pub(super) stats: Stats,
    loops: Vec<Took>,
    stalls: Vec<Took>,
    /// `gov` did not see all of it.
    pub(super) incomplete: bool,
    /// By day, agent, model and repository.
    parts: [Vec<Part>; 4],
    pub(super) branches: Vec<branches::OnBranch>,
    branch_names: Vec<String>,
}

impl SessionSummary {
    pub fn of(breakdown: &Breakdown<'_>, contexts: &[Vec<Reply<'_>>], why: Why) -> Self {
        let stats = breakdown.stats();
        Self {
            conversation: breakdown.conversation().map(String::from),
            title: None,
            why,
            context: Context::of(contexts, CONTEXT_COLUMNS),
            loops: breakdown.loop_details().iter().map(|it| it.took).collect(),
            stalls: breakdown.stall_details().iter().map(|it| it.took).collect(),
            incomplete: !breakdown.problems(&stats).is_empty(),
            parts: [By::Day, By::Agent, By::Model, By::Repo].map(|by| breakdown.parts(by)),
            branches: branches::of(breakdown),
            branch_names: breakdown.branch_names(),
            stats,
        }
    }

    pub(super) fn name_cell(&self) -> Markup {
        let about =
            [self.stats.agent_or_program(), self.stats.repo.as_deref()].into_iter().flatten();
        let about: Vec<_> = about.map(|name| format::short(name, 32)).collect();
        html! {
            td .name {
                @if let Some(title) = &self.title { b .title title=(format::plain(title)) { (format::short(title, 80)) } " " }
                code title=(format::plain(&self.stats.session)) { (format::id(&self.stats.session)) } " "
                small {
                    (about.join(" · "))
                    @if !self.branch_names.is_empty() { span .wide { " · " (sessions::branches(&self.branch_names)) } }
                }
            }
        }
    }

    /// Seconds of planning beyond the guide.
    fn excess(&self) -> f64 {
        self.stats.figures.seconds.planning - parts::working(&self.stats.figures) * PLANNING_GUIDE
    }
}

/// `unread` counts the files and lines that could not be read.
pub fn overview(mut sessions: Vec<SessionSummary>, unread: u64) -> String {
    // A session has one part by repository.
    let mut repos: Vec<Part> =
        sessions.iter().flat_map(|it| it.parts[3].first().cloned()).collect();
    groups::add_owners(&mut repos);
    let by_branch = branches::section(
        repos.iter().zip(&sessions).map(|(repo, it)| (repo.key(), &it.branches[..])),
    );
    let [days, agents, models, repos] = std::array::from_fn(|by| {
        groups::merge(
            sessions.iter_mut().flat_map(|it| std::mem::take(&mut it.parts[by])).collect(),
        )
    });
    let loops: Vec<_> = sessions.iter().flat_map(|it| it.loops.clone()).collect();
    let stalls: Vec<_> = sessions.iter().flat_map(|it| it.stalls.clone()).collect();
    let totals = Totals::of(sessions.iter().map(|it| &it.stats));
    let incomplete = sessions.iter().filter(|it| it.incomplete).count() as u64;
    let problems = Vec::from_iter((incomplete > 0).then(|| {
        format!(
            "{} could not be fully seen: ungoverned, unfinished or damaged",
            count(incomplete, "session")
        )
    }));
    let title = count(totals.sessions, "agent session");
    let ends = [days.first(), days.last()].map(|day| day.and_then(|day| day.key.clone()));
    let mut ends = Vec::from_iter(ends.into_iter().flatten());
    ends.dedup();
    let facts = [ends.join(" to ")];
    let filters = [
        ("", "All sessions"),
        ("flagged", "That need a look"),
        ("looped", "With a loop"),
        ("stalled", "With a stall"),
        ("heavy", "Above the guide"),
        ("blind", "Not fully seen"),
    ];
    let body = html! {
        (parts::heading(&title, &facts))
        (parts::notices(&problems, &totals, unread))
        (parts::leading_cards(&totals.figures, cards(&sessions)))
        (attention::section(&sessions))
        (by_branch)
        (money::causes(&Why::total(sessions.iter().map(|it| &it.why)), true))
        (trend::cost(&days))
        (parts::planning_cards(&totals, &loops, &stalls, incomplete == 0))
        (trend::planning(&days))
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
        (parts::activities(&totals))
        section {
            h2 { "All sessions" }
            p .legend { (Context::legend()) span { "Each plot is as high as its session's largest prompt." } }
            (long_table(headers(), &filters, sessions.iter().rev().map(row)))
        }
    };
    page(&title, body)
}

fn cards(sessions: &[SessionSummary]) -> Markup {
    let flagged = sessions.iter().filter(|it| !attention::reasons(it).is_empty()).count() as u64;
    let states = sessions.iter().filter_map(|it| Some(it.stats.tests.as_ref()?.state));
    let (passed, all) = (
        states.clone().filter(|it| *it == TestState::Passed).count() as u64,
        states.count() as u64,
    );
    let of_all = format!("of {}", count(sessions.len() as u64, "session"));
    html! {
        (parts::card("Need a look", if flagged > 0 { "bad" } else { "" }, number(flagged), of_all))
        @if all > 0 {
            (parts::card("Tests passed", "", number(passed), format!("of {} that changed or tested code", number(all))))
        }
    }
}

/// The busiest groups.
fn compared(what: &str, mut groups: Vec<Group>) -> Markup {
    groups.sort_by(|a, b| parts::working(&b.figures).total_cmp(&parts::working(&a.figures)));
    let rows = groups.iter().take(GROUPS_SHOWN).map(|group| {
        (
            format::short(group.key.as_deref().unwrap_or("unknown"), 60),
            [group.loops, group.stalls],
            &group.figures,
        )
    });
    html! {
        (parts::comparison(what, rows))
        @if groups.len() > GROUPS_SHOWN { p .note { "and " (groups.len() - GROUPS_SHOWN) " more" } }
    }
}

fn headers() -> Markup {
    html! {
        th { "Session" } th .widest { "Started" } th .wide { "Tests" } th .n { "Loops" } th .n.wide { "Stalls" } th .n.wide { "Working time" }
        th .grow.widest {} th .n { "Planning" } th .n.wide { "Context" } th .n { "Cost" }
    }
}

fn row(summary: &SessionSummary) -> Markup {
    let (stats, figures) = (&summary.stats, &summary.stats.figures);
    let (looped, stalled) = (!stats.loops.is_empty(), !stats.stalls.is_empty());
    html! {
        tr data-is={ @if !attention::reasons(summary).is_empty() { "flagged " } @if looped { "looped " } @if stalled { "stalled " } @if summary.excess() > 0.0 { "heavy " } @if summary.incomplete { "blind" } } {
            (summary.name_cell())
            td .widest.quiet { (format::day_and_time(stats.started_at)) }
            td .wide {
                @if let Some(tests) = &stats.tests { span class=(parts::tests_class(tests.state)) { (tests.state.name()) } }
                @for flag in &stats.flags { " " small .warn { (flag.name()) } }
                @if summary.incomplete { " " small .bad { "not fully seen" } }
            }
            td .n.bad[looped] { (stats.loops.len()) }
            td .n.wide.bad[stalled] { (stats.stalls.len()) }
            td .n.wide { (duration(parts::working(figures))) }
            td .grow.widest { (parts::split(figures)) }
            (parts::share_cell(figures))
            td .n.wide.spark {
                (summary.context.plot(summary.context.peak as f64))
                @if summary.context.peak > 0 { (parts::compact(summary.context.peak)) } @else { (format::UNKNOWN) }
            }
            td .n { (format::cost(figures)) }
        }
    }
}
