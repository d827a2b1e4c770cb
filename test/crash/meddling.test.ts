// Someone else acts between two steps of the real CLI.
import { existsSync, readdirSync, readlinkSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { listTrees, pruneTrees, restoreTree, sweepTrees } from '../../src/index.ts';
import { isLinux } from '../fixtures/faults/abilities.ts';
import { expectTidy, nextRun, scenarios } from '../fixtures/faults/scenarios.ts';
import {
  atEachStep,
  changesSomething,
  exhaustive,
  isGit,
  marked,
  runWithFault,
  TIMEOUT,
} from '../fixtures/faults/steps.ts';
import { adminDir, git, head, refsUnder } from '../fixtures/repos/git.ts';
import { filesIn, stateOf } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const MARK = '"$TEST_SCRATCH/mark"';
const TO_TRASH = 'rename ./.worktrees/work ./.worktrees/.trash/*/work #1';
const UNREGISTER = 'rename ./.git/worktrees/work ./.git/hermes/journal/*/registration #1';
const TAKE_LOCK = 'link ./.git/worktrees/work/locked.*.tmp ./.git/worktrees/work/locked #1';
const DELETE_BRANCH = 'git update-ref --no-deref #2';
const toTrash = (step) => step === TO_TRASH;
/** Between two steps that touch only our own locks and drafts, others meet the same repository. */
const visible = (step) => isGit(step) || changesSomething(step);

/** Runs the scenario with a script before one step. */
async function meddle({ repo, args }, at, script) {
  const result = await runWithFault(repo, args, { at, action: 'script', script });
  expect(result.steps).toContain(at);
  return result;
}

describe('between any two steps', { timeout: TIMEOUT }, () => {
  const choice = { where: visible, always: toTrash, sample: 2 };

  test('a file is edited and staged', async () => {
    const scenario = await scenarios['remove a dirty tree']();
    const script = `cd .worktrees/work && echo late >feature.txt && git add feature.txt && touch ${MARK}`;
    await atEachStep(scenario, { action: 'script', script }, choice, async () => {
      if (!marked('mark')) return scenario.verify();
      await nextRun(scenario.repo);
      if (scenario.done()) await restoreTree('work', { repo: scenario.repo });
      expect(git(scenario.tree, 'show', ':feature.txt')).toBe('late');
      expect(read(scenario.tree, 'feature.txt')).toBe('late\n');
      expect(filesIn(scenario.tree)).toEqual({ ...scenario.before.files, 'feature.txt': expect.any(String) });
    });
  });

  test('a commit is made in a merged tree', async () => {
    const scenario = await scenarios['remove a merged tree']();
    const { repo, tree } = scenario;
    const script = `cd .worktrees/work && echo late >late.txt && git add . && git commit -m Late && touch ${MARK}`;
    await atEachStep(scenario, { action: 'script', script }, choice, async () => {
      if (!marked('mark')) return scenario.verify();
      await nextRun(repo);
      expect(git(repo, 'show', 'hermes/work:late.txt')).toBe('late');
      if (scenario.done()) await restoreTree('work', { repo });
      expect(read(tree, 'late.txt')).toBe('late\n');
    });
  });

  test.skipIf(!isLinux)('a process enters', async () => {
    const scenario = await scenarios['remove a dirty tree']();
    const script = `cd .worktrees/work && { sleep 600 & echo $! >${MARK}; }`;
    const where = exhaustive ? changesSomething : toTrash;
    await atEachStep(scenario, { action: 'script', script }, { where, always: toTrash }, async ({ stderr }) => {
      if (marked('mark')) {
        const pid = Number(read(process.env.TEST_SCRATCH, 'mark'));
        const cwd = readlinkSync(`/proc/${pid}/cwd`);
        process.kill(pid, 'SIGKILL');
        expect(cwd).toBe(scenario.tree);
        expect(stderr).toMatch(new RegExp(`Kept work: in use by \\w+ \\(pid ${pid}\\)`));
      }
      await scenario.verify();
    });
  });

  test.for(['create', 'remove a dirty tree', 'restore'])(
    'git prunes worktrees and collects garbage: %s',
    async (name) => {
      const scenario = await scenarios[name]();
      const script = `git worktree prune && git gc --prune=now && touch ${MARK}`;
      const always = (step) => step === UNREGISTER || /^rename \S+-staging-/.test(step);
      await atEachStep(
        scenario,
        { action: 'script', script },
        { where: visible, always, sample: 1 },
        async (result) => {
          expect(marked('mark')).toBe(true);
          if (name !== 'remove a dirty tree') expect(result.exitCode).toBe(0);
          await scenario.verify();
        },
      );
    },
  );
});

describe('just before the tree goes into the trash', () => {
  test.for([
    ['only a file changes', 'echo late >>README.md', (tree) => read(tree, 'README.md')],
    [
      'only the index changes',
      'git update-index --chmod=+x README.md',
      (tree) => git(tree, 'ls-files', '-s', 'README.md'),
    ],
    ['only its branch moves', 'git -C ../.. update-ref refs/heads/hermes/work main', head],
  ])('%s', async ([, script, look]) => {
    const scenario = await scenarios['remove a merged tree']();
    const before = look(scenario.tree);
    const { exitCode, stderr } = await meddle(scenario, TO_TRASH, `cd .worktrees/work && ${script}`);
    expect(stderr).toContain('Kept work: it changed while it was being saved');
    expect(exitCode).toBe(1);
    expect(look(scenario.tree)).not.toBe(before);
    expect(refsUnder(scenario.repo, 'refs/hermes')).toEqual([]);
    await expectTidy(scenario.repo);
  });

  test('the user locks it', async () => {
    const scenario = await scenarios['remove a merged tree']();
    const { stderr } = await meddle(scenario, TAKE_LOCK, 'git worktree lock --reason mine .worktrees/work');
    expect(stderr).toContain('Kept work: it was locked just now');
    expect(read(adminDir(scenario.tree), 'locked').trim()).toBe('mine');
  });

  test('the user replaces our lock with their own', async () => {
    const scenario = await scenarios['remove a merged tree']();
    await meddle(
      scenario,
      TO_TRASH,
      'git worktree unlock .worktrees/work; git worktree lock --reason mine .worktrees/work',
    );
    expect(read(adminDir(scenario.tree), 'locked').trim()).toBe('mine');
  });

  test('the user replaces a stale lock with their own', async () => {
    const scenario = await scenarios['remove a merged tree']();
    git(scenario.repo, 'worktree', 'lock', '--reason', `hermes pid=${process.pid} start=1`, scenario.tree);
    const script = 'git worktree unlock .worktrees/work; git worktree lock --reason mine .worktrees/work';
    await meddle(scenario, 'git update-ref --no-deref #1', script);
    expect(read(adminDir(scenario.tree), 'locked').trim()).toBe('mine');
  });
});

describe('just before a merged branch is deleted', () => {
  test('it gets a commit', async () => {
    const scenario = await scenarios['delete a branch']();
    await meddle(scenario, DELETE_BRANCH, 'git branch -f hermes/work $(git commit-tree -m Late -p hermes/work main:)');
    expect(git(scenario.repo, 'log', '-1', '--format=%s', 'hermes/work')).toBe('Late');
  });

  test('the user checks it out', async () => {
    const scenario = await scenarios['delete a branch']();
    const tip = head(scenario.repo, 'hermes/work');
    await meddle(scenario, DELETE_BRANCH, 'git switch hermes/work');
    expect(head(scenario.repo)).toBe(tip);
    expect(git(scenario.repo, 'config', 'branch.hermes/work.description')).toBe('A feature');
  });
});

describe('after a crash with the tree in the trash', () => {
  const crashed = async () => {
    const scenario = await scenarios['remove a dirty tree']();
    await meddle(scenario, UNREGISTER, 'kill -9 $PPID');
    expect(existsSync(scenario.tree)).toBe(false);
    return scenario;
  };

  test('git worktree prune takes nothing', async () => {
    const scenario = await crashed();
    git(scenario.repo, 'worktree', 'prune');
    await nextRun(scenario.repo);
    expect(stateOf(scenario.tree)).toEqual(scenario.before);
  });

  test('something new at its path stays, and so does the tree', async () => {
    const { repo, tree, before } = await crashed();
    write(tree, { 'new.txt': 'new' });
    await sweepTrees({ repo, fetch: false });
    const [kept] = readdirSync(join(repo, '.worktrees')).filter((name) => name.startsWith('work-kept-'));
    expect(stateOf(join(repo, '.worktrees', kept))).toEqual(before);
    expect(filesIn(tree)).toEqual({ 'new.txt': expect.any(String) });
  });

  test('the archive stays if the registration has been lost', async () => {
    const { repo, before } = await crashed();
    rmSync(join(repo, '.git/worktrees'), { recursive: true });
    await sweepTrees({ repo, fetch: false });
    expect(stateOf((await restoreTree('work', { repo, path: scratch() })).path)).toEqual(before);
  });

  test('the repository is moved', async () => {
    const { repo, before } = await crashed();
    renameSync(repo, `${repo}-moved`);
    await sweepTrees({ repo: `${repo}-moved`, fetch: false });
    expect(stateOf(`${repo}-moved/.worktrees/work`)).toEqual(before);
  });

  test('list and a dry run leave it to the next prune', async () => {
    const { repo } = await crashed();
    const { sweep } = await pruneTrees({ repo, dryRun: true });
    expect(sweep).toMatchObject([{ action: 'keep-unverified', reason: expect.stringContaining('interrupted') }]);
    expect((await listTrees({ repo })).trees).toMatchObject([{ code: 'keep-unverified' }]);
  });
});
