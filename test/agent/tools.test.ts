import { execFileSync } from 'node:child_process';
import { chmodSync, linkSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { OutputBuffer } from '../../src/agent/tools/clip.js';
import { redactor } from '../../src/process/secrets.js';
import { read, scratch, write } from '../fixtures/scratch.js';
import { KEY, useTools } from './harness.js';

const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));
const patch = (path: string, old_string: string, new_string: string, replace_all?: unknown): [string, unknown] => [
  'patch',
  { path, old_string, new_string, replace_all },
];

test('terminal gives output and exit code, starts in cwd, and never waits for a person', async () => {
  const dir = write(scratch(), { 'sub/a': '' });
  const results = await useTools(
    { dir, cwd: join(dir, 'sub') },
    ['terminal', { command: 'ls >&2; exit 3' }],
    [
      'terminal',
      { command: 'cat; git init -q; git commit -q --allow-empty -m a; git commit -q --amend --allow-empty; git log' },
    ],
    ['terminal', { command: 'sleep 600', timeout: '0.2' }],
  );
  expect(results).toEqual(matching(/^a\n\[exit code 3\]$/, /Author.*exit code 0/s, /timed out after 0.2 s/));
});

test('huge output keeps its start and end', async () => {
  const [result] = await useTools({}, ['terminal', { command: 'echo first; yes | head -c 50000000; echo last' }]);
  expect(result).toMatch(/^first\n.*\[… 499\d{5} characters left out …\].*last\n\[exit code 0\]$/s);
  expect(result.length).toBeLessThan(31_000);
});

test('a cut never shows part of a secret', () => {
  const redact = redactor([KEY]);
  const property = fc.property(fc.nat(40), fc.integer({ min: 1000, max: 12_000 }), (padding, copies) => {
    const buffer = new OutputBuffer();
    for (const piece of `${'.'.repeat(padding)}${KEY.repeat(copies)}`.match(/.{1,4999}/g)) buffer.add(piece);
    expect(buffer.text(redact)).not.toMatch(/sk-|def/);
  });
  fc.assert(property, { numRuns: 40 });
});

test('read_file pages, and declines what is not text', async () => {
  const dir = write(scratch(), {
    a: '\ufeffone\r\ntwo\r\nthree\r\n',
    bin: 'a\0b',
    wide: `${'x'.repeat(9999)}\n`.repeat(99),
  });
  const reads = [
    { path: 'a', limit: null },
    { path: 'a', offset: 2, limit: 1 },
    { path: 'a', offset: 9 },
    { path: 'bin' },
    { path: 'no' },
    { path: 'wide' },
  ];
  expect(await useTools({ dir }, ...reads.map((args) => ['read_file', args]))).toEqual(
    matching(
      /^1\tone\n2\ttwo\n3\tthree$/,
      /^2\ttwo\n.*offset 3/,
      /only 3 lines/,
      /binary/,
      /does not exist/,
      /line cut.*offset 15/s,
    ),
  );
});

test('nothing is written outside the folder, in .git or in other trees', async () => {
  const outside = write(scratch(), { kept: 'old', 'deep/x': '' });
  const dir = write(scratch(), { '.git/config': 'old', '.worktrees/t/a': 'old' });
  const links = {
    folder: `${outside}/deep`,
    file: `${outside}/kept`,
    dangling: `${outside}/new`,
    git: '.git',
    loop: 'loop',
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(dir, name));
  const paths = [
    '../x',
    `${outside}/kept`,
    `${dir}-sibling/x`,
    '~/x',
    'folder/a/b',
    'folder/../kept',
    'file',
    'dangling',
    'git/config',
    '.git/hooks/x',
    'a/.GIT/x',
    '.worktrees/t/a',
    'loop',
  ];
  const writes = paths.map((path) => ['write_file', { path, content: 'new' }]);
  const results = await useTools({ dir, yolo: true }, ...writes, patch('file', 'old', 'new'));
  expect(results.filter((result) => !/^Error: (Refused|.*loop of)/.test(result))).toEqual([]);
  expect(readdirSync(outside, { recursive: true }).sort()).toEqual(['deep', 'deep/x', 'kept']);
  expect(read(outside, 'kept')).toBe('old');
});

