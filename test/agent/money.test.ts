import { expect, test } from 'vitest';
import { apiOf } from '../../src/agent/model-config.ts';
import { loadModel, runLanes, runTask } from '../../src/index.ts';
import { chunk } from '../fixtures/apis.ts';
import { hermes } from '../fixtures/cli.ts';
import { scriptedModel } from '../fixtures/model.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { shellCall, useModel } from '../fixtures/runs.ts';
import { scratch, writeConfig } from '../fixtures/scratch.ts';
import { agentWith } from './harness.ts';

const usage = { input: 100_000, cached: 80_000, output: 1000 };

test.each([
  // Its list prices are $1 for input, $0.10 from the cache and $5 for output.
  ['the catalogue', { provider: 'anthropic', model: 'claude-haiku-4-5' }, { usage }, 0.033],
  ["the catalogue, for a maker's model behind a gateway", { model: 'claude-haiku-4-5' }, { usage }, 0.033],
  [
    'the settings, before the catalogue',
    { model: 'claude-haiku-4-5', prices: { input: 10, output: 100, cached: 0 } },
    { usage },
    0.3,
  ],
  [
    'the provider',
    { prices: { input: 10, output: 100 } },
    { chunks: [chunk({ content: 'a' }, 'stop'), { usage: { prompt_tokens: 1, cost: 0.5 } }] },
    0.5,
  ],
  [
    "OpenRouter's fee and the provider behind it, with one's own key",
    {},
    {
      chunks: [
        chunk({ content: 'a' }, 'stop'),
        { usage: { prompt_tokens: 1, cost: 0.25, is_byok: true, cost_details: { upstream_inference_cost: 2 } } },
      ],
    },
    2.25,
  ],
  ['nowhere, for a local model', { model: 'gpt-oss-20b' }, { usage }, null],
  ['nowhere, if no tokens are reported', { model: 'claude-haiku-4-5' }, { usage: { input: 0, output: 0 } }, null],
])('a cost comes from %s', async (_, model, reply, cost) => {
  const { agent } = await agentWith([{ text: 'a', ...reply }], { model });
  expect((await agent.send('go')).usage.cost_usd).toBe(cost);
});

const PRICED = 'model: { default: scripted, input_price: 10000, output_price: 20000 }';

test('it is shown for a turn, a lane and a run, and a sum with an unknown part is unknown', async () => {
  writeConfig(PRICED);
  await useModel(() => ({ text: 'done', usage: { cached: 4 } }));
  const repo = makeRepo();
  expect((await hermes(repo, ['-z', 'go'])).stderr).toContain('Spent $0.20 on 15 tokens, 4 of them cached.');
  expect((await hermes(repo, ['run', '-z', 'a', '-z', 'b'])).stdout).toMatch(
    /COST.*\n.*\$0\.20.*Spent \$0\.40 on 30 tokens/s,
  );
  expect((await hermes(repo, ['status'])).stdout).toMatch(/COST.*\n.*\$0\.20/);
  expect((await runLanes({ repo, lanes: ['c', { command: 'true' }] })).usage.cost_usd).toBe(0.2);
  expect((await runLanes({ repo, lanes: ['d', { prompt: 'e', model: 'unpriced' }] })).usage).toMatchObject({
    total_tokens: 30,
    cost_usd: null,
  });
});

test('max_cost and --total-cost stop lanes and keep their work, and neither goes on at an unknown price', async () => {
  writeConfig(PRICED);
  const model = await useModel((_, n) => shellCall(`touch ${n}`));
  const repo = makeRepo();
  const one = async (lane) =>
    (await runLanes({ repo, lanes: [{ prompt: `go ${model.requests.length}`, ...lane }] })).lanes[0];
  expect(await one({ max_cost: '$0.50' })).toMatchObject({
    reason: 'it spent its $0.50',
    usage: { cost_usd: 0.6 },
    diffstat: { files: 3 },
  });
  expect(await one({ max_cost: 5, model: 'unpriced' })).toMatchObject({
    reason: expect.stringContaining('its cost is unknown'),
    usage: { total_tokens: 15 },
  });
  await expect(one({ max_cost: 0 })).rejects.toThrow('max_cost must be dollars, more than 0');
  const { lanes, usage: spent } = JSON.parse(
    (await hermes(repo, ['run', '-z', 'a', '-z', 'b', '-j1', '--total-cost', '0.4', '--json'])).stdout,
  );
  expect([lanes.map(({ reason }) => reason), spent.cost_usd]).toEqual([
    ['the run spent its $0.40', 'the run spent its $0.40'],
    0.4,
  ]);
});

