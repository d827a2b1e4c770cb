import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { pruneTrees } from '../../src/index.ts';
import { dueTree, hasReftable, sh } from '../fixtures/repos/archives.ts';
import { addTree, commit, git } from '../fixtures/repos/git.ts';
import { expectKept, expectRoundTrip, stateOf } from '../fixtures/repos/state.ts';
import { write } from '../fixtures/scratch.ts';

/** Gives each script a tree of its own, sweeps once, and returns each tree's code and reason. */
async function sweepEach(repo, scripts) {
  const trees = Object.entries(scripts).map(([name, script]) => {
    const tree = addTree(repo, name);
    sh(tree, script);
    return [tree, stateOf(tree)];
  });
  const { sweep } = await pruneTrees({ repo });
  for (const [tree, before] of trees) expect(stateOf(tree), tree).toEqual(before);
  return Object.fromEntries(sweep.map(({ name, action, reason }) => [name, `${action}: ${reason}`]));
}

const CLASH = 'echo ours >README.md; git commit -qam Ours;';
const RESOLVE = 'git checkout -q HEAD -- README.md';
const BREAK = `GIT_SEQUENCE_EDITOR='echo break >' git rebase -q -i HEAD`;
const privateRef = (ref) => `git update-ref ${ref} $(git commit-tree -p HEAD -m ${ref} HEAD^{tree})`;

describe.for(['files', 'reftable'])('with refs in %s', (format) => {
  const runs = test.runIf(format === 'files' || hasReftable);
  const init = format === 'files' ? [] : ['--ref-format=reftable'];

  runs('every operation under way keeps its tree', async () => {
    const { repo } = dueTree({ init });
    git(repo, 'switch', '-qc', 'side');
    commit(repo, { 'README.md': 'theirs\n' });
    commit(repo, { 'more.txt': 'more\n' });
    git(repo, 'switch', '-q', 'main');
    const found = await sweepEach(repo, {
      break: BREAK,
      apply: `${CLASH} git rebase --apply side || ${RESOLVE}`,
      am: `${CLASH} git format-patch -1 --stdout side~ | git am || true`,
      conflict: `${CLASH} git merge side || true`,
      merge: 'git merge --no-commit --no-ff -s ours side',
      pick: `${CLASH} git cherry-pick side~ || ${RESOLVE}`,
      revert: `${CLASH} git revert side~ || ${RESOLVE}`,
      series: `${CLASH} git cherry-pick main..side || git commit -qam Resolved`,
      bisect: 'git bisect start',
      pop: `echo stashed >README.md; git stash -q; ${CLASH} git stash pop || true`,
      squash: `${CLASH} git merge --squash side || true`,
      notes: 'git notes --ref a add -m a; git notes --ref b add -m b; git notes --ref a merge b || true',
    });
    const underWay = (what) => `keep-in-progress: ${what} is under way`;
    expect(found).toMatchObject({
      break: underWay('a rebase'),
      apply: underWay('a rebase'),
      am: underWay('git am'),
      conflict: underWay('a merge'),
      merge: underWay('a merge'),
      pick: underWay('a cherry-pick'),
      revert: underWay('a revert'),
      series: underWay('a cherry-pick or revert'),
      bisect: underWay('a bisect'),
      pop: 'keep-in-progress: README.md has unresolved conflicts',
      squash: 'keep-in-progress: README.md has unresolved conflicts',
      notes: underWay('a notes merge'),
    });
  });

  runs('what only a per-worktree ref holds keeps its tree', async () => {
    const { repo, tree } = dueTree({ init });
    git(tree, 'update-ref', 'refs/worktree/mark', 'HEAD');
    const found = await sweepEach(repo, {
      a: privateRef('refs/worktree/a'),
      b: privateRef('refs/bisect/b'),
      c: privateRef('refs/rewritten/c'),
      d: 'git update-ref refs/worktree/d $(echo text | git hash-object -w --stdin)',
    });
    for (const name of 'abcd') expect(found[name]).toMatch(new RegExp(`^keep-worktree-refs: only refs/\\w+/${name} `));
    expect(found.work).toMatch(/^remove:/);
  });

  runs('commits that only the reflog or ORIG_HEAD reaches are pinned', async () => {
    const { repo, tree } = dueTree({ init });
    const reset = commit(tree, { 'a.txt': 'reset away\n' });
    git(tree, 'reset', '-q', '--hard', 'main');
    git(tree, 'switch', '-q', '--detach');
    const detached = commit(tree, { 'b.txt': 'left behind\n' });
    git(tree, 'switch', '-q', 'hermes/work');
    const original = git(tree, 'commit-tree', '-p', 'HEAD', '-m', 'Original', 'HEAD^{tree}');
    git(tree, 'update-ref', 'ORIG_HEAD', original);
    await expectRoundTrip(repo, tree, 'remove', ({ ref }) => {
      expect(git(repo, 'rev-list', ref).split('\n')).toEqual(expect.arrayContaining([reset, detached, original]));
    });
  });
});

