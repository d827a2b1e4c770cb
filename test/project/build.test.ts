import { symlinkSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { buildModule } from '../../scripts/build.mjs';
import { bin } from '../fixtures/cli.ts';
import { sh } from '../fixtures/repos/archives.ts';
import { addTree, age, makeRepo } from '../fixtures/repos/git.ts';
import { scratch, write } from '../fixtures/scratch.ts';

/** Each gives the arguments with which Node prints what a prune would do. */
const programs = {
  CLI: async () => [bin, 'worktree', 'prune', '--dry-run', '--json'],
  async library() {
    const dir = scratch();
    symlinkSync(join(import.meta.dirname, '../../node_modules'), join(dir, 'node_modules'));
    await buildModule('src/index.ts', join(dir, 'lib'));
    const use = `import { pruneTrees } from './lib/index.js'; console.log(JSON.stringify(await pruneTrees({ dryRun: true })));`;
    return [join(write(dir, { 'use.mjs': use }), 'use.mjs')];
  },
};

test.runIf(availableParallelism() > 1).for(Object.keys(programs))(
  'the built %s walks large trees in threads',
  async (name) => {
    const repo = makeRepo();
    // Up to four are walked at once, and only those after them in threads.
    const trees = ['a', 'b', 'c', 'd', 'e'].map((tree) => addTree(repo, tree));
    for (const tree of trees) sh(tree, 'mkdir node_modules; cd node_modules; seq 3100 | xargs touch');
    for (const tree of trees) age(tree, 100);
    const watch = `process.on('worker', (worker) => worker.once('message', () => console.error('answered')));`;
    const preload = join(write(scratch(), { 'watch.cjs': watch }), 'watch.cjs');
    const { stdout, stderr } = await execa(process.execPath, ['--require', preload, ...(await programs[name]())], {
      cwd: repo,
    });
    expect(stderr).toContain('answered');
    expect(JSON.parse(stdout).sweep.map(({ action }) => action)).toEqual(trees.map(() => 'remove'));
  },
);
