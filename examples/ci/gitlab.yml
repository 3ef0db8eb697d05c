# Copy to .gitlab-ci.yml, and start it with "Run pipeline". It needs the CI/CD variables ANTHROPIC_API_KEY and
# GOV_RELEASE, the URL of the folder that has the archives of a release. It is written for a project that uses npm.
spec:
  inputs:
    task:
      description: What the agent is to do
      default: ""
    approval:
      description: Whether the agent first gathers read-only, and waits for approval of its plan
      default: "yes"
      options: ["yes", "no"]
---
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "web"

variables:
  # Through a variable, so that neither GitLab nor the shell reads the task as code.
  TASK:
    value: $[[ inputs.task ]]
    expand: false
  APPROVAL: $[[ inputs.approval ]]
  # Artifacts must lie in the project's folder.
  GOV_DIR: $CI_PROJECT_DIR/.gov

stages: [gather, execute]

.agent:
  image: node:24
  before_script:
    - |
      archive=gov-$(uname -m)-unknown-linux-musl.tar.gz
      cd "$(mktemp -d)"
      curl --fail --silent --show-error --location --remote-name-all "$GOV_RELEASE/$archive"{,.sha256}
      sha256sum --check "$archive.sha256"
      tar -xzf "$archive" --strip-components=1
      install -D bin/gov "$(npm prefix --global)/bin/gov"
      cd "$CI_PROJECT_DIR"
    - npm ci
    - npm install --global @anthropic-ai/claude-code
    # The runner clones with a template that has no such folder.
    - mkdir -p .git/info
    - printf '%s\n' /.gov /gov.xml /report.html /change.patch >> .git/info/exclude
  after_script:
    - gov report "$GOV_DIR"/sessions/*.jsonl -o report.html
    - git add --all && git diff --cached --binary > change.patch
  artifacts:
    when: always
    paths: [.gov/sessions, report.html, change.patch]
    reports:
      junit: gov.xml

# One phase, with no approval.
agent:
  extends: .agent
  stage: execute
  rules:
    - if: $APPROVAL == "no"
  script:
    - gov run -- claude -p "$TASK" --permission-mode acceptEdits --allowedTools 'Bash(npm test)' || status=$?
    - gov check --format junit > gov.xml
    - test "${status:-0}" -eq 0

# The findings and the plan are in this job's log.
gather:
  extends: .agent
  stage: gather
  rules:
    - if: $APPROVAL == "yes"
  script:
    - >
      gov run --two-phase --verify 'npm test' --revert-on-fail
      -- claude -p "$TASK" --permission-mode acceptEdits --allowedTools 'Bash(npm test)' || status=$?
    - gov check --format junit > gov.xml
    # 122: paused for approval. 0: nothing needs to change.
    - test "${status:-0}" -eq 122 || test "${status:-0}" -eq 0

# Starting this job is the approval.
execute:
  extends: .agent
  stage: execute
  rules:
    - if: $APPROVAL == "yes"
      when: manual
  script:
    - gov approve || status=$?
    # The session began in another job, so it is named.
    - gov check "$GOV_DIR"/sessions/*.jsonl --format junit > gov.xml
    - test "${status:-0}" -eq 0
