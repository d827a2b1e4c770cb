/** What others have pushed to a lane's branch is taken in first, and never overwritten. */
import type { Drivers } from '../drivers/drivers.js';
import { isAncestor, isKnownAncestor, mergeBase } from '../git/merges.js';
import { changeRefs, HEADS } from '../git/refs.js';
import { hasSynced, syncLane } from '../land/sync.js';
import { findLane, type KnownLane, readOverview } from '../lane/overview.js';
import type { LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { fetchBranches, remoteBranchOf } from '../publish/destination.js';
import type { Workspace } from '../worktree/workspace.js';

export type RecordedLane = KnownLane & { record: LaneRecord };

export async function reread(workspace: Workspace, name: string): Promise<RecordedLane> {
  const lane = findLane(await readOverview(workspace), name);
  if (!lane.record) throw new Error(`${name} has no record any more`);
  return lane as RecordedLane;
}

/** Its work does not fit with what is on the remote. */
export class NotTakenIn extends Error {}

/** A sweep removes a tree and its branch once all of that is pushed. */
export async function withItsBranch(workspace: Workspace, lane: RecordedLane): Promise<RecordedLane> {
  const { head, pin, record } = lane;
  if (head || pin || !record.pushed || record.pushed !== record.head || record.state === 'landed') return lane;
  await changeRefs(workspace.repo.git, [{ create: HEADS + record.branch, oid: record.pushed }]);
  return reread(workspace, lane.name);
}

/** Whether the remote has only what we pushed ourselves, and the lane has since left that behind on purpose. */
async function isOursToReplace(
  { repo: { git } }: Workspace,
  { record, head }: RecordedLane,
  tip: string,
): Promise<boolean> {
  const { pushed, pull, following, branch } = record;
  if (tip !== pushed || pull?.is_adopted) return false;
  if (following?.ended === 'merged') return true;
  if (pull?.theirs && !(await isKnownAncestor(git, pull.theirs, head ?? ''))) return false;
  return (await git.lines(['rev-list', '--walk-reflogs', HEADS + branch, '--'])).includes(tip);
}

/** Afterwards the lane's head can be pushed, replacing `replacing` if that is given. `fix` hands a conflict to its agent. */
export async function takeIn(
  drivers: Drivers,
  remote: string,
  lane: RecordedLane,
  { fix, signal }: { fix?: boolean; signal?: AbortSignal },
): Promise<{ tip?: string; replacing?: string; tookIn?: boolean }> {
  const [{ workspace }, { record }, head] = [drivers, lane, lane.head ?? ''];
  const [{ repo }, branch, { pushed, pull }] = [workspace, remoteBranchOf(record), record];
  const tip = (await fetchBranches(repo, remote, [branch], signal)).get(branch);
  if (!tip) return {};
  const isRewritten =
    pushed !== undefined &&
    !(await isKnownAncestor(repo.git, pushed, tip)) &&
    (await isKnownAncestor(repo.git, pushed, head));
  if (!isRewritten && (await isAncestor(repo.git, tip, head))) {
    // Somebody may have pulled it with git.
    if (pull && tip !== pushed)
      addEvents(workspace, record, { type: 'published', pushed: tip, pull: { ...pull, theirs: tip } });
    return { tip };
  }
  if (await isOursToReplace(workspace, lane, tip)) return { tip, replacing: tip };
  const shared = pushed || pull ? undefined : await mergeBase(repo.git, tip, head);
  const isGiven = record.branch !== repo.branchPrefix + record.tree && record.kind !== 'batch';
  if (!pushed && !pull && !isGiven && (!shared || (await isAncestor(repo.git, shared, record.base?.commit ?? head))))
    throw new NotTakenIn(`${remote} has a branch ${branch} with other work. Delete or rename that`);
  const target = { trunk: `the remote's ${branch}`, tip, overview: await readOverview(workspace), isItsOwn: true };
  // To merge a branch that was rewritten would bring back what its author dropped.
  const synced = await syncLane(
    drivers,
    lane,
    isRewritten ? { ...target, rewrote: pushed } : target,
    isRewritten ? { strategy: 'rebase', signal } : { fix, signal },
  );
  signal?.throwIfAborted();
  if (!hasSynced(synced)) throw new NotTakenIn(`what was pushed to ${branch} cannot be taken in: ${synced.reason}`);
  addEvents(workspace, (await reread(workspace, lane.name)).record, {
    type: 'published',
    pushed: tip,
    pull: pull && { ...pull, theirs: tip },
  });
  return { tip, tookIn: true };
}
