import { expect, test } from 'vitest';
import { pruneTrees, removeTree, restoreTree } from '../../src/index.ts';
import { dueTree, hasLfs, objectsHold, sh } from '../fixtures/repos/archives.ts';
import { git } from '../fixtures/repos/git.ts';
import { expectRoundTrip } from '../fixtures/repos/state.ts';
import { read, write } from '../fixtures/scratch.ts';

test.for([
  ["the tree's git directory", '$(git rev-parse --git-dir)/crypt/key', 'mkdir "$(dirname "$key")"'],
  ['an ignored file that the main checkout has too', '.env', 'echo hunter2 >../../.env'],
])('a filter whose key is in %s still works after a restore', async ([, key, prepare]) => {
  const { repo, tree } = dueTree({ files: { '.gitattributes': '*.secret filter=crypt\n' } });
  for (const way of ['clean', 'smudge'])
    git(repo, 'config', `filter.crypt.${way}`, `test -s "${key}" && tr a-z n-za-m`);
  git(repo, 'config', 'filter.crypt.required', 'true');
  sh(tree, `key=${key}; ${prepare}; echo hunter2 >"$key"; echo plaintext >a.secret; git add -A; git commit -qm Add`);
  git(repo, 'update-ref', 'refs/heads/main', 'hermes/work');
  await expectRoundTrip(repo, tree, 'remove');
  expect(objectsHold(repo, 'hunter2')).toBe(false);
});

test.skipIf(!hasLfs)('LFS content that only a detached HEAD holds does not depend on the LFS store', async () => {
  const { repo, tree } = dueTree({ before: 'git lfs install --local --skip-repo; git lfs track "*.bin"' });
  sh(tree, 'git switch -q --detach; echo model >m.bin; git add -A; git commit -qm Add');
  await expectRoundTrip(repo, tree, 'archive-remove', () => sh(repo, 'rm -r .git/lfs/objects'));
});

test('an archive is restored rather than the record of its branch, deleted later', async () => {
  const { repo, tree } = dueTree();
  sh(tree, 'git switch -qc work; git commit -q --allow-empty -m Work');
  write(tree, { 'notes.txt': 'mine' });
  await removeTree('work', { repo });
  git(repo, 'merge', '-q', 'work');
  await pruneTrees({ repo });
  expect(read((await restoreTree('work', { repo })).path, 'notes.txt')).toBe('mine');
});
