/**
 * A snapshot is a private, read-only copy of the files of an install that trees can share. Its folder has each file
 * under its number, and `files.json`, which says what each must look like.
 *
 * Root can write through a read-only link. A file that was written to is then replaced, and stays in `damaged/`, so
 * that the trees which still have it can be told by its inode.
 */
import fs from 'node:fs';
import path from 'node:path';
import pLimit from 'p-limit';
import { HermesError } from '../../base/errors.js';
import { exists, lstatIfAny, namesIn, randomHex, readJsonIfSound, unlessMissing } from '../../base/files.js';
import { createHash } from '../../base/hash.js';
import { allSettled } from '../../base/tasks.js';
import { firstFew } from '../../base/text.js';
import type { Repository } from '../../git/repository.js';
import { treesDirOf } from '../../git/trees-dirs.js';
import { withLock, withScratch } from '../workspace.js';
import type { InstallFile } from './install-files.js';
import {
  SNAPSHOTS_FOLDER,
  type SnapshotRecord,
  saveSnapshotRecord,
  snapshotDir,
  snapshotParents,
} from './snapshot-list.js';

/** Its name in a tree, its size, its mode, and its time in the main checkout. */
type Entry = [name: string, size: number, mode: number, mtimeMs: number];

interface Contents {
  /** In seconds. No file in it is dated later, so any write changes a file's time. */
  latest: number;
  files: Entry[];
}

const readOnly = (mode: number): number => (mode & 0o555) | 0o400;
const timeOf = ({ latest }: Contents, [, , , mtimeMs]: Entry): number =>
  Math.max(1, Math.min(latest, Math.floor(mtimeMs / 1000)));
const isAsListed = (file: string, [, size, , mtimeMs]: Entry): boolean => {
  const stats = lstatIfAny(file);
  return stats?.size === size && stats.mtimeMs === mtimeMs;
};

export const wasDamaged = (dir: string): boolean => exists(path.join(dir, 'damaged'));

/** Links cannot cross file systems, so a snapshot is on that of the tree. */
function parentFor(repo: Repository, tree: string): string | undefined {
  const [ours = ''] = snapshotParents(repo);
  if (fs.statSync(tree).dev === fs.statSync(repo.commonDir).dev) return ours;
  const treesDir = treesDirOf(repo, tree);
  return treesDir && path.join(treesDir, SNAPSHOTS_FOLDER);
}

/**
 * Finds or makes the snapshot of these files. `claim` gets its name before the sweep could drop it. `undefined` if
 * none can be had on the tree's file system.
 */
export async function snapshotOf(
  repo: Repository,
  tree: string,
  { key, project, files }: { key: string; project: string; files: readonly InstallFile[] },
  claim: (name: string) => void,
): Promise<string | undefined> {
  const parent = parentFor(repo, tree);
  if (!parent) return undefined;
  const entries = files.map(({ name, size, mode, mtimeMs }): Entry => [name, size, mode, mtimeMs]);
  const name = `${key}-${createHash('sha1').update(JSON.stringify(entries)).digest('hex').slice(0, 12)}`;
  const dir = path.join(parent, name);
  await withLock(repo, 'snapshots', async () => {
    if (!exists(dir)) await withScratch(parent, (scratch) => build(scratch, dir, project, files, entries));
    use(dir, claim);
  });
  await verifySnapshot(repo, dir, files);
  return dir;
}

/** Puts back what was written to, from `files`, of which it was made. */
export async function verifySnapshot(repo: Repository, dir: string, files: readonly InstallFile[]): Promise<void> {
  const lost = await repair(repo, dir, (at) => files[at]?.from);
  if (lost.length > 0) throw new Error(`${firstFew(lost)} changed in the main checkout while it was being copied`);
}

function use(dir: string, claim: (name: string) => void): void {
  fs.utimesSync(dir, new Date(), new Date());
  claim(path.basename(dir));
}

/** For one more tree, without looking through it. False if it has been dropped. */
export function claimAgain(repo: Repository, dir: string, claim: (name: string) => void): Promise<boolean> {
  return withLock(repo, 'snapshots', async () => {
    if (exists(dir)) use(dir, claim);
    return exists(dir);
  });
}

async function build(
  scratch: string,
  dir: string,
  project: string,
  files: readonly InstallFile[],
  entries: Entry[],
): Promise<void> {
  const contents: Contents = { latest: Math.floor(Date.now() / 1000) - 5, files: entries };
  const made = path.join(scratch, 'snapshot');
  fs.mkdirSync(made);
  const limit = pLimit(8);
  await allSettled(
    files.map(({ from, name }, at) =>
      limit(async () => {
        if (!(await copyIn(from, path.join(made, String(at)), contents, at)))
          throw new Error(`${name} changed in the main checkout while it was being copied`);
      }),
    ),
  );
  fs.writeFileSync(path.join(made, 'files.json'), JSON.stringify(contents), { flush: true });
  const record: SnapshotRecord = { project, bytes: files.reduce((sum, { size }) => sum + size, 0) };
  saveSnapshotRecord(made, record);
  fs.renameSync(made, dir);
}

