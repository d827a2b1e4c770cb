// A case is one tree's history. Several trees share a repository and a sweep, which is cheaper and lets them interfere.
// The long mode: HERMES_PROPERTY_RUNS=2000 [HERMES_PROPERTY_SEED=N] npx vitest run test/sweep/property.test.ts
// HERMES_PROPERTY_SHRINK=1 also reduces a failing case.
import { appendFileSync, cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pruneTrees, restoreTree } from '../../src/index.ts';
import { gitWith, sh } from '../fixtures/repos/archives.ts';
import { collectGarbage, git, makeRepo } from '../fixtures/repos/git.ts';
import { history, PRELUDE, START_FILES } from '../fixtures/repos/histories.ts';
import { isInTrunk, isOnRemote, unsavedIn } from '../fixtures/repos/oracle.ts';
import { dueAtOnce, filesIn, stateOf } from '../fixtures/repos/state.ts';
import { scratch } from '../fixtures/scratch.ts';

function setting(name, fallback) {
  const text = process.env[name];
  if (text && !/^[1-9]\d*$/.test(text)) throw new Error(`${name} must be a whole number, 1 or more, not "${text}".`);
  return text ? Number(text) : fallback;
}

const TREES = 4;
const QUICK_CASES = 24;
const CASES = setting('HERMES_PROPERTY_RUNS', QUICK_CASES);
const SEED = setting('HERMES_PROPERTY_SEED', 1);

function makeTemplate() {
  const template = scratch('template');
  const script = `mv "$1" main; git clone -q --bare --template= main remote.git; cd main
    mkdir .git/info; echo /.worktrees/ >.git/info/exclude; git update-ref refs/remotes/origin/main main`;
  sh(template, script, makeRepo({ files: START_FILES }));
  return template;
}

/** Plays every history in one shell, and returns the names of the trees. */
function play(repo, remote, histories) {
  const origin = `[remote "origin"]\nurl = ${remote}\nfetch = +refs/heads/*:refs/remotes/origin/*\n`;
  appendFileSync(join(repo, '.git/config'), origin);
  const names = histories.map((_, at) => `t${at}`);
  const script = names.flatMap((name, at) => [
    `branch=hermes/${name}; git -C "$main" worktree add -q -b $branch .worktrees/${name} || exit`,
    `cd "$main/.worktrees/${name}" || exit`,
    ...histories[at].map((step, number) => `id=${name}.${number}; ${step}`),
  ]);
  sh(repo, ['set +e; main=$PWD; export GIT_EDITOR=true', PRELUDE, ...script, 'true'].join('\n'));
  return names;
}

function observe(repo, name) {
  const path = join(repo, '.worktrees', name);
  const state = stateOf(path);
  const tip = state.status.find((line) => line.startsWith('# branch.oid')).slice(-40);
  const visited = readFileSync(join(repo, '.git/worktrees', name, 'logs/HEAD'), 'utf8').match(/(?<=^\w{40} )\w{40}/gm);
  return { name, path, state, tip, visited, unsaved: unsavedIn(path, state) };
}

const decisions = ({ sweep, branches }) => [
  sweep.map(({ name, action, reason }) => [name, action, reason]),
  branches.map(({ name, verdict }) => [name, verdict]),
];

/** Returns the sweep's entries. */
async function checkSweep(root, histories) {
  const [repo, remote] = [join(root, 'main'), join(root, 'remote.git')];
  const trees = play(repo, remote, histories).map((name) => observe(repo, name));
  const heads = git(repo, 'for-each-ref', '--format=%(refname:lstrip=2) %(objectname)', 'refs/heads').split('\n');
  const mainFiles = filesIn(repo, ['.git', '.worktrees']);

  const everything = filesIn(root, []);
  const predicted = await pruneTrees({ repo, dryRun: true });
  expect(filesIn(root, []), 'a dry run changes nothing').toEqual(everything);
  const report = await pruneTrees({ repo });
  expect(report.errors).toEqual([]);
  expect(decisions(report), 'a dry run predicts the real one').toEqual(decisions(predicted));
  expect(filesIn(repo, ['.git', '.worktrees']), 'the main checkout').toEqual(mainFiles);

  const left = git(repo, 'for-each-ref', '--format=%(refname:lstrip=2) %(objectname)', 'refs/heads').split('\n');
  for (const [name, tip] of heads.filter((line) => !left.includes(line)).map((line) => line.split(' '))) {
    expect(isInTrunk(repo, tip), `the deleted branch ${name} is in trunk`).toBe(true);
  }
  const removed = trees.filter(({ name, path, tip, unsaved }) => {
    const { action, reason } = report.sweep.find((entry) => entry.name === name);
    const goes = /^(archive-)?remove/.test(action);
    expect(action, reason).not.toBe('keep-unverified');
    expect(existsSync(path), `${name} after ${action}`).toBe(!goes);
    if (action.startsWith('remove')) {
      expect(unsaved, `${name} went without an archive`).toEqual([]);
      expect(action === 'remove' ? isInTrunk(repo, tip) : isOnRemote(remote, tip), `${name}: ${reason}`).toBe(true);
    }
    return goes;
  });

  if (removed.length > 0) {
    collectGarbage(repo);
    const visited = removed.flatMap((tree) => tree.visited).join('\n');
    expect(gitWith(repo, visited, 'cat-file', '--batch-check'), 'commits of the reflogs').not.toContain('missing');
  }
  for (const { name } of removed) await restoreTree(name, { repo });
  for (const { name, path, state } of trees) expect(stateOf(path), name).toEqual(state);
  return report.sweep;
}

const PROOF = /merged into trunk|squashed|rebased|rebase|a merge|revert|conflicts|changed|untracked|ignored|unmerged/;

test('a sweep leaves each tree untouched or exactly restorable, as its dry run said', {
  timeout: 120_000 + CASES * 10_000,
}, async () => {
  const template = makeTemplate();
  const entries = [];
  const histories = fc.array(history, { minLength: TREES, maxLength: TREES });
  const property = fc.asyncProperty(histories, fc.nat(7), async (all, dice) => {
    dueAtOnce(`archive_dirty: ${dice !== 3}`);
    const root = scratch('case');
    cpSync(template, root, { recursive: true });
    entries.push(...(await checkSweep(root, all)));
    rmSync(root, { recursive: true });
    if (entries.length % 100 === 0) process.stderr.write(`${entries.length} of ${CASES} cases passed\n`);
  });
  // Shrinking repeats the sweep hundreds of times, so it has to be asked for.
  const endOnFailure = !process.env.HERMES_PROPERTY_SHRINK;
  await fc.assert(property, {
    seed: SEED,
    numRuns: Math.ceil(CASES / TREES),
    endOnFailure,
    unbiased: true,
    includeErrorInReport: true,
  });

  const spread = new Map();
  const kinds = entries.map(({ action, reason }) => `${action} (${PROOF.exec(reason)?.[0] ?? reason})`);
  for (const kind of kinds.sort()) spread.set(kind, (spread.get(kind) ?? 0) + 1);
  const table = [...spread].map(([kind, count]) => `${String(count).padStart(6)}  ${kind}\n`).join('');
  const summary = `${entries.length} cases (tree histories) in ${entries.length / TREES} repositories, seed ${SEED}`;
  process.stderr.write(`${summary}\n${table}`);
  if (CASES >= 400 || (CASES >= QUICK_CASES && SEED === 1)) {
    const reached = ['remove', 'remove-keep-branch', 'archive-remove', 'keep-in-progress'];
    expect(
      entries.map(({ action }) => action),
      table,
    ).toEqual(expect.arrayContaining(reached));
  }
});
