import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { adoptTree, createTree, getTree } from '../../src/index.ts';
import { nextRun } from '../fixtures/faults/scenarios.ts';
import { atEachStep, changesSomething, TIMEOUT } from '../fixtures/faults/steps.ts';
import { foreignTree } from '../fixtures/repos/foreign.ts';
import { adminDir, git, makeRepo } from '../fixtures/repos/git.ts';
import { stateOf } from '../fixtures/repos/state.ts';
import { read, write } from '../fixtures/scratch.ts';

test.for(['kill', 'fail'])('an adoption loses nothing at any step: %s', { timeout: TIMEOUT }, async (action) => {
  const repo = makeRepo({ files: { 'package.json': '{"name": "app"}' } });
  const [from, to] = [foreignTree(repo, join(process.env.HOME, 'work')), join(repo, '.worktrees/work')];
  const registration = adminDir(from);
  write(from, { '.git': `gitdir: ${relative(from, registration)}\n`, 'node_modules/.bin/tool': from });
  const before = stateOf(from);
  const scenario = { repo, args: ['worktree', 'adopt', from] };
  const where = (step) => action === 'kill' || /^rename /.test(step);
  await atEachStep(scenario, { action }, { where, always: changesSomething, sample: 3 }, async (result) => {
    if (action === 'kill') expect(result.signal).toBe('SIGKILL');
    git(repo, 'worktree', 'prune');
    // Any command that changes something will do.
    await createTree({ repo, name: 'next' });
    expect([existsSync(from), existsSync(join(registration, 'locked'))]).toEqual([!existsSync(to), false]);
    if (existsSync(from)) {
      expect(stateOf(from)).toEqual(before);
      await adoptTree(from, { repo });
    }
    expect(stateOf(to)).toEqual(before);
    expect(await getTree('work', { repo })).toMatchObject({ path: to, branch: 'theirs' });
    if (action === 'kill') expect(read(to, 'node_modules/.bin/tool')).toBe(to);
    await nextRun(repo);
  });
});