test('a lane that failed for want of a price goes on once there is one, and keeps to its limit', async () => {
  let usage = {};
  await useModel((_, n) => ({ ...shellCall(`touch ${n}`), usage }));
  const repo = makeRepo();
  const run = async (options) => (await runLanes({ repo, ...options })).lanes[0];
  expect((await run({ lanes: [{ prompt: 'go', max_cost: 0.3 }] })).reason).toContain('set model.input_price');
  writeConfig(PRICED);
  expect(await run({ retryFailed: true })).toMatchObject({
    reason: 'it spent its $0.30',
    usage: { total_tokens: 45, cost_usd: null },
  });
  usage = { input: 0, output: 0 };
  expect((await run({ lanes: [{ prompt: 'other', max_cost: 5 }] })).reason).toContain('its server reports no tokens');
});

test("a turn's cost includes its subagents'", async () => {
  writeConfig(PRICED);
  await useModel(({ messages }) =>
    messages.at(-1).content === 'go'
      ? { tools: [{ name: 'delegate', args: { tasks: ['a', 'b'] } }] }
      : { text: 'done' },
  );
  expect(JSON.parse((await hermes(makeRepo(), ['-z', 'go', '--json'])).stdout).usage.cost_usd).toBe(0.8);
});

test("a resumed session does not send a newer endpoint's key to its own", async () => {
  const [old, newer] = [await scriptedModel(() => ({ text: 'a' })), await scriptedModel(() => ({ text: 'b' }))];
  const repo = makeRepo();
  const setUp = ({ url }, key) => {
    writeConfig(`model: { default: m, base_url: "${url}" }`);
    process.env.HERMES_API_KEY = key;
  };
  setUp(old, 'key-for-the-old');
  await hermes(repo, ['-z', 'go']);
  setUp(newer, 'key-for-the-newer');
  expect((await hermes(repo, ['-c', '-z', 'again'])).stderr).toContain(`none is set now for ${old.url}`);
  expect((await hermes(repo, ['-c', '-z', 'again', '--api-key', 'key-for-the-old'])).stdout).toBe('a');
  expect(JSON.stringify(old.headers)).not.toContain('newer');
});

test('the API follows the host, unless it is set for that endpoint', async () => {
  Object.assign(process.env, { HERMES_MODEL: 'm', OPENAI_API_KEY: 'a', ANTHROPIC_API_KEY: 'b', GEMINI_API_KEY: 'c' });
  const api = async (options) => apiOf(await loadModel(options));
  const choices = [
    { provider: 'openai' },
    { provider: 'anthropic' },
    { provider: 'gemini' },
    { provider: 'openai', baseUrl: 'http://localhost/v1' },
    { provider: 'openai', api: 'Chat' },
  ];
  expect(await Promise.all(choices.map(api))).toEqual(['responses', 'messages', 'chat', 'chat', 'chat']);
  writeConfig('model: { base_url: "http://localhost/v1/messages", api: messages }');
  expect([await api({}), await api({ provider: 'openai' }), (await loadModel()).baseUrl]).toEqual([
    'messages',
    'responses',
    'http://localhost/v1',
  ]);
  await expect(api({ api: 'completions' })).rejects.toThrow('--api must be one of chat, responses, messages');
});

test('each fallback gets its own key, and none follows a flag to another endpoint', async () => {
  Object.assign(process.env, { OPENAI_API_KEY: 'a', ANTHROPIC_API_KEY: 'b', LAB_KEY: 'c' });
  const lab = 'base_url: "http://localhost/v1"';
  writeConfig(
    `model: { provider: openai, default: m, auxiliary: small, fallback: [n, { provider: anthropic, model: o }, { ${lab}, model: p }, { ${lab}, model: q, key_variable: LAB_KEY }] }`,
  );
  const { fallback, auxiliary } = await loadModel();
  expect([...fallback, auxiliary].map((one) => `${one.model} ${apiOf(one)} ${one.apiKey}`)).toEqual([
    'n responses a',
    'o messages b',
    'p chat ',
    'q chat c',
    'small responses a',
  ]);
  expect(Object.keys(await loadModel({ provider: 'ollama' }))).toEqual(['provider', 'baseUrl', 'model', 'apiKey']);
  writeConfig('model:\n  default: m\n  fallback: [{ provder: openai }]');
  await expect(runTask({ dir: scratch(), prompt: 'go' })).rejects.toThrow(/config\.yaml:3: model\.fallback/);
});

test('Gemini, set up as a custom endpoint, keeps its key, and its calls get a signature', async () => {
  Object.assign(process.env, { HERMES_API_KEY: 'k', HERMES_MODEL: 'm' });
  writeConfig('model: { provider: custom, base_url: "https://generativelanguage.googleapis.com/v1beta/openai/" }');
  expect(await loadModel()).toMatchObject({ provider: 'gemini', apiKey: 'k' });
  const { agent, model } = await agentWith([shellCall('true')], { model: { provider: 'gemini' } });
  await agent.send('go');
  expect(model.requests[1].messages[2].tool_calls[0].extra_content.google.thought_signature).toBe(
    'skip_thought_signature_validator',
  );
});