test('write_file makes folders, follows a link within, and does not write through a hard link', async () => {
  const outside = write(scratch(), { shared: 'old' });
  const dir = write(scratch(), { real: 'old' });
  symlinkSync('real', join(dir, 'link'));
  linkSync(join(outside, 'shared'), join(dir, 'hard'));
  await useTools({ dir }, ...['a/b/c', 'link', 'hard'].map((path) => ['write_file', { path, content: 'new' }]));
  expect([read(dir, 'a/b/c'), read(dir, 'real'), read(dir, 'hard'), read(outside, 'shared')]).toEqual([
    'new',
    'new',
    'new',
    'old',
  ]);
});

test('a FIFO or a device hangs no tool', async () => {
  const dir = scratch();
  execFileSync('mkfifo', ['pipe', '.gitignore', 'AGENTS.md'], { cwd: dir });
  const results = await useTools(
    { dir },
    ['search_files', { pattern: 'a' }],
    ['read_file', { path: 'pipe' }],
    ['read_file', { path: '/dev/zero' }],
    ['write_file', { path: 'pipe', content: '' }],
    patch('pipe', 'a', 'b'),
  );
  expect(results).toEqual(matching(/No matches/, ...Array(4).fill(/not a regular file/)));
});

test('patch keeps the BOM, each line end, stray bytes and the mode', async () => {
  const bytes = (text: string) => Buffer.from(text, 'latin1');
  const dir = write(scratch(), { a: bytes('\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9\nx\ny\r\nx') });
  chmodSync(join(dir, 'a'), 0o751);
  await useTools({ dir }, patch('a', 'one\ntwo', '$&\né'), patch('a', 'x', '1\n2', 'true'));
  expect(readFileSync(join(dir, 'a'))).toEqual(bytes('\xef\xbb\xbf$&\r\n\xc3\xa9\r\ncaf\xe9\n1\n2\ny\r\n1\r\n2'));
  expect(statSync(join(dir, 'a')).mode & 0o777).toBe(0o751);
});

test('patch explains a miss and an ambiguous match, and changes nothing', async () => {
  const text = 'if (a) {\n\treturn 1;\n}\nif (b) {\n\treturn 1;\n}\n';
  const dir = write(scratch(), { a: text });
  const olds = ['return 1;', 'if (b) {\n  return 1;', 'if (b) {\n\treturn 2;', 'absent', ''];
  expect(await useTools({ dir }, ...olds.map((old) => patch('a', old, 'x')))).toEqual(
    matching(
      /2 places.*lines 2, 5/,
      /only in white space:\n4\tif \(b\)/,
      /nearest text is:\n4\t/,
      /Nothing like it/,
      /empty/,
    ),
  );
  expect(read(dir, 'a')).toBe(text);
});

test('search_files honours .gitignore files, globs and explicit paths', async () => {
  const dir = write(scratch(), {
    '.gitignore': 'vendor/\n*.log\n',
    'src/.gitignore': '!keep.log\ngen.ts\n',
    'src/a.ts': 'x\nHit\n',
    'src/gen.ts': 'hit',
    'src/keep.log': 'hit',
    'src/b.log': 'hit',
    'vendor/v.js': 'hit',
    '.git/x': 'hit',
    '.worktrees/t/a': 'hit',
    bin: 'hit\0',
  });
  const searches = [
    {},
    { path: 'src' },
    { glob: 'src/**/*.{ts,js}' },
    { path: 'vendor' },
    { pattern: '', glob: '*.ts' },
    { pattern: '(' },
  ];
  const both = 'src/a.ts:2:Hit\nsrc/keep.log:1:hit';
  expect(await useTools({ dir }, ...searches.map((args) => ['search_files', { pattern: '(?i)hit', ...args }]))).toEqual(
    [
      both,
      both,
      'src/a.ts:2:Hit',
      'vendor/v.js:1:hit',
      'src/a.ts',
      expect.stringContaining('Invalid regular expression'),
    ],
  );
});

test('search_files is bounded in output and in time', async () => {
  const dir = write(scratch(), { a: `${'a'.repeat(60)}!\n`.repeat(5000) });
  const [many, slow] = await useTools(
    { dir },
    ['search_files', { pattern: 'a' }],
    ['search_files', { pattern: '(a+)+$' }],
  );
  expect(many.split('\n')).toHaveLength(201);
  expect(slow).toContain('took too long');
});
