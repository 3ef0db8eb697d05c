//! What each branch cost.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::parts;
use crate::report::format::{self, duration, number};
use crate::stats::Breakdown;
use crate::stats::groups::{self, By, Group, Part};

const SHOWN: usize = 10;

/// One session's part in one branch, and the pull requests that it named there.
pub struct OnBranch {
    part: Part,
    pull_requests: Vec<String>,
}

pub fn of(breakdown: &Breakdown<'_>) -> Vec<OnBranch> {
    let on_branch = |part: Part| OnBranch {
        pull_requests: breakdown.branches.pull_requests_of(part.key()).map(String::from).collect(),
        part,
    };
    breakdown.parts(By::Branch).into_iter().map(on_branch).collect()
}

struct Row<'a> {
    repo: Option<&'a str>,
    group: Group,
    pull_requests: BTreeSet<&'a str>,
}

/// Each session comes with its repository, since two of those may have a branch of one name.
fn rows<'a>(sessions: impl Iterator<Item = (Option<&'a str>, &'a [OnBranch])>) -> Vec<Row<'a>> {
    let mut by_branch = BTreeMap::<_, (Vec<Part>, BTreeSet<&str>)>::new();
    for (repo, branches) in sessions {
        for OnBranch { part, pull_requests } in branches {
            let (parts, named) = by_branch.entry((repo, part.key())).or_default();
            parts.push(part.clone());
            named.extend(pull_requests.iter().map(String::as_str));
        }
    }
    let row = |((repo, _), (parts, pull_requests))| {
        Some(Row { repo, group: groups::merge(parts).pop()?, pull_requests })
    };
    let mut rows: Vec<_> = by_branch.into_iter().filter_map(row).collect();
    rows.sort_by(|a, b| parts::cost(&b.group.figures).total_cmp(&parts::cost(&a.group.figures)));
    rows
}

/// The dearest branches. Nothing where none is known.
pub fn section<'a>(sessions: impl Iterator<Item = (Option<&'a str>, &'a [OnBranch])>) -> Markup {
    let rows = rows(sessions);
    let most = rows.first().map_or(0.0, |row| parts::cost(&row.group.figures));
    html! { @if rows.iter().any(|row| row.group.key.is_some()) {
        section {
            h2 { "Branches" }
            table {
                thead { tr {
                    th { "Branch" } th .n.wide { "Sessions" } th .n.wide { "Working time" } th .n.wide { "Tokens" }
                    th .grow {} th .n { "Cost" }
                } }
                tbody { @for Row { repo, group, pull_requests } in rows.iter().take(SHOWN) {
                    @let numbers = pull_requests.iter().map(|name| &name[name.rfind('#').unwrap_or(0)..]);
                    @let about: Vec<_> = repo.iter().copied().chain(numbers).collect();
                    tr {
                        td .name.branch {
                            b { (format::short(group.key.as_deref().unwrap_or("unknown"), 60)) } " "
                            small { (format::short(&about.join(" · "), 60)) }
                        }
                        td .n.wide { (number(group.sessions)) }
                        td .n.wide { (duration(parts::working(&group.figures))) }
                        td .n.wide { (parts::tokens(&group.figures)) }
                        td .grow { (parts::cost_bar(&group.figures, most)) }
                        td .n { (format::cost(&group.figures)) }
                    }
                } }
            }
            @if rows.len() > SHOWN { p .note { "and " (rows.len() - SHOWN) " more, which " code { "gov stats --by branch" } " lists" } }
        }
    } }
}
