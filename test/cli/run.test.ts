import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hermes, hermesJson, occupant, until } from '../fixtures/cli.ts';
import { adminDir, branches, git, head, makeRepo } from '../fixtures/repos/git.ts';
import { stateOf } from '../fixtures/repos/state.ts';
import { expectNoTrees, isRunning, obeying, pidIn, shellCall, storedRows, useModel } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const KEY = 'sk-test-0123456789abcdefghij';
const errorsIn = (stderr) => stderr.split('\n').filter((line) => line.startsWith('error:'));

test('stdout is the answer alone, stderr says where the work is, and every message is saved', async () => {
  const repo = makeRepo();
  const steps = [
    { text: 'Looking.', ...shellCall('echo fix > fix.txt && git add . && git commit -qm Fix') },
    { text: 'Fixed.\n\n  Indented ✓' },
  ];
  await useModel((_, n) => steps[n]);
  const run = await hermes(join(repo, 'src'), ['-w', '-z', 'Fix issue'], { stripFinalNewline: false });
  expect(run).toMatchObject({ exitCode: 0, stdout: 'Fixed.\n\n  Indented ✓\n' });

  const [branch] = branches(repo);
  expect(branch).toMatch(/^hermes\/hermes-[0-9a-f]{8}$/);
  const tree = join(repo, '.worktrees', branch.slice('hermes/'.length));
  expect(git(repo, 'show', `${branch}:src/fix.txt`)).toBe('fix');
  expect(run.stderr).toContain(`Kept ${tree} on ${branch}: 1 unmerged commit.`);
  expect(run.stderr).toContain('│ Looking.');
  expect(storedRows('SELECT status, repo, branch, cwd, total_tokens FROM sessions')).toEqual([
    { status: 'done', repo, branch, cwd: join(tree, 'src'), total_tokens: 30 },
  ]);
  expect(storedRows('SELECT role, content FROM messages ORDER BY id')).toMatchObject([
    { role: 'user', content: 'Fix issue' },
    { role: 'assistant', content: 'Looking.' },
    { role: 'tool' },
    { role: 'assistant', content: steps[1].text },
  ]);
});

test('--json gives the whole result, and inherited git variables do not reach the agent', async () => {
  const [repo, other] = [makeRepo(), makeRepo()];
  const before = stateOf(other);
  const env = { GIT_DIR: join(other, '.git'), GIT_WORK_TREE: other, GIT_INDEX_FILE: join(other, '.git/index') };
  await useModel(obeying);
  const work = 'echo a > a.txt; git add .; git commit -qm "Add a"; echo b > b.txt; echo $HERMES_TREE $HERMES_BRANCH';
  const result = await hermesJson(repo, ['--name', 'one', '-z', work], { env });
  expect(result).toMatchObject({
    status: 'done',
    answer: expect.stringContaining('one hermes/one'),
    tree: 'one',
    path: join(repo, '.worktrees/one'),
    branch: 'hermes/one',
    head: head(repo, 'hermes/one'),
    base: { commit: head(repo) },
    changed_files: ['a.txt', 'b.txt'],
    commits: [{ subject: 'Add a' }],
    usage: { input_tokens: 20, output_tokens: 10, total_tokens: 30 },
    session_id: storedRows('SELECT id FROM sessions')[0].id,
    cleanup: { removed: false, code: 'keep-dirty' },
  });
  expect(stateOf(other)).toEqual(before);
});

const AWKWARD = '--help  "quoted" $(touch x) `y` \\n %s\r\n\t/exit @file 日本語 🙂\n\n ';

test.for([
  ['-z', () => [['-z', AWKWARD]]],
  ['chat -q', () => [['chat', '-q', AWKWARD]]],
  ['--query-file', () => [['--query-file', join(write(scratch(), { q: `\ufeff${AWKWARD}` }), 'q')]]],
  ['stdin', () => [['chat', '--query-file', '-'], { input: AWKWARD }]],
  ['-z, when it is --', () => [['-z', '--'], {}, '--']],
])('a prompt given by %s reaches the model as it is', async ([, invocation]) => {
  const model = await useModel(() => ({ text: 'ok' }));
  const [args, options, prompt = AWKWARD] = invocation();
  expect(await hermes(scratch(), args, options)).toMatchObject({ exitCode: 0, stdout: 'ok' });
  expect(model.requests[0].messages.at(-1)).toEqual({ role: 'user', content: prompt });
});

test.for([
  ['an empty answer', 1, () => ({ text: '' }), []],
  ['a failure part-way', 2, (_, n) => (n === 0 ? shellCall('true') : { status: 400 }), []],
  ['running out of turns', 2, () => shellCall('true'), ['--max-turns', '1']],
])('%s exits with %i', async ([, exitCode, script, args]) => {
  await useModel(script);
  const run = await hermes(scratch(), ['-z', 'Go', ...args]);
  expect(run).toMatchObject({ exitCode, stdout: '' });
  expect(errorsIn(run.stderr)).toHaveLength(1);
});

