import { join } from 'node:path';
import { expect, test } from 'vitest';
import { changeNotes, readNotes } from '../../src/extension/notes.ts';
import { runTask } from '../../src/index.ts';
import { hermesJson } from '../fixtures/cli.ts';
import { calls, lastSystem, resultsOf, useCallingModel } from '../fixtures/extensions.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { expectNoTrees } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const add = (content, target) => ['memory', { action: 'add', content, target }];

function notebook(text, limit = 100) {
  const book = { target: 'memory', file: join(write(scratch(), { 'MEMORY.md': text }), 'MEMORY.md'), limit };
  return {
    book,
    change: (action, content, old_text) =>
      changeNotes([book], { action, target: 'memory', content, old_text }, (same) => same),
  };
}

test("50 lanes in two processes each keep their note, and the repository's outlive their trees", async () => {
  const [repo, other] = [makeRepo(), makeRepo()];
  const model = await useCallingModel();
  const run = (from) => {
    const lanes = Array.from({ length: 25 }, (_, n) => ({
      name: `l${from + n}`,
      prompt: calls(add(`own ${from + n}`), add(`shared ${from + n}`, 'repo')),
    }));
    return hermesJson(repo, ['run', '-', '-j', '25'], { input: JSON.stringify(lanes) });
  };
  await Promise.all([run(0), run(25)]);
  expectNoTrees(repo);
  await runTask({ repo, worktree: true, prompt: 'hi' });
  expect([/own \d+/g, /shared \d+/g].map((pattern) => new Set(lastSystem(model).match(pattern)).size)).toEqual([
    50, 50,
  ]);
  await runTask({ repo: other, prompt: 'hi' });
  expect([lastSystem(model).includes('own 7'), lastSystem(model).includes('shared 7')]).toEqual([true, false]);
});

test('a secret is refused', async () => {
  const repo = write(makeRepo(), { '.env': 'DB_PASSWORD=made-up-Passw0rd' });
  await useCallingModel();
  expect(
    resultsOf(await runTask({ repo, prompt: calls(add('It is made-up-Passw0rd'), ['memory', { action: 'read' }]) })),
  ).toEqual([expect.stringContaining('holds a secret'), 'There are no notes.']);
});

test('a full file takes nothing more and drops nothing, but can shrink', async () => {
  const { book, change } = notebook('first note\n§\nsecond note\n§\nthird note\n', 20);
  await expect(change('add', 'x')).rejects.toThrow('may have 20');
  await expect(change('remove', '', 'note')).rejects.toThrow('3 places');
  await expect(change('add', 'a\n§\nb')).rejects.toThrow('only §');
  await change('replace', '2nd', 'second');
  expect(readNotes(book)).toEqual(['first note', '2nd', 'third note']);
});

test('of a page that a person wrote, only the line that is named changes', async () => {
  const { book, change } = notebook('\ufeff# Mine\r\n- tabs (a+b)\r\n- no rebase\r\n');
  await change('remove', '', '(a+b)');
  await change('add', 'new');
  expect(read(book.file)).toBe('# Mine\r\n- no rebase\r\n§\r\nnew\r\n');
  await expect(notebook(Buffer.from('caf\xe9', 'latin1')).change('add', 'x')).rejects.toThrow('not UTF-8');
});

test('a change names the lines that it took away, and the first note takes none', async () => {
  const { change } = notebook('');
  expect(await change('add', 'One.')).toMatch(/^Saved\. /);
  expect(await change('replace', 'Two.', 'One.')).toMatch(/^Saved, without "One\."\. /);
});
