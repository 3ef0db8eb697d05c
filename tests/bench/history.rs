//! Scanning a history of Claude Code transcripts, beside ccusage.
//!
//! `GOV_BENCH_HISTORY` names a folder that has `projects/`; otherwise one of `GOV_BENCH_MB` (500) is made.
//! `GOV_BENCH_CCUSAGE` names ccusage's native program; otherwise it is looked for behind `PATH`.

use std::fs::{self, File};
use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::timing::{GOV, median, row};

const ROUNDS: usize = 7;

pub fn run() {
    let home = tempfile::tempdir().unwrap();
    let (history, truth) = match std::env::var_os("GOV_BENCH_HISTORY") {
        Some(history) => (PathBuf::from(history), None),
        None => {
            let mb = megabytes();
            let history = home.path().join("claude");
            row("history, generated", format_args!("{mb} MB"));
            (history.clone(), Some(Writer::history(&history, mb * 1_000_000)))
        }
    };
    let command = |program: &Path, args: &[&str]| {
        let mut command = Command::new(program);
        command.args(args).env_clear().env("HOME", home.path()).env("CLAUDE_CONFIG_DIR", &history);
        command
    };
    let gov = |name, args: &[&str], total| (name, command(GOV.as_ref(), args), total);
    let mut rivals = vec![
        gov("gov stats", &["stats", "--history", "--json"], "/totals/tokens/total"),
        gov("gov stats --why", &["stats", "--history", "--why", "--json"], "/totals/causes"),
        gov("gov sessions", &["sessions", "--history", "--json"], "/sessions"),
    ];
    match ccusage() {
        Some(path) => rivals.push((
            "ccusage",
            command(&path, &["claude", "daily", "--json", "--offline"]),
            "/totals/totalTokens",
        )),
        None => row("ccusage", "not found: `npm install ccusage`, and put it on PATH"),
    }
    let mut costs: Vec<Vec<Cost>> = rivals.iter().map(|_| Vec::new()).collect();
    for _ in 0..ROUNDS {
        rivals
            .iter_mut()
            .zip(&mut costs)
            .for_each(|((_, command, _), costs)| costs.push(Cost::of(command)));
    }
    let costs: Vec<Cost> = costs.into_iter().map(Cost::typical).collect();
    // Only now, since a child's peak memory starts at this process's.
    for ((name, command, total), Cost { wall, cpu, bytes }) in rivals.iter_mut().zip(&costs) {
        let output: Value =
            serde_json::from_slice(&command.stdout(Stdio::piped()).output().unwrap().stdout)
                .unwrap();
        let tokens = match output.pointer(total).unwrap() {
            Value::Array(parts) => parts.iter().filter_map(|it| it["tokens"].as_u64()).sum(),
            total => total.as_u64().unwrap(),
        };
        assert!(
            *name == "ccusage" || truth.is_none_or(|truth| truth == tokens),
            "{tokens} is not {truth:?}"
        );
        row(
            name,
            format_args!("{wall:.2?}, CPU {cpu:.2?}, {} MB, {tokens} tokens", bytes / 1_000_000),
        );
    }
    let (ours, ccusage) = costs.split_at(3);
    for (((name, ..), gov), ccusage) in rivals.iter().zip(ours).zip(ccusage.iter().cycle()) {
        let (wall, cpu) =
            (ccusage.wall.div_duration_f64(gov.wall), ccusage.cpu.div_duration_f64(gov.cpu));
        row(
            &format!("ccusage's time over {name} (target: 3 or more)"),
            format_args!("{wall:.1} (CPU {cpu:.1})"),
        );
        row(
            &format!("memory of {name} over ccusage's (target: 0.5 or less)"),
            format_args!("{:.2}", gov.bytes as f64 / ccusage.bytes as f64),
        );
    }
    let tenth = home.path().join("tenth");
    copy_a_tenth(&history, &tenth);
    for (name, command, _) in rivals.iter_mut().take(ours.len()) {
        let mut cost = |history: &Path| Cost::of(command.env("CLAUDE_CONFIG_DIR", history));
        let (whole, tenth) = (0..ROUNDS).map(|_| (cost(&history), cost(&tenth))).unzip();
        let (whole, tenth) = (Cost::typical(whole), Cost::typical(tenth));
        let (wall, cpu) =
            (whole.wall.div_duration_f64(tenth.wall), whole.cpu.div_duration_f64(tenth.cpu));
        row(
            &format!("{name}, time over that of a tenth (target: 10 or less)"),
            format_args!("{wall:.1} (CPU {cpu:.1})"),
        );
    }
}

