//! OTLP traces, and a receiver on loopback that answers as it is told.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::accounting::ledger::Ledger;
use crate::sandbox::{Ran, Sandbox};

fn export(flags: &[&str], variables: &[(&str, &str)]) -> Ran {
    let sandbox = Sandbox::new();
    let path = Ledger::recovering("s1", "plan").save(&sandbox);
    Ran::of(sandbox.command(&[&["export", &path], flags].concat()).envs(variables.iter().copied()))
}

fn spans(request: &Value) -> &Vec<Value> {
    request["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap()
}

fn attribute<'a>(span: &'a Value, key: &str) -> &'a Value {
    &span["attributes"].as_array().unwrap().iter().find(|it| it["key"] == key).unwrap()["value"]
}

struct Heard {
    at: Instant,
    url: String,
    headers: Vec<String>,
    body: Vec<u8>,
}

/// A status, a value for `Retry-After`, and a body.
type Answer = (u16, Option<&'static str>, &'static [u8]);
const OK: Answer = (200, None, b"");

/// Gives the answers in turn, and the last one from then on, while `client` runs with its URL.
fn receive(answers: &[Answer], client: impl FnOnce(&str) -> Ran) -> (Ran, Vec<Heard>) {
    let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
    let (serving, answers) = (Arc::clone(&server), answers.to_vec());
    let thread = std::thread::spawn(move || {
        let mut heard = Vec::new();
        for mut request in serving.incoming_requests() {
            let (status, pause, answer) = answers[heard.len().min(answers.len() - 1)];
            let mut body = Vec::new();
            request.as_reader().read_to_end(&mut body).unwrap();
            let headers =
                request.headers().iter().map(|it| it.to_string().to_lowercase()).collect();
            heard.push(Heard { at: Instant::now(), url: request.url().into(), headers, body });
            let mut response = tiny_http::Response::from_data(answer).with_status_code(status);
            if let Some(pause) = pause {
                response.add_header(tiny_http::Header::from_bytes("Retry-After", pause).unwrap());
            }
            request.respond(response).unwrap();
        }
        heard
    });
    let ran = client(&format!("http://{}", server.server_addr()));
    server.unblock();
    (ran, thread.join().unwrap())
}

fn send(answers: &[Answer]) -> (Ran, Vec<Heard>) {
    receive(answers, |url| export(&["--endpoint", url], &[]))
}

#[test]
fn a_session_is_the_root_span_and_its_ids_never_change() {
    let request = export(&["--format", "otlp"], &[]).exits(0).json();
    let (root, steps) = spans(&request).split_first().unwrap();
    assert_eq!(
        json!([root["name"], root["parentSpanId"], root["endTimeUnixNano"]]),
        json!(["invoke_agent claude", null, "1798189260000000000"])
    );
    assert_eq!(
        [&root["traceId"], &root["spanId"], &steps[0]["spanId"]],
        ["4ccdc61f7f68404813ed9d7b589a1a2f", "190d61063b50b399", "cd31a5fb5c921d43"]
    );
    assert_eq!(attribute(root, "gen_ai.usage.input_tokens"), &json!({"intValue": "20100"}));
    assert_eq!(steps.len(), 10);
    assert!(
        steps
            .iter()
            .all(|it| it["parentSpanId"] == root["spanId"] && it["traceId"] == root["traceId"])
    );
    assert_eq!(steps[4]["name"], "execute_tool TodoWrite");
    assert_eq!(steps[4]["status"], json!({"code": 2, "message": "PLANNING_LOOP"}));
}

#[test]
fn traceparent_puts_the_session_into_the_callers_trace() {
    let under = |header| export(&["--format", "otlp"], &[("TRACEPARENT", header)]).exits(0);
    let request = under("00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01").json();
    assert!(
        spans(&request).iter().all(|span| span["traceId"] == "0af7651916cd43dd8448eb211c80319c")
    );
    assert_eq!(spans(&request)[0]["parentSpanId"], "00f067aa0ba902b7");
    let request = under("00-00000000000000000000000000000000-00f067aa0ba902b7-01")
        .says("TRACEPARENT is ignored")
        .json();
    assert_eq!(spans(&request)[0]["parentSpanId"], Value::Null);
}

