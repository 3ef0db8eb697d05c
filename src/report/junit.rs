//! `gov check` as JUnit XML: one test case a session. What fails the check is a failure, and what cannot be judged is an error.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::check::{self, Finding};
use super::format;
use crate::stats::check::{Check, Remark, SessionCheck};

pub fn write(out: &mut dyn Write, check: &Check) -> io::Result<()> {
    let mut suite = TestSuite::new("gov check");
    suite.add_test_cases(check.sessions.iter().map(|it| case(it, check)));
    if !check.problems.is_empty() {
        let mut case = TestCase::new("Every session can be read", error(&check.problems, &[]));
        case.set_classname("gov");
        suite.add_test_case(case);
    }
    let mut report = Report::new("gov");
    report.add_test_suite(suite);
    out.write_all(report.to_string().map_err(io::Error::other)?.as_bytes())
}

fn case(session: &SessionCheck, check: &Check) -> TestCase {
    let (failing, tolerated): (Vec<_>, Vec<_>) =
        check::findings(session).partition(|found| found.fails(check));
    let remark = |it: &Remark| format!("{}: {}", it.code, format::plain(&it.message));
    let described = failing.iter().map(Finding::described);
    let described: Vec<_> = described.chain(session.failures.iter().map(remark)).collect();
    let mut notes = vec![format::count(session.plan_updates, "plan update")];
    notes.extend(session.receipt.iter().map(|line| format::plain(line)));
    notes.extend(session.warnings.iter().map(remark));
    notes.extend(tolerated.iter().map(|it| format!("{}: {}", it.code(), it.described())));
    let first = failing.first().map(|it| (it.code(), format!("{}: {}", it.code(), it.headline)));
    let first = first.or_else(|| session.failures.first().map(|it| (it.code.into(), remark(it))));
    let status = match first {
        _ if !session.problems.is_empty() => error(&session.problems, &described),
        Some((code, message)) => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_type(code);
            status.set_message(message);
            status.set_description(described.join("\n\n"));
            status
        }
        None => TestCaseStatus::success(),
    };
    let mut case = TestCase::new(check::name(session), status);
    case.set_classname("gov").set_timestamp(session.started_at);
    case.set_time(Duration::try_from_secs_f64(session.seconds).unwrap_or_default());
    case.set_system_out(notes.join("\n"));
    case
}

fn error(problems: &[String], findings: &[String]) -> TestCaseStatus {
    let mut lines: Vec<_> = problems.iter().map(|problem| format::plain(problem)).collect();
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_type("CANNOT_JUDGE").set_message(lines.first().cloned().unwrap_or_default());
    lines.extend_from_slice(findings);
    status.set_description(lines.join("\n"));
    status
}
