/**
 * Linking a large install and deleting it again are most of what a lane costs. So in a run, a tree that has been removed
 * leaves its install in the snapshot's `used/`, and the next tree takes that over. Nothing in it is trusted: only the
 * folders that belong there and the snapshot's own files, as they were when it was verified, stay.
 */
import fs from 'node:fs';
import path from 'node:path';
import { deleteFolder, exists, lstatIfAny, namesIn, randomHex, realPath } from '../../base/files.js';
import type { Repository } from '../../git/repository.js';
import type { InstallRecord } from '../tree-record.js';
import type { InstallFile, InstallReading, Stamp } from './install-files.js';
import { snapshotDir } from './snapshot-list.js';

const MOST_USED = 32;

export const usedFolder = (snapshot: string): string => path.join(snapshot, 'used');

/** It fails if another process was quicker, or across file systems. */
function tryMove(from: string, to: string): boolean {
  try {
    if (!exists(path.dirname(to))) fs.mkdirSync(path.dirname(to));
    fs.renameSync(from, to);
    return true;
  } catch {
    return false;
  }
}

/** For a tree that is about to be deleted. */
export function leaveInstalls(repo: Repository, tree: string, installs: readonly InstallRecord[] = []): void {
  for (const { snapshot, cloned, tops } of installs) {
    const [dir, top] = [snapshot && !cloned && snapshotDir(repo, snapshot), path.join(tree, tops[0] ?? '')];
    const isOwn = top.startsWith(`${tree}/`) && lstatIfAny(top)?.isDirectory() && realPath(top) === top;
    if (dir && isOwn && namesIn(usedFolder(dir)).length < MOST_USED)
      tryMove(top, path.join(usedFolder(dir), randomHex(12)));
  }
}

const isAsStamped = ({ ino, size, mode, mtimeMs }: Stamp, stamp: Stamp | undefined): boolean =>
  ino === stamp?.ino && size === stamp.size && mode === stamp.mode && mtimeMs === stamp.mtimeMs;

/** Puts a used install at `top`, if there is one. Returns the names of the files and folders that the tree then has. */
export async function takeUsedInstall(
  tree: string,
  top: string,
  { files, snapshot, stamps }: InstallReading,
): Promise<Set<string>> {
  if (!snapshot || !stamps) return new Set();
  const [used, to] = [usedFolder(snapshot), path.join(tree, top)];
  if (!namesIn(used).some((name) => tryMove(path.join(used, name), to))) return new Set();
  try {
    return await keepOnly(tree, top, files, stamps);
  } catch {
    await deleteFolder(to);
    return new Set();
  }
}

async function keepOnly(
  tree: string,
  top: string,
  files: readonly InstallFile[],
  stamps: ReadonlyMap<string, Stamp | undefined>,
): Promise<Set<string>> {
  const { dev, mode } = fs.lstatSync(tree);
  const folders = new Set(files.flatMap(({ kind, name }) => (kind === 'folder' ? name : [])));
  const kept = new Set<string>();
  const pending = [top];
  for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
    const [file, isFolder] = [`${tree}/${name}`, folders.has(name)];
    const stats = fs.lstatSync(file);
    if (stats.dev !== dev || (isFolder ? stats.mode !== mode : !isAsStamped(stats, stamps.get(name)))) {
      await deleteFolder(file);
      continue;
    }
    kept.add(name);
    if (isFolder) for (const below of fs.readdirSync(file)) pending.push(`${name}/${below}`);
  }
  return kept;
}
