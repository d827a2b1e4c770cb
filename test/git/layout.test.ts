import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createTree, listTrees, pruneTrees, restoreTree, sweepTrees } from '../../src/index.ts';
import { hasRelativeWorktrees } from '../fixtures/faults/abilities.ts';
import { dirtyTree } from '../fixtures/faults/scenarios.ts';
import { addTree, collectGarbage, commit, git, head, makeRepo, refsUnder } from '../fixtures/repos/git.ts';
import { dueAtOnce, expectRoundTrip, filesIn, stateOf } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const moved = (from, to) => {
  renameSync(from, to);
  return to;
};

/** Each gives the folder to run in, the one that must get `.worktrees/`, and, if that is no checkout, one that is. */
const layouts = {
  'a subfolder': (repo) => [join(repo, 'src'), repo],
  'the git directory': (repo) => [join(repo, '.git/refs'), repo],
  'an external worktree'(repo) {
    const external = scratch();
    git(repo, 'worktree', 'add', '-q', '--detach', external);
    return [external, repo];
  },
  'a symbolic link'(repo) {
    symlinkSync(repo, `${repo}-link`);
    return [`${repo}-link/src`, repo];
  },
  'a path with spaces, quotes and accents': (repo) => Array(2).fill(moved(repo, `${repo} it's "é" $x`)),
  'a repository below a folder called .worktrees'(repo) {
    return Array(2).fill(moved(repo, join(write(makeRepo(), { '.worktrees/x': '' }), '.worktrees/inner')));
  },
  'a bare repository'(repo) {
    git(repo, 'clone', '-q', '--bare', '.', `${repo}.git`);
    return [`${repo}.git`, `${repo}.git`, `${repo}.git/.worktrees/first`];
  },
  'a checkout of a bare repository in .bare'(repo) {
    const root = write(scratch(), { '.git': 'gitdir: ./.bare\n' });
    git(repo, 'clone', '-q', '--bare', '.', join(root, '.bare'));
    git(root, 'worktree', 'add', '-q', 'main', 'main');
    return [join(root, 'main'), root, join(root, 'main')];
  },
  'a separate git directory'(repo) {
    git(repo, 'init', '-q', '--separate-git-dir', `${repo}-store`);
    return [repo, repo];
  },
  'a submodule'(repo) {
    const outer = makeRepo();
    git(outer, 'submodule', 'add', '-q', repo, 'lib');
    return [join(outer, 'lib/src'), join(outer, 'lib')];
  },
};

test.for(Object.keys(layouts))('from %s there is one .worktrees, and a tree makes the round trip', async (name) => {
  const [from, root, checkout = root] = layouts[name](makeRepo());
  const first = await createTree({ repo: from, name: 'first' });
  const second = await createTree({ repo: join(first.path, 'src'), name: 'second' });
  expect([first.path, second.path]).toEqual(['first', 'second'].map((one) => join(root, '.worktrees', one)));
  git(first.path, 'worktree', 'lock', '.');
  dueAtOnce();
  await expectRoundTrip(from, write(second.path, { 'README.md': 'edited\n' }), 'archive-remove');
  expect(git(checkout, 'status', '--porcelain')).toBe('');
});

describe('.worktrees as a symbolic link', () => {
  test('to a folder of its own works, and is ignored', async () => {
    const [repo, disk] = [makeRepo(), scratch()];
    symlinkSync(disk, join(repo, '.worktrees'));
    const { path } = await createTree({ repo, name: 'work' });
    expect(path).toBe(join(disk, 'work'));
    expect(git(repo, 'status', '--porcelain')).toBe('');
    dueAtOnce();
    await expectRoundTrip(repo, write(path, { 'new.txt': 'new' }), 'archive-remove');
  });

  test.for(['.', '..', '.git/worktrees'])('to %s is refused', async (target) => {
    const repo = makeRepo();
    mkdirSync(join(repo, '.git/worktrees'));
    symlinkSync(target, join(repo, '.worktrees'));
    await expect(pruneTrees({ repo })).rejects.toThrow('which holds other things');
  });
});

test('things in .worktrees that are not our worktrees are reported and never touched', async () => {
  const repo = makeRepo();
  const trees = dirname(addTree(repo, 'unlinked'));
  rmSync(join(trees, 'unlinked/.git'));
  write(trees, { 'plain/notes.txt': 'notes', file: 'text', 'broken/.git': 'gitdir: /nowhere\n' });
  git(repo, 'clone', '-q', '.', join(trees, 'clone'));
  git(makeRepo(), 'worktree', 'add', '-q', '--detach', join(trees, 'foreign'));
  symlinkSync(repo, join(trees, 'link'));
  const before = [filesIn(trees, []), stateOf(repo)];
  dueAtOnce();
  const { sweep } = await pruneTrees({ repo: join(trees, 'plain') });
  expect(sweep.map(({ name, action }) => `${name} ${action}`).sort()).toEqual(
    readdirSync(trees).map((name) => `${name} skip-not-worktree`),
  );
  expect([filesIn(trees, []), stateOf(repo)]).toEqual(before);
});

