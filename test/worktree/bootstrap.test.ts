import { existsSync, lstatSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTree, pruneTrees, removeTree, restoreTree } from '../../src/index.ts';
import { hermes } from '../fixtures/cli.ts';
import { age, commit, git, makeRepo } from '../fixtures/repos/git.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

test('.worktreeinclude copies ignored files, and writing to a copy changes nothing else', async () => {
  const repo = makeRepo({
    files: { '.gitignore': '.env\n*.db\nnode_modules/\nlocal/\nvendor/\n', 'packages/a/index.js': '' },
  });
  const shared = write(scratch(), { 'real.db': 'outside' });
  write(repo, {
    '.worktreeinclude': '\ufeff# copied\r\n.env\r\n\r\n*.db\r\n!skip.db\r\n/node_modules/\r\nloose.txt\r\n',
    '.env': 'A=1',
    'local/deep/.env': 'B=2',
    'local/other.txt': '',
    'skip.db': '',
    'loose.txt': 'untracked, not ignored',
    'node_modules/x/index.js': 'x',
    'node_modules/x/.git/HEAD': '',
  });
  symlinkSync(join(shared, 'real.db'), join(repo, 'linked.db'));
  symlinkSync(join(repo, 'packages/a'), join(repo, 'node_modules/absolute'));
  symlinkSync('../packages/a', join(repo, 'node_modules/relative'));

  const { path, name } = await createTree({ repo });
  const files = ['.env', 'local/deep/.env', 'linked.db', 'node_modules/x/index.js'];
  expect(files.map((file) => read(path, file))).toEqual(['A=1', 'B=2', 'outside', 'x']);
  expect(
    ['skip.db', 'loose.txt', 'local/other.txt', 'node_modules/x/.git'].filter((file) => existsSync(join(path, file))),
  ).toEqual([]);
  for (const link of ['absolute', 'relative'])
    expect(realpathSync(join(path, 'node_modules', link))).toBe(join(path, 'packages/a'));
  expect(lstatSync(join(path, 'linked.db')).isFile()).toBe(true);

  expect(await removeTree(name, { repo })).toMatchObject({ action: 'remove', tarball: null });
  await restoreTree(name, { repo });
  write(path, Object.fromEntries(files.map((file) => [file, 'changed'])));
  expect(files.map((file) => read(repo, file))).toEqual(['A=1', 'B=2', 'outside', 'x']);
});

test('a copied secret never becomes a git object, whatever the tree ignores', async () => {
  const repo = write(makeRepo(), { '.worktreeinclude': '.env\nkey.pem\n', '.env': 'hunter2', 'key.pem': 'k' });
  write(repo, { '.gitignore': '.env\nkey.pem\n' });
  const said = [];
  const { path, name } = await createTree({ repo, onNotice: ({ message }) => said.push(message) });
  expect(existsSync(join(path, 'key.pem'))).toBe(false);
  expect(said.join()).toContain('Did not copy key.pem');
  write(path, { '.gitignore': '' });
  await removeTree(name, { repo });
  expect(git(repo, 'cat-file', '--batch-all-objects', '--batch')).not.toContain('hunter2');
  expect(read((await restoreTree(name, { repo })).path, '.env')).toBe('hunter2');
});

test('setup runs only once its exact text is approved, or with --accept-hooks', async () => {
  const out = join(scratch(), 'out');
  const settings = (word) => ({
    '.hermes/worktrees.yaml': `setup: echo ${word} $HERMES_TREE $HERMES_BRANCH >> '${out}'\n`,
  });
  const repo = makeRepo({ files: settings('one') });
  expect((await hermes(repo, ['worktree', 'new', 'a'])).stderr).toContain('not approved');
  await createTree({ repo, name: 'b', acceptHooks: true });
  await createTree({ repo, name: 'c', approveHook: async () => false });
  expect((await hermes(repo, ['worktree', 'approve'])).exitCode).toBe(1);
  expect((await hermes(repo, ['worktree', 'approve', '--yes'])).stderr).toContain('echo one');
  await createTree({ repo, name: 'd' });
  commit(repo, settings('two'));
  await createTree({ repo, name: 'e' });
  await createTree({ repo, name: 'f', approveHook: async () => true });
  await createTree({ repo, name: 'g' });
  expect(read(out)).toBe('one b hermes/b\none d hermes/d\ntwo f hermes/f\ntwo g hermes/g\n');
});

test('teardown runs only for a tree that goes, and what it writes is saved', async () => {
  const repo = makeRepo({ files: { '.hermes/worktrees.yaml': 'teardown:\n  - echo $HERMES_TREE > dump.sql\n' } });
  const old = age((await createTree({ repo, name: 'old' })).path, 100);
  const young = (await createTree({ repo, name: 'young' })).path;
  await pruneTrees({ repo, acceptHooks: true, dryRun: true });
  expect(existsSync(join(old, 'dump.sql'))).toBe(false);
  await pruneTrees({ repo, acceptHooks: true });
  expect([existsSync(old), existsSync(join(young, 'dump.sql'))]).toEqual([false, false]);
  expect(read((await restoreTree('old', { repo })).path, 'dump.sql')).toBe('old\n');
});

test("a teardown that only the tree's own file names is not run", async () => {
  const repo = makeRepo();
  const out = join(scratch(), 'out');
  const { path, name } = await createTree({ repo });
  write(path, { '.hermes/worktrees.yaml': `teardown: touch '${out}'\n` });
  await removeTree(name, { repo, acceptHooks: true });
  expect(existsSync(out)).toBe(false);
});

test('a failing setup or teardown is an error that keeps the tree', async () => {
  const repo = makeRepo({ files: { '.hermes/worktrees.yaml': 'setup: exit 3\nteardown: exit 4\n' } });
  const options = { repo, acceptHooks: true };
  await expect(createTree({ ...options, name: 'a' })).rejects.toThrow('exited with 3');
  await expect(removeTree('a', options)).rejects.toMatchObject({ hint: expect.stringContaining('--no-teardown') });
  expect(existsSync(join(repo, '.worktrees/a/README.md'))).toBe(true);
  expect((await removeTree('a', { ...options, teardown: false })).action).toBe('remove');
});
