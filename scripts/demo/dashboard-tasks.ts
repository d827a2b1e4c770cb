/** The project of the dashboard's demo, and what its scripted agents do there. */

export interface Reply {
  say?: string;
  call?: [tool: string, args: Record<string, unknown>];
}

export interface Task {
  name: string;
  prompt: string;
  /** One list for each attempt. */
  attempts: Reply[][];
}

const STATS = `export const sum = (list) => list.reduce((total, one) => total + one, 0);

export function mean(list) {
  return sum(list) / list.length;
}

/** The middle value. */
export function median(list) {
  const sorted = list.sort();
  return sorted[Math.floor(sorted.length / 2)];
}
`;

const test = (name: string, from: string, body: string): string =>
  `import assert from 'node:assert/strict';\nimport { ${name} } from '../src/${from}';\n\n${body}\n`;

export const PROJECT = {
  '.gitignore': '.env\n',
  '.hermes/worktrees.yaml': 'check: sh check.sh\n',
  'README.md': '# stats\n\nSmall statistics helpers.\n',
  'check.sh': 'for file in src/*.mjs test/*.mjs; do node "$file" || exit; echo "ok $file"; done\n',
  'src/stats.mjs': STATS,
  'src/format.mjs': 'export const percent = (share) => Math.round(share * 100) + "%";\n',
  'test/mean.mjs': test('mean', 'stats.mjs', 'assert.equal(mean([1, 2, 3]), 2);'),
};

const writes = (path: string, content: string, say?: string): Reply => ({
  say,
  call: ['write_file', { path, content }],
});
const patches = (path: string, old_string: string, new_string: string, say?: string): Reply => ({
  say,
  call: ['patch', { path, old_string, new_string }],
});
const runs = (command: string, say?: string): Reply => ({ say, call: ['terminal', { command }] });
const task = (name: string, prompt: string, ...attempts: Reply[][]): Task => ({ name, prompt, attempts });
const adds = (name: string, code: string): Task =>
  task(name, `Add a ${name} function`, [writes(`src/${name}.mjs`, code), { say: `Added \`${name}()\`.` }]);

/** They are landed together. `share` passes alone, but uses what `rename` takes away. */
export const LANDED = [
  adds('min', 'export const min = (list) => Math.min(...list);\n'),
  adds('max', 'export const max = (list) => Math.max(...list);\n'),
  task('rename', 'Rename percent to asPercent', [
    patches('src/format.mjs', 'const percent', 'const asPercent'),
    { say: 'Renamed it.' },
  ]),
  adds(
    'share',
    "import { percent } from './format.mjs';\n\nexport const share = (part, whole) => percent(part / whole);\n",
  ),
  adds('range', 'export const range = (list) => Math.max(...list) - Math.min(...list);\n'),
];

