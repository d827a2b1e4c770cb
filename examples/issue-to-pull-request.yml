# Copy this to .github/workflows/, and replace OWNER and MODEL.
# It runs when someone with the right to do so labels an issue "agent". Read the issue before you label it.
# Turn on "Allow GitHub Actions to create and approve pull requests" under Settings, Actions, General.
name: Issue to pull request

on:
  issues:
    types: [labeled]

permissions:
  contents: write
  issues: read
  pull-requests: write

concurrency: hermes-issue-${{ github.event.issue.number }}

jobs:
  lane:
    if: github.event.label.name == 'agent'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 22
      - id: hermes
        uses: OWNER/hermes-worktrees@main
        env:
          HERMES_MODEL: MODEL
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        with:
          name: issue-${{ github.event.issue.number }}
          prompt: "Fix issue #${{ github.event.issue.number }}"
          check: npm ci && npm test
          timeout: 30m
          pull-request: true
      - if: always() && steps.hermes.outputs.artifacts
        uses: actions/upload-artifact@v7
        with:
          name: lanes
          path: ${{ steps.hermes.outputs.artifacts }}
