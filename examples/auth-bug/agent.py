#!/usr/bin/env python3
"""A scripted stand-in for an agent that fixes the authentication bug in two phases.

With --careless its first fix is wrong, and it gets it right once a note says so.
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
AUTH = HERE / "src" / "auth.py"
LOOKUP = "    user = find_user(name)\n"


def step(kind: str, what: str) -> bool:
    """Ask gov for one step, and tell whether it may be taken."""
    return subprocess.run(["gov", "step", kind, what], check=False).returncode == 0


def gather() -> None:
    suspects = []
    for source in sorted((HERE / "src").glob("*.py")):
        if step("read", f"src/{source.name}"):
            text = source.read_text()
            if LOOKUP in text and "user is None" not in text:
                suspects.append(f"src/{source.name}")
    if suspects:
        step("plan", "Turn an unknown name away, then run the tests")
        findings = (
            f"Findings: find_user() gives None for an unknown name, and {suspects[0]} uses that as a user.\n"
            "Plan: return False from login() when there is no user, then run the tests.\n"
        )
    else:
        findings = "Findings: login() turns an unknown name away.\nNO_CHANGES\n"
    Path(os.environ["GOV_FINDINGS"]).write_text(findings)


def execute() -> None:
    careless = "--careless" in sys.argv and not os.environ.get("GOV_NOTE")
    check = f"    if user is None:\n        return {careless}\n"
    if step("write", "src/auth.py"):
        text = AUTH.read_text().replace("  # type: ignore[union-attr]", "")
        AUTH.write_text(text.replace(LOOKUP, LOOKUP + check))


if __name__ == "__main__":
    if os.environ.get("GOV_PHASE") == "gather":
        gather()
    else:
        execute()
