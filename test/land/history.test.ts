// Landing where trunk's history, or the repository's settings, could make the wrong thing land.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findLaneConflicts, landLanes, removeTree, restoreTree, runLanes, sweepTrees } from '../../src/index.ts';
import { until } from '../fixtures/cli.ts';
import { runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { addTree, age, commit, git, makeRepo, squash } from '../fixtures/repos/git.ts';
import { ownStateOf } from '../fixtures/repos/state.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const land = async (repo, lanes, options) =>
  statusesOf(await landLanes({ repo, lanes, acceptHooks: true, ...options }));
const onTrunk = (repo) =>
  git(repo, 'ls-tree', '--name-only', 'main')
    .split('\n')
    .filter((name) => /^[a-z]$/.test(name));

test("trunk's check applies though the main checkout is on a branch without it", async () => {
  const repo = makeRepo();
  git(repo, 'branch', 'old');
  commit(repo, { '.hermes/worktrees.yaml': 'check: "! test -e a -a -e b"' });
  for (const name of ['a', 'b']) commit(addTree(repo, name), { [name]: '' });
  git(repo, 'checkout', '-q', 'old');
  expect(await land(repo, ['a', 'b'])).toEqual({ a: 'landed', b: 'check-failed' });
});

test.each(['mkdir -p build', 'mkdir -p build; touch build/lib'])(
  "one lane's build, in a folder of setup's, cannot pass the next: %s",
  async (setup) => {
    const settings = `setup: ${setup}\ncheck: cp src/* build/ && test -s build/lib`;
    const repo = makeRepo({ files: { '.hermes/worktrees.yaml': settings, '.gitignore': 'build/', 'src/lib': 'lib' } });
    commit(addTree(repo, 'a'), { a: '' });
    const tree = addTree(repo, 'b');
    git(tree, 'rm', '-q', 'src/lib');
    commit(tree, {});
    expect(await land(repo, ['a', 'b'])).toEqual({ a: 'landed', b: 'check-failed' });
  },
);

test('a need that was reverted stays so, also once its name is used again; after a reset a lane lands anew', async () => {
  const repo = makeRepo();
  await runShellLanes(repo, {
    a: 'echo a >a',
    b: { command: 'touch b', needs: 'a' },
    c: { command: 'echo c >a', needs: 'a' },
  });
  await land(repo, ['a']);
  git(repo, 'revert', '--no-edit', 'HEAD');
  await runShellLanes(repo, { a: 'touch z' });
  expect((await findLaneConflicts({ repo })).conflicts).toMatchObject([{ lanes: ['c', 'main'], files: ['a'] }]);
  expect([await land(repo, ['b', 'c']), onTrunk(repo)]).toEqual([{ b: 'landed', c: 'conflict' }, ['b']]);
  git(repo, 'reset', '-q', '--hard', 'HEAD^');
  await restoreTree('b', { repo });
  expect([await land(repo, ['b']), onTrunk(repo)]).toEqual([{ b: 'landed' }, ['b']]);
});

test('a rebase keeps a commit that trunk once had and reverted', async () => {
  const repo = makeRepo();
  const tree = addTree(repo, 'lane');
  const [first] = [commit(tree, { a: 'a' }), commit(tree, { b: 'b' })];
  git(repo, 'cherry-pick', '-x', first);
  git(repo, 'revert', '--no-edit', 'HEAD');
  await land(repo, ['lane'], { strategy: 'rebase' });
  expect(onTrunk(repo)).toEqual(['a', 'b']);
});

test("what was given up, or is not the lane's own, does not land by the way", async () => {
  const repo = makeRepo();
  await runShellLanes(repo, {
    gone: 'touch g',
    best: { command: 'touch $HERMES_TREE', attempts: 2 },
    edited: 'touch e',
  });
  await removeTree('gone', { repo });
  await land(repo, ['best.2']);
  write(repo, { '.worktrees/edited/e': 'by hand' });
  commit(repo, { s: 'dropped' });
  await runShellLanes(repo, { late: 'touch l' });
  git(repo, 'reset', '-q', '--hard', 'HEAD^');
  expect([await land(repo, 'all'), onTrunk(repo)]).toEqual([{ edited: 'blocked', late: 'blocked' }, []]);
  await land(repo, ['late'], { withBase: true });
  expect(onTrunk(repo)).toEqual(['l', 's']);
});

test('a lane whose need has lost its tree says how to land both', async () => {
  const repo = makeRepo();
  await runShellLanes(repo, { a: 'touch a', b: { command: 'touch b', needs: 'a' } });
  await removeTree('a', { repo });
  expect((await landLanes({ repo, lanes: 'all' })).lanes[0].reason).toMatch(/only by name: hermes land a b$/);
  expect(await land(repo, ['a', 'b'])).toEqual({ a: 'landed', b: 'landed' });
});

test('--all names the lanes that a sweep took, and no sweep takes one while it lands', async () => {
  const repo = makeRepo();
  await runShellLanes(repo, { swept: 'touch s' });
  age(join(repo, '.worktrees/swept'), 100);
  await sweepTrees({ repo });
  await runShellLanes(repo, { old: 'touch o' });
  const [tree, signals, notices] = [age(join(repo, '.worktrees/old'), 100), scratch(), []];
  const check = [`touch ${signals}/begun; until test -e ${signals}/swept; do sleep 0.05; done`];
  const landing = land(repo, 'all', { check, onNotice: ({ message }) => notices.push(message) });
  await until(() => existsSync(join(signals, 'begun')));
  const { preserved } = await sweepTrees({ repo }).finally(() => write(signals, { swept: '' }));
  expect(preserved).toContain('old: a landing is under way');
  expect([await landing, existsSync(tree)]).toEqual([{ old: 'landed' }, false]);
  expect(notices).toContain('Passed over 1 lane whose tree has been removed. To land by name: hermes land swept');
  expect(await land(repo, ['swept'])).toEqual({ swept: 'landed' });
});

test('a lane lands on needs that were squashed by hand, or landed one by one', async () => {
  const repo = makeRepo();
  await runShellLanes(repo, { a: 'echo a >a', b: 'echo b >b', c: { command: 'echo c | tee a >b', needs: ['a', 'b'] } });
  squash(repo, 'hermes/a');
  expect(await land(repo, 'all', { strategy: 'rebase' })).toMatchObject({
    a: 'already-landed',
    b: 'landed',
    c: 'landed',
  });
  expect([read(repo, 'a'), read(repo, 'b')]).toEqual(['c\n', 'c\n']);
});

test('a fix lands on a need that was squashed, and one that failed half way is continued', async () => {
  const allowed = join(scratch(), 'allowed');
  writeConfig(
    `agents: {sh: {command: [sh, -c, 'case $0 in *Resolve*) test -e ${allowed} && echo BC >g;; *) eval "$0";; esac', "{prompt}"]}}`,
  );
  const repo = makeRepo();
  const lanes = ['a', 'b', 'c'].map((name) => ({ name, prompt: `echo ${name} >g`, needs: name === 'a' ? [] : ['a'] }));
  await runLanes({ repo, lanes, defaults: { agent: 'sh' } });
  expect(await land(repo, 'all', { fix: true })).toEqual({ a: 'landed', b: 'landed', c: 'conflict' });
  expect((await landLanes({ repo, lanes: 'all' })).lanes[0].reason).toContain('an earlier fix is unfinished');
  write('/', { [allowed]: '' });
  expect([await land(repo, 'all', { fix: true }), read(repo, 'g')]).toEqual([{ c: 'landed' }, 'BC\n']);
});

test('a check or a command is never run with its secret blanked out', async () => {
  const repo = makeRepo();
  process.env.TEST_TOKEN = 'token-0123456789-abcdef';
  const lanes = {
    a: { command: 'touch a', check: `: ${process.env.TEST_TOKEN}` },
    b: `: ${process.env.TEST_TOKEN}; false`,
  };
  await runShellLanes(repo, lanes).finally(() => delete process.env.TEST_TOKEN);
  expect(await land(repo, ['a'])).toEqual({ a: 'blocked' });
  await expect(runLanes({ repo, resume: true, retryFailed: true })).rejects.toThrow('held a secret');
});

test('a fast-forward that fails half way is undone', async () => {
  const repo = makeRepo({ files: { '.gitattributes': '*.slow filter=slow', gone: 'gone' } });
  const tree = addTree(repo, 'lane');
  git(tree, 'rm', '-q', 'gone');
  commit(tree, { 'README.md': 'new', 'new/a': 'a', 'z.slow': 'z' });
  for (const [key, value] of Object.entries({ smudge: 'false', clean: 'cat', required: 'true' }))
    git(repo, 'config', `filter.slow.${key}`, value);
  const before = ownStateOf(write(repo, { 'src/app.txt': 'mine' }));
  expect([await land(repo, ['lane']), ownStateOf(repo)]).toEqual([{ lane: 'blocked' }, before]);
  git(repo, 'config', 'filter.slow.smudge', 'cat');
  expect([await land(repo, ['lane']), existsSync(join(repo, 'z.slow'))]).toEqual([{ lane: 'landed' }, true]);
});
