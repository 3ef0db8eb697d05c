//! Dates as people type them, in local time.

use chrono::{DateTime, Days, Duration, Local, Months, NaiveDate, NaiveDateTime, TimeZone};

use crate::rule::step::Time;

/// The time that a date stands for: a whole day or month, or a moment, whose two ends are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    pub start: Time,
    /// The first moment after it.
    pub end: Time,
}

/// A `value_parser` for clap.
pub fn parse(text: &str) -> Result<Date, String> {
    parse_at(text, &Local::now()).ok_or_else(|| {
        "this is not a date. Write the year first, as in 2026-12-01, 20261201 or 2026-12-01T09:30; \
         or a time ago, as in 12h, 7d or 2w; or today or yesterday"
            .into()
    })
}

fn parse_at<Zone: TimeZone>(text: &str, now: &DateTime<Zone>) -> Option<Date> {
    let (text, zone) = (text.trim().to_ascii_uppercase(), now.timezone());
    let moment = |at: Time| Date { start: at, end: at };
    let days = |first: NaiveDate, next: NaiveDate| {
        Some(Date { start: local(&zone, first.into())?, end: local(&zone, next.into())? })
    };
    let day = |date: NaiveDate| days(date, date.succ_opt()?);
    match text.as_str() {
        "NOW" => return Some(moment(now.to_utc())),
        "TODAY" => return day(now.date_naive()),
        "YESTERDAY" => return day(now.date_naive().pred_opt()?),
        _ => {}
    }
    if let Some(at) = ago(&text, now).or(DateTime::parse_from_rfc3339(&text).ok().map(Time::from)) {
        return Some(moment(at));
    }
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((&text, ""));
    let parts: Vec<&str> = match date.len() {
        8 if date.bytes().all(|byte| byte.is_ascii_digit()) => {
            vec![&date[..4], &date[4..6], &date[6..]]
        }
        _ => date.split(['-', '/', '.']).collect(),
    };
    // With the year last, day and month could be either way round.
    let year = parts.first().filter(|year| year.len() == 4)?.parse().ok()?;
    let date = |month: &str, day: &str| {
        NaiveDate::from_ymd_opt(year, month.parse().ok()?, day.parse().ok()?)
    };
    match (&parts[1..], time.trim()) {
        ([month], "") => date(month, "1").and_then(|first| days(first, first + Months::new(1))),
        ([month, number], "") => day(date(month, number)?),
        ([month, number], time) => {
            let at = date(month, number)?.and_time(time.trim_end_matches('Z').parse().ok()?);
            Some(moment(if time.ends_with('Z') { at.and_utc() } else { local(&zone, at)? }))
        }
        _ => None,
    }
}

/// `7D`, `2 WEEKS AGO` and the like.
fn ago<Zone: TimeZone>(text: &str, now: &DateTime<Zone>) -> Option<Time> {
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let (count, now) = (count.parse::<u32>().ok()?, now.to_utc());
    match unit.trim_end_matches("AGO").trim() {
        "S" | "SECOND" | "SECONDS" => now.checked_sub_signed(Duration::seconds(count.into())),
        // A bare M could be months as well.
        "MIN" | "MINS" | "MINUTE" | "MINUTES" => {
            now.checked_sub_signed(Duration::minutes(count.into()))
        }
        "H" | "HOUR" | "HOURS" => now.checked_sub_signed(Duration::hours(count.into())),
        "D" | "DAY" | "DAYS" => now.checked_sub_days(Days::new(count.into())),
        "W" | "WEEK" | "WEEKS" => now.checked_sub_days(Days::new(7 * u64::from(count))),
        "MO" | "MONTH" | "MONTHS" => now.checked_sub_months(Months::new(count)),
        "Y" | "YEAR" | "YEARS" => now.checked_sub_months(Months::new(count.checked_mul(12)?)),
        _ => None,
    }
}

/// A time that the change to summer time skips is taken an hour later.
fn local<Zone: TimeZone>(zone: &Zone, at: NaiveDateTime) -> Option<Time> {
    let find = |at: NaiveDateTime| zone.from_local_datetime(&at).earliest();
    Some(find(at).or_else(|| find(at + Duration::hours(1)))?.to_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<[String; 2]> {
        let now = DateTime::parse_from_rfc3339("2026-12-25T01:00:00+02:00").unwrap();
        let date = parse_at(text, &now)?;
        Some([date.start, date.end].map(|at| at.format("%m-%d %H:%M").to_string()))
    }

    #[test]
    fn a_day_runs_from_one_local_midnight_to_the_next() {
        for text in ["2026-12-24", "20261224", " 2026/12/24 ", "2026.12.24", "Yesterday"] {
            assert_eq!(read(text).unwrap(), ["12-23 22:00", "12-24 22:00"], "{text}");
        }
        assert_eq!(read("2026-11").unwrap(), ["10-31 22:00", "11-30 22:00"]);
    }

    #[test]
    fn a_moment_has_no_length() {
        for text in ["7d", "1 week ago", "168H", "2026-12-18 01:00", "2026-12-17t23:00:00z"] {
            assert_eq!(read(text).unwrap(), ["12-17 23:00"; 2], "{text}");
        }
    }

    #[test]
    fn what_could_mean_two_things_is_no_date() {
        for text in ["01/02/2026", "3m", "2026", "2026-02-30", "", "é1234567", "4000000000y"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
