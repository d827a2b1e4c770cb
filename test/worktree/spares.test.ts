import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import {
  createTree,
  listArchives,
  listTrees,
  pruneTrees,
  readTreeLog,
  removeTree,
  restoreTree,
  runTask,
  sweepTrees,
  warmTrees,
} from '../../src/index.ts';
import { hermes, hermesJson, occupant, until } from '../fixtures/cli.ts';
import { gate } from '../fixtures/gateway.ts';
import { sh, withGitShim } from '../fixtures/repos/archives.ts';
import { adminDir, branches, commit, git, head, makeClone, makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce, filesIn, listed, stateOf } from '../fixtures/repos/state.ts';
import { expectNoTrees, isRunning, useModel } from '../fixtures/runs.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const acceptHooks = true;
const oneSpare = async (repo) => (await warmTrees({ repo, count: 1, acceptHooks })).spares[0];
const lapse = (tree) => write(adminDir(tree), { 'hermes-holds/spare.json': '{"reason":"a spare","until":1}' });

/** A repository whose setup counts its runs. */
function withSetup(command = 'true', more = '') {
  const log = join(write(scratch(), { log: '' }), 'log');
  const settings = `setup:\n- echo $HERMES_TREE >> '${log}'\n- ${command}\n${more}`;
  const repo = makeRepo({ files: { '.hermes/worktrees.yaml': settings, 'tools/prepare.sh': 'true\n' } });
  return { repo, runs: () => read(log).split('\n').length - 1 };
}

test('a launch takes a spare, which is then what a new tree of the fetched trunk would be', async () => {
  const { repo, upstream } = makeClone();
  const spare = await oneSpare(repo);
  sh(upstream, 'git rm -q README.md; echo new >src/app.txt; mkdir -p a/b; echo x >a/b/run; chmod +x a/b/run');
  const tip = commit(upstream, {});
  git(upstream, 'push', '-q', 'origin', 'main');
  git(repo, 'fetch', '-q');

  const taken = await createTree({ repo });
  expect(taken).toMatchObject({ ...spare, head: tip, branch: `hermes/${spare.name}`, lock: null });
  const fresh = await createTree({ repo });
  expect(fresh.name).not.toBe(spare.name);
  expect([head(taken.path), git(taken.path, 'status', '--porcelain')]).toEqual([tip, '']);
  expect(filesIn(taken.path)).toEqual(filesIn(fresh.path));
  expect(await removeTree(spare.name, { repo })).toMatchObject({ reason: 'clean, no commits of its own' });
});

test('simultaneous launches each get a tree of their own, and every spare is used', async () => {
  const repo = makeRepo();
  const { spares } = await hermesJson(repo, ['worktree', 'warm', '3']);
  expect((await hermesJson(repo, ['worktree', 'warm', '2'])).created).toEqual([]);
  const launch = async () => (await hermes(repo, ['-w', '--', 'sh', '-c', 'echo $HERMES_TREE'])).stdout;
  const names = await Promise.all(Array.from({ length: 5 }, launch));
  expect(new Set(names).size).toBe(5);
  expect(names).toEqual(expect.arrayContaining(spares.map(({ name }) => name)));
  expectNoTrees(repo);
});

test('a named or sparse tree is never a spare', async () => {
  const repo = makeRepo();
  const spare = await oneSpare(repo);
  for (const request of [{ name: 'mine' }, { sparse: ['src'] }]) await createTree({ repo, ...request });
  expect(await listed(repo, spare.path)).toMatchObject({ reason: 'held: a spare, for 6d more' });
});

