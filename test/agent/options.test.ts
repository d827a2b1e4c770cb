import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createAgent, loadModel, runLanes, runTask } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { lastSystem, toolNames } from '../fixtures/extensions.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { obeying, shellCall, useModel } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const linesIn = (file) => read(file).trim().split('\n').map(JSON.parse);

test('memory and context files can each be skipped, and a platform gets its hint', async () => {
  const [model, dir] = [await useModel(() => ({ text: 'Done.' })), write(scratch(), { 'AGENTS.md': 'A rule.' })];
  write(process.env.HERMES_HOME, { 'memories/MEMORY.md': 'A note.' });
  const seen = async (options) => {
    const { session_id } = await runTask({ dir, prompt: 'Go', ...options });
    const text = `${lastSystem(model)} ${toolNames(model.requests.at(-1)).map((name) => `<${name}>`)}`;
    return ['A rule.', 'A note.', '<memory>', 'Discord', session_id].map((one) => +text.includes(one)).join('');
  };
  expect(await seen({})).toBe('11100');
  expect(await seen({ skipMemory: true })).toBe('10000');
  expect(await seen({ skipContextFiles: true, platform: 'discord', passSessionId: true })).toBe('01111');
});

test('an ephemeral prompt reaches the model, and not the trajectory', async () => {
  const model = await useModel((request, n) => ({ ...obeying(request), reasoning: n === 0 ? 'Hm.' : undefined }));
  const [dir, trajectories] = [scratch(), join(scratch(), 'out.jsonl')];
  await createAgent({ dir, model: await loadModel(), ephemeralSystemPrompt: 'Only now.', trajectories }).send(
    'echo hi',
  );
  expect(lastSystem(model)).toMatch(/Only now\.$/);
  const [{ conversations, ...rest }] = linesIn(trajectories);
  expect(rest).toMatchObject({ model: 'scripted', completed: true });
  expect(conversations).toEqual([
    { from: 'system', value: lastSystem(model).replace('\n\nOnly now.', '') },
    { from: 'human', value: 'echo hi' },
    {
      from: 'gpt',
      value: '<think>\nHm.\n</think>\n<tool_call>\n{"name":"terminal","arguments":{"command":"echo hi"}}\n</tool_call>',
    },
    { from: 'tool', value: expect.stringMatching(/^<tool_response>\n.*"content":"hi.*\n<\/tool_response>$/) },
    { from: 'gpt', value: expect.stringContaining('hi') },
  ]);
});

test('a run, one prompt and an export each give trajectories', async () => {
  await useModel(obeying);
  const [repo, trajectories] = [makeRepo(), join(scratch(), 'out.jsonl')];
  await runLanes({ repo, trajectories, lanes: [{ prompt: 'echo a' }, { prompt: 'echo b' }] });
  await hermes(repo, ['-z', 'echo c', '--trajectories', trajectories]);
  const prompts = (lines) => lines.map(({ conversations }) => /echo \w/.exec(conversations[1].value)[0]).sort();
  expect(prompts(linesIn(trajectories))).toEqual(['echo a', 'echo b', 'echo c']);
  const { stdout } = await hermes(repo, ['sessions', 'export', '--format', 'sharegpt']);
  expect(prompts(stdout.split('\n').map(JSON.parse))).toEqual(['echo a', 'echo b', 'echo c']);
  await expect(runTask({ repo, prompt: 'x', trajectories: repo })).rejects.toThrow('Cannot write trajectories');
});

test('a run budget ends a turn that would go on', async () => {
  await useModel(() => shellCall('sleep 600'));
  expect(await runTask({ dir: scratch(), prompt: 'Go', runBudgetSeconds: 1 })).toMatchObject({
    status: 'max-turns',
    error: 'Stopped at the run budget of 1s.',
  });
});

test('HERMES_YOLO_MODE skips approvals, and --no-restore-cwd moves a session', async () => {
  await useModel(obeying);
  const [first, second] = [scratch(), scratch()];
  const command = `rm -rf ${scratch()}; pwd`;
  expect((await hermesJson(first, ['-z', command])).answer).toContain('Refused');
  const { answer, session_id } = await hermesJson(first, ['-z', command], { env: { HERMES_YOLO_MODE: '1' } });
  expect(answer.split('\n')[0]).toBe(first);
  const resumed = async (...more) =>
    (await hermesJson(second, [...more, 'chat', '-r', session_id, '-q', 'pwd'])).answer.split('\n')[0];
  expect([await resumed(), await resumed('--no-restore-cwd')]).toEqual([first, second]);
});
