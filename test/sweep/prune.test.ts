import { randomBytes } from 'node:crypto';
import { existsSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { listTrees, pruneTrees, restoreTree, sweepTrees } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { withGitShim } from '../fixtures/repos/archives.ts';
import {
  addTree,
  adminDir,
  age,
  branches,
  collectGarbage,
  commit,
  git,
  head,
  makeRepo,
  squash,
  tryGit,
} from '../fixtures/repos/git.ts';
import { dueAtOnce, filesIn } from '../fixtures/repos/state.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const actionsOf = ({ sweep }) => Object.fromEntries(sweep.map(({ name, action }) => [name, action]));

function mixedRepo() {
  const repo = makeRepo();
  const merged = addTree(repo, 'merged');
  commit(merged, { 'a.txt': 'a' });
  squash(repo, 'hermes/merged');
  age(merged, 2);
  age(write(addTree(repo, 'old-dirty'), { 'notes.txt': 'n' }), 100);
  age(write(addTree(repo, 'new-dirty'), { 'notes.txt': 'n' }), 2);
  git(repo, 'branch', 'done');
  return repo;
}

test('list, --dry-run and prune agree, in the documented JSON, and only prune changes anything', async () => {
  const repo = mixedRepo();
  const external = join(scratch(), 'outside');
  git(repo, 'worktree', 'add', '-q', '--detach', external);
  const touched = () => [filesIn(repo, []), statSync(join(repo, '.git/worktrees/merged/index')).mtimeMs];
  const before = touched();

  const listing = await hermesJson(scratch(), ['worktree', '--repo', repo]);
  expect(listing).toMatchObject({
    repo,
    external_trees: [{ path: external, branch: null, locked: false, missing: false }],
    branches: expect.arrayContaining([{ name: 'done', verdict: 'delete', reason: 'merged into trunk' }]),
    archives: [],
  });
  expect(listing.trees[1]).toMatchObject({
    name: 'new-dirty',
    path: join(repo, '.worktrees/new-dirty'),
    branch: 'hermes/new-dirty',
    age_days: expect.closeTo(2 / 24, 2),
    size_mb: expect.any(Number),
    verdict: 'keep',
    untracked: ['notes.txt'],
  });
  expect((Date.parse(listing.trees[1].due_at) - Date.now()) / 3_600_000).toBeCloseTo(70, 0);
  const codes = { merged: 'remove', 'new-dirty': 'skip-young', 'old-dirty': 'archive-remove' };
  expect(Object.fromEntries(listing.trees.map(({ name, code }) => [name, code]))).toEqual(codes);
  const dry = await hermesJson(repo, ['worktree', 'prune', '--dry-run']);
  expect([dry.dry_run, actionsOf(dry), dry.actions.length, dry.preserved.length]).toEqual([true, codes, 3, 1]);
  expect(touched()).toEqual(before);

  const real = await hermesJson(repo, ['worktree', 'prune']);
  expect([real.dry_run, actionsOf(real), real.actions.length]).toEqual([false, codes, 3]);
  expect(real.sweep[2]).toMatchObject({ age_hours: expect.closeTo(100, 0), ref: 'refs/hermes/archive/old-dirty' });
  expect(branches(repo)).toEqual(['hermes/new-dirty', 'main']);
  expect(existsSync(join(external, 'README.md'))).toBe(true);
  expect((await hermesJson(repo, ['worktree', 'audit'])).archives).toMatchObject([
    { ref: 'refs/hermes/archive/old-dirty', name: 'old-dirty', staged: false, meta: { version: 1 } },
  ]);

  const { stdout } = await hermes(repo, ['worktree', 'log']);
  expect(stdout).toMatch(/prune: remove merged \(clean, squashed into \w{7}\)/);
  const undo = [...stdout.matchAll(/undo: hermes (.*)/g)].map(([, command]) => command.split(' '));
  expect(undo).toHaveLength(3);
  for (const args of undo) expect((await hermes(repo, args)).exitCode).toBe(0);
  expect(branches(repo)).toEqual(['done', 'hermes/merged', 'hermes/new-dirty', 'hermes/old-dirty', 'main']);
});

test('--older-than, --trees-only and --branches-only only narrow', async () => {
  const repo = mixedRepo();
  const would = async (options) => (await pruneTrees({ repo, dryRun: true, ...options })).actions.join();
  expect(await would({ olderThanDays: 0 })).toBe(await would({}));
  expect(await would({ olderThanDays: 4 })).toMatch(/^Would archive and remove old-dirty \(1 untracked file\)$/);
  expect(await would({ only: 'branches' })).toMatch(/^Would delete the branch done [^,]*$/);
  await pruneTrees({ repo, only: 'trees' });
  expect(existsSync(join(repo, '.worktrees/merged'))).toBe(false);
  expect(branches(repo)).toEqual(['done', 'hermes/merged', 'hermes/new-dirty', 'hermes/old-dirty', 'main']);
  for (const olderThanDays of [-1, Number.NaN, '7'])
    await expect(pruneTrees({ repo, olderThanDays })).rejects.toThrow('0 or more');
  expect((await hermes(repo, ['worktree', 'prune', '--older-than', '-1'])).exitCode).toBe(2);
});

test('the unattended sweep waits out the whole idle time, and leaves branches that have no tree', async () => {
  const repo = mixedRepo();
  expect(actionsOf(await sweepTrees({ repo }))).toEqual({
    merged: 'skip-young',
    'new-dirty': 'skip-young',
    'old-dirty': 'archive-remove',
  });
  expect(branches(repo)).toContain('done');
});

test('idle time counts from the newest file, folder or commit, and not from a status, a gc or a clock that is ahead', async () => {
  const repo = makeRepo();
  const [file, folder, committed, looked] = ['file', 'folder', 'committed', 'looked'].map((name) =>
    age(addTree(repo, name), 100),
  );
  write(file, { 'src/app.txt': 'edited deep inside' });
  utimesSync(join(folder, 'src'), new Date(), new Date());
  git(committed, 'commit', '-q', '--allow-empty', '-m', 'Nothing');
  git(looked, 'status');
  const log = join(adminDir(looked), 'logs/HEAD');
  if (existsSync(log)) write(adminDir(looked), { 'logs/HEAD': read(log).replace(/> \d+ /g, '> 1700000000 ') });
  expect(actionsOf(await pruneTrees({ repo, dryRun: true }))).toEqual({
    committed: 'skip-young',
    file: 'skip-young',
    folder: 'skip-young',
    looked: 'remove',
  });
  utimesSync(join(looked, 'README.md'), new Date(4e12), new Date(4e12));
  const { due_at } = (await listTrees({ repo })).trees.find(({ name }) => name === 'looked');
  expect(Date.parse(due_at)).toBeLessThan(Date.now() + 2 * 3_600_000);
});

test('over max_total_gb, the oldest trees idle for an hour go until the rest fit', async () => {
  const repo = makeRepo();
  for (const [name, hours] of Object.entries({ a: 3, b: 9, c: 6, d: 0 })) {
    age(write(addTree(repo, name), { 'node_modules/big': randomBytes(1 << 20), 'notes.txt': name }), hours);
  }
  writeConfig(`worktrees:\n  max_total_gb: ${(2.5 / 1024).toFixed(6)}`);
  expect(actionsOf(await sweepTrees({ repo }))).toEqual({
    a: 'skip-young',
    b: 'archive-remove',
    c: 'archive-remove',
    d: 'skip-young',
  });
  writeConfig('worktrees:\n  max_total_gb: 0.000001');
  expect(actionsOf(await sweepTrees({ repo }))).toEqual({ a: 'archive-remove', d: 'skip-young' });
});

test('a deleted branch comes back with what only its reflog reached, and loses only its config section', async () => {
  const repo = makeRepo();
  const config = read(repo, '.git/config');
  git(repo, 'checkout', '-q', '-b', 'feature/x');
  git(repo, 'config', 'branch.feature/x.description', 'Why it exists');
  const abandoned = commit(repo, { 'a.txt': 'first try' });
  git(repo, 'reset', '-q', '--hard', 'main');
  const tip = commit(repo, { 'a.txt': 'second try' });
  git(repo, 'checkout', '-q', 'main');
  squash(repo, 'feature/x');
  await pruneTrees({ repo });
  expect([branches(repo), read(repo, '.git/config')]).toEqual([['main'], config]);
  collectGarbage(repo);
  const { path, notes } = await restoreTree('feature/x', { repo });
  expect([path, head(repo, 'feature/x')]).toEqual([null, tip]);
  expect(git(repo, 'show', `${abandoned}:a.txt`)).toBe('first try');
  expect(notes.join()).toMatch(new RegExp(`${abandoned.slice(0, 7)}.*Why it exists`));
});

test('merged branches stay if they are protected, checked out, being rebased or bisected, or symbolic', async () => {
  dueAtOnce();
  const repo = makeRepo();
  for (const name of ['a', 'b', 'c']) commit(repo, { [name]: name });
  for (const name of ['master', 'develop', 'target', 'gone']) git(repo, 'branch', name);
  git(repo, 'symbolic-ref', 'refs/heads/alias', 'refs/heads/target');
  const outside = (name) => {
    const dir = join(scratch(), name);
    git(repo, 'worktree', 'add', '-q', '-b', name, dir);
    return dir;
  };
  outside('out');
  expect(tryGit(outside('rebased'), 'rebase', '--exec', 'false', 'HEAD~1')).toBe(false);
  git(outside('bisected'), 'bisect', 'start', 'HEAD', 'HEAD~3');
  git(repo, 'checkout', '-q', '--detach');
  const all = branches(repo);
  await pruneTrees({ repo });
  expect(branches(repo)).toEqual(all.filter((name) => name !== 'gone'));
});

test('a proof is not carried from one tree to the next once trunk is rewound', async () => {
  dueAtOnce();
  const repo = makeRepo();
  const start = head(repo);
  for (const name of ['first', 'second']) {
    commit(addTree(repo, name, start), { [name]: name });
    squash(repo, `hermes/${name}`);
  }
  const rewind = `case "$*" in *update-ref*) "$git" -C '${repo}' update-ref refs/heads/main ${start};; esac`;
  const { sweep } = await withGitShim(rewind, () => pruneTrees({ repo }));
  expect(sweep.map(({ action }) => action)).toEqual(['remove', 'archive-remove']);
  expect(branches(repo)).toContain('hermes/second');
});