describe('setup', () => {
  test.for([
    ['nothing changed', {}, 1],
    ['source changed', { 'src/app.txt': 'new' }, 1],
    ['a lock file changed', { 'packages/a/package-lock.json': '{}' }, 2],
    ['a script that it names changed', { 'tools/prepare.sh': ':\n' }, 2],
    ['one of setup_inputs changed', { 'schema/user.proto': '' }, 2],
  ])('where %s', async ([, files, expected]) => {
    const { repo, runs } = withSetup('sh ./tools/prepare.sh', "setup_inputs: '*.proto'");
    const spare = await oneSpare(repo);
    expect(runs()).toBe(1);
    commit(repo, files);
    expect((await createTree({ repo, acceptHooks })).name).toBe(spare.name);
    expect(runs()).toBe(expected);
  });

  test('runs at the launch if it was not approved before', async () => {
    const { repo, runs } = withSetup();
    await warmTrees({ repo, count: 1 });
    expect(runs()).toBe(0);
    await createTree({ repo, acceptHooks });
    expect(runs()).toBe(1);
  });

  test('that starts a server runs again, and no server waits with the spare', async () => {
    const pid = join(scratch(), 'pid');
    const { repo, runs } = withSetup(`test -e '${pid}' || { sleep 600 & echo $! >'${pid}'; }`);
    await oneSpare(repo);
    expect(isRunning(Number(read(pid)))).toBe(false);
    await createTree({ repo, acceptHooks });
    expect(runs()).toBe(2);
  });

  test('that fails leaves no spare, and says so in the log', async () => {
    const { repo } = withSetup('touch half; exit 3');
    await expect(warmTrees({ repo, count: 2, acceptHooks })).rejects.toThrow(/prepare a spare.*exited with 3/);
    expectNoTrees(repo);
    expect((await readTreeLog({ repo })).at(-1)).toMatchObject({ by: 'warm', action: 'error' });
  });
});

test('included files are as the main checkout has them at the launch', async () => {
  const files = { '.gitignore': '.env\n*.db\nlocal/\n', '.worktreeinclude': '.env\n*.db\nlocal/\n' };
  const repo = write(makeRepo({ files }), { '.env': 'A=1', 'old.db': '', 'local/deep/a': '1' });
  const spare = await oneSpare(repo);
  sh(repo, 'echo A=2 >.env; mv old.db new.db; echo 2 >local/deep/a');
  expect((await createTree({ repo })).name).toBe(spare.name);
  expect(filesIn(spare.path)).toEqual(filesIn((await createTree({ repo })).path));
});

test('an included file that changes while a spare is being made is copied again', async () => {
  const repo = write(makeRepo({ files: { '.worktreeinclude': '.env\n' } }), { '.env': 'OLD=1' });
  const onNotice = ({ message }) => message.startsWith('Running') && write(repo, { '.env': 'NEW=1' });
  write(repo, { '.hermes/worktrees.yaml': 'setup: "true"' });
  await warmTrees({ repo, count: 1, acceptHooks, onNotice });
  expect(read((await createTree({ repo, acceptHooks })).path, '.env')).toBe('NEW=1');
});

describe('whatever has happened since the spare was made, a launch gets what a new checkout gives', () => {
  const SUBMODULE = 'git init -q ../lib; git -C ../lib commit -q --allow-empty -m One; git submodule -q add ../lib';
  test.for([
    [
      'a submodule moves',
      SUBMODULE,
      'git submodule -q update --init',
      'git -C ../lib commit -q --allow-empty -m Two; git -C lib pull -q',
    ],
    ['an included folder gains a tracked file', 'mkdir x.db; touch x.db/a', 'true', 'touch x.db/b; git add -f x.db/b'],
    [
      'a folder that setup made comes to be tracked',
      ':',
      'mkdir y.db && touch y.db/a; true',
      'mkdir y.db; touch y.db/b; git add -f y.db/b',
    ],
    ['a secret is no longer ignored', 'echo key >src/.gitignore', 'test ! -d src || touch src/key', 'git rm -rq src'],
    ['a real file replaces a placeholder', ':', 'test -f .env || echo A=0 >.env', 'echo A=1 >.env'],
    ['setup cannot run twice', ':', 'mkdir node_modules', 'touch yarn.lock'],
    ['a folder becomes a file', ':', 'true', 'git rm -rq src; touch src'],
  ])('%s', async ([, before, setup, since]) => {
    const repo = makeRepo({
      files: { '.worktreeinclude': '.env\n*.db\n', '.hermes/worktrees.yaml': `setup: "${setup}"` },
    });
    sh(repo, before);
    commit(repo, {});
    await oneSpare(repo);
    sh(repo, since);
    commit(repo, {});
    const look = async (name) => {
      const { path } = await createTree({ repo, name, acceptHooks });
      return [git(path, 'status', '--porcelain'), filesIn(path)];
    };
    expect(await look()).toEqual(await look('fresh'));
  });
});