describe('after a move', () => {
  test('of the repository, trees are listed as they are and then repaired, from inside one too', async () => {
    const old = makeRepo();
    const before = stateOf(dirtyTree(old));
    const repo = moved(old, `${old}-moved`);
    const tree = join(repo, '.worktrees/work');
    const link = read(tree, '.git');
    expect((await listTrees({ repo })).trees).toMatchObject([{ path: tree, branch: 'hermes/work' }]);
    expect(read(tree, '.git')).toBe(link);
    await pruneTrees({ repo: tree });
    git(repo, 'worktree', 'prune');
    expect(stateOf(tree)).toEqual(before);
    dueAtOnce();
    await expectRoundTrip(repo, tree, 'archive-remove');
  });

  test('of the folder around it, external worktrees that went along are repaired, not unregistered', async () => {
    const old = scratch();
    const places = ['repo/.tool/trees/inside', 'beside'];
    const repo = moved(makeRepo(), join(old, 'repo'));
    for (const place of places) git(repo, 'worktree', 'add', '-q', '--detach', join(old, place));
    const before = places.map((place) => stateOf(join(old, place)));
    moved(old, `${old}-moved`);
    dueAtOnce();
    await pruneTrees({ repo: `${old}-moved/repo` });
    expect(places.map((place) => stateOf(`${old}-moved/${place}`))).toEqual(before);
  });

  test('of a tree by hand, it is found under its new name', async () => {
    const repo = makeRepo();
    const tree = moved(dirtyTree(repo), join(repo, '.worktrees/renamed'));
    dueAtOnce();
    await expectRoundTrip(repo, tree, 'archive-remove');
  });

  test('a tree that is locked by a live session is not relinked', async () => {
    const old = makeRepo();
    git(old, 'worktree', 'lock', '--reason', 'hermes pid=1 start=1 host=elsewhere.invalid', addTree(old, 'work'));
    const repo = moved(old, `${old}-moved`);
    await pruneTrees({ repo });
    expect(read(repo, '.worktrees/work/.git')).toBe(`gitdir: ${old}/.git/worktrees/work\n`);
  });

  test.skipIf(!hasRelativeWorktrees)('relative links need no repair', async () => {
    const old = makeRepo();
    git(old, 'config', 'worktree.useRelativePaths', 'true');
    dirtyTree(old);
    const repo = moved(old, `${old}-moved`);
    dueAtOnce();
    await expectRoundTrip(repo, join(repo, '.worktrees/work'), 'archive-remove');
  });
});

test("a copy of a repository touches neither the original's trees nor its own copies of them", async () => {
  const repo = makeRepo();
  dirtyTree(repo);
  addTree(repo, 'clean');
  const copy = `${repo}-copy`;
  execFileSync('cp', ['-Rp', repo, copy]);
  const look = () => [filesIn(repo, []), filesIn(join(copy, '.worktrees'), [])];
  const before = look();
  dueAtOnce();
  expect((await pruneTrees({ repo: copy })).actions).toEqual([]);
  expect(look()).toEqual(before);
});

describe('a registration whose folder is missing', () => {
  function vanished(repo, tree, ...lock) {
    git(repo, 'worktree', 'add', '-q', '--detach', ...lock, tree);
    const tip = commit(tree, { 'only.txt': tree });
    git(write(tree, { 'staged.txt': 'staged' }), 'add', '.');
    rmSync(tree, { recursive: true });
    return tip;
  }
  const registered = (repo) => readdirSync(join(repo, '.git/worktrees'));

  test('has its HEAD and index saved; only prune drops an external one; a locked one stays', async () => {
    const repo = makeRepo();
    const tips = {
      inside: vanished(repo, join(repo, '.worktrees/inside')),
      outside: vanished(repo, join(scratch(), 'outside')),
    };
    vanished(repo, join(repo, '.worktrees/locked'), '--lock');
    vanished(repo, join(scratch(), 'usb'), '--lock');
    dueAtOnce();
    await sweepTrees({ repo });
    expect(registered(repo)).toEqual(['locked', 'outside', 'usb']);
    await pruneTrees({ repo });
    expect(registered(repo)).toEqual(['locked', 'usb']);
    collectGarbage(repo);
    for (const [name, tip] of Object.entries(tips)) {
      const { path } = await restoreTree(name, { repo });
      expect([head(path), git(path, 'show', ':staged.txt')]).toEqual([tip, 'staged']);
    }
  });

  test('keeps its name from a new tree', async () => {
    const repo = makeRepo();
    vanished(repo, join(repo, '.worktrees/work'));
    await expect(createTree({ repo, name: 'work' })).rejects.toThrow('is missing, but still registered');
    expect(refsUnder(repo, 'refs/heads')).toEqual(['refs/heads/main']);
  });
});
