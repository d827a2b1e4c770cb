/** Finishes or rolls back what a killed process left, and repairs the links of trees that have moved. */

import os from 'node:os';
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { deleteFolder, exists, namesIn } from '../base/files.js';
import { HOUR_MS } from '../base/text.js';
import { abandonedCalls, GIT_WAIT_MS, settleCall } from '../git/lock-files.js';
import { adminDirsOf, locate, relink } from '../git/registrations.js';
import { type Repository, recordedPath } from '../git/repository.js';
import { findLastingUsers } from '../process/folder-users.js';
import { isAbandoned } from '../process/mutex.js';
import { recoverShells } from '../sandbox/shell.js';
import { endInterruptedAdoptions } from '../worktree/adoption-end.js';
import { settleBuild } from '../worktree/build.js';
import { snapshotParents } from '../worktree/dependencies/snapshot-list.js';
import {
  droppedRegistration,
  endOperation,
  operationDirs,
  pathsInTransit,
  readOperation,
} from '../worktree/journal.js';
import { writeLog } from '../worktree/log.js';
import { deadLockOf, readTreeLock, releaseLock } from '../worktree/tree-lock.js';
import { scratchParent, type Workspace, withLock } from '../worktree/workspace.js';
import { deleteFiles, dropBranches, type Removal, rollBack } from './removal-ends.js';
import { emptyTrash } from './trash.js';

export async function recover(workspace: Workspace, options: { wait: boolean }): Promise<void> {
  await settleInterrupted(workspace, options);
  await repairMoved(workspace);
}

/** With `wait` off it gives way to a sweep that holds the removal lock, since that has recovered already. */
export async function settleInterrupted(workspace: Workspace, { wait }: { wait: boolean }): Promise<void> {
  const { repo, tell } = workspace;
  const abandoned: string[] = [];
  for (const dir of operationDirs(repo)) if (await isAbandoned(dir, HOUR_MS)) abandoned.push(dir);
  const calls = await abandonedCalls(repo.commonDir);
  const settleAll = async (): Promise<void> => {
    // First, or a git that outlived its run could change a ref after we have put it right.
    for (const call of calls) await outwaitGit(workspace, call, wait ? GIT_WAIT_MS : 0);
    for (const dir of abandoned) {
      await settle(workspace, dir).catch((error: unknown) =>
        tell('warning', `Could not settle an interrupted operation (${dir}): ${messageOf(error)}`),
      );
    }
  };
  try {
    if (abandoned.length + calls.length > 0) await withLock(repo, 'removal', settleAll, wait ? undefined : 0);
  } catch (error) {
    if (wait || !(error instanceof HermesError && error.code === 'busy')) throw error;
  }
  await recoverShells(workspace, { wait });
}

async function outwaitGit({ repo, tell }: Workspace, call: string, waitMs: number): Promise<void> {
  const deadline = Date.now() + waitMs;
  const checkouts = [repo.root, ...adminDirsOf(repo).flatMap((adminDir) => recordedPath(adminDir) ?? [])];
  for (;;) {
    const pid = await settleCall(repo.commonDir, call, checkouts).catch((error: unknown) => {
      tell('warning', `Could not clear up after an interrupted git (${call}): ${messageOf(error)}`);
      return undefined;
    });
    if (pid === undefined) return;
    if (Date.now() >= deadline) {
      throw new HermesError('busy', `The git of an interrupted run (pid ${pid}) is still at work.`, {
        hint: 'Try again when it has finished.',
      });
    }
    tell('progress', `Waiting for the git of an interrupted run (pid ${pid})`);
  }
}

async function settle(workspace: Workspace, dir: string): Promise<void> {
  const { repo } = workspace;
  const operation = readOperation(repo, dir);
  if (!operation) return endOperation({ dir });
  const { entry } = operation;
  if (entry.op === 'land') return;
  const name = path.basename(entry.path);
  if (entry.op === 'change') {
    await (await import('../checkpoint/change.js')).rollBackChange(workspace, { dir, entry });
    return writeLog(workspace, {
      by: 'recovery',
      action: 'roll-back',
      name,
      reason: 'a change of its files was interrupted',
    });
  }
  if (entry.op === 'build') {
    // Its git may have outlived it.
    if (await inUse(entry.staging)) return;
    await settleBuild(repo, { dir, entry });
    if (!exists(entry.path))
      writeLog(workspace, { by: 'recovery', action: 'roll-back', name, reason: 'it was half made' });
    return;
  }
  const removal: Removal = { dir, entry };
  if (!exists(droppedRegistration(removal))) {
    await rollBack(workspace, removal);
    writeLog(workspace, { by: 'recovery', action: 'roll-back', name, reason: 'its removal was interrupted' });
  } else if (!(await inUse(entry.trash))) {
    await dropBranches(workspace, [removal]);
    await deleteFiles(removal);
    const ref = entry.refs.at(-1)?.ref;
    writeLog(workspace, { by: 'recovery', action: 'remove', name, reason: 'finished an interrupted removal', ref });
  }
}

async function inUse(folder: string): Promise<boolean> {
  return (await findLastingUsers([folder])).size > 0;
}

export async function repairMoved(workspace: Workspace): Promise<void> {
  const { repo, tell } = workspace;
  for (const adminDir of adminDirsOf(repo).filter((dir) => locate(repo, dir)?.moved)) {
    await withLock(repo, 'registry', async () => {
      const tree = locate(repo, adminDir);
      if (pathsInTransit(repo).has(recordedPath(adminDir) ?? '')) return;
      // A live owner may be in a container that sees the repository at the recorded path.
      if (!tree?.moved || (await readTreeLock(workspace, tree)).state === 'live') return;
      relink(tree);
      tell('info', `Repaired the links of ${tree.name}, which had moved.`);
    });
  }
  await endInterruptedAdoptions(workspace);
}

/** Deletes the scratch folders and the locks of processes that are gone. */
export async function clearDebris({ repo, home }: Workspace): Promise<void> {
  const owned = /^(hermes-)?[0-9a-f]{12},pid=/;
  const mutexes = [repo.stateDir, path.join(home.root, 'run'), path.join(home.dir, 'run')];
  for (const parent of [
    scratchParent(repo),
    ...snapshotParents(repo),
    ...mutexes.map((dir) => path.join(dir, 'locks')),
    os.tmpdir(),
  ]) {
    for (const name of namesIn(parent).filter((one) => owned.test(one))) {
      const dir = path.join(parent, name);
      if (await isAbandoned(dir, 24 * HOUR_MS)) await deleteFolder(dir).catch(() => {});
    }
  }
  await emptyTrash(repo);
  for (const adminDir of adminDirsOf(repo)) {
    const reason = await deadLockOf(adminDir).catch(() => undefined);
    if (reason === undefined) continue;
    await withLock(repo, 'removal', () =>
      withLock(repo, 'registry', async () => unlockIfWhole(repo, adminDir, reason)),
    );
  }
}

/** While a tree is not in its place, the lock is all that keeps `git worktree prune` from its index and HEAD. */
function unlockIfWhole(repo: Repository, adminDir: string, reason: string): void {
  const tree = locate(repo, adminDir);
  if (tree?.folder === 'linked' && !tree.moved && tree.place !== 'staging') releaseLock(adminDir, reason);
}
