import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ModelClient } from '../../src/agent/model/client.ts';
import { toolsOf } from '../../src/agent/tools/table.ts';
import { TOOLSETS } from '../../src/agent/toolsets.ts';
import { APIS } from '../fixtures/apis.ts';
import { hermes, until } from '../fixtures/cli.ts';
import { lacks } from '../fixtures/faults/abilities.ts';
import { writeTinyModel } from '../fixtures/gguf.ts';
import { scriptedModel } from '../fixtures/model.ts';
import { shellCall } from '../fixtures/runs.ts';
import { scratch, writeConfig } from '../fixtures/scratch.ts';
import { agentWith, modelAt } from './harness.ts';

const clientAt = (url, more) =>
  new ModelClient({ ...modelAt(url), ...more }, { redact: (text) => text, silenceMs: 100_000 });
const ask = (client, tools = [], content = 'go') =>
  client.ask({ system: 'Be brief.', history: [{ role: 'user', content }], tools }, AbortSignal.timeout(100_000));

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

test.skipIf(lacks('llama-server'))(
  'a real llama.cpp server takes our whole list of tools on each API, and tells its context',
  async () => {
    const free = createServer();
    const port = await listening(free);
    free.close();
    const flags = [
      '-m',
      writeTinyModel(join(scratch(), 'tiny.gguf')),
      '--jinja',
      '-c',
      '16384',
      '-np',
      '1',
      '-t',
      '1',
      '-n',
      '8',
      '--host',
      '127.0.0.1',
      '--port',
      port,
    ];
    const server = spawn('llama-server', flags, { stdio: 'ignore' });
    onTestFinished(() => void server.kill('SIGKILL'));
    await until(() =>
      fetch(`http://127.0.0.1:${port}/health`).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
    const url = `http://127.0.0.1:${port}/v1`;
    for (const api of APIS) {
      const client = clientAt(url, { api });
      expect((await ask(client, toolsOf(TOOLSETS))).usage.input_tokens).toBeGreaterThan(3000);
      expect(await client.context()).toBe(16_384);
      await expect(ask(client, [], 'x'.repeat(17_000))).rejects.toMatchObject({ kind: 'overflow' });
    }
    // This shows that the server does look at the schemas, and that ours needed no second request.
    const unanchored = {
      name: 'mcp',
      description: '',
      parameters: { type: 'object', properties: { a: { type: 'string', pattern: '\\S' } } },
    };
    const statusFor = async (tools) => {
      const body = {
        messages: [{ role: 'user', content: 'go' }],
        tools: tools.map(({ name, description, parameters }) => ({
          type: 'function',
          function: { name, description, parameters },
        })),
      };
      return (await fetch(`${url}/chat/completions`, { method: 'POST', body: JSON.stringify(body) })).status;
    };
    expect([await statusFor(toolsOf(TOOLSETS)), await statusFor([unanchored])]).toEqual([200, 400]);
    await ask(clientAt(url), [unanchored]);
  },
);

const ollama = (context_length) => ({
  model: { provider: 'ollama' },
  server: { pages: { '/api/ps': { models: [{ name: 'm:latest', context_length }] } } },
});

test('what Ollama answers after dropping part of the task is not acted on, and the error says what to set', async () => {
  const { agent, dir } = await agentWith([shellCall('touch ran')], ollama(4096));
  expect((await agent.send('A long task. '.repeat(2000))).error).toMatch(
    /context of 4096 tokens.*OLLAMA_CONTEXT_LENGTH/,
  );
  expect(existsSync(join(dir, 'ran'))).toBe(false);
});

test('nor is a reply to a request that we took to fit, but that Ollama counts as its whole context', async () => {
  const { agent, dir } = await agentWith([{ ...shellCall('touch ran'), usage: { input: 4096 } }], ollama(4096));
  expect([(await agent.send('go')).error, existsSync(join(dir, 'ran'))]).toEqual([
    expect.stringContaining('OLLAMA_CONTEXT_LENGTH'),
    false,
  ]);
});

test("old output is left out before Ollama's context would overflow", async () => {
  const step = { ...shellCall('seq 1200'), usage: { input: 0 } };
  const { agent, model, events } = await agentWith([step, step, step, step], ollama(4096));
  expect((await agent.send('go')).answer).toBe('done');
  for (const { messages, tools } of model.requests)
    expect(JSON.stringify([messages, tools]).length / 4).toBeLessThan(4200);
  expect(events.find(({ type }) => type === 'notice').text).toContain('a context of only 4096');
});

test.each([
  [
    'vLLM',
    {},
    { headers: { server: 'uvicorn' }, pages: { '/v1/models': { data: [{ id: 'm', max_model_len: 32_768 }] } } },
    32_768,
  ],
  [
    'OpenRouter',
    { provider: 'openrouter' },
    { pages: { '/v1/models': { data: [{ id: 'm', context_length: 65_536 }] } } },
    65_536,
  ],
  ['the catalogue', { provider: 'anthropic', model: 'claude-haiku-4-5' }, {}, 200_000],
  ['the settings, before the server', { provider: 'ollama', contextLength: 9 }, ollama(4096).server, 9],
  [
    'nowhere, at a server that we do not know',
    {},
    { pages: { '/v1/models': { data: [{ id: 'm', context_length: 1 }] } } },
    undefined,
  ],
])('the size of the context comes from %s', async (_, config, server, size) => {
  const client = clientAt((await scriptedModel(() => ({ text: 'ok' }), server)).url, config);
  await ask(client);
  expect(await client.context()).toBe(size);
});

test('the model, hooks and MCP servers go through a proxy, except on loopback and for NO_PROXY', async () => {
  const model = await scriptedModel(() => ({ text: 'done' }));
  const { port } = new URL(model.url);
  const seen = [];
  const proxy = createServer((incoming, response) => {
    seen.push(`${incoming.url} ${incoming.headers['proxy-authorization']}`);
    const { method, headers } = incoming;
    const onward = request(
      { host: '127.0.0.1', port, method, headers, path: new URL(incoming.url).pathname },
      (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward);
  }).on('connect', ({ url }, socket) => {
    seen.push(`CONNECT ${url}`);
    socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  // It is this machine under another spelling, so nothing leaves it if the proxy is passed over.
  const host = `[::ffff:7f00:1]:${port}`;
  const through = `me:hidden-word@127.0.0.1:${await listening(proxy)}`;
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) delete process.env[name];
  const run = (url, env, ...flags) =>
    hermes(scratch(), ['--base-url', url, '-m', 'm', '-z', 'go', ...flags], {
      env: { HTTP_PROXY: through, HTTPS_PROXY: `http://${through}`, ...env },
    });

  expect([
    (await run(model.url)).stdout,
    (await run(`http://${host}/v1`, { NO_PROXY: `other.example,${host}` })).stdout,
    seen,
  ]).toEqual(['done', 'done', []]);
  for (const api of APIS) expect((await run(`http://${host}/v1`, {}, '--api', api)).stdout).toBe('done');
  expect(seen.splice(0)).toEqual(
    ['chat/completions', 'responses', 'messages'].map(
      (path) => `http://${host}/v1/${path} Basic ${btoa('me:hidden-word')}`,
    ),
  );
  const { stderr } = await run(`https://${host}/v1`);
  expect([seen[0], stderr.includes('403'), stderr.includes('hidden-word')]).toEqual([`CONNECT ${host}`, true, false]);
  writeConfig(
    `mcp_servers: { far: { url: 'http://${host}/mcp' } }\nhooks: { 'agent:end': [{ url: 'http://${host}/hook' }] }`,
  );
  await run(model.url);
  await until(() => ['/mcp', '/hook'].every((path) => seen.some((line) => line.includes(path))));
});
