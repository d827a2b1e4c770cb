import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { resolveModel } from '../../src/agent/model-config.js';
import { loadEnvFile } from '../../src/config/env-file.js';
import { resolveHome } from '../../src/config/home.js';
import { loadSettings } from '../../src/config/settings.js';
import { bundled } from '../agent/harness.js';
import { read, write } from '../fixtures/scratch.js';

const LOCAL = 'http://127.0.0.1:1/v1';
const SETUP = `
  import { setup } from './src/cli/setup.ts';
  import { resolveHome } from './src/config/home.ts';
  await setup(resolveHome(), JSON.parse(process.argv[2] ?? '{}')).then(
    (result) => console.log(JSON.stringify(result)),
    (error) => console.log(error.code, error.message),
  );`;

function run(flags: object, input = '') {
  const { stdout, stderr } = spawnSync(process.execPath, [bundled(SETUP), JSON.stringify(flags)], {
    input,
    encoding: 'utf8',
  });
  return stdout + stderr;
}

const saved = async (home = resolveHome()) =>
  resolveModel({}, await loadSettings(home, () => {}), await loadEnvFile(home));

test('flags alone save a working model, with the key private and unseen', async () => {
  const { dir } = resolveHome();
  write(dir, { '.env': '# mine\nOPENAI_API_KEY=theirs\n', 'config.yaml': '# note\nskin: dark\n' });
  const result = JSON.parse(run({ baseUrl: LOCAL, model: 'm', apiKey: '-' }, 'piped-key\n'));
  expect(result).toEqual({
    config: join(dir, 'config.yaml'),
    env_file: join(dir, '.env'),
    provider: 'custom',
    model: 'm',
  });
  expect(await saved()).toEqual({ provider: 'custom', model: 'm', baseUrl: LOCAL, apiKey: 'piped-key' });
  expect(read(dir, '.env')).toBe('# mine\nOPENAI_API_KEY=theirs\nHERMES_API_KEY=piped-key\n');
  expect(read(dir, 'config.yaml')).toMatch(/^# note\nskin: dark\n/);
  expect(statSync(join(dir, '.env')).mode & 0o777).toBe(0o600);
});

test("a new model keeps the endpoint, and a new provider drops the old one's URL", async () => {
  run({ baseUrl: LOCAL, model: 'a' });
  expect(JSON.parse(run({ model: 'b' })).env_file).toBeNull();
  expect(await saved()).toMatchObject({ model: 'b', baseUrl: LOCAL });
  run({ provider: 'anthropic', model: 'c', apiKey: 'k' });
  expect(await saved()).toMatchObject({ provider: 'anthropic', baseUrl: 'https://api.anthropic.com/v1', apiKey: 'k' });
});

test('a missing or bad answer writes nothing', () => {
  expect(run({})).toMatch(/^usage .*needs --provider/);
  expect(run({ provider: 'openai', apiKey: 'k' })).toMatch(/^usage .*needs --model/);
  expect(run({ provider: 'openai', model: 'm', apiKey: '-' })).toMatch(/^usage .*no key/);
  expect(existsSync(resolveHome().dir)).toBe(false);
});

test('says when a key is still missing, or a variable overrides what was saved', () => {
  process.env.HERMES_MODEL = 'other';
  expect(run({ provider: 'nous', model: 'm' })).toMatch(/set NOUS_API_KEY.*HERMES_MODEL is set in the environment/s);
});

// util-linux's `script` supplies the pseudo-terminal.
describe.skipIf(spawnSync('script', ['--version']).status !== 0)('at a terminal', () => {
  async function converse(source: string, dialogue: [prompt: string, keys: string][]) {
    const child = spawn('script', ['-qec', `exec '${process.execPath}' '${bundled(source)}'`, '/dev/null']);
    let screen = '';
    let seen = 0;
    child.stdout.on('data', (data) => {
      screen += data;
      if (!dialogue[0] || !screen.includes(dialogue[0][0], seen)) return;
      seen = screen.length;
      child.stdin.write(dialogue.shift()[1]);
    });
    const [code] = await once(child, 'close');
    return { screen, code };
  }

  test('asks again after a bad answer, and does not echo the key', async () => {
    const { screen } = await converse(SETUP, [
      ['Provider', 'nope\r'],
      ['Provider', 'custom\r'],
      ['Base URL', `${LOCAL}\r`],
      ['API key', 'typed-keyy\x7f\r'],
      ['Model', 'm\r'],
    ]);
    expect(await saved()).toEqual({ provider: 'custom', model: 'm', baseUrl: LOCAL, apiKey: 'typed-key' });
    expect(screen).not.toContain('typed');
  });

  test('Ctrl+C at the key is SIGINT, Ctrl+D cancels, and neither saves', async () => {
    expect(
      (
        await converse(SETUP, [
          ['Provider', 'openai\r'],
          ['API key', 'a\x03'],
        ])
      ).code,
    ).toBe(130);
    expect((await converse(SETUP, [['Provider', '\x04']])).screen).toContain('cancelled');
    expect(existsSync(resolveHome().dir)).toBe(false);
  });

  test('confirm defaults to no, and gives up when aborted', async () => {
    const source = `import { confirm } from './src/cli/ask.ts';
      console.log(String([await confirm('A?'), await confirm('B?'), await confirm('C?', AbortSignal.timeout(50))]));`;
    expect(
      (
        await converse(source, [
          ['A?', 'Y\r'],
          ['B?', '\r'],
        ])
      ).screen,
    ).toContain('true,false,false');
  });
});
