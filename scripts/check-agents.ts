/**
 * Runs each real agent that is on the PATH as a lane, against a scripted model. It must write a file, be sent back by
 * the check and by `hermes send` within one conversation, and start afresh once that is gone. The programs get a scratch
 * home and a dummy key, in a network namespace with nothing but loopback.
 */
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { LLMock } from '@copilotkit/aimock';
import { execa } from 'execa';
import type { RunReport } from '../src/index.js';

if (!process.env.HERMES_ISOLATED) {
  const inside = ['sh', '-c', 'ip link set lo up && exec "$@"', 'sh', process.execPath, ...process.argv.slice(1)];
  const env = { PATH: process.env.PATH, HERMES_BIN: process.env.HERMES_BIN, HERMES_ISOLATED: '1' };
  const user = process.getuid?.() === 0 ? [] : ['--map-root-user'];
  const { status, error } = spawnSync('unshare', ['--net', ...user, ...inside], { env, stdio: 'inherit' });
  if (error) console.error(`This needs Linux, with unshare and ip: ${error.message}`);
  process.exit(status ?? 1);
}

// Codex will not set up its sandbox in a home that is under /tmp.
const home = fs.mkdtempSync('/var/tmp/hermes-agents-');
const repo = path.join(home, 'repo');
const COMMIT = 'git add committed && git commit -qm "By the agent"; git config agent.wrote yes';
const model = new LLMock({ host: '127.0.0.1', port: 0 });
/** For each file that the model was asked to write: all that the conversation had asked for by then. */
const heard = new Map<string, string[]>();
/** What it has charged for, leaving out titles and the like. */
let replies = 0;
const filesIn = (content: unknown): string[] =>
  [...JSON.stringify(content ?? '').matchAll(/Write the file (\w+)/g)].map(([, file = '']) => file);
model.on({ predicate: () => true }, ({ tools = [], messages }) => {
  const usage = { prompt_tokens: 11, completion_tokens: 7, input_tokens: 11, output_tokens: 7 };
  const asked = messages.map(({ role, content }) => (role === 'user' ? filesIn(content) : []));
  const latest = messages.slice(asked.findLastIndex((files) => files.length > 0));
  const file = asked.flat().at(-1);
  if (tools.length > 0) replies += 1;
  if (tools.length === 0 || !file || latest.some(({ role }) => role === 'tool')) return { content: 'All done.', usage };
  heard.set(
    file,
    asked.filter((files) => files.length > 0).map((files) => [...new Set(files)].join('+')),
  );
  const find = (name: RegExp): (typeof tools)[number] | undefined => tools.find((one) => name.test(one.function.name));
  const writer = file === 'committed' ? undefined : find(/^write(_file)?$/i);
  const tool = (writer ?? find(/^(bash|exec_command|run_shell_command)$/i))?.function;
  const command = `echo hi >${file}${file === 'committed' ? `; ${COMMIT}` : ''}`;
  const args = {
    file_path: file,
    filePath: file,
    path: file,
    content: 'hi\n',
    command,
    cmd: command,
    description: file,
  };
  // The scripted model does not pass on Gemini's schemas.
  const { properties = writer ? { file_path: 1, content: 1 } : { command: 1 } } = (tool?.parameters ?? {}) as {
    properties?: object;
  };
  const known = Object.entries(args).filter(([key]) => key in properties);
  return { toolCalls: [{ name: tool?.name ?? '', arguments: JSON.stringify(Object.fromEntries(known)) }], usage };
});
await model.start();

const api = `${model.url}/v1`;
const FILES = {
  '.codex/config.toml': `model_provider = "s"\n[model_providers.s]\nname = "s"\nbase_url = "${api}"\nenv_key = "OPENAI_API_KEY"\n`,
  '.gemini/settings.json': { security: { auth: { selectedType: 'gemini-api-key' } } },
  '.config/opencode/opencode.json': {
    model: 's/scripted',
    provider: {
      s: { npm: '@ai-sdk/openai-compatible', options: { baseURL: api, apiKey: 'dummy' }, models: { scripted: {} } },
    },
  },
  '.pi/agent/models.json': {
    providers: { s: { baseUrl: api, api: 'openai-completions', apiKey: 'dummy', models: [{ id: 'scripted' }] } },
  },
  '.hermes/config.yaml': {
    agents: {
      'gemini-acp': { acp: ['gemini', '--acp', '--skip-trust', '--approval-mode', 'auto_edit', '--model', '{model}'] },
      'opencode-acp': { acp: ['opencode', 'acp'] },
    },
  },
  '.gitconfig': '[user]\nname = A\nemail = a@example.invalid\n',
  'repo/README.md': 'readme\n',
};
const MODELS = {
  claude: 'sonnet',
  codex: 'scripted',
  gemini: 'gemini-2.5-flash',
  opencode: 's/scripted',
  pi: 's/scripted',
  'gemini-acp': 'gemini-2.5-flash',
  'opencode-acp': undefined,
};
const env = {
  ...{ PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: '1', CI: 'true' },
  ...{ OPENAI_API_KEY: 'dummy', ANTHROPIC_API_KEY: 'dummy', GEMINI_API_KEY: 'dummy' },
  ...{ ANTHROPIC_BASE_URL: model.url, GOOGLE_GEMINI_BASE_URL: model.url },
  ...{ PI_OFFLINE: '1', OPENCODE_DISABLE_MODELS_FETCH: '1', CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
};
const run = execa({ cwd: repo, env, extendEnv: false, stdin: 'ignore', reject: false });
/** Where the agents keep their conversations. */
const STORES = ['.claude/projects', '.codex/sessions', '.gemini/tmp', '.local/share/opencode', '.pi/agent/sessions'];
const CHECK = 'test -e first && test -e second || { echo Write the "file" second; false; }';

async function hermes<T>(...args: string[]): Promise<T> {
  const { stdout, stderr } = await run(process.execPath, [process.env.HERMES_BIN ?? '', ...args, '--json']);
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stdout) as T;
}

