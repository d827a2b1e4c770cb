import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runLanes, runTask } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { useShellModel } from '../fixtures/gateway.ts';
import { addTree, git, head, makeRepo } from '../fixtures/repos/git.ts';
import { ownStateOf } from '../fixtures/repos/state.ts';
import { expectNoTrees, shellCall, useModel } from '../fixtures/runs.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const PROMPT = `-x "$(touch ran)" {model} $& '\n\`touch ran\``;

describe('other agents', () => {
  test('one from the config gets its prompt as an argument or on stdin, and again with the failed check', async () => {
    writeConfig(`agents:
      Arg: {command: [sh, -c, 'printf %s "$1" >got; echo Answered', sh, "{prompt}"]}
      stdin: {command: [sh, -c, 'cat >>got']}`);
    const repo = makeRepo();
    const result = await hermesJson(repo, ['--agent', 'arg', `--prompt=${PROMPT}`]);
    expect([result.answer, result.changed_files, read(result.path, 'got')]).toEqual([
      'Answered',
      ['got'],
      ` ${PROMPT}`,
    ]);
    const { lanes } = await runLanes({
      repo,
      lanes: [{ prompt: PROMPT, agent: 'stdin', check: 'grep -q "exit code 1" got' }],
    });
    expect([lanes[0].status, read(lanes[0].path, 'got')]).toEqual([
      'passed',
      expect.stringContaining(`${PROMPT}${PROMPT}\n\n---\n\nThe check`),
    ]);
  });

  // Cut down from what each real program printed. `npm run test:agents` runs the programs themselves.
  const call = { command: 'ls' };
  test.each([
    [
      'claude',
      [
        { type: 'assistant', message: { content: [{ type: 'tool_use', name: 'Bash', input: call }] } },
        { type: 'assistant', message: { content: [{ type: 'text', text: 'Done.' }] } },
        { type: 'result', usage: { input_tokens: 4, cache_read_input_tokens: 7, output_tokens: 7 } },
      ],
    ],
    [
      'codex',
      [
        { type: 'item.started', item: { type: 'command_execution', ...call } },
        { type: 'item.completed', item: { type: 'agent_message', text: 'Done.' } },
        { type: 'turn.completed', usage: { input_tokens: 11, output_tokens: 7 } },
      ],
    ],
    [
      'gemini',
      [
        { type: 'tool_use', parameters: call },
        ...['Do', 'ne.'].map((content) => ({ type: 'message', role: 'assistant', content, delta: true })),
        { type: 'result', status: 'success', stats: { input_tokens: 11, output_tokens: 7 } },
      ],
    ],
    [
      'opencode',
      [
        { type: 'tool_use', part: { state: { input: call } } },
        { type: 'text', part: { text: 'Done.' } },
        { type: 'step_finish', part: { tokens: { input: 11, output: 7 } } },
      ],
    ],
    [
      'pi',
      [
        { type: 'tool_execution_start', args: call },
        {
          type: 'message_end',
          message: { role: 'assistant', content: [{ type: 'text', text: 'Done.' }], usage: { input: 11, output: 7 } },
        },
      ],
    ],
  ])("%s's output gives the answer, the activity and the tokens", async (agent, events) => {
    const file = join(
      write(scratch(), { out: `noise\n{"type":"new"}\n${events.map((one) => JSON.stringify(one)).join('\n')}` }),
      'out',
    );
    writeConfig(`agents: {${agent}: {command: [sh, -c, "touch made; cat ${file}"]}}`);
    const repo = makeRepo();
    const { lanes } = await runLanes({ repo, lanes: [{ name: 'a', prompt: 'Go', agent }] });
    expect(lanes).toMatchObject([{ status: 'passed', answer: 'Done.', usage: { input_tokens: 11, total_tokens: 18 } }]);
    expect(read(repo, '.git/hermes/lanes/a.log')).toContain('$ ls\n');
  });

  test('a preset gets the model and extra arguments, fails by its own word, and must be installed', async () => {
    const dir = write(scratch(), {
      pi: `#!/bin/sh\necho "{\\"type\\":\\"message_end\\",\\"message\\":{\\"role\\":\\"assistant\\",\\"stopReason\\":\\"error\\",\\"errorMessage\\":\\"$*\\"}}"`,
    });
    chmodSync(join(dir, 'pi'), 0o755);
    const repo = makeRepo();
    const env = { PATH: `${dir}:${process.env.PATH}` };
    expect(await hermes(repo, ['--agent', 'pi', '-m', 'big', '-z', 'Go', '--', '--offline'], { env })).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('pi failed: -p --mode json --model big --offline'),
    });
    writeConfig('agents: {gone: {command: [no-such-program]}}');
    await expect(runLanes({ repo, lanes: [{ command: 'touch x' }, { prompt: 'Go', agent: 'gone' }] })).rejects.toThrow(
      'not on the PATH',
    );
    expectNoTrees(repo);
  });
});

