/** Finishes or rolls back what a killed process left, and repairs the links of trees that have moved. */

import os from 'node:os';
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { deleteFolder, exists, namesIn } from '../base/files.js';
import { HOUR_MS } from '../base/text.js';
import { adminDirsOf, locate, relink } from '../git/registrations.js';
import { findLastingUsers } from '../process/folder-users.js';
import { isAbandoned } from '../process/mutex.js';
import { settleBuild } from '../worktree/build.js';
import { droppedRegistration, endOperation, operationDirs, readOperation } from '../worktree/journal.js';
import { readTreeLock } from '../worktree/tree-lock.js';
import { scratchParent, type Workspace, withLock } from '../worktree/workspace.js';
import { writeLog } from './log.js';
import { deleteFiles, dropBranch, type Removal, rollBack } from './removal-ends.js';

/** With `wait` off it gives way to a sweep that holds the removal lock, since that has recovered already. */
export async function recover(workspace: Workspace, { wait }: { wait: boolean }): Promise<void> {
  const { repo, tell } = workspace;
  const abandoned: string[] = [];
  for (const dir of operationDirs(repo)) if (await isAbandoned(dir, HOUR_MS)) abandoned.push(dir);
  const settleAll = async (): Promise<void> => {
    for (const dir of abandoned) {
      await settle(workspace, dir).catch((error: unknown) =>
        tell('warning', `Could not settle an interrupted operation (${dir}): ${messageOf(error)}`),
      );
    }
  };
  try {
    if (abandoned.length > 0) await withLock(repo, 'removal', settleAll, wait ? undefined : 0);
  } catch (error) {
    if (wait || !(error instanceof HermesError && error.code === 'busy')) throw error;
  }
  await repairMoved(workspace);
}

async function settle(workspace: Workspace, dir: string): Promise<void> {
  const { repo } = workspace;
  const operation = readOperation(repo, dir);
  if (!operation) return endOperation({ dir });
  const { entry } = operation;
  const name = path.basename(entry.path);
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
    await dropBranch(workspace, removal);
    await deleteFiles(removal);
    const ref = entry.refs.at(-1)?.ref;
    writeLog(workspace, { by: 'recovery', action: 'remove', name, reason: 'finished an interrupted removal', ref });
  }
}

async function inUse(folder: string): Promise<boolean> {
  return (await findLastingUsers([folder])).size > 0;
}

async function repairMoved(workspace: Workspace): Promise<void> {
  const { repo, tell } = workspace;
  for (const adminDir of adminDirsOf(repo).filter((dir) => locate(repo, dir)?.moved)) {
    await withLock(repo, 'registry', async () => {
      const tree = locate(repo, adminDir);
      // A live owner may be in a container that sees the repository at the recorded path.
      if (!tree?.moved || (await readTreeLock(workspace, tree)).state === 'live') return;
      relink(tree);
      tell('info', `Repaired the links of ${tree.name}, which had moved.`);
    });
  }
}

/** Deletes the scratch folders and half-taken locks of processes that are gone. */
export async function clearDebris({ repo }: Workspace): Promise<void> {
  const owned = /^(hermes-)?[0-9a-f]{12},pid=/;
  for (const parent of [scratchParent(repo), path.join(repo.stateDir, 'locks'), os.tmpdir()]) {
    for (const name of namesIn(parent).filter((one) => owned.test(one))) {
      const dir = path.join(parent, name);
      if (await isAbandoned(dir, 24 * HOUR_MS)) await deleteFolder(dir).catch(() => {});
    }
  }
}
