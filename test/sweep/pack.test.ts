import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTree, pruneTrees, removeTree } from '../../src/index.ts';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { write } from '../fixtures/scratch.ts';

test('a prune packs loose objects unless the user forbids that, loses none, and drops the port claims of removed trees', async () => {
  const repo = makeRepo({ files: { ...Array.from({ length: 1000 }, (_, n) => `${n}`) } });
  const unreachable = git(write(repo, { draft: 'only here' }), 'hash-object', '-w', 'draft');
  const loose = () => Number.parseInt(git(repo, 'count-objects'), 10);
  git(repo, 'config', 'gc.auto', '0');
  await pruneTrees({ repo });
  expect(loose()).toBeGreaterThan(1000);
  git(repo, 'config', '--unset', 'gc.auto');
  for (const name of ['stays', 'goes']) await createTree({ repo, name, sparse: ['src'] });
  await removeTree('goes', { repo });
  await pruneTrees({ repo, dryRun: true });
  expect(loose()).toBeGreaterThan(1000);
  await pruneTrees({ repo });
  expect([loose(), git(repo, 'cat-file', 'blob', unreachable)]).toEqual([0, 'only here']);
  expect(readdirSync(join(process.env.HERMES_HOME, 'run/ports'))).toHaveLength(1);
});
