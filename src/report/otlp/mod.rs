//! OpenTelemetry traces: a session is the root span, and its steps are the children.

mod receiver;
mod spans;
mod wire;

pub use receiver::Receiver;
pub use spans::Tracer;

/// Looks up a variable of the environment. One that is blank counts as unset.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Reads `key=value,key=value` with percent-encoded values. An entry with no `=` is `None`.
fn pairs(list: &str) -> impl Iterator<Item = Option<(String, String)>> {
    list.split(',').filter(|entry| !entry.trim().is_empty()).map(|entry| {
        let (key, value) = entry.split_once('=')?;
        let value = percent_encoding::percent_decode_str(value.trim()).decode_utf8_lossy();
        Some((key.trim().to_owned(), value.into_owned()))
    })
}
