import { expect, test } from 'vitest';
import { addTree, commit, git, makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce, expectRoundTrip } from '../fixtures/repos/state.ts';
import { write } from '../fixtures/scratch.ts';

test('a dirty tree comes back with the same HEAD, index and bytes', async () => {
  dueAtOnce();
  const repo = makeRepo();
  const tree = addTree(repo, 'work');
  commit(tree, { 'committed.txt': 'one\n' });
  write(tree, { 'README.md': 'staged\n' });
  git(tree, 'add', 'README.md');
  write(tree, { 'README.md': 'unstaged\n', 'notes.txt': 'untracked\n', '.env': 'KEY=1\n' });
  const { ref } = await expectRoundTrip(repo, tree, 'archive-remove');
  expect(ref).toBe('refs/hermes/archive/work');
});
