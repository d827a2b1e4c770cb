import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { pruneTrees, removeTree, restoreTree } from '../../src/index.ts';
import { hermes } from '../fixtures/cli.ts';
import { dueTree, sh } from '../fixtures/repos/archives.ts';
import { branches, collectGarbage, commit, git, head, refsUnder } from '../fixtures/repos/git.ts';
import { expectRoundTrip, filesIn, stateOf } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

/** The tree `work`, with a commit, an edit and a `.env`, archived. */
async function archived() {
  const { repo, tree } = dueTree();
  const tip = commit(tree, { 'a.txt': 'committed\n' });
  write(tree, { 'README.md': 'edited\n', '.env': 'KEY=1\n' });
  const before = stateOf(tree);
  return { repo, tree, tip, before, ...(await removeTree('work', { repo })) };
}

test('a clean tree comes back with its deleted branch, though it had no archive', async () => {
  const { repo, tree } = dueTree();
  commit(tree, { 'a.txt': 'merged\n' });
  git(repo, 'merge', '-q', 'hermes/work');
  await expectRoundTrip(repo, tree, 'remove', () => expect(branches(repo)).toEqual(['main']));
  expect(refsUnder(repo, 'refs/hermes/archive')).toEqual([]);
});

test('of two archives of one name, the newest comes back and the other is mentioned', async () => {
  const { repo, tree, archive } = await archived();
  await restoreTree('work', { repo });
  write(tree, { 'README.md': 'second\n' });
  expect((await removeTree('work', { repo })).archive).toMatch(/^refs\/hermes\/archive\/work--\d{8}T\d{6}$/);
  const { others, notes } = await restoreTree('work', { repo });
  expect(read(tree, 'README.md')).toBe('second\n');
  expect(others).toEqual([archive]);
  expect(notes.join()).toContain(archive);
  const older = await restoreTree(archive, { repo, path: join(scratch(), 'older') });
  expect(read(older.path, 'README.md')).toBe('edited\n');
});

test.for([
  ['has moved', 'git branch -f hermes/work main', 'has moved'],
  ['is checked out elsewhere', 'git switch -q hermes/work', 'checked out'],
  ['cannot be made again', 'git branch -m hermes/work hermes/work/old', 'in the way'],
])('when the branch %s, the tree comes back detached, saying so', async ([, script, why]) => {
  const { repo, tree, tip, before } = await archived();
  sh(repo, script);
  const heads = git(repo, 'for-each-ref', 'refs/heads');
  const { branch, notes } = await restoreTree('work', { repo });
  expect(branch).toBeNull();
  expect(notes.join()).toMatch(new RegExp(`detached.*${why}`));
  expect(head(tree)).toBe(tip);
  expect(stateOf(tree)).toMatchObject({ index: before.index, files: before.files });
  expect(git(repo, 'for-each-ref', 'refs/heads')).toBe(heads);
});

test('a destination that is not empty is refused and nothing changes; an empty one will do', async () => {
  const { repo, tree, before } = await archived();
  write(tree, { 'mine.txt': 'mine\n' });
  const all = () => [filesIn(tree), git(repo, 'for-each-ref'), git(repo, 'worktree', 'list')];
  const found = all();
  await expect(restoreTree('work', { repo })).rejects.toMatchObject({
    code: 'exists',
    hint: expect.stringContaining('--path'),
  });
  await expect(restoreTree('work', { repo, path: join(repo, '.git/in') })).rejects.toMatchObject({ code: 'usage' });
  expect(all()).toEqual(found);
  const path = join(scratch(), 'empty');
  mkdirSync(path);
  await restoreTree('work', { repo, path });
  expect(stateOf(path)).toEqual(before);
});

test('an unknown name is answered with the names that can be restored', async () => {
  const { repo } = await archived();
  const { exitCode, stderr } = await hermes(repo, ['worktree', 'restore', 'wrok']);
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/Nothing called "wrok".*restored: work/s);
});

test.for([
  ['missing', rmSync],
  ['damaged', (file) => writeFileSync(file, 'junk')],
])('with a %s tarball, the rest comes back and the loss is named', async ([, spoil]) => {
  const { repo, tree, tarball } = await archived();
  spoil(tarball);
  const { missing, notes } = await restoreTree('work', { repo });
  expect(missing).toEqual(['.env']);
  expect(notes.join()).toContain(tarball);
  expect(read(tree, 'README.md')).toBe('edited\n');
});

test('a restore that lacks an object fails, and leaves no half of a tree', async () => {
  const { repo, archive } = await archived();
  const oid = head(repo, `${archive}:README.md`);
  rmSync(join(repo, '.git/objects', oid.slice(0, 2), oid.slice(2)));
  await expect(restoreTree('work', { repo })).rejects.toThrow(oid);
  expect(readdirSync(join(repo, '.worktrees'))).toEqual([]);
});

describe('remove --discard', () => {
  test('makes no archive and deletes the branch, yet can be undone', async () => {
    const { repo, tree } = dueTree();
    commit(tree, { 'a.txt': 'committed\n' });
    write(tree, { 'README.md': 'edited\n', '.env': 'KEY=1\n' });
    const before = stateOf(tree);
    expect(await removeTree('work', { repo, discard: true })).toMatchObject({
      archive: null,
      branch_deleted: true,
      lost: [],
    });
    collectGarbage(repo);
    await restoreTree('work', { repo });
    expect(stateOf(tree)).toEqual(before);
  });

  test('is the only way past an obstacle, and names what it gives up', async () => {
    const { repo, tree } = dueTree({ settings: ['archive_max_file_mb: 1'] });
    write(tree, { 'big.bin': Buffer.alloc(1_100_000), 'inner/notes': 'mine\n' });
    git(tree, 'init', '-q', 'inner');
    await expect(removeTree('work', { repo })).rejects.toThrow('inner is a git repository');
    const { lost } = await removeTree('work', { repo, discard: true });
    expect(lost.join()).toMatch(/inner is a git repository.*big\.bin/);
    expect((await restoreTree('work', { repo })).notes.join()).toContain('big.bin');
    expect(read(tree, 'inner/notes')).toBe('mine\n');
    expect(existsSync(join(tree, 'big.bin'))).toBe(false);
  });

  test('in a conflicted rebase keeps the files as they were, and the autostash', async () => {
    const { repo, tree } = dueTree();
    commit(repo, { 'README.md': 'theirs\n' });
    commit(tree, { 'README.md': 'ours\n' });
    sh(tree, 'echo stashed >src/app.txt; git rebase --autostash main || true');
    const stash = sh(tree, 'cat "$(git rev-parse --git-path rebase-merge/autostash)"').trim();
    const before = filesIn(tree);
    await removeTree('work', { repo, discard: true });
    collectGarbage(repo);
    await restoreTree('work', { repo });
    expect(filesIn(tree)).toEqual(before);
    expect(git(repo, 'show', `${stash}:src/app.txt`)).toBe('stashed');
  });
});

test('conflicts keep a registration whose folder is gone', async () => {
  const { repo, tree } = dueTree();
  commit(repo, { 'README.md': 'theirs\n' });
  commit(tree, { 'README.md': 'ours\n' });
  sh(tree, 'git merge --squash main || rm -r "$PWD"');
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ action: 'keep-in-progress' }]);
});
