import { chmodSync, existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { execInLane, listLanes, pruneTrees } from '../../src/index.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { gate } from '../fixtures/gateway.ts';
import { addTree, git, makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce, filesIn } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';
import { hasTmux, openTmux } from '../fixtures/tmux.ts';

test("it runs at the top of the tree, with the tree's variables and nothing that leads back", async () => {
  const repo = makeRepo();
  const { path, env: own } = await hermesJson(repo, ['worktree', 'new', 'one']);
  mkdirSync(join(repo, 'bin'));
  const env = {
    ...{ GIT_DIR: join(repo, '.git'), PWD: repo, OLDPWD: repo, PYTHONPATH: join(repo, 'src') },
    PATH: `${repo}/bin:${process.env.PATH}`,
  };
  const script = 'console.log(JSON.stringify({ ...process.env, cwd: process.cwd() }))';
  const { stdout } = await hermes(join(repo, 'src'), ['exec', 'one', '--', process.execPath, '-e', script], { env });
  expect(JSON.parse(stdout)).toMatchObject({ ...own, cwd: path, PWD: path, PYTHONPATH: join(path, 'src') });
  expect(stdout.replaceAll(path, '')).not.toContain(repo);

  addTree(repo, 'by-hand');
  const nested = await hermes(repo, ['exec', 'by-hand', '--', 'sh', '-c', 'echo "$HERMES_TREE:$HERMES_PORT"'], {
    env: own,
  });
  expect(nested.stdout).toBe('by-hand:');
});

test('arguments, input and the exit code pass through', async () => {
  const repo = makeRepo();
  addTree(repo, 'one');
  const words = ['$(touch x)', '--json', '--', '', 'a b'];
  const command = ['sh', '-c', 'cat; printf "<%s>" "$@"; exit 7', 'sh', ...words];
  expect(await hermes(repo, ['exec', 'one', '--', ...command], { input: 'in' })).toMatchObject({
    exitCode: 7,
    stdout: `in${words.map((word) => `<${word}>`).join('')}`,
  });
  const missing = await hermes(repo, ['exec', 'one', '--json', '--', 'no-such-program']);
  expect([missing.exitCode, JSON.parse(missing.stdout).error]).toEqual([127, expect.stringContaining('no such')]);
  expect(await execInLane('hermes/one', { repo, command: ['sh', '-c', 'kill $$'] })).toMatchObject({ exit_code: 143 });
  for (const args of [['one'], ['one', 'ls'], ['--', 'ls'], ['one', '--all', '--', 'ls'], ['one', '--']])
    expect((await hermes(repo, ['exec', ...args])).exitCode, args.join(' ')).toBe(2);
});

test.skipIf(!hasTmux)('the command has the terminal, and decides what Ctrl+C means', async () => {
  const repo = makeRepo();
  const script = 'trap "exit 9" INT; test -t 0 && test -t 1 && test -t 2 && printf "\\n❯"; read line';
  write(addTree(repo, 'one'), { script });
  const terminal = await openTmux(repo, 'hermes exec one -- sh script; echo " code $?"');
  terminal.keys('C-c');
  expect(await terminal.see(/code \d+/)).toContain('code 9');
});

test('--all goes through each tree under its name, and fails if any did', async () => {
  const repo = makeRepo();
  for (const name of ['c', 'a', 'b']) addTree(repo, name);
  rmSync(addTree(repo, 'gone'), { recursive: true });
  const command = ['--', 'sh', '-c', 'echo "in $HERMES_TREE"; test $HERMES_TREE != b'];
  expect(await hermes(repo, ['exec', '--all', ...command])).toMatchObject({
    exitCode: 1,
    stdout: '== a\nin a\n== b\nin b\n== c\nin c',
    stderr: expect.stringContaining('1 of 3 trees: b (exit 1)'),
  });
  const { lanes } = JSON.parse((await hermes(repo, ['exec', '--all', '--json', ...command])).stdout);
  expect(lanes.map(({ name, exit_code }) => `${name}${exit_code}`)).toEqual(['a0', 'b1', 'c0']);
  expect((await hermes(repo, ['exec', '--all', '--', 'true'])).exitCode).toBe(0);
});

test('a signal ends --all before the next tree', async () => {
  const [repo, wait] = [makeRepo(), gate()];
  const trees = ['a', 'b'].map((name) => addTree(repo, name));
  const running = hermes(repo, ['exec', '--all', '--', 'sh', '-c', `touch ran; ${wait.command}`]);
  await wait.reached();
  running.kill('SIGTERM');
  expect((await running).exitCode).toBe(130);
  expect(trees.map((tree) => existsSync(join(tree, 'ran')))).toEqual([true, false]);
});

test('the tree is held while the command runs, even from outside it, and no longer', async () => {
  const [repo, wait] = [makeRepo(), gate()];
  const tree = addTree(repo, 'one');
  dueAtOnce();
  const running = hermes(repo, ['exec', 'one', '--', 'sh', '-c', `cd /; ${wait.command}`]);
  await wait.reached();
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ reason: 'held: hermes exec' }]);
  wait.open();
  await running;
  expect(existsSync(tree)).toBe(true);
  await until(async () => (await pruneTrees({ repo })) && !existsSync(tree));
});

test("a command that fails leaves the lane's result and log as they were", async () => {
  const repo = makeRepo();
  const file = join(
    write(scratch(), { 'l.yaml': 'lanes:\n- {name: one, command: [touch, new], check: "true"}' }),
    'l.yaml',
  );
  await hermesJson(repo, ['run', file]);
  const look = async () => [(await listLanes({ repo })).lanes, filesIn(join(repo, '.git/hermes/lanes'))];
  const before = await look();
  expect(before[0]).toMatchObject([{ name: 'one', check: { passed: true } }]);
  expect((await hermes(repo, ['exec', 'one', '--', 'false'])).exitCode).toBe(1);
  expect(await look()).toEqual(before);

  await hermesJson(repo, ['worktree', 'remove', 'one']);
  expect((await hermes(repo, ['exec', 'one', '--', 'true'])).stderr).toMatch(/no tree here.*worktree restore one/s);
});

test("open hands the tree's path to the editor as one word", async () => {
  const [repo, dir] = [makeRepo(), scratch()];
  const tree = join(repo, '.worktrees', "it's $(here)");
  git(repo, 'worktree', 'add', '-qb', 'odd', tree);
  chmodSync(join(write(dir, { edit: `#!/bin/sh\nprintf '%s|' "$@" >${dir}/got\n` }), 'edit'), 0o755);
  const env = { VISUAL: `${dir}/edit --wait`, EDITOR: 'false' };
  expect(await hermesJson(repo, ['open', 'odd'], { env })).toMatchObject({ path: tree, exit_code: 0 });
  expect(read(dir, 'got')).toBe(`--wait|${tree}|`);
  expect((await hermes(repo, ['open', 'odd'], { env: { ...env, VISUAL: '' } })).exitCode).toBe(1);
  expect((await hermes(repo, ['open', 'odd'], { env: { VISUAL: '', EDITOR: '' } })).stderr).toContain('No editor');
});
