# Copy to .github/workflows/. It needs the secret ANTHROPIC_API_KEY, the variable GOV_GIT (the URL of gov's
# repository), and an environment named agent-changes with required reviewers: their approval starts the second job.
name: Agent, with approval

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent is to do
        required: true

permissions:
  contents: read

env:
  GOV_GIT: ${{ vars.GOV_GIT }}

jobs:
  gather:
    runs-on: ubuntu-latest
    outputs:
      paused: ${{ steps.gather.outputs.paused }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install gov and the agent
        run: |
          cargo install --locked --git "$GOV_GIT" gov
          npm install --global @anthropic-ai/claude-code
          echo "GOV_DIR=$RUNNER_TEMP/gov" >> "$GITHUB_ENV"

      # The reviewer reads the findings and the plan in this step's log.
      - name: Gather, read-only
        id: gather
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TASK: ${{ inputs.task }}
        run: |
          status=0
          gov run --two-phase --verify 'npm test' --revert-on-fail \
            -- claude -p "$TASK" --permission-mode acceptEdits || status=$?
          # 122: paused for approval. 0: nothing needs to change.
          if [ "$status" -eq 122 ]; then echo paused=true >> "$GITHUB_OUTPUT"; else exit "$status"; fi

      - name: Fail on a planning loop
        if: ${{ !cancelled() }}
        run: gov check

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: session
          path: ${{ runner.temp }}/gov

  execute:
    needs: gather
    if: needs.gather.outputs.paused == 'true'
    environment: agent-changes
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install gov and the agent
        run: |
          cargo install --locked --git "$GOV_GIT" gov
          npm install --global @anthropic-ai/claude-code
          echo "GOV_DIR=$RUNNER_TEMP/gov" >> "$GITHUB_ENV"

      - uses: actions/download-artifact@v4
        with:
          name: session
          path: ${{ runner.temp }}/gov

      - name: Execute and verify
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: gov approve

      - name: Fail on a planning loop
        if: ${{ !cancelled() }}
        run: gov check

      - name: Write the report and the change
        if: ${{ !cancelled() }}
        run: |
          mkdir -p "$RUNNER_TEMP/out"
          gov report "$GOV_DIR"/sessions/*.jsonl -o "$RUNNER_TEMP/out/report.html"
          gov diff > "$RUNNER_TEMP/out/change.patch"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: agent
          path: ${{ runner.temp }}/out
