// A listing may spare itself `git status`. It must still say what git would.

import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { listTrees } from '../../src/index.ts';
import { filesToHash } from '../../src/inspect/raw-entries.ts';
import { Readers } from '../../src/inspect/readers.ts';
import { scanTree } from '../../src/inspect/scan.ts';
import { sh, withGitShim } from '../fixtures/repos/archives.ts';
import { addTree, git, makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const CLEAN = 'clean, merged into trunk';
/** Name, script, reason, and whether git has to be asked. */
const CASES = [
  ['untouched', ':', CLEAN, false],
  ['untracked', 'mkdir new; echo x >new/file', '1 untracked file', false],
  ['ignored', 'echo A=1 >.env; mkdir node_modules; touch node_modules/x', 'ignored .env', false],
  ['touched', 'touch README.md', CLEAN, true],
  ['edited', 'echo README >README.md', '1 changed file', true],
  [
    'backdated',
    'cp -p README.md ../was; echo README >README.md; touch -r ../was README.md; rm ../was',
    '1 changed file',
    true,
  ],
  ['deleted', 'rm README.md', '1 changed file', true],
  ['swapped', 'mv README.md OTHER.md', '1 changed file, 1 untracked file', true],
  ['unstaged', 'git rm -q --cached README.md; git write-tree', '1 changed file, 1 untracked file', true],
  ['staged-mode', 'git update-index --chmod=+x README.md', '1 changed file', true],
  ['intent', 'touch new; git add -N new', '1 changed file', true],
  ['flagged', 'git update-index --assume-unchanged README.md', CLEAN, true],
  ['split', 'git update-index --split-index', CLEAN, true],
  ['version-4', 'git update-index --index-version 4', CLEAN, true],
  ['racy', 'touch -r README.md "$(git rev-parse --git-path index)"', CLEAN, true],
];

test.for(['sha1', 'sha256'])('git status is run unless every file is as the index has it: %s', async (format) => {
  dueAtOnce();
  const repo = makeRepo({ files: { 'é/ü.txt': 'text', empty: '' }, init: [`--object-format=${format}`] });
  sh(repo, 'ln -s README.md link; touch run; chmod +x run; git add .; git commit -qm More');
  const trees = CASES.map(([name]) => addTree(repo, name));
  await sleep(1100);
  for (const [at, tree] of trees.entries()) {
    git(tree, 'status');
    sh(tree, CASES[at][1]);
  }
  const log = `${scratch()}/log`;
  const listing = await withGitShim(`case "$*" in *" status "*) echo "$*" >>'${log}';; esac`, () =>
    listTrees({ repo }),
  );
  const found = listing.trees.map(({ name, reason }) => [name, reason, read(log).includes(`/.worktrees/${name} `)]);
  const expected = CASES.map(([name, , reason, asked]) => [name, reason, asked]);
  expect(found.sort()).toEqual(expected.sort());
});

test('another thread walks and hashes as this one does, and fails as it does', async () => {
  const dir = scratch();
  sh(dir, 'mkdir -p a/b; ln -s a link; mkfifo pipe; cd a/b; seq 3100 | xargs touch');
  const readers = new Readers();
  const [here, there] = [await scanTree(dir, readers), await scanTree(dir, readers)];
  await expect(readers.walk(`${dir}/none`)).rejects.toThrow('ENOENT');
  write(dir, { 'a/b/7': 'seven\n' });
  const { entries } = await scanTree(dir);
  const files = filesToHash(
    'sha1',
    dir,
    ['a/b/7', 'link', 'a/b/8'].map((name) => entries.get(name)),
  );
  const blobs = ['seven\n', 'a', ''].map((input) =>
    `${execFileSync('git', ['hash-object', '--stdin'], { input, cwd: dir })}`.trim(),
  );
  expect(await readers.hash(files)).toEqual(blobs);
  await expect(readers.hash({ ...files, root: `${dir}/none` })).rejects.toThrow('ENOENT');
  readers.close();
  expect(there.entries.size).toBe(3104);
  expect({ ...there, fingerprint: there.fingerprint() }).toEqual({ ...here, fingerprint: here.fingerprint() });
});
