/** Puts the main checkout's install in a tree. */

import fs from 'node:fs';
import path from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { exists, linkOrCopy, lstatIfAny } from '../../base/files.js';
import { FolderWriter } from '../../base/folder-writer.js';
import type { Repository } from '../../git/repository.js';
import type { PathMap } from '../path-map.js';
import { CACHE_SIGNATURE } from '../patterns.js';
import type { InstallFile, InstallReading } from './install-files.js';
import { relocated } from './relocate.js';
import { verifySnapshot } from './snapshots.js';
import { takeUsedInstall } from './used-installs.js';

export interface Placing {
  repo: Repository;
  /** Where the tree is now. `map` says where it will be. */
  tree: string;
  map: PathMap;
  /** The topmost files and folders, none of which the tree has. */
  tops: readonly string[];
  /** Without a snapshot, all is copied. */
  reading: InstallReading;
  signal?: AbortSignal;
}

const { COPYFILE_FICLONE, COPYFILE_FICLONE_FORCE } = fs.constants;

/** Returns how many bytes it shared by reflinks. */
export async function placeInstall({ repo, tree, map, tops, reading, signal }: Placing): Promise<number> {
  const { files, snapshot, stamps } = reading;
  const writer = new FolderWriter(tree);
  for (const name of tops) writer.place(name);
  const has = await takeUsedInstall(tree, tops[0] ?? '', reading);
  // The reading may be another tree's. What was taken over has just been looked at.
  const linked = files.filter(({ kind }) => kind === 'shared');
  if (snapshot && stamps && linked.some(({ name }) => !has.has(name))) await verifySnapshot(repo, snapshot, linked);
  let [done, shared, cloned] = [0, 0, 0];
  let canClone = has.size === 0;
  const share = (file: InstallFile, from: string, to: string): void => {
    canClone &&= tryClone(from, to);
    if (canClone) cloned += file.size;
    else if (linkOrCopy(from, to) === 'linked') return;
    fs.chmodSync(to, file.mode | 0o200);
  };
  for (const file of files) {
    const { kind, name, from } = file;
    const to = `${tree}/${name}`;
    if (has.has(name)) shared += Number(kind === 'shared');
    else if (kind === 'folder') fs.mkdirSync(to);
    else if (kind === 'link') fs.symlinkSync(linkIn(map, file), to);
    else if (kind === 'shared' && snapshot) share(file, `${snapshot}/${shared++}`, to);
    else if (kind === 'shared') fs.copyFileSync(from, to, COPYFILE_FICLONE);
    if (++done % 2000 > 0) continue;
    await breathe();
    signal?.throwIfAborted();
  }
  for (const name of tops.filter((one) => !/(^|\/)node_modules\//.test(one)))
    markAsInstall(
      path.join(tree, name),
      files.some((one) => one.name === `${name}/pyvenv.cfg`),
    );
  // Last, since npm trusts its record only if no folder is newer.
  for (const file of files.filter(({ kind }) => kind === 'own'))
    fs.writeFileSync(`${tree}/${file.name}`, relocated(file, map), { mode: file.mode | 0o200 });
  return cloned;
}

function tryClone(from: string, to: string): boolean {
  try {
    fs.copyFileSync(from, to, COPYFILE_FICLONE_FORCE);
    return true;
  } catch {
    return false;
  }
}

function linkIn(map: PathMap, { name, from }: InstallFile): string {
  const target = fs.readlinkSync(from);
  // The install's own folder may be behind a link, so a way that stays inside the checkout is kept as it is.
  const staysInside = !path.isAbsolute(target) && !path.join(path.dirname(name), target).startsWith('..');
  return staysInside ? target : map.link(name, path.dirname(from), target);
}

/** The tree's commit may not ignore it yet, and the sweep knows a virtual environment only by its usual names. */
export function markAsInstall(dir: string, isCache = false): void {
  if (!lstatIfAny(dir)?.isDirectory()) return;
  const marks = { '.gitignore': '*\n', ...(isCache && { 'CACHEDIR.TAG': `${CACHE_SIGNATURE}\n` }) };
  for (const [name, text] of Object.entries(marks))
    if (!exists(path.join(dir, name))) fs.writeFileSync(path.join(dir, name), text);
}
