//! Snapshots and undo, beside `git status` and a second git folder.
//!
//! A snapshot is timed as the whole hook that takes it. The ratios are to `git status`. The files are pieces of this
//! project's own sources. `GOV_BENCH_TREE` names a repository whose first snapshot is timed as well.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::sandbox::{GOV, Sandbox};
use crate::timing::{median, quietly, row, time};

const ROUNDS: usize = 9;

struct Project {
    sandbox: Sandbox,
    files: usize,
    bytes: usize,
    /// How many calls have been made.
    calls: usize,
}

/// The time on the clock, and that of all processors.
#[derive(Clone, Copy)]
struct Cost([Duration; 2]);

fn cost(job: impl FnOnce()) -> Cost {
    let cpu = || {
        // SAFETY: `getrusage` fills in a struct for which all zeros is a valid value.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage);
            usage
        };
        let micros = [usage.ru_utime, usage.ru_stime]
            .map(|it| it.tv_sec as u64 * 1_000_000 + it.tv_usec as u64);
        Duration::from_micros(micros.iter().sum())
    };
    let before = cpu();
    Cost([time(job), cpu() - before])
}

fn middle(costs: &[Cost]) -> Cost {
    Cost([0, 1].map(|kind| median(costs.iter().map(|cost| cost.0[kind]).collect())))
}

fn compare(what: &str, cost: Cost, status: Cost) {
    let [clock, cpu] = [0, 1].map(|kind| {
        format!(
            "{} ms, {:.2}x",
            cost.0[kind].as_millis(),
            cost.0[kind].div_duration_f64(status.0[kind])
        )
    });
    row(what, format!("{clock}; CPU {cpu}"));
}

fn share(bytes: u64, of: u64) -> String {
    format!("{:.1} MB, {:.1}%", bytes as f64 / 1e6, 100.0 * bytes as f64 / of as f64)
}

fn disk(folder: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata().unwrap() {
        found if found.is_dir() => disk(&entry.path()),
        found => found.len(),
    };
    fs::read_dir(folder).into_iter().flatten().map(|entry| size(entry.unwrap())).sum()
}

fn sources(folder: &Path) -> Vec<u8> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
        .iter()
        .flat_map(|it| if it.is_dir() { sources(it) } else { fs::read(it).unwrap() })
        .collect()
}

fn path_of(number: usize) -> String {
    format!("package{}/module{}/source{number}.rs", number / 1000, number / 20)
}

