/** What each lane has changed, uncommitted work included. New objects go to a throw-away folder, and no tree is touched. */

import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import pLimit from 'p-limit';
import { messageOf } from '../base/errors.js';
import { allSettled } from '../base/tasks.js';
import { type Change, readChanges } from '../git/changes.js';
import { copyIndex, stageFiles } from '../git/index-copy.js';
import { mergeBase } from '../git/merges.js';
import { composeCommit, reachable, readGraph, writeLoose } from '../git/objects.js';
import { type Registration, treeGit } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import type { GitOptions } from '../git/run.js';
import { readStatus } from '../git/status.js';
import { newestTipOf, tipsOf } from '../git/trunk.js';
import { landedPartsOf, readLanded } from '../worktree/landed.js';
import { isUnder } from '../worktree/patterns.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import { withScratch } from '../worktree/workspace.js';
import type { KnownLane, Overview } from './overview.js';
import type { Diffstat } from './record.js';

export interface Surveyed {
  lane: KnownLane;
  /** Its head, or a commit on top of that with its uncommitted work. */
  commit: string;
  /** Where the work begins that is its own, and has not landed. */
  from: string;
  /** Commits of it that trunk has under other names. */
  landed: string[];
  changes: Change[];
  /** What trunk has changed since the lane left it. */
  trunkChanges: Change[];
  /** Commits that it has and trunk lacks, and the other way round. */
  ahead: number;
  behind: number;
}

export interface Survey {
  repo: Repository;
  /** The local trunk, unless that is only behind the remote's. */
  tip: string | undefined;
  lanes: Surveyed[];
  /** Lanes that could not be looked at, with the cause. */
  errors: string[];
  /** Lets a git call see the throw-away objects. */
  inLab: GitOptions;
  commit(tree: string, parents: readonly string[]): string;
}

/** Later than any real commit, since git takes a parent to be older than its child. */
const TRIAL_TIME = Date.UTC(2099, 0);

const AT_ONCE = 2 * Math.min(4, os.availableParallelism());

export async function readDiffstat(repo: Repository, from: string, to: string): Promise<Diffstat> {
  const [changes = []] = await readChanges(repo.git, [{ from, to }]);
  return diffstatOf(changes);
}

export function diffstatOf(changes: readonly Change[]): Diffstat {
  const total = (key: 'added' | 'deleted'): number => changes.reduce((sum, change) => sum + change[key], 0);
  return { files: changes.length, added: total('added'), deleted: total('deleted') };
}

export function withSurvey<T>(
  repo: Repository,
  { trunk }: Pick<Overview, 'trunk'>,
  lanes: readonly KnownLane[],
  use: (survey: Survey) => Promise<T>,
): Promise<T> {
  return withScratch(os.tmpdir(), async (dir) => {
    const objects = path.join(repo.commonDir, 'objects').replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');
    fs.mkdirSync(path.join(dir, 'objects', 'info'), { recursive: true });
    fs.writeFileSync(path.join(dir, 'objects', 'info', 'alternates'), `"${objects}"\n`);
    const inLab = {
      env: { GIT_OBJECT_DIRECTORY: path.join(dir, 'objects') },
      config: ['core.fsync=none', 'core.splitIndex=false'],
    };
    const commit = (tree: string, parents: readonly string[]): string => {
      // With a fixed time, the same files give the same commit, by which a trial merge is remembered.
      const { oid, bytes } = composeCommit(repo.objectFormat, { tree, parents, message: 'trial', at: TRIAL_TIME });
      writeLoose(dir, oid, bytes);
      return oid;
    };
    const started = lanes.flatMap((lane) => (lane.head ? { lane, head: lane.head } : []));
    const [tip, graph] = await Promise.all([
      trunk && newestTipOf(repo, trunk),
      trunk &&
        readGraph(
          repo.git,
          started.map(({ head }) => head),
          tipsOf(trunk),
        ),
    ]);

    const errors: string[] = [];
    const ledger = readLanded(repo);
    const limit = pLimit(AT_ONCE);
    const look = async (
      lane: KnownLane,
      head: string,
    ): Promise<(Omit<Surveyed, 'changes' | 'trunkChanges' | 'behind'> & { fork: string })[]> => {
      try {
        const start = lane.record?.base?.commit ?? (lane.tree && readTreeRecord(lane.tree.adminDir).base);
        const own = graph ? reachable(graph, [head]) : undefined;
        const edges = new Set([...(own ?? [])].flatMap((one) => graph?.get(one) ?? []).filter((one) => !own?.has(one)));
        const fork =
          !own || !tip
            ? (start ?? head)
            : own.size === 0
              ? head
              : edges.size === 1
                ? [...edges][0]
                : await mergeBase(repo.git, head, tip);
        if (!fork) throw new Error('it shares no history with trunk that this clone has');
        const parents = new Map([...(own ?? [])].map((one) => [one, graph?.get(one) ?? []]));
        const landed = tip ? (await landedPartsOf(repo, ledger, parents, head, tip)).hidden : [];
        const needed = lane.record?.needs.length && start && own?.has(start) && edges.size === 1 ? start : undefined;
        const [cut] = landed.length === 1 && edges.size === 1 ? landed : [];
        const from = cut && !(needed && reachable(parents, [needed]).has(cut)) ? cut : (needed ?? fork);
        const tree = lane.tree?.folder === 'linked' ? await uncommittedTree(repo, lane.tree, dir, inLab) : undefined;
        const ahead = (own?.size ?? 0) - reachable(parents, landed).size;
        return [{ lane, fork, from, landed, ahead, commit: tree ? commit(tree, [head]) : head }];
      } catch (error) {
        errors.push(`${lane.name}: ${messageOf(error)}`);
        return [];
      }
    };
    const found = (await allSettled(started.map(({ lane, head }) => limit(look, lane, head)))).flat();
    const forks = [...new Set(found.map(({ fork }) => fork))];
    const ranges = [
      ...found.map(({ from, commit }) => ({ from, to: commit })),
      ...forks.map((from) => ({ from, to: tip ?? from })),
    ];
    const commitsSince = async (fork: string): Promise<number> =>
      !tip || fork === tip ? 0 : Number(await repo.git.line(['rev-list', '--count', tip, `^${fork}`, '--']));
    const [changes, behind] = await Promise.all([readChanges(repo.git, ranges, inLab), limit.map(forks, commitsSince)]);
    const surveyed = found.map(({ fork, ...one }, at) => ({
      ...one,
      behind: behind[forks.indexOf(fork)] ?? 0,
      changes: changes[at] ?? [],
      trunkChanges: changes[found.length + forks.indexOf(fork)] ?? [],
    }));
    return use({ repo, tip, lanes: surveyed, errors, inLab, commit });
  });
}

/** The tree object that committing everything would give, made in a copy of the index. `undefined` if it is clean. */
async function uncommittedTree(
  repo: Repository,
  tree: Registration,
  dir: string,
  inLab: GitOptions,
): Promise<string | undefined> {
  const git = treeGit(repo, tree);
  const { changed, untracked } = await readStatus(git, { untracked: 'all' });
  if (changed.length + untracked.length === 0) return undefined;
  const included = new Set(readTreeRecord(tree.adminDir).included);
  const files = [...changed, ...untracked.filter((file) => !file.endsWith('/') && !isUnder(included, file))];
  const options = copyIndex(tree.adminDir, dir, inLab);
  await stageFiles(git, files, options);
  return git.line(['write-tree'], options);
}
