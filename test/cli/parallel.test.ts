import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hermes } from '../fixtures/cli.ts';
import { branches, commit, git, head, makeClone } from '../fixtures/repos/git.ts';
import { filesIn } from '../fixtures/repos/state.ts';
import { obeying, storedRows, useModel } from '../fixtures/runs.ts';
import { write } from '../fixtures/scratch.ts';

const RUNS = 16;

test('16 simultaneous runs each commit on their own branch, and leave the main checkout alone', async () => {
  const { repo, upstream } = makeClone();
  const tip = commit(upstream, { 'new.txt': 'not fetched yet\n' });
  git(upstream, 'push', '-q', 'origin', 'main');
  write(repo, { 'README.md': 'staged\n', 'notes.txt': 'untracked\n' });
  git(repo, 'add', 'README.md');
  const mainCheckout = () => ({
    files: filesIn(repo, ['.git', '.worktrees']),
    head: head(repo),
    git: ['HEAD', 'index', 'config'].map((name) => readFileSync(join(repo, '.git', name), 'latin1')),
    status: git(repo, '--no-optional-locks', 'status', '--porcelain'),
  });
  const before = mainCheckout();

  // Nobody is answered until all have called, or one has ended without calling.
  let release = () => {};
  const together = new Promise((resolve) => {
    release = resolve;
  });
  await useModel(async (request, n) => {
    if (n === RUNS - 1) release();
    await together;
    return obeying(request);
  });
  const runs = await Promise.all(
    Array.from({ length: RUNS }, (_, n) => {
      const work = `echo $HERMES_PORT > ${n}.txt && git add . && git commit -qm "Task ${n}"`;
      return hermes(repo, ['-w', '-z', work, '--json']).finally(release);
    }),
  );

  const ports = runs.map(({ exitCode, stdout, stderr }, n) => {
    expect(exitCode, stderr).toBe(0);
    expect(stderr).not.toMatch(/^(warning|error):/m);
    const { branch, changed_files } = JSON.parse(stdout);
    expect(git(repo, 'log', '-1', '--format=%P %s', branch)).toBe(`${tip} Task ${n}`);
    expect(changed_files).toEqual([`${n}.txt`]);
    return git(repo, 'show', `${branch}:${n}.txt`);
  });
  expect(new Set(ports).size).toBe(RUNS);
  expect(branches(repo)).toHaveLength(RUNS + 1);
  expect(git(repo, 'worktree', 'list', '--porcelain')).not.toMatch(/^(locked|prunable)/m);
  expect(mainCheckout()).toEqual(before);
  const saved = 'SELECT status, (SELECT count(*) FROM messages WHERE session_id = s.id) AS messages FROM sessions s';
  expect(storedRows(saved)).toEqual(Array(RUNS).fill({ status: 'done', messages: 4 }));
}, 300_000);
