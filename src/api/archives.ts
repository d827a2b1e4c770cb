import { type ArchiveInfo, describeArchives, readSaved } from '../archive/catalog.js';
import { type RestoreResult, restoreSaved } from '../archive/restore.js';
import { writeLog } from '../sweep/log.js';
import { recover } from '../sweep/recover.js';
import { openWorkspace, type WorkspaceOptions, withLock } from '../worktree/workspace.js';

export interface RestoreOptions extends WorkspaceOptions {
  /** An empty or new folder. Defaults to the tree's old place in `.worktrees/`. */
  path?: string;
  signal?: AbortSignal;
}

/** Brings back the newest archived tree, removed tree or deleted branch of that name. A ref names an older one. */
export async function restoreTree(name: string, options: RestoreOptions = {}): Promise<RestoreResult> {
  const workspace = await openWorkspace(options);
  await recover(workspace, { wait: true });
  const result = await withLock(workspace.repo, 'removal', () => restoreSaved(workspace, name, options));
  const { branch, head, ref } = result;
  writeLog(workspace, { by: 'restore', action: 'restore', name: result.name, branch, head, reason: `from ${ref}` });
  return result;
}

/** Newest first. */
export async function listArchives(options: WorkspaceOptions = {}): Promise<ArchiveInfo[]> {
  const { repo } = await openWorkspace(options);
  return describeArchives(repo, await readSaved(repo));
}
