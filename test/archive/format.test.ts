import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { freeArchiveRef } from '../../src/archive/format.ts';
import { writeTarball } from '../../src/archive/tarball.ts';
import { listArchives, removeTree, restoreTree } from '../../src/index.ts';
import { dueTree, makeGitTree, messageJson, plumbArchive, sh } from '../fixtures/repos/archives.ts';
import { collectGarbage, commit, git, head, makeRepo } from '../fixtures/repos/git.ts';
import { filesIn, stateOf } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const DIRTY = `echo staged >README.md; git add .; echo unstaged >README.md; rm src/app.txt; echo a >src/new
  echo run >run.sh; chmod +x run.sh; ln -s nowhere link`;

/** The trees of commits I and W, by plain git. */
function plumbTrees(tree) {
  const script = `git write-tree; export GIT_INDEX_FILE="$1"; git add -A; git write-tree`;
  const [indexTree, workTree] = sh(tree, script, join(scratch(), 'index')).split('\n');
  return { head: head(tree), indexTree, workTree };
}

test("an archive in Hermes Agent's format is listed and restores", async () => {
  const { repo, tree } = dueTree();
  commit(tree, { 'a.txt': 'committed\n' });
  sh(tree, DIRTY);
  const before = stateOf(tree);
  const meta = { path: '/on/another/machine/work', skipped_untracked: [{ path: 'big.bin', bytes: 1e9 }] };
  plumbArchive(repo, 'work', { ...plumbTrees(tree), meta });
  sh(repo, 'git worktree remove --force .worktrees/work; git branch -D hermes/work');
  collectGarbage(repo);
  expect(await listArchives({ repo })).toMatchObject([{ name: 'work', created: 1_700_000_000, staged: true }]);
  expect((await restoreTree('work', { repo })).notes.join()).toContain('big.bin');
  expect(stateOf(tree)).toEqual(before);
});

