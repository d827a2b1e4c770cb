/** The main job, on a scratch repository. Only the model is scripted, and each claim is checked before it is made. */
import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { LLMock } from '@copilotkit/aimock';
import { execa } from 'execa';
import { shellWord } from '../src/base/text.js';

interface Task {
  name: string;
  prompt: string;
  calls: [tool: string, args: Record<string, string>][];
  answer: string;
}

const PROJECT = {
  '.gitignore': '.env\n',
  'README.md': '# stats\n',
  'sum.mjs': 'export const sum = (list) => list.reduce((a, b) => a - b, 0);\n',
  'check.mjs': "import { sum } from './sum.mjs';\nprocess.exit(sum([1, 2]) === 3 ? 0 : 1);\n",
};

const TASKS: Task[] = [
  {
    name: 'fix-sum',
    prompt: 'Fix the sum',
    calls: [
      ['patch', { path: 'sum.mjs', old_string: 'a - b', new_string: 'a + b' }],
      ['terminal', { command: 'node check.mjs && git commit -qam "Fix the sum"' }],
    ],
    answer: 'sum() subtracted. It now adds, and the check passes.',
  },
  {
    name: 'add-max',
    prompt: 'Add a max function',
    calls: [
      ['write_file', { path: 'max.mjs', content: 'export const max = (list) => Math.max(...list);\n' }],
      ['terminal', { command: 'git add max.mjs && git commit -qm "Add max"' }],
    ],
    answer: 'Added max() and committed it.',
  },
  {
    name: 'draft-docs',
    prompt: 'Draft the docs',
    calls: [
      ['write_file', { path: 'README.md', content: '# stats\n\nSmall statistics helpers.\n' }],
      ['terminal', { command: 'git add README.md && echo "Explain sum()" > TODO && echo DOCS_PORT=4000 > .env' }],
    ],
    answer: 'Started a draft. Nothing is committed yet.',
  },
];

const module = (name: string, body: string, from = ''): string =>
  `${from && `import { sum } from './${from}';\n`}export const ${name} = ${body};\n`;
const writes = (file: string, content: string): Task['calls'][number] => ['write_file', { path: file, content }];

/** Two of them edit one line. Two others share no file, and each passes alone, but one renames what the other uses. */
const LANES: Task[] = [
  {
    name: 'min',
    prompt: 'Add a min function',
    calls: [writes('min.mjs', module('min', '(list) => Math.min(...list)'))],
  },
  { name: 'title', prompt: 'Improve the title', calls: [writes('README.md', '# Statistics\n')] },
  { name: 'slogan', prompt: 'Put a slogan in the heading', calls: [writes('README.md', '# stats: numbers, fast\n')] },
  {
    name: 'rename',
    prompt: 'Rename sum to total',
    calls: [
      [
        'terminal',
        {
          command:
            'sed s/sum/total/g sum.mjs >total.mjs && rm sum.mjs && git show HEAD:check.mjs | sed s/sum/total/g >check.mjs',
        },
      ],
    ],
  },
  {
    name: 'mean',
    prompt: 'Add a mean function',
    calls: [writes('mean.mjs', module('mean', '(list) => sum(list) / list.length', 'sum.mjs'))],
  },
].map((lane) => ({ ...lane, answer: 'Done.' }) as Task);
const CHECK = 'for file in *.mjs; do node "$file" || exit; done';

const bin = process.env.HERMES_BIN ?? assert.fail('Run this with `npm run demo`.');
const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'hermes-demo-')));
const [repo, home] = [path.join(root, 'stats'), path.join(root, 'home')];
const treeOf = (name: string): string => path.join(repo, '.worktrees', name);
const env: Record<string, string | undefined> = {
  PATH: process.env.PATH,
  HOME: home,
  HERMES_HOME: path.join(home, '.hermes'),
  GIT_CONFIG_NOSYSTEM: '1',
  COLUMNS: String(process.stdout.columns || 120),
};
const interrupt = new AbortController();
const run = execa({ cwd: repo, env, extendEnv: false, stdin: 'ignore', cancelSignal: interrupt.signal });

