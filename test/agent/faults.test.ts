import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createAgent } from '../../src/agent/agent.js';
import { chunk } from '../fixtures/model.js';
import { scratch } from '../fixtures/scratch.js';
import { agentWith, KEY, modelAt } from './harness.js';

const delays = (events) => events.flatMap((event) => (event.type === 'retry' ? event.delayMs : []));
const touch = { index: 0, id: 'c', function: { name: 'terminal', arguments: '{"command":"touch ran"}' } };

test.each([
  [401, { error: { message: `Bad key\n${KEY}` } }, /refused the API key \(HTTP 401\): Bad key \[REDACTED\]$/],
  [404, { detail: 'unknown' }, /has no model "m".*unknown$/],
  [429, { error: { code: 'insufficient_quota', message: 'Pay up' } }, /Pay up$/],
  [200, { error: 'Invalid API key' }, /Invalid API key$/],
  [200, '<html><title>Welcome</title>', /web page/],
])('HTTP %i fails at once, in one line', async (status, body, error) => {
  const { agent, model } = await agentWith(() => ({ status, body }));
  expect(await agent.send('go')).toMatchObject({ status: 'failed', steps: 0, error: expect.stringMatching(error) });
  expect(model.requests).toHaveLength(1);
});

test('an endpoint that never answers HTTP is given up early', async () => {
  let connections = 0;
  const server = createServer((socket) => {
    connections += 1;
    socket.once('data', () => socket.destroy());
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close());
  const model = modelAt(`http://127.0.0.1:${server.address().port}/v1`);
  const result = await createAgent({ dir: scratch(), model, retry: { firstDelayMs: 1 } }).send('go');
  expect(result).toMatchObject({ status: 'failed', error: expect.stringContaining(`Cannot reach ${model.baseUrl}`) });
  expect(connections).toBe(3);
});

test('429 and 5xx are retried, with Retry-After as seconds or a date, capped', async () => {
  const after = (value: string) => ({ status: 429, headers: { 'retry-after': value } });
  const replies = [
    after('0'),
    after('999'),
    after(new Date(Date.now() + 1e6).toUTCString()),
    { status: 503, body: '<p>' },
  ];
  const { agent, events } = await agentWith(replies, { retry: { firstDelayMs: 1, maxDelayMs: 40 } });
  expect(await agent.send('go')).toMatchObject({ status: 'done', steps: 1 });
  expect(delays(events)).toEqual([0, 40, 40, expect.any(Number)]);
});

test('retries end', async () => {
  const { agent, model } = await agentWith(() => ({ status: 500 }));
  expect(await agent.send('go')).toMatchObject({ status: 'failed', error: expect.stringContaining('HTTP 500') });
  expect(model.requests).toHaveLength(10);
});

test('a wait and an open stream can be interrupted', async () => {
  for (const reply of [
    { status: 429, headers: { 'retry-after': '999' } },
    { chunks: [], end: 'hang' as const },
  ]) {
    const stop = new AbortController();
    const script = () => {
      setTimeout(() => stop.abort(), 100);
      return reply;
    };
    const { agent } = await agentWith(script, { retry: { maxDelayMs: 999_000 } });
    expect(await agent.send('go', { signal: stop.signal })).toMatchObject({ status: 'interrupted', steps: 0 });
  }
});

test.each(['cut', 'close', 'hang', 'error'])('nothing of a stream that ends by "%s" is used', async (end) => {
  const chunks: unknown[] = [chunk({ content: 'half' }), chunk({ tool_calls: [touch] })];
  const first = end === 'error' ? { chunks: [...chunks, { error: { code: 502 } }] } : { chunks, end };
  const { agent, dir, events } = await agentWith([first], { retry: { firstDelayMs: 1, silenceMs: 1000 } });
  expect(await agent.send('go')).toMatchObject({ status: 'done', answer: 'done', steps: 1 });
  expect(JSON.stringify(events)).not.toContain('half');
  expect(existsSync(join(dir, 'ran'))).toBe(false);
});

test('a finished reply stands though its connection drops', async () => {
  const { agent } = await agentWith([{ chunks: [chunk({ content: 'whole' }, 'stop')], end: 'cut' }]);
  expect((await agent.send('go')).answer).toBe('whole');
});

test('an endpoint may reject stream_options and answer in plain JSON', async () => {
  const { agent, model, dir } = await agentWith((request, n) => {
    if (request.stream_options) return { status: 422, body: { detail: [{ loc: ['body', 'stream_options'] }] } };
    const message = n === 1 ? { content: null, tool_calls: [touch] } : { content: 'plain' };
    return { status: 200, body: { choices: [{ message }], usage: { prompt_tokens: 1, completion_tokens: 2 } } };
  });
  expect(await agent.send('go')).toMatchObject({ answer: 'plain', usage: { total_tokens: 6 } });
  expect(model.requests).toHaveLength(3);
  expect(existsSync(join(dir, 'ran'))).toBe(true);
});

const overflow = { status: 400, body: { error: { code: 'context_length_exceeded', message: 'Too long' } } };

test('an overflow drops old results first, and the turn goes on', async () => {
  const { agent, results } = await agentWith((request) => {
    if (JSON.stringify(request).length > 50_000) return overflow;
    const calls = request.messages.filter(({ role }) => role === 'tool').length;
    return calls < 3 ? { tools: [{ name: 'terminal', args: { command: 'seq 4000' } }] } : { text: 'fits' };
  });
  expect((await agent.send('go')).answer).toBe('fits');
  expect(results()[0]).toContain('Left out');
  expect(results()[2]).toContain('\n2000\n');
});

test('an overflow that nothing can cure fails', async () => {
  const { agent } = await agentWith((_, n) =>
    n ? overflow : { tools: [{ name: 'terminal', args: { command: 'seq 4000' } }] },
  );
  expect(await agent.send('go')).toMatchObject({
    status: 'failed',
    steps: 1,
    error: expect.stringContaining('Too long'),
  });
});

test('signed reasoning goes back whole', async () => {
  const part = (fields: object) => chunk({ reasoning_details: [{ type: 'reasoning.text', index: 0, ...fields }] });
  const extra_content = { google: { thought_signature: 'g' } };
  const last = chunk({ reasoning_content: 'hm', tool_calls: [{ ...touch, extra_content }] }, 'tool_calls');
  const { agent, model } = await agentWith([
    { chunks: [part({ text: 'a' }), part({ text: 'b' }), part({ signature: 's' }), last] },
  ]);
  await agent.send('go');
  expect(model.requests[1].messages[2]).toMatchObject({
    reasoning_details: [{ type: 'reasoning.text', index: 0, text: 'ab', signature: 's' }],
    reasoning_content: 'hm',
    tool_calls: [{ extra_content }],
  });
});

test.each([
  ['openai', { reasoning_effort: 'low' }],
  ['openrouter', { reasoning: { effort: 'low' } }],
  ['anthropic', { thinking: { type: 'enabled', budget_tokens: 2048 } }],
])('%s gets the reasoning level in its own field', async (provider, fields) => {
  const { agent, model } = await agentWith([], { model: { provider, reasoning: 'low' } });
  await agent.send('go');
  expect(model.requests[0]).toMatchObject(fields);
});

test("the SDK sends nothing of OpenAI's from the environment elsewhere", async () => {
  Object.assign(process.env, {
    OPENAI_API_KEY: 'ambient',
    OPENAI_ORG_ID: 'ambient',
    OPENAI_CUSTOM_HEADERS: 'X-A: ambient',
  });
  const { agent, model } = await agentWith([], { model: { provider: 'ollama', apiKey: '' } });
  await agent.send('go');
  expect(JSON.stringify(model.headers[0])).not.toMatch(/ambient|authorization/);
});
