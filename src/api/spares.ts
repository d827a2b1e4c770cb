/** The library's function for spares. */
import { HermesError, messageOf } from '../base/errors.js';
import { MAX_SPARES } from '../config/limits.js';
import { fillSpares, removeSpares, renewSpares } from '../lifecycle/warm.js';
import { recover } from '../sweep/recover.js';
import { writeLog } from '../worktree/log.js';
import { findSpares } from '../worktree/spares.js';
import { openWorkspace, type WorkspaceOptions, withLock } from '../worktree/workspace.js';

export interface WarmOptions extends WorkspaceOptions {
  /** How many spares there should be, at least. 0 removes them all. Defaults to `worktrees.spares`. */
  count?: number;
  signal?: AbortSignal;
}

export interface WarmReport {
  repo: string;
  /** All that are ready now. */
  spares: { name: string; path: string }[];
  created: string[];
  removed: string[];
}

/** Prepares trees for later launches to take, and returns when they are ready. */
export async function warmTrees(options: WarmOptions = {}): Promise<WarmReport> {
  const { count, signal } = options;
  if (count !== undefined && !(Number.isInteger(count) && count >= 0 && count <= MAX_SPARES)) {
    throw new HermesError('usage', `The number of spares is a whole number from 0 to ${MAX_SPARES}, not ${count}.`);
  }
  const workspace = await openWorkspace(options);
  const { repo, settings } = workspace;
  if (count === undefined && settings.worktrees.spares === 0) {
    throw new HermesError('usage', 'How many spares?', {
      hint: 'Give a number, as in `hermes worktree warm 2`, or set worktrees.spares in the config.',
    });
  }
  await recover(workspace, { wait: false });
  if (count) await renewSpares(workspace);
  // After any refill that is under way, or that would make them again.
  const removed = count === 0 ? await withLock(repo, 'warm', () => removeSpares(workspace, signal)) : [];
  const created = await fillSpares(workspace, count ?? settings.worktrees.spares, signal).catch((error: unknown) => {
    // In the background, the log is the only place for it.
    if (!signal?.aborted) writeLog(workspace, { by: 'warm', action: 'error', name: '', reason: messageOf(error) });
    throw error;
  });
  return { repo: repo.root, spares: findSpares(repo).map(({ name, path }) => ({ name, path })), created, removed };
}
