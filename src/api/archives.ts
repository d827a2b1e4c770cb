/** The library's functions for archives and `restore`. */
import path from 'node:path';
import { type ArchiveInfo, describeArchives, readSaved } from '../archive/catalog.js';
import { demoteArchive, dropSaved } from '../archive/expire.js';
import { pickArchives } from '../archive/pick.js';
import { type RestoreResult, restoreSaved } from '../archive/restore.js';
import { type ArchiveDetails, detailArchive } from '../archive/show.js';
import type { Transfer } from '../archive/transfer.js';
import { HermesError } from '../base/errors.js';
import { recover } from '../sweep/recover.js';
import { writeLog } from '../worktree/log.js';
import { safeName } from '../worktree/names.js';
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

/** What the newest archive of that name holds. */
export async function showArchive(
  name: string,
  options: WorkspaceOptions & { patch?: boolean } = {},
): Promise<ArchiveDetails> {
  const workspace = await openWorkspace(options);
  const [newest] = await pickArchives(workspace.repo, name);
  return detailArchive(workspace, newest, options.patch ?? false);
}

export interface DroppedArchive {
  name: string;
  ref: string;
  /** The undo record that holds it for 30 more days, or `null` with `now`. */
  undo: string | null;
}

/** `now` deletes it and its tarball at once, and cannot be undone. A name that fits several archives is refused. */
export async function dropArchive(
  name: string,
  options: WorkspaceOptions & { now?: boolean } = {},
): Promise<DroppedArchive> {
  const workspace = await openWorkspace(options);
  return withLock(workspace.repo, 'removal', async () => {
    const matches = await pickArchives(workspace.repo, name);
    if (matches.length > 1) {
      throw new HermesError('failed', `${matches.length} archives are called ${name}. Nothing was dropped.`, {
        hint: `Name one by its ref: ${matches.map(({ ref }) => ref).join(', ')}`,
      });
    }
    const [saved] = matches;
    if (options.now) await dropSaved(workspace, [saved]);
    const undo = options.now ? undefined : await demoteArchive(workspace, saved);
    writeLog(workspace, {
      by: 'archives',
      action: 'drop',
      name: saved.name,
      head: saved.head,
      reason: saved.ref,
      ref: undo,
    });
    return { name: saved.name, ref: saved.ref, undo: undo ?? null };
  });
}

export interface ExportOptions extends WorkspaceOptions {
  /** Defaults to `NAME.hermes.tar.gz` in the current folder. It must not exist. */
  file?: string;
  /** Also export ignored files, which are often secrets. */
  includeIgnored?: boolean;
}

/** Writes the newest archive of that name to one file, which `importArchive` reads in any clone of the repository. */
export async function exportArchive(name: string, options: ExportOptions = {}): Promise<Transfer> {
  const workspace = await openWorkspace(options);
  const [newest] = await pickArchives(workspace.repo, name);
  const file = path.resolve(options.file ?? `${safeName(newest.name)}.hermes.tar.gz`);
  return (await import('../archive/transfer.js')).exportSaved(workspace, newest, file, options.includeIgnored ?? false);
}

export async function importArchive(file: string, options: WorkspaceOptions = {}): Promise<Transfer> {
  const workspace = await openWorkspace(options);
  const { importSaved } = await import('../archive/transfer.js');
  const result = await withLock(workspace.repo, 'removal', () => importSaved(workspace, path.resolve(file)));
  writeLog(workspace, { by: 'archives', action: 'import', name: result.name, reason: `as ${result.ref}` });
  return result;
}
