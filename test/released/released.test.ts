// deb5551.tar.gz holds a repository and a home as that release left them: an archived tree, a tree with unsaved work,
// a spare, a lane that has passed, and a session whose model signed its reasoning.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hermesJson } from '../fixtures/cli.ts';
import { git } from '../fixtures/repos/git.ts';
import { read, scratch } from '../fixtures/scratch.ts';

function unpack() {
  const dir = scratch();
  execFileSync('tar', ['xzf', join(import.meta.dirname, 'deb5551.tar.gz'), '--no-same-owner', '-C', dir]);
  process.env.HERMES_HOME = join(dir, 'home');
  return join(dir, 'repo');
}

test('its trees are listed, its archive is restored, and its lane lands', async () => {
  const repo = unpack();
  const { path } = await hermesJson(repo, ['worktree', 'restore', 'archived']);
  expect([read(path, 'notes'), read(path, '.env')]).toEqual(['archived\n', 'A=1\n']);
  expect((await hermesJson(repo, ['worktree', 'list'])).trees.find(({ name }) => name === 'open').untracked).toEqual([
    'notes',
  ]);
  // Compose has known it by its folder's name, and must go on finding its containers.
  expect((await hermesJson(repo, ['worktree', 'path', 'open'])).env).not.toHaveProperty('COMPOSE_PROJECT_NAME');
  expect((await hermesJson(repo, ['-w', '--', 'test', '-e', 'README.md'])).exit_code).toBe(0);
  expect((await hermesJson(repo, ['land', '--all'])).lanes).toMatchObject([
    { name: 'lane', status: 'landed', check: { passed: true } },
  ]);
  expect(git(repo, 'show', 'main:work')).toBe('work');
});
