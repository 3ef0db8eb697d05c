# Copy to .github/workflows/, and replace OWNER with the owner of gov's repository.
# It needs the secret ANTHROPIC_API_KEY. It is written for a project that uses npm.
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
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - uses: actions/setup-node@v7
        with:
          node-version: 24

      - name: Install the project's dependencies and the agent
        run: |
          npm ci
          npm install --global @anthropic-ai/claude-code

      # When the job ends, this fails it on a planning loop or failing tests, and adds the receipt to its summary.
      - uses: OWNER/gov/.github/action@v0.1.0
        with:
          verify: npm test

      - name: Run the agent
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TASK: ${{ inputs.task }}
        run: gov run -- claude -p "$TASK" --permission-mode acceptEdits --allowedTools 'Bash(npm test)'

      - name: Write the report and the change
        if: ${{ !cancelled() }}
        run: |
          mkdir -p "$RUNNER_TEMP/out"
          gov report -o "$RUNNER_TEMP/out/report.html"
          git add --all
          git diff --cached --binary > "$RUNNER_TEMP/out/change.patch"

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: agent
          path: ${{ runner.temp }}/out
