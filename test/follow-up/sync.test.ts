import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTree, landLanes, listLanes, runLanes, syncLanes, undoTurn } from '../../src/index.ts';
import { hermes } from '../fixtures/cli.ts';
import { editLine, runShellLanes } from '../fixtures/lanes.ts';
import { commit, git, head, lines, makeClone, makeRepo } from '../fixtures/repos/git.ts';
import { stateOf } from '../fixtures/repos/state.ts';
import { obeying, shellCall, useModel } from '../fixtures/runs.ts';
import { read, write } from '../fixtures/scratch.ts';

const sync = async (repo, options) => (await syncLanes({ repo, lanes: 'all', ...options })).lanes;

test.each([
  [undefined, 'rebased', 1],
  ['merge', 'merged', 2],
])('with %s it is %s, keeps staged, unstaged and new files, and can be undone', async (strategy, status, ahead) => {
  const repo = makeRepo();
  const [{ path }] = (await runShellLanes(repo, { one: editLine(1, 'lane') })).lanes;
  write(path, { 'src/app.txt': lines({ 1: 'lane', 10: 'staged' }) });
  git(path, 'add', '.');
  write(path, { 'src/app.txt': lines({ 1: 'lane', 10: 'staged', 20: 'unstaged' }), new: 'new', '.env': 'KEY=1' });
  commit(repo, { 'src/app.txt': lines({ 30: 'trunk' }) });
  const before = stateOf(path);
  expect(await sync(repo, { strategy })).toMatchObject([{ status }]);
  expect(read(path, 'src/app.txt')).toBe(lines({ 1: 'lane', 10: 'staged', 20: 'unstaged', 30: 'trunk' }));
  expect(`${git(path, 'show', ':src/app.txt')}\n`).toBe(lines({ 1: 'lane', 10: 'staged', 30: 'trunk' }));
  expect([git(path, 'status', '--short'), read(path, '.env')]).toEqual(['MM src/app.txt\n?? new', 'KEY=1']);
  expect((await listLanes({ repo })).lanes).toMatchObject([{ status: 'passed', ahead, behind: 0 }]);
  expect(await sync(repo)).toMatchObject([{ status: 'up-to-date' }]);
  await undoTurn('one', { repo });
  expect(stateOf(path)).toEqual(before);
});

test.each([
  ['a commit', editLine(1, 'lane'), {}, 'conflict', /^it conflicts with main in src\/app.txt/],
  [
    'an uncommitted edit',
    'touch a',
    { 'src/app.txt': lines({ 1: 'mine' }) },
    'conflict',
    /^its uncommitted work conflicts/,
  ],
  ['an ignored file', 'touch a', { '.env': 'mine' }, 'blocked', /would write over .*\.env/],
])('%s that clashes with trunk leaves the tree as it was', async (_, command, files, status, reason) => {
  const repo = makeRepo();
  const [{ path }] = (await runShellLanes(repo, { one: command })).lanes;
  write(path, files);
  write(repo, { '.env': 'theirs' });
  git(repo, 'add', '-f', '.env');
  commit(repo, { 'src/app.txt': lines({ 1: 'trunk' }) });
  if (status === 'blocked') commit(repo, { 'src/app.txt': lines() });
  const before = stateOf(path);
  expect(await sync(repo)).toMatchObject([{ status, reason: expect.stringMatching(reason) }]);
  expect([stateOf(path), (await listLanes({ repo })).lanes[0].status]).toEqual([before, 'passed']);
});

test('it fetches trunk, and rewrites pushed commits only when asked', async () => {
  const { repo, upstream } = makeClone();
  const { lanes } = await runShellLanes(repo, { one: 'touch a', two: 'touch b' }, { push: true });
  commit(upstream, { theirs: '' });
  git(upstream, 'push', '-q', 'origin', 'main');
  expect(await sync(repo, { lanes: ['one'] })).toMatchObject([{ status: 'merged' }]);
  expect(head(lanes[0].path, 'HEAD^')).toBe(lanes[0].head);
  expect(await sync(repo, { lanes: ['two'], strategy: 'rebase' })).toMatchObject([{ status: 'rebased' }]);
  expect(head(lanes[1].path, 'HEAD^')).toBe(head(upstream));
});

test('a lane that needs another is merged while that is open, and drops its commits once it has landed', async () => {
  const repo = makeRepo();
  await runShellLanes(repo, { one: editLine(1, 'one'), two: { command: editLine(1, 'two'), needs: ['one'] } });
  commit(repo, { trunk: '' });
  expect(await sync(repo, { lanes: ['one'] })).toMatchObject([{ status: 'merged' }]);
  await landLanes({ repo, lanes: ['one'] });
  expect(await sync(repo)).toMatchObject([{ name: 'two', status: 'rebased' }]);
  expect((await landLanes({ repo, lanes: 'all' })).ok).toBe(true);
  expect(read(repo, 'src/app.txt')).toBe(lines({ 1: 'two' }));
});

test('--fix hands a conflict to the agent, and a fix that fails leaves the tree as it was', async () => {
  let resolution = 'true';
  await useModel((request) =>
    /Resolve the conflicts|not finished/.test(request.messages.at(-1).content)
      ? shellCall(resolution)
      : obeying(request),
  );
  const repo = makeRepo();
  const [{ path }] = (await runLanes({ repo, lanes: [{ name: 'one', prompt: 'echo lane >a', check: 'test -e a' }] }))
    .lanes;
  commit(repo, { a: 'trunk\n', other: '' });
  const before = stateOf(path);
  expect(await hermes(repo, ['sync', 'one'])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('hermes sync --fix one'),
  });
  expect(await sync(repo, { fix: true })).toMatchObject([
    { status: 'conflict', reason: expect.stringContaining('the fix failed') },
  ]);
  expect((await listLanes({ repo })).lanes[0].status).toBe('passed');
  expect([stateOf(path), git(path, 'status')]).toEqual([before, expect.stringContaining('working tree clean')]);
  resolution = 'echo both >a';
  write(path, { unsaved: '' });
  expect(await sync(repo, { fix: true })).toMatchObject([{ status: 'fixed', files: ['a'] }]);
  expect((await listLanes({ repo })).lanes).toMatchObject([{ verified: true, behind: 0, diffstat: { files: 2 } }]);
  expect(read(join(path, 'a'))).toBe('both\n');
});

test('to sync a tree of your own does not offer it to land --all', async () => {
  const repo = makeRepo();
  commit((await createTree({ repo, name: 'mine' })).path, { draft: '' });
  commit(repo, { trunk: '' });
  expect(await sync(repo)).toMatchObject([{ status: 'rebased' }]);
  expect((await landLanes({ repo, lanes: 'all' })).lanes).toEqual([]);
});
