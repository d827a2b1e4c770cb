/**
 * Lists an install of the main checkout, and finds its snapshot. Both take a look at every file, so the trees of one run
 * share a reading for a short while. A package manager's work ends that at once, since it changes a folder.
 * Whoever gets a shared reading must still verify the snapshot's files.
 */
import path from 'node:path';
import { lstatIfAny } from '../../base/files.js';
import type { Workspace } from '../workspace.js';
import { type InstallReading, listInstall, type Stamp } from './install-files.js';
import type { Part } from './project.js';
import { claimAgain, snapshotOf, wasDamaged } from './snapshots.js';
import { dependencyMode } from './wanted.js';

const SHARED_FOR_MS = 30_000;

interface Wanted {
  key: string;
  project: string;
  parts: readonly Part[];
}

function stampOf(file: string): Stamp | undefined {
  const stats = lstatIfAny(file);
  return stats && { ino: stats.ino, size: stats.size, mode: stats.mode, mtimeMs: stats.mtimeMs };
}

const stillHolds = ({ files, snapshot, began }: InstallReading): boolean =>
  performance.now() - began < SHARED_FOR_MS &&
  !(snapshot && wasDamaged(snapshot)) &&
  files.every(({ kind, from, mtimeMs }) => kind !== 'folder' || lstatIfAny(from)?.mtimeMs === mtimeMs);

/** `claim` gets the snapshot's name before the sweep could drop it. */
export async function readInstall(
  workspace: Workspace,
  tree: string,
  wanted: Wanted,
  claim: (name: string) => void,
): Promise<InstallReading> {
  const [{ repo }, installReadings] = [workspace, workspace.inRun?.installReadings];
  const id = JSON.stringify([wanted, lstatIfAny(path.dirname(tree))?.dev]);
  for (let tried: unknown; installReadings?.get(id) !== tried; ) {
    const earlier = installReadings?.get(id);
    tried = earlier;
    const last = await earlier?.catch(() => undefined);
    if (last && stillHolds(last) && (!last.snapshot || (await claimAgain(repo, last.snapshot, claim)))) return last;
  }
  const reading = readAnew(workspace, tree, wanted, claim);
  installReadings?.set(id, reading);
  return reading;
}

async function readAnew(
  workspace: Workspace,
  tree: string,
  { parts, ...identity }: Wanted,
  claim: (name: string) => void,
): Promise<InstallReading> {
  const [began, files] = [performance.now(), await listInstall(parts)];
  const shared = { ...identity, files: files.filter(({ kind }) => kind === 'shared') };
  const snapshot =
    dependencyMode(workspace) === 'link' ? await snapshotOf(workspace.repo, tree, shared, claim) : undefined;
  if (!snapshot || !workspace.inRun) return { files, began, snapshot };
  const stamps = new Map(shared.files.map(({ name }, at) => [name, stampOf(`${snapshot}/${at}`)]));
  return { files, began, snapshot, stamps };
}
