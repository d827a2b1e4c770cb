import { expect, test } from 'vitest';
import { runTask } from '../../src/index.ts';
import { calls, FIXTURE_SERVER, resultsOf, toolNames, useCallingModel } from '../fixtures/extensions.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { scratch, writeConfig } from '../fixtures/scratch.ts';

const SERVER = `mcp_servers:\n  fixture:\n    command: ${process.execPath}\n    args: [${FIXTURE_SERVER}]\n`;

test('the default tools cost at most 4,000 tokens, and none of them reaches the network', async () => {
  const model = await useCallingModel();
  await runTask({ repo: makeRepo(), worktree: true, prompt: 'Hello' });
  const [request] = model.requests;
  expect(toolNames(request)).toEqual(expect.arrayContaining(['terminal', 'delegate', 'execute_code', 'skill_manage']));
  expect(toolNames(request).join()).not.toMatch(/web_|browser/);
  // Tokenizers give JSON of this kind over four characters to a token.
  expect(JSON.stringify(request.tools).length / 3).toBeLessThan(4000);
});

test('a disabled toolset stays off whatever is asked for, in a delegate too', async () => {
  writeConfig(
    `${SERVER}agent:\n  enabled_toolsets: [web]\n  disabled_toolsets: [Terminal, code_execution, mcp-fixture]\n`,
  );
  const model = await useCallingModel();
  const prompt = calls(['delegate', { tasks: ['Child'] }]);
  await runTask({ repo: makeRepo(), worktree: true, prompt, disabledToolsets: ['skills'] });
  await runTask({ dir: scratch(), prompt: 'Asked', toolsets: ['terminal', 'web', 'mcp'] });
  expect(model.requests.some(({ messages }) => messages.at(-1).content.includes('Child'))).toBe(true);
  expect(model.requests).toHaveLength(4);
  for (const request of model.requests) {
    expect(toolNames(request)).toContain('web_extract');
    expect(toolNames(request).join()).not.toMatch(/terminal|execute_code|fixture|skill/);
  }
});

test("a misspelt toolset is not left on, and one of Hermes Agent's is passed over", async () => {
  await useCallingModel();
  const run = (names) =>
    writeConfig(`agent: {disabled_toolsets: [${names}]}`) && runTask({ dir: scratch(), prompt: 'Go' });
  expect((await run('termnal')).error).toContain('Did you mean terminal?');
  expect((await run('tts, vision, todo, search')).status).toBe('done');
});

test("MCP's schemas are deferred past their share of the context, and can then be found and called", async () => {
  const model = await useCallingModel();
  const run = (share, prompt) => {
    writeConfig(`${SERVER}model:\n  context_length: 100000\ntools:\n  tool_search:\n    threshold_pct: ${share}\n`);
    return runTask({ dir: scratch(), toolsets: ['mcp'], yolo: true, prompt });
  };
  await run(2, 'Hello');
  const names = toolNames(model.requests[0]);
  expect(names).toHaveLength(5);
  const name = names.find((one) => one.includes('where'));
  const prompt = calls(
    ['tool_search', { query: 'where I am' }],
    ['tool_call', { name }],
    ['tool_call', { name: 'terminal' }],
  );
  const [found, called, refused] = resultsOf(await run(0.05, prompt));
  expect(toolNames(model.requests.at(-1))).toEqual(['tool_search', 'tool_call']);
  expect(JSON.parse(found.split('\n')[0])).toMatchObject({ name, parameters: { type: 'object' } });
  expect(called).toContain('"cwd"');
  expect(refused).toContain('There is no tool named "terminal"');
});