test('an archive has the documented format', async () => {
  const { repo, tree } = dueTree();
  commit(tree, { 'a.txt': 'committed\n' });
  sh(tree, `${DIRTY}; echo KEY=1 >.env`);
  const { head: tip, indexTree, workTree } = plumbTrees(tree);
  const { archive, undo, tarball } = await removeTree('work', { repo });

  expect(archive).toBe('refs/hermes/archive/work');
  const index = head(repo, `${archive}^2`);
  const shape = (revision) => git(repo, 'log', '-1', '--format=%T%n%P%n%an <%ae>%n%cn <%ce>', revision).split('\n');
  const person = 'Hermes worktree archive <hermes-archive@localhost>';
  expect(shape(archive)).toEqual([workTree, `${tip} ${index}`, person, person]);
  expect(shape(index)).toEqual([indexTree, tip, person, person]);
  expect(git(repo, 'log', '-1', '--format=%B', archive)).toMatch(/^hermes worktree archive: work\n\n\{/);
  const created = Number(git(repo, 'log', '-1', '--format=%ct', archive));
  const common = { version: 1, name: 'work', path: tree, branch: 'hermes/work', head: tip, created };
  const varying = { reason: expect.stringContaining('changed'), created_ms: expect.closeTo(created * 1000, -4) };
  expect(messageJson(repo, archive)).toEqual({
    ...common,
    ...varying,
    repo_root: repo,
    index_commit: index,
    skipped_untracked: [],
    filters: 'through',
    tarball,
    tarball_sha256: createHash('sha256').update(readFileSync(tarball)).digest('hex'),
  });
  expect(undo).toMatch(/^refs\/hermes\/undo\/work--\d{8}T\d{6}-[0-9a-f]{6}$/);
  expect(messageJson(repo, undo)).toEqual({ ...common, ...varying, kind: 'tree', pinned: [], archive });
  expect(dirname(tarball)).toBe(join(process.env.HERMES_HOME, 'archive/worktree-prune'));
  expect(statSync(tarball).mode & 0o777).toBe(0o600);
  expect(sh(repo, 'tar -tzf "$1"', tarball)).toBe('.env\n');
  git(repo, 'fsck', '--strict');
});

test('the scratch files of a tree that had only untracked ones can be read with tar', async () => {
  const { repo, tree } = dueTree();
  const files = { 'notes/café.txt': 'mine\n', [`${'long'.repeat(40)}.txt`]: 'too\n' };
  write(tree, files);
  const { tarball } = await removeTree('work', { repo });
  const out = scratch();
  sh(out, 'tar -xzf "$1"', tarball);
  for (const [name, text] of Object.entries(files)) expect(read(out, name)).toBe(text);
});

test('an archive never takes the name of another', () => {
  const taken = [];
  for (const name of ['a', 'a', 'A']) taken.push(freeArchiveRef(name, Date.UTC(2030, 0, 2, 3, 4, 5), taken));
  expect(taken).toEqual(
    ['a', 'a--20300102T030405', 'A--20300102T030405-2'].map((name) => `refs/hermes/archive/${name}`),
  );
});

describe('a malformed archive writes nothing outside its tree', () => {
  /** `outside` lies three folders above a tree while it is being filled, and holds one file. */
  function setUp() {
    const repo = makeRepo();
    const outside = write(join(repo, 'outside'), { kept: 'kept' });
    const add = (name, work, rest = {}) =>
      plumbArchive(repo, name, {
        head: head(repo),
        indexTree: head(repo, 'HEAD^{tree}'),
        workTree: makeGitTree(repo, work),
        ...rest,
      });
    return { repo, outside, add };
  }
  const UP = '../../../outside';
  const UNSAFE = /not a safe path|not a folder/;

  test('through its files or its state', async () => {
    const { repo, outside, add } = setUp();
    const link = { link: outside };
    add('dots', { '..': { '..': { '..': { outside: { new: 'x' } } } } });
    add('dotgit', { src: { '.GIT': { config: 'x' } } });
    add('through', [
      ['a', link],
      ['a', { new: 'x' }],
    ]);
    add('onto', [
      ['a', { link: join(outside, 'kept') }],
      ['a', 'x'],
    ]);
    add('folders', {}, { state: { folders: [`${UP}/new`] } });
    add('linked-folders', { a: link }, { state: { folders: ['a/new'] } });
    add('intent', {}, { state: { intent_to_add: [[`${UP}/new`, '100644']] } });
    add('copies', { src: link }, { state: { from_main: ['src/app.txt'] } });
    add('filtered', { src: link }, { state: { filtered: ['src/app.txt'] } });
    add(
      'modes',
      { a: link },
      {
        state: {
          root_mode: 0o755,
          modes: [
            ['a', 0],
            ['a/kept', 0],
            [`${UP}/kept`, 0],
          ],
        },
      },
    );
    const before = filesIn(repo, ['.git', '.worktrees']);
    for (const name of ['dots', 'dotgit', 'through', 'folders', 'linked-folders', 'intent', 'copies', 'filtered']) {
      await expect(restoreTree(name, { repo }), name).rejects.toThrow(UNSAFE);
    }
    await restoreTree('onto', { repo });
    await restoreTree('modes', { repo });
    expect(filesIn(repo, ['.git', '.worktrees'])).toEqual(before);
    expect(readdirSync(join(repo, '.worktrees'))).toEqual(['modes', 'onto']);
  });

  test('through its tarball', async () => {
    const { repo, outside, add } = setUp();
    const source = join(outside, 'kept');
    const link = join(scratch(), 'link');
    symlinkSync(outside, link);
    const cases = {
      up: [{ name: `${UP}/new`, source }],
      link: [
        { name: 'a', source: link },
        { name: 'a/new', source },
      ],
    };
    for (const [name, items] of Object.entries(cases)) {
      const tarball = join(process.env.HERMES_HOME, 'archive/worktree-prune', `${name}.tar.gz`);
      const meta = { tarball, tarball_sha256: await writeTarball(tarball, items) };
      add(name, {}, { meta, state: { private: items.map((item) => item.name) } });
      await expect(restoreTree(name, { repo })).rejects.toThrow(UNSAFE);
    }
    expect(readdirSync(outside)).toEqual(['kept']);
  });

  test('through its name, path or branch', async () => {
    const { repo, outside, add } = setUp();
    add('first', { a: { link: outside } });
    await restoreTree('first', { repo });
    for (const [at, name] of ['../outside/new', 'first/a/new', 'first/new'].entries()) {
      add(`named${at}`, {}, { meta: { name, path: join(outside, 'new'), branch: '--force' } });
      const { path, branch } = await restoreTree(`named${at}`, { repo });
      expect([dirname(path), branch]).toEqual([join(repo, '.worktrees'), null]);
    }
    expect(readdirSync(outside)).toEqual(['kept']);
  });

  test('and one of a later version, or with a damaged state, is refused', async () => {
    const { repo, add } = setUp();
    add('later', {}, { meta: { version: 2 } });
    add('damaged', {}, { state: { folders: 'abc' } });
    await expect(restoreTree('later', { repo })).rejects.toThrow('format version 2');
    await expect(restoreTree('damaged', { repo })).rejects.toThrow(/damaged.*folders/);
    expect(existsSync(join(repo, '.worktrees/damaged'))).toBe(false);
  });
});