test('spares that do not suit a given base stay, and those that no longer suit trunk go at the next sweep', async () => {
  const repo = makeRepo();
  await warmTrees({ repo, count: 2 });
  const held = async () => (await listTrees({ repo })).trees.filter(({ reason }) => reason.startsWith('held'));
  commit(repo, { '.gitattributes': '* eol=crlf\n' });
  await createTree({ repo, base: 'main' });
  expect(await held()).toHaveLength(2);
  await createTree({ repo });
  const { sweep } = await sweepTrees({ repo });
  expect(sweep.map(({ action }) => action).sort()).toEqual(['remove', 'remove', 'skip-young', 'skip-young']);
});

describe('a spare is passed over, and left as it is, if', () => {
  test.for([
    ['a file was edited', 'echo mine >README.md', {}],
    ['a file was added', 'echo mine >notes.txt', {}],
    ['a commit was made', 'git commit -q --allow-empty -m Mine', {}],
    ['another branch is checked out', 'git switch -qc mine', {}],
    ['an included file was edited', 'echo MINE=1 >.env', { '.env': 'A=2' }],
    ['an ignored file was added', 'echo mine >data.db', {}],
    ['a file that setup wrote was edited', 'echo mine >made.txt', {}],
    ['it was made sparse', 'git sparse-checkout set other', {}],
    ['an edit hides behind a flag', 'git update-index --assume-unchanged README.md; echo mine >README.md', {}],
    ['a bisect is under way', 'git bisect start', {}],
  ])('%s', async ([, script, trunkFiles]) => {
    const files = { '.worktreeinclude': '.env\n', '.hermes/worktrees.yaml': 'setup: touch made.txt' };
    const repo = write(makeRepo({ files }), { '.env': 'A=1' });
    const spare = await oneSpare(repo);
    sh(spare.path, script);
    commit(repo, trunkFiles);
    const before = stateOf(spare.path);
    expect((await createTree({ repo })).name).not.toBe(spare.name);
    expect(stateOf(spare.path)).toEqual(before);
    expect(await listed(repo, spare.path)).toMatchObject({ code: 'skip-young' });
  });

  test('a process is in it, or an agent has been', async () => {
    const repo = makeRepo();
    const { spares } = await warmTrees({ repo, count: 2 });
    await occupant(spares[0].path);
    await useModel(() => ({ text: 'Nothing to do.' }));
    await runTask({ repo: spares[1].path, prompt: 'Look' });
    expect(spares.map(({ name }) => name)).not.toContain((await createTree({ repo })).name);
  });
});

