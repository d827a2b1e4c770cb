// Uses the installed package as another project would.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getTree, HermesError, listTrees, removeTree, restoreTree, runCommand, runTask } from 'hermes-worktrees';

const repo = 'repo';
const identity = ['-c', 'user.name=CI', '-c', 'user.email=ci@example.invalid'];
execFileSync('git', ['init', '-q', '-b', 'main', repo]);
execFileSync('git', ['-C', repo, ...identity, 'commit', '-q', '--allow-empty', '-m', 'Start']);

const lane = await runCommand({ repo, name: 'notes', command: ['sh', '-c', 'echo draft > notes.txt'] });
assert.deepEqual(lane.changed_files, ['notes.txt']);
const [tree] = (await listTrees({ repo })).trees;
// @ts-expect-error This fails to compile if the published types are `any`.
assert.equal(tree.noSuchKey, undefined);

await removeTree('notes', { repo });
assert.equal(existsSync(tree.path), false);
await assert.rejects(getTree('notes', { repo }), HermesError);
await restoreTree('notes', { repo });
assert.equal(readFileSync(`${tree.path}/notes.txt`, 'utf8'), 'draft\n');

// The agent and SQLite load on demand, so only a task shows that they are installed.
const reply = { choices: [{ index: 0, delta: { content: 'Hello.' }, finish_reason: 'stop' }] };
const model = createServer((_request, response) => {
  response.writeHead(200, { 'content-type': 'text/event-stream', connection: 'close' });
  response.end(`data: ${JSON.stringify(reply)}\n\ndata: [DONE]\n\n`);
});
await new Promise<void>((listening) => model.listen(0, '127.0.0.1', listening));
const baseUrl = `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1`;
const task = await runTask({ repo, worktree: true, prompt: 'Say hello', model: 'scripted', baseUrl });
model.close();
assert.equal(task.answer, 'Hello.');
console.log('The library works.');
