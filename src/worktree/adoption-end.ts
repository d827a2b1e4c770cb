/** The end of an adoption, which is the same whether the command gets there itself or is killed on the way. */
import fs from 'node:fs';
import { messageOf } from '../base/errors.js';
import { adminDirsOf, locate } from '../git/registrations.js';
import { deadLockOf, ownLockReason, releaseLock, replaceLock } from './tree-lock.js';
import { readTreeRecord, updateTreeRecord } from './tree-record.js';
import { type Workspace, withLock } from './workspace.js';

/** A folder that has not moved is only let go of. The caller has the tree's lock, with `lock` as its reason. */
export async function endAdoption(workspace: Workspace, adminDir: string, lock: string): Promise<void> {
  const tree = locate(workspace.repo, adminDir);
  // Until both links are right, the lock is all that keeps `git worktree prune` from its index and HEAD.
  if (tree?.folder !== 'linked' || tree.moved) return;
  if (tree.place === 'tree') {
    const { isolate } = await import('./dependencies/isolate-tree.js');
    await isolate(workspace, tree, readTreeRecord(adminDir).adopting_from).catch((error: unknown) =>
      workspace.tell('warning', `The dependencies of ${tree.name} may need to be installed again: ${messageOf(error)}`),
    );
    // It is new as of now, however long it has been idle.
    fs.utimesSync(tree.path, new Date(), new Date());
  }
  releaseLock(adminDir, lock);
  updateTreeRecord(adminDir, { adopting_from: undefined });
}

/** Those of processes that died. The links of trees that have moved are repaired first. */
export async function endInterruptedAdoptions(workspace: Workspace): Promise<void> {
  const { repo } = workspace;
  for (const adminDir of adminDirsOf(repo)) {
    const dead = await deadLockOf(adminDir).catch(() => undefined);
    if (dead === undefined || !readTreeRecord(adminDir).adopting_from) continue;
    const tree = locate(repo, adminDir);
    if (tree?.folder !== 'linked' || tree.moved) continue;
    const lock = await ownLockReason();
    if (await withLock(repo, 'registry', async () => replaceLock(adminDir, dead, lock)))
      await endAdoption(workspace, adminDir, lock);
  }
}
