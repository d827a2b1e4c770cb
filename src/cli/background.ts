/** Work that a launch hands to processes of their own, which outlive it, so that neither it nor its exit waits. */

import { MINUTE_MS } from '../base/text.js';
import { IN_HOOK } from '../hooks/firing.js';
import { startDetached } from '../process/detached.js';
import { childEnvironment } from '../process/environment.js';
import { readLog } from '../worktree/log.js';
import { findSpares } from '../worktree/spares.js';
import { isLocked, type Workspace } from '../worktree/workspace.js';
import { thisProgram } from './this-program.js';

/** A setup that has just failed would fail again at every launch. */
const RETRY_MS = 10 * MINUTE_MS;

async function start({ repo, home, settings, acceptHooks }: Workspace, args: readonly string[]): Promise<void> {
  const where = ['--repo', repo.root, '--profile', home.profile ?? 'default'];
  await startDetached(
    process.execPath,
    [thisProgram().cli, 'worktree', ...args, ...where, ...(acceptHooks ? ['--accept-hooks'] : [])],
    { ...childEnvironment(), HERMES_HOME: home.root, ...(settings.isSafeMode && { [IN_HOOK]: 'none' }) },
  );
}

export async function startSweep(workspace: Workspace): Promise<void> {
  if (!(await isLocked(workspace.repo, 'sweep'))) await start(workspace, ['sweep', '--no-fetch']);
}

export const startLeaving = (workspace: Workspace, name: string): Promise<void> => start(workspace, ['__leave', name]);

export async function startRefill(workspace: Workspace): Promise<void> {
  const { repo, settings } = workspace;
  const { spares } = settings.worktrees;
  if (spares === 0 || findSpares(repo).length >= spares || (await isLocked(repo, 'warm'))) return;
  const failure = readLog(repo).findLast(({ by }) => by === 'warm');
  if (!failure || Math.abs(Date.now() - Date.parse(failure.at)) > RETRY_MS) await start(workspace, ['warm']);
}
