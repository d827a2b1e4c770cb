import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { getSession, listSessions, pruneTrees } from '../../src/index.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { crash, gate, isTitleRequest, startGateway, useShellModel, view } from '../fixtures/gateway.ts';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce } from '../fixtures/repos/state.ts';
import { expectNoTrees, isRunning, obeying, pidIn, storedRows, useModel } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const statuses = () => storedRows('SELECT status FROM turns ORDER BY id').map(({ status }) => status);
const allEnded = (amount) => until(() => statuses().filter((status) => status === 'ended').length === amount);
const verdict = async (repo) => (await pruneTrees({ repo })).sweep[0];

async function setUp() {
  dueAtOnce();
  const model = await useShellModel();
  return { model, repo: makeRepo(), log: join(write(scratch(), { log: '' }), 'log'), pid: await startGateway() };
}

test('two viewers see one turn, which goes on when both leave; then the clean tree goes', async () => {
  const { repo, log } = await setUp();
  const wait = gate();
  const first = await view({ repo, worktree: true });
  expect(await verdict(repo)).toMatchObject({ action: 'skip-live-lock' });
  const second = await view({ resume: first.id });
  await first.submit(`${wait.command}; echo one >>${log}`);
  await second.submit(`echo two >>${log}`);
  await second.submit(`echo two >>${log}`);
  await wait.reached();
  await until(() => second.events.some(({ data }) => data?.type === 'tool-start'));
  expect(await first.remote.detach()).toBe(null);
  second.client.close();
  expect(await verdict(repo)).toMatchObject({ action: 'skip-live-lock' });
  wait.open();
  await until(() => !existsSync(first.tree) && git(repo, 'branch', '--list', 'hermes/*') === '');
  expect([read(log), statuses()]).toEqual(['one\ntwo\n', ['ended', 'ended']]);
  await until(async () => (await getSession(first.id)).title === 'Scripted title');
});

test('a session in which nothing was said leaves nothing behind', async () => {
  const { repo } = await setUp();
  const { remote } = await view({ repo, worktree: true });
  expect(await remote.detach()).toMatchObject({ cleanup: { removed: true } });
  expectNoTrees(repo);
  expect(await listSessions()).toEqual([]);
});

test('after SIGKILL the running turn is unknown and never replayed; the queue holds the tree until it is released', async () => {
  const { repo, log, pid } = await setUp();
  const wait = gate();
  const { id, submit, tree } = await view({ repo, worktree: true });
  for (const prompt of [`echo one >>${log}; ${wait.command}`, `echo two >>${log}`]) await submit(prompt);
  const shell = await pidIn(wait.pidFile);
  const finite = hermes(repo, ['--resume', id, '-z', `echo three >>${log}`]);
  await until(() => statuses().length === 3);
  await crash(pid);
  expect(await finite).toMatchObject({ exitCode: 3, stderr: expect.stringContaining(`sessions discard ${id}`) });
  expect(isRunning(shell)).toBe(false);
  expect(await verdict(repo)).toMatchObject({ reason: `held: a queued turn of the session ${id}` });

  await startGateway();
  expect((await hermes(repo, ['-c', '-z', `echo four >>${log}`])).exitCode).toBe(3);
  expect([statuses(), read(log)]).toEqual([['unknown', 'queued', 'queued', 'queued'], 'one\n']);
  expect(await hermesJson(repo, ['sessions', 'discard', id])).toMatchObject({ queued: 3 });
  await allEnded(3);
  expect(read(log)).toBe('one\ntwo\nthree\nfour\n');
  await until(() => !existsSync(tree));
});

test('a stop interrupts the running turn, keeps the tree, and leaves the queue to the next start', async () => {
  const { repo, log } = await setUp();
  const wait = gate();
  const { submit, tree } = await view({ repo, worktree: true });
  for (const prompt of [wait.command, `echo two >>${log}`]) await submit(prompt);
  await wait.reached();
  await hermesJson(repo, ['gateway', 'stop']);
  expect([statuses(), existsSync(tree)]).toEqual([['ended', 'queued'], true]);
  await startGateway();
  await allEnded(2);
  expect(read(log)).toBe('two\n');
});

