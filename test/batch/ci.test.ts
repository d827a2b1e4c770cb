import { chmodSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { importArchive, landLanes, restoreTree } from '../../src/index.ts';
import { hermes } from '../fixtures/cli.ts';
import { gate } from '../fixtures/gateway.ts';
import { runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { commit, git, head, makeClone } from '../fixtures/repos/git.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

/** As a CI service leaves it: shallow, detached, with no branch and no identity. */
function checkoutInCi() {
  const { remote, upstream } = makeClone();
  commit(upstream, { 'later.txt': '' });
  git(upstream, 'push', '-q', 'origin', 'main');
  const repo = scratch('ci');
  git(repo, 'clone', '-q', '--depth=1', `file://${remote}`, '.');
  git(repo, 'checkout', '-q', '--detach');
  git(repo, 'branch', '-D', 'main');
  write(process.env.HOME, { '.gitconfig': '[user]\nuseConfigOnly = true\n' });
  return { repo, remote, upstream };
}

/** A stand-in for gh, which notes its arguments and input. */
function fakeGh() {
  const script = `#!/bin/sh\ncase $2 in list) echo '[]';; create) { printf '%s\\n' "$@"; cat; } >"$(dirname "$0")/asked"; echo https://example.invalid/pull/1;; esac\n`;
  const dir = write(scratch(), { gh: script });
  chmodSync(join(dir, 'gh'), 0o755);
  return { PATH: `${dir}:${process.env.PATH}`, asked: () => read(dir, 'asked') };
}

test('a run in CI commits, pushes, opens a pull request and writes its reports, with all text as text', async () => {
  const { repo, remote } = checkoutInCi();
  const [out, gh] = [write(scratch(), { 'summary.md': 'before\n' }), fakeGh()];
  const lanes = [
    { name: 'good', command: 'echo x >x' },
    { name: 'bad', command: 'echo y >y', check: String.raw`printf '</failure>\1\140\140\140 ![](x)'; false` },
    { name: 'after', command: 'true', needs: 'bad' },
  ];
  const env = { CI: 'true', PATH: gh.PATH, GITHUB_STEP_SUMMARY: join(out, 'summary.md') };
  const { exitCode, stdout, stderr } = await hermes(
    repo,
    ['run', '-', '--json', '--pr', '--junit', join(out, 'new/junit.xml')],
    { env, input: JSON.stringify(lanes) },
  );
  expect(exitCode, stderr).toBe(1);
  expect(JSON.parse(stdout).lanes[0]).toMatchObject({
    pushed: true,
    pull_request: 'https://example.invalid/pull/1',
    head: head(remote, 'hermes/good'),
  });
  expect([
    git(remote, 'branch', '--list', 'hermes/*').trim(),
    git(remote, 'log', '-1', '--format=%an', 'hermes/good'),
  ]).toEqual(['hermes/good', 'Hermes']);
  expect(gh.asked()).toContain('--head=hermes/good\n');
  expect(read(out, 'new/junit.xml')).toMatch(
    /tests="3" failures="1" errors="0" skipped="1"[\s\S]*>&#60;\/failure&#62;\\x01``` !\[\]\(x\)<\/failure>/,
  );
  expect(read(out, 'summary.md')).toMatch(
    /^before\n## Lanes: 1 passed, 1 failed, 1 skipped[\s\S]*\n````text\n.*\n\n.*x\)\n````\n\n### after/,
  );

  expect(await landLanes({ repo, lanes: 'all', push: true, check: ['test -e x'] })).toMatchObject({
    ok: true,
    pushed: true,
  });
  expect(git(remote, 'show', 'main:x')).toBe('x');
});

test('a push never forces, and its failure fails the run', async () => {
  const { repo, remote, upstream } = makeClone();
  const theirs = commit(upstream, { theirs: '' });
  git(upstream, 'push', '-q', 'origin', 'HEAD:refs/heads/hermes/a');
  const report = await runShellLanes(repo, { a: 'touch mine' }, { push: true });
  expect([report.ok, report.errors, head(remote, 'hermes/a')]).toEqual([
    false,
    [expect.stringContaining('Could not publish a')],
    theirs,
  ]);
});

test('on SIGTERM unfinished work is archived, and the artifacts bring all of it to another clone', async () => {
  const { repo, upstream } = checkoutInCi();
  const [wait, out] = [gate(), scratch()];
  const lanes = [
    { name: 'done', command: 'echo whole >whole' },
    { name: 'cut', command: `test -e draft || { echo half | tee draft; echo secret >.env; ${wait.command}; }` },
  ];
  const run = hermes(repo, ['run', '-', '-j', '1', '--json', '--artifacts', out], {
    env: { CI: 'true' },
    input: JSON.stringify(lanes),
  });
  await wait.reached();
  run.kill('SIGTERM');
  expect(JSON.parse((await run).stdout).lanes[1]).toMatchObject({
    status: 'cancelled',
    archive: 'refs/hermes/archive/cut',
    path: null,
  });
  expect(readdirSync(out).sort()).toEqual(['cut.hermes.tar.gz', 'cut.log', 'done.bundle', 'done.log', 'report.json']);
  expect(statusesOf(JSON.parse((await hermes(repo, ['run', '--resume', '--json'])).stdout))).toEqual({
    done: 'passed',
    cut: 'passed',
  });
  expect(git(repo, 'show', 'hermes/cut:draft')).toBe('half');

  rmSync(repo, { recursive: true });
  git(upstream, 'fetch', '-q', join(out, 'done.bundle'), 'hermes/done');
  await importArchive(join(out, 'cut.hermes.tar.gz'), { repo: upstream });
  const { path } = await restoreTree('cut', { repo: upstream });
  expect([git(upstream, 'show', 'FETCH_HEAD:whole'), read(path, 'draft'), existsSync(join(path, '.env'))]).toEqual([
    'whole',
    'half\n',
    false,
  ]);
});

test('a lane that cannot be archived still leaves its commits and its files', async () => {
  const { repo, upstream } = checkoutInCi();
  const [wait, out] = [gate(), scratch()];
  const command = `git -c user.name=A -c user.email=a@b commit -q --allow-empty -m Kept; git init -q inner; echo half >draft; ${wait.command}`;
  const stop = new AbortController();
  const running = runShellLanes(repo, { a: command }, { artifacts: out, signal: stop.signal });
  await wait.reached();
  stop.abort();
  expect((await running).errors).toEqual([expect.stringContaining('Could not archive a')]);
  git(upstream, 'fetch', '-q', join(out, 'a.bundle'), 'refs/heads/*:refs/heads/*');
  git(upstream, 'apply', join(out, 'a.patch'));
  expect([git(upstream, 'log', '-1', '--format=%s', 'hermes/a'), read(upstream, 'draft')]).toEqual(['Kept', 'half\n']);
});
