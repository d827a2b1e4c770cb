// One suite for all three APIs. The server refuses what a real one would, and every request must fit the SDK's types.
import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { buildAgent } from '../../src/agent/agent.ts';
import { checkModel, listModels } from '../../src/agent/check-model.ts';
import { runLanes, runTask } from '../../src/index.ts';
import { APIS, errorEvent, eventsOf, partsOf, promptCache } from '../fixtures/apis.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { chunk, scriptedModel } from '../fixtures/model.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { shellCall, useModel } from '../fixtures/runs.ts';
import { scratch, write, writeConfig } from '../fixtures/scratch.ts';
import { agentWith, KEY, modelAt } from './harness.ts';

const kinds = (parts) => parts.map(({ kind }) => kind).join(' ');
const of = (events, type) => events.filter((event) => event.type === type);
const refusal = (status, message, more = {}, headers = {}) => ({
  status,
  headers,
  body: { error: { message, ...more } },
});
const twoCalls = { tools: ['echo one', 'echo two'].map((command) => ({ name: 'terminal', args: { command } })) };

describe.each(APIS)('%s', (api) => {
  const agentOn = (script, { model, ...options } = {}) => agentWith(script, { ...options, model: { api, ...model } });

  test('a tool loop with parallel calls, whose reasoning goes back', async () => {
    const usage = { input: 100, cached: 60 };
    const { agent, parts, results, events, model } = await agentOn(
      [{ ...twoCalls, text: 'Looking.', reasoning: 'Hm.', usage }],
      { model: { reasoning: 'high' } },
    );
    expect(await agent.send('go')).toEqual({
      ...{ status: 'done', answer: 'done', steps: 2 },
      usage: { input_tokens: 110, output_tokens: 10, total_tokens: 120, cached_tokens: 60, cost_usd: null },
    });
    expect(kinds(parts())).toBe('system user thought assistant call call result result');
    expect(results().map((text) => text.split('\n')[0])).toEqual(['one', 'two']);
    expect(of(events, 'message')[1].message.reasoning).toBe('Hm.');
    expect(JSON.stringify(model.requests[0])).toMatch(/effort":"high"/);
    expect(model.requests).toHaveLength(2);
  });

  test('an interrupted stream leaves nothing, an interrupted tool gets a result, and the next turn is accepted', async () => {
    let stop = new AbortController();
    const script = (request, n) => {
      if (n > 0) return n === 1 ? { ...shellCall('sleep 60'), reasoning: 'Hm.' } : { text: 'done' };
      setTimeout(() => stop.abort(), 100);
      return { chunks: eventsOf(api, request, { text: 'half' }, n).slice(0, -2), end: 'hang' };
    };
    const { agent, parts } = await agentOn(script, { onEvent: ({ type }) => type === 'tool-start' && stop.abort() });
    expect(await agent.send('one', { signal: stop.signal })).toMatchObject({ status: 'interrupted', steps: 0 });
    stop = new AbortController();
    expect(await agent.send('two', { signal: stop.signal })).toMatchObject({ status: 'interrupted', steps: 1 });
    expect((await agent.send('three')).status).toBe('done');
    expect(kinds(parts())).toBe('system user user thought call result user');
  });

  test.each(['cut', 'close', 'error', ...(api === 'chat' ? [] : ['done'])])(
    'nothing of a stream that ends by "%s" is run',
    async (end) => {
      const script = (request, n) => {
        const chunks = eventsOf(api, request, shellCall('touch ran'), n).slice(0, -2);
        if (n > 0) return { text: 'done' };
        return end === 'error'
          ? { chunks: [...chunks, errorEvent(api, 'server_error', 'Overloaded')] }
          : { chunks, end };
      };
      const { agent, dir } = await agentOn(script);
      expect([(await agent.send('go')).answer, existsSync(join(dir, 'ran'))]).toEqual(['done', false]);
    },
  );

  test('a reply that is cut off is continued, and its call is not run', async () => {
    const { agent, dir, parts } = await agentOn([
      { text: 'The first ', reasoning: 'Hm.', ...shellCall('touch ran'), finish: 'length' },
      { text: 'half.' },
    ]);
    expect([(await agent.send('go')).answer, existsSync(join(dir, 'ran'))]).toEqual(['The first half.', false]);
    expect(kinds(parts())).toBe('system user assistant user');
  });

  test.each([
    ['length', /cut off at the model's output limit 4 times/],
    ['filter', /content filter/],
  ])('a lane whose replies end in %s fails', async (finish, reason) => {
    await useModel((_, n) => (n === 0 ? shellCall('touch work') : { text: 'So', ...shellCall('touch ran'), finish }));
    const { lanes } = await runLanes({ repo: makeRepo(), api, lanes: ['go'], defaults: { check: 'true' } });
    expect(lanes[0]).toMatchObject({ status: 'failed', reason: expect.stringMatching(reason), diffstat: { files: 1 } });
  });

  test('an empty reply is asked for again, and paid for', async () => {
    const { agent } = await agentOn([{}, { reasoning: 'Hm.' }]);
    expect(await agent.send('go')).toMatchObject({ answer: 'done', steps: 1, usage: { total_tokens: 45 } });
    expect((await (await agentOn(() => ({}))).agent.send('go')).status).toBe('empty');
  });

  test('retries outlast a minute, however short a wait the server asks for', async () => {
    const { agent, events } = await agentOn(() => refusal(429, 'Slow down', {}, { 'retry-after': '0' }), {
      retry: { firstDelayMs: 1, maxDelayMs: 120 },
    });
    expect((await agent.send('go')).status).toBe('failed');
    // These are the default waits, 500 times faster.
    expect(500 * of(events, 'retry').reduce((sum, { delayMs }) => sum + delayMs, 0)).toBeGreaterThan(120_000);
  });

  test.each([
    [
      "OpenRouter's budget in flight",
      refusal(402, 'Wait', { metadata: { limit_source: 'openrouter_in_flight_budget' } }, { 'retry-after': '0.2' }),
    ],
    [
      "Gemini's retryDelay",
      { status: 429, body: [{ error: { status: 'RESOURCE_EXHAUSTED', details: [{ retryDelay: '0.2s' }] } }] },
    ],
    ["Anthropic's overload", refusal(529, 'Overloaded', {}, { 'retry-after-ms': '200' })],
  ])('%s is waited out', async (_, reply) => {
    const { agent, events } = await agentOn([reply]);
    expect((await agent.send('go')).answer).toBe('done');
    expect(of(events, 'retry')[0].delayMs).toBeGreaterThanOrEqual(200);
  });

  test.each([
    [
      refusal(402, 'Insufficient credits', { metadata: { limit_source: 'openrouter_credits' } }),
      /Insufficient credits$/,
    ],
    [
      refusal(400, 'Provider returned error', {
        metadata: { provider_name: 'Acme', raw: `{"error":{"message":"Bad tool ${KEY}"}}` },
      }),
      /Provider returned error \(Acme: Bad tool \[REDACTED]\)$/,
    ],
    [refusal(401, 'No'), /refused the API key/],
  ])('a refusal that no wait mends is shown at once', async (reply, error) => {
    const { agent, model } = await agentOn(() => reply);
    expect([(await agent.send('go')).error, model.requests.length]).toEqual([expect.stringMatching(error), 1]);
  });

  test.each([
    [429, 'Request too large for gpt-5 on tokens per min (TPM): Limit 30000, Requested 45000.'],
    [400, 'Your input exceeds the context window of this model.'],
    [400, 'prompt is too long: 210000 tokens > 200000 maximum'],
    [400, 'The input token count (1100000) exceeds the maximum number of tokens allowed (1048576).'],
    [400, 'prompt token count of 130000 exceeds the limit of 128000'],
    [400, 'Your request exceeded model token limit: 131072'],
    [400, 'The decoder prompt (length 9000) is longer than the maximum model length of 8192.'],
    [200, 'request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it'],
  ])('%i "%s" is an overflow, after which signed reasoning stays out', async (status, message) => {
    const overflow =
      status === 200 ? { chunks: [errorEvent(api, 'invalid_request_error', message)] } : refusal(status, message);
    const { agent, results, model } = await agentOn([
      shellCall('seq 4000'),
      { ...shellCall('echo new'), reasoning: 'Hm.' },
      overflow,
    ]);
    expect((await agent.send('go')).answer).toBe('done');
    expect([results()[0], model.requests.length]).toEqual([expect.stringContaining('Left out'), 4]);
  });

  test('a signature that is refused anyway is left out', async () => {
    const { agent, parts } = await agentOn([
      { ...shellCall('true'), reasoning: 'Hm.' },
      refusal(400, 'Invalid `signature` in `thinking` block'),
    ]);
    expect([(await agent.send('go')).answer, kinds(parts())]).toEqual(['done', 'system user call result']);
  });

  test('past 128 tools, and with a pattern that is refused, our own tools all stay', async () => {
    const model = await scriptedModel(({ tools }) => {
      if (tools.length > 128)
        return refusal(400, "Invalid 'tools': array too long. Expected an array with maximum length 128");
      return JSON.stringify(tools).includes('"pattern":"')
        ? refusal(400, "JSON schema conversion failed: Pattern must start with '^'")
        : { text: 'done' };
    });
    const more = Array.from({ length: 130 }, (_, at) => ({
      name: `mcp_${at}`,
      description: '',
      parameters: { type: 'object', properties: { a: { type: 'string', pattern: 'x' } } },
    }));
    const events = [];
    const agent = buildAgent(
      { dir: scratch(), model: { ...modelAt(model.url), api }, onEvent: (event) => events.push(event) },
      { moreTools: () => more },
    );
    expect((await agent.send('go')).answer).toBe('done');
    expect(JSON.stringify(model.requests.at(-1).tools)).toMatch(/"search_files".*"pattern":\{/);
    expect(of(events, 'notice')).toMatchObject([{ text: expect.stringContaining('the last 8 are left out') }]);
  });

  test('a fallback takes over when the provider stays down, for that turn', async () => {
    const spare = await scriptedModel(() => ({ text: 'spare' }));
    const fallback = [{ ...modelAt(spare.url), model: 'other', api: APIS[(APIS.indexOf(api) + 1) % 3] }];
    const script = (_, n) =>
      n === 0
        ? { ...shellCall('true'), reasoning: 'Hm.' }
        : n < 4
          ? { status: 503 }
          : n === 4
            ? { text: 'own' }
            : { status: 401 };
    const { agent } = await agentOn(script, { model: { fallback }, retry: { firstDelayMs: 1, retries: 2 } });
    expect([await agent.send('a'), await agent.send('b'), await agent.send('c')].map(({ answer }) => answer)).toEqual([
      'spare',
      'own',
      '',
    ]);
    expect(spare.requests).toHaveLength(1);
  });

  test('a session resumes with its reasoning, and on each other API without', async () => {
    const dir = scratch();
    const first = {
      tools: [{ name: 'terminal', args: { command: 'true' }, id: api === 'chat' ? 'functions.terminal:0' : 'one' }],
      reasoning: 'Hm.',
    };
    const seen = [];
    const model = await useModel((request, n, used) => {
      seen.push([used, kinds(partsOf(used, request)).includes('thought')]);
      return n === 0 ? first : { text: 'done' };
    });
    const { session_id } = await hermesJson(dir, ['--api', api, '-z', 'go']);
    await hermesJson(dir, ['-c', '-z', 'again']);
    const others = APIS.filter((other) => other !== api);
    for (const other of others) await runTask({ resume: session_id, api: other, prompt: 'again' });
    expect(seen.slice(2)).toEqual([[api, true], ...others.map((other) => [other, false])]);
    expect(model.requests).toHaveLength(5);
  });

  test('reasoning from after what a summary replaced is dropped, and the auxiliary model writes the summary', async () => {
    writeConfig(
      `model: { api: ${api}, context_length: 20000, auxiliary: { model: cheap, input_price: 1, output_price: 1 } }`,
    );
    let steps = 0;
    const model = await useModel((request) => {
      if (request.model === 'cheap') return { text: 'Summary.' };
      steps += 1;
      return steps > 22
        ? { text: 'done' }
        : { ...shellCall('seq 200'), reasoning: `Step ${steps}.`, usage: { input: steps === 20 ? 15_000 : 10 } };
    });
    expect(await runTask({ dir: scratch(), prompt: 'go' })).toMatchObject({
      answer: 'done',
      usage: { output_tokens: 24 * 5 },
    });
    const thoughts = partsOf(api, model.requests.at(-1)).flatMap(({ kind, text }) => (kind === 'thought' ? text : []));
    expect([thoughts, model.requests.length]).toEqual([['Step 1.', 'Step 21.', 'Step 22.'], 24]);
  });

  test('each step is cached for the next, and the lanes of a run share their tools and instructions', async () => {
    const model = await useModel((request) =>
      partsOf(api, request).length < 6 ? { ...twoCalls, reasoning: 'Hm.' } : { text: 'done' },
    );
    const repo = makeRepo({ files: { 'AGENTS.md': 'A rule. '.repeat(1000) } });
    await runLanes({
      repo,
      api,
      jobs: 1,
      lanes: ['one', 'two'],
      baseUrl: model.url,
      provider: 'openrouter',
      defaults: { model: 'anthropic/claude' },
    });
    const [first, second, sibling] = model.requests.map(promptCache(api !== 'responses'));
    expect(second.hit).toBe(first.size);
    expect(sibling.hit / sibling.size).toBeGreaterThan(0.9);
  });

  test('doctor needs a real round trip, and the models can be listed', async () => {
    const obeys = (request) => {
      const last = partsOf(api, request).at(-1);
      return last.kind === 'result'
        ? { text: last.text }
        : { tools: [{ name: 'read_file', args: { path: 'word.txt' } }], reasoning: 'Hm.' };
    };
    writeConfig(`model: { api: ${api} }`);
    await useModel(obeys);
    expect((await hermes(scratch(), ['doctor'])).stdout).toMatch(
      new RegExp(`model +ok .* calls tools, through the ${api} API`),
    );
    const { url } = await scriptedModel((_, n) => (n ? { chunks: [], end: 'hang' } : { text: 'OK' }), {
      pages: { '/v1/models': { data: [{ id: 'b' }, { id: 'models/a' }] } },
    });
    await expect(checkModel({ ...modelAt(url), api })).rejects.toThrow('called no tool');
    await expect(checkModel({ ...modelAt(url), api }, 200)).rejects.toThrow('did not answer');
    expect((await listModels({ ...modelAt(url), api })).map(({ id }) => id)).toEqual(['a', 'b']);
  });

  test('no key or header from the environment reaches another server', async () => {
    for (const maker of ['OPENAI', 'ANTHROPIC'])
      Object.assign(process.env, {
        [`${maker}_API_KEY`]: 'ambient',
        [`${maker}_AUTH_TOKEN`]: 'ambient',
        [`${maker}_CUSTOM_HEADERS`]: 'X-A: ambient',
      });
    const { agent, model } = await agentOn([], { model: { provider: 'ollama', apiKey: '' } });
    expect((await agent.send('go')).answer).toBe('done');
    expect(JSON.stringify(model.headers[0])).not.toMatch(/ambient|authorization|x-api-key/);
  });
});

test.each([
  [
    'messages',
    'adaptive thinking is not supported on this model',
    'high',
    { thinking: { type: 'enabled', budget_tokens: 16_000 }, max_tokens: 32_000 },
  ],
  ['messages', 'max_tokens: 64000 > 32000, which is the maximum allowed', undefined, { max_tokens: 32_000 }],
  [
    'responses',
    'Your organization must be verified to generate reasoning summaries.',
    'low',
    { reasoning: { effort: 'low' } },
  ],
])('%s: what a model refuses with "%s" is left out from then on', async (api, message, reasoning, fields) => {
  const { agent, model } = await agentWith([refusal(400, message), shellCall('true')], { model: { api, reasoning } });
  expect((await agent.send('go')).answer).toBe('done');
  for (const request of model.requests.slice(1)) expect(request).toEqual(expect.objectContaining(fields));
});

test('messages: an overflow that names max_tokens leaves the length of replies alone', async () => {
  const overflow = refusal(400, 'input length and `max_tokens` exceed context limit: 140000 + 64000 > 200000');
  const { agent, model } = await agentWith([shellCall('seq 3000'), overflow], { model: { api: 'messages' } });
  expect((await agent.send('go')).answer).toBe('done');
  expect(model.requests.map(({ max_tokens }) => max_tokens)).toEqual([64_000, 64_000, 64_000]);
});

const refusing = { type: 'message', role: 'assistant', content: [{ type: 'refusal', refusal: 'No.' }] };
test.each([
  ['chat', [chunk({ refusal: 'No.' }), chunk({}, 'stop')]],
  ['responses', [{ type: 'response.completed', response: { status: 'completed', output: [refusing] } }]],
])("%s: the model's own refusal fails the turn", async (api, chunks) => {
  const { agent } = await agentWith([{ chunks }], { model: { api } });
  expect(await agent.send('go')).toMatchObject({ status: 'failed', error: expect.stringContaining('refused') });
});

test('chat: no call runs if the stream is done in the middle of another', async () => {
  const call = (index, text) =>
    chunk({ tool_calls: [{ index, id: `c${index}`, function: { name: 'terminal', arguments: text } }] });
  const { agent, dir } = await agentWith([{ chunks: [call(0, '{"command":"touch ran"}'), call(1, '{"comm')] }]);
  expect([(await agent.send('go')).answer, existsSync(join(dir, 'ran'))]).toEqual(['done', false]);
});

test("the requests of all three fit the types of the providers' SDKs", async () => {
  const types = {
    chat: "import('openai/resources/chat/completions').ChatCompletionCreateParamsStreaming",
    responses: "import('openai/resources/responses/responses').ResponseCreateParamsStreaming",
    messages: "import('@anthropic-ai/sdk/resources/messages').MessageCreateParamsStreaming",
  };
  const lines = [];
  for (const api of APIS) {
    for (const reasoning of [undefined, 'none', 'minimal', 'max']) {
      // Signed reasoning in chat completions is OpenRouter's addition.
      const first = { ...twoCalls, text: 'Looking.', reasoning: api !== 'chat' && 'Hm.' };
      const script = [first, { tools: [{ name: 'no such', args: '{"cut' }] }, { text: 'So', finish: 'length' }];
      const { agent, model } = await agentWith(script, { model: { api, reasoning } });
      expect((await agent.send('go')).status).toBe('done');
      lines.push(`(${JSON.stringify(model.requests.at(-1))}) satisfies ${types[api]};`);
    }
    lines.push('// @ts-expect-error', `({ model: 'm', unknown: 1 }) satisfies ${types[api]};`);
  }
  const [dir, modules] = [
    write(scratch(), { 'requests.mts': lines.join('\n') }),
    join(import.meta.dirname, '../../node_modules'),
  ];
  symlinkSync(modules, join(dir, 'node_modules'));
  const flags = ['--strict', '--noEmit', '--skipLibCheck', '--module', 'nodenext', '--types', 'node'];
  expect(await execa(join(modules, '.bin/tsc'), [...flags, 'requests.mts'], { cwd: dir, reject: false })).toMatchObject(
    { stdout: '', exitCode: 0 },
  );
});
