//! Sends requests over OTLP/HTTP, with the retries that the specification asks for.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use prost::Message;
use serde::de::DeserializeOwned;
use ureq::http::header::{CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use super::wire::{Failure, Request, Response};
use super::{Variables, pairs};
use crate::text;

const PATH: &str = "/v1/traces";
const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(400);
/// A receiver that asks for a longer pause is given up on, rather than hold up a CI job.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LARGEST_ANSWER: u64 = 4 << 20;

pub struct Receiver {
    url: Uri,
    headers: HeaderMap,
    json: bool,
    agent: ureq::Agent,
}

/// Without the credentials that a URL may hold.
impl std::fmt::Display for Receiver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let host = self.url.authority().and_then(|it| it.as_str().rsplit('@').next());
        let scheme = self.url.scheme_str().unwrap_or_default();
        write!(f, "{scheme}://{}{}", host.unwrap_or_default(), self.url.path())
    }
}

enum Attempt {
    /// With the number of spans that were rejected.
    Accepted(u64),
    /// Worth another try, after this pause if the receiver names one.
    Retry(String, Option<Duration>),
    Failed(String),
}

impl Receiver {
    /// The receiver that the flag or the environment names, if any.
    pub fn find(flag: Option<&str>, variable: Variables<'_>) -> anyhow::Result<Option<Self>> {
        let url = match (flag, variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")) {
            (Some(base), _) => with_path(base),
            (None, Some(whole)) => whole,
            (None, None) => match variable("OTEL_EXPORTER_OTLP_ENDPOINT") {
                Some(base) => with_path(&base),
                None => return Ok(None),
            },
        };
        let url = url.trim().parse::<Uri>().ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url =
            url.context("the endpoint is not a URL. Write one such as http://localhost:4318")?;
        // Each setting has a form for traces alone, which wins.
        let setting = |name: &str| {
            let names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{name}"));
            names.into_iter().find_map(|name| Some((variable(&name)?.trim().to_owned(), name)))
        };
        let json = match setting("PROTOCOL") {
            Some((value, _)) if value.eq_ignore_ascii_case("http/json") => true,
            Some((value, name)) if !value.eq_ignore_ascii_case("http/protobuf") => bail!(
                "{name} is {value}. Set it to http/protobuf or http/json, and name the receiver's HTTP port, usually 4318"
            ),
            _ => false,
        };
        let timeout = setting("TIMEOUT").map_or(Ok(10_000), |(value, name)| {
            value
                .parse::<u32>()
                .map_err(|_| anyhow!("{name} is {value}. Set it to a number of milliseconds"))
        })?;
        #[expect(
            deprecated,
            reason = "it lacks only post-quantum key exchange, and builds far faster"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut config = ureq::Agent::config_builder()
            .timeout_global((timeout > 0).then(|| Duration::from_millis(timeout.into())))
            .http_status_as_error(false)
            // A redirect could carry the headers, which hold keys, to another host.
            .max_redirects(0)
            .user_agent(concat!("gov/", env!("CARGO_PKG_VERSION")));
        if matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            config = config.proxy(None);
        }
        if let Some((path, name)) = setting("CERTIFICATE") {
            let roots = certificates(&path)
                .with_context(|| format!("cannot use {path}, which {name} names"))?;
            config = config.tls_config(TlsConfig::builder().root_certs(roots).build());
        }
        let mut headers = setting("HEADERS")
            .map_or(Ok(HeaderMap::new()), |(list, name)| headers(&list, &name))?;
        let content = if json { "application/json" } else { "application/x-protobuf" };
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content));
        Ok(Some(Self { url, headers, json, agent: config.build().new_agent() }))
    }

    pub fn encode(&self, request: &Request) -> io::Result<Vec<u8>> {
        Ok(if self.json { serde_json::to_vec(request)? } else { request.encode_to_vec() })
    }

    /// Returns how many of the request's spans were rejected.
    pub fn send(&self, body: &[u8]) -> anyhow::Result<u64> {
        let mut attempt = 1;
        loop {
            let (why, asked) = match self.attempt(body) {
                Attempt::Accepted(rejected) => return Ok(rejected),
                Attempt::Failed(why) => bail!("{self} {why}"),
                Attempt::Retry(why, _) if attempt == ATTEMPTS => {
                    bail!("{self} {why}, in {ATTEMPTS} attempts")
                }
                Attempt::Retry(why, Some(pause)) if pause > LONGEST_PAUSE => {
                    bail!("{self} {why}, and asks to be left alone for {} s", pause.as_secs())
                }
                Attempt::Retry(why, asked) => (why, asked),
            };
            let jitter = 0.5 + (RandomState::new().hash_one(attempt) % 1000) as f64 / 2000.0;
            let pause = asked.unwrap_or((FIRST_PAUSE * (1 << (attempt - 1))).mul_f64(jitter));
            text::tell(format_args!("{self} {why}; trying again in {:.1} s", pause.as_secs_f64()));
            std::thread::sleep(pause);
            attempt += 1;
        }
    }

    fn attempt(&self, body: &[u8]) -> Attempt {
        use ureq::Error::{ConnectionFailed, HostNotFound, Io, Timeout};
        let post = self.agent.post(&self.url);
        let post = self.headers.iter().fold(post, |post, (name, value)| post.header(name, value));
        let mut answer = match post.send(body) {
            Ok(answer) => answer,
            // This is how a certificate that is not trusted arrives.
            Err(Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                let hint = "For a private authority, set OTEL_EXPORTER_OTLP_CERTIFICATE";
                return Attempt::Failed(format!("cannot be reached securely ({error}). {hint}"));
            }
            Err(error @ (Io(_) | Timeout(_) | HostNotFound | ConnectionFailed)) => {
                return Attempt::Retry(format!("cannot be reached ({error})"), None);
            }
            Err(error) => {
                let hint = "Name its OTLP/HTTP port, usually 4318";
                return Attempt::Failed(format!("cannot be spoken to ({error}). {hint}"));
            }
        };
        let (status, pause) = (answer.status(), answer.headers().get(RETRY_AFTER).and_then(pause));
        let body = answer.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec();
        let body = body.unwrap_or_default();
        if status.is_success() {
            let partial = decode::<Response>(&body).and_then(|it| it.partial_success);
            let partial = partial.unwrap_or_default();
            if !partial.error_message.is_empty() {
                text::tell(format_args!("{self} says: {}", shown(&partial.error_message)));
            }
            return Attempt::Accepted(partial.rejected_spans.try_into().unwrap_or(0));
        }
        let said = decode::<Failure>(&body).map(|failure| failure.message);
        let said = shown(said.as_deref().or(str::from_utf8(&body).ok()).unwrap_or_default());
        let why = format!("answered {status}{}{said}", if said.is_empty() { "" } else { ": " });
        match status.as_u16() {
            429 | 502 | 503 | 504 => Attempt::Retry(why, pause),
            401 | 403 => Attempt::Failed(format!("{why}. Check OTEL_EXPORTER_OTLP_HEADERS")),
            300..=399 | 404 => Attempt::Failed(format!("{why}. Check the endpoint's URL")),
            _ => Attempt::Failed(why),
        }
    }
}

