# The quick tests, and a lane in the Seatbelt sandbox, on macOS. This workflow has not been run yet.
name: macOS
on: [push, pull_request, workflow_dispatch]
permissions:
  contents: read
jobs:
  test:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 22
      - run: brew install fish git-crypt redis tmux
      - run: npm ci
      - name: A lane in the sandbox commits, and cannot reach trunk or the checkout
        run: |
          export HERMES_HOME=$RUNNER_TEMP/home
          mkdir "$HERMES_HOME" && echo 'terminal: {sandbox: on}' > "$HERMES_HOME/config.yaml"
          git init -q -b main "$RUNNER_TEMP/repo" && cd "$RUNNER_TEMP/repo"
          git config user.name CI && git config user.email ci@example.invalid
          git commit -q --allow-empty -m Start
          node "$GITHUB_WORKSPACE/dist/hermes.js" -w --name one -- \
            sh -c 'git commit --allow-empty -m Lane && ! git update-ref refs/heads/main HEAD && ! touch ../../outside'
          test "$(git log -1 --format=%s main) $(git log -1 --format=%s hermes/one)" = 'Start Lane'
      - run: npm run demo
        if: ${{ !cancelled() }}
      - run: npm test
        if: ${{ !cancelled() }}
