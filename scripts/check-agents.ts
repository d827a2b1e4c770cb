/**
 * Runs each preset that is on the PATH as a lane, against a scripted model: it must write a file, be sent back by the
 * check, and pass. The programs get a scratch home and a dummy key, in a network namespace with nothing but loopback.
 */
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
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
const model = new LLMock({ host: '127.0.0.1', port: 0 });
model.on({ predicate: () => true }, ({ tools = [], messages }) => {
  const names = tools.map((tool) => tool.function.name);
  const usage = { prompt_tokens: 11, completion_tokens: 7, input_tokens: 11, output_tokens: 7 };
  if (names.length === 0 || messages.some(({ role }) => role === 'tool')) return { content: 'All done.', usage };
  const file = JSON.stringify(messages).includes('second is missing') ? 'second' : 'first';
  const writer = names.find((name) => /^write(_file)?$/i.test(name));
  const args = writer ? { file_path: file, filePath: file, path: file, content: 'hi\n' } : { cmd: `echo hi >${file}` };
  const keys = Object.keys(
    (tools.find((tool) => tool.function.name === writer)?.function.parameters as { properties?: object })?.properties ??
      args,
  );
  const known = Object.entries(args).filter(([key]) => keys.includes(key));
  return { toolCalls: [{ name: writer ?? 'exec_command', arguments: JSON.stringify(Object.fromEntries(known)) }] };
});
await model.start();

const api = `${model.url}/v1`;
const FILES = {
  '.codex/config.toml': `model_provider = "s"\n[model_providers.s]\nname = "s"\nbase_url = "${api}"\nenv_key = "OPENAI_API_KEY"\n`,
  '.gemini/settings.json': { security: { auth: { selectedType: 'gemini-api-key' } } },
  '.config/opencode/opencode.json': {
    provider: {
      s: { npm: '@ai-sdk/openai-compatible', options: { baseURL: api, apiKey: 'dummy' }, models: { scripted: {} } },
    },
  },
  '.pi/agent/models.json': {
    providers: { s: { baseUrl: api, api: 'openai-completions', apiKey: 'dummy', models: [{ id: 'scripted' }] } },
  },
  'repo/README.md': 'readme\n',
};
const MODELS = {
  claude: 'sonnet',
  codex: 'scripted',
  gemini: 'gemini-2.5-flash',
  opencode: 's/scripted',
  pi: 's/scripted',
};
const env = {
  ...{ PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: '1', CI: 'true' },
  ...{ OPENAI_API_KEY: 'dummy', ANTHROPIC_API_KEY: 'dummy', GEMINI_API_KEY: 'dummy' },
  ...{ ANTHROPIC_BASE_URL: model.url, GOOGLE_GEMINI_BASE_URL: model.url },
  ...{ PI_OFFLINE: '1', OPENCODE_DISABLE_MODELS_FETCH: '1', CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
  // Claude Code refuses to skip its questions as root unless it is told that it is contained.
  IS_SANDBOX: '1',
};
const run = execa({ cwd: repo, env, extendEnv: false, stdin: 'ignore' });

try {
  for (const [name, content] of Object.entries(FILES)) {
    fs.mkdirSync(path.dirname(path.join(home, name)), { recursive: true });
    fs.writeFileSync(path.join(home, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
  await run('sh', [
    '-ec',
    'git init -q -b main; git add .; git -c user.name=A -c user.email=a@example.invalid commit -qm Start',
  ]);
  const wanted = process.argv.slice(2);
  let ran = 0;
  for (const [agent, name] of Object.entries(MODELS).filter(([one]) => wanted.length === 0 || wanted.includes(one))) {
    const version = await run(agent, ['--version'], { reject: false, all: true });
    if (version.failed) {
      console.log(`${agent}: not installed`);
      continue;
    }
    for (const flags of [[], ['--yolo']]) {
      const check = 'test -e first && test -e second || { echo second is "missing"; false; }';
      const args = [
        'run',
        '--json',
        '--agent',
        agent,
        '-m',
        name,
        '--timeout',
        '3m',
        '--check',
        check,
        '-z',
        `Write for ${agent}`,
        ...flags,
      ];
      const { stdout, stderr } = await run(process.execPath, [process.env.HERMES_BIN ?? '', ...args], {
        reject: false,
      });
      const [lane] = stdout ? (JSON.parse(stdout) as RunReport).lanes : [];
      const isRight =
        lane?.status === 'passed' && lane.retries === 1 && lane.answer === 'All done.' && lane.usage.total_tokens > 0;
      console.log(
        `${[agent, /\d+\.\d+\.\d+/.exec(version.all ?? '')?.[0], ...flags].join(' ')}: ${isRight ? 'passed' : 'FAILED'}`,
      );
      ran += 1;
      if (isRight) continue;
      process.exitCode = 1;
      console.log(
        stdout,
        stderr,
        lane && fs.readFileSync(path.join(repo, '.git/hermes/lanes', `${lane.name}.log`), 'utf8'),
      );
    }
  }
  if (ran === 0) process.exitCode = 1;
} finally {
  await model.stop();
  fs.rmSync(home, { recursive: true, force: true, maxRetries: 10 });
}