test('a missing model or key is one error, before anything is created', async () => {
  const repo = makeRepo();
  expect(await hermes(repo, ['-wz', 'Go'])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/^error: No model is set\.\n.*hermes setup.*$/),
  });
  expect(await hermes(repo, ['-wz', 'Go', '-m', 'any'])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/^error: No API key.*\n.*hermes setup.*$/),
  });
  expectNoTrees(repo);
  expect(existsSync(join(repo, '.worktrees'))).toBe(false);
});

test('a wrong key is one error that does not show it, and leaves no tree or branch', async () => {
  const repo = makeRepo();
  const model = await useModel(() => ({ status: 401, body: { error: { message: `Incorrect API key: ${KEY}` } } }));
  const run = await hermes(repo, ['-w', '-z', 'Go', '--api-key', KEY]);
  expect(run).toMatchObject({ exitCode: 1, stdout: '' });
  expect(run.stderr).toMatch(/^Created .*\nerror: .*key.*$/);
  expect(run.stderr).not.toContain(KEY);
  expect(model.requests).toHaveLength(1);
  expectNoTrees(repo);
});

test("the secrets in a tree's own .env are neither stored nor shown", async () => {
  const repo = write(makeRepo(), {
    '.worktreeinclude': '.env',
    '.env': 'STRIPE_KEY=sk_live_4eC39Hq\nREGION=eu-west-1\n',
  });
  await useModel(obeying);
  const { stdout, stderr } = await hermes(repo, ['-w', '--verbose', '-z', 'cat .env']);
  const everything = stdout + stderr + JSON.stringify(storedRows('SELECT * FROM messages'));
  expect(stdout).toContain('STRIPE_KEY=[REDACTED]\nREGION=eu-west-1');
  expect(everything).not.toContain('sk_live');
});

test("secrets are in no output, stored file, request or agent's shell", async () => {
  const home = write(process.env.HERMES_HOME, { '.env': 'DEPLOY_TOKEN=stored-0123456789\n' });
  const env = { OPENAI_API_KEY: KEY, GITHUB_TOKEN: 'ghp-0123456789' };
  const model = await useModel(obeying);
  const repo = makeRepo();
  write(home, { 'copy.txt': read(home, '.env') });
  const work = 'env > env.txt; cat "$HERMES_HOME/.env" "$HERMES_HOME/copy.txt"';
  const run = await hermes(repo, ['--name', 'one', '-z', work, '--verbose', '--json'], { env });
  expect(run.exitCode, run.stderr).toBe(0);
  expect(JSON.parse(run.stdout).answer).toContain('DEPLOY_TOKEN=[REDACTED]');
  expect(model.headers[0].authorization).toBe(`Bearer ${KEY}`);

  const databases = readdirSync(home).filter((name) => name.startsWith('state.db'));
  const shell = read(repo, '.worktrees/one/env.txt');
  expect(shell).toContain('HERMES_TREE=one');
  const places = [run.stdout, run.stderr, shell, JSON.stringify(model.requests)];
  places.push(...databases.map((name) => readFileSync(join(home, name), 'latin1')));
  for (const text of places) expect(text).not.toContain('0123456789');
});

test("SIGINT kills the tool's process group, keeps the work, and exits with 130", async () => {
  const repo = makeRepo();
  const tree = join(repo, '.worktrees/one');
  await useModel(obeying);
  // With no environment, the sleeper can only be found by its group.
  const work = `echo draft > draft.txt; env -i sh -c 'trap "" TERM; echo $$ > pid; exec sleep 600' & wait`;
  const run = hermes(repo, ['--name', 'one', '-z', work]);
  const pid = await pidIn(tree, 'pid');
  expect(isRunning(pid)).toBe(true);
  run.kill('SIGINT');
  expect(await run).toMatchObject({ exitCode: 130, stdout: '', stderr: expect.stringContaining(`Kept ${tree}`) });
  await until(() => !isRunning(pid));
  expect(read(tree, 'draft.txt')).toBe('draft\n');
  expect(existsSync(join(adminDir(tree), 'locked'))).toBe(false);
  expect(storedRows('SELECT status FROM sessions')).toEqual([{ status: 'interrupted' }]);
});

test.skipIf(process.platform !== 'linux')("the agent's setsid server is stopped, and a stranger is not", async () => {
  const repo = makeRepo();
  const [tree, notes] = [join(repo, '.worktrees/one'), scratch()];
  const pids = [];
  await useModel(async (_, n) => {
    if (n === 0) return shellCall(`setsid sh -c 'echo $$ > ${notes}/pid; exec sleep 600' > /dev/null 2>&1 &`);
    pids.push(await pidIn(notes, 'pid'), (await occupant(tree)).pid);
    return { text: `Serving: ${isRunning(pids[0])}` };
  });
  const result = await hermesJson(repo, ['--name', 'one', '-z', 'Serve']);
  expect(result).toMatchObject({ answer: 'Serving: true', cleanup: { removed: false, code: 'skip-live-process' } });
  expect(pids.map(isRunning)).toEqual([false, true]);
});
