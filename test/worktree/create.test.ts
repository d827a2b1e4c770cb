import { chmodSync, existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createTree, getTree, removeTree } from '../../src/index.ts';
import { hermes } from '../fixtures/cli.ts';
import { branches, commit, git, head, makeClone, makeRepo } from '../fixtures/repos/git.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

async function create(repo, options = {}) {
  const said = [];
  const tree = await createTree({ repo, ...options, onNotice: ({ message }) => said.push(message) });
  return { ...tree, said: said.join('\n') };
}

function advance(upstream, name) {
  const tip = commit(upstream, { [name]: name });
  git(upstream, 'push', '-q', 'origin', 'main');
  return tip;
}

function script(text) {
  const file = join(write(scratch(), { script: `#!/bin/sh\n${text}\n` }), 'script');
  chmodSync(file, 0o755);
  return file;
}

test("a tree starts from the remote's fetched trunk, says what it lacks, and leaves the checkout alone", async () => {
  const { repo, upstream } = makeClone();
  const tip = advance(upstream, 'a.txt');
  const local = commit(repo, { 'local.txt': '' });
  write(repo, { 'README.md': 'edited' });
  const config = read(repo, '.git/config');

  const tree = await create(join(repo, 'src'));
  expect(tree.name).toMatch(/^hermes-[0-9a-f]{8}$/);
  expect(tree).toMatchObject({
    path: join(repo, '.worktrees', tree.name),
    branch: `hermes/${tree.name}`,
    head: tip,
    lock: null,
  });
  expect(tree.said).toContain(`origin/main (${tip.slice(0, 7)}, fetched)`);
  expect(tree.said).toContain('1 local commit on main and uncommitted edits to 1 path');
  expect([git(tree.path, 'status', '--short'), read(tree.path, 'a.txt')]).toEqual(['', 'a.txt']);
  expect([head(repo), git(repo, 'status', '--short'), read(repo, '.git/config')]).toEqual([
    local,
    ' M README.md',
    config,
  ]);
  expect(JSON.parse(read(process.env.HERMES_HOME, 'worktree_repos.json'))).toEqual({ version: 1, repos: [repo] });

  advance(upstream, 'b.txt');
  expect((await create(repo)).base).toMatchObject({ source: 'fresh', commit: tip });
  expect((await create(repo, { base: 'HEAD' })).head).toBe(local);
  writeConfig('worktree_sync: false');
  expect((await create(repo)).base).toMatchObject({ source: 'head', commit: local });
  expect(readdirSync(join(repo, '.worktrees'))).toHaveLength(4);
});

test("simultaneous launches fetch once, each gets its own ports, and the user's own fetch counts", async () => {
  const { repo, upstream } = makeClone();
  const tip = advance(upstream, 'a.txt');
  const calls = join(scratch(), 'calls');
  git(repo, 'config', 'remote.origin.uploadpack', script(`echo call >> '${calls}'; exec git upload-pack "$@"`));
  const trees = await Promise.all([repo, repo, repo, makeRepo()].map((one) => create(one)));
  expect(read(calls)).toBe('call\n');
  expect(trees.slice(0, 3).map((tree) => tree.head)).toEqual([tip, tip, tip]);
  const ports = trees.map(({ env }) => Number(env.HERMES_PORT));
  expect(new Set(ports.map((port) => Math.floor(port / 10))).size).toBe(4);

  const other = makeClone().repo;
  git(other, 'fetch', '-q');
  expect((await create(other)).base.source).toBe('fresh');
});

test('a block of ports on which something listens is passed over', async () => {
  const repo = makeRepo();
  const port = Number((await create(repo, { name: 'web' })).env.HERMES_PORT);
  await removeTree('web', { repo });
  const server = createServer();
  await new Promise((resolve) => server.listen(port + 3, '127.0.0.1', resolve));
  onTestFinished(() => void server.close());
  expect(Number((await create(repo, { name: 'web' })).env.HERMES_PORT)).not.toBe(port);
});

test('a fetch that hangs is ended with its helpers, and the cached ref is used', async () => {
  const { repo } = makeClone();
  const pidFile = join(scratch(), 'pid');
  git(repo, 'config', 'remote.origin.uploadpack', script(`echo $$ > '${pidFile}'; exec sleep 600`));
  const { base } = await create(repo);
  expect(base).toMatchObject({ source: 'cached', description: expect.stringContaining('no answer in 5 s') });
  const stat = `/proc/${read(pidFile).trim()}/stat`;
  expect(existsSync(stat) ? read(stat) : ') Z').toContain(') Z');
});

test('a remote that wants a password gets none, and the cached ref is used', async () => {
  const { repo } = makeClone();
  const server = createServer((_, response) => response.writeHead(401, { 'www-authenticate': 'Basic' }).end());
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close());
  git(repo, 'remote', 'set-url', 'origin', `http://127.0.0.1:${server.address().port}/repo.git`);
  expect((await create(repo)).said).toMatch(/origin\/main \(\w{7}, cached: /);
});

