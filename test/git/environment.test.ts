import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { bin, hermesJson } from '../fixtures/cli.ts';
import { hasConfigHooks, isRoot, unprivileged } from '../fixtures/faults/abilities.ts';
import { dirtyTree, expectTidy } from '../fixtures/faults/scenarios.ts';
import { addTree, commit, git, makeClone, makeRepo, squash } from '../fixtures/repos/git.ts';
import { dueAtOnce, filesIn, stateOf } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

function program(text) {
  const file = join(write(scratch(), { program: `#!/bin/sh\n${text}\n` }), 'program');
  chmodSync(file, 0o755);
  return file;
}

/** Creates, prunes and restores with the real CLI, under `env` and the repository's further `config`. */
async function expectUnaffected({ env = {}, config = {} }) {
  const repo = makeRepo();
  const dirty = dirtyTree(repo);
  commit(addTree(repo, 'merged'), { 'merged.txt': 'merged\n' });
  squash(repo, 'hermes/merged');
  const look = () => [{ ...stateOf(repo), files: filesIn(repo, ['.git', '.worktrees']) }, stateOf(dirty)];
  const before = look();
  const plain = read(repo, '.git/config');
  for (const entry of Object.entries(config)) git(repo, 'config', ...entry);
  const custom = read(repo, '.git/config');
  dueAtOnce();

  await hermesJson(repo, ['worktree', 'new', 'new'], { env });
  const { sweep } = await hermesJson(repo, ['worktree', 'prune'], { env });
  expect(sweep.map(({ name, action }) => `${name} ${action}`)).toEqual([
    'merged remove',
    'new remove',
    'work archive-remove',
  ]);
  await hermesJson(repo, ['worktree', 'restore', 'work'], { env });

  expect(read(repo, '.git/config')).toBe(custom);
  write(repo, { '.git/config': plain });
  expect(look()).toEqual(before);
}

test('variables that aim git at another repository are scrubbed', async () => {
  const other = makeRepo({ files: { 'other.txt': 'other' } });
  const before = filesIn(other, []);
  const env = {
    GIT_DIR: join(other, '.git'),
    GIT_COMMON_DIR: join(other, '.git'),
    GIT_WORK_TREE: other,
    GIT_INDEX_FILE: join(other, '.git/index'),
    GIT_OBJECT_DIRECTORY: join(other, '.git/objects'),
    GIT_NAMESPACE: 'other',
    GIT_LITERAL_PATHSPECS: '1',
    GIT_ICASE_PATHSPECS: '1',
  };
  await expectUnaffected({ env });
  expect(filesIn(other, [])).toEqual(before);
});

test('SSH settings reach git', async () => {
  const { repo, remote, upstream } = makeClone();
  const tip = commit(upstream, { 'new.txt': 'new' });
  git(upstream, 'push', '-q', 'origin', 'main');
  git(repo, 'remote', 'set-url', 'origin', `host.invalid:${remote}`);
  // Stands in for ssh, and runs the remote command here.
  const env = {
    GIT_SSH_COMMAND: program('for last; do :; done; exec sh -c "$(echo "$last" | sed s/^git-/git\\ /)"'),
    GIT_SSH_VARIANT: 'simple',
  };
  expect((await hermesJson(repo, ['worktree', 'new'], { env })).head).toBe(tip);
});

const HOOKS = ['post-checkout', 'reference-transaction', 'post-index-change', 'pre-auto-gc'];

test('hooks, aliases, colour, pagers, diff programs and locale have no effect', async () => {
  const [hooks, marks] = [scratch(), scratch()];
  const trap = program(`touch "${marks}/$(basename "$0")"; exit 1`);
  for (const hook of HOOKS) cpSync(trap, join(hooks, hook));
  const config = {
    'core.hooksPath': hooks,
    'core.fsmonitor': trap,
    'core.pager': trap,
    'pager.log': trap,
    'diff.external': trap,
    'alias.status': `!${trap}`,
    'alias.worktree': `!${trap}`,
    'color.ui': 'always',
    'color.diff': 'always',
    'color.status': 'always',
    'column.ui': 'always',
    'core.abbrev': '5',
    'diff.noprefix': 'true',
    'diff.renames': 'copies',
    'diff.relative': 'true',
    'format.pretty': 'oneline',
    'log.decorate': 'full',
    'log.date': 'relative',
    'log.showSignature': 'true',
    'i18n.logOutputEncoding': 'UTF-16',
    'status.branch': 'true',
    'status.showStash': 'true',
    'branch.autoSetupMerge': 'always',
    'worktree.guessRemote': 'true',
    'safe.bareRepository': 'explicit',
  };
  const env = { LANGUAGE: 'de', LC_ALL: 'de_DE.UTF-8', GIT_EXTERNAL_DIFF: trap, GIT_PAGER: trap, GIT_TRACE: '1' };
  await expectUnaffected({ env, config });
  expect(readdirSync(marks)).toEqual(['post-checkout']);
});

test.skipIf(!hasConfigHooks)('of the hooks that are defined in config, only post-checkout runs', async () => {
  const marks = scratch();
  const config = Object.fromEntries(
    HOOKS.flatMap((event) => [
      [`hook.My.${event}.event`, event],
      [`hook.My.${event}.command`, program(`touch "${marks}/${event}"`)],
    ]),
  );
  await expectUnaffected({ config });
  expect(readdirSync(marks)).toEqual(['post-checkout']);

  const repo = makeRepo();
  for (const entry of Object.entries(config)) git(repo, 'config', ...entry);
  addTree(repo, 'by-git');
  expect(readdirSync(marks)).toContain('reference-transaction');
});

test.skipIf(!unprivileged())('read-only folders are removed and restored by a user whom modes bind', async () => {
  const repo = makeRepo();
  const trees = ['inner', 'whole'].map((name) => dirtyTree(repo, name));
  write(trees[0], { 'node_modules/cache/module/file': 'x', 'locked/deep/file': 'y' });
  execFileSync('chmod', ['-R', 'a-w', join(trees[0], 'node_modules'), join(trees[0], 'locked'), trees[1]]);
  const before = trees.map(stateOf);
  dueAtOnce();
  const cli = scratch();
  cpSync(dirname(bin), cli, { recursive: true });
  const own = (owner) => isRoot && execFileSync('chown', ['-Rh', owner, process.env.TEST_SCRATCH]);
  const [command, ...prefix] = unprivileged();
  const run = (...args) =>
    execa(command, [...prefix, process.execPath, join(cli, 'hermes.js'), 'worktree', ...args], { cwd: repo });

  own('65534:65534');
  expect((await run('prune')).stderr).not.toMatch(/warning|error/);
  expect(readdirSync(join(repo, '.worktrees'))).toEqual([]);
  for (const name of ['inner', 'whole']) await run('restore', name);
  own('0:0');
  expect(trees.map(stateOf)).toEqual(before);
  await expectTidy(repo);
});
