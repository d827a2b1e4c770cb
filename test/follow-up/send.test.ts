import { chmodSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  checkLanes,
  commitLane,
  createTree,
  landLanes,
  listLanes,
  removeTree,
  runLanes,
  runTask,
  sendToLane,
} from '../../src/index.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { gate } from '../fixtures/gateway.ts';
import { runShellLanes } from '../fixtures/lanes.ts';
import { scriptedModel } from '../fixtures/model.ts';
import { commit, git, head, makeRepo } from '../fixtures/repos/git.ts';
import { obeying, shellCall, useModel } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const filesOf = (repo, branch) => git(repo, 'diff', '--name-only', `main...${branch}`).split('\n');
const laneIn = async (repo) => (await listLanes({ repo })).lanes[0];

describe('send', () => {
  test("goes on in the lane's conversation and with its model, and then commits and checks", async () => {
    const [repo, model] = [makeRepo(), await scriptedModel(obeying)];
    await runTask({ repo, name: 'one', prompt: 'touch a', baseUrl: model.url, model: 'm' });
    const { exitCode, stderr } = await hermes(repo, ['send', 'one', 'touch b', '--check', 'test -e a -a -e b']);
    expect([exitCode, stderr]).toEqual([0, expect.stringContaining('one: its check passed.\nNext: hermes land one')]);
    expect(
      model.requests
        .at(-1)
        .messages.filter(({ role }) => role === 'user')
        .map(({ content }) => content),
    ).toEqual(['touch a', 'touch b']);
    expect([filesOf(repo, 'hermes/one'), await laneIn(repo)]).toMatchObject([
      ['a', 'b'],
      { verified: true, task: 'touch a', ahead: 1, behind: 0 },
    ]);
  });

  test('brings back a removed tree, hands a failed check back, and starts a landed lane from trunk', async () => {
    await useModel((request) =>
      /^The check/.test(request.messages.at(-1).content) ? shellCall('rm bad') : obeying(request),
    );
    const repo = makeRepo();
    const [{ path }] = (await runLanes({ repo, lanes: [{ name: 'one', prompt: 'touch a', check: 'test ! -e bad' }] }))
      .lanes;
    write(path, { unsaved: '' });
    await removeTree('one', { repo });
    expect(await sendToLane('one', 'touch bad b', { repo })).toMatchObject({ status: 'passed', verified: true });
    expect(filesOf(repo, 'hermes/one')).toEqual(['a', 'b', 'unsaved']);
    await landLanes({ repo, lanes: 'all' });
    expect(await sendToLane('one', 'touch c', { repo })).toMatchObject({
      status: 'passed',
      ahead: 1,
      behind: 0,
      diffstat: { files: 1 },
    });
  });

  test('with --detach, messages wait behind a running turn in the order sent', async () => {
    await useModel(obeying);
    const [repo, wait] = [makeRepo(), gate()];
    const run = runLanes({ repo, lanes: [{ name: 'one', prompt: `${wait.command}; echo 1 >>order` }], yolo: true });
    await wait.reached();
    for (const n of [2, 3])
      expect(await hermesJson(repo, ['send', 'one', `echo ${n} >>order`, '--detach'])).toEqual({
        name: 'one',
        queued: true,
      });
    expect(await hermes(repo, ['send', 'onr', 'x', '--detach'])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/no lane "onr"[\s\S]*one/),
    });
    await expect(commitLane('one', { repo })).rejects.toThrow('still working');
    wait.open();
    await run;
    await until(async () => (await laneIn(repo)).ahead === 3 && (await laneIn(repo)).state === 'done');
    expect(git(repo, 'show', 'hermes/one:order')).toBe('1\n2\n3');
  });

  test('works on a tree that no agent has been in, and on the best of several attempts', async () => {
    await useModel(obeying);
    const repo = makeRepo();
    await createTree({ repo, name: 'plain' });
    await runLanes({ repo, lanes: [{ name: 'best', prompt: 'touch a', attempts: 2, check: 'touch report' }] });
    for (const name of ['plain', 'best'])
      expect((await sendToLane(name, `touch ${name}`, { repo })).status).toBe('passed');
    expect((await landLanes({ repo, lanes: 'all' })).ok).toBe(true);
    expect(git(repo, 'diff', '--name-only', 'HEAD~2').split('\n')).toEqual(['a', 'best', 'plain']);
  });
});

