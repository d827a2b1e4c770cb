/** The unattended sweep that a launch starts. */

import { HermesError, messageOf } from '../base/errors.js';
import { writeLog } from '../worktree/log.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { type PruneReport, sweepRepository } from './prune.js';
import { measureUsage } from './usage.js';

/** `undefined` if another sweep of this repository is running. */
export async function sweepUnattended(
  workspace: Workspace,
  fetch: boolean,
  signal?: AbortSignal,
): Promise<PruneReport | undefined> {
  let started = false;
  const sweep = async (): Promise<PruneReport> => {
    started = true;
    const report = await sweepRepository(workspace, { occasion: 'sweep', trees: true, branches: false, fetch, signal });
    await measureUsage(workspace.repo);
    return report;
  };
  try {
    return await withLock(workspace.repo, 'sweep', sweep, 0);
  } catch (error) {
    if (!started && error instanceof HermesError && error.code === 'busy') return undefined;
    if (!signal?.aborted) writeLog(workspace, { by: 'sweep', action: 'error', name: '', reason: messageOf(error) });
    throw error;
  }
}
