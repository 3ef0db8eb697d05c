//! The scripted model, and the server on loopback that speaks for it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

use super::script::{Call, Turn};

/// The four kinds do not overlap; `reasoning` is a part of `output`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bill {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    pub reasoning: u64,
}

/// Who sent a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    Main,
    Subagent,
    /// A request with no tools: for a title, a route or a check.
    Side,
}

pub enum Reply {
    /// Each with its id.
    Calls(Vec<(String, Call)>),
    Text(String),
}

#[derive(Default)]
pub struct Model {
    main: VecDeque<Turn>,
    subagent: VecDeque<Turn>,
    /// Numbers go on across scripts, so that ids and bills never repeat in one conversation.
    serial: u64,
    issued: Vec<String>,
    results: BTreeMap<String, String>,
    pub bills: Vec<(Asker, Bill)>,
    pub requests: Vec<(Asker, Value)>,
}

impl Model {
    pub fn load(&mut self, script: Vec<Turn>) {
        *self = Self { main: script.into(), serial: self.serial, ..Self::default() };
    }

    /// The next reply, and what it costs. No two bills are alike, so one that is lost or doubled shows in a sum.
    pub fn reply(
        &mut self,
        asker: Asker,
        request: &Value,
        bills_cache_writes: bool,
    ) -> (Reply, Bill) {
        let turn = match asker {
            Asker::Main => self.main.pop_front(),
            Asker::Subagent => self.subagent.pop_front(),
            Asker::Side => None,
        };
        let reply = match turn.unwrap_or(Turn::Say("Done.".into())) {
            Turn::Say(text) => Reply::Text(text),
            Turn::Calls(calls) => {
                Reply::Calls(calls.into_iter().map(|call| (self.issue(), call)).collect())
            }
            Turn::Delegate(turns) => {
                self.subagent = turns.into();
                Reply::Calls(vec![(self.issue(), Call::Spawn)])
            }
        };
        let n = self.next_number();
        let cache_write = if bills_cache_writes { 300 + 3 * n } else { 0 };
        let bill = Bill {
            input: 700 + 13 * n,
            cache_read: 4000 + 59 * n,
            cache_write,
            output: 90 + 5 * n,
            reasoning: 20 + n,
        };
        self.bills.push((asker, bill));
        self.requests.push((asker, request.clone()));
        (reply, bill)
    }

    pub fn next_number(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn issue(&mut self) -> String {
        let id = format!("call{:06}", self.next_number());
        self.issued.push(id.clone());
        id
    }

    /// Notes a result under the id that came back. Only the first counts, since agents shorten old ones.
    pub fn hear(&mut self, id: &Value, result: &Value) {
        let text = result.as_str().map_or_else(|| result.to_string(), String::from);
        self.results.entry(id.as_str().unwrap_or_default().into()).or_insert(text);
    }

    /// Every result so far, by the id that came back.
    pub fn results(&self) -> impl Iterator<Item = &str> {
        self.results.values().map(String::as_str)
    }

    /// What came back for each call of the script, in order; empty where nothing did.
    pub fn told(&self) -> Vec<String> {
        let of = |id: &String| {
            self.results
                .iter()
                .filter(|(back, _)| back.contains(id))
                .map(|(_, text)| text.as_str())
                .collect()
        };
        self.issued.iter().map(of).collect()
    }
}

pub enum Body {
    Json(Value),
    /// Server-sent events. One with a `type` is named after it.
    Events(Vec<Value>),
}

/// Answers a request, given its path and body.
pub type Api = fn(&mut Model, &str, &Value) -> Body;

pub struct Server {
    pub port: u16,
    model: Arc<Mutex<Model>>,
    http: Arc<tiny_http::Server>,
}

impl Server {
    pub fn start(api: Api) -> Self {
        let http = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let (port, model) =
            (http.server_addr().to_ip().unwrap().port(), Arc::<Mutex<Model>>::default());
        let (serving, scripted) = (Arc::clone(&http), Arc::clone(&model));
        std::thread::spawn(move || {
            for mut request in serving.incoming_requests() {
                let response = match serde_json::from_reader::<_, Value>(request.as_reader()) {
                    Ok(body) => respond(api(&mut scripted.lock().unwrap(), request.url(), &body)),
                    Err(_) => tiny_http::Response::from_string("").with_status_code(404),
                };
                let _ = request.respond(response);
            }
        });
        Self { port, model, http }
    }

    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.model.lock().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.http.unblock();
    }
}

fn respond(body: Body) -> tiny_http::Response<std::io::Cursor<Vec<u8>>> {
    let event = |data: &Value| match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => {
            format!("data: {}\n\n", data.as_str().map_or_else(|| data.to_string(), String::from))
        }
    };
    let (kind, text) = match body {
        Body::Json(value) => ("application/json", value.to_string()),
        Body::Events(events) => ("text/event-stream", events.iter().map(event).collect()),
    };
    tiny_http::Response::from_string(text)
        .with_header(tiny_http::Header::from_bytes("content-type", kind).unwrap())
}

/// The members of a JSON array; none for anything else.
pub fn each(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}
