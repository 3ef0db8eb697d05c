#!/usr/bin/env python3
"""A stand-in for `claude -p` in examples/auth-bug: one turn, with its hooks and its transcript."""

import json
import os
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path

if "--version" in sys.argv:
    sys.exit(print("2.1.358 (Claude Code)"))

SESSION = sys.argv[sys.argv.index("--resume") + 1] if "--resume" in sys.argv else str(uuid.uuid4())
TRANSCRIPT = Path.home() / f".claude/projects/work/{SESSION}.jsonl"
AUTH = Path("src/auth.py").resolve()


def hook(event, **fields):
    where = {"session_id": SESSION, "transcript_path": str(TRANSCRIPT), "cwd": os.getcwd()}
    payload = json.dumps({"hook_event_name": event, **where, **fields})
    subprocess.run(
        ["gov", "hook", "claude"], input=payload, text=True, check=True, stdout=subprocess.DEVNULL
    )


def record(role, **message):
    now = datetime.now(UTC).isoformat()
    line = {
        "type": role,
        "sessionId": SESSION,
        "uuid": str(uuid.uuid4()),
        "timestamp": now,
        "cwd": os.getcwd(),
    }
    TRANSCRIPT.parent.mkdir(parents=True, exist_ok=True)
    with TRANSCRIPT.open("a") as file:
        print(json.dumps({**line, "message": {"role": role, **message}}), file=file)


hook("SessionStart", source="startup")
hook("UserPromptSubmit", prompt="Fix the login bug")
record("user", content="Fix the login bug")
if os.environ.get("GOV_PHASE") == "gather":
    answer = "Plan: turn an unknown name away."
else:
    old = "    user = find_user(name)\n"
    new = old + "    if user is None:\n        return False\n"
    edit = {"file_path": str(AUTH), "old_string": old, "new_string": new}
    call = {"tool_name": "Edit", "tool_input": edit, "tool_use_id": str(uuid.uuid4())}
    hook("PreToolUse", **call)
    AUTH.write_text(AUTH.read_text().replace(old, new))
    hook("PostToolUse", **call, tool_response={})
    answer = "Fixed."
usage = {"input_tokens": 9000, "output_tokens": 300}
content = [{"type": "text", "text": answer}]
record("assistant", id=str(uuid.uuid4()), model="claude-sonnet-4-5", content=content, usage=usage)
hook("Stop", last_assistant_message=answer)
hook("SessionEnd", reason="other")
print(answer)
