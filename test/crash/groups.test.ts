// A prune saves several trees at a time, after the first.
import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { restoreTree } from '../../src/index.ts';
import { hermes } from '../fixtures/cli.ts';
import { dirtyTree, nextRun } from '../fixtures/faults/scenarios.ts';
import { runWithFault } from '../fixtures/faults/steps.ts';
import { sh, withGitShim } from '../fixtures/repos/archives.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce, stateOf } from '../fixtures/repos/state.ts';
import { read, writeConfig } from '../fixtures/scratch.ts';

const STEPS = ['b', 'c'].flatMap((name) => [
  `rename ./.worktrees/${name} ./.worktrees/.trash/*/${name} #1`,
  `rename ./.git/worktrees/${name} ./.git/hermes/journal/*/registration #1`,
]);

test.each(STEPS.flatMap((at) => ['kill', 'fail'].map((action) => [action, at])))(
  'each tree is whole or can be restored after a %s at %s',
  async (action, at) => {
    const repo = makeRepo();
    const trees = ['a', 'b', 'c'].map((name) => dirtyTree(repo, name));
    const before = trees.map((tree) => stateOf(tree));
    dueAtOnce();
    const { signal, exitCode } = await runWithFault(repo, ['worktree', 'prune'], { at, action });
    if (action === 'kill') expect(signal).toBe('SIGKILL');
    else
      expect([exitCode, trees.filter(existsSync).map((tree) => basename(tree))]).toEqual([
        1,
        [/\/([bc]) /.exec(at)[1]],
      ]);
    writeConfig('');
    await nextRun(repo);
    for (const tree of trees.filter((one) => !existsSync(one))) await restoreTree(basename(tree), { repo });
    expect(trees.map((tree) => stateOf(tree))).toEqual(before);
  },
);

test('trees that other threads read come back whole, and one that changes meanwhile stays', async () => {
  const repo = makeRepo();
  const trees = ['a', 'b', 'c', 'd', 'e', 'f'].map((name) => dirtyTree(repo, name));
  const [first, hidden, changing] = trees;
  // So many files make the threads worth starting.
  sh(first, 'mkdir node_modules; cd node_modules; seq 3100 | xargs touch');
  sh(hidden, 'git update-index --assume-unchanged feature.txt; echo hidden >feature.txt');
  const others = trees.filter((tree) => tree !== changing);
  const before = others.map((tree) => stateOf(tree));
  dueAtOnce();
  const meanwhile = `case "$*" in *worktrees/c\\ *--walk-reflogs*) echo late >'${changing}/feature.txt';; esac`;
  expect((await withGitShim(meanwhile, () => hermes(repo, ['worktree', 'prune']))).exitCode).toBe(0);
  expect(trees.filter(existsSync)).toEqual([changing]);
  expect(read(changing, 'feature.txt')).toBe('late\n');
  writeConfig('');
  for (const tree of others) await restoreTree(basename(tree), { repo });
  expect(others.map((tree) => stateOf(tree))).toEqual(before);
});