test('a commit that only the start of a reflog line names is pinned', async () => {
  const { repo, tree } = dueTree();
  const amended = commit(tree, { 'a.txt': 'first try\n' });
  sh(tree, 'git reflog expire --expire=now --all; git commit -q --amend -m Again');
  await expectRoundTrip(repo, tree, 'archive-remove', () =>
    expect(git(repo, 'cat-file', '-t', amended)).toBe('commit'),
  );
});

test('a detached HEAD with commits is archived', async () => {
  const { repo, tree } = dueTree();
  git(tree, 'switch', '-q', '--detach');
  commit(tree, { 'a.txt': 'only here\n' });
  await expectRoundTrip(repo, tree, 'archive-remove');
});

test('an unborn HEAD keeps its tree', async () => {
  const { repo, tree } = dueTree();
  git(tree, 'checkout', '-q', '--orphan', 'fresh');
  expect((await expectKept(repo, tree, 'keep-unverified')).reason).toContain('no commit');
});

test('a repository anywhere inside keeps its tree', async () => {
  const { repo } = dueTree();
  const found = await sweepEach(repo, {
    empty: 'git init -q inner',
    ignored: 'git init -q node_modules/a/inner',
    tracked: 'git init -q src',
    bare: 'git init -q --bare node_modules/inner',
    linked: 'git worktree add -q --detach --lock node_modules/inner',
  });
  for (const name of ['empty', 'ignored', 'tracked', 'bare', 'linked']) {
    expect(found[name]).toMatch(/^keep-unarchivable: .*(inner|src) is a git repository/);
  }
});

test('a bare repository that is committed as a fixture is only files', async () => {
  const files = { 'x.git/HEAD': 'ref: refs/heads/main\n', 'x.git/objects/.keep': '', 'x.git/refs/.keep': '' };
  const { repo, tree } = dueTree({ files });
  await expectRoundTrip(repo, tree, 'remove');
});

test.runIf(process.platform === 'linux')(
  'a name that is not UTF-8 keeps its tree, on disk or only in the index',
  async () => {
    const { repo } = dueTree();
    const create = `name=$(printf 'caf\\351'); echo text >"$name";`;
    addTree(repo, 'index');
    sh(join(repo, '.worktrees/work'), create);
    sh(join(repo, '.worktrees/index'), `${create} git add .; git update-index --skip-worktree "$name"; rm "$name"`);
    const kept = { action: 'keep-unarchivable', reason: expect.stringContaining('is not UTF-8') };
    expect((await pruneTrees({ repo })).sweep).toMatchObject([kept, kept]);
  },
);

test('a tree that holds HERMES_HOME is kept, since its tarball would go with it', async () => {
  const { repo, tree } = dueTree();
  process.env.HERMES_HOME = write(join(tree, 'home'), { 'config.yaml': 'worktrees: {idle_hours: {named: 0}}' });
  const [entry] = (await pruneTrees({ repo })).sweep;
  expect(entry).toMatchObject({ action: 'keep-unarchivable', reason: 'HERMES_HOME lies inside it' });
});
