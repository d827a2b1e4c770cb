import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { expect, onTestFinished, test } from 'vitest';
import { listLanes, lockTree } from '../../src/index.ts';
import { bin } from '../fixtures/cli.ts';
import { gate, useShellModel } from '../fixtures/gateway.ts';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { expectNoTrees } from '../fixtures/runs.ts';
import { read, write } from '../fixtures/scratch.ts';

async function connect() {
  const repo = makeRepo();
  await useShellModel();
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [bin, 'mcp', 'serve'], cwd: repo, env: process.env }),
  );
  onTestFinished(() => client.close());
  const call = async (name, args = {}) => {
    const { isError, structuredContent, content } = await client.callTool({ name, arguments: args });
    if (isError) throw new Error(content[0].text);
    return structuredContent ?? content[0].text;
  };
  return { repo, client, call };
}

test('a client drives a lane from creation, through an archive, to landing', async () => {
  const { repo, client, call } = await connect();
  expect((await client.listTools()).tools.find(({ name }) => name === 'run_lane').inputSchema.required).toEqual([
    'prompt',
  ]);
  const { path } = await call('create_lane', { name: 'one' });
  write(path, { 'mine.txt': 'by the client\n', '.env': 'A=1' });
  await call('archive_lane', { name: 'one' });
  expect([existsSync(path), (await call('list_archives')).archives.length]).toEqual([false, 1]);
  await call('restore_lane', { name: 'one' });
  expect(read(path, '.env')).toBe('A=1');
  expect(
    await call('run_lane', { name: 'one', prompt: 'echo agent >its.txt', check: ['test -e its.txt'] }),
  ).toMatchObject({ status: 'passed', check: { passed: true } });
  expect(await call('run_lane', { name: 'one', prompt: 'true' })).toMatchObject({
    check: { command: 'test -e its.txt' },
  });
  expect(await call('lane_diff', { name: 'one' })).toMatch(/\+agent[\s\S]*\+by the client/);
  expect((await call('list_lanes')).lanes).toMatchObject([{ name: 'one', state: 'done' }]);
  expect(await call('land_lanes', { names: ['one'], check: ['false'] })).toMatchObject({ ok: false });
  expect(await call('land_lanes', { names: ['one'] })).toMatchObject({ ok: true });
  expect(git(repo, 'show', 'main:its.txt', 'main:mine.txt')).toBe('agent\nby the client');
  expectNoTrees(repo);
});

test('it refuses what the command line would, and a client that leaves loses no work', async () => {
  const [{ repo, client, call }, wait] = [await connect(), gate()];
  const prompt = `echo half >half.txt; ${wait.command.replace(/^.*?; /, '')}`;
  expect(await call('run_lane', { name: 'busy', prompt, wait_seconds: 0 })).toMatchObject({ status: null });
  await expect.poll(() => existsSync(join(repo, '.worktrees/busy/half.txt')), { timeout: 60_000 }).toBe(true);
  await call('create_lane', { name: 'kept' });
  await lockTree('kept', { repo });
  const { path } = await call('create_lane', { name: 'staged' });
  git(write(path, { f: 'staged' }), 'add', 'f');
  write(path, { f: 'later' });
  for (const [tool, args, error] of [
    ['archive_lane', { name: 'busy' }, 'Kept busy'],
    ['archive_lane', { name: 'kept', discard: true }, 'discard'],
    ['run_lane', { name: 'busy', prompt: 'true' }, 'still running'],
    ['run_lane', { name: 'kept', prompt: 'true' }, 'in use, or locked'],
    ['run_lane', { name: 'staged', prompt: 'true' }, 'changed after being staged'],
    ['run_lane', { name: '../x', prompt: 'true' }, '../x'],
    ['run_lane', { prompt: 'true', check: ['git stash'] }, 'Refused the check'],
    ['land_lanes', { names: ['kept'], check: ['git push --force'] }, 'Refused the check'],
  ])
    await expect(call(tool, args)).rejects.toThrow(error);
  await client.close();
  expect((await listLanes({ repo })).lanes[0]).toMatchObject({ name: 'busy', state: 'cancelled' });
  expect(read(repo, '.worktrees/busy/half.txt')).toBe('half\n');
});
