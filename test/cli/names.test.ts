import { existsSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { nearest } from '../../src/base/nearest.ts';
import { complete } from '../../src/cli/commands/completion.ts';
import { buildProgram } from '../../src/cli/program.ts';
import { removeTree } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { addTree, git, makeRepo } from '../fixtures/repos/git.ts';
import { write } from '../fixtures/scratch.ts';

test.for([
  ['fix-lgoin', 'fix-login'],
  ['DOCS', 'docs'],
  ['login', 'fix-login'],
  ['zzz', undefined],
  ['b', undefined],
  ['', undefined],
])('the nearest to %j is %s', ([word, meant]) => {
  expect(nearest(word, ['a', 'docs', 'fix-login'])).toBe(meant);
});

test('a wrong lane, tree, archive or command suggests the nearest', async () => {
  const repo = makeRepo();
  addTree(repo, 'fix-login');
  write(addTree(repo, 'old-work'), { notes: 'x' });
  await removeTree('old-work', { repo });
  for (const [line, meant] of [
    ['diff fix-lgoin', 'fix-login'],
    ['worktree path fixlogin', 'fix-login'],
    ['worktree restore old-wrk', 'old-work'],
    ['worktree archives show oldwork', 'old-work'],
    ['stauts', 'status'],
    ['worktree prnue', 'prune'],
  ])
    expect((await hermes(repo, line.split(' '))).stderr).toContain(`. Did you mean ${meant}?`);
});

test('any command whose argument is called lane or lanes completes their names', async () => {
  const [repo, program] = [makeRepo(), buildProgram('0', () => undefined)];
  for (const name of ['one', 'other']) addTree(repo, name);
  program.command('novel <lane> <text>').option('--repo <dir>');
  const offered = async (...words) => {
    const written = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
    await complete(program, [...words.slice(0, -1), '--repo', repo, words.at(-1)]);
    const text = written.mock.calls.map(([chunk]) => chunk).join('');
    written.mockRestore();
    return text;
  };
  for (const line of ['novel', 'exec', 'open', 'cd', 'logs', 'land one', 'worktree rm one'])
    expect(await offered(...line.split(' '), 'o'), line).toBe('one\nother\n');
  expect(await offered('novel', 'one', 'o')).toBe('');
  expect((await hermes(repo, ['__complete', '--', 'shell-init', 'z'])).stdout).toBe('zsh');
});

test('remove takes several names, and goes on past one that must stay', async () => {
  const repo = makeRepo();
  const trees = ['a', 'b', 'c', 'd', 'e'].map((name) => addTree(repo, name));
  git(repo, 'worktree', 'lock', trees[1]);
  const { exitCode, stdout } = await hermes(repo, ['worktree', 'remove', 'a', 'b', 'nope', 'c', 'a', '--json']);
  expect([exitCode, JSON.parse(stdout)]).toMatchObject([
    1,
    { removed: [{ name: 'a' }, { name: 'c' }], errors: [{ name: 'b' }, { name: 'nope' }] },
  ]);
  expect(await hermesJson(repo, ['worktree', 'remove', 'd'])).toMatchObject({ name: 'd', action: 'remove' });
  expect(trees.map(existsSync)).toEqual([false, true, false, false, true]);
});
