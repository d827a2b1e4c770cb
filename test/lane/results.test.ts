// A result belongs to a commit, and damage is reported.
import { appendFileSync, existsSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { landLanes, listLanes, pruneTrees, runLanes } from '../../src/index.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { gate } from '../fixtures/gateway.ts';
import { runShellLanes } from '../fixtures/lanes.ts';
import { withGitShim } from '../fixtures/repos/archives.ts';
import { addTree, branches, commit, git, head, makeClone, makeRepo, refsUnder, squash } from '../fixtures/repos/git.ts';
import { dueAtOnce } from '../fixtures/repos/state.ts';
import { useModel } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const laneIn = async (repo) => (await listLanes({ repo })).lanes[0];
const checked = { command: 'touch good', check: 'test ! -e bad' };

describe('verified', () => {
  test('needs a check, a clean tree and the same head', async () => {
    const repo = makeRepo();
    const { lanes } = await runShellLanes(repo, {
      one: checked,
      unchecked: 'touch a',
      untidy: { command: 'touch b', check: 'touch left' },
    });
    expect(lanes.map(({ status, verified }) => [status, verified])).toEqual([
      ['passed', true],
      ['passed', false],
      ['passed', false],
    ]);
    const [{ path }] = lanes;
    write(path, { draft: '' });
    expect(await laneIn(repo)).toMatchObject({
      status: 'passed',
      verified: false,
      activity: 'its tree has files that are not committed',
    });
    expect((await hermes(repo, ['status'])).stdout).toMatch(/one +done .* unverified/);
    rmSync(join(path, 'draft'));
    expect((await laneIn(repo)).verified).toBe(true);
    commit(path, { more: '' });
    expect(await laneIn(repo)).toMatchObject({ verified: false, activity: 'it has changed since its check' });
    // What its check left is nobody's work, so it does not hold the lane back.
    expect((await landLanes({ repo, lanes: ['untidy'] })).ok).toBe(true);
  });

  test.each([1, 2])('a lane of %i attempts that has changed is checked again before it is pushed', async (attempts) => {
    const { repo, remote } = makeClone();
    const [{ path }] = (await runShellLanes(repo, { one: { ...checked, attempts } })).lanes;
    const push = (options) => runLanes({ repo, resume: true, push: true, ...options });
    write(path, { draft: '' });
    expect((await push()).errors).toEqual([expect.stringContaining('its tree has uncommitted work: draft')]);
    commit(path, { draft: 'done' });
    expect((await push()).lanes[0]).toMatchObject({ status: 'passed', verified: true, pushed: true, head: head(path) });
    const good = head(path);
    commit(path, { bad: '' });
    expect((await push()).lanes[0]).toMatchObject({ status: 'failed', verified: false, pushed: false });
    expect(head(remote, 'hermes/one')).toBe(good);
  });
});

test('a run that is killed in its check does not commit what the check made', async () => {
  const [repo, dir, wait] = [makeRepo(), scratch(), gate()];
  const check = `touch temporary; ${wait.command}; rm temporary`;
  write(dir, { 'lanes.jsonl': JSON.stringify({ name: 'one', command: 'touch work', check }) });
  const run = hermes(repo, ['run', join(dir, 'lanes.jsonl')], { stdout: 'ignore', stderr: 'ignore' });
  await wait.reached();
  run.kill('SIGKILL');
  await run;
  rmSync(wait.pidFile);
  const resumed = runLanes({ repo, resume: true });
  await wait.reached();
  wait.open();
  expect((await resumed).lanes[0]).toMatchObject({ status: 'passed', verified: true });
  expect(git(repo, 'diff', '--name-only', 'main', 'hermes/one')).toBe('work');
});

test('a pin brings back a lane that is resumed, and prune drops it only once it is merged', async () => {
  const repo = makeRepo();
  const { lanes } = await runShellLanes(repo, {
    one: 'touch one',
    two: { command: 'touch two', check: 'test -e ../ok' },
  });
  for (const { path, branch } of lanes) {
    git(repo, 'worktree', 'remove', path);
    git(repo, 'branch', '-D', branch);
  }
  expect((await landLanes({ repo, lanes: 'all' })).lanes).toMatchObject([
    { status: 'blocked', reason: expect.stringContaining('restore one') },
  ]);
  expect((await pruneTrees({ repo })).preserved).toHaveLength(2);
  git(repo, 'merge', lanes[0].head);
  await pruneTrees({ repo });
  expect(refsUnder(repo, 'refs/hermes/lanes')).toEqual([expect.stringContaining('two--')]);
  write(repo, { '.worktrees/ok': '' });
  expect((await runLanes({ repo, retryFailed: true })).lanes[1]).toMatchObject({
    status: 'passed',
    head: lanes[1].head,
  });
});

describe('damage', () => {
  const fileOf = (repo, ending) => join(repo, '.git/hermes/lanes', `one${ending}`);
  const cut = (repo, ...endings) => endings.map((ending) => truncateSync(fileOf(repo, ending), 40));

  test.each([
    ['its summary', (repo) => cut(repo, '.json'), { status: 'passed', verified: true }],
    ['its events', (repo) => cut(repo, '.jsonl'), { status: 'passed', verified: true }],
    [
      'a later event',
      (repo) => appendFileSync(fileOf(repo, '.jsonl'), '{"type":"committed"\n'),
      { status: 'passed', verified: false },
    ],
    ['both', (repo) => cut(repo, '.json', '.jsonl'), { state: 'idle', verified: false }],
  ])('to %s is reported, and the lane still lands by name', async (_, damage, known) => {
    const repo = makeRepo();
    await runShellLanes(repo, { one: checked });
    damage(repo);
    const { lanes, errors } = await listLanes({ repo });
    expect([lanes, errors]).toMatchObject([[known], [expect.stringContaining('The record of one is damaged')]]);
    expect((await hermes(repo, ['doctor', '--offline'])).stdout).toContain('The record of one is damaged');
    expect((await landLanes({ repo, lanes: 'all', dryRun: true })).ok).toBe(known.state !== 'idle');
    expect((await landLanes({ repo, lanes: ['one'] })).ok).toBe(true);
  });

  test.each([
    ['its header', 0, 100, /is damaged: its header/],
    ['all of it', 0, undefined, /is damaged: its header/],
    ['its later pages', 8192, undefined, /damaged|malformed/],
  ])('to %s of the database is reported, and no other is made', async (_, from, to, said) => {
    await useModel(() => ({ text: 'a' }));
    const [repo, home] = [makeRepo(), process.env.HERMES_HOME];
    await hermesJson(repo, ['-z', 'go']);
    const damaged = readFileSync(join(home, 'state.db')).fill(0, from, to);
    writeFileSync(join(home, 'state.db'), damaged);
    for (const args of [
      ['sessions', 'list'],
      ['doctor', '--offline'],
    ])
      expect(await hermes(repo, args, { all: true })).toMatchObject({ exitCode: 1, all: expect.stringMatching(said) });
    expect([
      existsSync(join(home, 'state.worktrees.db')),
      readFileSync(join(home, 'state.db')).equals(damaged),
    ]).toEqual([false, true]);
  });

  test('a merge proof that fails makes prune fail, and keeps the tree', async () => {
    dueAtOnce();
    const repo = makeRepo();
    const tree = addTree(repo, 'one');
    commit(tree, { work: 'work' });
    commit(repo, { other: '' });
    squash(repo, 'hermes/one');
    const { exitCode, stderr } = await withGitShim(
      'case "$*" in *patch-id*|*diff-tree*|*merge-tree*) exit 128;; esac',
      () => hermes(repo, ['worktree', 'prune']),
    );
    expect([exitCode, stderr]).toEqual([1, expect.stringContaining('Could not tell what is merged')]);
    expect([read(tree, 'work'), branches(repo)]).toEqual(['work', ['hermes/one', 'main']]);
  });
});

test.each([
  ['a formatter', 'sed -i.bak s/BAD/good/ file; rm file.bak', { verified: true }, 'good'],
  ['a check that writes on every run', 'echo ran >>file', { verified: false }, 'BAD'],
])('what %s does to a tracked file is committed only if it settles', async (_, check, result, content) => {
  const repo = makeRepo();
  const { lanes } = await runShellLanes(repo, { one: { command: 'echo BAD >file', check } });
  expect(lanes[0]).toMatchObject({ status: 'passed', head: head(repo, 'hermes/one'), ...result });
  expect((await landLanes({ repo, lanes: 'all' })).ok).toBe(true);
  expect(git(repo, 'show', 'main:file')).toBe(content);
});

test('a question does not turn a failed lane into a passed one, and finds the lane of this repository', async () => {
  await useModel(() => ({ text: 'Because.' }));
  const [other, repo] = [makeRepo(), makeRepo()];
  for (const one of [other, repo])
    await runLanes({ repo: one, lanes: [{ name: 'one', prompt: 'go', check: 'false', retries: 0 }] });
  expect((await hermesJson(repo, ['-c', 'one', '-z', 'Why?'])).path).toBe(join(repo, '.worktrees/one'));
  expect(await laneIn(repo)).toMatchObject({ status: 'failed', activity: 'its check failed: false' });
});

test('a lane that changes while it is being landed is set aside', async () => {
  const [repo, wait] = [makeRepo(), gate()];
  const [{ path }] = (await runShellLanes(repo, { one: 'touch work' })).lanes;
  const landing = landLanes({ repo, lanes: 'all', check: [wait.command] });
  await wait.reached();
  commit(path, { more: '' });
  wait.open();
  expect((await landing).lanes).toMatchObject([
    { status: 'blocked', reason: expect.stringContaining('changed during its check') },
  ]);
});

test('commits are pinned while the lane works, and those made by hand at the next prune', async () => {
  const [repo, wait] = [makeRepo(), gate()];
  const pinned = () => git(repo, 'for-each-ref', '--format=%(subject)', 'refs/hermes/lanes');
  const run = runShellLanes(repo, { one: `sleep 0.1; touch a; git add a; git commit -qm Early; ${wait.command}` });
  expect(await until(pinned)).toBe('Early');
  wait.open();
  commit((await run).lanes[0].path, { b: '' }, 'By hand');
  await pruneTrees({ repo });
  expect(pinned()).toBe('By hand');
});

test('what a killed check had edited is not committed, and undo brings it back', async () => {
  const [repo, dir, wait] = [makeRepo(), scratch(), gate()];
  const check = `[ -e ${wait.pidFile} ] || { echo mutant >>work; ${wait.command}; }`;
  write(dir, { 'lanes.jsonl': JSON.stringify({ name: 'one', command: 'echo work >work', check }) });
  const run = hermes(repo, ['run', join(dir, 'lanes.jsonl')], { stdout: 'ignore', stderr: 'ignore' });
  await wait.reached();
  run.kill('SIGKILL');
  await run;
  const [{ path, verified }] = (await runLanes({ repo, resume: true })).lanes;
  expect([verified, git(path, 'show', 'HEAD:work')]).toEqual([true, 'work']);
  await hermes(repo, ['undo', 'one']);
  expect(read(path, 'work')).toBe('work\nmutant\n');
});