const heading = (text: string): void => console.log(`\n== ${text}`);
const checked = (text: string): void => console.log(`Checked: ${text}`);
const git = async (cwd: string, ...args: string[]): Promise<string> => (await run('git', args, { cwd })).stdout;

function write(dir: string, files: Record<string, string>): void {
  fs.mkdirSync(dir, { recursive: true });
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(dir, name), text);
}

async function show(program: 'hermes' | 'git', args: string[], label = '', exitCode = 0): Promise<string> {
  console.log(`$ ${program} ${args.map(shellWord).join(' ')}${label && ' &'}`);
  const child = run(program === 'hermes' ? bin : program, args, { all: true, reject: false });
  for await (const line of child.iterable({ from: 'all' })) console.log(label + line.replaceAll(`${repo}/`, ''));
  const result = await child;
  assert.equal(result.exitCode, exitCode);
  return result.stdout;
}

/** HEAD, the index, and the bytes of every file, ignored ones included. */
async function stateOf(dir: string): Promise<unknown> {
  const files = fs.readdirSync(dir, { withFileTypes: true }).filter((one) => one.isFile() && one.name !== '.git');
  return {
    head: await git(dir, 'rev-parse', 'HEAD', '--symbolic-full-name', 'HEAD'),
    index: await git(dir, 'ls-files', '--stage'),
    files: Object.fromEntries(files.map(({ name }) => [name, fs.readFileSync(path.join(dir, name))])),
  };
}

/** It answers nobody until every agent has called, so the demo can only finish if they run at the same time. */
function scriptModel(model: LLMock): void {
  const waiting = new Set(TASKS);
  let release = (): void => {};
  const allCalled = new Promise<void>((resolve) => {
    release = resolve;
  });
  for (const task of [...TASKS, ...LANES]) {
    model.onMessage(task.prompt, async ({ messages }) => {
      waiting.delete(task);
      if (waiting.size === 0) release();
      await allCalled;
      const call = task.calls[messages.filter(({ role }) => role === 'tool').length];
      return call ? { toolCalls: [{ name: call[0], arguments: JSON.stringify(call[1]) }] } : { content: task.answer };
    });
  }
}

async function runAgents(): Promise<void> {
  heading('Three agents at once, each in its own tree');
  const before = await stateOf(repo);
  const runs = TASKS.map(({ name, prompt }) => show('hermes', ['-w', '--name', name, '-z', prompt], `[${name}] `));
  const answers = TASKS.map(({ answer }) => answer);
  assert.deepEqual(await Promise.all(runs), answers);
  assert.equal(await git(repo, 'log', '--format=%s', 'main..hermes/fix-sum'), 'Fix the sum');
  assert.equal(await git(repo, 'log', '--format=%s', 'main..hermes/add-max'), 'Add max');
  assert.equal(await git(treeOf('draft-docs'), 'status', '--short', '--ignored'), 'M  README.md\n?? TODO\n!! .env');
  assert.deepEqual(await stateOf(repo), before);
  checked('two agents committed on their own branches, one left a draft, and the main checkout is untouched.');
}

async function mergeOne(): Promise<void> {
  heading('Squash-merge one of them');
  await show('git', ['merge', '--quiet', '--squash', 'hermes/fix-sum']);
  await show('git', ['commit', '--quiet', '-m', 'Fix the sum (#1)']);
  assert.match(await git(repo, 'branch', '--no-merged'), /hermes\/fix-sum/);
  checked('git itself still calls hermes/fix-sum unmerged.');
}

