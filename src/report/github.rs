//! `gov check` for GitHub Actions: annotations on stdout, and Markdown for the job summary.

use std::io::{self, Write};

use super::{check, format};
use crate::stats::check::Check;

/// GitHub drops a step's whole summary if it passes 1 MiB.
const LONGEST_SUMMARY: usize = 900_000;

pub fn annotations(out: &mut dyn Write, check: &Check) -> io::Result<()> {
    let mut annotate = |level: &str, title: &str, message: String| {
        let message = message.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
        writeln!(out, "::{level} title={title}::{message}")
    };
    for problem in &check.problems {
        annotate("error", "gov cannot judge", format::plain(problem))?;
    }
    for session in &check.sessions {
        let name = check::name(session);
        for problem in &session.problems {
            annotate("error", "gov cannot judge", format!("{name}: {}", format::plain(problem)))?;
        }
        for failure in &session.failures {
            annotate(
                "error",
                failure.code,
                format!("{name}: {}", format::plain(&failure.message)),
            )?;
        }
        for found in check::findings(session) {
            let level = if found.fails(check) { "error" } else { "warning" };
            annotate(level, &found.code(), format!("{name}: {}", found.described()))?;
        }
        for warning in &session.warnings {
            annotate(
                "warning",
                warning.code,
                format!("{name}: {}", format::plain(&warning.message)),
            )?;
        }
    }
    Ok(())
}

pub fn job_summary(check: &Check) -> String {
    let mark = if check.passed { "✅" } else { "❌" };
    let result = check::result(check).to_lowercase();
    let mut lines = vec![format!("## {mark} gov check: {result}\n")];
    for session in &check.sessions {
        let line =
            |it: &String| format!("**{}** {}\n", escaped(&check::name(session)), escaped(it));
        lines.extend(session.receipt.iter().map(line));
    }
    lines.push(format!("{}.\n", escaped(&check::counts(check))));
    lines.extend(check.problems.iter().map(|it| format!("- **Cannot judge:** {}\n", escaped(it))));
    for session in &check.sessions {
        lines.push(format!(
            "### {}\n\n{} in {}, {}. Planning share: {}.\n",
            escaped(&check::name(session)),
            format::count(session.steps, "step"),
            format::duration(session.seconds),
            format::count(session.plan_updates, "plan update"),
            format::percent(session.planning_share),
        ));
        let problems = session.problems.iter();
        lines.extend(problems.map(|it| format!("- **Cannot judge:** {}\n", escaped(it))));
        let remarks = session.failures.iter().chain(&session.warnings);
        lines.extend(remarks.map(|it| format!("- `{}`: {}\n", it.code, escaped(&it.message))));
        for found in check::findings(session) {
            lines.push(format!("**`{}`**: {}\n", found.code(), found.headline));
            if found.rows.is_empty() {
                continue;
            }
            let headers = found.headers.join(" | ");
            lines.push(format!("| {headers} |\n|--:|--:|---|--:|--:|---|---|"));
            let row = |[figures @ .., what]: &[String; 7]| {
                format!("| {} | {} |", figures.join(" | "), escaped(what))
            };
            lines.extend(found.rows.iter().map(row));
            lines.push(found.more.map(|more| format!("\n{more}\n")).unwrap_or_default());
        }
    }
    let mut summary = String::new();
    for line in lines {
        if summary.len() + line.len() > LONGEST_SUMMARY {
            return summary + "\nThe rest is in the job's log.\n";
        }
        summary.extend([line.as_str(), "\n"]);
    }
    summary
}

/// Text that Markdown shows as it is. Entities also keep addresses from becoming links.
fn escaped(untrusted: &str) -> String {
    let mut text = String::new();
    for c in format::plain(untrusted).chars() {
        match c {
            '<' => text.push_str("&lt;"),
            '>' => text.push_str("&gt;"),
            '&' => text.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' | '@' | ':' => {
                text.push_str(&format!("&#{};", u32::from(c)));
            }
            _ => text.push(c),
        }
    }
    text
}
