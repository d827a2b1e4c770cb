/** One walk of a tree's files, with no help from git, which can be configured to overlook almost anything. */

import fs from 'node:fs';
import path from 'node:path';
import { lstatIfAny } from '../base/files.js';
import { createHash } from '../base/hash.js';
import { IN_THIS_THREAD } from './readers.js';
import { FIELDS, type ScanEntry, type Walk } from './walk.js';

export interface Scan {
  /** By relative path, parents first. The tree's own `.git` file is left out. */
  entries: Map<string, ScanEntry>;
  /** How many of the entries are folders. */
  folders: number;
  rootMode: number;
  /** Space on disk. */
  bytes: number;
  lastChange: number;
  /** Differs after any change to any entry, and is the same after the tree is renamed. */
  fingerprint(): string;
  /** Names that are not UTF-8. The walk does not enter them. */
  undecodable: string[];
  /** Folders that belong to another file system. The walk does not enter them. */
  mounts: string[];
}

export const EMPTY_SCAN: Scan = {
  entries: new Map(),
  folders: 0,
  rootMode: 0o755,
  bytes: 0,
  lastChange: 0,
  fingerprint: () => '',
  undecodable: [],
  mounts: [],
};

/** A modification time can be set to anything, but nothing changed after its inode last did. */
export function changeTime(stats: Pick<fs.Stats, 'mtimeMs' | 'ctimeMs'> | undefined): number {
  return stats ? Math.min(stats.mtimeMs, stats.ctimeMs) : 0;
}

const KINDS: Record<number, ScanEntry['kind']> = {
  [fs.constants.S_IFREG]: 'file',
  [fs.constants.S_IFDIR]: 'folder',
  [fs.constants.S_IFLNK]: 'link',
};

/** One entry, as a walk would give it. */
export function statEntry(root: string, name: string): ScanEntry | undefined {
  const stats = lstatIfAny(path.join(root, name));
  if (!stats) return undefined;
  const { size, mode, ino, mtimeMs, ctimeMs } = stats;
  return {
    name,
    kind: KINDS[mode & fs.constants.S_IFMT] ?? 'special',
    size,
    mode: mode & 0o7777,
    ino,
    mtimeMs,
    ctimeMs,
  };
}

/** Throws if a folder cannot be read. */
export async function scanTree(root: string, reader = IN_THIS_THREAD): Promise<Scan> {
  const top = fs.lstatSync(root);
  const walked = await reader.walk(root);
  const { names, numbers, undecodable, mounts } = walked;
  const entries = new Map<string, ScanEntry>();
  let [at, folders, bytes, lastChange] = [0, 0, 0, changeTime(top)];
  const field = (offset: number): number => numbers[at + offset] ?? 0;
  for (const file of names ? names.split('\0') : []) {
    if (file !== '.git') {
      const kind = KINDS[field(1) & fs.constants.S_IFMT] ?? 'special';
      const entry = {
        name: file,
        kind,
        size: field(2),
        mode: field(1) & 0o7777,
        ino: field(0),
        mtimeMs: field(4),
        ctimeMs: field(5),
      };
      entries.set(file, entry);
      if (kind === 'folder') folders += 1;
      bytes += field(3) * 512;
      lastChange = Math.max(lastChange, changeTime(entry));
    }
    at += FIELDS;
  }
  const fingerprint = (): string => fingerprintOf(walked);
  return { entries, folders, rootMode: top.mode & 0o7777, bytes, lastChange, fingerprint, undecodable, mounts };
}

function fingerprintOf({ names, numbers }: Walk): string {
  const settled = numbers.slice();
  // A file system may settle how many blocks a file has long after it was written.
  for (let at = 3; at < settled.length; at += FIELDS) settled[at] = 0;
  return createHash('sha1').update(names).update(settled).digest('hex');
}

/** What a scan's `fingerprint` would give now, at less cost. */
export const fingerprintTree = async (root: string, reader = IN_THIS_THREAD): Promise<string> =>
  fingerprintOf(await reader.walk(root));

/** Mount points at or under `root`, relative to it. A bind mount has the same device as its surroundings. */
export function mountsUnder(root: string): string[] {
  if (process.platform !== 'linux') return [];
  return fs
    .readFileSync('/proc/self/mountinfo', 'utf8')
    .split('\n')
    .map((line) => line.split(' ')[4] ?? '')
    .map((point) =>
      point.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8))),
    )
    .filter((point) => point === root || point.startsWith(`${root}/`))
    .map((point) => path.relative(root, point) || '.');
}