async function pruneAndRestore(): Promise<void> {
  const worktree = (...args: string[]): Promise<string> => show('hermes', ['-p', 'no-wait', 'worktree', ...args]);
  const unfinished = ['add-max', 'draft-docs'];
  const states = (): Promise<unknown[]> => Promise.all(unfinished.map((name) => stateOf(treeOf(name))));
  const before = await states();

  heading('List and prune. Trees normally wait for hours or days; the profile "no-wait" sets idle_hours to 0');
  write(path.join(home, '.hermes', 'profiles', 'no-wait'), { 'config.yaml': 'worktrees: {idle_hours: {named: 0}}\n' });
  const squash = (await git(repo, 'rev-parse', 'main')).slice(0, 7);
  assert.match(await worktree('list'), new RegExp(`^fix-sum .* reap [^]*${squash}`, 'm'));
  await worktree('prune');
  for (const { name } of TASKS) assert.ok(!fs.existsSync(treeOf(name)), `${name} is still there`);
  assert.equal(await git(repo, 'branch', '--list', 'hermes/fix-sum'), '');
  checked('the squash was recognised, its branch is deleted, and all three trees are gone.');

  heading('Restore the unfinished work, after git has destroyed all that it can');
  await show('git', ['reflog', 'expire', '--expire=now', '--all']);
  await show('git', ['gc', '--quiet', '--prune=now']);
  for (const name of unfinished) await worktree('restore', name);
  assert.deepEqual(await states(), before);
  checked('both trees have the same branch, HEAD, index and bytes as before, the ignored .env included.');
}

async function fanOutAndLand(): Promise<void> {
  heading('Five lanes from one file, each committed and checked');
  const lanes = LANES.map(({ name, prompt }) => `  - {name: ${name}, prompt: ${prompt}}\n`);
  const text = `check: ${CHECK}\nlanes:\n${lanes.join('')}`;
  write(root, { 'lanes.yaml': text });
  console.log(text);
  assert.match(await show('hermes', ['run', '../lanes.yaml']), /Lanes: 5 passed/);

  heading('See the conflict before landing');
  const predicted = await show('hermes', ['conflicts', ...LANES.map(({ name }) => name)]);
  assert.deepEqual(
    predicted.match(/^conflict.*/gm)?.map((line) => line.split(/ +/)),
    [['conflict', 'title', 'slogan', 'README.md']],
  );
  checked('title and slogan conflict. Git sees nothing wrong between rename and mean.');

  heading('Land them: each is checked together with trunk before trunk moves');
  const landed = await show('hermes', ['land', ...LANES.map(({ name }) => name)], '', 1);
  assert.match(landed, /Set aside slogan: it conflicts.*Set aside mean: it passed alone.*3 lanes landed/s);
  await run('sh', ['-c', CHECK]);
  assert.deepEqual(
    ['min.mjs', 'total.mjs', 'mean.mjs'].map((file) => fs.existsSync(path.join(repo, file))),
    [true, true, false],
  );
  assert.ok(fs.existsSync(path.join(treeOf('mean'), 'mean.mjs')));
  checked('three landed and trunk passes its check. The two that were set aside still have their trees.');
}

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interrupt.abort());
const model = new LLMock({ host: '127.0.0.1', port: 0 });
try {
  console.log(
    'The model in this demo is scripted and local, so no key is needed. All else is real: the CLI, its tools',
  );
  console.log(`and git. It works in ${root}, which it deletes at the end.`);
  scriptModel(model);
  await model.start();
  Object.assign(env, { OPENAI_BASE_URL: `${model.url}/v1`, HERMES_MODEL: 'scripted' });
  write(home, { '.gitconfig': '[user]\nname = Demo\nemail = demo@example.invalid\n' });
  write(repo, PROJECT);
  await git(repo, 'init', '--initial-branch=main');
  await git(repo, 'add', '.');
  await git(repo, 'commit', '-m', 'Start');
  await runAgents();
  await mergeOne();
  await pruneAndRestore();
  await fanOutAndLand();
  console.log('\nEvery check passed. For a real model, run `npm start -- setup`.');
} catch (error) {
  process.exitCode = interrupt.signal.aborted ? 130 : 1;
  if (!interrupt.signal.aborted) console.error('\nThe demo failed.', error instanceof Error ? error.message : error);
} finally {
  interrupt.abort();
  await model.stop();
  fs.rmSync(root, { recursive: true, force: true, maxRetries: 10 });
}
