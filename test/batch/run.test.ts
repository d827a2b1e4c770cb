import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { listLanes, runLanes, stopLane } from '../../src/index.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { gate, useShellModel } from '../fixtures/gateway.ts';
import { editLine, runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { branches, git, makeRepo } from '../fixtures/repos/git.ts';
import { ownStateOf } from '../fixtures/repos/state.ts';
import { isRunning, pidIn, shellCall, storedRows, useModel } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

test('what a lane leaves is committed and checked, and a failure reaches only those that need it', async () => {
  const repo = makeRepo();
  const before = ownStateOf(repo);
  const report = await runShellLanes(repo, {
    a: 'echo a >a.txt',
    b: 'echo b >b.txt; git checkout -q -b elsewhere',
    both: { command: 'cat a.txt b.txt >both.txt', needs: ['a', 'b', 'idle'] },
    idle: 'true',
    red: { command: 'echo x >x.txt', check: 'echo the cause; exit 3' },
    broken: 'echo half >half.txt; exit 2',
    after: { command: 'true', needs: 'red' },
    missing: { command: ['no-such-program'] },
  });
  expect(statusesOf(report)).toEqual({
    a: 'passed',
    b: 'passed',
    both: 'passed',
    idle: 'unchanged',
    red: 'failed',
    broken: 'failed',
    after: 'skipped',
    missing: 'failed',
  });
  expect(report.lanes[4]).toMatchObject({
    branch: 'hermes/red',
    check: { passed: false, exit_code: 3, output: 'the cause' },
  });
  expect([git(repo, 'show', 'hermes/both:both.txt'), git(repo, 'show', 'hermes/broken:half.txt')]).toEqual([
    'a\nb',
    'half',
  ]);
  expect(report.lanes[3]).toMatchObject({ path: null, branch: null });
  expect([report.ok, branches(repo).includes('hermes/idle'), ownStateOf(repo)]).toEqual([false, false, before]);
  await expect(runShellLanes(repo, { fresh: 'true', a: 'true' })).rejects.toThrow(
    'already a tree, branch or running lane for a.',
  );
});

test('needs that conflict fail the lane, and secrets, repositories and half a rebase are not committed', async () => {
  const repo = makeRepo({ files: { '.gitignore': '' } });
  process.env.TEST_TOKEN = 'token-0123456789-abcdef';
  const report = await runShellLanes(repo, {
    one: editLine(1, 'one'),
    two: editLine(1, 'two'),
    both: { command: 'true', needs: ['one', 'two'] },
    secret: {
      command: 'echo $TEST_TOKEN | tee .env .env.local; git add .env; git init -q sub; echo x >x; exit 0',
      check: 'test -z "$TEST_TOKEN"',
    },
    rebasing: 'git commit -q --allow-empty -m x; GIT_SEQUENCE_EDITOR="echo break >" git rebase -qi HEAD^; echo x >x',
  }).finally(() => delete process.env.TEST_TOKEN);
  expect(report.lanes.slice(2).map(({ reason }) => reason)).toEqual([
    'the lanes that it needs conflict in src/app.txt',
    null,
    'a rebase was left under way',
  ]);
  expect(git(repo, 'diff', '--name-only', 'main', 'hermes/secret')).toBe('x');
  expect(read(repo, '.git/hermes/lanes/secret.log')).toContain('[REDACTED]');
});

test('-j bounds the lanes at work, and what one starts is stopped', async () => {
  const [repo, dir] = [makeRepo(), scratch()];
  const wait = gate();
  const command = `touch ${dir}/$HERMES_TREE; ${wait.command}`;
  const server = `${process.execPath} -e 'const c = child_process.spawn("sleep", ["600"], {detached: true, stdio: "ignore"}); c.unref(); console.log(c.pid)' >${dir}/pid`;
  const running = runShellLanes(repo, { a: `${server}; ${command}`, b: command, c: command }, { jobs: 2 });
  await until(() => existsSync(join(dir, 'a')) && existsSync(join(dir, 'b')));
  expect((await listLanes({ repo })).lanes.map(({ state }) => state)).toEqual(['working', 'working', 'queued']);
  expect(await stopLane('c', { repo })).toMatchObject({ state: 'cancelled', stopped: true });
  expect(await stopLane('b', { repo })).toMatchObject({ state: 'cancelled', path: join(repo, '.worktrees/b') });
  wait.open();
  expect(statusesOf(await running)).toEqual({ a: 'unchanged', b: 'cancelled', c: 'cancelled' });
  expect([existsSync(join(dir, 'c')), isRunning(await pidIn(dir, 'pid'))]).toEqual([false, false]);
});

test('a failed check goes back to the agent, in its own session, no more often than allowed', async () => {
  const model = await useModel(({ messages }) =>
    messages.at(-1).role === 'user' ? shellCall('echo try >>tries') : { text: 'Done.' },
  );
  const check = 'echo "only $(grep -c . tries)"; test $(grep -c . tries) = 3';
  const lanes = [2, 1].map((retries) => ({ name: `r${retries}`, prompt: 'Try', check, retries }));
  const report = await runLanes({ repo: makeRepo(), lanes, jobs: 1 });
  expect(report.lanes).toMatchObject([
    { status: 'passed', retries: 2, usage: { total_tokens: 90 }, answer: 'Done.' },
    { status: 'failed', retries: 1 },
  ]);
  expect(
    model.requests[4].messages.filter(({ role }) => role === 'user').map(({ content }) => content.slice(-6)),
  ).toEqual(['Try', 'only 1', 'only 2']);
  expect(storedRows('SELECT title, source FROM sessions ORDER BY title')).toEqual([
    { title: 'r1', source: 'lane' },
    { title: 'r2', source: 'lane' },
  ]);
});

test('attempts are ranked by their check, then by size, and the best is what others build on', async () => {
  const repo = makeRepo();
  const command = 'case $HERMES_TREE in *1) seq 9 >f;; *2) echo bad >f;; *3) seq 3 >f;; esac';
  const report = await runShellLanes(repo, {
    best: { command, attempts: 4, check: '! grep -s bad f' },
    next: { command: 'cp f g', needs: 'best' },
  });
  expect(report.lanes[0].attempts.map(({ name, status }) => `${name} ${status}`)).toEqual([
    'best.3 passed',
    'best.1 passed',
    'best.4 unchanged',
    'best.2 failed',
  ]);
  expect([report.lanes[0].branch, git(repo, 'show', 'hermes/next:g')]).toEqual(['hermes/best.3', '1\n2\n3']);
});

test('time and token budgets end a lane, and its work is committed', async () => {
  const model = await useModel(() => shellCall('echo more >>f'));
  const repo = makeRepo();
  const lanes = [
    { name: 'slow', command: 'echo begun >f; sleep 600', timeout: '2s' },
    { name: 'greedy', prompt: 'Go', max_tokens: 40 },
  ];
  expect((await runLanes({ repo, lanes })).lanes).toMatchObject([
    { status: 'timed-out' },
    { status: 'failed', reason: 'it spent its 40 tokens' },
  ]);
  expect([git(repo, 'show', 'hermes/slow:f'), git(repo, 'show', 'hermes/greedy:f')]).toEqual([
    'begun',
    'more\nmore\nmore',
  ]);
  const { lanes: more } = await runLanes({ repo, lanes: ['One', 'Two'], totalTokens: 30, jobs: 1 });
  expect([more.map(({ reason }) => reason), model.requests.length]).toEqual([
    Array(2).fill('the run spent its 30 tokens'),
    5,
  ]);
});

test("one lane's rate limit makes the others wait too", async () => {
  const wait = gate();
  const times = {};
  await useModel(async ({ messages }) => {
    const { role, content } = messages.at(-1);
    if (content === 'Other') return shellCall(wait.command);
    if (role === 'tool') times.other = performance.now();
    else if (!times.limited) {
      await wait.reached();
      times.limited = performance.now();
      return { status: 429, headers: { 'retry-after': '2' } };
    }
    return { text: 'Done.' };
  });
  const repo = makeRepo();
  const running = runLanes({ repo, yolo: true, lanes: [{ name: 'limited', prompt: 'Limited' }, 'Other'] });
  await until(() => times.limited && read(repo, '.git/hermes/lanes/limited.log').includes('Retry 1'));
  wait.open();
  expect((await running).ok).toBe(true);
  expect(times.other - times.limited).toBeGreaterThanOrEqual(2000);
});

test.each(['SIGINT', 'SIGKILL'])('after %s all work is kept, and --resume redoes no finished lane', async (signal) => {
  const [repo, wait, log] = [makeRepo(), gate(), join(scratch(), 'log')];
  await useModel(({ messages }) => {
    const { role, content } = messages.at(-1);
    if (role === 'tool') return { text: 'Done.' };
    return shellCall(content.includes('cut short') ? 'echo rest >>draft' : `echo half >draft; ${wait.command}`);
  });
  const lanes = [
    { name: 'first', command: `echo ran >>${log}; echo 1 >one` },
    { name: 'red', command: `echo red >>${log}; test -e ${log}.ok` },
    { name: 'long', prompt: 'Go' },
    { name: 'last', command: 'cp draft copy', needs: 'long' },
  ];
  const run = hermes(repo, ['run', '-', '-j', '1', '--yolo'], {
    input: lanes.map((lane) => JSON.stringify(lane)).join('\n'),
  });
  const shell = await pidIn(wait.pidFile);
  expect((await hermes(repo, ['run', '--resume'])).stderr).toContain('is still running');
  run.kill(signal);
  expect((await run).exitCode).toBe(signal === 'SIGINT' ? 130 : undefined);
  expect([read(repo, '.worktrees/long/draft'), (await listLanes({ repo })).lanes.map(({ state }) => state)]).toEqual([
    'half\n',
    ['done', 'failed', 'cancelled', 'cancelled'],
  ]);

  const resumed = await hermes(repo, ['run', '--resume', '--json']);
  expect([resumed.exitCode, statusesOf(JSON.parse(resumed.stdout))]).toEqual([
    1,
    { first: 'passed', red: 'failed', long: 'passed', last: 'passed' },
  ]);
  expect([read(log), git(repo, 'show', 'hermes/last:copy'), isRunning(shell)]).toEqual([
    'ran\nred\n',
    'half\nrest',
    false,
  ]);
  write('/', { [`${log}.ok`]: '' });
  expect((await runLanes({ repo, lanes, resume: true, retryFailed: true })).ok).toBe(true);
  await expect(runLanes({ repo, resume: true, lanes: [{ name: 'first', command: 'other' }] })).rejects.toThrow(
    'started with another prompt',
  );
});

test("the repository's check applies once it is approved, and nothing starts before", async () => {
  const repo = makeRepo({ files: { '.hermes/worktrees.yaml': 'check: test -e wanted' } });
  await expect(runShellLanes(repo, { a: 'touch other' })).rejects.toThrow('is not approved: test -e wanted');
  expect(statusesOf(await runShellLanes(repo, { a: 'touch other', b: 'touch wanted' }, { acceptHooks: true }))).toEqual(
    { a: 'failed', b: 'passed' },
  );
});

test('status, logs and diff show a lane at work, and a plain -w run is a lane too', async () => {
  const [repo, wait] = [makeRepo(), gate()];
  await useShellModel();
  const run = hermes(repo, [
    '-w',
    '--name',
    'solo',
    '--yolo',
    '-z',
    `printf 'new\\033[2J\\n' | tee new.txt; ${wait.command}`,
  ]);
  await wait.reached();
  await until(async () => (await listLanes({ repo })).lanes[0].activity?.startsWith('printf'));
  expect((await hermes(repo, ['status'])).stdout).toMatch(/solo +working +1 \+1 -0 +15 +printf/);
  expect((await hermes(repo, ['diff', 'solo'])).stdout).toContain('+++ b/new.txt\n@@ -0,0 +1 @@\n+new\x1b[2J');
  const following = hermes(repo, ['logs', '-f', 'solo']);
  expect(await hermesJson(repo, ['stop', 'solo'])).toMatchObject({ state: 'cancelled' });
  expect([(await run).exitCode, read(repo, '.worktrees/solo/new.txt')]).toEqual([130, 'new\x1b[2J\n']);
  expect((await following).stdout).toMatch(/\$ printf[\s\S]*\[cancelled: it was stopped\]$/);
});

test('an ignored .env that was staged by force is left out, and the rest is committed', async () => {
  const repo = makeRepo({ files: { '.gitignore': '.env\n' } });
  expect((await runShellLanes(repo, { a: 'touch .env a; git add -f .env' })).ok).toBe(true);
  expect(git(repo, 'diff', '--name-only', 'main', 'hermes/a')).toBe('a');
});
