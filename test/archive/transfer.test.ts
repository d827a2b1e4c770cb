import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { exportArchive, importArchive, listArchives, removeTree, restoreTree } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { addTree, collectGarbage, commit, git, makeClone, makeRepo } from '../fixtures/repos/git.ts';
import { stateOf } from '../fixtures/repos/state.ts';
import { scratch, write } from '../fixtures/scratch.ts';

async function archivedWork(repo) {
  const tree = addTree(repo, 'work');
  commit(tree, { 'done.txt': 'committed\n' });
  write(tree, { 'README.md': 'staged\n' });
  git(tree, 'add', 'README.md');
  write(tree, { 'notes.txt': 'untracked\n', '.env': 'KEY=hunter2-secret\n' });
  const state = stateOf(tree);
  await removeTree('work', { repo });
  return state;
}

function otherMachine(remote) {
  const repo = scratch('other');
  git(repo, 'clone', '-q', remote, '.');
  process.env.HERMES_HOME = scratch('home');
  return repo;
}

test('work leaves a shallow CI clone in one file, without its secrets, which are named', async () => {
  const { upstream, remote } = makeClone();
  commit(upstream, { 'second.txt': '2\n' });
  git(upstream, 'push', '-q', 'origin', 'main');
  const runner = scratch('runner');
  git(runner, 'clone', '-q', '--depth=1', `file://${remote}`, '.');
  const state = await archivedWork(runner);
  const file = join(scratch(), 'work.tgz');

  const exported = await hermes(runner, ['worktree', 'archives', 'export', 'work', file]);
  expect(exported).toMatchObject({ exitCode: 0, stdout: file, stderr: expect.stringContaining('Left out: .env') });
  expect(gunzipSync(readFileSync(file)).includes('hunter2')).toBe(false);
  expect(execFileSync('tar', ['-tzf', file], { encoding: 'utf8' })).toBe('hermes-export.json\narchive.bundle\n');

  const repo = otherMachine(remote);
  expect(await hermesJson(repo, ['worktree', 'archives', 'import', file])).toMatchObject({ left_out: ['.env'] });
  collectGarbage(repo);
  const restored = await hermesJson(repo, ['worktree', 'restore', 'work']);
  expect(restored.path).toBe(join(repo, '.worktrees', 'work'));
  expect(restored.notes.join()).toContain('.env');
  delete state.files['.env'];
  expect(stateOf(restored.path)).toEqual(state);
});

test('ignored files travel on request, and importing twice makes one archive', async () => {
  const { repo: source, remote } = makeClone();
  const state = await archivedWork(source);
  const file = join(scratch(), 'work.tgz');
  expect(await exportArchive('work', { repo: source, file, includeIgnored: true })).toMatchObject({
    ignored: ['.env'],
  });
  expect(statSync(file).mode & 0o777).toBe(0o600);
  await expect(exportArchive('work', { repo: source, file })).rejects.toThrow('already exists');

  execFileSync('rm', ['-rf', process.env.HERMES_HOME]);
  const repo = otherMachine(remote);
  await importArchive(file, { repo });
  await importArchive(file, { repo });
  expect(await listArchives({ repo })).toHaveLength(1);
  expect(stateOf((await restoreTree('work', { repo })).path)).toEqual(state);
});

test('a repository with no remote exports its whole history, and an import never replaces an archive', async () => {
  const source = makeRepo();
  const state = await archivedWork(source);
  const file = join(scratch(), 'work.tgz');
  await exportArchive('work', { repo: source, file, includeIgnored: true });
  const repo = makeRepo({ files: { 'unrelated.txt': '' } });
  await archivedWork(repo);
  git(repo, 'branch', '-D', 'hermes/work');
  const { ref } = await importArchive(file, { repo });
  expect(ref).toMatch(/^refs\/hermes\/archive\/work--\d{8}T\d{6}$/);
  expect(stateOf((await restoreTree(ref, { repo })).path)).toEqual(state);
});

test('a file that is not a whole export, or lacks its base, is refused and adds nothing', async () => {
  const { repo: source } = makeClone();
  await archivedWork(source);
  const dir = write(scratch(), { 'text.txt': 'hello' });
  const file = join(dir, 'work.tgz');
  await exportArchive('work', { repo: source, file });
  writeFileSync(join(dir, 'cut.tgz'), readFileSync(file).subarray(0, 400));
  execFileSync('tar', ['-czf', 'other.tgz', 'text.txt'], { cwd: dir });

  const repo = makeRepo({ files: { 'unrelated.txt': '' } });
  const problems = {
    'text.txt': 'not an export',
    'cut.tgz': 'damaged',
    'other.tgz': 'not made by',
    none: 'no such file',
    'work.tgz': 'prerequisite',
  };
  for (const [name, problem] of Object.entries(problems)) {
    await expect(importArchive(join(dir, name), { repo })).rejects.toThrow(problem);
  }
  expect(await listArchives({ repo })).toEqual([]);
  expect(existsSync(join(repo, '.worktrees'))).toBe(false);
});
