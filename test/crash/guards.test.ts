// Checks that matter only in a narrow moment, or when another check has already been passed.
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { readIfAny } from '../../src/base/files.ts';
import { changeRefs } from '../../src/git/refs.ts';
import { openRepository } from '../../src/git/repository.ts';
import { createTree, listTrees, removeTree, sweepTrees } from '../../src/index.ts';
import { deleteBranches } from '../../src/worktree/branches.ts';
import { occupant } from '../fixtures/cli.ts';
import { expectTidy, nextRun, scenarios } from '../fixtures/faults/scenarios.ts';
import { record, runWithFault } from '../fixtures/faults/steps.ts';
import { addTree, branches, commit, git, head, makeRepo, refsUnder, tryGit } from '../fixtures/repos/git.ts';
import { dueAtOnce, stateOf } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const UNREGISTER = 'rename ./.git/worktrees/work ./.git/hermes/journal/*/registration #1';

afterEach(() => vi.unstubAllEnvs());

async function killedAt(name, at) {
  const scenario = await scenarios[name]();
  expect((await runWithFault(scenario.repo, scenario.args, { at, action: 'kill' })).signal).toBe('SIGKILL');
  return scenario;
}

const onlyEntry = (...dir) => join(...dir, readdirSync(join(...dir))[0]);

