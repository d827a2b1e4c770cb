import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { callTools } from '../fixtures/agent-calls.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { read, scratch, writeConfig } from '../fixtures/scratch.ts';

const script = (code) => ['execute_code', { code }];

test('a script makes many calls in one step, and the model sees only what it prints', async () => {
  const [repo, events] = [makeRepo(), []];
  const code = `await Promise.all([1, 2, 3].map((n) => tools.write_file({ path: n + '.txt', content: n + '\\n' })));
    const { ok, output } = await tools.terminal({ command: 'cat 1.txt 2.txt 3.txt' });
    console.log(ok, output.match(/^\\d/gm).map(Number));
    return tools.read_file({ path: 'none' }).catch(() => false);`;
  const { said } = await callTools(repo, [script(code)], { onEvent: (event) => events.push(event) });
  expect(said).toEqual(['true [1,2,3]\nfalse']);
  expect(read(repo, '.worktrees/lane/3.txt')).toBe('3\n');
  expect(events.filter(({ type }) => type === 'tool-end').map(({ name }) => name)).toEqual([
    ...['write_file', 'write_file', 'write_file', 'terminal', 'read_file', 'execute_code'],
  ]);
});

test('it gets a file or an output whole, or not at all', async () => {
  const text = `${'old line\r\n'.repeat(9000)}${'x'.repeat(3000)}`;
  const repo = makeRepo({ files: { 'a.txt': text } });
  const code = `const { output } = await tools.read_file({ path: 'a.txt' });
    console.log(output === (await tools.terminal({ command: 'cat a.txt' })).output);
    await tools.write_file({ path: 'a.txt', content: output.replaceAll('old', 'new') });
    await tools.terminal({ command: 'yes | head -c 3000000' });`;
  const { said } = await callTools(repo, [script(code)]);
  expect(said[0]).toMatch(/^true\n.*A script takes results of up to/);
  expect(read(repo, '.worktrees/lane/a.txt')).toBe(text.replaceAll('old', 'new'));
});

test('its calls need the same approvals, stay in the same folder, and have no disabled tool', async () => {
  const [repo, outside, asked] = [makeRepo(), scratch(), []];
  const code = `console.log(await tools.terminal({ command: 'rm -rf ${outside}' }).catch(() => false));
    console.log(await tools.write_file({ path: '${outside}/new', content: '' }).catch(() => false));
    console.log(typeof tools.memory, typeof tools.execute_code, typeof process, typeof require, typeof fetch);`;
  writeConfig('agent:\n  disabled_toolsets: [memory]\n');
  const approve = async ({ command }) => void asked.push(command);
  const { said } = await callTools(repo, [script(code)], { yolo: false, approve });
  expect(said).toEqual([`false\nfalse\n${Array(5).fill('undefined').join(' ')}`]);
  expect(asked).toEqual([`rm -rf ${outside}`]);
  expect([existsSync(outside), existsSync(join(outside, 'new'))]).toEqual([true, false]);
});

test('a script that fails or runs away ends with the cause, and what it printed', async () => {
  const cases = {
    'console.log("before"); null.x': /^before\nError: TypeError/,
    'let (': /SyntaxError/,
    'for (;;);': /computed for more than 1 s/,
    'const f = () => f(); f()': /stack overflow/,
    'new ArrayBuffer(1e9)': /out of memory/,
    'await new Promise(() => {})': /waits for something that cannot happen/,
    'for (;;) await tools.read_file({ path: "README.md" })': /may make 100 calls/,
    'await import("node:fs")': /could not load module/,
  };
  const { said, status } = await callTools(makeRepo(), Object.keys(cases).map(script));
  expect(said).toEqual(Object.values(cases).map((pattern) => expect.stringMatching(pattern)));
  expect(status).toBe('done');
});
