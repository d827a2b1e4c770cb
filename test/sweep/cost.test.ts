// What the work costs, counted in processes rather than timed.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { createTree, listTrees, pruneTrees, sweepTrees } from '../../src/index.ts';
import { hermes, until } from '../fixtures/cli.ts';
import { gitWith, sh, withGitShim } from '../fixtures/repos/archives.ts';
import { addTree, branches, commit, git, lines, makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce } from '../fixtures/repos/state.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

async function gitCalls(work) {
  const log = join(write(scratch(), { log: '' }), 'log');
  await withGitShim(`echo >>'${log}'`, work);
  return read(log).length;
}

/** Branches of two commits each, with upstreams: unmerged, squashed, and squashed among other edits, in turn. */
function withBranches(amount) {
  const names = Array.from({ length: amount }, (_, at) => `topic-${at}`);
  const repo = makeRepo({ files: Object.fromEntries(names.map((name) => [name, lines()])) });
  const step = (ref, from, file, text) =>
    `commit refs/heads/${ref}\ncommitter T <t@example.invalid> 1700000000 +0000\ndata 0\n${from && `from ${from}\n`}` +
    `M 100644 inline ${file}\ndata ${text.length}\n${text}\n`;
  const stream = names.flatMap((name, at) => [
    step(name, 'refs/heads/main', name, lines({ 2: 'draft' })),
    step(name, '', name, lines({ 2: 'done' })),
    step('main', '', name, lines([{ 20: 'other' }, { 2: 'done' }, { 2: 'done', 20: 'other' }][at % 3])),
  ]);
  gitWith(repo, `reset refs/heads/main\nfrom refs/heads/main^0\n${stream.join('')}`, 'fast-import', '--quiet');
  git(repo, 'reset', '-q', '--hard');
  const sections = names.map((name) => `[branch "${name}"]\n\tremote = .\n\tmerge = refs/heads/main\n`);
  return write(repo, { '.git/config': read(repo, '.git/config') + sections.join('') });
}

test('three times the branches take no more git processes to list, or to delete', async () => {
  const counts = [];
  for (const amount of [192, 576]) {
    const repo = withBranches(amount);
    counts.push([await gitCalls(() => listTrees({ repo })), await gitCalls(() => pruneTrees({ repo }))]);
    expect(branches(repo)).toHaveLength(amount / 3 + 1);
    expect(read(repo, '.git/config').match(/\[branch /g)).toHaveLength(amount / 3);
  }
  expect(counts[1]).toEqual(counts[0]);
});

test('each further tree costs at most 2 processes to list, none to dismiss as young, and 25 to archive', async () => {
  const costs = [];
  for (const amount of [2, 8]) {
    const repo = makeRepo();
    for (let at = 0; at < amount; at++) {
      const tree = addTree(repo, `tree-${at}`);
      commit(tree, { [`file-${at}`]: 'committed' });
      write(tree, { 'README.md': 'edited', 'notes.txt': `${at}` });
    }
    const home = scratch();
    const list = await gitCalls(() => listTrees({ repo, home }));
    const young = await gitCalls(() => sweepTrees({ repo, home }));
    dueAtOnce();
    costs.push({ list, young, archive: await gitCalls(() => pruneTrees({ repo })) });
    expect(readdirSync(join(repo, '.worktrees'))).toEqual([]);
  }
  const each = (job) => (costs[1][job] - costs[0][job]) / 6;
  expect(each('list')).toBeLessThanOrEqual(2);
  expect(each('young')).toBe(0);
  expect(each('archive')).toBeLessThanOrEqual(25);
});

test('a launch does not wait for the checkout of another', async () => {
  const repo = makeRepo();
  const dir = scratch();
  const stall = `case "$*" in */slow*read-tree*) touch '${dir}/stalled'; until [ -e '${dir}/go' ]; do sleep 0.05; done;; esac`;
  await withGitShim(stall, async () => {
    const slow = createTree({ repo, name: 'slow' });
    await until(() => existsSync(join(dir, 'stalled')));
    expect(existsSync((await createTree({ repo, name: 'quick' })).path)).toBe(true);
    write(dir, { go: '' });
    await slow;
  });
});

test.for(['finishes', 'is killed'])('a run ends before its files are deleted, and the deleter %s', async (how) => {
  const repo = makeRepo();
  const dir = scratch();
  const ending = how === 'finishes' ? `exec '${sh('.', 'command -v rm').trim()}' "$@"` : 'kill -9 $PPID';
  write(dir, { rm: `#!/bin/sh\nuntil [ -e '${dir}/go' ]; do sleep 0.05; done\n${ending}\n` });
  sh(dir, 'chmod +x rm');
  const fill = 'mkdir node_modules; cd node_modules; seq 600 | xargs touch';
  const result = await hermes(repo, ['-w', '--', 'sh', '-c', fill], { env: { PATH: `${dir}:${process.env.PATH}` } });
  const trash = join(repo, '.worktrees/.trash');
  const left = readdirSync(trash, { recursive: true });
  write(dir, { go: '' });
  expect([result.exitCode, branches(repo)]).toEqual([0, ['main']]);
  expect(left.length).toBeGreaterThan(600);
  await vi.waitFor(async () => {
    if (how !== 'finishes') await sweepTrees({ repo });
    expect(existsSync(trash)).toBe(false);
  }, 60_000);
});
