# Copy to .github/workflows/, and replace OWNER with the owner of gov's repository. It needs the secret
# ANTHROPIC_API_KEY, and an environment named agent-changes with required reviewers: their approval starts
# the second job. It is written for a project that uses npm.
name: Agent, with approval

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent is to do
        required: true

permissions:
  contents: read

jobs:
  gather:
    runs-on: ubuntu-latest
    outputs:
      paused: ${{ steps.gather.outputs.paused }}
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

      # When the job ends, this fails it on a planning loop, and adds the cost to its summary.
      - uses: OWNER/gov/.github/action@v0.1.0

      # The reviewer reads the findings and the plan in this step's log.
      - name: Gather, read-only
        id: gather
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TASK: ${{ inputs.task }}
        run: |
          status=0
          gov run --two-phase --verify 'npm test' --revert-on-fail \
            -- claude -p "$TASK" --permission-mode acceptEdits --allowedTools 'Bash(npm test)' || status=$?
          # 122: paused for approval. 0: nothing needs to change.
          if [ "$status" -eq 122 ]; then echo paused=true >> "$GITHUB_OUTPUT"; else exit "$status"; fi

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: session
          path: ${{ env.GOV_DIR }}/sessions

  execute:
    needs: gather
    if: needs.gather.outputs.paused == 'true'
    environment: agent-changes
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

      # When the job ends, this fails it on a planning loop, and adds the cost to its summary.
      - uses: OWNER/gov/.github/action@v0.1.0

      - uses: actions/download-artifact@v8
        with:
          name: session
          path: ${{ env.GOV_DIR }}/sessions

      - name: Execute and verify
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: gov approve

      - name: Write the report and the change
        if: ${{ !cancelled() }}
        run: |
          mkdir -p "$RUNNER_TEMP/out"
          gov report "$GOV_DIR"/sessions/*.jsonl -o "$RUNNER_TEMP/out/report.html"
          gov diff > "$RUNNER_TEMP/out/change.patch"

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: agent
          path: ${{ runner.temp }}/out