/// Copies files in the order of their names, which keeps subagents with their conversations, up to a tenth of the bytes.
fn copy_a_tenth(history: &Path, to: &Path) {
    let (mut files, mut folders) = (Vec::new(), vec![history.join("projects")]);
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() { &mut folders } else { &mut files }.push(path);
        }
    }
    files.sort();
    let size = |file: &PathBuf| file.metadata().unwrap().len();
    let mut left = files.iter().map(size).sum::<u64>() / 10;
    for file in &files {
        let Some(rest) = left.checked_sub(size(file)) else { continue };
        let copy = to.join(file.strip_prefix(history).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
        left = rest;
    }
}

fn megabytes() -> u64 {
    std::env::var("GOV_BENCH_MB").map_or(500, |mb| mb.parse().unwrap())
}

/// What npm puts on `PATH` is a script that starts the native program, and would add Node's own time.
fn ccusage() -> Option<PathBuf> {
    let on_path = || {
        let folders = std::env::split_paths(&std::env::var_os("PATH")?).collect::<Vec<_>>();
        let script =
            folders.iter().find_map(|folder| folder.join("ccusage").canonicalize().ok())?;
        let scopes =
            script.ancestors().filter_map(|it| it.join("node_modules/@ccusage").read_dir().ok());
        scopes
            .flatten()
            .flatten()
            .map(|package| package.path().join("bin/ccusage"))
            .find(|it| it.is_file())
    };
    std::env::var_os("GOV_BENCH_CCUSAGE").map(PathBuf::from).or_else(on_path)
}

struct Cost {
    wall: Duration,
    cpu: Duration,
    /// Peak memory.
    bytes: u64,
}

impl Cost {
    fn of(command: &mut Command) -> Self {
        let started = Instant::now();
        let pid = command.stdout(Stdio::null()).spawn().map(|child| child.id()).unwrap() as i32;
        let mut status = 0;
        // SAFETY: `rusage` is plain numbers, and both pointers are to locals that outlive the call.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            assert_eq!(libc::wait4(pid, &mut status, 0, &mut usage), pid);
            usage
        };
        assert_eq!(status, 0, "{command:?}");
        let time = |it: libc::timeval| Duration::new(it.tv_sec as u64, it.tv_usec as u32 * 1000);
        let bytes = usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 };
        Self { wall: started.elapsed(), cpu: time(usage.ru_utime) + time(usage.ru_stime), bytes }
    }

    fn typical(costs: Vec<Self>) -> Self {
        let time = |part: fn(&Self) -> Duration| median(costs.iter().map(part).collect());
        let bytes = costs.iter().map(|cost| cost.bytes).max().unwrap();
        Self { wall: time(|cost| cost.wall), cpu: time(|cost| cost.cpu), bytes }
    }
}

/// Writes conversations in which, as in real ones, a reply takes about 12 kB and most bytes are tool output.
struct Writer {
    random: u64,
    source: String,
    at_ms: i64,
    tokens: u64,
}

