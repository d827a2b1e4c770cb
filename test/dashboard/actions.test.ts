import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { answerLane, listLanes, pickAttempt, runLanes } from '../../src/index.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { connectTo, startUi } from '../fixtures/dashboard.ts';
import { tidyGateway, useShellModel } from '../fixtures/gateway.ts';
import { runShellLanes } from '../fixtures/lanes.ts';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { obeying, shellCall, useModel } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';
import { atTerminal, hasTerminal } from '../fixtures/terminal.ts';

const RISKY = 'touch ran; git push --force nowhere';
const laneOf = async (repo, name) => (await listLanes({ repo })).lanes.find((lane) => lane.name === name);
const questionOf = (repo, name) => until(async () => (await laneOf(repo, name))?.question);

test('a task goes on when the dashboard has closed, and `hermes answer` reaches it', async () => {
  const [repo] = [makeRepo(), await useModel(obeying)];
  const ui = await startUi(repo);
  const [name] = await (await connectTo(ui)).call('start', { repo, prompts: [RISKY] });
  const { id } = await questionOf(repo, name);
  expect(await ui.stop()).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('1 action goes on') });

  expect(await laneOf(repo, name)).toMatchObject({ needs_person: true, next: `hermes answer ${name}` });
  expect((await hermes(repo, ['answer', name])).stdout).toMatch(/force-push.*\ntouch ran; git push/);
  expect((await hermes(repo, ['answer', name, 'perhaps'])).exitCode).toBe(2);
  await expect(answerLane(name, 'yes', { repo, id: `${id}0` })).rejects.toThrow('answered or withdrawn');
  expect(await hermesJson(repo, ['answer', name, 'yes'])).toMatchObject({ question: { id, kind: 'approval' } });
  await until(async () => (await laneOf(repo, name)).status === 'passed');
  expect(git(repo, 'ls-tree', '--name-only', `hermes/${name}`)).toContain('ran');
  expect((await hermes(repo, ['answer', name, 'yes'])).stderr).toContain('waits for no answer');
});

test('a lane that is stopped while it asks runs nothing, and no secret of a question or its answer is logged', async () => {
  const [repo, secret] = [makeRepo(), 'sk-0123456789abcdef'];
  write(process.env.HERMES_HOME, { '.env': `SOME_TOKEN=${secret}\n` });
  const replies = [
    { tools: [{ name: 'clarify', args: { question: `Use ${secret}?` } }] },
    shellCall(`${RISKY} ${secret}`),
  ];
  await useModel((_, n) => replies[n]);
  const run = hermes(repo, ['run', '--ask', '--format=jsonl', '-'], { input: '{"name":"a","prompt":"Go"}' });
  expect(await questionOf(repo, 'a')).toMatchObject({ kind: 'question', text: 'Use [REDACTED]?' });
  await answerLane('a', `Yes, ${secret}`, { repo });
  await until(async () => (await laneOf(repo, 'a')).question?.kind === 'approval');
  expect(await hermesJson(repo, ['stop', 'a'])).toMatchObject({ state: 'cancelled', question: null });
  await run;
  expect(existsSync(join(repo, '.worktrees/a/ran'))).toBe(false);
  expect(read(repo, '.git/hermes/lanes/a.jsonl')).not.toContain(secret);
});

test.runIf(hasTerminal).for([
  ['one prompt', ['-z', RISKY], '', 'Run it?'],
  ['an interactive session', [], `${RISKY}\r`, 'needs approval'],
])('the dashboard answers what %s asks at a terminal', async ([, args, keys, question]) => {
  tidyGateway();
  const [repo] = [makeRepo(), await useShellModel()];
  const terminal = atTerminal(repo, ['--name', 'a', ...args], { env: { TERM: 'dumb' } });
  if (keys) await terminal.on('> ', keys);
  await terminal.on(question, '');
  const tab = await connectTo(await startUi(repo));
  const lane = await tab.laneWhen('a', ({ group }) => group === 'you');
  await tab.call('answer', { repo, name: 'a', id: lane.question.id, answer: 'yes' });
  await tab.laneWhen('a', ({ state }) => state === 'done');
  expect(existsSync(join(repo, '.worktrees/a/ran'))).toBe(true);
});

test('a lane that changes while its landing waits for another does not land', async () => {
  const [repo, dir] = [makeRepo(), scratch()];
  await runShellLanes(repo, { a: 'echo a >a.txt', b: 'echo b >b.txt' });
  const first = hermes(repo, [
    'land',
    'a',
    '--check',
    `touch ${dir}/begun; until test -e ${dir}/go; do sleep 0.1; done`,
  ]);
  await until(() => existsSync(join(dir, 'begun')));
  const tab = await connectTo(await startUi(repo));
  await tab.call('land', { repo, shown: [['b', tab.lanes.get('b').version]] });
  await until(() => tab.heard.some(({ jobs }) => jobs?.[0]?.progress.startsWith('Waiting for another')));
  write(join(repo, '.worktrees/b'), { 'unseen.txt': 'x' });
  write(dir, { go: '' });
  expect([(await first).exitCode, (await tab.endedJob()).lines[0]]).toEqual([
    0,
    expect.stringContaining('b has changed since'),
  ]);
  expect(existsSync(join(repo, 'b.txt'))).toBe(false);
});

test('a lane whose process dies is shown as stopped, with its question withdrawn', async () => {
  const [repo] = [makeRepo(), await useModel(obeying)];
  const tab = await connectTo(await startUi(repo));
  const run = hermes(repo, ['run', '--ask', '--format=jsonl', '-'], {
    input: JSON.stringify({ name: 'a', prompt: RISKY }),
  });
  await tab.laneWhen('a', ({ question }) => question);
  run.kill('SIGKILL');
  expect(await tab.laneWhen('a', ({ state }) => state === 'cancelled')).toMatchObject({
    group: 'you',
    question: null,
    activity: 'its process died',
  });
});

test('`pick` makes another attempt stand for the lane, unless work is built on the first', async () => {
  const repo = makeRepo();
  const lane = (name) => ({
    name,
    attempts: 2,
    command: 'echo $HERMES_TREE >who; case $HERMES_TREE in *2) seq 9 >more; esac',
    check: 'test ! -e more',
  });
  await runLanes({ repo, lanes: [lane('a'), lane('b'), { name: 'c', needs: 'b', command: 'touch c' }] });
  expect(await hermesJson(repo, ['pick', 'a.2'])).toMatchObject({
    name: 'a',
    branch: 'hermes/a.2',
    status: 'failed',
    verified: false,
  });
  expect(await pickAttempt('a.1', { repo })).toMatchObject({ branch: 'hermes/a.1', status: 'passed', verified: true });
  await expect(pickAttempt('b.2', { repo })).rejects.toThrow('c is built on b.1');
  await expect(pickAttempt('a', { repo })).rejects.toThrow('not an attempt');
  await hermesJson(repo, ['land', 'a']);
  await expect(pickAttempt('a.2', { repo })).rejects.toThrow('a has landed');
  expect(read(repo, 'who')).toBe('a.1\n');
});