test('check runs on the tree as it is, and takes no uncommitted work for its own output', async () => {
  const repo = makeRepo();
  const { path } = await createTree({ repo, name: 'one' });
  await expect(checkLanes(['one'], { repo })).rejects.toThrow('has no check');
  const check = () => checkLanes(['one'], { repo, check: ['test -e work'] });
  expect(await check()).toMatchObject({ ok: false, lanes: [{ status: 'failed' }] });
  write(path, { work: '' });
  expect(await check()).toMatchObject({ ok: true, lanes: [{ verified: false, next: 'hermes land one --commit' }] });
  git(path, 'stash', '-u');
  expect((await laneIn(repo)).verified).toBe(false);
  git(path, 'stash', 'pop');
  await commitLane('one', { repo, message: 'Work\n\nIn full.' });
  expect([git(path, 'log', '-1', '--format=%B'), await check()]).toMatchObject([
    'Work\n\nIn full.\n',
    { lanes: [{ verified: true }] },
  ]);
});

describe('commit', () => {
  test("writes a message in the repository's style, and land --commit does both", async () => {
    const model = await useModel((request) => (request.tools?.length ? obeying(request) : { text: 'feat: add a' }));
    const repo = makeRepo();
    commit(repo, { x: '' }, 'fix: the style');
    const { stderr } = await hermes(repo, [
      '-w',
      '--name',
      'one',
      '-z',
      'echo added >a; echo TOKEN=hunter2hunter2 >.env.local',
    ]);
    expect(stderr).toContain('hermes land one --commit');
    expect((await hermes(repo, ['commit', 'one'])).stdout).toMatch(/^Committed \w{7} in one: feat: add a$/);
    expect(JSON.stringify(model.requests.at(-1))).toMatch(/fix: the style.*\+added/);
    expect(git(repo, 'cat-file', '--batch-all-objects', '--batch')).not.toContain('hunter2');
    await hermes(repo, ['-w', '--name', 'two', '-z', 'touch b']);
    expect((await hermesJson(repo, ['land', '--all', '--commit'])).lanes.map(({ status }) => status)).toEqual([
      'landed',
      'landed',
    ]);
  });

  test('uses the task if there is no model', async () => {
    const repo = makeRepo();
    await hermes(repo, ['-w', '--name', 'one', '--', 'touch', 'a']);
    expect(await commitLane('one', { repo })).toMatchObject({ message: 'touch a' });
    expect(await commitLane('one', { repo })).toMatchObject({ commit: null });
  });
});

describe('commit hooks', () => {
  function withHooks(hooks, settings = 'commit_hooks: true') {
    const repo = makeRepo({ files: { '.hermes/worktrees.yaml': settings } });
    for (const [name, script] of Object.entries(hooks)) {
      write(repo, { [`.git/hooks/${name}`]: `#!/bin/sh\n${script}\n` });
      chmodSync(join(repo, '.git/hooks', name), 0o755);
    }
    return repo;
  }
  const REFUSE = { 'pre-commit': '! git diff --cached | grep ^+FORBIDDEN' };

  test('a refusal goes back to the agent, and the message meets the convention', async () => {
    await useModel((request) => {
      if (!request.tools?.length) return { text: 'feat: it' };
      return /hooks refused[\s\S]*FORBIDDEN/.test(request.messages.at(-1).content)
        ? shellCall('echo fine >a')
        : obeying(request);
    });
    const repo = withHooks({ ...REFUSE, 'commit-msg': 'grep -q "^feat: " "$1"' });
    const { lanes } = await runLanes({ repo, lanes: [{ name: 'one', prompt: 'echo FORBIDDEN >a' }] });
    expect([lanes[0], git(repo, 'log', '--format=%s', 'main..hermes/one')]).toMatchObject([
      { status: 'passed', retries: 1 },
      'feat: it',
    ]);
  });

  test('a refusal leaves the tree as it was, and nothing lands', async () => {
    const repo = withHooks(REFUSE);
    const [{ path, reason }] = (await runShellLanes(repo, { one: 'echo FORBIDDEN >a' })).lanes;
    expect([reason, git(path, 'status', '--short')]).toEqual(['a commit hook refused its work', '?? a']);
    expect(await landLanes({ repo, lanes: ['one'], commit: true })).toMatchObject({
      ok: false,
      errors: [expect.stringContaining('+FORBIDDEN')],
    });
    write(path, { a: 'fine' });
    await commitLane('one', { repo });
    expect(await laneIn(repo)).toMatchObject({ status: 'passed', check: null });
  });

  test.each([
    ['and refuses', 'grep -q ugly a || exit 0; echo tidy >a; exit 1'],
    ['and passes', 'echo tidy >a'],
    ['and stages', 'echo tidy >a; git add a'],
  ])('what a formatter edits %s is committed', async (_, script) => {
    const repo = withHooks({ 'pre-commit': script });
    const [{ path, status }] = (await runShellLanes(repo, { one: 'echo ugly >a' })).lanes;
    expect([status, git(path, 'show', 'HEAD:a'), head(path, 'HEAD^'), git(path, 'status', '--short')]).toEqual([
      'passed',
      'tidy',
      head(repo),
      '',
    ]);
  });

  test('that they are skipped is said once, and init proposes to run them', async () => {
    const repo = withHooks(REFUSE, '');
    const warnings = [];
    await runShellLanes(
      repo,
      { one: 'touch a', two: 'touch b' },
      { onNotice: ({ level, message }) => level === 'warning' && warnings.push(message) },
    );
    expect(warnings).toEqual([expect.stringContaining('commit_hooks: true')]);
    await hermes(repo, ['init', '--yes', '--check', 'true']);
    expect(read(repo, '.hermes/worktrees.yaml')).toContain('commit_hooks: true');
  });
});