impl Writer {
    /// Returns the true total of tokens.
    fn history(root: &Path, bytes: u64) -> u64 {
        let line = |n| {
            format!(
                "\tif count_{n} > limit {{ return fail(\"größe \\d{n}\", path); }} // see the note above\n"
            )
        };
        let source = (0..2000).map(line).collect();
        let (mut writer, mut written) =
            (Self { random: 1, source, at_ms: 1_767_225_600_000, tokens: 0 }, 0);
        while written < bytes {
            let (project, session) = (format!("app{}", writer.below(10)), writer.id());
            let folder = root.join("projects").join(&project);
            fs::create_dir_all(&folder).unwrap();
            let mut file =
                BufWriter::new(File::create(folder.join(format!("{session}.jsonl"))).unwrap());
            let common = json!({
                "isSidechain": false, "userType": "external", "cwd": format!("/src/{project}"),
                "sessionId": session, "version": "2.1.358", "gitBranch": "main",
            });
            for reply in 0..5 + writer.below(80) {
                writer.reply(
                    reply % 10 == 0,
                    &mut |line| writeln!(file, "{line}").unwrap(),
                    &common,
                );
            }
            written += file.stream_position().unwrap();
        }
        writer.tokens
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.random >> 33) % limit
    }

    fn id(&mut self) -> String {
        let [a, b, c] = [0; 3].map(|_| self.below(1 << 31));
        format!("{a:08x}-0000-4000-8000-{b:08x}{:04x}", c % 0x10000)
    }

    /// Source code of `least` bytes or up to 64 times as many.
    fn text(&mut self, least: usize) -> String {
        let (start, length) = (self.below(50_000) as usize, least << self.below(7));
        let [start, end] = [start, start + length].map(|at| self.source.floor_char_boundary(at));
        self.source[start..end].into()
    }

    fn reply(&mut self, prompted: bool, write: &mut dyn FnMut(Value), common: &Value) {
        let (id, file) = (self.id(), format!("/src/app/file{}.rs", self.below(50)));
        let commands = [
            "cargo test",
            "git diff --stat | tail -5",
            "rg -n limit src",
            "git commit -am 'Fix it'",
        ];
        let (name, input) = match self.below(10) {
            0..=3 => ("Bash", json!({"command": commands[self.below(4) as usize]})),
            4..=6 => ("Read", json!({"file_path": file})),
            7 | 8 => (
                "Edit",
                json!({"file_path": file, "old_string": self.text(25), "new_string": self.text(30)}),
            ),
            _ => ("TodoWrite", json!({"todos": [{"content": self.text(4), "status": "pending"}]})),
        };
        let [input_tokens, read, written, output] =
            [20, 100_000, 5000, 900].map(|most| 1 + self.below(most));
        self.tokens += input_tokens + read + written + output;
        let usage = json!({
            "input_tokens": input_tokens, "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written, "output_tokens": output,
        });
        let assistant = |block| {
            let message = json!({"id": id, "role": "assistant", "model": "claude-opus-4-6", "content": [block], "usage": usage});
            json!({"type": "assistant", "requestId": id, "message": message})
        };
        let user = |content: Value| json!({"type": "user", "message": {"role": "user", "content": content}});
        let output = self.text(200);
        let mut result =
            user(json!([{"type": "tool_result", "tool_use_id": id, "content": output}]));
        result["toolUseResult"] = json!({"stdout": output});
        let lines = [
            assistant(json!({"type": "thinking", "thinking": self.text(40)})),
            assistant(json!({"type": "tool_use", "id": id, "name": name, "input": input})),
            json!({"type": "progress", "data": {"type": "hook_progress", "command": self.text(8)}}),
            result,
        ];
        for mut line in prompted.then(|| user(self.text(40).into())).into_iter().chain(lines) {
            self.at_ms += self.below(4000) as i64;
            let at = chrono::DateTime::from_timestamp_millis(self.at_ms).unwrap();
            line["timestamp"] = at.to_rfc3339_opts(chrono::SecondsFormat::Millis, true).into();
            line["uuid"] = self.id().into();
            line.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
            write(line);
        }
    }
}
