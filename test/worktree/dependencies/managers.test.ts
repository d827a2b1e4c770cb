import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createTree, landLanes } from '../../../src/index.ts';
import { hermes } from '../../fixtures/cli.ts';
import { lacks } from '../../fixtures/faults/abilities.ts';
import { runShellLanes, statusesOf } from '../../fixtures/lanes.ts';
import { BREAK, makeWorkspace, manifest, sh } from '../../fixtures/packages.ts';
import { commit, git } from '../../fixtures/repos/git.ts';
import { read } from '../../fixtures/scratch.ts';

const pnpm = { 'pnpm-workspace.yaml': 'packages: [packages/*]\n' };
const local = { lib: 'file:packages/lib', top: { workspaces: undefined } };
const MANAGERS = [
  { name: 'npm', program: 'npm' },
  { name: 'pnpm', program: 'pnpm', lib: 'workspace:*', files: pnpm },
  { name: 'pnpm, with a copied package', program: 'pnpm', ...local },
  { name: 'Yarn 1', program: 'yarn', add: 'add -W' },
  { name: 'Yarn 1, with a copied package', program: 'yarn', ...local },
  {
    name: 'Yarn 4',
    program: 'yarn-berry',
    lib: 'workspace:*',
    files: { '.yarnrc.yml': 'nodeLinker: node-modules\n', 'yarn.lock': '' },
  },
  { name: "Yarn 4 with Plug'n'Play", program: 'yarn-berry', lib: 'workspace:*', files: { 'yarn.lock': '' } },
  { name: 'Bun', program: 'bun', lib: 'workspace:*' },
];

describe.each(MANAGERS)(
  '$name',
  ({ program, add = program === 'pnpm' ? 'add --ignore-workspace-root-check' : 'add', ...options }) => {
    const make = () => makeWorkspace({ ...options, install: `${program} install` });
    const check = `${program} run test`;

    test.skipIf(lacks(program))('of a good and a breaking lane, only the good one passes and lands', async () => {
      const repo = await make();
      const run = await runShellLanes(repo, { good: 'touch good', bad: BREAK }, { defaults: { check } });
      expect(statusesOf(run), JSON.stringify(run.lanes.map((lane) => lane.check))).toEqual({
        good: 'passed',
        bad: 'failed',
      });
      const { lanes } = await landLanes({ repo, lanes: ['good', 'bad'], check: [check] });
      expect(Object.fromEntries(lanes.map(({ name, status }) => [name, status]))).toEqual({
        good: 'landed',
        bad: 'check-failed',
      });
      expect(git(repo, 'diff', '--name-only', 'HEAD^')).toBe('good');
    });

    test.skipIf(lacks(program))(
      'a package can be added in a tree, and an install that is behind the lock file is not given',
      async () => {
        const repo = await make();
        const one = await createTree({ repo });
        expect(
          await sh(one.path, `${program} ${program === 'npm' ? 'exec' : 'run'} dep || node_modules/.bin/dep`),
        ).not.toContain(`${repo}/node_modules`);
        await sh(one.path, `${program} ${add} extra dep@2.0.0; ${check}`);
        const two = await createTree({ repo });
        await sh(two.path, check);
        for (const dir of [repo, two.path]) expect(existsSync(join(dir, 'node_modules/extra'))).toBe(false);

        git(repo, 'merge', '-q', commit(one.path, {}));
        const { stderr } = await hermes(repo, ['worktree', 'new', 'late']);
        expect(stderr).toMatch(
          /^warning: Not ready: the main checkout's install does not match this \S*lock\S*\. Run `\w+ (ci|install --\S+)`/m,
        );
        expect(existsSync(join(repo, '.worktrees/late/node_modules/dep'))).toBe(false);
      },
    );
  },
);

test('with no lock file, the manifests decide', async () => {
  const repo = await makeWorkspace({ install: 'npm install --no-package-lock' });
  expect(read((await createTree({ repo })).path, 'node_modules/dep/index.js')).toContain('dep 1.0.0');
  commit(repo, { 'package.json': manifest({ dependencies: { dep: '^2.0.0' } }) });
  const { stderr } = await hermes(repo, ['worktree', 'new']);
  expect(stderr).toContain(
    'Not ready: the main checkout has dep 1.0.0, not ^2.0.0. Run `npm install --no-package-lock`',
  );
});

test('a project in a subfolder gets its install, and manifests with a byte order mark or CRLF are read', async () => {
  const saved = `\ufeff${manifest({ dependencies: { dep: '1.0.0' } }).replaceAll('\n', '\r\n')}`;
  const files = { 'web app/package.json': saved, 'fixtures/package.json': '{ broken' };
  const repo = await makeWorkspace({ files, install: 'git rm -q package.json; cd "web app"; npm install' });
  const { path } = await createTree({ repo });
  expect(await sh(join(path, 'web app'), 'node_modules/.bin/dep')).toBe(`${path}/web app/node_modules/dep/cli.js`);
  expect(git(path, 'status', '--short')).toBe('');
});

test('a lane that changes a manifest without the lock file does not land on the old install', async () => {
  const repo = await makeWorkspace();
  await runShellLanes(repo, {
    drop: 'npm pkg delete dependencies.dep',
    rename: 'cd packages/lib; npm pkg set name=other',
    script: 'npm pkg set scripts.a=b',
  });
  const { lanes } = await landLanes({ repo, lanes: ['drop', 'rename', 'script'], check: ['node test.js'] });
  expect(lanes.map(({ status }) => status)).toEqual(['check-failed', 'check-failed', 'landed']);
});

test('a setup that installs nothing does not hide that the tree is not ready', async () => {
  const repo = await makeWorkspace({
    files: { '.hermes/worktrees.yaml': 'setup: touch .env' },
    install: 'npm install; rm -r node_modules',
  });
  expect((await hermes(repo, ['worktree', 'new', '--accept-hooks'])).stderr).toContain(
    'Run `npm ci` in the tree, or add it to `setup`.',
  );
});

test.skipIf(lacks('pnpm'))('a pnpm workspace whose top has no dependencies of its own is shared too', async () => {
  const files = { ...pnpm, 'packages/lib/package.json': manifest({ name: 'lib', dependencies: { dep: '^1.0.0' } }) };
  const repo = await makeWorkspace({ install: 'pnpm install', files, top: { dependencies: undefined } });
  const { path } = await createTree({ repo });
  expect(await sh(join(path, 'packages/lib'), `node -p 'require.resolve("dep")'`)).toContain(
    `${path}/node_modules/.pnpm`,
  );
});