test("the agent gets its terminal's environment and key, and neither is stored", async () => {
  const { repo, model } = await setUp();
  const [key, secret] = ['sk-only-in-this-terminal-0123', 'token-0123456789-abcdef'];
  Object.assign(process.env, { TEST_COLOUR: 'teal', TEST_TOKEN: secret });
  const { remote } = await view({ repo, apiKey: key });
  const { answer } = await remote.ask(`echo $TEST_COLOUR [$TEST_TOKEN] # ${key} ${secret}`, 'k');
  for (const name of ['TEST_COLOUR', 'TEST_TOKEN']) delete process.env[name];
  expect(answer).toContain('teal []');
  expect(model.headers[0].authorization).toBe(`Bearer ${key}`);
  expect(model.requests[0].messages.at(-1).content).toContain(secret);
  const stored = ['state.db', 'state.db-wal', 'logs/worktrees-gateway.log'].map((name) =>
    read(process.env.HERMES_HOME, name),
  );
  expect(stored.join()).not.toMatch(new RegExp(`${key}|${secret}`));
});

test("a second terminal's secrets are not stored either, nor a project's that an error repeats", async () => {
  const [key, password] = ['sk-of-the-second-terminal-01', 'Pw-in-the-project-0123'];
  await useModel(({ messages }) => ({ status: 400, body: { error: { message: messages.at(-1).content } } }));
  const [repo] = [write(makeRepo(), { '.env': `DB_PASSWORD=${password}` }), await startGateway()];
  const { id, remote } = await view({ repo });
  await remote.ask('First', 'first');
  const { stderr } = await hermes(repo, ['--resume', id, '--api-key', key, '-z', `${key} ${password}`]);
  expect(stderr).toContain('[REDACTED] [REDACTED]');
  expect(JSON.stringify(['turns', 'messages'].map((table) => storedRows(`SELECT * FROM ${table}`)))).not.toMatch(
    /sk-of|Pw-in/,
  );
  expect((await hermes(repo, ['cron', 'add', 'every 1h', password])).stderr).toContain('no secret');
});

test('a question waits for a viewer who comes back, and a one-shot run with no terminal is refused at once', async () => {
  const { repo } = await setUp();
  const outside = join(write(scratch(), { 'a/file': '' }), 'a');
  const dangerous = `git config test.ran yes`;
  let asked = false;
  const approve = () => {
    asked = true;
    return new Promise(() => {});
  };
  const first = await view({ repo, yolo: false }, { approve });
  await first.submit(dangerous);
  await until(() => asked);
  first.client.close();
  const second = await view({ resume: first.id }, { approve: async () => true });
  await allEnded(1);
  expect(git(repo, 'config', 'test.ran')).toBe('yes');
  await second.remote.detach();
  expect((await hermes(outside, ['--resume', first.id, '-z', dangerous])).stdout).toContain('Refused');
});

test('a goal runs until it is met, and a loop holds the tree across a crash until it is ended', async () => {
  dueAtOnce();
  let turns = 0;
  await useModel((request) =>
    isTitleRequest(request) ? { status: 400 } : { text: ++turns === 3 ? 'Done.\nGOAL_COMPLETE' : 'Going on.' },
  );
  const [repo, pid] = [makeRepo(), await startGateway()];
  const { client, events, id } = await view({ repo, worktree: true });
  await client.request('stand', { kind: 'goal', text: 'Make it pass' });
  await until(() => events.some(({ notice }) => notice?.message === 'The goal is met.'));
  expect([turns, (await getSession(id)).title]).toEqual([3, expect.stringMatching(/^Work towards/)]);

  await client.request('stand', { kind: 'heartbeat', text: 'Anything new?', everyMs: 50 });
  await until(() => turns > 4);
  await client.request('stand', { kind: 'heartbeat' });
  await client.request('stand', { kind: 'loop', text: 'Check the build', everyMs: 3_600_000 });
  await until(() => storedRows("SELECT 1 FROM turns WHERE key LIKE 'loop-%' AND status = 'ended'").length === 1);
  await crash(pid);
  expect(await verdict(repo)).toMatchObject({ reason: `held: a loop of the session ${id}` });
  await startGateway();
  const back = await view({ resume: id });
  await back.client.request('stand', { kind: 'loop' });
  expect(await back.remote.detach()).toMatchObject({ cleanup: { removed: true } });
});

test('a queued turn whose key was only in a terminal waits for one, and is not lost', async () => {
  const model = await useModel(obeying);
  const repo = makeRepo();
  await startGateway();
  const wait = gate();
  const { submit, id } = await view({ repo, apiKey: 'sk-0123456789abcdef' });
  for (const prompt of [wait.command, 'echo later']) await submit(prompt);
  await wait.reached();
  await hermesJson(repo, ['gateway', 'restart']);
  await until(() => read(process.env.HERMES_HOME, 'logs/worktrees-gateway.log').includes('must wait'));
  await view({ resume: id, apiKey: 'sk-0123456789abcdef' });
  await allEnded(2);
  expect(new Set(model.headers.map(({ authorization }) => authorization)).size).toBe(1);
});
