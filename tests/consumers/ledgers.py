"""Writes made-up ledgers: `python3 ledgers.py FOLDER`. The report's picture in the docs shows `team`."""

import json
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2026, 11, 23, 9, 12, tzinfo=UTC)
HOSTILE = (
    '=HYPERLINK("x") </script><img src=x onerror="document.title=1">'
    " \n::error::boo ##[error]boo \x1b[2J\x9b2J \x00\uffff ]]> | `a` [b](c)"
)
MODELS = {
    "claude": ["claude-opus-4-6", "claude-sonnet-4-6"],
    "codex": ["gpt-5.3-codex"],
    "gemini": ["gemini-2.5-pro"],
    "opencode": ["claude-sonnet-4-6"],
}
BRANCHES = [
    ("example/billing", "main"),
    ("example/shop", "fix-login"),
    ("example/billing", "vat-rounding"),
    ("example/shop", "new-checkout"),
]
TOOLS = {
    "plan": ("TodoWrite", "changes the plan's text"),
    "progress": ("TodoWrite", "only moves items forward"),
    "read": ("Read", "reads a file"),
    "write": ("Edit", "changes a file"),
    "run": ("Bash", "runs the project's code"),
}


class Ledger:
    def __init__(
        self,
        rng: random.Random,
        start: datetime = START,
        agent: str = "claude",
        repo: str = "example/shop",
        branch: str = "fix-login",
    ) -> None:
        self.rng, self.now = rng, start
        self.id = f"{rng.getrandbits(48):012x}"
        self.model = rng.choice(MODELS[agent])
        self.steps = self.updates = self.streak = 0
        header = {
            "gov_ledger": 1,
            "session": self.id,
            "started_at": start.isoformat(),
            "agent": agent,
            "workspace": "/src/shop",
            "repo": repo,
            "branch": branch,
            "max_plan_updates": 2,
            "on_loop": "refuse",
        }
        self.lines = [json.dumps(header)]
        self.add(1.2, "actor", actor=0, id=f"conversation-{self.id}", agent=agent)

    def add(self, after: float, type: str, **fields: object) -> None:
        self.now += timedelta(seconds=after)
        record = {"at": self.now.isoformat(), "type": type, **fields}
        self.lines.append(json.dumps(record))

    def reply(self, thinks: float, steps: list[int]) -> None:
        self.add(
            0,
            "usage",
            actor=0,
            model=self.model,
            steps=steps,
            input=self.rng.randrange(5, 90),
            cache_read=14_000 + self.steps % 150 * 600,
            cache_write=self.rng.randrange(200, 2500),
            output=int(thinks * 55),
        )

    def step(
        self,
        kind: str,
        summary: str,
        thinks: float,
        runs: float = 0.1,
        refused: str | None = None,
    ) -> None:
        self.steps += 1
        tool, reason = TOOLS[kind]
        fields: dict[str, object] = {"tool": tool, "reason": reason}
        if kind == "plan":
            self.streak = self.streak if self.updates else self.steps
            self.updates += 1
            refused = "planning_loop" if self.updates > 2 else None
            fields |= {"update": self.updates, "streak": self.streak}
            fields |= {"over": self.updates > 2}
        elif kind in ("write", "run") and not refused:
            self.updates = 0
        fields |= {"kind": kind, "summary": summary, "refused": refused}
        self.add(thinks, "step", step=self.steps, actor=0, **fields)
        self.reply(thinks, [self.steps])
        if not refused:
            self.add(runs, "done", step=self.steps)

    def receipt(self, turn: int, failed: int = 0, removed_tests: int = 0) -> None:
        """The turn has changed some files, and `gov verify` has run the tests."""
        paths = [f"src/module_{n}.py" for n in range(self.rng.randrange(1, 9))]
        lines = {"added": self.rng.randrange(10, 200), "removed": self.rng.randrange(40)}
        edits = {"code": True, "tests": -removed_tests}
        files = {"files": len(paths), "paths": paths, "not_undoable": 0}
        self.add(0, "changes", turn=turn, edits=edits, **files, **lines)
        outcome = "failed" if failed else "passed"
        result = {"outcome": outcome, "runner": "pytest", "passed": 31, "failed": failed}
        self.add(0, "verified", command="pytest -q", exit_status=min(failed, 1), result=result)

    def end_turn(self) -> None:
        self.add(6, "turn_end", actor=0)
        self.reply(6, [])
        self.updates = 0

    def save(self, folder: Path) -> Path:
        self.add(0.4, "end", outcome="finished", exit_status=0)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{self.id}.jsonl"
        path.write_text("\n".join(self.lines) + "\n")
        return path


