import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runLanes } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { expectNoTrees, isRunning, pidIn } from '../fixtures/runs.ts';
import { read, writeConfig } from '../fixtures/scratch.ts';

function repoWithAgent(offers = 'never') {
  const acp = [process.execPath, join(import.meta.dirname, '../fixtures/acp-agent.mjs'), offers];
  writeConfig(JSON.stringify({ agents: { small: { acp } } }));
  return makeRepo();
}

const runLane = async (repo, lane, options = {}) =>
  (await runLanes({ repo, lanes: [{ name: 'a', agent: 'small', ...lane }], ...options })).lanes[0];
const logOf = (repo) => read(repo, '.git/hermes/lanes/a.log');
const CHECK = 'test -e second || { echo run touch second; false; }';

test('-z shows what it does and gives its last words, and only --yolo allows what nobody can be asked', async () => {
  const repo = repoWithAgent();
  const args = ['-w', '--agent', 'small', '-z', 'run touch made'];
  expect(await hermes(repo, args)).toMatchObject({
    exitCode: 0,
    stdout: 'reject_once ["run touch made"]',
    stderr: expect.stringContaining('$ touch made\n! Refused, with nobody to ask'),
  });
  expectNoTrees(repo);
  expect(await hermesJson(repo, [...args, '--yolo'])).toMatchObject({
    answer: 'allow_once ["run touch made"]',
    changed_files: ['made'],
    usage: { input_tokens: 11, cached_tokens: 7, total_tokens: 18, cost_usd: 0.25 },
  });
});

test.each([
  [true, 'passed'],
  [false, 'unchanged'],
])('the lane waits while its user is asked, with no secret shown (%s)', async (answer, status) => {
  const repo = repoWithAgent();
  process.env.OPENAI_API_KEY = 'sk-dummy-0123456789abcdef';
  const asked = [];
  const approve = async ({ lane, command }) => {
    asked.push([lane, command, (await hermesJson(repo, ['status'])).lanes[0].state]);
    return answer;
  };
  const lane = await runLane(repo, { prompt: `run touch made # ${process.env.OPENAI_API_KEY}` }, { approve });
  expect([lane.status, asked]).toEqual([status, [['a', expect.stringMatching(/^touch made/), 'waiting-for-approval']]]);
  expect(logOf(repo)).toContain('Let me see.\n$ touch made');
  expect(JSON.stringify(asked) + read(repo, '.git/hermes/lanes/a.jsonl')).not.toContain('0123456789abcdef');
});

test.each(['load', 'resume'])('a follow-up goes alone into the conversation, by %s', async (offers) => {
  const repo = repoWithAgent(offers);
  const lane = await runLane(repo, { prompt: 'run touch first', check: CHECK }, { yolo: true });
  expect(lane).toMatchObject({
    status: 'passed',
    answer: expect.stringMatching(/^allow_once \["run touch first","The check/),
    usage: { total_tokens: 36, cost_usd: 0.5 },
  });
  expect(logOf(repo)).not.toContain('Replayed');
});

test.each([
  ['cannot resume', 'never', CHECK],
  ['has lost the conversation', 'load', `rm ~/conversations/*; ${CHECK}`],
])('one that %s is given the whole task again', async (_, offers, check) => {
  expect(await runLane(repoWithAgent(offers), { prompt: 'run touch first', check }, { yolo: true })).toMatchObject({
    status: 'passed',
    answer: expect.stringContaining('["run touch first\\n\\n---\\n\\nThe check'),
    usage: { cost_usd: 0.5 },
  });
});

test.each(['wait', 'hang'])('stop cancels its turn, and ends it even if it does not heed that (%s)', async (prompt) => {
  const repo = repoWithAgent();
  const running = runLane(repo, { prompt });
  const pid = await pidIn(process.env.HOME, 'pid');
  await hermes(repo, ['stop', 'a']);
  expect([(await running).status, isRunning(pid), existsSync(join(process.env.HOME, 'cancelled'))]).toEqual([
    'cancelled',
    false,
    prompt === 'wait',
  ]);
});

test.each([
  ['never', 'crash', 'small exited with 3. out of memory'],
  ['never', 'refuse', 'small refused to go on.'],
  ['signed-out', 'run true', 'small failed: Authentication required. Run the program by itself, and sign in.'],
])('a failure says why (%s, %s)', async (offers, prompt, reason) => {
  expect(await runLane(repoWithAgent(offers), { prompt })).toMatchObject({ status: 'failed', reason });
});

test.each([
  ['{acp: [./missing]}', 'Cannot run ./missing: there is no such program.'],
  ['{acp: [echo, hello]}', 'small exited with 0.'],
  ['{acp: [a], command: [b]}', 'either acp, or command'],
  ['{interactive: [a]}', 'either acp, or command'],
])('%s is reported, and leaves no tree', async (entry, message) => {
  writeConfig(`agents: {small: ${entry}}`);
  const repo = makeRepo();
  expect(await hermes(repo, ['--agent', 'small', '-z', 'Go'])).toMatchObject({
    failed: true,
    stderr: expect.stringContaining(message),
  });
  expectNoTrees(repo);
});
