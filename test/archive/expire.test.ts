import { existsSync } from 'node:fs';
import { afterEach, expect, test, vi } from 'vitest';
import { dropArchive, listArchives, pruneTrees, removeTree, restoreTree } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { addTree, collectGarbage, commit, makeRepo, refsUnder } from '../fixtures/repos/git.ts';
import { dueAtOnce, stateOf } from '../fixtures/repos/state.ts';
import { read, write } from '../fixtures/scratch.ts';

afterEach(() => vi.useRealTimers());
const daysLater = (days) =>
  vi.useFakeTimers({ toFake: ['Date'], now: vi.getRealSystemTime() + days * 86_400_000, shouldAdvanceTime: true });

async function archive(repo, name, files = { 'notes.txt': name, '.env': 'KEY=1' }) {
  const state = stateOf(write(addTree(repo, name), files));
  return { state, ...(await removeTree(name, { repo })) };
}

test('undo records last 30 days, and archives for ever unless a retention is set', async () => {
  const repo = makeRepo();
  const { tarball } = await archive(repo, 'dirty');
  addTree(repo, 'clean');
  await removeTree('clean', { repo });

  daysLater(29);
  expect((await pruneTrees({ repo })).actions).toEqual([]);
  daysLater(31);
  expect((await pruneTrees({ repo, dryRun: true })).actions).toHaveLength(2);
  expect((await pruneTrees({ repo, olderThanDays: 40 })).actions).toEqual([]);
  expect(refsUnder(repo, 'refs/hermes/undo')).toHaveLength(2);
  await pruneTrees({ repo });
  expect(refsUnder(repo, 'refs/hermes')).toEqual(['refs/hermes/archive/dirty']);
  await expect(restoreTree('clean', { repo })).rejects.toThrow('Nothing called "clean"');

  daysLater(9000);
  await pruneTrees({ repo });
  dueAtOnce('archive_retention_days: 9001');
  await pruneTrees({ repo });
  expect([refsUnder(repo, 'refs/hermes').length, existsSync(tarball)]).toEqual([1, true]);
  dueAtOnce('archive_retention_days: 8999');
  await pruneTrees({ repo });
  expect([refsUnder(repo, 'refs/hermes').length, existsSync(tarball)]).toEqual([0, false]);
});

test('a dropped archive restores for 30 more days, however old it was', async () => {
  const repo = makeRepo();
  const { state, tarball } = await archive(repo, 'work');
  daysLater(100);
  await dropArchive('work', { repo });
  expect(await listArchives({ repo })).toEqual([]);
  daysLater(129);
  await pruneTrees({ repo });
  collectGarbage(repo);
  expect(stateOf((await restoreTree('work', { repo })).path)).toEqual(state);
  daysLater(131);
  await pruneTrees({ repo });
  expect(existsSync(tarball)).toBe(false);
});

test('drop refuses a name that fits two archives, and a dropped one never hides a newer one', async () => {
  const repo = makeRepo();
  const first = await archive(repo, 'work', { 'notes.txt': 'first' });
  const second = await archive(repo, 'work', { 'notes.txt': 'second' });
  await expect(dropArchive('work', { repo })).rejects.toThrow('2 archives');
  await dropArchive(first.archive, { repo });
  expect(read((await restoreTree('work', { repo })).path, 'notes.txt')).toBe('second');
  expect(await dropArchive('work', { repo, now: true })).toEqual({ name: 'work', ref: second.archive, undo: null });
  expect(existsSync(second.tarball)).toBe(false);
});

test('archives lists and shows what an archive holds, and never the text of an ignored file', async () => {
  const repo = makeRepo();
  const tree = addTree(repo, 'work');
  commit(tree, { 'done.txt': 'a\nb\n' }, 'Do the thing');
  write(tree, { 'README.md': 'changed\n', 'blob.bin': Buffer.from([0, 1]), '.env': 'KEY=hunter2' });
  await removeTree('work', { repo });
  const run = async (...args) => (await hermes(repo, ['worktree', 'archives', ...args])).stdout;

  expect(await run()).toMatch(/^work +\d+s +1 changed file/m);
  expect(await hermesJson(repo, ['worktree', 'archives', 'show', 'work'])).toMatchObject({
    commits: [{ subject: 'Do the thing' }],
    files: [
      { path: 'README.md', added: 1, deleted: 1 },
      { path: 'blob.bin', added: null, deleted: null },
      { path: 'done.txt', added: 2, deleted: 0 },
    ],
    ignored: ['.env'],
  });
  expect(await run('show', 'work')).toMatch(/Do the thing[\s\S]*2 +0 +done.txt[\s\S]*In its tarball: .env/);
  expect(await run('show', 'work', '--files')).toBe('README.md\nblob.bin\ndone.txt\n.env');
  const patch = await run('show', 'work', '--patch');
  expect(patch).toContain('+changed');
  expect(patch).not.toContain('hunter2');
  expect(await hermes(repo, ['worktree', 'archives', 'show', 'nope'])).toMatchObject({ exitCode: 1, stdout: '' });
});