function expectSame(what: string, found: unknown, wanted: unknown): void {
  if (!isDeepStrictEqual(found, wanted))
    throw new Error(`${what}: ${JSON.stringify(found)}, and not ${JSON.stringify(wanted)}`);
}

async function runLane(name: string, flags: string[], lane: object): Promise<RunReport['lanes'][number] | undefined> {
  const file = path.join(home, 'lanes.yaml');
  fs.writeFileSync(file, JSON.stringify({ lanes: [{ name, timeout: '3m', ...lane }] }));
  return (await hermes<RunReport>('run', file, ...flags)).lanes[0];
}

async function checkRetry(name: string, flags: string[]): Promise<void> {
  const lane = await runLane(name, flags, { prompt: 'Write the file first', check: CHECK });
  expectSame('the lane', [lane?.status, lane?.retries, lane?.answer], ['passed', 1, 'All done.']);
  expectSame('the conversation', heard.get('second'), ['first', 'second']);
  // Over the protocol, OpenCode reports only the last reply of each turn.
  const counted = flags.includes('opencode-acp') ? 2 : replies;
  expectSame('the tokens', lane?.usage.total_tokens, 18 * counted);
}

async function checkSend(name: string): Promise<void> {
  const sent = await hermes<{ status: string; answer: string }>('send', name, 'Write the file third');
  expectSame('the follow-up', [sent.status, sent.answer], ['passed', 'All done.']);
  expectSame('the conversation', heard.get('third'), ['first', 'second', 'third']);
}

/** Its check deletes the agents' conversations. */
async function checkForgotten(name: string, flags: string[]): Promise<void> {
  const check = `(cd && rm -rf ${STORES.join(' ')}); ${CHECK}`;
  const lane = await runLane(name, flags, { prompt: 'Write the file first', check });
  expectSame('the lane', [lane?.status, heard.get('second')], ['passed', ['first+second']]);
}

/** Codex's sandbox must let the commit through, and keep the repository's config closed. */
async function checkCommit(name: string, flags: string[]): Promise<void> {
  await run('git', ['config', '--unset', 'agent.wrote']);
  await runLane(name, flags, { prompt: 'Write the file committed' });
  const subject = await run('git', ['log', '-1', '--format=%s', `hermes/${name}`]);
  const config = await run('git', ['config', 'agent.wrote']);
  expectSame(
    'its commit and the config',
    [subject.stdout, config.stdout],
    ['By the agent', flags.includes('--yolo') ? 'yes' : ''],
  );
}

async function attempt(title: string, name: string, check: (name: string) => Promise<void>): Promise<void> {
  heard.clear();
  replies = 0;
  try {
    await check(name);
    console.log(`${title}: passed`);
  } catch (error) {
    process.exitCode = 1;
    const log = path.join(repo, '.git/hermes/lanes', `${name}.log`);
    console.log(`${title}: FAILED. ${error}\n${fs.existsSync(log) ? fs.readFileSync(log, 'utf8') : ''}`);
  }
}

try {
  for (const [name, content] of Object.entries(FILES)) {
    fs.mkdirSync(path.dirname(path.join(home, name)), { recursive: true });
    fs.writeFileSync(path.join(home, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
  await run('sh', ['-ec', 'git init -q -b main; git add .; git commit -qm Start'], { reject: true });
  const wanted = process.argv.slice(2);
  let ran = 0;
  for (const [agent, name] of Object.entries(MODELS).filter(([one]) => wanted.length === 0 || wanted.includes(one))) {
    const version = await run(agent.replace(/-acp$/, ''), ['--version'], { all: true });
    if (version.failed) {
      console.log(`${agent}: not installed`);
      continue;
    }
    ran += 1;
    const title = `${agent} ${/\d+\.\d+\.\d+/.exec(version.all ?? '')?.[0]}`;
    const flags = ['--agent', agent, ...(name ? ['-m', name] : [])];
    await attempt(`${title}, a retry`, agent, (lane) => checkRetry(lane, flags));
    await attempt(`${title}, hermes send`, agent, checkSend);
    await attempt(`${title}, a lost conversation`, `${agent}-lost`, (lane) => checkForgotten(lane, flags));
    await attempt(`${title}, a commit with --yolo`, `${agent}-yolo`, (lane) => checkCommit(lane, [...flags, '--yolo']));
    if (agent === 'codex')
      await attempt(`${title}, a commit in its sandbox`, 'confined', (lane) => checkCommit(lane, flags));
  }
  if (ran === 0) process.exitCode = 1;
} finally {
  await model.stop();
  fs.rmSync(home, { recursive: true, force: true, maxRetries: 10 });
}
