/** What both demos stand on: a scratch home and repository, and a local model for them to script. */
import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { LLMock } from '@copilotkit/aimock';
import { execa } from 'execa';
import { shellWord } from '../../src/base/text.js';

export const bin = process.env.HERMES_BIN ?? assert.fail('Run this with `npm run demo`.');
export const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'hermes-demo-')));
export const [repo, home] = [path.join(root, 'stats'), path.join(root, 'home')];
const env: Record<string, string | undefined> = {
  PATH: process.env.PATH,
  HOME: home,
  HERMES_HOME: path.join(home, '.hermes'),
  GIT_CONFIG_NOSYSTEM: '1',
  COLUMNS: String(process.stdout.columns || 120),
};
export const interrupt = new AbortController();
export const run = execa({ cwd: repo, env, extendEnv: false, stdin: 'ignore', cancelSignal: interrupt.signal });

export const heading = (text: string): void => console.log(`\n== ${text}`);
export const git = async (cwd: string, ...args: string[]): Promise<string> => (await run('git', args, { cwd })).stdout;

export function write(dir: string, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
    fs.writeFileSync(path.join(dir, name), text);
  }
}

export async function show(program: 'hermes' | 'git', args: string[], label = '', exitCode = 0): Promise<string> {
  console.log(`$ ${program} ${args.map(shellWord).join(' ')}${label && ' &'}`);
  const child = run(program === 'hermes' ? bin : program, args, { all: true, reject: false });
  for await (const line of child.iterable({ from: 'all' })) console.log(label + line.replaceAll(`${repo}/`, ''));
  const result = await child;
  assert.equal(result.exitCode, exitCode);
  return result.stdout;
}

export async function makeProject(files: Record<string, string>): Promise<void> {
  write(home, { '.gitconfig': '[user]\nname = Demo\nemail = demo@example.invalid\n' });
  write(repo, files);
  await git(repo, 'init', '--initial-branch=main');
  await git(repo, 'add', '.');
  await git(repo, 'commit', '-m', 'Start');
}

/** Sets the exit code, and deletes all afterwards. */
export async function onStage(demo: (model: LLMock) => Promise<void>): Promise<void> {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interrupt.abort());
  const model = new LLMock({ host: '127.0.0.1', port: 0 });
  try {
    console.log(
      'The model in this demo is scripted and local, so no key is needed. All else is real: the CLI, its tools',
    );
    console.log(`and git. It works in ${root}, which it deletes at the end.`);
    await model.start();
    Object.assign(env, { OPENAI_BASE_URL: `${model.url}/v1`, HERMES_MODEL: 'scripted' });
    await demo(model);
  } catch (error) {
    process.exitCode = interrupt.signal.aborted ? 130 : 1;
    if (!interrupt.signal.aborted) console.error('\nThe demo failed.', error instanceof Error ? error.message : error);
  } finally {
    interrupt.abort();
    await model.stop();
    fs.rmSync(root, { recursive: true, force: true, maxRetries: 10 });
  }
}
