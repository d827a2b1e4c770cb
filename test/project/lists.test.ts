// Lists that name files would otherwise go stale without a sign when a file moves.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { read } from '../fixtures/scratch.ts';

const root = join(import.meta.dirname, '../..');
const [mutants, slow] = ['mutants', 'slow'].map((name) => parse(read(root, `test/${name}.yaml`)));
const testFiles = readdirSync(join(root, 'test'), { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.test.ts'))
  .map((file) => `test/${file}`);

test('each mutant names a source file that holds its text exactly once', () => {
  const found = mutants.map(({ file, from }) => ({
    file,
    from,
    times: existsSync(join(root, file)) ? read(root, file).split(from).length - 1 : 'no such file',
  }));
  expect(found).not.toEqual([]);
  expect(found.filter(({ times }) => times !== 1)).toEqual([]);
});

test('each mutant names a test file', () => {
  expect(mutants.map((mutant) => mutant.test).filter((file) => !testFiles.includes(file))).toEqual([]);
});

test('each file that is listed as slow is a test file', () => {
  expect(slow.filter((file) => !testFiles.includes(file))).toEqual([]);
});

test('every folder of tests has a file in the quick suite', () => {
  const areasOf = (files) => new Set(files.map((file) => file.split('/')[1]));
  expect(areasOf(testFiles.filter((file) => !slow.includes(file)))).toEqual(areasOf(testFiles));
});
