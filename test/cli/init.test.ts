import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { BREAK, makeWorkspace, sh } from '../fixtures/packages.ts';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { read, write } from '../fixtures/scratch.ts';

const SETTINGS = '.hermes/worktrees.yaml';

test('it proposes, changes nothing without a yes, then writes and proves what lanes go on to use', async () => {
  const repo = write(await makeWorkspace(), { '.env': 'A=1' });
  const refused = await hermes(repo, ['init']);
  expect([refused.exitCode, git(repo, 'status', '--short')]).toEqual([1, '']);
  expect(refused.stderr).toContain('- npm run test');

  expect(await hermesJson(repo, ['init', '--yes'])).toMatchObject({
    ok: true,
    setup: [],
    result: { passed: true },
    tests_own_code: true,
  });
  expect([read(repo, SETTINGS), read(repo, '.worktreeinclude')]).toEqual(['check:\n  - npm run test\n', '/.env\n']);
  expect(git(repo, 'worktree', 'list').split('\n')).toHaveLength(1);
  expect(statusesOf(await runShellLanes(repo, { good: 'cp .env copy', bad: BREAK }))).toEqual({
    good: 'passed',
    bad: 'failed',
  });
  expect((await hermesJson(repo, ['init', '--yes'])).written).toEqual([]);
});

test('with no install it proposes one, and keeps what the file already says', async () => {
  const repo = await makeWorkspace({ files: { [SETTINGS]: '# Ours.\r\nCheck: node test.js\r\n' } });
  await sh(repo, 'rm -r node_modules');
  expect((await hermesJson(repo, ['init', '--yes'])).ok).toBe(true);
  expect(read(repo, SETTINGS)).toBe('# Ours.\r\nCheck: node test.js\r\nsetup:\r\n  - npm ci\r\n');
});

test.each([
  ['fails', () => ['--check', 'echo because; false'], /because\n.*This fails in a new tree/],
  [
    "tests the checkout's code",
    (repo) => ['--check', `node ${repo}/index.js`],
    /passes even with the tree's code broken/,
  ],
  ['is unknown', () => [], /No test command was found/],
])('a check that %s is an error', async (_, flags, said) => {
  const repo = makeRepo({ files: { 'index.js': '' } });
  const { exitCode, stderr } = await hermes(repo, ['init', '--yes', ...flags(repo)]);
  expect([exitCode, read(repo, 'index.js'), existsSync(join(repo, '.worktreeinclude'))]).toEqual([1, '', false]);
  expect(stderr).toMatch(said);
});

test("a build comes first in the check, where a package's entry point needs one", async () => {
  const scripts = {
    test: 'npm run test-build',
    'test-build': 'node -e "require(\'./dist\')"',
    build: 'mkdir dist; cp src/a.js dist/index.js',
  };
  const repo = makeRepo({
    files: {
      '.gitignore': 'dist/\n',
      'src/a.js': '',
      'package.json': JSON.stringify({ main: 'dist/index.js', scripts }),
    },
  });
  expect(await hermesJson(repo, ['init', '--yes'])).toMatchObject({
    check: ['npm run build', 'npm run test'],
    tests_own_code: true,
  });
});
