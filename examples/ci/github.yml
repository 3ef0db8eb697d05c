# Copy to .github/workflows/. It needs the secret ANTHROPIC_API_KEY, and the variable GOV_GIT: the URL of gov's repository.
name: Agent

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent is to do
        required: true

permissions:
  contents: read

jobs:
  agent:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install gov and the agent
        env:
          GOV_GIT: ${{ vars.GOV_GIT }}
        run: |
          cargo install --locked --git "$GOV_GIT" gov
          npm install --global @anthropic-ai/claude-code

      - name: Run the agent
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TASK: ${{ inputs.task }}
        run: gov run -- claude -p "$TASK" --permission-mode acceptEdits

      - name: Fail on a planning loop
        if: ${{ !cancelled() }}
        run: gov check

      - name: Write the report and the change
        if: ${{ !cancelled() }}
        run: |
          mkdir -p "$RUNNER_TEMP/out"
          gov report -o "$RUNNER_TEMP/out/report.html"
          git add --all
          git diff --cached --binary > "$RUNNER_TEMP/out/change.patch"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: agent
          path: ${{ runner.temp }}/out
