/** What a merge on the forge means here. After a squash, git alone cannot tell which commits trunk has. */
import type { Drivers } from '../drivers/drivers.js';
import type { PullRequest } from '../forge/forge.js';
import { baseRemoteOf } from '../forge/locate.js';
import { isKnownAncestor } from '../git/merges.js';
import { hasSynced, syncLane } from '../land/sync.js';
import { readOverview } from '../lane/overview.js';
import type { LaneRecord } from '../lane/record.js';
import { fetchBranches } from '../publish/destination.js';
import { readLanded, writeLanded } from '../worktree/landed.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { NotTakenIn, type RecordedLane } from './take-in.js';

/** Fetches the base, so that the judge can prove the merge, and notes which commits that holds. Returns the base's tip. */
export async function noteMerged(
  { repo }: Workspace,
  { pushed, base }: LaneRecord,
  { mergeCommit: as, head, base: branch }: PullRequest,
): Promise<string | undefined> {
  const tip = (await fetchBranches(repo, baseRemoteOf(repo) ?? '', [branch])).get(branch);
  if (!as || !pushed || !base) return tip;
  if (pushed !== head.commit && !(await isKnownAncestor(repo.git, pushed, head.commit))) return tip;
  const range = [pushed, `^${base.commit}`];
  const commits = await repo.git.lines(['rev-list', '--ignore-missing', '--first-parent', ...range, '--']);
  if (commits.length > 0)
    await withLock(repo, 'land', async () =>
      writeLanded(repo, [...readLanded(repo).filter((one) => one.as !== as), { as, commits }]),
    );
  return tip;
}

/** Moves a lane onto the base that has its merged pull request, so that the next one holds only its later work. */
export async function goOnAfterMerge(
  drivers: Drivers,
  lane: RecordedLane,
  merged: PullRequest,
  { fix, signal }: { fix?: boolean; signal?: AbortSignal },
): Promise<void> {
  const { workspace } = drivers;
  const tip = await noteMerged(workspace, lane.record, merged);
  if (lane.head === lane.record.pushed) throw new Error('it has landed');
  if (!tip) return;
  const target = { trunk: merged.base, tip, overview: await readOverview(workspace) };
  const synced = await syncLane(drivers, lane, target, { fix, signal });
  signal?.throwIfAborted();
  if (!hasSynced(synced)) throw new NotTakenIn(`#${merged.number} is merged, and ${synced.reason}`);
  if (synced.head === tip) throw new Error('it has landed');
}
