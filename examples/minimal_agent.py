"""Any program is governed if it asks first: gov run -- python3 examples/minimal_agent.py"""

import subprocess

STEPS = [("plan", "Look"), ("plan", "Look harder"), ("plan", "Think"), ("write", "fix.py")]

for kind, text in STEPS:
    asked = subprocess.run(["gov", "step", kind, text], capture_output=True, text=True, check=False)
    # A real agent takes the step here, or hands the refusal to its model.
    print(f"{kind}: {text}" if asked.returncode == 0 else asked.stderr)
