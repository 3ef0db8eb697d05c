"""Governed because it asks first: gov run -- python3 examples/minimal_agent.py"""

import subprocess

for step in ["plan Look", "plan Look harder", "plan Think again", "write fix.py"]:
    command = ["gov", "step", *step.split()]
    asked = subprocess.run(command, capture_output=True, text=True, check=False)
    # A real agent takes the step here, or hands the refusal to its model.
    print(step if asked.returncode == 0 else asked.stderr)
