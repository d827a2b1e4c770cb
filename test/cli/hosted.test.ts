import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { growthNotice } from '../../src/sweep/usage.ts';
import { hermes, until } from '../fixtures/cli.ts';
import { addTree, age, git, makeRepo, refsUnder } from '../fixtures/repos/git.ts';
import { stateOf } from '../fixtures/repos/state.ts';
import { expectNoTrees, pidIn } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

test('a hosted command gets its words, stdin and stdout untouched, and its exit code is ours', async () => {
  const repo = makeRepo();
  const script = 'pwd; cat; printf "[%s]" "$@"; exit 7';
  const args = ['-w', '--name', 'one', '--', 'sh', '-c', script, 'sh', '--json', 'a b', '$HOME', '--', ''];
  expect(await hermes(repo, args, { input: 'piped\n' })).toMatchObject({
    exitCode: 7,
    stdout: `${repo}/.worktrees/one\npiped\n[--json][a b][$HOME][--][]`,
    stderr: expect.stringContaining('Removed one, with the branch hermes/one'),
  });
  expectNoTrees(repo);
});

test('with --json its stdout moves to stderr, and inherited git variables do not reach it', async () => {
  const [repo, other] = [makeRepo(), makeRepo()];
  const before = stateOf(other);
  const env = { GIT_DIR: join(other, '.git'), GIT_WORK_TREE: other, GIT_INDEX_FILE: join(other, '.git/index') };
  const script = 'echo a > a.txt && git add . && git commit -qm Add && echo "ssh=$GIT_SSH_COMMAND"';
  const run = await hermes(repo, ['--json', '--', 'sh', '-c', script], { env: { ...env, GIT_SSH_COMMAND: 'mine' } });
  const result = JSON.parse(run.stdout);
  expect(result).toMatchObject({ exit_code: 0, changed_files: ['a.txt'], cleanup: { code: 'keep-unpushed' } });
  expect(run.stderr).toContain('ssh=mine');
  expect(git(repo, 'show', `${result.branch}:a.txt`)).toBe('a');
  expect(stateOf(other)).toEqual(before);
});

test('a program that does not exist gives 127, even if it has the name of one of our commands', async () => {
  const repo = makeRepo();
  const { exitCode, stderr } = await hermes(repo, ['-w', '--', 'worktree', 'list']);
  expect(exitCode).toBe(127);
  expect(stderr).toContain('error: Cannot run worktree: there is no such program.');
  expectNoTrees(repo);
});

test('a signal is passed on, and the work is kept', async () => {
  const repo = makeRepo();
  const tree = join(repo, '.worktrees/one');
  const run = hermes(repo, ['--name', 'one', '--', 'sh', '-c', 'echo $$ > pid; exec sleep 600']);
  const pid = await pidIn(tree, 'pid');
  run.kill('SIGTERM');
  expect(await run).toMatchObject({ exitCode: 143, stderr: expect.stringContaining(`Kept ${tree}`) });
  expect(read(tree, 'pid')).toBe(`${pid}\n`);
});

test('a launch sweeps in the background, taking only what is due', async () => {
  const repo = makeRepo();
  const due = age(write(addTree(repo, 'hermes-0000aaaa'), { 'draft.txt': 'draft\n' }), 25);
  const young = age(addTree(repo, 'named'), 25);
  const { exitCode, stderr } = await hermes(repo, ['-w', '--', 'true']);
  expect(exitCode).toBe(0);
  expect(stderr).not.toContain('.worktrees/ holds');
  await until(() => existsSync(join(repo, '.git/hermes/usage.json')));
  expect([existsSync(due), existsSync(young)]).toEqual([false, true]);
  expect(refsUnder(repo, 'refs/hermes/archive')).toEqual(['refs/hermes/archive/hermes-0000aaaa']);
});

test('a launch says once that .worktrees/ has passed 10 trees', async () => {
  const repo = makeRepo();
  for (let n = 0; n < 10; n++) addTree(repo, `tree-${n}`);
  const { stderr } = await hermes(repo, ['-w', '--', 'touch', 'kept']);
  expect(stderr.match(/^\.worktrees\/ holds .*/gm)).toEqual([expect.stringMatching(/11 trees.*worktree prune/)]);
});

test('the notice also comes past 5 GB, counting only trees that are still there', () => {
  const treesDir = scratch();
  const repo = { treesDir, treesDirs: [treesDir], stateDir: scratch() };
  write(repo.stateDir, { 'usage.json': JSON.stringify({ kb: { a: 3 << 20, b: 3 << 20 } }) });
  mkdirSync(join(repo.treesDir, 'a'));
  expect(growthNotice(repo)).toBeUndefined();
  mkdirSync(join(repo.treesDir, 'b'));
  expect(growthNotice(repo)).toContain('2 trees (6.0 GB)');
});