export const FINISHED = [
  task('median', 'Fix the median for even lengths and for numbers over 9', [
    { say: 'I will start from how it is worked out today.', call: ['read_file', { path: 'src/stats.mjs' }] },
    patches(
      'src/stats.mjs',
      STATS.slice(STATS.indexOf('/** The middle')),
      `/** The middle value, or the mean of the two in the middle. */
export function median(list) {
  if (list.length === 0) throw new RangeError('The list is empty.');
  const sorted = list.toSorted((a, b) => a - b);
  const middle = Math.floor(sorted.length / 2);
  return sorted.length % 2 === 1 ? sorted[middle] : mean(sorted.slice(middle - 1, middle + 1));
}
`,
      '`sort()` compares numbers as text, and changes the list that it is given.',
    ),
    writes(
      'test/median.mjs',
      test(
        'median',
        'stats.mjs',
        'assert.equal(median([10, 9, 2]), 9);\nassert.equal(median([1, 2, 3, 4]), 2.5);\nassert.throws(() => median([]), RangeError);',
      ),
    ),
    runs('node test/median.mjs'),
    {
      say: 'There were three faults in `median()`:\n\n- It sorted as text, so 10 came before 9.\n- It took the upper value of an even list.\n- It reordered the list of its caller.\n\nAll are fixed, and `test/median.mjs` covers the results.',
    },
  ]),
  task('empty-mean', 'Make the mean of an empty list an error', [
    patches(
      'src/stats.mjs',
      '  return sum(list)',
      "  if (list.length === 0) throw new RangeError('The list is empty.');\n  return sum(list)",
    ),
    { say: 'It now throws a `RangeError`, where it gave `NaN`.' },
  ]),
  task('title', 'Give the README a better title', [
    patches('README.md', '# stats', '# Statistics for JavaScript'),
    { say: 'Done.' },
  ]),
  task('slogan', 'Put a slogan in the heading', [
    patches('README.md', '# stats', '# stats: numbers, fast'),
    { say: 'Done.' },
  ]),
  task(
    'variance',
    'Add the variance',
    [
      writes(
        'src/variance.mjs',
        "import { mean } from './stats.mjs';\n\nexport function variance(list) {\n  const centre = mean(list);\n  return mean(list.map((one) => (one - centre) ** 2));\n}\n",
      ),
      { say: 'Two passes, built on `mean()`.' },
    ],
    [
      writes(
        'src/variance.mjs',
        'export function variance(list) {\n  let [centre, squares] = [0, 0];\n  for (const [at, one] of list.entries()) {\n    const step = one - centre;\n    centre += step / (at + 1);\n    squares += step * (one - centre);\n  }\n  return squares / list.length;\n}\n',
      ),
      { say: 'One pass, with a running mean.' },
    ],
  ),
];

export const ARCHIVED = task('notes', 'Draft some notes', [
  writes('NOTES.md', '# Notes\n\nExplain the median.\n'),
  { say: 'A first draft, not committed.' },
]);

/** They go on for about half an hour. */
const slowly = (file: string, line: (step: number) => string): Reply[] => [
  ...Array.from({ length: 200 }, (_, at) =>
    runs(
      `echo '${line(at + 1)}' >> ${file}; sleep 6`,
      `That leaves case ${at + 1}. I will add it, and see that nothing else changes.`,
    ),
  ),
  { say: 'That is all of them.' },
];

export const AT_WORK = [
  task('tidy', 'Clear out the old build and publish the branch', [
    runs('git push --force origin HEAD', 'The history differs from the remote, so a plain push would be refused.'),
    writes('PUBLISHING.md', 'This repository has no remote yet.\n'),
    { say: 'Nothing was pushed. I left a note in `PUBLISHING.md`.' },
  ]),
  task('mode', 'Add the mode', [
    {
      call: [
        'clarify',
        {
          question: 'What should mode() give when two values are equally common?',
          choices: ['The smallest', 'All of them'],
        },
      ],
    },
    writes('src/mode.mjs', 'export const mode = (list) => list.toSorted((a, b) => a - b)[0];\n'),
    { say: 'Added `mode()`.' },
  ]),
  task(
    'examples',
    'Write an example for every function',
    slowly('EXAMPLES.md', (step) => `- mean([${step}, ${step + 2}]) is ${step + 1}`),
  ),
  task(
    'cases',
    'Test the mean on many more lists',
    slowly('test/mean.mjs', (step) => `assert.equal(mean([0, ${2 * step}]), ${step});`),
  ),
];

/** For whatever the visitor writes. */
export const anyTask = (prompt: string, file: string): Reply[] => [
  writes(file, `${prompt}\n`, 'The model in this demo is scripted, so all that I can do is to note your words.'),
  { say: `Noted in \`${file}\`.` },
];

/** `share` is handed back with this fault. */
export const MENDING: Reply[] = [
  patches('src/share.mjs', '{ percent }', '{ asPercent as percent }', 'Trunk has renamed `percent`.'),
  { say: 'It uses the new name now.' },
];
