/** A person's way into a lane's tree. A visit is no part of the lane: it is not recorded, and the tree is not judged after it. */

import { HermesError } from '../base/errors.js';
import { shellWord } from '../base/text.js';
import { locate, type Registration } from '../git/registrations.js';
import { holdWhileAlive } from '../worktree/holds.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { findLane, type KnownLane, type Overview } from './overview.js';

export type LaneWithTree = KnownLane & { tree: Registration };

const hasTree = (lane: KnownLane): lane is LaneWithTree => lane.tree?.folder === 'linked';

/** Each tree once, by name. A best-of-N lane shares its tree with its best attempt, and stands for both. */
export function lanesWithTrees({ lanes }: Overview): LaneWithTree[] {
  const present = lanes.filter(hasTree);
  const lent = new Set(present.filter(({ name, tree }) => name !== tree.name).map(({ tree }) => tree.name));
  return present.filter(({ name }) => !lent.has(name)).sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function findLaneWithTree(overview: Overview, wanted: string): LaneWithTree {
  const lane = findLane(overview, wanted);
  if (hasTree(lane)) return lane;
  const { name, tree, record, branch, head } = lane;
  if (tree)
    throw new HermesError('not-found', `The tree of ${name} is no longer at ${tree.path}.`, {
      hint: 'See `hermes worktree list`.',
    });
  const hint =
    record?.queue && branch && head
      ? `\`hermes worktree new --branch ${shellWord(branch)}\` makes one.`
      : record?.tree_id && `\`hermes worktree restore ${shellWord(record.tree)}\` brings back one that was removed.`;
  throw new HermesError('not-found', `${name} has no tree here.`, { hint });
}

/** Keeps the tree from every removal until `work` has ended, or this process has. `reason` is shown by `worktree list`. */
export async function whileVisiting<T>(
  { repo }: Workspace,
  tree: Registration,
  reason: string,
  work: () => Promise<T>,
): Promise<T> {
  // No removal is half way while this lock is held, and any later one will see the hold.
  const letGo = await withLock(repo, 'removal', () => {
    const now = locate(repo, tree.adminDir);
    if (now?.folder === 'linked' && now.path === tree.path) return holdWhileAlive(tree.adminDir, reason);
    throw new HermesError('not-found', `${tree.name} was removed by another process.`);
  });
  return work().finally(letGo);
}
