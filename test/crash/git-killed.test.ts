// Every git runs in its own session, so it may outlive the CLI. It may also die, with or without it, holding its locks.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { removeTree, sweepTrees } from '../../src/index.ts';
import { until } from '../fixtures/cli.ts';
import { hasReftable } from '../fixtures/faults/abilities.ts';
import { expectHonest, expectTidy, namesIn, scenarios } from '../fixtures/faults/scenarios.ts';
import { atEachStep, changesRefs, exhaustive, marked, runWithFault, TIMEOUT } from '../fixtures/faults/steps.ts';
import { branches, git, refsUnder } from '../fixtures/repos/git.ts';
import { write } from '../fixtures/scratch.ts';

const lockFiles = (repo) => namesIn(repo, '.git').filter((name) => name.endsWith('.lock'));
const names = Object.keys(scenarios);

describe('git outlives the CLI', { timeout: TIMEOUT }, () => {
  test.for(exhaustive ? names : ['create'])('%s', async (name) => {
    const scenario = await scenarios[name]();
    const where = (step) => changesRefs(step) || /^git (read-tree|config --local #2)/.test(step);
    const fault = { action: 'outlive', script: 'sleep 0.5' };
    await atEachStep(scenario, fault, { where, always: changesRefs, sample: 0 }, async ({ signal }) => {
      expect(signal).toBe('SIGKILL');
      await sweepTrees({ repo: scenario.repo, fetch: false });
      await until(() => marked('git-done'));
      await scenario.verify();
    });
  });

  test('recovery waits for it', async () => {
    const { repo, args, verify } = await scenarios['remove a dirty tree']();
    const script = 'while [ -d "$TEST_SCRATCH" ] && [ ! -e "$TEST_SCRATCH/go" ]; do sleep 0.05; done';
    await runWithFault(repo, args, { at: 'git update-ref --no-deref #1', action: 'outlive', script });
    const onNotice = ({ message }) => message.startsWith('Waiting') && write(process.env.TEST_SCRATCH, { go: '' });
    await sweepTrees({ repo, fetch: false, onNotice });
    expect(marked('git-done')).toBe(true);
    await verify();
  });
});

describe('git is killed with the CLI', { timeout: TIMEOUT }, () => {
  const survives = async (name, options) => {
    const scenario = await scenarios[name](options);
    await atEachStep(scenario, { action: 'die-together' }, { where: changesRefs, always: changesRefs }, async () => {
      expect(lockFiles(scenario.repo)).not.toEqual([]);
      await scenario.verify();
    });
  };
  test.for(exhaustive ? names : ['create', 'remove a merged tree'])('%s', (name) => survives(name));
  test.skipIf(!hasReftable)('with reftable', () =>
    survives('remove a merged tree', { init: ['--ref-format=reftable'] }),
  );
});

describe('git alone is killed', { timeout: TIMEOUT }, () => {
  test.for(exhaustive ? names : ['delete a branch'])('%s', async (name) => {
    const scenario = await scenarios[name]();
    await atEachStep(scenario, { action: 'die' }, { where: changesRefs, sample: 1 }, async (result) => {
      expectHonest(result, scenario, /killed by SIGKILL/);
      await scenario.verify();
    });
  });
});

describe('a lock file of git', () => {
  const killedWhileDeleting = async () => {
    const { repo, args } = await scenarios['delete a branch']();
    await runWithFault(repo, args, { at: 'git update-ref --no-deref #2', action: 'die-together' });
    return { repo, lock: join(repo, '.git/packed-refs.lock') };
  };

  test('stays while another git is at work in the repository', async () => {
    const { repo, lock } = await killedWhileDeleting();
    const other = spawn('git', ['cat-file', '--batch-check'], { cwd: repo });
    onTestFinished(() => other.kill());
    await sweepTrees({ repo, fetch: false });
    expect(existsSync(lock)).toBe(true);
    other.stdin.end();
    await once(other, 'exit');
    await sweepTrees({ repo, fetch: false });
    await expectTidy(repo);
  });

  test.for([-60, 60])('stays if it was taken %i seconds from our call', async (seconds) => {
    const { repo, lock } = await killedWhileDeleting();
    utimesSync(lock, Date.now() / 1000 + seconds, Date.now() / 1000 + seconds);
    await sweepTrees({ repo, fetch: false });
    expect(lockFiles(repo)).toEqual(['packed-refs.lock']);
  });

  test('that is not ours keeps the branch, with a warning, and stays', async () => {
    const { repo } = await scenarios['remove a merged tree']();
    write(repo, { '.git/refs/heads/hermes/work.lock': '' });
    const said = [];
    const removed = await removeTree('work', { repo, onNotice: ({ message }) => said.push(message) });
    expect(removed.branch_deleted).toBe(false);
    expect(said.join('\n')).toMatch(/Kept the branch hermes\/work: .*work\.lock/);
    await sweepTrees({ repo, fetch: false });
    expect(lockFiles(repo)).toEqual(['refs/heads/hermes/work.lock']);
  });
});

// What `git worktree add` has written when it is killed, file by file.
test.for([
  ['its lock', {}],
  ['an empty link', { gitdir: '' }],
  ['an empty commondir, which breaks every git that lists worktrees', { gitdir: undefined, commondir: '' }],
])('a registration with only %s is rolled back', async ([, files]) => {
  const scenario = await scenarios.create();
  const { repo, args } = scenario;
  const admin = join(repo, '.git/worktrees/work');
  const tamper = Object.keys(files).map((name) => (files[name] === '' ? `: >${name}` : ':'));
  const keep = ['locked', ...Object.keys(files)].map((name) => `! -name ${name}`).join(' ');
  const script = `cd "${admin}" && find . -mindepth 1 ${keep} -delete; ${[...tamper, 'kill -9 $PPID'].join('; ')}`;
  await runWithFault(repo, args, { at: 'mkdir home/.hermes/run/ports #1', action: 'script', script });
  expect(branches(repo)).toContain('hermes/work');
  await scenario.verify();
});

test('a removal that is finished later spares a branch that has moved since', async () => {
  const { repo, args } = await scenarios['remove a merged tree']();
  await runWithFault(repo, args, { at: 'git update-ref --no-deref #2', action: 'kill' });
  git(repo, 'branch', '-f', 'hermes/work', 'main');
  await sweepTrees({ repo, fetch: false });
  await expectTidy(repo);
  expect(branches(repo)).toContain('hermes/work');
  expect(refsUnder(repo, 'refs/hermes/undo')).toHaveLength(1);
});
