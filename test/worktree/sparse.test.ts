import { expect, test } from 'vitest';
import { createTree } from '../../src/index.ts';
import { hermes } from '../fixtures/cli.ts';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce, expectRoundTrip, filesIn } from '../fixtures/repos/state.ts';
import { expectNoTrees } from '../fixtures/runs.ts';
import { write } from '../fixtures/scratch.ts';

const ODD = '-é "x" [*]';
const files = { 'packages/a/a.js': '', 'packages/b/b.js': '', 'packages/list.txt': '', [`${ODD}/odd.js`]: '' };
const filesOf = (tree) =>
  Object.entries(filesIn(tree)).flatMap(([name, kind]) => (kind.startsWith('folder') ? [] : name));

test('a sparse tree has its folders and the files above them, and comes back so from an archive', async () => {
  dueAtOnce();
  const repo = write(makeRepo({ files }), { '.worktreeinclude': '.env\n', '.env': '', 'packages/b/.env': '' });
  const main = filesIn(repo, ['.git', '.worktrees']);
  const { path } = await createTree({ repo, sparse: ['./packages/a/', ODD] });
  const inCone = [`${ODD}/odd.js`, '.env', '.gitignore', 'README.md', 'packages/a/a.js', 'packages/list.txt'];
  expect(filesOf(path).sort()).toEqual(inCone);
  expect(git(path, 'status', '--porcelain')).toBe('');
  expect(filesIn(repo, ['.git', '.worktrees'])).toEqual(main);
  expect(filesOf((await createTree({ repo })).path)).toContain('packages/b/b.js');
  write(path, { 'packages/a/a.js': 'edited' });
  await expectRoundTrip(repo, path, 'archive-remove');
});

test('simultaneous launches each get their own cone', async () => {
  const repo = makeRepo({ files });
  const launch = async (...folders) => (await hermes(repo, ['--sparse', ...folders, '--', 'ls', 'packages'])).stdout;
  const seen = await Promise.all([launch('packages/a'), launch('packages/b'), launch('packages/a', 'packages/b')]);
  expect(seen).toEqual(['a\nlist.txt', 'b\nlist.txt', 'a\nb\nlist.txt']);
  expectNoTrees(repo);
});

test.for(['packages/c', 'README.md', '..', '../x', '/packages', '.', '', 'a\nb'])('%j is refused', async (folder) => {
  const repo = makeRepo({ files });
  await expect(createTree({ repo, sparse: ['src', folder] })).rejects.toThrow(/no folder|takes folders/);
  expectNoTrees(repo);
});
