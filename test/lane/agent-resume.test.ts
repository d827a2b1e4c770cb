// The presets' lines are cut down from what the real programs printed. `npm run test:agents` runs those themselves.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runLanes } from '../../src/index.ts';
import { installProgram } from '../fixtures/programs.ts';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { read, writeConfig } from '../fixtures/scratch.ts';

/** Keeps the arguments and the input of each run, as `~/args1`, `~/told1` and so on. */
const RECORDING = 'echo >>~/runs; n=$(($(wc -l <~/runs))); echo "$*" >~/args$n; cat >~/told$n; touch file$n';
const kept = (name) => read(process.env.HOME, name).trim();
const printing = (...lines) => lines.map((line) => `echo '${JSON.stringify(line)}'`).join('; ');

async function retried(agent, options = {}) {
  const lanes = [{ name: 'a', agent, prompt: 'The task {session}', check: 'test $(wc -l <~/runs) -gt 1' }];
  return (await runLanes({ repo: makeRepo(), lanes, ...options })).lanes[0];
}

test.each([
  ['claude', { type: 'system', subtype: 'init', session_id: 'id1' }, '--resume id1'],
  ['codex', { type: 'thread.started', thread_id: 'id1' }, 'resume id1'],
  ['gemini', { type: 'init', session_id: 'id1' }, '--resume id1'],
  ['opencode', { type: 'step_start', sessionID: 'id1' }, '--session id1'],
  ['pi', { type: 'session', id: 'id1' }, '--session id1'],
])('%s is sent only the failed check, in the conversation that it named', async (agent, line, added) => {
  installProgram(agent, `${RECORDING}; ${printing(line)}`);
  expect((await retried(agent)).status).toBe('passed');
  expect([kept('args2'), kept('told2')]).toEqual([`${kept('args1')} ${added}`, expect.stringMatching(/^The check/)]);
});

test('a conversation that is gone gives way to a new one with the whole task', async () => {
  const opening = 'echo "{\\"type\\":\\"session\\",\\"id\\":\\"id$n\\"}"';
  installProgram('pi', `${RECORDING}; case $* in *--session*) echo No session >&2; exit 1 ;; esac; ${opening}`);
  const { status, path } = await retried('pi');
  expect([status, kept('args3'), kept('told3')]).toEqual([
    'passed',
    kept('args1'),
    expect.stringMatching(/^The task \{session}\n\n---\n\nThe check/),
  ]);
  expect(JSON.parse(read(path, '../../.git/hermes/lanes/a.json')).agent_session).toBe('id3');
});

test('a resumed turn that fails is not run again', async () => {
  installProgram('pi', `${RECORDING}; ${printing({ type: 'session', id: 'id1' })}; test $n = 1`);
  expect([(await retried('pi')).status, existsSync(join(process.env.HOME, 'args3'))]).toEqual(['failed', false]);
});

test.each([
  [
    'codex',
    { type: 'thread.started', thread_id: 'id1' },
    (turns) => ({ type: 'turn.completed', usage: { input_tokens: 11 * turns, output_tokens: 7 * turns } }),
    null,
  ],
  [
    'claude',
    { type: 'system', subtype: 'init', session_id: 'id1' },
    (turns) => ({ type: 'result', usage: { input_tokens: 11, output_tokens: 7 }, total_cost_usd: turns }),
    2,
  ],
])("%s's running totals count each turn once", async (agent, opening, after, cost_usd) => {
  const ending = `if [ $n = 1 ]; then ${printing(after(1))}; else ${printing(after(2))}; fi`;
  installProgram(agent, `${RECORDING}; ${printing(opening)}; ${ending}`);
  expect((await retried(agent)).usage).toMatchObject({ total_tokens: 36, cost_usd });
});

test('an agent from the config is given an id, and resumes by it', async () => {
  installProgram('own', RECORDING);
  writeConfig('agents: {own: {command: [own, "{session}", "{prompt}"], resume: [own, "--again={session}"]}}');
  await retried('own');
  const [, id] = /^([0-9a-f-]{36}) The task \{session}$/.exec(kept('args1'));
  expect([kept('args2'), kept('told2')]).toEqual([`--again=${id}`, expect.stringMatching(/^The check/)]);

  writeConfig('agents: {own: {command: [own], resume: [own, "{session}"]}}');
  await expect(retried('own')).rejects.toThrow('is never given one');
});

test("Codex's sandbox is let into what a commit writes to, also when the refs are packed", async () => {
  installProgram('codex', `${RECORDING}; for a; do case $a in --add-dir=*) test -d "\${a#*=}" || exit 1 ;; esac; done`);
  const repo = makeRepo();
  const lanes = [{ name: 'a', agent: 'codex', prompt: 'Go', check: 'git pack-refs --all; test -e file2' }];
  const [{ status, path }] = (await runLanes({ repo, lanes })).lanes;
  const shared = ['objects', 'refs/heads/hermes', 'logs/refs/heads/hermes'].map((name) => join(repo, '.git', name));
  expect([status, kept('args2').split(' --add-dir=').slice(1)]).toEqual([
    'passed',
    [git(path, 'rev-parse', '--absolute-git-dir'), ...shared],
  ]);
});

test.each([
  ['nothing staged', 'true', { status: 'passed' }],
  ['work staged', 'git add more', { status: 'failed', reason: 'a cherry-pick was left under way' }],
])("the marker that a rebase cannot delete in Codex's sandbox, with %s", async (_, then, ending) => {
  const rebase = 'touch one more; git add one; git commit -qm One; git update-ref CHERRY_PICK_HEAD HEAD';
  installProgram('codex', `${rebase}; ${then}`);
  const { lanes } = await runLanes({ repo: makeRepo(), lanes: [{ agent: 'codex', prompt: 'Go' }] });
  expect(lanes).toMatchObject([ending]);
});

test.each([
  [1000, '', /--dangerously-skip-permissions$/],
  [0, '1', /--dangerously-skip-permissions$/],
  [0, '', /--verbose --permission-mode acceptEdits --allowedTools=Bash,\S+$/],
])('--yolo suits Claude Code for user %i, with IS_SANDBOX=%s left as it is', async (uid, contained, flags) => {
  const getuid = vi.spyOn(process, 'getuid').mockReturnValue(uid);
  onTestFinished(() => getuid.mockRestore());
  process.env.IS_SANDBOX = contained;
  installProgram('claude', `${RECORDING}; echo "$IS_SANDBOX" >~/contained`);
  await retried('claude', { yolo: true });
  expect([kept('args1'), kept('contained')]).toEqual([expect.stringMatching(flags), contained]);
});
