/** `hermes pr`: commits, checks and pushes a lane, and opens or updates its pull request. */

import path from 'node:path';
import { messageOf } from '../base/errors.js';
import type { Drivers } from '../drivers/drivers.js';
import { checkNow, commitNow } from '../follow-up/actions.js';
import { checksOf, isAtWork } from '../follow-up/continue.js';
import type { Repository } from '../git/repository.js';
import { followingReset } from '../lane/following.js';
import { findLane, findLanes, type KnownLane, needsOf, type Overview, readOverview } from '../lane/overview.js';
import { readRecord } from '../lane/read-log.js';
import { hasCommits, type LaneEvent } from '../lane/record.js';
import { readUnsavedWork } from '../lane/uncommitted.js';
import { hasPassedOnHead } from '../lane/verified.js';
import { addEvents } from '../lane/write-log.js';
import { withMutex } from '../process/mutex.js';
import { type Destination, findDestination, pushLane, remoteBranchOf } from '../publish/destination.js';
import { type Opening, openPullRequest } from '../publish/open.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import { goOnAfterMerge } from './merged.js';
import { NotTakenIn, type RecordedLane, reread, takeIn, withItsBranch } from './take-in.js';

export interface Publishing extends Opening {
  /** Shell commands, in place of the lane's check. */
  check?: readonly string[];
  /** Hand a conflict with what others have pushed to the lane's agent. */
  fix?: boolean;
  signal?: AbortSignal;
}

export interface Published {
  name: string;
  /** `unchanged`: it has no commits. `failed`: its work is not fit to be pushed. `blocked`: something else is in the way. */
  status: 'opened' | 'updated' | 'unchanged' | 'failed' | 'blocked';
  reason: string | null;
  head: string | null;
  number: number | null;
  url: string | null;
}

export class NotFit extends Error {}

/** One process at a time changes a lane's pull request. With `waitMs` it throws a `busy` error. */
export const withPullRequestLock = <T>(
  repo: Repository,
  name: string,
  work: () => Promise<T>,
  waitMs?: number,
): Promise<T> => withMutex(path.join(repo.stateDir, 'locks', `pull-request-${name}`), work, waitMs);

async function committed(drivers: Drivers, name: string, signal?: AbortSignal): Promise<RecordedLane> {
  const { workspace } = drivers;
  let lane = findLane(await readOverview(workspace), name);
  if (lane.record) lane = await withItsBranch(workspace, lane as RecordedLane);
  const { record, tree, head } = lane;
  const hasUnsaved = tree && (await readUnsavedWork(workspace.repo, record, tree)).length > 0;
  if (record?.state === 'landed' && (!head || head === record.head) && !hasUnsaved) throw new Error('it has landed');
  if (!record || head !== record.head || hasUnsaved) await commitNow(drivers, lane, { signal });
  const now = await reread(workspace, name);
  // A tree of `worktree new --pr`.
  const pull = now.tree && !now.record.pull && readTreeRecord(now.tree.adminDir).pull;
  if (pull)
    addEvents(workspace, now.record, {
      type: 'published',
      pull_request: pull.url,
      pull: { ...pull, is_adopted: true },
    });
  return now;
}

async function checked(
  drivers: Drivers,
  lane: RecordedLane,
  { check: given, signal }: Publishing,
): Promise<RecordedLane> {
  const check = given ?? (await checksOf(drivers.workspace, lane));
  if (
    check.length === 0 ||
    (!given && hasPassedOnHead(lane) && lane.record.check?.command === drivers.redact(check.at(-1) ?? ''))
  )
    return lane;
  const { error } = await checkNow(drivers, lane, { check, signal });
  signal?.throwIfAborted();
  if (error) throw error;
  const now = await reread(drivers.workspace, lane.name);
  if (!hasPassedOnHead(now)) throw new NotFit(now.record.reason ?? 'it changed during its check');
  return now;
}

