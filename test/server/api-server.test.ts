import { once } from 'node:events';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import OpenAI from 'openai';
import { expect, onTestFinished, test } from 'vitest';
import { hermes, until } from '../fixtures/cli.ts';
import { gate } from '../fixtures/gateway.ts';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { isRunning, obeying, pidIn, useModel } from '../fixtures/runs.ts';
import { read } from '../fixtures/scratch.ts';

async function serve(script = obeying) {
  const [model, repo] = [await useModel(script), makeRepo()];
  const server = hermes(repo, ['serve', '--port', '0']);
  onTestFinished(async () => void (server.kill() && (await server)));
  const [line] = await once(server.stdout, 'data');
  const [, baseURL, file] = /^Serving (http:\/\/127\.0\.0\.1:\d+\/v1)\. The bearer token is in (.*)\.$/m.exec(line);
  const apiKey = read(file).trim();
  return { model, repo, file, baseURL, apiKey, client: new OpenAI({ baseURL, apiKey }) };
}

const user = (content) => ({ role: 'user', content });

test('the openai client lists models, continues a conversation, streams, and gets a fresh tree for each request', async () => {
  const { client, model, repo, file, apiKey } = await serve();
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect((await client.models.list()).data.map(({ id }) => id)).toEqual(['hermes', 'hermes-worktree']);

  const earlier = [{ role: 'system', content: 'Be brief.' }, user('Hello'), { role: 'assistant', content: 'Hi' }];
  const messages = [...earlier, user([{ type: 'text', text: `pwd; cat '${file}'` }])];
  const plain = await client.chat.completions.create({ model: 'hermes', messages });
  expect(plain).toMatchObject({
    choices: [{ finish_reason: 'stop' }],
    usage: { total_tokens: 30 },
    hermes: { tree: null },
  });
  expect(plain.choices[0].message.content).toContain(`${repo}\n[REDACTED]`);
  expect(JSON.stringify(model.requests)).not.toContain(apiKey);
  expect(model.requests[0].messages.slice(0, 3)).toMatchObject([
    { content: expect.stringContaining('Be brief.') },
    ...earlier.slice(1),
  ]);

  const work = user('echo é >new.txt; git add .; git commit -qm New; echo made');
  const [streamed, flagged] = await Promise.all([
    client.chat.completions
      .stream({ model: 'hermes-worktree', messages: [work], stream_options: { include_usage: true } })
      .finalChatCompletion(),
    client.chat.completions.create({ model: 'hermes', messages: [work], worktree: true }),
  ]);
  expect(streamed).toMatchObject({
    choices: [{ message: { content: expect.stringContaining('made') } }],
    usage: { total_tokens: 30 },
  });
  expect(streamed.hermes.path).not.toBe(flagged.hermes.path);
  for (const { hermes } of [streamed, flagged]) expect(read(hermes.path, 'new.txt')).toBe('é\n');
  expect(git(repo, 'status', '--porcelain')).toBe('');
});

test('bad requests are refused before the model is asked', async () => {
  const { client, model, baseURL, apiKey } = await serve();
  const ask = (body, through = client) =>
    through.chat.completions.create({ model: 'hermes', messages: [user('true')], ...body });
  const refusals = [
    [401, ask({}, new OpenAI({ baseURL, apiKey: `${apiKey}x` }))],
    [404, ask({ model: 'constructor' })],
    [413, ask({ messages: [user('x'.repeat(9 << 20))] })],
    [400, ask({ messages: [] })],
    [400, ask({ messages: [user([{ type: 'image_url' }])] })],
    [400, ask({ worktree: true, base: 'nowhere', stream: true })],
  ];
  const settled = await Promise.allSettled(refusals.map(([, asked]) => asked));
  expect(settled.map(({ reason }) => reason?.status)).toEqual(refusals.map(([status]) => status));
  expect((await fetch(`${baseURL}/models`)).status).toBe(401);
  const headers = { authorization: `Bearer ${apiKey}` };
  expect((await fetch(`${baseURL}/chat/completions`, { method: 'POST', headers, body: '{' })).status).toBe(400);
  expect(model.requests).toEqual([]);
});

test('a failed run is not repeated by the client, and one whose client leaves is stopped', async () => {
  const wait = gate();
  const { client, model } = await serve((request) =>
    request.messages.at(-1).content === 'fail' ? { status: 400 } : obeying(request),
  );
  await expect(client.chat.completions.create({ model: 'hermes', messages: [user('fail')] })).rejects.toMatchObject({
    status: 502,
  });
  expect(model.requests).toHaveLength(1);
  await expect(client.chat.completions.stream({ model: 'hermes', messages: [user('fail')] }).done()).rejects.toThrow(
    'HTTP 400',
  );
  const stream = await client.chat.completions.create({
    model: 'hermes',
    messages: [user(wait.command)],
    stream: true,
  });
  const shell = await pidIn(wait.pidFile);
  stream.controller.abort();
  await until(() => !isRunning(shell));
});

test('a short token is refused', async () => {
  await useModel(obeying);
  const { exitCode, stderr } = await hermes(join(makeRepo()), ['serve', '--port', '0'], {
    env: { HERMES_SERVE_TOKEN: 'short' },
  });
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining('at least 16')]);
});

test('a route takes a trailing slash and a query, and what is no route gets 404 once the token is right', async () => {
  const { baseURL, apiKey } = await serve();
  const ask = (route, token = apiKey) => {
    const [method, path] = route.split(' ');
    return fetch(baseURL + path, { method, headers: { authorization: `bearer  ${token}` } });
  };
  expect(await (await ask('GET /models/hermes/?a=b')).json()).toMatchObject({ id: 'hermes', object: 'model' });
  for (const route of ['GET /models/none', 'POST /models', 'GET /chat/completions', 'GET /../']) {
    const response = await ask(route);
    expect([response.status, (await response.json()).error.code]).toEqual([404, 'unknown_route']);
  }
  expect((await ask('HEAD /models')).status).toBe(404);
  const { status, headers } = await ask('GET /none', 'wrong');
  expect([status, headers.get('www-authenticate'), headers.get('x-should-retry')]).toEqual([401, 'Bearer', 'false']);
});
