import { expect, test } from 'vitest';
import { agentProgress } from '../../src/agent/progress.js';
import { chunk } from '../fixtures/model.js';
import { agentWith } from './harness.js';

async function progressOf(verbose: boolean, text: string, command: string): Promise<string[]> {
  const writes: string[] = [];
  const call = (index: number, name: string, args: object) => ({
    index,
    function: { name, arguments: JSON.stringify(args) },
  });
  const tool_calls = [call(0, 'terminal', { command }), call(1, text, {})];
  const replies = [
    { status: 503, body: { error: text } },
    { chunks: [chunk({ content: text, reasoning: `thinking ${text}`, tool_calls }, 'tool_calls')] },
    { text: 'The answer' },
  ];
  const { agent } = await agentWith(replies, {
    onEvent: agentProgress({ verbose, write: (line) => writes.push(line) }),
  });
  await agent.send('go');
  return writes;
}

test('shows retries, interim text and calls, but not the answer', async () => {
  expect(await progressOf(false, 'Looking', 'expr 6 \\* 7; exit 3')).toEqual([
    expect.stringMatching(/^! Retry 1 in 0\.0s\. .*HTTP 503.*\n$/),
    '│ Looking\n',
    '$ expr 6 \\* 7; exit 3\n',
    expect.stringMatching(/^✗ terminal expr .* \(exit 3, [\d.]+s\)\n$/),
    expect.stringMatching(/^✗ Looking \([\d.]+s\): There is no tool named.*\n$/),
  ]);
});

test('verbose adds reasoning and output, and no control character gets through', async () => {
  const hostile = '\x1b]0;title\x07\r\x9b2J\u202e';
  const writes = await progressOf(true, hostile, `expr 6 \\* 7; printf '\\033c\\b' # ${hostile}`);
  expect(writes.join('')).toMatch(/∴ thinking.*\n {4}42\n/s);
  expect(writes.join('').replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]|The answer/u);
  expect(writes.filter((text) => !text.endsWith('\n'))).toEqual([]);
});