describe('a removal', () => {
  test('holds the removal lock from before it judges until the tree is unregistered', async () => {
    const scenario = await scenarios['remove a merged tree']();
    const { steps } = await record(scenario);
    const lock = steps.findIndex((step) => /^rename .*\/locks\/removal /.test(step));
    const unlock = steps.findIndex((step) => /^rm .*\/locks\/removal\//.test(step));
    expect(steps.slice(lock, unlock)).toEqual(
      expect.arrayContaining([expect.stringMatching(/^git status/), UNREGISTER]),
    );
  });

  test('leaves a tree that was moved out of .worktrees after it was chosen', async () => {
    const { repo, args, before } = await scenarios['remove a merged tree']();
    const away = join(scratch(), 'away');
    const script = `git worktree move .worktrees/work "${away}"`;
    const { stderr } = await runWithFault(repo, args, {
      at: 'mkdir ./.git/hermes/locks/* #1',
      action: 'script',
      script,
    });
    expect(stderr).toContain(`it is now at ${away}`);
    expect(stateOf(away)).toEqual(before);
  });

  test('sees a process that arrives during the last look at the files', async () => {
    const scenario = await scenarios['remove a merged tree']();
    const { steps } = await record(scenario);
    const at = steps.slice(0, steps.indexOf(UNREGISTER)).findLast((step) => step.startsWith('git rev-parse HEAD'));
    const pidFile = join(scratch(), 'pid');
    const script = `cd .worktrees/.trash/*/work && { sleep 600 & echo $! >"${pidFile}"; }`;
    const { stderr } = await runWithFault(scenario.repo, scenario.args, { at, action: 'script', script });
    onTestFinished(() => process.kill(Number(read(pidFile)), 'SIGKILL'));
    expect(stderr).toContain('Kept work: in use by');
    expect(stateOf(scenario.tree)).toEqual(scenario.before);
  });

  test('leaves an unmerged branch, and a merged one with a protected name', async () => {
    const repo = makeRepo();
    commit(addTree(repo, 'unmerged'), { 'new.txt': 'new' });
    git(addTree(repo, 'protected'), 'branch', '-m', 'develop');
    for (const name of ['unmerged', 'protected']) await removeTree(name, { repo });
    expect(branches(repo)).toEqual(['develop', 'hermes/unmerged', 'main']);
  });

  test('that cannot be rolled back at once is rolled back by the next call in the same process', async () => {
    const { repo, tree, before } = await scenarios['remove a merged tree']();
    const real = process.env.PATH;
    const shims = scratch();
    // From the moment that the tree is in the trash, every git fails.
    const script = `#!/bin/sh\n[ -d "${tree}" ] || touch "${shims}/broken"\n[ -e "${shims}/broken" ] && exit 128\nPATH="${real}" exec git "$@"\n`;
    writeFileSync(join(shims, 'git'), script, { mode: 0o755 });
    vi.stubEnv('PATH', `${shims}:${real}`);
    await expect(removeTree('work', { repo })).rejects.toThrow(/Kept work: git \S+ failed/);
    vi.unstubAllEnvs();
    await nextRun(repo);
    expect([stateOf(tree), refsUnder(repo, 'refs/hermes')]).toEqual([before, []]);
  });
});

describe('recovery', () => {
  test.for([
    ['trash', 'remove a merged tree', 'appendFile ./.git/hermes/log.jsonl #1'],
    ['staging', 'create', 'git read-tree --reset #1'],
  ])('leaves a %s folder while someone is in it', async ([, name, at]) => {
    const { repo } = await killedAt(name, at);
    const folder = onlyEntry(repo, '.worktrees');
    const user = await occupant(onlyEntry(folder));
    await sweepTrees({ repo, fetch: false });
    expect(existsSync(folder)).toBe(true);
    await user.stop();
    await nextRun(repo);
  });

  test('withdraws no archive that has been replaced since', async () => {
    const { repo } = await killedAt('remove a dirty tree', UNREGISTER);
    git(repo, 'update-ref', 'refs/hermes/archive/work', 'main');
    await nextRun(repo);
    expect(refsUnder(repo, 'refs/hermes')).toEqual(['refs/hermes/archive/work']);
  });

  test('leaves an operation of a later version alone', async () => {
    const { repo } = await killedAt('remove a merged tree', UNREGISTER);
    const dir = onlyEntry(repo, '.git/hermes/journal');
    write(dir, { 'entry.json': read(dir, 'entry.json').replace('"version":1', '"version":2') });
    await expect(sweepTrees({ repo, fetch: false })).rejects.toThrow('written by a later version');
    expect(existsSync(join(onlyEntry(repo, '.worktrees/.trash'), 'work/README.md'))).toBe(true);
  });

  test("that must wait gives the tree's name to nobody, and its registration to no copy", async () => {
    const { repo, tree, before } = await killedAt('remove a merged tree', UNREGISTER);
    cpSync(join(onlyEntry(repo, '.worktrees/.trash'), 'work'), `${tree}-copy`, { recursive: true });
    const holder = write(join(repo, '.git/hermes/locks/removal'), { [`0,pid=${process.pid}`]: '' });
    await expect(createTree({ repo, name: 'work' })).rejects.toThrow('is being created or removed');
    expect(read(repo, '.git/worktrees/work/gitdir')).toBe(`${tree}/.git\n`);
    for (const dir of [holder, `${tree}-copy`]) rmSync(dir, { recursive: true });
    await nextRun(repo);
    expect(stateOf(tree)).toEqual(before);
  });

  test("spares a live process's scratch folder", async () => {
    const repo = makeRepo();
    const live = join(repo, `.git/hermes/tmp/hermes-0123456789ab,pid=${process.pid}`);
    for (const dir of [live, `${live},start=1`]) mkdirSync(dir, { recursive: true });
    await sweepTrees({ repo });
    expect([live, `${live},start=1`].map(existsSync)).toEqual([true, false]);
  });
});

test('a creation refuses a folder that holds anything', async () => {
  const repo = write(makeRepo(), { '.worktrees/work/notes.txt': 'notes' });
  await expect(createTree({ repo, name: 'work' })).rejects.toThrow('already exists and is not empty');
});

test('a branch stays if it has moved, is in use in any way, or is part of a symbolic ref', async () => {
  const repo = makeRepo();
  const tip = commit(repo, { 'README.md': 'second\n' });
  for (const name of ['free', 'target']) git(repo, 'branch', name);
  git(repo, 'branch', 'moved', 'main~');
  git(repo, 'symbolic-ref', 'refs/heads/alias', 'refs/heads/target');
  addTree(repo, 'out');
  tryGit(addTree(repo, 'rebase'), 'rebase', '--exec', 'false', 'main~');
  const bisected = addTree(repo, 'bisect');
  git(bisected, 'bisect', 'start');
  git(bisected, 'switch', '-q', '--detach');
  const wanted = branches(repo).map((name) => ({ name, head: tip }));
  expect(Object.fromEntries(await deleteBranches(await openRepository(repo), wanted))).toEqual({
    alias: 'a symbolic ref involves it',
    target: 'a symbolic ref involves it',
    moved: 'it has moved',
    main: 'checked out in the main checkout',
    'hermes/out': 'checked out in .worktrees/out',
    'hermes/rebase': 'being rebased',
    'hermes/bisect': 'being bisected',
  });
  expect(branches(repo)).toEqual(wanted.map(({ name }) => name).filter((name) => name !== 'free'));
  expect(git(repo, 'reflog', 'hermes/out')).toContain('Created from');
});

test('a ref is never overwritten, and a list of changes that is cut short changes nothing', async () => {
  const dir = makeRepo();
  const [old, oid] = [head(dir), commit(dir, { 'new.txt': 'new' })];
  const repo = await openRepository(dir);
  await expect(changeRefs(repo.git, [{ create: 'refs/heads/main', oid: old }])).rejects.toThrow('exists');
  vi.stubEnv('REAL_PATH', process.env.PATH);
  vi.stubEnv('FAULT', 'cut-input');
  vi.stubEnv('PATH', `${join(import.meta.dirname, '../fixtures/faults/bin')}:${process.env.PATH}`);
  await changeRefs(
    repo.git,
    ['a', 'b'].map((name) => ({ create: `refs/heads/${name}`, oid })),
  );
  vi.unstubAllEnvs();
  expect(branches(dir)).toEqual(['main']);
  await expectTidy(dir);
});

test.for(['replacement', 'graft'])('a %s does not make a branch look merged', async (kind) => {
  const repo = makeRepo();
  const tip = commit(addTree(repo, 'work'), { 'only.txt': 'only' });
  const trunk = commit(repo, { 'other.txt': 'other' });
  if (kind === 'graft') write(repo, { '.git/info/grafts': `${trunk} ${tip}\n` });
  else git(repo, 'replace', '--graft', trunk, tip);
  dueAtOnce();
  expect((await listTrees({ repo })).trees).toMatchObject([{ code: 'archive-remove' }]);
});

test('only a missing file counts as missing', () => {
  const dir = write(scratch(), { file: '' });
  expect([readIfAny(join(dir, 'none')), readIfAny(join(dir, 'file/below'))]).toEqual([undefined, undefined]);
  expect(() => readIfAny(dir)).toThrow('EISDIR');
});