fn with_path(base: &str) -> String {
    let (base, query) = base.trim().split_at(base.trim().find('?').unwrap_or(base.trim().len()));
    let base = base.trim_end_matches('/');
    format!("{}{PATH}{query}", base.strip_suffix(PATH).unwrap_or(base))
}

/// An error does not quote the entry, since it may hold a secret.
fn headers(list: &str, variable: &str) -> anyhow::Result<HeaderMap> {
    let header = |(index, pair): (usize, Option<(String, String)>)| {
        let parsed = |(name, value): (String, String)| {
            Some((name.parse::<HeaderName>().ok()?, value.parse::<HeaderValue>().ok()?))
        };
        pair.and_then(parsed).with_context(|| {
            format!(
                "entry {} of {variable} is not a header. Write name=value,name=value",
                index + 1
            )
        })
    };
    pairs(list).enumerate().map(header).collect()
}

fn certificates(path: &str) -> anyhow::Result<RootCerts> {
    let mut found = Vec::new();
    for item in ureq::tls::parse_pem(&std::fs::read(path)?) {
        if let PemItem::Certificate(certificate) = item? {
            found.push(certificate);
        }
    }
    anyhow::ensure!(!found.is_empty(), "it holds no PEM certificate");
    Ok(RootCerts::new_with_certs(&found))
}

/// `Retry-After` is a number of seconds or a date.
fn pause(header: &HeaderValue) -> Option<Duration> {
    let header = header.to_str().ok()?.trim();
    header.parse().map(Duration::from_secs).ok().or_else(|| {
        let until = chrono::DateTime::parse_from_rfc2822(header).ok()?;
        (until.to_utc() - chrono::Utc::now()).to_std().ok()
    })
}

/// Not every receiver answers in the encoding that it was sent.
fn decode<T: Message + Default + DeserializeOwned>(body: &[u8]) -> Option<T> {
    serde_json::from_slice(body).ok().or_else(|| T::decode(body).ok())
}

fn shown(said: &str) -> String {
    crate::report::format::short(said.trim(), 200)
}
