import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { LLMock } from '@copilotkit/aimock';
import { expect, onTestFinished, test } from 'vitest';
import { createAgent } from '../../src/agent/agent.js';
import { secretsOf } from '../../src/process/secrets.js';
import { chunk } from '../fixtures/model.js';
import { read, scratch, write } from '../fixtures/scratch.js';
import { agentWith, KEY, modelAt, useTools } from './harness.js';

const shell = (command: string) => ({ name: 'terminal', args: { command } });

test('works against an independent implementation of the protocol', async () => {
  const mock = new LLMock({ port: 0, host: '127.0.0.1' });
  mock.on({ hasToolResult: true }, { content: 'Fixed the sum.' });
  const args = JSON.stringify({ path: 'sum.js', old_string: 'a - b', new_string: 'a + b' });
  mock.onMessage('Fix', { toolCalls: [{ name: 'patch', arguments: args }] });
  await mock.start();
  onTestFinished(() => mock.stop());
  const dir = write(scratch(), { 'sum.js': 'return a - b;\n' });
  const result = await createAgent({ dir, model: modelAt(`${mock.url}/v1`) }).send('Fix it');
  expect(result).toMatchObject({ status: 'done', answer: 'Fixed the sum.', steps: 2 });
  expect(read(dir, 'sum.js')).toBe('return a + b;\n');
});

test('reports each message, counts usage by turn, and continues the conversation', async () => {
  const { agent, model, events } = await agentWith([{ tools: [shell('echo hi')] }]);
  const usage = { input_tokens: 20, output_tokens: 10, total_tokens: 30, cached_tokens: 0, cost_usd: null };
  expect(await agent.send('one')).toEqual({ status: 'done', answer: 'done', steps: 2, usage });
  expect(await agent.send('two')).toMatchObject({ steps: 1, usage: { total_tokens: 15 } });
  const roles = ['user', 'assistant', 'tool', 'assistant', 'user'];
  expect(model.requests[2].messages.map(({ role }) => role)).toEqual(['system', ...roles]);
  expect(events.flatMap((event) => event.message?.role ?? [])).toEqual([...roles, 'assistant']);
  expect(model.headers[0].authorization).toBe(`Bearer ${KEY}`);
});

test('three empty answers and the turn limit have their own status', async () => {
  const { agent, model } = await agentWith((_, n) => (n > 2 ? { tools: [shell('true')] } : { text: ' ' }), {
    maxTurns: 2,
  });
  expect(await agent.send('a')).toMatchObject({ status: 'empty', answer: '' });
  expect(await agent.send('b')).toMatchObject({ status: 'max-turns', steps: 2 });
  expect(model.requests[3].messages.map(({ role }) => role)).toEqual(['system', 'user', 'user']);
});

test('the prompt holds the notes and a capped AGENTS.md, but no file linked from outside', async () => {
  const dir = write(scratch(), { 'AGENTS.md': `\ufeffUse tabs.\r\nBe kind.\r\n${'x'.repeat(100_000)}` });
  const linked = scratch();
  symlinkSync(join(dir, 'AGENTS.md'), join(linked, 'AGENTS.md'));
  const prompts = [];
  for (const folder of [dir, linked]) {
    const { agent, model } = await agentWith([], { dir: folder, notes: 'Branch: hermes/x' });
    await agent.send('go');
    prompts.push(model.requests[0].messages[0].content);
  }
  expect(prompts[0]).toMatch(/\)\nUse tabs\.\nBe kind\..*is cut here.*Branch: hermes\/x/s);
  expect(prompts[0].length).toBeLessThan(40_000);
  expect(prompts[1]).not.toContain('Use tabs');
});

test('bad calls are results that the model sees', async () => {
  const tools = [
    { name: 'write_file', args: '{"path": "a", ' },
    { name: 'fly', args: {} },
    { name: 'read_file', args: { file: 'a' } },
    shell('touch a'),
  ];
  const { agent, model, results, dir } = await agentWith([{ tools }], { toolsets: ['file'] });
  expect((await agent.send('go')).status).toBe('done');
  const expected = [/not a valid JSON/, /no tool named "fly"/, /"path" is missing/, /no tool named "terminal"/];
  expect(results()).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  expect(model.requests[1].messages[2].tool_calls[0].function.arguments).toBe('{}');
  expect(existsSync(join(dir, 'a'))).toBe(false);
});

test.each([
  ['no id or index', {}],
  ['one index for all', { index: 0 }],
  ['one id for all', { id: 'same' }],
])('parallel calls with %s each run once, in order', async (_, fields) => {
  const call = (word: string) => ({
    ...fields,
    function: { name: 'terminal', arguments: `{"command":"echo ${word} >> log"}` },
  });
  const chunks = [chunk({ tool_calls: [call('a')] }), chunk({ tool_calls: [call('b')] }, 'stop')];
  const { agent, model, dir } = await agentWith([{ chunks }]);
  await agent.send('go');
  const [, , asked, ...answers] = model.requests[1].messages;
  expect(read(dir, 'log')).toBe('a\nb\n');
  expect(new Set(asked.tool_calls.map(({ id }) => id)).size).toBe(2);
  expect(answers.map((answer) => answer.tool_call_id)).toEqual(asked.tool_calls.map(({ id }) => id));
});

