import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { createTree, listTrees, pruneTrees } from '../../src/index.ts';
import { addTree, branches, commit, git, head, lines, makeClone, makeRepo, squash } from '../fixtures/repos/git.ts';
import { dueAtOnce, expectKept, expectRoundTrip, listed } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

beforeEach(() => void dueAtOnce());

const APP = 'src/app.txt';
const unmerged = {
  'trunk has the same patch but for indentation'(repo, tree) {
    commit(tree, { [APP]: lines({ 5: '  fix' }) });
    commit(repo, { [APP]: lines({ 5: '    fix' }) });
    expect(git(repo, 'cherry', 'main', 'hermes/work')).toMatch(/^-/);
  },
  'every ordinary commit landed, but a merge commit adds content'(repo, tree) {
    const own = commit(tree, { 'a.txt': 'a' });
    commit(repo, { 'b.txt': 'b' });
    git(tree, 'merge', '-q', '--no-commit', 'main');
    commit(tree, { 'smuggled.txt': 'only in the merge' });
    git(repo, 'cherry-pick', own);
  },
  'a commit was added after the squash'(repo, tree) {
    commit(tree, { 'a.txt': 'a' });
    squash(repo, 'hermes/work');
    commit(tree, { 'b.txt': 'b' });
  },
  'a commit after the squash deletes a file that it added'(repo, tree) {
    commit(tree, { 'a.txt': 'a', 'b.txt': 'b' });
    squash(repo, 'hermes/work');
    rmSync(join(tree, 'b.txt'));
    commit(tree, {});
  },
  'a commit after the squash takes back one hunk, and older trunk is merged in'(repo, tree) {
    commit(tree, { [APP]: lines({ 2: 'one', 20: 'two' }) });
    const older = commit(repo, { 'other.txt': '' });
    squash(repo, 'hermes/work');
    commit(tree, { [APP]: lines({ 2: 'one' }) });
    git(tree, 'merge', '-q', '--no-edit', older);
  },
  'merge=ours with a driver would make a trial merge add nothing'(repo, tree) {
    git(repo, 'config', '--global', 'merge.ours.driver', 'true');
    git(repo, 'config', '--global', 'merge.default', 'ours');
    commit(tree, { [APP]: lines({ 5: 'mine' }) });
    commit(repo, { [APP]: lines({ 25: 'theirs' }), '.gitattributes': '* merge=ours\n' });
    write(repo, { '.git/info/attributes': '* merge=ours\n' });
  },
  "merge=union in the user's own attributes would swallow a deletion"(repo, tree) {
    write(process.env.HOME, { '.config/git/attributes': '* merge=union\n' });
    commit(tree, { [APP]: lines().replace('line 5\n', '') });
    commit(repo, { [APP]: lines({ 5: 'edited' }) });
  },
  'its commits cancel out'(repo, tree) {
    commit(tree, { 'idea.txt': 'worth keeping' });
    git(tree, 'revert', '--no-edit', 'HEAD');
    commit(repo, { 'other.txt': '' });
  },
  async 'it reverts trunk to a state that trunk once had'(repo, tree) {
    commit(repo, { [APP]: lines({ 5: 'first' }) });
    commit(repo, { [APP]: lines({ 5: 'second' }) });
    commit(tree, { [APP]: lines({ 9: 'widens the search' }) });
    git(repo, 'branch', 'old', head(tree));
    git(tree, 'reset', '-q', '--hard', 'main');
    git(tree, 'revert', '--no-edit', 'HEAD');
    commit(repo, { [APP]: lines({ 5: 'second', 25: 'later' }) });
    // A listing judges it together with the older branch, and so reads trunk from before its merge base.
    expect((await listed(repo, tree)).code).toBe('archive-remove');
  },
  'trunk has the same bytes with another mode'(repo, tree) {
    chmodSync(join(write(tree, { 'run.sh': 'x' }), 'run.sh'), 0o755);
    commit(tree, {});
    commit(repo, { 'run.sh': 'x' });
  },
  'trunk has had each of its files, but never both at once'(repo, tree) {
    commit(tree, { 'a.txt': 'a', 'b.txt': 'b' });
    commit(repo, { 'a.txt': 'a' });
    commit(repo, { 'a.txt': 'other', 'b.txt': 'b' });
  },
  'trunk has the same lines with other line ends'(repo, tree) {
    git(repo, 'config', 'merge.renormalize', 'true');
    commit(tree, { 'a.txt': 'a\r\n' });
    commit(repo, { 'a.txt': 'a\n' });
  },
  'a replace ref makes it look like an ancestor'(repo, tree) {
    const own = commit(tree, { 'a.txt': 'a' });
    git(repo, 'replace', '--graft', commit(repo, { 'b.txt': 'b' }), own);
  },
  'it has no commits, only edits': (_, tree) => write(tree, { [APP]: 'edited' }),
  'there is no remote, and it has a commit': (_, tree) => commit(tree, { 'a.txt': 'a' }),
  'it shares no history with trunk'(_, tree) {
    git(tree, 'checkout', '-q', '--orphan', 'pages');
    commit(tree, {}, 'Another root');
  },
};

