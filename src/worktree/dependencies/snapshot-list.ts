/** Where a repository's snapshots are, how large, and which are in use. */
import fs from 'node:fs';
import path from 'node:path';
import { exists, lstatIfAny, namesIn, readJsonIfSound } from '../../base/files.js';
import { adminDirsOf } from '../../git/registrations.js';
import type { Repository } from '../../git/repository.js';
import { readTreeRecord } from '../tree-record.js';

/** In a folder of trees that is on another file system than the repository. */
export const SNAPSHOTS_FOLDER = '.snapshots';

export interface SnapshotRecord {
  /** Its ecosystem and folder. */
  project: string;
  bytes: number;
}

export interface Snapshot extends SnapshotRecord {
  dir: string;
  /** When a tree last got it. */
  usedAt: number;
  /** The registrations of the trees that share it. */
  users: string[];
}

export function snapshotParents(repo: Repository): string[] {
  return [path.join(repo.stateDir, 'snapshots'), ...repo.treesDirs.map((dir) => path.join(dir, SNAPSHOTS_FOLDER))];
}

export const snapshotDir = (repo: Repository, name: string): string | undefined =>
  snapshotParents(repo)
    .map((parent) => path.join(parent, path.basename(name)))
    .find(exists);

export function saveSnapshotRecord(dir: string, record: SnapshotRecord): void {
  fs.writeFileSync(path.join(dir, 'snapshot.json'), JSON.stringify({ version: 1, ...record }));
}

export function readSnapshots(repo: Repository): Snapshot[] {
  const dirs = snapshotParents(repo).flatMap((parent) =>
    namesIn(parent)
      .filter((name) => /^[0-9a-f]+-[0-9a-f]+$/.test(name))
      .map((name) => path.join(parent, name)),
  );
  if (dirs.length === 0) return [];
  const trees = adminDirsOf(repo).map((adminDir) => ({ adminDir, installs: readTreeRecord(adminDir).installs ?? [] }));
  return dirs.map((dir) => ({
    ...{ project: '', bytes: 0, ...readJsonIfSound<SnapshotRecord>(path.join(dir, 'snapshot.json')) },
    dir,
    usedAt: lstatIfAny(dir)?.mtimeMs ?? 0,
    users: trees
      .filter(({ installs }) => installs.some(({ snapshot }) => snapshot === path.basename(dir)))
      .map(({ adminDir }) => adminDir),
  }));
}

/** A tree's space on disk, from that of its files. A reflink looks like a copy, so its bytes are taken off here. */
export function ownBytes(adminDir: string, scanned: number): number {
  const cloned = (readTreeRecord(adminDir).installs ?? []).reduce((sum, { cloned = 0 }) => sum + cloned, 0);
  return Math.max(0, scanned - cloned);
}

/** The space that trees share, counted once. */
export const sharedBytes = (repo: Repository): number =>
  readSnapshots(repo).reduce((sum, { bytes, users }) => sum + (users.length > 0 ? bytes : 0), 0);
