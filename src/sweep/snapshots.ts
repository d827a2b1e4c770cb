/** Drops the dependency snapshots that no tree uses. */
import fs from 'node:fs';
import path from 'node:path';
import { deleteLargeFolder, exists, randomHex, removeIfEmpty } from '../base/files.js';
import { HOUR_MS } from '../base/text.js';
import type { Repository } from '../git/repository.js';
import { readSnapshots, type Snapshot } from '../worktree/dependencies/snapshot-list.js';
import { usedFolder } from '../worktree/dependencies/used-installs.js';
import { makeScratch, type Workspace, withLock } from '../worktree/workspace.js';
import { deleteInBackground, trashDir } from './trash.js';

/** `leaving` are the registrations of trees that count as gone. An unattended sweep spares what the next launch would make again. */
export function unusedSnapshots(
  { repo, settings }: Workspace,
  isUnattended: boolean,
  leaving: readonly string[] = [],
): Snapshot[] {
  const all = readSnapshots(repo);
  const isWanted = ({ project, usedAt }: Snapshot): boolean =>
    isUnattended &&
    Date.now() - usedAt < settings.worktrees.idleHours.auto * HOUR_MS &&
    !all.some((other) => other.project === project && other.usedAt > usedAt);
  return all.filter((one) => one.users.every((user) => leaving.includes(user)) && !isWanted(one));
}

/** Those that no further tree of a run has come for. What stays goes with its snapshot, or to a later tree. */
export async function dropUsedInstalls(repo: Repository): Promise<void> {
  for (const { dir } of readSnapshots(repo).filter((one) => exists(usedFolder(one.dir)))) {
    const trash = trashDir(repo, dir);
    try {
      fs.mkdirSync(trash, { recursive: true });
      await deleteInBackground(usedFolder(dir), path.join(trash, randomHex(12)));
    } catch {
      removeIfEmpty(trash);
    }
  }
}

export async function dropUnusedSnapshots(workspace: Workspace, isUnattended: boolean): Promise<Snapshot[]> {
  if (unusedSnapshots(workspace, isUnattended).length === 0) return [];
  const scratches: string[] = [];
  // Moved aside first, so that a launch neither waits for the deletion nor finds half a snapshot.
  const dropped = await withLock(workspace.repo, 'snapshots', async () => {
    const unused = unusedSnapshots(workspace, isUnattended);
    for (const { dir } of unused) {
      const scratch = await makeScratch(path.dirname(dir));
      scratches.push(scratch);
      fs.renameSync(dir, path.join(scratch, 'snapshot'));
    }
    return unused;
  });
  for (const scratch of scratches) await deleteLargeFolder(scratch);
  return dropped;
}