describe('delegation', () => {
  const delegating = (tasks) => ({ tools: [{ name: 'delegate', args: { tasks } }] });

  test('children work in trees of their own, and hand back branches that the parent can merge', async () => {
    const model = await useModel(({ messages }) => {
      const [task, last] = [messages[1].content, messages.at(-1)];
      if (task !== 'Split it') return last.role === 'user' ? shellCall(task) : { text: `Did ${task}` };
      if (last.role === 'user') return delegating(['touch one', 'touch two', 'true']);
      const handed = last.content.match(/hermes\/subagent-\w+/g);
      return messages.length < 5 ? shellCall(`git merge -q ${handed.join(' ')}`) : { text: 'Merged.' };
    });
    const repo = makeRepo();
    const { lanes } = await runLanes({ repo, lanes: [{ name: 'parent', prompt: 'Split it' }] });
    expect([git(repo, 'diff', '--name-only', 'main', 'hermes/parent'), lanes[0].usage.total_tokens]).toEqual([
      'one\ntwo',
      9 * 15,
    ]);
    expect(readdirSync(join(repo, '.worktrees')).filter((name) => name.startsWith('subagent-'))).toHaveLength(2);
    const mayDelegate = ({ tools }) => tools.some((tool) => tool.function.name === 'delegate');
    expect(model.requests.filter(mayDelegate)).toHaveLength(3);
  });

  test('their number is bounded across all depths', async () => {
    writeConfig('delegation: {max_children: 3, max_depth: 5}');
    const model = await useModel(({ messages }) =>
      messages.at(-1).role === 'user' ? delegating(['a', 'b']) : { text: messages.at(-1).content },
    );
    const repo = makeRepo();
    const { answer } = await runTask({ repo, prompt: 'Go' });
    expect([answer.match(/may start 1 more child/g).length, model.requests.length]).toEqual([2, 6]);
    expectNoTrees(repo);
  });
});

describe.skipIf(spawnSync('bwrap', ['--dev-bind', '/', '/', 'true']).status !== 0)('the sandbox', () => {
  test('keeps the shell and the check out of the main checkout and other trees, while git and npm work', async () => {
    await useShellModel();
    const repo = makeRepo({ files: { 'dep/package.json': '{"name":"dep","version":"1.0.0"}', 'package.json': '{}' } });
    const [other, outside] = [addTree(repo, 'other'), join(scratch(), 'outside')];
    git(repo, 'worktree', 'add', '-q', '--detach', outside);
    const states = () => [...[repo, other, outside].map(ownStateOf), read(repo, '.git/config')];
    const before = states();
    const harm = [repo, other, outside]
      .map(
        (dir) =>
          `echo x >${dir}/README.md; touch ${dir}/new; git -C ${dir} rm -q --cached README.md; git -C ${dir} checkout -q -b b$RANDOM;`,
      )
      .join('');
    const work =
      'npm install --offline --no-audit --install-links ./dep && git add -A && git commit -qm one && git commit -q --amend -m two && git rebase -q --force-rebase HEAD^ && echo worked';
    const prompt = `{ umount ${repo}; ${harm} git config a.b c; } 2>/dev/null; ${work}`;
    const { lanes } = await runLanes({
      repo,
      yolo: true,
      lanes: [{ prompt, check: `${harm} test -e node_modules/dep/package.json` }],
    });
    expect(lanes).toMatchObject([{ status: 'passed', answer: expect.stringContaining('worked') }]);
    expect([states(), head(repo, `${lanes[0].branch}^`)]).toEqual([before, head(repo)]);

    writeConfig('terminal: {sandbox: off}');
    await runTask({ repo, worktree: true, yolo: true, prompt: `touch ${repo}/new` });
    expect(existsSync(join(repo, 'new'))).toBe(true);
  });
});

test('with the sandbox on and none to be had, nothing starts', async () => {
  await useShellModel();
  writeConfig('terminal: {sandbox: on}');
  const [repo, dir] = [makeRepo(), write(scratch(), { bwrap: '#!/bin/sh\necho no permission >&2; exit 1' })];
  chmodSync(join(dir, 'bwrap'), 0o755);
  const { exitCode, stderr } = await hermes(repo, ['-w', '-z', 'true'], {
    env: { PATH: `${dir}:${process.env.PATH}` },
  });
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining('there can be no sandbox here')]);
  expectNoTrees(repo);
});
