// However a landing ends, running it again finishes it, and the user's own edits are never touched.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { landLanes } from '../../src/index.ts';
import { hermes } from '../fixtures/cli.ts';
import { canMount } from '../fixtures/faults/abilities.ts';
import { namesIn } from '../fixtures/faults/scenarios.ts';
import { onSmallDisk } from '../fixtures/faults/small-disk.ts';
import { atEachStep, checkpoint, exhaustive, TIMEOUT } from '../fixtures/faults/steps.ts';
import { runShellLanes } from '../fixtures/lanes.ts';
import { withGitShim } from '../fixtures/repos/archives.ts';
import { git, head, makeRepo } from '../fixtures/repos/git.ts';
import { expectNoTrees } from '../fixtures/runs.ts';
import { read, write } from '../fixtures/scratch.ts';

const BIG = 'x'.repeat(200_000);

/** The remote is inside the git directory, so that it is saved and put back with it. */
async function landing() {
  const repo = makeRepo({ files: { gone: '', big: 'small' } });
  const remote = join(repo, '.git/remote.git');
  git(repo, 'clone', '-q', '--bare', '--template=', '.', remote);
  git(repo, 'remote', 'add', '-f', 'origin', remote);
  await runShellLanes(repo, {
    a: 'mkdir new; echo a >new/a; rm gone',
    b: 'head -c 200000 /dev/zero | tr "\\0" x >big; echo b >src/app.txt',
  });
  write(repo, { 'README.md': 'mine\n' });
  async function verify() {
    write(repo, { meanwhile: 'mine' });
    const { errors, ok } = await landLanes({ repo, lanes: 'all', push: true });
    expect([ok, errors, git(repo, 'status', '--short')]).toEqual([true, [], ' M README.md\n?? meanwhile']);
    expect([
      read(repo, 'README.md'),
      read(repo, 'big') === BIG,
      read(repo, 'new/a'),
      existsSync(join(repo, 'gone')),
    ]).toEqual(['mine\n', true, 'a\n', false]);
    expect([head(remote, 'main'), git(repo, 'rev-list', '--count', 'main')]).toEqual([head(repo), '3']);
    expectNoTrees(repo);
    expect(namesIn(repo, '.git').filter((name) => /\.lock$|^hermes\/journal\//.test(name))).toEqual([]);
  }
  return { repo, args: ['land', '--all', '--push'], verify };
}

test('SIGKILL at any step', { timeout: TIMEOUT }, async () => {
  const scenario = await landing();
  const always = (step) => /^git (update-ref -m|read-tree|push)/.test(step);
  await atEachStep(scenario, { action: 'kill' }, { always, sample: 8 }, async ({ signal }) => {
    expect(signal).toBe('SIGKILL');
    await scenario.verify();
  });
});

test.each([
  ['after git has written all', '"$git" "$@"'],
  [
    'while git writes a file',
    'mkdir new; echo a >new/a; rm gone; head -c 4096 /dev/zero | tr "\\0" x >big; touch .git/index.lock',
  ],
])('killed %s, doctor says so and a rerun finishes', async (_, written) => {
  const { repo, args, verify } = await landing();
  const shim = `case "$*" in *--dry-run*) ;; *"read-tree -m -u"*) cd ${repo}; ${written}; kill -9 $(cli); exit 1;; esac`;
  expect((await withGitShim(shim, () => hermes(repo, args))).signal).toBe('SIGKILL');
  expect((await hermes(repo, ['doctor', '--offline'])).stdout).toContain('A landing is running or was interrupted');
  await verify();
});

test('a file that the user has edited since the kill stays as it is', async () => {
  const { repo, args } = await landing();
  await withGitShim(
    'case "$*" in *--dry-run*) ;; *"read-tree -m -u"*) "$git" "$@"; kill -9 $(cli); exit 1;; esac',
    () => hermes(repo, args),
  );
  write(repo, { big: BIG.slice(0, 1000) });
  expect((await landLanes({ repo, lanes: 'all' })).lanes).toMatchObject([{ status: 'landed' }, { status: 'blocked' }]);
  expect([read(repo, 'big'), git(repo, 'status', '--short'), readdirSync(join(repo, '.git/hermes/journal'))]).toEqual([
    BIG.slice(0, 1000),
    ' M README.md\n M big',
    [],
  ]);
});

test.skipIf(!canMount())('a disk that is really full leaves no file cut short', { timeout: TIMEOUT }, async () => {
  const { repo, args, verify } = await landing();
  const [reset, said] = [checkpoint(repo), []];
  for (let [pages, exitCode] = [0, 1]; exitCode !== 0; pages += exhaustive ? 1 : 12) {
    const result = await onSmallDisk(repo, pages, args);
    exitCode = result.exitCode;
    said.push(result.stdout);
    expect(['small', BIG].includes(read(repo, 'big')), `${pages} pages: ${result.stdout}`).toBe(true);
    await verify();
    reset();
  }
  expect(said.join()).toContain('cannot be fast-forwarded');
});
