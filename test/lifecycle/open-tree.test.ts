import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lockTree, restoreTree, runCommand, runTask } from '../../src/index.ts';
import { addTree, adminDir, branches, commit, git, head, makeClone, makeRepo } from '../fixtures/repos/git.ts';
import { expectNoTrees, obeying, useModel } from '../fixtures/runs.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const COMMIT = 'echo a > a.txt && git add . && git commit -qm Add';

async function lane(repo, script, options = {}) {
  const said = [];
  const onNotice = ({ level, message }) => level !== 'progress' && said.push(message);
  const result = await runCommand({ repo, name: 'one', command: ['sh', '-c', script], onNotice, ...options });
  return { ...result, said: said.join('\n') };
}

test.for([
  ['no commits', 'true', 'no commits of its own'],
  ['only build output', 'mkdir node_modules && touch node_modules/x', 'no commits of its own'],
  ['merged', `${COMMIT} && git -C ../.. merge -q hermes/one`, 'merged into trunk'],
  ['squashed', `${COMMIT} && cd ../.. && git merge -q --squash hermes/one >/dev/null && git commit -qm S`, 'squashed'],
])('on exit, %s: the tree and its branch go', async ([, script, reason]) => {
  const repo = makeRepo();
  const { exit_code, cleanup, said, path } = await lane(repo, script);
  expect({ exit_code, ...cleanup }).toMatchObject({ exit_code: 0, removed: true, branch_deleted: true });
  expect(said).toContain(`Removed one, with the branch hermes/one (clean, ${reason}`);
  expect(existsSync(path)).toBe(false);
  expectNoTrees(repo);
});

test('on exit, no commits on an unmerged base: the tree and its branch go, and the base stays', async () => {
  const repo = makeRepo();
  git(repo, 'switch', '-qc', 'feature');
  const tip = commit(repo, { 'feature.txt': 'x\n' });
  git(repo, 'switch', '-q', 'main');
  expect((await lane(repo, 'test -f feature.txt', { base: 'feature' })).exit_code).toBe(0);
  expect(branches(repo)).toEqual(['feature', 'main']);
  expect(head(repo, 'feature')).toBe(tip);
});

test('on exit, pushed only: the tree goes and the branch stays', async () => {
  const { repo } = makeClone();
  const result = await lane(repo, `${COMMIT} && git push -q origin HEAD`);
  expect(result.cleanup).toMatchObject({ removed: true, branch_deleted: false, code: 'remove-keep-branch' });
  expect(result.said).toContain('Removed one, keeping the branch hermes/one (clean, pushed to origin).');
  expect(head(repo, 'hermes/one')).toBe(result.head);
});

test.for([
  ['an edit', 'echo a > a.txt', 'keep-dirty', 'one --commit'],
  ['a precious ignored file', 'echo a > .env', 'keep-dirty', 'one --commit'],
  ['an unpushed commit', COMMIT, 'keep-unpushed', 'one'],
  ['a commit on another branch', `git switch -qc other && ${COMMIT}`, 'keep-unpushed', 'one'],
  ['a detached commit', `git switch -q --detach && ${COMMIT}`, 'keep-unpushed', 'one'],
])('on exit, %s: the tree stays, unlocked, and the way on is shown', async ([, script, code, land]) => {
  const { cleanup, said, path } = await lane(makeClone().repo, script);
  expect(cleanup).toMatchObject({ removed: false, code });
  expect(said).toContain(`Kept ${path}`);
  expect(said).toContain('hermes worktree remove one');
  expect(/hermes land (.*)/.exec(said)?.[1]).toBe(land);
  expect(existsSync(join(adminDir(path), 'locked'))).toBe(false);
});

test('on exit, locked by hand meanwhile: a clean tree stays, with that lock', async () => {
  const repo = makeRepo();
  await useModel(async () => {
    await lockTree('one', { repo, reason: 'reviewing' });
    return { text: 'Done.' };
  });
  const said = [];
  const { cleanup, path } = await runTask({ repo, name: 'one', prompt: 'Go', onNotice: (n) => said.push(n.message) });
  expect(cleanup).toMatchObject({ removed: false, code: 'skip-live-lock', reason: 'locked: reviewing' });
  expect(read(adminDir(path), 'locked')).toBe('reviewing\n');
  expect(said.join('\n')).toContain('hermes worktree unlock one');
  expect(said.join('\n')).not.toContain('hermes worktree remove');
});

test('a command that deletes its own tree leaves its commits on the branch, and that is said', async () => {
  const repo = makeRepo();
  const { said } = await lane(repo, `${COMMIT} && cd .. && rm -rf one`);
  expect(git(repo, 'show', 'hermes/one:a.txt')).toBe('a');
  expect(said).toContain('hermes/one: its folder is gone');
  expect(said).not.toContain('git status');
});

test('a program that is not executable gives 126 and leaves nothing', async () => {
  const repo = makeRepo();
  expect(await lane(repo, '', { command: ['./README.md'] })).toMatchObject({ exit_code: 126 });
  expectNoTrees(repo);
});

test('a failed setup runs no command, and what was in the tree can be restored', async () => {
  const repo = makeRepo({ files: { '.hermes/worktrees.yaml': 'setup: [echo half > half.txt, exit 4]\n' } });
  const said = [];
  const onNotice = ({ message }) => said.push(message);
  await expect(lane(repo, 'touch ../../ran', { acceptHooks: true, onNotice })).rejects.toThrow('exited with 4');
  expect(existsSync(join(repo, 'ran'))).toBe(false);
  expectNoTrees(repo);
  expect(said.join('\n')).toContain('hermes worktree restore one');
  expect(read((await restoreTree('one', { repo })).path, 'half.txt')).toBe('half\n');
});

test('worktree: true makes a tree the default, except in a tree or when declined', async () => {
  const repo = makeRepo();
  const [tree, folder] = [addTree(repo, 'mine'), scratch()];
  await useModel(obeying);
  const workedIn = async (options) => /^\/.*/m.exec((await runTask({ prompt: 'pwd', ...options })).answer)[0];
  expect(await workedIn({ repo })).toBe(repo);
  writeConfig('worktree: true\n');
  expect(await workedIn({ repo })).toMatch(/\.worktrees\/hermes-[0-9a-f]{8}$/);
  expect(await workedIn({ repo, worktree: false })).toBe(repo);
  expect(await workedIn({ repo: tree })).toBe(tree);
  await expect(workedIn({ repo: write(folder, { x: '' }) })).rejects.toMatchObject({ code: 'not-a-repository' });
});