describe('an unused spare', () => {
  test('outlasts every sweep while it is held, and then goes with no archive of what setup wrote', async () => {
    dueAtOnce();
    const { repo } = withSetup('echo made >generated.txt; echo A=1 >.env');
    const spare = await oneSpare(repo);
    expect((await pruneTrees({ repo })).sweep).toMatchObject([{ action: 'skip-live-lock' }]);
    lapse(spare.path);
    const before = stateOf(spare.path);
    expect((await sweepTrees({ repo })).sweep).toMatchObject([{ action: 'remove', reason: 'an unused spare' }]);
    expect([await listArchives({ repo }), branches(repo)]).toEqual([[], ['main']]);
    expect(stateOf((await restoreTree(spare.name, { repo })).path)).toEqual(before);
  });

  test.for([
    ['a file that setup wrote is edited', 'echo mine >src/build/deep/notes.db'],
    ['only the index is changed', 'git update-index --chmod=+x README.md'],
  ])('is archived like any tree once %s', async ([, script]) => {
    dueAtOnce();
    const { repo } = withSetup('mkdir -p src/build/deep; touch src/build/deep/notes.db');
    const spare = await oneSpare(repo);
    sh(spare.path, script);
    lapse(spare.path);
    expect((await sweepTrees({ repo })).sweep).toMatchObject([{ action: 'archive-remove' }]);
  });

  test('goes by name, or with warm 0, which keeps one that holds work', async () => {
    const repo = makeRepo();
    const [first, second, third] = (await warmTrees({ repo, count: 3 })).spares;
    write(third.path, { 'notes.txt': 'mine' });
    await removeTree(first.name, { repo });
    expect(await warmTrees({ repo, count: 0 })).toMatchObject({ spares: [], removed: [second.name] });
    expect(readdirSync(join(repo, '.worktrees'))).toEqual([third.name]);
  });

  test('is young again once it is taken', async () => {
    const repo = makeRepo();
    const spare = await oneSpare(repo);
    const made = statSync(spare.path).mtimeMs;
    expect((await createTree({ repo })).name).toBe(spare.name);
    expect(statSync(spare.path).mtimeMs).toBeGreaterThan(made);
  });
});

test('warm 0 also removes what a refill is making', async () => {
  const wait = gate();
  const repo = makeRepo({ files: { '.hermes/worktrees.yaml': JSON.stringify({ setup: wait.command }) } });
  const filling = warmTrees({ repo, count: 1, acceptHooks: true });
  await wait.reached();
  const emptying = warmTrees({ repo, count: 0 });
  // Time for it to find no spare, were it not to wait.
  await Promise.race([emptying, sleep(300)]);
  wait.open();
  expect(await emptying).toMatchObject({ spares: [], removed: (await filling).created });
});

test('warm replaces a spare that someone has worked in', async () => {
  const repo = makeRepo();
  const used = await oneSpare(repo);
  write(used.path, { 'notes.txt': 'mine' });
  expect((await oneSpare(repo)).name).not.toBe(used.name);
});

test('a hold that cannot be read keeps its tree', async () => {
  dueAtOnce();
  const repo = makeRepo();
  write(adminDir((await createTree({ repo })).path), { 'hermes-holds/job.json': '{' });
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ reason: 'held: job.json cannot be read' }]);
});

test('worktrees.spares refills in the background', async () => {
  writeConfig('worktrees: {spares: 2}');
  const repo = makeRepo();
  const ready = async () => {
    const held = (await listTrees({ repo })).trees.filter(({ reason }) => reason.startsWith('held'));
    const idle = !existsSync(join(repo, '.git/hermes/locks/warm'));
    return held.length === 2 && idle && held.map(({ name }) => name);
  };
  await hermes(repo, ['-w', '--', 'true']);
  const first = await until(ready);
  const taken = basename((await hermes(repo, ['worktree', 'new'])).stdout);
  expect(first).toContain(taken);
  expect(await until(ready)).not.toContain(taken);
});

test('the first slow checkout hints at spares', async () => {
  const repo = makeRepo();
  const said = [];
  const create = () => createTree({ repo, onNotice: ({ message }) => said.push(message) });
  await withGitShim('case "$*" in *read-tree*) sleep 2;; esac', () => Promise.all([create(), create()]));
  expect(said.filter((line) => line.includes('worktree warm'))).toHaveLength(1);
});

test.for([[[]], [['101']], [['two']], [['1.5']]])('warm %j is wrong usage', async ([args]) => {
  const repo = makeRepo();
  expect((await hermes(repo, ['worktree', 'warm', ...args])).exitCode).toBe(2);
  expectNoTrees(repo);
});