test('after an interrupt every call has a result', async () => {
  const stop = new AbortController();
  const { agent, results, dir } = await agentWith([{ tools: [shell('touch up; sleep 600'), shell('touch later')] }]);
  const turn = agent.send('go', { signal: stop.signal });
  await expect.poll(() => existsSync(join(dir, 'up')), { timeout: 30_000 }).toBe(true);
  await expect(agent.send('meanwhile')).rejects.toMatchObject({ code: 'busy' });
  stop.abort();
  expect(await turn).toMatchObject({ status: 'interrupted', steps: 1 });
  await agent.send('again');
  expect(results()).toEqual([expect.stringContaining('interrupted'), expect.stringContaining('Not run')]);
  expect(existsSync(join(dir, 'later'))).toBe(false);
});

test('a listener that throws ends the turn before a tool runs', async () => {
  const onEvent = (event) => {
    if (event.message?.role === 'assistant') throw new Error('disk full');
  };
  const { agent, dir } = await agentWith([{ tools: [shell('touch a')] }], { onEvent });
  expect(await agent.send('go')).toMatchObject({ status: 'failed', error: 'disk full' });
  expect(existsSync(join(dir, 'a'))).toBe(false);
});

test('a dangerous command runs only when approved', async () => {
  const outside = write(scratch(), { a: '', b: '' });
  const remove = (name: string): [string, unknown] => ['terminal', { command: `rm ${outside}/${name}` }];
  expect(await useTools({}, remove('a'))).toEqual([expect.stringMatching(/Refused.*outside.*no terminal/)]);
  expect(await useTools({ approve: async () => false }, remove('a'))).toEqual([expect.stringContaining('not approve')]);
  expect(existsSync(join(outside, 'a'))).toBe(true);
  await useTools({ approve: async ({ command }) => command.endsWith('/a') }, remove('a'));
  await useTools({ yolo: true }, remove('b'));
  expect(['a', 'b'].filter((name) => existsSync(join(outside, name)))).toEqual([]);
});

test('an interrupt ends a question that is never answered', async () => {
  const stop = new AbortController();
  const approve = () => new Promise<boolean>(() => stop.abort());
  const { agent } = await agentWith([{ tools: [shell(`rm -r ${scratch()}`)] }], { approve });
  expect((await agent.send('go', { signal: stop.signal })).status).toBe('interrupted');
});

test('the shell gets no secret unless it is passed through, and never the model key', async () => {
  const given = {
    HERMES_A_TOKEN: 'a',
    HERMES_B_TOKEN: 'b',
    HERMES_URL: `http://x/?k=${KEY}`,
    OPENAI_API_KEY: KEY,
    GIT_DIR: '/x',
    GIT_ASKPASS: 'ask',
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: 'a.b',
    GIT_CONFIG_VALUE_0: 'c',
    GIT_AUTHOR_NAME: 'n',
  };
  Object.assign(process.env, given);
  const options = { env: { HERMES_TREE: 't' }, envPassthrough: ['HERMES_B_TOKEN', 'OPENAI_API_KEY'] };
  const [names] = await useTools(options, ['terminal', { command: 'compgen -e' }]);
  const missing = [...Object.keys(given), 'HERMES_TREE'].filter((name) => !names.split('\n').includes(name));
  expect(missing).toEqual(['HERMES_A_TOKEN', 'HERMES_URL', 'OPENAI_API_KEY', 'GIT_DIR']);
});

test('secrets are hidden from results, events and the answer, while the prompt goes verbatim', async () => {
  const other = 'other-Secret-9876';
  const dir = write(scratch(), { '.env': `A=${KEY}\nB=${other}\n` });
  const overwrite = { name: 'write_file', args: { path: '.env', content: 'A=[REDACTED]\n' } };
  const tools = [shell('cat .env'), { name: 'read_file', args: { path: '.env' } }, overwrite];
  const secrets = secretsOf({ B_PASSWORD: other, MAX_TOKENS: 'not-a-secret' });
  const { agent, model, events, results } = await agentWith([{ tools }, { text: `${KEY} not-a-secret` }], {
    dir,
    secrets,
  });
  expect((await agent.send(`Use ${KEY}`)).answer).toBe('[REDACTED] not-a-secret');
  expect(model.requests[0].messages[1].content).toBe(`Use ${KEY}`);
  expect(JSON.stringify([events, results()])).not.toMatch(/sk-scripted|other-Secret/);
  expect(read(dir, '.env')).toContain(KEY);
});

test('a dummy key mangles nothing', async () => {
  const options = { model: { apiKey: 'test' }, env: { NODE_ENV: 'test' } };
  expect(await useTools(options, ['terminal', { command: 'echo latest $NODE_ENV' }])).toEqual([
    'latest test\n[exit code 0]',
  ]);
});
