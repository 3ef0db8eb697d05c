#!/bin/sh
# A stand-in for an agent that keeps rewriting its plan, until gov refuses and it gets to work.
# Run it with: gov run -- examples/looping-agent.sh
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
echo 'return user.name' > "$work/login.py"

for plan in "Add a null check" "Refactor login first" "Design a new auth layer" "Compare three designs"; do
    echo "agent: my plan is now: $plan"
    gov step plan "$plan" || break
    gov step shell "cat login.py" && echo "agent: reading login.py again"
done

echo "agent: fixing login.py"
gov step write login.py && echo 'return user and user.name' > "$work/login.py"
gov step run "check the fix" && grep -q 'user and' "$work/login.py"
gov step plan "Done; next, add a test" && echo "agent: the fix works, and I may plan again"
