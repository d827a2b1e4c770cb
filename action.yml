name: hermes-worktrees
description: Run coding agents as lanes, each in its own git worktree, and open a pull request for each that passes.

inputs:
  prompt:
    description: The task of one lane. Write it yourself, and put other people's text in `data`.
  data:
    description: Text that you do not trust, such as an issue. It is added to the prompt, marked as data.
  name:
    description: The name of that lane. Its branch is hermes/NAME.
  file:
    description: A file of lanes, in place of `prompt`.
  base:
    description: >-
      The branch that the lanes start from, and that their pull requests go to. The default is the one that is checked
      out, or on a pull_request event that pull request's branch.
  check:
    description: The shell command that must pass in each lane.
  agent:
    description: Another agent than the built-in one. Install it in an earlier step.
  jobs:
    description: How many lanes run at once.
  timeout:
    description: For each lane, such as 20m.
  shard:
    description: I/N, for a matrix of N jobs.
  accept-hooks:
    description: Run the setup, teardown and check of .hermes/worktrees.yaml.
    default: "false"
  push:
    description: Push each lane that passes.
    default: "false"
  pull-request:
    description: >-
      Push each lane that passes, and open a pull request. The repository's setting "Allow GitHub Actions to create and
      approve pull requests" must be on, unless `token` is your own.
    default: "false"
  token:
    description: For reading issues, pushing and pull requests. No agent and no check gets it.
    default: ${{ github.token }}

outputs:
  report:
    description: The path of the JSON report.
    value: ${{ steps.run.outputs.report }}
  artifacts:
    description: The folder with the reports, and with each lane's log and work.
    value: ${{ steps.run.outputs.artifacts }}

runs:
  using: composite
  steps:
    - name: Build hermes
      shell: bash
      working-directory: ${{ github.action_path }}
      run: node scripts/launch.mjs cli --version
    - id: run
      name: Run the lanes
      shell: bash
      env:
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_DATA: ${{ inputs.data }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_FILE: ${{ inputs.file }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_ACCEPT_HOOKS: ${{ inputs.accept-hooks }}
        INPUT_PUSH: ${{ inputs.push }}
        INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        GH_TOKEN: ${{ inputs.token }}
      run: exec node "$GITHUB_ACTION_PATH/scripts/action.mjs"
