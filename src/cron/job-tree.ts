/** A job that works in a named tree holds it, for as long as it has runs to come. */

import { createHash } from '../base/hash.js';
import type { Home } from '../config/home.js';
import { gitDirOf, openRepository } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';
import type { OpenTree } from '../lifecycle/open-tree.js';
import { reopenTree } from '../lifecycle/reopen.js';
import type { Job } from '../session/jobs.js';
import { dropHold, putHold } from '../worktree/holds.js';
import type { Workspace } from '../worktree/workspace.js';

/** Two profiles may each have a job of one name. */
const holdId = (home: Home, { name }: Job): string =>
  `job-${createHash('sha1').update(`${home.dir}\0${name}`).digest('hex').slice(0, 12)}`;

/** Brings the tree back if someone has removed it. The caller ends the lane, keeping the tree. */
export async function enterJobTree(
  workspace: Workspace,
  job: Job,
  tree: string,
  signal?: AbortSignal,
): Promise<OpenTree> {
  const reason = `the job ${job.name}`;
  const lane = await reopenTree(workspace, { name: tree, branch: null, since: job.created_at, reason, signal });
  if (job.next_at !== null) putHold(lane.tree.adminDir, { id: holdId(workspace.home, job), reason });
  return lane;
}

export async function releaseJobTree(home: Home, job: Job): Promise<void> {
  if (job.tree === null) return;
  const repo = await openRepository(job.repo).catch(() => undefined);
  const adminDir = repo && gitDirOf(treePath(repo, job.tree));
  if (adminDir) dropHold(adminDir, holdId(home, job));
}
