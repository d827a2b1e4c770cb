import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { expect, onTestFinished, test } from 'vitest';
import { runLanes, runTask } from '../../src/index.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { calls, FIXTURE_SERVER, inCheckout, resultsOf, toolNames, useCallingModel } from '../fixtures/extensions.ts';
import { gate, startGateway, view } from '../fixtures/gateway.ts';
import { makeServer } from '../fixtures/mcp-server.mjs';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { expectNoTrees, isRunning, storedRows } from '../fixtures/runs.ts';
import { read, write, writeConfig } from '../fixtures/scratch.ts';

const fixture = (more) => ({ command: process.execPath, args: [FIXTURE_SERVER], ...more });
const configure = (mcp_servers) => writeConfig(JSON.stringify({ mcp_servers }));
const variable = (name) => `\${${name}}`;
const WHERE = ['mcp__s__where_am_i'];

test('a published skill and a public server, both as they are, work in a tree', async () => {
  const repo = makeRepo();
  cpSync(inCheckout('node_modules/@copilotkit/aimock/skills'), join(process.env.HERMES_HOME, 'skills'), {
    recursive: true,
  });
  configure({ files: { command: inCheckout('node_modules/.bin/mcp-server-filesystem'), args: ['.'] } });
  await useCallingModel();
  const prompt = calls(
    ['skill_view', { name: 'write-fixtures' }],
    ['mcp__files__write_file', { path: 'made.txt', content: 'by MCP' }],
    ['mcp__files__read_text_file', { path: 'none' }],
  );
  const result = await hermesJson(repo, ['-w', '-z', prompt]);
  const [skill, , failure] = resultsOf(result);
  expect(skill).toContain(read(process.env.HERMES_HOME, 'skills/write-fixtures/SKILL.md').trim().slice(-2000));
  expect([failure, read(result.path, 'made.txt'), git(repo, 'status', '-s')]).toEqual([
    expect.stringMatching(/^Error: .*ENOENT/),
    'by MCP',
    '',
  ]);
});

test('a server starts in the tree with only its own secrets, and stops with all that it started', async () => {
  const repo = makeRepo();
  write(process.env.HERMES_HOME, { '.env': 'ITS_TOKEN=made-up-token-1\n' });
  process.env.OPENAI_API_KEY = 'sk-made-up-key-2';
  configure({
    s: fixture({
      args: [FIXTURE_SERVER, variable('workspaceFolder')],
      env: { A: variable('env:ITS_TOKEN'), B_TOKEN: 'made-up-token-3' },
      tools: { exclude: ['fr*', 'litter'] },
    }),
  });
  const model = await useCallingModel();
  const result = await runTask({ repo, worktree: true, prompt: calls(WHERE, ['mcp__s__fork']) });
  const [{ cwd, pid, env, args }, child] = resultsOf(result).map((text) => JSON.parse(text));
  expect([cwd, args, env.A, env.B_TOKEN, env.OPENAI_API_KEY]).toEqual([
    result.path,
    [result.path],
    '[REDACTED]',
    '[REDACTED]',
    undefined,
  ]);
  expect(toolNames(model.requests[0]).filter((name) => name.startsWith('mcp'))).toEqual([
    ...WHERE,
    'mcp__s__fork',
    'mcp__s__die',
  ]);
  expect(JSON.stringify([model.requests, storedRows('SELECT * FROM messages')])).not.toContain('made-up-token');
  expect([pid, child].map(isRunning)).toEqual([false, false]);
  expectNoTrees(repo);
  // With no tree, no lane is there to clear up after it.
  configure({ s: fixture() });
  const left = resultsOf(await runTask({ repo, prompt: calls(['mcp__s__fork'], ['mcp__s__litter']) }));
  expect(left.map(Number).map((one) => one > 0 && !isRunning(one))).toEqual([true, true]);
});

