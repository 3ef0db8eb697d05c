# Copy to .github/workflows/, keep the job of your agent, and replace OWNER with the owner of gov's repository.
# It needs the secret ANTHROPIC_API_KEY or OPENAI_API_KEY.
name: An agent's own action

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent is to do
        required: true

permissions:
  contents: read

jobs:
  claude:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/gov/.github/action@v0.1.0
      - uses: anthropics/claude-code-action@v1
        with:
          anthropic_api_key: ${{ secrets.ANTHROPIC_API_KEY }}
          github_token: ${{ github.token }}
          prompt: ${{ inputs.task }}
          claude_args: --permission-mode acceptEdits

  codex:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/gov/.github/action@v0.1.0
      - uses: openai/codex-action@v1
        with:
          openai-api-key: ${{ secrets.OPENAI_API_KEY }}
          prompt: ${{ inputs.task }}
