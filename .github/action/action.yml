name: gov
description: Governs the coding agents of the steps that follow, and ends the job with the receipt, the verdict and the cost

inputs:
  max-loops:
    description: How many planning loops the job may have and still pass
    default: "0"
  max-stalls:
    description: How many stalls the job may have and still pass. If empty, a stall is only a warning
    default: ""
  verify:
    description: A command that checks each turn's work. A failure sends the agent back, and the last one fails the job
    default: ""
  require-tests:
    description: Whether the job fails unless tests passed after the last change of code
    default: "false"
  require-agent:
    description: Whether the job fails if no agent was governed in it
    default: "true"
  release-url:
    description: The folder that has the archives of a release. If empty, the release of this action's own version
    default: ""
  sha256:
    description: The checksum that the archive must have. If empty, the one that is published beside it
    default: ""

runs:
  using: node24
  main: main.mjs
  post: post.mjs
