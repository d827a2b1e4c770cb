import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { pruneTrees, restoreTree } from '../../src/index.ts';
import { dueTree, messageJson, objectsHold, sh } from '../fixtures/repos/archives.ts';
import { expectKept, expectRoundTrip } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const TAG = 'Signature: 8a477f597d28d172789f06886806bc55\n';

test('ignored .env and local.db are archived outside git, and node_modules is dropped', async () => {
  const { repo, tree } = dueTree();
  write(tree, { '.env': 'KEY=hunter2\n', 'data/local.db': 'rows', 'node_modules/a/index.js': 'code' });
  await expectRoundTrip(repo, tree, 'archive-remove');
  expect(existsSync(join(tree, 'node_modules'))).toBe(false);
  expect(objectsHold(repo, 'hunter2')).toBe(false);
});

test('build output and tagged caches are no reason for an archive', async () => {
  const { repo, tree } = dueTree({ files: { '.gitignore': 'node_modules/\nstore/\n' } });
  write(tree, { 'src/node_modules/a.js': 'code', 'store/CACHEDIR.TAG': TAG, 'store/deep/blob': 'cached' });
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ action: 'remove' }]);
});

test.for([
  ['a CACHEDIR.TAG without the signature', { 'store/CACHEDIR.TAG': 'no', 'store/a.db': 'rows' }],
  ['a CACHEDIR.TAG among tracked files', { 'src/CACHEDIR.TAG': TAG, 'src/a.db': 'rows' }],
  ['a build folder that holds tracked files', { 'build/.env': 'KEY=1' }],
  ['a dist folder with untracked files', { 'dist/Dockerfile': 'FROM x', 'dist/local.db': 'rows' }],
  ['a folder called target, with no project beside it', { 'notes/target/customers.db': 'rows' }],
  ['a dist folder around a .env', { 'dist/.env': 'KEY=1' }],
  ['a dist folder that is not ignored', { 'dist/notes.txt': 'mine' }],
])('%s does not make files disposable', async ([, files]) => {
  const { repo, tree } = dueTree({ files: { '.gitignore': '.env\n*.db\n*.TAG\n', 'build/make.sh': 'make' } });
  write(tree, files);
  await expectRoundTrip(repo, tree, 'archive-remove');
});

test("a copy or a link like the main checkout's needs no archive, and comes back", async () => {
  const { repo, tree } = dueTree();
  const shared = join(write(scratch(), { 'shared.db': 'rows' }), 'shared.db');
  for (const dir of [repo, tree]) sh(dir, 'echo KEY=1 >.env; ln -s "$1" shared.db', shared);
  sh(tree, 'chmod 600 .env');
  await expectRoundTrip(repo, tree, 'remove');
});

test('build output at the root or beside a project file is dropped, and the restore names it', async () => {
  const { repo, tree } = dueTree({ files: { '.gitignore': 'dist/\n', 'packages/a/package.json': '{}' } });
  write(tree, { 'dist/a.js': 'code', 'packages/a/dist/a.js': 'code', 'dist/node_modules/x/.env': 'theirs' });
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ action: 'remove' }]);
  expect((await restoreTree('work', { repo })).notes).toEqual(['Disposable, so not saved: dist, packages/a/dist.']);
});

test('an edit survives in a build folder that was just taken out of the index', async () => {
  const { repo, tree } = dueTree({ files: { 'build/run.sh': 'run' } });
  sh(tree, 'echo edit >build/run.sh; echo build/ >>.gitignore; git rm -rq --cached build');
  await expectRoundTrip(repo, tree, 'archive-remove');
});

test("an archive keeps its own copy of a file that equalled the main checkout's", async () => {
  const { repo, tree } = dueTree();
  for (const dir of [repo, tree]) write(dir, { '.env': 'KEY=1', 'notes.txt': '' });
  await expectRoundTrip(repo, tree, 'archive-remove', () => write(repo, { '.env': 'KEY=2' }));
});

test('a restore names a file that the main checkout no longer has', async () => {
  const { repo, tree } = dueTree();
  for (const dir of [repo, tree]) write(dir, { '.env': 'KEY=1' });
  await pruneTrees({ repo });
  rmSync(join(repo, '.env'));
  expect(await restoreTree('work', { repo })).toMatchObject({ missing: ['.env'] });
});

test.for([
  ['has other bytes of the same length', 'echo KEY=2 >conf/.env'],
  ['is a link to this very file', 'ln -s ../.worktrees/work/conf/.env conf/.env'],
  [
    'leads to this very file by way of a link outside',
    'ln -s "$PWD/.worktrees/work/conf/.env" ~/hop; ln -s ~/hop conf/.env',
  ],
  ['lies in a link to this very folder', 'rmdir conf; ln -s .worktrees/work/conf conf'],
])("a file is precious if the main checkout's %s", async ([, script]) => {
  const { repo, tree } = dueTree();
  write(tree, { 'conf/.env': 'KEY=1\n' });
  sh(repo, `mkdir conf; ${script}`);
  await expectRoundTrip(repo, tree, 'archive-remove');
});

test("a node_modules that links to the main checkout's goes, and its target stays", async () => {
  const { repo, tree } = dueTree({ files: { '.gitignore': 'node_modules\n' } });
  write(repo, { 'node_modules/a/index.js': 'code' });
  sh(tree, 'ln -s ../../node_modules node_modules');
  await expectRoundTrip(repo, tree, 'remove');
  expect(read(repo, 'node_modules/a/index.js')).toBe('code');
});

test.for(['big.bin', 'big.db'])('%s over the cap keeps the tree, and is named', async (name) => {
  const { repo, tree } = dueTree({ settings: ['archive_max_file_mb: 1'] });
  write(tree, { [name]: Buffer.alloc(1_100_000) });
  expect((await expectKept(repo, tree, 'keep-large-untracked')).reason).toContain(name);
});

test('the cap does not apply to tracked or disposable files', async () => {
  const { repo, tree } = dueTree({ settings: ['archive_max_file_mb: 1'] });
  write(tree, { 'README.md': Buffer.alloc(2_500_000, 'xyz'), 'node_modules/big': Buffer.alloc(1_100_000) });
  const { ref } = await expectRoundTrip(repo, tree, 'archive-remove');
  expect(messageJson(repo, ref).skipped_untracked).toEqual([]);
});
