import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  createTree,
  landLanes,
  listTrees,
  pruneTrees,
  removeTree,
  restoreTree,
  sweepTrees,
  warmTrees,
} from '../../../src/index.ts';
import { scanTree } from '../../../src/inspect/scan.ts';
import { hermes, hermesJson, until } from '../../fixtures/cli.ts';
import { runShellLanes, statusesOf } from '../../fixtures/lanes.ts';
import { BREAK, makeWorkspace, sh, snapshotsOf } from '../../fixtures/packages.ts';
import { age, branches, git } from '../../fixtures/repos/git.ts';
import { read, scratch, write, writeConfig } from '../../fixtures/scratch.ts';

const DEP = 'node_modules/dep/index.js';
const check = 'node test.js';
/** As root could, without the `chmod`. */
const SPOIL = `chmod u+w ${DEP}; echo 'module.exports = "spoilt"' > ${DEP}`;
const inode = (dir, name = DEP) => statSync(join(dir, name)).ino;
const many = (count) =>
  Object.fromEntries(Array.from({ length: count }, (_, at) => [`node_modules/dep/lib/${at}.js`, `${at}`]));

test('trees share one read-only snapshot, never the files of the main checkout, and sizes count it once', async () => {
  const repo = write(await makeWorkspace(), {
    'node_modules/dep/large': 'x'.repeat(3 << 20),
    'node_modules/.cache/built': 'old',
  });
  const [one, two] = [(await createTree({ repo })).path, (await createTree({ repo })).path];
  expect(inode(one)).toBe(inode(two));
  expect(statSync(join(repo, DEP)).nlink).toBe(1);
  expect(statSync(join(one, DEP)).mode & 0o222).toBe(0);
  expect(statSync(join(one, 'node_modules/.package-lock.json')).nlink).toBe(1);
  expect(existsSync(join(one, 'node_modules/.cache'))).toBe(false);
  expect(snapshotsOf(repo)).toHaveLength(1);
  const { trees, shared_mb } = await listTrees({ repo });
  expect(Math.round(shared_mb)).toBe(3);
  for (const { size_mb } of trees) expect(size_mb).toBeLessThan(1);
});

test('linking changes neither the idle time nor the fingerprint of another tree', async () => {
  const repo = await makeWorkspace();
  const { path } = await createTree({ repo, name: 'old' });
  await sh(path, 'find . "$(git rev-parse --git-dir)" ! -path "*/dep/*.js*" -exec touch -h -t 202001010000 {} +');
  const before = await scanTree(path);
  await createTree({ repo });
  const after = await scanTree(path);
  expect([after.lastChange, after.fingerprint()]).toEqual([before.lastChange, before.fingerprint()]);
});

test("a write through a link reaches neither the checkout, a later tree, nor a sibling's check", async () => {
  const repo = await makeWorkspace();
  const [writer, flag] = [(await createTree({ repo })).path, join(scratch(), 'flag')];
  const run = runShellLanes(
    repo,
    { sibling: `touch x ${flag}; while [ -e ${flag} ]; do sleep 0.05; done` },
    { defaults: { check } },
  );
  await until(() => existsSync(flag));
  await sh(writer, SPOIL);
  expect(read(repo, '.worktrees/sibling', DEP)).toContain('spoilt');
  expect(read((await createTree({ repo })).path, DEP)).toContain('dep 1.0.0');
  await sh(writer, `rm ${flag}`);
  expect(statusesOf(await run)).toEqual({ sibling: 'passed' });
  expect(read(repo, DEP)).toContain('dep 1.0.0');
});

test('a check during which a shared file is written to runs again', async () => {
  const repo = await makeWorkspace();
  const other = (await createTree({ repo })).path;
  const run = await runShellLanes(
    repo,
    { one: 'touch x' },
    { defaults: { check: `[ -e .env ] || { touch .env; ${SPOIL}; }; ${check}` } },
  );
  expect(statusesOf(run)).toEqual({ one: 'passed' });
  expect(read(other, DEP)).toContain('spoilt');
});

test('if the original is gone too, the check fails and says why', async () => {
  const repo = await makeWorkspace();
  const run = await runShellLanes(
    repo,
    { one: `touch x; ${SPOIL}; echo 1 > ${repo}/${DEP}` },
    { defaults: { check: 'true' } },
  );
  expect(run.lanes[0].check).toMatchObject({
    passed: false,
    output: expect.stringContaining(`${DEP}, which trees share, was written to`),
  });
});

test('a spare has its dependencies, and they are sound when it is taken', async () => {
  const repo = await makeWorkspace();
  const { spares } = await warmTrees({ repo, count: 1 });
  await sh((await createTree({ repo, name: 'writer' })).path, SPOIL);
  const { stderr, exitCode } = await hermes(repo, ['-w', '--', 'node', 'test.js']);
  expect([exitCode, spares.length]).toEqual([0, 1]);
  expect(stderr).toContain('Took the spare');
});

test('the sweep drops a snapshot that no tree uses, and a restored tree gets its dependencies again', async () => {
  const repo = await makeWorkspace();
  write((await createTree({ repo, name: 'one' })).path, { notes: 'unsaved' });
  await pruneTrees({ repo });
  expect(snapshotsOf(repo)).toHaveLength(1);
  await removeTree('one', { repo });
  await sweepTrees({ repo });
  expect((await pruneTrees({ repo, dryRun: true })).actions).toEqual([expect.stringMatching(/^Would drop a snapshot/)]);
  await sh(repo, 'touch -t 202001010000 .git/hermes/snapshots/*');
  await sweepTrees({ repo });
  expect(snapshotsOf(repo)).toEqual([]);
  const { path } = await restoreTree('one', { repo });
  expect(await sh(path, `${check}; cat notes; node_modules/.bin/dep`)).toBe(`unsaved${path}/node_modules/dep/cli.js`);
  age(path, 100);
  expect((await pruneTrees({ repo })).actions).toEqual([
    expect.stringMatching(/^Archived/),
    expect.stringMatching(/^Dropped a snapshot/),
  ]);
});

