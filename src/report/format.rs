//! Figures and names as people read them, the same in every format.

use anstyle::{AnsiColor, Style};
use chrono::Local;

use crate::kind::Activity;
use crate::rule::event::Refusal;
use crate::rule::step::Time;
use crate::stats::Tokens;
use crate::stats::sums::{Figures, Steps};
use crate::text;

/// Stands for a figure that is not known.
pub const UNKNOWN: &str = "-";

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();

pub const ACTIVITIES: [Activity; 3] =
    [Activity::Planning, Activity::Gathering, Activity::Execution];

pub fn colour(activity: Activity) -> Style {
    match activity {
        Activity::Planning => AnsiColor::Yellow.on_default(),
        Activity::Gathering => AnsiColor::Cyan.on_default(),
        Activity::Execution => AnsiColor::Blue.on_default(),
    }
}

pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

/// A value as JSON spells it, without the quotes.
pub fn word(value: impl serde::Serialize) -> String {
    serde_json::to_string(&value).unwrap_or_default().replace('"', "")
}

/// "PLANNING_LOOP".
pub fn code(refusal: Refusal) -> String {
    word(refusal).to_uppercase()
}

/// Text from an agent or a user, as one line with no terminal escapes or CI workflow commands.
pub fn plain(untrusted: &str) -> String {
    text::logged(&text::line(untrusted))
}

/// As [`plain`], in at most `most` characters.
pub fn short(untrusted: &str, most: usize) -> String {
    plain(&text::shorten(untrusted, most))
}

/// Enough of a session's id to find it by. Those of transcripts are long.
pub fn id(session: &str) -> String {
    let most = if session.len() > 24 { 13 } else { 24 };
    plain(&session[..session.floor_char_boundary(most)])
}

pub fn number(n: u64) -> String {
    let digits = n.to_string();
    let mut grouped = String::new();
    for (at, digit) in digits.chars().enumerate() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// "1 step", "1,200 steps".
pub fn count(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(n), if n == 1 { "" } else { "s" })
}

pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        _ if seconds == 0.0 => "0s".into(),
        _ if seconds < 0.9995 => format!("{:.0}ms", seconds * 1000.0),
        _ if seconds < 59.95 => format!("{seconds:.1}s"),
        ..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        _ => format!("{}h {:02}m", number(whole / 3600), whole / 60 % 60),
    }
}

/// "3 days ago".
pub fn age(age: chrono::TimeDelta) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let seconds = u64::try_from(age.num_seconds()).unwrap_or(0);
    match units.into_iter().find(|(unit, _)| seconds >= *unit) {
        Some((unit, name)) => format!("{} ago", count(seconds / unit, name)),
        None => "less than a minute ago".into(),
    }
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or(UNKNOWN.into(), |share| format!("{:.0}%", share * 100.0))
}

pub fn dollars(cost: Option<f64>) -> String {
    match cost {
        None => UNKNOWN.into(),
        Some(cost) if cost > 0.0 && cost < 0.00005 => "<$0.0001".into(),
        Some(cost) if cost > 0.0 && cost < 0.00995 => format!("${cost:.4}"),
        Some(cost) => {
            let cents = (cost * 100.0).round() as u64;
            format!("${}.{:02}", number(cents / 100), cents % 100)
        }
    }
}

/// A plus marks a figure that leaves something out.
pub fn at_least(figure: String, partial: bool) -> String {
    if partial && figure != UNKNOWN { figure + "+" } else { figure }
}

pub fn cost(figures: &Figures) -> String {
    at_least(dollars(figures.cost_usd), figures.cost_partial)
}

pub fn tokens(figures: &Figures) -> String {
    at_least(maybe(figures.tokens.map(|tokens| tokens.total)), figures.tokens_partial)
}

pub fn maybe(n: Option<u64>) -> String {
    n.map_or(UNKNOWN.into(), number)
}

/// "900 input, 52,000 cache read, …".
pub fn token_kinds(tokens: &Tokens) -> String {
    let [input, read, write, output] =
        [tokens.input, tokens.cache_read, tokens.cache_write, tokens.output].map(number);
    let reasoning = tokens.reasoning.filter(|&reasoning| reasoning > 0);
    let reasoning = reasoning.map(|n| format!(" ({} reasoning)", number(n))).unwrap_or_default();
    format!("{input} input, {read} cache read, {write} cache write, {output} output{reasoning}")
}

/// "2 plan, 4 read, 1 refused".
pub fn step_kinds(steps: &Steps) -> String {
    let some = steps.named().into_iter().filter(|(_, count)| *count > 0);
    some.map(|(name, count)| format!("{} {name}", number(count))).collect::<Vec<_>>().join(", ")
}

pub fn day_and_time(at: Time) -> String {
    at.with_timezone(&Local).format("%Y-%m-%d %H:%M").to_string()
}

pub fn time_of_day(at: Time) -> String {
    at.with_timezone(&Local).format("%H:%M:%S").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_shows_sixty_seconds_or_a_cost_of_nothing() {
        assert_eq!(
            [0.0, 0.004, 0.9996, 59.96, 3599.6, 4e6].map(duration),
            ["0s", "4ms", "1.0s", "1m 00s", "1h 00m", "1,111h 06m"]
        );
        assert_eq!(
            [0.0, 0.00001, 0.0042, 0.999, 1234.5].map(Some).map(dollars),
            ["$0.00", "<$0.0001", "$0.0042", "$1.00", "$1,234.50"]
        );
    }
}