test('checkout runs no other hook than post-checkout, and no fsmonitor', async () => {
  const { repo } = makeClone();
  const ran = join(scratch(), 'ran');
  const hooks = ['reference-transaction', 'post-index-change'];
  write(repo, Object.fromEntries(hooks.map((name) => [`.git/hooks/${name}`, `#!/bin/sh\ntouch '${ran}'\n`])));
  for (const name of hooks) chmodSync(join(repo, '.git/hooks', name), 0o755);
  git(repo, 'config', 'core.fsmonitor', script(`touch '${ran}'; exit 1`));
  const { name } = await create(repo);
  await removeTree(name, { repo });
  expect(existsSync(ran)).toBe(false);
  git(repo, 'branch', 'proves-that-the-hooks-work');
  expect(existsSync(ran)).toBe(true);
});

test('LFS that is configured but not installed gives pointer files and a warning', async () => {
  const repo = makeRepo({ files: { '.gitattributes': '*.bin filter=lfs\n', 'a.bin': 'pointer\n' } });
  git(repo, 'config', 'filter.lfs.process', 'git-lfs filter-process');
  git(repo, 'config', 'filter.lfs.required', 'true');
  const real = process.env.PATH.split(':')
    .map((dir) => join(dir, 'git'))
    .find(existsSync);
  const onlyGit = write(scratch(), { git: `#!/bin/sh\nexec '${real}' "$@"\n` });
  chmodSync(join(onlyGit, 'git'), 0o755);
  const { stdout, stderr } = await hermes(repo, ['worktree', 'new'], { env: { PATH: onlyGit } });
  expect(stderr).toContain('git-lfs is configured but not installed');
  expect(read(stdout, 'a.bin')).toBe('pointer\n');
});

test('--branch and --pr check out what is there, and remove keeps a branch that is not merged', async () => {
  const { repo, upstream } = makeClone();
  git(upstream, 'checkout', '-q', '-b', 'feature/x');
  const tip = commit(upstream, { 'a.txt': 'a' });
  git(upstream, 'push', '-q', 'origin', 'HEAD', 'HEAD:refs/pull/7/head');
  const { stdout } = await hermes(repo, ['worktree', 'new', '--pr', '7']);
  expect([stdout, head(stdout)]).toEqual([join(repo, '.worktrees/pr-7'), tip]);
  await expect(create(repo, { pr: 8 })).rejects.toThrow('pull request 8');

  git(repo, 'fetch', '-q');
  expect(await create(repo, { branch: 'feature/x' })).toMatchObject({
    name: 'feature-x',
    branch: 'feature/x',
    head: tip,
  });
  expect((await getTree('feature/x', { repo })).name).toBe('feature-x');
  await expect(create(repo, { name: 'again', branch: 'feature/x' })).rejects.toThrow(
    'checked out in .worktrees/feature-x',
  );
  commit(join(repo, '.worktrees/feature-x'), { 'b.txt': 'b' });
  expect(await removeTree('feature-x', { repo, discard: true })).toMatchObject({
    archive: null,
    branch_deleted: false,
  });
  expect((await hermes(repo, ['worktree', 'path', 'pr-7'])).stdout).toBe(stdout);
  expect(await hermes(repo, ['worktree', 'path', 'feature-x'])).toMatchObject({ exitCode: 1, stdout: '' });
});

test('bad names, bases and repositories give a clear error and create nothing', async () => {
  const repo = makeRepo();
  for (const name of ['../x', '-f', 'a/b', '', '.trash', 'a..b', 'x.lock', 'a b', '$(x)', 't_0a', 'n'.repeat(101)]) {
    await expect(create(repo, { name }), name).rejects.toMatchObject({ code: 'usage' });
  }
  for (const base of ['nope', '--all', 'HEAD:README.md', '^HEAD'])
    await expect(create(repo, { base }), base).rejects.toThrow('not a commit');
  await expect(create(repo, { branch: '--force' })).rejects.toThrow('no branch');
  git(repo, 'branch', 'hermes/taken');
  await expect(create(repo, { name: 'taken' })).rejects.toThrow('hermes/taken already exists');
  expect([existsSync(join(repo, '.worktrees')), branches(repo)]).toEqual([false, ['hermes/taken', 'main']]);

  const empty = scratch();
  await expect(create(empty)).rejects.toThrow('is not in a git repository');
  git(empty, 'init', '-q');
  await expect(create(empty)).rejects.toThrow('no commits yet');
  expect(readdirSync(empty)).toEqual(['.git']);

  await create(repo, { name: 'café' });
  await expect(create(repo, { name: 'café' })).rejects.toThrow('already exists');
});
