import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { pruneTrees } from '../../src/index.ts';
import { bin } from '../fixtures/cli.ts';
import { dueTree, sh, withGitShim } from '../fixtures/repos/archives.ts';
import { addTree, age, makeRepo } from '../fixtures/repos/git.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

test('a deep edit or a commit makes a tree young, and a refreshed index does not', async () => {
  const repo = makeRepo();
  const scripts = {
    commit: 'git commit -q --allow-empty -m Now',
    edit: 'echo more >>src/app.txt',
    status: 'git status',
  };
  for (const [name, script] of Object.entries(scripts)) sh(age(addTree(repo, name), 100), script);
  const { sweep } = await pruneTrees({ repo, dryRun: true });
  expect(sweep.map(({ action }) => action)).toEqual(['skip-young', 'skip-young', 'remove']);
});

test.for([
  ['a file', 'cp -p .env ../was; echo KEY=2 >.env; touch -r ../was .env; rm ../was'],
  ['the index', '"$git" update-index --chmod=+x README.md'],
])('a change to %s after the archive was made keeps the tree', async ([, script]) => {
  const { repo, tree } = dueTree();
  write(tree, { '.env': 'KEY=1\n' });
  const once = join(scratch(), 'once');
  const shim = `case "$*" in *update-ref*) mkdir '${once}' 2>/dev/null && (cd '${tree}'; ${script});; esac`;
  const { sweep } = await withGitShim(shim, () => pruneTrees({ repo }));
  expect(sweep).toMatchObject([{ action: 'keep-changed' }]);
});

const canMount = spawnSync('unshare', ['-rm', 'mount', '--bind', '.', '.']).status === 0;

test.runIf(canMount)('a folder that is mounted inside keeps the tree, even from --discard', () => {
  const { repo, tree } = dueTree();
  const shared = write(scratch(), { data: 'kept' });
  const script =
    'mkdir "$1/node_modules"; mount --bind "$2" "$1/node_modules"; "$3" "$4" worktree remove work --discard';
  const args = ['-rm', 'sh', '-ec', script, 'sh', tree, shared, process.execPath, bin];
  expect(spawnSync('unshare', args, { cwd: repo, encoding: 'utf8' }).stderr).toContain('mounted at node_modules');
  expect(read(shared, 'data')).toBe('kept');
});
