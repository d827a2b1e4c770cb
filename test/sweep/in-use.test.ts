import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, readdirSync, utimesSync, watch } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { getTree, listTrees, lockTree, pruneTrees, removeTree, sweepTrees, unlockTree } from '../../src/index.ts';
import { ownLockReason } from '../../src/worktree/tree-lock.ts';
import { bin, hermes, occupant, until } from '../fixtures/cli.ts';
import { canHidePids, isLinux, unshare } from '../fixtures/faults/abilities.ts';
import { gate } from '../fixtures/gateway.ts';
import { runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { addTree, adminDir, age, commit, git, makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce, filesIn } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const codes = async (repo) =>
  Object.fromEntries((await pruneTrees({ repo })).sweep.map(({ name, action }) => [name, action]));

function lockedTree(repo, name, reason) {
  const tree = addTree(repo, name);
  git(repo, 'worktree', 'lock', ...(reason ? ['--reason', reason] : []), tree);
  return tree;
}

const deadPid = () => Number(execFileSync('sh', ['-c', 'echo $$']));

describe('a process', () => {
  test('in a subfolder keeps its own tree and no other, until it leaves', async () => {
    const repo = makeRepo();
    const [one] = ['lane-1', 'lane-10', 'lane'].map((name) => addTree(repo, name));
    const user = await occupant(join(one, 'src'));
    dueAtOnce();
    expect(await codes(repo)).toEqual({ lane: 'remove', 'lane-1': 'skip-live-process', 'lane-10': 'remove' });
    await expect(removeTree('lane-1', { repo, discard: true })).rejects.toThrow(`(pid ${user.pid})`);
    await user.stop();
    expect(await codes(repo)).toEqual({ 'lane-1': 'remove' });
  });

  test.skipIf(!isLinux)('elsewhere keeps a tree whose file, deleted file, program or index it holds', async () => {
    const repo = makeRepo();
    const [file, deleted, program, index] = ['file', 'deleted', 'program', 'index'].map((name) => addTree(repo, name));
    await occupant(scratch(), 'exec 3<"$1"', join(file, 'README.md'));
    await occupant(scratch(), 'exec 3>"$1"; rm "$1"', join(deleted, 'log'));
    await occupant(scratch(), 'exec 3<"$1"', join(adminDir(index), 'index'));
    copyFileSync('/bin/sh', join(program, 'sh'));
    const server = execa(join(program, 'sh'), ['-c', 'read line'], { cwd: scratch(), reject: false });
    onTestFinished(() => server.kill());
    dueAtOnce();
    expect(Object.values(await codes(repo))).toEqual(Array(4).fill('skip-live-process'));
  });
});

describe('a lock', () => {
  test("that is a person's or another tool's never goes stale", async () => {
    const repo = makeRepo();
    const dead = `hermes pid=${deadPid()}`;
    const reasons = ['', 'on a USB disk', `${dead} db=/x/state.db`, `${dead} session=abc`, 'hermes pid=0', 'hermes'];
    for (const [at, reason] of reasons.entries()) age(lockedTree(repo, `t${at}`, reason), 10_000);
    expect(Object.values(await codes(repo))).toEqual(reasons.map(() => 'skip-live-lock'));
    await expect(removeTree('t1', { repo, discard: true })).rejects.toThrow('locked: on a USB disk');
  });

  test('is stale once its owner has ended, or its PID has gone to another process', async () => {
    const repo = makeRepo();
    const ours = await ownLockReason();
    lockedTree(repo, 'alive', ours);
    lockedTree(repo, 'alive-bare', `hermes pid=${process.pid}`);
    lockedTree(repo, 'dead', ours.replace(/pid=\d+/, `pid=${deadPid()}`));
    lockedTree(repo, 'dead-bare', `hermes pid=${deadPid()}`);
    lockedTree(repo, 'reused', ours.replace(/start=\d+/, 'start=1'));
    dueAtOnce();
    const live = { alive: 'skip-live-lock', 'alive-bare': 'skip-live-lock' };
    expect(await codes(repo)).toEqual({ ...live, dead: 'remove', 'dead-bare': 'remove', reused: 'remove' });
  });

  test.skipIf(!isLinux)('of a zombie is stale', async () => {
    const repo = makeRepo();
    const dir = scratch();
    // The child ends only once its parent has become `sleep`, which never reaps it.
    await occupant(dir, '(until grep -q sleep /proc/$$/comm; do sleep 0.02; done) & echo $! >pid');
    const pid = Number(read(dir, 'pid'));
    await until(() => read(`/proc/${pid}/stat`).includes(') Z '));
    lockedTree(repo, 'zombie', `hermes pid=${pid}`);
    dueAtOnce();
    expect(await codes(repo)).toEqual({ zombie: 'remove' });
  });

  test('from another host or container lasts for the tier, and at least an hour, after its last heartbeat', async () => {
    const repo = makeRepo();
    const silentFor = (name, hours, place) => {
      const tree = age(lockedTree(repo, name, `hermes pid=${deadPid()} start=1 ${place}`), 1000);
      const when = new Date(Date.now() - hours * 3_600_000);
      utimesSync(join(adminDir(tree), 'locked'), when, when);
    };
    silentFor('container', 0.9, `host=${hostname()} pidns=1`);
    silentFor('host', 71, 'host=elsewhere.invalid');
    silentFor('silent', 73, 'host=elsewhere.invalid');
    expect(await codes(repo)).toEqual({ container: 'skip-live-lock', host: 'skip-live-lock', silent: 'remove' });
    dueAtOnce();
    expect(await codes(repo)).toEqual({ container: 'skip-live-lock', host: 'remove' });
  });

  test.skipIf(!canHidePids())('is respected from a PID namespace that cannot see its owner', async () => {
    const repo = makeRepo();
    lockedTree(repo, 'work', await ownLockReason());
    dueAtOnce();
    const command = ['--pid', '--fork', '--mount-proc', process.execPath, bin, 'worktree', 'prune', '--json'];
    const { stdout } = await execa('unshare', unshare(...command), { cwd: repo });
    expect(JSON.parse(stdout).sweep).toMatchObject([{ action: 'skip-live-lock' }]);
  });

  test("of a dead session is lifted by a sweep, but not from a tree that is away, nor a person's with it", async () => {
    const repo = makeRepo();
    const dead = (await ownLockReason()).replace(/start=\d+/, 'start=1');
    lockedTree(repo, 'plain', dead);
    lockedTree(repo, 'held', `${dead} held: mine`);
    execFileSync('mv', [lockedTree(repo, 'away', dead), scratch()]);
    await sweepTrees({ repo, fetch: false });
    const locks = await Promise.all(
      ['plain', 'held', 'away'].map(async (name) => (await getTree(name, { repo })).lock),
    );
    expect(locks).toEqual([null, 'mine', dead]);
  });
});

describe('worktree lock and unlock', () => {
  async function session(repo) {
    const run = hermes(repo, ['-w', '--name', 'work', '--', 'sh', '-c', 'echo ready; read line'], { stdin: 'pipe' });
    onTestFinished(() => run.kill('SIGKILL'));
    await new Promise((resolve) => run.stdout.once('data', resolve));
    return async () => {
      run.stdin.end('\n');
      expect((await run).exitCode).toBe(0);
    };
  }

  test('a lock added to a live session outlasts it', async () => {
    const repo = makeRepo();
    const finish = await session(repo);
    await lockTree('work', { repo, reason: 'review\nme' });
    await expect(lockTree('work', { repo })).rejects.toThrow('already locked');
    await finish();
    expect((await getTree('work', { repo })).lock).toBe('review me');
    await unlockTree('work', { repo });
    dueAtOnce();
    await pruneTrees({ repo });
    expect(existsSync(join(repo, '.worktrees/work'))).toBe(false);
  });

  test("unlock takes away a person's lock, and a session's only by force", async () => {
    const repo = makeRepo();
    const ours = await ownLockReason();
    lockedTree(repo, 'work', ours);
    await lockTree('work', { repo });
    expect((await unlockTree('work', { repo })).lock).toBe(ours);
    await expect(unlockTree('work', { repo })).rejects.toThrow(`running session (pid ${process.pid})`);
    expect((await unlockTree('work', { repo, force: true })).lock).toBeNull();
  });

  test("a reason that reads like a session's does not go stale", async () => {
    const repo = makeRepo();
    addTree(repo, 'work');
    await lockTree('work', { repo, reason: `hermes pid=${deadPid()}` });
    dueAtOnce();
    expect(await codes(repo)).toEqual({ work: 'skip-live-lock' });
  });
});

describe('list', () => {
  test('takes no lock and refreshes no index, however stale', async () => {
    const repo = makeRepo();
    const tree = age(addTree(repo, 'work'), 1000);
    const admin = adminDir(tree);
    const before = filesIn(admin);
    const touched = [];
    const watcher = watch(admin, (_, name) => touched.push(name));
    onTestFinished(() => watcher.close());
    expect((await listTrees({ repo })).trees).toMatchObject([{ code: 'remove' }]);
    expect(filesIn(admin)).toEqual(before);
    write(admin, { last: '' });
    await until(() => touched.includes('last'));
    expect(touched.filter((name) => name.endsWith('.lock'))).toEqual([]);
  });

  test('does not disturb a rebase', async () => {
    const repo = makeRepo();
    const tree = addTree(repo, 'work');
    for (const name of 'abcd') commit(tree, { [name]: name });
    const stop = join(scratch(), 'stop');
    const script = 'until [ -e "$0" ]; do git rebase -q --force-rebase main || exit 1; done';
    const rebasing = execa('sh', ['-c', script, stop], { cwd: tree, reject: false });
    onTestFinished(() => rebasing.kill());
    for (let round = 0; round < 4; round++)
      expect((await listTrees({ repo })).trees).toMatchObject([{ verdict: 'keep' }]);
    write('/', { [stop]: '' });
    expect(await rebasing).toMatchObject({ exitCode: 0, stderr: '' });
    expect(readdirSync(tree)).toEqual(expect.arrayContaining([...'abcd']));
  });
});

test('a prune keeps the branch of a running lane that has switched to another', async () => {
  const [repo, wait] = [makeRepo(), gate()];
  const running = runShellLanes(repo, { a: `git switch -qc tmp; ${wait.command}; git switch -q hermes/a && touch a` });
  await wait.reached();
  await until(() => git(repo, 'branch', '--list', 'tmp'));
  await pruneTrees({ repo });
  wait.open();
  expect(statusesOf(await running)).toEqual({ a: 'passed' });
});
