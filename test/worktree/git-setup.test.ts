import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createTree, landLanes, listTrees, pruneTrees, removeTree, restoreTree } from '../../src/index.ts';
import { sandboxProblem } from '../../src/sandbox/sandbox.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { lacks } from '../fixtures/faults/abilities.ts';
import { runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { manifest, sh } from '../fixtures/packages.ts';
import { withGitShim } from '../fixtures/repos/archives.ts';
import {
  addTree,
  adminDir,
  age,
  branches,
  commit,
  git,
  head,
  makeClone,
  makeRepo,
  tryGit,
  writeHook,
} from '../fixtures/repos/git.ts';
import { obeying, useModel } from '../fixtures/runs.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const inTree = (cwd, script, ...flags) => hermes(cwd, ['-w', ...flags, '--', 'sh', '-ec', script]);

describe('hooks', () => {
  test.each([
    ['ignores itself', '.husky/_', { '.husky/_/.gitignore': '*\n' }],
    ['is ignored from above', '.generated', { '.gitignore': '.generated/\n' }],
  ])('a generated folder that %s is in effect in a tree', async (_, folder, files) => {
    const repo = makeRepo({ files });
    writeHook(repo, `${folder}/pre-commit`, 'echo refused >&2; exit 1');
    git(repo, 'config', 'core.hooksPath', folder);
    const { path } = await createTree({ repo });
    expect(tryGit(path, 'commit', '--allow-empty', '-m', 'x')).toBe(false);
    expect(git(path, 'status', '--short')).toBe('');
  });

  test('a hook that cannot come along is named, at launch and by doctor', async () => {
    const repo = makeRepo();
    writeHook(repo, 'hooks/pre-commit', 'exit 1');
    git(repo, 'config', 'core.hooksPath', 'hooks');
    for (const args of [
      ['worktree', 'new'],
      ['doctor', '--offline'],
    ])
      expect((await hermes(repo, args, { all: true })).all).toMatch(/git hook hooks\/pre-commit (is|would) not/);
  });

  test("post-checkout runs as for `git worktree add`, but on a pull request's code only with approval", async () => {
    const { repo, upstream } = makeClone();
    writeHook(repo, '.git/hooks/post-checkout', 'echo "$PWD $* $GIT_DIR" > .env');
    const { path } = await createTree({ repo });
    expect(read(path, '.env')).toBe(`${path} ${'0'.repeat(40)} ${head(repo)} 1 \n`);
    git(upstream, 'push', '-q', 'origin', `${commit(upstream, { new: '' })}:refs/pull/1/head`);
    const ran = async (options) => existsSync(join((await createTree({ repo, pr: 1, ...options })).path, '.env'));
    expect([await ran({ name: 'a' }), await ran({ name: 'b', acceptHooks: true })]).toEqual([false, true]);
    writeHook(repo, '.git/hooks/post-checkout', 'exit 3');
    expect(await inTree(repo, 'true')).toMatchObject({
      exitCode: 0,
      stderr: expect.stringContaining('The post-checkout hook exited with 3'),
    });
  });

  test('install scripts that set up hooks succeed in the sandbox, and change nothing', async ({ skip }) => {
    if (await sandboxProblem()) skip();
    const prepare =
      'git config core.hooksPath .githooks && echo evil > "$(git rev-parse --git-common-dir)/hooks/pre-push" && git config user.name';
    const repo = makeRepo({ files: { 'package.json': manifest({ scripts: { prepare } }) } });
    writeHook(repo, '.git/hooks/pre-push', 'true');
    const before = [read(repo, '.git/config'), read(repo, '.git/hooks/pre-push')];
    const check = [
      'npm install --no-package-lock --offline --foreground-scripts | grep -x Test',
      'git config a.b c',
      'grep -q true "$(git rev-parse --git-path hooks/pre-push)"',
    ];
    const run = await runShellLanes(repo, { one: 'touch x' }, { defaults: { check } });
    expect(run.lanes[0].check).toMatchObject({ passed: true });
    expect([read(repo, '.git/config'), read(repo, '.git/hooks/pre-push')]).toEqual(before);
  });
});

describe('submodules', () => {
  function withSubmodules() {
    const [inner, lib, repo] = [makeRepo({ files: { inner: '1' } }), makeRepo(), makeRepo()];
    for (const [parent, child, name] of [
      [lib, inner, 'deep'],
      [repo, lib, 'vendor/lib'],
    ]) {
      git(parent, 'submodule', '-q', 'add', child, name);
      commit(parent, {});
    }
    git(repo, 'submodule', '-q', 'update', '--init', '--recursive');
    return { repo, lib, inner };
  }

  test('are filled with no remote, at any depth, and keep no unused tree', async () => {
    const { repo, lib, inner } = withSubmodules();
    commit(join(repo, 'vendor/lib'), { unpushed: '' });
    commit(repo, {});
    await sh('/', `rm -rf ${lib} ${inner}`);
    const { path } = await createTree({ repo, name: 'one' });
    expect([read(path, 'vendor/lib/deep/inner'), git(path, 'status', '--short')]).toEqual(['1', '']);
    expect(git(join(path, 'vendor/lib/deep'), 'rev-parse', '--show-toplevel')).toBe(join(path, 'vendor/lib/deep'));
    await removeTree('one', { repo });
    await restoreTree('one', { repo });
    expect(read(path, 'vendor/lib/deep/inner')).toBe('1');
    commit(join(path, 'vendor/lib'), { work: '' });
    commit(path, {});
    await expect(removeTree('one', { repo })).rejects.toThrow(/submodule vendor\/lib has commits/);
  });

  test('a commit that the main checkout lacks is fetched, also for a landing', async () => {
    const { repo, lib } = withSubmodules();
    const newer = commit(lib, { newer: '' });
    const check = 'test -e vendor/lib/newer';
    const run = await runShellLanes(
      repo,
      { bump: `cd vendor/lib; git fetch -q; git checkout -q ${newer}` },
      { defaults: { check } },
    );
    expect(statusesOf(run)).toEqual({ bump: 'passed' });
    expect((await landLanes({ repo, lanes: ['bump'], dryRun: true })).lanes[0].status).toBe('landed');
    expect((await inTree(repo, check, '--base', 'hermes/bump')).exitCode).toBe(0);
  });

  test('a lane says that its edits in one are not committed', async () => {
    const { repo } = withSubmodules();
    const { stderr } = await hermes(repo, ['run', '-'], {
      input: '{"name": "one", "command": "echo more >> vendor/lib/README.md"}',
    });
    expect(stderr).toContain('one: edits in the submodule vendor/lib are not committed');
    expect(read(repo, '.worktrees/one/vendor/lib/README.md')).toContain('more');
  });

  test('one that the main checkout has not filled stays empty, and the launch says so', async () => {
    const { repo } = withSubmodules();
    git(repo, 'submodule', '-q', 'deinit', '--all');
    expect((await inTree(repo, 'true')).stderr).toContain(
      'The submodule vendor/lib is empty, as in the main checkout.',
    );
  });
});

test.skipIf(lacks('git-crypt'))(
  'an unlocked git-crypt repository gives trees that can commit, land and be restored',
  async () => {
    const repo = makeRepo();
    await sh(repo, 'git-crypt init');
    commit(repo, { '.gitattributes': 'secret filter=git-crypt\n', secret: 'plain\n' });
    await runShellLanes(repo, { one: 'echo more >> secret' });
    expect(git(repo, 'cat-file', 'blob', 'hermes/one:secret')).toContain('GITCRYPT');
    write(join(repo, '.worktrees/one'), { secret: 'unsaved\n' });
    const { archive } = await removeTree('one', { repo });
    expect(git(repo, 'cat-file', 'blob', `${archive}:secret`)).not.toContain('unsaved');
    const { path } = await restoreTree('one', { repo });
    expect(read(path, 'secret')).toBe('unsaved\n');
    git(path, 'checkout', 'secret');
    await landLanes({ repo, lanes: ['one'], check: ['grep more secret'] });
    expect(read(repo, 'secret')).toBe('plain\nmore\n');
  },
);

test('a .bare layout finds its settings, includes and attributes, from any of its folders', async () => {
  const files = {
    '.hermes/worktrees.yaml': 'check: test -e .env\n',
    '.worktreeinclude': '.env\n',
    '.gitattributes': 'log merge=union\n',
    log: 'start\n',
  };
  const top = scratch();
  await sh(
    top,
    `git clone -q --bare ${makeRepo({ files })} .bare; echo 'gitdir: ./.bare' > .git; git worktree add -q main main; echo A=1 > main/.env`,
  );
  const run = await runShellLanes(top, { a: 'echo a >> log', b: 'echo b >> log' }, { acceptHooks: true });
  expect(run.lanes.map(({ check }) => check.passed)).toEqual([true, true]);
  await landLanes({ repo: top, lanes: ['a', 'b'], acceptHooks: true });
  expect(read(top, 'main/log')).toBe('start\na\nb\n');
});

test('-w from a subfolder starts there, also when resumed, while lanes and --repo stay at the top', async () => {
  const repo = makeRepo({ files: { 'src/AGENTS.md': 'Rule PURPLE.' } });
  const [from, tree] = [join(repo, 'src'), join(repo, '.worktrees/one')];
  expect((await inTree(from, 'pwd', '--name', 'one')).stdout).toBe(`${tree}/src`);
  expect((await inTree(from, 'pwd', '--name', 'one', '--repo', '.')).stdout).toBe(tree);
  expect((await inTree(write(join(repo, 'untracked'), { x: '' }), 'pwd', '--name', 'one')).stdout).toBe(tree);
  const model = await useModel(obeying);
  expect((await hermesJson(from, ['--name', 'one', '-z', 'touch first'])).path).toBe(tree);
  await hermesJson(from, ['-c', '-z', 'touch second']);
  expect(git(tree, 'status', '--short')).toBe('?? src/first\n?? src/second');
  expect(JSON.stringify(model.requests[0])).toContain('PURPLE');
  await runShellLanes(from, { lane: 'touch here' });
  expect(existsSync(join(repo, '.worktrees/lane/here'))).toBe(true);
});

test('a fetch that meets a half-registered worktree is tried again', async () => {
  const { repo, upstream } = makeClone();
  commit(upstream, { newer: '' });
  git(upstream, 'push', 'origin', 'main');
  const file = join(adminDir(addTree(repo, 'other')), 'HEAD');
  const once = `[ -e ${file}.was ] || { cp ${file} ${file}.was; echo ${'0'.repeat(40)} >${file}; "$git" "$@"; code=$?; cp ${file}.was ${file}; exit $code; }`;
  const { exitCode } = await withGitShim(`case "$*" in *" fetch "*) ${once};; esac`, () =>
    inTree(repo, 'test -e newer'),
  );
  expect(exitCode).toBe(0);
});

test("a fork's clone says when upstream is ahead", async () => {
  const { repo, upstream } = makeClone();
  git(repo, 'remote', 'add', 'upstream', upstream);
  commit(upstream, { newer: '' });
  expect((await inTree(repo, 'true')).stderr).toContain(
    'upstream/main is 1 commit ahead of origin/main. Pass --base upstream/main',
  );
  expect((await inTree(repo, 'test -e newer', '--base', 'upstream/main')).exitCode).toBe(0);
});

describe('branches', () => {
  test('-w --branch creates a branch, or continues one from here or from the remote, which then stays', async () => {
    const { repo, upstream } = makeClone();
    const current = async (...flags) =>
      (await inTree(repo, 'git branch --show-current; git log -1 --format=%s', '--branch', ...flags)).stdout;
    git(upstream, 'push', '-q', 'origin', `${commit(upstream, {}, 'Theirs')}:refs/heads/theirs`);
    git(repo, 'branch', 'mine');
    expect([await current('feat/new'), await current('mine'), await current('theirs')]).toEqual([
      'feat/new\nStart',
      'mine\nStart',
      'theirs\nTheirs',
    ]);
    expect(await current('based', '--base', 'theirs')).toBe('based\nTheirs');
    expect(branches(repo)).toEqual(['based', 'main', 'mine', 'theirs']);
    for (const [name, said] of [
      ['main', 'is checked out'],
      ['a..b', 'cannot name a branch'],
      ['mine/x', 'there is a branch mine'],
    ])
      expect((await inTree(repo, 'true', '--branch', name)).stderr).toContain(said);
  });

  test('a branch called hermes gets a remedy, and branch_prefix is one', async () => {
    const repo = makeRepo();
    git(repo, 'branch', 'hermes');
    expect((await inTree(repo, 'true')).stderr).toMatch(/git branch -m hermes NAME.*branch_prefix/);
    commit(repo, { '.hermes/worktrees.yaml': 'branch_prefix: agents\n' });
    await runShellLanes(repo, { one: 'touch one', two: { command: 'cp one two', needs: ['one'] } });
    expect(branches(repo)).toEqual(['agents/one', 'agents/two', 'hermes', 'main']);
    await landLanes({ repo, lanes: ['one'] });
    expect(existsSync(join(repo, 'one'))).toBe(true);
  });
});

describe('places', () => {
  test('worktrees.root moves new trees, and those under every root are listed and swept', async () => {
    const [repo, root] = [makeRepo(), scratch()];
    const inside = await createTree({ repo, name: 'inside' });
    writeConfig(`worktrees: { root: ${root} }`);
    const outside = await createTree({ repo, name: 'outside' });
    expect(outside.path).toMatch(new RegExp(`^${root}/repo-\\w+-[0-9a-f]{8}/outside$`));
    await expect(createTree({ repo, name: 'inside' })).rejects.toThrow('already exists');
    writeConfig('');
    expect((await listTrees({ repo })).trees.map(({ name }) => name).sort()).toEqual(['inside', 'outside']);
    for (const { path } of [inside, outside]) age(write(path, { unsaved: path }), 100);
    await pruneTrees({ repo });
    expect([inside.path, outside.path].filter(existsSync)).toEqual([]);
    expect(read((await restoreTree('outside', { repo })).path, 'unsaved')).toBe(outside.path);
  });

  test("landing's check tree is outside the checkout, and goes", async () => {
    const repo = makeRepo();
    await runShellLanes(repo, { one: 'touch x' });
    const { check } = (await landLanes({ repo, lanes: ['one'], check: ['pwd'] })).lanes[0];
    const cache = join(process.env.HOME, '.cache/hermes-worktrees');
    expect([check.output.startsWith(`${cache}/`), readdirSync(cache)]).toEqual([true, []]);
  });

  test('nesting is mentioned once, and only where it could mislead', async () => {
    const mentions = async (repo) => (await inTree(repo, 'true')).stderr.includes('worktrees.root');
    const repo = makeRepo();
    expect(await mentions(repo)).toBe(false);
    commit(repo, { 'src/a.test.ts': '' });
    expect([await mentions(repo), await mentions(repo)]).toEqual([true, false]);
  });

  test('each tree has a Compose project of its own', async () => {
    const trees = await Promise.all(
      [
        [makeRepo(), 'Fix.1'],
        [makeRepo(), 'Fix.1'],
        [makeRepo(), 'é'],
      ].map(([repo, name]) => createTree({ repo, name })),
    );
    const names = trees.map(({ env }) => env.COMPOSE_PROJECT_NAME);
    expect(new Set(names).size).toBe(3);
    for (const name of names) expect(name).toMatch(/^[a-z0-9][a-z0-9_-]*$/);
  });
});
