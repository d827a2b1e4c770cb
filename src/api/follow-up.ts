/** The library's functions for what comes after a lane's first prompt. */

import { HermesError } from '../base/errors.js';
import { pick } from '../batch/pick.js';
import type { Undone } from '../checkpoint/turns.js';
import type { DriverOptions, Drivers } from '../drivers/drivers.js';
import type { Committed, Sending } from '../follow-up/actions.js';
import { checkNow, commitNow, sendTo, undoAt } from '../follow-up/actions.js';
import { withDrivers } from '../follow-up/continue.js';
import type { Synced, Syncing, SyncReport } from '../land/sync.js';
import { syncAll } from '../land/sync.js';
import type { Overview } from '../lane/overview.js';
import { findLane, findLanes } from '../lane/overview.js';
import type { LaneInfo } from '../lane/status.js';
import { describeNow } from '../lane/status.js';
import { whileCurrent } from '../remote/catch-up.js';
import type { WorkspaceOptions } from '../worktree/workspace.js';
import { openWorkspace } from '../worktree/workspace.js';

export interface FollowUpOptions extends WorkspaceOptions, DriverOptions {
  signal?: AbortSignal;
}

export interface SendOptions extends FollowUpOptions, Sending {}

export async function withLanes<T>(
  options: FollowUpOptions,
  work: (drivers: Drivers, overview: Overview) => Promise<T>,
): Promise<T> {
  const workspace = await openWorkspace(options);
  return whileCurrent(workspace, () => withDrivers(workspace, options, work));
}

/** Gives the lane's agent another turn, then commits and checks. It waits behind a running turn. A failure of the work is a result. */
export function sendToLane(
  name: string,
  text: string,
  options: SendOptions = {},
): Promise<LaneInfo & { answer: string | null }> {
  return withLanes(options, async (drivers, overview) => {
    const lane = findLane(overview, name);
    const { outcome, error, ending } = await sendTo(drivers, lane, text, options);
    if (error && !outcome && ending.status === 'failed') throw error;
    return { ...(await describeNow(drivers.workspace, lane.name)), answer: outcome?.answer || null };
  });
}

/** Runs each lane's check now, one after another. `ok` if all passed. */
export function checkLanes(
  names: readonly string[],
  options: FollowUpOptions & Pick<Sending, 'check'> = {},
): Promise<{ ok: boolean; lanes: LaneInfo[] }> {
  return withLanes(options, async (drivers, overview) => {
    const lanes: LaneInfo[] = [];
    for (const lane of findLanes(overview, names)) {
      const { error } = await checkNow(drivers, lane, options);
      if (error) throw error;
      lanes.push(await describeNow(drivers.workspace, lane.name));
    }
    return { ok: lanes.every(({ check }) => check?.passed), lanes };
  });
}

/** Commits what is in the lane's tree. Without a `message`, a model writes one, or else the task is used. */
export function commitLane(name: string, options: FollowUpOptions & { message?: string } = {}): Promise<Committed> {
  return withLanes(options, (drivers, overview) => commitNow(drivers, findLane(overview, name), options));
}

/** Makes an attempt, such as `login.2`, the one that stands for its lane. Gives that lane. */
export async function pickAttempt(name: string, options: WorkspaceOptions = {}): Promise<LaneInfo> {
  const workspace = await openWorkspace(options);
  return describeNow(workspace, await pick(workspace, name));
}

export interface SyncOptions extends FollowUpOptions, Syncing {
  lanes: readonly string[] | 'all';
  onSynced?(lane: Synced): void;
}

/** Brings trunk into lanes, keeping uncommitted work. A conflict is a result. */
export async function syncLanes(options: SyncOptions): Promise<SyncReport> {
  const { lanes, strategy } = options;
  if (lanes !== 'all' && lanes.length === 0) throw new HermesError('usage', 'Name the lanes to sync, or pass --all.');
  if (strategy && strategy !== 'rebase' && strategy !== 'merge')
    throw new HermesError('usage', `The strategy must be rebase or merge, not ${strategy}.`);
  return withLanes(options, (drivers) => syncAll(drivers, lanes, options));
}

/**
 * Puts back the files, the index and HEAD as before the last turn, sync or undo, or before the turn with that number.
 * With `redo`, it is as before the last undo, whatever has come since.
 * With no name, it is the checkout that `repo` is in. The result's `name` is `null` for the main checkout.
 */
export function undoTurn(
  name: string | undefined,
  options: FollowUpOptions & { turn?: number; redo?: boolean } = {},
): Promise<Undone & { name: string | null }> {
  return withLanes(options, (drivers, overview) =>
    undoAt(drivers, overview, name, options.redo ? 'undo' : options.turn),
  );
}
