import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findLaneConflicts, listLanes } from '../../src/index.ts';
import { addTree, commit, git, lines, makeRepo, squash } from '../fixtures/repos/git.ts';
import { write } from '../fixtures/scratch.ts';

const brief = (clashes) => clashes.map(({ lanes, files }) => `${lanes.join(' ')}: ${files.join()}`);
const app = (edits) => ({ 'src/app.txt': lines(edits) });
const filesOf = (dir) => readdirSync(dir, { recursive: true }).map((name) => [name, statSync(join(dir, name)).mtimeMs]);

test('real merges tell conflicts from overlaps, uncommitted work counts, and nothing is written', async () => {
  const repo = makeRepo();
  commit(addTree(repo, 'a'), app({ 1: 'a', 10: 'a' }));
  write(addTree(repo, 'b'), { ...app({ 1: 'b' }), 'new\n.txt': 'b\n' });
  commit(addTree(repo, 'c'), app({ 10: 'c' }));
  write(addTree(repo, 'd'), { 'new\n.txt': 'd\n', 'README.md': 'd\n' });
  commit(addTree(repo, 'e'), { 'own.txt': '' });
  addTree(repo, 'idle');
  commit(repo, { 'README.md': 'trunk\n' });
  const before = filesOf(repo);
  const { conflicts, overlaps, order } = await findLaneConflicts({ repo });
  expect(brief(conflicts)).toEqual(['d main: README.md', 'a b: src/app.txt', 'a c: src/app.txt', 'b d: new\n.txt']);
  expect([brief(overlaps), order]).toEqual([['b c: src/app.txt'], ['e', 'b', 'c', 'a', 'd']]);
  expect((await listLanes({ repo })).lanes[1]).toMatchObject({
    name: 'b',
    state: 'idle',
    conflicts: ['a', 'd'],
    diffstat: { files: 2, added: 2, deleted: 1 },
  });
  expect(filesOf(repo)).toEqual(before);
});

test("trunk's changes are not blamed on a newer lane, and a lane that has landed is left out", async () => {
  const repo = makeRepo();
  commit(addTree(repo, 'old'), { ...app({ 20: 'old' }), 'README.md': 'old\n' });
  commit(addTree(repo, 'landed'), { 'README.md': 'landed\n' });
  squash(repo, 'hermes/landed');
  commit(addTree(repo, 'new'), app({ 1: 'new' }));
  const { conflicts, overlaps, order } = await findLaneConflicts({ repo });
  expect([brief(conflicts), brief(overlaps), order]).toEqual([
    ['old main: README.md'],
    ['new old: src/app.txt'],
    ['new', 'old'],
  ]);
});

test('lanes with no path in common conflict over a renamed folder, or a file in place of a folder', async () => {
  const repo = makeRepo({ files: { 'p/q/deep.txt': lines() } });
  const moved = addTree(repo, 'moved');
  git(moved, 'mv', 'p', 'r');
  commit(addTree(repo, 'adds'), { 'p/more.txt': 'more\n' });
  commit(addTree(repo, 'file'), { docs: 'a file\n' });
  const folder = addTree(repo, 'folder');
  write(folder, { 'docs/page': 'a page\n' });
  rmSync(join(folder, 'README.md'));
  expect((await findLaneConflicts({ repo })).conflicts.map(({ lanes }) => lanes.join())).toEqual([
    'adds,moved',
    'file,folder',
  ]);
});

test('a lane that conflicts with trunk is not said to conflict with those that edit another part of that file', async () => {
  const repo = makeRepo();
  for (const [name, line] of Object.entries({ landed: 1, stuck: 1, far: 20, rival: 1 }))
    commit(addTree(repo, name), app({ [line]: name }));
  squash(repo, 'hermes/landed');
  commit(addTree(repo, 'newer'), app({ 1: 'landed', 10: 'newer' }));
  const { conflicts } = await findLaneConflicts({ repo });
  expect(brief(conflicts).sort()).toEqual([
    'rival main: src/app.txt',
    'rival stuck: src/app.txt',
    'stuck main: src/app.txt',
  ]);
});
