import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { createTree, pruneTrees, readTreeLog, removeTree, restoreTree, sweepTrees } from '../../src/index.ts';
import { bin, hermes, until } from '../fixtures/cli.ts';
import { dirtyTree, expectTidy, namesIn, scenarios } from '../fixtures/faults/scenarios.ts';
import { runWithFault, TIMEOUT } from '../fixtures/faults/steps.ts';
import { addTree, branches, git, makeClone, makeRepo, refsUnder } from '../fixtures/repos/git.ts';
import { dueAtOnce, stateOf } from '../fixtures/repos/state.ts';
import { read, scratch, writeConfig } from '../fixtures/scratch.ts';

const times = (length, make) => Promise.all(Array.from({ length }, (_, at) => make(at)));
const failures = (results) => results.filter(({ exitCode }) => exitCode !== 0).map(({ stderr }) => stderr);

test('64 launches make 64 trees, and no orphan branch', { timeout: TIMEOUT }, async () => {
  const { repo } = makeClone();
  const config = read(repo, '.git/config');
  const work = 'echo $HERMES_PORT >port && git add port && git commit -qm Work';
  const results = await times(64, () => hermes(repo, ['-w', '--', 'sh', '-c', work]));
  expect(failures(results)).toEqual([]);
  await until(() => sweepTrees({ repo, fetch: false }));

  const trees = git(repo, 'worktree', 'list', '--porcelain').match(/(?<=^worktree ).*\.worktrees.*/gm);
  expect(new Set(trees.map((tree) => read(tree, 'port'))).size).toBe(64);
  expect(branches(repo)).toEqual([...trees.map((tree) => `hermes/${basename(tree)}`).sort(), 'main']);
  expect(git(repo, 'rev-list', '--count', '--branches', '^main')).toBe('64');
  expect(read(repo, '.git/config')).toBe(config);
  expect(git(repo, 'status', '--porcelain')).toBe('');
  await expectTidy(repo);
});

test('of several creations of one name, one wins and is whole', async () => {
  const { repo, args, verify } = await scenarios.create();
  const results = await times(4, () => hermes(repo, args));
  expect(failures(results)).toEqual(Array(3).fill(expect.stringMatching(/already exists|is being created/)));
  await verify();
});

test('creations in one process do not clear up after one another', async () => {
  const repo = makeRepo();
  const trees = await times(8, (at) => createTree({ repo, name: 'a'.repeat(at + 1) }));
  expect(trees.map(({ path }) => git(path, 'status', '--short', '--branch'))).toEqual(
    trees.map(({ branch }) => `## ${branch}`),
  );
  await expectTidy(repo);
});

test('sweeps at once handle each tree once', async () => {
  const repo = makeRepo();
  const names = ['a', 'b', 'c'];
  const before = names.map((name) => stateOf(dirtyTree(repo, name)));
  addTree(repo, 'clean');
  dueAtOnce();
  expect(failures(await times(3, (at) => hermes(repo, ['worktree', at ? 'prune' : 'sweep'])))).toEqual([]);
  // Each may have taken another's git for a user of the tree.
  await pruneTrees({ repo });
  expect((await readTreeLog({ repo })).map(({ name }) => name).sort()).toEqual([...names, 'clean']);
  expect(refsUnder(repo, 'refs/hermes/archive')).toEqual(names.map((name) => `refs/hermes/archive/${name}`));
  await expectTidy(repo);

  const restores = await times(6, (at) => hermes(repo, ['worktree', 'restore', names[at % 3]]));
  expect(failures(restores)).toEqual(Array(3).fill(expect.stringContaining('already exists')));
  expect(names.map((name) => stateOf(join(repo, '.worktrees', name)))).toEqual(before);
});

test('removals of one tree at once save it once', async () => {
  const { repo, verify } = await scenarios['remove a dirty tree']();
  const results = await Promise.allSettled([removeTree('work', { repo }), removeTree('work', { repo })]);
  expect(results.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  expect(refsUnder(repo, 'refs/hermes/archive')).toHaveLength(1);
  await verify();
});

test.for([
  ['filled', 'git read-tree --reset #1'],
  ['moved into place', 'rename ./.worktrees/.hermes-staging-*/work ./.worktrees/work #1'],
  ['unlocked', 'rm ./.git/worktrees/work/locked #1'],
])('a prune takes no new tree before it is %s', async ([, at]) => {
  const { repo, args, tree, verify } = await scenarios.create();
  dueAtOnce();
  const report = join(scratch(), 'report');
  const script = `"${process.execPath}" "${bin}" worktree prune --json >"${report}"`;
  const { exitCode, stderr } = await runWithFault(repo, args, { at, action: 'script', script });
  expect(exitCode, stderr).toBe(0);
  expect(JSON.parse(read(report))).toMatchObject({ actions: [], errors: [] });
  expect(existsSync(tree)).toBe(true);
  writeConfig('');
  await verify();
});

test('sweeps during restores leave each tree whole or saved', async () => {
  const repo = makeRepo();
  const names = ['a', 'b'];
  const before = names.map((name) => stateOf(dirtyTree(repo, name)));
  dueAtOnce();
  await pruneTrees({ repo });
  const commands = names.flatMap((name) => [['restore', name], ['prune']]);
  expect(failures(await Promise.all(commands.map((args) => hermes(repo, ['worktree', ...args]))))).toEqual([]);
  for (const [at, name] of names.entries()) {
    if (!namesIn(repo, '.worktrees').includes(name)) await restoreTree(name, { repo });
    expect(stateOf(join(repo, '.worktrees', name))).toEqual(before[at]);
  }
  await expectTidy(repo);
});