/** The caller holds the lane's pull-request lock. Returns nothing if the lane has no commits. */
export async function pushChecked(
  drivers: Drivers,
  { remote: usual }: Destination,
  name: string,
  options: Publishing,
): Promise<RecordedLane | undefined> {
  const { workspace } = drivers;
  const first = await committed(drivers, name, options.signal);
  if (!hasCommits(first.record) && !first.record.pull) return undefined;
  const [remote, trunk] = [first.record.pull?.remote ?? usual, (await readOverview(workspace)).trunk?.branch];
  if (remoteBranchOf(first.record) === trunk && !first.record.pull?.is_adopted)
    throw new Error(`its branch is ${trunk}`);
  const { tip, replacing } = await takeIn(drivers, remote, first, options);
  const lane = await checked(drivers, await reread(workspace, name), options);
  const { record } = lane;
  if (record.head !== tip) await pushLane(workspace, remote, record, replacing);
  if (record.head !== record.pushed) addEvents(workspace, record, { type: 'published', pushed: record.head });
  return lane;
}

/** The caller holds the lane's pull-request lock. */
export async function publishLane(
  drivers: Drivers,
  destination: Destination,
  name: string,
  options: Publishing,
): Promise<Published> {
  const before = (await readRecord(drivers.workspace.repo, name))?.pull;
  const earlier = before && (await destination.forge?.pullRequest(before.number));
  if (earlier?.state === 'merged') {
    if (before?.is_adopted) throw new Error(`its pull request #${earlier.number} is merged`);
    await goOnAfterMerge(drivers, await committed(drivers, name, options.signal), earlier, options);
  }
  const { record } = (await pushChecked(drivers, destination, name, options)) ?? {};
  if (!record) return { name, status: 'unchanged', reason: 'it has no commits', head: null, number: null, url: null };
  const { pull, isNew } = await openPullRequest(drivers, destination, record, options);
  const events: LaneEvent[] = [{ type: 'published', pull, pull_request: pull.url }];
  // A person has seen to it, so its rounds count anew.
  if (record.following) events.push(followingReset({ handled: isNew ? [] : record.following.handled }));
  addEvents(drivers.workspace, record, ...events);
  return {
    name,
    status: isNew ? 'opened' : 'updated',
    reason: null,
    head: record.head ?? null,
    number: pull.number,
    url: pull.url,
  };
}

/** Each after those that it needs, which are added if they have no pull request yet. */
function inOrder(overview: Overview, names: readonly string[]): KnownLane[] {
  const [named, ordered] = [findLanes(overview, names), new Set<KnownLane>()];
  const add = (lane: KnownLane): void => {
    if (ordered.has(lane)) return;
    for (const need of needsOf(overview, lane)) if (!need.record?.pull || named.includes(need)) add(need);
    ordered.add(lane);
  };
  named.forEach(add);
  return [...ordered];
}

export async function publishAll(
  drivers: Drivers,
  overview: Overview,
  names: readonly string[],
  { title, onPublished, ...options }: Publishing & { onPublished?(lane: Published): void },
): Promise<Published[]> {
  const [{ workspace, redact }, lanes, results] = [drivers, inOrder(overview, names), [] as Published[]];
  const destination = await findDestination(workspace, true, options.signal);
  for (const lane of lanes) {
    const { name, head } = lane;
    const publish = async (): Promise<Published> => {
      options.signal?.throwIfAborted();
      if (name.includes('/')) throw new Error('it is in a folder of its own, so it cannot be a lane');
      if (await isAtWork(workspace.repo, lane)) throw new Error('it is still working');
      const missing = needsOf(overview, lane).find((need) => results.some((one) => one.name === need.name && !one.url));
      if (missing) throw new Error(`it needs ${missing.name}, which has no pull request`);
      const own = { ...options, title: lane === lanes.at(-1) ? title : undefined };
      return withPullRequestLock(workspace.repo, name, () => publishLane(drivers, destination, name, own));
    };
    const result = await publish().catch(
      (error: unknown): Published => ({
        ...{ name, head, number: null, url: null, reason: redact(messageOf(error)).replace(/\.$/, '') },
        status: error instanceof NotFit || error instanceof NotTakenIn ? 'failed' : 'blocked',
      }),
    );
    results.push(result);
    onPublished?.(result);
  }
  return results;
}
