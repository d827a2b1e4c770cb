import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { pruneTrees, restoreTree } from '../../src/index.ts';
import { dueTree, sh } from '../fixtures/repos/archives.ts';
import { commit, git, makeRepo } from '../fixtures/repos/git.ts';
import { expectKept, expectRoundTrip, filesIn } from '../fixtures/repos/state.ts';

const INIT = 'git submodule -q update --init --recursive;';
const COMMIT = 'git commit -q --allow-empty -m Work';

/** The submodule `lib` has two commits and, if `nested`, the submodule `lib/deps/inner`. */
function withSubmodule(nested = false) {
  const lib = makeRepo();
  if (nested) git(lib, 'submodule', '-q', 'add', makeRepo(), 'deps/inner');
  commit(lib, { 'lib.txt': 'lib\n' });
  return dueTree({ before: `git submodule -q add '${lib}' lib` });
}

test.for([
  ['a commit', `${INIT} cd lib; ${COMMIT}`],
  ['a commit after deinit', `${INIT} (cd lib; ${COMMIT}); git submodule -q deinit -f lib`],
  ['a commit that only its reflog has', `${INIT} (cd lib; ${COMMIT}); ${INIT}`],
  [
    'a pushed branch that the remote has deleted',
    `${INIT} cd lib; ${COMMIT}; git push -q origin HEAD:refs/heads/fix; git -C "$(git remote get-url origin)" branch -qD fix; git checkout -q HEAD~`,
  ],
  ['a stash', `${INIT} cd lib; echo edit >lib.txt; git stash -q`],
  ['another commit checked out', `${INIT} cd lib; git checkout -q HEAD~`],
  ['an edit under submodule.ignore=all', `${INIT} git config submodule.lib.ignore all; echo edit >lib/lib.txt`],
  ['an edit behind a flag', `${INIT} cd lib; git update-index --skip-worktree lib.txt; echo edit >lib.txt`],
  ['an untracked file', `${INIT} echo new >lib/notes`],
  ['an ignored file', `${INIT} echo KEY=1 >lib/.env`],
  ['a bisect', `${INIT} cd lib; git bisect start`],
  ['a worktree', `${INIT} cd lib; git worktree add -q --detach "$TEST_SCRATCH/linked"`],
  ['files but no checkout', 'echo new >lib/notes'],
  ['a repository of its own', 'git clone -q "$(git config -f .gitmodules submodule.lib.url)" lib'],
])('a submodule with %s keeps the tree', async ([, script]) => {
  const { repo, tree } = withSubmodule();
  sh(tree, script);
  await expectKept(repo, tree, 'keep-submodule-work');
});

test.for([
  ['a commit', `(cd lib/deps/inner; ${COMMIT}); ${INIT}`],
  ['an ignored file', 'echo KEY=1 >lib/deps/inner/.env'],
])('a nested submodule with %s keeps the tree', async ([, script]) => {
  const { repo, tree } = withSubmodule(true);
  sh(tree, INIT + script);
  await expectKept(repo, tree, 'keep-submodule-work');
});

test.for([
  ['was never initialised', 'true', 'remove'],
  ['had no work before deinit', `${INIT} git submodule -q deinit lib`, 'remove'],
  ['has lost its empty folder', 'rmdir lib', 'archive-remove'],
  ['was replaced by a file', 'rmdir lib; echo text >lib', 'archive-remove'],
])('a submodule that %s is no obstacle', async ([, script, code]) => {
  const { repo, tree } = withSubmodule();
  sh(tree, script);
  await expectRoundTrip(repo, tree, code);
});

test.for([
  [
    'a tag of its remote that is on no branch',
    `git -C "$url" tag v0 $(git -C "$url" commit-tree -m Old HEAD^{tree}); ${INIT} git -C lib fetch -q --tags`,
  ],
  [
    'a shallow checkout behind the tip',
    `git -C "$url" commit -q --allow-empty -m Later; git config submodule.lib.url "file://$url"; git submodule -q update --init --depth 1`,
  ],
  ['a cache', `${INIT} mkdir lib/node_modules; echo code >lib/node_modules/a.js`],
])('a submodule with only %s goes', async ([, script]) => {
  const { repo, tree } = withSubmodule();
  sh(tree, `url=$(git config -f .gitmodules submodule.lib.url); ${script}`);
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ action: 'remove' }]);
});

test('pristine submodules go, and come back', async () => {
  const { repo, tree } = withSubmodule(true);
  sh(tree, INIT);
  sh(repo, INIT);
  const before = filesIn(tree);
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ action: 'remove' }]);
  expect(existsSync(join(tree, 'lib'))).toBe(false);
  await restoreTree('work', { repo });
  expect(filesIn(tree)).toEqual(before);
});
