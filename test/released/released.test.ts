// deb5551.tar.gz holds a repository and a home as that release left them: an archived tree, a tree with unsaved work,
// a spare, a lane that has passed, and a session whose model signed its reasoning.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { scriptedModel } from '../fixtures/model.ts';
import { git } from '../fixtures/repos/git.ts';
import { read, scratch } from '../fixtures/scratch.ts';

function unpack() {
  const dir = scratch();
  // With `m` the files are of today, or a launch's sweep would take the trees for being idle.
  execFileSync('tar', ['xmzf', join(import.meta.dirname, 'deb5551.tar.gz'), '--no-same-owner', '-C', dir]);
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
  expect((await hermes(repo, ['-w', '--', 'test', '-e', 'README.md'])).exitCode).toBe(0);
  expect((await hermesJson(repo, ['land', '--all'])).lanes).toMatchObject([
    { name: 'lane', status: 'landed', check: { passed: true } },
  ]);
  expect(git(repo, 'show', 'main:work')).toBe('work');
});

test.each(['chat', 'responses', 'messages'])('its session resumes through the %s API', async (api) => {
  const repo = unpack();
  const model = await scriptedModel(() => ({ text: 'Again.' }), { port: 18777 });
  const result = await hermesJson(repo, ['-c', 'lane', '--in', repo, '--api', api, '-z', 'And now?']);
  expect(result).toMatchObject({ answer: 'Again.', tree: 'lane', changed_files: ['work'] });
  const sent = JSON.stringify(model.requests[0]);
  expect(sent).toMatch(/echo work > work.*exit code 0.*Done\..*And now\?/);
  // No seal says that what came before the signature is unchanged.
  expect(sent).not.toContain('"signed"');
  const { lanes, errors } = await hermesJson(repo, ['status']);
  expect(errors).toEqual([]);
  expect(lanes.find(({ name }) => name === 'lane').usage).toMatchObject({
    total_tokens: 45,
    cost_usd: null,
  });
});