impl Project {
    /// Files of `size` bytes on average, 20 to a folder, with ignore rules and something for them to match.
    fn new(files: usize, size: usize, are_distinct: bool) -> Self {
        let (sandbox, text) =
            (Sandbox::new(), sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")));
        let mut bytes = 0;
        for number in 0..files {
            let seed = if are_distinct { number } else { number % 1000 };
            let (start, length) =
                (seed * 1_000_003 % (text.len() - 2 * size), seed * 7919 % (2 * size));
            let contents =
                [format!("// {seed}\n").as_bytes(), &text[start..start + length]].concat();
            bytes += contents.len();
            sandbox.write(path_of(number), contents);
        }
        sandbox.write(".gitignore", "*.log\n*.pyc\n__pycache__/\n/build/\n.env\n");
        sandbox.write("build/out.bin", "x");
        sandbox.write(".env", "KEY=x");
        let project = Self { sandbox, files, bytes, calls: 0 };
        project.git(&["init", "-q"]);
        project.git(&["-c", "core.compression=0", "-c", "core.bigFileThreshold=1", "add", "."]);
        project.git(&[
            "-c",
            "user.name=a",
            "-c",
            "user.email=a@example.com",
            "-c",
            "gc.auto=0",
            "commit",
            "-qm",
            "Start",
        ]);
        // Git reads again any file that is as new as its index, and unwritten data would slow the first sync.
        std::thread::sleep(Duration::from_secs(1));
        project.git(&["status"]);
        quietly(Command::new("sync").arg("-f").arg(&project.sandbox.root));
        project
    }

    fn git(&self, args: &[&str]) -> Cost {
        cost(|| quietly(self.sandbox.program("git").args(args)))
    }

    fn hook(&self, event: &str, mut fields: Value) -> Cost {
        fields["hook_event_name"] = event.into();
        // Each worktree has a conversation of its own.
        (fields["session_id"], fields["cwd"]) =
            (json!(self.sandbox.work.file_name().unwrap().to_str()), json!(self.sandbox.work));
        let mut command = self.sandbox.program(GOV);
        command.args(["hook", "claude", "--installed"]).stdin(Stdio::piped()).stdout(Stdio::null());
        cost(|| {
            let mut hook = command.spawn().unwrap();
            hook.stdin.take().unwrap().write_all(fields.to_string().as_bytes()).unwrap();
            assert!(hook.wait().unwrap().success());
        })
    }

    /// The cost of the hook before the call.
    fn call(&mut self, tool: &str, input: Value, work: impl FnOnce(&Self)) -> Cost {
        self.calls += 1;
        let mut call =
            json!({"tool_name": tool, "tool_input": input, "tool_use_id": self.calls.to_string()});
        let cost = self.hook("PreToolUse", call.clone());
        work(self);
        call["tool_response"] = json!({"stdout": self.calls.to_string()});
        self.hook("PostToolUse", call);
        cost
    }

    fn edit(&mut self, number: usize) -> Cost {
        let (path, line) =
            (self.sandbox.work.join(path_of(number)), format!("// edit {}\n", self.calls));
        self.call(
            "Edit",
            json!({"file_path": path, "old_string": "//", "new_string": line}),
            |_| {
                fs::File::options()
                    .append(true)
                    .open(&path)
                    .unwrap()
                    .write_all(line.as_bytes())
                    .unwrap();
            },
        )
    }

    /// A turn that edits ten files: the cost of its first hook, of a later one, and of its end.
    fn turn(&mut self) -> [Cost; 3] {
        self.hook("UserPromptSubmit", json!({"prompt": "Go on"}));
        let first = self.calls;
        let edits = Vec::from_iter((0..10).map(|at| self.edit(at * self.files / 10 + first)));
        [edits[0], middle(&edits[1..]), self.hook("Stop", json!({}))]
    }

    /// Prints its time and its disk, and returns the disk.
    fn first_snapshot(&mut self, what: &str) -> u64 {
        let rounds = [(); 7].map(|()| {
            let _ = fs::remove_dir_all(&self.sandbox.state);
            let status = self.git(&["status"]);
            self.hook("UserPromptSubmit", json!({"prompt": "Build"}));
            let first = self.call("Bash", json!({"command": "make"}), |_| {});
            self.hook("Stop", json!({}));
            (status, first)
        });
        let (status, first) = (middle(&rounds.map(|it| it.0)), middle(&rounds.map(|it| it.1)));
        compare(&format!("first snapshot of {what}, against git status"), first, status);
        row("its disk, against the tree's bytes", share(self.stored(), self.bytes as u64));
        self.stored()
    }

    fn stored(&self) -> u64 {
        disk(&self.sandbox.state)
    }
}

pub fn run() {
    if let Some(work) = std::env::var_os("GOV_BENCH_TREE").map(PathBuf::from) {
        let bytes = (disk(&work) - disk(&work.join(".git"))) as usize;
        let mut project = Project { sandbox: Sandbox::new(), files: 0, bytes, calls: 0 };
        project.sandbox.work = work;
        project.first_snapshot("GOV_BENCH_TREE");
    }
    let mut project = Project::new(50_000, 6_600, true);
    project.hook("UserPromptSubmit", json!({"prompt": "Look"}));
    project.call("Read", json!({"file_path": path_of(0)}), |_| {});
    project.hook("Stop", json!({}));
    row(
        "a turn that only reads: bytes of snapshots",
        disk(&project.sandbox.state.join("checkpoints")),
    );

    let first = project.first_snapshot("50,000 files");

    let mut costs = [const { Vec::new() }; 5];
    let mut growth = Vec::new();
    for _ in 0..ROUNDS {
        let before = project.stored();
        costs[1..].iter_mut().zip(project.turn()).for_each(|(all, cost)| all.push(cost));
        growth.push(project.stored() - before);
        costs[0].push(project.git(&["status"]));
        costs[4].push(cost(|| quietly(&mut project.sandbox.command(&["undo"]))));
    }
    let [status, start, later, end, undo] = costs.map(|costs| middle(&costs));
    compare("git status", status, status);
    compare("snapshot at a turn's start", start, status);
    compare("snapshot at its end, with the receipt", end, status);
    compare("gov undo of ten files", undo, status);
    compare("the hook of a later edit", later, status);
    row(
        "disk of a turn that edits ten files, at most",
        format!("{} kB", growth.iter().max().unwrap() / 1000),
    );

    project.hook("UserPromptSubmit", json!({"prompt": "Build"}));
    let mut command_after = |pause: u64| {
        std::thread::sleep(Duration::from_secs(pause));
        project.call("Bash", json!({"command": format!("make {}", project.calls)}), |_| {})
    };
    let (quick, late) = ([0; ROUNDS].map(&mut command_after), [11; 3].map(command_after));
    project.hook("Stop", json!({}));
    compare("the hook of a later command", middle(&quick), status);
    compare("and after a pause, with a look for edits", middle(&late), status);

    let (before, top) = (project.stored(), project.sandbox.work.clone());
    project.git(&["worktree", "add", "-q", "../second"]);
    project.sandbox.work.set_file_name("second");
    project.turn();
    row(
        "disk of a second worktree, against the first snapshot's",
        share(project.stored() - before, first),
    );
    project.sandbox.work = top;

    let second = project.sandbox.root.join("second-git");
    let flag = format!("--git-dir={}", second.display());
    let snapshot = || project.git(&[&flag, "--work-tree=.", "add", "-A"]);
    project.git(&["init", "-q", "--bare", second.to_str().unwrap()]);
    compare("a second git folder: first snapshot", snapshot(), status);
    row("its disk, against the tree's bytes", share(disk(&second), project.bytes as u64));
    compare("a second git folder: later snapshot", middle(&[(); 5].map(|()| snapshot())), status);
}

/// Only the number of files matters to a later snapshot, so these are small, and few differ.
pub fn large() {
    let mut project = Project::new(500_000, 20, false);
    project.turn();
    let rounds = [(); 5].map(|()| (project.turn(), project.git(&["status"])));
    let status = middle(&rounds.map(|it| it.1));
    compare(
        "snapshot of 500,000 files at a turn's start",
        middle(&rounds.map(|it| it.0[0])),
        status,
    );
    compare("and at its end", middle(&rounds.map(|it| it.0[2])), status);
}
