//! What passes over a run's socket: one request and one answer a connection.
//!
//! A request is the line `LENGTH TOPIC`, then that many bytes. An answer is the line `ok`, then its text
//! up to the end of the connection.

use std::io::{self, BufRead, Read, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::kind::Kind;

/// Several times the largest file that a model can write or a tool can return in one call.
pub const LARGEST_PAYLOAD: usize = 32 << 20;
/// How long either side waits for the other.
pub const TIMEOUT: Duration = Duration::from_secs(3);
pub const ANSWERED: &str = "ok\n";

/// Followed by a space and the agent's name. The body is its payload, and the answer what the hook prints.
pub const HOOK: &str = "hook";
/// The body is a [`StepRequest`], and the answer the message of a refusal, a note for `done`, or nothing.
pub const STEP: &str = "step";
/// The answer is the status line.
pub const STATUS: &str = "status";
/// The body says why something is not governed.
pub const GAP: &str = "gap";

#[derive(Debug, Serialize, Deserialize)]
pub struct StepRequest {
    pub actor: String,
    pub parent: Option<String>,
    pub what: StepWhat,
    pub tool: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepWhat {
    Step {
        kind: Kind,
        text: String,
    },
    /// The items of the whole plan.
    Plan(Vec<String>),
    Shell(String),
    Done {
        failed: bool,
        result: Option<String>,
    },
    Prompt(String),
    Usage {
        model: Option<String>,
        input: u64,
        cache_read: u64,
        cache_write: u64,
        output: u64,
    },
}

pub fn write_request(to: impl Write, topic: &str, body: &[u8]) -> io::Result<()> {
    // A small request is one write, and a large one is not copied.
    let mut to = io::BufWriter::new(to);
    writeln!(to, "{} {topic}", body.len())?;
    to.write_all(body).and_then(|()| to.flush())
}

/// The topic and the body, or `None` if the client said nothing at all.
pub fn read_request(from: impl Read) -> io::Result<Option<(String, Vec<u8>)>> {
    let mut from = io::BufReader::new(from);
    if from.fill_buf().map_or(true, <[u8]>::is_empty) {
        return Ok(None);
    }
    let mut line = String::new();
    from.by_ref().take(64).read_line(&mut line)?;
    let head = line.trim_end().split_once(' ');
    let (length, topic) = head
        .and_then(|(length, topic)| Some((length.parse().ok()?, topic)))
        .ok_or(io::ErrorKind::InvalidData)?;
    if length > LARGEST_PAYLOAD {
        return Err(too_large());
    }
    let mut body = vec![0; length];
    from.read_exact(&mut body)?;
    Ok(Some((topic.to_owned(), body)))
}

pub fn too_large() -> io::Error {
    io::Error::other(format!("its payload is over the limit of {} MiB", LARGEST_PAYLOAD >> 20))
}
