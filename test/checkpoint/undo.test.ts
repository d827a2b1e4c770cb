import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTree, listLanes, pruneTrees, removeTree, runTask, sendToLane, undoTurn } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { objectsHold, withGitShim } from '../fixtures/repos/archives.ts';
import { collectGarbage, commit, git, head, makeRepo, refsUnder } from '../fixtures/repos/git.ts';
import { filesIn, stateOf } from '../fixtures/repos/state.ts';
import { shellCall, useModel } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const useShell = () =>
  useModel(({ messages }) =>
    messages.at(-1).role === 'user' ? shellCall(messages.at(-1).content.split('\n\n').at(-1)) : { text: 'Done.' },
  );

function dirty(dir) {
  write(dir, { 'README.md': 'staged\n', 'staged new': 'a' });
  git(dir, 'add', '.');
  write(dir, { 'README.md': 'unstaged\n', 'notes/ü.txt': 'mine', '.env': 'KEY=hunter2hunter2' });
}

const HAVOC =
  'rm -r notes src; echo x >README.md; mkdir notes.d; touch notes.d/new; git add -A; git commit -qm Havoc; git switch -qc other; touch late';

test('undo puts back the files, the index and HEAD, tells the agent, and can itself be undone', async () => {
  const [model, repo] = [await useShell(), makeRepo()];
  const { path } = await createTree({ repo, name: 'one' });
  dirty(path);
  const before = stateOf(path);
  await runTask({ repo: path, prompt: HAVOC, yolo: true });
  const after = stateOf(path);
  collectGarbage(repo);
  expect(await hermesJson(repo, ['undo', 'one'])).toMatchObject({ name: 'one', undid: 'turn 1', head: head(repo) });
  expect(stateOf(path)).toEqual(before);
  git(repo, 'branch', '-D', 'other');
  collectGarbage(repo);
  await undoTurn('one', { repo });
  expect(stateOf(path)).toEqual(after);
  await hermes(path, ['undo']);
  await sendToLane('one', 'true', { repo });
  expect(model.requests.at(-1).messages.findLast(({ role }) => role === 'user').content).toMatch(
    /^\[Since your last turn: The user undid that turn/,
  );
  expect(objectsHold(repo, 'hunter2')).toBe(false);
  await removeTree('one', { repo });
  expect(refsUnder(repo, 'refs/hermes/checkpoints')).toEqual([]);
});

test('diff --turn shows one turn, and undo --turn goes further back', async () => {
  await useShell();
  const repo = makeRepo();
  const { path } = await runTask({ repo, name: 'one', prompt: 'echo 1 >a' });
  for (const name of ['b', 'c']) await sendToLane('one', `echo 1 >${name}`, { repo, check: ['true'] });
  const diffs = await Promise.all([1, 2, 3].map((turn) => hermes(repo, ['diff', 'one', '--turn', `${turn}`])));
  expect(diffs.map(({ stdout }) => stdout.match(/^\+\+\+ .*/gm))).toEqual([['+++ b/a'], ['+++ b/b'], ['+++ b/c']]);
  expect((await hermes(repo, ['undo', 'one', '--turn', '4'])).stderr).toContain('has had 3 turns');
  await undoTurn('one', { repo, turn: 2 });
  expect([git(path, 'status', '--short'), (await listLanes({ repo })).lanes[0]]).toMatchObject([
    '?? a',
    { verified: false, check: null, ahead: 0 },
  ]);
  git(repo, 'worktree', 'remove', '--force', path);
  await pruneTrees({ repo });
  expect(refsUnder(repo, 'refs/hermes/checkpoints')).toEqual([]);
});

test('a file that the turn only stopped ignoring stays', async () => {
  await useShell();
  const repo = makeRepo({ files: { '.gitignore': 'data\n' } });
  const { path } = await createTree({ repo, name: 'one' });
  write(path, { data: 'precious' });
  await sendToLane('one', 'echo >.gitignore', { repo });
  await undoTurn('one', { repo });
  expect([read(path, 'data'), git(path, 'status', '--short')]).toEqual(['precious', '']);
});

test('in the main checkout it needs --checkpoints', async () => {
  await useShell();
  const repo = makeRepo();
  await hermes(repo, ['-z', 'touch a']);
  expect((await hermes(repo, ['undo'])).stderr).toContain('--checkpoints');
  dirty(repo);
  const before = stateOf(repo);
  await hermes(repo, ['--checkpoints', '--yolo', '-z', HAVOC]);
  expect((await hermes(repo, ['-c', '-z', '/undo'])).exitCode).toBe(0);
  expect(stateOf(repo)).toEqual(before);
});

test('--carry copies HEAD and the uncommitted work, and leaves the checkout alone', async () => {
  const repo = makeRepo();
  git(repo, 'switch', '-qc', 'mine');
  commit(repo, { unpushed: '' });
  dirty(repo);
  const look = () => ({ ...stateOf(repo), files: filesIn(repo, ['.git', '.worktrees']) });
  const before = look();
  const { path } = JSON.parse((await hermes(repo, ['--carry', '--json', '--', 'true'])).stdout);
  expect([head(path), git(path, 'status', '--short'), git(path, 'diff'), existsSync(join(path, '.env'))]).toEqual([
    head(repo),
    git(repo, 'status', '--short'),
    git(repo, 'diff'),
    false,
  ]);
  expect(look()).toEqual(before);
});

test.each(['kill -9 $(cli); exit 1', 'exit 128'])('after "%s" at any step, the tree is as it was', async (fault) => {
  await useShell();
  const repo = makeRepo();
  const { path } = await createTree({ repo, name: 'one' });
  dirty(path);
  await runTask({ repo: path, prompt: HAVOC.replace('git switch -qc other;', ''), yolo: true });
  const [before, dir] = [stateOf(path), scratch()];
  let step = 0;
  for (; ; step++) {
    write(dir, { count: '' });
    const shim = `case "$*" in *" read-tree -m"*|*" reset "*|*" update-ref "*|*" --refresh"*) echo >>${dir}/count; [ $(wc -l <${dir}/count) = ${step + 1} ] && { ${fault}; };; esac`;
    await withGitShim(shim, () => hermes(repo, ['undo', 'one']));
    // Moving the branch is its last step.
    if (head(path) === head(repo)) break;
    write(path, { meanwhile: `${step}` });
    await pruneTrees({ repo });
    expect(read(path, 'meanwhile')).toBe(`${step}`);
    git(path, 'clean', '-qf', 'meanwhile');
    expect(stateOf(path), `step ${step}`).toEqual(before);
  }
  expect([step >= 5, read(path, 'notes/ü.txt')]).toEqual([true, 'mine']);
});

test('in the main checkout it drops no landed commit, and does not reach across a turn with no checkpoint', async () => {
  await useShell();
  const repo = makeRepo();
  await hermes(repo, ['--checkpoints', '-z', 'touch a']);
  await hermes(repo, ['run', '-z', 'touch b']);
  await hermes(repo, ['land', '--all']);
  await expect(undoTurn(undefined, { repo })).rejects.toThrow('would drop commits that have landed');
  await hermes(repo, ['-z', 'touch c']);
  await expect(undoTurn(undefined, { repo })).rejects.toThrow('it ran without --checkpoints');
});

test('a .env that was staged by force stays out of the checkpoint, and in the tree', async () => {
  await useShell();
  const repo = makeRepo();
  const { path } = await runTask({ repo, name: 'one', prompt: 'echo KEY=1 >.env; git add -f .env; touch a' });
  await sendToLane('one', 'touch b', { repo });
  await undoTurn('one', { repo });
  expect([git(repo, 'log', '--all', '--format=', '--name-only'), read(path, '.env')]).toEqual([
    expect.not.stringContaining('.env'),
    'KEY=1\n',
  ]);
});

test('--redo brings back what an undo took, edits by hand included, also after a later turn', async () => {
  await useShell();
  const repo = makeRepo();
  const { path } = await runTask({ repo, name: 'a', prompt: 'echo one >one.txt' });
  expect((await hermes(repo, ['undo', 'a', '--redo'])).stderr).toContain('Nothing has been undone in a');
  write(path, { 'mine.txt': 'by hand\n' });
  await undoTurn('a', { repo });
  await sendToLane('a', 'echo two >two.txt', { repo });
  expect(existsSync(join(path, 'mine.txt'))).toBe(false);
  await hermesJson(repo, ['undo', 'a', '--redo']);
  expect([read(path, 'mine.txt'), read(path, 'one.txt'), existsSync(join(path, 'two.txt'))]).toEqual([
    'by hand\n',
    'one\n',
    false,
  ]);
  await undoTurn('a', { repo });
  expect(read(path, 'two.txt')).toBe('two\n');
});
