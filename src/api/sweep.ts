/** The library's functions that list and prune trees. */
import { HermesError } from '../base/errors.js';
import { DAY_MS } from '../base/text.js';
import { type Listing, listRepository } from '../sweep/list.js';
import type { PruneReport } from '../sweep/prune.js';
import { type LogEntry, readLog } from '../worktree/log.js';
import { openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';

/** Every tree with the verdict that `pruneTrees` would act on now, then branches and archives. Changes nothing. */
export async function listTrees(options: WorkspaceOptions = {}): Promise<Listing> {
  return listRepository(await openWorkspace(options));
}

export interface PruneOptions extends WorkspaceOptions {
  dryRun?: boolean;
  /** Touch nothing that has been idle for less than this. It never makes anything due sooner. */
  olderThanDays?: number;
  /** `trees` leaves every branch; `branches` leaves every tree. */
  only?: 'trees' | 'branches';
  /** Stops it between two trees. */
  signal?: AbortSignal;
}

/** Removes the trees that are due, archiving what is unsaved, and deletes merged branches. All can be restored. */
export async function pruneTrees(options: PruneOptions = {}): Promise<PruneReport> {
  const { olderThanDays = 0, only, dryRun, signal } = options;
  if (!Number.isFinite(olderThanDays) || olderThanDays < 0) {
    throw new HermesError('usage', `olderThanDays must be a number, 0 or more, not ${olderThanDays}.`);
  }
  if (only !== undefined && only !== 'trees' && only !== 'branches') {
    throw new HermesError('usage', `only must be "trees" or "branches", not ${JSON.stringify(only)}.`);
  }
  const { sweepRepository } = await import('../sweep/prune.js');
  return sweepRepository(await openWorkspace(options), {
    occasion: 'prune',
    trees: only !== 'branches',
    branches: only !== 'trees',
    keepBranches: only === 'trees',
    olderThanMs: olderThanDays * DAY_MS,
    fetch: true,
    dryRun,
    signal,
  });
}

/**
 * The unattended sweep: it waits out the whole idle time even for clean trees, and leaves branches that have no tree.
 * `null` if one is already running. `fetch` defaults to true.
 */
export async function sweepTrees(options: WorkspaceOptions & { fetch?: boolean } = {}): Promise<PruneReport | null> {
  const { sweepUnattended } = await import('../sweep/background.js');
  return (await sweepUnattended(await openWorkspace(options), options.fetch ?? true)) ?? null;
}

/** What has been removed, restored and expired, oldest first. */
export async function readTreeLog(options: WorkspaceOptions = {}): Promise<LogEntry[]> {
  return readLog((await openWorkspace(options)).repo);
}