#[test]
fn a_long_session_is_split_into_requests() {
    let sandbox = Sandbox::new();
    let run = (0..1500).fold(Ledger::program("s"), |run, at| run.step(at, "read"));
    let ran = sandbox.gov(&["export", &run.save(&sandbox), "--format", "otlp"]).exits(0);
    let sizes = ran.stdout.lines().map(|line| spans(&serde_json::from_str(line).unwrap()).len());
    assert_eq!(Vec::from_iter(sizes), [1000, 501]);
}

#[test]
fn the_environment_names_the_endpoint_headers_and_encoding() {
    let (ran, heard) = receive(&[OK], |url| {
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &*format!("{url}/base/")),
            ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20abc==, team = tools"),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ];
        export(&["--format", "otlp"], &variables)
    });
    assert_eq!(ran.exits(0).says("took 11 spans").stdout, "");
    assert_eq!(heard[0].url, "/base/v1/traces");
    for header in ["authorization: basic abc==", "team: tools", "content-type: application/json"] {
        assert!(heard[0].headers.iter().any(|it| it == header), "{:?}", heard[0].headers);
    }
    let sent: Value = serde_json::from_slice(&heard[0].body).unwrap();
    assert_eq!(sent, export(&["--format", "otlp"], &[]).json());
}

#[test]
fn nothing_is_sent_unless_traces_are_asked_for_and_no_file_is_named() {
    for flags in [&["--format", "jsonl"][..], &[], &["--format", "otlp", "-o", "-"]] {
        let (ran, heard) =
            receive(&[OK], |url| export(flags, &[("OTEL_EXPORTER_OTLP_ENDPOINT", url)]));
        assert!(!ran.exits(0).stdout.is_empty() && heard.is_empty());
    }
}

#[test]
fn a_busy_receiver_gets_the_same_request_after_the_pause_that_it_asks_for() {
    let (ran, heard) = send(&[(429, Some("1"), b""), (503, None, b""), OK]);
    ran.exits(0);
    assert!(heard.len() == 3 && heard.iter().all(|it| it.body == heard[0].body));
    assert!(heard[1].at - heard[0].at >= Duration::from_secs(1));
    assert!(heard[0].headers.iter().any(|it| it == "content-type: application/x-protobuf"));
}

#[test]
fn retries_come_to_an_end() {
    for (pause, attempts) in [("0", 5), ("3600", 1), ("Fri, 31 Dec 2100 23:59:59 GMT", 1)] {
        let (ran, heard) = send(&[(429, Some(pause), b"")]);
        ran.exits(1).says("429");
        assert_eq!(heard.len(), attempts);
    }
}

#[test]
fn a_partial_success_is_reported_and_not_sent_again() {
    let as_json = br#"{"partialSuccess":{"rejectedSpans":"2","errorMessage":"too old"}}"#;
    for body in [&b"\x0a\x0b\x08\x02\x12\x07too old"[..], as_json] {
        let (ran, heard) = send(&[(200, None, body)]);
        ran.exits(1).says("too old").says("took 9 spans, and rejected 2");
        assert_eq!(heard.len(), 1);
    }
    send(&[(200, None, b"\x0a\x06\x12\x04slow")]).0.exits(0).says("says: slow");
}

#[test]
fn other_failures_are_not_tried_again() {
    for status in [400, 401, 413, 500] {
        let (ran, heard) = send(&[(status, None, b"\x12\x07no good")]);
        ran.exits(1).says("no good");
        assert_eq!(heard.len(), 1);
    }
}

#[test]
fn a_receiver_that_hangs_up_is_tried_again_and_its_password_is_not_shown() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:hunter2@{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let ran =
        export(&["--endpoint", &url], &[]).exits(1).says("cannot be reached").says("in 5 attempts");
    assert!(!ran.stderr.contains("hunter2"));
}

#[test]
fn bad_settings_are_named_before_anything_is_sent() {
    export(&["--endpoint", "not a url"], &[]).exits(2).says("not a URL");
    for (name, value) in [
        ("HEADERS", "s3cret"),
        ("PROTOCOL", "grpc"),
        ("TIMEOUT", "5s"),
        ("CERTIFICATE", "none.pem"),
    ] {
        let name = format!("OTEL_EXPORTER_OTLP_{name}");
        let (ran, heard) = receive(&[OK], |url| export(&["--endpoint", url], &[(&name, value)]));
        assert!(!ran.exits(2).says(&name).stderr.contains("s3cret") && heard.is_empty());
    }
}
