//! Files as they are really saved, and files that are damaged or no transcripts.

use std::io::Write;
use std::process::Stdio;

use super::claude::Chat;
use super::*;

fn text() -> String {
    jsonl(&Chat::new("one", 0).prompt("Fix naïve.py").plan("a").shell("ls").shell("make").lines)
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let (sandbox, text) = (Sandbox::new(), text());
    sandbox.write("chat.jsonl", &text);
    let clean = stats(&sandbox, &["chat.jsonl"]);
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        format!("\n\n{}", text.replace('\n', "\n  \n")),
        text.trim_end().into(),
        text.replacen('\n', "", 3),
        format!("{text}{{\"type\":\"assistant\",\"message\":{{\"usage\":{{\"inp"),
        format!("{text}{{\"type\":\"assis\r\n\r\n"),
        format!("{text}\0\0\0\0"),
        text.replace("Hm.", &"\\ud83d long ".repeat(100_000)),
    ];
    for (number, variant) in variants.map(String::into_bytes).into_iter().chain([utf16]).enumerate()
    {
        sandbox.write("chat.jsonl", variant);
        assert_eq!(stats(&sandbox, &["chat.jsonl"]), clean, "variant {number}");
    }
}

#[test]
fn a_damaged_line_is_reported_by_its_number_and_the_rest_is_read() {
    let (sandbox, text) = (Sandbox::new(), text());
    for number in [1, 4] {
        for damage in
            ["{\"type\":\"user\",\"mess", "Error: no space left", "{\"a\":1,,\"b\":2}", "42"]
        {
            let mut lines: Vec<&str> = text.lines().collect();
            lines[number - 1] = damage;
            sandbox.write("chat.jsonl", lines.join("\n"));
            let ran = sandbox.gov(&["stats", "--json", "chat.jsonl"]).exits(2);
            assert_eq!(
                tokens(&ran.says(&format!("chat.jsonl: line {number} is damaged")).json())[3],
                30
            );
            sandbox.gov(&["check", "chat.jsonl"]).exits(2);
        }
    }
}

#[test]
fn what_is_no_known_transcript_is_never_read_as_empty() {
    let sandbox = Sandbox::new();
    let files: [(&[u8], &str); 6] = [
        (b"{\"type\":\"system\",\"qwen_code_version\":\"1\"}\n", "Qwen Code's JSON output"),
        (b"{\"type\":\"thread.started\"}\n", "codex exec --json"),
        (b"{\"role\":\"user\",\"content\":\"Hello\"}\n", "unknown format"),
        (b"# Notes", "unknown format"),
        (b"\x1f\x8b\x08\0", "compressed"),
        (b"\n", "is empty"),
    ];
    for (contents, message) in files {
        sandbox.write("file.jsonl", contents);
        for command in ["stats", "log", "check"] {
            assert_eq!(sandbox.gov(&[command, "file.jsonl"]).exits(2).says(message).stdout, "");
        }
    }
    sandbox.gov(&["stats", "missing.jsonl"]).exits(2).says("cannot read missing.jsonl");
}

#[test]
fn in_a_folder_one_bad_file_is_reported_and_the_work_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/deep/output.txt", text());
    sandbox.write("logs/metadata.json", "{\"id\": 1}");
    sandbox.write("logs/README.md", "Hello");
    std::os::unix::fs::symlink("..", sandbox.work.join("logs/deep/up")).unwrap();
    assert_eq!(outputs(&stats(&sandbox, &["logs"])), [("one", 30)]);
    sandbox.write("logs/other.jsonl", "{\"type\":\"other\"}\n");
    let ran = sandbox
        .gov(&["stats", "--json", "logs"])
        .exits(2)
        .says("other.jsonl is of an unknown format");
    assert_eq!(outputs(&ran.json()), [("one", 30)]);
}

#[test]
fn a_pipe_is_read_like_a_file() {
    for name in ["-", "/dev/stdin"] {
        let sandbox = Sandbox::new();
        let mut gov = sandbox
            .command(&["stats", "--json", name])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        gov.stdin.take().unwrap().write_all(text().as_bytes()).unwrap();
        assert_eq!(
            tokens(&serde_json::from_slice(&gov.wait_with_output().unwrap().stdout).unwrap())[3],
            30
        );
    }
}
