import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { preserveTree } from '../../src/archive/preserve.ts';
import { inspectContents } from '../../src/inspect/contents.ts';
import { scanTree } from '../../src/inspect/scan.ts';
import { findTree } from '../../src/worktree/find.ts';
import { openWorkspace } from '../../src/worktree/workspace.ts';
import { hermes } from '../fixtures/cli.ts';
import { dueTree, objectFile, sh, withGitShim } from '../fixtures/repos/archives.ts';
import { git, head, refsUnder } from '../fixtures/repos/git.ts';
import { expectKept, stateOf } from '../fixtures/repos/state.ts';
import { write } from '../fixtures/scratch.ts';

async function expectFailure(repo, tree, reason) {
  expect((await expectKept(repo, tree, 'keep-failed')).reason).toMatch(reason);
  expect(refsUnder(repo, 'refs/hermes')).toEqual([]);
}

function plant(repo, oid, bytes) {
  const file = objectFile(repo, oid);
  mkdirSync(dirname(file), { recursive: true });
  rmSync(file, { force: true });
  writeFileSync(file, bytes);
}

test.for([
  ['holds other bytes', deflateSync('blob 5\0else\n'), /damaged/],
  ['is empty', '', /missing|empty/],
])('an object that is already there and %s keeps the tree', async ([, bytes, reason]) => {
  const { repo, tree } = dueTree();
  write(tree, { notes: 'mine\n' });
  plant(repo, git(tree, 'hash-object', 'notes'), bytes);
  await expectFailure(repo, tree, reason);
});

test('a damaged object of a staged change keeps the tree', async () => {
  const { repo, tree } = dueTree();
  sh(tree, 'echo mine >notes; git add notes; echo later >notes');
  plant(repo, head(tree, ':notes'), deflateSync('blob 5\0else\n'));
  await expectFailure(repo, tree, /damaged/);
});

test('a file whose committed object is lost keeps the tree, which has the last copy', async () => {
  const { repo, tree } = dueTree();
  rmSync(objectFile(repo, head(repo, 'HEAD:README.md')));
  await expectFailure(repo, tree, /lost the object of README.md/);
});

test('a file that git leaves out of the archive keeps the tree', async () => {
  const { repo, tree } = dueTree();
  write(tree, { notes: 'mine\n' });
  const dropNotes = `case "$*" in *--index-info*) tr '\\0' '\\n' | grep -v notes | tr '\\n' '\\0' | "$git" "$@"; exit;; esac`;
  await withGitShim(dropNotes, () => expectFailure(repo, tree, /does not match the files at notes/));
});

test('an index that git saves wrongly keeps the tree', async () => {
  const { repo, tree } = dueTree();
  sh(tree, 'echo staged >README.md; git add .; echo readme >README.md');
  const stale = `case "$*" in *write-tree*) echo ${head(repo, 'HEAD^{tree}')}; exit;; esac`;
  await withGitShim(stale, () => expectFailure(repo, tree, /does not match the index at README.md/));
});

// A tarball holds the target of a link as text, which these bytes are not.
test.runIf(process.platform === 'linux')(
  'a tarball that does not read back keeps the tree, and is deleted',
  async () => {
    const { repo, tree } = dueTree();
    symlinkSync(Buffer.from([0x61, 0xe9]), join(tree, 'link.db'));
    await expectFailure(repo, tree, /tarball does not match link.db/);
    expect(readdirSync(join(process.env.HERMES_HOME, 'archive/worktree-prune'))).toEqual([]);
  },
);

test('an archive that cannot be written keeps the tree, and prune exits with 1', async () => {
  const { repo, tree } = dueTree();
  write(tree, { '.env': 'KEY=1\n' });
  write(process.env.HERMES_HOME, { archive: 'a file in the way' });
  const before = stateOf(tree);
  expect((await hermes(repo, ['worktree', 'prune'])).exitCode).toBe(1);
  expect(stateOf(tree)).toEqual(before);
});

test('verification reads the files again, rather than trust what the snapshot saw', async () => {
  const { repo, tree } = dueTree();
  write(tree, { notes: 'mine\n' });
  const workspace = await openWorkspace({ repo });
  const registration = await findTree(workspace.repo, 'work');
  const scan = await scanTree(tree);
  const subject = { tree: registration, scan, contents: await inspectContents(workspace, registration, scan) };
  const options = {
    archive: true,
    reason: '',
    trunkTips: [],
    willWrite: ({ refs }) => refs && write(tree, { notes: 'MINE\n' }),
  };
  await expect(preserveTree(workspace, subject, options)).rejects.toThrow('does not match the files at notes');
});