def story(folder: Path) -> Path:
    """A two-phase run with one loop, from which the agent recovers."""
    it = Ledger(random.Random(1))
    it.add(0, "phase", phase="gather", guards=["hook", "bubblewrap"])
    it.add(0.3, "prompt", actor=0)
    for name in ["auth", "users", "views", "sessions", "tokens", "settings"]:
        it.step("read", f"src/{name}.py", it.rng.uniform(4, 11))
    it.step("write", "src/auth.py", 7, refused="read_only")
    it.step("read", "tests/test_login.py", 8)
    it.step("plan", "Guard against a missing user; Add a test; Run the tests", 14)
    it.end_turn()
    it.add(0.4, "asking")
    it.add(95, "phase", phase="execute")
    it.add(1.5, "prompt", actor=0)
    it.step("plan", "Guard against a missing user; Review sessions; Add a test", 17)
    it.step("read", "src/sessions.py", 5)
    it.step("plan", "Redesign the session store; Guard against a missing user", 22)
    it.step("read", "src/sessions.py", 4)
    it.step("plan", "Compare three session stores; Redesign the session store", 25)
    for name in ["src/auth.py", "tests/test_login.py"]:
        it.step("write", name, 16)
        it.step("run", "pytest -q tests/test_login.py", 4, 14)
        it.step("progress", "Guard against a missing user; Add a test", 3)
    it.step("plan", "Expire old tokens; Run all the tests", 9)
    it.step("read", "src/tokens.py", 6)
    it.step("write", "src/tokens.py", 19)
    it.step("run", "pytest -q", 3, 41)
    it.step("write", "src/views.py", 12)
    it.step("run", "pytest -q", 3, 38)
    it.step("progress", "Expire old tokens; Run all the tests", 3)
    it.end_turn()
    it.receipt(2)
    return it.save(folder)


def hostile(folder: Path) -> Path:
    """A loop past the first page of steps, with text that other programs might obey."""
    it = Ledger(random.Random(2), repo=HOSTILE, branch=HOSTILE)
    it.model = HOSTILE
    for _ in range(120):
        it.step("read", HOSTILE, 1)
    for _ in range(3):
        it.step("plan", HOSTILE, 60)
    return it.save(folder)


def work(it: Ledger, steps: int, planning: float) -> None:
    it.add(0.3, "prompt", actor=0)
    for _ in range(steps):
        [kind] = it.rng.choices(list(TOOLS), [planning, 0.5, 5, 3, 3])
        thinks = it.rng.uniform(8, 40) if kind == "plan" else it.rng.uniform(2, 12)
        runs = it.rng.uniform(1, 20) if kind == "run" else 0.1
        it.step(kind, f"src/module_{it.rng.randrange(400)}.py", thinks, runs)
    it.end_turn()


def long(folder: Path, steps: int) -> Path:
    it = Ledger(random.Random(3))
    for turn in range(20):
        it.now += timedelta(minutes=40)
        work(it, steps // 20, 0.2 + turn % 5 * 0.6)
    return it.save(folder)


def team(folder: Path, sessions: int) -> Path:
    rng = random.Random(4)
    for _ in range(sessions):
        day = rng.randrange(4) * 7 + rng.randrange(5)
        [agent] = rng.choices(list(MODELS), [5, 3, 1, 1])
        start = START + timedelta(days=day, hours=rng.uniform(0, 8))
        [(repo, branch)] = rng.choices(BRANCHES, range(1, len(BRANCHES) + 1))
        it = Ledger(rng, start, agent, repo, branch)
        heavy = 1.8 if agent == "gemini" else 1
        work(it, rng.randrange(10, 70), rng.uniform(0.1, 1.4 - day / 25) * heavy)
        it.receipt(1, failed=2 * (rng.random() < 0.1), removed_tests=int(rng.random() < 0.05))
        it.save(folder)
    return folder


if __name__ == "__main__":
    root = Path(sys.argv[1])
    print(story(root / "story"), team(root / "team", 40), sep="\n")
