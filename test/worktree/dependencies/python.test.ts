import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTree, landLanes } from '../../../src/index.ts';
import { hermes } from '../../fixtures/cli.ts';
import { lacks } from '../../fixtures/faults/abilities.ts';
import { runShellLanes, statusesOf } from '../../fixtures/lanes.ts';
import { sh } from '../../fixtures/packages.ts';
import { commit, git, makeRepo } from '../../fixtures/repos/git.ts';
import { scratch, write, writeConfig } from '../../fixtures/scratch.ts';

const PROJECT =
  '[project]\nname = "app"\nversion = "1.0"\nrequires-python = ">=3.9"\n[project.scripts]\napp = "app:main"\n';
const makeProject = (files) =>
  makeRepo({
    files: {
      '.gitignore': '.venv/\n__pycache__/\n',
      'pyproject.toml': PROJECT,
      'src/app/__init__.py': 'TWO = 2\ndef main():\n    assert TWO == 2\n    print(__file__)\n',
      ...files,
    },
  });

async function makeVenv(dir, inSite) {
  await sh('/', `python3 -m venv --without-pip '${dir}'`);
  write(join(dir, 'lib', readdirSync(join(dir, 'lib'))[0], 'site-packages'), inSite);
  await sh(dir, `printf '#!%s\\nimport app; app.main()\\n' '${dir}/bin/python' > bin/app; chmod +x bin/app`);
  return dir;
}

const activate = (venv) => Object.assign(process.env, { VIRTUAL_ENV: venv, PATH: `${venv}/bin:${process.env.PATH}` });

async function expectOwnCode(repo, check) {
  const lanes = { good: 'touch good', bad: 'sed -i.env "s/^TWO = 2/TWO = 999/" src/app/__init__.py; rm src/app/*.env' };
  const run = await runShellLanes(repo, lanes, { defaults: { check } });
  expect(statusesOf(run), JSON.stringify(run.lanes.map((lane) => lane.check))).toEqual({
    good: 'passed',
    bad: 'failed',
  });
  const landed = await landLanes({ repo, lanes: ['good', 'bad'], check: [check] });
  expect(Object.fromEntries(landed.lanes.map(({ name, status }) => [name, status]))).toEqual({
    good: 'landed',
    bad: 'check-failed',
  });
  expect(git(repo, 'diff', '--name-only', 'HEAD^')).toBe('good');
}

const pth = (repo) => ({ 'app.pth': `${repo}/src\n` });
const finder = (repo) => ({
  '__editable__.app.pth': 'import __editable___app_finder\n',
  '__editable___app_finder.py': `import os, sys\nMAPPING = {'app': '${repo}/src/app'}\nsys.path.append(os.path.dirname(MAPPING['app']))\n`,
});
const copied = (repo) => ({
  'app/__init__.py': 'def main(): pass\n',
  'app-1.0.dist-info/direct_url.json': JSON.stringify({ url: `file://${repo}`, dir_info: {} }),
});

test.each([
  ['a .pth file', pth, '.venv', false],
  ['an editable finder', finder, '.venv', true],
  ['an ordinary install of the project', copied, 'venv', false],
  ['an active environment of another name', pth, 'py311', true],
  ['an active environment outside the checkout', pth, '../outside', true],
])("with %s, lanes and landings test the tree's code", async (_, inSite, where, isActive) => {
  const repo = makeProject({ '.gitignore': '.venv/\nvenv/\npy311/\n__pycache__/\n' });
  const venv = await makeVenv(join(repo, where), inSite(repo));
  if (isActive) activate(venv);
  await expectOwnCode(repo, 'app');
});

test("an editable install in the user's own site folder, or an inherited PYTHONPATH, does not lead back", async () => {
  const repo = makeProject();
  write(await sh('/', 'python3 -m site --user-site'), pth(repo));
  await expectOwnCode(repo, 'python3 -c "import app; app.main()"');
  const other = makeProject();
  Object.assign(process.env, {
    PYTHONPATH: `${other}/src:/elsewhere`,
    NODE_PATH: `${other}/.worktrees/sibling/lib`,
    PATH: `${other}/bin:${other}-2:${process.env.PATH}`,
  });
  const { stdout } = await hermes(other, [
    '-w',
    '--name',
    'one',
    '--',
    'sh',
    '-c',
    'echo $PYTHONPATH $NODE_PATH $PATH',
  ]);
  const tree = `${other}/.worktrees/one`;
  expect(stdout).toContain(`${tree}/src:/elsewhere ${tree}/lib ${tree}/bin:${other}-2:`);
});

