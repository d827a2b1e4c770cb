/** The same work at the usual size and at ten times that, with the peak memory of our own process. */
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { expectCount, type Lab, type Timed } from './lab.js';
import { addTrees, numbered, synthetic } from './repos.js';
import { checkListing } from './rows.js';

export interface Cost {
  seconds: number;
  peakMb: number;
}

export interface ScaleRow {
  id: string;
  /** At the larger size. */
  work: string;
  prepare(lab: Lab, times: number): Promise<() => Promise<Cost>>;
}

export async function measured(lab: Lab, repo: string, args: string[]): Promise<Timed & Cost> {
  const [probe, result] = [path.join(lab.dir, 'probe.cjs'), path.join(lab.dir, 'peak')];
  const note = `require('fs').writeFileSync(${JSON.stringify(result)}, String(process.resourceUsage().maxRSS))`;
  fs.writeFileSync(probe, `delete process.env.NODE_OPTIONS; process.on('exit', () => ${note});`);
  await lab.settle();
  const timed = await lab.hermes(repo, args, { NODE_OPTIONS: `--require ${JSON.stringify(probe)}` });
  return { ...timed, peakMb: Number(fs.readFileSync(result, 'utf8')) / 1024 };
}

function listing(lab: Lab, repo: string, wanted: { trees?: number; branches?: number }): () => Promise<Cost> {
  return async () => {
    lab.resetHome();
    const cost = await measured(lab, repo, ['worktree', 'list', '--json']);
    checkListing(cost.stdout, wanted);
    return cost;
  };
}

/** Removes and restores a tree of files that compress by half. Half of them are untracked, and half ignored. */
function archiving(files: number, bytes: number): ScaleRow['prepare'] {
  return async (lab, times) => async () => {
    const { repo } = synthetic(lab, 'repo', { files: 100 });
    const tree = (await lab.hermes(repo, ['worktree', 'new', 'big'])).stdout.trim();
    fs.writeFileSync(path.join(tree, '.gitignore'), '*.db\n');
    for (const [at, name] of numbered('data', files * times).entries()) {
      fs.writeFileSync(path.join(tree, `${name}.${at % 2 ? 'db' : 'txt'}`), randomBytes(bytes / 2).toString('hex'));
    }
    const remove = await measured(lab, repo, ['worktree', 'remove', 'big']);
    const restore = await measured(lab, repo, ['worktree', 'restore', 'big']);
    expectCount(
      'restored files',
      fs.readdirSync(tree).filter((name) => name.startsWith('data-')).length,
      files * times,
    );
    lab.run('/', 'rm', ['-rf', repo]);
    lab.resetHome();
    return { seconds: remove.seconds + restore.seconds, peakMb: Math.max(remove.peakMb, restore.peakMb) };
  };
}

export const SCALE_ROWS: ScaleRow[] = [
  {
    id: 'scale-trees',
    work: '`worktree list`, 500 trees of 1,000 files',
    async prepare(lab, times) {
      const fixture = synthetic(lab, 'repo', { files: 1000, commits: 100 * times, branches: 50 * times });
      await addTrees(lab, fixture);
      return listing(lab, fixture.repo, { trees: 50 * times });
    },
  },
  {
    id: 'scale-branches',
    work: '`worktree list`, 5,000 branches along 100,000 trunk commits',
    async prepare(lab, times) {
      const { repo } = synthetic(lab, 'repo', { files: 3000, commits: 10_000 * times, branches: 500 * times });
      return listing(lab, repo, { branches: 500 * times });
    },
  },
  {
    id: 'scale-bytes',
    work: '`remove`, then `restore`: 1 GB unsaved, in 100 files',
    prepare: archiving(10, 10_000_000),
  },
  { id: 'scale-files', work: 'The same, in 100,000 files', prepare: archiving(10_000, 10_000) },
];
