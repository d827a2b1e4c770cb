// A prune saves several trees at a time, after the first.
import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { restoreTree } from '../../src/index.ts';
import { dirtyTree, nextRun } from '../fixtures/faults/scenarios.ts';
import { runWithFault } from '../fixtures/faults/steps.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce, stateOf } from '../fixtures/repos/state.ts';
import { writeConfig } from '../fixtures/scratch.ts';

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
