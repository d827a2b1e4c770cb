import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { dropBranchSections } from '../../src/git/config-sections.ts';
import { openRepository } from '../../src/git/repository.ts';
import { sh, withGitShim } from '../fixtures/repos/archives.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { read, write } from '../fixtures/scratch.ts';

const DOOMED = ['a', 'é/b.c', 'q"x'];
const SECTIONS = '[branch "a"]\n\tremote = .\n[branch "é/b.c"]\r\n\tremote = .\r\n[branch "q\\"x"]\n\tremote = .\n';

async function dropFrom(text, prepare = ':') {
  const repo = makeRepo();
  const start = read(repo, '.git/config');
  write(repo, { '.git/config': start + text });
  sh(repo, prepare);
  await dropBranchSections(await openRepository(repo), DOOMED);
  return { repo, rest: read(repo, '.git/config').slice(start.length) };
}

test('only those sections go, and the file keeps its other lines and its mode', async () => {
  const [before, after] = ['# mine\n[branch "A"]\n\tremote = .\n', '[branch "a.b"]\n\tremote = . ; why\n'];
  const { repo, rest } = await dropFrom(before + SECTIONS + after, 'chmod 600 .git/config');
  expect(rest).toBe(before + after);
  expect(statSync(join(repo, '.git/config')).mode & 0o777).toBe(0o600);
});

test('a value that looks like a section is not cut by us', async () => {
  const repo = makeRepo();
  const text = `${read(repo, '.git/config')}[alias]\n\tx = one \\\n[branch "a"]\n\ty = two\n${SECTIONS}`;
  const opened = await openRepository(write(repo, { '.git/config': text }));
  await withGitShim('case "$*" in *--remove-section*) exit 1;; esac', () => dropBranchSections(opened, DOOMED));
  expect(read(repo, '.git/config')).toBe(text);
  expect(existsSync(join(repo, '.git/config.lock'))).toBe(false);
});

test("another git's lock is left, and so is the file", async () => {
  const { repo, rest } = await dropFrom(SECTIONS, 'echo theirs >.git/config.lock');
  expect([rest, read(repo, '.git/config.lock')]).toEqual([SECTIONS, 'theirs\n']);
});