test.each([
  ['dependencies: copy', { '.hermes/worktrees.yaml': 'dependencies: Copy\n' }],
  ['.worktreeinclude', { '.worktreeinclude': 'node_modules/\n' }],
])('%s gives real copies', async (_, files) => {
  const repo = await makeWorkspace({ files });
  const { path } = await createTree({ repo });
  expect(statSync(join(path, DEP))).toMatchObject({ nlink: 1, mode: statSync(join(repo, DEP)).mode });
  expect(existsSync(join(repo, '.git/hermes/snapshots'))).toBe(false);
});

test("with dependencies: off a tree gets none, and still does not find the checkout's own packages", async () => {
  writeConfig('worktrees: { dependencies: off }');
  const repo = await makeWorkspace();
  expect(statusesOf(await runShellLanes(repo, { bad: BREAK }, { defaults: { check } }))).toEqual({ bad: 'failed' });
  expect(existsSync(join(repo, '.worktrees/bad', DEP))).toBe(false);
});

test.each([
  ['a link to the folder', 'ln -s "$HERMES_REPO/node_modules" node_modules'],
  ['links to its packages', 'mkdir node_modules; ln -s "$HERMES_REPO"/node_modules/* node_modules'],
])('a setup that makes %s of the main checkout does not let a broken lane pass', async (_, setup) => {
  const repo = await makeWorkspace({
    files: { '.hermes/worktrees.yaml': JSON.stringify({ setup }), '.gitignore': 'node_modules\n' },
  });
  const run = await runShellLanes(repo, { good: 'touch x', bad: BREAK }, { acceptHooks: true, defaults: { check } });
  expect(statusesOf(run)).toEqual({ good: 'passed', bad: 'failed' });
});

test('where there is no install to give, its command is offered, and runs once approved, also for a landing', async () => {
  const repo = await makeWorkspace();
  await sh(repo, 'rm -r node_modules');
  const asked = [];
  const refused = await createTree({ repo, approveHook: async (request) => !asked.push(request) });
  expect(asked).toMatchObject([{ kind: 'setup', commands: ['npm ci'] }]);
  expect(existsSync(join(refused.path, DEP))).toBe(false);
  const doctor = async () =>
    JSON.parse((await hermes(repo, ['doctor', '--offline', '--json'])).stdout).checks.find(
      ({ name }) => name === 'new trees',
    );
  expect(await doctor()).toMatchObject({ status: 'warning', detail: expect.stringContaining('no node_modules') });
  await runShellLanes(repo, { one: 'touch x' });
  expect((await landLanes({ repo, lanes: ['one'], check: [check] })).lanes[0].reason).toContain('had no dependencies');

  await hermesJson(repo, ['worktree', 'approve', '--yes']);
  expect((await doctor()).status).toBe('ok');
  await sh((await createTree({ repo })).path, check);
  expect((await landLanes({ repo, lanes: ['one'], check: [check] })).lanes[0].status).toBe('landed');
});

test('a setup that installs by itself starts with nothing', async () => {
  const repo = await makeWorkspace({
    files: { '.hermes/worktrees.yaml': 'setup: test ! -e node_modules && npm ci\n' },
  });
  for (const options of [{ acceptHooks: true }, { approveHook: async () => true }])
    expect(statSync(join((await createTree({ repo, ...options })).path, DEP)).nlink).toBe(1);
});

test('32 launches at once make one snapshot and 32 whole trees', async () => {
  const repo = write(await makeWorkspace(), many(200));
  const all = await Promise.all(Array.from({ length: 32 }, () => hermesJson(repo, ['worktree', 'new'])));
  expect(snapshotsOf(repo)).toHaveLength(1);
  expect(new Set(all.map(({ path }) => inode(path, 'node_modules/dep/lib/199.js'))).size).toBe(1);
  for (const { path } of all) expect(readdirSync(join(path, 'node_modules/dep/lib'))).toHaveLength(200);
});

test('a launch that is killed while it makes the snapshot leaves no tree and no snapshot', async () => {
  const repo = write(await makeWorkspace(), many(5000));
  const launch = hermes(repo, ['worktree', 'new', 'killed']);
  await until(() => existsSync(join(repo, '.git/hermes/snapshots')) && snapshotsOf(repo).length > 0);
  launch.kill('SIGKILL');
  await launch;
  expect(existsSync(join(repo, '.worktrees/killed'))).toBe(false);
  await pruneTrees({ repo });
  expect([snapshotsOf(repo), readdirSync(join(repo, '.worktrees')), branches(repo)]).toEqual([[], [], ['main']]);
  expect(readdirSync(join((await createTree({ repo })).path, 'node_modules/dep/lib'))).toHaveLength(5000);
});

test('a step that fails names its cause and leaves nothing', async () => {
  const repo = await makeWorkspace();
  write(repo, { '.git/hermes/snapshots': 'a file in the way' });
  const { exitCode, stderr } = await hermes(repo, ['worktree', 'new']);
  expect([exitCode, branches(repo), git(repo, 'worktree', 'list').split('\n').length]).toEqual([1, ['main'], 1]);
  expect(stderr).toMatch(/Could not give the tree its node_modules: E\w+.*snapshots/);
});