test('status puts those that need a person first, with the next command', async () => {
  await useModel(obeying);
  const repo = makeRepo();
  await runLanes({
    repo,
    lanes: [
      { name: 'good', prompt: 'touch a' },
      { name: 'clash', prompt: 'echo 1 >b' },
      { name: 'bad', prompt: 'touch c', check: 'false', retries: 0 },
    ],
  });
  commit(repo, { b: '2' });
  expect((await hermes(repo, ['status'])).stdout).toMatch(
    /TASK.*\nclash .* 1, 1 +main +echo 1 >b\nbad .*\ngood .*\n\nThese need you:\n {2}hermes sync clash --fix\n {2}hermes send bad "…"\n\nReady to land:\n {2}hermes land good$/,
  );
});

test('the slash commands act on the tree of their session', async () => {
  await useModel(obeying);
  const repo = makeRepo();
  const { path } = await runTask({ repo, name: 'one', prompt: 'touch a' });
  const slash = async (line) => (await hermes(repo, ['-c', '-z', line], { all: true })).all;
  expect(await slash('/diff --turn 1 --stat')).toContain(' a | 0');
  expect([await slash('/undo'), existsSync(join(path, 'a'))]).toEqual([
    expect.stringContaining('Undid turn 1 of one'),
    false,
  ]);
  await slash('/undo');
  expect(await slash('/commit -m "Add a"')).toContain('in one: Add a');
  commit(repo, { trunk: '' });
  expect(await slash('/sync')).toContain('one: rebased onto main');
  expect(await slash('/check')).toContain('has no check');
  expect(await slash('/send one touch b')).toContain('one: no check was run');
});

test.each(['adopted', 'given'])('all commits of a branch that is %s are its own, also after a check', async (how) => {
  const [repo, other] = [makeRepo(), join(scratch(), 'other')];
  git(repo, 'worktree', 'add', '-qb', 'other', other);
  commit(other, { work: '' });
  if (how === 'given') git(repo, 'worktree', 'remove', other);
  await hermes(repo, how === 'given' ? ['--branch', 'other', '--', 'true'] : ['worktree', 'adopt', other]);
  await checkLanes(['other'], { repo, check: ['true'] });
  expect([(await landLanes({ repo, lanes: ['other'] })).lanes[0].status, existsSync(join(repo, 'work'))]).toEqual([
    'landed',
    true,
  ]);
});

test('an edit during a check stays work', async () => {
  const repo = makeRepo();
  await runShellLanes(repo, { one: 'touch a' });
  expect((await checkLanes(['one'], { repo, check: ['echo edit >a'] })).lanes[0].verified).toBe(false);
  await landLanes({ repo, lanes: ['one'], commit: true });
  expect(read(repo, 'a')).toBe('edit\n');
});
