/** The main job, on a scratch repository. Only the model is scripted, and each claim is checked before it is made. */
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import type { LLMock } from '@copilotkit/aimock';
import { showDashboard } from './demo/dashboard.js';
import { git, heading, home, makeProject, onStage, repo, root, run, show, write } from './demo/stage.js';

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

const treeOf = (name: string): string => path.join(repo, '.worktrees', name);
const checked = (text: string): void => console.log(`Checked: ${text}`);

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

const [flag, ...rest] = process.argv.slice(2);
await onStage(async (model) => {
  if (flag === '--ui') return showDashboard(model, rest);
  assert.equal(flag, undefined, 'Usage: npm run demo [-- --ui [--no-open] [--port N] [--json]]');
  scriptModel(model);
  await makeProject(PROJECT);
  await runAgents();
  await mergeOne();
  await pruneAndRestore();
  await fanOutAndLand();
  console.log('\nEvery check passed. For a real model, run `npm start -- setup`.');
});
