import { existsSync, mkdtempSync, readlinkSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { adoptTree, landLanes, listLanes, removeTree, restoreTree, sweepTrees } from '../../src/index.ts';
import { hermes, hermesJson, occupant } from '../fixtures/cli.ts';
import { foreignTree } from '../fixtures/repos/foreign.ts';
import { addTree, adminDir, age, branches, collectGarbage, commit, git, makeRepo } from '../fixtures/repos/git.ts';
import { stateOf } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

test('it keeps all its work, and status, remove, restore and land then take it', async () => {
  const repo = makeRepo();
  const from = age(foreignTree(repo, join(scratch(), "my $work's")), 1000);
  const before = stateOf(from);
  const { path, ...adopted } = await hermesJson(repo, ['worktree', 'adopt', relative(repo, from)]);
  expect(adopted).toMatchObject({ name: 'my-work-s', from, branch: 'theirs', lock: null });
  expect(adopted.env).toHaveProperty('HERMES_PORT');
  expect([existsSync(from), stateOf(path), git(repo, 'status', '--porcelain')]).toEqual([false, before, '']);
  expect((await sweepTrees({ repo, fetch: false })).sweep).toMatchObject([{ action: 'skip-young' }]);
  expect((await listLanes({ repo })).lanes).toMatchObject([{ name: 'my-work-s', diffstat: { files: 3 } }]);

  await removeTree('my-work-s', { repo });
  collectGarbage(repo);
  await restoreTree('my-work-s', { repo });
  expect(stateOf(path)).toEqual(before);
  commit(path, {}, 'The rest');
  await landLanes({ repo, lanes: ['my-work-s'], check: ['true'] });
  expect(read(repo, 'notes.txt')).toBe('notes\n');
});

test('its branch outlives it, even when merged', async () => {
  const [repo, from] = [makeRepo(), join(scratch(), 'work')];
  git(repo, 'worktree', 'add', '-qb', 'theirs', from);
  await adoptTree(from, { repo });
  await removeTree('work', { repo });
  expect(branches(repo)).toContain('theirs');
});

test('one inside the checkout, detached, with a relative link and installs that name its path', async () => {
  const repo = makeRepo({ files: { 'package.json': '{"name": "app"}' } });
  const from = foreignTree(repo, join(repo, '.other/worktrees/work'));
  git(from, 'checkout', '-q', '--detach');
  write(from, {
    '.git': `gitdir: ${relative(from, adminDir(from))}\n`,
    'node_modules/.bin/tool': `#!/bin/sh\n${from}/x\n`,
  });
  symlinkSync(join(from, 'src'), join(from, 'node_modules/own'));
  symlinkSync('../../../README.md', join(from, 'outward'));
  const before = stateOf(from);
  const { stderr, exitCode } = await hermes(repo, ['worktree', 'adopt', from, '--name', 'mine']);
  const path = join(repo, '.worktrees/mine');
  expect([exitCode, stderr, stateOf(path)]).toEqual([0, expect.stringMatching(/elsewhere: outward\./), before]);
  expect(read(path, 'node_modules/.bin/tool')).toBe(`#!/bin/sh\n${path}/x\n`);
  expect(readlinkSync(join(path, 'node_modules/own'))).toBe('../src');
});

const obstacles = {
  'in use by': (_, from) => occupant(join(from, 'src')),
  'locked (mine)': (repo, from) => git(repo, 'worktree', 'lock', '--reason', 'mine', from),
  'a bisect is under way': (_, from) => git(from, 'bisect', 'start'),
  'index.lock': (_, from) => write(adminDir(from), { 'index.lock': '' }),
  'a git repository of its own': (repo, from) => git(repo, 'worktree', 'add', '-q', '--detach', join(from, 'inner')),
  'it has submodules': (_, from) =>
    git(from, '-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', makeRepo(), 'lib'),
  'core.worktree': (repo, from) => {
    git(repo, 'config', 'extensions.worktreeConfig', 'true');
    git(from, 'config', '--worktree', 'core.worktree', from);
  },
  'already a lane work': (repo) => addTree(repo, 'work'),
  'already exists and is not empty': (repo) => write(repo, { '.worktrees/work/file': '' }),
};

test.for(Object.keys(obstacles))('it is refused, and left as it was: %s', async (why) => {
  const repo = makeRepo();
  const from = foreignTree(repo);
  await obstacles[why](repo, from);
  const look = () => [stateOf(from), git(repo, 'worktree', 'list', '--porcelain')];
  const before = look();
  await expect(adoptTree(from, { repo })).rejects.toThrow(why);
  expect(look()).toEqual(before);
});

test('one on another file system is refused, and left unlocked', async ({ skip }) => {
  const repo = makeRepo();
  const other = ['/dev/shm', '/var/tmp'].find((dir) => existsSync(dir) && statSync(dir).dev !== statSync(repo).dev);
  if (!other) skip();
  const parent = mkdtempSync(join(other, 'adopt-'));
  onTestFinished(() => rmSync(parent, { recursive: true }));
  const from = foreignTree(repo, join(parent, 'work'));
  const before = stateOf(from);
  await expect(adoptTree(from, { repo })).rejects.toThrow('another file system');
  expect([stateOf(from), existsSync(join(adminDir(from), 'locked'))]).toEqual([before, false]);
});

test("only another tool's worktree of this repository will do", async () => {
  const repo = makeRepo();
  await expect(adoptTree(repo, { repo })).rejects.toThrow('the main checkout');
  await expect(adoptTree(addTree(repo, 'ours'), { repo })).rejects.toThrow('already the tree ours');
  await expect(adoptTree(foreignTree(makeRepo()), { repo })).rejects.toThrow('is not a worktree of');
  await expect(adoptTree(foreignTree(repo), { repo, name: '../x' })).rejects.toThrow('cannot name a tree');
});
