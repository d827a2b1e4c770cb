// What reaches the remote, and what does not.
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { landLanes, removeTree, runLanes } from '../../src/index.ts';
import { gate } from '../fixtures/gateway.ts';
import { runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { addTree, branches, commit, git, head, makeClone, makeRepo } from '../fixtures/repos/git.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

test.each(['.git/hooks', 'husky'])('the pre-push hook in %s runs as for `git push`, and may refuse', async (folder) => {
  const [{ repo, remote }, notes] = [makeClone(), scratch()];
  const hook = `#!/bin/sh\nread _ _ ref _; echo "$ref$GIT_DIR" >>${notes}/log
    test $ref != refs/heads/main || { echo not on main >&2; exit 1; }`;
  chmodSync(join(write(repo, { [`${folder}/pre-push`]: hook }), folder, 'pre-push'), 0o755);
  if (folder === 'husky') git(repo, 'config', 'core.hooksPath', folder);
  const before = head(remote);
  expect((await runShellLanes(repo, { a: 'touch a' }, { push: true })).ok).toBe(true);
  expect((await landLanes({ repo, lanes: ['a'], push: true })).errors).toEqual([
    expect.stringContaining('not on main'),
  ]);
  expect([read(notes, 'log'), head(remote)]).toEqual(['refs/heads/hermes/a\nrefs/heads/main\n', before]);
});

test("the pre-push hook is that of the user's checkout, and never that of an agent's tree", async () => {
  const [{ repo }, linked] = [makeClone(), join(scratch(), 'linked')];
  git(repo, 'config', 'core.hooksPath', 'hooks');
  git(repo, 'worktree', 'add', '-q', linked);
  const tree = addTree(repo, 'agent');
  for (const place of [linked, tree])
    chmodSync(join(write(place, { 'hooks/pre-push': '#!/bin/sh\nfalse' }), 'hooks/pre-push'), 0o755);
  expect((await runShellLanes(linked, { a: 'touch a' }, { push: true })).ok).toBe(false);
  expect((await runShellLanes(tree, { b: 'touch b' }, { push: true })).ok).toBe(true);
});

test('a lane starts from the attempt that landed, or from the best one as the user has left it', async () => {
  const [repo, wait, stop] = [makeRepo(), gate(), new AbortController()];
  const lanes = {
    a: { command: 'seq $(echo $HERMES_TREE | cut -c3) >a', attempts: 2 },
    b: {
      command: `touch b; test $HERMES_TREE = b.1 && touch dropped || { ${wait.command}; seq 9 >b; }`,
      attempts: 2,
    },
    after: { command: 'touch after', needs: ['a', 'b'] },
  };
  const running = runShellLanes(repo, lanes, { jobs: 1, signal: stop.signal });
  await wait.reached();
  stop.abort();
  await running;
  git(join(repo, '.worktrees/b.1'), 'rm', '-q', 'dropped');
  commit(join(repo, '.worktrees/b.1'), {});
  await landLanes({ repo, lanes: ['a.2'] });
  wait.open();
  await runLanes({ repo, resume: true });
  expect(git(repo, 'diff', '--name-only', 'main', 'hermes/after')).toBe('after\nb');
});

test('a resumed run pushes, and builds on, the branches as the user has left them', async () => {
  const [{ repo, remote }, flags] = [makeClone(), scratch()];
  await runShellLanes(repo, {
    a: 'touch kept; git add .; git commit -qm Kept; touch dropped',
    deleted: 'touch deleted',
    emptied: 'touch emptied',
    slow: `test -e ${flags}/again`,
    b: { command: 'touch b', needs: ['a', 'slow'] },
  });
  const tree = join(repo, '.worktrees/a');
  git(tree, 'reset', '-q', '--hard', 'HEAD~');
  const mine = commit(tree, { added: '' });
  git(join(repo, '.worktrees/emptied'), 'reset', '-q', '--hard', 'HEAD~');
  await removeTree('deleted', { repo });
  git(repo, 'branch', '-D', 'hermes/deleted');
  write(flags, { again: '' });
  const report = await runLanes({ repo, retryFailed: true, push: true });
  expect([report.ok, report.lanes[0].head, head(remote, 'hermes/a')]).toEqual([true, mine, mine]);
  expect(git(remote, 'diff', '--name-only', 'main', 'hermes/b')).toBe('added\nb\nkept');
  expect(branches(remote)).toEqual(['hermes/a', 'hermes/b', 'main']);
});

test("a lane neither lands nor is pushed until its submodule's commit has been", async () => {
  const { repo, remote } = makeClone();
  const command = `git submodule add ${makeRepo()} lib; cd lib; touch f; git add f; git commit -qm One; git commit --amend -qm Two`;
  const { errors } = await runShellLanes(repo, { a: command, b: { command: 'touch b', needs: 'a' } }, { push: true });
  const problem = expect.stringContaining('submodule lib that has not been pushed');
  expect([errors, branches(remote)]).toEqual([[problem, problem], ['main']]);
  expect((await landLanes({ repo, lanes: ['a'] })).lanes).toMatchObject([{ status: 'blocked', reason: problem }]);
  git(join(repo, '.worktrees/a/lib'), 'push', '-q', 'origin', 'HEAD:refs/heads/fix');
  expect(statusesOf(await landLanes({ repo, lanes: ['a'] }))).toEqual({ a: 'landed' });
});
