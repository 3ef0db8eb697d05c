//! CSV: sessions and groups for `gov stats`, steps for `gov export`. An unknown figure is an empty cell.

use std::io::{self, Write};

use super::format::{plain, word};
use crate::stats::groups::{By, Group};
use crate::stats::session::Stats;
use crate::stats::sums::Figures;
use crate::stats::{Row, flag_names};

/// Escapes text so that a spreadsheet does not run it as a formula.
fn cell(untrusted: &str) -> String {
    let line = plain(untrusted);
    let is_formula = line.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{line}") } else { line }
}

fn named(name: &Option<String>) -> String {
    name.as_deref().map(cell).unwrap_or_default()
}

fn known(figure: Option<impl ToString>) -> String {
    figure.map(|figure| figure.to_string()).unwrap_or_default()
}

/// A column's name, and how to fill it.
type Column<T> = (&'static str, fn(&T) -> String);

const SESSION: &[Column<Stats>] = &[
    ("session", |it| cell(&it.session)),
    ("agent", |it| named(&it.agent)),
    ("model", |it| it.models.first().map(|used| named(&used.model)).unwrap_or_default()),
    ("workspace", |it| named(&it.workspace)),
    ("repo", |it| named(&it.repo)),
    ("branch", |it| named(&it.branch)),
    ("user", |it| named(&it.user)),
    ("started_at", |it| word(it.started_at)),
    ("outcome", |it| word(it.outcome)),
    ("exit_status", |it| known(it.exit_status)),
    ("governed", |it| it.governed.to_string()),
    ("loops", |it| it.loops.len().to_string()),
];

const FIGURES: &[Column<Figures>] = &[
    ("cycles", |it| it.cycles.to_string()),
    ("plan_steps", |it| it.steps.plan.to_string()),
    ("progress_steps", |it| it.steps.progress.to_string()),
    ("read_steps", |it| it.steps.read.to_string()),
    ("write_steps", |it| it.steps.write.to_string()),
    ("run_steps", |it| it.steps.run.to_string()),
    ("refused_steps", |it| it.steps.refused.to_string()),
    ("wall_seconds", |it| it.seconds.wall.to_string()),
    ("planning_seconds", |it| it.seconds.planning.to_string()),
    ("gathering_seconds", |it| it.seconds.gathering.to_string()),
    ("execution_seconds", |it| it.seconds.execution.to_string()),
    ("waiting_seconds", |it| it.seconds.waiting.to_string()),
    ("other_seconds", |it| it.seconds.other.to_string()),
    ("planning_share", |it| known(it.planning_share)),
    ("execution_share", |it| known(it.execution_share)),
    ("input_tokens", |it| known(it.tokens.map(|tokens| tokens.input))),
    ("cache_read_tokens", |it| known(it.tokens.map(|tokens| tokens.cache_read))),
    ("cache_write_tokens", |it| known(it.tokens.map(|tokens| tokens.cache_write))),
    ("output_tokens", |it| known(it.tokens.map(|tokens| tokens.output))),
    ("reasoning_tokens", |it| known(it.tokens.and_then(|tokens| tokens.reasoning))),
    ("total_tokens", |it| known(it.tokens.map(|tokens| tokens.total))),
    ("planning_tokens", |it| known(it.tokens_by_activity.map(|by| by.planning.total))),
    ("gathering_tokens", |it| known(it.tokens_by_activity.map(|by| by.gathering.total))),
    ("execution_tokens", |it| known(it.tokens_by_activity.map(|by| by.execution.total))),
    ("other_tokens", |it| known(it.tokens_by_activity.map(|by| by.other.total))),
    ("tokens_partial", |it| it.tokens_partial.to_string()),
    ("cost_usd", |it| known(it.cost_usd)),
    ("cost_partial", |it| it.cost_partial.to_string()),
];

/// New columns go last, for readers that count columns.
const AFTER_FIGURES: &[Column<Stats>] = &[
    ("stalls", |it| it.sums.stalls.to_string()),
    ("files_changed", |it| it.files_changed.to_string()),
    ("tests", |it| known(it.tests.as_ref().map(|tests| tests.state.name()))),
    ("tests_passed", |it| known(it.tests.as_ref().and_then(|tests| tests.passed))),
    ("tests_failed", |it| known(it.tests.as_ref().and_then(|tests| tests.failed))),
    ("flags", |it| flag_names(&it.flags)),
];

fn names<T>(columns: &[Column<T>]) -> Vec<String> {
    columns.iter().map(|(name, _)| (*name).to_owned()).collect()
}

fn cells<T>(columns: &[Column<T>], of: &T) -> Vec<String> {
    columns.iter().map(|(_, fill)| fill(of)).collect()
}

pub fn sessions(out: &mut dyn Write, sessions: &[Stats]) -> io::Result<()> {
    let headers = [names(SESSION), names(FIGURES), names(AFTER_FIGURES)].concat();
    let row = |it: &Stats| {
        [cells(SESSION, it), cells(FIGURES, &it.figures), cells(AFTER_FIGURES, it)].concat()
    };
    table(out, headers, sessions.iter().map(row))
}

pub fn groups(out: &mut dyn Write, by: By, groups: &[Group]) -> io::Result<()> {
    let whose = if by == By::Turn { "session" } else { "sessions" };
    let headers =
        [vec![word(by), whose.into(), "loops".into()], names(FIGURES), vec!["stalls".into()]];
    let row = |group: &Group| {
        let whose = group.session.as_deref().map_or_else(|| group.sessions.to_string(), cell);
        let start = vec![named(&group.key), whose, group.loops.to_string()];
        [start, cells(FIGURES, &group.figures), vec![group.stalls.to_string()]].concat()
    };
    table(out, headers.concat(), groups.iter().map(row))
}

fn table(
    out: &mut dyn Write,
    headers: Vec<String>,
    rows: impl Iterator<Item = Vec<String>>,
) -> io::Result<()> {
    // Through memory, since the csv crate would hide a closed pipe inside an error of its own.
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in [headers].into_iter().chain(rows) {
        writer.write_record(row)?;
    }
    writer.flush()?;
    out.write_all(writer.get_ref())
}

/// The fields of [`Row`], in its order.
const STEP_HEADER: &str = "\
    schema,session,step,at,kind,activity,verdict,\
    refusal,denied,tool,summary,reason,plan_update,over_limit,\
    starts_loop,turn,phase,actor,subagent,agent,model,\
    seconds,input_tokens,cache_read_tokens,cache_write_tokens,output_tokens,reasoning_tokens,total_tokens,\
    cost_usd,session_seconds,session_tokens,session_cost_usd,workspace,repo,branch,\
    user,failed,new,stall,starts_stall,tokens_partial,cost_partial,\
    session_tokens_partial,session_cost_partial,pr,tests,tests_passed,tests_failed,flags\n";

pub fn step_header(out: &mut dyn Write) -> io::Result<()> {
    out.write_all(STEP_HEADER.as_bytes())
}

/// Rows without a header, so that those of several sessions can be joined.
pub fn steps<'a>(out: &mut Vec<u8>, rows: impl Iterator<Item = Row<'a>>) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(out);
    for row in rows {
        let texts = [row.session, row.tool, row.summary, row.reason].map(cell);
        let [session, tool, summary, reason] = texts.each_ref().map(String::as_str);
        let names = [
            row.actor,
            row.agent,
            row.model,
            row.workspace,
            row.repo,
            row.branch,
            row.user,
            row.pr,
        ];
        let names = names.map(|name| name.map(cell));
        let [actor, agent, model, workspace, repo, branch, user, pr] =
            names.each_ref().map(Option::as_deref);
        writer.serialize(Row {
            session,
            tool,
            summary,
            reason,
            actor,
            agent,
            model,
            workspace,
            repo,
            branch,
            user,
            pr,
            ..row
        })?;
    }
    writer.flush()
}