test('an environment that .worktreeinclude copies is turned to the tree, in a folder with a space too', async () => {
  writeConfig(`worktrees: { root: '${scratch()}/my trees' }`);
  const repo = makeProject({ '.worktreeinclude': '.venv/\n' });
  await makeVenv(join(repo, '.venv'), pth(repo));
  const { path } = await createTree({ repo });
  expect(await sh(path, '.venv/bin/app')).toBe(`${path}/src/app/__init__.py`);
});

test('an environment for other requirements is not given', async () => {
  const repo = makeProject();
  await makeVenv(join(repo, '.venv'), pth(repo));
  const base = commit(repo, {
    'pyproject.toml': PROJECT.replace('[project.scripts]', 'dependencies = ["more"]\n[project.scripts]'),
  });
  git(repo, 'reset', '-q', '--hard', 'HEAD^');
  const { stdout, stderr } = await hermes(repo, ['worktree', 'new', '--base', base]);
  expect(stderr).toContain(
    "Not ready: the main checkout's .venv does not match this pyproject.toml. Run `python3 -m venv .venv && ",
  );
  expect(existsSync(join(stdout, '.venv'))).toBe(false);
});

test.skipIf(lacks('uv'))('uv', async () => {
  Object.assign(process.env, { UV_OFFLINE: '1', UV_PYTHON_DOWNLOADS: 'never' });
  const repo = makeProject({
    'pyproject.toml': `${PROJECT}[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n`,
  });
  await sh(repo, 'uv sync');
  commit(repo, {});
  await expectOwnCode(repo, 'uv run app');
  expect(await sh(repo, '.venv/bin/app')).toBe(`${repo}/src/app/__init__.py`);
});

test.skipIf(lacks('poetry'))('Poetry, with its environment in its cache', async () => {
  process.env.POETRY_KEYRING_ENABLED = 'false';
  const repo = makeProject();
  await sh(repo, 'poetry install');
  commit(repo, {});
  await expectOwnCode(repo, 'poetry run app');
});

test.each([
  ['is on the PATH alone', (venv) => Object.assign(process.env, { PATH: `${venv}/bin:${process.env.PATH}` })],
  [
    'is behind a shim',
    async (venv) =>
      Object.assign(process.env, {
        PATH: `${await sh(scratch(), `printf '#!/bin/sh\\nexec ${venv}/bin/python3 "$@"' > python3; chmod +x python3; pwd`)}:${process.env.PATH}`,
      }),
  ],
  ['is active and not given', (venv) => activate(venv) && writeConfig('worktrees: { dependencies: off }')],
])('an environment outside the checkout that %s does not lead back', async (_, use) => {
  const repo = makeProject();
  await use(await makeVenv(join(repo, '../outside'), pth(repo)));
  await expectOwnCode(repo, 'python3 -c "import app; app.main()"');
});

test("a lane that changes the requirements is not checked on the checkout's code, and an install of its own is active", async () => {
  const repo = makeProject({ 'requirements.txt': '' });
  activate(await makeVenv(join(repo, '../outside'), pth(repo)));
  await runShellLanes(repo, { bad: 'echo "# more" > requirements.txt; echo "TWO = 3" >> src/app/__init__.py' });
  expect((await landLanes({ repo, lanes: ['bad'], check: ['app'] })).lanes[0].status).toBe('check-failed');
  write(repo, { '.hermes/worktrees.yaml': 'setup: python3 -m venv --without-pip .venv' });
  const { stdout } = await hermes(repo, [
    '-w',
    '--name',
    'one',
    '--base',
    'hermes/bad',
    '--accept-hooks',
    '--',
    'sh',
    '-c',
    'command -v python',
  ]);
  expect(stdout).toBe(`${repo}/.worktrees/one/.venv/bin/python`);
});

test.each([
  ['more\n', 'lacks more'],
  ['\ufeffMy.Lib[x]==2.0 # pinned\r\n', 'has My.Lib 1.0.0, not 2.0'],
  ['my-lib==1.0\nother; os_name == "nt"\n-r more.txt\n', undefined],
])('an environment is compared with the requirements %j', async (text, problem) => {
  const repo = makeProject({ 'requirements.txt': text });
  await makeVenv(join(repo, '.venv'), { 'my_lib-1.0.0.dist-info/METADATA': '' });
  expect(
    /Not ready: the main checkout's \.venv (.*?)\. Run/.exec((await hermes(repo, ['worktree', 'new'])).stderr)?.[1],
  ).toBe(problem);
});

test('the metadata of a `setup.py develop` comes along', async () => {
  const repo = write(makeProject(), { 'src/app.egg-info/PKG-INFO': 'Name: app\nVersion: 7\n' });
  await makeVenv(join(repo, '.venv'), { 'easy-install.pth': `${repo}/src\n` });
  const { path } = await createTree({ repo });
  expect(
    await sh(path, `.venv/bin/python -c "import importlib.metadata as m; print(m.version('app'))"; git status --short`),
  ).toBe('7');
});