/** False if the original is no longer as it was listed. */
async function copyIn(from: string, to: string, contents: Contents, at: number): Promise<boolean> {
  const entry = contents.files[at] as Entry;
  await fs.promises.copyFile(from, to, fs.constants.COPYFILE_FICLONE);
  fs.chmodSync(to, readOnly(entry[2]));
  fs.utimesSync(to, timeOf(contents, entry), timeOf(contents, entry));
  return isAsListed(from, entry);
}

/** A run reads the same list, of some megabytes, for each tree and each check. */
let lastRead: { stamp: string; contents: Contents } | undefined;

function readContents(dir: string): Contents {
  const file = path.join(dir, 'files.json');
  const [stamp, last] = [`${file} ${lstatIfAny(file)?.ctimeMs}`, lastRead];
  const contents = last?.stamp === stamp ? last.contents : readJsonIfSound<Contents>(file);
  if (!contents) throw new Error(`the snapshot ${dir} cannot be read; delete it`);
  lastRead = { stamp, contents };
  return contents;
}

function isSound(dir: string, contents: Contents, at: number): boolean {
  const [file, entry] = [`${dir}/${at}`, contents.files[at] as Entry];
  const stats = lstatIfAny(file);
  if (stats?.size !== entry[1] || stats.mtimeMs !== timeOf(contents, entry) * 1000) return false;
  // npm sets the mode of every program that it links.
  if ((stats.mode & 0o777) !== readOnly(entry[2])) fs.chmodSync(file, readOnly(entry[2]));
  return true;
}

/** Puts back the files that were written to. Returns the names of those whose original is gone. */
async function repair(
  repo: Repository,
  dir: string,
  originalOf: (at: number, name: string) => string | undefined,
): Promise<string[]> {
  const contents = readContents(dir);
  const suspects = [...contents.files.keys()].filter((at) => !isSound(dir, contents, at));
  if (suspects.length === 0) return [];
  return withLock(repo, 'snapshots', async () => {
    const lost: string[] = [];
    fs.mkdirSync(path.join(dir, 'damaged'), { recursive: true });
    for (const at of suspects.filter((one) => !isSound(dir, contents, one))) {
      const [file, entry] = [`${dir}/${at}`, contents.files[at] as Entry];
      const kept = path.join(dir, 'damaged', `${at}-${lstatIfAny(file)?.ino}`);
      if (!exists(kept)) unlessMissing(() => fs.linkSync(file, kept));
      const [original, fresh] = [originalOf(at, entry[0]), `${file}.${randomHex(8)}.tmp`];
      if (original && isAsListed(original, entry) && (await copyIn(original, fresh, contents, at)))
        fs.renameSync(fresh, file);
      else lost.push(entry[0]);
    }
    return lost;
  });
}

/** Gives a tree its own sound copy of each shared file that was written to, in any tree. Returns their names. With `onlyKnown`, a snapshot that has never been damaged is not looked through. */
export async function repairTree(
  repo: Repository,
  tree: string,
  snapshot: string,
  originalOf: (name: string) => string | undefined,
  onlyKnown: boolean,
): Promise<string[]> {
  const dir = snapshotDir(repo, snapshot);
  if (!dir) return [];
  if (!onlyKnown || wasDamaged(dir)) await repair(repo, dir, (_, name) => originalOf(name));
  const damaged = namesIn(path.join(dir, 'damaged'));
  if (damaged.length === 0) return [];
  const contents = readContents(dir);
  return damaged.flatMap((kept) => {
    const at = Number.parseInt(kept, 10);
    const [name, , mode] = contents.files[at] as Entry;
    const file = path.join(tree, name);
    if (lstatIfAny(file)?.ino !== fs.lstatSync(path.join(dir, 'damaged', kept)).ino) return [];
    if (!isSound(dir, contents, at)) {
      throw new HermesError(
        'failed',
        `${name}, which trees share, was written to, and the main checkout no longer has the original.`,
        {
          hint: 'Install the dependencies anew in this tree.',
        },
      );
    }
    const fresh = `${file}.${randomHex(8)}.tmp`;
    fs.copyFileSync(`${dir}/${at}`, fresh);
    fs.chmodSync(fresh, mode | 0o200);
    fs.renameSync(fresh, file);
    return name;
  });
}