test.each(Object.keys(unmerged))('archived: %s', async (situation) => {
  const repo = makeRepo();
  const tree = addTree(repo, 'work');
  await unmerged[situation](repo, tree);
  await expectRoundTrip(repo, tree, 'archive-remove');
});

test('a remote-tracking ref whose branch the remote deleted frees nothing', async () => {
  const { repo, remote } = makeClone();
  const tree = addTree(repo, 'work');
  commit(tree, { 'a.txt': 'a' });
  git(tree, 'push', '-q', '-u', 'origin', 'HEAD');
  git(remote, 'branch', '-D', 'hermes/work');
  await expectRoundTrip(repo, tree, 'archive-remove', () => expect(branches(repo)).toContain('hermes/work'));
});

test('a commit after the push is not pushed', async () => {
  const { repo } = makeClone();
  const tree = addTree(repo, 'work');
  commit(tree, { 'a.txt': 'a' });
  git(tree, 'push', '-q', '-u', 'origin', 'HEAD');
  commit(tree, { 'b.txt': 'b' });
  expect(await listed(repo, tree)).toMatchObject({ code: 'archive-remove' });
});

test('a pushed tree stays while the remote cannot be reached, and the password is not shown', async () => {
  const { repo } = makeClone();
  const tree = addTree(repo, 'work');
  commit(tree, { 'a.txt': 'a' });
  git(tree, 'push', '-q', '-u', 'origin', 'HEAD');
  git(repo, 'remote', 'set-url', 'origin', `file://me:hunter2@${scratch()}/gone`);
  const { reason } = await expectKept(repo, tree, 'keep-unverified');
  expect(reason).toContain('cannot ask the remote');
  expect(reason).not.toContain('hunter2');
});

test('with no trunk, every tree and branch stays, until the setting names one', async () => {
  const repo = makeRepo({ init: ['-b', 'one'] });
  git(repo, 'branch', 'two');
  const tree = addTree(repo, 'work');
  const dirty = write(addTree(repo, 'dirty'), { 'a.txt': 'a' });
  expect((await expectKept(repo, tree, 'keep-unverified')).reason).toContain('no trunk');
  await expectKept(repo, dirty, 'keep-unverified');
  expect(branches(repo)).toEqual(['hermes/dirty', 'hermes/work', 'one', 'two']);
  write(repo, { '.hermes/worktrees.yaml': 'trunk: One\n' });
  expect((await listed(repo, tree)).reason).toContain('names One');
  write(repo, { '.hermes/worktrees.yaml': 'trunk: one\n' });
  await pruneTrees({ repo });
  expect(branches(repo)).toEqual(['one']);
});

test('a tree that switched to the unmerged branch that it began from does not take that branch', async () => {
  const repo = makeRepo();
  git(repo, 'branch', 'feature', git(repo, 'commit-tree', '-p', 'HEAD', '-m', 'Work', 'HEAD^{tree}'));
  git((await createTree({ repo, name: 'work', base: 'feature' })).path, 'switch', '-q', 'feature');
  await pruneTrees({ repo });
  expect(branches(repo)).toContain('feature');
});

test('a branch with commits of its own stays, whatever it is called', async () => {
  const repo = makeRepo();
  for (const name of ['pr-123', 'hermes/hermes-0123abcd']) {
    git(repo, 'checkout', '-q', '-b', name, 'main');
    commit(repo, { 'a.txt': name });
  }
  git(repo, 'checkout', '-q', 'main');
  expect((await pruneTrees({ repo })).actions).toEqual([]);
  expect(branches(repo)).toEqual(['hermes/hermes-0123abcd', 'main', 'pr-123']);
});

test('a shallow clone that ends before the merge base keeps the tree, and is not deepened', async () => {
  const { upstream, remote } = makeClone();
  git(upstream, 'checkout', '-q', '-b', 'feature');
  commit(upstream, { 'a.txt': 'a' });
  git(upstream, 'checkout', '-q', 'main');
  commit(upstream, { 'b.txt': 'b' });
  squash(upstream, 'feature');
  git(upstream, 'push', '-q', '--all');
  const repo = scratch();
  git(repo, 'clone', '-q', '--depth=1', '--no-single-branch', `file://${remote}`, '.');
  const tree = addTree(repo, 'work', 'origin/feature');
  const cuts = read(repo, '.git/shallow');
  expect((await expectKept(repo, tree, 'keep-unverified')).reason).toContain('shallow');
  expect(read(repo, '.git/shallow')).toBe(cuts);
});

test('a cached proof does not outlive a rewrite of trunk', async () => {
  const repo = makeRepo();
  const tree = addTree(repo, 'work');
  commit(tree, { 'a.txt': 'a' });
  squash(repo, 'hermes/work');
  expect((await listTrees({ repo })).trees[0].code).toBe('remove');
  git(repo, 'reset', '-q', '--hard', 'HEAD^');
  expect((await listTrees({ repo })).trees[0].code).toBe('archive-remove');
});
