import { existsSync } from 'node:fs';
import { execa } from 'execa';
import { parse } from 'smol-toml';
import { expect, onTestFinished, test } from 'vitest';
import { HOOK_FLAGS } from '../../src/agent/external/hooks.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { installProgram } from '../fixtures/programs.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { isRunning, pidIn } from '../fixtures/runs.ts';
import { read } from '../fixtures/scratch.ts';

const HOOKS_IN = {
  claude: ([flag]) => JSON.parse(read(flag.replace('--plugin-dir=', ''), 'hooks/hooks.json')).hooks,
  codex: (args) => parse(args.filter((_, at) => args[at - 1] === '-c').join('\n')).hooks,
};

/** Hosts a stand-in that only waits. The test calls its hooks as it would, with its environment. */
async function hostAgent(agent) {
  const saveEnv = `"${process.execPath}" -p 'JSON.stringify(process.env)' >~/env`;
  installProgram(agent, `touch work; printf '%s\\n' "$@" >~/args; ${saveEnv}; echo $$ >~/pid; exec sleep 600`);
  const [repo, home] = [makeRepo(), process.env.HOME];
  const host = hermes(repo, ['-w', '--name', 'a', '--', agent, 'its own']);
  onTestFinished(async () => void (host.kill() && (await host)));
  const pid = await pidIn(home, 'pid');
  const [args, env] = [read(home, 'args').trim().split('\n'), JSON.parse(read(home, 'env'))];
  const hooks = HOOKS_IN[agent](args);
  const call = async (hook_event_name, fields = {}, { input = '', ...changed } = {}) => {
    const said = await execa('sh', ['-c', hooks[hook_event_name][0].hooks[0].command], {
      ...{ cwd: '/', env: { ...env, ...changed }, all: true },
      input: input || JSON.stringify({ hook_event_name, session_id: 'id1', ...fields }),
    });
    expect(said.all).toBe('');
    const [{ state, activity }] = (await hermesJson(repo, ['status'])).lanes;
    return `${state}: ${activity}`;
  };
  return { repo, host, pid, args, call };
}

const shell = (command) => ({ tool_name: 'Bash', tool_input: { command } });

test.each(['claude', 'codex'])('%s reports working, waiting and done, and can still be stopped', async (agent) => {
  const { repo, host, pid, args, call } = await hostAgent(agent);
  expect(args.at(-1)).toBe('its own');
  expect(await call('PermissionRequest', shell('make\nmore'))).toBe('waiting-for-approval: make');
  expect(await call('PostToolUse', shell('make'))).toBe('working: asking the model');
  expect(await call('Stop')).toBe('done: waiting for your next prompt');

  expect((await hermes(repo, ['stop', 'a'])).exitCode).toBe(0);
  const record = JSON.parse(read(repo, '.git/hermes/lanes/a.json'));
  expect([isRunning(pid), record]).toMatchObject([false, { state: 'cancelled', agent, agent_session: 'id1' }]);
  await host;
  expect(await call('UserPromptSubmit')).toBe('cancelled: it was stopped');
  expect(existsSync(args[0].replace('--plugin-dir=', ''))).toBe(false);
});

test("a report holds no secret, and one that is malformed or another run's changes nothing", async () => {
  process.env.OPENAI_API_KEY = 'sk-dummy-0123456789abcdef';
  const { repo, call } = await hostAgent('claude');
  const working = await call('PreToolUse', shell(`curl -u ${process.env.OPENAI_API_KEY}`));
  expect(working).toMatch(/^working: curl -u /);
  expect(read(repo, '.git/hermes/lanes/a.jsonl')).not.toContain('0123456789abcdef');
  expect(await call('Stop', {}, { input: '{"hook' })).toBe(working);
  expect(await call('Stop', {}, { HERMES_RUN: 'a'.repeat(24) })).toBe(working);
  expect(await call('SessionStart', { source: 'compact' })).toBe(working);
});

test('Codex is told to trust our hooks by the hash that it gives them', () => {
  // As Codex 0.177.3 listed it.
  expect(HOOKS_IN.codex(HOOK_FLAGS.codex('echo hi')).state['/<session-flags>/config.toml:interrupt:0:0']).toEqual({
    trusted_hash: 'sha256:292ddab3b3e601ea9736f24206b21af7feb982973e9ecc011bc06589b3e4d3a3',
  });
});