test('a server that is missing, silent, frozen or dead costs its tools and not the turn', async () => {
  const repo = makeRepo();
  configure({
    ...{ missing: { command: 'no-such-program' }, silent: { command: 'sleep', args: [600], connect_timeout: 0.3 } },
    ...{ bad: { args: 'x' }, unset: fixture({ env: { A: variable('NOT_SET') } }), off: { enabled: false } },
    ...{ frozen: fixture({ timeout: 0.3 }), s: fixture() },
  });
  const model = await useCallingModel();
  const warnings = [];
  const onNotice = ({ level, message }) => level === 'warning' && warnings.push(message);
  const { lanes } = await runLanes({ repo, onNotice, lanes: [calls(['mcp__frozen__freeze'], ['mcp__s__die'], WHERE)] });
  expect(resultsOf(lanes[0])).toEqual(
    [/no answer.*Do without/, /has ended/, /no tool named/].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(toolNames(model.requests.at(-1)).join()).not.toContain('mcp');
  expect(warnings.map((text) => /(?:server |servers\.)(\w+)/.exec(text)[1]).sort()).toEqual([
    'bad',
    'frozen',
    'missing',
    's',
    'silent',
    'unset',
  ]);
  expect(lanes[0].status).toBe('unchanged');
  expectNoTrees(repo);
  // Nor does a bad entry stop anything else.
  await hermesJson(repo, ['worktree', 'prune']);
});

test('in the gateway it lasts from turn to turn, comes back after dying, and ends with the session', async () => {
  const repo = makeRepo();
  configure({ s: fixture() });
  await useCallingModel();
  await startGateway();
  const { remote } = await view({ repo, worktree: true });
  const pidAfter = async (key, ...more) => JSON.parse(resultsOf(await remote.ask(calls(WHERE, ...more), key))[0]).pid;
  const pids = [await pidAfter('a'), await pidAfter('b', ['mcp__s__die']), await pidAfter('c')];
  expect([pids[0] === pids[1], pids[1] === pids[2], isRunning(pids[2])]).toEqual([true, false, true]);
  expect([(await remote.detach()).cleanup.removed, isRunning(pids[2])]).toEqual([true, false]);
});

test('a server does not outlive a process that is killed', async () => {
  const [repo, wait] = [makeRepo(), gate()];
  configure({ s: fixture() });
  const model = await useCallingModel();
  const child = hermes(repo, ['--yolo', '-z', calls(['mcp__s__litter'], ['terminal', { command: wait.command }])]);
  await wait.reached();
  const pid = Number(model.requests[1].messages.at(-1).content);
  expect(isRunning(pid)).toBe(true);
  child.kill('SIGKILL');
  wait.open();
  await until(() => !isRunning(pid));
});

test('the secrets of servers and hooks are hidden from the model and from a check', async () => {
  const [repo, secret] = [makeRepo(), (n) => `madeUpSecretNumber${n}`];
  write(process.env.HERMES_HOME, { '.env': `CHAT=http://127.0.0.1:1/${secret(1)}\nDB=pg://me:${secret(2)}@host` });
  const s = {
    enabled: false,
    args: ['--api-key', secret(3), `--token=${secret(4)}`],
    headers: { Authorization: `Bearer ${secret(5)}` },
  };
  const hooks = { 'gateway:startup': { url: variable('CHAT') } };
  // The sandbox would hide .env altogether.
  writeConfig(JSON.stringify({ mcp_servers: { s }, hooks, terminal: { sandbox: 'off' } }));
  const model = await useCallingModel();
  const command = 'cat $HERMES_HOME/.env $HERMES_HOME/config.yaml';
  const { lanes } = await runLanes({
    repo,
    lanes: [{ name: 'a', prompt: calls(['terminal', { command }]), check: command }],
  });
  for (const seen of [model.requests[1].messages.at(-1).content, lanes[0].check.output])
    expect(seen.match(/madeUp|REDACTED/g)).toEqual(Array(5).fill('REDACTED'));
});

test('over HTTP it gets its headers, and if it is not trusted only its read-only tools run unasked', async () => {
  const http = createServer(async (request, response) => {
    if (request.headers.authorization !== 'Bearer made-up-token-4')
      return void response.writeHead(401).end(request.headers.authorization);
    const transport = new StreamableHTTPServerTransport({});
    await makeServer().connect(transport);
    await transport.handleRequest(request, response);
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void http.close().closeAllConnections());
  const remote = (token) => ({
    url: `http://127.0.0.1:${http.address().port}/mcp`,
    headers: { Authorization: `Bearer ${token}` },
    trust: 'untrusted',
  });
  configure({ s: remote('made-up-token-4'), wrong: remote('made-up-token-5') });
  await useCallingModel();
  const repo = makeRepo();
  const [where, refused] = resultsOf(await runTask({ repo, prompt: calls(WHERE, ['mcp__s__die']) }));
  expect([JSON.parse(where).pid, refused]).toEqual([process.pid, expect.stringContaining('is not trusted')]);
  const { exitCode, all } = await hermes(repo, ['mcp', 'list'], { all: true });
  expect([exitCode, all]).toEqual([
    1,
    expect.stringMatching(/wrong did not start.*401[\s\S]*s +http +where_am_i, fork/),
  ]);
  expect(all).not.toContain('made-up');
});
